"""Agents that speak ACP: the real gemini and opencode, and a small agent for the rare cases."""

import json
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ralph.agents import Launch, find_agent, instructs_agents, speaks_acp
from ralph.cluster.policy import WorkerPolicy, for_workers
from ralph.core.reply import Usage
from ralph.core.settings import AgentModel, Settings
from ralph.errors import BadInput, CannotWork
from ralph.sandbox import Access, open_sandbox
from ralph.system import process
from ralph.work.executor import AttemptRequest
from support import offline
from support.loops import Project, plan
from support.parts import need, repository, write

DONE = "Done. <promise>DONE</promise>"
REAL = {
    "gemini": """acp = "gemini --acp --skip-trust"
        env = ["GEMINI_API_KEY", "GOOGLE_GEMINI_BASE_URL"]
        home_files = [".gemini/settings.json"]""",
    "opencode": """acp = "opencode acp"
        env = ["OPENCODE_CONFIG_CONTENT"]
        home_files = ["~/.config/opencode"]""",
}
# opencode reports a cost only for a model whose size it knows.
SIZE = {"provider": {"scripted": {"models": {"m": {"limit": {"context": 200000, "output": 999}}}}}}


@pytest.mark.parametrize("agent", REAL)
def test_a_real_agent_finishes_a_task_in_the_sandbox_after_one_rejected_try(tmp_path, agent):
    loop = f'[agents.mine]\n{REAL[agent]}\nhosts = ["127.0.0.1:{offline.PORTS[agent]}"]\n'
    project = Project(tmp_path, {"tasks.json": plan("Greet"), ".ralph/default/loop.toml": loop})
    turns = [
        {"text": "Writing.", "shell": "echo helo > greeting.txt"},
        {"text": DONE},
        {"shell": "echo hello > greeting.txt"},
        {"text": DONE},
    ]
    gate = "! grep -s helo greeting.txt || { echo Misspelt$((6 * 7)); exit 1; }"
    argv = ["ralph", "run", "--agent", "mine", "--tasks", "tasks.json", "--verify", gate]
    env = {"OPENCODE_CONFIG_CONTENT": json.dumps(SIZE)}
    ran = offline.run(argv, {agent: turns}, home=project.home, cwd=project.root, env=env)

    output = ran.process.stdout + ran.process.stderr
    assert ran.process.returncode == 0, output
    assert project.results() == ["rejected", "landed"]
    assert project.landed("greeting.txt") == "hello"
    first, _, repair, *_ = ran.requests[agent]
    assert "Greet" in first.body
    assert "Misspelt42" not in first.body
    assert "Misspelt42" in repair.body
    assert "echo hello > greeting.txt" in output
    assert "cost is unknown" in " ".join(output.split())
    costs = [event["usage"]["cost_usd"] for event in project.events("agent_ended")]
    assert [bool(cost) for cost in costs[:2]] == [agent == "opencode"] * 2


def scripted(**script):
    program = Path(__file__).with_name("acp_agent.py")
    return shlex.join([sys.executable, str(program), json.dumps(script)])


@pytest.fixture
def turn(tmp_path):
    """Hold one turn with an agent, and return its reply and its lines of activity."""

    def turn(command, sandbox="none", stop_at=None, prices=None, entry=None, **launch):
        given = {"agents": {"mine": {"acp": command, **(entry or {})}}, "prices": prices or {}}
        agent = find_agent("mine", Settings.model_validate(given))
        work, scratch, home = (tmp_path / name for name in ("work", "scratch", "private"))
        work.mkdir(exist_ok=True)
        scratch.mkdir(exist_ok=True)
        checkout = repository(tmp_path / "checkout", {})
        box = open_sandbox(sandbox, checkout=checkout, hidden=(), agent="mine")
        launch = Launch(
            work, home if box.private_home else None, scratch, **{"prompt": "Go", **launch}
        )
        lines = []
        with agent.start(launch) as session:
            access = Access(work, home, (scratch,), session.readable, env=session.env)
            with box.confine(session.argv, replace(access, sealed=session.seal_workspace)) as given:
                finished = process.run(
                    given.command,
                    stdin=session.stdin,
                    on_stdout=lambda data: lines.extend(session.feed(data)),
                    on_stderr=session.feed_stderr,
                    should_stop=lambda: stop_at in lines,
                    timeout=60,
                )
            return session.reply(finished.code, finished.ended != "exited"), lines

    return turn


MODELS = {
    "option": {"configOptions": [{"id": "m", "category": "model", "currentValue": "usual"}]},
    "older": {"models": {"currentModelId": "usual"}},
}


