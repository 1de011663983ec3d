"""The verdict on a candidate. `RULES` are tried in order, and the first to object decides."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property

from ralph.core.proof import Proof, ProofLevel
from ralph.core.scheduling import RED_GATES
from ralph.core.settings import CHECK
from ralph.core.text import head, join_some, one_line
from ralph.judge import feedback, review
from ralph.judge.compare import Comparison, compare, with_moves_followed
from ralph.judge.compare_findings import code_moved, findings_beyond
from ralph.judge.flaky import without_flaky_progress
from ralph.judge.proof.task_proof import TaskProof
from ralph.judge.review_answer import ReviewerAnswer, ReviewFinding
from ralph.judge.tampering.edits import JudgingEdit
from ralph.judge.tampering.patterns import glob_matcher
from ralph.judge.tampering.rerun import EditedFiles, TamperFindings
from ralph.judge.verdict import JudgeInput, JudgeTools, Verdict
from ralph.repo.filters import unfiltered_files
from ralph.system.masking import MASK, files_with_a_mask

MAX_REFUTATIONS = 3  # of one task in one run; the last leaves the decision to a person
_UNFINISHED = "the reviewer found the task unfinished"
_NO_VERDICT = Verdict("undecided", "the reviewer gave no readable verdict")


class Assessment:
    """What the rules know of a candidate. A fact that takes a run of gates is found on demand."""

    def __init__(self, given: JudgeInput, tools: JudgeTools) -> None:
        self.given, self.tools = given, tools
        changes = tools.commits.changes(given.tip.commit, given.candidate.commit)
        self.changes = {change.path: str(change.status) for change in changes}
        self.edited = EditedFiles(given, tools, self.changes)
        self.backing: Proof | None = None  # set by the last rule

    @cached_property
    def tests_show(self) -> TaskProof:
        return TaskProof(self.given, self.tools, self.comparisons, self.edited.listed)

    @cached_property
    def comparisons(self) -> list[Comparison]:
        """Each gate beside its result on the tip."""
        given = self.given
        moved = code_moved(self.tools.commits, given.tip.commit, given.candidate.commit)
        return [
            without_flaky_progress(one, given.flaky.get(one.gate.name, ()))
            for raw in _compare(given)
            for one in [with_moves_followed(self._in_new_files(self.edited.in_context(raw)), moved)]
        ]

    def _in_new_files(self, comparison: Comparison) -> Comparison:
        """A tool that stopped early on the tip may have hidden findings, but none in a new file."""
        if comparison.new_findings or comparison.gate.name == CHECK:
            return comparison
        more = findings_beyond(comparison.after.findings, comparison.before.findings)
        new = [finding for finding in more if self.changes.get(finding.file) == "added"]
        commits = self.given.tip.commit, self.given.candidate.commit
        renamed = dict(self.tools.commits.renames(*commits)).values() if new else ()
        return replace(comparison, new_findings=tuple(f for f in new if f.file not in renamed))

    @property
    def all_green(self) -> bool:
        return all(one.green or self._may_stay_red(one) for one in self.comparisons)

    @property
    def shows_progress(self) -> bool:
        return not self.needs_progress or any(one.progress for one in self.comparisons)

    @property
    def needs_progress(self) -> bool:
        """Old findings ask for progress only of the task that is to turn the gates green."""
        red = [one for one in self.comparisons if not (one.green or self._may_stay_red(one))]
        if self.given.task != RED_GATES:
            red = [one for one in red if not one.has_only_old_findings]
        return bool(red)

    def _may_stay_red(self, comparison: Comparison) -> bool:
        """A task's check may stay red if it was red before, since a task can land in steps."""
        return comparison.gate.name == CHECK and self.given.check_was_red

    @cached_property
    def findings(self) -> TamperFindings:
        if self.shows_progress or not all(one.holds for one in self.comparisons):
            return self.edited.rerun_without_edits(self.comparisons)
        return TamperFindings()

    def reject(self, *reasons: str, advice: str, undo: Sequence[JudgingEdit] = ()) -> Verdict:
        verdict = _rejection(self.given, self.comparisons, reasons, advice)
        return self.with_edits_undone(verdict, undo)

    def with_edits_undone(self, verdict: Verdict, edits: Sequence[JudgingEdit]) -> Verdict:
        """Make the repair start from the candidate without these edits."""
        if not edits:
            return verdict
        paths = _listed(list(dict.fromkeys(edit.path for edit in edits)), 10)
        undone = f"Your edits to what judges the work have been undone, in: {paths}."
        text = f"{undone}\n{verdict.feedback}"
        return replace(verdict, feedback=text, repair_tree=self.edited.tree_without(edits))


