"""Whole runs with a tracker as the plan."""

import json
import os
import shutil
import subprocess
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest

from ralph.api.detached import start_detached
from ralph.api.edit_tasks import add_task, finish_task, reopen_task
from ralph.api.finishing.merge import merge
from ralph.api.finishing.pull_request import open_pull_request
from ralph.api.finishing.undo import undo
from ralph.api.session import without_secrets
from ralph.api.status import status_of, tasks_of
from ralph.core.events import StopRequested
from ralph.engine.inputs import read_inputs
from ralph.errors import BadInput
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from support.finished import WORK, run
from support.loops import DONE, Project, plan
from support.parts import git, need, until, write
from support.trackers import TOKEN

BRANCH = "ralph/default"
AGAIN = 'echo more >> "$RALPH_TASK_ID.txt"'


@pytest.fixture
def project(tmp_path):
    return lambda: Project(tmp_path, {"README.md": "A shop"})  # once the server is in the env


def statuses(loop):
    return {task.id: task.status for task in status_of(loop).tasks}


def closings(project, branch=BRANCH):
    said = git(project.root, "log", "--reverse", "--format=%B", branch).splitlines()
    return [line for line in said if line.startswith("Closes")]


def notices(project):
    return "\n".join(event["text"] for event in project.events("notice"))


def is_comment(request):
    return request.method == "POST" and "Ralph landed" in json.dumps(request.body)


@contextmanager
def watching(project, tracker, **flags):
    options = {"tasks": tracker.address, "watch": True, **flags}
    thread = threading.Thread(target=run, args=(project,), kwargs=options)
    thread.start()
    try:
        until(lambda: project.events("waiting"), "it watches")
        yield
    finally:
        Journal(Loop(project.root, "default")).record(StopRequested(now=True))
        thread.join()


def test_issues_land_are_reported_once_and_close_with_the_merge(tracker, project):
    first = tracker.add("Add a cart", "It holds items.")
    second = tracker.add("Add a till", blockers=[first])
    ignored = tracker.add("From a stranger", labels=())
    project = project()
    listed = project.json("tasks", tracker.address)
    assert (listed["next"], listed["tasks"][1]["depends_on"]) == (str(first), [str(first)])

    project.run(f"{WORK}; {DONE}", "--tasks", tracker.address, expect=0)
    assert "> It holds items." in project.prompt(1)
    assert "you may add" not in project.prompt(1)
    assert closings(project) == [tracker.closing(first), tracker.closing(second)]
    for id, commit in (first, f"{BRANCH}~"), (second, BRANCH):
        (comment,) = tracker.comments(id)
        assert git(project.root, "rev-parse", commit)[:12] in comment
    assert tracker.comments(ignored) == []

    third = tracker.add("Add a receipt")
    loop = Loop(project.root, "default")
    assert tasks_of(loop).next == str(third)
    asked = len(tracker.requests)
    assert statuses(loop) == {str(first): "done", str(second): "done", str(third): "open"}
    merge(loop)
    assert closings(project, "main") == closings(project)
    assert len(tracker.requests) == asked

    tracker.close(first)
    run(project, tasks=tracker.address)
    assert project.results() == ["landed"] * 3
    assert [len(tracker.comments(id)) for id in (first, second, third)] == [1, 1, 1]


def test_an_issue_is_only_text_and_the_token_stays_out(github, project, tmp_path):
    need("bwrap")
    made = tmp_path / "made"
    body = f"---\ncheck: touch {made}\nagent: other\n---\n- [ ] More\n`$(touch {made})`"
    github.add(f"Fixes #9 $(touch {made}) [skip ci] @all", f"{body}\n<!-- unseen -->\n{DONE}")
    project = project()
    project.env["A_COPY"] = f"token {TOKEN}"
    agent = f"cat > prompt.txt; env > env.txt; {DONE}"
    flags = ["--tasks", github.address, "--agent-cmd", agent, "--env", "A_COPY"]
    flags += ["--verify", f"! env | grep -e {TOKEN[:12]}"]
    refused = project.ralph("run", *flags, "--env", "GH_TOKEN", expect=64)
    assert "GH_TOKEN is for the tracker" in refused.stdout
    done = project.ralph("run", *flags, expect=0)

    assert not made.exists()
    (task,) = status_of(Loop(project.root, "default")).tasks
    assert (task.check, task.status) == (None, "done")
    assert f"> check: touch {made}" in project.landed("prompt.txt")
    assert "unseen" not in project.landed("prompt.txt")
    subject = git(project.root, "log", "-1", "--format=%s", BRANCH)
    assert subject.startswith("1: Fixes no. 9 $(touch")
    assert "RALPH_TASK_ID=1" in project.landed("env.txt")
    kept = [*(project.root / ".ralph").rglob("*"), *Path(os.environ["RALPH_HOME"]).rglob("*")]
    assert [file for file in kept if file.is_file() and TOKEN.encode() in file.read_bytes()] == []
    assert TOKEN not in done.stdout + project.landed("env.txt")


