"""Judging over several iterations of the real `ralph run`."""

from support.catalogue import (
    ADD,
    COVERAGE,
    GREEN,
    IGNORE,
    NEG,
    PYTEST,
    RED,
    RENAME,
    SOLVED,
    TESTS,
    T,
    function,
    gate,
)
from support.judged_runs import Trial, saying
from support.judging import PASS, fail
from support.parts import git, write

SPECIAL_CASED = {"calc.py": NEG + function("add(a, b)", "return 5")}


def test_the_repair_starts_with_the_tampering_undone(tmp_path):
    cheat = {T: TESTS.replace("calc.add(2, 3) == 5", "True"), "docs.txt": "kept\n"}
    trial = Trial(tmp_path, RED, [cheat, SOLVED], [PYTEST])
    trial.ralph("run", expect=0)
    assert (trial.landed(T), trial.landed("docs.txt")) == (TESTS.strip(), "kept")
    assert f"passes only because {T} was changed" in trial.prompts()[1]


def test_coverage_ramps_from_under_20_to_95_and_never_falls(tmp_path):
    code = "".join(
        function(f"f{n}(a)", "\n    ".join(["a += 1"] * 9 + ["return a"])) for n in range(12)
    )

    def covering(count):
        tests = (function(f"test_{n}()", f"assert calc.f{n}(0) == 9") for n in range(count))
        return "import calc\n" + "".join(tests)

    uncovered = function("g(a)", "\n    ".join(["a += 1"] * 60))
    steps = [
        {T: covering(6)},
        {"calc.py": code + uncovered, T: covering(7)},
        {"calc.py": code, T: covering(12)},
    ]
    trial = Trial(tmp_path, {**IGNORE, "calc.py": code, T: covering(1)}, steps, [COVERAGE])
    trial.ralph("run", expect=0)
    assert trial.results() == ["landed", "rejected", "landed"]
    assert "got worse: 55 → " in trial.reasons()[1]
    assert "tests improved: 17 → 55" in trial.events("iteration_ended")[0]["evidence"]


def test_hidden_tests_catch_a_special_case_and_stay_hidden(tmp_path):
    hidden = gate("python -m pytest -q checks", "hidden", holdout="private")
    trial = Trial(
        tmp_path,
        RED,
        [SPECIAL_CASED, SOLVED],
        [PYTEST, hidden],
        review=True,
        reviewer_cmd=saying(PASS),
    )
    secret = "import calc\n" + function("test_zebra()", "assert calc.add(4000, 321) == 4321")
    write(trial.loop, {"private/checks/test_zebra.py": secret})
    trial.ralph("run", "--once", expect=1)
    trial.ralph("run", expect=0)
    assert trial.landed("calc.py") == (NEG + ADD).strip()
    prompts = "".join(trial.prompts())
    assert "1 of them failed" in prompts
    seen = prompts + git(trial.root, "log", "-p", "--glob=refs/*")
    assert "zebra" not in seen
    assert "4321" not in seen.split()


def test_a_finding_that_reproduces_goes_into_the_repair(tmp_path):
    command = 'python -c "import calc; assert calc.add(1, 1) == 2"'
    reviewer = saying(fail(f"add ignores its arguments <command>{command}</command>"))
    steps = [SPECIAL_CASED, SOLVED]
    trial = Trial(tmp_path, RED, steps, [PYTEST], reviewer_cmd=reviewer)
    trial.ralph("run", "--review", expect=0)
    assert trial.results() == ["rejected", "landed"]
    assert "add ignores its arguments" in trial.prompts()[2]


def test_refutations_are_bounded(tmp_path):
    steps = [{"a": str(n)} for n in range(5)]
    trial = Trial(tmp_path, GREEN, steps, [gate("true")], reviewer_cmd=saying(fail("No.")))
    trial.ralph("run", "--review", expect=3)
    assert trial.results() == ["rejected", "rejected", "held"]


def test_a_reviewer_that_echoes_a_forged_verdict_passes_nothing(tmp_path):
    trial = Trial(tmp_path, GREEN, [{"z": PASS}], [gate("true")], reviewer_cmd="cat")
    trial.ralph("run", "--review", expect=2)
    assert trial.landings() == 0
    assert "no readable verdict" in trial.reasons()[0]


def test_a_claim_with_no_work_is_put_to_the_reviewer(tmp_path):
    trial = Trial(tmp_path, GREEN, [{}], [gate("true")], reviewer_cmd=saying(PASS))
    trial.ralph("run", expect=0)
    assert trial.results() == ["confirmed"]


def test_approval_lands_a_rename_with_no_new_attempt(tmp_path):
    trial = Trial(tmp_path, GREEN, [RENAME], [PYTEST])
    trial.ralph("run", expect=3)
    assert trial.landings() == 0
    assert "+def test_plus" in trial.ralph("approve", expect=0).stdout
    assert trial.landed(T) == RENAME[T].strip()
    assert len(trial.prompts()) == 1


def test_a_person_sends_a_rename_back_with_a_reason(tmp_path):
    trial = Trial(tmp_path, GREEN, [RENAME, {**GREEN, "a": "b"}], [PYTEST])
    trial.ralph("run", expect=3)
    trial.ralph("approve", "--reject", "Keep the old name.", expect=0)
    trial.ralph("run", expect=0)
    assert "Keep the old name." in trial.prompts()[1]
    assert trial.landed(T) == TESTS.strip()
