"""Reading, making and merging commits and trees, with no working files."""

import functools
import os
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import CannotWork
from ralph.repo.checkout import Checkout, is_on, stand_in_identity
from ralph.repo.git_output import (
    FILE,
    ID,
    PROGRAM,
    Change,
    folders_of,
    join_nul,
    normalized_paths,
    split_nul,
    within,
)
from ralph.repo.object_reader import ObjectReader
from ralph.repo.private_git import PrivateGit
from ralph.repo.refs import loop_refs, update_refs
from ralph.repo.trees import Trees
from ralph.system.git import GitFailed, git, try_git


@dataclass(frozen=True)
class Merged:
    tree: str | None  # None if there are conflicts
    conflicts: tuple[str, ...] = ()


class Commits:
    def __init__(self, checkout: Checkout, folder: Path) -> None:
        self.checkout = checkout
        self._git = PrivateGit(checkout, folder.absolute() / "commits.git")
        self.users_settings = self._git.users
        self._trees, self._objects = Trees(self._git), ObjectReader(self._git)
        # These are keyed by full ids, so what they hold can't go stale.
        self._paths = functools.lru_cache(3)(self._list)
        self._ask_once = functools.lru_cache(16)(self._ask)

    def tree(self, commit: str) -> str:
        return self._trees.of(self._id(commit))

    def changes(self, old: str, new: str) -> list[Change]:
        return list(self._trees.changes(self._id(old), self._id(new))) if old != new else []

    def paths(self, treeish: str) -> list[str]:
        return list(self._paths(self._id(treeish)))

    def read(self, treeish: str, path: str) -> bytes | None:
        """A file's content, or None if it is missing or very large."""
        found = self._find(treeish, path)
        return self._objects.blob(found[1]) if found else None

    def filters(self, treeish: str, paths: Iterable[str]) -> dict[str, str]:
        """The `filter` attribute that the tree's own rules give each path."""
        with self._scratch() as scratch:
            run = functools.partial(self._git.text, GIT_INDEX_FILE=f"{scratch}/index")
            run("read-tree", self._id(treeish))
            said = run("check-attr", "--cached", "-z", "--stdin", "filter", stdin=join_nul(paths))
        fields = split_nul(said)
        return dict(zip(fields[::3], fields[2::3], strict=True))

    def diff(self, old: str, new: str, paths: Sequence[str] = (), stat: bool = False) -> str:
        return self._git.data(
            *("--literal-pathspecs", "diff-tree", "-r", "-M", "--no-ext-diff", "--no-textconv"),
            *("--stat=100" if stat else "-p", self._id(old), self._id(new), "--", *paths),
        ).decode(errors="replace")

    def edit(self, tree: str, files: Mapping[str, bytes | None]) -> str:
        """The tree with these files written, or removed for None. A program stays executable."""
        blobs = {}
        for path, content in files.items():
            if content is None:
                blobs[path] = self._git.nothing
            else:
                mode, _ = self._find(tree, path) or (FILE, "")
                blobs[path] = f"{PROGRAM if mode == PROGRAM else FILE} {self._store(content)}"
        return self._with(tree, blobs)

    def restore(self, tree: str, paths: Iterable[str], source: str) -> str:
        """The tree with these files or folders as `source` has them, or without if it hasn't."""
        places = normalized_paths(paths)
        changes = self.changes(tree, source) if places else []
        return self._with(tree, {c.path: c.blob for c in changes if within(c.path, places)})

    def merge(self, base: str, ours: str, theirs: str) -> Merged:
        """Merge line by line, following moved files. No merge driver or filter is run."""
        left = {change.path: change for change in self.changes(base, ours)}
        right = {change.path: change for change in self.changes(base, theirs)}
        blobs = {path: change.blob for path, change in right.items() if path not in left}
        conflicts = set()
        for path in left.keys() & right.keys():
            if blob := self._merge_file(left[path].was, left[path].blob, right[path].blob):
                blobs[path] = blob
            else:
                conflicts.add(path)
        for side, mover, editor in ((ours, left, right), (theirs, right, left)):
            removed = {path for path in conflicts if mover[path].status == "removed"}
            for old, new in self.renames(base, side) if removed else ():
                if old not in removed or new in editor:
                    continue
                if blob := self._merge_file(mover[old].was, mover[new].blob, editor[old].blob):
                    blobs |= {old: self._git.nothing, new: blob}
                    conflicts.remove(old)
        # One side may have made a file where the other made a folder.
        result = {path: change.blob for path, change in left.items()} | blobs
        files = {path for path, blob in result.items() if blob != self._git.nothing}
        conflicts |= files & {folder for path in files for folder in folders_of(path)}
        if conflicts:
            return Merged(None, tuple(sorted(conflicts)))
        return Merged(self._with(ours, blobs))

    def merge_base(self, a: str, b: str) -> str | None:
        ask = self._ask_once if ID.fullmatch(a) and ID.fullmatch(b) else self._ask
        return ask("merge-base", "--end-of-options", a, b)

    def is_ancestor(self, a: str, b: str) -> bool:
        return self._ask("merge-base", "--is-ancestor", "--end-of-options", a, b) is not None

    def exists(self, commit: str) -> bool:
        name = f"{commit}^{{commit}}"
        return not try_git(self.checkout.root, "cat-file", "-e", "--", name).returncode

    def commit(self, tree: str, parents: Sequence[str], message: str, sign: bool = False) -> str:
        """A commit by the user. With `sign`, it is signed if their own commits are."""
        settings = self.checkout.settings()
        signed = sign and is_on(settings.get("commit.gpgsign"))
        overrides = stand_in_identity(settings) | {"i18n.commitEncoding": "UTF-8"}
        args = (
            *(arg for name, value in overrides.items() for arg in ("-c", f"{name}={value}")),
            *("commit-tree", "-S" if signed else "--no-gpg-sign"),
            *(arg for parent in parents for arg in ("-p", parent)),
            *("--end-of-options", tree),
        )
        text = message.replace("\0", "").rstrip("\n") + "\n"
        done = try_git(self.checkout.root, *args, stdin=text.encode(errors="replace"))
        if done.returncode and signed:
            raise CannotWork(
                "git could not sign a commit, and commit.gpgsign is on. Unlock your key so that "
                "signing needs no prompt, or run `git config commit.gpgsign false`. git said: "
                + done.stderr.decode(errors="replace").strip()
            )
        if done.returncode:
            raise GitFailed(args, done)
        made = done.stdout.decode().strip()
        if ID.fullmatch(tree):
            self._trees.note(tree, made)
        return made

    def subjects(self, commit: str, most: int) -> list[str]:
        """The latest commits, newest first, each as "abc1234 subject"."""
        options = f"--max-count={most}", "--oneline", "--encoding=UTF-8", "--end-of-options"
        listed = git(self.checkout.root, "rev-list", *options, commit, "--")
        return os.fsencode(listed).decode(errors="replace").split("\n") if listed else []

    def message(self, commit: str) -> str:
        options = "-1", "--format=%B", "--no-show-signature", "--encoding=UTF-8", "--end-of-options"
        return git(self.checkout.root, "log", *options, commit, "--")

    def keep(self, loop: str, name: str, commit: str) -> None:
        """Hold a commit under refs/ralph/, where `git gc` leaves it alone."""
        update_refs(self.checkout, [("update", loop_refs(self.checkout, loop) + name, commit, "")])

    def empty_tree(self) -> str:
        return self._git.text("mktree")

    def _id(self, name: str) -> str:
        if ID.fullmatch(name):
            return name
        return git(self.checkout.root, "rev-parse", "--verify", "--end-of-options", name)

    def _ask(self, *args: str) -> str | None:
        """git's answer, or None where its status says no."""
        done = try_git(self.checkout.root, *args)
        if done.returncode not in (0, 1):
            raise GitFailed(args, done)
        return None if done.returncode else done.stdout.decode().strip()

    def _list(self, treeish: str) -> list[str]:
        return split_nul(self._git.text("ls-tree", "-r", "-z", "--name-only", treeish))

    def _find(self, treeish: str, path: str) -> tuple[str, str] | None:
        (path,) = normalized_paths([path])
        return self._objects.find(self.tree(treeish), path)

    def _store(self, content: bytes) -> str:
        return self._git.text("hash-object", "-w", "--no-filters", "--stdin", stdin=content)

    def _scratch(self) -> tempfile.TemporaryDirectory[str]:
        self._git.prepare()
        return tempfile.TemporaryDirectory(dir=self._git.folder)

    def _with(self, treeish: str, blobs: Mapping[str, str]) -> str:
        if not blobs:
            return self.tree(treeish)
        # Sorted by mode, so that removals come first and make room.
        entries = join_nul(sorted(f"{blob}\t{path}" for path, blob in blobs.items()))
        with self._scratch() as scratch:
            run = functools.partial(self._git.text, GIT_INDEX_FILE=f"{scratch}/index")
            run("read-tree", self._id(treeish))
            run("update-index", "--replace", "-z", "--index-info", stdin=entries)
            return self._trees.note(run("write-tree", "--missing-ok"))

    def renames(self, old: str, new: str) -> Iterable[tuple[str, str]]:
        args = ("diff-tree", "-r", "-z", "-M", "--diff-filter=R", "--name-status")
        fields = split_nul(self._git.text(*args, self._id(old), self._id(new)))
        return zip(fields[1::3], fields[2::3], strict=True)

    def _merge_file(self, base: str, ours: str, theirs: str) -> str | None:
        if ours == theirs:
            return ours
        if {base[:6], ours[:6], theirs[:6]} - {FILE, PROGRAM}:
            return None
        mode = theirs[:6] if ours[:6] == base[:6] else ours[:6]
        ids = ours[7:], base[7:], theirs[7:]
        if len(set(ids)) < 3:
            return f"{mode} {ids[2] if ids[0] == ids[1] else ids[0]}"
        with self._scratch() as scratch:
            files = [Path(scratch, id_) for id_ in ids]
            for file in files:
                file.write_bytes(self._git.data("cat-file", "blob", file.name))
            done = self._git.attempt("merge-file", "-p", *map(str, files))
        return None if done.returncode else f"{mode} {self._store(done.stdout)}"


