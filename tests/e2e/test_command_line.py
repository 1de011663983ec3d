"""Flags, settings and the faults in them."""

import json
import re
import tomllib
from pathlib import Path

import pytest

from support.loops import DONE, Project, plan
from support.parts import git, write

WRITE = "echo $N > $RALPH_TASK_ID.txt\n"


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"tasks.json": plan("One", "Two")})


def untouched(project):
    refs = git(project.root, "for-each-ref", "--format=%(refname)")
    return refs == "refs/heads/main" and not git(project.root, "status", "--short", "--ignored")


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        ("--max-iteration=3", "--max-iterations"),
        ("-n 0", "--max-iterations"),
        ("--max-time 8", "--max-time: '8' is not a duration"),
        ("--max-cost nan", "--max-cost"),
        ("--tasks tasks.json --prompt x", "--tasks and --prompt"),
        ("--tasks nowhere.json --verify true", "nowhere.json"),
        ("--verify true --agent clod", "claude"),
        ("--verify true --env KEY=secret", "--env"),
        ("--verify=", "--verify is empty"),
        ("--agent-cmd true", "--no-verify"),
        ("--verify true --agent-cmd true --review", "--reviewer"),
        ("nightly", "There is no loop 'nightly'"),
    ],
)
def test_bad_flags_exit_64_name_the_fault_and_change_nothing(tmp_path, flags, said):
    project = Project(tmp_path, {"tasks.json": plan("One", "Two"), "app.sh": "true\n"})
    output = project.ralph("run", *flags.split(), expect=64).stdout
    assert said in output
    assert "secret" not in output
    assert untouched(project)


def test_outside_a_repository_run_says_so_and_tasks_still_reads_a_plan(project):
    write(project.home, {"plan.json": plan("Alone")})
    assert "git" in project.ralph("run", "--prompt", "x", cwd=project.home, expect=64).stdout
    listed = json.loads(project.ralph("tasks", "plan.json", "--json", cwd=project.home).stdout)
    assert (listed["next"], listed["tasks"][0]["title"]) == ("T1", "Alone")


def test_a_missing_agent_is_found_before_anything_is_made(project):
    (project.bin / "git").symlink_to(Path(git(project.root, "--exec-path"), "git"))
    project.env["PATH"] = str(project.bin)
    output = project.ralph("run", "--verify", "true", "--sandbox", "none", expect=5).stdout
    assert "@anthropic-ai/claude-code" in output
    assert untouched(project)


def test_the_first_run_saves_the_job_and_no_other_flag(project):
    project.run(
        WRITE + DONE, "--max-iterations=1", "--setup", "true", "--allow", "a.test", expect=1
    )
    assert tomllib.loads((project.root / ".ralph/default/loop.toml").read_text()) == {
        "version": 1,
        "tasks": "tasks.json",
        "setup": "true",
        "agent_cmd": "scripted",
        "gates": [{"name": "true", "run": "true"}],
    }
    assert (
        "10 iterations, $25.00, 8h, 1h"
        in project.ralph("run", "--sandbox", "none", expect=0).stdout
    )
    assert "history" not in git(project.root, "status", "--short", "-uall")


def test_a_dry_run_shows_each_limit_with_its_origin_and_changes_nothing(project):
    write(project.env["RALPH_HOME"], {"settings.toml": "[limits]\ncost_usd = 5\niterations = 7\n"})
    flags = ("run", "--dry-run", "--verify", "touch ran", "--agent-cmd", "touch ran")
    output = project.ralph(*flags, "--max-time", "2h", expect=0).stdout
    assert "7 iterations (user settings), $5.00 (user settings), 2h (flag)" in output
    assert "**T1: One**" in output
    assert untouched(project)
    write(project.root, {".ralph/default/loop.toml": "[limits]\niterations = 1\n"})
    preview = project.json(*flags)
    assert preview["job"]["origins"]["limits.iterations"] == "loop.toml"
    assert [task["id"] for task in preview["tasks"]] == ["T1"]


def test_json_streams_nothing_but_events(project):
    output = project.run(WRITE + DONE, "--json", expect=0).stdout
    events = [json.loads(line) for line in output.splitlines()]
    assert (events[0]["type"], events[-1]["outcome"]) == ("run_started", "complete")
    assert {"activity", "gate_finished", "task_done"} <= {event["type"] for event in events}


def test_a_reader_that_goes_away_does_not_harm_the_run(project):
    with project.start(*project.run_args(WRITE + DONE)) as runner:
        runner.stdout.close()
        assert runner.wait(120) == 0
    assert project.results() == ["landed", "landed"]


def test_with_several_loops_one_is_named(project):
    settings = 'goal = "Write"\nagent_cmd = "scripted"\nsandbox = "none"\nno_verify = true\n'
    write(project.root, {f".ralph/{name}/loop.toml": settings for name in ("a", "b")})
    project.program("scripted", WRITE + DONE)
    assert "a, b" in project.ralph("run", expect=64).stdout
    assert "ralph merge b" in project.ralph("run", "b", expect=0).stdout
    assert project.landed("goal.txt", "ralph/b") == "1"


def test_the_help_of_run_starts_with_ten_flags_and_lists_none_twice(project):
    sections = project.ralph("run", "--help", expect=0).stdout.split("\n\n")
    flags = [re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", section) for section in sections]
    first, every = next(filter(None, flags)), [flag for some in flags for flag in some]
    assert (len(first), first[0]) == (10, "--tasks")
    assert len(every) == len(set(every)) > 40
