"""The loop: choose, attempt, judge, land, and stop or go on."""

from collections.abc import Sequence

from ralph.core import events as e
from ralph.core.steps import next_step, parking
from ralph.core.tasks import Task
from ralph.core.text import head, plain
from ralph.core.units import count
from ralph.engine.attempts import Proposal, propose
from ralph.engine.calls import raise_if_hopeless
from ralph.engine.checks import done_already, with_checks_tried_again
from ralph.engine.gates import Gates
from ralph.engine.jobs import Jobs
from ralph.engine.landing import recover_pruned, wait_for_branch
from ralph.engine.nodes import settle_node
from ralph.engine.readers import pick
from ralph.engine.run import Run
from ralph.engine.settling import settle
from ralph.engine.ticking import tick
from ralph.system.git import GitFailed


def work_through(run: Run, gates: Gates) -> e.RunEnded:
    with Jobs(run, gates) as jobs:
        while True:
            busy = jobs.busy()
            run.before_step()
            step = look_ahead(run, gates, busy)
            if isinstance(step, e.RunEnded) and not busy:
                complete = step.outcome == "complete"
                return with_checks_tried_again(run, gates, step) if complete else step
            if isinstance(step, e.RunEnded) or not step:
                jobs.wait()
            elif run.branch.checked_out_at():
                wait_for_branch(run)  # and look again, since the plan may change meanwhile
            else:
                jobs.start(iterate, pick(run, step))


def look_ahead(run: Run, gates: Gates, busy: Sequence[Task] = ()) -> list[Task] | e.RunEnded:
    run.refresh()
    tick(run)
    plan, green = run.controls.plan, gates.all_green()
    counted = [task for task in plan.tasks if task.status != "skipped"]
    run.show(e.Progress(sum(task.status == "done" for task in counted), len(counted)))
    with run.journal.lock:
        return next_step(plan, run.settings, run.state, green, run.now(), busy)


def iterate(run: Run, gates: Gates, task: Task) -> None:
    """Do one iteration. If `git gc` prunes its objects meanwhile, make them again and go on."""
    try:
        _iterate(run, gates, task)
    except GitFailed as failure:
        if not failure.lacks_object:
            raise
        recover_pruned(run, task, failure)


def _iterate(run: Run, gates: Gates, task: Task) -> None:
    run.taken[task.key] = task
    if task.kind != "work":
        run.record(settle_node(run, gates, task))
        return
    if proof := done_already(run, gates, task):
        run.record(e.TaskDone(e.TaskRef.to(task), proof))
        return
    proposal = propose(run, gates, task)
    settle(run, gates, proposal)
    raise_if_hopeless(proposal.failure)
    if task.key not in run.state.run.done and task.key not in run.state.parked:
        if consequence := _consequence(run, gates, proposal):
            run.record(consequence)


def _consequence(run: Run, gates: Gates, proposal: Proposal) -> e.Event | None:
    """What an iteration means for a task that it didn't finish."""
    task, settings, promise = proposal.task, run.settings, proposal.promise
    if promise.kind in ("blocked", "question"):
        return e.TaskParked(e.TaskRef.to(task), promise.kind, head(plain(promise.text), 2000))
    idle = run.state.run.streaks[task.key].idle
    if settings.until_dry and settings.goal and idle >= settings.limits.dry_rounds:
        if gates.all_green():
            return e.TaskDone(e.TaskRef.to(task), f"{count(idle, 'attempt')} found nothing to do")
    return parking(task, settings, run.state)
