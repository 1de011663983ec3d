"""A loop's tasks in full, with what shows that each is done, and which of them is next."""

import hashlib
from dataclasses import dataclass, replace

from ralph.api.app.app_wording import in_app_words
from ralph.api.app.criteria import BackedCriterion, backed_criteria
from ralph.api.app.loop_files import Conflict
from ralph.api.app.overview import WatchedLoop
from ralph.api.history import last_flags
from ralph.api.status import TaskRow, plan_of
from ralph.config import read_settings
from ralph.core.proof import Proof
from ralph.core.scheduling import GOAL
from ralph.core.tasks import Plan, Task, ready_tasks
from ralph.plans.documents import NoTasks
from ralph.plans.identity import Matching
from ralph.plans.source import FileSource


@dataclass(frozen=True)
class BoardTask:
    row: TaskRow
    description: str
    criteria: list[BackedCriterion]
    proof: Proof | None
    was: str | None  # the title of an earlier task that this may be
    version: str  # differs once the task has been edited, or another has its id
    in_plan: bool  # otherwise it is the runner's own, such as fixing red gates


@dataclass(frozen=True)
class TaskBoard:
    tasks: list[BoardTask]
    next: str | None
    doubts: list[str]
    goal: bool = False  # the loop works toward a goal, which is its one task
    in_a_file: bool = True  # otherwise its tasks can't be edited, moved, skipped or removed here
    sequence: bool = False  # the plan states no dependencies: its tasks go in order
    only_example: bool = False  # it holds only the task that a new loop starts with


def board_of(one: WatchedLoop) -> TaskBoard:
    with one.lock:
        try:
            plan, source = plan_of(one.loop, one.state)
        except NoTasks:
            return TaskBoard([], None, [])
        state, rows = one.state, one.status.tasks
        planned = {task.id: task for task in plan.tasks}
        unsure = Matching(plan, state).unsure
        was = {task.id: old.task.title for old, tasks in unsure for task in tasks}
        tasks = []
        for row in rows:
            task = planned.get(row.id) or Task(row.id, row.title)
            proof = state.proofs.get(task.key) if row.status == "done" else None
            criteria = backed_criteria(task.criteria, proof, row.status == "done")
            details = task.description, criteria, proof, was.get(task.id), _version(task)
            if row.reason and row.parked_for not in ("question", "blocked"):  # not an agent's words
                row = replace(row, reason=in_app_words(row.reason))
            tasks.append(BoardTask(row, *details, in_plan=row.id in planned))
        return TaskBoard(
            tasks,
            next=_next_of(one, plan),
            doubts=[in_app_words(doubt.replace(f"{one.loop.root}/", "")) for doubt in plan.doubts],
            goal=plan.format == GOAL,
            in_a_file=isinstance(source, FileSource),
            sequence=plan.sequence,
            only_example=one.files.plan_is_example,
        )


def _next_of(one: WatchedLoop, plan: Plan) -> str | None:
    """The task that a run would start, or that follows once those under way are done."""
    flags = last_flags(one.loop, one.state)
    settings, _ = read_settings(one.loop, {key: flags[key] for key in {"order", "jobs"} & {*flags}})
    busy = {row.id for row in one.status.tasks if row.status == "running"}
    tasks = tuple(replace(task, status="done") if task.id in busy else task for task in plan.tasks)
    aside = one.state.parked if one.status.status == "running" else one.state.awaiting_person()
    ready = ready_tasks(replace(plan, tasks=tasks), settings.order, set(aside), settings.jobs)
    return ready[0].id if ready else None


def _version(task: Task) -> str:
    parts = task.id, task.title, task.description, task.criteria, task.depends_on, task.check
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


def check_unchanged(one: WatchedLoop, id: str, version: str | None) -> None:
    """Refuse to act on a task that isn't the one that was shown. An id may be only a position."""
    if version is not None:
        task = plan_of(one.loop, one.state)[0].task(id) or Task(id, "")
        if _version(task) != version and task.title:
            raise Conflict(f"Task {id} has changed since it was shown. Nothing was done to it.")
