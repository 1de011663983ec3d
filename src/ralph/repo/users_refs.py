"""The user's branches, remote-tracking refs and tags, as files for a workspace's own .git."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ralph.repo.checkout import Checkout
from ralph.repo.git_output import ID
from ralph.system.files import entries, settled_stamp
from ralph.system.git import git
from ralph.system.lru_cache import LruCache

KINDS = ("refs/heads", "refs/remotes", "refs/tags")
# The loops' branches move at each landing, so they are read from their files, with no process.
_LOOPS = "refs/heads/ralph"
_FORMAT = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"


@dataclass(frozen=True)
class _Listing:
    stamps: dict[str, object]  # of the folders and files that hold the refs
    loops: set[str]  # the loops' branches that had files of their own
    files: dict[str, bytes]
    free_branch: str  # which clashes with none of them


_listings: LruCache[Path, _Listing] = LruCache(16)


def ref_files(checkout: Checkout, commit: str) -> dict[str, bytes]:
    """Copies of the user's refs, and HEAD at the commit, on a branch of its own.

    While they stay as they are, this takes a `stat` of each folder of refs, however many there are.
    """
    known, loops = _listings.get(checkout.git_dir), _loose_refs(checkout.git_dir, _LOOPS)
    if not (known and known.loops == loops.keys() and _is_current(known)):
        _listings.put(checkout.git_dir, known := _list(checkout, set(loops)))
    own = {known.free_branch: commit, "HEAD": f"ref: {known.free_branch}"}
    return known.files | _as_files(loops | own)


def _list(checkout: Checkout, loops: set[str]) -> _Listing:
    stamps = {place: _stamp(place) for place in _places(checkout.git_dir)}
    lines = git(checkout.root, "for-each-ref", _FORMAT, *KINDS).split("\n")
    refs = dict(line.partition(" ")[::2] for line in lines if line)
    links = {name: value for name, value in refs.items() if value.startswith("ref: ")}
    packed = "".join(f"{value} {name}\n" for name, value in refs.items() if name not in links)
    branch = "refs/heads/work"
    while any(f"{name}/".startswith(f"{branch}/") for name in refs):
        branch += "space"
    return _Listing(stamps, loops, {**_as_files(links), "packed-refs": os.fsencode(packed)}, branch)


def _as_files(refs: dict[str, str]) -> dict[str, bytes]:
    return {name: os.fsencode(f"{value}\n") for name, value in refs.items()}


def _places(git_dir: Path) -> list[str]:
    """Where a change of any ref shows, since git replaces a ref's file to move it."""
    places = [str(git_dir / name) for name in (*KINDS, "packed-refs", "reftable")]
    for place in places:
        folders = (entry.path for entry in entries(place) if entry.is_dir(follow_symlinks=False))
        places += (folder for folder in folders if folder != str(git_dir / _LOOPS))
    return places


def _stamp(place: str) -> object:
    """None if it changed so lately that the next change might not show."""
    return settled_stamp(place) or (None if os.path.exists(place) else "missing")


def _is_current(listing: _Listing) -> bool:
    return all(stamp and stamp == _stamp(place) for place, stamp in listing.stamps.items())


def _loose_refs(git_dir: Path, folder: str) -> dict[str, str]:
    found: dict[str, str] = {}
    for entry in entries(git_dir / folder):
        if entry.is_dir(follow_symlinks=False):
            found |= _loose_refs(git_dir, f"{folder}/{entry.name}")
        elif not entry.name.endswith(".lock"):
            with suppress(OSError, ValueError):  # it may be deleted or packed at any moment
                if ID.fullmatch(value := Path(entry).read_text().strip()):
                    found[f"{folder}/{entry.name}"] = value
    return found
