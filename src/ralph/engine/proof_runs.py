"""Runs a task's own tests for its proof. Nothing of these runs is cached or shown as a gate."""

from collections.abc import Mapping

from ralph.core import events as e
from ralph.core.gate_list import with_earlier_gates
from ralph.core.results import GateResult, GateResults
from ralph.core.settings import Gate
from ralph.engine.gates import GateLog
from ralph.engine.jobs import Job
from ralph.judge.tampering.gate_scripts import GateScripts
from ralph.work.executor import Callbacks, GateRequest


def run_tests(
    job: Job,
    candidate: GateResults,
    commit: str,
    gate: Gate,
    only: Mapping[str, str],
    timeout: float,
    log: GateLog,
) -> GateResult | None:
    """Returns None once the run's time ceiling has passed."""
    run, settings = job.run, job.settings
    if run.state.run.seconds(run.now()) >= settings.limits.time:
        return None

    def read(path: str) -> str | None:
        data = run.commits.read(candidate.commit, path)
        return None if data is None else data.decode(errors="replace")

    def may_build(earlier: Gate) -> bool:
        only_judges = candidate.gates[earlier.name].report or earlier.port
        return not (only_judges or GateScripts(earlier, read, "").is_linter)

    *earlier, _ = with_earlier_gates([gate], job.gates.of(log.task))
    gates = *filter(may_build, earlier), gate.model_copy(update={"timeout": timeout})
    run.journal.show(e.Activity(log.iteration, f"Checking that its tests can fail ({log.label})"))
    request = GateRequest(
        settings, commit, gates, log.folder, log.label, {}, {gate.name: dict(only)}
    )
    callbacks = Callbacks(should_stop=lambda: run.must_stop() or job.gates.cancelled())
    return run.executor.run_gates(request, callbacks).gates[gate.name]
