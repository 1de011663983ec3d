import shutil
from pathlib import Path

import pytest

from ralph.api.edit_tasks import add_task, finish_task, reopen_task
from ralph.api.starting.init import init_loop
from ralph.api.status import tasks_of
from ralph.errors import BadInput
from ralph.store.loops import Loop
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
    added = add_task(loop, "More", depends_on=[second.id], check="test -f more")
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
