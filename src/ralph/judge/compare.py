"""The ratchet: when a gate is green, and how its result on a candidate compares with the tip's."""

import re
from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any

from ralph.core.results import Finding, GateResult, GateSummary, TestReport
from ralph.core.settings import CHECK, Gate
from ralph.judge.compare_findings import (
    Moved,
    finding_id,
    findings_beyond,
    open_findings,
    without_moved,
)
from ralph.judge.tampering.patterns import is_test_file

RED = ("failed", "error")
_NO_TESTS = TestReport({})
_ALL_CLEAR = r"(?i)\b(all checks passed|no (issues|errors|problems|offenses))\b"


@dataclass(frozen=True)
class Comparison:
    """One gate's results on the tip and on a candidate. Tests are ids, load errors files."""

    gate: Gate
    before: GateResult
    after: GateResult
    was_green: bool
    green: bool
    fault: str = ""  # how the gate as a whole got worse, to follow its name
    broken: tuple[str, ...] = ()  # tests that fail now, and didn't
    unloadable: tuple[str, ...] = ()  # new collection errors
    lost: tuple[str, ...] = ()  # tests that vanished or became skipped
    emptied: tuple[str, ...] = ()  # collection errors that went, with no test in their place
    fixed: tuple[str, ...] = ()
    added: tuple[str, ...] = ()  # new tests that pass
    loaded: tuple[str, ...] = ()  # collection errors that gave way to their tests
    improved: bool = False  # the metric
    known: Collection[str] = ()  # the failures that are set aside
    new_findings: tuple[Finding, ...] = ()
    fixed_findings: tuple[Finding, ...] = ()

    @property
    def breaks(self) -> bool:
        """Whether the gate got worse in a way that no permission to edit tests excuses."""
        return bool(self.fault or self.broken or self.unloadable or self.new_findings)

    @property
    def holds(self) -> bool:
        return not (self.breaks or self.lost or self.emptied)

    @property
    def turned_green(self) -> bool:
        return self.green and not self.was_green

    @property
    def progress(self) -> bool:
        tests = self.fixed or self.added or self.loaded
        return bool(self.turned_green or tests or self.improved or self.fixed_findings)

    @property
    def has_only_old_findings(self) -> bool:
        """Whether the gate would be green if the findings that the tip has were set aside."""
        known = [*self.known, *map(finding_id, self.after.findings)]
        return bool(self.after.findings) and self.holds and is_green(self.gate, self.after, known)


def report_of(result: GateResult) -> TestReport:
    return result.report or _NO_TESTS


def ids_with_status(result: GateResult, *statuses: str) -> list[str]:
    return [id for id, test in report_of(result).tests.items() if test.status in statuses]


def load_error_covers(errors: Collection[str], file: str) -> bool:
    """Whether one of these collection errors covers the file or folder."""
    return bool(errors) and any(key in errors for key in _keys_over(file))


def _keys_over(file: str) -> set[str]:
    folders = [file[:at] for at, letter in enumerate(f"{file}/") if letter == "/"]
    return {"", *folders, *(f"{folder}/" for folder in folders)}


def excusable_failures(result: GateResult) -> tuple[str, ...]:
    """The failing tests and the findings that --known-failures may cover."""
    tests = ids_with_status(result, "failed") if ids_with_status(result, "passed") else []
    return *tests, *map(finding_id, result.findings)


def _with_moved_tests(ids: Collection[str], result: GateResult) -> set[str]:
    """These tests, with the new ids of those that have moved to another file."""
    tests = report_of(result).tests
    gone = {id.partition("::")[2] for id in ids if id not in tests} - {""}
    return {*ids, *(id for id in tests if id.partition("::")[2] in gone)}


def failing_tests(result: GateResult, known: Collection[str] = ()) -> list[str]:
    """The failing tests, except the known failures."""
    moved = _with_moved_tests(known, result) if known else ()
    excused = set(excusable_failures(result)).intersection(moved)
    return [id for id in ids_with_status(result, *RED) if id not in excused]


def _with_implied_zero(gate: Gate, result: GateResult) -> GateResult:
    """Read a checker that passes and prints no count, or "no errors", as counting zero."""
    if gate.at_most != 0 or result.metric is not None or result.exit_code != 0:
        return result
    said = re.sub(r"(?m)^[>$] .*", "", result.output).strip()  # npm and yarn echo their scripts
    clear = not said or re.search(_ALL_CLEAR, said.rpartition("\n")[2])
    return replace(result, metric=0.0) if clear else result


def is_green(gate: Gate, result: GateResult, known: Collection[str] = ()) -> bool:
    result = _with_implied_zero(gate, result)
    if result.exit_code is None or report_of(result).uncollected or failing_tests(result, known):
        return False
    if gate.metric:
        # Not the exit status: a type checker fails with any error left, and `grep -c` with none.
        target = gate.at_most if gate.at_least is None else gate.at_least
        return result.metric is not None and metric_gain(gate, target or 0.0, result.metric) >= 0
    if result.exit_code == 0:
        return True
    set_aside = ids_with_status(result, "failed") or result.findings
    return bool(set_aside) and not (result.stopped_early or open_findings(result, known))


def metric_gain(gate: Gate, before: float, after: float) -> float:
    """How far the metric moved in the direction of its target."""
    # Rounded, or 80.1 less 80 would exceed a tolerance of 0.1.
    return round(after - before if gate.at_least is not None else before - after, 9)


