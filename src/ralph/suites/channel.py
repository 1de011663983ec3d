"""Read the side channel that inside/channel.py describes. Tests can write there too."""

import io
import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ralph.suites.artifacts import matching
from ralph.suites.combine import REPORT_LIMIT, ReportBuilder, ReportedTest
from ralph.system.files import read_inside

_LONGEST_LINE = 2**18
_UNFINISHED = "The run ended before this test did."
_FIELDS = ("key", "file", "name", "status", "message", "group")
INSIDE = Path(__file__).with_name("inside")


def read_channels(scratch: Path, builder: ReportBuilder) -> None:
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
