"""The gates on a commit that is no attempt's: a merge, a revert or a sync."""

from collections.abc import Sequence
from dataclasses import replace

from ralph.core.results import GateResults
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.engine.gates import GateLog
from ralph.engine.jobs import Job
from ralph.engine.run import Run
from ralph.errors import CannotWork
from ralph.judge.compare import Comparison, compare, with_moves_followed
from ralph.judge.compare_findings import code_moved
from ralph.judge.feedback import explain_gate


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
