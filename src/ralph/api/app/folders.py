"""Browsing for a new loop's folder. Only folders' names are given, and only as the user may see."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ralph.api.find_loop import repository_root
from ralph.api.starting.new_repository import make_repository
from ralph.errors import BadInput
from ralph.repo import Checkout
from ralph.store.loops import LOOPS
from ralph.system.files import remove

_MAX_LISTED = 500


@dataclass(frozen=True)
class Subfolder:
    name: str
    repository: bool


@dataclass(frozen=True)
class FolderListing:
    path: str
    exists: bool
    parent: str | None
    repository: str | None  # the one that it is in, or would be in
    has_files: bool
    folders: list[Subfolder]
    more: int  # folders that were left out


def folder_at(typed: str) -> Path:
    folder = Path(os.path.expanduser(typed.strip()))
    if not folder.is_absolute() or "\0" in typed:
        raise BadInput(f"There is no folder {typed!r}. Give its full path, or browse to it.")
    return Path(os.path.realpath(folder))


def listing_of(typed: str) -> FolderListing:
    folder = folder_at(typed)
    parent = str(folder.parent) if folder.parent != folder else None
    try:
        names = sorted(os.listdir(folder), key=str.casefold)
    except FileNotFoundError:
        if not folder.parent.is_dir():
            raise BadInput(f"There is no folder {folder.parent} for {folder.name}.") from None
        return FolderListing(str(folder), False, parent, _repository(folder.parent), False, [], 0)
    except NotADirectoryError:
        raise BadInput(f"{folder} is a file, or is inside one. Choose a folder.") from None
    except PermissionError:
        raise BadInput(f"You may not read {folder}. Choose another folder.") from None
    visible = [name for name in names if name[0] != "." and name.isprintable()]
    inner = [name for name in visible if os.path.isdir(folder / name)]
    folders = [Subfolder(one, os.path.exists(folder / one / ".git")) for one in inner[:_MAX_LISTED]]
    has_files, more = bool(set(names) - {".DS_Store"}), len(inner) - len(folders)
    return FolderListing(str(folder), True, parent, _repository(folder), has_files, folders, more)


def _repository(folder: Path) -> str | None:
    return str(root) if (root := repository_root(folder)) else None


@contextmanager
def repository_for(typed: str, may_make: bool) -> Iterator[Path]:
    """The folder's repository. One that is made for it is taken away again if the block fails."""
    listing, folder = listing_of(typed), folder_at(typed)
    if listing.repository or not may_make:
        yield Checkout.find(folder if listing.exists else folder.parent).root
        return
    folder.mkdir(exist_ok=True)
    ours = [folder / name for name in (".git", LOOPS) if not os.path.lexists(folder / name)]
    try:
        make_repository(folder)
        yield folder
    except Exception:
        for path in ours if listing.exists else [folder]:
            remove(path)
        raise
