"""Lends the hooks that pre-commit has installed for a project, so that it needs no network."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from ralph.system.files import read_inside, read_text, write_inside

_STORE = ".cache/pre-commit"
_TABLE = "CREATE TABLE repos (repo TEXT NOT NULL, ref TEXT NOT NULL, path TEXT NOT NULL, \
PRIMARY KEY (repo, ref))"


class PreCommitHooks:
    """A private home gets a store of its own, whose index points at the user's installed hooks.

    The user's store also holds other projects' hooks and stashed changes, so it isn't shown whole.
    """

    def __init__(self, env: Mapping[str, str], checkout: Path) -> None:
        cache = Path(env.get("XDG_CACHE_HOME") or Path(env.get("HOME") or Path.home(), ".cache"))
        index = Path(env.get("PRE_COMMIT_HOME") or cache / "pre-commit", "db.db").absolute()
        config = read_text(checkout / ".pre-commit-config.yaml")
        repos = re.findall(r"""\brepo:\s*["']?([^\s"',}]+)""", config)
        rows = []
        if repos and index.is_file():
            with (
                suppress(sqlite3.Error),
                closing(sqlite3.connect(f"{index.as_uri()}?mode=ro", uri=True)) as users,
            ):
                rows = users.execute("SELECT repo, ref, path FROM repos").fetchall()
        # A hook's additional dependencies follow its address, after a colon.
        starts = tuple(f"{repo}:" for repo in repos)
        self._rows = [row for row in rows if f"{row[0]}:".startswith(starts)]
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
