import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.core.results import GateResult, TestReport, TestResult
from ralph.core.settings import Gate
from ralph.judge import feedback
from ralph.judge.compare import compare, excusable_failures, ids_with_status, is_green, summarize
from ralph.judge.feedback import explain_gate

GATE = Gate(name="tests", run="pytest")
HIDDEN = Gate(name="tests", run="pytest", holdout="folder", metric="(.)", at_least=1)
UP = Gate(name="coverage", run="cover", metric="(.)", at_least=95, tolerance=0.1)
DOWN = Gate(name="errors", run="count", metric="(.)", at_most=0)


def ran(errors=(), code=None, **tests):
    """A test's file is named for the first letter of its name."""
    found = {id: TestResult(status, f"t/test_{id[0]}.py") for id, status in tests.items()}
    red = bool(errors or {"failed", "error"} & set(tests.values()))
    report = TestReport(found, dict.fromkeys(errors, "ImportError"))
    return GateResult(int(red) if code is None else code, report=report)


def number(metric, code=0):
    return GateResult(code, metric=metric)


statuses = st.sampled_from(["passed", "failed", "error", "skipped"])
suites = st.dictionaries(st.sampled_from(["a1", "a2", "b1", "c1"]), statuses)
results = st.builds(
    lambda tests, errors: ran(errors, **tests),
    suites,
    st.sets(st.sampled_from(["", "t", "t/test_a.py", "t/test_z.py"]), max_size=1),
)


@given(results)
def test_no_change_holds_and_is_no_progress(result):
    found = compare(GATE, result, result)
    assert found.holds
    assert not found.progress


@given(results, results)
def test_what_holds_keeps_every_passing_test(before, after):
    if compare(GATE, before, after).holds:
        assert set(ids_with_status(before, "passed")) <= set(ids_with_status(after, "passed"))


@given(results, results)
def test_progress_cannot_go_in_a_circle(one, other):
    there, back = compare(GATE, one, other), compare(GATE, other, one)
    assert not (there.holds and there.progress and back.holds)


@given(results)
def test_failures_in_a_report_outweigh_exit_0(result):
    if ids_with_status(result, "failed", "error") or result.report.uncollected:
        assert not is_green(GATE, GateResult(0, report=result.report))


@pytest.mark.parametrize(
    ("before", "after", "holds", "progress"),
    [
        (GateResult(0), GateResult(1), False, False),
        (GateResult(0), GateResult(None), False, False),
        (GateResult(1), GateResult(None), True, False),
        (GateResult(1), ran(a="passed", b="failed"), True, False),
        (GateResult(1), GateResult(0), True, True),
        (ran(a="passed"), GateResult(0), False, False),
        (ran(a="passed"), ran(a="skipped"), False, False),
        (ran(a="failed", b="failed"), ran(b="failed"), False, False),
        (ran(a="failed"), ran(a="error"), True, False),
        (ran(a="failed"), ran(a="failed", b="failed"), False, False),
        (ran(a="failed", b="skipped"), ran(a="failed", b="failed"), False, False),
        (ran(a="failed", b="skipped"), ran(a="failed", b="passed"), True, True),
        (ran(a="failed"), ran(["t/test_b.py"], a="failed"), False, False),
        (ran(["t/test_a.py"]), ran(a="failed"), True, True),
        (ran(["t/test_a.py"]), ran(a="failed", b="failed"), False, True),
        (ran(["t/test_a.py"], b="failed"), ran(b="failed"), False, False),
        (ran(["t/test_a.py"], b="failed"), ran(a="skipped", b="failed"), False, False),
        (ran(["t/"]), ran(a="failed"), True, True),
        (ran(["t/test"]), ran(a="failed"), False, True),
        (ran([""]), ran(["t/test_b.py"], a="failed"), True, True),
        (ran(["t/test_b.py"]), ran([""]), False, False),
        (ran(["cmd"], a="failed"), ran(a="failed"), True, True),
    ],
)
def test_the_table(before, after, holds, progress):
    found = compare(GATE, before, after)
    assert (found.holds, found.progress) == (holds, progress)


@pytest.mark.parametrize(
    ("gate", "before", "after", "holds", "progress", "green"),
    [
        (UP, number(80.1), number(80), True, False, False),
        (UP, number(80.2), number(80), False, False, False),
        (UP, number(80), number(81), True, True, False),
        (UP, number(80), number(None), False, False, False),
        (UP, number(None), number(3), True, True, False),
        (UP, number(99), number(95), True, False, True),
        (UP, number(95), number(94.95), False, False, False),
        (UP, number(80), number(90, code=1), False, True, False),
        (DOWN, number(5), number(6), False, False, False),
        (DOWN, number(5), number(0, code=1), True, True, True),
        (DOWN, number(5), number(0, code=None), False, False, False),
    ],
)
def test_a_metric_moves_only_toward_its_target(gate, before, after, holds, progress, green):
    found = compare(gate, before, after)
    assert (found.holds, found.progress, found.green) == (holds, progress, green)


def test_known_failures_cover_neither_errors_nor_a_gate_with_no_pass():
    assert excusable_failures(ran(a="passed", b="failed", c="error")) == ("b",)
    assert excusable_failures(ran(b="failed")) == ()
    assert is_green(GATE, ran(a="passed", b="failed"), ["b"])
    assert not is_green(GATE, ran(b="failed"), ["b"])
    assert not is_green(GATE, ran(a="passed", b="error"), ["b"])
    assert not is_green(GATE, ran(["t/test_c.py"], a="passed", b="failed"), ["b"])
    assert not is_green(GATE, ran(code=1, a="passed", b="passed"), ["b"])