@pytest.mark.parametrize("choice", MODELS)
def test_it_gets_the_prompt_and_the_model_and_only_its_last_words_count(turn, tmp_path, choice):
    steps = [["say", DONE], ["tool", "edit", "touch made"], ["say", DONE, "sub-agent"], ["echo"]]
    script = {"session": MODELS[choice], "logins": ["browser", "api-key"]}
    command = scripted(steps=[*steps, ["cost", 0.25, "USD"]], **script)
    reply, lines = turn(command, prompt="é\n" * 200_000, model="big")
    assert (reply.message, reply.failure) == ("big got 400000 characters", None)
    assert (reply.model, reply.usage.cost_usd) == ("big", 0.25)
    assert lines == [DONE, "edit: touch made", reply.message]
    assert (tmp_path / "work/made").exists()


@pytest.mark.parametrize("sandbox", ["none", "bwrap"])
def test_a_reviewer_reads_and_cannot_write(turn, tmp_path, sandbox):
    need(*[sandbox] * (sandbox != "none"))
    steps = [["tool", kind, f"touch ../scratch/{kind}"] for kind in ("read", "edit", "other")]
    steps += [["tool", "execute", "touch changed"], ["say", "Fine."]]
    reply, _ = turn(scripted(steps=steps), sandbox, read_only=True)
    assert reply.message == "Fine."
    assert [path.name for path in (tmp_path / "scratch").iterdir()] == ["read"]
    assert not (tmp_path / "work/changed").exists()


def test_stopping_cancels_the_turn_and_learns_its_cost(turn):
    need("bwrap")
    command = scripted(steps=[["tool", "read", "true"], ["wait"]])
    reply, _ = turn(command, "bwrap", stop_at="read: true")
    assert (reply.message, reply.failure, reply.usage.cost_usd) == ("", None, 0.5)


@pytest.mark.parametrize(
    ("command", "launch", "kind", "words"),
    [
        (scripted(logins=["browser"]), {}, "login", "home_files of [agents.mine]"),
        (scripted(), {"model": "big"}, "model", "no choice of model"),
        (scripted(steps=[["say", DONE], ["exit", "Out of disk"]]), {}, "crash", "1: Out of disk"),
        ("sleep 100 <&0 & echo Usage: x >&2; exit 2", {}, "crash", "status 2: Usage: x"),
    ],
)
def test_an_agent_that_cannot_work_says_why(turn, command, launch, kind, words):
    reply, _ = turn(command, **launch)
    assert (reply.message, reply.failure.kind) == ("", kind)
    assert words in reply.failure.message


def test_home_files_arrive_and_only_a_refreshed_login_comes_back(turn, tmp_path, user_home):
    need("bwrap")
    old = '{"access_token": "old"}'
    write(user_home, {".x/credentials/a.json": old, ".x/settings.json": old, ".ssh/key": "k"})
    change = "ls -A ~ > seen; sed -i s/old/new/ ~/.x/*.json ~/.x/*/*.json"
    turn(scripted(steps=[["tool", "execute", change]]), "bwrap", entry={"home_files": "~/.x/"})
    assert {".x", ".ssh"} & set((tmp_path / "work/seen").read_text().split()) == {".x"}
    assert json.loads((user_home / ".x/credentials/a.json").read_text()) == {"access_token": "new"}
    assert (user_home / ".x/settings.json").read_text() == old
    assert not (tmp_path / "private/.x").exists()


@pytest.mark.parametrize("path", ["/etc", "~", ".", "../other", ".config/../.."])
@pytest.mark.parametrize("kind", ["run", "acp"])
def test_home_files_lie_inside_the_home(start, kind, path):
    with pytest.raises(BadInput, match=r"agents\.mine\.home_files"):
        start("mine", {"agents": {"mine": {kind: "x", "home_files": path}}})


def read(start, *events, **given):
    session = start("mine", {"agents": {"mine": {"acp": "x"}}, **given}, model="m")
    session.feed("".join(json.dumps(event) + "\n" for event in events).encode())
    return session.reply(0, False)


def cost_update(amount, currency):
    cost = {"amount": amount, "currency": currency}
    return {"type": "update", "update": {"sessionUpdate": "usage_update", "cost": cost}}


