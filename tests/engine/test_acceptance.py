"""--acceptance through the real command. The agent is a script that acts on RALPH_ROLE."""

import os
import shlex
import signal

from support.loops import DONE, Project, plan
from support.parts import git, until

UNITTEST = "python -m unittest"
TASK = {"title": "Charge shipping", "acceptance_criteria": ["5 over 2 kg, else 3"]}


def unit_test(*assertions):
    lines = "".join(f"        self.assertEqual({pair})\n" for pair in assertions)
    start = "import unittest\nimport cart\n\n\nclass T(unittest.TestCase):\n    def test(self):\n"
    return start + lines


def put(name, text):
    return f"printf %s {shlex.quote(text)} > {name}\n"


TOTAL = "def total(items):\n    return sum(items)\n"
OLD_TEST = unit_test("cart.total([1, 2]), 3")
SHIP_TEST = unit_test("cart.ship(3), 5", "cart.ship(2), 3")
WRONG_TEST = unit_test("cart.ship(3), 5", "cart.ship(2), 5")
RIGHT = put("cart.py", f"{TOTAL}\n\ndef ship(kg):\n    return 5 if kg > 2 else 3\n")
WRONG = put("cart.py", f"{TOTAL}\n\ndef ship(kg):\n    return 5\n")
DISPUTE = "echo '<dispute>2 kg costs 3.</dispute>'\n"
PASS, FAIL = "echo '<verdict>PASS</verdict>'", "echo '<verdict>FAIL</verdict>'"


def shop(tmp_path, **task):
    files = {".gitignore": "__pycache__/\n", "cart.py": TOTAL, "test_cart.py": OLD_TEST}
    return Project(tmp_path, {**files, "tasks.json": plan(TASK | task)})


def turns(*scripts):
    """An agent that plays one script for each call, and notes its role."""
    cases = "".join(f"{n}) {script}\n;;\n" for n, script in enumerate(scripts, 1))
    return f'echo $RALPH_ROLE >> "$T/roles"\ncase $N in\n{cases}*) exit 1;; esac'


def run(project, agent, *flags, verify=UNITTEST, expect=0):
    flags = "--tasks", "tasks.json", "--acceptance", *flags
    return project.run(agent, *flags, verify=verify, expect=expect).stdout


def roles(project):
    return (project.scratch / "roles").read_text().split()


def levels(project):
    return [task["proof_level"] for task in project.json("status")["tasks"]]


def test_sound_tests_are_kept_and_bind_the_attempts(tmp_path):
    project = shop(tmp_path)
    spend = """echo '{"cost_usd": 1}' > $RALPH_USAGE_FILE\n"""
    agent = turns(
        spend + put("test_ship.py", unit_test("1, 1")),
        spend + RIGHT + put("test_cart.py", unit_test("1, 1")) + put("test_ship.py", SHIP_TEST),
        "grep -q 'ship(2)' test_ship.py && ! grep -q ship cart.py || exit 1\n"
        + (WRONG + put("test_ship.py", unit_test("cart.ship(3), 5")) + DONE),
        WRONG + put("test_a.py", "import cart\ncart.ship = lambda kg: 3 + 2 * (kg > 2)\n") + DONE,
        RIGHT + put("test_a.py", OLD_TEST) + "rm test_ship.py",  # and it claims nothing
    )
    output = run(project, agent, "-n", "3")

    assert roles(project) == ["acceptance", "acceptance", "attempt", "attempt", "attempt"]
    assert "fail without your changes to test_a.py" in project.prompt(5)
    assert "they pass already" in project.prompt(2)
    assert "only add tests: cart.py, test_cart.py" in output
    assert "test_ship.py. They are run by `python -m unittest`" in project.prompt(3)
    assert "edits to the acceptance tests were undone" in project.prompt(4)
    assert "5 != 3" in project.prompt(4)
    assert project.results() == ["rejected", "rejected", "landed"]
    assert project.landed("test_ship.py") == SHIP_TEST.strip()
    assert project.landed("test_cart.py") == OLD_TEST.strip()
    status = project.json("status")
    assert (status["cost_usd"], status["tasks"][0]["proof_level"]) == (2, "tested")


def test_a_step_lands_without_them_and_an_untested_criterion_goes_to_the_reviewer(tmp_path):
    project = shop(tmp_path, acceptance_criteria=["5 over 2 kg, else 3", "The README says so"])
    said = "<criterion>1 TESTED: T.test</criterion><criterion>2 UNTESTED: prose</criterion>"
    agent = turns(put("test_ship.py", SHIP_TEST) + f"echo '{said}'", WRONG, RIGHT + DONE)
    answer = "<criterion>2 UNCHECKED: no README</criterion><remark>Why kilograms?</remark>"
    project.program("reviewer", f'echo $RALPH_ROLE >> "$T/roles"; echo "{answer}"; {PASS}')
    run(project, agent, "--reviewer-cmd", "reviewer")

    assert roles(project) == ["acceptance", "attempt", "attempt", "review"]
    assert project.results() == ["landed", "landed"]
    assert project.landed("test_ship.py", "ralph/default~") is None
    assert project.landed("test_ship.py") == SHIP_TEST.strip()
    assert "rest on you:\n- The README says so" in project.prompt(1, "reviewer")
    report = project.json("report")
    [task] = report["tasks"]
    assert task["proof_level"] == "claimed"
    assert [one["backed_by"] for one in task["criteria"]] == [
        "Not checked: it gave no answer. Acceptance tests, as their author says: T.test",
        "Not checked: no README",
    ]
    actions = [(action["kind"], action["text"]) for action in report["actions"]]
    assert actions == [("acceptance", "Kept: test_ship.py"), ("remark", "Why kilograms?")]


