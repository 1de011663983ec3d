"""A candidate that waits for a person: showing it, landing it, or sending it back."""

import threading
from dataclasses import dataclass

from ralph.api.history import commits_of, last_flags
from ralph.api.running import run_loop
from ralph.api.steering import fit_for_prompt, parked_task
from ralph.config import read_settings
from ralph.core import events as e
from ralph.core.placeholders import functions_in
from ralph.engine.jobs import Job
from ralph.engine.loop import choose_step, iterate
from ralph.engine.run import Run
from ralph.errors import BadInput, CannotWork
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop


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
    if held_candidate(loop, held.task.id) != held:  # the question may have stood for hours
        raise BadInput(
            f"Other work on {held.task.id} has taken the place of what you saw. Look again."
        )
    journal = Journal(loop)
    if loop.running():
        journal.record(e.Approved(held.task))
        return None
    start = journal.state.run.start
    assert start

    def judge_only(run: Run) -> e.RunEnded:
        task = next((task for task in run.inputs.plan.tasks if task.key == held.task.key), None)
        if task is None:
            raise CannotWork(f"{held.task.id} is no longer in the plan under that title.")
        run.record(e.Approved(held.task))
        iterate(Job.of(run), task)
        step = choose_step(run)
        rest = e.RunEnded("stopped", "The approved work was judged. Tasks remain for the next run.")
        return step if isinstance(step, e.RunEnded) else rest

    flags = last_flags(loop, journal.state)
    if functions := functions_in(read_settings(loop, flags)[0]):
        journal.record(e.Approved(held.task))
        raise CannotWork(
            f"The approval is recorded, but nothing has landed: this loop needs {functions[0]}. "
            "Run its Python program again, which judges the candidate first."
        )
    run_loop(
        loop, flags, listener=listener, interrupt=interrupt, command=start.command, work=judge_only
    )
    return any(landing.task == held.task for landing in journal.catch_up().run.landings[-1:])
