"""Turning the files that an agent left into a tree."""

import fnmatch
import os
import re
import stat
import tempfile
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.core.text import join_some
from ralph.repo.cleanup import unlock_files
from ralph.repo.git_output import Change, folders_of, join_nul, raw_changes, split_nul, within
from ralph.repo.private_git import PrivateGit
from ralph.system.files import read_inside, write_inside
from ralph.system.git import GitFailed

MAX_FILE_MB = 100
EDITED = ("diff-files", "-z", "--ignore-submodules=all")
STAGED = ("diff-index", "--cached", "-z", "--no-renames", "--ignore-submodules=none")
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")
# Only names that no project uses for its own source: `build`, `dist` and `target` can be either.
JUNK = (
    *("__pycache__", "*.pyc", "*.egg-info", ".eggs", ".venv", ".tox", ".nox", ".hypothesis"),
    *(".pytest_cache", ".mypy_cache", ".ruff_cache", ".ipynb_checkpoints", ".coverage"),
    *("node_modules", ".pnpm-store", ".nyc_output", ".next", ".nuxt", ".svelte-kit", ".turbo"),
    *(".parcel-cache", ".eslintcache", "*.tsbuildinfo", ".gradle", ".terraform", ".DS_Store"),
)
_JUNK = re.compile("|".join(map(fnmatch.translate, JUNK)))
_MAX_IGNORE_BYTES = 2**20


@dataclass(frozen=True)
class Snapshot:
    tree: str
    warnings: tuple[str, ...] = ()


def take_snapshot(
    git: PrivateGit,
    root: Path,
    commit: str,
    earlier: Sequence[Change],
    frozen: Collection[str],
    skip: Collection[str],
) -> tuple[Snapshot, list[Change]]:
    """Bring the runner's index up to date with the files under `root`.

    `earlier` is how that index differs from the commit, and the list returned how it does then.
    `git add` can't do this: it runs git inside nested repositories, with their settings.
    """
    left_alone = {*frozen, *skip}
    around_frozen = {folder for path in frozen for folder in folders_of(path)}
    edited, others = git.listings(EDITED, _UNTRACKED)
    listed = raw_changes(edited)
    edits = [change for change in listed if not within(change.path, left_alone)]
    untouched = _only_renormalized(git, root, edits)
    edits = [change for change in edits if change.path not in untouched]
    gone = {c.path for c in edits if c.status == "removed" or not _is_file(root / c.path)}
    blobs = dict.fromkeys(gone, git.nothing)
    blobs |= {change.path: change.was for change in earlier if within(change.path, left_alone)}
    _set(git, blobs)

    new, nested = _new_files(git, untracked(git) if blobs else split_nul(others), left_alone)
    new = [path for path in new if path not in around_frozen]
    touched = [change.path for change in (*earlier, *listed)]
    ignored = still_ignored(git, root, commit, touched, new)
    paths = [c.path for c in edits if c.path not in gone] + [p for p in new if p not in ignored]
    unlock_files(root, paths, 0o600)  # once indexed, they would stay locked through a reset
    huge = _too_large(git, root, paths)
    refused = _add(git, [path for path in paths if path not in huge])

    warnings = {
        "Left out, as .gitignore covered them before it was rewritten "
        "(a `!path` line lets one in)": ignored,
        f"Left out for being over {MAX_FILE_MB} MB": huge,
        "Left out, as git can't store them": refused,
        "Nested git repositories were taken as plain files, without their history": nested,
    }
    said = tuple(
        f"{what}: {join_some(sorted(paths))}." for what, paths in warnings.items() if paths
    )
    tree, changes = git.listings(("write-tree",), (*STAGED, commit, "--"))
    return Snapshot(tree.strip(), said), raw_changes(changes)


def untracked(git: PrivateGit) -> list[str]:
    return split_nul(git.listing(*_UNTRACKED))


def _is_file(path: Path) -> bool:
    mode = path.lstat().st_mode
    return stat.S_ISREG(mode) or stat.S_ISLNK(mode)


def _only_renormalized(git: PrivateGit, root: Path, edits: Sequence[Change]) -> set[str]:
    """Find files that are as git wrote them, and differ only by the line endings it would store."""
    same_mode = {c.path: c.was for c in edits if c.status == "changed" and c.was[:6] == c.blob[:6]}
    found = set()
    for path, was in same_mode.items():
        data = read_inside(root, path, MAX_FILE_MB * 2**20)
        if data and b"\r\n" in data and b"\0" not in data[:8000]:
            if git.data("cat-file", "--filters", f"--path={path}", was[7:]) == data:
                found.add(path)
    return found


