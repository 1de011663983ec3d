"""--context shared, with the real CLIs. Only the model is scripted."""

import json
import os
import re
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Barrier

import pytest

from ralph.agents import Conversation
from ralph.core.settings import AgentModel, Settings
from ralph.repo import Checkout
from ralph.sandbox import open_sandbox
from ralph.work.conversations import KEPT_SECONDS, SPARE, ConversationStore
from ralph.work.executor import AttemptRequest, Callbacks
from ralph.work.local_executor import LocalExecutor
from support import offline
from support.loops import DONE, Project, plan
from support.parts import git, repository, write

TURN_TOKENS = 1450
TASK, OTHER = "../T1\0Greet / wave", "T2 Other"
PROMPTS = ("ALPHA", "BRAVO", "CHARLIE", "DELTA")


def converse(tmp_path, agent, sandbox, turns, *steps):
    """What each attempt came to, and the prompts that each request to the model held."""
    repo = repository(tmp_path / "repo", {"README": "Hello\n"})
    asked = [{"prompt": PROMPTS[n], "conversation": TASK, **step} for n, step in enumerate(steps)]
    driver = Path(__file__).with_name("converse.py")
    argv = [sys.executable, driver, agent, sandbox, tmp_path, json.dumps(asked)]
    ran = offline.run(argv, {agent: turns}, home=tmp_path / "home", cwd=repo)
    assert ran.process.returncode == 0, ran.process.stderr
    heard = ["".join(x[0] for x in PROMPTS if x in request.body) for request in ran.requests[agent]]
    return [json.loads(line) for line in ran.process.stdout.splitlines()], heard


@pytest.mark.parametrize(
    ("agent", "sandbox"), [*((agent, "bwrap") for agent in offline.MODELS), ("codex", "none")]
)
def test_a_repair_on_another_workspace_resumes_works_there_and_pays_for_itself(
    tmp_path, agent, sandbox
):
    turns = [{"text": "One."}, {"shell": "touch repaired"}, {"text": "Two."}]
    (first, repair), heard = converse(
        tmp_path, agent, sandbox, turns, {}, {"resume": True, "crowded": True}
    )
    assert heard == ["A", "AB", "AB"]
    assert [path.parts[-4] for path in tmp_path.glob("benches/*/*/*/repaired")] == ["agent-2"]
    assert (repair["message"], repair["failure"]) == ("Two.", None)
    assert (first["usage"]["tokens"], repair["usage"]["tokens"]) == (TURN_TOKENS, 2 * TURN_TOKENS)
    assert repair["usage"]["cost_usd"] == pytest.approx(2 * first["usage"]["cost_usd"])
    assert repair["most"] <= 2 * TURN_TOKENS


def test_tasks_and_reviewers_stay_apart_and_the_users_own_conversations_alone(tmp_path):
    own = {".claude/projects/mine/6538e35b-178a-4f3a-8c35-d3adc9d8f5da.jsonl": "{}\n"}
    write(tmp_path / "home", own)
    steps = [{}, {"conversation": OTHER}, {"resume": True, "read_only": True}, {"resume": True}]
    steps[0]["crowded"] = True
    replies, heard = converse(tmp_path, "claude", "none", [{"text": "Done."}], *steps)

    assert heard == ["A", "B", "C", "AD"]
    assert [reply["usage"]["tokens"] for reply in replies] == [TURN_TOKENS] * 4
    assert "/agent-2/" in (tmp_path / "logs-3/agent.log").read_text(), (
        "it didn't get its bench back"
    )
    left = (tmp_path / "home").glob(".claude/projects/**/*.jsonl")
    assert {str(path.relative_to(tmp_path / "home")): path.read_text() for path in left} == own


def test_a_conversation_that_overflows_gives_way_to_a_fresh_one_in_the_same_attempt(tmp_path):
    turns = [{"text": "One."}, {"shell": "true"}, {"error": "context"}, {"text": "Two."}]
    steps = [{}, {"resume": True}, {"resume": True}]
    (_, repair, _), heard = converse(tmp_path, "codex", "bwrap", turns, *steps)

    assert heard == ["A", "AB", "AB", "B", "BC"]
    assert (repair["message"], repair["failure"]) == ("Two.", None)
    assert repair["usage"]["tokens"] == 2 * TURN_TOKENS
    assert any(line.startswith("Starting afresh") for line in repair["said"])


def request(tmp_path, name=TASK, agent="claude", model=None, commit="", **more):
    settings, agent_model = Settings(**more), AgentModel(agent=agent, model=model)
    return AttemptRequest(
        settings, commit, "", agent_model, tmp_path, "agent", 60, conversation=name
    )


def test_a_conversation_that_the_cli_cannot_read_gives_way_too(tmp_path):
    nonsense = Conversation("6538e35b-178a-4f3a-8c35-d3adc9d8f5da", {"transcript": b"nonsense"})
    (tmp_path / "benches").mkdir()
    ConversationStore(tmp_path / "benches", request(tmp_path)).keep(nonsense, tmp_path)
    (repair,), heard = converse(tmp_path, "claude", "bwrap", [{"text": "Done."}], {"resume": True})

    assert (heard, repair["message"], repair["usage"]["tokens"]) == (["A"], "Done.", TURN_TOKENS)
    assert any(line.startswith("Starting afresh") for line in repair["said"])


