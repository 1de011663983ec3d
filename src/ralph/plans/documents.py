"""Reads files that people write, such as plans, and edits them in place.

This is the only place that detects an encoding, since the manual promises UTF-16 and Windows-1252.
"""

import codecs
import os
import re
import shlex
import stat
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from ralph.core.tasks import Plan, Task, TaskStatus
from ralph.core.text import TextEdit
from ralph.errors import BadInput
from ralph.system.files import walk

MAX_BYTES = 20_000_000

Writes = Mapping[Path, bytes | None]  # None removes the file
_BOMS = (
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)


class NoTasks(BadInput):
    """An empty plan. `add` writes its first task, and `has_prose` says that it could be planned."""

    def __init__(
        self,
        path: Path,
        hint: str,
        add: Callable[[Task], Writes] | None = None,
        has_prose: bool = False,
    ) -> None:
        if has_prose:
            hint += f" `ralph plan {shlex.quote(str(path))}` has an agent turn it into tasks."
        super().__init__(f"{path} holds no tasks. {hint}")
        self.add = add
        self.plan = Plan("empty", path, (), sequence=True)


class TaskEditor(Protocol):
    """Changes one task, which is given by its position in the plan."""

    def edit(self, index: int, name: str, value: Any) -> Writes:
        """Set one field of `Task`: title, description, criteria, check, depends_on or priority."""

    def move(self, index: int, target: int, behind: bool) -> Writes: ...

    def remove(self, index: int) -> Writes: ...


@dataclass(frozen=True)
class ParsedPlan:
    """A plan as a format read it, with functions that edit it. Ids may be empty or repeated."""

    plan: Plan
    mark: Callable[[int, TaskStatus], Writes]  # by position in plan.tasks
    add: Callable[[Task], Writes]
    split: Callable[[int, Sequence[Task]], Writes]  # puts these in the place of that one
    editor: TaskEditor
    id_shape: str = r"\w[\w.-]{0,63}"  # what the id of a task's part has to look like
    new_id: str | None = None  # for the next task, if it isn't the highest number plus one
    # Passes a change of one task, from what to what, on to the tool that owns the file.
    tell_owner: Callable[[Task | None, Task | None], None] | None = None


class Document(NamedTuple):
    """A file's text, decoded so that encoding it again gives the same bytes."""

    path: Path
    text: str
    bom: bytes = b""
    codec: str = "utf-8"

    @classmethod
    def decode(cls, path: Path, data: bytes) -> "Document":
        bom, codec = _encoding_of(data)
        try:
            return cls(path, data[len(bom) :].decode(codec, _lossless(codec)), bom, codec)
        except UnicodeDecodeError:
            raise BadInput(f"{path} is cut off, or is not text. Save it as UTF-8.") from None

    @property
    def normalized(self) -> str:
        """The text with plain newlines, and a replacement character for each invalid byte."""
        return re.sub("[\ud800-\udfff]", "\ufffd", re.sub(r"\r\n?", "\n", self.text))

    def edited(self, edits: Iterable[TextEdit]) -> dict[Path, bytes]:
        ending = re.search(r"\r\n|\r|\n", self.text)
        text = self.text
        for start, end, new in sorted(edits, reverse=True):
            if self.codec == "cp1252":
                new = new.encode(self.codec, "xmlcharrefreplace").decode(self.codec)
            text = text[:start] + new.replace("\n", ending[0] if ending else "\n") + text[end:]
        return {self.path: self.bom + text.encode(self.codec, _lossless(self.codec))}


def _lossless(codec: str) -> str:
    return "surrogatepass" if codec.startswith("utf-16") else "surrogateescape"


def read_document(path: Path) -> Document:
    """A missing file reads as empty."""
    try:
        return Document.decode(path, path.read_bytes())
    except FileNotFoundError:
        return Document(path, "")
    except OSError as problem:
        raise BadInput(f"{path}: {problem.strerror}. It should be a readable text file.") from None


def read_user_text(path: Path) -> str:
    """Read a file that a person wrote for a loop: its settings, prompt, PRD or notes."""
    return read_document(path).normalized


