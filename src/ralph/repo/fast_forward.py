"""Moving the user's HEAD, index and files on to a later commit, as only `ralph merge` does."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

from ralph.core.text import join_some
from ralph.errors import CannotWork
from ralph.repo.checkout import Checkout
from ralph.repo.commits import Commits
from ralph.repo.git_output import FILE, PROGRAM, SUBMODULE, Change, folders_of, join_nul, split_nul
from ralph.repo.refs import HEADS, MARK
from ralph.system.git import GitFailed, git, try_git

_UNDER_WAY = {
    "rebase-apply/applying": "am",
    "rebase-apply": "rebase",
    "rebase-merge": "rebase",
    "MERGE_HEAD": "merge",
    "CHERRY_PICK_HEAD": "cherry-pick",
    "REVERT_HEAD": "revert",
    "BISECT_LOG": "bisect",
}


def current_branch(checkout: Checkout) -> str | None:
    on = try_git(checkout.root, "symbolic-ref", "-q", "HEAD").stdout
    return os.fsdecode(on).strip().removeprefix(HEADS) or None


def check_no_git_operation(checkout: Checkout) -> None:
    own = Path(git(checkout.root, "rev-parse", "--absolute-git-dir"))
    for name, command in _UNDER_WAY.items():
        if (own / name).exists():
            end = "reset" if command == "bisect" else "--abort"
            raise CannotWork(
                f"A `git {command}` is under way in {checkout.root}. "
                f"Finish it, or give it up with `git {command} {end}`."
            )
    if entries := split_nul(git(checkout.root, "ls-files", "-uz")):
        paths = sorted({entry.partition("\t")[2] for entry in entries})
        raise CannotWork(
            f"There are unresolved conflicts in {join_some(paths)}. Resolve them first."
        )


class FastForward:
    """Moves HEAD to `commit`, checking out only the files of the tree `work`.

    The changes from `work` to `commit` came from the files on disk, which may hold more, so they
    are only staged.
    """

    def __init__(self, commits: Commits, head: str | None, work: str, commit: str) -> None:
        self._checkout, self._root = commits.checkout, commits.checkout.root
        self._branch = current_branch(self._checkout)
        self._head, self._work, self._commit = head, work, commit
        self._old = head or commits.empty_tree()
        self._written = commits.changes(self._old, work)
        self._recorded = commits.changes(work, commit)

    def check(self) -> list[Change]:
        """Refuse if uncommitted work is at risk. Returns the changes that only need staging."""
        check_no_git_operation(self._checkout)
        if (self._checkout.head(), current_branch(self._checkout)) != (self._head, self._branch):
            raise CannotWork("HEAD moved while the gates ran, so nothing was merged. Try again.")
        listed = [entry.partition("\t") for entry in split_nul(git(self._root, "ls-files", "-svz"))]
        index = {path: fields[2:].removesuffix(" 0") for fields, _, path in listed}
        unwatched = {path for fields, _, path in listed if fields[0] != "H"}
        args = ("diff", "--name-only", "-z", "--no-renames", "--ignore-submodules")
        unstaged = set(split_nul(git(self._root, *args)))
        unstaged |= {  # git reports no edit to an assume-unchanged or skip-worktree file
            change.path
            for change in self._written
            if change.path in unwatched and self._blob_at(change.path) not in (None, change.was)
        }
        at_risk, to_stage = [], []
        for change in self._written:
            if not _staged_as(index, change, change.was, change.blob):
                at_risk.append(change.path)
            elif change.path in unstaged or self._in_the_way(change, index):
                # As a merge that was cut off leaves them, they may be right already.
                if self._on_disk(change):
                    to_stage.append(change)
                else:
                    at_risk.append(change.path)
        for change in self._recorded:
            if _staged_as(index, change, change.was):
                to_stage.append(change)
            elif change.path in unstaged and not _staged_as(index, change, change.blob):
                at_risk.append(change.path)
        if at_risk:
            raise CannotWork(
                f"The merge would overwrite uncommitted work in {join_some(at_risk)}. "
                "Commit it, stash it or move it away, and merge again."
            )
        return to_stage

    def carry_out(self, why: str) -> None:
        """Update the files and index, then HEAD. If it is cut off, another try completes it."""
        self._stage(self.check())
        try_git(self._root, "update-index", "-q", "--refresh")
        self._change("read-tree", "-m", "-u", "--no-recurse-submodules", self._old, self._work)
        if self._head:
            self._change("update-ref", "ORIG_HEAD", self._head)
        self._change("update-ref", "-m", MARK + why, "HEAD", self._commit, self._head or "")

    def _stage(self, changes: Sequence[Change]) -> None:
        if changes:
            entries = join_nul(sorted(f"{change.blob}\t{change.path}" for change in changes))
            self._change("update-index", "-z", "--index-info", stdin=entries)

    def _change(self, *args: str, stdin: bytes = b"") -> None:
        if (done := try_git(self._root, *args, stdin=stdin)).returncode:
            raise CannotWork(
                f"{GitFailed(args, done)}\nHEAD hasn't moved and nothing is lost, though part of "
                "the merge may be staged. Fix that and merge again."
            )

    def _in_the_way(self, change: Change, index: Mapping[str, str]) -> bool:
        """Whether something untracked is where a file will go. git overwrites ignored files."""
        if change.status == "removed" or change.path in index:
            return False
        for name in reversed([change.path, *folders_of(change.path)]):
            place = self._root / name
            if place.is_symlink() or not place.is_dir():
                return os.path.lexists(place) and name not in index
        others = git(self._root, "--literal-pathspecs", "ls-files", "-o", "--", change.path)
        return bool(others) and not change.blob.startswith(SUBMODULE)

    def _on_disk(self, change: Change) -> bool:
        if change.status == "removed":
            return not os.path.lexists(self._root / change.path)
        return self._blob_at(change.path) == change.blob

    def _blob_at(self, path: str) -> str | None:
        file = self._root / path
        if file.is_symlink() or not file.is_file():
            return None
        mode = PROGRAM if file.stat().st_mode & 0o100 else FILE
        return f"{mode} {git(self._root, 'hash-object', '--', path)}"


def _staged_as(index: Mapping[str, str], change: Change, *blobs: str) -> bool:
    if change.path in index:
        return index[change.path] in blobs
    return any(blob.startswith("000000") for blob in blobs)
