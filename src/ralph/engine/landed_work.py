"""Tells the attempt at a revision what had landed for its task."""

from dataclasses import replace

from ralph.core.revisions import with_revisions
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import fenced, head, join_some
from ralph.repo import Commits

_DIFF_BYTES = 2000


def as_revised(task: Task, state: State, repository: Commits) -> Task:
    """The task with the changes that are asked of it, and the work that they are about."""
    task, pending = with_revisions(task, state), state.revisions.get(task.key, ())
    landed = dict.fromkeys(commit for one in pending for commit in one.asked.landed)
    if not (commits := list(filter(repository.exists, landed))):
        return task
    paths = (change.path for one in commits for change in repository.changes(f"{one}^", one))
    diff = repository.diff(f"{commits[-1]}^", commits[-1])
    return replace(
        task,
        landed_before=(
            f"Its work landed as {join_some([commit[:8] for commit in commits], 10)}, in "
            f"{join_some(list(dict.fromkeys(paths)), 20)}. Later work may have changed those "
            f"files. The latest of these commits:\n{fenced(head(diff, _DIFF_BYTES))}"
        ),
    )
