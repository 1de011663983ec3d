"""Other tools' plans through the real command: found, worked through, changed and refused."""

from pathlib import Path

import pytest

from support.loops import DONE, Project, plan
from support.parts import git, until, write
from support.terminal import in_terminal

FIXTURES = Path(__file__).parents[1] / "plans" / "fixtures"
KINDS = sorted(folder.name for folder in FIXTURES.iterdir() if folder.is_dir())
WORK = f"echo $N > work-$N; {DONE}"


def fixture(tmp_path, kind):
    files = filter(Path.is_file, (FIXTURES / kind).rglob("*"))
    return Project(tmp_path, {f.relative_to(FIXTURES / kind): f.read_bytes() for f in files})


def done_titles(project):
    return [event["task"]["title"] for event in project.events("task_done")]


@pytest.mark.parametrize("kind", KINDS)
def test_a_bare_run_finds_the_plan_and_completes_it(tmp_path, kind):
    project = fixture(tmp_path, kind)
    project.run(WORK, expect=0)
    assert done_titles(project) == ["Write two.txt", "Write three.txt"]
    assert [task["status"] for task in project.json("tasks")["tasks"]] == ["done"] * 3
    branch = project.events("run_started")[0]["job"]["branch"]
    assert git(project.root, "diff", "--name-only", "HEAD", branch).split() == ["work-1", "work-2"]


def test_the_plans_own_checks_are_the_gates(tmp_path):
    project = fixture(tmp_path, "ralphex")
    project.run(f"rm -f four.txt; [ $N != 1 ] || touch four.txt; {WORK}", verify=None, expect=0)
    assert project.results() == ["rejected", "landed", "landed"]


@pytest.mark.parametrize(
    ("kind", "memory"), [("pageai", ".agent/logs/LOG.md"), ("junkie", "plans/ralph-state.md")]
)
def test_the_plans_own_prompt_memory_and_steering_are_used(tmp_path, kind, memory):
    project = fixture(tmp_path, kind)
    write(project.root, {".agent/STEERING.md": "Mind the gap.\n"})
    project.run(f'echo "Lesson $N" >> {memory}; {WORK}', expect=0)
    assert "Keep each file to one line." in project.prompt(1)
    assert ("Mind the gap." in project.prompt(1)) == (kind == "pageai")
    assert "Lesson 1" in project.prompt(2)
    assert "Lesson 2" in (project.root / memory).read_text()


@pytest.mark.parametrize(
    ("files", "said"),
    [
        ({"tasks.json": plan("A", "B")[:70]}, "line 6"),
        ({"tasks.json": plan({"title": "A", "depends_on": ["T1"]})}, "cycle: T1"),
        ({"tasks.json": plan({"title": "A", "depends_on": ["T7"]})}, 'T1 depends on "T7"'),
        ({"tasks.json": plan()}, "nothing to work on"),
        ({"tasks.json": plan("A"), "fix_plan.md": "- [ ] B\n"}, "tasks.json, fix_plan.md"),
    ],
)
def test_a_bad_plan_or_several_change_nothing(tmp_path, files, said):
    project = Project(tmp_path, files)
    assert said in project.run(WORK, expect=64).stdout
    assert project.calls() == 0
    assert git(project.root, "status", "--porcelain", "--ignored") == ""
    assert git(project.root, "for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_a_task_for_a_person_holds_up_only_what_needs_it(tmp_path):
    tasks = plan(
        {"title": "Sign", "for_person": True}, {"title": "Ship", "depends_on": ["T1"]}, "Doc"
    )
    project = Project(tmp_path, {"tasks.json": tasks})
    assert "ralph task done T1" in project.run(WORK, expect=2).stdout
    assert done_titles(project) == ["Doc"]
    project.ralph("task", "done", "t1", expect=0)
    project.run(WORK, expect=0)
    assert (done_titles(project), project.calls()) == (["Doc", "Sign", "Ship"], 2)


def test_the_agent_picks_among_the_ready_tasks(tmp_path):
    tasks = plan("A", "B", "C", {"title": "D", "depends_on": ["T1"]})
    project = Project(tmp_path, {"tasks.json": tasks})
    picks = "case $N in 1) echo '<next>t3</next>';; *) echo '<next>T4</next>';; esac"
    script = f'if [ "$RALPH_READ_ONLY" ]; then {picks}; else {WORK}; fi'
    assert "named no ready task" in project.run(script, "--order", "agent", expect=0).stdout
    assert done_titles(project) == ["C", "A", "D", "B"]
    assert "T4" not in project.prompt(1)


def test_choosing_a_task_is_billed_to_the_run_and_to_no_task(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("A", "B")})
    pick = """echo '{"cost_usd": 2}' > "$RALPH_USAGE_FILE"; echo '<next>T2</next>'"""
    script = f'if [ "$RALPH_READ_ONLY" ]; then {pick}; else {WORK}; fi'
    project.run(script, "--order", "agent", "--max-task-cost", 1, expect=0)
    assert done_titles(project) == ["B", "A"]
    assert project.json("status")["run"]["cost_usd"] == 2


def test_with_no_gate_a_terminal_offers_the_detected_ones(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("A"), "Makefile": "test:\n\t@true\n"})
    args = project.run_args(WORK, verify=None)
    assert "--verify 'make test'" in project.ralph(*args, expect=64).stdout
    assert in_terminal(project, args, "with these?", "n")[0] == 64
    assert in_terminal(project, args, "with these?", "y")[0] == 0
    assert "make test" in (project.root / ".ralph/default/loop.toml").read_text()


def test_tasks_are_added_finished_and_reopened_while_the_loop_runs(tmp_path):
    project = fixture(tmp_path, "checklist")
    script = f'until [ -e "$T/go" ]; do sleep 0.05; done; {WORK}'
    with project.start(*project.run_args(script)) as run:
        try:
            until(project.calls, "the first attempt")
            assert project.json("task", "add", "More", "--check", "test -f work-3")["id"] == "4"
            project.ralph("task", "done", "3", expect=0)
            project.ralph("task", "reopen", "default", "1", expect=0)
        finally:
            (project.scratch / "go").touch()
        output, _ = run.communicate(timeout=120)
    assert run.returncode == 0, output
    assert [event["task"]["id"] for event in project.events("iteration_started")] == ["2", "1", "4"]


def test_finishing_a_task_ends_its_wait_for_an_answer(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("A")})
    project.run("echo '<promise>DECIDE:Which one?</promise>'", expect=3)
    project.ralph("task", "done", "T1", expect=0)
    assert "No question waits" in project.ralph("answer", "That one", expect=64).stdout
    project.ralph("task", "reopen", "T1", expect=0)
    assert project.json("tasks")["next"] == "T1"
    assert len(project.events("task_reopened")) == 1
