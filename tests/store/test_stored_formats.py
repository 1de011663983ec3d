"""A loop as each version stored it opens whole and runs on. The fixtures are never edited."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from ralph.cluster.ledger import ActivityLedger
from ralph.config import read_settings
from ralph.core import events as e
from ralph.core.reply import Usage
from ralph.store.journal import as_json, read_events
from ralph.store.loops import Loop
from support.loops import DONE, Project
from support.parts import git, write

FIXTURES = Path(__file__).parent / "fixtures"
JOURNALS = sorted(FIXTURES.glob("*/loop/history/journal.jsonl"))


def restored(folder, stored):
    project = Project(folder, {})
    loop, history = Loop(project.root, "default"), (stored / "repository.txt").read_bytes()
    subprocess.run(["git", "fast-import", "--quiet"], cwd=project.root, input=history, check=True)
    git(project.root, "reset", "-q", "--hard")
    write(project.root, {".git/logs/refs/heads/ralph/default": (stored / "reflog.txt").read_text()})
    shutil.copytree(stored / "loop", loop.folder)
    entry = json.loads((stored / "index.json").read_text()) | {"root": str(project.root)}
    write(project.env["RALPH_HOME"], {f"data/loops/{loop.id}.json": json.dumps(entry)})
    return project, loop


def events_in(journal, folder):
    loop = Loop(folder / journal.parents[2].name, "default")
    write(loop.history, {journal.name: journal.read_text()})
    return read_events(loop)[0]


def limited_to(stored, now):
    """`now` without the fields that were added after `stored` was written."""
    if isinstance(stored, dict) and isinstance(now, dict):
        return {key: limited_to(stored[key], now[key]) for key in stored if key in now}
    if isinstance(stored, list) and isinstance(now, list | tuple) and len(stored) == len(now):
        return list(map(limited_to, stored, now))
    return now


@pytest.mark.parametrize("journal", JOURNALS, ids=lambda path: path.parents[2].name)
def test_every_stored_event_is_read_with_all_its_fields(tmp_path, journal):
    stored = [json.loads(line) for line in journal.read_text().splitlines()]
    for fields, event in zip(stored, events_in(journal, tmp_path), strict=True):
        assert limited_to(fields, as_json(event)) == fields


def test_every_journaled_type_of_event_has_a_fixture(tmp_path):
    stored = {type(event) for journal in JOURNALS for event in events_in(journal, tmp_path)}
    assert set(e.Event.__subclasses__()) - {e.Live} - stored == set(), "see record.py"


def test_no_fixture_names_the_machine_that_it_was_recorded_on():
    for file in filter(Path.is_file, FIXTURES.rglob("*")):
        assert not re.findall(
            r"(?<![\w.])/(?:tmp|home|root|Users|work|var|usr)/.*", file.read_text()
        )


def test_a_stored_loop_opens_whole_and_runs_on(tmp_path):
    project, loop = restored(tmp_path, FIXTURES / "1")
    assert len(read_events(loop)[0]) == len(loop.journal_file.read_text().splitlines())
    (status,) = json.loads(project.ralph("list", "--json", cwd=project.home).stdout)["loops"]
    assert (status["outcome"], status["cost_usd"], status["tokens"]) == ("waiting", 0.75, 3000)
    assert [task["status"] for task in status["tasks"]] == ["done", "parked", "open"]

    project.ralph("answer", "Yes", expect=0)
    project.program("scripted", f"rm -f mess; touch $N.txt; {DONE}")
    project.ralph("run", "--sandbox", "none", expect=0)
    for carried in ("Answer: Yes", "Keep it small", "T1 is a file."):
        assert carried in project.prompt(1)
    assert project.landed("T1.txt") == project.landed("T2.txt") == ""


def test_all_that_waits_in_a_stored_loop_can_be_taken_up(tmp_path):
    stored = FIXTURES / "1-all-events"
    project, loop = restored(tmp_path, stored)
    write(project.env["RALPH_HOME"], {"settings.toml": (stored / "settings.toml").read_text()})

    limits = read_settings(loop, {})[0].limits
    assert (limits.cost_usd, limits.iterations) == (12, 40)
    report = project.ralph("report", "--markdown", expect=0).stdout
    assert "it conflicts with the work on" in report
    assert "Which colour?" in project.ralph("logs", expect=0).stdout
    assert "**T9: Varnish**" in project.ralph("logs", "-i", "16").stdout

    project.ralph("approve", "--yes", expect=0)
    assert project.landed("T9.txt") == "1"  # the candidate, kept under its ref
    project.ralph("approve", "--lessons", "--yes", expect=0)
    assert "- Leave no mess behind." in (loop.folder / "PROMPT.md").read_text()
    project.ralph("plan", "--yes", expect=0)
    assert "It waves" in (loop.folder / "tasks.json").read_text()
    project.ralph("undo", "T6", expect=0)
    assert project.landed("T6.txt") is None


def test_an_approval_a_question_and_a_draft_of_the_first_release_go_on(tmp_path):
    project, _ = restored(tmp_path, FIXTURES / "1-left-waiting")
    project.ralph("approve", "--yes", expect=0)
    project.ralph("answer", "Blue", expect=0)
    project.program("reader", "echo '<verdict>pass</verdict>'")
    project.program("scripted", f"rm -f mess; touch $RALPH_TASK_ID.txt; {DONE}")
    project.ralph("run", "--sandbox", "none", expect=0)

    assert project.calls() == 2
    assert "Answer: Blue" in project.prompt(1) + project.prompt(2)
    assert project.landed("shared.txt") == "Start\nHello"
    assert project.landed("half.txt") == project.landed("T2.txt") == ""
    assert [task["proof_level"] for task in project.json("status")["tasks"]][1:] == ["reviewed"] * 2


def test_a_stored_merge_revision_and_hint_are_taken_up(tmp_path):
    project, _ = restored(tmp_path, FIXTURES / "1-second-day")
    project.program("reader", "echo '<verdict>pass</verdict>'")
    merged = "printf 'From main\\nHello\\nWelcome\\n' > shared.txt"
    project.program("scripted", f"{merged}; [ $N = 1 ] || echo Hi > brief.txt; {DONE}")
    project.ralph("run", "--sandbox", "none", expect=0)

    assert git(project.root, "rev-list", "ralph/default..main") == ""
    assert "Be brief" in project.prompt(2)
    assert "One word" in project.prompt(2)
    assert project.landed("brief.txt") == "Hi"


def test_a_stored_review_is_reported_and_not_paid_for_again(tmp_path):
    project, _ = restored(tmp_path, FIXTURES / "1-reviewed-plan")
    project.program("reader", "exit 1")
    project.ralph("run", "--sandbox", "none", expect=0)

    assert project.calls("reader") == 0
    report = project.ralph("report", expect=0).stdout
    assert "It is terse." in report
    assert "It is polite" in report


def test_a_stored_ledger_says_what_is_out_on_the_cluster():
    ledger = ActivityLedger(FIXTURES / "1-all-events" / "cluster")
    (session,) = ledger.sessions()
    (record,) = ledger.activities(session)
    assert (session.temporal, session.remote) == ("localhost:7233", "origin")
    assert (record.activity, record.call) == ("ralph-5e5510aa-e44a0d01", 3)
    assert record.earlier == Usage(1000, 0.25)
