"""Lends the user's login files to a private home, and keeps the two in step.

Some refresh tokens work only once, and a second use can log the user out. So only one agent on
this machine holds such a token at a time. The others get the access token, and each new one.
"""

import base64
import json
import os
import re
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from datetime import datetime
from pathlib import Path

from ralph.agents.loose_data import LooseData, parse_json
from ralph.system.files import lock_file, read_inside, read_text, write_atomically

_LOGIN_BYTES = 1 << 20
_SYNC_SECONDS = 0.5
_REFRESH_WAIT_SECONDS = 60
_EARLY_SECONDS = 300  # the CLIs refresh a token this long before it expires
_CODEX_LOGIN_SECONDS = 8 * 86400
_REFRESHABLE = re.compile(r"token|refresh|access|expir", re.I)
_syncing = threading.RLock()

# The dotted path of a single-use token in a login file -> what the CLI takes for none.
SingleUse = Mapping[str, str | None]


class LentLogin:
    def __init__(self, files: Mapping[str, Path], single_use: SingleUse, home: Path | None) -> None:
        """`files` maps each name in a home to the user's own file."""
        self._files = {name: path for name, path in files.items() if os.path.isfile(path)}
        self._single_use, self._home = single_use, home
        self._known: dict[str, bytes] = {}  # the user's files, as last lent or given back
        self._locks = ExitStack()
        self._contended = [path for path in self._files.values() if self._tokens(_read(path))]
        self._has_turn = not self._contended
        self._wants_turn = self._superseded = False

    @property
    def refreshable(self) -> bool:
        return bool(self._contended)

    def may_be_stale(self) -> bool:
        """Whether a new copy may work where this one was refused."""
        with _syncing:
            return self._superseded or any(map(self._changed_elsewhere, self._known))

    @contextmanager
    def lent(self, may_refresh: bool, should_stop: Callable[[], bool]) -> Iterator[None]:
        self._wants_turn = may_refresh
        leaving = threading.Event()

        def watch() -> None:
            while not leaving.wait(_SYNC_SECONDS):
                self._sync(self._take_turn())

        with self._locks:  # released last, so that the next holder reads what this one refreshed
            self._wait_while_expired(should_stop)
            self._superseded = may_refresh and not self._has_turn
            for name in self._files:
                self._lend(name)
            watcher = threading.Thread(target=watch, daemon=True)
            watcher.start()
            try:
                yield
            finally:
                leaving.set()
                watcher.join()
                self._sync(False)

    def _wait_while_expired(self, should_stop: Callable[[], bool]) -> None:
        """Take the turn to refresh, or give the agent that has it time to do so."""
        deadline = time.monotonic() + _REFRESH_WAIT_SECONDS
        while self._wants_turn and not (self._has_turn or self._take_turn()):
            if time.monotonic() > deadline or should_stop() or not self._expired():
                return
            time.sleep(0.1)

    def _take_turn(self) -> bool:
        """True if the turn has just become this agent's. Every loop sees a lock on the folder."""
        if self._has_turn or not self._wants_turn:
            return False
        with ExitStack() as trying:
            with suppress(OSError):  # where nothing can be locked, each agent has to refresh
                folder = os.open(self._contended[0].resolve().parent, os.O_RDONLY)
                trying.callback(os.close, folder)
                if not lock_file(folder, wait=False):
                    return False
            self._locks.push(trying.pop_all())
        self._has_turn = True
        return True

    def _tokens(self, login: LooseData) -> list[str]:
        return [path for path in self._single_use if login.text(path)]

    def _expired(self) -> bool:
        return all(
            _expiry(login, login.at(path.rpartition(".")[0])) < time.time() + _EARLY_SECONDS
            for login in map(_read, self._contended)
            for path in self._tokens(login)
        )

    def _lend(self, name: str) -> None:
        data = self._known[name] = self._files[name].read_bytes()
        login = parse_json(data)
        if not self._has_turn and (tokens := self._tokens(login)):
            for path in tokens:
                table, _, key = path.rpartition(".")
                if isinstance(entry := login.get(table), dict):
                    entry[key] = self._single_use[path]
            data = json.dumps(login.value).encode()
        if self._home:
            _replace_inside(self._home, name, data)

    def _sync(self, got_turn: bool) -> None:
        for name in self._files:
            with _syncing, suppress(OSError):
                self._give_back(name)
                if changed := self._changed_elsewhere(name):
                    self._superseded = True
                if changed or got_turn:
                    self._lend(name)

    def _changed_elsewhere(self, name: str) -> bool:
        return _read(self._files[name]).value not in (None, parse_json(self._known[name]).value)

    def _give_back(self, name: str) -> None:
        """Copy a refresh back at once, since it makes the user's copy invalid."""
        before = parse_json(self._known[name]).value
        left = read_inside(self._home, name, _LOGIN_BYTES) if self._home else None
        if (after := _refreshed(before, parse_json(left).value)) != before:
            users = parse_json(self._files[name].read_bytes()).value
            if (merged := _merged(before, after, users)) != users:
                write_atomically(self._files[name], json.dumps(merged, indent=2).encode())
            self._known[name] = json.dumps(after).encode()


def _read(path: Path) -> LooseData:
    return parse_json(read_text(path))


def _expiry(login: LooseData, entry: LooseData) -> float:
    """When the access token expires, in epoch seconds; infinity if the file doesn't tell."""
    for key in ("expiresAt", "expires"):
        if (milliseconds := entry.number(key)) is not None:
            return milliseconds / 1000
    with suppress(ValueError, IndexError):
        claims = base64.urlsafe_b64decode(entry.text("access_token").split(".")[1] + "==")
        if seconds := parse_json(claims).number("exp"):
            return seconds
    with suppress(ValueError):
        return datetime.fromisoformat(login.text("last_refresh")).timestamp() + _CODEX_LOGIN_SECONDS
    return float("inf")


def _replace_inside(home: Path, name: str, data: bytes) -> None:
    """Replace a file in one step, through no link, while an agent may be changing the folders."""
    *folders, last = name.split("/")
    with ExitStack() as stack:
        at = os.open(home, os.O_RDONLY)
        stack.callback(os.close, at)
        for folder in folders:
            with suppress(FileExistsError):
                os.mkdir(folder, dir_fd=at)
            at = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=at)
            stack.callback(os.close, at)
        draft = f"{last}.{os.urandom(4).hex()}"
        with open(
            os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600, dir_fd=at), "wb"
        ) as f:
            f.write(data)
        os.replace(draft, last, src_dir_fd=at, dst_dir_fd=at)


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


def _refreshed(old: object, new: object, key: str = "") -> object:
    """`old` with the tokens and expiry times that `new` has in the same places, and no more."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: _refreshed(value, new.get(name), name) for name, value in old.items()}
    alike = type(new) is type(old) and isinstance(new, str | int | float)
    return new if alike and new and _REFRESHABLE.search(key) else old
