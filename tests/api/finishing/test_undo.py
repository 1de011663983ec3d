import pytest

from ralph.api.finishing.merge import merge
from ralph.api.finishing.undo import undo
from ralph.api.status import status_of, tasks_of
from ralph.errors import BadInput, CannotWork
from support.finished import SUITE, SUITE_FILES, WORK, commit_only, finished, run
from support.parts import git


def statuses(loop):
    return [task.status for task in tasks_of(loop).tasks]


def refusal(loop, task):
    before = git(loop.root, "rev-parse", "ralph/default"), statuses(loop)
    with pytest.raises(CannotWork) as refused:
        undo(loop, task)
    assert (git(loop.root, "rev-parse", "ralph/default"), statuses(loop)) == before
    return str(refused.value)


def test_all_of_a_tasks_landings_are_reverted_and_it_can_be_done_again(tmp_path):
    script = f"if test -e part; then {WORK}; else touch part; exit; fi"
    project, loop = finished(tmp_path, tasks=("One", "Two"), script=script)
    assert "Reverted 2 commits" in project.ralph("undo", "t1", expect=0).stdout
    assert [project.landed(name) for name in ("part", "T1.txt", "T2.txt")] == [None, None, "T2"]
    assert statuses(loop) == ["open", "done"]
    assert status_of(loop).next[0].why == "go on"
    assert project.events("task_reopened")[0]["revert"] == git(
        loop.root, "rev-parse", "ralph/default"
    )
    with pytest.raises(BadInput, match="T1 is undone already"):
        undo(loop, "T1")
    with pytest.raises(BadInput, match="Work has landed for: T2"):
        undo(loop, "T9")
    run(project)
    assert undo(loop, "T1").landings == 1


def test_a_revert_that_conflicts_names_the_later_task(tmp_path):
    project, loop = finished(tmp_path, tasks=("One", "Two"), script="echo $RALPH_TASK_ID > same")
    assert "in same. Undo T2 first" in refusal(loop, "T1")
    git(project.root, "switch", "-q", "ralph/default")
    assert "is checked out" in refusal(loop, "T2")
    git(project.root, "switch", "-q", "main")
    undo(loop, "T2")
    undo(loop, "T1")
    assert project.landed("same") is None


def test_a_task_may_take_back_its_own_tests_but_not_anothers(tmp_path):
    cases = {"cases/one": "test -e T1.txt", "cases/two": "test -e T1.txt && test -e T2.txt"}
    script = f"{WORK}; echo true > cases/new-$RALPH_TASK_ID"
    _, loop = finished(tmp_path, SUITE_FILES | cases, ("One", "Two"), gate=SUITE, script=script)
    said = refusal(loop, "T1").split("\n")[1]
    assert "two" in said
    assert "one" not in said
    assert undo(loop, "T2").commit
    assert undo(loop, "T1").commit


def test_another_tasks_check_is_kept_green(tmp_path):
    second = {"title": "Two", "check": "test -e T1.txt && test -e T2.txt"}
    _, loop = finished(tmp_path, tasks=("One", second))
    assert "the check of T2 turned red" in refusal(loop, "T1")


def test_a_gate_that_was_green_before_the_task_stays_green(tmp_path):
    _, loop = finished(tmp_path, tasks=("One", "Two"), gate="test ! -e T2.txt || test -e T1.txt")
    assert "gate turned red" in refusal(loop, "T1")


def test_work_that_was_squashed_into_main_is_undone_and_merged_again(tmp_path):
    project, loop = finished(tmp_path, tasks=("One", "Two"))
    git(project.root, "merge", "--squash", "ralph/default")
    git(project.root, "commit", "-qam", "Squash")
    commit_only(project.root, {"later": "later"})
    undo(loop, "T1")
    assert project.landed("later") == "later"
    assert merge(loop).marked == ("T1",)
    assert git(project.root, "ls-files").split() == ["T2.txt", "later", "tasks.json"]
    assert git(project.root, "show", "HEAD:tasks.json").count('"open"') == 1