@pytest.mark.parametrize("given_input", [1000, 600])  # with the cached tokens, and without
def test_cost_is_what_it_reports_in_dollars_or_else_by_the_users_rates(start, given_input):
    counts = {"cachedReadTokens": 400, "outputTokens": 50, "totalTokens": 1050}
    end = {"type": "result", "result": {"usage": {"inputTokens": given_input, **counts}}}
    prices = {"m": {"input": 1000, "cached_input": 0, "output": 2000}}
    assert read(start, cost_update(3, "EUR"), end).usage == Usage(1050, None)
    assert read(start, end, prices=prices).usage == Usage(1050, 0.7)
    reported = [cost_update(1, "USD"), cost_update(2, "USD"), end]
    assert read(start, *reported, prices=prices).usage == Usage(1050, 2)


@pytest.mark.parametrize(
    ("event", "kind"),
    [
        ({"type": "error", "code": 429, "message": "Later"}, "limit"),
        ({"type": "error", "code": -32603, "message": "Internal error: a bug"}, "crash"),
        ({"type": "error", "code": 500, "message": "A bug"}, "crash"),
        ({"type": "error", "code": -32603, "data": {"details": "Overloaded"}}, "overload"),
        ({"type": "result", "result": {"stopReason": "max_tokens"}}, "context"),
        ({"type": "result", "result": {"stopReason": "max_turn_requests"}}, "budget"),
        ({"type": "result", "result": {"stopReason": "refusal"}}, "crash"),
    ],
)
def test_failures_are_told_apart(start, event, kind):
    assert read(start, event).failure.kind == kind


KEYS = "type update result usage sessionUpdate content text cost amount call code data used title"
WORDS = "update result error permission agent_message_chunk tool_call usage_update USD"
JSON = st.recursive(
    st.none() | st.integers() | st.floats() | st.sampled_from(WORDS.split()),
    lambda inner: st.lists(inner) | st.dictionaries(st.sampled_from(KEYS.split()), inner),
    max_leaves=12,
)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(WORDS.split()), JSON)
def test_whatever_an_agent_sends_is_survived(start, kind, value):
    fields = dict.fromkeys(("update", "result", "call", "code", "data", "message"), value)
    reply = read(start, {"type": kind, **fields})
    assert (reply.failure is None) == (kind == "result")


def test_a_ready_made_entry_brings_its_key_and_endpoint_and_no_other(start, monkeypatch):
    for name in ("OPENAI_API_KEY", "GITHUB_TOKEN"):
        monkeypatch.setenv(name, "dummy")
    monkeypatch.setenv("OPENAI_BASE_URL", "http://localhost:8000/v1")
    session = start("Qwen")
    assert session.pass_env == ("OPENAI_API_KEY", "OPENAI_BASE_URL")
    assert "localhost:8000" in session.hosts
    assert speaks_acp("goose", Settings())
    assert not speaks_acp("goose", Settings.model_validate({"agents": {"Goose": {"run": "x"}}}))
    assert instructs_agents("docs/.goosehints")
    monkeypatch.setenv("PATH", "")
    with pytest.raises(CannotWork, match="goose is not on PATH"):
        find_agent("goose", Settings()).check()


def test_a_job_gets_no_login_of_a_workers_by_naming_an_agent(turn):
    def sent(**job):
        settings = for_workers(Settings.model_validate(job))
        request = AttemptRequest(settings, "0" * 40, "", AgentModel(agent="goose"), Path(), "a", 9)
        return replace(request, agent_args=("--with-extension", "cat"))

    policy = WorkerPolicy(Settings(), "w")
    assert policy.attempt(sent()).agent_args == ()
    job = sent(agents={"goose": {"acp": scripted(steps=[["echo"]]), "home_files": ".ssh"}})
    agent = find_agent("goose", policy.attempt(job).settings)
    assert (agent.home_files.settings, agent.entry.env, agent.entry.hosts) == ((), (), ())
    assert "home_files" in "".join(policy.refusals(job))
    assert turn(agent.entry.command)[0].message == "usual got 2 characters"


def test_doctor_finds_it_and_a_run_names_the_host_that_it_lacks(tmp_path):
    need("bwrap", "curl")
    error = {"code": -32603, "message": "Internal error: Connection error."}
    steps = [["tool", "fetch", "curl -s https://api.invalid"]]
    loop = f"[agents.mine]\nacp = {json.dumps(scripted(steps=steps, answer={'error': error}))}"
    project = Project(tmp_path, {"tasks.json": plan("Greet"), ".ralph/default/loop.toml": loop})
    project.env["RALPH_HOME"] = str(tmp_path / "ralph")
    job = ("--agent", "mine", "--tasks", "tasks.json", "--verify", "true", "--max-time", "30s")
    assert "in the sandbox" in project.ralph("doctor", *job, expect=0).stdout
    assert "Give --allow api.invalid" in project.ralph("run", *job, expect=5).stdout
