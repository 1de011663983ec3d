"""The small stored files, when a later Ralph wrote them and when they are damaged."""

import json

import pytest

from ralph.api.lessons.lesson_file import ProposedLessons, save_lessons, waiting_lessons
from ralph.api.lessons.lesson_list import LessonChange
from ralph.api.planning import saved_plans
from ralph.cluster.ledger import ActivityLedger, ActivityRecord, ClusterSession
from ralph.errors import CannotWork
from ralph.repo import Checkout
from ralph.sandbox import Unconfined
from ralph.store import loops
from ralph.store.loops import Loop
from ralph.store.places import data_folder
from ralph.work.agent_process import salvage
from ralph.work.workspace import Workspace
from support.parts import repository

SESSION = ClusterSession("5e5510aa", "localhost:7233", "origin")
DAMAGE = ["", '{"version": 1, "fi', "[1]", "null", '{"version": "x"}', '{"version": 1}']


def saved_lessons(loop):
    save_lessons(loop, ProposedLessons("", LessonChange(("New",))))
    return loop.history / "lessons.json", lambda: waiting_lessons(loop)


def plan_request(loop):
    saved = saved_plans.new_saved_plan(loop, saved_plans.PlanRequest("An idea"))
    saved.keep("An answer")
    return saved.folder / "request.json", lambda: saved_plans.saved_plans(loop)


def cluster_session(loop):
    (ledger := ActivityLedger(loop.cache)).open(SESSION)
    return next(loop.cache.glob("sessions/*/session")), ledger.sessions


def cluster_activity(loop):
    (ledger := ActivityLedger(loop.cache)).add(ActivityRecord(SESSION.id, "e44a0d01", "logs"))
    return next(loop.cache.glob("sessions/*/*.errand")), lambda: list(ledger.activities(SESSION))


@pytest.fixture(params=[saved_lessons, plan_request, cluster_session, cluster_activity])
def stored(request, tmp_path):
    file, read = request.param(Loop(tmp_path, "default"))
    assert read()
    return file, read


def make_later(file):
    fields = json.loads(file.read_text())
    file.write_text(json.dumps(fields | {"version": fields["version"] + 1}))


def test_one_from_a_later_ralph_is_refused_by_name(stored):
    file, read = stored
    make_later(file)
    with pytest.raises(CannotWork, match=f"{file.name} was written by a later Ralph"):
        read()


def test_a_damaged_one_counts_as_none(stored):
    file, read = stored
    for text in DAMAGE:
        file.write_text(text)
        assert not read()


def test_an_index_entry_that_cannot_be_read_is_written_again(tmp_path):
    loop = Loop(tmp_path, "default")
    loops.add_to_index(loop)
    (file,) = data_folder().glob("loops/*")
    make_later(file)
    for text in [file.read_text(), *DAMAGE]:
        file.write_text(text)
        assert loops.indexed_loop(loop.id) is None
        loops.add_to_index(loop)
        assert loops.indexed_loop(loop.id) == loop


def test_an_attempt_whose_marker_is_damaged_is_not_salvaged(tmp_path):
    bench = Workspace(Checkout.find(repository(tmp_path / "repo", {})), tmp_path, Unconfined())
    for text in DAMAGE:
        (tmp_path / "attempt.json").write_text(text)
        assert salvage([bench], tmp_path / "0001") is None
