from concurrent.futures import ThreadPoolExecutor

import pytest

from ralph.core import events as e
from ralph.errors import CannotWork
from ralph.store.journal import Journal
from ralph.store.loops import Loop


@pytest.fixture
def loop(tmp_path):
    return Loop(tmp_path, "a")


def test_writers_side_by_side_lose_no_event(loop):
    def steer(writer):
        journal = Journal(loop)
        for number in range(50):
            journal.record(e.Steered(f"{writer}.{number} é\n\u2028"))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(steer, range(4)))
    assert len(set(Journal(loop).state.hints)) == 200


def test_a_torn_line_costs_only_itself(loop):
    Journal(loop).record(e.Steered("one"), e.Steered("two"))
    loop.journal_file.write_bytes(loop.journal_file.read_bytes()[:-9])
    Journal(loop).record(e.Steered("three"))
    assert Journal(loop).state.hints == ["one", "three"]


def test_a_later_version_is_refused(loop):
    loop.make_history()
    loop.journal_file.write_text('{"version": 2, "type": "steered", "text": "x"}\n')
    with pytest.raises(CannotWork, match="Upgrade"):
        Journal(loop)


def test_a_journal_removed_while_in_use_is_not_started_afresh(loop):
    journal = Journal(loop)
    journal.record(e.Steered("one"))
    loop.journal_file.unlink()
    with pytest.raises(CannotWork, match="removed"):
        journal.record(e.Steered("two"))


def test_threads_that_share_a_journal_hear_each_event_once_and_in_order(loop):
    heard = []
    journal = Journal(loop, lambda event, _: heard.append(event.text))

    def steer(number):
        journal.record(e.Steered(str(number)))
        journal.catch_up()

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(steer, range(200)))
    assert heard == journal.state.hints == Journal(loop).state.hints
    assert sorted(map(int, heard)) == list(range(200))


def test_a_listener_may_record(loop):
    journal = Journal(loop)
    journal.listeners.append(
        lambda event, _: event.text == "one" and journal.record(e.Steered("three"))
    )
    journal.record(e.Steered("one"), e.Steered("two"))
    journal.record(e.Steered("four"))
    assert journal.state.hints == ["one", "two", "three", "four"]
