"""A loop's own files: listing, reading and changing them without losing anyone's edit.

A file in the loop's folder is named from there, as in `PRD.md`. The plan and its companions may
live elsewhere in the checkout; those are named from its root, with a slash: `/docs/prd.json`.
"""

import difflib
import hashlib
import itertools
import os
import stat
import tempfile
import unicodedata
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal

from ralph.api.history import last_flags
from ralph.api.starting.example import untouched_example
from ralph.api.status import plan_of
from ralph.config import read_settings
from ralph.core.state import State
from ralph.engine.inputs import find_plan, plan_path
from ralph.errors import BadInput
from ralph.plans.documents import Document, NoTasks
from ralph.plans.reading import split_part
from ralph.plans.writing import locked
from ralph.store.loops import Loop
from ralph.system.files import walk, write_atomically
from ralph.system.git import try_git

MAX_BYTES = 10_000_000
MAX_TEXT_BYTES = 2_000_000
_MAX_LISTED = 2_000
IMAGES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
    ".svg": "image/svg+xml",
}
Role = Literal["settings", "plan", "memory"]


class NotFound(BadInput):
    """No such loop or file, or none that may be shown."""


class Conflict(BadInput):
    """The file isn't as the writer last saw it."""


@dataclass(frozen=True)
class FileEntry:
    path: str
    role: Role | None
    movable: bool  # it may be renamed and deleted
    size: int
    stamp: str  # differs once the file has been written


@dataclass(frozen=True)
class FileContent:
    kind: Literal["text", "image", "other"]
    text: str
    version: str


@dataclass(frozen=True)
class MergedText:
    text: str
    clean: bool  # otherwise the text has conflict markers
    diff: str  # what changed on disk
    disk: FileContent


class LoopFiles:
    """Where a loop's files are, as its settings and plan read at one moment."""

    def __init__(self, loop: Loop, state: State) -> None:
        self.loop = loop
        self.folder = loop.folder.resolve()
        self.plan: Path | None = None
        self.plan_is_empty = self.plan_is_example = False
        self.roles: dict[Path, Role | None] = {self.folder / "memory.md": "memory"}
        try:
            plan, _ = plan_of(loop, state)
        except BadInput as fault:
            self.plan_is_empty = isinstance(fault, NoTasks) and bool(fault.add)
            self.plan = _unreadable_plan(loop, state)
            self.roles |= dict.fromkeys(_parts_of(self.plan), "plan")
        else:
            self.plan = plan.path if plan.files else None
            self.plan_is_example = len(plan.tasks) == 1 and bool(untouched_example(plan))
            beside = (plan.prompt_file, plan.prd_file, plan.steering_file)
            self.roles |= dict.fromkeys(filter(None, beside))
            self.roles |= dict.fromkeys(filter(None, [plan.memory_file]), "memory")
            self.roles |= dict.fromkeys(plan.files, "plan")
        self.roles[self.folder / loop.settings_file.name] = "settings"
        self._elsewhere = {
            f"/{name}": path
            for path in self.roles
            if not path.is_relative_to(self.folder)
            and (name := loop.inside(path))
            and ".git" not in PurePosixPath(name).parts
        }

    def entries(self) -> list[FileEntry]:
        found = []
        for name in [*self._names_in_folder(), *sorted(self._elsewhere)]:
            try:
                path = self.locate(name)
                status = path.lstat()
            except (BadInput, OSError):
                continue
            if stat.S_ISREG(status.st_mode):
                stamp = f"{status.st_ino}-{status.st_ctime_ns}-{status.st_size}"
                role, movable = self.roles.get(path), not self._why_fixed(name, path)
                found.append(FileEntry(name, role, movable, status.st_size, stamp))
        return found

    def _names_in_folder(self) -> list[str]:
        found = walk(self.folder, skip=lambda path: not _allowed(path.relative_to(self.folder)))
        paths = [path.relative_to(self.folder) for path in itertools.islice(found, _MAX_LISTED)]
        paths.sort(key=lambda path: (path.parent.parts, path.name.lower()))
        return [path.as_posix() for path in paths]

    def locate(self, name: str) -> Path:
        """The path of one of the loop's files, which need not exist. Links are refused."""
        path = self._elsewhere.get(name)
        if name.endswith("/"):
            raise NotFound(f"{name!r} would be a folder. Name a file in it, as in {name}notes.md.")
        if not _can_be_shown(name):
            raise NotFound(f"{name!r} has a control character in it. Rename the file.")
        if path is None and _allowed(PurePosixPath(name)):
            path = self.folder / name
        if path is None or os.path.realpath(path) != str(path):
            raise NotFound(
                f"{name!r} is not one of this loop's files. Use a plain name inside its folder, "
                "outside history/, that doesn't start with a dot and isn't a link."
            )
        return path

    def existing(self, name: str) -> Path:
        if not (path := self.locate(name)).is_file():
            raise NotFound(f"This loop has no file {name}.")
        return path

    def keeps(self, file: Path) -> bool:
        """Whether this is a file in the loop's history, and no link or `..` leads out of that."""
        return file.is_file() and file.resolve().is_relative_to(self.folder / "history")

    def read(self, name: str) -> FileContent:
        path = self.existing(name)
        if path.suffix.lower() in IMAGES or path.stat().st_size > MAX_TEXT_BYTES:
            return FileContent("image" if path.suffix.lower() in IMAGES else "other", "", "")
        data = path.read_bytes()
        with suppress(BadInput):
            document = Document.decode(path, data)
            text = document.normalized
            if "\0" not in text and (document.codec == "utf-8" or "\ufffd" not in text):
                return FileContent("text", text, _version(data))
        return FileContent("other", "", "")

    def save(self, name: str, text: str, version: str | None) -> FileContent:
        """Save the text. `version` is that of the text that was edited, or None for a new file."""
        with self._alone():
            path = self.locate(name)
            old = path.read_bytes() if path.is_file() else None
            if version is None and path.exists():
                raise Conflict(f"{name} exists already. Choose another name.")
            if version != (None if old is None else _version(old)):
                raise Conflict(f"{name} changed on disk while you were editing it.")
            document = Document.decode(path, old or b"")
            text = text.encode(errors="replace").decode().replace("\r\n", "\n")
            if text.encode(document.codec, "replace").decode(document.codec) != text:
                document = document._replace(codec="utf-8")  # Windows-1252 can't hold this text
            data = document.edited([(0, len(document.text), text)])[path]
            if len(data) > MAX_TEXT_BYTES:
                raise BadInput(f"The text is over {MAX_TEXT_BYTES // 10**6} MB. Split it up.")
            write_atomically(path, data)
        return FileContent("text", text, _version(data))

    def upload(self, name: str, data: bytes) -> None:
        with self._alone():
            write_atomically(self._vacant(name), data)

    def rename(self, name: str, to: str) -> None:
        with self._alone():
            source, target = self._movable(name), self._vacant(to)
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            self._remove_empty_folders(source)

    def delete(self, name: str) -> None:
        (path := self._movable(name)).unlink()
        self._remove_empty_folders(path)

    def _remove_empty_folders(self, above: Path) -> None:
        """The list shows only files, so an empty folder would stay unseen."""
        with suppress(OSError):
            for folder in above.parents:
                if self.folder not in folder.parents or folder == self.plan:
                    break
                folder.rmdir()

    def _alone(self) -> AbstractContextManager[None]:
        """Take the plan's lock, so that a run can't mark a task in the middle of a save."""
        return locked(self.plan if self.plan and self.plan.exists() else self.loop.settings_file)

    def _vacant(self, name: str) -> Path:
        if (path := self.locate(name)).exists():
            raise Conflict(f"{name} exists already. Choose another name, or delete it first.")
        return path

    def _movable(self, name: str) -> Path:
        if why := self._why_fixed(name, path := self.existing(name)):
            raise BadInput(why)
        return path

    def _why_fixed(self, name: str, path: Path) -> str | None:
        if self.roles.get(path) == "settings" or path == self.plan:
            return f"The loop can't do without {name}. Edit it, or delete the loop."
        if name in self._elsewhere:
            return f"{name[1:]} belongs to the repository. Move or delete it there."
        return None

    def merge(self, name: str, base: str, mine: str) -> MergedText:
        """Merge an edit of `base` with the file as it is on disk now. Nothing is written."""
        disk = self.read(name)
        sides = {"yours": mine, "before": base, "on disk": disk.text}
        with tempfile.TemporaryDirectory() as folder:
            for side, text in sides.items():
                Path(folder, side).write_text(text, "utf-8", "replace")
            done = try_git(Path(folder), "merge-file", "-p", *sides)
        if done.returncode not in range(128):
            raise BadInput(f"{name} can't be merged as text. Keep one of the two versions.")
        changes = difflib.unified_diff(base.split("\n"), disk.text.split("\n"), lineterm="")
        diff = "\n".join(list(changes)[2:])
        if done.returncode and (joined := _join_neighbours(base, mine, disk.text)) is not None:
            return MergedText(joined, True, diff, disk)
        return MergedText(done.stdout.decode(), not done.returncode, diff, disk)


