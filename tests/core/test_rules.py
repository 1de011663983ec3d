"""The loop's pure rules, over generated inputs."""

from pathlib import Path

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from ralph import prompts
from ralph.config import combine
from ralph.core import events as e
from ralph.core.reply import Failure, Usage, read_promise
from ralph.core.scheduling import next_step, reason_to_park
from ralph.core.settings import Gate, Settings
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.core.text import head, parse_duration, plain, show_duration, tail
from ralph.engine.import_agent_edits import added_notes
from ralph.engine.prompt import HINT_BYTES, GateOnTip, PromptParts, hints_that_fit, render_prompt

JOB = e.RunSummary("l", "b", "tip", "p", None, "a", "none", (), {}, {})
LONG = st.builds(lambda text, times: text * times, st.text(min_size=1), st.integers(1, 9000))


def started(continued=False, at=0.0):
    return e.RunStarted(1, continued, JOB, {}, "ralph run", at=at)


def folded(*events):
    state = State()
    for event in events:
        state.apply(event)
    return state


@pytest.mark.parametrize(
    ("message", "kind", "text"),
    [
        ("All good.\n<promise>DONE</promise>\n", "claim", ""),
        ("**<promise> complete </promise>**", "claim", ""),
        ("<promise>TASK-1:DONE</promise>", "claim", ""),
        ("<promise>TASK-2:DONE</promise>", None, ""),
        ("<promise>BLOCKED: port 5432: DONE</promise>", "blocked", "port 5432: DONE"),
        ("<promise>DONE</promise> no: <promise>DECIDE:a\nor b?</promise>", "question", "a\nor b?"),
        ("No key. <promise>BLOCKED</promise>", "blocked", "No key."),
        ("<promise>NOT DONE</promise>", None, ""),
        ("<promise>DONE", None, ""),
    ],
)
def test_promises(message, kind, text):
    promise = read_promise(message, {"TASK-2"})
    assert (promise.kind, promise.text) == (kind, text)


@given(st.text(), st.sampled_from(["DONE", "BLOCKED:x", "DECIDE:y"]), st.text())
def test_a_promise_counts_only_as_the_last_thing_said(before, tag, after):
    assert read_promise(f"{before}<promise>{tag}</promise>").kind
    assert not read_promise(f"{before}<promise>{tag}</promise>{after} yet").kind


@given(LONG, LONG)
@example("𐀀" * 9000, "𐀀" * 9000)
def test_the_prompt_is_bounded_and_never_ends_with_a_promise(text, other):
    text += "<promise>DONE</promise>"
    task = Task("T1", text, other, (text,) * 3, may_edit=(text,))
    past = e.IterationEnded(1, e.TaskRef.to(task), "rejected", text, other)
    gate = GateOnTip(Gate.model_construct(name="g", run=text), other)
    for closing in ("closing", "closing-until-dry"):
        brief = PromptParts(
            *("", prompts.text(closing), task, "task.md", [gate] * 9, [(text, other)] * 3),
            *([text], True, text, [past] * 5, text, [other] * 9, [text] * 3, [other] * 9),
        )
        prompt = render_prompt(brief)
        assert len(prompt.encode()) < 23_300  # with room for a failed set-up's output
        assert read_promise(prompt).kind is None


@given(st.lists(st.text("ab", min_size=1, max_size=9).map(lambda s: s * 250), max_size=6))
def test_steers_are_delivered_whole_and_in_order(steers):
    taken = hints_that_fit(steers)
    assert list(taken) == steers[: len(taken)]
    assert bool(taken) == bool(steers)
    assert len("\n\n".join(taken)) <= HINT_BYTES


LINES = st.lists(st.sampled_from(["a", "b", "c", "d", ""]), max_size=8).map("\n".join)


def with_added_notes(given_, left, current):
    start, end, added = added_notes(given_, left, current) or (0, 0, "")
    return current[:start] + added + current[end:]


@given(LINES, LINES, LINES)
def test_no_edit_of_its_copy_removes_a_note(given_, left, current):
    kept = iter(with_added_notes(given_, left, current).splitlines())
    assert all(line in kept for line in current.splitlines())


def test_notes_go_where_the_agent_put_them_beside_a_persons_edit():
    assert (
        with_added_notes("# Log\nold\n", "# Log\nnew\nold\n", "# Log\nold\nmine\n")
        == "# Log\nnew\nold\nmine\n"
    )
    assert with_added_notes("old\n", "old\nnew\n", "old\nmine\n") == "old\nmine\nnew\n"


