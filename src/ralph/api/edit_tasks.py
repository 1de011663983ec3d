"""A person's changes to a loop's plan. All are safe while the loop runs."""

from collections.abc import Sequence
from dataclasses import replace

from ralph import plans
from ralph.api.starting.example import drop_example, untouched_example
from ralph.api.status import plan_of
from ralph.core import events as e
from ralph.core.scheduling import GOAL
from ralph.core.state import State
from ralph.core.tasks import Plan, Task, rank
from ralph.core.text import join_some, one_line
from ralph.errors import BadInput
from ralph.plans.documents import NoTasks
from ralph.plans.identity import Matching
from ralph.plans.source import FileSource, PlanSource
from ralph.plans.writing import no_dependencies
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
    try:
        plan, source = plan_of(loop, Journal(loop).state)
    except NoTasks as empty:
        plan, source = empty.plan, FileSource(loop, empty.plan.address)
    if source.why_read_only:
        raise BadInput(source.why_read_only)
    needs = tuple(task_named(plan, id).id for id in depends_on)
    if needs and plan.sequence:
        raise no_dependencies(plan)
    check = (check or "").strip() or None
    task = Task("", title, description, tuple(criteria), depends_on=needs, check=check)
    added = source.add(plan, [replace(task, for_person=for_person)])[0]
    # While a run may be working on the example, it stays.
    if not loop.running() and (example := untouched_example(plan := source.read())):
        drop_example(plan, example)
    return added


def edit_task(
    loop: Loop,
    id: str,
    *,
    title: str | None = None,
    description: str | None = None,
    criteria: Sequence[str] | None = None,
    depends_on: Sequence[str] | None = None,
    check: str | None = None,
) -> Task:
    """Replace the given parts of a task. An empty value removes that part."""
    plan, task = _in_a_file(loop, id)
    changes: dict[str, object] = {"title": title, "description": description}
    changes = {name: value for name, value in changes.items() if value is not None}
    if criteria is not None:
        changes["criteria"] = tuple(criteria)
    if depends_on is not None:
        changes["depends_on"] = tuple(task_named(plan, other).id for other in depends_on if other)
    if check is not None:
        changes["check"] = check.strip() or None
    if not changes:
        raise BadInput(
            "Say what to change: --title, --description, --criterion, --check or --after."
        )
    edited, journal = plans.edit(plan, task, changes), Journal(loop)
    if task.key in journal.state.seen:  # however much it has changed, it is the same task
        matching = Matching(plan_of(loop, journal.state)[0], journal.state)
        journal.record(matching.as_the_same(task_named(matching.given, edited.id), task.key))
    return edited


def move_task(loop: Loop, id: str, *, before: str | None = None, after: str | None = None) -> Task:
    """Put a task next to another, at its priority. With neither given, it goes first."""
    plan, task = _in_a_file(loop, id)
    if before and after:
        raise BadInput("Give --before or --after, not both.")
    if named := before or after:
        target = task_named(plan, named)
        if target is task:
            raise BadInput(f"{task.id} can't be moved next to itself. Name another task.")
    else:
        left = (other for other in plan.tasks if other.status in ("open", "blocked"))
        if (target := min(left, key=rank, default=task)) is task:
            return task
    return plans.move(plan, task, target, behind=bool(after))


def skip_task(loop: Loop, id: str) -> Task:
    """Leave a task out of the runs. It stays in the plan, and `reopen_task` brings it back."""
    plan, task = _in_a_file(loop, id)
    if task.status == "done":
        raise BadInput(f"{task.id} is done, so there is nothing to skip.")
    plans.skip(plan, task)
    return replace(task, status="skipped")


def remove_task(loop: Loop, id: str) -> Task:
    """Take a task out of the plan. Work that landed for it stays."""
    plan, task = _in_a_file(loop, id)
    plans.remove(plan, task)
    return task


def _in_a_file(loop: Loop, id: str) -> tuple[Plan, Task]:
    plan, source = _plan_of_tasks(loop, Journal(loop).state)
    if not isinstance(source, FileSource):
        raise BadInput(f"The tasks are the issues at {source.name_of(plan)}. Change them there.")
    return plan, task_named(plan, id)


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
