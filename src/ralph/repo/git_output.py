"""Lists of paths, as git reads and writes them."""

import os
import posixpath
import re
from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Literal

ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
FILE, PROGRAM, SUBMODULE = "100644", "100755", "160000"  # modes
_STATUS: Mapping[str, Literal["added", "removed"]] = {"A": "added", "D": "removed"}


@dataclass(frozen=True)
class Change:
    """`blob` is what the path holds now and `was` what it held: "mode id", zeros for nothing."""

    path: str
    status: Literal["added", "changed", "removed"]
    blob: str
    was: str = ""


def split_nul(output: str) -> list[str]:
    return output.split("\0")[:-1]


def join_nul(items: Iterable[str]) -> bytes:
    return os.fsencode("".join(f"{item}\0" for item in items))


def raw_changes(output: str) -> list[Change]:
    """Read the output of a diff command given `--raw -z`."""
    fields = split_nul(output)
    changes = []
    for header, path in zip(fields[::2], fields[1::2], strict=True):
        old_mode, mode, old_id, id_, letter = header[1:].split()
        status = _STATUS.get(letter) or "changed"
        changes.append(Change(path, status, f"{mode} {id_}", f"{old_mode} {old_id}"))
    return changes


def folders_of(path: str) -> Iterator[str]:
    """The folders that hold `path`, innermost first, without the root."""
    while path := path.rpartition("/")[0]:
        yield path


def normalized_paths(paths: Iterable[str]) -> frozenset[str]:
    """As git would spell them, with no `./` in front or `/` behind. The root is `.`."""
    return frozenset(posixpath.normpath(path) for path in paths)


def within(path: str, places: Collection[str]) -> bool:
    return path in places or "." in places or any(f in places for f in folders_of(path))
