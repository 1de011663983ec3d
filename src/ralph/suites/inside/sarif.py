"""Reads SARIF, from a tool's output or from the files that it wrote."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Iterator
from typing import Any
from urllib.parse import unquote, urljoin, urlsplit

LIMIT = 32 * 2**20  # bytes, for all that is printed, and again for all files
NEVER_SEARCHED = (".git", "node_modules", ".venv", "__pycache__")
_OPENS = re.compile(rb'^\{\s*"(?:\$schema|version|runs)"\s*:', re.MULTILINE)
_IS_SARIF = re.compile(r'"runs"\s*:\s*\[\s*\{')


class Printed:
    """Keeps the output from the first line on that may open a SARIF document."""

    def __init__(self) -> None:
        self._kept = bytearray(b"\n")
        self._open = False

    def feed(self, data: bytes) -> None:
        self._kept += data[: LIMIT - len(self._kept)] if self._open else data
        if not self._open:
            start = _OPENS.search(self._kept, 1)
            self._open = bool(start)
            del self._kept[: start.start() if start else -200]

    def documents(self) -> Iterator[bytes]:
        starts = [found.start() for found in _OPENS.finditer(self._kept)] if self._open else []
        for start, end in zip(starts, [*starts[1:], None], strict=False):
            if _IS_SARIF.search(self._kept[start:end].decode(errors="replace")):
                yield bytes(self._kept[start:end])


def written(root: str, since: int) -> list[bytes]:
    """The *.sarif files that changed at or after this time. One that can't be read is empty."""
    documents, room, folders = [], LIMIT, [root]
    for folder in folders:
        try:
            entries = sorted(os.scandir(folder), key=lambda entry: entry.name)
        except OSError:
            continue
        for entry in entries:
            if entry.is_dir(follow_symlinks=False) and entry.name not in NEVER_SEARCHED:
                folders.append(entry.path)
            elif entry.name.endswith((".sarif", ".sarif.json")) and entry.is_file(
                follow_symlinks=False
            ):
                try:
                    if entry.stat().st_mtime_ns >= since:
                        with open(entry.path, "rb") as file:
                            documents.append(file.read(room))
                        room -= len(documents[-1])
                except OSError:
                    documents.append(b"")
    return documents


def results(document: bytes) -> Iterator[tuple[str, int, str, str, str]]:
    """Each result's path, line, rule, message and level. Raises ValueError if some are lost."""
    try:
        runs = json.JSONDecoder().raw_decode(document.decode("utf-8-sig").lstrip())[0]["runs"]
        for run in runs:
            yield from _results(run)
        calls = [call for run in runs for call in run.get("invocations", ())]
        failed = any(call.get("executionSuccessful") is False for call in calls)
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, OverflowError):
        raise ValueError("A SARIF report is cut short or can't be read.") from None
    if failed:
        raise ValueError("A SARIF report says that its tool failed.")


def _results(run: dict[str, Any]) -> Iterator[tuple[str, int, str, str, str]]:
    rules = run.get("tool", {}).get("driver", {}).get("rules", ())
    levels = {rule.get("id"): rule.get("defaultConfiguration", {}).get("level") for rule in rules}
    for result in run["results"]:
        if result.get("suppressions") or result.get("kind", "fail") != "fail":
            continue
        where = (result.get("locations") or [{}])[0].get("physicalLocation", {})
        file = where.get("artifactLocation", {})
        if "uri" not in file and "index" in file:
            file = run["artifacts"][file["index"]]["location"]
        base = run.get("originalUriBaseIds", {}).get(file.get("uriBaseId"), {}).get("uri", "")
        rule = result.get("ruleId") or result.get("rule", {}).get("id", "")
        yield (
            unquote(urlsplit(urljoin(base, file.get("uri", ""))).path),
            int(where.get("region", {}).get("startLine", 0)),
            str(rule),
            str(result["message"].get("text") or result["message"].get("id", "")),
            str(result.get("level") or levels.get(rule) or "warning"),
        )
