"""A person's changes to a loop's plan. All are safe while the loop runs."""

from collections.abc import Sequence
from dataclasses import replace

from ralph import plans
from ralph.api.status import plan_of
from ralph.core import events as e
from ralph.core.scheduling import GOAL
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.core.text import join_some, one_line
from ralph.errors import BadInput
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.trackers.address import is_address, is_tracked
from ralph.trackers.issue_list import mark_open


def add_task(
    loop: Loop,
    title: str,
    *,
    description: str = "",
    criteria: Sequence[str] = (),
    depends_on: Sequence[str] = (),
    check: str | None = None,
    for_person: bool = False,
) -> Task:
    """Put a task behind all the others, and return it as the plan now has it."""
    plan = written_plan(loop, Journal(loop).state)
    needs = tuple(task_named(plan, id).id for id in depends_on)
    check = (check or "").strip() or None
    task = Task("", title, description, tuple(criteria), depends_on=needs, check=check)
    return plans.add(plan, replace(task, for_person=for_person))


def finish_task(loop: Loop, id: str) -> Task:
    """Mark a task done on a person's word, whatever it was waiting for."""
    journal = Journal(loop)
    plan = _plan_of_tasks(loop, journal.state)
    task = task_named(plan, id)
    if is_tracked(plan):  # the next run or merge ticks it, with a commit that closes the issue
        if task.status != "done":
            journal.record(e.TaskDone(e.TaskRef.to(task), "a person marked it done"))
        return replace(task, status="done")
    plans.mark(plan, task, True)
    if task.status != "done" or task.key in journal.state.parked:
        # The runner ticks it once more, so that it never acts on an older reading of the plan.
        events: list[e.Event] = [e.TaskDone(e.TaskRef.to(task), "a person marked it done")]
        journal.record(*events, *([] if loop.running() else [e.Ticked(e.TaskRef.to(task))]))
    return replace(task, status="done")


def reopen_task(loop: Loop, id: str) -> Task:
    """Open a task again, with its attempts forgotten. Work that landed for it stays."""
    journal = Journal(loop)
    plan = _plan_of_tasks(loop, journal.state)
    task = task_named(plan, id)
    if is_tracked(plan):
        return _reopen_issue(journal, plan, task)
    journal.record(e.TaskReopened(e.TaskRef.to(task)))  # first, or a tick still owed would undo it
    plans.mark(plan, task, False)
    reopened = plans.load(plan.path, plan.root).task(task.id)
    if reopened and reopened.status == "skipped":
        raise BadInput(
            f"{plan.path}: {task.id} is skipped because of the heading above it. "
            "Move it out of that section."
        )
    return replace(task, status="open")


def _reopen_issue(journal: Journal, plan: Plan, task: Task) -> Task:
    journal.record(e.TaskReopened(e.TaskRef.to(task)))
    if not mark_open(journal.loop, str(plan.path), task.id):
        raise BadInput(
            f"{task.id} was closed or outside the filter when {plan.path} was last read. "
            "Reopen it there too."
        )
    return replace(task, status="open")


def refuse_tracker(tasks: object) -> None:
    if is_address(tasks):
        raise BadInput(
            f"The plan is the issues of {one_line(str(tasks).partition('?')[0])}, and Ralph "
            "writes no issues. Add them there."
        )


def written_plan(loop: Loop, state: State) -> Plan:
    """A plan that tasks can be added to."""
    plan = _plan_of_tasks(loop, state)
    refuse_tracker(plan.path)
    return plan


def _plan_of_tasks(loop: Loop, state: State) -> Plan:
    plan, _ = plan_of(loop, state)
    if plan.format == GOAL:
        raise BadInput(
            f"The loop {loop.name} has a goal, not tasks. Tell it more with `ralph steer`, "
            "or make a loop with a plan: `ralph init NAME`."
        )
    return plan


def task_named(plan: Plan, id: str) -> Task:
    alike = [task for task in plan.tasks if task.id.casefold() == id.strip().casefold()]
    if task := plan.task(id) or (alike[0] if len(alike) == 1 else None):
        return task
    ids = join_some([task.id for task in plan.tasks], 10)
    raise BadInput(f"There is no task {one_line(id, 60)!r}. The plan has: {ids}.")
