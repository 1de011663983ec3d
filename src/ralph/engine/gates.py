"""Running gates for the loop, and how they stand on the tip."""

import zlib
from collections.abc import Callable, Collection, Mapping
from pathlib import Path

from ralph.core import events as e
from ralph.core.gate_list import gates_of
from ralph.core.results import GateResult, GateResults, GateSummary
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.core.text import tail
from ralph.engine.gate_cache import GateCache, Known
from ralph.engine.run import Run
from ralph.errors import Stopped
from ralph.judge.compare import is_green, summarize
from ralph.work.executor import Callbacks, GateRequest


class Gates:
    def __init__(
        self,
        run: Run,
        known: GateCache | None = None,
        needless: Callable[[], bool] = lambda: False,
    ) -> None:
        self._run, self._known, self._needless = run, known or GateCache(), needless

    def for_job(self, run: Run, needless: Callable[[], bool] = lambda: False) -> "Gates":
        """Shares what is known. Measuring raises Stopped once it has become `needless`."""
        return Gates(run, self._known, needless)

    @property
    def known_failures(self) -> Mapping[str, Collection[str]]:
        return self._run.state.known_failures if self._run.settings.known_failures else {}

    def of(self, task: Task | None) -> tuple[Gate, ...]:
        return gates_of(self._run.settings, task)

    def own(self, task: Task) -> tuple[Gate, ...]:
        return self.of(task)[len(self.of(None)) :]

    def green(self, gate: Gate, results: GateResults) -> bool:
        known = self.known_failures.get(gate.name, ())
        return is_green(gate, results.gates[gate.name], known)

    def summary(self, gate: Gate, result: GateResult) -> GateSummary:
        return summarize(gate, result, self.known_failures.get(gate.name, ()))

    def all_green(self) -> bool:
        """On the tip."""
        tip = self.on_tip(self._run.branch.tip())
        return all(self.green(gate, tip) for gate in self.of(None))

    def check_passes(self, task: Task, results: GateResults) -> bool:
        return not task.check or self.green(self.of(task)[-1], results)

    def own_pass(self, task: Task, results: GateResults) -> bool:
        return all(self.green(gate, results) for gate in self.own(task))

    def label(self, tip: str, task: Task | None) -> str:
        """Tells apart the logs of checks that run on one tip at one time."""
        own = f"-{zlib.crc32(task.key.encode(errors='replace')):08x}" if task else ""
        return f"tip-{tip[:8]}{own}"

    def on_tip(self, tip: str, task: Task | None = None) -> GateResults:
        """Runs only those gates whose result on this tree isn't known, or about to be."""
        run, tree = self._run, self._run.commits.tree(tip)
        results: dict[str, GateResult] = {}
        while wanted := {g: self._conditions(g) for g in self.of(task) if g.name not in results}:
            with self._known.look_up(tree, wanted) as (found, missing):
                results |= {gate.name: result for gate, result in found.items()}
                if missing:
                    results |= self._measure_tip(tip, missing, task).gates
            if not (found or missing) and self._should_stop():
                raise Stopped("Stopped while a gate ran.")
        self._known.trim(4 * run.settings.jobs)
        return GateResults(tip, {gate.name: results[gate.name] for gate in self.of(task)})

    def on_candidate(self, commit: str, task: Task, iteration: int) -> GateResults:
        """Always runs them. The results serve as the tip's for the candidate behind this one."""
        gates, folder = self.of(task), self._run.loop.iteration_folder(iteration)
        with self._known.measuring(self._run.commits.tree(commit), gates):
            measured = self.measure(commit, gates, folder, "gate", iteration)
            self.remember(commit, gates, measured, folder)
        return measured

    def remember(
        self, commit: str, gates: tuple[Gate, ...], results: GateResults, folder: Path
    ) -> None:
        known = {g: Known(results.gates[g.name], folder, self._conditions(g)) for g in gates}
        self._known.add(self._run.commits.tree(commit), known)

    def forget(self, commit: str) -> None:
        self._known.forget(self._run.commits.tree(commit))

    def artifacts(self, commit: str, gate: Gate) -> tuple[Path, tuple[str, ...]]:
        known = self._known.get(self._run.commits.tree(commit), gate)
        return (known.folder, known.result.artifacts) if known else (Path(), ())

    def measure(
        self,
        commit: str,
        gates: tuple[Gate, ...],
        folder: Path,
        label: str,
        iteration: int | None,
        again: bool = False,
        task: Task | None = None,
    ) -> GateResults:
        run = self._run

        def whose(gate: Gate) -> e.TaskRef | None:
            return e.TaskRef.to(task) if task and gate in self.own(task) else None

        def finished(gate: Gate, result: GateResult) -> None:
            summary = self.summary(gate, result)
            output = tail(result.output, 400 if summary.green else 2000)
            run.show(e.GateFinished(iteration, summary, output, again, whose(gate)))

        callbacks = Callbacks(
            should_stop=self._should_stop,
            activity=lambda line: run.show(e.Activity(iteration, line)),
            gate_started=lambda gate: run.show(e.GateStarted(iteration, gate.name, whose(gate))),
            gate_finished=finished,
        )
        request = GateRequest(run.settings, commit, gates, folder, label, run.inputs.holdouts)
        results = run.executor.run_gates(request, callbacks)
        run.note_refused(results.refused)
        return results

    def _measure_tip(self, tip: str, gates: tuple[Gate, ...], task: Task | None) -> GateResults:
        run = self._run
        measured = self.measure(tip, gates, run.folder, self.label(tip, task), None, task=task)
        self.remember(tip, gates, measured, run.folder)
        loops = [gate for gate in gates if gate in run.settings.gates]
        if loops and tip == run.branch.tip():
            summaries = (self.summary(gate, measured.gates[gate.name]) for gate in loops)
            run.record(e.TipMeasured(tip, tuple(summaries)))
        return measured

    def _should_stop(self) -> bool:
        return self._run.must_stop() or self._needless()

    def _conditions(self, gate: Gate) -> object:
        return self._run.inputs.gate_conditions(gate)
