"""The verdict on a candidate: the ratchet, then edits of judging files, then the refuter."""

from collections.abc import Sequence
from dataclasses import replace

from ralph.core.settings import CHECK
from ralph.core.text import head, one_line, some
from ralph.judge import feedback, review
from ralph.judge.compare import Comparison, compare
from ralph.judge.review import Finding
from ralph.judge.tampering.edits import Edit
from ralph.judge.tampering.patterns import matcher
from ralph.judge.tampering.rerun import Hearing, Retrial
from ralph.judge.verdict import Case, Court, Verdict

ROUNDS = 3  # refutations of one task in one run; the last leaves the decision to a person
_NO_VERDICT = Verdict("undecided", "the reviewer gave no readable verdict")


def judge(case: Case, court: Court) -> Verdict:
    commits, tip, candidate = court.commits, case.tip.commit, case.candidate.commit
    changes = {change.path: str(change.status) for change in commits.changes(tip, candidate)}
    if paths := list(filter(matcher(case.settings.protect), changes)):
        reason = f"changed protected files: {_listed(paths)}"
        advice = f"No change to these files can land, so they were put back: {_listed(paths, 20)}."
        mended = commits.restore(commits.tree(candidate), paths, tip)
        return Verdict("reject", reason, advice, case.candidate, repair_tree=mended)

    retrial = Retrial(case, court, changes)
    case, flaky = _run_regressions_again(case, court, retrial)
    found = list(map(retrial.in_context, _compare(case)))
    verdict = _decide(case, court, retrial, found)
    return replace(
        verdict,
        reason=one_line(verdict.reason, 300),
        feedback=head(verdict.feedback, feedback.LIMIT),
        measurement=case.candidate,
        evidence=feedback.evidence(found) if verdict.decision != "reject" else (),
        test_edits=tuple(dict.fromkeys([*retrial.listed, *verdict.test_edits])),
        flaky=flaky,
    )


def judge_claim(case: Case, court: Court) -> Verdict:
    """A claim with no work behind it. "land" means that the reviewer confirmed the criteria."""
    unmet = [found for found in _compare(case) if found.gate.name == CHECK and not found.green]
    if unmet:
        verdict = _rejection(case, unmet, "claimed with no work, and the task's check is red")
    elif (answer := review.ask_about_claim(case, court)) is None:
        verdict = _NO_VERDICT
    elif answer.passed:
        verdict = Verdict("land", "the reviewer confirmed that the criteria are met already")
    else:
        verdict = _objection("the reviewer found the task unfinished", answer.findings)
    return replace(verdict, measurement=case.candidate)


def _compare(case: Case) -> list[Comparison]:
    before, after = case.tip.gates, case.candidate.gates
    return [
        compare(gate, before[gate.name], after[gate.name], case.known(gate)) for gate in case.gates
    ]


def _run_regressions_again(
    case: Case, court: Court, retrial: Retrial
) -> tuple[Case, tuple[str, ...]]:
    def regressed(found: Comparison) -> bool:
        found = retrial.in_context(found)
        # A test that an edit took away won't be back the second time.
        return found.breaks or bool(retrial.losses(found) and not retrial.of("test", "rule"))

    gates = tuple(found.gate for found in _compare(case) if regressed(found))
    if not gates:
        return case, ()
    first, second = case.candidate, court.measure(case.candidate.commit, gates, "again")
    refused = tuple(dict.fromkeys(first.refused + second.refused))
    case = replace(
        case, candidate=replace(first, gates=first.gates | second.gates, refused=refused)
    )
    mended = (found.gate for found in _compare(case) if not regressed(found))
    return case, tuple(gate.name for gate in mended if gate in gates)


