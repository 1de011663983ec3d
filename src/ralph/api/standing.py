"""How a loop stands now. That is its last run's ending, until something makes the ending untrue."""

from typing import Literal

from ralph.core import events as e
from ralph.core.scheduling import MAX_STALLS, RED_GATES, STILL_OPEN, ending_when_stuck, parked_tasks
from ralph.core.state import State
from ralph.core.syncing import sync_task
from ralph.core.tasks import Order, Plan, Task, ready_tasks
from ralph.core.text import count, join_some, one_line

# "ready": the loop has changed since its last run, and the next run has work.
Standing = e.Outcome | Literal["running", "ready", "died", "not run yet"]
AFTER_APPROVAL = e.RunEnded(
    "stopped", "The approved work was judged. Tasks remain for the next run."
)


def standing_of(
    state: State, plan: Plan | None, order: Order, running: bool
) -> tuple[Standing, str | None]:
    """A word and its reason. `plan` is None if it can't be read."""
    run = state.run
    if running:
        return "running", run.waiting.reason if run.waiting else None
    if not run.start:
        return "not run yet", None
    if not (ending := run.ending):
        return "died", "The last run died without an ending. The next one continues it."
    if not plan:
        return ending.outcome, ending.reason
    unfinished = [task for task in plan.tasks if task.status in ("open", "blocked")]
    ready = bool(ready_tasks(plan, order, state.parked))
    if sync := sync_task(state):  # it goes before all others
        unfinished, ready = [sync, *unfinished], sync.key not in state.parked
    if _is_outdated(ending, state, unfinished, ready):
        return _as_it_is(state, unfinished, ready)
    ceiling, lists_tasks, _ = ending.reason.partition(STILL_OPEN)
    if ending.outcome == "ceiling" and lists_tasks:
        return "ceiling", f"{ceiling}{STILL_OPEN}{join_some([task.id for task in unfinished])}."
    return ending.outcome, ending.reason


def _is_outdated(ending: e.RunEnded, state: State, unfinished: list[Task], ready: bool) -> bool:
    if ending.outcome == "complete":
        return bool(unfinished)
    if state.run.changed_since_ending or ending.reason == AFTER_APPROVAL.reason:
        return True
    if ending.outcome == "ceiling" and STILL_OPEN in ending.reason:
        return not unfinished
    if ending.outcome not in ("waiting", "blocked", "stalled"):
        return False
    # An edit of the plan's file leaves no event.
    if not state.parked.keys() <= {task.key for task in (*unfinished, RED_GATES)}:
        return True
    return ready and state.run.stalls < MAX_STALLS


def _as_it_is(state: State, unfinished: list[Task], ready: bool) -> tuple[Standing, str]:
    if RED_GATES.key in state.parked and not unfinished:
        unfinished = [RED_GATES]
    parked = parked_tasks(unfinished, state)
    if not unfinished:
        return "ready", "No task is open. The next run checks the gates."
    if parked and (not ready or parked[0].why in ("question", "approval")):
        stuck = ending_when_stuck(unfinished, state)
        return stuck.outcome, stuck.reason
    ids = one_line(join_some([task.id for task in unfinished]))
    are = "is" if len(unfinished) == 1 else "are"
    return "ready", f"{count(len(unfinished), 'task')} {are} open for the next run: {ids}."
