"""Merging another branch into the loop's: how far behind it is, and conflicts for an agent."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

from ralph.core.text import count, join_some
from ralph.errors import CannotWork
from ralph.repo.branch import Branch
from ralph.repo.commits import Commits, Merged
from ralph.repo.git_output import FILE, PROGRAM
from ralph.repo.refs import HEADS, read_ref
from ralph.system.git import git, try_git

_OURS = "the loop's work"


@dataclass(frozen=True)
class Behind:
    target: str  # the branch that the loop started from
    commit: str  # its head
    commits: int  # that the loop's branch lacks
    conflicts: tuple[str, ...]

    def describe(self, branch: str) -> str:
        conflicts = f"conflicts with it in {join_some(self.conflicts)}"
        how = conflicts if self.conflicts else "doesn't conflict with it"
        return f"{branch} is {count(self.commits, 'commit')} behind {self.target}, and {how}."


def find_behind(commits: Commits, branch: Branch, tip: str) -> Behind | None:
    """Compare the tip with the branch that the loop started from. None if it lacks nothing."""
    target = branch.started_from()
    head = target and read_ref(commits.checkout, HEADS + target)
    if not (target and head) or commits.merge_base(tip, head) == head:
        return None
    lacking = git(commits.checkout.root, "rev-list", "--count", f"{tip}..{head}", "--")
    return Behind(target, head, int(lacking), merge_of(commits, tip, head).conflicts)


def base_of(commits: Commits, ours: str, theirs: str) -> str:
    return commits.merge_base(ours, theirs) or commits.empty_tree()


def merge_of(commits: Commits, ours: str, theirs: str) -> Merged:
    return commits.merge(base_of(commits, ours, theirs), ours, theirs)


def with_conflict_markers(commits: Commits, ours: str, behind: Behind) -> str:
    """The merged tree. A conflict that markers can't show is as the target has it."""
    base, paths = base_of(commits, ours, behind.commit), behind.conflicts
    tree = commits.merge(base, commits.restore(ours, paths, base), behind.commit).tree
    if tree is None:
        raise CannotWork(
            f"The conflict in {join_some(paths)} can't be handed to an agent. Switch to the "
            f"loop's branch, merge {behind.target} with git, and switch back."
        )
    sides = ours, base, behind.commit
    changes = [*commits.changes(base, ours), *commits.changes(base, behind.commit)]
    files = set(paths) - {one.path for one in changes if one.blob[:6] not in (FILE, PROGRAM)}
    marked = {
        path: _marked(commits, [commits.read(side, path) for side in sides], behind.target)
        for path in files
    }
    return commits.edit(tree, {path: text for path, text in marked.items() if text})


def has_conflict_markers(text: bytes, target: str) -> bool:
    markers = f"<<<<<<< {_OURS}".encode(), f">>>>>>> {target}".encode(errors="surrogateescape")
    return any(line.rstrip() in markers for line in text.splitlines())


def _marked(commits: Commits, versions: list[bytes | None], target: str) -> bytes | None:
    """Join ours, the base and theirs with markers. Nothing if one is binary or too large."""
    if versions[0] is None or versions[2] is None:
        return None
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
        for file, data in zip(files, versions, strict=True):
            file.write_bytes(data or b"")
        labels = "-L", _OURS, "-L", "before both", "-L", target
        command = "merge-file", "--diff3", "-p", *labels, *map(str, files)
        return try_git(commits.checkout.root, *command).stdout