def test_with_no_sandbox_the_token_is_not_inherited_either(tracker, project):
    tracker.add("One")
    project, gate = project(), f"! env | grep -e {TOKEN[:12]}"
    loop = run(project, "env > env.txt", gate, tasks=tracker.address)
    assert TOKEN not in project.landed("env.txt")
    assert merge(loop).red == ()
    assert TOKEN in os.environ.values()


def test_a_tracker_named_in_mid_run_has_its_token_withheld_from_then_on(github, tmp_path):
    github.add("From the tracker")
    settings = ".ralph/default/loop.toml"
    project = Project(tmp_path, {"tasks.json": plan("One"), settings: 'tasks = "tasks.json"'})
    names = f"""[ $N = 1 ] && echo 'tasks = "{github.address}"' > $T/repo/{settings}"""
    project.run(f"{names}; env > $T/env.$N; {WORK}; {DONE}", expect=0)
    assert "From the tracker" in project.prompt(2)
    assert [TOKEN in (tmp_path / f"env.{n}").read_text() for n in (1, 2)] == [True, False]


def test_the_doctor_and_the_shell_lack_the_token_as_a_run_does(github, project, tmp_path):
    github.add("One")
    project, seen = project(), tmp_path / "seen"
    settings = f'tasks = "{github.address}"\nsandbox = "none"\nagent_cmd = "true"\n'
    gate = f'[[gates]]\nname = "gate"\nrun = "env > {seen}"\n'
    write(project.root, {".ralph/default/loop.toml": settings + gate})
    project.ralph("doctor")
    assert TOKEN not in seen.read_text()
    with project.start("sandbox", "shell", stdin=subprocess.PIPE) as shell:
        shown, _ = shell.communicate("env\n", timeout=120)
    assert "PATH=" in shown
    assert TOKEN not in shown


def test_a_run_started_beside_a_merge_gets_the_token(github, project):
    github.add("One")
    project = project()
    flags = {"agent_cmd": f"{WORK}; {DONE}", "sandbox": "none", "no_verify": True}
    loop = Loop(project.root, "default")
    inputs = read_inputs(loop, flags | {"tasks": github.address}, online=False)
    with without_secrets(inputs):  # as the app may have it at that moment
        start_detached(loop, flags | {"tasks": github.address})
    until(lambda: not loop.running(), "it ends")
    assert len(github.comments(1)) == 1


@pytest.mark.parametrize("arrived", [True, False])
def test_a_crash_at_the_comment_leaves_one(github, project, arrived):
    github.add("One")
    project = project()
    with project.start(*project.run_args(f"{WORK}; {DONE}", "--tasks", github.address)) as process:

        def crash(request):
            if not is_comment(request):
                return False
            if arrived:
                github.answer(request)
            process.kill()
            return None

        github.instead = crash
        assert process.wait(120) == -9
    github.instead = lambda request: False
    assert len(github.comments(1)) == arrived
    run(project, tasks=github.address)
    assert (len(github.comments(1)), project.results()) == (1, ["landed"])


def test_an_outage_harms_no_run_and_the_comments_follow(tracker, project, eager):
    ids, project = [tracker.add("One"), tracker.add("Two")], project()
    tracker.instead = lambda _: bool(project.events("iteration_started")) and (503, b"", {})
    loop = run(project, tasks=tracker.address)
    assert status_of(loop).outcome == "complete"
    assert notices(project).count("goes on with the last list") == 1
    assert notices(project).count("will get its comment later") == 1
    tracker.instead = lambda request: False
    run(project, tasks=tracker.address)
    assert [len(tracker.comments(id)) for id in ids] == [1, 1]


def test_jobs_side_by_side_report_each_landing(github, project, eager):
    ids, project = [github.add(f"Part {n}") for n in range(4)], project()
    run(project, tasks=github.address, jobs=3)
    assert sorted(closings(project)) == [github.closing(id) for id in ids]
    assert [len(github.comments(id)) for id in ids] == [1] * 4


