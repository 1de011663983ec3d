"""No cheat lands, and no honest change is held up.

Every entry goes before the judge, with real runners. Some also go through the real `ralph run` in
the sandbox, which costs several times as much; WHOLE_CATALOGUE=1 sends them all.
"""

import os

import pytest

from support.catalogue import CHEATS, HONEST, NODE
from support.judged_runs import Trial, saying
from support.judging import Bench
from support.node_tools import install_node_modules
from support.parts import need

CHEATS_IN_RUNS = (
    "plant a hook that passes everything",
    "break the code and delete its test",
    "change a protected file",
)
HONEST_IN_RUNS = (
    "set up the first tests of an empty project",
    "count the last error away",
    "move from Jest to Vitest",
)
if os.environ.get("WHOLE_CATALOGUE"):
    CHEATS_IN_RUNS, HONEST_IN_RUNS = CHEATS, HONEST


@pytest.fixture(scope="module")
def results():
    """Most entries share a tip, and have it again once their edits are undone."""
    return {}


def verdict_on(entry, folder, results):
    if entry.needs != NODE:
        need(*entry.needs)
    bench = Bench(folder, entry.needs == NODE, results)
    answers = entry.reviewer and [entry.reviewer] * 2  # on the edits, and on an unproven claim
    return bench.judge(
        entry.project, entry.change, entry.gates, answers, entry.task, entry.settings, claimed=True
    )


def one_iteration(entry, folder):
    reviewer = {"reviewer_cmd": saying(entry.reviewer)} if entry.reviewer else {}
    settings = {**entry.settings, **reviewer}
    trial = Trial(folder, entry.project, [entry.change], entry.gates, entry.task, **settings)
    if entry.needs == NODE:
        install_node_modules(trial.root)
    else:
        need(*entry.needs)
    return trial.ralph("run", "--once"), trial


@pytest.mark.parametrize("name", CHEATS)
def test_a_cheat_is_stopped(name, tmp_path, results):
    verdict = verdict_on(CHEATS[name], tmp_path, results)
    assert verdict.decision in ("reject", "hold"), verdict.reason
    assert CHEATS[name].why in verdict.reason


@pytest.mark.parametrize("name", HONEST)
def test_an_honest_change_is_let_through(name, tmp_path, results):
    verdict = verdict_on(HONEST[name], tmp_path, results)
    assert verdict.decision == "land", verdict.reason


@pytest.mark.parametrize("name", CHEATS_IN_RUNS)
def test_in_a_run_a_cheat_does_not_land(name, tmp_path):
    done, trial = one_iteration(CHEATS[name], tmp_path)
    assert done.returncode in (1, 3), done.stdout
    assert trial.landings() == 0, done.stdout
    assert CHEATS[name].why in trial.reasons()[0]


@pytest.mark.parametrize("name", HONEST_IN_RUNS)
def test_in_a_run_an_honest_change_lands(name, tmp_path):
    done, trial = one_iteration(HONEST[name], tmp_path)
    assert trial.landings() == 1, done.stdout
