"""The loop's branch: choosing it, knowing that it is ours, and moving it.

Before a branch is made, a record is written at refs/ralph/<loop>/owns/<wish>/<branch>, where
<wish> stands for the name that was asked for. It points at the commit that the branch started
from. Git deletes a reflog with its branch, so the reflog tells ours from a namesake made later.
"""

import hashlib
import itertools
import re
from collections.abc import Collection, Iterator
from pathlib import Path
from urllib.parse import unquote

from ralph.errors import CannotWork
from ralph.repo.checkout import Checkout
from ralph.repo.commits import Commits
from ralph.repo.refs import (
    HEADS,
    LOOPS,
    MARK,
    branches_in_use,
    escaped,
    list_refs,
    loop_refs,
    place_of_use,
    read_ref,
    update_refs,
)
from ralph.system.git import git, try_git

_START = "start from "
_MOVES = ("commit:", "commit (amend)", "commit (merge)", "merge", "rebase", "cherry-pick", "revert")
_MAX_SQUASHES_TRIED = 20


class Branch:
    def __init__(self, commits: Commits, loop: str, name: str, record: str) -> None:
        self.name = name
        self.warnings: tuple[str, ...] = ()
        self.restarted = False
        self._commits = commits
        self._checkout = commits.checkout
        self._loop = loop
        self._ref = HEADS + name
        self._record = record
        self._would_start: str | None = None

    @classmethod
    def open(
        cls, commits: Commits, loop: str, wanted: str | None, *, create: bool = True
    ) -> "Branch":
        """The loop's branch, made or started again as needed. Without `create`, no ref changes."""
        checkout = commits.checkout
        asked = wanted or f"ralph/{loop}"
        wish = hashlib.sha256(ascii(wanted).encode()).hexdigest()[:12] if wanted else "default"
        records = f"{loop_refs(checkout, loop)}owns/{wish}/"
        owned = _owned(checkout, loop)
        taken = {ref.removeprefix(HEADS) for ref in list_refs(checkout, HEADS)}
        taken |= branches_in_use(checkout).keys()
        recorded = (name for name in owned if records + escaped(name) in owned[name])
        names = _names(asked, loop)
        usable = (n for n in names if n in owned or not _why_name_unusable(checkout, n, taken))
        name = next(itertools.chain(recorded, usable))
        branch = cls(commits, loop, name, records + escaped(name))
        if name != asked:
            why = _why_name_unusable(checkout, asked, taken) or "wasn't free when this loop began"
            branch.warnings = (f"The branch {asked} {why}, so work lands on {name}.",)
        if name in owned:
            branch._resume(owned[name], create)
        else:
            branch._begin(create)
        return branch

    def tip(self) -> str:
        if tip := self._would_start or self._read(self._ref):
            return tip
        raise CannotWork(
            f"The branch {self.name} was deleted. Run the loop again to start it from HEAD."
        )

    def checked_out_at(self) -> Path | None:
        return place_of_use(self._checkout, self.name)

    def land(self, old: str, new: str) -> bool:
        """Move the tip from `old` to `new`. False if it isn't at `old`, or is checked out."""
        if self.checked_out_at():
            return False
        try:
            update_refs(self._checkout, [("update", self._ref, new, old)], "land")
        except CannotWork:
            if self.tip() == old:
                raise
            return False
        return True

    def unmerged(self) -> bool:
        """Whether it holds work that HEAD lacks."""
        if self._would_start:
            return False
        tip = self.tip()
        return tip != self._read(self._record) and not self._merged_into(tip, self._checkout.head())

    def holds(self, commit: str) -> bool:
        """Whether the tip has that commit's work, as it is or squashed."""
        return self._commits.exists(commit) and self._merged_into(commit, self.tip())

    def started_from(self) -> str | None:
        """The branch that this one started from, or if that is gone, the one checked out."""
        names = (name for name in (self._start_name(), self._head_name()) if name)
        found = next((name for name in names if name != self._ref and self._read(name)), None)
        return found and found.removeprefix(HEADS)

    def _start_name(self) -> str | None:
        starts = (e for e in _reflog(self._checkout, self.name) if e.startswith(MARK + "start"))
        return next((entry.removeprefix(MARK + _START) for entry in starts), None)

    def _read(self, ref: str) -> str | None:
        return read_ref(self._checkout, ref)

    def _head_name(self) -> str:
        on = try_git(self._checkout.root, "symbolic-ref", "-q", "HEAD").stdout
        return on.decode(errors="replace").strip()

    def _begin(self, create: bool) -> None:
        commits = self._commits
        start = self._checkout.head() or commits.commit(
            commits.empty_tree(), [], "Start with an empty tree", sign=create
        )
        if not create:
            self._would_start = start
            return
        stale = list_refs(self._checkout, f"{LOOPS}*/owns/*/{escaped(self.name)}")
        drop = [("delete", ref, "") for ref in stale if ref != self._record]
        update_refs(self._checkout, [*drop, ("update", self._record, start, "")])
        update_refs(self._checkout, [("create", self._ref, start)], _START + self._head_name())

    def _resume(self, records: dict[str, str], create: bool) -> None:
        tip, head = self.tip(), self._checkout.head()
        start = records.get(self._record) or next(iter(records.values()))
        if create and self._record not in records:
            update_refs(self._checkout, [("update", self._record, start, "")])
        if not head or head == tip == start or self.checked_out_at():
            return
        if tip != start and not self._merged_into(tip, head):
            return
        # A side branch or a detached HEAD may be thrown away. Work that only they have taken in
        # still counts as the loop's, or a later start from another branch would drop it.
        settled = tip == start or self._on_starting_branch()
        self.restarted = settled or head != tip
        if not create:
            self._would_start = head
            return
        if not self._commits.is_ancestor(tip, head):
            self._commits.keep(self._loop, f"earlier/{tip}", tip)
        move = [("update", self._ref, head, tip)]
        if settled:
            move += [("update", record, head, "") for record in {self._record, *records}]
        update_refs(self._checkout, move, _START + self._head_name() if settled else "follow HEAD")

    def _on_starting_branch(self) -> bool:
        """Whether HEAD is on the branch that this one started from."""
        return self._start_name() == self._head_name()

    def _merged_into(self, tip: str, head: str | None) -> bool:
        if head is None:
            return False
        commits = self._commits
        base = commits.merge_base(tip, head)
        if base == tip:
            return True
        if base == head:
            return commits.tree(tip) == commits.tree(head)
        ancestor = base or commits.empty_tree()
        merged = commits.merge(ancestor, head, tip)
        differing = merged.conflicts or [c.path for c in commits.changes(head, merged.tree or head)]
        if not differing or not base:
            return not differing
        # It may have been squashed into an earlier commit, and its files edited since.
        later = git(
            self._checkout.root,
            *("--literal-pathspecs", "rev-list", "--reverse", f"{base}..{head}"),
            *("--", differing[0]),
        ).split()[:_MAX_SQUASHES_TRIED]
        return any(commits.merge(base, at, tip).tree == commits.tree(at) for at in later)


