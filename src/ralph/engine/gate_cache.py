"""The gates' results on recent trees, shared by all jobs so that none repeats another's run."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ralph.core.results import GateResult
from ralph.core.settings import Gate


@dataclass(frozen=True)
class CachedResult:
    result: GateResult
    folder: Path  # where its artifacts are
    conditions: object  # see LoopInputs.gate_conditions


class GateCache:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._trees: OrderedDict[str, dict[Gate, CachedResult]] = OrderedDict()
        self._running: Counter[tuple[str, Gate]] = Counter()

    def get(self, tree: str, gate: Gate) -> CachedResult | None:
        with self._changed:
            return self._trees.get(tree, {}).get(gate)

    def add(self, tree: str, results: Mapping[Gate, CachedResult]) -> None:
        with self._changed:
            self._trees.setdefault(tree, {}).update(results)
            self._trees.move_to_end(tree)

    def trim(self, trees: int) -> None:
        """Keep only the results of this many trees, those that were used last."""
        with self._changed:
            while len(self._trees) > trees:
                self._trees.popitem(last=False)

    @contextmanager
    def running(self, tree: str, gates: Sequence[Gate]) -> Iterator[None]:
        """Make other jobs wait for these results instead of running the gates too."""
        running = Counter((tree, gate) for gate in gates)
        with self._changed:
            self._running += running
        try:
            yield
        finally:
            with self._changed:
                self._running -= running
                self._changed.notify_all()

    @contextmanager
    def look_up(
        self, tree: str, conditions: Mapping[Gate, object]
    ) -> Iterator[tuple[dict[str, GateResult], tuple[Gate, ...]]]:
        """Yield the cached results by name, and the gates that the caller has to run.

        If another job is running all that are missing, this waits briefly and yields neither.
        """
        with ExitStack() as stack:
            with self._changed:
                self.add(tree, {})
                found = {
                    gate.name: cached.result
                    for gate, wanted in conditions.items()
                    if (cached := self.get(tree, gate)) and cached.conditions == wanted
                }
                missing = tuple(
                    gate
                    for gate in conditions
                    if gate.name not in found and not self._running[tree, gate]
                )
                if missing:
                    stack.enter_context(self.running(tree, missing))
                elif not found:
                    self._changed.wait(0.05)
            yield found, missing
