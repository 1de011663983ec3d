"""Run gates on a commit, in a workspace that holds exactly that commit."""

import re
import zlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from ralph import suites
from ralph.core.placeholders import function_unavailable, is_function
from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.text import plain, show_duration
from ralph.errors import Stopped
from ralph.project.folder_environment import variables_for
from ralph.system import git, process
from ralph.system.capped_log import CappedLog
from ralph.system.files import temporary_folder, write_inside
from ralph.system.masking import Secrets
from ralph.system.process import Finished, Sink
from ralph.work.executor import Callbacks, GateRequest
from ralph.work.services.serving import failed_to_start, serving
from ralph.work.workspace import OUTPUT_BYTES, Workspace

RunFunction = Callable[[Gate, float], GateResult]  # with its timeout
Start = Callable[[Mapping[str, str], process.Sink], process.Finished]  # with variables to add


def run_gates_in(
    workspace: Workspace,
    request: GateRequest,
    gates: Sequence[Gate],
    callbacks: Callbacks,
    run_function: RunFunction | None = None,
) -> dict[str, GateResult]:
    for gate in gates:
        if is_function(gate.run) and not run_function:
            raise function_unavailable(gate.run, agent=False)
    again = workspace.commit == request.commit  # then a gate may rest on what another has built
    setup_log = request.folder / f"{request.label}-setup.log"
    failed = workspace.prepare(request.settings, request.commit, None, setup_log, callbacks)
    if not again:
        workspace.sweep()
    results = {}
    for gate in gates:
        callbacks.gate_started(gate)
        if failed:
            result = GateResult(None, failed)
        elif run_function and is_function(gate.run):
            result = run_function(gate, _timeout(request, gate))
            with CappedLog(request.folder / f"{_stem(request, gate)}.log") as log:
                log.write(result.output.encode())
        else:
            result = _run_command_gate(workspace, request, gate, callbacks)
            failed = result.output if failed_to_start(result) else None
        callbacks.gate_finished(gate, result)
        results[gate.name] = result
    return results


def _run_command_gate(
    workspace: Workspace, request: GateRequest, gate: Gate, callbacks: Callbacks
) -> GateResult:
    for name, data in request.holdouts.get(gate.name, {}).items():
        write_inside(workspace.path, name, data)
    stem, timeout = _stem(request, gate), _timeout(request, gate)
    scratch = workspace.folder / "probe"
    only = request.only.get(gate.name)
    environment = workspace.environment()
    venv = variables_for(gate, workspace.path, environment)
    probe = suites.instrument(gate, workspace.path, scratch, {**environment, **venv}, only)
    failures: list[str] = []

    def start(env: Mapping[str, str], on_output: Sink) -> Finished:
        access = workspace.access(
            request.settings, env={**venv, **env}, readable=probe.readable, writable=[scratch]
        )
        with serving(workspace, request.settings, probe.argv, access, callbacks) as served:
            finished = workspace.run(
                served.argv,
                served.access,
                on_stdout=on_output,
                timeout=timeout,
                should_stop=callbacks.should_stop,
            )
        trouble = served.failure or served.crash
        if trouble and finished.code and finished.ended == "exited":
            on_output(f"{trouble}\n".encode())
            failures.extend(filter(None, [served.failure]))
        return finished

    log_file = request.folder / f"{stem}.log"
    result = run_probe(probe, start, workspace.path, log_file, timeout, workspace.secrets)
    if failures:
        return GateResult(None, failures[0], result.seconds)
    artifacts = {f"{stem}/{name}": data for name, data in probe.artifacts().items()}
    for name, data in artifacts.items():
        write_inside(request.folder, name, workspace.secrets.mask(data))
    return replace(result, artifacts=tuple(artifacts))


def _timeout(request: GateRequest, gate: Gate) -> float:
    return gate.timeout or request.settings.limits.gate_time


def _stem(request: GateRequest, gate: Gate) -> str:
    return f"{request.label}-{_file_name(gate.name)}"


def _file_name(gate: str) -> str:
    safe = re.sub(r"[^a-z0-9]+", "-", gate.lower()).strip("-")[:40]
    return (
        safe if safe == gate else f"{safe}-{zlib.crc32(gate.encode(errors='replace')) & 0xFFFF:04x}"
    )


def run_probe(
    probe: suites.Probe,
    start: Start,
    workspace: Path,
    log_file: Path,
    timeout: float,
    secrets: Secrets,
) -> GateResult:
    """Results and findings come through files, so they are masked here, not by `start`."""
    with CappedLog(log_file) as log:

        def on_output(data: bytes) -> None:
            log.write(data)
            probe.feed(data)

        finished = start({"CI": "1", **probe.env}, on_output)
        if finished.ended == "stopped":
            raise Stopped("Stopped while a gate ran.")
        if finished.ended == "timed out":
            log.write(f"\nThe gate timed out after {show_duration(timeout)}.\n".encode())
        code = finished.code if finished.ended == "exited" else None
        report, mask = probe.report(secrets), secrets.mask_text
        findings, stopped_early = probe.findings(code, report)
        return GateResult(
            code,
            plain(log.tail(OUTPUT_BYTES)).replace(f"{workspace}/", ""),
            round(finished.seconds, 3),
            report,
            probe.metric(),
            findings=tuple(replace(each, message=mask(each.message)) for each in findings),
            stopped_early=mask(stopped_early),
        )


def run_in_place(gate: Gate, folder: Path, timeout: float) -> GateResult:
    """Run a gate in the user's own files and environment, with no sandbox, for the Stop hook."""
    with temporary_folder("ralph-gate-") as spare:
        (scratch := spare / "scratch").mkdir()
        folder, environment = folder.resolve(), git.environment()
        probe = suites.instrument(gate, folder, scratch, environment)

        def start(env: Mapping[str, str], on_output: process.Sink) -> process.Finished:
            command = process.Command(probe.argv, folder, {**environment, **env})
            return process.run(command, on_stdout=on_output, timeout=timeout)

        return run_probe(probe, start, folder, spare / "gate.log", timeout, Secrets())
