"""Builds the command for one run of a gate, and reads what the run reported."""

from collections.abc import Mapping
from pathlib import Path

from ralph.core.results import TestReport
from ralph.core.settings import Gate
from ralph.suites import artifacts, junit, screenshots
from ralph.suites.combine import ReportBuilder, read_channels
from ralph.suites.hooks import PYTEST_FALLBACK, install
from ralph.suites.output import Metric, OutputLines
from ralph.suites.tap import Tap
from ralph.system.files import mirror
from ralph.system.process import shell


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
        if gate.junit:
            self._junit = junit.Files(workspace, gate.junit)
        else:
            self._junit = junit.Files(scratch, PYTEST_FALLBACK)

    def feed(self, data: bytes) -> None:
        """The next piece of stdout and stderr, merged."""
        if readers := [reader for reader in (self._metric, self._tap) if reader]:
            text = self._lines.take(data)
            for reader in readers:
                reader.feed(text)

    def report(self) -> TestReport | None:
        """Return the tests' results, or None if no test runner reported."""
        builder = ReportBuilder(self._workspace)
        self._junit.read(builder)
        if self._tap:
            self._tap.finish(self._lines.rest(), builder)
        if self._automatic:
            read_channels(self._scratch, builder)
        return builder.report()

    def metric(self) -> float | None:
        return self._metric.value(self._lines.rest()) if self._metric else None

    def artifacts(self) -> dict[str, bytes]:
        named = [(self._workspace, pattern) for pattern in self._gate.artifacts]
        return artifacts.collect([(self._scratch, screenshots.FOLDER), *named])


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
