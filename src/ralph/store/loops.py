"""A loop's folder and lock, and the index that lists a user's loops across repositories."""

import hashlib
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import BadInput, CannotWork
from ralph.store import versioned
from ralph.store.places import cache_folder, data_folder
from ralph.system.files import lock_file, remove

TRANSCRIPT_SUFFIX = "-transcript.log"  # of the readable form of an agent's log
LOOPS = ".ralph"
DEFAULT = "default"
VERSION = 1


class AlreadyRunning(CannotWork):
    """Another process holds the loop's lock."""


@dataclass(frozen=True)
class Loop:
    root: Path  # the checkout
    name: str

    @property
    def folder(self) -> Path:
        return self.root / LOOPS / self.name

    @property
    def id(self) -> str:
        return hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:8]

    @property
    def settings_file(self) -> Path:
        return self.folder / "loop.toml"

    @property
    def history(self) -> Path:
        return self.folder / "history"

    @property
    def journal_file(self) -> Path:
        return self.history / "journal.jsonl"

    @property
    def report_file(self) -> Path:
        return self.history / "report.md"

    @property
    def cache(self) -> Path:
        return cache_folder() / self.id

    def exists(self) -> bool:
        return self.settings_file.is_file()

    def iteration_folder(self, iteration: int) -> Path:
        return self.history / "iterations" / f"{iteration:04}"

    def run_folder(self, run: int) -> Path:
        return self.history / "runs" / f"{run:04}"

    def log_file(self, run: int) -> Path:
        return self.run_folder(run) / "run.log"

    def resolve(self, path: str) -> Path:
        """A path from loop.toml: beside that file if it is there, else from the checkout's root."""
        beside, from_root = (base / os.path.expanduser(path) for base in (self.folder, self.root))
        return (beside if beside.exists() else from_root).resolve()

    def inside(self, path: Path) -> str | None:
        """The path from the checkout's root, if it is in the checkout."""
        return path.relative_to(self.root).as_posix() if path.is_relative_to(self.root) else None

    def paths_renamed(self, text: str, old_name: str) -> str:
        """The text with each path into the folder of the loop `old_name` leading into this one."""

        def renamed(found: re.Match[str]) -> str:
            parent = Path(os.path.expanduser(found[1]))
            elsewhere = parent.is_absolute() and parent.resolve() != self.root
            return found[0] if elsewhere else f"{found[1]}{LOOPS}/{self.name}"

        old, in_path = re.escape(f"{LOOPS}/{old_name}"), r"""[^\s"'`=(:,;&|<>]"""
        return re.sub(rf"(?<!{in_path})({in_path}*/|){old}(?![\w-])", renamed, text)

    def make_history(self) -> None:
        self.history.mkdir(parents=True, exist_ok=True)
        ignore = self.history / ".gitignore"
        if not ignore.exists() or not ignore.stat().st_size:
            ignore.write_text("*\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Be the loop's only runner. The system drops the lock when its holder dies."""
        self.make_history()
        with (self.history / "lock").open("a") as lock:
            for _ in range(20):  # `running` holds it for an instant too
                if lock_file(lock, wait=False):
                    break
                time.sleep(0.025)
            else:
                raise AlreadyRunning(
                    f"The loop {self.name} is already running. Follow it with "
                    f"`ralph logs -f {self.name}`, or end it with `ralph stop {self.name}`."
                )
            with self._explaining_moved_checkout():
                yield

    @contextmanager
    def _explaining_moved_checkout(self) -> Iterator[None]:
        """If the checkout is moved or deleted, raise that in place of the error that it causes."""
        git = self.root / ".git"
        was_there = git.exists()
        try:
            yield
        finally:
            if was_there and not git.exists():
                # A log or a report may have made its folders anew, in the way of moving back.
                only_ours = list(self.root.glob("*")) == [self.root / LOOPS]
                if only_ours and not loops_in(self.root) and not self.journal_file.exists():
                    remove(self.root)
                raise CannotWork(
                    f"The repository {self.root} was moved or deleted while the loop ran. "
                    "`ralph run` in its new place goes on from here."
                )

    def running(self) -> bool:
        with suppress(FileNotFoundError), (self.history / "lock").open() as lock:
            return not lock_file(lock, wait=False, shared=True)
        return False


def check_name(name: str) -> None:
    """Refuse a name that can't be a folder and part of a branch's name."""
    if not re.fullmatch(r"\w[\w-]{0,59}", name):
        raise BadInput(f"{name!r} can't name a loop. Use up to 60 letters, digits, - and _.")


def loops_in(root: Path) -> list[Loop]:
    return [Loop(root, file.parent.name) for file in sorted((root / LOOPS).glob("*/loop.toml"))]


def _entry(id: str) -> Path:
    return data_folder() / "loops" / f"{id}.json"


def add_to_index(loop: Loop) -> None:
    if indexed_loop(loop.id) != loop:
        versioned.write(_entry(loop.id), VERSION, {"root": str(loop.root), "name": loop.name})


def remove_from_index(loop: Loop) -> None:
    _entry(loop.id).unlink(missing_ok=True)


def indexed_loop(id: str) -> Loop | None:
    """The loop that had this id, whether or not its folder is still there."""
    try:
        entry = versioned.read(_entry(id), VERSION)
        return Loop(Path(entry["root"]), entry["name"])
    except (OSError, *versioned.UNREADABLE, versioned.FromLaterRalph):
        return None  # the loop's next run writes it again, and the other loops still list


def known_loops() -> list[Loop]:
    """The indexed loops whose folder exists now."""
    loops = (indexed_loop(file.stem) for file in (data_folder() / "loops").glob("*.json"))
    found = [loop for loop in loops if loop and os.path.isfile(loop.settings_file)]
    return sorted(found, key=lambda loop: (loop.root, loop.name))
