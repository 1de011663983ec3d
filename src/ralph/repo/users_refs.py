"""The user's branches, remote-tracking refs and tags, as files for a workspace's own .git."""

import os
from contextlib import suppress
from pathlib import Path

from ralph.repo.checkout import Checkout
from ralph.repo.git_output import ID
from ralph.system.files import entries, settled_stamp
from ralph.system.git import git
from ralph.system.lru_cache import LruCache

_KINDS = ("refs/heads", "refs/remotes", "refs/tags")
# The loops' branches move at each landing, so they are read from their files, with no process.
_LOOPS = "refs/heads/ralph"
_listed: LruCache[Path, tuple[object, dict[str, str]]] = LruCache(16)


def users_refs(checkout: Checkout) -> dict[str, str]:
    """Each ref's id, or "ref: NAME" for one such as origin/HEAD."""
    stamp, known = _stamp(checkout.git_dir), _listed.get(checkout.git_dir)
    if not (stamp and known and known[0] == stamp):
        form = "--format=%(refname) %(if)%(symref)%(then)ref: %(symref)%(else)%(objectname)%(end)"
        lines = git(checkout.root, "for-each-ref", form, *_KINDS).split("\n")
        known = stamp, dict(line.partition(" ")[::2] for line in lines if line)
        _listed.put(checkout.git_dir, known)
    return known[1] | _loose_refs(checkout.git_dir, _LOOPS)


def _stamp(git_dir: Path) -> object:
    """A value that changes with any of the refs, or None. git replaces a ref's file to move it."""
    places = [str(git_dir / name) for name in (*_KINDS, "packed-refs", "reftable")]
    for place in places:
        folders = (entry.path for entry in entries(place) if entry.is_dir(follow_symlinks=False))
        places += (folder for folder in folders if folder != str(git_dir / _LOOPS))
    stamps = [settled_stamp(place) for place in places if os.path.exists(place)]
    return all(stamps) and (stamps, sorted(_loose_refs(git_dir, _LOOPS)))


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
