from hypothesis import given
from hypothesis import strategies as st

from ralph.core import events as e
from ralph.core.budget import (
    ceiling_reached,
    dollars_left,
    hard_ceiling_reached,
    task_ceiling_reached,
)
from ralph.core.reply import Usage
from ralph.core.settings import Limits
from ralph.core.state import State
from ralph.core.tasks import Task

TASKS = Task("1", "One"), Task("2", "Two")
quarters = st.integers(1, 40).map(lambda n: n / 4)  # which floats add exactly
usages = st.builds(Usage, st.none() | st.integers(0, 1000), st.none() | quarters)
# Each call has its task, and all that it reports of itself, the final figure last.
calls = st.lists(st.tuples(st.sampled_from(TASKS), st.lists(usages, min_size=1, max_size=3)))


def run_after(calls):
    state = State()
    job = e.RunSummary("loop", "branch", "tip", None, None, "claude", "none", (), {}, {})
    state.apply(e.RunStarted(1, False, job, {}, "", at=1000))
    for number, (task, reports) in enumerate(calls):
        state.apply(e.AgentStarted(number, "attempt", "claude", None, 1, e.TaskRef.to(task)))
        for usage in reports[:-1]:
            state.apply(e.Spent(number, usage))
        state.apply(e.AgentEnded(number, reports[-1], 1))
    return state.run


@given(calls, quarters, st.integers(1, 3000))
def test_only_each_calls_last_figure_counts_toward_a_ceiling(calls, dollars, tokens):
    finals = [reports[-1] for _, reports in calls]
    reason = (
        hard_ceiling_reached(Limits(cost_usd=dollars, tokens=tokens), run_after(calls), 1000) or ""
    )
    dear = sum(usage.cost_usd or 0 for usage in finals) >= dollars
    long = sum(usage.tokens or 0 for usage in finals) >= tokens
    assert ("--max-cost" in reason, bool(reason)) == (dear, dear or long)


@given(calls, quarters, st.none() | quarters, st.none() | quarters)
def test_dollars_are_left_exactly_while_no_cost_ceiling_is_reached(calls, dollars, each, own):
    limits, run = Limits(cost_usd=dollars, task_cost_usd=each), run_after(calls)
    task = Task("1", "One", max_cost_usd=own)
    reached = hard_ceiling_reached(limits, run, 1000) or task_ceiling_reached(limits, run, task)
    assert (dollars_left(limits, run, task) <= 0) == bool(reached)
    assert dollars_left(limits, run, task) <= min(dollars, own or each or dollars)


@given(calls, quarters)
def test_a_task_is_not_charged_for_another(calls, each):
    limits, own = Limits(task_cost_usd=each), [call for call in calls if call[0] == TASKS[0]]
    alone, together = (task_ceiling_reached(limits, run_after(x), TASKS[0]) for x in (own, calls))
    assert alone == together


@given(st.integers(1, 100), st.integers(0, 100), st.none() | st.integers(0, 100))
def test_time_is_up_at_its_ceiling_or_once_a_wait_is_known_to_pass_it(ceiling, passed, wait):
    run = run_after([])
    run.waiting = None if wait is None else e.Waiting("Waiting", 1000 + passed + wait)
    reason = hard_ceiling_reached(Limits(time=f"{ceiling}s"), run, 1000 + passed)
    assert bool(reason) == (passed + (wait or 0) >= ceiling)


def test_the_last_iteration_runs_to_its_end():
    run = run_after([])
    run.iterations = 3
    assert hard_ceiling_reached(Limits(iterations=3), run, 1000) is None
    assert "3 iterations" in ceiling_reached(Limits(iterations=3), run, 1000)
    assert ceiling_reached(Limits(iterations=4), run, 1000) is None
