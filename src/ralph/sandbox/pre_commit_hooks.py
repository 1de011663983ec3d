"""Lends the hooks that pre-commit has installed for a project, so that it needs no network."""

import sqlite3
from collections.abc import Mapping
from contextlib import closing
from pathlib import Path

from ralph.system.files import read_inside, write_inside
from ralph.system.pre_commit_store import installed_hooks

_STORE = ".cache/pre-commit"
_TABLE = "CREATE TABLE repos (repo TEXT NOT NULL, ref TEXT NOT NULL, path TEXT NOT NULL, \
PRIMARY KEY (repo, ref))"


class PreCommitHooks:
    """A private home gets a store of its own, whose index points at the user's installed hooks.

    The user's store also holds other projects' hooks and stashed changes, so it isn't shown whole.
    """

    def __init__(self, env: Mapping[str, str], checkout: Path) -> None:
        self._rows = installed_hooks(env, checkout)
        self.folders = [Path(path) for *_, path in self._rows]

    def lend(self, home: Path) -> None:
        """Write the index, unless the home has it already and may have added hooks to it."""
        lent = repr(self._rows).encode()
        if self._rows and read_inside(home, f"{_STORE}/lent", len(lent)) != lent:
            with closing(sqlite3.connect(":memory:")) as index:
                with index:
                    index.execute(_TABLE)
                    index.executemany("INSERT INTO repos VALUES (?, ?, ?)", self._rows)
                write_inside(home, f"{_STORE}/db.db", index.serialize())
            write_inside(home, f"{_STORE}/lent", lent)
