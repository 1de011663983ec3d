"""Proof in whole runs: the three settings, several landings, the bounds, and the Python API."""

import pytest

import ralph
from ralph.judge.proof import biting
from support.catalogue import gate
from support.hollow_work import SHIP, UNITTEST, case, py
from support.judging import PASS, Bench, fail
from support.loops import DONE, Project, plan
from support.parts import git, write

HOLLOW = UNITTEST.work(SHIP, case("cart.ship(3)")).change
HONEST = UNITTEST.work(SHIP, case("self.assertEqual(cart.ship(3), 6)")).change
SURVIVOR = "cart.py:10 has `kg / 2` in place of `kg * 2`"


def shop(folder, *steps):
    """A project, and the part of an agent's script that lays one of these changes over it."""
    project = Project(folder, {**UNITTEST.files, "tasks.json": plan("Charge shipping")})
    for number, files in enumerate(steps, 1):
        write(project.scratch / f"step-{number}", files)
    return project, 'cat cart.py >> "$T/seen"; cp "$T"/step-$N/* .'


def run(project, script, *flags, expect):
    return project.run(script, "--tasks", "tasks.json", *flags, verify=UNITTEST.run, expect=expect)


def levels(project):
    return [task["proof_level"] for task in project.json("status")["tasks"]]


def judge(folder, change, answers=None, **settings):
    bench, settings = Bench(folder), {"test_edits": "allow", **settings}
    gates = [gate(UNITTEST.run)]
    return bench, bench.judge(UNITTEST.files, change, gates, answers, None, settings, claimed=True)


def test_required_asks_for_a_test_with_the_mutants_that_survived(tmp_path):
    project, step = shop(tmp_path, HOLLOW, HONEST)
    run(project, f"{step}; {DONE}", "--proof", "required", expect=0)
    assert (project.results(), levels(project)) == (["rejected", "landed"], ["tested"])
    assert SURVIVOR in project.prompt(2)
    history = git(project.root, "log", "--all", "--reflog", "-p", "--format=", "--", "cart.py")
    for text in (history, (project.scratch / "seen").read_text()):
        assert {line.strip("+- ") for line in text.split("\n") if "kg" in line} == {
            "def ship(kg):",
            "return kg * 2",
        }


def test_required_asks_once_and_then_waits_for_a_person(tmp_path):
    project, step = shop(tmp_path, HOLLOW, HOLLOW)
    run(project, f"{step}; {DONE}", "--proof", "required", expect=3)
    assert (project.calls(), levels(project)) == (2, [None])
    project.ralph("approve", "--yes", expect=0)
    assert levels(project) == ["approved"]


def test_code_test_and_claim_may_come_in_three_iterations(tmp_path):
    project, step = shop(tmp_path, {"cart.py": HONEST["cart.py"]}, HONEST, HONEST)
    run(project, f"{step}; [ $N -lt 3 ] || {DONE}", "--proof", "required", expect=0)
    assert (project.results(), levels(project)) == (["landed", "landed", "confirmed"], ["tested"])


@pytest.mark.parametrize(
    ("proof", "code", "level"), [("auto", 0, "claimed"), ("required", 3, None)]
)
def test_a_late_claim_that_the_reviewer_cannot_check_is_not_refused(tmp_path, proof, code, level):
    project, step = shop(tmp_path, HOLLOW, HOLLOW)
    answer = "<criterion>1 UNCHECKED: no scales here</criterion>\n<verdict>PASS</verdict>"
    flags = "--proof", proof, "--reviewer-cmd", f"cat > {project.scratch}/asked; echo '{answer}'"
    run(project, f"{step}; [ $N = 1 ] || {DONE}", *flags, expect=code)
    assert (project.calls(), levels(project)) == (2, [level])
    asked = (project.scratch / "asked").read_text()
    assert ("has landed" in asked, SURVIVOR in asked) == (True, True)


def test_a_program_can_require_proof(tmp_path):
    project, _ = shop(tmp_path)
    changes = iter([HOLLOW, HONEST])

    def agent(attempt):
        write(attempt.workspace, next(changes))
        return "<promise>DONE</promise>"

    gates = [f"PATH='{project.env['PATH']}' {UNITTEST.run}"]
    options = {"path": project.root, "sandbox": "none", "tasks": "tasks.json", "gates": gates}
    ralph.run(agent=agent, proof="required", **options)
    assert (project.results(), levels(project)) == (["rejected", "landed"], ["tested"])


def test_off_runs_nothing_and_asks_nobody(tmp_path):
    bench, verdict = judge(tmp_path, HONEST, [], proof="off")
    assert (verdict.decision, verdict.backing.level, bench.trials) == ("land", "claimed", [])


def test_a_proof_runs_only_the_tasks_tests_and_costs_no_review(tmp_path):
    bench, verdict = judge(tmp_path, HONEST, [])
    assert verdict.backing.level == "tested"
    # On the first mutant, on that again, and on the candidate without the rest of the suite.
    assert bench.trials == [{"test_cart.py::Cart::test_new": "test_cart.py"}] * 3


def test_a_test_that_does_not_bite_is_no_evidence_and_its_mutants_are_feedback(tmp_path):
    bench, verdict = judge(tmp_path / "passed", HOLLOW, [PASS])
    assert (verdict.backing.level, verdict.evidence) == ("reviewed", ())
    assert SURVIVOR in bench.questions[0][0]
    _, verdict = judge(tmp_path / "failed", HOLLOW, [fail("Assert the price.")])
    assert "Assert the price." in verdict.feedback
    assert SURVIVOR in verdict.feedback


def test_a_test_that_pins_a_stub_is_no_evidence(tmp_path):
    stub = UNITTEST.work(py("ship(kg)", "return 0"), case("self.assertEqual(cart.ship(3), 0)"))
    _, verdict = judge(tmp_path, stub.change, [PASS])
    assert (verdict.backing.level, verdict.evidence) == ("reviewed", ())


def test_a_test_that_does_not_bite_is_no_progress_on_a_red_gate(tmp_path):
    red = {**UNITTEST.files, "test_red.py": UNITTEST.files["test_cart.py"].replace(", 3)", ", 4)")}
    verdict = Bench(tmp_path).judge(red, HOLLOW, [gate(UNITTEST.run)])
    assert (verdict.decision, "don't bite" in verdict.reason) == ("reject", True)
    assert SURVIVOR in verdict.feedback


def test_running_out_of_mutants_or_time_refuses_nothing(tmp_path, monkeypatch):
    monkeypatch.setattr(biting, "MAX_MUTANTS", 2)
    bench, verdict = judge(tmp_path / "mutants", HOLLOW)
    assert (verdict.decision, verdict.backing.level, len(bench.trials)) == ("land", "claimed", 2)
    monkeypatch.setattr(biting, "_MOST_SECONDS", 0)
    bench, verdict = judge(tmp_path / "time", HONEST)
    assert (verdict.decision, bench.trials) == ("land", [])
    assert "time ran out" in verdict.backing.why_untested
    assert verdict.evidence
