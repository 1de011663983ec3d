"""Routes that merge a loop's work, undo a task, and open a pull request. Each is a long action."""

import shlex

from fastapi import APIRouter

from ralph.api.app.long_actions import ActionEnding
from ralph.api.finishing.merge import MergeResult, merge
from ralph.api.finishing.pull_request import PullRequest, open_pull_request
from ralph.api.finishing.undo import Undone, undo
from ralph.app.action_routes import LongAction
from ralph.app.route_arguments import Switch, Text, TheLoop
from ralph.core.text import count, join_some

router = APIRouter(prefix="/loops/{id}", tags=["finishing"])


@router.post("/merge")
def merge_loop(one: TheLoop, long: LongAction) -> MergeResult:
    return long("merge", "Merging", lambda job: merge(one.loop, job.listen, job.interrupt), _merged)


def _merged(result: MergeResult) -> ActionEnding:
    path = shlex.quote(result.uncommitted or "")
    lists = {
        "Still red, and no worse than before": result.red,
        "Done tasks whose check now fails": result.broken_checks,
        "Left uncommitted, because a gate would get worse with them": result.held_back,
    }
    notes = [f"{words}: {join_some(names, 10)}." for words, names in lists.items() if names]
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
def undo_task(one: TheLoop, long: LongAction, task: Text) -> Undone:
    return long(
        "undo",
        f"Undoing task {task}",
        lambda job: undo(one.loop, task, job.listen, job.interrupt),
        lambda _: f"Task {task} is undone, and open again.",
        subject=task,
    )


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
