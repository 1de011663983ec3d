"""Tasks' own checks, outside the verdict on a candidate."""

import re
from dataclasses import replace

from ralph.core import events as e
from ralph.core.gate_list import with_earlier_gates
from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.core.text import join_some, one_line
from ralph.engine.gates import Gates
from ralph.engine.run import Run
from ralph.judge.feedback import explain_gate
from ralph.judge.verdict import proof_of_done


def done_already(run: Run, gates: Gates, task: Task) -> str | None:
    """Try the task's check before its first attempt. One that was red may have turned since."""
    if not task.check:
        return None
    record, tip = run.state.records[task.key], run.branch.tip()
    measured = gates.on_tip(tip, task)
    passes, tried = gates.check_passes(task, measured), record.check
    if (
        not tried
        or tried.command != task.check
        or (passes and tried.red and not _still_red(run, gates, task, tried.commit))
    ):
        run.record(e.CheckTried(e.TaskRef.to(task), task.check, tip, red=not passes))
    passes = gates.own_pass(task, measured)
    return proof_of_done(task, record, claimed=False, landed=False, check_passes=passes)


def _still_red(run: Run, gates: Gates, task: Task, commit: str) -> bool:
    """If not, the machine has changed rather than the code, and that proves no work."""
    if commit == run.branch.tip() or not run.commits.exists(commit):
        return False
    return _red_again(run, gates, task, commit)


def _red_again(run: Run, gates: Gates, task: Task, commit: str) -> bool:
    """Behind the gates before it, since it may have failed for want of what they build."""
    built = with_earlier_gates(gates.of(task)[-1:], gates.of(task))
    label = f"{gates.label(commit, task)}-again"
    again = gates.measure(commit, built, run.folder, label, None, again=True, task=task)
    return not gates.check_passes(task, again)


def with_checks_tried_again(run: Run, gates: Gates, ending: e.RunEnded) -> e.RunEnded:
    """Name the tasks of this run whose check later work has broken, which may have been its job."""
    tip = run.branch.tip()
    broken = [
        task.id
        for task in run.inputs.plan.tasks
        if task.key in run.state.run.done
        and task.check
        and not gates.check_passes(task, gates.on_tip(tip, task))
        and _red_again(run, gates, task, tip)
    ]
    if not broken:
        return ending
    doubt = f"But the check of {join_some(broken)} no longer passes; see `ralph task reopen`."
    return replace(ending, reason=f"{ending.reason} {doubt}")


def run_barrier_or_verifier(run: Run, gates: Gates, task: Task) -> e.Event:
    ref, tip = e.TaskRef.to(task), run.branch.tip()
    if not gates.own(task):
        return e.TaskDone(ref, "all that it waits for is done")
    measured = gates.on_tip(tip, task)
    if red := tuple(gate for gate in gates.own(task) if not gates.green(gate, measured)):
        label = f"{gates.label(tip, task)}-again"
        built = with_earlier_gates(
            red, gates.of(task)
        )  # it may have failed for want of their output
        measured = gates.measure(tip, built, run.folder, label, None, again=True, task=task)
        gates.remember(tip, red, measured, run.folder)
    for gate in red:
        if not gates.green(gate, measured):
            return e.TaskParked(ref, "blocked", _why_red(gate, measured.gates[gate.name], tip))
    return e.TaskDone(ref, f"it passed on {tip[:7]}" + (", at the second try" if red else ""))


def _why_red(gate: Gate, result: GateResult, tip: str) -> str:
    """One line for a person, without the fences that a prompt needs."""
    why = re.sub(r"(?m)^`{3,}$", "", explain_gate(gate, result, limit=600))
    return f"it fails on {tip[:7]}. {one_line(why, 600)}"
