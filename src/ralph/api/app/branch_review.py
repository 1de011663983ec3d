"""What the app's review shows: the work that a merge would bring, whole and task by task."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

from ralph.api.app.overview import WatchedLoop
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
from ralph.store.loops import Loop
from ralph.system.git import git_bytes


@dataclass(frozen=True)
class CommitRange:
    base: str
    commit: str
    title: str = ""


@dataclass(frozen=True)
class TaskWork:
    task: e.TaskRef
    done: bool
    proof: Proof | None
    description: str
    criteria: tuple[str, ...]
    summary: str  # the agent's own account of its last landing, unchecked
    ranges: list[CommitRange]  # several if other work landed in between


@dataclass(frozen=True)
class BranchReview:
    branch: str
    into: str
    whole: CommitRange | None  # None: there is nothing to merge
    tasks: list[TaskWork]  # the weakest proof first
    others: list[CommitRange]  # commits that no task made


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
    with one.lock:
        planned = _planned(one.loop, state)
        tasks = [
            _work(state, planned.get(task.key), ends)
            for task, own in landings.items()
            if (ends := [end for end in own if end.commit in unmerged])
        ]
    known = undone | {end.commit for own in landings.values() for end in own}
    others = [made for commit, made in unmerged.items() if made and commit not in known]
    tasks.sort(key=_weakness, reverse=True)
    return BranchReview(branch.name, into, CommitRange(base, tip), tasks, others)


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


def _work(state: State, task: Task | None, ends: list[e.IterationEnded]) -> TaskWork:
    ranges: list[CommitRange] = []
    for end in ends:
        if ranges and ranges[-1].commit == end.base:
            title = f"{ranges[-1].title.replace('Iteration ', 'Iterations ')}, {end.iteration}"
            ranges[-1] = replace(ranges[-1], commit=end.commit or "", title=title)
        else:
            ranges.append(
                CommitRange(end.base or "", end.commit or "", f"Iteration {end.iteration}")
            )
    ref = e.TaskRef.to(task) if task else ends[-1].task
    return TaskWork(
        task=ref,
        done=task.status == "done" if task else ref.key in state.done,
        proof=state.proofs.get(ref.key),
        description=task.description if task else "",
        criteria=task.criteria if task else (),
        summary=ends[-1].summary,
        ranges=ranges,
    )


def _weakness(work: TaskWork) -> int:
    return PROOF_LEVELS.index(work.proof.level) if work.proof else len(PROOF_LEVELS)
