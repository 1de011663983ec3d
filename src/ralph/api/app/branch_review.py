"""What the app's review shows: the work that a merge would bring, whole and task by task."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ralph.api.app.criteria import BackedCriterion, backed_criteria
from ralph.api.app.loop_files import Conflict
from ralph.api.app.overview import WatchedLoop
from ralph.api.behind import behind
from ralph.api.history import branch_of, commits_of
from ralph.api.status import plan_of
from ralph.core import events as e
from ralph.core.proof import PROOF_LEVELS, Proof
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import one_line
from ralph.errors import RalphError
from ralph.repo import Commits
from ralph.repo.fast_forward import current_branch
from ralph.repo.merging import merge_of
from ralph.store.loops import Loop
from ralph.system.git import git, git_bytes


@dataclass(frozen=True)
class CommitRange:
    base: str
    commit: str
    title: str = ""


@dataclass(frozen=True)
class TaskChanges:
    task: e.TaskRef
    done: bool
    proof: Proof | None
    description: str
    criteria: list[BackedCriterion]
    summary: str  # the agent's own account of its last landing, unchecked
    ranges: list[CommitRange]  # several if it was revised, or other work landed in between
    revisions: list[e.RevisionAsked]


@dataclass(frozen=True)
class BranchReview:
    branch: str
    into: str
    whole: CommitRange | None  # None: there is nothing to merge
    tasks: list[TaskChanges]  # the weakest proof first
    others: list[CommitRange]  # commits that no task made


@dataclass(frozen=True)
class Shown:
    """The parts of a review that settle what a merge brings."""

    into: str
    whole: CommitRange | None


@dataclass(frozen=True)
class Mergeability:
    behind: int  # commits of the checked-out branch that the loop's lacks
    conflicts: tuple[str, ...]
    sync_with: str | None  # the branch that the loop started from, if a sync would bring anything


def mergeability_of(one: WatchedLoop) -> Mergeability:
    commits, lag = commits_of(one.loop), behind(one.loop, one.state)
    head, sync_with = commits.checkout.head(), lag.target if lag else None
    if lag and lag.commit == head:
        return Mergeability(lag.commits, lag.conflicts, sync_with)
    # A merge goes into the checked-out branch, which may not be the one that the loop started from.
    tip = branch_of(one.loop, one.state).tip()
    lacking = int(git(one.loop.root, "rev-list", "--count", f"{tip}..{head or tip}", "--"))
    conflicts = merge_of(commits, tip, head).conflicts if head and lacking else ()
    return Mergeability(lacking, conflicts, sync_with)


def review_of(one: WatchedLoop) -> BranchReview:
    commits = commits_of(one.loop)
    into = current_branch(commits.checkout) or "HEAD"
    with one.lock:
        state, events = one.state, list(one.events)
    if not (state.run.start and (branch := branch_of(one.loop, state)).unmerged()):
        return BranchReview(one.status.branch, into, None, [], [])
    tip, head = branch.tip(), commits.checkout.head()
    base = (head and commits.merge_base(head, tip)) or commits.empty_tree()
    unmerged = _unmerged_commits(commits, tip, head)
    landings, undone = _landings(events)
    revisions = [event for event in events if isinstance(event, e.RevisionAsked)]
    with one.lock:
        planned = _planned(one.loop, state)
        tasks = [
            _work(state, planned.get(task.key), ends, [r for r in revisions if r.task == task])
            for task, own in landings.items()
            if (ends := [end for end in own if end.commit in unmerged])
        ]
    known = undone | {end.commit for own in landings.values() for end in own}
    others = [made for commit, made in unmerged.items() if made and commit not in known]
    tasks.sort(key=_weakness, reverse=True)
    return BranchReview(branch.name, into, CommitRange(base, tip), tasks, others)


def check_as_shown(one: WatchedLoop, shown: Shown) -> None:
    now = review_of(one.refresh())
    if now.into != shown.into:
        raise Conflict(f"Nothing was merged: {now.into} is checked out now, not {shown.into}.")
    if now.whole != shown.whole:
        raise Conflict("Nothing was merged: the work has changed since it was shown. Look again.")


def _unmerged_commits(
    commits: Commits, tip: str, head: str | None
) -> dict[str, CommitRange | None]:
    """Oldest first, each with its own change. A merge has none."""
    options = "--reverse", "--format=%P%x00%s", "--encoding=UTF-8"
    beyond = [f"^{head}"] if head else []
    listed = git_bytes(commits.checkout.root, "rev-list", *options, tip, *beyond, "--")
    lines, found = listed.decode(errors="replace").split("\n"), dict[str, CommitRange | None]()
    for header, facts in zip(lines[::2], lines[1::2], strict=False):
        commit, (parents, subject) = header.split()[1], facts.split("\0", 1)
        made = CommitRange(parents or commits.empty_tree(), commit, one_line(subject))
        found[commit] = None if " " in parents else made
    return found


def _landings(
    events: Sequence[e.Event],
) -> tuple[dict[e.TaskRef, list[e.IterationEnded]], set[str | None]]:
    """Each task's landings that stand, and the commits that were undone or that undid them."""
    landings: dict[e.TaskRef, list[e.IterationEnded]] = {}
    undone: set[str | None] = set()
    for event in events:
        if isinstance(event, e.IterationEnded) and event.result == "landed":
            landings.setdefault(event.task, []).append(event)
        elif isinstance(event, e.TaskReopened) and event.revert:
            undone |= {event.revert, *(end.commit for end in landings.pop(event.task, []))}
    return landings, undone


def _planned(loop: Loop, state: State) -> dict[str, Task]:
    with suppress(RalphError):  # the work can be reviewed while the plan is broken
        return {task.key: task for task in plan_of(loop, state)[0].tasks}
    return {}


def _ranges(ends: list[e.IterationEnded], revisions: list[e.RevisionAsked]) -> list[CommitRange]:
    """Landings that follow one another are joined, but a revision is shown apart."""
    ranges: list[CommitRange] = []
    revised = {revision.landed[-1] for revision in revisions if revision.landed}
    for before, end in zip([None, *ends], ends, strict=False):
        base, commit = end.base or "", end.commit or ""
        if before and before.commit in revised:
            ranges.append(CommitRange(base, commit, f"Revised from iteration {end.iteration}"))
        elif before and before.commit == base:
            ranges[-1] = replace(ranges[-1], commit=commit)
        else:
            ranges.append(CommitRange(base, commit, f"From iteration {end.iteration}"))
    return ranges


def _work(
    state: State, task: Task | None, ends: list[e.IterationEnded], revisions: list[e.RevisionAsked]
) -> TaskChanges:
    ref = e.TaskRef.to(task) if task else ends[-1].task
    done = task.status == "done" if task else ref.key in state.done
    proof = state.proofs.get(ref.key) if done else None
    return TaskChanges(
        task=ref,
        done=done,
        proof=proof,
        description=task.description if task else "",
        criteria=backed_criteria(task.criteria if task else (), proof, done),
        summary=ends[-1].summary,
        ranges=_ranges(ends, revisions),
        revisions=revisions,
    )


def _weakness(work: TaskChanges) -> int:
    return PROOF_LEVELS.index(work.proof.level) if work.proof else len(PROOF_LEVELS)
