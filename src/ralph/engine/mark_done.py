"""Marks tasks done in the plan, once the journal has them as done."""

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
    run.update_plan(with_done_tasks(plan, run.state))
    for ref in done:
        task = next((task for task in plan.tasks if task.key == ref.key), None)
        try:
            # One that has left a file may come back, as after a cut and paste.
            if source.mark_done(plan, task, run) if task else not plan.files:
                run.record(e.Ticked(ref))
        except BadInput as problem:
            run.record(e.Notice(f"{ref.id} will be ticked later: {problem}", warning=True))
