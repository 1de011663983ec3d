"""A task's identity under random edits of its plan."""

from dataclasses import dataclass, replace
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from ralph.core import events as e
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.plans.identity import Matching, identify

TITLES = ["Add tests", "Parse the flags", "Write the manual page", "Ship it", "Cache results"]


@dataclass
class Row:
    """A task as its author knows it: `who` never changes, and is not in the plan."""

    who: int
    title: str
    text: str
    done: bool = False


def plan_of(rows, numbered):
    tasks = (
        Task(
            str(place) if numbered else f"T{row.who}",
            row.title,
            row.text,
            status="done" if row.done else "open",
            numbered=numbered,
        )
        for place, row in enumerate(rows, 1)
    )
    return Plan("checklist", Path("p"), tuple(tasks), True, files=(Path("p"),))


places = st.integers(0, 20)
steps = st.one_of(
    st.tuples(st.sampled_from(["work", "work", "ask", "remove", "reword", "look"]), places),
    st.tuples(st.just("insert"), places, st.sampled_from(TITLES)),
    st.tuples(st.just("move"), places, places),
)


@given(st.lists(steps, max_size=25), st.booleans())
def test_a_task_keeps_its_own_history_and_never_gets_anothers(steps, numbered):
    """`look` is a run reading the plan. Edits with none between them fell between two runs."""

    def text(who):
        return f"In {'abcdefghijklmnopqrstuvwxyz'[who % 26] * 9}{who}"

    rows = [Row(who, title, text(who)) for who, title in enumerate(TITLES[:3])]
    state, owners = State(), {}
    for who, (step, place, *more) in enumerate([*steps, ("look", 0)], len(rows)):
        at = place % len(rows)
        if step == "insert":
            rows.insert(at, Row(who, more[0], text(who)))
        elif step == "move":
            rows.insert(more[0] % len(rows), rows.pop(at))
        elif step == "remove" and rows[1:]:
            del rows[at]
        elif step == "reword":
            rows[at].title = rows[at].title.swapcase() + "."
        elif step != "remove":
            matching = Matching(plan_of(rows, numbered), state)
            tasks, unsure = matching.plan.tasks, {old.task.key for old, _ in matching.unsure}
            keys = {owner: key for key, owner in owners.items()}
            for row, task in zip(rows, tasks, strict=True):
                assert owners.get(task.key, row.who) == row.who  # never another's
                assert keys.get(row.who, task.key) in {task.key, *unsure}  # nothing is lost
            if unsure:
                return  # the run pauses
            starts = step != "look" and not rows[at].done
            state.apply(matching.news([tasks[at]] if starts else []))
            if starts:
                ref, owners[tasks[at].key] = e.TaskRef.to(tasks[at]), rows[at].who
                rows[at].done = step == "work"
                for event in (
                    [e.TaskDone(ref, "x"), e.Ticked(ref)]
                    if step == "work"
                    else [e.TaskParked(ref, "question", "?")]
                ):
                    state.apply(event)


def waiting(rows, at, numbered=True):
    state = State()
    matching = Matching(plan_of(rows, numbered), state)
    state.apply(matching.news([task := matching.plan.tasks[at]]))
    state.apply(e.TaskParked(e.TaskRef.to(task), "question", "?"))
    return state, task.key


def test_twins_are_told_apart_by_the_task_above_or_else_asked_about():
    rows = [Row(0, "Build", ""), Row(1, "Test", ""), Row(2, "Ship", ""), Row(3, "Test", "")]
    state, key = waiting(rows, 3)
    more = [Row(4, "Test", ""), *rows]
    assert [task.key == key for task in identify(plan_of(more, True), state).tasks].index(True) == 4
    assert Matching(plan_of([more[0], rows[1], rows[3]], True), state).unsure


def test_a_new_plan_that_reuses_an_id_inherits_nothing():
    state, key = waiting([Row(1, "Add a cart", "For shoppers")], 0, numbered=False)
    matching = Matching(plan_of([Row(1, "Export invoices", "As PDF")], False), state)
    assert (matching.plan.tasks[0].key != key, matching.unsure) == (True, [])


def test_a_journal_with_no_texts_keeps_its_meaning():
    rows = [Row(0, "Build", ""), Row(1, "Test", ""), Row(2, "Test", "")]
    state, plan = State(), plan_of(rows, True)
    state.apply(e.TaskParked(e.TaskRef("3", "Test"), "question", "?"))
    assert identify(plan, state) == plan
    moved = plan_of([replace(rows[0], title="New"), rows[0], rows[1]], True)
    assert identify(moved, state).tasks[2].key == "3\nTest"


def test_a_title_that_was_stored_with_its_number_is_still_known():
    state = State()
    state.apply(e.TaskParked(ref := e.TaskRef("1", "PRD-02: Build"), "question", "?"))
    plan = replace(plan_of([], True), tasks=(Task("PRD-02", "Build"),))
    assert identify(plan, state).tasks[0].key == ref.key


def test_a_namesake_under_another_heading_is_asked_about():
    state, _ = waiting([Row(0, "Add tests", "Listed under: API")], 0)
    assert Matching(plan_of([Row(1, "Add tests", "Listed under: CLI")], True), state).unsure