def summarize(gate: Gate, result: GateResult, known: Collection[str] = ()) -> GateSummary:
    report = result.report
    return GateSummary(
        gate.name,
        is_green(gate, result, known),
        passed=len(ids_with_status(result, "passed")) if report else None,
        failed=len(failing_tests(result, known)) + len(report.uncollected) if report else None,
        metric=_with_implied_zero(gate, result).metric,
        seconds=result.seconds,
        artifacts=result.artifacts,
        findings=len(open_findings(result, known)) if result.findings else None,
    )


def compare(
    gate: Gate, before: GateResult, after: GateResult, known: Collection[str] = ()
) -> Comparison:
    before, after = _with_implied_zero(gate, before), _with_implied_zero(gate, after)
    was_green, green = is_green(gate, before, known), is_green(gate, after, known)
    changes: dict[str, Any] = _findings(gate, before, after)
    if before.report and after.report:
        changes |= _tests(before, after, frozenset(known))
    changes["improved"] = (
        after.metric is not None
        and after.exit_code is not None
        and (before.metric is None or metric_gain(gate, before.metric, after.metric) > 0)
    )
    fault = _fault(gate, before, after, was_green, green)
    return Comparison(gate, before, after, was_green, green, fault, known=known, **changes)


def with_moves_followed(comparison: Comparison, moved: Moved) -> Comparison:
    """Count a finding that went to another file with its code as neither new nor fixed."""
    gone = findings_beyond(comparison.before.findings, comparison.after.findings)
    fixed, new = without_moved(gone, comparison.new_findings, moved)
    fixed = fixed if comparison.fixed_findings else ()
    return replace(comparison, fixed_findings=fixed, new_findings=new)


def _findings(gate: Gate, before: GateResult, after: GateResult) -> dict[str, tuple[Finding, ...]]:
    new = findings_beyond(after.findings, before.findings)
    fixed = findings_beyond(before.findings, after.findings)
    # A tool that stopped early or crashed on the tip may have hidden what it now shows.
    crashed = before.exit_code != 0 and not (before.findings or ids_with_status(before, *RED))
    hidden = crashed or (before.stopped_early and not after.stopped_early)
    if hidden or (gate.name == CHECK and before.exit_code != 0):  # a task may land in steps
        new = ()
    return {"new_findings": new, "fixed_findings": () if after.stopped_early else fixed}


def _fault(gate: Gate, before: GateResult, after: GateResult, was_green: bool, green: bool) -> str:
    old = report_of(before)
    had_results = bool(old.tests or old.uncollected)
    if after.exit_code is None and (was_green or had_results or gate.metric or before.findings):
        return "didn't finish"
    if (had_results or before.findings) and after.stopped_early and not before.stopped_early:
        return f"stops early: {after.stopped_early}"
    if before.findings and after.exit_code and not (after.findings or after.report):
        return "fails with no findings that can be read"
    if had_results and after.report is None:
        return "fails before its tests run" if after.exit_code else "no longer reports its tests"
    if gate.metric:
        if after.metric is None:
            return "printed no number that its pattern matches"
        slipped = before.metric is not None and (
            metric_gain(gate, before.metric, after.metric) < -gate.tolerance
        )
        if slipped and not green:
            return "got worse" + metric_change(gate, before, after)
        if gate.at_least is not None and before.exit_code == 0 and after.exit_code != 0:
            return "exits with an error now"
    return "turned red" if was_green and not green else ""


def _tests(
    before: GateResult, after: GateResult, known: frozenset[str]
) -> dict[str, tuple[str, ...]]:
    old, new = report_of(before), report_of(after)
    was_red, passed = set(ids_with_status(before, *RED)), ids_with_status(after, "passed")
    ran = was_red.union(ids_with_status(before, "passed"))
    runs = {*passed, *ids_with_status(after, *RED)}
    aside = _with_moved_tests(known, before) & was_red
    still_red = was_red.union(_with_moved_tests(was_red, after) - old.tests.keys())
    # The tests that the tip's collection errors hid. One with no file may have been behind any.
    shown = {
        id: old.uncollected.keys() & (_keys_over(test.file) if test.file else old.uncollected)
        for id, test in new.tests.items()
        if old.uncollected and id not in old.tests
    }
    with_tests = {key for keys in shown.values() for key in keys}
    with_runs = {key for id, keys in shown.items() if id in runs for key in keys}

    def gave_way(key: str) -> bool:
        # A package that didn't build may have had no tests to hide.
        return key in with_runs or not (key in with_tests or is_test_file(key))

    gone = [key for key in old.uncollected if not load_error_covers(new.uncollected, key)]
    return {
        "broken": tuple(
            id for id in ids_with_status(after, *RED) if not (id in still_red or shown.get(id))
        ),
        "unloadable": tuple(
            key for key in new.uncollected if not load_error_covers(old.uncollected, key)
        ),
        "lost": tuple(id for id in old.tests if id in ran and id not in runs and id not in aside),
        "emptied": tuple(key for key in gone if not gave_way(key)),
        "fixed": tuple(id for id in passed if id in was_red),
        "added": tuple(id for id in passed if id not in ran),
        "loaded": tuple(key for key in gone if gave_way(key)),
    }


def metric_change(gate: Gate, before: GateResult, after: GateResult) -> str:
    """Format the metric's old and new values, unless the gate is hidden."""
    if gate.holdout or after.metric is None:
        return ""
    start = "no number" if before.metric is None else f"{before.metric:.10g}"
    return f": {start} → {after.metric:.10g}"
