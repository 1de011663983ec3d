"""Tells failures that repeat from flaky ones, by running again what failed."""

import re
from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from os.path import commonprefix

from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.judge.compare import RED, Comparison, ids_with_status, is_green, report_of

WHOLE_GATE = ""  # stands in a list of tests for a failure that is no single test's
FLAKY_TRIES = 8  # one that fails 30% of the time fails them all once in 15,000 candidates
_QUICK_SECONDS = 60  # a rerun shorter than this is worth a third try
_VARIES = "…"  # replaces the part of an id that changes from run to run

Problems = Callable[[GateResult], list[str]]  # the tests that count against a result


def failures(gate: Gate, result: GateResult) -> list[str]:
    """List what fails in a result. A metric that is short of its target is no failure."""
    red = ids_with_status(result, *RED)
    measured = gate.metric and result.metric is not None and result.exit_code is not None
    unexplained = not (red or measured or is_green(gate, result))
    return red + [WHOLE_GATE] * bool(unexplained or report_of(result).uncollected)


def regressions(comparison: Comparison, changed: Collection[str] = ()) -> list[str]:
    """List what got worse. A test that left with an edit of its file won't be back at a rerun."""
    old = report_of(comparison.before).tests
    tests = [*comparison.broken, *(id for id in comparison.lost if old[id].file not in changed)]
    fault = comparison.fault and not (comparison.broken and comparison.fault == "turned red")
    return tests + [WHOLE_GATE] * bool(fault or comparison.unloadable or comparison.new_findings)


@dataclass
class Reruns:
    """Runs one gate again on one tree, and counts the flakes that it sees."""

    run: Callable[[Mapping[str, str]], GateResult]  # takes tests with their files, or none for all
    flaky: Collection[str]  # the tests that are known to be
    flakes: dict[str, tuple[int, int]] = field(default_factory=dict)  # failures and runs, by test

    def confirm(self, result: GateResult, problems: Problems) -> GateResult:
        """Run what fails until it passes once or has used its tries. Returns the merged result."""
        tries, allowed, select, first = 1, 2, True, problems(result)
        while (left := problems(result)) and tries < self._tries_for(left, allowed):
            only = _selection(result, left, RED) if select else {}
            again = self.run(only)
            partial = bool(only) and _ran_fewer(again, result)
            if partial and set(ids_with_status(again, "passed")) & only.keys() - set(self.flaky):
                # It may fail only after other tests have run, which is no flake.
                select, allowed = False, 4
                continue
            tries += 1
            if WHOLE_GATE not in left and again.seconds < _QUICK_SECONDS:
                allowed = max(allowed, 3)
            result = _with_passes(result, again, only) if partial else _with_passes(again, result)
            if partial and not ids_with_status(result, *RED):
                result = replace(
                    result, exit_code=again.exit_code, stopped_early=again.stopped_early
                )
            now, passing = problems(result), set(ids_with_status(result, "passed"))
            if now == [WHOLE_GATE] and ids_with_status(again, *RED) and WHOLE_GATE not in first:
                allowed = FLAKY_TRIES  # each test has passed, but no run has yet got to its end
            for id in set(left).difference(now):
                if id in passing or (id == WHOLE_GATE and id in first and not now):
                    self.flakes[id] = tries - 1, tries
        return result

    def try_on_tip(self, before: GateResult, failed: list[str], problems: Problems) -> GateResult:
        """Run on the tip what a candidate fails. Returns `before` if that still passes there."""
        passed = {WHOLE_GATE, *ids_with_status(before, "passed")}
        if not (failed := [id for id in failed if id in passed]):
            return before
        only = _selection(before, failed, ("passed",))
        again = self.run(only)
        if only and only.keys() <= set(ids_with_status(again, "passed")):
            return before
        if only and _ran_fewer(again, before):  # it may pass only after other tests have run
            again = self.run({})
        again = self.confirm(again, problems)
        return again if problems(again) else before

    def _tries_for(self, failed: Collection[str], usual: int) -> int:
        return FLAKY_TRIES if all(id in self.flaky for id in failed) else usual


def _selection(result: GateResult, ids: list[str], statuses: Collection[str]) -> dict[str, str]:
    """Return these tests with their files, or none if the whole gate has to run."""
    tests = report_of(result).tests
    if all(id in tests and tests[id].status in statuses and _VARIES not in id for id in ids):
        return {id: tests[id].file for id in ids}
    return {}


def _ran_fewer(again: GateResult, whole: GateResult) -> bool:
    ran = set(ids_with_status(again, "passed", *RED))
    return not ran.issuperset(ids_with_status(whole, "passed", *RED))


def _with_passes(
    result: GateResult, other: GateResult, only: Collection[str] | None = None
) -> GateResult:
    """Count as passed the tests that fail in `result` and passed in another run of its tree."""
    red, tests = ids_with_status(result, *RED), report_of(other).tests
    passed = set(ids_with_status(other, "passed")).intersection(red if only is None else only)
    if not (passed and result.report):
        return result
    report = replace(result.report, tests=result.report.tests | {id: tests[id] for id in passed})
    return replace(result, report=report)


def without_flaky_progress(comparison: Comparison, flaky: Collection[str]) -> Comparison:
    """Don't count a flaky test, or one whose id varies, as progress."""

    def steady(ids: Collection[str]) -> tuple[str, ...]:
        return tuple(id for id in ids if id not in flaky and _VARIES not in id)

    by_luck = comparison.green and not steady(failures(comparison.gate, comparison.before) or ["?"])
    return replace(
        comparison,
        fixed=steady(comparison.fixed),
        added=steady(comparison.added),
        was_green=comparison.was_green or by_luck,
    )


def varying_ids(first: GateResult, second: GateResult) -> list[str]:
    """Find tests whose ids differ in two runs of one tree. Returns the start that each keeps."""
    old, new = report_of(first).tests, report_of(second).tests
    gone, come = [id for id in old if id not in new], [id for id in new if id not in old]
    starts = set()
    for one, other in zip(gone, come, strict=True) if len(gone) == len(come) else ():
        start = re.sub(r"\w+$", "", commonprefix([one, other]))  # noqa: RUF071 - not paths
        # Back to the first value, as two times or two random numbers may begin alike.
        name = start.rfind("::") + 1
        starts.add(start[:name] + re.sub(r"(?<=\[).*|\b\w*\d.*", "", start[name:]))
    return sorted(start for start in starts if start)


def with_steady_ids(
    result: GateResult, starts: Collection[str], steady: Collection[str] = ()
) -> GateResult:
    """Number the tests whose ids vary, so that two runs can be compared."""
    if not (starts and result.report):
        return result
    tests, seen = {}, Counter[str]()
    for id, test in result.report.tests.items():
        start = next((start for start in starts if id.startswith(start)), None)
        if start and id not in steady:
            seen[start] += 1
            id = f"{start}{_VARIES}{seen[start]}"
        tests[id] = test
    return replace(result, report=replace(result.report, tests=tests))
