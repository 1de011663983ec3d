"""Tests that appear or vanish although no test file was edited."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from ralph.judge.compare import RED, Comparison, ids_with_status, report_of
from ralph.judge.tampering.patterns import in_test_folder, is_test_file


def without_unreached_failures(comparison: Comparison, changed: Collection[str]) -> Comparison:
    """Don't blame failures in untouched files that a red `a && b` on the tip never reached."""
    if comparison.was_green or comparison.after.report is None:
        return comparison
    tests = comparison.after.report.tests
    if comparison.before.report is None:
        own = any(tests[id].file in changed for id in ids_with_status(comparison.after, *RED))
        passing = tuple(ids_with_status(comparison.after, "passed"))
        return comparison if own else replace(comparison, added=passing)
    seen = {test.file for test in comparison.before.report.tests.values()}

    def blamed(file: str) -> bool:
        return file in seen or file in changed or not is_test_file(file)

    broken = tuple(id for id in comparison.broken if blamed(tests[id].file))
    return replace(
        comparison, broken=broken, unloadable=tuple(filter(blamed, comparison.unloadable))
    )


def removed_with_source(comparison: Comparison) -> list[str]:
    """Passing tests that vanished with the source or the data that defined them."""
    old, new = report_of(comparison.before).tests, report_of(comparison.after).tests
    running = {new[id].file for id in ids_with_status(comparison.after, "passed", *RED)}
    return [
        id
        for id in comparison.lost
        if id not in new and old[id].status == "passed" and (file := old[id].file)
        if file in running or not _test_file_or_empty(file)
    ]


def without_renamed(comparison: Comparison) -> Comparison:
    """Don't count tests removed with their source as lost if as many new ones pass."""
    old, new = report_of(comparison.before).tests, report_of(comparison.after).tests
    gone = {id: _test_file_or_empty(old[id].file) for id in removed_with_source(comparison)}
    come = Counter(
        _test_file_or_empty(new[id].file)
        for id in comparison.added
        if id not in old and new[id].file
    )
    short = Counter(gone.values()) - come
    lost = tuple(id for id in comparison.lost if id not in gone or gone[id] in short)
    return replace(comparison, lost=lost)


def _test_file_or_empty(file: str) -> str:
    """The file if it is a test file. Tests in source files form one group, named ""."""
    return file if is_test_file(file) or in_test_folder(file) else ""
