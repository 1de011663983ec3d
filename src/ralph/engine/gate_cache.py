"""The gates' results on recent trees, shared by all jobs so that none measures what another has."""

import threading
from collections import Counter, OrderedDict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from ralph.core.results import GateResult
from ralph.core.settings import Gate


@dataclass(frozen=True)
class Known:
    result: GateResult
    folder: Path  # where its artifacts are
    conditions: object  # all else that the result depends on


class GateCache:
    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._trees: OrderedDict[str, dict[Gate, Known]] = OrderedDict()
        self._coming: Counter[tuple[str, Gate]] = Counter()

    def get(self, tree: str, gate: Gate) -> Known | None:
        with self._changed:
            return self._trees.get(tree, {}).get(gate)

    def add(self, tree: str, results: Mapping[Gate, Known]) -> None:
        with self._changed:
            self._trees.setdefault(tree, {}).update(results)
            self._trees.move_to_end(tree)

    def forget(self, tree: str) -> None:
        with self._changed:
            self._trees.pop(tree, None)

    def trim(self, most: int) -> None:
        with self._changed:
            while len(self._trees) > most:
                self._trees.popitem(last=False)

    @contextmanager
    def measuring(self, tree: str, gates: Sequence[Gate]) -> Iterator[None]:
        coming = Counter((tree, gate) for gate in gates)
        with self._changed:
            self._coming += coming
        try:
            yield
        finally:
            with self._changed:
                self._coming -= coming
                self._changed.notify_all()

    @contextmanager
    def look_up(
        self, tree: str, conditions: Mapping[Gate, object]
    ) -> Iterator[tuple[dict[Gate, GateResult], tuple[Gate, ...]]]:
        """What is known, and what the caller is to measure. With neither, it waited a little."""
        with ExitStack() as stack:
            with self._changed:
                self.add(tree, {})
                found = {
                    gate: known.result
                    for gate, wanted in conditions.items()
                    if (known := self.get(tree, gate)) and known.conditions == wanted
                }
                missing = tuple(
                    gate
                    for gate in conditions
                    if gate not in found and not self._coming[tree, gate]
                )
                if missing:
                    stack.enter_context(self.measuring(tree, missing))
                elif not found:
                    self._changed.wait(0.05)
            yield found, missing
