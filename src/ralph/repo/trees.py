"""Caches what git says about trees. It is all keyed by ids, so it can't go stale."""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.repo.git_output import SUBMODULE, Change, raw_changes, split_nul
from ralph.repo.private_git import PrivateGit
from ralph.system.lru_cache import LruCache


@dataclass(frozen=True)
class Layout:
    folders: list[str]  # parents first, submodules included
    submodules: dict[str, str]  # the recorded commit, by path


def _keep_the_layout(changes: Sequence[Change], layout: Layout) -> bool:
    """Whether they only write files in folders that are there already."""
    folders = {"", *layout.folders}
    return all(
        change.status != "removed"
        and not change.blob.startswith(SUBMODULE)
        and change.path not in folders
        and change.path.rpartition("/")[0] in folders
        for change in changes
    )


class _Known:
    def __init__(self) -> None:
        self.trees: LruCache[str, str] = LruCache(512)
        self.changes: LruCache[tuple[str, str], Sequence[Change]] = LruCache(24)
        self.layouts: LruCache[str, Layout] = LruCache(16)


@functools.lru_cache(4)
def _known_in(objects: Path) -> _Known:
    return _Known()


class Trees:
    """Takes the full ids of commits or trees, and asks git about each only once."""

    def __init__(self, git: PrivateGit) -> None:
        self._git = git
        self._known = _known_in(git.objects)

    def note(self, tree: str, *commits: str) -> str:
        """Learn that this is a tree, and that these commits have it."""
        for name in (tree, *commits):
            self._known.trees.put(name, tree)
        return tree

    def note_changes(self, old: str, tree: str, changes: Sequence[Change]) -> None:
        self._known.changes.put((self.of(old), tree), changes)
        if (layout := self._known.layouts.get(self.of(old))) and _keep_the_layout(changes, layout):
            self._known.layouts.put(tree, layout)

    def of(self, treeish: str) -> str:
        return self._known.trees.get(treeish) or self.note(
            self._git.text("rev-parse", "--verify", f"{treeish}^{{tree}}"), treeish
        )

    def changes(self, old: str, new: str) -> Sequence[Change]:
        old, new = (self._known.trees.get(name) or name for name in (old, new))
        if (found := () if old == new else self._known.changes.get((old, new))) is not None:
            return found
        listed = self._git.text("diff-tree", "-r", "-z", "--no-renames", old, new)
        return self._known.changes.put((old, new), raw_changes(listed))

    def layout(self, treeish: str) -> Layout:
        tree = self.of(treeish)
        if found := self._known.layouts.get(tree):
            return found
        layout = Layout([], {})
        for entry in split_nul(self._git.text("ls-tree", "-r", "-d", "-z", tree)):
            about, _, path = entry.partition("\t")
            layout.folders.append(path)
            if about.startswith(SUBMODULE):
                layout.submodules[path] = about.split()[2]
        return self._known.layouts.put(tree, layout)
