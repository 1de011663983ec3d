"""The verdict on a candidate: the ratchet, then edits of judging files, then the refuter."""

from collections.abc import Sequence
from dataclasses import replace

from ralph.core.settings import CHECK
from ralph.core.text import head, join_some, one_line
from ralph.judge import feedback, review
from ralph.judge.compare import Comparison, compare
from ralph.judge.review import ReviewFinding
from ralph.judge.tampering.edits import JudgingEdit
from ralph.judge.tampering.patterns import glob_matcher
from ralph.judge.tampering.rerun import EditedFiles, TamperFindings
from ralph.judge.verdict import JudgeInput, JudgeTools, Verdict

MAX_REFUTATIONS = 3  # refutations of one task in one run; the last leaves the decision to a person
_NO_VERDICT = Verdict("undecided", "the reviewer gave no readable verdict")


def judge(given: JudgeInput, tools: JudgeTools) -> Verdict:
    commits, tip, candidate = tools.commits, given.tip.commit, given.candidate.commit
    changes = {change.path: str(change.status) for change in commits.changes(tip, candidate)}
    if paths := list(filter(glob_matcher(given.settings.protect), changes)):
        reason = f"changed protected files: {_listed(paths)}"
        advice = f"No change to these files can land, so they were put back: {_listed(paths, 20)}."
        mended = commits.restore(commits.tree(candidate), paths, tip)
        return Verdict("reject", reason, advice, given.candidate, repair_tree=mended)

    edited = EditedFiles(given, tools, changes)
    given, flaky = _run_regressions_again(given, tools, edited)
    comparison = list(map(edited.in_context, _compare(given)))
    verdict = _decide(given, tools, edited, comparison)
    return replace(
        verdict,
        reason=one_line(verdict.reason, 300),
        feedback=head(verdict.feedback, feedback.MAX_FEEDBACK_BYTES),
        results=given.candidate,
        evidence=feedback.evidence(comparison) if verdict.decision != "reject" else (),
        test_edits=tuple(dict.fromkeys([*edited.listed, *verdict.test_edits])),
        flaky=flaky,
    )


def judge_claim(given: JudgeInput, tools: JudgeTools) -> Verdict:
    """A claim with no work behind it. "land" means that the reviewer confirmed the criteria."""
    unmet = [
        comparison
        for comparison in _compare(given)
        if comparison.gate.name == CHECK and not comparison.green
    ]
    if unmet:
        verdict = _rejection(given, unmet, "claimed with no work, and the task's check is red")
    elif (answer := review.ask_about_claim(given, tools)) is None:
        verdict = _NO_VERDICT
    elif answer.passed:
        verdict = Verdict("land", "the reviewer confirmed that the criteria are met already")
    else:
        verdict = _reviewer_rejection("the reviewer found the task unfinished", answer.findings)
    return replace(verdict, results=given.candidate)


def _compare(given: JudgeInput) -> list[Comparison]:
    before, after = given.tip.gates, given.candidate.gates
    return [
        compare(gate, before[gate.name], after[gate.name], given.known(gate))
        for gate in given.gates
    ]


def _run_regressions_again(
    given: JudgeInput, tools: JudgeTools, edited: EditedFiles
) -> tuple[JudgeInput, tuple[str, ...]]:
    def regressed(comparison: Comparison) -> bool:
        comparison = edited.in_context(comparison)
        # A test that an edit took away won't be back the second time.
        return comparison.breaks or bool(
            edited.losses(comparison) and not edited.edits_of_kind("test", "rule")
        )

    gates = tuple(comparison.gate for comparison in _compare(given) if regressed(comparison))
    if not gates:
        return given, ()
    first, second = given.candidate, tools.measure(given.candidate.commit, gates, "again")
    refused = tuple(dict.fromkeys(first.refused + second.refused))
    given = replace(
        given, candidate=replace(first, gates=first.gates | second.gates, refused=refused)
    )
    mended = (comparison.gate for comparison in _compare(given) if not regressed(comparison))
    return given, tuple(gate.name for gate in mended if gate in gates)


