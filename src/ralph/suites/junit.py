"""JUnit XML, which nearly every runner can write, each in its own dialect."""

import os
from pathlib import Path
from xml.parsers import expat

from ralph.core.results import TestStatus
from ralph.suites.artifacts import matching
from ralph.suites.combine import REPORT_LIMIT, ReportBuilder, ReportedTest
from ralph.system.files import read_inside

_STATUSES: dict[str, TestStatus] = {"failure": "failed", "error": "error", "skipped": "skipped"}
_DEEPEST = 100
_TEXT_LIMIT = 4000


class JunitFiles:
    """The files that a pattern names, less those that were there before the command ran."""

    def __init__(self, root: Path, pattern: str) -> None:
        self._root, self._pattern = root, pattern
        self._before = self._stamps()

    def read(self, builder: ReportBuilder, folder: str = "") -> None:
        """Paths in the reports may start at `folder`, where the command ran."""
        room = REPORT_LIMIT
        for name, stamp in self._stamps().items():
            if stamp != self._before.get(name):
                data = read_inside(self._root, name, room) or b""
                room -= len(data)
                parse_junit(data, builder, folder)

    def _stamps(self) -> dict[str, tuple[int, int]]:
        stamps = {}
        for name in matching(self._root, self._pattern):
            if name.lower().endswith(".xml") or Path(name).match(self._pattern or "*"):
                try:
                    status = os.lstat(self._root / name)
                except OSError:
                    continue
                stamps[name] = status.st_ino, status.st_mtime_ns
        return stamps


def parse_junit(data: bytes, builder: ReportBuilder, folder: str = "") -> None:
    reader = _JunitReader(builder.workspace / folder)
    parser = expat.ParserCreate()
    parser.buffer_text = True
    parser.StartElementHandler = reader.start
    parser.EndElementHandler = reader.end
    parser.CharacterDataHandler = reader.text
    parser.EntityDeclHandler = parser.AttlistDeclHandler = _refuse
    try:
        parser.Parse(data.lstrip(), True)
    except (expat.ExpatError, ValueError, LookupError) as problem:
        builder.uncollected("", f"The JUnit report is too large or can't be read: {problem}")
        return

    def from_top(path: str) -> str:
        inside = folder and os.path.isfile(builder.workspace / folder / path)
        return os.path.join(folder, path) if inside else path

    if reader.is_junit:
        builder.add_run(case._replace(file=from_top(case.file)) for case in reader.cases)
    for path, message in reader.uncollected.items():
        builder.uncollected(from_top(path), message)


def _refuse(*_: object) -> None:
    raise ValueError("it declares entities or attributes")


class _JunitReader:
    def __init__(self, workspace: Path) -> None:
        self.cases: list[ReportedTest] = []
        self.uncollected: dict[str, str] = {}
        self.is_junit = False
        self._workspace = workspace
        self._open: list[tuple[str, dict[str, str]]] = []
        self._status: TestStatus = "passed"
        self._summary = self._detail = ""
        self._outer: list[tuple[TestStatus, str, str]] = []  # a case may hold others

    def start(self, tag: str, attributes: dict[str, str]) -> None:
        if len(self._open) > _DEEPEST:
            raise ValueError("it is nested too deeply")
        self.is_junit |= tag in ("testsuites", "testsuite", "testcase")
        if tag == "testcase":
            self._outer.append((self._status, self._summary, self._detail))
            disabled = attributes.get("status") in ("notrun", "disabled", "skipped")
            self._status = "skipped" if disabled else "passed"
            self._summary = self._detail = ""
        elif tag in _STATUSES and self._status in ("passed", "skipped"):
            self._status = _STATUSES[tag]
            self._summary = attributes.get("message", "")[:_TEXT_LIMIT]
        self._open.append((tag, attributes))

    def text(self, text: str) -> None:
        if self._open[-1][0] in _STATUSES and len(self._detail) < _TEXT_LIMIT:
            self._detail += text[:_TEXT_LIMIT]

    def end(self, tag: str) -> None:
        _, case = self._open.pop()
        if tag == "testcase":
            self._add(case)
            self._status, self._summary, self._detail = self._outer.pop()

    def _add(self, case: dict[str, str]) -> None:
        suites = [attributes for name, attributes in self._open if name == "testsuite"]
        suite = suites[-1] if suites else {}
        group, name = case.get("classname") or suite.get("name", ""), case.get("name", "")
        file = case.get("file") or suite.get("file") or self._file_for(case.get("classname", ""))
        if self._summary == "collection failure":  # pytest's wording
            self.uncollected[file or self._file_for(name)] = self._detail
            return
        message = self._detail
        if self._summary not in message:
            message = f"{self._summary}\n{message}"
        title = name if group in ("", file, name) else f"{group}::{name}"
        self.cases.append(ReportedTest(file, title, self._status, message))

    def _file_for(self, group: str) -> str:
        """Many runners give a path, or a dotted Python module and class, as the class name."""
        words = group[:1000].split(".")
        modules = ("/".join(words[:count]) + ".py" for count in range(len(words), 0, -1))
        guesses = (group, *modules) if group else ()
        return next((path for path in guesses if os.path.isfile(self._workspace / path)), "")