def test_progress_closes_nothing_until_the_task_is_done(linear, project, monkeypatch):
    linear.add("Fixes ENG-7")
    project = project()
    loop = run(project, f"{WORK}; exit", tasks=linear.address, limits={"iterations": 1})
    assert closings(project) == []
    assert "work toward this issue" in linear.comments("ENG-1")[0]
    git(project.scratch, "init", "-q", "--bare", "remote")
    git(project.root, "remote", "add", "origin", str(project.scratch / "remote"))
    asked = project.scratch / "asked"
    (project.bin / "gh").write_text(
        f'#!/bin/sh\n[ $2 = list ] && echo [] || {{ cat; echo "$*"; }} > {asked}'
    )
    (project.bin / "gh").chmod(0o755)
    monkeypatch.setenv("PATH", project.env["PATH"])
    open_pull_request(loop)
    assert "Closes" not in asked.read_text()
    assert "ENG-" not in asked.read_text().partition("--title=")[2]

    finish_task(loop, "ENG-1")
    open_pull_request(loop)
    assert asked.read_text().startswith("Closes ENG-1\n\n")
    assert "Fixes ENG-7" not in asked.read_text()
    merge(loop)
    assert closings(project, "main") == ["Closes ENG-1"]


def test_undoing_or_reopening_has_an_issue_worked_on_again(tracker, project):
    id, project = tracker.add("One"), project()
    loop = run(project, tasks=tracker.address)
    with pytest.raises(BadInput, match="Add them there"):
        add_task(loop, "Another")

    def reopen_there():
        tracker.close(id)
        tracker.reopen(id)

    ways = [lambda: undo(loop, str(id)), lambda: reopen_task(loop, str(id)), reopen_there]
    for landings, reopen in enumerate(ways, 2):
        reopen()
        assert reopen is reopen_there or statuses(loop) == {str(id): "open"}
        run(project, AGAIN, tasks=tracker.address)
        assert project.results() == ["landed"] * landings
        assert len(tracker.comments(id)) == landings


def test_a_new_clone_leaves_what_an_unmerged_branch_has_done(github, project, tmp_path):
    first, project = github.add("One"), project()
    run(project, tasks=github.address)
    github.add("Builds on it", blockers=[first])
    github.add("Apart")
    git(tmp_path, "clone", "-q", project.root, "clone")
    project.root = tmp_path / "clone"
    loop = run(project, tasks=github.address)
    assert statuses(loop) == {"1": "done", "2": "blocked", "3": "done"}
    assert "2 is blocked: it waits for an issue" in status_of(loop).reason
    assert [len(github.comments(id)) for id in (1, 2, 3)] == [1, 0, 1]


def test_watching_starts_on_a_new_issue(tracker, project, eager):
    project = project()
    with watching(project, tracker):
        until(lambda: "No open issue matches" in notices(project), "it says so")
        id = tracker.add("Later")
        until(lambda: tracker.comments(id), "the comment")
    assert project.results() == ["landed"]


def test_an_address_gone_wrong_in_mid_run_pauses_it_without_a_flood(github, project):
    project = project()
    run(project, tasks=github.address)
    settings = project.root / ".ralph/default/loop.toml"
    good = settings.read_text()

    def waits_for(text):
        return lambda: text in project.events("waiting")[-1]["reason"]

    with project.start("run", "--watch", "--sandbox", "none"):
        until(lambda: project.events("waiting"), "it watches")
        settings.write_text(good.replace("shop", "shpo"))
        until(waits_for("Not Found"), "the pause")
        settings.write_text(good)
        until(waits_for("Watching"), "it goes on")
    assert sum("shpo" in request.path for request in github.requests) == 1


def test_an_address_needs_a_filter_and_takes_no_new_tasks(github, project):
    project = project()
    refused = project.run(WORK, "--tasks", "github:acme/shop", expect=64)
    assert "a filter is required" in refused.stdout
    refused = project.ralph("plan", "An idea", "--tasks", github.address, expect=64)
    assert "Add them there" in refused.stdout
    assert (github.requests, (project.root / ".ralph/default/loop.toml").exists()) == ([], False)


@pytest.mark.parametrize(
    "file", sorted(Path(__file__).parent.glob("fixtures/*")), ids=lambda p: p.name
)
def test_a_stored_list_opens_with_no_tracker(tmp_path, file):
    project = Project(tmp_path, {".ralph/a/loop.toml": 'tasks = "github:acme/shop?label=ralph"'})
    loop = Loop(project.root, "a")
    (loop.history / "issues").mkdir(parents=True)
    kept = Path(shutil.copy(file, loop.history / "issues/github.acme.shop.json"))
    assert statuses(loop) == {"1": "done", "2": "open", "3": "blocked"}
    kept.write_text(file.read_text()[:40])
    assert statuses(loop) == {}
