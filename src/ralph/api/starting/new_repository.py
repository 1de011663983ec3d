"""Makes a new project's folder a git repository."""

from pathlib import Path

from ralph.errors import BadInput
from ralph.system.git import git, try_git


def needs_repository(folder: Path) -> bool:
    """Whether the folder is in no repository, and could be a project's. A home folder couldn't."""
    outside = b"not a git repository (or any" in try_git(folder, "rev-parse").stderr
    return outside and not Path.home().resolve().is_relative_to(folder.resolve())


def make_repository(folder: Path) -> None:
    """Run `git init`. Nothing is committed, as a loop can start from no commit at all."""
    if not needs_repository(folder):
        raise BadInput(f"{folder} is in a repository or holds your home. Use the project's folder.")
    git(folder, "init", "-q")
