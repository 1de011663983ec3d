"""The merge queue: who lands next, and what each candidate behind it is built on meanwhile.

A candidate is built on the one ahead, as if that had landed, so their gates can run side by side.
Entries are compared by tree, since a commit gets its final message only as it lands.
"""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import NamedTuple


class Base(NamedTuple):
    commit: str
    tree: str


class MergeQueue:
    def __init__(self) -> None:
        self.changed = threading.Condition()
        self.entries: list[QueueEntry] = []
        self.tip = Base("", "")

    @contextmanager
    def join(self, tip: Callable[[], Base]) -> Iterator["QueueEntry"]:
        entry = QueueEntry(self)
        with self.changed:
            if not self.entries:
                self.tip = tip()
            self.entries.append(entry)
        try:
            yield entry
        finally:
            with self.changed:
                self.entries.remove(entry)
                self.tip = entry.landed or self.tip
                self.changed.notify_all()


class QueueEntry:
    def __init__(self, queue: MergeQueue) -> None:
        self.landed: Base | None = None
        self._queue = queue
        self._base = Base("", "")
        self._passes_on: Base | None = None  # None while it is being built

    def wait_for_base(self) -> Base:
        """Return what the tip will be at this entry's turn, if those ahead land as expected."""
        with self._queue.changed:
            self._passes_on = None
            self._queue.changed.notify_all()
            base = self._queue.changed.wait_for(self._expected)
            assert base
            self._base = base
            return base

    def offer(self, candidate: Base | None) -> None:
        """Let the entries behind build on this candidate, or with None, on its base."""
        with self._queue.changed:
            self._passes_on = candidate or self._base
            self._queue.changed.notify_all()

    def first(self) -> bool:
        with self._queue.changed:
            return self._queue.entries[0] is self

    def stale(self) -> bool:
        with self._queue.changed:
            expected = self._expected()
            return expected is None or expected.tree != self._base.tree

    def wait_for_turn(self) -> bool:
        """Wait to be first. Returns False if the base changed before that."""
        with self._queue.changed:
            self._queue.changed.wait_for(lambda: self.first() or self.stale())
            return not self.stale()

    def found_tip(self, tip: Base) -> None:
        """Update the queue's tip, since a person may have moved the branch."""
        with self._queue.changed:
            self._queue.tip = tip
            self._queue.changed.notify_all()

    def _expected(self) -> Base | None:
        base = self._queue.tip
        for entry in self._queue.entries[: self._queue.entries.index(self)]:
            if not entry._passes_on or entry._base.tree != base.tree:
                return None
            base = entry._passes_on
        return base
