"""Merging another branch into the loop's: how far behind it is, and conflicts for an agent."""

import tempfile
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from ralph.core.text import count, join_some
from ralph.errors import CannotWork
from ralph.repo.branch import Branch
from ralph.repo.commits import Commits, Merged
from ralph.repo.git_output import FILE, PROGRAM
from ralph.repo.refs import HEADS, read_ref
from ralph.system.git import git, git_bytes, try_git

_OURS = "the loop's work"
_MAX_COPIES = 100  # commits of each side that are compared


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
    base, merged = _merge(commits, tip, head)
    moves = _moves(commits, base, tip, head, merged.conflicts)
    return Behind(target, head, int(lacking), (*merged.conflicts, *moves.values()))


def base_of(commits: Commits, tip: str, head: str) -> str | None:
    """The commit that their merge starts from. None if they have no history in common."""
    return commits.merge_base(tip, head) and _merge(commits, tip, head)[0]


def merge_of(commits: Commits, tip: str, head: str) -> Merged:
    return _merge(commits, tip, head)[1]


def _merge(commits: Commits, tip: str, head: str) -> tuple[str, Merged]:
    """The base and the result. Work doesn't conflict with its own rebased or squashed copy."""
    common = commits.merge_base(tip, head)
    base = common or commits.empty_tree()
    merged = commits.merge(base, tip, head)
    if common and merged.conflicts:
        base = _last_copied(commits.checkout.root, common, tip, head)
        merged = merged if base == common else commits.merge(base, tip, head)
    return base, merged


def _last_copied(root: Path, base: str, tip: str, head: str) -> str:
    """The newest commit of the tip's whose whole change since `base` is in `head`, as a copy."""

    def since(commit: str, *flags: str) -> list[str]:
        listed = git(root, "rev-list", "--topo-order", *flags, f"{base}..{commit}", "--")
        return listed.split()[:_MAX_COPIES][::-1]

    theirs = set(_patch_ids(root, since(head, "--no-merges")).values())
    own = since(tip, "--ancestry-path")
    rebased = _patch_ids(root, map("{} {}".format, own, [base, *own]))
    while own and rebased.get(own[0]) in theirs:
        base = own.pop(0)
    squashed = _patch_ids(root, (f"{commit} {base}" for commit in own))
    return next((commit for commit in own[::-1] if squashed.get(commit) in theirs), base)


def _patch_ids(root: Path, changes: Iterable[str]) -> dict[str, str]:
    """By commit. A change is a commit, perhaps followed by the one to compare it with."""
    flags = "--stdin", "-U0", "--full-index", "--no-ext-diff", "--no-textconv"
    listed = "".join(f"{change}\n" for change in changes).encode()
    patches = git_bytes(root, "diff-tree", *flags, stdin=listed)
    ids = git_bytes(root, "patch-id", "--stable", stdin=patches).decode().split()
    return dict(zip(ids[1::2], ids[::2], strict=True))


def _moves(
    commits: Commits, base: str, tip: str, head: str, conflicts: Collection[str]
) -> dict[str, str]:
    """The new name of each conflicting file that one side moved and the other edited."""
    return {
        old: new
        for mover, editor in ((tip, head), (head, tip)) * bool(conflicts)
        for old, new in commits.renames(base, mover)
        if old in conflicts and commits.read(editor, old) and commits.read(editor, new) is None
    }


def with_conflict_markers(commits: Commits, ours: str, behind: Behind) -> str:
    """The merged tree. A conflict that markers can't show is as the target has it."""
    base, merged = _merge(commits, ours, behind.commit)
    paths = merged.conflicts
    tree = commits.merge(base, commits.restore(ours, paths, base), behind.commit).tree
    if tree is None:
        raise CannotWork(
            f"The conflict in {join_some(paths)} can't be handed to an agent. Switch to the "
            f"loop's branch, merge {behind.target} with git, and switch back."
        )
    sides = ours, base, behind.commit
    changes = [*commits.changes(base, ours), *commits.changes(base, behind.commit)]
    files = set(paths) - {one.path for one in changes if one.blob[:6] not in (FILE, PROGRAM)}
    edits: dict[str, bytes | None] = {}
    moves = _moves(commits, base, ours, behind.commit, paths)
    for old in files | moves.keys():
        new = moves.get(old, old)
        versions = [commits.read(side, old) or commits.read(side, new) for side in sides]
        if text := _marked(commits, versions, behind.target):
            edits[old], edits[new] = None, text
    return commits.edit(tree, edits)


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
