"""Caches what git says about trees. It is all keyed by ids, so it can't go stale."""

import functools
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.repo.git_output import SUBMODULE, Change, folders_of, followed_by, raw_changes, split_nul
from ralph.repo.private_git import PrivateGit
from ralph.system.lru_cache import LruCache


@dataclass(frozen=True)
class Layout:
    folders: list[str]  # parents first, submodules included
    submodules: dict[str, str]  # the recorded commit, by path


class _Known:
    def __init__(self) -> None:
        self.trees: LruCache[str, str] = LruCache(512)
        self.changes: LruCache[tuple[str, str], Sequence[Change]] = LruCache(24)
        self.layouts: LruCache[str, Layout] = LruCache(16)


@functools.lru_cache(4)
def _known_in(objects: Path) -> _Known:
    return _Known()


class Trees:
    """Takes the full ids of commits or trees, and asks git only what it can't work out."""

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

    def of(self, treeish: str) -> str:
        return self._known.trees.get(treeish) or self.note(
            self._git.text("rev-parse", "--verify", f"{treeish}^{{tree}}"), treeish
        )

    def changes(self, old: str, new: str) -> Sequence[Change]:
        old, new = (self._known.trees.get(name) or name for name in (old, new))
        if (found := () if old == new else self._known.changes.get((old, new))) is not None:
            return found
        for middle, last in self._leading_to(new):
            if (first := self._known.changes.get((old, middle))) is not None:
                return self._known.changes.put((old, new), followed_by(first, last))
        listed = self._git.text("diff-tree", "-r", "-z", "--no-renames", old, new)
        return self._known.changes.put((old, new), raw_changes(listed))

    def layout(self, treeish: str) -> Layout:
        tree = self.of(treeish)
        if found := self._known.layouts.get(tree):
            return found
        for old, changes in self._leading_to(tree):
            if (before := self._known.layouts.get(old)) and (after := _grown(before, changes)):
                return self._known.layouts.put(tree, after)
        layout = Layout([], {})
        for entry in split_nul(self._git.text("ls-tree", "-r", "-d", "-z", tree)):
            about, _, path = entry.partition("\t")
            layout.folders.append(path)
            if about.startswith(SUBMODULE):
                layout.submodules[path] = about.split()[2]
        return self._known.layouts.put(tree, layout)

    def _leading_to(self, tree: str) -> Iterable[tuple[str, Sequence[Change]]]:
        return ((old, found) for (old, new), found in self._known.changes.items() if new == tree)


def _grown(layout: Layout, changes: Sequence[Change]) -> Layout | None:
    """Update a layout with the changes, unless a folder may have gone or a submodule changed."""
    if any(c.status == "removed" or SUBMODULE in (c.blob[:6], c.was[:6]) for c in changes):
        return None
    new = {folder for change in changes for folder in folders_of(change.path)}
    if new := new.difference(layout.folders):
        return Layout([*layout.folders, *sorted(new)], layout.submodules)
    return layout