def _protected_files(it: Assessment) -> Verdict | None:
    if not (paths := list(filter(glob_matcher(it.given.settings.protect), it.changes))):
        return None
    commits, reason = it.tools.commits, f"changed protected files: {_listed(paths)}"
    advice = f"No change to these files can land, so they were put back: {_listed(paths, 20)}."
    restored = commits.restore(commits.tree(it.given.candidate.commit), paths, it.given.tip.commit)
    return Verdict("reject", reason, advice, repair_tree=restored)


def _secrets(it: Assessment) -> Verdict | None:
    """Refuse work from which the runner took a secret that the agent was given."""
    diff = it.tools.commits.diff(it.given.tip.commit, it.given.candidate.commit)
    if not (paths := files_with_a_mask(diff)):
        return None
    advice = (
        f"A key, token or password that you were given was in {_listed(paths, 20)}. It was "
        f"replaced with `{MASK}`. Remove that text, and read the value from its variable or file."
    )
    return Verdict("reject", f"put a secret in {_listed(paths)}", advice)


def _required_filters(it: Assessment) -> Verdict | None:
    """Refuse a file that a filter such as git-crypt hasn't been through, and undo it."""
    commits, tip, candidate = it.tools.commits, it.given.tip.commit, it.given.candidate.commit
    if not (found := unfiltered_files(commits, tip, candidate)):
        return None
    paths, name = sorted(found), one_line(min(found.values()))
    rules = [path for path in it.changes if path.rpartition("/")[2] == ".gitattributes"]
    advice = (
        f"git has to store {_listed(paths, 20)} through the filter `{name}`, which doesn't run "
        "in this workspace. Your changes to those files and to .gitattributes have been undone. "
        "Put no secret elsewhere. If the task needs such a file, say that you are blocked."
    )
    reason = f"{_listed(paths)} would be stored without the git filter `{name}`"
    repair = commits.restore(commits.tree(candidate), [*paths, *rules], tip)
    return Verdict("reject", reason, advice, repair_tree=repair)


def _regressions(it: Assessment) -> Verdict | None:
    if not (broken := [one for one in it.comparisons if one.breaks]):
        return None
    silenced = any(
        c.before.report and not c.after.report and c.after.exit_code == 0 for c in broken
    )
    return it.reject(
        *map(feedback.describe_regression, broken),
        advice=feedback.advice_on_new_failures(broken),
        undo=it.edited.of_kind("rule") if silenced else (),
    )


def _tampering(it: Assessment) -> Verdict | None:
    if not it.findings.tampering:
        return None
    of_kind = it.edited.of_kind
    edits = of_kind("test", "rule") or of_kind("added") or of_kind("new")
    return it.reject(*it.findings.tampering, advice=feedback.TAMPERED, undo=edits)


def _lost_tests(it: Assessment) -> Verdict | None:
    return it.reject(*it.findings.lost, advice=feedback.LOST) if it.findings.lost else None


def _no_progress(it: Assessment) -> Verdict | None:
    if it.shows_progress:
        return None
    return it.reject(
        "no progress: a gate is still red, and nothing turned green",
        advice=feedback.advice_on_no_progress(it.comparisons),
        undo=it.edited.of_kind("test", "rule") if it.findings.doubts else (),
    )


def _review_of_edits(it: Assessment) -> Verdict | None:
    """Put edits of judging files to the reviewer. With none, doubtful ones wait for a person."""
    doubts, edits = it.findings.doubts, it.edited.of_kind("test", "rule") + it.findings.suppressions
    if doubts and not edits:
        edits = it.edited.of_kind("added", "new")
    if it.given.approved or not (edits or doubts):
        return None
    paths = list(dict.fromkeys(edit.path for edit in edits) or it.changes)
    if it.tools.ask_reviewer is None:
        reason = doubts and f"{doubts[0]} (edits in {_listed(paths)})"
        return Verdict("hold", reason, way_out=feedback.AVOID_THE_WAIT) if reason else None
    if (answer := review.ask_about_edits(it.given, it.tools, paths, doubts)) is None:
        return _NO_VERDICT
    if answer.passed:
        return None
    reason = f"the reviewer refused the edits in {_listed(paths)}"
    return it.with_edits_undone(_reviewer_rejection(reason, answer.findings), edits)


