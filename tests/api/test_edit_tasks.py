import shutil
from pathlib import Path

import pytest

from ralph.api.edit_tasks import add_task, edit_task, finish_task, move_task, reopen_task, skip_task
from ralph.api.starting.init import init_loop
from ralph.api.status import tasks_of
from ralph.errors import BadInput
from ralph.store.loops import Loop
from support.loops import DONE, Project
from support.parts import repository

FIXTURES = Path(__file__).parents[1] / "plans" / "fixtures"


def loop_in(root, files=None, **options):
    loop = Loop(repository(root.resolve(), files), "default")
    init_loop(loop, **options)
    return loop


@pytest.mark.parametrize("kind", sorted(p.name for p in FIXTURES.iterdir() if p.is_dir()))
def test_add_done_and_reopen_work_on_every_format(tmp_path, kind):
    loop = loop_in(shutil.copytree(FIXTURES / kind, tmp_path / "repo"))
    first, second, _ = tasks_of(loop).tasks
    if tasks_of(loop, graph=True).graph.sequence:
        with pytest.raises(BadInput, match="states no dependencies"):
            add_task(loop, "More", depends_on=[second.id])
        added = add_task(loop, "More", check="test -f more")
    else:
        added = add_task(loop, "More", depends_on=[second.id], check="test -f more")
        assert added.depends_on == (second.id,)
    finish_task(loop, added.id)
    finish_task(loop, second.id)
    reopen_task(loop, first.id)
    tasks = tasks_of(loop).tasks
    assert [task.status for task in tasks] == ["open", "done", "open", "done"]
    assert (tasks[3].title, tasks[3].check) == ("More", "test -f more")


def test_what_cannot_be_done_says_why(tmp_path):
    loop = loop_in(tmp_path / "a", {"fix_plan.md": "- [ ] A\n## Optional\n- [ ] B\n"})
    with pytest.raises(BadInput, match="The plan has: 1, 2"):
        add_task(loop, "More", depends_on=["7"])
    with pytest.raises(BadInput, match="heading above it"):
        reopen_task(loop, "2")
    with pytest.raises(BadInput, match="has a goal"):
        add_task(loop_in(tmp_path / "b", goal="Be fast"), "More")
    for change, said in (
        (lambda: edit_task(loop, "1"), "Say what to change"),
        (lambda: edit_task(loop, "1", depends_on=["2"]), "states no dependencies"),
        (lambda: move_task(loop, "1", after="1"), "next to itself"),
        (lambda: move_task(loop, "1", after="2"), "would not read as intended"),
        (lambda: skip_task(loop, finish_task(loop, "1").id), "is done"),
    ):
        with pytest.raises(BadInput, match=said):
            change()


def test_the_example_goes_when_a_real_task_comes(tmp_path):
    loop = loop_in(tmp_path)
    add_task(loop, "Real")
    assert [(task.id, task.title) for task in tasks_of(loop).tasks] == [("1", "Real")]


def test_the_commands_change_a_plan_until_it_is_empty_and_fill_it_again(tmp_path):
    project = Project(tmp_path, {"fix_plan.md": "# Plan\n\n- [ ] A\n- [ ] B\n"})
    project.ralph("init", "--verify", "true", expect=0)
    project.ralph("task", "edit", "1", "--title", "C", "--criterion", "Works", expect=0)
    project.ralph("task", "move", "2", expect=0)
    project.ralph("task", "skip", "1", expect=0)
    file = project.root / "fix_plan.md"
    assert file.read_text() == "# Plan\n\n- [ ] B [SKIPPED]\n- [ ] C\n  - [ ] Works\n"
    for _ in "BC":
        project.ralph("task", "remove", "1", expect=0)
    project.ralph("task", "add", "D", expect=0)
    assert file.read_text() == "# Plan\n\n- [ ] D\n"


def test_a_bare_run_takes_the_one_spec_that_has_work_left_and_stays_with_it(tmp_path):
    specs = {".kiro/specs/a/tasks.md": "- [x] 1. A\n", ".kiro/specs/b/tasks.md": "- [ ] 1. B\n"}
    project = Project(tmp_path, specs)
    project.run(f"touch b; {DONE}", expect=0)
    assert [(t["title"], t["status"]) for t in project.json("tasks")["tasks"]] == [("B", "done")]
