"""What carries over from one run to the next, and what must not."""

import shutil

import pytest

from support.loops import DONE, PYTEST, Project, plan
from support.parts import commit, git, write

WRITE = "echo $N > $RALPH_TASK_ID.txt\n"


@pytest.fixture
def two(tmp_path):
    return Project(tmp_path, {"tasks.json": plan("One", "Two")})


def test_a_check_that_was_red_for_a_missing_tool_proves_nothing_by_turning_green(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan({"title": "One", "check": "new-tool"})})
    project.run(WRITE, "--once", expect=1)
    project.program("new-tool", "true")
    project.run("true", "--once", expect=1)
    assert project.events("task_done") == []


def test_a_red_check_that_a_persons_commit_turns_green_needs_no_agent(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan({"title": "One", "check": "test -e a"})})
    project.run("true", "--once", expect=1)
    commit(project.root, {"a": ""})
    project.run("true", expect=0)
    assert project.calls() == 1


def test_work_on_a_deleted_branch_earns_no_credit(two):
    two.run(f"{WRITE}if [ $N = 1 ]; then {DONE}; fi", "-n", "2", expect=1)
    git(two.root, "branch", "-D", "ralph/default")
    assert "The work on T1 isn't on ralph/default" in two.run(DONE, "--once", expect=1).stdout
    assert two.results() == ["landed", "landed", "dry"]


def test_a_goal_is_paid_for_once_and_asked_anew_after_a_merge(two):
    for calls in (1, 1):
        two.run(WRITE + DONE, "--prompt", "Update it", expect=0)
        assert two.calls() == calls
    git(two.root, "merge", "ralph/default")
    two.run(WRITE + DONE, "--prompt", "Update it", expect=0)
    assert two.landed("goal.txt") == "2"


def test_known_failures_outlive_a_broken_first_try(tmp_path):
    tests = "def test_old(): assert False\ndef test_fine(): assert True\n"
    project = Project(tmp_path, {"test_it.py": tests})
    flags = ("--prompt", "Add a file", "--known-failures", "--once")
    project.run("true", *flags, "--setup", "echo no disk; false", verify=PYTEST, expect=1)
    assert "| no disk" in project.events("notice")[-1]["text"]
    project.run(WRITE + DONE, *flags, "--setup", "", verify=PYTEST, expect=0)
    assert project.results() == ["dry", "landed"]


def test_an_earlier_plans_question_takes_no_answer(two):
    two.run("echo '<promise>DECIDE:which?</promise>'", expect=3)
    write(two.root, {"tasks.json": plan("Another")})
    assert "No question waits" in two.ralph("answer", "This one", expect=64).stdout


def test_a_copied_repository_reads_its_own_plan(two):
    two.run(WRITE + DONE, "--tasks", "tasks.json", "--once", expect=1)
    copy = shutil.copytree(two.root, two.scratch / "copy")
    write(copy, {"tasks.json": plan("Only in the copy")})
    assert "Only in the copy" in two.ralph("status", cwd=copy, expect=0).stdout
    assert f"cd {two.root}" in two.ralph("status", "default", cwd=two.home, expect=0).stdout


def test_namesakes_in_two_worktrees_have_a_branch_each(two):
    git(two.root, "worktree", "add", "-q", two.scratch / "side")
    two.run(WRITE + DONE, "--once", expect=1)
    args = two.run_args(f"touch side.txt; {DONE}", "--once")
    output = two.ralph(*args, cwd=two.scratch / "side", expect=1).stdout
    assert "so work lands on ralph-default" in output
    assert two.landed("side.txt") is two.landed("T1.txt", "ralph-default") is None


def test_a_link_to_the_plan_is_a_control_file_too(tmp_path):
    project = Project(tmp_path, {"docs/plan.json": plan("One")})
    (project.root / "tasks.json").symlink_to("docs/plan.json")
    commit(project.root, {})
    project.run(f"sed -i s/open/done/ tasks.json; {DONE}", "--once", expect=1)
    assert project.results() == ["dry"]
