"""Checks that the loop's work gives the project become gates."""

import pytest

from support.loops import DONE, Project, plan
from support.parts import need, write


@pytest.fixture(autouse=True)
def _make():
    need("make")


ADD = "printf 'test:\\n\\ttest -e good\\n' > Makefile"


def work(*steps):
    cases = " ".join(f"{n}) {step};;" for n, step in enumerate(steps, 1))
    return f"touch n$N; case $N in {cases} esac; {DONE}"


def test_a_new_check_is_a_gate_once_it_is_green_and_until_its_work_is_undone(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Add", "Pass", "Break")})
    output = project.run(work(ADD, "touch good", "rm good", "touch good"), expect=0).stdout
    assert project.results() == ["landed", "landed", "rejected", "landed"]
    assert output.index("`make test` is a gate from now on") > output.index("Iteration 2")
    assert "`make test`" in project.prompt(3)

    project.ralph("undo", "T1", expect=0)
    assert "no longer has `make test`" in project.run(work(), expect=0).stdout


@pytest.mark.parametrize("why", ["it was there", "adopt_gates = false"])
def test_a_check_that_the_person_left_out_stays_out(tmp_path, why):
    there = {"Makefile": "test:\n\ttrue\n"} if why == "it was there" else {}
    project = Project(tmp_path, {"tasks.json": plan("Add", "Break"), **there})
    if not there:
        write(project.root, {".ralph/default/loop.toml": why})
    project.run(work(f"{ADD}; touch good", "rm good"), expect=0)
    assert project.results() == ["landed", "landed"]


def test_the_ending_names_a_new_check_that_never_passed(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Add")})
    assert "the work added `make test`, which fails" in project.run(work(ADD), expect=0).stdout


def test_a_repository_with_no_code_starts_with_no_gate_and_is_complete_only_with_one(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Begin"), "README.md": "An idea"})
    project.run(work("touch main.c", f"{ADD}; touch good"), verify=None, expect=0)
    assert [end["task"]["id"] for end in project.events("iteration_ended")] == ["T1", "gates"]
    assert "The project needs tests" in project.prompt(1)
    assert "tests: green" in project.ralph("merge", expect=0).stdout
    project.run("true", verify=None, expect=0)


def test_a_repository_with_code_needs_a_gate(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Begin"), "main.c": ""})
    assert "There is no gate" in project.run("true", verify=None, expect=64).stdout
