"""Holds a task's work to its acceptance tests, and has a dispute over them decided."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ralph.core import events as e
from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.core.text import head, join_some, one_line, plain
from ralph.engine.acceptance.overlay import Overlay, saved, tests_in_force
from ralph.engine.acceptance.try_tests import OWN_GATE
from ralph.engine.attempt import ProposedWork
from ralph.engine.gates import GateLog
from ralph.engine.jobs import Job
from ralph.engine.landing import save_candidate
from ralph.judge import review
from ralph.judge.acceptance_rules import can_sway_tests, fail_by_themselves, tests_passed
from ralph.judge.compare import failing_tests, report_of
from ralph.judge.feedback import explain_gate, name_tests
from ralph.judge.flaky import failures
from ralph.judge.judge import judge
from ralph.judge.review_answer import last_inside
from ralph.judge.tampering.patterns import glob_matcher
from ralph.judge.verdict import JudgeInput, JudgeTools, Verdict

_LABEL, _ALONE = "acceptance-run", "acceptance-alone"  # of their logs
_MEET_THEM = "The change was rejected, since the task's acceptance tests don't pass with it."
_LEAN_ON = (
    "The change was rejected, since the task's acceptance tests fail without your changes to {}. "
    "They have to pass because of the product. If they can't without those, dispute them."
)


@dataclass(frozen=True)
class _TestRun:
    passed: tuple[str, ...] = ()
    failed: tuple[Gate, GateResult] | None = None  # the first check that isn't met
    refutes: bool = False  # its tests failed, and weren't merely kept from running


def with_tests_settled(job: Job, work: ProposedWork) -> ProposedWork:
    """Decide what the candidate holds of the tests: all as written, disputed edits, or none.

    Work that passes them finishes the task. A step that claims nothing is judged without them.
    """
    run, tests = job.run, tests_in_force(job, work.task)
    overlay = Overlay.on(job, tests, work.base) if tests and work.fresh else None
    if not (tests and overlay):
        return work
    tree = work.tree if work.changed else overlay.added_to(work.tree)
    if not tests.files:
        return replace(work, tree=tree)
    if dispute := last_inside("dispute", plain(work.promise.account)):
        run.record(e.Disputed(work.iteration, tests.task, head(dispute, 2000)))
        return replace(work, tree=tree)
    if not (work.changed or work.claimed):
        return work
    if edited := overlay.edited_in(tree):
        warning = f"Its edits to the acceptance tests were undone: {one_line(join_some(edited))}"
        run.record(e.Notice(warning, warning=True))
        work = replace(work, warnings=(*work.warnings, warning))
    work = replace(work, tree=overlay.put_back_in(tree))
    if work.claimed or run.must_stop():
        return work
    commit = save_candidate(run, work, work.tree, work.base)
    if not _run_tests(job, work.task, tests, work.base, commit, work.iteration).failed:
        return replace(work, claimed=bool(tests.checks) and not tests.untested)
    # A step that turned the task's own check green would finish it, tests or no tests.
    own, log = job.gates.own(work.task), _log(job, work.task, work.iteration)
    if work.task.check and job.gates.green(own, job.gates.results(commit, own, log)):
        return work
    return replace(work, tree=overlay.removed_from(work.tree))


def judge_with_tests(job: Job, work: ProposedWork, given: JudgeInput, tools: JudgeTools) -> Verdict:
    """Settle any dispute, require the tests to pass, and then ask the judge."""
    if not (tests := tests_in_force(job, work.task)):
        return judge(given, tools)
    tip, candidate = given.tip.commit, given.candidate.commit
    overlay, dispute = Overlay.on(job, tests, tip), job.run.state.records[work.task.key].dispute
    changed = {change.path for change in tools.commits.changes(tip, candidate)}
    if not dispute and changed.isdisjoint(tests.files):  # a step, or the tests have landed
        return judge(given, tools)
    if not dispute and overlay and overlay.edited_in(candidate):  # a crash followed the ruling
        reason = "it edits the acceptance tests, which stand as written"
        advice = "The acceptance tests stand as written, so your edits to them were undone."
        return Verdict("reject", reason, advice, repair_tree=overlay.put_back_in(candidate))
    ran = _run_tests(job, work.task, tests, tip, candidate, work.iteration)
    own = _own_test_files(given, tests, overlay, candidate) if overlay and not ran.failed else []
    alone = _run_without(job, work, given, tests, overlay, own) if overlay and own else ran
    if dispute and overlay and (ran.failed or alone.refutes or overlay.edited_in(candidate)):
        dispute = replace(dispute, iteration=work.iteration)
        if verdict := _decide(job, given, tools, overlay, tests, dispute, own * alone.refutes):
            return verdict
        return judge_with_tests(job, work, given, tools)  # by the tests as they are now
    if ran.failed:
        return _rejection(given, *ran.failed)
    if alone.refutes:
        names = one_line(join_some(own))
        reason = f"the acceptance tests pass only because of {names}"
        return Verdict("reject", reason, _LEAN_ON.format(names))
    # Tests that the attempt has corrected are its own, and have to bite like any others.
    passed = alone.passed * (tests.stage == "kept")
    verdict = judge(replace(given, acceptance_tests=passed), tools)
    if passed and verdict.backing:
        return replace(verdict, backing=replace(verdict.backing, acceptance_tests=tests.shown_by))
    return verdict


def _own_test_files(
    given: JudgeInput, tests: e.AcceptanceTests, overlay: Overlay, candidate: str
) -> list[str]:
    """The attempt's changes to tests and their hooks, which could stand in for the product."""
    if tests.stage != "kept" or given.settings.test_edits == "allow":
        return []
    changed = (change.path for change in overlay.commits.changes(overlay.tree, candidate))
    may_edit = glob_matcher(given.task.may_edit)
    return [p for p in changed if can_sway_tests(p) and p not in tests.files and not may_edit(p)]


