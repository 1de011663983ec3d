"""The state of a loop after a person has acted, from journals written event by event."""

import pytest

from ralph.api.report import as_markdown, build_report
from ralph.api.status import status_of
from ralph.core import events as e
from ralph.core.proof import BitingTest, CriterionAnswer, Proof
from ralph.core.scheduling import why_parked
from ralph.core.state import State
from ralph.core.text import show_cost
from support.journals import History
from support.loops import plan

ONE, TWO = e.TaskRef("T1", "One"), e.TaskRef("T2", "Two")
DONE, OPEN = {"title": "One", "status": "done"}, {"title": "Two", "depends_on": []}
ASKS = e.TaskParked(TWO, "question", "Red?"), e.RunEnded("waiting", "T2 asks: Red?")
STALLED = e.TaskParked(TWO, "stalled", "no luck"), e.RunEnded("stalled", "T2 stalled: no luck")
CEILING = e.RunEnded("ceiling", "Out of time. Still open: T2.")


@pytest.mark.parametrize(
    ("events", "tasks", "standing", "reason"),
    [
        (ASKS, [DONE, OPEN], "waiting", "T2 asks: Red?"),
        (ASKS, [DONE, OPEN, "Three"], "waiting", "T2 asks: Red?"),
        ([*ASKS, e.Answered(TWO, "Yes")], [DONE, OPEN], "ready", "1 task is open for the next"),
        (ASKS, [DONE, OPEN | {"status": "done"}], "ready", "No task is open."),
        (ASKS, [DONE], "ready", "No task is open."),
        (STALLED, [DONE, OPEN], "stalled", "T2 stalled: no luck"),
        (STALLED, [DONE, OPEN, "Three"], "ready", "2 tasks are open for the next run: T2, T3."),
        ([*STALLED, e.Steered("Try", task=TWO)], [DONE, OPEN], "ready", "1 task is open"),
        ([*STALLED, e.TaskReopened(TWO)], [DONE, OPEN], "ready", "1 task is open"),
        ([CEILING], [DONE, OPEN, "Three"], "ceiling", "Out of time. Still open: T2, T3."),
        ([CEILING], [DONE, OPEN | {"status": "done"}], "ready", "No task is open."),
        ([e.RunEnded("complete", "Done.")], [DONE], "complete", "Done."),
        ([e.RunEnded("complete", "Done.")], [DONE, OPEN], "ready", "1 task is open"),
        ([e.RunEnded("complete", "Done.")], [DONE, OPEN | {"status": "blocked"}], "blocked", "T2"),
        ([e.RunEnded("failed", "No login.")], [DONE, OPEN], "failed", "No login."),
    ],
)
def test_an_ending_is_shown_only_while_it_is_true(tmp_path, events, tasks, standing, reason):
    history = History(tmp_path, [])
    history.add(*events)
    (history.loop.root / "tasks.json").write_text(plan(*tasks))
    status = status_of(history.saved())
    assert (status.standing, status.reason[: len(reason)]) == (standing, reason)
    assert status.outcome == next(x.outcome for x in events if isinstance(x, e.RunEnded))


def test_a_hint_for_a_task_waits_for_it_and_comes_back_from_a_failed_attempt():
    state = State()
    for event in (e.Steered("any"), e.Steered("two", task=TWO)):
        state.apply(event)
    assert (state.hints_for(ONE.key), state.hints_for(TWO.key)) == (["any"], ["two", "any"])
    state.apply(e.IterationStarted(1, TWO, "", "claude", steers=("two", "any")))
    assert state.hints_for(TWO.key) == []
    state.apply(e.IterationEnded(1, TWO, "failed", "it crashed"))
    assert (state.hints_for(ONE.key), state.hints_for(TWO.key)) == (["any"], ["two", "any"])


def test_a_question_is_no_failed_try():
    state = State()
    state.apply(e.IterationStarted(1, ONE, "", "claude"))
    state.apply(e.IterationEnded(1, ONE, "dry", "it changed nothing", asked=True))
    record = state.records[ONE.key]
    assert not any([record.tries, record.missed, state.scores, state.run.streaks[ONE.key].dry])


def test_the_report_puts_the_weakest_first_with_what_backs_each_criterion(tmp_path):
    answer = CriterionAnswer("It adds", True, "ran calc 1 2")
    proofs = [
        Proof("tested", tests=(BitingTest("test_add", "fails without the change"),)),
        Proof("reviewed", criteria=(answer,), remarks=("The help is thin.",)),
        None,
        Proof("claimed", why_untested="its test passes without the change"),
    ]
    row = {"status": "done", "acceptance_criteria": ["It adds"]}
    history = History(tmp_path, [row | {"title": title} for title in "ABCD"])
    for task, proof in zip(history.tasks, proofs, strict=True):
        history.iterate(task, evidence=(f"tests: new and passing: test_{task.title}",))
        history.add(e.TaskDone(task, "it landed", proof))
    report = build_report(history.saved())
    assert [task.proof_level for task in report.tasks] == ["tested", "reviewed", None, "claimed"]
    text = as_markdown(report).replace("\\", "")
    expected = [
        "4 tasks done: 1 tested, 1 reviewed, 1 on the agent's word, 1 with no proof on record.",
        *("T4 D", "Untested: its test passes", "Criterion: It adds", "Only the agent's word"),
        *("T2 B", "Backed by: Met: ran calc 1 2", "Remark: The help is thin."),
        *("T1 A", "Test: test_add fails without the change", "T3 C"),
    ]
    assert sorted(expected, key=text.index) == expected
    assert "test_D" not in text


@pytest.mark.parametrize(("cost", "warnings"), [(0.5, 0), (None, 1)])
def test_an_agent_that_reported_its_cost_gets_no_warning_that_it_is_unknown(
    tmp_path, cost, warnings
):
    history = History(tmp_path, [OPEN])
    history.add(e.Notice("A custom agent's cost is unknown, and so on.", warning=True))
    history.iterate(history.tasks[0], cost=cost)
    assert len(build_report(history.saved()).warnings) == warnings


def test_halves_round_up_and_a_bare_number_is_called_a_task():
    costs = [0.125, 1.005, 0.00125, 1234, 0]
    assert list(map(show_cost, costs)) == ["$0.13", "$1.01", "$0.0013", "$1,234.00", "$0.00"]
    assert why_parked(e.TaskParked(e.TaskRef("0", "Hi"), "stalled", "no")) == "Task 0 stalled: no"
