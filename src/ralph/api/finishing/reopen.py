"""What merging and undoing share: the last run reopened, and its gates on any commit."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ralph.api.history import branch_of, commits_of, last_flags
from ralph.api.session import log_writer, open_run, sandbox_for_run, without_secrets
from ralph.core.results import GateResults
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.engine.gates import GateLog
from ralph.engine.inputs import read_inputs
from ralph.engine.jobs import Job
from ralph.engine.landing import recover
from ralph.engine.mark_done import mark_done_tasks
from ralph.engine.run import Run
from ralph.errors import CannotWork
from ralph.judge.compare import Comparison, compare, with_moves_followed
from ralph.judge.compare_findings import code_moved
from ralph.judge.feedback import explain_gate
from ralph.repo import Branch
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop


@contextmanager
def reopen_last_run(
    loop: Loop, listener: Listener | None = None, interrupt: threading.Event | None = None
) -> Iterator[Run]:
    """Lock the loop, open it with its last run's flags, and recover from any crash."""
    state = Journal(loop).state
    name, flags = branch_of(loop, state).name, last_flags(loop, state)
    inputs = read_inputs(loop, flags, online=False)
    if name != Branch.open(commits_of(loop), loop.name, inputs.plan.branch, create=False).name:
        inputs = replace(inputs, plan=replace(inputs.plan, branch=name))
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


class CommitGates:
    """The gate runner, with its logs in a folder of history/finishing/."""

    def __init__(self, run: Run, purpose: str) -> None:
        self._gates = replace(Job.of(run).gates, timed=False)
        self.folder = run.loop.history / "finishing" / purpose

    def results(self, commit: str, gates: Sequence[Gate]) -> GateResults:
        return self._gates.results(commit, gates, GateLog(self.folder, commit[:8]))

    def rerun(self, commit: str, gates: Sequence[Gate]) -> None:
        self._gates.rerun(commit, gates, GateLog(self.folder, f"{commit[:8]}-again"))

    def green(self, commit: str, gate: Gate) -> bool:
        return self._gates.green([gate], self.results(commit, [gate]))

    def compare(self, gate: Gate, before: str, after: str) -> Comparison:
        old, new = (self.results(commit, [gate]).gates[gate.name] for commit in (before, after))
        comparison = compare(gate, old, new, self._gates.known_failures.get(gate.name, ()))
        return with_moves_followed(comparison, code_moved(self._gates.run.commits, before, after))

    def check_fails(self, commit: str, task: Task) -> bool:
        check, log = self._gates.own(task)[-1:], GateLog(self.folder, commit[:8], task)
        if self._gates.green(check, self._gates.results(commit, check, log)):
            return False
        return not self._gates.green(check, self._gates.rerun(commit, check, log))

    def check_finished(self, commit: str, gates: Sequence[Gate]) -> None:
        """Refuse if a gate can't run: it is equally red everywhere, which proves nothing."""
        for gate, result in zip(gates, self.results(commit, gates).gates.values(), strict=True):
            if result.exit_code is None:
                raise CannotWork(
                    f"{explain_gate(gate, result, limit=1000)}\n"
                    "Nothing was changed. Fix the set-up or the gate's timeout, and try again."
                )