def _run_without(
    job: Job,
    work: ProposedWork,
    given: JudgeInput,
    tests: e.AcceptanceTests,
    overlay: Overlay,
    paths: Sequence[str],
) -> _TestRun:
    commits, tip = overlay.commits, given.tip.commit
    tree = commits.restore(given.candidate.commit, paths, overlay.tree)
    commit = commits.commit(tree, [tip], "The candidate, without its own tests")
    run_them = partial(_run_tests, job, work.task, tests, tip, commit, work.iteration, _ALONE)
    if not (ran := run_them()).failed:
        return ran
    job.gates.rerun(commit, ran.failed[:1], _log(job, work.task, work.iteration, _ALONE))
    return run_them()  # now that a flake has had its tries


def _decide(
    job: Job,
    given: JudgeInput,
    tools: JudgeTools,
    overlay: Overlay,
    tests: e.AcceptanceTests,
    dispute: e.Disputed,
    needed: Sequence[str],
) -> Verdict | None:
    """Have the reviewer or a person decide. None if the attempt's edits are now the tests.

    `needed` are other files of the attempt's, without which the tests fail.
    """
    run, commits, candidate = job.run, tools.commits, given.candidate.commit
    edited = [*overlay.edited_in(candidate), *needed]
    tests = replace(tests, iteration=dispute.iteration)
    if not given.approved:
        if not tools.ask_reviewer:
            reason = f"it disputes its acceptance tests: {one_line(dispute.reason, 300)}"
            return Verdict("hold", reason)
        written = commits.diff(overlay.tip, overlay.tree, tests.files)
        edits = commits.diff(overlay.tree, candidate, edited) if edited else ""
        if not (answer := review.ask_about_dispute(given, tools, dispute.reason, written, edits)):
            return Verdict("undecided", "the reviewer gave no readable verdict")
        if not answer.passed:
            why = "\n".join(finding.text for finding in answer.findings)
            run.record(replace(dispute, ruling="denied"))
            reason = one_line(f"the reviewer let the acceptance tests stand: {why}", 300)
            advice = f"The reviewer denied your dispute, so the tests stand as written.\n\n{why}"
            repair = overlay.put_back_in(candidate)
            return Verdict("reject", reason, head(advice, 4000), repair_tree=repair)
    upheld = replace(dispute, ruling="upheld")
    if not edited:
        reason = f"an attempt disputed them, and was found right: {one_line(dispute.reason, 2000)}"
        run.record(upheld, replace(tests, stage="refused", tries=0, reason=reason))
        advice = "Your dispute was upheld, and the acceptance tests have been written again."
        return Verdict("reject", "its dispute was upheld, so the tests are written again", advice)
    tests = saved(run, tests, overlay.tip, commits.restore(overlay.tree, edited, candidate))
    files = tuple(file for file in tests.files if commits.read(candidate, file) is not None)
    # The gates hold the corrected tests to passing by themselves. A command of their own stays.
    own = [e.AcceptanceCheck(c.gate, c.command) for c in tests.checks if c.gate == OWN_GATE]
    tests = replace(tests, files=files, checks=tuple(own) if files else (), shown_by={})
    run.record(upheld, replace(tests, stage="corrected", reason=""))
    return None


def _run_tests(
    job: Job,
    task: Task,
    tests: e.AcceptanceTests,
    tip: str,
    commit: str,
    iteration: int,
    label: str = _LABEL,
) -> _TestRun:
    gates, log, passed = job.gates, _log(job, task, iteration, label), list[str]()
    usual = {gate.name: gate for gate in gates.of(task)}
    results = gates.results(commit, gates.of(task), log).gates  # any of them may build for it
    for check in tests.checks:
        if gate := usual.get(check.gate):
            before, after = gates.on_tip(tip, task).gates[gate.name], results[gate.name]
        else:
            gate, before = Gate.model_construct(name=check.gate, run=check.command), GateResult(0)
            after = gates.results(commit, [gate], log).gates[gate.name]
            after = gates.confirm(commit, gate, after, partial(failures, gate), log)
        if not (names := tests_passed(check, gate, before, after, tests.files)):
            return _TestRun((), (gate, after), fail_by_themselves(before, after, tests.files))
        passed += names
    return _TestRun(tuple(passed))


def _log(job: Job, task: Task, iteration: int, label: str = _LABEL) -> GateLog:
    return GateLog(job.run.loop.iteration_folder(iteration), label, task, iteration)


def _rejection(given: JudgeInput, gate: Gate, result: GateResult) -> Verdict:
    known = given.known(gate)
    red = [*failing_tests(result, known), *report_of(result).uncollected]
    what = name_tests(gate, red) or ("they didn't all run" if result.report else f"`{gate.run}`")
    reason = one_line(f"the acceptance tests don't pass: {what}", 300)
    return Verdict("reject", reason, f"{_MEET_THEM}\n\n{explain_gate(gate, result, known, 6000)}")
