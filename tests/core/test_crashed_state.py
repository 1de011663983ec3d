"""Journals that a crash or a clock has left in an odd state."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.reply import Usage
from ralph.core.state import State

JOB = e.RunSummary("a", "ralph/a", "", None, None, "custom", "none", (), {}, {})
START = e.RunStarted(1, False, JOB, {}, "ralph run", at=1000)
ONE, TWO = e.TaskRef("T1", "One"), e.TaskRef("T2", "Two")


def folded(*events):
    state = State()
    for event in (START, *events):
        state.apply(event)
    return state


def test_a_landing_stays_to_be_mended_until_all_of_it_is_recorded():
    first, second = e.IterationEnded(1, ONE, "landed", ""), e.IterationEnded(2, TWO, "landed", "")
    state = folded(e.Landing(first, "claimed"), e.Landing(second, None), second)
    assert list(state.landings_begun) == [1]
    state.apply(first)
    assert list(state.landings_begun) == [1]
    state.apply(e.TaskDone(ONE, "claimed"))
    assert not state.landings_begun


def test_mending_a_dead_run_adds_spend_but_no_running_time():
    state = folded(
        e.IterationStarted(1, ONE, "", "custom", at=1010),
        e.AgentStarted(1, "attempt", "custom", None, 1, ONE, at=1010),
        e.Spent(1, Usage(None, 2.0), late=True, at=90_000),
        e.IterationEnded(1, ONE, "interrupted", "", late=True, at=90_000),
        replace(START, continued=True, at=95_000),
    )
    assert (state.run.spend.cost_usd, state.run.seconds(95_005)) == (2.0, 15)


def test_a_clock_that_is_set_back_lengthens_no_wait():
    run = folded(
        e.Limited("custom", 1060, ""), e.Waiting("Waiting", 1060, at=1000), e.ClockJumped(-900)
    ).run
    assert run.limited["custom"] == run.waiting.until == 160
    assert run.seconds(160) == 60
