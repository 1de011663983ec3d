import pytest

from ralph.core.tasks import Task
from ralph.errors import BadInput
from ralph.plans import load, new_plan


def test_every_field_of_a_new_plan_is_read_back(put):
    full = Task(
        "b", "Été", "Two\nlines", ("x", "y"), "blocked", 1.5, ("a",),
        check="Make it", may_edit=("t/**",),
        complexity="hard", agent="codex", model="m", max_cost_usd=2.5,
    )  # fmt: skip
    tasks = (Task("a", "A", status="done", for_person=True), full)
    plan = load(put(new_plan(tasks)))
    assert (plan.format, plan.tasks, plan.sequence) == ("ralph", tasks, False)


def test_a_new_plan_without_dependencies_is_a_sequence_and_gets_ids(put):
    plan = load(put(new_plan([Task("", "A"), Task("", "B")])))
    assert plan.sequence
    assert [task.id for task in plan.tasks] == ["1", "2"]


def test_the_plans_own_settings_are_read(put):
    top = {"version": 1, "branch": "work", "checks": ["mytool"], "description": "Why"}
    plan = load(put({**top, "tasks": [{"title": "A", "notes": "Mind the gap"}]}))
    assert (plan.branch, plan.checks, plan.description) == ("work", ("mytool",), "Why")
    assert "Mind the gap" in plan.tasks[0].description


@pytest.mark.parametrize(
    ("fields", "said"),
    [
        ({"chek": "true"}, 'Did you mean "check"'),
        ({"depends": []}, 'Did you mean "depends_on"'),
        ({"staus": "done"}, 'Did you mean "status"'),
        ({"max_cost": 1}, 'Did you mean "max_cost_usd"'),
        ({"checks": ["mytool"]}, 'Did you mean "check"'),
        ({"check": ["true"]}, '"check" should be one shell command'),
        ({"status": "dnoe"}, '"status" should be open, done'),
        ({"priority": "soon"}, '"priority" should be a number'),
        ({"depends_on": [{}]}, '"depends_on" should be a list'),
        ({"for_person": "no"}, '"for_person" should be true or false'),
        ({"max_cost_usd": -1}, '"max_cost_usd" should be a number above 0'),
        ({"title": ""}, "no title"),
    ],
)
def test_a_slip_names_the_task_and_field(put, fields, said):
    with pytest.raises(BadInput, match=f"task T7: .*{said}"):
        load(put({"version": 1, "tasks": [{"id": "T7", "title": "A", **fields}]}))


def test_a_slip_is_caught_without_a_version_too(put):
    with pytest.raises(BadInput, match='Did you mean "check"'):
        load(put({"tasks": [{"title": "A", "chek": "true"}]}))


def test_a_later_version_is_refused_unless_it_is_another_tools(put):
    with pytest.raises(BadInput, match="version 2 plan"):
        load(put({"version": 2, "tasks": [{"title": "A"}]}))
    assert load(put({"version": 2, "project": "P", "tasks": [{"id": 1}]})).format == "tasks-json"
