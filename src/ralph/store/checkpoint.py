"""Caches the state at the start of a long journal, so that it needn't be replayed each time.

A checkpoint counts only while those bytes of the journal and the code in core/ and store/ are
unchanged. So there are no older formats to read, and deleting it loses nothing.
"""

import io
import pickle
import struct
import sys
import zlib
from contextlib import suppress
from dataclasses import dataclass, field, is_dataclass
from pathlib import Path
from typing import Any

from ralph.core.state import State
from ralph.store.loops import Loop
from ralph.system.files import write_atomically

_HEAD = struct.Struct(">IQI")  # the code's checksum, then the length and checksum of the journal
_CONTAINERS = {("collections", name) for name in ("Counter", "defaultdict", "deque")} | {
    ("builtins", name) for name in ("dict", "float", "int", "list", "set")
}


@dataclass
class Checkpoint:
    state: State = field(default_factory=State)
    length: int = 0  # of the journal's bytes that made it
    checksum: int = 0  # their CRC-32


class _OnlyState(pickle.Unpickler):
    """An unpickler that builds only our own records and plain containers."""

    def find_class(self, module: str, name: str) -> Any:
        found = getattr(sys.modules.get(module), name, None)
        if (module, name) in _CONTAINERS or (
            module.startswith("ralph.core.") and is_dataclass(found)
        ):
            return found
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a state")


def load(loop: Loop) -> Checkpoint:
    """The checkpoint if it is sound, or else the start of the journal."""
    # Unpickling can raise almost anything, and every fault means the same: fold the journal.
    with suppress(Exception):
        data = _file(loop).read_bytes()
        code, length, checksum = _HEAD.unpack_from(data)
        whole = zlib.crc32(data[:-4]) == int.from_bytes(data[-4:])
        if whole and code == _CODE and _checksum(loop.journal_file, length) == checksum:
            return Checkpoint(_OnlyState(io.BytesIO(data[_HEAD.size :])).load(), length, checksum)
    return Checkpoint()


def save(loop: Loop, folded: Checkpoint) -> None:
    with suppress(OSError):
        data = _HEAD.pack(_CODE, folded.length, folded.checksum) + pickle.dumps(folded.state)
        write_atomically(_file(loop), data + zlib.crc32(data).to_bytes(4))


def _file(loop: Loop) -> Path:
    return loop.cache / "checkpoint"  # not in the checkout, where a clone could bring one along


def _checksum(journal: Path, length: int) -> int | None:
    checksum = 0
    with journal.open("rb", buffering=0) as file:
        while length and (block := file.read(min(length, 2**18))):
            checksum, length = zlib.crc32(block, checksum), length - len(block)
    return None if length else checksum


def _source_checksum() -> int:
    store = Path(__file__).parent
    sources = [*store.with_name("core").glob("*.py"), *store.glob("*.py")]
    return zlib.crc32(b"".join(map(Path.read_bytes, sorted(sources))) + sys.version.encode())


# Taken at import, so that an upgrade under a running Ralph doesn't give it the new code's name.
_CODE = _source_checksum()