def test_claude_repairs_in_the_same_conversation_and_takes_the_next_task_in_a_new_one(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Greet", "Wave")})
    claim = {"text": "<promise>DONE</promise>"}
    edits = ("echo FIRST-TRY > greeting", "echo hello > greeting", "touch wave")
    flags = ["--tasks", "tasks.json", "--verify", "grep -q hello greeting", "--context", "shared"]
    turns = [turn for edit in edits for turn in ({"shell": edit}, claim)]
    argv = ["ralph", "run", *flags, "--proof", "off"]
    ran = offline.run(argv, {"claude": turns}, home=project.home, cwd=project.root)

    assert ran.process.returncode == 0, ran.process.stdout + ran.process.stderr
    assert project.results() == ["rejected", "landed", "landed"]
    assert [edits[0] in request.body for request in ran.requests["claude"][::2]] == [0, 1, 0]
    assert project.json("status")["tokens"] == 6 * TURN_TOKENS
    assert "can't resume" not in ran.process.stdout


def test_jobs_side_by_side_each_resume_their_own_conversation(tmp_path):
    tasks = [{"title": x, "depends_on": [], "check": f"grep -qx xx {x}"} for x in ("T1", "T2")]
    project = Project(tmp_path, {"tasks.json": plan(*tasks)})
    # Their requests come in any order, so every turn is the same, and is an attempt's only one.
    turn = {"shell": "printf x >> $RALPH_TASK_ID; echo seen-in-$RALPH_TASK_ID"}
    flags = ["--tasks", "tasks.json", "--verify", "! grep -qsx x T?", "--context", "shared"]
    argv = ["ralph", "run", *flags, "--jobs", "2", "--", "--max-turns", "1"]
    ran = offline.run(argv, {"claude": [turn]}, home=project.home, cwd=project.root)

    assert ran.process.returncode == 0, ran.process.stdout + ran.process.stderr
    remembered = [re.findall(r"seen-in-(T\d)", request.body) for request in ran.requests["claude"]]
    assert sorted(remembered) == [[], [], ["T1"], ["T2"]]
    assert project.json("status")["tokens"] == 4 * TURN_TOKENS


def test_an_agent_that_cannot_resume_starts_fresh_and_that_is_said_once(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Greet")})
    flags = ["--tasks", "tasks.json", "--context", "shared"]
    ran = project.run(f"echo $N > n; {DONE}", *flags, verify="grep -q 3 n", expect=0)
    assert project.results() == ["rejected", "rejected", "landed"]
    assert ran.stdout.count("custom can't resume a conversation") == 1


def test_only_a_whole_conversation_of_the_same_agent_and_model_is_read(tmp_path):
    held = Conversation("id", {".codex/a": b"\xff" * 100})
    (store := ConversationStore(tmp_path, request(tmp_path))).keep(held, tmp_path)
    assert store.read().conversation == held
    for other in ({"agent": "codex"}, {"model": "opus"}, {"name": OTHER}):
        assert ConversationStore(tmp_path, request(tmp_path, **other)).read() is None

    (file,) = tmp_path.glob("conversations/*")
    whole = file.read_bytes()
    for at in range(len(whole)):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 0x41]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert (kept := store.read()) is None or kept.conversation == held


def test_old_and_surplus_conversations_go(tmp_path):
    def keep(name, age):
        before = set(tmp_path.glob("conversations/*"))
        (store := ConversationStore(tmp_path, request(tmp_path, name))).keep(
            Conversation("", {}), tmp_path
        )
        (file,) = set(tmp_path.glob("conversations/*")) - before
        os.utime(file, (time.time() - age,) * 2)
        return store

    old = keep("old", KEPT_SECONDS + 60)
    keep("first", 1000)
    assert old.read() is None
    shelves = [keep(str(number), 500 - number) for number in range(20)]
    assert [bool(store.read()) for store in shelves] == [False] * (18 - SPARE) + [True] * (
        SPARE + 2
    )


def test_attempts_at_once_get_a_workspace_each_and_the_latest_work_is_salvaged(tmp_path):
    root = repository(tmp_path / "repo", {"README": "Hello\n"})
    sandbox = open_sandbox("none", checkout=root, hidden=(), agent="custom")
    executor = LocalExecutor(Checkout.find(root), tmp_path / "benches", sandbox)
    commit, together = git(root, "rev-parse", "HEAD"), Barrier(4)

    def work(name, watch):
        asked = request(tmp_path, name, "custom", commit=commit, agent_cmd=f"touch {name}; echo .")
        return executor.attempt(asked, watch).tree

    meet = Callbacks(activity=lambda line: together.wait(60))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, "abcd", [meet] * 4))) == 4
    files = [sorted(path.glob("workspace/*/?")) for path in tmp_path.glob("benches/agent-*")]
    assert sorted("".join(file.name for file in found) for found in files) == list("abcd")

    with executor.workspace("agent"):
        latest = work("e", Callbacks())
    assert executor.salvage(tmp_path) == latest
