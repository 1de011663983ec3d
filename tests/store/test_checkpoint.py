import os
import pickle
import zlib

import pytest

from ralph.core import events as e
from ralph.core.reply import Usage
from ralph.store import checkpoint, journal
from ralph.store.journal import Journal, read_events
from ralph.store.loops import Loop


def iteration(n):
    task = e.TaskRef(f"T{n % 3}", "A task")
    return (
        e.IterationStarted(n, task, "tip", "a"),
        e.AgentStarted(n, "attempt", "a", None, n, task),
        e.AgentEnded(n, Usage(40, 0.25), 60),
        e.Proposed(n, task, f"c{n}", "tip", True),
        e.IterationEnded(n, task, "landed" if n % 2 else "rejected", "why", commit=f"c{n}"),
    )


@pytest.fixture
def loop(tmp_path, monkeypatch):
    """With a checkpoint of its whole journal."""
    monkeypatch.setattr(journal, "CHECKPOINT_BYTES", 2000)
    loop = Loop(tmp_path, "a")
    job = e.RunSummary("a", "ralph/a", "tip", None, None, "a", "none", (), {"cost_usd": 9}, {})
    events = [event for n in range(1, 9) for event in iteration(n)]
    Journal(loop).record(e.RunStarted(1, False, job, {}, "ralph run"), *events, e.Steered("left"))
    Journal(loop)
    assert checkpoint.load(loop).length == loop.journal_file.stat().st_size
    return loop


def assert_as_folded_afresh(loop):
    assert Journal(loop).state == read_events(loop)[1]


def test_only_what_follows_a_checkpoint_is_read(loop, monkeypatch):
    Journal(loop).record(e.Steered("new"))
    assert_as_folded_afresh(loop)
    parsed = []
    monkeypatch.setattr(Journal, "_parse", lambda _, line: parsed.append(line))
    assert Journal(loop).state.spend.cost_usd == 2
    assert len(parsed) == 1


def test_a_checkpoint_can_follow_a_checkpoint_and_a_torn_line(loop):
    with loop.journal_file.open("ab") as file:
        file.write(b'{"version": 1, "type": "ste')
    Journal(loop).record(*(event for n in range(9, 15) for event in iteration(n)))
    Journal(loop)
    assert checkpoint.load(loop).length == loop.journal_file.stat().st_size
    assert_as_folded_afresh(loop)


@pytest.mark.parametrize(
    "change",
    [
        lambda data: data.replace(b"0.25", b"0.75", 1),
        lambda data: data[: len(data) // 2],
        lambda data: data.replace(b"left", b"right") * 2,
        lambda data: b"",
    ],
)
def test_a_changed_journal_outranks_its_checkpoint(loop, change):
    before = Journal(loop).state
    loop.journal_file.write_bytes(change(loop.journal_file.read_bytes()))
    assert_as_folded_afresh(loop)
    assert Journal(loop).state != before


def test_a_torn_or_damaged_checkpoint_is_not_used(loop):
    file = loop.cache / "checkpoint"
    whole = file.read_bytes()
    for at in range(0, len(whole), 37):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            file.write_bytes(damaged)
            assert checkpoint.load(loop) == checkpoint.Checkpoint()
    assert_as_folded_afresh(loop)


def test_another_releases_checkpoint_is_not_used(loop, monkeypatch):
    monkeypatch.setattr(checkpoint, "_CODE", checkpoint._CODE ^ 1)
    assert checkpoint.load(loop) == checkpoint.Checkpoint()


def test_a_checkpoint_runs_no_code(loop, tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    file = loop.cache / "checkpoint"
    data = file.read_bytes()[: checkpoint._HEAD.size] + pickle.dumps(Maker())
    file.write_bytes(data + zlib.crc32(data).to_bytes(4))
    assert_as_folded_afresh(loop)
    assert not (tmp_path / "made").exists()


def test_a_cache_that_cannot_be_written_costs_only_time(loop):
    (loop.cache / "checkpoint").unlink()
    (loop.cache / "checkpoint").mkdir()
    assert_as_folded_afresh(loop)
