"""Reads which of a project's pre-commit hooks the user has installed."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path

from ralph.system.files import read_text


def installed_hooks(env: Mapping[str, str], project: Path) -> list[tuple[str, str, str]]:
    """The rows of pre-commit's index that are this project's: repository, revision and folder."""
    cache = Path(env.get("XDG_CACHE_HOME") or Path(env.get("HOME") or Path.home(), ".cache"))
    index = Path(env.get("PRE_COMMIT_HOME") or cache / "pre-commit", "db.db").absolute()
    # A hook's additional dependencies follow its address, after a colon.
    starts, rows = tuple(f"{repo}:" for repo in _repositories(project)), []
    if starts and index.is_file():
        with (
            suppress(sqlite3.Error),
            closing(sqlite3.connect(f"{index.as_uri()}?mode=ro", uri=True)) as users,
        ):
            rows = users.execute("SELECT repo, ref, path FROM repos").fetchall()
    return [row for row in rows if f"{row[0]}:".startswith(starts)]


def needs_download(env: Mapping[str, str], project: Path) -> bool:
    """Whether the project names a repository of hooks, or a revision, that isn't installed."""
    text = _config(project)
    have = {repo for repo, revision, _ in installed_hooks(env, project) if revision in text}
    return bool(set(_repositories(project)) - {"local", "meta"} - have)


def _config(project: Path) -> str:
    return re.sub(r"(?m)(^|\s)#.*", "", read_text(project / ".pre-commit-config.yaml"))


def _repositories(project: Path) -> list[str]:
    return re.findall(r"""\brepo:\s*["']?([^\s"',}]+)""", _config(project))
