"""Editing, moving, skipping and removing a task, and adding to an empty plan."""

import difflib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph.core.tasks import Plan, Task, ready_tasks
from ralph.errors import BadInput
from ralph.plans import add, edit, load, mark, move, remove, skip


def again(plan):
    return load(plan.address, plan.root)


def crlf(text):
    return text.replace("\n", "\r\n").encode()


def lines_of(plan):
    files = sorted(path for path in plan.root.rglob("*") if path.is_file())
    return [line for path in files for line in path.read_bytes().decode().splitlines(True)]


def test_an_edit_changes_that_task_alone(kind, sample):
    plan = sample(kind, crlf)
    new = {"title": "Say: it's #2", "description": "In ink.", "criteria": ("Dry", "Flat")}
    task = edit(plan, plan.tasks[1], new | {"check": "test -f 'a b'"})
    first, second, third = again(plan).tasks
    assert (first, second, third) == (plan.tasks[0], task, plan.tasks[2])
    assert (task.title, task.criteria, task.check) == (
        new["title"],
        new["criteria"],
        "test -f 'a b'",
    )
    assert "In ink." in task.description
    assert all(line.endswith("\r\n") for line in lines_of(plan) if line.endswith("\n"))
    assert edit(plan, task, {"check": None}).check is None


def test_a_new_title_changes_one_line(kind, sample):
    plan = sample(kind)
    before = lines_of(plan)
    edit(plan, plan.tasks[2], {"title": "Count on"})
    changed = [line for line in difflib.ndiff(before, lines_of(plan)) if line[0] == "+"]
    assert len(changed) == 1
    assert "Count on" in changed[0]


def test_a_dependency_is_written_or_refused(kind, sample):
    plan = sample(kind)
    needs = {"depends_on": (plan.tasks[0].id,)}
    if plan.sequence:
        with pytest.raises(BadInput, match="states no dependencies"):
            edit(plan, plan.tasks[2], needs)
    else:
        assert edit(plan, plan.tasks[2], needs).depends_on == needs["depends_on"]


def test_a_task_cannot_wait_for_one_that_a_sequence_passes_over(put):
    plan = load(put("- [ ] Sign (human)\n"))
    with pytest.raises(BadInput, match="can't be made to wait for 1"):
        add(plan, Task("", "Send", depends_on=("1",)))


def test_a_moved_task_goes_first_and_can_go_back(kind, sample):
    plan = sample(kind, crlf)
    if not plan.sequence:
        edit(plan, plan.tasks[2], {"depends_on": ()})
    moved = move(plan, plan.tasks[2], plan.tasks[1], behind=False)
    assert ready_tasks(again(plan))[0].title == "Write three.txt"
    move(plan, moved, again(plan).tasks[2], behind=True)
    assert [task.title for task in again(plan).tasks] == [task.title for task in plan.tasks]
    assert ready_tasks(again(plan))[0].title == "Write two.txt"


def test_a_skipped_task_can_be_reopened(kind, sample):
    plan = sample(kind)
    skip(plan, plan.tasks[1])
    assert [task.status for task in again(plan).tasks] == ["done", "skipped", "open"]
    mark(plan, plan.tasks[1], False)
    assert [task.status for task in again(plan).tasks] == ["done", "open", "open"]


def test_a_plan_can_be_emptied_and_filled_again(kind, sample):
    plan = sample(kind)
    if plan.tasks[1].id in plan.tasks[2].depends_on:
        with pytest.raises(BadInput, match="would be left waiting"):
            remove(plan, plan.tasks[1])
    remove(plan, plan.tasks[2])
    assert again(plan).tasks == plan.tasks[:2]
    remove(plan, plan.tasks[1])
    if kind in ("ralphex", "spec-kit"):  # the file's other boxes would become its tasks
        with pytest.raises(BadInput, match="would not read as intended"):
            remove(plan, plan.tasks[0])
        return
    remove(plan, plan.tasks[0])
    with pytest.raises(BadInput, match="holds no tasks"):
        again(plan)
    add(plan, Task("", "Anew"))
    add(plan, Task("", "More"))
    assert [task.title for task in ready_tasks(again(plan), "any")] == ["Anew", "More"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        *((name, "") for name in ("a.json", "a.md", "a.yaml", ".beads/issues.jsonl")),
        *(("a.json", text) for text in ("[]", "{}", '{"userStories": [\n]}')),
        ("a.yaml", "tasks: []  # none yet\n"),
        ("a.md", "# Plan\n\n## Ideas (optional)\n"),
    ],
)
def test_a_blank_plan_takes_a_task(put, name, text):
    path = put(text, name)
    add(Plan("empty", path, (), sequence=True), Task("", "First", check="true"))
    assert [(t.title, t.status, t.check) for t in load(path).tasks] == [("First", "open", "true")]


@settings(max_examples=6)
@given(
    st.lists(st.tuples(st.sampled_from("amrs"), st.integers(0, 9), st.integers(0, 9)), max_size=5)
)
def test_any_changes_give_the_plan_that_was_asked_for_or_none(kind, sample, changes):
    plan = sample(kind)
    expected = [(task.title, task.status) for task in plan.tasks]
    for number, (change, one, other) in enumerate(changes):
        tasks, before = again(plan).tasks, lines_of(plan)
        one, other = one % len(tasks), other % len(tasks)
        try:
            if change == "a":
                expected.append((add(plan, Task("", f"New {number}")).title, "open"))
            elif change == "m" and one != other:
                move(plan, tasks[one], tasks[other], behind=one < other)
                expected.insert(other, expected.pop(one))
            elif change == "r" and len(tasks) > 1:
                remove(plan, tasks[one])
                del expected[one]
            elif change == "s" and tasks[one].status == "open":
                skip(plan, tasks[one])
                expected[one] = (tasks[one].title, "skipped")
        except BadInput:
            assert lines_of(plan) == before
        assert [(task.title, task.status) for task in again(plan).tasks] == expected


def test_a_box_whose_line_has_a_status_can_be_skipped(put):
    plan = load(put("- [ ] Cut keys (in progress)\n"))
    skip(plan, plan.tasks[0])
    assert [(t.title, t.status) for t in again(plan).tasks] == [
        ("Cut keys (in progress)", "skipped")
    ]


def test_a_new_task_follows_an_id_of_two_parts(put):
    plan = load(put("## M1-T1 Cut\nStatus: Done\n## M2-T1 Oil\nStatus: Todo\n"))
    assert add(plan, Task("", "Hang")).id == "M2-T2"


def test_a_new_title_keeps_the_emphasis_that_began_before_the_id(put):
    plan = load(put("- [ ] **X-1: Cut** a key\n"))
    assert edit(plan, plan.tasks[0], {"title": "Oil it"}).title == "Oil it"
    assert plan.path.read_text() == "- [ ] **X-1: Oil it**\n"