def merge_keeping_both(
    commits: Commits, base: str, ours: str, theirs: str, where: Callable[[str], bool]
) -> Merged:
    """As `Commits.merge`, but where a chosen file conflicts, our lines are followed by theirs."""
    merged = commits.merge(base, ours, theirs)
    if not (paths := list(filter(where, merged.conflicts))):
        return merged
    others = {
        change.path
        for side in (ours, theirs)
        for change in commits.changes(base, side)
        if change.blob[:6] != FILE
    }
    joined = {}
    for path in set(paths) - others:
        was, left, right = (commits.read(side, path) for side in (base, ours, theirs))
        if left and right and (both := _union(commits, left, was or b"", right)):
            joined[path] = both
    if not joined:
        return merged
    return commits.merge(base, commits.edit(ours, joined), commits.edit(theirs, joined))


def _union(commits: Commits, *versions: bytes) -> bytes | None:
    """Join three versions with `git merge-file --union`. None if git takes them for binary."""
    with tempfile.TemporaryDirectory() as scratch:
        files = [Path(scratch, name) for name in ("ours", "base", "theirs")]
        for file, data in zip(files, versions, strict=True):
            file.write_bytes(data)
        done = try_git(commits.checkout.root, "merge-file", "--union", "-p", *map(str, files))
    return None if done.returncode else done.stdout