def _decide(case: Case, court: Court, retrial: Retrial, found: list[Comparison]) -> Verdict:
    if broken := [one for one in found if one.breaks]:
        reasons = map(feedback.regression, broken)
        verdict = _rejection(case, found, *reasons, advice=feedback.on_new_failures(broken))
        silenced = any(
            one.before.report and not one.after.report and one.after.exit_code == 0
            for one in broken
        )
        return _undoing(verdict, retrial, retrial.of("rule")) if silenced else verdict

    green = all(one.green or (one.gate.name == CHECK and case.check_was_red) for one in found)
    advances = green or any(one.progress for one in found)
    hearing = retrial.hear(found) if advances or not all(c.holds for c in found) else Hearing()
    edits = retrial.of("test", "rule")
    if hearing.tampering:
        verdict = _rejection(case, found, *hearing.tampering, advice=feedback.TAMPERED)
        return _undoing(verdict, retrial, edits or retrial.of("added") or retrial.of("new"))
    if hearing.lost:
        return _rejection(case, found, *hearing.lost, advice=feedback.LOST)
    if not advances:
        reason = "no progress: a gate is still red, and nothing turned green"
        verdict = _rejection(case, found, reason, advice=feedback.no_progress(found))
        return _undoing(verdict, retrial, edits) if hearing.doubts else verdict

    landing = Verdict("land", "every gate is green" if green else "progress, and every gate holds")
    if not case.gates:
        landing = Verdict("land", "there is no gate to hold it back")
    landing = replace(landing, test_edits=tuple(edit.path for edit in hearing.excuses))
    if case.approved:
        return landing
    objection = _review_edits(case, court, retrial, hearing) or _refute(case, court, found)
    return replace(objection, test_edits=landing.test_edits) if objection else landing


def _review_edits(case: Case, court: Court, retrial: Retrial, hearing: Hearing) -> Verdict | None:
    edits = retrial.of("test", "rule") + hearing.excuses
    if hearing.doubts and not edits:
        edits = retrial.of("added", "new")
    if not (edits or hearing.doubts):
        return None
    paths = list(dict.fromkeys(edit.path for edit in edits) or retrial.changes)
    if court.ask_reviewer is None:
        doubt = next(iter(hearing.doubts), None)
        return Verdict("hold", f"{doubt} (edits in {_listed(paths)})") if doubt else None
    answer = review.ask_about_edits(case, court, paths, hearing.doubts)
    if answer is None:
        return _NO_VERDICT
    if answer.passed:
        return None
    verdict = _objection(f"the reviewer refused the edits in {_listed(paths)}", answer.findings)
    return _undoing(verdict, retrial, edits)


def _refute(case: Case, court: Court, found: list[Comparison]) -> Verdict | None:
    if not case.settings.review:
        return None
    checked = any(one.gate.name == CHECK and case.check_was_red and one.green for one in found)
    answer = review.ask_for_refutation(case, court, finished=case.claimed or checked)
    if answer is None:
        return _NO_VERDICT
    if not (findings := review.standing(case, court, answer.findings)):
        return None
    verdict = replace(_objection("refuted", findings), refuted=True)
    if case.rounds + 1 < ROUNDS:
        return verdict
    return replace(verdict, decision="hold", reason=f"still {verdict.reason}")


def _rejection(case: Case, found: list[Comparison], *reasons: str, advice: str = "") -> Verdict:
    lines = "\n".join(f"- {reason}" for reason in reasons)
    text = f"The change was rejected:\n{head(lines, 2000)}\n{advice}".strip()
    return Verdict("reject", reasons[0], feedback.with_failures(text, found, case.known_failures))


def _objection(what: str, findings: Sequence[Finding]) -> Verdict:
    text = "\n\n".join(f"{number}. {finding.text}" for number, finding in enumerate(findings, 1))
    reason = one_line(f"{what}: {findings[0].text.partition('```')[0]}", 300)
    return Verdict("reject", reason, head(f"The reviewer found:\n\n{text}", feedback.LIMIT))


def _undoing(verdict: Verdict, retrial: Retrial, edits: Sequence[Edit]) -> Verdict:
    if not edits:
        return verdict
    paths = _listed(list(dict.fromkeys(edit.path for edit in edits)), 10)
    told = f"Your edits to what judges the work have been undone, in: {paths}.\n{verdict.feedback}"
    return replace(verdict, feedback=told, repair_tree=retrial.without(edits))


def _listed(paths: Sequence[str], most: int = 3) -> str:
    return some([*(one_line(path, 120) for path in paths[:most]), *paths[most:]], most)
