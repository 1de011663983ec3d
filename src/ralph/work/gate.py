"""Run one gate's command and read what it found, on a bench or where the files are."""

from collections.abc import Callable, Mapping
from pathlib import Path

from ralph import suites
from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.text import plain
from ralph.core.units import show_duration
from ralph.errors import Stopped
from ralph.system import git, process
from ralph.system.files import temporary_folder
from ralph.system.logs import CappedLog
from ralph.work.bench import OUTPUT_BYTES

Start = Callable[[Mapping[str, str], process.Sink], process.Finished]  # with variables to add


def run_probe(
    probe: suites.Probe, start: Start, workspace: Path, log_file: Path, timeout: float
) -> GateResult:
    with CappedLog(log_file) as log:

        def on_output(data: bytes) -> None:
            log.write(data)
            probe.feed(data)

        finished = start({"CI": "1", **probe.env}, on_output)
        if finished.ended == "stopped":
            raise Stopped("Stopped while a gate ran.")
        if finished.ended == "timed out":
            log.write(f"\nThe gate timed out after {show_duration(timeout)}.\n".encode())
        return GateResult(
            finished.code if finished.ended == "exited" else None,
            plain(log.tail(OUTPUT_BYTES)).replace(f"{workspace}/", ""),
            round(finished.seconds, 3),
            probe.report(),
            probe.metric(),
        )


def run_in_place(gate: Gate, folder: Path, timeout: float) -> GateResult:
    """As the user would run it: in their own files and environment, with no sandbox."""
    with temporary_folder("ralph-gate-") as spare:
        (scratch := spare / "scratch").mkdir()
        folder, environment = folder.resolve(), git.environment()
        probe = suites.instrument(gate, folder, scratch, environment)

        def start(env: Mapping[str, str], on_output: process.Sink) -> process.Finished:
            command = process.Command(probe.argv, folder, {**environment, **env})
            return process.run(command, on_stdout=on_output, timeout=timeout)

        return run_probe(probe, start, folder, spare / "gate.log", timeout)