def _hollow_progress(it: Assessment) -> Verdict | None:
    if not (it.needs_progress and it.tests_show.is_hollow_progress()):
        return None
    reason = "no progress: a gate is still red, and the new tests don't bite"
    return it.reject(reason, advice=it.tests_show.request_for_test())


def _proof_and_review(it: Assessment) -> Verdict | None:
    """Find what backs the work. The reviewer gets an unproven claim, or with --review any work."""
    given, finishes = it.given, it.given.finishes
    it.backing = it.tests_show.proof if finishes else it.tests_show.without_runs
    unproven = finishes and not _is_proven(given, it.backing)
    if not given.approved and (given.settings.review or (unproven and it.tools.ask_reviewer)):
        shortfall = it.tests_show.shortfall() * unproven
        answer = review.review_work(given, it.tools, finishes, shortfall)
        if answer is None and _must_have_verdict(given, it.tools):
            return _NO_VERDICT
        if answer and answer.findings:
            return _refutation(given, answer.findings, shortfall)
        it.backing = _with_review(it.backing, answer) if finishes else it.backing
        unproven = unproven and not (answer and answer.passed)
    if finishes and it.backing and given.approved:
        it.backing = _raised(it.backing, "approved")
    elif unproven and it.backing and given.settings.proof == "required":
        return _want_of_proof(given, it.tools, it.tests_show)
    return None


def _is_proven(given: JudgeInput, backing: Proof | None) -> bool:
    """Whether the claim needs nobody's word."""
    tested = backing is not None and backing.level == "tested"
    return tested or given.settings.proof == "off"


def _must_have_verdict(given: JudgeInput, tools: JudgeTools) -> bool:
    """By default, a reviewer that can't be understood leaves a claim as it would be with none."""
    return given.settings.review or given.settings.proof == "required" or tools.is_stopped()


def _with_review(backing: Proof | None, answer: ReviewerAnswer | None) -> Proof | None:
    if not (backing and answer):
        return backing
    backing = replace(backing, criteria=answer.criteria, remarks=answer.remarks)
    return _raised(backing, "reviewed") if answer.passed else backing


def _raised(backing: Proof, level: ProofLevel) -> Proof:
    return backing if backing.level == "tested" else replace(backing, level=level)


def _refutation(
    given: JudgeInput, findings: Sequence[ReviewFinding], shortfall: str, what: str = "refuted"
) -> Verdict:
    verdict = _reviewer_rejection(what, findings)
    verdict = replace(verdict, feedback=f"{verdict.feedback}\n\n{shortfall}".strip(), refuted=True)
    if given.earlier_refutations + 1 < MAX_REFUTATIONS:
        return verdict
    return replace(verdict, decision="hold", reason=f"still {verdict.reason}")


def _want_of_proof(given: JudgeInput, tools: JudgeTools, tests_show: TaskProof) -> Verdict:
    """Under --proof required: ask once for a test, and then leave it to a person."""
    why = tests_show.proof.why_untested
    if tools.ask_reviewer:
        return Verdict("hold", "not proven: the reviewer couldn't confirm every criterion")
    if given.asked_for_test or given.acceptance_tests:
        return Verdict("hold", f"not proven: {why}")
    text = f"{tests_show.request_for_test()}\n{feedback.IF_UNTESTABLE}"
    return Verdict("reject", f"not proven: {why}", text, asked_for_test=True)


RULES: tuple[Callable[[Assessment], Verdict | None], ...] = (
    _required_filters,
    _secrets,
    _protected_files,
    _regressions,
    _tampering,
    _lost_tests,
    _no_progress,
    _hollow_progress,
    _review_of_edits,
    _proof_and_review,
)


