"""Builds the command for one run of a gate, and reads what the run reported."""

import os
import sys
import time
from collections.abc import Mapping
from pathlib import Path

from ralph.core.results import Finding, TestReport
from ralph.core.settings import Gate
from ralph.suites import artifacts, junit, screenshots
from ralph.suites.combine import ReportBuilder, read_channels
from ralph.suites.findings import FindingsOfRun
from ralph.suites.hooks import PYTEST_FALLBACK, install
from ralph.suites.inside import sarif
from ralph.suites.inside.linters import Reader
from ralph.suites.output import Metric, OutputLines
from ralph.suites.steps import WatchedStep, read_steps, watch_steps
from ralph.suites.tap import Tap
from ralph.system.files import mirror
from ralph.system.masking import Secrets
from ralph.system.process import shell

_IN_FOLDER = 'cd "$0" 2>/dev/null && exec "$@"; echo "The gate\'s folder $0 is missing."; exit 127'


class Probe:
    """Run `argv` in the workspace with `env` set on top, `feed` it the output, then ask."""

    def __init__(
        self,
        gate: Gate,
        workspace: Path,
        scratch: Path,
        env: Mapping[str, str],
        only: Mapping[str, str],
    ) -> None:
        self.argv: list[str] = shell(gate.run)
        self.env: dict[str, str] = {}
        self.readable: tuple[Path, ...] = ()
        self._gate, self._workspace, self._scratch = gate, workspace, scratch
        self._lines = OutputLines()
        self._metric = Metric(gate.metric) if gate.metric else None
        self._tap = Tap() if gate.tap else None
        self._automatic = not (gate.junit or gate.tap)
        if gate.port:
            mirror(scratch, {})
            self.argv, self.readable = screenshots.prepare(gate, scratch, env)
        else:
            self.env, self.readable = install(scratch, env, fallback=self._automatic, only=only)
            self.argv, variables = watch_steps(gate, workspace, scratch, env)
            self.env |= variables
            if sys.base_prefix not in ("/usr", "/usr/local"):  # a VM must keep its own of these
                self.readable = tuple(dict.fromkeys((*self.readable, Path(sys.base_prefix))))
        if gate.folder:
            self.argv = [*shell(_IN_FOLDER), f"./{gate.folder}", *self.argv]
        self._linters = Reader(gate.run)
        self._started = _next_file_time(scratch)
        if gate.junit:
            self._junit = junit.JunitFiles(workspace, gate.from_top(gate.junit))
        else:
            self._junit = junit.JunitFiles(scratch, PYTEST_FALLBACK)

    def feed(self, data: bytes) -> None:
        """The next piece of stdout and stderr, merged."""
        self._linters.feed(data)
        if readers := [reader for reader in (self._metric, self._tap) if reader]:
            text = self._lines.take(data)
            for reader in readers:
                reader.feed(text)

    def report(self, secrets: Secrets | None = None) -> TestReport | None:
        """Return the tests' results, or None if no test runner reported."""
        builder = ReportBuilder(self._workspace, secrets)
        self._junit.read(builder, self._gate.folder or "")
        if self._tap:
            self._tap.finish(self._lines.rest(), builder)
        if self._automatic:
            read_channels(self._scratch, builder)
        return builder.report()

    def findings(
        self, code: int | None, report: TestReport | None
    ) -> tuple[tuple[Finding, ...], str]:
        """Return the findings of a run that ended so, and why it stopped early if it did."""
        if code == 0:
            return (), ""
        if code is None:
            return (), "The gate didn't finish."
        reader = self._linters
        reader.finish(sarif.written(str(self._workspace), self._started))
        gate = WatchedStep(
            self._gate.run,
            str(self._workspace / (self._gate.folder or "")),
            code,
            tests=_worst(report),
            complaints=reader.complaints,
            trouble=reader.trouble,
            crash=reader.crash,
            clues=reader.clues,
        )
        read_steps(self._scratch, gate)
        found = FindingsOfRun(gate, self._workspace, wanted=not self._gate.metric)
        return tuple(found.findings), found.stopped_early

    def metric(self) -> float | None:
        return self._metric.value(self._lines.rest()) if self._metric else None

    def artifacts(self) -> dict[str, bytes]:
        named = [(self._workspace, self._gate.from_top(glob)) for glob in self._gate.artifacts]
        return artifacts.collect([(self._scratch, screenshots.FOLDER), *named])


def _worst(report: TestReport | None) -> str:
    if report is None:
        return ""
    if any(test.status in ("failed", "error") for test in report.tests.values()):
        return "failed"
    return "uncollected" if report.uncollected else "passed"


def _next_file_time(folder: Path) -> int:
    """Wait for the coarse clock of files to tick, so that older files can be told from newer."""
    times: list[int] = []
    while len(set(times)) < 2 and len(times) < 12:
        time.sleep(0.001 * bool(times))
        os.utime(folder)
        times.append(folder.stat().st_mtime_ns)
    return times[-1]


def instrument(
    gate: Gate,
    workspace: Path,
    scratch: Path,
    env: Mapping[str, str],
    only: Mapping[str, str] | None = None,
) -> Probe:
    """Prepare one run of a gate.

    `scratch` is a folder outside the workspace that the command can write at the same path.
    Nothing that an earlier gate left there stays. `env` is the environment that the command would
    otherwise get. `only` gives the ids of tests, each with its file: runners that can will run
    just those, and the report says nothing reliable of any other test.
    """
    return Probe(gate, workspace, scratch, env, only or {})