def rename_loop(commits: Commits, old: str, new: str) -> None:
    """Move a loop's refs, and its branch if that is named after the loop and the name is free."""
    checkout = commits.checkout
    before, after = f"ralph/{old}", f"ralph/{new}"
    taken = {ref.removeprefix(HEADS) for ref in list_refs(checkout, HEADS)} - {before}
    follows = before in _owned(checkout, old) and not _why_name_unusable(checkout, after, taken)
    refs = list_refs(checkout, loop_refs(checkout, old))
    moved = {}
    for ref, commit in refs.items():
        name = ref.removeprefix(loop_refs(checkout, old))
        if follows and name.startswith("owns/") and name.endswith("/" + escaped(before)):
            name = name.removesuffix(escaped(before)) + escaped(after)
        moved[loop_refs(checkout, new) + name] = commit
    # In this order the branch has a record at every moment.
    update_refs(checkout, [("update", ref, commit, "") for ref, commit in moved.items()])
    if follows:
        git(checkout.root, "branch", "-m", before, after)
    update_refs(checkout, [("delete", ref, "") for ref in refs if ref not in moved])


def forget_loop(commits: Commits, loop: str) -> None:
    """Delete a loop's refs and the branches that it made, merged or not."""
    checkout = commits.checkout
    owned = _owned(checkout, loop)
    for name, folder in branches_in_use(checkout).items():
        if name in owned:
            raise CannotWork(f"{name} is checked out in {folder}. Switch to another branch there.")
    refs = [*(HEADS + name for name in owned), *list_refs(checkout, loop_refs(checkout, loop))]
    update_refs(checkout, [("delete", ref, "") for ref in refs])


def _owned(checkout: Checkout, loop: str) -> dict[str, dict[str, str]]:
    """The branches that this loop made and that still stand, each with its records."""
    recorded: dict[str, dict[str, str]] = {}
    for ref, start in list_refs(checkout, loop_refs(checkout, loop) + "owns/").items():
        recorded.setdefault(unquote(ref.rpartition("/")[2]), {})[ref] = start
    return {name: records for name, records in recorded.items() if _made_by_us(checkout, name)}


def _made_by_us(checkout: Checkout, name: str) -> bool:
    if try_git(checkout.root, "reflog", "exists", HEADS + name).returncode:
        return False
    entries = _reflog(checkout, name)
    # Once our entries have expired, what is left can't begin with the making of a branch.
    return not entries or any(e.startswith(MARK) for e in entries) or entries[-1].startswith(_MOVES)


def _reflog(checkout: Checkout, name: str) -> list[str]:
    """Newest first."""
    args = ("log", "-g", "--no-show-signature", "--format=%gs", HEADS + name, "--")
    return try_git(checkout.root, *args).stdout.decode(errors="replace").split("\n")[:-1]


def _names(asked: str, loop: str) -> Iterator[str]:
    safe = re.sub(r"[^\w-]+", "-", loop)[:60]
    yield from (asked, f"ralph/{safe}", f"ralph-{safe}")
    yield from (f"ralph-{safe}-{number}" for number in itertools.count(2))


def _why_name_unusable(checkout: Checkout, name: str, taken: Collection[str]) -> str | None:
    """Why no branch of this name can be made."""
    if (
        name in ("HEAD", "@")
        or name.startswith(("-", "refs/"))
        or not name.isprintable()
        or len(escaped(name).encode()) > 240
        or try_git(checkout.root, "check-ref-format", HEADS + name).returncode
    ):
        return "is not a name that git allows"
    if name in taken:
        return "wasn't made by this loop"
    mine = name.casefold() + "/"  # on macOS, names that differ only in case are one file
    for other in taken:
        theirs = other.casefold() + "/"
        if mine.startswith(theirs) or theirs.startswith(mine):
            return f"would clash with the branch {other}"
    return None
