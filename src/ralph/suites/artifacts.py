"""Collects the files that are kept from a gate's run."""

import re
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from itertools import islice
from pathlib import Path, PurePosixPath

from ralph.system.files import entries, read_inside

MAX_FILES = 200
FILE_LIMIT = 20 * 2**20
TOTAL_LIMIT = 50 * 2**20
_MAX_FILES = 20_000
_DEEPEST = 40
_NEVER_SEARCHED = (".git", "node_modules", ".venv")  # by **, though a pattern may name them


def collect(sources: Iterable[tuple[Path, str]]) -> dict[str, bytes]:
    """Read what each glob matches under its root, up to the limits on number and size."""
    kept: dict[str, bytes] = {}
    room = TOTAL_LIMIT
    for root, pattern in sources:
        for path in matching(root, pattern):
            name = "/".join(map(_safe, path.split("/")))
            if len(kept) == MAX_FILES:
                return kept
            if len(name.encode()) > 500 or any(_clash(name, other) for other in kept):
                continue
            if (data := read_inside(root, path, min(room, FILE_LIMIT))) is not None:
                kept[name] = data
                room -= len(data)
    return kept


def _safe(part: str) -> str:
    # A leading dot goes too: a kept .git or .gitignore would act on the user's checkout.
    return re.sub(r"^[.-]|[^\w.,@+= -]", "_", part)


def _clash(name: str, other: str) -> bool:
    first, second = f"{name}/".casefold(), f"{other}/".casefold()
    return first.startswith(second) or second.startswith(first)


def matching(root: Path, pattern: str) -> list[str]:
    """The regular files that a glob matches or that lie in a folder it matches, through no link."""
    return sorted(set(islice(_walk(root, "", PurePosixPath(pattern).parts), _MAX_FILES)))


def _walk(root: Path, folder: str, parts: tuple[str, ...]) -> Iterator[str]:
    if folder.count("/") > _DEEPEST:
        return
    if parts in ((), ("**",)):
        parts = ("**", "*")
    part, rest = parts[0], parts[1:]
    if part == "**" and rest != ("*",):
        yield from _walk(root, folder, rest)
    for entry in entries(root / folder):
        is_folder = entry.is_dir(follow_symlinks=False)
        is_file = entry.is_file(follow_symlinks=False)
        if part == "**":
            if is_folder and entry.name not in _NEVER_SEARCHED:
                yield from _walk(root, f"{folder}{entry.name}/", parts)
            elif is_file and rest == ("*",):
                yield folder + entry.name
        elif entry.name == part or fnmatchcase(entry.name, part):
            if is_folder:
                yield from _walk(root, f"{folder}{entry.name}/", rest)
            elif is_file and not rest:
                yield folder + entry.name
