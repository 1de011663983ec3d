"""Undoing what an agent did to a workspace that git doesn't see. No link is ever followed."""

import os
import re
import stat
from collections.abc import Iterable
from pathlib import Path

from ralph.system.files import read_inside, remove, walk

_IGNORES_ITSELF = re.compile(rb"^/?(\.?\*+|\.gitignore)\s*$", re.MULTILINE)


def unlock_folder(path: str | Path) -> bool:
    """Give the owner full access to a folder. Returns False if it is no real folder."""
    try:
        mode = os.lstat(path).st_mode
    except (FileNotFoundError, NotADirectoryError):
        return False
    if stat.S_ISDIR(mode) and mode & 0o700 != 0o700:
        os.chmod(path, stat.S_IMODE(mode) | 0o700)
    return stat.S_ISDIR(mode)


def is_there(path: str) -> bool:
    """As `os.path.lexists`, in a third of the time: it is asked of every folder."""
    return os.access(path, os.F_OK, follow_symlinks=False)


def real_folders(root: Path, folders: Iterable[str]) -> set[str]:
    """Those that are folders, reached through no link. Parents must be listed first."""
    real = {""}
    for folder in folders:
        if folder.rpartition("/")[0] in real and unlock_folder(f"{root}/{folder}"):
            real.add(folder)
    return real


def remove_non_folders(root: Path, folders: list[str]) -> set[str]:
    """Remove what stands in place of these folders, and repositories made in them."""
    real = real_folders(root, folders)
    for folder in folders:
        if folder not in real:
            if folder.rpartition("/")[0] in real:
                remove(root / folder)
        elif is_there(f"{root}/{folder}/.git"):
            remove(root / folder / ".git")
    return real


def unlock_everything(root: Path) -> None:
    """Give the owner back the use of every file and folder. Slow, so only done after a failure."""
    for path in walk(root):
        if not unlock_folder(path):
            unlock_files(path.parent, [path.name])


def unlock_files(root: str | Path, paths: Iterable[str], wanted: int = 0o400) -> None:
    """Give the owner these permissions. The folders on the way must be known to be real."""
    for path in paths:
        mode = os.lstat(f"{root}/{path}").st_mode
        if stat.S_ISREG(mode) and mode & wanted != wanted:
            os.chmod(f"{root}/{path}", stat.S_IMODE(mode) | 0o600)


def self_ignoring_gitignores(root: Path, folders: Iterable[str]) -> list[str]:
    """The .gitignore files in these folders that ignore themselves, as `python -m venv .` makes."""
    names = (f"{folder}/.gitignore".lstrip("/") for folder in folders)
    return [
        name
        for name in names
        if is_there(f"{root}/{name}")
        and _IGNORES_ITSELF.search(read_inside(root, name, 2**20) or b"")
    ]


def drop_bytecode(root: Path, paths: Iterable[str]) -> None:
    """Remove these files' .pyc, which Python would trust if size and second are unchanged."""
    stems: dict[Path, set[str]] = {}
    for source in (root / path for path in paths if path.endswith(".py")):
        stems.setdefault(source.parent / "__pycache__", set()).add(source.name.partition(".")[0])
    for cache, names in stems.items():
        if os.path.realpath(cache) == str(cache) and unlock_folder(cache):
            for compiled in cache.iterdir():
                if compiled.name.partition(".")[0] in names:
                    remove(compiled)
