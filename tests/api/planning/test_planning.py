"""`ralph plan`, through the real command."""

import json
import signal

import pytest

from support import offline
from support.loops import DONE, Project, plan
from support.parts import git, until, write
from support.planners import PRD, answer, task
from support.terminal import in_terminal

FILES = {"Makefile": "test:\n\t@true\n"}
TWO = answer(task("N2", "Wave", "N1"), task("N1", "Greet", check="test -f greet"))
CYCLE = answer(task("N1", "Greet", "N1"))
FLAGS = ("--agent-cmd", "planner", "--sandbox", "none")
COSTS = """echo '{"cost_usd": 0.25, "tokens": 100}' > "$RALPH_USAGE_FILE"; """


def planning(tmp_path, *answers, files=FILES, before=COSTS):
    project = Project(tmp_path, files)
    write(project.scratch, {f"answer.{n}": text for n, text in enumerate(answers, 1)})
    project.program("planner", f'{before}\ncat "$T/answer.$N"')
    return project


def listed(project, *args):
    return [(t["id"], t["title"], t["depends_on"]) for t in project.json("tasks", *args)["tasks"]]


def test_a_proposal_is_kept_until_it_is_accepted_and_is_paid_for_once(tmp_path):
    project = planning(tmp_path, TWO, before=COSTS + "echo changed > Makefile")
    shown = project.ralph("plan", "Greet people", *FLAGS, expect=3).stdout
    assert all(text in shown for text in ("check: test -f greet", "$0.25", "ralph plan --yes"))
    assert "Greet people" in project.prompt(1, "planner")
    assert "`make test`" in project.prompt(1, "planner")
    assert (
        git(project.root, "status", "--porcelain") == git(project.root, "branch", "-l", "r*") == ""
    )

    assert "cost nothing now" in project.ralph("plan", "Greet people", *FLAGS, expect=3).stdout
    project.ralph("plan", "--yes", expect=0)
    assert project.calls("planner") == 1
    assert listed(project) == [("1", "Greet", []), ("2", "Wave", ["1"])]
    assert (project.root / ".ralph/default/PRD.md").read_text() == PRD + "\n"
    assert project.json("status")["cost_usd"] == 0.25
    [call] = project.events("agent_started")
    assert (call["role"], call["iteration"]) == ("plan", None)
    assert "No proposal waits" in project.ralph("plan", "--yes", expect=64).stdout


def test_a_terminal_asks_and_a_revision_builds_on_what_was_declined(tmp_path):
    project = planning(tmp_path, TWO, answer(task("N1", "Greet")))
    assert in_terminal(project, ["plan", "Greet people", *FLAGS], "Accept it?", "n")[0] == 3
    revise = ["plan", "--revise", "No waving", "--sandbox", "none"]
    assert in_terminal(project, revise, "Accept it?", "y")[0] == 0
    assert all(
        text in project.prompt(2, "planner") for text in ("Greet people", "Wave", "No waving")
    )
    assert listed(project) == [("1", "Greet", [])]


def test_faults_go_back_three_times_and_the_same_command_goes_on_from_there(tmp_path):
    sly = answer(task("N1", "Greet", may_edit=["**"]))
    project = planning(tmp_path, "Hm.", sly, CYCLE, TWO)
    assert "cycle" in project.ralph("plan", "Greet", "-y", *FLAGS, expect=4).stdout
    assert project.calls("planner") == 3
    assert "may_edit is not a field" in project.prompt(3, "planner")
    assert not (project.root / ".ralph/default/loop.toml").exists()

    result = project.json("plan", "Greet", "-y", *FLAGS)
    assert "in a cycle: N1 → N1" in project.prompt(4, "planner")
    assert (result["accepted"], result["cost_usd"], len(result["tasks"])) == (True, 0.25, 2)
    assert project.json("status")["cost_usd"] == 1


@pytest.mark.parametrize(
    ("flags", "script", "code", "said"),
    [
        (["--max-cost", "0.4"], COSTS + "[ $N = 1 ] || exec sleep 60", 1, "cost ceiling of $0.40"),
        (["--max-time", "1s"], "exec sleep 60", 1, "time ceiling"),
        ([], "echo 'No such key' >&2; exit 1", 5, "No such key"),
    ],
    ids=["cost", "time", "crash"],
)
def test_a_ceiling_or_a_failure_ends_planning(tmp_path, flags, script, code, said):
    project = planning(tmp_path, CYCLE, TWO, before=script)
    assert said in project.ralph("plan", "Greet", "-y", *FLAGS, *flags, expect=code).stdout
    assert not (project.root / ".ralph/default/tasks.json").exists()


def test_ctrl_c_loses_neither_the_answer_so_far_nor_the_spend(tmp_path):
    project = planning(tmp_path, CYCLE, "", TWO, before=COSTS + "[ $N != 2 ] || exec sleep 60")
    with project.start("plan", "Greet", "-y", *FLAGS) as process:
        until(lambda: any(e["call"] == 2 for e in project.events("spent")), "the second call")
        process.send_signal(signal.SIGINT)
        process.communicate(timeout=60)
    assert process.returncode == 130
    project.ralph("plan", "Greet", "-y", *FLAGS, expect=0)
    assert "in a cycle" in project.prompt(3, "planner")
    assert project.json("status")["cost_usd"] == 0.75


