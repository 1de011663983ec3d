"""A candidate that waits for a person: showing it, landing it, or sending it back."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass

from ralph.api.history import commits_of, last_flags
from ralph.api.running import run_loop
from ralph.api.standing import AFTER_APPROVAL
from ralph.api.status import plan_of, with_own_tasks
from ralph.api.steering import fit_for_prompt, parked_task
from ralph.config import read_settings
from ralph.core import events as e
from ralph.core.placeholders import functions_in
from ralph.core.scheduling import with_done_tasks
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import show_task
from ralph.engine.jobs import Job
from ralph.engine.loop import choose_step, iterate
from ralph.engine.run import Run
from ralph.errors import BadInput, CannotWork
from ralph.store.journal import Journal, Listener
from ralph.store.loops import AlreadyRunning, Loop


@dataclass(frozen=True)
class HeldCandidate:
    task: e.TaskRef
    reason: str
    diff: str


def held_candidate(loop: Loop, task: str | None = None) -> HeldCandidate:
    state = Journal(loop).state
    parked = parked_task(loop, state, ["approval"], task, "No candidate waits for approval.")
    draft = state.records[parked.task.key].draft
    assert draft
    return HeldCandidate(
        parked.task, parked.reason, commits_of(loop).diff(draft.base, draft.commit)
    )


def send_back(loop: Loop, held: HeldCandidate, reason: str) -> None:
    Journal(loop).record(e.SentBack(held.task, fit_for_prompt(reason)))


def approve(
    loop: Loop,
    held: HeldCandidate,
    listener: Listener | None = None,
    interrupt: threading.Event | None = None,
) -> bool | None:
    """Judge the candidate again and return whether it landed, or None if a running loop will."""
    named = show_task(held.task.id)
    if held_candidate(loop, held.task.id) != held:  # the question may have stood for hours
        raise BadInput(f"Other work on {named} has taken the place of what you saw. Look again.")
    journal = Journal(loop)
    journal.record(e.Approved(held.task))
    landed_before, judged_here = journal.state.landed.get(held.task), False
    # Whoever releases the lock looks for approvals afterwards, so none falls between two runs.
    while waiting := _approved(loop, journal.catch_up()):
        if not loop.running():
            with suppress(AlreadyRunning):
                _judge_approved(loop, journal.state, listener, interrupt)
                judged_here = True
                if waiting & _approved(loop, journal.catch_up()):
                    break  # it was stopped, or the work can't be judged now
        elif not journal.catch_up().run.ending or (interrupt and interrupt.is_set()):
            break
        else:
            time.sleep(0.1)  # a merge or an undo has the lock, or a run that has just ended
    if journal.catch_up().landed.get(held.task) != landed_before:
        return True
    return False if judged_here else None


def _approved(loop: Loop, state: State) -> set[str]:
    """The keys of the open tasks whose approved work has no verdict yet."""
    tasks = with_own_tasks(plan_of(loop, state)[0], state)
    return {task.key for task in tasks if _is_approved(task, state)}


def _is_approved(task: Task, state: State) -> bool:
    record = state.records.get(task.key)
    approved = bool(record and record.draft and record.draft.approved and record.needs_verdict)
    return approved and task.status in ("open", "blocked") and task.key not in state.parked


def _judge_approved(
    loop: Loop, state: State, listener: Listener | None, interrupt: threading.Event | None
) -> None:
    """Start a run that calls no agent for an attempt, and judges all approved work."""

    def judge_only(run: Run) -> e.RunEnded:
        tried: set[str] = set()
        while True:
            step = choose_step(run)
            plan = with_done_tasks(run.inputs.plan, run.state)
            tasks = [task for task in with_own_tasks(plan, run.state) if task.key not in tried]
            task = next((task for task in tasks if _is_approved(task, run.state)), None)
            if not task or run.stop_requested():
                return step if isinstance(step, e.RunEnded) else AFTER_APPROVAL
            tried.add(task.key)
            iterate(Job.of(run), task)

    flags, start = last_flags(loop, state), state.run.start
    assert start
    if functions := functions_in(read_settings(loop, flags)[0]):
        raise CannotWork(
            f"The approval is recorded, but nothing has landed: this loop needs {functions[0]}. "
            "Run its Python program again, which judges the candidate first."
        )
    run_loop(
        loop, flags, listener=listener, interrupt=interrupt, command=start.command, work=judge_only
    )
