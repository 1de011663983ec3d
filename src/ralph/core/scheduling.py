"""Decides which task starts next, when a task is parked, and how a run ends."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ralph.core import budget
from ralph.core.events import Outcome, ParkedFor, RunEnded, TaskParked, TaskRef
from ralph.core.settings import Settings
from ralph.core.state import State
from ralph.core.syncing import sync_task
from ralph.core.tasks import Plan, Task, ready_tasks
from ralph.core.text import count, join_some, one_line, show_task

MAX_REJECTIONS = 5
MAX_FAILURES = 3
MAX_STALLS = 2
GOAL = "goal"  # the id of a goal's one task, and the format of its plan
STILL_OPEN = " Still open: "
STOPPED = RunEnded("stopped", "It was asked to stop.")
RED_GATES = Task(
    "gates",
    "Turn the red gates green",
    "Every other task is finished, but a gate is still red. Find the cause and fix it.",
)

# With several tasks parked, the first of these that applies is the outcome.
_OUTCOMES: dict[ParkedFor, Outcome] = {
    "question": "waiting",
    "approval": "waiting",
    "blocked": "blocked",
    "ceiling": "ceiling",
    "stalled": "stalled",
}


def goal_plan(goal: str) -> Plan:
    title = one_line(goal, 60)
    if title != goal.strip():  # long goals that start alike must not share a record
        title += f" [{hashlib.sha256(goal.encode(errors='replace')).hexdigest()[:6]}]"
    return Plan(GOAL, Path(), (Task(GOAL, title, goal),), sequence=True)


def is_goal(task: Task) -> bool:
    """Whether this is a goal's one task. A plan may also have a task with the id "goal"."""
    return task.id == GOAL and task.key == goal_plan(task.description).tasks[0].key


def with_done_tasks(plan: Plan, state: State) -> Plan:
    """The plan with tasks done as the journal has them, and open if a change is asked of them."""
    done = state.unticked if plan.files else state.done
    if not (done or state.revisions):
        return plan

    def as_now(task: Task) -> Task:
        if task.status == "done" and task.key in state.revisions:
            return replace(task, status="open")
        return replace(task, status="done") if task.key in done else task

    return replace(plan, tasks=tuple(map(as_now, plan.tasks)))


def next_step(
    plan: Plan, settings: Settings, state: State, green: bool, now: float, busy: Sequence[Task] = ()
) -> list[Task] | RunEnded:
    """Return the tasks that may start now, best first, or else the run's ending.

    While others are `busy` the list may be empty, and an ending counts only once they are over.
    """
    plan = with_done_tasks(plan, state)
    if sync := sync_task(state):  # it goes first and alone, since any landing would outdate it
        if busy:
            return []
        plan = replace(plan, tasks=(sync,))
    unfinished = [task for task in plan.tasks if task.status in ("open", "blocked")]
    if not unfinished and green and plan.doubts:
        return RunEnded("blocked", f"Every task that was read is done. But: {plan.doubts[0]}")
    if not unfinished and green:
        what = "The goal is met" if plan.format == GOAL else "Every task is done"
        proof = "every gate is green" if settings.gates else "nothing was verified (--no-verify)"
        return RunEnded("complete", f"{what}, and {proof}.")
    if state.run.stop:
        return STOPPED
    if len(state.run.failures) >= MAX_FAILURES:
        last = state.run.failures[-1]
        return RunEnded("failed", f"The agent failed {MAX_FAILURES} times in a row: {last}")

    if len(busy) >= settings.jobs:
        return []
    ready = ready_tasks(plan, settings.order, state.parked, jobs=settings.jobs)
    ready = not_in_progress(ready, busy, plan)
    if busy and (not ready or RED_GATES in busy):
        return []
    if not unfinished:
        unfinished = [RED_GATES]
        ready = [] if RED_GATES.key in state.parked else unfinished
    if not ready or (state.run.stalls >= MAX_STALLS and parked_tasks(unfinished, state)):
        return ending_when_stuck(unfinished, state)
    if free := [task for task in ready if _needs_no_attempt(task, settings, state, now)]:
        return free
    if reason := budget.ceiling_reached(settings.limits, state.run, now):
        return RunEnded("ceiling", f"{reason}{STILL_OPEN}{join_some([t.id for t in unfinished])}.")
    return tasks_that_fit_beside(busy, ready, settings, state) if busy else ready


def _needs_no_attempt(task: Task, settings: Settings, state: State, now: float) -> bool:
    """Whether the task needs no agent: a barrier, a verifier, or work awaiting a verdict."""
    if task.kind != "work":
        return state.run.seconds(now) < settings.limits.time
    paid = task.key in state.records and state.records[task.key].needs_verdict
    return paid and not budget.hard_ceiling_reached(settings.limits, state.run, now)


