"""The side channel: one file of JSON lines for each start of a test runner.

    {"scope": PATH, "scripts"}                      what is in doubt if the run never ends
    {"key", "file", "name", "status", "message"}    a test; a later line with its key replaces it
    {"uncollected": PATH, "message"}
    {"end": true}

A test that is known but has no result yet has the status "planned". Where names are unique in a
package, its path is given as "group" and stands in the id for the file. "scripts" names the
package scripts that the runner is in, for for_workspaces.cjs. See also channel.cjs.
"""

from __future__ import annotations

import contextlib
import json
import os
import time

SCRATCH = os.path.dirname(os.path.dirname(os.path.dirname(os.path.abspath(__file__))))
MESSAGE_LIMIT = 2000


def withdraw(*only: str) -> dict[str, str]:
    """Take our additions out of the environment. Returns the values as they were."""
    with open(os.path.join(SCRATCH, "added.json"), encoding="utf-8") as file:
        added = json.load(file)
    before = {}
    for name, (parts, separator) in added.items():
        if name in os.environ and (not only or name in only):
            before[name] = value = os.environ.pop(name)
            for part in parts:
                value = value.replace(part + separator, "").replace(separator + part, "")
            if value not in parts:
                os.environ[name] = value
    return before


class Channel:
    """While one is open, any runner that the tests themselves start goes unreported."""

    busy = False

    def __init__(self, scope: str = "") -> None:
        Channel.busy = True
        self._environment = withdraw()
        path = os.path.join(SCRATCH, "reports", f"{time.time_ns()}-{os.getpid()}")
        self._descriptor = os.open(path, os.O_WRONLY | os.O_CREAT | os.O_APPEND, 0o644)
        # Tests replace such functions with fakes, and fork.
        self._write, self._encode, self._getpid = os.write, json.JSONEncoder().encode, os.getpid
        self._pid = os.getpid()
        self.send(scope=scope, scripts=os.environ.get("_RALPH_SCRIPTS", ""))

    def send(self, **record: object) -> None:
        if self._getpid() == self._pid:
            with contextlib.suppress(OSError):  # the report then shows a run that never ended
                self._write(self._descriptor, self._encode(record).encode() + b"\n")

    def test(
        self, key: str, file: str, name: str, status: str, message: str, group: str = ""
    ) -> None:
        message = _clipped(message)
        self.send(key=key, file=file, name=name, status=status, message=message, group=group)

    def uncollected(self, path: str, message: str) -> None:
        self.send(uncollected=path, message=_clipped(message))

    def close(self) -> None:
        self.send(end=True)
        with contextlib.suppress(OSError):
            os.close(self._descriptor)
        os.environ.update(self._environment)
        Channel.busy = False


def _clipped(message: str) -> str:
    half = MESSAGE_LIMIT // 2
    return message if len(message) <= MESSAGE_LIMIT else f"{message[:half]}\n…\n{message[-half:]}"
