"""The ceilings of a run and of a task."""

import math

from ralph.core.reply import Usage
from ralph.core.run_state import RunState
from ralph.core.settings import Limits
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import count, show_cost, show_duration


def hard_ceiling_reached(limits: Limits, run: RunState, now: float) -> str | None:
    """The ceiling that stops even a running agent, if one is reached."""
    if run.spend.known_cost_usd >= limits.cost_usd:
        return f"The cost ceiling of {show_cost(limits.cost_usd)} was reached (--max-cost)."
    if limits.tokens and run.spend.known_tokens >= limits.tokens:
        return f"The ceiling of {count(limits.tokens, 'token')} was reached (--max-tokens)."
    if run.seconds(now) >= limits.time:
        return f"The time ceiling of {show_duration(limits.time)} was reached (--max-time)."
    if (wait := run.waiting) and wait.until and run.seconds(wait.until) >= limits.time:
        ceiling = show_duration(limits.time)
        return f"{wait.reason} would outlast the time ceiling of {ceiling} (--max-time)."
    return None


def ceiling_reached(limits: Limits, run: RunState, now: float) -> str | None:
    """The ceiling that forbids another attempt, if one is reached."""
    if reason := hard_ceiling_reached(limits, run, now):
        return reason
    if run.iterations >= limits.iterations:
        return f"The ceiling of {count(limits.iterations, 'iteration')} was reached (-n)."
    return None


def room_for_agent(limits: Limits, state: State, starting: int = 0) -> bool:
    """Whether another agent fits under the ceilings, given what running ones will likely use."""
    others, step = [*_running_calls(state).values(), *[Usage()] * starting], state.run.step
    if others and step is None:
        # Nothing is known of the agent's appetite, and a ceiling that was chosen may be low.
        return not (limits.tokens or "cost_usd" in limits.model_fields_set)
    to_come = [state.run.usual.minus(used).at_least(step or Usage()) for used in others]
    return not _would_reach_ceiling(limits, state.run, to_come)


def must_pause_for_others(limits: Limits, state: State, call: int) -> bool:
    """Whether this call must pause, so that near a ceiling only the first can overshoot it."""
    earlier = sum(other < call for other in _running_calls(state))
    return _would_reach_ceiling(limits, state.run, [state.run.step or Usage()] * earlier)


def _running_calls(state: State) -> dict[int, Usage]:
    return {
        call: used for call, (start, used) in state.calls.items() if start.iteration is not None
    }


def _would_reach_ceiling(limits: Limits, run: RunState, to_come: list[Usage]) -> bool:
    spend = run.spend
    for usage in to_come:
        spend = spend.plus(usage)
    over = spend.known_tokens >= (limits.tokens or math.inf)
    return bool(to_come) and (over or spend.known_cost_usd >= limits.cost_usd)


def task_ceiling_reached(limits: Limits, run: RunState, task: Task) -> str | None:
    ceiling = task.max_cost_usd or limits.task_cost_usd
    if ceiling and run.task_spend[task.key].known_cost_usd >= ceiling:
        return f"it reached its own cost ceiling of {show_cost(ceiling)}"
    return None


def dollars_left(limits: Limits, run: RunState, task: Task | None) -> float:
    left = limits.cost_usd - run.spend.known_cost_usd
    if task and (ceiling := task.max_cost_usd or limits.task_cost_usd):
        return min(left, ceiling - run.task_spend[task.key].known_cost_usd)
    return left
