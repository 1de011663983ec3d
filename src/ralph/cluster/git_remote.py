"""The git remote through which commits, and whatever is too large for Temporal, travel."""

import hashlib
import os
import re
import time
from collections.abc import Mapping
from pathlib import Path

from ralph.cluster.messages import Payload
from ralph.core.text import one_line
from ralph.errors import BadInput, CannotWork
from ralph.repo.users_refs import KINDS
from ralph.system.git import git, git_bytes, try_git

INLINE_BYTES = 256 * 1024  # Temporal's payloads end at 2 MiB
_PIECE_BYTES = 32 * 2**20  # git hosts refuse very large files
_PAUSES = (0.2, 1.0)  # before trying again: networks fail, and pushes meet at a lock
_FETCH = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-auto-gc")
_LOGIN = re.compile(r"(?i)(?<=://)[^/\s]*@")
_SSH_USER = re.compile(r"(?i)ssh://[^/:@]+@[^@]*")
_NETWORK = {
    "GIT_ALLOW_PROTOCOL": "file:git:http:https:ssh",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_HTTP_LOW_SPEED_LIMIT": "1",
    "GIT_HTTP_LOW_SPEED_TIME": "120",
}
_AUTHOR = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "Ralph"), ("EMAIL", "ralph@localhost"))
}


def without_login(url: str) -> str:
    """Remove a login from the URL. An ssh user's name stays, since it is no secret."""
    return url if _SSH_USER.fullmatch(url) else _LOGIN.sub("", url)


def check_url(url: str) -> None:
    scheme = re.match(r"([\w+.-]*)(://|::)", url)
    known = not scheme or scheme[0] in ("https://", "http://", "ssh://", "git://", "file://")
    if not known or not url.isprintable() or re.search(r"^-|://-|@-", url):
        raise BadInput(
            "--git-remote takes the name of a remote, a path, or an address that starts with "
            f"https://, ssh:// or USER@HOST:, and {one_line(without_login(url))!r} is none."
        )


def locate(given: str, root: Path) -> str:
    """Turn a remote's name or a relative path into an address that works on any machine."""
    check_url(given)
    named = try_git(root, "remote", "get-url", "--push", "--", given)
    url = given if named.returncode else os.fsdecode(named.stdout).strip()
    check_url(url)
    is_path = ":" not in url.partition("/")[0]
    return str((root / os.path.expanduser(url)).resolve()) if is_path else url


class Remote:
    """Pushes and fetches from any number of threads. It moves no ref of the user's repository."""

    def __init__(self, root: Path, url: str) -> None:
        check_url(url)
        self.root, self._url, self.shown = root, url, without_login(url)

    def push(self, refs: Mapping[str, str]) -> None:
        """Point each ref at a commit, or delete it for ""."""
        plain = ("--no-verify", "--no-signed", "--no-follow-tags", "--recurse-submodules=no")
        if specs := [f"{commit}:{ref}" for ref, commit in refs.items()]:
            self._reach("push to", "push", "-q", "--force", *plain, "--", self._url, *specs)

    def fetch(self, *refs: str) -> None:
        self._reach("fetch from", "fetch", *_FETCH, "--no-prune", "--", self._url, *refs)

    def copy_shared_refs(self, prefix: str) -> None:
        """Make a worker's branches and tags those under this prefix."""
        specs = (f"+{prefix}{kind.removeprefix('refs/')}/*:{kind}/*" for kind in KINDS)
        options = (*_FETCH, "--prune", "--update-head-ok")
        self._reach("fetch from", "fetch", *options, "--", self._url, *specs)

    def clear(self, prefix: str) -> None:
        listed = self._reach("read", "ls-remote", "--refs", "--", self._url, f"{prefix}*")
        refs = [ref for ref in listed.split() if ref.startswith(prefix)]
        for start in range(0, len(refs), 200):
            self.push(dict.fromkeys(refs[start : start + 200], ""))

    def commit(self, tree: str, parent: str | None = None) -> str:
        """Wrap a tree in a commit, since hosts may refuse a ref to anything else."""
        parents = ("-p", parent) if parent else ()
        args = ("commit-tree", "--no-gpg-sign", *parents, "-m", "In transit", tree)
        return git(self.root, *args, env=_AUTHOR)

    def tree(self, commit: str) -> str:
        return git(self.root, "rev-parse", "--verify", f"{commit}^{{tree}}")

    def wrap(self, data: bytes) -> Payload:
        """Make a payload of the data. If the payload has a commit, the caller must push it."""
        if len(data) <= INLINE_BYTES:
            return Payload(data)
        key, listing = os.urandom(32), ""
        for number, start in enumerate(range(0, len(data), _PIECE_BYTES)):
            piece = _masked(data[start : start + _PIECE_BYTES], key, number)
            blob = git(self.root, "hash-object", "-w", "--stdin", stdin=piece)
            listing += f"100644 blob {blob}\t{number:06}\n"
        return Payload(
            commit=self.commit(git(self.root, "mktree", stdin=listing.encode())), key=key
        )

    def unwrap(self, payload: Payload) -> bytes:
        """Return a payload's data. If the payload has a commit, it must have been fetched."""
        if not payload.commit:
            return payload.data
        blobs = (line.split()[2] for line in git(self.root, "ls-tree", payload.commit).splitlines())
        return b"".join(
            _masked(git_bytes(self.root, "cat-file", "blob", blob), payload.key, number)
            for number, blob in enumerate(blobs)
        )

    def _reach(self, verb: str, *args: str) -> str:
        for pause in (0, *_PAUSES):
            time.sleep(pause)
            if not (done := try_git(self.root, *args, env=_NETWORK)).returncode:
                return os.fsdecode(done.stdout)
        said = one_line(_LOGIN.sub("", done.stderr.decode(errors="replace")), 400)
        raise CannotWork(
            f"Can't {verb} the git remote {self.shown}. Check --git-remote, and that git can "
            f"push refs/ralph/* there without asking for a password. git said: {said}"
        )


def _masked(data: bytes, key: bytes, number: int) -> bytes:
    """Encrypt or decrypt the data with a key that is used once and travels only in Temporal.

    Hidden tests end up in object stores that agents read, and a remote keeps objects long after
    their ref has gone.
    """
    stream = hashlib.shake_256(key + number.to_bytes(4)).digest(len(data))
    return (int.from_bytes(data) ^ int.from_bytes(stream)).to_bytes(len(data))
