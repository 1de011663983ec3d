"""A private copy of the repository, for an agent or the gates to work in."""

import hashlib
import os
import threading
import time
from collections.abc import Callable, Sequence, Set
from pathlib import Path
from typing import TypeVar

from ralph.core.text import join_some
from ralph.errors import CannotWork
from ralph.repo import cleanup
from ralph.repo.checkout import Checkout, is_partial
from ralph.repo.git_output import normalized_paths, raw_changes, split_nul, within
from ralph.repo.private_git import PrivateGit, object_stores, write_clone
from ralph.repo.snapshot import (
    EDITED,
    STAGED,
    Snapshot,
    junk_rules,
    rules_for,
    take_snapshot,
    untracked,
)
from ralph.repo.trees import Layout, Trees
from ralph.system.files import remove
from ralph.system.git import GitFailed

T = TypeVar("T")
_UNTRACKED = ("ls-files", "-z", "--others", "--directory")


class WorkingCopy:
    def __init__(self, checkout: Checkout, folder: Path, path: Path | None = None) -> None:
        """The runner's records go in `folder`, and so do the files unless `path` is given."""
        folder = folder.resolve()
        self.path = path or folder / (checkout.root.name or "work")
        own = folder / ("runner.git" if self.path.name != "runner.git" else "runner")
        self._git = PrivateGit(checkout, own, self.path)
        self._last_reset = own / "last-reset"
        self._laid: tuple[str, str] | None = None  # as that file has it, should it be deleted
        self._index = own / "index"
        self._fresh: set[str] = set()
        self._fresh_until = 0.0
        self._lock = threading.Lock()
        self._trees = Trees(self._git)
        self._indexed: tuple[str, object] | None = None  # its tree, and the file that held it
        self._frozen: Set[str] = set()  # in the last snapshot
        self._untracked: Set[str] = {"."}  # all that the last reset may have left beside the tree
        self._submodules = {
            name: WorkingCopy(found, own / "modules" / _digest(name), self.path / name)
            for name, found in checkout.submodules().items()
            if found
        }

    @property
    def readable(self) -> tuple[Path, ...]:
        """What git needs from outside the workspace."""
        own = [*object_stores(self._git.objects), self._git.lfs / "objects"]
        inner = [path for submodule in self._submodules.values() for path in submodule.readable]
        return tuple(path for path in (*own, *inner) if path.is_dir())

    def reset(self, commit: str, tree: str | None = None, keep: Sequence[str] = ()) -> None:
        """Make the files those of `tree`, or else of `commit`, with HEAD at `commit`.

        Ignored files stay, as they hold dependencies and build caches. `keep` counts as ignored.
        """
        with self._lock:
            try:
                self._with_retry(lambda: self._reset(commit, tree or commit, keep))
            except GitFailed as failure:
                if failure.could_not_write:
                    raise CannotWork(f"In the workspace {self.path}, {failure}") from None
                if not is_partial(self._git.users):
                    raise
                raise CannotWork(
                    "A workspace needs every file, and this partial clone may lack some. Fetch "
                    f"them with `git archive {commit[:12]} >/dev/null` and try again. {failure}"
                ) from None

    def snapshot(self, frozen: Sequence[str] = (), skip: Sequence[str] = ()) -> Snapshot:
        """The files as they are now, except that `frozen` and `skip` are as the commit has them."""
        with self._lock:
            commit, tree = self._laid or self._where()
            if not self.intact():
                self._with_retry(lambda: self._reset(commit, commit))
                lost = "The workspace was deleted, with any work in it."
                return Snapshot(self._git.text("write-tree"), (lost,))
            paths = normalized_paths(frozen), normalized_paths(skip)
            return self._with_retry(lambda: self._snapshot(commit, tree, *paths))

    def intact(self) -> bool:
        """Whether its files, and the runner's records of them, are still there."""
        recorded = self._last_reset.exists() and self._last_reset.stat().st_size > 0
        return recorded and cleanup.unlock_folder(self.path)

    def left_only(self, places: Sequence[str]) -> bool:
        """Whether the last reset is known to have left no ignored file outside these places."""
        allowed = normalized_paths(places)
        return all(within(path, allowed) for path in self._untracked)

    def ignored(self) -> list[str]:
        """The top-most ignored files and folders that are present."""
        with self._lock:
            if not cleanup.unlock_folder(self.path):
                return []
            args = ("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
            found = normalized_paths(split_nul(self._git.text(*args)))
            return sorted(p for p in found if not within(p.rpartition("/")[0], found))

    def _with_retry(self, step: Callable[[], T]) -> T:
        """Run the step. If it fails, rebuild the index, restore permissions and run it again."""
        remove(self._git.folder / "index.lock")
        try:
            try:
                return step()
            except (GitFailed, OSError):
                if cleanup.unlock_folder(self.path):
                    cleanup.unlock_everything(self.path)
                remove(self._index)
                return step()
        except OSError as problem:
            raise CannotWork(
                f"The workspace {self.path} can't be used: {problem}. "
                "Check that its disk has room, or delete it and a new one will be made."
            ) from None

    def _snapshot(self, commit: str, tree: str, frozen: Set[str], skip: Set[str]) -> Snapshot:
        # `git gc` may have pruned the tree, but then its files are still here to be added.
        if not self._index.exists() and self._git.attempt("read-tree", tree).returncode:
            self._git.text("read-tree", commit)
        if indexed := self._take_indexed():
            earlier = self._trees.changes(self._trees.of(commit), indexed)
        else:
            earlier = raw_changes(self._git.text(*STAGED, commit, "--"))
        submodules = self._trees.layout(commit).submodules.keys()
        taken, changes = take_snapshot(
            self._git, self.path, commit, earlier, frozen | submodules, skip
        )
        self._trees.note_changes(commit, taken.tree, changes)
        self._indexed, self._frozen = (self._trees.note(taken.tree), self._index_stamp()), frozen
        if edited := self._edited_submodules(commit):
            warning = f"Edits inside submodules can't land, and were left out: {join_some(edited)}."
            return Snapshot(taken.tree, (*taken.warnings, warning))
        return taken

    def _reset(self, commit: str, tree: str, keep: Sequence[str] = ()) -> None:
        if not cleanup.unlock_folder(self.path):
            remove(self.path)
            self.path.mkdir(parents=True)
        layout = self._trees.layout(tree)
        # A kill from here on leaves files that are no one's work.
        remove(self._last_reset)
        self._laid = None
        self._write_rules(layout, keep)
        real = cleanup.remove_non_folders(self.path, layout.folders)
        for name in cleanup.self_ignoring_gitignores(self.path, real):
            remove(self.path / name)  # if it is tracked, it comes back
        self._drop_copies(real, normalized_paths(keep))
        self._write_files(self._trees.of(tree), real, normalized_paths(keep))
        for name, recorded in layout.submodules.items():
            self._reset_submodule(name, recorded)
        write_clone(self._git, self.path, commit, same_as_index=tree == commit)
        self._last_reset.write_text(f"{commit} {tree}\n")
        self._laid = commit, tree

    def _drop_copies(self, real_folders: set[str], keep: Set[str]) -> None:
        """Remove the agent's copies of the loop's files, which often spares a `git clean`."""
        frozen, self._frozen = self._frozen, set()
        for name in frozen - real_folders - keep - {".", ".."}:
            if name.rpartition("/")[0] in real_folders and not os.path.isabs(name):
                remove(self.path / name)  # if it is tracked, it comes back

    def _write_files(self, tree: str, real_folders: set[str], keep: Set[str]) -> None:
        git = self._git
        # git tells time in seconds, so it misses a chmod of a file that it has only just written.
        fresh = (path for path in self._fresh if path.rpartition("/")[0] in real_folders)
        cleanup.unlock_files(
            self.path, (p for p in fresh if os.path.lexists(f"{self.path}/{p}")), 0o600
        )
        if time.time() > self._fresh_until:
            self._fresh.clear()

        had_index = self._index.exists()
        stale, self._untracked, intact = self._compare_with(tree)
        cleanup.drop_bytecode(self.path, stale)
        if intact != tree:  # told where it comes from, git looks only at the files that differ
            git.listing("read-tree", "--reset", "-u", *filter(None, [intact]), tree)
        removed = ""
        if not all(within(path, keep) for path in self._untracked):
            removed = last = git.listing("clean", "-ffd")
            while ".gitignore" in last:  # what that file hid is untracked now
                removed += (last := git.listing("clean", "-ffd"))
        if ".gitattributes" in removed or (had_index and ".gitattributes" in "\0".join(stale)):
            # Under other attributes, the same blobs make other files.
            remove(self._index)
            git.listing("read-tree", "--reset", "-u", tree)
        self._indexed = tree, self._index_stamp()
        self._fresh.update(stale)
        self._fresh_until = time.time() + 1

    def _compare_with(self, tree: str) -> tuple[list[str], Set[str], str | None]:
        """The files to write or remove, the untracked paths, and the tree that the files match.

        Where the untracked paths can't be told before the files are written, they are all of ".".
        """
        if not (indexed := self._take_indexed()):
            args = ("diff-index", "-z", "--name-only", "--ignore-submodules", tree, "--")
            return split_nul(self._git.listing(*args)), {"."}, None
        listed, others = self._git.listings(EDITED, _UNTRACKED)
        edited = [change.path for change in raw_changes(listed)]
        stale = [*edited, *(change.path for change in self._trees.changes(indexed, tree))]
        # git lists no folder that stands in place of a tracked file, and no .git in a tracked one.
        before, after = self._trees.layout(indexed), self._trees.layout(tree)
        hidden = any(os.path.isdir(f"{self.path}/{path}") for path in edited) or not (
            before is after or set(before.folders) <= set(after.folders)
        )
        return (
            stale,
            {"."} if hidden else normalized_paths(split_nul(others)),
            None if edited else indexed,
        )

    def _take_indexed(self) -> str | None:
        """Return the tree that the index is known to hold, and forget it, as it is to change."""
        known, self._indexed = self._indexed, None
        return known[0] if known and known[1] == self._index_stamp() else None

    def _index_stamp(self) -> object:
        try:
            found = self._index.stat()
        except FileNotFoundError:
            return None
        return found.st_ino, found.st_ctime_ns, found.st_size

    def _write_rules(self, layout: Layout, keep: Sequence[str]) -> None:
        git = self._git
        git.prepare()
        ignored = git.users_rules("exclude", "core.excludesfile", "ignore")
        git.keep("info/exclude", junk_rules(layout.folders) + ignored + rules_for(keep))
        attributes = git.users_rules("attributes", "core.attributesfile", "attributes")
        git.keep("info/attributes", attributes)

    def _reset_submodule(self, name: str, commit: str) -> None:
        inner = self._submodules.get(name)
        if inner and inner._holds(commit):
            inner.reset(commit)
            return
        if inner:
            remove(inner._last_reset)
        remove(self.path / name)
        (self.path / name).mkdir()

    def _holds(self, commit: str) -> bool:
        self.path.mkdir(exist_ok=True)
        return not self._git.attempt("cat-file", "-e", commit).returncode

    def _where(self) -> tuple[str, str]:
        """The commit and the tree of the last reset."""
        match self._last_reset.read_text().split() if self._last_reset.exists() else []:
            case [commit, tree]:
                return commit, tree
        raise CannotWork(f"The workspace {self.path} was never made ready, so it holds no work.")

    def _edited_submodules(self, commit: str) -> list[str]:
        layout = self._trees.layout(commit)
        if not layout.submodules:
            return []
        real = cleanup.real_folders(self.path, layout.folders)
        edited = []
        for name in layout.submodules:
            inner = self._submodules.get(name)
            if name not in real:
                edited.append(name)
            elif inner and inner._last_reset.exists():
                edited += [name] if inner._edited() else []
            elif any((self.path / name).iterdir()):
                edited.append(name)
        return edited

    def _edited(self) -> bool:
        """Whether a submodule's files were edited. This writes nothing to its object store."""
        self._git.attempt("update-index", "-q", "--ignore-submodules", "--refresh")
        changed = self._git.attempt("diff-files", "--quiet", "--ignore-submodules=all").returncode
        return bool(changed or untracked(self._git) or self._edited_submodules(self._where()[0]))


def _digest(name: str) -> str:
    return hashlib.sha256(os.fsencode(name)).hexdigest()[:12]
