"""A task's own gates on the tip, where no candidate is judged: checks, barriers and verifiers."""

import re
from dataclasses import replace

from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.core.text import join_some, one_line
from ralph.engine.gates import GateRunner
from ralph.engine.jobs import Job
from ralph.judge.feedback import explain_gate
from ralph.judge.verdict import proof_of_done


def done_already(job: Job, task: Task) -> str | None:
    """Try the task's check before an attempt. Returns the proof, if it has turned green."""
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
    return proof_of_done(task, record, claimed=False, landed=False, check_passes=passes)


def _still_red_on(job: Job, task: Task, commit: str) -> bool:
    """If the check now passes on the old commit too, the machine changed and not the code."""
    if commit == job.run.branch.tip() or not job.run.commits.exists(commit):
        return False
    return _check_fails_again(job.gates, task, commit)


def _check_fails_again(gates: GateRunner, task: Task, commit: str) -> bool:
    check = gates.own(task)[-1:]
    return not gates.green(check, gates.rerun(commit, check, gates.tip_log(commit, task, True)))


def with_broken_checks_named(job: Job, ending: e.RunEnded) -> e.RunEnded:
    """Add to a complete run's ending the tasks whose check later work has broken."""
    gates, tip = job.gates, job.run.branch.tip()
    broken = [
        task.id
        for task in job.inputs.plan.tasks
        if task.key in job.run.state.run.done
        and task.check
        and not gates.green(gates.own(task)[-1:], gates.on_tip(tip, task))
        and _check_fails_again(gates, task, tip)
    ]
    if not broken:
        return ending
    doubt = f"But the check of {join_some(broken)} no longer passes; see `ralph task reopen`."
    return replace(ending, reason=f"{ending.reason} {doubt}")


def run_barrier_or_verifier(job: Job, task: Task) -> e.Event:
    """These need no agent: the task is done if its own gates pass on the tip, or else blocked."""
    gates, ref, tip = job.gates, e.TaskRef.to(task), job.run.branch.tip()
    if not gates.own(task):
        return e.TaskDone(ref, "all that it waits for is done")
    first = gates.on_tip(tip, task)
    red = [gate for gate in gates.own(task) if not gates.green([gate], first)]
    second = gates.rerun(tip, red, gates.tip_log(tip, task, again=True))
    for gate in red:
        if not gates.green([gate], second):
            why = explain_gate(gate, second.gates[gate.name], limit=600)
            line = one_line(re.sub(r"(?m)^`{3,}$", "", why), 600)  # without its code fences
            return e.TaskParked(ref, "blocked", f"it fails on {tip[:7]}. {line}")
    return e.TaskDone(ref, f"it passed on {tip[:7]}" + (", at the second try" if red else ""))
