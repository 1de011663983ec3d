"""`ralph doctor` and `ralph sandbox shell`."""

import json
import subprocess
from pathlib import Path

import pytest

from support.loops import DONE, Project, plan
from support.parts import commit, git, need, until, write

CLEAR = {"title": "One", "criteria": ["It works"]}
# Runs the command that it is given, and confines nothing.
HOLLOW_BWRAP = '#!/bin/sh\nwhile [ "$1" != -- ]; do shift; done; shift; exec "$@"\n'


@pytest.fixture
def project(tmp_path):
    need("bwrap")
    project = Project(tmp_path, {"tasks.json": plan(CLEAR), "code.txt": "committed\n"})
    project.program("claude", "exit 1")
    project.env["ANTHROPIC_API_KEY"] = "s3cret"
    return project


def findings(project, *flags, expect, cwd=None):
    """The text of the findings, by topic and level."""
    output = project.ralph("doctor", "--json", *flags, expect=expect, cwd=cwd).stdout
    report, found = json.loads(output), {}
    assert report["ready"] == (expect == 0)
    assert "s3cret" not in output
    for finding in report["findings"]:
        key = f"{finding['topic']} {finding['level']}"
        found[key] = found.get(key, "") + finding["text"] + "\n"
    return found


def everything_in(*folders):
    paths = (path for folder in folders for path in Path(folder).rglob("*"))
    return {path: path.is_file() and path.read_bytes() for path in paths}


def test_a_sound_job_is_ready_and_nothing_is_changed_or_left_behind(project):
    write(project.root, {"code.txt": "edited\n", ".venv/a": ""})
    write(project.env["RALPH_HOME"], {"settings.toml": "[limits]\ncost_usd = 7"})
    before = everything_in(project.root)
    gate = f"grep -x committed code.txt && ! test -e {project.root}/code.txt"
    found = findings(project, "--tasks", "tasks.json", "--verify", gate, "-n", "4", expect=0)

    assert [key for key in found if not key.endswith(" ok")] == ["git warning"]
    assert "changes: code.txt. " in found["git warning"]
    assert "green" in found["gates ok"]
    assert "version 1.0.0, login from ANTHROPIC_API_KEY" in found["agent ok"]
    assert "4 iterations (flag), $7.00 (user settings), 8h (default)" in found["limits ok"]
    assert everything_in(project.root) == before
    assert not everything_in(Path(project.env["RALPH_HOME"], "cache"))
    assert not list(project.home.glob(".ralph*"))
    assert project.calls("claude") == 0


def test_what_would_spoil_a_run_is_a_warning_with_its_fix(project):
    large = {"title": "All of it", "criteria": [f"Part {n}" for n in range(12)]}
    commit(project.root, {"tasks.json": plan(CLEAR, "Vague", large)})
    output = project.ralph(
        "doctor", "--tasks", "tasks.json", "--verify", "./no-such-tool", "-n", "2", expect=0
    ).stdout

    for words in ("criteria: T2. Add", "T3. Split", "-n 6", "not found", "--setup", "4 warnings"):
        assert words in output


def test_a_red_gate_names_its_failing_tests(project):
    commit(project.root, {"test_a.py": "def test_sum(): assert 0\ndef test_fine(): pass\n"})
    found = findings(project, "--tasks", "tasks.json", "--verify", "pytest --tb=no -rN", expect=0)
    assert "\n| test_a.py::test_sum\nWhat fails" in found["gates warning"]


def test_each_problem_is_found_in_one_go(project):
    write(project.root, {"tasks.json": "{"})
    found = findings(
        project, "--tasks", "tasks.json", "--verify", "true", "--agent-cmd", "/no/agent", expect=5
    )
    assert "tasks.json" in found["loop problem"]
    assert "/no/agent" in found["agent problem"]
    assert {"sandbox ok", "gates ok"} < set(found)


def test_a_sandbox_that_starts_and_confines_nothing_is_found_out(project):
    write(project.bin, {"bwrap": HOLLOW_BWRAP})
    (project.bin / "bwrap").chmod(0o755)
    found = findings(project, "--tasks", "tasks.json", "--verify", "true", expect=5)
    for leak in ("read your home folder", "write to the temporary folder", "reach a server"):
        assert leak in found["sandbox problem"]


def test_outside_a_repository_the_machine_is_still_checked(project):
    found = findings(project, expect=5, cwd=project.bin)
    assert set(found) == {"git problem", "limits ok", "agent ok", "sandbox ok"}
    assert "git init" in found["git problem"]


def shell(project, commands, *flags):
    with project.start("sandbox", "shell", *flags, stdin=subprocess.PIPE) as process:
        output, _ = process.communicate(commands, timeout=120)
    return process.returncode, output


def test_the_shell_has_the_agents_login_and_not_the_users_files(project):
    write(project.home, {"diary": "private", ".claude/CLAUDE.md": "Be brief."})
    project.env["OTHER_KEY"] = "unrelated"
    commands = f"cat code.txt ~/.claude/CLAUDE.md {project.home}/diary; env; touch new; exit 3"
    code, output = shell(project, commands)

    assert code == 3
    assert all(text in output for text in ("committed", "Be brief.", "ANTHROPIC_API_KEY=s3cret"))
    assert not any(text in output for text in ("private", "unrelated"))
    assert git(project.root, "status", "--porcelain") == ""


def test_neither_disturbs_a_running_loop(project):
    agent = (
        f"echo mine > work.txt; touch $T/started; until [ -e $T/go ]; do sleep 0.1; done; {DONE}"
    )
    with project.start(*project.run_args(agent, "--tasks", "tasks.json")) as runner:
        try:
            until((project.scratch / "started").exists, "the agent starts")
            assert shell(project, "test ! -e work.txt && rm code.txt")[0] == 0
            assert "ralph stop default" in findings(project, expect=5)["loop problem"]
        finally:
            (project.scratch / "go").touch()
        assert runner.wait(120) == 0
    assert (project.landed("work.txt"), project.landed("code.txt")) == ("mine", "committed")
