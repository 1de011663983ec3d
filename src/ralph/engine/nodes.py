"""Barriers and verifiers: tasks that are settled on the tip, with no agent."""

import re

from ralph.core import events as e
from ralph.core.gates import with_earlier
from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.core.text import one_line
from ralph.engine.gates import Gates
from ralph.engine.run import Run
from ralph.judge.feedback import explain


def settle_node(run: Run, gates: Gates, task: Task) -> e.Event:
    ref, tip = e.TaskRef.to(task), run.branch.tip()
    if not gates.own(task):
        return e.TaskDone(ref, "all that it waits for is done")
    measured = gates.on_tip(tip, task)
    if red := tuple(gate for gate in gates.own(task) if not gates.green(gate, measured)):
        label = f"{gates.label(tip, task)}-again"
        built = with_earlier(red, gates.of(task))  # it may have failed for want of their output
        measured = gates.measure(tip, built, run.folder, label, None, again=True, task=task)
        gates.remember(tip, red, measured, run.folder)
    for gate in red:
        if not gates.green(gate, measured):
            return e.TaskParked(ref, "blocked", _why(gate, measured.gates[gate.name], tip))
    return e.TaskDone(ref, f"it passed on {tip[:7]}" + (", at the second try" if red else ""))


def _why(gate: Gate, result: GateResult, tip: str) -> str:
    """One line for a person, without the fences that a prompt needs."""
    why = re.sub(r"(?m)^`{3,}$", "", explain(gate, result, limit=600))
    return f"it fails on {tip[:7]}. {one_line(why, 600)}"
