"""streams/ holds what the real CLIs printed when run against the scripted model server."""

import json
import tracemalloc
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ralph.core.reply import Usage
from support.parts import write

STREAMS = Path(__file__).with_name("streams")
DONE = "Done. <promise>COMPLETE</promise>"
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])

FINISHED = {  # final message, tokens, dollars
    "claude-success": (DONE, 4320, 0.01464),
    "claude-partial-messages": (DONE, 4320, 0.01464),
    "claude-limit-allowed": (DONE, 4320, 0.00732),
    "claude-subagent": ("Not finished.", 4859, 0.01742),
    "claude-subagent-background": ("reply C", 5800, 0.02032),
    "codex-success": (DONE, 4320, None),
    "codex-success-with-warning": (DONE, 4320, None),
    "codex-subagent": ("reply E", 5800, None),
    "gemini-success": (DONE, 4320, 0.00279),
    "gemini-subagent": ("Not finished.", 6309, 0.00427875),
    "opencode-success": (DONE, 4320, 0.01116),
    "opencode-context": (DONE, 4330, 0.011226),
    "opencode-subagent": ("Not finished.", 2900, 0.00774),
    "copilot-success": (DONE, None, None),
    "copilot-subagent": ("Not finished.", None, None),
}
KINDS = {
    "login": ("auth", "nologin"),
    "context": ("context",),
    "model": ("model",),
    "limit": ("rate-limit", "rate-limit-retrying", "usage-limit", "usage-limit-subscription"),
    "overload": ("overloaded", "server", "network-down"),
    "budget": ("max-budget", "max-turns"),
    "crash": ("loop", "sigint", "sigterm"),
}
CASES = sorted(
    {path.stem.removesuffix("-stderr") for path in STREAMS.iterdir()}
    - {"codex-rollout-usage", "copilot-usage-file"}
)
FAILED = [case for case in CASES if case not in FINISHED and case != "opencode-usage-limit"]


def recorded(name):
    return (STREAMS / name).read_bytes() if (STREAMS / name).exists() else b""


def lines(*events):
    return "".join(json.dumps(event) + "\n" for event in events).encode()


def replay(start, case, **launch):
    session = start(case.partition("-")[0], **launch)
    session.feed(recorded(f"{case}.jsonl"))
    session.feed_stderr(recorded(f"{case}-stderr.txt"))
    return session


@pytest.mark.parametrize("case", FINISHED)
def test_a_finished_pass_is_no_failure_whatever_its_exit_status_and_stderr(start, case):
    session = replay(start, case)
    session.feed_stderr(b"Attempt 1 failed: 429 rate limit\n")
    assert session.over
    reply = session.reply(1, False)
    assert (reply.message, reply.usage.tokens, reply.usage.cost_usd) == FINISHED[case]
    assert reply.failure is None


@pytest.mark.parametrize("case", FAILED)
def test_a_failed_pass_has_its_kind_its_tokens_and_no_final_message(start, case):
    agent, _, situation = case.partition("-")
    reply = replay(start, case).reply(1, False)
    assert situation in KINDS[reply.failure.kind]
    assert reply.message == ""
    assert ("To log in, run `" in reply.failure.message) == (reply.failure.kind == "login")
    other = {
        "claude-rate-limit-retrying": 1401,  # recorded without the events that count output
        "claude-sigterm": 2802,
        "claude-sigint": 2900,
        "gemini-loop": 5800,
        "gemini-rate-limit-retrying": None,
        "gemini-sigterm": None,
    }
    if situation in ("auth", "nologin", "model") or agent in ("codex", "copilot"):
        assert not reply.usage.tokens
    else:
        assert reply.usage.tokens == other.get(case, 2900 if "max-" in case else 1450)


def test_a_claude_subscription_that_cannot_be_refreshed_is_a_login_problem(start):
    text = "Failed to authenticate: OAuth session expired and could not be refreshed"
    result = {"type": "result", "subtype": "success", "is_error": True, "result": text}
    session = start("claude")
    session.feed(lines({"type": "assistant", "error": "authentication_failed"}, result))
    assert session.reply(1, False).failure.kind == "login"


@pytest.mark.parametrize(
    ("words", "kind"), [("failed", "overload"), ("unauthorized (401)", "login")]
)
def test_with_a_chatgpt_login_a_lost_network_is_told_from_a_lost_login(start, words, kind):
    error = {"message": f"workspace routing discovery {words}"}
    session = start("codex")
    session.feed(lines({"type": "turn.failed", "error": error}))
    assert session.reply(1, False).failure.kind == kind


@pytest.mark.parametrize("case", [x for x in CASES if "-sig" in x] + ["opencode-usage-limit"])
def test_being_ended_by_the_runner_is_no_crash(start, case):
    reply = replay(start, case).reply(-15, True)
    assert (reply.message, reply.failure) == ("", None)


@pytest.mark.parametrize(
    ("case", "stuck"), [("codex-network-down", True), ("claude-rate-limit-retrying", False)]
)
def test_only_retries_without_end_are_cut_short(start, case, stuck):
    assert replay(start, case).over == stuck