def _join_neighbours(base: str, *sides: str) -> str | None:
    """Join edits of lines that touch but differ, which git takes for a conflict."""
    lines, edits = base.split("\n"), set()
    for side in (text.split("\n") for text in sides):
        changes = difflib.SequenceMatcher(None, lines, side).get_opcodes()
        edits |= {(a, b, tuple(side[c:d])) for kind, a, b, c, d in changes if kind != "equal"}
    for one, next_one in itertools.pairwise(ordered := sorted(edits)):
        if next_one[0] < one[1] or one[:2] == next_one[:2]:
            return None
    for start, end, new in reversed(ordered):
        lines[start:end] = new
    return "\n".join(lines)


def _can_be_shown(name: str) -> bool:
    """Any space will do, such as macOS's in a screenshot's name, and so will an emoji's joiner."""
    return all(c.isprintable() or c == "\u200d" or unicodedata.category(c) == "Zs" for c in name)


def _allowed(name: PurePosixPath | Path) -> bool:
    return (
        bool(name.parts)
        and not name.is_absolute()
        and name.parts[0].lower() != "history"
        and all(_can_be_shown(part) and not part.startswith(".") for part in name.parts)
    )


def _unreadable_plan(loop: Loop, state: State) -> Path | None:
    """Find the path of a plan that can't be read, so that it can be shown and fixed."""
    try:
        flags = {key: value for key, value in last_flags(loop, state).items() if key == "tasks"}
        settings, _ = read_settings(loop, flags)
        return split_part(plan_path(loop, settings.tasks))[0] if settings.tasks else find_plan(loop)
    except BadInput:
        last = state.run.start and state.run.start.job.plan
        return split_part(loop.root / last)[0] if last else None


def _parts_of(plan: Path | None) -> list[Path]:
    if plan is None:
        return []
    files = list(plan.glob("*")) if plan.is_dir() else [plan, *plan.with_suffix("").glob("*.json")]
    return [file for file in files if file.suffix.lower() in (".json", ".md")]


def _version(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]
