"""Gathers what an attempt is told."""

import itertools
from collections.abc import Collection, Mapping, Sequence

from ralph import prompts
from ralph.core.brief import Brief, GateStanding, render
from ralph.core.results import Measurement
from ralph.core.settings import CHECK, Gate
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import one_line
from ralph.core.wording import gate_state
from ralph.engine.controls import Controls
from ralph.judge.compare import summarize
from ralph.judge.feedback import explain
from ralph.system.files import read_text

FEEDBACK = "feedback.md"  # in the folder of a rejected iteration


def task_file(controls: Controls) -> str:
    return f"{controls.loop.inside(controls.loop.folder)}/current-task.md"


def write_prompt(
    controls: Controls,
    state: State,
    task: Task,
    gates: Sequence[Gate],
    *,
    commits: Sequence[str],
    steers: Sequence[str],
    tip: Measurement | None = None,
    known: Mapping[str, Collection[str]] | None = None,
    continues: bool = False,
) -> str:
    """Without `tip`, as in a dry run, the gates are listed with no state."""
    record, settings, known = state.records[task.key], controls.settings, known or {}
    standings, red = [], []
    for gate in gates:
        words = ""
        if tip:
            result, aside = tip.gates[gate.name], known.get(gate.name, ())
            summary = summarize(gate, result, aside)
            words = _standing(gate, gate_state(summary), summary.green, result.report is not None)
            if not summary.green:
                red.append(explain(gate, result, aside, 2500))
        standings.append(GateStanding(gate, words))
    endless = settings.until_dry and settings.goal
    return render(
        Brief(
            instructions=controls.instructions,
            closing=prompts.text("closing-until-dry" if endless else "closing"),
            task=task,
            task_file=task_file(controls),
            gates=standings,
            files=_files(controls),
            protect=settings.protect,
            continues=continues,
            failure=_feedback(controls, state, task) or "\n\n".join(reversed(red)),
            tries=record.tries,
            memory=read_text(controls.memory_file),
            commits=commits,
            steers=steers,
            answers=record.answers,
        )
    )


def _standing(gate: Gate, state: str, green: bool, per_test: bool) -> str:
    words = f"now {state}."
    if gate.name == CHECK and not green:
        return f"{words} This is the task's own check: the task is done when it passes."
    if gate.metric:
        target = (
            f"at least {gate.at_least:g}" if gate.at_most is None else f"at most {gate.at_most:g}"
        )
        return f"{words} Its number may only move toward {target}."
    if not green and not per_test:
        return f"{words} It gives only an exit status, so it shows no progress until it is green."
    return words


def _feedback(controls: Controls, state: State, task: Task) -> str:
    tries = reversed(state.records[task.key].tries)
    for past in itertools.takewhile(lambda past: past.result != "landed", tries):
        if text := read_text(controls.loop.iteration_folder(past.iteration) / FEEDBACK):
            return f"Iteration {past.iteration} was rejected.\n\n{text}"
    return ""


def _files(controls: Controls) -> list[tuple[str, str]]:
    files = [("the notes. Add yours here; only added lines are kept.", controls.memory_name)]
    if controls.prd_file and (prd := controls.loop.inside(controls.prd_file)):
        files.append(("what the whole project is to become. Read what bears on your task.", prd))
    if controls.plan.files and (plan := controls.loop.inside(controls.plan.path)):
        about = one_line(controls.plan.description, 120)
        what = f"the plan ({about})" if about else "the plan"
        files.append((f"{what}. If it lacks necessary work, you may add up to three tasks.", plan))
    return files
