"""A person's changes to a loop's plan. All are safe while the loop runs."""

from collections.abc import Sequence
from dataclasses import replace

from ralph.api.status import plan_of
from ralph.core import events as e
from ralph.core.scheduling import GOAL
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.core.text import join_some, one_line
from ralph.errors import BadInput
from ralph.plans.source import PlanSource
from ralph.store.journal import Journal
from ralph.store.loops import Loop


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
    plan, source = plan_of(loop, Journal(loop).state)
    if source.why_read_only:
        raise BadInput(source.why_read_only)
    needs = tuple(task_named(plan, id).id for id in depends_on)
    check = (check or "").strip() or None
    task = Task("", title, description, tuple(criteria), depends_on=needs, check=check)
    return source.add(plan, [replace(task, for_person=for_person)])[0]


def finish_task(loop: Loop, id: str) -> Task:
    """Mark a task done on a person's word, whatever it was waiting for."""
    journal = Journal(loop)
    plan, source = _plan_of_tasks(loop, journal.state)
    task = task_named(plan, id)
    marked, ref = source.mark_done(plan, task), e.TaskRef.to(task)
    if task.status != "done" or task.key in journal.state.parked:
        # A running loop marks it once more, so that it never acts on an older reading of the plan.
        ticked = [e.Ticked(ref)] if marked and not loop.running() else []
        journal.record(e.TaskDone(ref, "a person marked it done"), *ticked)
    return replace(task, status="done")


def reopen_task(loop: Loop, id: str) -> Task:
    """Open a task again and forget its attempts. Work that landed for it stays."""
    journal = Journal(loop)
    plan, source = _plan_of_tasks(loop, journal.state)
    task = task_named(plan, id)
    # Recorded first, or a running loop could mark the task done again in between.
    journal.record(e.TaskReopened(e.TaskRef.to(task)))
    if why_still_closed := source.reopen(plan, task):
        raise BadInput(why_still_closed)
    return replace(task, status="open")


def _plan_of_tasks(loop: Loop, state: State) -> tuple[Plan, PlanSource]:
    plan, source = plan_of(loop, state)
    if plan.format == GOAL:
        raise BadInput(source.why_read_only)
    return plan, source


def task_named(plan: Plan, id: str) -> Task:
    alike = [task for task in plan.tasks if task.id.casefold() == id.strip().casefold()]
    if task := plan.task(id) or (alike[0] if len(alike) == 1 else None):
        return task
    ids = join_some([task.id for task in plan.tasks], 10)
    raise BadInput(f"There is no task {one_line(id, 60)!r}. The plan has: {ids}.")
