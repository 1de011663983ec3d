"""Puts files in a workspace, and tells later whether they have changed."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ralph.project.manifests import data_of
from ralph.system.files import entries, remove, write_atomically, write_inside


class PlacedFiles:
    """What was placed and installed in a workspace. It is kept where no agent writes."""

    def __init__(self, state: Path) -> None:
        self._path = state / "furnished.json"
        self._sections = data_of(state, self._path.name)
        self._saved = json.dumps(self._sections)

    def __getitem__(self, section: str) -> dict[str, Any]:
        found: dict[str, Any] = self._sections.setdefault(section, {})
        return found

    def save(self) -> None:
        if (text := json.dumps(self._sections)) != self._saved:
            write_atomically(self._path, text.encode())
            self._saved = text


@dataclass(frozen=True)
class PathMapper:
    """Turns a path in the checkout into the same path in the workspace."""

    origins: tuple[Path, ...]
    workspace: Path
    staying: tuple[Path, ...] = ()  # used where they are
    outside: list[str] = field(default_factory=list)  # the paths it was given and left alone

    def __call__(self, text: str) -> str:
        if not text.startswith("/") or "\0" in text:
            return text
        path = os.path.realpath(text)
        if not any(is_under(path, kept) for kept in (*self.staying, self.workspace)):
            for origin in self.origins:
                if is_under(path, origin):
                    return str(self.workspace / Path(path).relative_to(origin))
        self.outside.append(text)
        return text


def is_under(path: Path | str, folder: Path | str) -> bool:
    """Do what `Path.is_relative_to` does, in a tenth of the time."""
    return f"{path}/".startswith(f"{folder}/".replace("//", "/"))


def stamp(*paths: Path | str) -> str:
    """Return a value that changes when a file is written or replaced. It can't be set back."""
    marks = []
    for path in paths:
        try:
            found = os.lstat(path)
            marks.append(f"{found.st_ino}:{found.st_ctime_ns}:{found.st_size}")
        except OSError:
            marks.append("")
    return " ".join(marks)


def tree_stamp(path: Path | str) -> str:
    """A stamp of everything under `path`."""
    total, queue = hashlib.sha256(), [os.fspath(path)]
    for name in queue:
        try:
            found = os.lstat(name)
            total.update(b"%d:%d:%d " % (found.st_ino, found.st_ctime_ns, found.st_size))
            if stat.S_ISDIR(found.st_mode):
                queue += [f"{name}/{child}" for child in sorted(os.listdir(name))]
        except OSError:
            total.update(b"?")
    return total.hexdigest()[:24]


def place_if_changed(
    records: dict[str, Any], root: Path, name: str, source: str, make: Callable[[], Iterable[str]]
) -> list[str]:
    """Call `make` unless `name` and its source are unchanged. Returns what `make` last returned."""
    path = os.path.join(root, name)
    if records.get(name, [])[:2] != [source, tree_stamp(path)]:
        write_inside(root, name, b"")  # clears the way of links
        os.unlink(path)
        made = sorted(set(make()))
        records[name] = [source, tree_stamp(path), made]
    return list(records[name][2])


def copy_files(
    checkout: Path,
    workspace: Path,
    listed: Sequence[str],
    ledger: PlacedFiles,
    taken: Sequence[str],
) -> list[str]:
    """Give the workspace these files of the checkout, except those under `taken`."""
    barred = tuple(f"{name}/" for name in (*taken, ".ralph"))
    names = [
        name
        for name in dict.fromkeys(listed)
        if os.path.isfile(checkout / name)
        and (checkout / name).resolve().is_relative_to(checkout)
        and not name.startswith(barred)
    ]
    records = ledger["copied"]
    for name in records.keys() - set(names):
        if records.pop(name)[1] == tree_stamp(workspace / name):
            remove(workspace / name)
    for name in names:
        source = (checkout / name).resolve()

        def copy(source: Path = source, name: str = name) -> list[str]:
            shutil.copy(source, workspace / name)
            return []

        place_if_changed(records, workspace, name, stamp(source), copy)
    return names


def paths_in(workspace: Path, skipped: Iterable[str]) -> set[str]:
    """Every path in the workspace, without looking inside those `skipped`."""
    closed, found, queue = {".git", *skipped}, set(), [""]
    for folder in queue:
        for entry in entries(workspace / folder):
            found.add(name := os.path.join(folder, entry.name))
            if entry.is_dir(follow_symlinks=False) and name not in closed:
                queue.append(name)
    return found