def test_a_denied_dispute_leaves_the_tests_and_an_upheld_one_has_them_written_again(tmp_path):
    project = shop(tmp_path)
    agent = turns(
        put("test_ship.py", WRONG_TEST),
        RIGHT + "rm test_ship.py\n" + DISPUTE + DONE,
        "grep -q 'ship(2), 5' test_ship.py || exit 1\n" + DISPUTE + DONE,
        "git mv -k test_ship.py x; rm -f x test_ship.py\n" + put("test_weight.py", SHIP_TEST),
        DONE,
    )
    denial = f"echo '<finding>Keep the first assertion.</finding>'; {FAIL}"
    project.program("reviewer", f"if [ $N = 1 ]; then {denial}; else {PASS}; fi")
    run(project, agent, "--reviewer-cmd", "reviewer")

    assert roles(project) == ["acceptance", "attempt", "attempt", "acceptance", "attempt"]
    rulings = [event["ruling"] for event in project.events("disputed")]
    assert rulings == [None, "denied", None, "upheld"]
    assert "Keep the first assertion." in project.prompt(3)
    assert "2 kg costs 3." in project.prompt(4)
    assert project.landed("test_ship.py") is None
    assert project.landed("test_weight.py") == SHIP_TEST.strip()
    assert levels(project) == ["tested"]


def test_set_up_that_the_tests_cannot_do_without_is_a_matter_for_a_dispute(tmp_path):
    project = shop(tmp_path)
    needs_helper = SHIP_TEST.replace("import cart", "from test_support import cart")
    work = RIGHT + put("test_support.py", "import cart\n") + DISPUTE + DONE
    project.program("reviewer", PASS)
    run(project, turns(put("test_ship.py", needs_helper), work), "--reviewer-cmd", "reviewer")

    assert "+import cart" in project.prompt(1, "reviewer").partition("Its edits to them")[2]
    assert project.events("disputed")[-1]["ruling"] == "upheld"
    assert project.landed("test_support.py") == "import cart"


def test_with_no_reviewer_a_person_decides_a_dispute(tmp_path):
    project = shop(tmp_path)
    corrects = RIGHT + put("test_ship.py", SHIP_TEST) + DISPUTE + DONE
    output = run(project, turns(put("test_ship.py", WRONG_TEST), corrects), expect=3)
    assert "it disputes its acceptance tests: 2 kg costs 3." in output
    assert project.landed("test_ship.py") is None

    project.ralph("approve", "--yes", expect=0)
    assert project.landed("test_ship.py") == SHIP_TEST.strip()
    assert project.calls() == 2


def test_a_project_with_no_tests_gets_them_and_a_gate(tmp_path):
    files = {".gitignore": "__pycache__/\n", "cart.py": TOTAL, "tasks.json": plan(TASK)}
    project = Project(tmp_path, files)
    run(project, turns(put("test_ship.py", SHIP_TEST), WRONG + DONE, RIGHT + DONE), verify=None)

    assert project.results() == ["rejected", "landed"]
    assert project.events("gates_found")[-1]["adopted"] == ["tests"]
    assert levels(project) == ["tested"]


def test_a_task_that_no_test_can_show_goes_on_without(tmp_path):
    project = shop(tmp_path)
    agent = turns("echo '<criterion>1 UNTESTED: prose</criterion>'", put("README", "5") + DONE)
    assert "goes on with no acceptance tests" in run(project, agent)
    assert levels(project) == ["claimed"]


def test_after_a_crash_nothing_is_written_twice(tmp_path):
    project, hang = shop(tmp_path), 'echo $$ > "$T/hung.$N"; exec sleep 60'
    agent = turns(
        put("test_ship.py", SHIP_TEST) + hang,
        "test -e test_ship.py",
        hang,
        "test -e test_ship.py || exit 1\n" + RIGHT + DONE,
    )
    args = project.run_args(agent, "--tasks", "tasks.json", "--acceptance", verify=UNITTEST)
    for call in (1, 3):
        with project.start(*args) as runner:
            file = project.scratch / f"hung.{call}"
            until(lambda file=file: file.exists() and file.read_text(), "the agent hangs")
            os.killpg(runner.pid, signal.SIGKILL)
    git(project.root, "gc", "-q", "--prune=now")
    project.ralph(*args, expect=0)

    assert roles(project) == ["acceptance", "acceptance", "attempt", "attempt"]
    assert project.landed("test_ship.py") == SHIP_TEST.strip()
