"""What merging, undoing and the like share: the loop reopened, and its gates on any commit."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from ralph.api.last_run import branch_of, commits_of, last_flags
from ralph.api.session import open_run, sandbox_for_run, without_secrets
from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.engine.gates import Gates
from ralph.engine.inputs import read_inputs
from ralph.engine.landing import recover
from ralph.engine.mark_done import mark_done_tasks
from ralph.engine.run import Run
from ralph.errors import CannotWork
from ralph.judge.compare import Comparison, compare
from ralph.judge.feedback import explain_gate
from ralph.repo import Branch
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop


@contextmanager
def reopen_last_run(
    loop: Loop, listener: Listener | None = None, interrupt: threading.Event | None = None
) -> Iterator[Run]:
    """The loop as its last run had it, locked, with whatever a crash left undone mended."""
    state = Journal(loop).state
    name, flags = branch_of(loop, state).name, last_flags(loop, state)
    inputs = read_inputs(loop, flags, online=False)
    if name != Branch.open(commits_of(loop), loop.name, inputs.plan.branch, create=False).name:
        inputs = replace(inputs, plan=replace(inputs.plan, branch=name))
    with (
        without_secrets(inputs),
        sandbox_for_run(loop, inputs.settings) as sandbox,
        open_run(inputs, flags, sandbox, listener, interrupt, finishing=True) as run,
    ):
        run.state.run.stop = None  # that was meant for the run, not for the gates to come
        recover(run)
        mark_done_tasks(run)
        run.journal.listener = listener  # what follows is no part of that run's log
        yield run


class Trial:
    """Gate results on any commits, each measured when first needed."""

    def __init__(self, run: Run, purpose: str) -> None:
        self._run, self._gates = run, Gates(run)
        self._results: dict[tuple[str, Gate], GateResult] = {}
        self.folder = run.loop.history / "finishing" / purpose

    def measure(self, commit: str, gates: Sequence[Gate], again: bool = False) -> None:
        tree = self._run.commits.tree(commit)
        if missing := tuple(g for g in gates if again or (tree, g) not in self._results):
            label = commit[:8] + ("-again" if again else "")
            measured = self._gates.measure(commit, missing, self.folder, label, None)
            self._results |= {(tree, gate): measured.gates[gate.name] for gate in missing}

    def result(self, commit: str, gate: Gate) -> GateResult:
        self.measure(commit, [gate])
        return self._results[self._run.commits.tree(commit), gate]

    def green(self, commit: str, gate: Gate) -> bool:
        return self._gates.summary(gate, self.result(commit, gate)).green

    def compare(self, gate: Gate, before: str, after: str) -> Comparison:
        known = self._gates.known_failures.get(gate.name, ())
        return compare(gate, self.result(before, gate), self.result(after, gate), known)

    def check_finished(self, commit: str, gates: Sequence[Gate]) -> None:
        """A gate that can't run is equally red everywhere, which proves nothing."""
        for gate in gates:
            if (result := self.result(commit, gate)).exit_code is None:
                raise CannotWork(
                    f"{explain_gate(gate, result, limit=1000)}\n"
                    "Nothing was changed. Mend the set-up or the gate's timeout, and try again."
                )
