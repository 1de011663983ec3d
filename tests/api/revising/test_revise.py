import json
import sys

import pytest

from ralph.api.edit_tasks import finish_task
from ralph.api.finishing.merge import merge
from ralph.api.preview import preview
from ralph.api.revising.authors import Authors
from ralph.api.revising.revise import revise
from ralph.api.running import run_loop
from ralph.api.status import status_of
from ralph.core import events as e
from ralph.core.state import State
from ralph.errors import BadInput
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from support.finished import finished, run
from support.loops import DONE, Project
from support.parts import git

APPEND = 'echo "by $RALPH_TASK_ID" >> shared.txt'


def statuses(loop):
    return [task.status for task in status_of(loop).tasks]


def test_a_revision_needs_new_work_and_a_claim_though_the_check_is_green(tmp_path):
    tasks = {"title": "One", "check": "grep -qi 'by T1' shared.txt"}, "Two"
    project, loop = finished(tmp_path, tasks=tasks, script=APPEND)
    first = git(project.root, "rev-parse", "ralph/default~")
    merge(loop)
    for slip, fault in {("t1",): "TEXT is missing", ("--at", "", "x"): "needs a file"}.items():
        assert fault in project.ralph("revise", *slip, expect=64).stdout
    said = project.ralph("revise", "t1", "Say it in capitals.", expect=0).stdout
    assert "T1" in said
    assert "ralph run" in said
    assert json.loads((project.root / "tasks.json").read_text())["tasks"][0]["status"] == "open"
    git(project.root, "checkout", "tasks.json")  # the tick comes back, and the request stands
    assert statuses(loop) == ["open", "done"]
    assert "Say it in capitals." in preview(loop, {}).prompt

    agent = (
        f'cat > {tmp_path}/prompt; [ "$RALPH_ITERATION" = 3 ] || sed -i.bak 1s/by/BY/ shared.txt'
    )
    run(project, agent + "; rm -f *.bak")
    assert project.results() == ["landed", "landed", "dry", "landed"]
    prompt = (tmp_path / "prompt").read_text()
    assert "Say it in capitals." in prompt
    assert first[:8] in prompt
    assert "+by T1" in prompt
    assert project.landed("shared.txt") == "BY T1\nby T2"
    assert git(project.root, "log", "-1", "--format=%s", "ralph/default") == "Revise T1: One"
    assert statuses(loop) == ["done", "done"]
    assert not Journal(loop).state.revisions


def test_comments_go_to_the_tasks_that_wrote_their_lines(tmp_path):
    files = {"shared.txt": "old\n", "untouched": "x\n", "gone": "x\n"}
    project, loop = finished(tmp_path, files, ("One", "Two"), script=f"{APPEND}; rm -f gone")
    authors = Authors.of(loop)
    wrote = [authors.wrote(e.LineComment("shared.txt", "", line)) for line in (2, 3, None)]
    assert [task.id for task in wrote] == ["T1", "T2", "T2"]
    assert authors.wrote(e.LineComment("gone", "")).id == "T1"
    assert not authors.wrote(e.LineComment("untouched", "", 1))

    for fault, arguments in {
        "Say which task": ("x",),
        "is empty": (" ", "T1"),
        "no task 'T9'": ("x", "T9"),
        "over 20,000 bytes": ("x" * 20_001, "T1"),
        "no file '../x'": ("", None, [e.LineComment("../x", "x")]),
        "has 3 lines": ("", None, [e.LineComment("shared.txt", "x", 2, 4)]),
        "no commit '--all'": ("", None, [e.LineComment("shared.txt", "x", 1, commit="--all")]),
    }.items():
        with pytest.raises(BadInput, match=fault):
            revise(loop, *arguments)
    assert statuses(loop) == ["done", "done"]

    [asked] = revise(loop, comments=[e.LineComment("./shared.txt", "Louder.", 3)])
    assert (asked.task.id, asked.comments[0].code) == ("T2", "by T2")
    (project.root / "sub").mkdir()
    project.ralph(
        "revise", "--at", "../shared.txt:2", "Softer.", cwd=project.root / "sub", expect=0
    )
    finish_task(loop, "T2")  # takes that request back
    run(project, f"cat > {tmp_path}/prompt; {APPEND}")
    prompt = (tmp_path / "prompt").read_text()
    assert "On shared.txt:2:\n```\nby T1\n```\nSofter." in prompt
    assert "Louder" not in prompt
    assert statuses(loop) == ["done", "done"]


def test_a_goal_is_revised_and_a_request_during_an_attempt_gets_an_attempt_of_its_own(tmp_path):
    project = Project(tmp_path, {"README": ""})
    ask = f"(cd {project.root} && {sys.executable} -m ralph revise 'And add a dot.')"
    agent = (
        f"cat > {tmp_path}/$RALPH_ITERATION; [ $RALPH_ITERATION != 2 ] || {ask}; {APPEND}; {DONE}"
    )
    flags = {"goal": "Greet", "agent_cmd": agent, "sandbox": "none", "no_verify": True}
    loop = Loop(project.root, "default")
    run_loop(loop, flags)
    merge(loop)
    revise(loop, "Be polite.")
    assert run_loop(loop, flags).outcome == "complete"
    told = [(tmp_path / str(n)).read_text() for n in (2, 3)]
    assert all("Greet" in text and "Be polite." in text for text in told)
    assert "Asked for earlier and made, so keep it: Be polite." in told[1]
    assert ["add a dot" in text for text in told] == [False, True]
    assert project.results() == ["landed"] * 3


def test_a_request_that_comes_just_before_the_landing_is_not_lost():
    task, state = e.TaskRef("T1", "One"), State()
    ending = e.IterationEnded(1, task, "landed", "", commit="abc")
    for event in (
        e.IterationStarted(1, task, "tip", "agent"),
        e.Landing(ending, "claimed"),
        e.RevisionAsked(task, "Change it."),
        ending,
        e.TaskDone(task, "claimed"),
    ):
        state.apply(event)
    assert task.key in state.revisions
    assert not (state.done)
    assert not (state.unticked)
    assert not state.records[task.key].landed
