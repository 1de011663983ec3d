import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.core.tasks import Task, ready_tasks
from ralph.errors import BadInput
from ralph.plans import add, load, mark


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"Status": "Verified"}, "done"),
        ({"status": "in-progress"}, "open"),
        ({"status": "never heard of"}, "open"),
        ({"status": "obsolete"}, "skipped"),
        ({"passes": "false"}, "open"),
        ({"passes": True, "status": "active"}, "done"),
        ({"passes": False, "status": "done"}, "open"),
        ({"passes": False, "status": "blocked"}, "blocked"),
        ({"passes": False, "skipped": True}, "skipped"),
        ({"completed": "2026-01-29", "status": "done"}, "done"),
        ({"passes": "not yet"}, "open"),
        ({"optional": True}, "skipped"),
        ({}, "open"),
    ],
)
def test_any_status_is_read_and_can_be_marked_both_ways(put, fields, status):
    plan = load(put([{"title": "A", **fields}]))
    assert plan.tasks[0].status == status
    for done in (False, True, False):
        mark(plan, plan.tasks[0], done)
        assert load(plan.path).tasks[0].status == ("done" if done else "open")


def test_failing_becomes_passing(put):
    plan = load(put('[{"title": "A", "status": "failing"}]'))
    mark(plan, plan.tasks[0], True)
    assert plan.path.read_text() == '[{"title": "A", "status": "passing"}]'


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('ab"\\/*,]}é', max_size=6),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.just("passes"), inner),
    max_leaves=4,
)


@given(st.lists(VALUES, min_size=1, max_size=3), st.sampled_from([None, 2, "\t"]), st.booleans())
def test_a_mark_finds_its_value_whatever_surrounds_it(tmp_path_factory, extras, indent, escape):
    def text():
        return f"/* [ */{json.dumps({'tasks': rows}, indent=indent, ensure_ascii=escape)}// }}"

    rows = [{"extra": extra, "title": "Same", "passes": False} for extra in extras]
    path = tmp_path_factory.getbasetemp() / "surrounded.json"
    path.write_bytes(text().encode())
    plan = load(path)
    mark(plan, plan.tasks[-1], True)
    rows[-1]["passes"] = True
    assert path.read_bytes() == text().encode()


def test_ids_are_text_and_unique(put):
    plan = load(put('[{"id":1.10}, {"id":"a"}, {"id":"a"}, {"title":"T"}, {"id":4}, {"id":"a-2"}]'))
    assert [task.id for task in plan.tasks] == ["1.10", "a", "a-3", "4-2", "4", "a-2"]


def test_a_dependency_on_a_repeated_id_means_the_nearest_above(put):
    rows = [{"id": "a"}, {"id": "a"}, {"id": "b", "depends_on": "a, C"}, {"id": "c"}]
    assert load(put(rows)).tasks[2].depends_on == ("a-2", "c")


def test_priorities_of_every_spelling_rank(put):
    words = [None, "low", 2.5, "Normal", "P1", "critical"]
    plan = load(put([{"id": n, "priority": word} for n, word in enumerate(words)]))
    assert [task.id for task in ready_tasks(plan, "any")] == list("543210")


def test_an_empty_dependency_field_makes_a_graph(put):
    assert load(put([{"id": 1}, {"id": 2}])).sequence
    assert not load(put([{"id": 1}, {"id": 2, "dependsOn": []}])).sequence


def test_no_list_of_work_is_left_out(put):
    lists = {
        "features": [{"name": "Only a description"}],
        "userStories": [{"id": "a", "passes": True}],
        "bugs": [{"id": "b", "passes": False}],
        "phases": [{"id": "c", "status": "pending"}],
    }
    assert [task.id for task in load(put(lists)).tasks] == ["a", "b"]
    assert [task.id for task in load(put({"phases": lists["phases"]})).tasks] == ["c"]


def test_two_tasks_under_one_key_are_refused_rather_than_one_lost(put):
    with pytest.raises(BadInput, match='two tasks have the key "a"'):
        load(put('{"tasks": {"a": {"passes": false}, "a": {"passes": true}}}'))


def test_checks_are_taken_only_where_they_are_commands(put):
    rows = [
        {"id": 1, "validation": {"commands": ["npm test", "make x || make y", "Look at it"]}},
        {"id": 2, "check": "The page loads", "verification": "npm test passes"},
        {"id": 3, "check": "mytool --strict"},
    ]
    plan = load(put({"qualityGates": {"lint": "ruff check .", "ui": "By eye"}, "stories": rows}))
    assert plan.checks == ("ruff check .",)
    checks = [task.check for task in plan.tasks]
    assert checks == ["npm test && ( make x || make y )", None, "mytool --strict"]
    assert "The page loads" in plan.tasks[1].description


def test_tasks_for_a_person_are_marked_by_field_or_title(put):
    rows = [{"id": 1, "human": True}, {"id": 2, "assignee": "Human"}, {"title": "Pay (human)"}]
    plan = load(put([*rows, {"id": 4, "assignee": "lead"}]))
    assert [task.id for task in ready_tasks(plan, "any")] == ["4"]


def test_a_prd_gives_its_branch_notes_and_memory(sample):
    plan = sample("prd")
    assert (plan.branch, plan.description) == ("ralph/counting", "Three small text files.")
    assert plan.memory_file == plan.root / "progress.txt"
    assert plan.tasks[1].criteria == ("two.txt exists",)
    assert "lower case" in plan.tasks[1].description


def test_junkie_gives_its_own_files(sample):
    plan = sample("junkie")
    names = [path.name for path in (plan.prompt_file, plan.prd_file, plan.memory_file)]
    assert names == ["PROMPT.md", "PRD.md", "ralph-state.md"]


def test_relentless_routing_gives_complexity_and_pins_nothing(sample):
    task = sample("relentless").tasks[1]
    assert task.complexity == "hard"
    assert (task.agent, task.model, task.max_cost_usd) == (None, None, None)


def test_a_junkie_plan_stays_one_when_it_gains_a_task_with_settings(put):
    path = put({"tasks": [{"id": 1, "title": "One", "status": "pending"}]}, "plans/tasks.json")
    add(load(path), Task("", "Two", check="make two", may_edit=("t/*",), for_person=True))
    plan = load(path)
    assert (plan.format, plan.memory_file.name) == ("junkie", "ralph-state.md")
    assert plan.tasks[1].check == "make two"
