"""What merging, undoing and syncing share: the last run, opened again."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace

from ralph.api.history import branch_of, commits_of, last_flags
from ralph.api.session import log_writer, open_run, sandbox_for_run, without_secrets
from ralph.engine.inputs import read_inputs
from ralph.engine.landing import recover
from ralph.engine.mark_done import mark_done_tasks
from ralph.engine.run import Run
from ralph.repo import Branch
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop
from ralph.store.waiting import is_waiting


@contextmanager
def reopen_last_run(
    loop: Loop, listener: Listener | None = None, interrupt: threading.Event | None = None
) -> Iterator[Run]:
    """Lock or borrow the loop, open it with its last run's flags, and recover from any crash."""
    state = Journal(loop).state
    name, flags = branch_of(loop, state).name, last_flags(loop, state)
    inputs = read_inputs(loop, flags, online=False)
    if name != Branch.open(commits_of(loop), loop.name, inputs.plan.branch, create=False).name:
        inputs = replace(inputs, plan=replace(inputs.plan, branch=name))
    if is_waiting(loop):  # that run has the cluster, so the gates run here
        inputs = replace(inputs, settings=inputs.settings.model_copy(update={"temporal": None}))
    log = log_writer(loop)
    with (
        without_secrets(inputs),
        sandbox_for_run(loop, inputs.settings) as sandbox,
        open_run(inputs, flags, sandbox, [log, listener], interrupt, finishing=True) as run,
    ):
        run.ignore_earlier_stop()
        recover(run)
        mark_done_tasks(run)
        run.journal.listeners.remove(log)  # what follows is no part of that run's log
        yield run
