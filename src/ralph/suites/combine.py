"""Gathers test results into one report whose ids are the same in every workspace."""

import io
import json
import posixpath
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

from ralph.core.results import TestReport, TestResult, TestStatus
from ralph.core.text import head, plain, tail
from ralph.suites.artifacts import matching
from ralph.system.files import read_inside
from ralph.system.masking import Secrets

REPORT_LIMIT = 64 * 2**20  # bytes, for all the reports of one source
MAX_TESTS = 200_000
_MESSAGE_LIMIT = 1200
_NAME_LIMIT = 1000
_RANK = {"skipped": 0, "passed": 1, "error": 2, "failed": 3}
_ADDRESS = re.compile(r"(?<=[ _]at[ _]0x)[0-9a-f]{6,}")
_LONGEST_LINE = 2**18
_UNFINISHED = "The run ended before this test did."
_FIELDS = ("key", "file", "name", "status", "message", "group")
INSIDE = Path(__file__).with_name("inside")


class ReportedTest(NamedTuple):
    file: str  # absolute, from the repository's root, or empty
    name: str
    status: TestStatus
    message: str = ""
    group: str = ""  # a path that stands in the id for the file, so that tests may move within it


def _unbroken(text: str) -> str:
    return " ".join(text.splitlines())


class ReportBuilder:
    def __init__(self, workspace: Path, secrets: Secrets | None = None) -> None:
        self.workspace, self._secrets = workspace, secrets or Secrets()
        paths = {workspace.absolute(), workspace.resolve()}
        spellings = {way for path in paths for way in (str(path), ascii(str(path))[1:-1])}
        roots = sorted(spellings | {path.as_uri() for path in paths}, key=len, reverse=True)
        self._root = re.compile(rf"(?:{'|'.join(map(re.escape, roots))})(?:/|(?!\w))")
        self._tests: dict[str, TestResult] = {}
        self._uncollected: dict[str, str] = {}
        self._has_report = False

    def add_run(self, cases: Iterable[ReportedTest]) -> None:
        """Add a run's tests, numbering repeated names. A test keeps its worst result."""
        self._has_report = True
        seen: Counter[str] = Counter()
        for case in cases:
            if len(self._tests) >= MAX_TESTS:
                self.uncollected("", f"The report holds more than {MAX_TESTS:,} tests.")
                return
            file = self._path(case.file)
            name = _ADDRESS.sub("", self._masked_name(self._text(case.name), file))
            place = self._path(case.group) if case.group else file
            parts = _unbroken(place), head(_unbroken(name), _NAME_LIMIT)
            test = first = "::".join(filter(None, parts)) or "unnamed"
            while seen[test]:
                seen[first] += 1
                test = f"{first} #{seen[first]}"
            seen[test] = 1
            known = self._tests.get(test)
            if known is None or _RANK[case.status] > _RANK[known.status]:
                message = self._message(case.message) if case.status in ("failed", "error") else ""
                self._tests[test] = TestResult(case.status, file, message)

    def uncollected(self, path: str, message: str) -> None:
        self._has_report = True
        self._uncollected.setdefault(self._path(path), self._message(message))

    def report(self) -> TestReport | None:
        return TestReport(self._tests, self._uncollected) if self._has_report else None

    def _text(self, text: str) -> str:
        return self._root.sub("", plain(text))

    def _masked_name(self, name: str, file: str) -> str:
        """A secret may be a test's parameter. One that the file spells out is just a word."""
        if self._secrets.mask_text(name) == name:
            return name
        source = read_inside(self.workspace, file, REPORT_LIMIT) or b""
        return self._secrets.mask_text(name, [x for x in self._secrets.values if x not in source])

    def _path(self, path: str) -> str:
        """Make a path relative to the repository. The root and anything outside it become ""."""
        path = posixpath.normpath(self._text(posixpath.normpath(path[:4096])))
        return "" if path.partition("/")[0] in ("", ".", "..") else path

    def _message(self, message: str) -> str:
        text = self._secrets.mask_text(self._text(message)).strip()
        if len(text.encode()) <= _MESSAGE_LIMIT:
            return text
        # Some runners put the assertion first, others last.
        return f"{head(text, _MESSAGE_LIMIT // 2)}\n{tail(text, _MESSAGE_LIMIT // 2 - 1)}"


def read_channels(scratch: Path, builder: ReportBuilder) -> None:
    """Read what our hooks wrote, in the format that inside/channel.py describes."""
    room = REPORT_LIMIT
    for name in matching(scratch, "reports/*"):
        data = read_inside(scratch, name, room)
        if data is None:
            builder.uncollected("", "The test runner's report is too large or can't be read.")
        else:
            room -= len(data)
            parse_channel(data, builder)


def parse_channel(data: bytes, builder: ReportBuilder) -> None:
    cases: dict[str, ReportedTest] = {}
    scope, ended = "", False
    for record in _records(data):
        key, file, name, status, message, group = (_text(record, field) for field in _FIELDS)
        match status:
            case "passed" | "failed" | "error" | "skipped":
                cases[key] = ReportedTest(file, name, status, message, group)
            case "planned":
                cases[key] = ReportedTest(file, name, "error", message or _UNFINISHED, group)
        if "uncollected" in record:
            builder.uncollected(_text(record, "uncollected"), message)
        scope = _text(record, "scope") or scope
        ended = "end" in record
    builder.add_run(cases.values())
    if not ended:
        builder.uncollected(scope, "The test runner died before it had finished.")


def _records(data: bytes) -> Iterator[dict[str, Any]]:
    for line in io.BytesIO(data):
        try:
            record = json.loads(line) if len(line) < _LONGEST_LINE else None
        except (ValueError, RecursionError):
            continue
        if isinstance(record, dict):
            yield record


def _text(record: dict[str, Any], field: str) -> str:
    value = record.get(field)
    return value if isinstance(value, str) else ""
