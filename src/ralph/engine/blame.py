"""Before a candidate is blamed for a failure, that must repeat there and pass on the tip."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from ralph.core import events as e
from ralph.core.gate_list import stored_name
from ralph.core.results import GateResult, GateResults
from ralph.core.settings import Gate
from ralph.engine.gates import GateLog, GateRunner
from ralph.errors import CannotWork
from ralph.judge.compare import Comparison, compare, report_of, with_moves_followed
from ralph.judge.compare_findings import code_moved
from ralph.judge.feedback import describe_regression
from ralph.judge.flaky import regressions, varying_ids


class SurroundingsBroke(CannotWork):
    """What passed on the tip keeps failing there now, so the cause is outside the repository."""


@dataclass
class Blame:
    """Compares a commit with the one that it builds on, running gates again where it is worse."""

    gates: GateRunner
    tip: str
    candidate: str
    log: GateLog

    def believed(self, gates: Sequence[Gate]) -> tuple[GateResults, GateResults, tuple[str, ...]]:
        """Return the results of the tip and the candidate, and the gates that flaked on that."""
        flaked = tuple(gate.name for gate in gates if self._examine(gate))
        before, after = (self.gates.results(c, gates, self.log) for c in (self.tip, self.candidate))
        return before, after, flaked

    def _examine(self, gate: Gate) -> bool:
        """Returns whether the gate got worse at first, and holds after all."""
        self._find_varying_ids(gate)
        first = self._result(self.candidate, gate)
        if not self._problems(gate, first):
            return False
        known_flaky = set(self.gates.flaky(gate))
        if failed := self._confirm(gate, first):
            self._try_on_tip(gate, failed)
            if set(self.gates.flaky(gate)).intersection(failed) - known_flaky:
                self._confirm(gate, self._result(self.candidate, gate))
        return not self._problems(gate, self._result(self.candidate, gate))

    def _confirm(self, gate: Gate, result: GateResult) -> list[str]:
        def problems(result: GateResult) -> list[str]:
            return self._problems(gate, result)

        return problems(self.gates.confirm(self.candidate, gate, result, problems, self.log))

    def _try_on_tip(self, gate: Gate, failed: list[str]) -> None:
        before, after = self._result(self.tip, gate), self._result(self.candidate, gate)
        with self.gates.reruns(self.tip, gate, after, self._tip_log) as reruns:
            now = reruns.try_on_tip(
                before, failed, lambda result: regressions(self._compare(gate, before, result))
            )
        if now is before:
            return
        comparison = self._compare(gate, before, now)
        if comparison.fault.startswith("got worse"):  # a metric may only be noisy
            self.gates.keep(self.tip, gate, now, self._tip_log)
        else:
            raise SurroundingsBroke(
                f"The tip of the branch fails now, though it hasn't changed: "
                f"{describe_regression(comparison)}. Something outside the repository has broken, "
                f"such as a database or a tool. Fix that and run again. Logs: {self.log.folder}"
            )

    def _find_varying_ids(self, gate: Gate) -> None:
        """If tests seem to be renamed, see whether another run of the tip renames them too."""
        before, after = self._result(self.tip, gate), self._result(self.candidate, gate)
        old, new = report_of(before).tests, report_of(after).tests
        files = {old[id].file for id in old.keys() - new.keys()}
        if not (files & {new[id].file for id in new.keys() - old.keys()}):
            return
        with self.gates.reruns(self.tip, gate, before, self._tip_log) as reruns:
            again = reruns.run({})
        if starts := tuple(varying_ids(before, again)):
            steady = (id for id in report_of(again).tests if id in old and id.startswith(starts))
            self.gates.run.record(e.IdsVary(stored_name(gate), starts, tuple(steady)))

    def _problems(self, gate: Gate, after: GateResult) -> list[str]:
        comparison = self._compare(gate, self._result(self.tip, gate), after)
        moved = code_moved(self.gates.run.commits, self.tip, self.candidate)
        changed = self._changed() if comparison.lost else ()
        return regressions(with_moves_followed(comparison, moved), changed)

    def _compare(self, gate: Gate, before: GateResult, after: GateResult) -> Comparison:
        return compare(gate, before, after, self.gates.known_failures.get(gate.name, ()))

    def _result(self, commit: str, gate: Gate) -> GateResult:
        return self.gates.results(commit, [gate], self.log).gates[gate.name]

    def _changed(self) -> Collection[str]:
        return {change.path for change in self.gates.run.commits.changes(self.tip, self.candidate)}

    @property
    def _tip_log(self) -> GateLog:
        return replace(self.log, label="tip", on_tip=True)