def _set(git: PrivateGit, blobs: dict[str, str]) -> None:
    if blobs:
        entries = sorted(f"{blob}\t{path}" for path, blob in blobs.items())
        git.text("update-index", "--replace", "-z", "--index-info", stdin=join_nul(entries))


def _new_files(
    git: PrivateGit, others: list[str], left_alone: Collection[str]
) -> tuple[list[str], list[str]]:
    """The untracked files, with those in nested repositories; and those repositories."""
    nested: list[str] = []
    while True:
        new = [path for path in others if not within(path.rstrip("/"), left_alone)]
        found = [path[:-1] for path in new if path.endswith("/") and path[:-1] not in nested]
        if not found:
            break
        # git looks inside a nested repository once the index has an entry there.
        empty = "100644 " + git.text("hash-object", "-w", "--stdin")
        _set(git, dict.fromkeys(_placeholders(found), empty))
        nested += found
        others = untracked(git)
    _set(git, dict.fromkeys(_placeholders(nested), git.nothing))
    return [path for path in new if not path.endswith("/")], nested


def _placeholders(folders: Iterable[str]) -> list[str]:
    return [f"{folder}/.ralph-placeholder" for folder in folders]


def _too_large(git: PrivateGit, root: Path, paths: list[str]) -> set[str]:
    large = {path for path in paths if (root / path).lstat().st_size > MAX_FILE_MB * 2**20}
    if not large or "filter.lfs.process" not in git.settings:
        return large
    fields = split_nul(git.text("check-attr", "-z", "--stdin", "filter", stdin=join_nul(large)))
    return {path for path, name in zip(fields[::3], fields[2::3], strict=True) if name != "lfs"}


def _add(git: PrivateGit, paths: list[str]) -> list[str]:
    """Add the paths to the index. Returns those that git refuses for their name or encoding."""
    args = ("update-index", "--add", "--replace", "-z", "--stdin")
    refused: list[str] = []
    while paths:
        done = git.attempt(*args, stdin=join_nul(paths))
        said = os.fsdecode(done.stderr)
        if not done.returncode:
            return refused + [path for path in paths if f"Ignoring path {path}\n" in said]
        fatal = said.rpartition("fatal: ")[2]
        culprits = {path for path in paths if f"'{path}'" in fatal}
        if not culprits:
            raise GitFailed(args, done)
        refused += culprits
        paths = [path for path in paths if path not in culprits]
    return refused


def junk_rules(tracked_folders: Iterable[str]) -> bytes:
    """Ignore rules for caches and other junk, except where the project commits them."""
    kept = [path for path in tracked_folders if _JUNK.match(path.rpartition("/")[2])]
    return "".join(f"{rule}\n" for rule in JUNK).encode() + rules_for(kept, "!")


def rules_for(paths: Iterable[str], sign: str = "") -> bytes:
    """Ignore rules for just these paths."""
    exact = (re.sub(r"[\\*?\[ ]", r"\\\g<0>", path).replace("\n", "?") for path in paths)
    return os.fsencode("".join(f"{sign}/{pattern}\n" for pattern in exact))


def still_ignored(
    git: PrivateGit, root: Path, commit: str, touched: Collection[str], new: Collection[str]
) -> set[str]:
    """Those `new` files that only show because the .gitignore files among `touched` lost rules."""
    edited = {path for path in touched if path.rpartition("/")[2] == ".gitignore"}
    if not edited or not new:
        return set()
    folders = {folder for path in new for folder in folders_of(path)}
    with tempfile.TemporaryDirectory(dir=git.folder) as scratch:
        for name in (".gitignore", *(f"{folder}/.gitignore" for folder in folders)):
            rules = read_inside(root, name, _MAX_IGNORE_BYTES) or b""
            if name in edited:
                before = git.attempt("cat-file", "blob", f"{commit}:{name}").stdout
                rules = rules_in_force(before, rules)
            if rules:
                write_inside(Path(scratch), name, rules)
        done = git.attempt(
            *("-C", scratch, "check-ignore", "--no-index", "-z", "--stdin"),
            stdin=join_nul(f"./{path}" for path in new),  # or a leading colon would be magic
            GIT_WORK_TREE=scratch,
        )
    return {path.removeprefix("./") for path in split_nul(os.fsdecode(done.stdout))}


def rules_in_force(before: bytes, after: bytes) -> bytes:
    """Accept an edit of .gitignore that keeps most rules. After a rewrite, keep the old too."""
    old, new = _rules(before), _rules(after)
    if 2 * len(old & new) > len(old):
        return after
    return before + b"\n" + after


def _rules(text: bytes) -> set[bytes]:
    lines = (line.strip() for line in text.removeprefix(b"\xef\xbb\xbf").splitlines())
    return {line for line in lines if line and not line.startswith(b"#")}
