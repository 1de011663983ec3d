"""The Test Anything Protocol, versions 12 to 14, read from a gate's output."""

import re

from ralph.core.results import TestStatus
from ralph.suites.combine import MAX_TESTS, ReportBuilder, ReportedTest

_POINT = re.compile(r"((?:    )*)(not )?ok(?=\s|$) *(\d*) *(?:- +)?(.*)")
_PLAN = re.compile(r"1\.\.(\d{1,9})\s*(#.*)?")
_DIRECTIVE = re.compile(r"(?:^|\s)#\s*(?:(skip|todo)|time=).*| in \d+ ?ms$", re.IGNORECASE)
_LINE_LIMIT = 1000
_ROOM = 16 * 2**20  # characters, for all names and messages


class Tap:
    def __init__(self) -> None:
        self._cases: list[tuple[int, ReportedTest]] = []  # with its depth; subtests come first
        self._planned: int | None = None
        self._counted = 0
        self._finished = False
        self._problem = ""
        self._room = _ROOM
        self._line = ""
        self._previous = ""
        self._block_end: str | None = None  # inside a YAML block, the line that ends it

    def feed(self, text: str) -> None:
        *lines, rest = (self._line + text).split("\n")
        self._line = rest[:_LINE_LIMIT]
        for line in lines:
            if self._room < 0 or len(self._cases) >= MAX_TESTS:
                self._problem = "The TAP output is too large."
                return
            self._read(line[:_LINE_LIMIT].rstrip())

    def finish(self, rest: str, builder: ReportBuilder) -> None:
        if not self._finished:
            self._finished = True
            self.feed(rest + "\n")
        if self._cases or self._planned is not None:
            builder.add_run(case for _, case in self._cases)
            if self._planned is None:
                self._problem = self._problem or "The TAP output ends without a plan."
            elif self._planned != self._counted:
                self._problem = self._problem or f"{self._counted} of {self._planned} tests ran."
        if self._problem:
            builder.uncollected("", self._problem)

    def _read(self, line: str) -> None:
        previous, self._previous = self._previous, line
        if self._block_end and (not line or line.startswith(self._block_end[:-3])):
            if line == self._block_end:
                self._block_end = None
            else:
                self._explain(line.strip())
            return
        self._block_end = None
        if point := _POINT.match(line):
            self._add(len(point[1]), bool(point[2]), point[3], point[4])
        elif line.endswith("  ---") and _POINT.match(previous):
            self._block_end = line[:-3] + "..."
        elif plan := _PLAN.fullmatch(line):
            self._planned = (self._planned or 0) + int(plan[1])  # several programs may each plan
        elif line.lstrip().startswith("Bail out!"):
            self._problem = line.strip()
        elif line.lstrip().startswith("#") and "# Subtest" not in line:
            self._explain(line.strip("# "))

    def _add(self, depth: int, failed: bool, number: str, title: str) -> None:
        directive = _DIRECTIVE.search(title)
        status: TestStatus = "failed" if failed else "passed"
        if directive and directive[1]:
            status = "skipped"
        name = title[: directive.start() if directive else None].replace("\\#", "#").strip()
        name = name or f"test {number}".strip()
        self._room -= len(name)
        for at in reversed(range(len(self._cases))):
            inner, case = self._cases[at]
            if inner <= depth or self._room < 0:
                break
            self._cases[at] = inner, case._replace(name=f"{name} > {case.name}")
            self._room -= len(name)
        self._cases.append((depth, ReportedTest("", name, status)))
        self._counted += not depth

    def _explain(self, text: str) -> None:
        if self._cases:
            depth, case = self._cases[-1]
            if case.status == "failed" and len(case.message) < _LINE_LIMIT:
                self._cases[-1] = depth, case._replace(message=f"{case.message}{text}\n")
                self._room -= len(text)