def parked_tasks(tasks: Sequence[Task], state: State) -> list[TaskParked]:
    """The unfinished tasks that can't go on, each with its reason, the most urgent first."""
    found = []
    for task in tasks:
        if task.status in ("done", "skipped"):
            continue
        if task.key in state.parked:
            found.append(replace(state.parked[task.key], task=TaskRef.to(task)))
        elif task.status == "blocked":
            found.append(TaskParked(TaskRef.to(task), "blocked", task.why_blocked))
        elif task.for_person:
            found.append(TaskParked(TaskRef.to(task), "blocked", "it is a task for a person"))
    return sorted(found, key=lambda parked: list(_OUTCOMES).index(parked.why))


def ending_when_stuck(unfinished: Sequence[Task], state: State) -> RunEnded:
    first, *others = parked_tasks(unfinished, state)
    more = f" ({count(len(others), 'more task')} set aside)" if others else ""
    return RunEnded(_OUTCOMES[first.why], f"{why_parked(first)}{more}")


def why_parked(parked: TaskParked) -> str:
    verb = {
        "question": "asks",
        "approval": "waits for approval",
        "blocked": "is blocked",
        "ceiling": "is parked",
        "stalled": "stalled",
    }[parked.why]
    return f"{show_task(parked.task.id, 'Task')} {verb}: {parked.reason}"


def reason_to_park(task: Task, settings: Settings, state: State) -> TaskParked | None:
    """The event that parks the task, if it has used up its tries for this run."""
    streak, ref = state.run.streaks[task.key], TaskRef.to(task)
    tries = state.records[task.key].tries
    last = f"; the last: {tries[-1].reason}" if tries else ""
    if reason := budget.task_ceiling_reached(settings.limits, state.run, task):
        return TaskParked(ref, "ceiling", reason)
    if task.max_attempts and state.run.attempts[task.key] >= task.max_attempts:
        if not state.records[task.key].needs_verdict:
            had = count(task.max_attempts, "attempt")
            return TaskParked(ref, "ceiling", f"it reached its own ceiling of {had}{last}")
    if streak.dry >= settings.limits.dry_rounds:
        return TaskParked(ref, "stalled", f"{count(streak.dry, 'attempt')} left nothing new{last}")
    if streak.rejected >= MAX_REJECTIONS and not task.max_attempts:
        return TaskParked(ref, "stalled", f"{streak.rejected} attempts were rejected{last}")
    return None


def why_one_job(plan: Plan, settings: Settings) -> str | None:
    """Why --jobs will make no difference, if it won't."""
    if settings.jobs == 1:
        return None
    if settings.goal:
        return "A goal is one task, so only one job has work. `ralph plan` makes tasks of it."
    batches = [task.batch for task in plan.tasks if task.batch is not None]
    if plan.sequence and settings.order == "plan" and len(set(batches)) == len(batches):
        return (
            "This plan is a sequence, so only one job has work. If its tasks don't depend on "
            "each other, pass --order any; otherwise give them dependencies."
        )
    return None


def not_in_progress(ready: Sequence[Task], busy: Sequence[Task], plan: Plan) -> list[Task]:
    """The ready tasks that no job may have, even if a busy one was changed beyond recognition."""
    planned = {task.key for task in plan.tasks} if busy else set()
    keys, ids, titles = {task.key for task in busy}, set(), set()
    for task in (task for task in busy if task.key not in planned):
        if any(other.title == task.title for other in plan.tasks):
            titles.add(task.title)
        else:
            ids.add(task.id)
    return [t for t in ready if not (t.key in keys or t.id in ids or t.title in titles)]


def tasks_that_fit_beside(
    busy: Sequence[Task], ready: Sequence[Task], settings: Settings, state: State
) -> list[Task]:
    """The ready tasks that may start beside the busy ones, given ceilings and conflicts."""
    begun = {start.task.key for start in state.underway.values()}
    starting = sum(task.kind == "work" and task.key not in begun for task in busy)
    if state.run.iterations + starting >= settings.limits.iterations:
        return []
    if not budget.room_for_agent(settings.limits, state, starting):
        return []
    # Tasks that lost a race for the same file would only race for it again.
    contested = {path for task in busy for path in _conflicts(task, state)}
    return [task for task in ready if contested.isdisjoint(_conflicts(task, state))]


def _conflicts(task: Task, state: State) -> tuple[str, ...]:
    record = state.records.get(task.key)
    return record.conflicts if record else ()