def test_in_an_empty_repository_the_planner_names_the_gate(tmp_path):
    gated = answer(task("N1", "Greet"), gates=["test -f greet"])
    project = planning(tmp_path, TWO, gated, files={})
    project.ralph("init", expect=0)
    assert "New gate: test -f greet" in project.ralph("plan", "Hi", "-y", *FLAGS, expect=0).stdout
    project.run(f"touch greet; {DONE}", verify=None, expect=0)
    assert project.events("run_started")[0]["job"]["gates"] == ["test -f greet"]
    assert listed(project) == [("1", "Greet", [])]


def test_an_example_that_was_edited_stays_and_is_still_no_real_gate(tmp_path):
    project = planning(tmp_path, answer(task("N1", "Greet"), gates=["true"]), files={})
    project.ralph("init", expect=0)
    file = project.root / ".ralph/default/tasks.json"
    file.write_text(file.read_text().replace("An example", "Mine"))
    project.ralph("plan", "Greet", "-y", *FLAGS, expect=0)
    assert [id for id, *_ in listed(project)] == ["0", "1"]


def test_a_prd_file_adds_to_another_tools_plan(tmp_path):
    files = FILES | {"plans/fix_plan.md": "- [x] Old\n", "plans/PRD.md": "Old wishes\n"}
    project = planning(tmp_path, TWO, files=files)
    write(project.root, {"wish.md": "# Wish\r\nBe polite.\r\n".encode("utf-16")})
    assert "not a file" in project.ralph("plan", "whish.md", *FLAGS, expect=64).stdout
    assert "in quotes" in project.ralph("plan", "be", "polite", *FLAGS, expect=64).stdout
    project.ralph("plan", "wish.md", "-y", *FLAGS, expect=0)
    assert all(text in project.prompt(1, "planner") for text in ("Be polite.", "1 (done): Old"))
    assert [title for _, title, _ in listed(project)] == ["Old", "Greet", "Wave"]
    prd = (project.root / ".ralph/default/PRD.md").read_text()
    assert "`plans/PRD.md`" in prd
    assert prd.endswith("# Wish\nBe polite.\n")


def test_a_stalled_task_is_cut_up_and_what_needed_it_waits_for_the_parts(tmp_path):
    tasks = plan(
        {"title": "Next", "depends_on": ["T2"], "priority": 1},
        {"title": "Huge", "check": "test -f T2a -a -f T2"},
    )
    parts = answer(task("N1", "Half"), task("N2", "Rest"))
    project = planning(tmp_path, parts, files={"tasks.json": tasks})
    stalled = project.run("echo Too much for me", "--dry-rounds", "1", expect=4)
    assert "ralph plan --split T2" in stalled.stdout
    assert "no task 'T9'" in project.ralph("plan", "--split", "T9", *FLAGS, expect=64).stdout

    project.ralph("plan", "--split", "T2", "-y", *FLAGS, expect=0)
    assert "Too much for me" in project.prompt(1, "planner")
    project.run(f"touch $RALPH_TASK_ID; {DONE}", expect=0)
    assert [event["task"]["id"] for event in project.events("task_done")] == ["T2a", "T2", "T1"]


def test_the_real_claude_plans_in_the_sandbox(tmp_path):
    project = Project(tmp_path, FILES | {"NOTES": "The greeting is Ahoy.\n"})
    search = {"name": "Grep", "input": {"pattern": "greeting", "output_mode": "content"}}
    turns = [{"tool": search}, {"text": TWO}]
    argv = ["ralph", "plan", "Greet people", "--yes", "--json"]
    ran = offline.run(argv, {"claude": turns}, home=project.home, cwd=project.root)
    assert ran.process.returncode == 0, ran.process.stderr
    result = json.loads(ran.process.stdout)
    assert [row["title"] for row in result["tasks"]] == ["Greet", "Wave"]
    assert result["cost_usd"] == project.json("status")["cost_usd"] > 0
    assert "Greet people" in ran.requests["claude"][0].body
    assert "The greeting is Ahoy." in ran.requests["claude"][1].body


def test_a_fallback_plans_when_the_agent_is_limited(tmp_path):
    settings = "fallback = 'spare'\nno_verify = true\n[agents.spare]\nrun = 'cat answer'\n"
    files = {".ralph/a/loop.toml": settings, ".ralph/a/tasks.json": plan("Old"), "answer": TWO}
    project = Project(tmp_path, files)
    argv, turns = ["ralph", "plan", "Greet people"], [{"error": "usage_limit"}]
    ran = offline.run(argv, {"claude": turns}, home=project.home, cwd=project.root)
    assert "spare takes over" in ran.process.stdout
    assert [call["agent"] for call in project.events("agent_started", "a")] == ["claude", "spare"]
    assert ran.process.returncode == 3, ran.process.stderr