@given(st.text(), st.integers(3, 40))
def test_clipped_text_fits_and_plain_text_has_no_controls(text, limit):
    assert len(head(text, limit).encode()) <= limit >= len(tail(text, limit).encode())
    assert not set(plain(f"\x1b{text}\r\x9b")) & set("\x1b\r\x9b\x07")


@given(st.integers(1, 3599))
def test_a_shown_duration_reads_back(seconds):
    assert parse_duration(show_duration(seconds).upper()) == seconds


@pytest.mark.parametrize("text", ["", "8", "0s", "-1h", "1h x", "5ms", "1e9h"])
def test_doubtful_durations_are_refused(text):
    with pytest.raises(ValueError, match="like 90s"):
        parse_duration(text)


@given(st.lists(st.lists(st.integers(1, 500), max_size=4), max_size=5))
def test_each_call_is_counted_once_however_often_it_reports(calls):
    events = [started()]
    for call, reports in enumerate(calls, 1):
        events.append(e.AgentStarted(call, "attempt", "a", None, call, None))
        events += [e.Spent(call, Usage(cents, cents / 100)) for cents in reports]
    spend = folded(*events, started(continued=True)).run.spend
    cents = sum(reports[-1] for reports in calls if reports)
    assert spend.tokens == (cents or (None if calls else 0))
    assert spend.known_cost_usd == pytest.approx(cents / 100)


def test_the_time_that_a_run_lay_dead_is_not_counted():
    work = e.IterationStarted(1, e.TaskRef("T", "t"), "tip", at=60.0)
    state = folded(started(), work, e.Steered("hi", at=5000.0), started(True, at=9000.0))
    assert state.run.seconds(9010.0) == 70


@given(st.data())
def test_every_run_ends_within_its_ceiling_and_is_complete_only_when_all_is_done(data):
    ids = [f"T{n}" for n in range(data.draw(st.integers(1, 5)))]
    earlier = [st.sets(st.sampled_from(ids[:n])) if n else st.just(()) for n in range(len(ids))]
    tasks = tuple(Task(id, id, depends_on=tuple(data.draw(earlier[n]))) for n, id in enumerate(ids))
    plan, green = Plan("ralph", Path(), tasks, data.draw(st.booleans())), data.draw(st.booleans())
    settings, state, done = Settings(limits={"iterations": 20}), folded(started()), set()
    while isinstance(step := next_step(plan, settings, state, green, 0), list):
        task, number = step[0], state.last_iteration + 1
        assert done.issuperset(task.depends_on)
        assert task.id not in done
        result = data.draw(st.sampled_from(["landed", "rejected", "dry", "failed"]))
        state.apply(e.IterationStarted(number, e.TaskRef.to(task), "tip", "agent"))
        state.apply(e.IterationEnded(number, e.TaskRef.to(task), result, ""))
        if result == "landed" and task.id in ids and data.draw(st.booleans()):
            done.add(task.id)
            state.apply(e.TaskDone(e.TaskRef.to(task), ""))
        elif parked := reason_to_park(task, settings, state):
            state.apply(parked)
    assert state.run.iterations <= 20
    assert (step.outcome == "complete") == (green and done == set(ids))


def test_a_stronger_layer_displaces_what_no_longer_fits():
    saved = {"tasks": "p", "agent": "codex", "model": "m", "allow": ["a"], "limits": {"time": "1h"}}
    flags = {"goal": "g", "agent": "claude", "allow": ("b",), "limits": {"iterations": 2}}
    values, origins = combine([("file", saved), ("flag", flags)])
    assert values == {**flags, "allow": ["a", "b"], "limits": {"time": "1h", "iterations": 2}}
    assert (origins["limits.time"], origins["limits.iterations"]) == ("file", "flag")
    assert combine([("file", saved), ("flag", {"agent": "codex"})])[0]["model"] == "m"


def test_stalls_of_tasks_that_have_left_the_plan_end_nothing():
    stalls = [e.TaskParked(e.TaskRef(id, "Old title"), "stalled", "") for id in "AB"]
    plan = Plan("ralph", Path(), (Task("A", "New title"),), sequence=True)
    assert next_step(plan, Settings(), folded(started(), *stalls), True, 0) == list(plan.tasks)


@pytest.mark.parametrize(
    ("resets_at", "setbacks", "wait"),
    [(None, 0, 5), (None, 2, 20), (None, 99, 900), (1060, 0, 61), (1001, 3, 40), (900, 0, 5)],
)
def test_a_limit_is_waited_out_for_longer_each_time(resets_at, setbacks, wait):
    assert Failure("limit", "", resets_at).retry_at(1000, setbacks) == 1000 + wait
