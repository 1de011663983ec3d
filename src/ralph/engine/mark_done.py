"""Marks tasks done in the plan, once the journal has them as done."""

from collections import Counter
from collections.abc import Sequence

from ralph.core import events as e
from ralph.core.scheduling import with_done_tasks
from ralph.engine.run import Run
from ralph.errors import BadInput


def mark_done_tasks(run: Run) -> None:
    """Mark in the plan each task that the journal has as done and the plan doesn't yet."""
    source, plan = run.inputs.source, run.inputs.plan
    if source.sync(run):
        plan = source.read()
    done = list(run.state.unticked.values())
    done += _follow_moves(run, done)
    run.update_plan(with_done_tasks(plan, run.state))
    for ref in done:
        task = next((task for task in plan.tasks if task.key == ref.key), None)
        try:
            if not task or source.mark_done(plan, task, run):
                run.record(e.Ticked(ref))
        except BadInput as problem:
            run.record(e.Notice(f"{ref.id} will be ticked later: {problem}", warning=True))


def _follow_moves(run: Run, done: Sequence[e.TaskRef]) -> list[e.TaskRef]:
    """Find done tasks whose id, being only a position, shifted when another was inserted."""
    tasks = run.inputs.plan.tasks
    titles = Counter(task.title for task in tasks)
    run.shared_titles.update(title for title, times in titles.items() if times > 1)
    was = {ref.title: ref.id for ref in done if ref.key in run.state.run.done and ref.id.isdigit()}
    moved = [
        e.TaskRef.to(task)
        for place, task in enumerate(tasks, 1)
        if was.get(task.title, task.id) != task.id == str(place)
        and task.status == "open"
        and task.title not in run.shared_titles
    ]
    for ref in moved:
        run.record(e.TaskDone(ref, f"it was done as task {was[ref.title]}"))
    return moved
