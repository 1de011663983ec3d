"""Which acceptance tests are kept, and whether a candidate passes them."""

import posixpath
import re
from collections.abc import Collection

from ralph.core.events import AcceptanceCheck
from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.judge.compare import (
    RED,
    compare,
    ids_with_status,
    is_green,
    load_error_covers,
    report_of,
)
from ralph.judge.compare_findings import show_finding
from ralph.judge.feedback import name_tests
from ralph.judge.tampering import patterns

_NOT_RUN = (None, 126, 127)  # it didn't finish, or the shell couldn't start it


def is_test(path: str, command: str = "") -> bool:
    """Whether a file holds tests or their data. A script counts if `command` runs it as a check."""
    if path in command and patterns.named_like_a_check(posixpath.basename(path)):
        return True
    kinds = patterns.is_test_file, patterns.is_expectation, patterns.in_test_folder
    return any(kind(path) for kind in kinds) and not patterns.is_hook(path)


def can_sway_tests(path: str) -> bool:
    """Whether a file is no part of the product, and yet may change what other tests find."""
    kinds = patterns.is_hook, patterns.is_runner_setting, patterns.is_runner_override
    return is_test(path) or any(kind(path) for kind in kinds)


def fail_by_themselves(before: GateResult, after: GateResult, files: Collection[str]) -> bool:
    """Whether tests from `files` failed or didn't load, and weren't merely kept from running."""
    failed = set(ids_with_status(after, *RED)).intersection(own_tests(after, before, files))
    return bool(failed) or any(file in files for file in report_of(after).uncollected)


def what_breaks(
    gate: Gate, before: GateResult, after: GateResult, files: Collection[str]
) -> str | None:
    """What else the tests in `files` break. They may themselves fail, or fail to compile."""
    change, old = compare(gate, before, after), report_of(before).tests
    for file, error in report_of(after).uncollected.items():
        if (
            file in files
            and file.endswith(".py")
            and re.search(r"(Syntax|Indentation)Error", error)
        ):
            return f"{file} has a syntax error"
    if broken := [id for id in change.broken if id in old]:
        return f"they break {name_tests(gate, broken)}"
    if others := [f for f in change.unloadable if patterns.is_test_file(f) and f not in files]:
        return f"they keep {name_tests(gate, others)} from loading"
    if change.lost and not (change.unloadable or change.broken):
        return f"they keep {name_tests(gate, change.lost)} from running"
    if elsewhere := [one for one in change.new_findings if one.file not in files]:
        return f"they cause a finding: {'hidden' if gate.holdout else show_finding(elsewhere[0])}"
    return None


def failing_check(
    gate: Gate, before: GateResult, after: GateResult, must_turn_red: bool = True
) -> AcceptanceCheck | None:
    """How the gate shows that the tests fail: by naming them, or else by its exit status."""
    old, new = report_of(before), report_of(after)
    tests = tuple(id for id in ids_with_status(after, *RED) if id not in old.tests)
    unloadable = tuple(f for f in new.uncollected if not load_error_covers(old.uncollected, f))
    if tests or unloadable:
        return AcceptanceCheck(gate.name, gate.command, tests, unloadable)
    if gate.metric or after.report or after.findings or after.exit_code in (0, *_NOT_RUN):
        return None
    red_before = must_turn_red and before.exit_code != 0
    return None if red_before else AcceptanceCheck(gate.name, gate.command)


def own_tests(result: GateResult, before: GateResult, files: Collection[str]) -> list[str]:
    """The new tests that come from `files`. Some runners name only a folder, or no place."""
    old, places = report_of(before).tests, {"", *files, *map(posixpath.dirname, files)}
    tests = report_of(result).tests
    return [id for id in tests if id not in old and tests[id].file in places]


def tests_passed(
    check: AcceptanceCheck,
    gate: Gate,
    before: GateResult,
    after: GateResult,
    files: Collection[str],
) -> list[str]:
    """The check's tests, if every one of them ran and passed. Otherwise nothing."""
    if not (check.tests or check.unloadable):
        return [f"`{gate.run}`"] if is_green(gate, after) else []
    passed, red = set(ids_with_status(after, "passed")), set(ids_with_status(after, *RED))
    own, errors = own_tests(after, before, files), report_of(after).uncollected
    if red.intersection(own) or not passed.issuperset(check.tests):
        return []
    if any(load_error_covers(errors, file) for file in (*check.unloadable, *files)):
        return []
    loaded = [id for id in own if id in passed] if check.unloadable else []
    return list(dict.fromkeys([*check.tests, *loaded]))
