"""The files that differ between two commits, and the two versions of one of them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ralph.repo.checkout import Checkout
from ralph.repo.git_output import SUBMODULE, split_nul
from ralph.repo.private_git import PrivateGit

FileStatus = Literal["added", "deleted", "renamed", "changed"]
# The first line and the number of lines before the change, and then after it. Lines count from 0.
Hunk = tuple[int, int, int, int]

_STATUS: dict[str, FileStatus] = {"A": "added", "D": "deleted", "R": "renamed"}
_HUNK = re.compile(rb"^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@", re.MULTILINE)


@dataclass(frozen=True)
class FileVersion:
    path: str
    mode: str
    blob: str  # for a submodule, its commit
    size: int


@dataclass(frozen=True)
class ChangedFile:
    path: str
    status: FileStatus
    before: FileVersion | None
    after: FileVersion | None
    added: int
    removed: int
    binary: bool


class FileDiffs:
    """Takes full object ids. No attribute or diff program of the repository can hide a change."""

    def __init__(self, checkout: Checkout, folder: Path) -> None:
        self._git = PrivateGit(checkout, folder.absolute() / "commits.git")

    def files(self, old: str, new: str) -> list[ChangedFile]:
        options = "-r", "-z", "-M", "--raw", "--numstat", "--no-ext-diff", "--no-textconv"
        fields = split_nul(self._git.text("diff-tree", *options, old, new, "--"))[::-1]
        listed = []
        while fields and fields[-1].startswith(":"):
            header = fields.pop()[1:].split()
            old_path = fields.pop()
            listed.append((header, old_path, fields.pop() if header[4][0] == "R" else old_path))
        sizes = self.sizes([blob for header, _, _ in listed for blob in header[2:4]])

        def version(path: str, mode: str, blob: str) -> FileVersion | None:
            size = 0 if mode == SUBMODULE else sizes.get(blob, 0)
            return FileVersion(_readable(path), mode, blob, size) if int(mode) else None

        files = []
        for (old_mode, mode, old_blob, blob, letter), old_path, path in listed:
            added, removed, _ = fields.pop().split("\t", 2)
            if letter[0] == "R":
                del fields[-2:]  # its two paths again
            binary = added == "-"
            files.append(
                ChangedFile(
                    _readable(path),
                    _STATUS.get(letter[0], "changed"),
                    version(old_path, old_mode, old_blob),
                    version(path, mode, blob),
                    added=0 if binary else int(added),
                    removed=0 if binary else int(removed),
                    binary=binary,
                )
            )
        return files

    def sizes(self, ids: list[str]) -> dict[str, int]:
        """The size of each id that names a file's content."""
        asked = "".join(f"{id}\n" for id in ids).encode()
        lines = self._git.text("cat-file", "--batch-check", "--buffer", stdin=asked).splitlines()
        return {row[0]: int(row[2]) for row in map(str.split, lines) if row[1] == "blob"}

    def content(self, blob: str) -> bytes:
        return self._git.data("cat-file", "blob", blob)

    def hunks(self, old_blob: str, new_blob: str) -> list[Hunk]:
        options = "--unified=0", "--text", "--no-ext-diff", "--no-textconv"
        patch = self._git.data("diff", *options, old_blob, new_blob, "--")
        return [(*_lines(*found[:2]), *_lines(*found[2:])) for found in _HUNK.findall(patch)]


def _lines(start: bytes, count: bytes) -> tuple[int, int]:
    """git counts from 1, and gives an empty range the number of the line above it."""
    lines = int(count or 1)
    return int(start) - bool(lines), lines


def _readable(path: str) -> str:
    return os.fsencode(path).decode(errors="backslashreplace")
