import pytest

from ralph.core import results
from ralph.core.events import AcceptanceCheck
from ralph.core.results import Finding, GateResult
from ralph.core.settings import Gate
from ralph.judge import acceptance_rules as rules

GATE, FILES = Gate(name="tests", run="run"), ["test_new.py"]
OLD, NEW = "test_old.py::a", "test_new.py::b"


def ran(tests, errors=None):
    rows = {id: results.TestResult(status, id.partition("::")[0]) for id, status in tests.items()}
    red = errors or "failed" in tests.values()
    return GateResult(int(bool(red)), report=results.TestReport(rows, errors or {}))


def linted(file):
    return GateResult(1, findings=(Finding(file, "E1", "no such name"),))


TIP = ran({OLD: "passed"})


@pytest.mark.parametrize(
    ("after", "fault"),
    [
        (ran({OLD: "passed", NEW: "failed"}), None),
        (ran({}, {"test_new.py": "ImportError"}), None),
        (ran({}, {"": "undefined: Ship"}), None),
        (linted("test_new.py"), None),
        (linted("cart.py"), "cause a finding"),
        (ran({OLD: "failed", NEW: "failed"}), f"break {OLD}"),
        (ran({NEW: "failed"}, {"test_old.py": "ImportError"}), "from loading"),
        (ran({OLD: "skipped", NEW: "passed"}), "from running"),
        (ran({}, {"test_new.py": "SyntaxError: oops"}), "syntax error"),
    ],
)
def test_they_may_fail_or_not_compile_and_may_break_nothing_else(after, fault):
    found = rules.what_breaks(GATE, TIP, after, FILES)
    assert fault in found if fault else found is None


@pytest.mark.parametrize(
    ("before", "after", "failing"),
    [
        (TIP, ran({OLD: "passed", NEW: "failed"}), ((NEW,), ())),
        (TIP, ran({}, {"test_new.py": "ImportError"}), ((), ("test_new.py",))),
        (GateResult(0), GateResult(1), ((), ())),
        (TIP, ran({OLD: "passed", NEW: "passed"}), None),
        (TIP, ran({OLD: "passed", NEW: "skipped"}), None),
        (ran({OLD: "failed"}), ran({OLD: "failed", NEW: "passed"}), None),
        (GateResult(1), GateResult(1), None),
        (GateResult(0), GateResult(127), None),
        (GateResult(0), GateResult(None), None),
        (GateResult(0), linted("test_new.py"), None),
    ],
)
def test_only_a_failure_that_is_their_own_makes_a_check(before, after, failing):
    expected = failing and AcceptanceCheck("tests", "run", *failing)
    assert rules.failing_check(GATE, before, after) == expected


@pytest.mark.parametrize("failing", [((NEW,), ()), ((), ("test_new.py",))])
@pytest.mark.parametrize(
    ("after", "passed"),
    [
        (ran({OLD: "failed", NEW: "passed"}), [NEW]),
        (ran({OLD: "passed", NEW: "failed"}), []),
        (ran({OLD: "passed", NEW: "skipped"}), []),
        (ran({OLD: "passed", "test_mine.py::c": "passed"}), []),
        (ran({NEW: "passed", "test_new.py::c": "failed"}), []),
        (ran({OLD: "passed"}, {"test_new.py": "ImportError"}), []),
        (GateResult(0), []),
    ],
)
def test_they_pass_only_if_they_ran_and_passed(failing, after, passed):
    check = AcceptanceCheck("tests", "run", *failing)
    assert rules.tests_passed(check, GATE, TIP, after, FILES) == passed


def test_product_code_is_no_test_even_if_the_command_names_it():
    paths = ["cart.py", "check.sh", "verify.py", "tests/data.csv", "tests/conftest.py", "a_test.go"]
    tests = [path for path in paths if rules.is_test(path, "sh check.sh cart.py")]
    assert tests == ["check.sh", "tests/data.csv", "a_test.go"]
