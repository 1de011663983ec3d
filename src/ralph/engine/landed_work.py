"""Tells the attempt at a revision what had landed for its task."""

from dataclasses import replace

from ralph.core.revisions import with_revisions
from ralph.core.tasks import Task
from ralph.core.text import fenced, head, join_some
from ralph.engine.run import Run

_DIFF_BYTES = 2000


def as_revised(run: Run, task: Task) -> Task:
    """The task with the changes that are asked of it, and the work that they are about."""
    with run.journal.lock:
        task, pending = with_revisions(task, run.state), run.state.revisions.get(task.key, [])
        landed = list(dict.fromkeys(commit for one in pending for commit in one.asked.landed))
    if not (commits := list(filter(run.commits.exists, landed))):
        return task
    paths = (change.path for one in commits for change in run.commits.changes(f"{one}^", one))
    diff = run.commits.diff(f"{commits[-1]}^", commits[-1])
    return replace(
        task,
        landed_before=(
            f"Its work landed as {join_some([commit[:8] for commit in commits], 10)}, in "
            f"{join_some(list(dict.fromkeys(paths)), 20)}. Later work may have changed those "
            f"files. The latest of these commits:\n{fenced(head(diff, _DIFF_BYTES))}"
        ),
    )
