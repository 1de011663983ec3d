"""The recorded streams and side files, damaged. The loop can use the reply all the same."""

import json
import math
import re
import tempfile
from contextlib import contextmanager
from dataclasses import asdict
from datetime import datetime
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from ralph.agents import Launch, find_agent
from ralph.agents.failures import classify
from ralph.core.agent_names import AGENT_NAMES
from ralph.core.settings import Settings
from ralph.core.text import plain
from support.parts import write

RECORDED = {x.name: x.read_bytes() for x in sorted(Path(__file__).with_name("streams").iterdir())}
ROLLOUT, TOTALS = RECORDED.pop("codex-rollout-usage.jsonl"), RECORDED.pop("copilot-usage-file.json")
CASES = sorted({re.sub(r"(-stderr)?\.\w+$", "", name) for name in RECORDED})
THREAD = re.compile(rb'"thread_id": ?"([\w-]+)"')
ODD_TEXT = [
    *("", " ", "\ud800", "\x1b[2J\x1b]0;a\x07\0\x9b\u202e", "../../x", "*", "[", "{", "é" * 3000),
    *("claude-x-1", "claude-opus-" + "9" * 150, "gpt-4.1\udfff", "status 429", "9" * 5000),
    *("usage limit, try again in 999999999 days", "rate limit: retry in 5ſ", "retry in ٣ ſ"),
    *("quota: try again at Feb 31st, 9999 99:99 PM", "quota, again at Dec 31, 9999 11:59 PM"),
    *('{"resets_at": 9e12, "error": {"resets_at": 9e12}}', "[" * 5000),
]
ODD = [None, True, 0, -1, 0.5, 429, 9 * 10**12, 10**40, math.inf, math.nan, [], [[]], {"": {}}]
fuzzed = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=150)
randoms = st.randoms(use_true_random=True)  # seeded by Hypothesis, and far cheaper than its draws


def spoilt(value, random, rate):
    if random.random() < rate:
        alike = ODD_TEXT if isinstance(value, str) else ODD
        odd = random.choice(alike if random.random() < 0.7 else ODD + ODD_TEXT)
        joins = isinstance(value, str) and isinstance(odd, str) and random.random() < 0.5
        return f"{odd} {value}" if joins else odd
    if isinstance(value, dict):
        return {
            random.choice(ODD_TEXT) if random.random() < rate / 4 else key: spoilt(x, random, rate)
            for key, x in value.items()
        }
    return [spoilt(x, random, rate) for x in value] if isinstance(value, list) else value


def damaged(data, random, others=()):
    """With values replaced, lines lost, repeated, moved or borrowed, and bytes changed."""
    lines, rate = data.splitlines(), random.choice([0, 0.02, 0.1, 0.25])
    for _ in range(random.randrange(4) if lines else 0):
        lines.insert(random.randrange(len(lines)), random.choice([*lines, *others]))
        if random.random() < 0.5:
            del lines[random.randrange(len(lines))]
    for at, line in enumerate(lines):
        if line.startswith(b'{"') and line.endswith(b"}"):
            lines[at] = json.dumps(spoilt(json.loads(line), random, rate)).encode()
        elif random.random() < 2 * rate:
            lines[at] = line + random.choice(ODD_TEXT).encode(errors="surrogatepass")
    whole = bytearray(b"\n".join(lines) + b"\n")
    for _ in range(random.choice([0, 0, 1, 5])):
        at = random.randrange(len(whole) + 1)
        whole[at : at + random.randrange(3)] = random.randbytes(random.randrange(3))
    return bytes(whole)


@contextmanager
def started(name, files=None):
    with tempfile.TemporaryDirectory() as folder:
        launch = Launch(Path(folder), Path(folder), Path(folder), "Go", keep=True)
        with find_agent(name, Settings(agent_cmd="true")).start(launch) as session:
            write(launch.scratch, files or {})
            yield session


def check_failure(failure):
    assert failure.message == plain(failure.message)
    assert 0 < len(failure.message) < 1000
    if failure.resets_at:
        datetime.fromtimestamp(failure.resets_at + 1).astimezone()  # as it will be shown


def read(session, random, out, err=b""):
    """Feed it in pieces, and check all that it gives back."""
    shown, usages = [], []
    for data, feed in ((out, session.feed), (err, session.feed_stderr)):
        size = random.randrange(200, 5000)
        for at in range(0, len(data), size):
            shown += feed(data[at : at + size])
            usages.append(session.usage())
    reply = session.reply(random.choice([0, 1, -9]), random.random() < 0.2)
    session.conversation()

    assert all(line == plain(line) and "\n" not in line and len(line) <= 200 for line in shown)
    assert all(text == plain(text) for text in (reply.message, reply.model or ""))
    json.dumps(asdict(reply), allow_nan=False, ensure_ascii=False).encode()
    counts = [usage.tokens or 0 for usage in (*usages, reply.usage)]
    assert counts == sorted(counts), "what was spent can't be taken back"
    assert all((usage.cost_usd or 0) >= 0 for usage in (*usages, reply.usage))
    if reply.failure:
        check_failure(reply.failure)
    return reply


@fuzzed
@given(st.sampled_from(CASES), st.sampled_from([*AGENT_NAMES, "custom"]), randoms)
def test_a_damaged_stream_gives_a_usable_reply_to_any_reader(case, other, random):
    agent = case.partition("-")[0]
    kin = random.choice([x for x in CASES if x.startswith(agent)])
    borrowed = RECORDED.get(f"{kin}.jsonl", b"").splitlines()
    out = damaged(RECORDED.get(f"{case}.jsonl", b""), random, borrowed)
    out = random.choice([b"", b'{"a":' + b"[" * 5000 + b"\n"]) + out
    err = damaged(RECORDED.get(f"{case}-stderr.txt", b""), random)
    for name in (agent, other):
        with started(name) as session:
            read(session, random, out, err)


@settings(fuzzed, max_examples=40)
@given(randoms)
def test_damaged_files_of_usage_give_a_usable_reply(random):
    codex = RECORDED["codex-success.jsonl"]
    rollout = f".codex/sessions/2026/12/25/rollout-x-{THREAD.search(codex)[1].decode()}.jsonl"
    totals = damaged(json.dumps(json.loads(TOTALS)).encode(), random)
    own = {"model": "gpt-4.1", "tokens": 9, "cost_usd": 1, "input_tokens": 5, "output_tokens": 4}
    for name, out, files in (
        ("codex", codex, {rollout: damaged(ROLLOUT, random)}),
        ("copilot", RECORDED["copilot-success.jsonl"], {"usage.json": totals}),
        ("custom", b"Done", {"usage.json": damaged(json.dumps(own).encode(), random)}),
    ):
        with started(name, files) as session:
            assert "Done" in read(session, random, out).message


@settings(fuzzed, max_examples=40)
@given(st.sampled_from([x for x in CASES if x.endswith("-success")]), st.floats(0, 1), randoms)
def test_a_stream_that_is_cut_off_claims_nothing(case, share, random):
    whole = RECORDED[f"{case}.jsonl"].rstrip()
    with started(case.partition("-")[0]) as session:
        assert (
            "<promise>" not in read(session, random, whole[: int(share * (len(whole) - 1))]).message
        )


@fuzzed
@given(st.lists(st.sampled_from(ODD_TEXT) | st.text(max_size=5), max_size=3), st.floats(0, 1e13))
@example(["retry in 5ſ"], 0)
def test_any_words_of_a_limit_give_a_time_that_can_be_shown(words, resets_at):
    check_failure(classify(" ".join(words), 429, resets_at=resets_at))
