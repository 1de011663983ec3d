from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.core import events as e
from ralph.core.reply import Usage
from ralph.core.settings import Settings
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.engine.rounds import RoundSnapshot, next_due

A, B = Task("1", "A"), Task("2", "B")


@given(began=st.integers(0, 10**9), every=st.integers(1, 10**5), took=st.integers(0, 10**7))
def test_however_long_a_round_took_the_next_is_the_first_turn_after_it(began, every, took):
    due = next_due(began, every, began + took)
    assert began + took < due <= began + took + every
    assert (due - began) % every == 0


def news(*tasks, why="stalled", then=(), passed_over=()):
    """What is new in a plan of these tasks, after a round that ended with A parked."""
    state = State()
    state.apply(e.TaskParked(e.TaskRef.to(A), why, "no luck"))
    snapshot = RoundSnapshot(
        frozenset([A, *passed_over]), frozenset([A.key]), 0, frozenset(passed_over)
    )
    for event in then:
        state.apply(event)
    return snapshot.new_tasks(
        Plan("ralph", Path(), tasks, False, files=(Path(),)), Settings(), state
    )


@pytest.mark.parametrize("why", ["stalled", "blocked"])
def test_a_parked_task_is_tried_again_only_after_an_edit_or_a_hint(why):
    edited = replace(A, description="Like this")
    assert news(A, why=why) == set()
    assert news(A, B, why=why) == {B}
    assert news(edited, why=why) == {edited}
    assert news(A, why=why, then=[e.Steered("Try harder")]) == {A}


def test_a_question_waits_for_its_answer_alone():
    assert news(replace(A, description="New"), why="question", then=[e.Steered("Hm")]) == set()
    assert news(A, why="question", then=[e.Answered(e.TaskRef.to(A), "Yes")]) == {A}


def test_neither_a_hint_nor_an_edit_buys_a_task_more_money():
    spent = [
        e.AgentStarted(1, "attempt", "claude", None, 1, e.TaskRef.to(A)),
        e.Spent(1, Usage(cost_usd=2)),
    ]
    capped = replace(A, max_cost_usd=1)
    assert news(capped, why="ceiling", then=[*spent, e.Steered("Go on")]) == set()
    assert news(replace(capped, description="Go on"), why="ceiling", then=spent) == set()
    raised = replace(A, max_cost_usd=3)
    assert news(raised, why="ceiling", then=spent) == {raised}


def test_what_a_round_gave_up_before_is_no_news():
    assert news(A, B, passed_over=[B]) == set()