@dataclass
class PlanFiles:
    """The files under a root, some of them perhaps replaced by copies held in memory."""

    root: Path
    copies: Writes = field(default_factory=dict)
    part: str | None = None  # the heading, tag or list to read
    _bytes_read: int = 0
    _folders: dict[str, bool] = field(default_factory=dict)
    _files: set[str] = field(default_factory=set)  # seen in a listing to be files, and no links

    def with_copies(self, copies: Writes) -> "PlanFiles":
        return PlanFiles(self.root, copies, self.part)

    def holds(self, path: Path) -> bool:
        """Whether the path stays under the root once links are followed."""
        if str(path) in self._files:
            return True
        folder, name = os.path.split(path)
        if name == ".." or os.path.islink(path):
            return self._under_root(path)
        if folder not in self._folders:
            self._folders[folder] = self._under_root(folder)
            if self._folders[folder]:  # one listing spares several system calls for each ticket
                with suppress(OSError), os.scandir(folder) as entries:
                    self._files.update(e.path for e in entries if e.is_file(follow_symlinks=False))
        return self._folders[folder] or path == self.root

    def _under_root(self, path: Path | str) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(self.root)

    def exists(self, path: Path) -> bool:
        if self.copies and path in self.copies:
            return self.copies[path] is not None
        return str(path) in self._files or os.path.isfile(path)

    def names(self, folder: Path) -> list[str]:
        try:
            names = set(os.listdir(folder))
        except OSError:
            names = set()
        copied = {path.name: data for path, data in self.copies.items() if path.parent == folder}
        return sorted(name for name in names | set(copied) if copied.get(name, b"") is not None)

    def documents(self, folder: Path, *names: str) -> tuple[Path, ...]:
        """Those of these files that the folder has. A subfolder stands for the files in it."""
        found: list[Path | None] = []
        for name in names:
            if os.path.isdir(folder / name) and self.holds(folder / name):
                files = sorted(islice(walk(folder / name), 200))
                found += [file for file in files if self.holds(file) and self.exists(file)]
            else:
                found.append(self.beside(folder, name))
        return tuple(filter(None, found))

    def beside(self, folder: Path, *wanted: str) -> Path | None:
        """The first of these files that the folder has, in any letter case."""
        names = {name.lower(): name for name in reversed(self.names(folder))}
        found = (folder / names[name.lower()] for name in wanted if name.lower() in names)
        return next((path for path in found if self.exists(path) and self.holds(path)), None)

    def writable(self, path: Path) -> Path | None:
        """Return the path, which need not exist yet, or None if it leads out of the root."""
        return self.beside(path.parent, path.name) or (path if self.holds(path) else None)

    def read(self, path: Path) -> Document:
        if not self.holds(path):
            raise BadInput(f"{path} leads outside {self.root}. Keep a plan's files inside it.")
        if (data := self.copies.get(path) if self.copies else None) is None:
            data = _read_bytes(path)
        self._bytes_read += len(data)
        if self._bytes_read > MAX_BYTES:
            raise BadInput(f"{path}: a plan may be at most {MAX_BYTES // 10**6} MB. Split it up.")
        if "\0" in (document := Document.decode(path, data)).text:
            raise BadInput(f"{path} is not text. A plan is JSON or Markdown, best saved as UTF-8.")
        return document


def _read_bytes(path: Path) -> bytes:
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode):
            raise BadInput(f"{path} is not a regular file. Save the plan to a file and name that.")
        descriptor = os.open(path, os.O_RDONLY)  # half the system calls of `open`
        try:
            data = os.read(descriptor, min(status.st_size, MAX_BYTES) + 1)
            if len(data) != status.st_size:  # it is being written, or the read was cut short
                with open(descriptor, "rb", closefd=False) as file:
                    data += file.read(MAX_BYTES + 1 - len(data))
            return data
        finally:
            os.close(descriptor)
    except OSError as problem:
        raise BadInput(f"{path}: {problem.strerror}. Name a plan's file or folder.") from None


def _encoding_of(data: bytes) -> tuple[bytes, str]:
    """The byte-order mark, if any, and the codec for what follows it."""
    for bom, codec in _BOMS:
        if data.startswith(bom):
            return bom, codec
    if 0 in data[:2] and any(data[:2]):
        return b"", "utf-16-le" if data[0] else "utf-16-be"
    try:
        data.decode()
    except UnicodeDecodeError:
        # A stray byte among valid UTF-8 doesn't make the file Windows-1252.
        return b"", "cp1252" if data.decode(errors="ignore").isascii() else "utf-8"
    return b"", "utf-8"
