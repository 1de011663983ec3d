"""The journal: one event a line, only ever appended to, by the runner and by people's commands."""

import functools
import json
import os
import re
import threading
import time
import zlib
from collections.abc import Callable, Iterator
from typing import Any

from pydantic import TypeAdapter

from ralph.core.events import Event, Landing, Live, RunEnded, TaskDone
from ralph.core.state import State
from ralph.errors import CannotWork
from ralph.store import checkpoint
from ralph.store.loops import Loop
from ralph.store.versioned import FromLaterRalph
from ralph.system.files import lock_file

VERSION = 1
CHECKPOINT_BYTES = 250_000  # of journal, folded beyond the last checkpoint before another is kept
Listener = Callable[[Event, State], object]
_DURABLE = (Landing, TaskDone, RunEnded)  # on disk before whatever follows from them


_NAMES = {
    kind: re.sub("(?<=.)([A-Z])", r"_\1", kind.__name__).lower()
    for kind in (*Event.__subclasses__(), *Live.__subclasses__())
}
_KINDS = {name: kind for kind, name in _NAMES.items()}


@functools.cache
def _reader(name: str) -> TypeAdapter[Event]:
    return TypeAdapter(_KINDS[name])


def as_json(event: Event) -> dict[str, Any]:
    return {"version": VERSION, "type": _NAMES[type(event)], **_plain(event)}


def _plain(value: Any) -> Any:
    """As `dataclasses.asdict`, in a fraction of the time."""
    if isinstance(value, (tuple, list)):
        return type(value)(map(_plain, value))
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if fields := getattr(value, "__dataclass_fields__", None):
        names = (n for n, it in fields.items() if not it.metadata or getattr(value, n))
        return {name: _plain(getattr(value, name)) for name in names}
    return value


class Journal:
    """Follows a loop's journal and keeps its state current. Safe from several threads."""

    def __init__(self, loop: Loop, listener: Listener | None = None) -> None:
        """A listener given here gets the whole history; one added later, only what follows."""
        self.loop = loop
        self.listeners = [listener] if listener else []  # called under `lock`, so keep them quick
        self.lock = threading.RLock()
        self._path = loop.journal_file
        self._folded = checkpoint.Checkpoint() if listener else checkpoint.load(loop)
        self.state = self._folded.state
        known = self._folded.length
        self.catch_up()
        # Only here is the state sure to be as the events alone made it.
        if not listener and self._folded.length - known > CHECKPOINT_BYTES:
            checkpoint.save(loop, self._folded)

    def catch_up(self) -> State:
        """Apply the events that anyone has appended since the last call."""
        with self.lock:
            for event in self._unread():
                self.state.apply(event)
                self.show(event)
        return self.state

    def show(self, event: Event) -> None:
        """Pass an event to the listeners without storing it."""
        with self.lock:
            for listener in self.listeners:
                listener(event, self.state)

    def record(self, *events: Event) -> None:
        """Append the events in one write, so that no other writer's come between them."""
        now = round(time.time(), 3)
        lines = (json.dumps({**as_json(event), "at": now}, ensure_ascii=False) for event in events)
        data = "".join(f"{line}\n" for line in lines).encode(errors="replace")
        with self.lock:
            if not self._folded.length:
                self.loop.make_history()
            self.catch_up()
            with self._path.open("a+b") as file:
                lock_file(file)
                size = os.fstat(file.fileno()).st_size
                torn = size and os.pread(file.fileno(), 1, size - 1) != b"\n"
                file.write(b"\n" + data if torn else data)
                file.flush()
                if any(isinstance(event, _DURABLE) for event in events):
                    os.fsync(file.fileno())
            self.catch_up()

    def _unread(self) -> Iterator[Event]:
        try:
            size = self._path.stat().st_size
        except FileNotFoundError:
            size = 0
        folded = self._folded
        if size < folded.length:
            raise CannotWork(f"{self._path} was removed or cut short while it was in use.")
        if size == folded.length:
            return
        with self._path.open("rb") as file:
            while True:
                file.seek(folded.length)  # a listener that records an event reads on by itself
                if not (line := file.readline()).endswith(b"\n"):
                    return
                event = self._parse(line)
                folded.length += len(line)
                folded.checksum = zlib.crc32(line, folded.checksum)
                if event:
                    yield event

    def _parse(self, line: bytes) -> Event | None:
        try:
            fields = json.loads(line)
            if fields["version"] > VERSION:
                raise FromLaterRalph(self._path)
            return _reader(fields["type"]).validate_python(fields)
        except (ValueError, KeyError, TypeError):
            return None  # a line torn by a crash or a full disk


def read_events(loop: Loop) -> tuple[list[Event], State]:
    events: list[Event] = []
    return events, Journal(loop, lambda event, _: events.append(event)).state