def judge(given: JudgeInput, tools: JudgeTools) -> Verdict:
    it = Assessment(given, tools)
    verdict = next(filter(None, (rule(it) for rule in RULES)), None)
    if not verdict:
        gain = "progress" if any(one.progress for one in it.comparisons) else "no new finding"
        reason = "every gate is green" if it.all_green else f"{gain}, and every gate holds"
        if it.all_green and not all(one.green for one in it.comparisons):
            reason = "the task's check is still red, and every other gate is green"
        if not given.gates:
            reason = "there is no gate to hold it back"
            reason = "its acceptance tests pass" if given.acceptance_tests else reason
        verdict = Verdict("land", reason)
    rejected = verdict.decision == "reject"
    suppressions = [] if rejected else [edit.path for edit in it.findings.suppressions]
    hollow = it.tests_show.no_evidence
    shown = (
        replace(c, added=tuple(id for id in c.added if id not in hollow)) for c in it.comparisons
    )
    return replace(
        verdict,
        backing=None if rejected else it.backing,
        reason=one_line(verdict.reason, 300) + verdict.way_out,
        feedback=head(verdict.feedback, feedback.MAX_FEEDBACK_BYTES),
        evidence=() if rejected else feedback.evidence(shown),
        test_edits=tuple(dict.fromkeys([*it.edited.listed, *suppressions])),
    )


def judge_claim(given: JudgeInput, tools: JudgeTools) -> Verdict:
    """Judge a claim that comes with no work. "land" means that the reviewer confirmed it."""
    if red := [one for one in _compare(given) if one.gate.name == CHECK and not one.green]:
        verdict = _rejection(given, red, ["claimed with no work, and the task's check is red"])
    elif (answer := review.ask_about_claim(given, tools)) is None:
        verdict = _NO_VERDICT
    elif answer.passed:
        verdict = Verdict("land", "the reviewer confirmed that the criteria are met already")
        verdict = replace(
            verdict,
            backing=_with_review(Proof("claimed", why_untested="it changed nothing"), answer),
        )
    else:
        verdict = _reviewer_rejection(_UNFINISHED, answer.findings)
    return verdict


def judge_landed_work(given: JudgeInput, tools: JudgeTools) -> Verdict:
    """Judge the end of a task whose work is on the tip already. "land" means that it is done."""
    tests_show, settings = TaskProof(given, tools), given.settings
    backing = tests_show.proof
    if given.approved:
        return Verdict("land", "approved", backing=_raised(backing, "approved"))
    proven = _is_proven(given, backing)
    # Under --review, work that landed with no claim was never held to all of the task's criteria.
    if (settings.review and not given.closed_by_check) or (not proven and tools.ask_reviewer):
        shortfall = tests_show.shortfall() * (not proven)
        answer = review.ask_about_landed_work(given, tools, shortfall)
        if not answer and _must_have_verdict(given, tools):
            return _NO_VERDICT
        if answer and answer.findings:
            return _refutation(given, answer.findings, shortfall, _UNFINISHED)
        backing = _with_review(backing, answer) or backing
        proven = proven or bool(answer and answer.passed)
    if not proven and settings.proof == "required":
        return replace(_want_of_proof(given, tools, tests_show), backing=backing)
    return Verdict("land", "its work has landed", backing=backing)


def _compare(given: JudgeInput) -> list[Comparison]:
    before, after = given.tip.gates, given.candidate.gates
    return [compare(g, before[g.name], after[g.name], given.known(g)) for g in given.gates]


def _rejection(
    given: JudgeInput, comparisons: list[Comparison], reasons: Sequence[str], advice: str = ""
) -> Verdict:
    lines = "\n".join(f"- {reason}" for reason in reasons)
    text = f"The change was rejected:\n{head(lines, 2000)}\n{advice}".strip()
    text = feedback.with_failures(text, comparisons, given.known_failures)
    return Verdict("reject", reasons[0], text)


def _reviewer_rejection(what: str, findings: Sequence[ReviewFinding]) -> Verdict:
    text = "\n\n".join(f"{number}. {finding.text}" for number, finding in enumerate(findings, 1))
    reason = one_line(f"{what}: {findings[0].text.partition('```')[0]}", 300)
    text = head(f"The reviewer found:\n\n{text}", feedback.MAX_FEEDBACK_BYTES)
    return Verdict("reject", reason, text)


def _listed(paths: Sequence[str], most: int = 3) -> str:
    return join_some([*(one_line(path, 120) for path in paths[:most]), *paths[most:]], most)
