"""A task's own gates on the tip, where no candidate is judged: checks, barriers and verifiers."""

import re

from ralph.core import events as e
from ralph.core.proof import Proof
from ralph.core.results import GateResults
from ralph.core.settings import CHECK
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.core.text import one_line
from ralph.engine.agent_calls import reviewer_of
from ralph.engine.gates import GateRunner
from ralph.engine.jobs import Job
from ralph.judge.compare import report_of
from ralph.judge.feedback import explain_gate
from ralph.judge.proof.own_scripts import script_changed
from ralph.judge.tampering.patterns import is_test_file
from ralph.judge.verdict import proof_of_done


def done_already(job: Job, task: Task) -> e.TaskDone | None:
    """Try the task's check before an attempt. Other work may have turned it green."""
    if not task.check:
        return None
    run, gates = job.run, job.gates
    record, tip = run.state.records[task.key], run.branch.tip()
    results = gates.on_tip(tip, task)
    passes, tried = gates.green(gates.own(task)[-1:], results), record.check
    if (
        not tried
        or tried.command != task.check
        or (passes and tried.red and not _still_red_on(job, task, tried.commit))
    ):
        run.record(e.CheckTried(e.TaskRef.to(task), task.check, tip, red=not passes))
    passes = gates.green(gates.own(task), results)
    proof = proof_of_done(task, record, claimed=False, landed=False, check_passes=passes)
    if not (proof and record.check):
        return None
    tests = {test.file for test in report_of(results.gates[CHECK]).tests.values()}
    changed = (change.path for change in run.commits.changes(record.check.commit, tip))
    if not (
        any(path in tests or (is_test_file(path) and path in task.check) for path in changed)
        or script_changed(run.commits, gates.own(task)[-1], task, record.check.commit, tip)
    ):
        return e.TaskDone(e.TaskRef.to(task), proof, Proof("tested", ("check turned green",)))
    # An agent wrote the check's tests, so they may show nothing.
    if job.settings.proof == "required" or (
        job.settings.proof == "auto" and reviewer_of(job.settings)
    ):
        return None
    why = "its check's tests were changed by other work"
    return e.TaskDone(e.TaskRef.to(task), proof, Proof("claimed", why_untested=why))


def _still_red_on(job: Job, task: Task, commit: str) -> bool:
    """If the check now passes on the old commit too, the machine changed and not the code."""
    if commit == job.run.branch.tip() or not job.run.commits.exists(commit):
        return False
    return _check_fails_again(job.gates, task, commit)


def _check_fails_again(gates: GateRunner, task: Task, commit: str) -> bool:
    check = gates.own(task)[-1:]
    return not gates.green(check, gates.rerun(commit, check, gates.tip_log(commit, task, True)))


def recheck_tip(job: Job, task: Task, tip: GateResults, candidate: GateResults) -> None:
    """Before a check closes a task with no claim, see that it still fails without the work."""
    gates, check = job.gates, job.gates.own(task)[-1:]
    if task.check and job.run.state.records[task.key].check_was_red:
        turned = gates.green(check, candidate) and not gates.green(check, tip)
        if turned and not _check_fails_again(gates, task, tip.commit):
            job.run.record(e.CheckTried(e.TaskRef.to(task), task.check, tip.commit, red=False))


def reopen_broken_tasks(job: Job) -> bool:
    """Reopen the done tasks whose check later work has broken. Returns whether there were any."""
    run, gates, tip = job.run, job.gates, job.run.branch.tip()
    done = done_with_checks(job.inputs.plan, run.state)
    broken = [t for t in done if not gates.green(gates.own(t)[-1:], gates.on_tip(tip, t))]
    for task in broken:
        reason = f"its check passed when it was done, and fails on {tip[:7]}"
        notice = e.Notice(f"{task.id} is open again: {reason}.", warning=True)
        job.inputs.source.reopen(job.inputs.plan, task)
        run.record(e.TaskReopened(e.TaskRef.to(task), reason=reason), notice)
        run.reopened[task.key] += 1
        if run.reopened[task.key] > 1:
            why = "later work broke its check twice, so another task may ask for the opposite"
            run.record(e.TaskParked(e.TaskRef.to(task), "blocked", why))
    return bool(broken)


def done_with_checks(plan: Plan, state: State) -> list[Task]:
    """List the tasks that have a check, and that the runner found done."""
    return [t for t in plan.tasks if t.check and t.status == "done" and t.key in state.done]


def run_barrier_or_verifier(job: Job, task: Task) -> e.Event:
    """These need no agent: the task is done if its own gates pass on the tip, or else blocked."""
    gates, ref, tip = job.gates, e.TaskRef.to(task), job.run.branch.tip()
    if not gates.own(task):
        return e.TaskDone(ref, "all that it waits for is done")
    results = gates.on_tip(tip, task)
    for gate in gates.own(task):
        if not gates.green([gate], results):
            why = explain_gate(gate, results.gates[gate.name], limit=600)
            line = one_line(re.sub(r"(?m)^`{3,}$", "", why), 600)  # without its code fences
            return e.TaskParked(ref, "blocked", f"it fails on {tip[:7]}. {line}")
    flaked = any(map(gates.flaky, gates.own(task)))
    return e.TaskDone(ref, f"it passed on {tip[:7]}" + (", at the second try" if flaked else ""))
