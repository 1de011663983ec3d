"""`ralph sync`: merges the branch that the loop started from into the loop's."""

import threading
from contextlib import suppress
from dataclasses import replace

from ralph.api.finishing.reopen import reopen_last_run
from ralph.api.history import branch_of
from ralph.core import events as e
from ralph.engine.jobs import Job
from ralph.engine.run import Run
from ralph.engine.sync import sync_branch
from ralph.engine.task_checks import reopen_broken_tasks
from ralph.errors import BadInput, CannotWork, Stopped
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop
from ralph.store.waiting import is_waiting


def sync(
    loop: Loop, listener: Listener | None = None, interrupt: threading.Event | None = None
) -> e.Synced | e.SyncTaskAdded | None:
    """Land the merge, or make it the next task if it conflicts or fails. None if there is none."""
    state = Journal(loop).state
    if not branch_of(loop, state).started_from():
        raise CannotWork("The loop started from no branch that still exists. Switch to one.")
    if loop.running() and not is_waiting(loop) and not state.run.ending:
        raise CannotWork(
            f"The loop {loop.name} is running. Set `sync = true` in {loop.settings_file}, "
            "and it syncs before its next task."
        )
    with reopen_last_run(loop, listener, interrupt) as run:
        _refuse_if_checked_out(run)
        found = sync_branch(run)
        if not found:
            _refuse_if_checked_out(run)
        if isinstance(found, e.Synced):
            job = Job.of(run)
            with suppress(Stopped):  # the merge has landed, and the next run looks again
                reopen_broken_tasks(replace(job, gates=replace(job.gates, timed=False)))
        return found


def _refuse_if_checked_out(run: Run) -> None:
    if place := run.branch.checked_out_at():
        raise CannotWork(f"{run.branch.name} is checked out in {place}. Switch away from it.")


def abort_sync(loop: Loop) -> None:
    """Give up the merge that waits for an agent. The branch stays as it is."""
    journal = Journal(loop)
    if not journal.state.sync:
        raise BadInput("No sync waits for an agent, so there is nothing to abort.")
    journal.record(e.SyncDropped(journal.state.sync.task))
