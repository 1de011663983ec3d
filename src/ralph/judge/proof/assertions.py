"""Tells a test that failed by an assertion from one that crashed, by its runner's message."""

import re
from collections.abc import Callable
from dataclasses import replace

from ralph.core.results import TestReport, TestResult
from ralph.core.text import plain
from ralph.judge.proof.syntax import language_of

_ASSERTION = {
    "python": r"\A(assert\b|[\w.]*(Assertion\w*|DocTestFailure)\b|Failed: (?!Timeout))"
    r"|(?m:^(E +|[ |]*)AssertionError\b|^Got( nothing|:)$)",
    "javascript": r"\A(\w*Assertion\w*|(Error: )?(expect[.(]|assert[.(]|Snapshot .* mismatched"
    r"|promise (resolved|rejected) .* instead of|expected\b)|TestingLibraryElementError)"
    r"|(?m:^(AssertionError\b|expect\(\w+\)\.)|waiting for expect\()",
}
# In Go and in other languages, any failure but these is an assertion.
_GO_CRASH = r"(?m)^\s*(panic|fatal error): "
_CRASH = (
    rf"{_GO_CRASH}|^(?!\S*(?i:assert|comparison|expect))[\w.:\\]+(Error|Exception)\b"
    r"|: (command )?not found\b|No such file|Segmentation fault"
    r"|status 12[67]\b|(?i:timed out after)"
)


def outcome_in(report: TestReport, id: str) -> TestResult | None:
    """A panic in Go fails the tests around it, but is in the message of only one of them."""
    test = report.tests.get(id)
    if test is None or test.status != "failed" or language_of(test.file) != "go":
        return test
    related = (
        other.message
        for key, other in report.tests.items()
        if f"{id}/".startswith(f"{key}/") or key.startswith(f"{id}/")
    )
    return replace(test, message="\n".join(related))


def is_assertion(test: TestResult, read: Callable[[str], bytes | None]) -> bool:
    """`read` gives a file of the tree on which the test ran."""
    if test.status != "failed":
        return False
    language, message = language_of(test.file), plain(test.message).strip()
    if language == "rust":
        return _is_rust_assertion(message, test.file, read)
    if language in _ASSERTION:
        return bool(re.search(_ASSERTION[language], message))
    return not re.search(_GO_CRASH if language == "go" else _CRASH, message)


def _is_rust_assertion(message: str, file: str, read: Callable[[str], bytes | None]) -> bool:
    """Every failure is a panic, and an assertion with words of its own reads like any other."""
    if re.search(r"(?m)^assertion (`.*` )?failed|did not panic|panic did not contain", message):
        return True
    if re.search(r"called `Result::unwrap_err\(\)` on an `Ok`", message):
        return True
    place = re.search(r"panicked at (\S+):(\d{1,9}):(\d{1,9})", message)
    if not (place and f"/{file}".endswith(f"/{place[1]}")):
        return False
    lines = (read(file) or b"").decode(errors="replace").split("\n")
    line = "".join(lines[int(place[2]) - 1 : int(place[2])])
    return line[int(place[3]) - 1 :].startswith("assert")
