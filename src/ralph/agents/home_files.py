"""Copies an agent's login and settings into a private home, and a refreshed login back."""

import json
import os
import re
import shutil
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ralph.agents.agent import CONVERSATION_BYTES
from ralph.agents.loose_data import parse_json
from ralph.errors import CannotWork
from ralph.system.files import read_inside, read_text, remove, write_atomically, write_inside

_LOGIN_BYTES = 1 << 20
_RETURN_SECONDS = 0.5
_REFRESHABLE = re.compile(r"token|refresh|access|expir", re.I)
_returning = threading.Lock()


@dataclass(frozen=True)
class HomeFiles:
    """What a CLI keeps in a home folder. All paths are relative to that."""

    owns: tuple[str, ...]  # everything but caches
    settings: tuple[str, ...] = ()  # files and folders to copy
    logins: tuple[str, ...] = ()  # JSON files to copy, whose tokens it may refresh
    excerpts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # keys of JSON files
    # A path that a variable can move elsewhere -> the variable, and the path under its value.
    moved: Mapping[str, tuple[str, str]] = field(default_factory=dict)

    def real(self, name: str) -> Path:
        """The file's path in the user's own home."""
        for path, (variable, under) in self.moved.items():
            if Path(name).is_relative_to(path) and (folder := os.environ.get(variable)):
                return Path(folder, under, Path(name).relative_to(path))
        return Path.home() / name

    def used(self, name: str, home: Path | None) -> Path:
        """The file's path in the home that the agent uses."""
        return home / name if home else self.real(name)

    def collect(self, folder: str, patterns: Iterable[str], home: Path | None) -> dict[str, bytes]:
        """Read a conversation's files under `folder`. Returns none if any is unreadable."""
        files: dict[str, bytes] = {}
        base, room = self.used(folder, home), CONVERSATION_BYTES
        with suppress(OSError):
            for path in (path for pattern in patterns for path in base.glob(pattern)):
                name = f"{folder}/{path.relative_to(base)}"
                # Links in the user's own home are the user's; in a private one, the agent's.
                root, inside = (home, name) if home else (path.parent, path.name)
                if not name.isprintable() or (data := read_inside(root, inside, room)) is None:
                    return {}
                files[name], room = data, room - len(data)
            return files
        return {}

    def restore(self, files: Mapping[str, bytes], home: Path | None) -> None:
        """Write collected files back, without replacing any that exist."""
        for name, data in files.items():
            with suppress(OSError):
                (path := self.used(name, home)).parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(data)


@contextmanager
def home_files_copied(
    home: Path | None, own: HomeFiles, all_home_paths: Iterable[str]
) -> Iterator[Callable[[], bool]]:
    """Give `home` this agent's files, and no other agent's, for the length of the block.

    Yields a function that says whether the user's login has since been renewed elsewhere.
    """
    if home is None:
        yield lambda: False
        return
    try:
        try:
            home.mkdir(parents=True, exist_ok=True)
            _clear(home, all_home_paths)
            logins = _seed(home, own)
        except OSError as problem:
            raise CannotWork(
                f"Can't copy the agent's login and settings to {home}: {problem}"
            ) from None
        with _syncing_logins_back(home, own, logins):
            yield lambda: _renewed(own, logins)
    finally:
        with suppress(OSError):  # the next start tries again, and says what is wrong
            _clear(home, own.owns)


def _clear(home: Path, names: Iterable[str]) -> None:
    home.chmod(0o700)
    for name in names:
        path = home
        for part in Path(name).parts:
            path /= part
            if path.is_symlink() or not path.is_dir():
                break  # a link is removed, never followed
            path.chmod(0o700)
        remove(path)


def _seed(home: Path, own: HomeFiles) -> dict[str, bytes]:
    logins = {}
    for name in (*own.settings, *own.logins):
        source = own.real(name)
        if source.is_dir():
            with suppress(shutil.Error):  # raised last, for the entries that couldn't be read
                ignored = shutil.ignore_patterns(".git", "node_modules")
                shutil.copytree(source, home / name, ignore=ignored)
        elif source.is_file():
            data = source.read_bytes()
            _write_private(home, name, data)
            if name in own.logins:
                logins[name] = data
    for name, keys in own.excerpts.items():
        if found := parse_json(read_text(own.real(name))).named():
            excerpt = {key: found[key].value for key in keys if key in found}
            _write_private(home, name, json.dumps(excerpt).encode())
    return logins


def _write_private(home: Path, name: str, data: bytes) -> None:
    write_inside(home, name, data)
    (home / name).chmod(0o600)


@contextmanager
def _syncing_logins_back(home: Path, own: HomeFiles, logins: dict[str, bytes]) -> Iterator[None]:
    """Copy a refreshed login back at once, since the refresh makes the user's copy invalid."""
    leaving = threading.Event()

    def give_back() -> None:
        for name, known in logins.items():
            with _returning, suppress(OSError):
                logins[name] = _return_login(own.real(name), known, home, name)

    def watch() -> None:
        while not leaving.wait(_RETURN_SECONDS):
            give_back()

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()
        give_back()


def _return_login(real: Path, known: bytes, home: Path, name: str) -> bytes:
    """Update the user's login with what was refreshed since `known`, and return the new one."""
    before = parse_json(known).value
    after = _refreshed(before, parse_json(read_inside(home, name, _LOGIN_BYTES)).value)
    if after == before:
        return known
    users = parse_json(real.read_bytes()).value
    if (merged := _merged(before, after, users)) != users:
        write_atomically(real, json.dumps(merged, indent=2).encode())
    return json.dumps(after).encode()


def _merged(before: object, agents: object, users: object) -> object:
    """Merge a file of several logins. For each, the user's own change wins over the agent's."""
    if users == before:
        return agents
    if not (isinstance(before, dict) and isinstance(agents, dict) and isinstance(users, dict)):
        return users
    return {
        name: agents[name] if isinstance(login, dict) and login == before.get(name) else login
        for name, login in users.items()
    }


def _renewed(own: HomeFiles, logins: Mapping[str, bytes]) -> bool:
    with _returning:
        return any(
            parse_json(read_text(own.real(name))).value not in (None, parse_json(known).value)
            for name, known in logins.items()
        )


def _refreshed(old: object, new: object, key: str = "") -> object:
    """`old` with the tokens and expiry times that `new` has in the same places, and no more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _refreshed(value, new.get(name), name) for name, value in old.items()}
    alike = type(new) is type(old) and isinstance(new, str | int | float)
    return new if alike and new and _REFRESHABLE.search(key) else old