def _decide(
    given: JudgeInput, tools: JudgeTools, edited: EditedFiles, comparison: list[Comparison]
) -> Verdict:
    if broken := [one for one in comparison if one.breaks]:
        reasons = map(feedback.describe_regression, broken)
        verdict = _rejection(
            given, comparison, *reasons, advice=feedback.advice_on_new_failures(broken)
        )
        silenced = any(
            one.before.report and not one.after.report and one.after.exit_code == 0
            for one in broken
        )
        return (
            _with_edits_undone(verdict, edited, edited.edits_of_kind("rule"))
            if silenced
            else verdict
        )

    green = all(one.green or (one.gate.name == CHECK and given.check_was_red) for one in comparison)
    advances = green or any(one.progress for one in comparison)
    findings = (
        edited.rerun_without_edits(comparison)
        if advances or not all(c.holds for c in comparison)
        else TamperFindings()
    )
    edits = edited.edits_of_kind("test", "rule")
    if findings.tampering:
        verdict = _rejection(given, comparison, *findings.tampering, advice=feedback.TAMPERED)
        return _with_edits_undone(
            verdict, edited, edits or edited.edits_of_kind("added") or edited.edits_of_kind("new")
        )
    if findings.lost:
        return _rejection(given, comparison, *findings.lost, advice=feedback.LOST)
    if not advances:
        reason = "no progress: a gate is still red, and nothing turned green"
        verdict = _rejection(
            given, comparison, reason, advice=feedback.advice_on_no_progress(comparison)
        )
        return _with_edits_undone(verdict, edited, edits) if findings.doubts else verdict

    landing = Verdict("land", "every gate is green" if green else "progress, and every gate holds")
    if not given.gates:
        landing = Verdict("land", "there is no gate to hold it back")
    landing = replace(landing, test_edits=tuple(edit.path for edit in findings.suppressions))
    if given.approved:
        return landing
    objection = _review_edits(given, tools, edited, findings) or _review_work(
        given, tools, comparison
    )
    return replace(objection, test_edits=landing.test_edits) if objection else landing


def _review_edits(
    given: JudgeInput, tools: JudgeTools, edited: EditedFiles, findings: TamperFindings
) -> Verdict | None:
    edits = edited.edits_of_kind("test", "rule") + findings.suppressions
    if findings.doubts and not edits:
        edits = edited.edits_of_kind("added", "new")
    if not (edits or findings.doubts):
        return None
    paths = list(dict.fromkeys(edit.path for edit in edits) or edited.changes)
    if tools.ask_reviewer is None:
        doubt = next(iter(findings.doubts), None)
        return Verdict("hold", f"{doubt} (edits in {_listed(paths)})") if doubt else None
    answer = review.ask_about_edits(given, tools, paths, findings.doubts)
    if answer is None:
        return _NO_VERDICT
    if answer.passed:
        return None
    verdict = _reviewer_rejection(
        f"the reviewer refused the edits in {_listed(paths)}", answer.findings
    )
    return _with_edits_undone(verdict, edited, edits)


def _review_work(
    given: JudgeInput, tools: JudgeTools, comparison: list[Comparison]
) -> Verdict | None:
    if not given.settings.review:
        return None
    checked = any(
        one.gate.name == CHECK and given.check_was_red and one.green for one in comparison
    )
    answer = review.ask_about_work(given, tools, finished=given.claimed or checked)
    if answer is None:
        return _NO_VERDICT
    if not (findings := review.confirmed_findings(given, tools, answer.findings)):
        return None
    verdict = replace(_reviewer_rejection("refuted", findings), refuted=True)
    if given.earlier_refutations + 1 < MAX_REFUTATIONS:
        return verdict
    return replace(verdict, decision="hold", reason=f"still {verdict.reason}")


def _rejection(
    given: JudgeInput, comparison: list[Comparison], *reasons: str, advice: str = ""
) -> Verdict:
    lines = "\n".join(f"- {reason}" for reason in reasons)
    text = f"The change was rejected:\n{head(lines, 2000)}\n{advice}".strip()
    return Verdict(
        "reject", reasons[0], feedback.with_failures(text, comparison, given.known_failures)
    )


def _reviewer_rejection(what: str, findings: Sequence[ReviewFinding]) -> Verdict:
    text = "\n\n".join(f"{number}. {finding.text}" for number, finding in enumerate(findings, 1))
    reason = one_line(f"{what}: {findings[0].text.partition('```')[0]}", 300)
    return Verdict(
        "reject", reason, head(f"The reviewer found:\n\n{text}", feedback.MAX_FEEDBACK_BYTES)
    )


def _with_edits_undone(
    verdict: Verdict, edited: EditedFiles, edits: Sequence[JudgingEdit]
) -> Verdict:
    if not edits:
        return verdict
    paths = _listed(list(dict.fromkeys(edit.path for edit in edits)), 10)
    told = f"Your edits to what judges the work have been undone, in: {paths}.\n{verdict.feedback}"
    return replace(verdict, feedback=told, repair_tree=edited.tree_without(edits))


def _listed(paths: Sequence[str], most: int = 3) -> str:
    return join_some([*(one_line(path, 120) for path in paths[:most]), *paths[most:]], most)
