"""Messages, a worker's policy and the count of spend, with no server."""

from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.api.cluster import check_settings
from ralph.cluster import messages
from ralph.cluster.heartbeats import HeartbeatPlayer, HeartbeatRecorder
from ralph.cluster.policy import WorkerPolicy, for_workers
from ralph.core.placeholders import placeholder
from ralph.core.reply import Reply, Usage
from ralph.core.results import GateResult, GateResults
from ralph.core.settings import CHECK, AgentModel, Gate, Settings
from ralph.errors import BadInput, CannotWork
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks, GateRequest

TEXT = st.text(st.characters() | st.just("\udcff"))  # as a name that isn't UTF-8 is read
FILES = st.dictionaries(TEXT.filter(lambda name: "\0" not in name), st.binary(), max_size=3)


def request(agent="claude", **job):
    settings = for_workers(Settings.model_validate(job))
    return AttemptRequest(settings, "0" * 40, "", AgentModel(agent=agent), Path("1"), "agent", 60)


@given(TEXT, FILES)
def test_any_text_and_files_arrive_as_they_were_sent(text, files):
    sent = request(limits={"gate_time": "90s"}, copy=["a"], agents={"mine": {"run": "x"}})
    order = messages.WorkOrder(replace(sent, prompt=text, files=files))
    answer = messages.WorkResult(
        AttemptResult(Reply(text, Usage(1, 0.5)), "exited", 1.5, files=files),
        GateResults("0" * 40, {"tests": GateResult(1, text)}),
        files,
    )
    assert messages.unpack(messages.WorkOrder, messages.pack(order)) == order
    assert messages.unpack(messages.WorkResult, messages.pack(answer)) == answer


def test_a_tasks_own_check_travels_though_settings_may_not_name_a_gate_so():
    gates = (Gate.model_construct(name=CHECK, run="true"), Gate(name="a", run="b", timeout="2m"))
    order = messages.WorkOrder(run_gates=GateRequest(Settings(), "0" * 40, gates, Path("1"), "tip"))
    arrived = messages.unpack(messages.WorkOrder, messages.pack(order)).run_gates.gates
    assert list(map(dict, arrived)) == list(map(dict, gates))


@given(st.binary())
def test_a_message_that_cannot_be_read_is_an_expected_fault(data):
    for message in (data, messages.pack({"session": data})):
        with pytest.raises(CannotWork, match="same Ralph"):
            messages.unpack(messages.ActivityInput, message)


def test_a_job_keeps_its_notices_and_its_goal_to_itself():
    job = Settings(goal="Secret", notify=("https://example.com/hook",), setup="make")
    assert for_workers(job) == Settings(setup="make")


def test_what_may_be_reached_is_the_workers_choice():
    mine = {"run": "mine", "env": ["KEY"], "hosts": ["example.com"]}
    job = request(sandbox="none", allow="example.com", env="KEY", copy=".env", agents={"x": mine})
    job = replace(job, agent_args=("--add-dir", "/"), env={"RALPH_TASK_ID": "T1", "HOME": "/"})
    policy = WorkerPolicy(Settings(sandbox="bwrap", env=("OWN",), agent_args=("--verbose",)), "w")
    done = policy.attempt(job)
    settings = done.settings
    assert (settings.sandbox, settings.allow, settings.env) == ("bwrap", (), ("OWN",))
    assert (settings.copied, settings.agents["x"].env, settings.agents["x"].hosts) == ((), (), ())
    assert (done.agent_args, done.env) == (("--verbose",), {"RALPH_TASK_ID": "T1"})
    said = "\n".join(policy.refusals(job))
    assert all(part in said for part in ("--allow example.com", "agent_args", "[agents.x]"))


def test_a_workers_own_agent_goes_before_the_jobs_and_takes_none_of_its_arguments():
    own = Settings.model_validate({"agents": {"X": {"run": "ours", "env": ["KEY"]}}})
    job = replace(request("x", agents={"x": {"run": "theirs"}}), agent_args=("--loud",))
    done = WorkerPolicy(own, "w").attempt(job)
    assert (done.settings.agents, done.agent_args) == ({"x": own.agents["X"]}, ())
    assert WorkerPolicy(Settings(), "w").attempt(job).agent_args == ("--loud",)


@pytest.mark.parametrize(
    "odd", [{"label": "../x"}, {"agent_model": AgentModel(agent="claude", model="--x")}]
)
def test_a_name_that_would_be_a_path_or_a_flag_is_refused(odd):
    with pytest.raises(CannotWork, match="can't"):
        WorkerPolicy(Settings(), "w").attempt(replace(request(), **odd))


STEPS = st.lists(st.tuples(st.integers(1, 99), st.booleans()), min_size=1, max_size=4)


@given(st.lists(st.lists(STEPS, min_size=1, max_size=3), min_size=1, max_size=3))
def test_spend_counts_once_over_tries_and_handovers_whichever_heartbeats_are_missed(activities):
    told, total = [], 0
    player = HeartbeatPlayer(Callbacks(spent=told.append), lambda warning: None)
    for tries in activities:
        player.begin()
        beats = []
        for number, steps in enumerate(tries, 1):
            recorder, used = HeartbeatRecorder("w", number, beats[-1].usage if beats else None), 0
            for tokens, seen in steps:
                used, total = used + tokens, total + tokens
                recorder.spent(Usage(used))
                beats.append(recorder.progress())
                if seen:
                    player.play(beats[-1])
        player.play(beats[-1])  # the outcome
        if len(tries) > 1:
            player.play(beats[0])  # from a try that was given up
    counts = [usage.tokens for usage in told]
    assert counts == sorted(set(counts))
    assert counts[-1] == total


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ({"git_remote": None}, "needs --git-remote"),
        ({"temporal": "localhost"}, "HOST:PORT"),
        ({"temporal": "https://localhost:7233"}, "HOST:PORT"),
        ({"temporal": "localhost:70000"}, "HOST:PORT"),
        ({"git_remote": "ext::sh -c x"}, "is none"),
        ({"git_remote": "--upload-pack=x"}, "is none"),
        ({"git_remote": "https://me:hunter2@example.com/a.git"}, "Give https://example.com/a.git"),
        ({"agent_cmd": placeholder("mine")}, "can't be sent to a worker"),
    ],
)
def test_settings_that_cannot_work_are_refused(settings, said):
    sound = {"temporal": "[::1]:7233", "git_remote": "ssh://git@example.com/a.git"}
    check_settings(Settings(**sound))
    with pytest.raises(BadInput, match=said) as refusal:
        check_settings(Settings(**sound | settings))
    assert "hunter2" not in str(refusal.value)
