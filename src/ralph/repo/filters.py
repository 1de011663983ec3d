"""Finds the files that a commit would store without a filter that the user requires.

Workspaces run no filter, so what an agent writes under git-crypt would be committed in the clear.
"""

import os
import posixpath
import re
from collections.abc import Mapping, Sequence

from ralph.repo.checkout import is_required_filter
from ralph.repo.commits import Commits
from ralph.repo.git_output import FILE, PROGRAM, Change, folders_of, join_nul, split_nul
from ralph.system.git import git, try_git

_ATTRIBUTES = ".gitattributes"


def unfiltered_files(commits: Commits, tip: str, candidate: str) -> dict[str, str]:
    """The files that the candidate stores unfiltered or takes out of a filter, each with that."""
    changes, settings = commits.changes(tip, candidate), commits.users_settings
    if not _may_have_required_filter(commits, (tip, candidate), changes):
        return {}

    def required(filters: Mapping[str, str]) -> dict[str, str]:
        return {path: name for path, name in filters.items() if is_required_filter(name, settings)}

    paths = [change.path for change in changes]
    if any(posixpath.basename(path) == _ATTRIBUTES for path in paths):
        paths += commits.paths(candidate)
    before, after = (required(commits.filters(each, paths)) for each in (tip, candidate))
    users = required(_filters_in_checkout(commits, [change.path for change in changes]))
    removed = {change.path for change in changes if change.status == "removed"}
    found = {p: name for p, name in before.items() if after.get(p) != name and p not in removed}
    filters = before | after | users
    # Moving a file within a filter's folder keeps what the filter made of it.
    stored = {(before[change.path], change.was[7:]) for change in changes if change.path in before}
    gone = {c.was[7:]: c.path for c in changes if c.path in removed and c.path in before}
    for change in changes:
        # Moved out of the folder, it would stay encrypted in the user's checkout.
        source = gone.get(change.blob[7:]) if change.path not in filters else None
        if source and commits.read(candidate, change.path):
            found |= dict.fromkeys((source, change.path), before[source])
        if (name := filters.get(change.path)) and change.blob[:6] in (FILE, PROGRAM):
            runnable = change.path in users and f"filter.{name}.required" in settings
            if (name, change.blob[7:]) not in stored and not (
                runnable and _filter_leaves_it(commits, candidate, change)
            ):
                found[change.path] = name
    return found


def _may_have_required_filter(
    commits: Commits, sides: Sequence[str], changes: Sequence[Change]
) -> bool:
    """Decide without starting git, since few repositories have one."""
    settings = commits.users_settings
    names = {key[7:].rpartition(".")[0] for key in settings if key.startswith("filter.")}
    for folder in {"", *(folder for change in changes for folder in folders_of(change.path))}:
        for side in sides:
            rules = commits.read(side, posixpath.join(folder, _ATTRIBUTES)) or b""
            names.update(re.findall(r"\sfilter=(\S+)", os.fsdecode(rules)))
    return any(is_required_filter(name, settings) for name in names)


def _filters_in_checkout(commits: Commits, paths: Sequence[str]) -> dict[str, str]:
    """These also count the user's rules from outside the tree."""
    args = ("check-attr", "-z", "--stdin", "filter")
    fields = split_nul(git(commits.checkout.root, *args, stdin=join_nul(paths)))
    return dict(zip(fields[::3], fields[2::3], strict=True))


def _filter_leaves_it(commits: Commits, candidate: str, change: Change) -> bool:
    """Whether `git add` would store just this, as it would a notebook that has no output.

    The filter runs in the checkout, so none of the candidate's code does.
    """
    if (data := commits.read(candidate, change.path)) is None:
        return False
    args = ("hash-object", "--stdin", f"--path={change.path}")
    said = try_git(commits.checkout.root, *args, stdin=data).stdout
    return said.strip() == change.blob[7:].encode()
