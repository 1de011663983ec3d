"""The gate runner. The loop, the judge, `merge` and `undo` all get their results from it."""

import zlib
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.core import events as e
from ralph.core.gate_list import gates_of, with_earlier_gates
from ralph.core.results import GateResult, GateResults, GateSummary
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.core.text import tail
from ralph.engine.gate_cache import CachedResult
from ralph.engine.inputs import LoopInputs
from ralph.engine.run import Run
from ralph.errors import Stopped
from ralph.judge.compare import is_green, summarize
from ralph.work.executor import Callbacks, GateRequest

_CACHED_TREES = 12  # for each job: the tip, a candidate, and the candidate without its edits


@dataclass(frozen=True)
class GateLog:
    """Where a run of gates is logged, and how it is shown."""

    folder: Path
    label: str  # starts the name of each log file
    task: Task | None = None  # whose own gates may be among them
    iteration: int | None = None
    again: bool = False  # shown as a second run
    on_tip: bool = False  # journaled as the state of the branch


@dataclass(frozen=True)
class GateRunner:
    run: Run
    inputs: LoopInputs
    cancelled: Callable[[], bool] = lambda: False  # once true, running a gate raises Stopped

    @property
    def known_failures(self) -> Mapping[str, Collection[str]]:
        return self.run.state.known_failures if self.inputs.settings.known_failures else {}

    def of(self, task: Task | None) -> tuple[Gate, ...]:
        """The loop's gates, followed by the task's own."""
        return gates_of(self.inputs.settings, task)

    def own(self, task: Task) -> tuple[Gate, ...]:
        return self.of(task)[len(self.of(None)) :]

    def summary(self, gate: Gate, result: GateResult) -> GateSummary:
        return summarize(gate, result, self.known_failures.get(gate.name, ()))

    def green(self, gates: Iterable[Gate], results: GateResults) -> bool:
        known = self.known_failures
        return all(is_green(g, results.gates[g.name], known.get(g.name, ())) for g in gates)

    def tip_is_green(self) -> bool:
        return self.green(self.of(None), self.on_tip(self.run.branch.tip()))

    def on_tip(self, tip: str, task: Task | None = None) -> GateResults:
        return self.results(tip, self.of(task), self.tip_log(tip, task))

    def tip_log(self, tip: str, task: Task | None, again: bool = False) -> GateLog:
        # Several tasks' checks may run on one tip at one time.
        own = f"-{zlib.crc32(task.key.encode(errors='replace')):08x}" if task else ""
        label = f"tip-{tip[:8]}{own}" + "-again" * again
        return GateLog(self.run.folder, label, task, again=again, on_tip=not again)

    def results(self, commit: str, gates: Sequence[Gate], log: GateLog) -> GateResults:
        """Return the gates' results on a commit, running only those that aren't cached."""
        tree, conditions = self.run.commits.tree(commit), self.inputs.gate_conditions
        results: dict[str, GateResult] = {}
        while wanted := {gate: conditions(gate) for gate in gates if gate.name not in results}:
            with self.run.gate_cache.look_up(tree, wanted) as (found, missing):
                results |= found | (self._execute(commit, missing, missing, log) if missing else {})
            if not (found or missing) and self._should_stop():
                raise Stopped("Stopped while a gate ran.")
        return GateResults(commit, {gate.name: results[gate.name] for gate in gates})

    def rerun(self, commit: str, gates: Sequence[Gate], log: GateLog) -> GateResults:
        """Run the gates whatever is cached, and cache the new results.

        The gates listed before them run too, since they may build what these need.
        """
        with self.run.gate_cache.running(self.run.commits.tree(commit), gates):
            to_run = with_earlier_gates(gates, self.of(log.task))
            return GateResults(commit, self._execute(commit, gates, to_run, log) if gates else {})

    def artifacts(self, commit: str, gate: Gate) -> tuple[Path, tuple[str, ...]]:
        """The folder and names of the files that the gate's cached run kept."""
        cached = self.run.gate_cache.get(self.run.commits.tree(commit), gate)
        return (cached.folder, cached.result.artifacts) if cached else (Path(), ())

    def _execute(
        self, commit: str, wanted: Sequence[Gate], to_run: tuple[Gate, ...], log: GateLog
    ) -> dict[str, GateResult]:
        run, inputs = self.run, self.inputs
        request = GateRequest(
            inputs.settings, commit, to_run, log.folder, log.label, inputs.holdouts
        )
        ran = run.executor.run_gates(request, self._callbacks(log))
        if refused := set(ran.refused) - run.state.run.refused:
            run.record(e.HostsRefused(tuple(sorted(refused))))
        cached = {
            gate: CachedResult(ran.gates[gate.name], log.folder, inputs.gate_conditions(gate))
            for gate in wanted
        }
        run.gate_cache.add(run.commits.tree(commit), cached)
        run.gate_cache.trim(_CACHED_TREES * inputs.settings.jobs)
        loops = [gate for gate in wanted if gate in inputs.settings.gates]
        if log.on_tip and loops and commit == run.branch.tip():
            summaries = (self.summary(gate, ran.gates[gate.name]) for gate in loops)
            run.record(e.TipMeasured(commit, tuple(summaries)))
        return {gate.name: ran.gates[gate.name] for gate in wanted}

    def _callbacks(self, log: GateLog) -> Callbacks:
        show, iteration, task = self.run.journal.show, log.iteration, log.task

        def owner(gate: Gate) -> e.TaskRef | None:
            return e.TaskRef.to(task) if task and not iteration and gate in self.own(task) else None

        def finished(gate: Gate, result: GateResult) -> None:
            summary = self.summary(gate, result)
            output = tail(result.output, 400 if summary.green else 2000)
            show(e.GateFinished(iteration, summary, output, log.again, owner(gate)))

        return Callbacks(
            should_stop=self._should_stop,
            activity=lambda line: show(e.Activity(iteration, line)),
            gate_started=lambda gate: show(e.GateStarted(iteration, gate.name, owner(gate))),
            gate_finished=finished,
        )

    def _should_stop(self) -> bool:
        return self.run.must_stop() or self.cancelled()
