"""Tells a test that failed by an assertion from one that crashed, by its runner's message."""

import re
from collections.abc import Callable

from ralph.core.results import TestResult
from ralph.core.text import plain
from ralph.judge.proof.syntax import language_of

_ASSERTION = {
    "python": r"\A(assert\b|[\w.]*(Assertion\w*|DocTestFailure)\b|Failed: (?!Timeout))"
    r"|(?m:^(E +|[ |]*)AssertionError\b|^Got( nothing|:)$)",
    "javascript": r"\A(\w*Assertion\w*|(Error: )?(expect[.(]|assert[.(]|Snapshot .* mismatched"
    r"|promise (resolved|rejected) .* instead of|(?i:expected)\b))|(?m:^AssertionError\b)",
}
# For Go and other languages, where any other failure is an assertion.
_CRASH = (
    r"(?m)^\s*(panic|fatal error): "
    r"|^(?!\S*(?i:assert|comparison|expect))[\w.:\\]+(Error|Exception)\b"
    r"|(command )?not found$|No such file|Segmentation fault|status 12[67]\b|(?i:timed out after)"
)


def is_assertion(test: TestResult, read: Callable[[str], bytes | None]) -> bool:
    """`read` gives a file of the tree on which the test ran."""
    if test.status != "failed":
        return False
    language, message = language_of(test.file), plain(test.message).strip()
    if language == "rust":
        return _is_rust_assertion(message, test.file, read)
    if language in _ASSERTION:
        return bool(re.search(_ASSERTION[language], message))
    return not re.search(_CRASH, message)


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
