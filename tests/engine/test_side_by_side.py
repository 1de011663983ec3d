"""Slow gates run on the candidate, and on it without its test edits, at the same time."""

import os

import pytest

from support.judged_runs import Trial

TESTS = "import calc\n\n\ndef test_one():\n    assert calc.ONE == 1\n"
PROJECT = {"calc.py": "ONE = 1\n", "test_a.py": "import calc\n", "test_b.py": TESTS}
GATE = {"name": "tests", "run": "date +%s.%N; sleep 2; python -m pytest -q"}


def test_an_added_test_that_hides_a_break_is_caught_by_a_run_beside_the_first(tmp_path):
    if (os.cpu_count() or 1) < 2:
        pytest.skip("needs two cores")
    hiding = "import calc\n\n\ndef test_first():\n    calc.ONE = 1\n"
    steps = [{"calc.py": "ONE = 2\n", "test_a.py": hiding}]
    trial = Trial(tmp_path, PROJECT, steps, [GATE], proof="off")
    trial.ralph("run")
    assert trial.results() == ["held"]
    assert "still passing only because test_a.py was changed" in trial.reasons()[0]
    logs = [next(trial.loop.rglob(f"{label}-tests.log")) for label in ("gate", "unedited-1")]
    first, second = (float(log.read_text().split()[0]) for log in logs)
    assert second < logs[0].stat().st_mtime
    assert first < logs[1].stat().st_mtime
