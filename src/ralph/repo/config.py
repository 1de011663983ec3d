"""The user's git settings, read again only when something that they rest on has changed."""

import os
from dataclasses import dataclass
from pathlib import Path

from ralph.repo.git_output import split_nul
from ralph.system.git import git


@dataclass(frozen=True)
class _Reading:
    settings: dict[str, str]
    files: frozenset[str]  # that they came from, or might
    basis: object


_last: dict[Path, _Reading] = {}


def settings_in(root: Path, git_dir: Path, worktree: str | None) -> dict[str, str]:
    last = _last.get(root)
    files = last.files if last else _usual_files(git_dir, worktree)
    basis = _basis(files)  # first, so that a change while git reads isn't missed
    if last and last.basis == basis:
        return dict(last.settings)
    fields = split_nul(git(root, "config", "-lz", "--show-origin"))
    entries = (entry.partition("\n") for entry in fields[1::2])
    settings = {name: value if given else "true" for name, given, value in entries}
    origins = {os.path.join(root, at[5:]) for at in fields[::2] if at.startswith("file:")}
    needed = _usual_files(git_dir, worktree) | origins
    # An included file may appear later, or hang on a condition that only git can test.
    sure = needed <= files and not any(name.startswith("include") for name in settings)
    _last[root] = _Reading(settings, needed, basis if sure else None)
    return dict(settings)


def _usual_files(git_dir: Path, worktree: str | None) -> frozenset[str]:
    own = git_dir / "worktrees" / worktree if worktree else git_dir
    shared = os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config")
    named = (os.environ.get(f"GIT_CONFIG_{level}") for level in ("GLOBAL", "SYSTEM"))
    users = ("/etc/gitconfig", os.path.expanduser("~/.gitconfig"), f"{shared}/git/config")
    return frozenset([f"{git_dir}/config", f"{own}/config.worktree", *users, *filter(None, named)])


def _basis(files: frozenset[str]) -> object:
    names = [name for name in os.environ if name.startswith(("GIT_", "HOME", "XDG_CONFIG", "PATH"))]
    texts = {}
    for name in files:
        try:
            with open(name, "rb", buffering=0) as file:
                texts[name] = file.read()
        except OSError:
            continue
    return texts, {name: os.environ.get(name) for name in names}