def test_a_known_failure_that_was_mended_stays_mended():
    assert not compare(GATE, ran(a="passed", b="passed"), ran(a="passed", b="failed"), ["b"]).holds


def test_a_summary_counts_what_stands_in_the_way():
    summary = summarize(GATE, ran(["x"], a="passed", b="failed", c="error", d="skipped"), ["b"])
    assert (summary.green, summary.passed, summary.failed) == (False, 1, 2)
    assert summarize(GATE, GateResult(0)).passed is None


@given(st.text(), st.integers(0, 300), st.integers(10, 5000))
def test_an_explanation_keeps_to_its_limit(text, count, limit):
    tests = {f"{text}{n}": TestResult("failed", message=text * 50) for n in range(count)}
    told = explain_gate(GATE, GateResult(1, text * 500, report=TestReport(tests)), limit=limit)
    assert len(told.encode()) <= limit
    assert "\x1b" not in told


def test_failures_whose_message_changed_come_first():
    def failing(last):
        tests = {f"t{n}": TestResult("failed", message="no attribute") for n in range(900)}
        return GateResult(1, report=TestReport(tests | {"z": TestResult("failed", message=last)}))

    found = compare(GATE, failing("no attribute"), failing("-1 == 5"))
    told = feedback.with_failures("No progress.", [found], {})
    assert told.index("-1 == 5") < told.index("no attribute")
    assert len(told.encode()) <= feedback.MAX_FEEDBACK_BYTES


@given(suites, suites)
def test_a_hidden_gate_tells_only_counts(before, after):
    def secret(tests, metric):
        found = {f"secret{id}": TestResult(it, "secret.py", "secret") for id, it in tests.items()}
        errors = {} if tests else {"test_secret.py": "secret"}
        return GateResult(1, "secret", report=TestReport(found, errors), metric=metric)

    found = compare(HIDDEN, secret(before, 0.771 + len(before)), secret(after, 0.771 + len(after)))
    words = [feedback.describe_regression(found), feedback.with_failures("", [found], {})]
    told = " ".join([*words, *feedback.evidence([found])])
    assert "secret" not in told
    assert "771" not in told


@pytest.mark.parametrize(
    ("output", "code", "zero"),
    [
        ("All checks passed!\n", 0, True),
        ("Success: no issues found in 3 source files\n", 0, True),
        ("\n> app@1.0.0 lint\n> eslint .\n\n", 0, True),
        ("", 1, False),
        ("mypy: not found\n", 0, False),
        ("All checks passed!\n3 warnings\n", 0, False),
    ],
)
def test_a_checker_with_nothing_to_count_measures_zero(output, code, zero):
    result = GateResult(code, output)
    found = compare(DOWN, number(3, 1), result)
    assert (found.green, found.improved, found.holds) == (zero, zero, zero)
    assert summarize(DOWN, result).metric == (0 if zero else None)
    assert not is_green(UP, result)


@pytest.mark.parametrize(
    ("output", "code", "cause"),
    [
        ("F401 `os` imported but unused\n --> a.py:1:8\nFound 1 error.", 1, ": F401 `os` imported"),
        (
            "Traceback:\n  File 'a.py'\nKeyError: 'a'\nmake: *** [test] Error 1",
            2,
            ": KeyError: 'a'",
        ),
        ("a.ts(1,7): error TS2322: No.\nnpm error code 2", 2, ": a.ts(1,7): error TS2322: No."),
        ("error: as ever\nToo \x1b[31mslow\x1b[0m\n----\n", 1, ": Too slow"),
        ("error: early\nThe gate timed out after 1s.\n", None, ": The gate timed out"),
    ],
)
def test_a_gate_that_turns_red_names_the_cause_unless_it_is_hidden(output, code, cause):
    before, after = GateResult(0, "error: as ever\n"), GateResult(code, output)
    fault = "tests turned red" if code else "tests didn't finish"
    assert feedback.describe_regression(compare(GATE, before, after)).startswith(fault + cause)
    hidden = Gate(name="tests", run="pytest", holdout="folder")
    assert feedback.describe_regression(compare(hidden, before, after)) == fault


def test_only_a_failing_test_that_is_new_gets_advice_on_writing_tests_first():
    before = ran(a="passed")
    assert "xfail" in feedback.advice_on_new_failures(
        [compare(GATE, before, ran(a="passed", b="failed"))]
    )
    assert not feedback.advice_on_new_failures([compare(GATE, before, ran(a="failed", b="failed"))])


def test_a_known_failure_stays_known_in_another_file_but_excuses_no_namesake():
    known = ["a::old"]
    before = ran(**{"a::old": "failed", "b::old": "passed", "c::fine": "passed"})
    moved = ran(**{"d::old": "failed", "b::old": "passed", "c::fine": "passed"})
    assert compare(GATE, before, moved, known).holds
    assert is_green(GATE, moved, known)
    assert compare(GATE, before, moved).lost == ("a::old",)
    namesake = ran(**{"b::old": "failed", "c::fine": "passed"})
    assert compare(GATE, before, namesake, known).broken == ("b::old",)
