"""Routes that merge a loop's work, undo a task, and open a pull request. Each is a long action."""

import shlex
from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Body

from ralph.api.app.branch_review import Shown, check_as_shown
from ralph.api.app.long_actions import ActionEnding, ActionProgress
from ralph.api.finishing.merge import MergeResult, merge
from ralph.api.finishing.pull_request import PullRequest, open_pull_request
from ralph.api.finishing.sync import abort_sync, sync
from ralph.api.finishing.undo import Undone, undo
from ralph.app.action_routes import LongAction
from ralph.app.route_arguments import Switch, TheLoop
from ralph.app.task_routes import TheTask
from ralph.core.events import SyncTaskAdded, TaskRef
from ralph.core.text import count, join_some, show_task

router = APIRouter(prefix="/loops/{id}", tags=["finishing"])


@dataclass(frozen=True)
class SyncResult:
    target: str | None  # None if the loop's branch was up to date
    commits: int  # that were brought in
    obstacles: list[str]  # conflicts and new failures
    task: TaskRef | None = None  # the one that will settle those


@router.post("/merge")
def merge_loop(
    one: TheLoop, long: LongAction, shown: Annotated[Shown | None, Body(embed=True)] = None
) -> MergeResult:
    """412 if `shown` is given, and `review` would now answer otherwise."""

    def work(job: ActionProgress) -> MergeResult:
        if shown:
            check_as_shown(one, shown)
        return merge(one.loop, job.listen, job.interrupt)

    return long("merge", "Merging", work, _merged)


def _merged(result: MergeResult) -> ActionEnding:
    path = shlex.quote(result.uncommitted or "")
    lists = {
        "Still red, and no worse than before": result.red,
        "Done tasks whose check now fails": result.broken_checks,
        "Left uncommitted, because a gate would get worse with them": result.held_back,
    }
    notes = [f"{words}: {join_some(names, 10)}." for words, names in lists.items() if names]
    notes += filter(None, [result.only_claimed])
    if result.uncommitted:
        notes.append(
            "The plan has tasks or edits that git lacks. To commit them, with their marks:\n"
            f'`git add {path} && git commit -m "Record the plan" {path}`'
        )
    return ActionEnding(
        f"Merged {result.branch} into {result.into} ({count(result.files, 'file')})."
        if result.files
        else f"{result.branch} has no work that {result.into} lacks.",
        tuple(notes),
    )


@router.post("/undo")
def undo_task(one: TheLoop, long: LongAction, task: TheTask) -> Undone:
    return long(
        "undo",
        f"Undoing {show_task(task)}",
        lambda job: undo(one.loop, task, job.listen, job.interrupt),
        lambda _: f"{show_task(task, 'Task')} is undone, and open again.",
        subject=task,
    )


@router.post("/sync")
def sync_loop(one: TheLoop, long: LongAction) -> SyncResult:
    """Merge the branch that the loop started from into the loop's."""

    def work(job: ActionProgress) -> SyncResult:
        found = sync(one.loop, job.listen, job.interrupt)
        if isinstance(found, SyncTaskAdded):
            return SyncResult(found.target, 0, [*found.conflicts, *found.failures], found.task)
        return SyncResult(found.target, found.commits, []) if found else SyncResult(None, 0, [])

    return long("sync", "Syncing", work, _synced)


@router.delete("/sync")
def give_up_sync(one: TheLoop) -> None:
    """Drop the merge that waits for an agent. The branch stays as it is."""
    abort_sync(one.loop)


def _synced(result: SyncResult) -> ActionEnding:
    if result.task:
        note = f"In the way: {join_some(result.obstacles, 10)}. Run the loop to have that settled."
        text = f"Merging {result.target} takes an agent, so it is the next task."
        return ActionEnding(text, (note,))
    if not result.target:
        return ActionEnding("The loop's branch is up to date already.")
    return ActionEnding(f"Brought in {count(result.commits, 'commit')} from {result.target}.")


@router.post("/pull-request")
def pull_request(one: TheLoop, long: LongAction, draft: Switch = False) -> PullRequest:
    """Push the loop's branch, and open or update its pull request."""
    return long(
        "pr",
        "Opening the pull request",
        lambda _: open_pull_request(one.loop, draft=draft),
        lambda made: ActionEnding(
            f"{'Opened' if made.created else 'Updated'} the pull request.", link=made.url
        ),
        can_cancel=False,
    )