@pytest.mark.parametrize(
    ("case", "moment"),
    [("claude-usage-limit-subscription", 1798179245), ("copilot-usage-limit", 1798179082)],
)
def test_a_limit_comes_with_its_reset(start, case, moment):
    assert replay(start, case).reply(1, False).failure.resets_at == moment


def test_claude_counts_true_output_before_its_result(start):
    session = start("claude", {"prices": {"claude-opus-5-6": {"input": 1, "output": 10}}})
    session.feed(b"".join(recorded("claude-partial-messages.jsonl").splitlines(True)[:-1]))
    assert (session.usage(), session.over) == (Usage(4320, 0.0054), False)


def test_claude_is_not_over_while_a_sub_agent_works_in_the_background(start):
    session = start("claude")
    changed = {"type": "system", "subtype": "background_tasks_changed"}
    server, helper = {"task_type": "local_bash"}, {"task_type": "local_agent"}
    session.feed(lines({**changed, "tasks": [server, helper]}, {"type": "result", "result": "A"}))
    assert not session.over
    session.feed(lines({**changed, "tasks": [server]}, {"type": "system", "subtype": "init"}))
    assert not session.over
    session.feed(lines({"type": "result", "result": "B"}))
    assert (session.over, session.reply(0, True).message) == (True, "B")


def test_codex_is_metered_from_its_session_file_and_repeats_count_once(start, user_home):
    name = "rollout-x-01a2ab9e-01bd-7bd3-bb14-a3c9ca8b9a36.jsonl"
    entries = recorded("codex-rollout-usage.jsonl") * 2
    write(user_home, {f".codex/sessions/2026/12/25/{name}": entries})
    assert replay(start, "codex-sigterm", model="gpt-4.1").usage() == Usage(5770, 0.01016)


def test_copilot_totals_come_from_its_usage_file(start, tmp_path):
    write(tmp_path, {"usage.json": recorded("copilot-usage-file.json")})
    assert replay(start, "copilot-success").reply(0, False).usage == Usage(5770, 0.01016)


def test_opencode_is_over_when_summaries_never_make_room(start):
    overflow_and_summary = b"".join(recorded("opencode-context.jsonl").splitlines(True)[4:9])
    session = start("opencode")
    session.feed(overflow_and_summary)
    assert not session.over
    session.feed(overflow_and_summary * 2)
    assert (session.over, session.reply(-15, True).failure.kind) == (True, "context")


def test_words_in_a_tools_result_are_no_failure(start):
    session = start("codex")
    item = {"type": "command_execution", "aggregated_output": "401 Unauthorized: rate limit"}
    session.feed(lines({"type": "item.completed", "item": item}))
    session.feed_stderr(b"401 Unauthorized: rate limit\n")
    assert session.reply(1, False).failure.kind == "crash"


def said(text, **more):
    return {"type": "assistant", "message": {"content": [{"type": "text", "text": text}], **more}}


def test_cursor_in_its_documented_form(start):
    session = start("cursor")
    call = {"readToolCall": {"args": {"path": "a.py"}}}
    started = {"type": "tool_call", "subtype": "started", "tool_call": call}
    activity = session.feed(
        lines(said("A"), started, said("B"), {"type": "result", "result": "AB"})
    )
    assert activity == ["A", "read: a.py", "B"]
    assert (session.reply(0, False).message, session.usage()) == ("B", Usage())
    session = start("cursor")
    session.feed(lines(said("A")))
    session.feed_stderr(b"You've hit your usage limit\n")
    assert session.reply(1, False).failure.kind == "limit"


def test_amp_in_its_documented_form(start):
    session = start("amp", {"prices": {"low": {"input": 1, "output": 10}}}, model="low")
    turn = said("A", usage={"input_tokens": 1000, "output_tokens": 100})
    session.feed(lines(turn, turn, {"type": "result", "is_error": False, "result": "A"}))
    assert (session.reply(0, False).message, session.usage()) == ("A", Usage(2200, 0.004))


@with_fixtures
@given(st.sampled_from(CASES), st.integers(1, 3000), st.sampled_from([b"\n", b"\r\n"]))
def test_any_chunking_gives_the_same_reply(start, case, size, newline):
    session = start(case.partition("-")[0])
    for suffix, feed in ((".jsonl", session.feed), ("-stderr.txt", session.feed_stderr)):
        data = recorded(case + suffix).replace(b"\n", newline)
        for at in range(0, len(data), size):
            feed(data[at : at + size])
    one, other = session.reply(1, False), replay(start, case).reply(1, False)
    assert (one.message, one.usage, one.model) == (other.message, other.usage, other.model)
    assert (one.failure and one.failure.kind) == (other.failure and other.failure.kind)


@pytest.mark.parametrize("agent", ["claude", "custom"])
@pytest.mark.parametrize("piece", [b"{", b"y\n"])
def test_a_flood_is_not_kept_and_what_follows_is_read(start, agent, piece):
    session = start(agent, {"agent_cmd": "true"})
    chunk = piece * (65536 // len(piece))
    tracemalloc.start()
    most_lines = max(len(session.feed(chunk) + session.feed_stderr(chunk)) for _ in range(8000))
    session.feed(b"\n" + lines({"type": "result", "result": "The end"}))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6
    assert most_lines <= 10
    assert "The end" in session.reply(0, False).message[-20:]
