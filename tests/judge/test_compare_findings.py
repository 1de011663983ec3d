"""The ratchet on findings."""

from hypothesis import given
from hypothesis import strategies as st

from ralph.core.results import Finding, GateResult
from ralph.core.settings import Gate
from ralph.judge.compare import compare, excusable_failures, is_green

GATE = Gate(name="lint", run="x")
findings = st.builds(
    Finding, st.sampled_from("ab"), st.sampled_from("RS"), st.just("m"), st.integers(1, 9)
)
some = st.lists(findings, min_size=1, max_size=5)


def result(found, stopped_early=""):
    return GateResult(int(bool(found)), findings=tuple(found), stopped_early=stopped_early)


@given(some, st.lists(findings, max_size=3))
def test_findings_are_counted_wherever_they_stand(old, more):
    shifted = [Finding(one.file, one.rule, one.message, one.line + 7) for one in reversed(old)]
    before, after = result(old), result([*shifted, *more])
    assert len(compare(GATE, before, after).new_findings) == len(more)
    assert compare(GATE, after, before).progress == bool(more)
    assert is_green(GATE, after, excusable_failures(before)) == (not more)


@given(some)
def test_a_tool_that_stops_early_is_never_green_and_shows_no_progress(old):
    before, after = result([*old, *old]), result(old, "a syntax error")
    comparison = compare(GATE, before, after, excusable_failures(before))
    assert (comparison.green, comparison.progress, comparison.holds) == (False, False, False)
    assert compare(GATE, after, before).holds
