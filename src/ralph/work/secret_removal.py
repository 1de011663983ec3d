"""Takes the secrets that an agent was given out of the files that it left."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache, partial

from ralph.core.text import join_some
from ralph.repo.git_output import split_nul
from ralph.repo.snapshot import MAX_FILE_MB, Snapshot
from ralph.system.files import read_inside, write_inside
from ralph.system.git import git, try_git
from ralph.system.masking import MASK
from ralph.work.workspace import Workspace


def snapshot_without_secrets(
    workspace: Workspace, commit: str, frozen: Sequence[str], skip: Sequence[str]
) -> Snapshot:
    """Take a snapshot in which each secret is masked. The judge refuses work that has a mask."""
    snapshot, secrets, root = (
        workspace.files.snapshot(frozen, skip),
        workspace.secrets,
        workspace.path,
    )
    if not secrets.values:
        return snapshot
    args = ("diff-tree", "-r", "-z", "--name-only", "--diff-filter=d", commit, snapshot.tree)
    masked = []
    is_committed = cache(partial(_is_committed, workspace, commit))
    for name in split_nul(git(workspace.checkout.root, *args)):
        link = (root / name).is_symlink()
        data = os.fsencode(os.readlink(root / name)) if link else None
        data = data or read_inside(root, name, MAX_FILE_MB << 20) or b""
        found = [value for value in secrets.values if value in data or value in os.fsencode(name)]
        if not (found := [value for value in found if not is_committed(value)]):
            continue
        new_name = os.fsdecode(secrets.mask(os.fsencode(name), found))
        mode, text = (root / name).lstat().st_mode, secrets.mask(data, found)
        (root / name).unlink()
        # In a binary file, or in a name, the judge wouldn't see the mask.
        write_inside(root, new_name, MASK.encode() if b"\0" in text or new_name != name else text)
        (root / new_name).chmod(0o644 if link else mode & 0o777)
        masked.append(new_name)
    if not masked:
        return snapshot
    snapshot = workspace.files.snapshot(frozen, skip)
    warning = f"A secret that the agent was given was removed from {join_some(masked)}."
    return replace(snapshot, warnings=(*map(secrets.mask_text, snapshot.warnings), warning))


def _is_committed(workspace: Workspace, commit: str, value: bytes) -> bool:
    """A value that the repository already has, such as an example key, is no secret."""
    found = try_git(workspace.checkout.root, "grep", "-qF", "-f", "-", commit, stdin=value + b"\n")
    return found.returncode == 0
