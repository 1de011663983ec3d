"""Reads a process's output in pieces of any size, keeping a bounded part of it."""

import os
import re
import stat
from collections.abc import Iterator
from pathlib import Path

from ralph.agents.agent import LINES_PER_CHUNK
from ralph.agents.loose_data import LooseData, parse_json
from ralph.core.text import one_line, plain

LONGEST_LINE = 2 << 20  # only a tool's output makes a longer line, and nothing is read from that
_READ_BYTES = 1 << 20
_READS_PER_LOOK = 64


class PrefixedLines:
    """The lines that start with a prefix. Other lines cost almost nothing."""

    def __init__(self, prefix: bytes) -> None:
        self._first = prefix[:1]
        self._wanted = re.compile(rb"\n(%s.*)" % re.escape(prefix))
        self._open = bytearray(b"\n")

    def feed(self, data: bytes) -> Iterator[str]:
        ended, newline, rest = data.rpartition(b"\n")
        block = b""
        if newline:
            block = bytes(self._open) + ended
            self._open = bytearray(b"\n")
        if len(self._open) <= LONGEST_LINE + 1:
            self._open += rest
        lines = self._wanted.findall(block) if self._first in block else ()
        return (line.decode(errors="replace") for line in lines if len(line) <= LONGEST_LINE)


def events_in(data: bytes) -> Iterator[LooseData]:
    lines = PrefixedLines(b"{")
    for at in range(0, len(data), _READ_BYTES):
        yield from map(parse_json, lines.feed(data[at : at + _READ_BYTES]))


class Tail:
    """The end of a stream of plain text."""

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._data = bytearray()

    def feed(self, data: bytes) -> list[str]:
        """The last few lines that this piece completed, fit to show."""
        self._data += data
        lines: list[str] = []
        if (last := data.rfind(b"\n")) >= 0:
            end = len(self._data) - len(data) + last
            count = min(data[max(last - 4096, 0) : last + 1].count(b"\n"), LINES_PER_CHUNK)
            recent = self._data[max(end - 4096, 0) : end].rsplit(b"\n", count)[-count:]
            lines = [one_line(line.decode(errors="replace")) for line in recent]
        if len(self._data) > 2 * self._limit:
            del self._data[: -self._limit]
        return [line for line in lines if line]

    def text(self) -> str:
        return plain(self._data[-self._limit :].decode("utf-8-sig", "replace")).strip()


class FileFollower:
    """Reads the events appended to a file, which the agent may replace with anything."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._offset = 0
        self._lines = PrefixedLines(b"{")

    def read(self) -> Iterator[LooseData]:
        for _ in range(_READS_PER_LOOK):
            if not (data := self._more()):
                return
            self._offset += len(data)
            yield from map(parse_json, self._lines.feed(data))

    def _more(self) -> bytes:
        try:
            descriptor = os.open(self._path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK)
        except OSError:
            return b""
        try:
            regular = stat.S_ISREG(os.fstat(descriptor).st_mode)
            return os.pread(descriptor, _READ_BYTES, self._offset) if regular else b""
        finally:
            os.close(descriptor)
