"""Stopping a loop, giving it a hint, and answering its questions."""

import shlex
import time
from collections.abc import Collection
from dataclasses import replace

from ralph.api.edit_tasks import task_named
from ralph.api.find_loop import name_in_commands
from ralph.api.status import plan_of, with_own_tasks
from ralph.core import events as e
from ralph.core.scheduling import RED_GATES
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import join_some, show_task
from ralph.engine.prompt import HINT_BYTES
from ralph.errors import BadInput
from ralph.plans.identity import Matching
from ralph.store.journal import Journal
from ralph.store.loops import Loop

_STOP_SECONDS = 30


def stop(loop: Loop, *, now: bool = True) -> bool:
    """Ask the run to stop, and with `now` wait a while for it. False if it wasn't running."""
    if not loop.running():
        return False
    journal, deadline = Journal(loop), time.monotonic() + _STOP_SECONDS
    journal.record(e.StopRequested(now))
    while now and loop.running() and time.monotonic() < deadline:
        time.sleep(0.05)
        if not journal.catch_up().run.stop:  # the run had its lock, but hadn't started yet
            journal.record(e.StopRequested(now))
    return True


def cancel_stop(loop: Loop) -> None:
    """Take back a request to stop after this iteration."""
    journal = Journal(loop)
    run = journal.state.run
    if run.ending or not loop.running():
        raise BadInput(f"{loop.name} isn't running. Start it with `ralph run`.")
    if not run.stop:
        raise BadInput(f"{loop.name} wasn't asked to stop.")
    if run.stop.now:
        raise BadInput(f"{loop.name} is stopping already. `ralph run` goes on from there.")
    journal.record(e.StopCancelled())


def steer(loop: Loop, text: str, task: str | None = None) -> e.TaskRef | None:
    """Give a hint to the next attempt at `task`, which is returned, or else at any task."""
    journal, hint = Journal(loop), fit_for_prompt(text)
    ref = None if task is None else e.TaskRef.to(_task_to_steer(loop, journal.state, task))
    journal.record(e.Steered(hint, task=ref))
    return ref


def _task_to_steer(loop: Loop, state: State, id: str) -> Task:
    plan = plan_of(loop, state)[0]
    if id == RED_GATES.id and not plan.task(id):
        return RED_GATES
    task = task_named(replace(plan, tasks=tuple(with_own_tasks(plan, state))), id)
    named, which = show_task(task.id, "Task"), f"{name_in_commands(loop)} {shlex.quote(task.id)}"
    if task.status == "done":
        raise BadInput(f'{named} is done. To ask for a change: `ralph revise{which} "TEXT"`.')
    if task.status == "skipped":
        raise BadInput(f"{named} is skipped. Open it first, with `ralph task reopen{which}`.")
    if task.kind != "work" or task.for_person:
        raise BadInput(f"{named} is not for an agent, so no prompt would carry the hint.")
    return task


def answer(loop: Loop, text: str, task: str | None = None) -> e.TaskParked:
    """Answer the waiting question; with none, tell a blocked task what has changed."""
    journal = Journal(loop)
    asks = any(parked.why == "question" for parked in _parked_now(loop, journal.state))
    kinds: list[e.ParkedFor] = ["question"] if asks and not task else ["question", "blocked"]
    none = 'No question waits. To tell the next attempt something, use `ralph steer "TEXT"`.'
    asked = parked_task(loop, journal.state, kinds, task, none)
    journal.record(e.Answered(asked.task, fit_for_prompt(text)))
    return asked


def parked_task(
    loop: Loop, state: State, kinds: Collection[e.ParkedFor], task: str | None, if_none: str
) -> e.TaskParked:
    waiting = [parked for parked in _parked_now(loop, state) if parked.why in kinds]
    chosen = [parked for parked in waiting if task in (None, parked.task.id)] or [
        parked for parked in waiting if parked.task.id.casefold() == str(task).strip().casefold()
    ]
    if not waiting:
        raise BadInput(if_none)
    if not chosen or (len(chosen) > 1 and not task):
        ids = join_some([parked.task.id for parked in waiting], 10)
        raise BadInput(f"Say which task with --task. Waiting: {ids}.")
    return chosen[-1]


def _parked_now(loop: Loop, state: State) -> list[e.TaskParked]:
    """The parked tasks that are still in the plan."""
    tasks = with_own_tasks(plan_of(loop, state)[0], state)
    refs = {task.key: e.TaskRef.to(task) for task in tasks}
    return [replace(one, task=refs[key]) for key, one in state.parked.items() if key in refs]


def fit_for_prompt(text: str) -> str:
    if not text.strip():
        raise BadInput("The text is empty. Put what the agent should know in quotes.")
    if len(text.encode(errors="replace")) > HINT_BYTES:
        raise BadInput(
            f"The text is over {HINT_BYTES:,} bytes. Put it in a file in the loop's folder, "
            "which the agent gets a copy of, and name that file."
        )
    return text.strip()


def keep_history(loop: Loop, id: str) -> tuple[e.TaskRef, Task]:
    """Give a task the history that the runner wasn't sure of. Returns it as it was and is."""
    journal = Journal(loop)
    matching = Matching(plan_of(loop, journal.state)[0], journal.state)
    task = task_named(matching.given, id)
    for old, tasks in matching.unsure:
        if task in tasks:
            journal.record(matching.as_the_same(task, old.task.key))
            return old.task, task
    raise BadInput(
        f"{show_task(task.id, 'Task')} has all of its history already. Nothing was changed."
    )
