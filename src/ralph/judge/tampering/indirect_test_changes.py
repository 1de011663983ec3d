"""Tests that come and go though nobody edited a file of tests."""

from collections import Counter
from collections.abc import Collection
from dataclasses import replace

from ralph.judge.compare import RED, Comparison, having, report_of
from ralph.judge.tampering.patterns import in_test_folder, is_test_file


def past_the_stop(found: Comparison, changed: Collection[str]) -> Comparison:
    """A red `a && b` never got to b, so what fails there in untouched files is no new failure."""
    if found.was_green or found.after.report is None:
        return found
    tests = found.after.report.tests
    if found.before.report is None:
        own = any(tests[id].file in changed for id in having(found.after, *RED))
        return found if own else replace(found, added=tuple(having(found.after, "passed")))
    seen = {test.file for test in found.before.report.tests.values()}

    def blamed(file: str) -> bool:
        return file in seen or file in changed or not is_test_file(file)

    broken = tuple(id for id in found.broken if blamed(tests[id].file))
    return replace(found, broken=broken, unloadable=tuple(filter(blamed, found.unloadable)))


def dropped(found: Comparison) -> list[str]:
    """Passing tests that went with the source that held them, or the data they were made from."""
    old, new = report_of(found.before).tests, report_of(found.after).tests
    running = {new[id].file for id in having(found.after, "passed", *RED)}
    return [
        id
        for id in found.lost
        if id not in new and old[id].status == "passed" and (file := old[id].file)
        if file in running or not _home(file)
    ]


def without_renamed(found: Comparison) -> Comparison:
    """Dropped tests aren't lost if as many new ones pass in their place."""
    old, new = report_of(found.before).tests, report_of(found.after).tests
    gone = {id: _home(old[id].file) for id in dropped(found)}
    come = Counter(_home(new[id].file) for id in found.added if id not in old and new[id].file)
    short = Counter(gone.values()) - come
    lost = tuple(id for id in found.lost if id not in gone or gone[id] in short)
    return replace(found, lost=lost)


def _home(file: str) -> str:
    """A file of tests; or nothing for a source file, since its tests move with their code."""
    return file if is_test_file(file) or in_test_folder(file) else ""
