"""A log file that stays small however much is written to it."""

from pathlib import Path
from typing import Self

KEPT_BYTES = 1_000_000  # of the head, and again of the tail


class CappedLog:
    def __init__(self, path: Path, kept: int = KEPT_BYTES) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self._file = path.open("ab", buffering=0)
        self._kept, self._written = kept, 0
        self._tail = bytearray()

    def write(self, data: bytes) -> None:
        if self._written < self._kept:
            self._file.write(data[: self._kept - self._written])
        self._written += len(data)
        self._tail += data
        del self._tail[: -self._kept]

    def tail(self, limit: int = KEPT_BYTES) -> str:
        return self._tail[-limit:].decode(errors="replace")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with self._file:
            unwritten = self._written - self._kept
            if unwritten > self._kept:
                self._file.write(f"\n[… {unwritten - self._kept:,} bytes left out …]\n".encode())
            if unwritten > 0:
                self._file.write(self._tail[-unwritten:])
