"""Runs that are killed, stopped, doubled, steered or pulled from under, and what survives."""

import json
import os
import pty
import shutil
import signal
import sys

import psutil
import pytest

from support.loops import DONE, Project, plan
from support.parts import commit, git, need, until, write

WRITE = "echo $N > $RALPH_TASK_ID.txt\n"
PAUSE = 'touch "$T/at.$N"; until [ -e "$T/go.$N" ]; do sleep 0.05; done\n'


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"tasks.json": plan("One", "Two"), "shared.txt": "base\n"})


def reached(project, call):
    until((project.scratch / f"at.{call}").exists, f"call {call} starts")


def release(project, call):
    (project.scratch / f"go.{call}").touch()


def finish(runner, code):
    output, _ = runner.communicate(timeout=120)
    assert runner.returncode == code, output
    return output


def alive(processes):
    def running(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return [process for process in processes if running(process)]


def sleeping_family(runner):
    """All that the runner has started, once that includes the agent's two sleeps."""
    family = alive(psutil.Process(runner.pid).children(recursive=True))
    try:
        return family if sum(p.cmdline() == ["sleep", "97"] for p in family) == 2 else None
    except psutil.NoSuchProcess:
        return None


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_signal_that_a_jobs_thread_takes_stops_the_run_too(project):
    with project.start(*project.run_args(PAUSE)) as runner:
        until((project.scratch / "at.1").exists, "the agent")
        threads = {thread.id for thread in psutil.Process(runner.pid).threads()}
        os.kill(max(threads - {runner.pid}), signal.SIGINT)  # Linux prefers the thread it is given
        assert runner.wait(30) == 130


@pytest.mark.parametrize(
    ("sandbox", "number"),
    [
        ("none", signal.SIGTERM),
        ("none", signal.SIGKILL),
        ("bwrap", signal.SIGINT),
        ("bwrap", signal.SIGKILL),
    ],
)
def test_a_signal_leaves_no_process_and_the_next_run_goes_on_from_the_same_files(
    project, sandbox, number
):
    need(*["bwrap"] * (sandbox == "bwrap"))
    agent = f"""echo '{{"cost_usd": 0.5}}' > "$RALPH_USAGE_FILE"
    if [ $RALPH_ITERATION = 2 ]; then echo half > half.txt; setsid sleep 97 & sleep 97; fi
    touch $RALPH_TASK_ID.txt; {DONE}"""
    args = ("run", "--agent-cmd", agent, "--verify", "true", "--sandbox", sandbox)
    with project.start(*args) as runner:
        family = until(lambda: sleeping_family(runner), "the second attempt sleeps")
        until(lambda: any(e["call"] == 2 for e in project.events("spent")), "its spend is seen")
        runner.send_signal(number)
        finish(runner, -number if number == signal.SIGKILL else 130)
    until(lambda: not alive(family), "every process ends")

    project.ralph(*args, expect=0)
    assert project.results() == ["landed", "interrupted", "landed"]
    assert project.landed("half.txt") == "half"
    status = project.json("status")
    assert status["cost_usd"] == 1.5
    assert status["run"]["cost_usd"] == (1.5 if number == signal.SIGKILL else 0.5)


def test_closing_the_terminal_ends_the_run_in_order(project):
    args = project.run_args("setsid sleep 97 & sleep 97")
    terminal, device = pty.openpty()
    name = os.ttyname(device)
    streams = {"stdin": device, "stdout": device, "stderr": device}
    project.env["TERM"] = "xterm"
    with project.start(*args, preexec_fn=lambda: os.open(name, os.O_RDWR), **streams) as runner:
        os.close(device)
        screen = b""
        while b"custom is working" not in screen or b"unknown of $25.00" not in screen:
            screen += os.read(terminal, 4096)
        family = until(lambda: sleeping_family(runner), "the agent sleeps")
        os.close(terminal)
        assert runner.wait(60) == 130
    assert not alive(family)
    assert project.json("status")["outcome"] == "stopped"


def test_a_candidate_whose_verdict_was_cut_off_is_judged_without_a_new_attempt(project):
    gate = f"if [ -e T1.txt ] && mkdir {project.scratch}/at.1; then sleep 97; fi"
    args = project.run_args(WRITE + DONE, "--once", verify=gate)
    with project.start(*args) as runner:
        reached(project, 1)
        runner.kill()
    project.ralph(*args, expect=1)
    assert (project.calls(), project.results()) == (1, ["interrupted", "landed"])


@pytest.mark.parametrize(
    ("last", "moved"), [("landing", False), ("landing", True), ("task_done", True)]
)
def test_a_crash_around_the_landing_neither_loses_nor_repeats_it(project, last, moved):
    project.run(WRITE + DONE, "--once", expect=1)
    journal = project.root / ".ralph/default/history/journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    end = [json.loads(line)["type"] for line in lines].index(last)
    journal.write_text("".join(lines[: end + 1]) + lines[end + 1][:30])
    git(project.root, "checkout", "tasks.json")
    if not moved:
        git(project.root, "update-ref", "refs/heads/ralph/default", "main")

    project.run(WRITE + DONE, expect=0)
    assert project.calls() == 2
    assert git(project.root, "log", "--format=%s", "main..ralph/default") == "T2: Two\nT1: One"
    assert (project.root / "tasks.json").read_text().count('"done"') == 2


def test_a_detached_run_is_listed_refuses_a_twin_and_stops_after_its_iteration(project):
    args = project.run_args(PAUSE + WRITE + DONE)
    assert "ralph logs -f" in project.ralph(*args, "--detach", expect=0).stdout
    reached(project, 1)
    assert "already running" in project.ralph(*args, expect=5).stdout
    assert "already running" in project.ralph(*args, "--detach", expect=5).stdout
    (listed,) = json.loads(project.ralph("list", "--json", cwd=project.home).stdout)["loops"]
    assert (listed["status"], listed["tasks"][0]["status"]) == ("running", "running")
    with project.start("logs", "-f", listed["id"], cwd=project.home) as follower:
        project.ralph("stop", "--after-iteration", expect=0)
        release(project, 1)
        assert "It was asked to stop" in finish(follower, 0)
    assert project.results() == ["landed"]

    project.ralph(*args, "--detach", expect=0)
    reached(project, 2)
    assert "has stopped" in project.ralph("stop", expect=0).stdout
    assert project.json("status")["outcome"] == "stopped"


def test_edits_steer_a_running_loop_and_a_half_saved_file_pauses_it(project):
    with project.start(*project.run_args(PAUSE + WRITE + DONE)) as runner:
        reached(project, 1)
        project.ralph("steer", "Mind the gap", expect=0)
        write(project.root, {"tasks.json": '{"tasks": [{"id": "T1", "ti'})
        release(project, 1)
        until(lambda: project.events("waiting"), "the loop pauses")
        assert "tasks.json" in project.json("status")["reason"]
        write(project.root, {".ralph/default/PROMPT.md": "Be brief."})
        write(project.root, {"tasks.json": plan("One", "Two", "Three")})
        release(project, 2)
        release(project, 3)
        finish(runner, 0)
    assert ["Mind the gap" in project.prompt(n) for n in (1, 2, 3)] == [False, True, False]
    assert project.prompt(2).startswith("Be brief.\n")
    assert (project.root / "tasks.json").read_text().count('"done"') == 3


def test_a_persons_commits_are_built_on_and_a_checked_out_branch_is_waited_for(project):
    agent = f"{PAUSE}{WRITE}if [ $N = 2 ]; then echo agent > shared.txt; fi; {DONE}"
    desk = project.scratch / "desk"
    with project.start(*project.run_args(agent)) as runner:
        reached(project, 1)
        git(project.root, "worktree", "add", desk, "ralph/default")
        release(project, 1)
        until(lambda: project.events("waiting"), "the loop waits")
        commit(desk, {"person.txt": "mine"})
        git(desk, "checkout", "--detach")
        reached(project, 2)
        git(desk, "checkout", "ralph/default")
        commit(desk, {"shared.txt": "person\n"})
        git(desk, "checkout", "--detach")
        release(project, 2)
        release(project, 3)
        output = finish(runner, 0)
    assert project.results() == ["landed", "rejected", "landed"]
    assert "is checked out in" in output
    assert "conflicts with newer work on the branch in shared.txt" in project.prompt(3)
    assert [project.landed(n) for n in ("person.txt", "shared.txt", "T1.txt")] == [
        "mine",
        "person",
        "1",
    ]


def test_a_flood_of_output_leaves_a_capped_log_with_its_head_and_tail(project):
    project.run(f"echo first; yes | head -c 30000000; {WRITE}{DONE}", "--once", expect=1)
    history = project.root / ".ralph/default/history"
    log = (history / "iterations/0001/agent.log").read_bytes()
    assert log.startswith(b"first\n")
    assert log.endswith(b"</promise>\n")
    assert sum(file.stat().st_size for file in history.rglob("*")) < 2_500_000
    assert project.results() == ["landed"]


def test_an_emptied_loop_toml_pauses_and_a_mended_gate_judges_the_same_work_again(project):
    settings = 'agent_cmd = "scripted"\n[[gates]]\nname = "g"\nrun = "{}"\n'
    write(project.root, {".ralph/default/loop.toml": settings.format("test -e typo")})
    project.program("scripted", f"{PAUSE}touch T1.txt; {DONE}")
    with project.start("run", "--sandbox", "none", "-n", "2") as runner:
        reached(project, 1)
        write(project.root, {".ralph/default/loop.toml": ""})
        release(project, 1)
        until(lambda: project.events("waiting"), "the loop pauses")
        write(project.root, {".ralph/default/loop.toml": settings.format("test -e T1.txt")})
        release(project, 2)
        assert "is empty or gone" in finish(runner, 1)
    assert project.results() == ["rejected", "landed"]


@pytest.mark.parametrize(
    ("step", "nth"), [("commit-tree", 1), ("commit-tree", 2), ("update-ref", 4)]
)
def test_pruning_the_repository_in_mid_iteration_loses_no_work(tmp_path, step, nth):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    real, count = shutil.which("git"), project.scratch / "count"
    prune = f"env -i {real} -C {project.root} gc -q --prune=now"
    script = f"""#!/bin/sh
case " $* " in *" {step} "*) echo >> {count}; [ $(wc -l < {count}) = {nth} ] && {prune};; esac
exec {real} "$@"
"""
    write(project.bin, {"git": script})
    (project.bin / "git").chmod(0o755)
    project.run(f"[ $N = 1 ] && mkdir sub && echo work > sub/a; {DONE}", expect=0)
    assert len(count.read_text()) >= nth
    assert project.landed("sub/a") == "work"
    git(project.root, "fsck", "--connectivity-only")
