"""Reading and moving refs in the user's repository."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph.errors import CannotWork
from ralph.repo.checkout import Checkout
from ralph.repo.git_output import ID, join_nul
from ralph.system.git import GitFailed, git, try_git

HEADS = "refs/heads/"
LOOPS = "refs/ralph/"
MARK = "ralph: "  # begins each reflog entry of ours
_LOCK_WAIT_MS = 1500
_RETURNS_TO = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


def escaped(name: str) -> str:
    """Any text as one part of a ref's name; urllib's `unquote` undoes it."""
    unfit = r"[\x00-\x20\x7f~^:?*\[\\/%@]|^\.|\.(?=\.|$|lock$)"
    return re.sub(unfit, lambda found: f"%{ord(found[0]):02X}", name)


def loop_refs(checkout: Checkout, loop: str) -> str:
    """Worktrees share their refs, and each may have a loop of this name."""
    worktree = f"@{escaped(checkout.worktree)}" if checkout.worktree else ""
    return f"{LOOPS}{escaped(loop)}{worktree}/"


def list_refs(checkout: Checkout, *patterns: str) -> dict[str, str]:
    listed = git(checkout.root, "for-each-ref", "--format=%(refname) %(objectname)", *patterns)
    return dict(line.split(" ") for line in listed.split("\n") if line)


def read_ref(checkout: Checkout, ref: str) -> str | None:
    """Read a ref from its loose file if it has one, which spares a git process."""
    if ID.fullmatch(loose := _line(f"{checkout.git_dir}/{ref}")):
        return loose
    return list_refs(checkout, ref).get(ref)


def update_refs(checkout: Checkout, commands: Iterable[Sequence[str]], why: str = "keep") -> None:
    """Carry out all of these `update-ref --stdin` commands, or none."""
    fields = [field for verb, ref, *ids in commands for field in (f"{verb} {ref}", *ids)]
    logged = any(f" {HEADS}" in field for field in fields)
    args = (
        *("-c", f"core.filesRefLockTimeout={_LOCK_WAIT_MS}", "update-ref", "--no-deref"),
        *(["--create-reflog"] if logged else []),
        *("-m", MARK + why, "-z", "--stdin"),
    )
    done = try_git(checkout.root, *args, stdin=join_nul(fields))
    if lock := re.search(r"Unable to create '(.*\.lock)'", done.stderr.decode(errors="replace")):
        raise CannotWork(
            f"git's lock file {checkout.root / lock[1]} is in the way. If no other git command "
            "is running, one that was killed left it: delete it and try again."
        )
    if done.returncode:
        raise GitFailed(args, done)


def place_of_use(checkout: Checkout, branch: str) -> Path | None:
    """The worktree that uses the branch. git is asked unless its files plainly rule that out."""
    for own in _own_folders(checkout):
        head = _line(f"{own}/HEAD")
        if head.startswith(f"ref: {HEADS}"):
            alias = _line(f"{checkout.git_dir}/{head[5:]}").startswith("ref:")
            unclear = alias or head.endswith("/.invalid")  # as it reads with a reftable
        else:
            unclear = os.path.islink(f"{own}/HEAD") or not ID.fullmatch(head)
        named = (head, *(_line(f"{own}/{name}") for name in _RETURNS_TO))
        if unclear or any(line.endswith(branch) for line in named) or not branch.isascii():
            return branches_in_use(checkout).get(branch)
    return None


def branches_in_use(checkout: Checkout) -> dict[str, Path]:
    """Each branch that a worktree is on, or will go back to after a rebase or a bisection."""
    lines = git(checkout.root, "worktree", "list", "--porcelain").split("\n")
    main = folder = Path(lines[0].removeprefix("worktree "))
    in_use = {}
    for line in lines:
        key, _, value = line.partition(" ")
        if key == "worktree":
            folder = Path(value)
        elif key == "branch":
            in_use[value.removeprefix(HEADS)] = folder
    for own in _own_folders(checkout):
        for name in _RETURNS_TO:
            if branch := _line(own / name).removeprefix(HEADS):
                linked = _line(own / "gitdir")
                in_use[branch] = (own / linked).resolve().parent if linked else main
    return {branch: folder for branch, folder in in_use.items() if folder.exists()}


def _own_folders(checkout: Checkout) -> list[Path]:
    """Where each worktree keeps its HEAD."""
    return [checkout.git_dir, *checkout.git_dir.glob("worktrees/*")]


def _line(path: Path | str) -> str:
    try:
        with open(path, "rb", buffering=0) as file:
            return os.fsdecode(file.read()).removesuffix("\n")
    except OSError:
        return ""
