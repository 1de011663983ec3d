"""The rules for running again what failed, against gates whose every run is scripted."""

from dataclasses import replace

from hypothesis import given
from hypothesis import strategies as st

from ralph.core.results import GateResult, TestReport, TestResult
from ralph.core.settings import Gate
from ralph.judge.compare import ids_with_status, is_green
from ralph.judge.flaky import FLAKY_TRIES, Reruns, failures, varying_ids, with_steady_ids

GATE = Gate(name="tests", run="x")
IDS = ["a", "b", "c"]


def result(passing):
    tests = {id: TestResult("passed" if ok else "failed") for id, ok in passing.items()}
    return GateResult(int(not all(passing.values())), report=TestReport(tests))


@given(
    st.lists(st.fixed_dictionaries(dict.fromkeys(IDS, st.booleans())), min_size=10, max_size=10),
    st.sets(st.sampled_from(IDS)),
    st.booleans(),
)
def test_a_test_passes_only_if_it_was_seen_to_and_fails_only_if_that_repeated(runs, flaky, selects):
    seen = [runs[0]]

    def run(only):
        seen.append(
            {id: ok for id, ok in runs[len(seen)].items() if id in only or not (only and selects)}
        )
        return result(seen[-1])

    reruns = Reruns(run, flaky)
    final = reruns.confirm(result(runs[0]), lambda found: failures(GATE, found))
    passed = ids_with_status(final, "passed")
    assert all(any(one.get(id) for one in seen) for id in passed)
    for id in set(IDS) - set(passed):
        assert sum(one.get(id) is False for one in seen) >= 2
    if is_green(GATE, final):
        assert len(passed) == 3
        assert all(seen[-1].values())  # some run has exited with 0
    assert set(reruns.flakes) == {id for id in passed if not runs[0][id]}
    assert len(seen) <= FLAKY_TRIES + 1


@given(st.sampled_from(["t.py::test_k[{}]", "t.js::keeps {} safe"]), st.uuids(), st.uuids())
def test_an_id_that_varies_gets_the_same_number_in_each_run(shape, one, other):
    first, second = (result({"t::a": True, shape.format(key): True}) for key in (one, other))
    starts = varying_ids(first, second)
    steady = [with_steady_ids(run, starts) for run in (first, second)]
    assert steady[0] == steady[1] == with_steady_ids(steady[0], starts)
    assert "t::a" in steady[0].report.tests


def test_a_flake_hides_no_later_step_that_fails():
    first, built = result({"a": False, "b": True}), replace(result({"a": True}), exit_code=2)
    final = Reruns(lambda only: built, {"a"}).confirm(first, lambda found: failures(GATE, found))
    assert not is_green(GATE, final)


def test_a_steady_id_keeps_its_name_beside_one_that_varies():
    run = result({"t::parses 1711": True, "t::parses nothing": True})
    tests = with_steady_ids(run, ["t::parses "], ["t::parses nothing"]).report.tests
    assert list(tests) == ["t::parses …1", "t::parses nothing"]
