"""The gate runner. The loop, the judge, `merge` and `undo` all get their results from it."""

import itertools
import zlib
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

from ralph.core import events as e
from ralph.core.gate_list import gates_of, stored_name, with_earlier_gates
from ralph.core.results import GateResult, GateResults, GateSummary
from ralph.core.settings import CHECK, Gate
from ralph.core.task_record import TaskRecord
from ralph.core.tasks import Task
from ralph.core.text import show_duration, tail
from ralph.engine.gate_cache import CachedResult
from ralph.engine.inputs import LoopInputs
from ralph.engine.run import Run
from ralph.errors import RalphError, Stopped
from ralph.judge.compare import ids_with_status, is_green, summarize
from ralph.judge.flaky import WHOLE_GATE, Problems, Reruns, failures, with_steady_ids
from ralph.work.executor import Callbacks, GateRequest

_CACHED_TREES = 12  # for each job: the tip, a candidate, and the candidate without its edits


class OutOfTime(RalphError):
    """The run's time ceiling has passed, so no gate is started again."""


@dataclass(frozen=True)
class GateLog:
    """Where a run of gates is logged, and how it is shown."""

    folder: Path
    label: str  # starts the name of each log file
    task: Task | None = None  # whose own gates may be among them
    iteration: int | None = None
    again: bool = False  # shown as a second run
    on_tip: bool = False  # so a first run is journaled as the state of the branch


@dataclass(frozen=True)
class GateRunner:
    run: Run
    inputs: LoopInputs
    cancelled: Callable[[], bool] = lambda: False  # once true, running a gate raises Stopped
    timed: bool = True  # past the run's time ceiling, running a gate again raises OutOfTime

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
        """A run that is still to get its first gate isn't green."""
        gated = bool(self.of(None)) or self.inputs.settings.no_verify
        return gated and self.green(self.of(None), self.on_tip(self.run.branch.tip()))

    def tip_summaries(self) -> tuple[GateSummary, ...]:
        results = self.on_tip(self.run.branch.tip()).gates
        return tuple(self.summary(gate, results[gate.name]) for gate in self.of(None))

    def on_tip(self, tip: str, task: Task | None = None) -> GateResults:
        return self.results(tip, self.of(task), self.tip_log(tip, task))

    def tip_log(self, tip: str, task: Task | None, again: bool = False) -> GateLog:
        # Several tasks' checks may run on one tip at one time.
        own = f"-{zlib.crc32(task.key.encode(errors='replace')):08x}" if task else ""
        label = f"tip-{tip[:8]}{own}" + "-again" * again
        return GateLog(self.run.folder, label, task, again=again, on_tip=True)

    def results(self, commit: str, gates: Sequence[Gate], log: GateLog) -> GateResults:
        """Return the gates' results on a commit, running only those that aren't cached."""
        tree, conditions = self.run.commits.tree(commit), self.inputs.gate_conditions
        results: dict[str, GateResult] = {}
        while wanted := {gate: conditions(gate) for gate in gates if gate.name not in results}:
            with self.run.gate_cache.look_up(tree, wanted) as (found, missing):
                results |= found | (self._first_run(commit, missing, log) if missing else {})
            if not (found or missing) and self._should_stop():
                raise Stopped("Stopped while a gate ran.")
        return GateResults(commit, {g.name: self._steady(g, results[g.name]) for g in gates})

    def run_afresh(self, commit: str, gates: Sequence[Gate], log: GateLog) -> GateResults:
        """Run the gates once whatever is cached, after those before them, which may build."""
        tree = self.run.commits.tree(commit)
        with self.run.gate_cache.running(tree, gates):
            ran = self._execute(commit, with_earlier_gates(gates, self.of(log.task)), log)
            for gate in gates:
                self._count_passes(gate, ran[gate.name], self._cached(commit, gate))
                self.keep(commit, gate, ran[gate.name], log)
        return GateResults(commit, {gate.name: ran[gate.name] for gate in gates})

    def rerun(self, commit: str, gates: Sequence[Gate], log: GateLog) -> GateResults:
        """Run the gates again. Where a cached result has failures, only those are tried."""
        cached = {gate: self._cached(commit, gate) for gate in gates}
        failed = {g: result for g, result in cached.items() if result and failures(g, result)}
        results = self.run_afresh(commit, [g for g in gates if g not in failed], log).gates
        for gate, result in failed.items():
            results[gate.name] = self.confirm(commit, gate, result, partial(failures, gate), log)
        return GateResults(commit, results)

    def confirm(
        self, commit: str, gate: Gate, result: GateResult, problems: Problems, log: GateLog
    ) -> GateResult:
        """Try a result's problems again until they are believed, and cache what comes of it."""
        with self.reruns(commit, gate, result, log) as reruns:
            confirmed = reruns.confirm(result, problems)
            if confirmed is not result:
                self.keep(commit, gate, confirmed, log)
        return confirmed

    @contextmanager
    def reruns(self, commit: str, gate: Gate, failed: GateResult, log: GateLog) -> Iterator[Reruns]:
        """Yield the means to run a gate again, and afterwards record the flakes that showed."""
        to_run, numbers = with_earlier_gates([gate], self.of(log.task)), itertools.count(1)
        label = log.label.removesuffix("-again") + "-again"

        def run(only: Mapping[str, str]) -> GateResult:
            chosen = {gate.name: dict(only)} if only else {}
            # Earlier gates run only for what they build, so one of their tests is enough.
            for earlier in to_run[:-1] if only or failed.findings else ():
                if (result := self._cached(commit, earlier)) and result.report:
                    tests = result.report.tests
                    first = ids_with_status(result, "passed")[:1]
                    chosen[earlier.name] = {id: tests[id].file for id in first}
            name = label if (number := next(numbers)) == 1 else f"{label}-{number}"
            again = replace(log, label=name, again=True)
            return self._execute(commit, to_run, again, chosen)[gate.name]

        reruns = Reruns(run, self.flaky(gate))
        with self.run.gate_cache.running(self.run.commits.tree(commit), [gate]):
            yield reruns
        if reruns.flakes:
            self.run.record(e.Flaked(stored_name(gate), reruns.flakes))

    def flaky(self, gate: Gate) -> Collection[str]:
        return self.run.state.flaky.get(stored_name(gate), {})

    def keep(self, commit: str, gate: Gate, result: GateResult, log: GateLog) -> None:
        cached = CachedResult(result, log.folder, self.inputs.gate_conditions(gate))
        self.run.gate_cache.add(self.run.commits.tree(commit), {gate: cached})
        self.run.gate_cache.trim(_CACHED_TREES * self.inputs.settings.jobs)

    def artifacts(self, commit: str, gate: Gate) -> tuple[Path, tuple[str, ...]]:
        """The folder and names of the files that the gate's cached run kept."""
        cached = self.run.gate_cache.get(self.run.commits.tree(commit), gate)
        return (cached.folder, cached.result.artifacts) if cached else (Path(), ())

    def _first_run(
        self, commit: str, gates: tuple[Gate, ...], log: GateLog
    ) -> dict[str, GateResult]:
        """Run gates that aren't cached. On the tip, a failure is believed only when it repeats."""
        results = self._execute(commit, gates, log)
        for gate in gates:
            self._count_passes(gate, result := results[gate.name], None)
            if log.on_tip and not self._known_red(gate, log.task):
                with self.reruns(commit, gate, result, log) as reruns:
                    results[gate.name] = reruns.confirm(result, partial(failures, gate))
            self.keep(commit, gate, results[gate.name], log)
        loops = [gate for gate in gates if gate in self.inputs.settings.gates]
        if log.on_tip and loops and commit == self.run.branch.tip():
            summaries = (self.summary(gate, results[gate.name]) for gate in loops)
            self.run.record(e.TipMeasured(commit, tuple(summaries)))
        return results

    def _known_red(self, gate: Gate, task: Task | None) -> bool:
        """Whether this is a task's check that has failed repeatedly on an earlier tip."""
        tried = task and self.run.state.records.get(task.key, TaskRecord()).check
        return bool(gate.name == CHECK and tried and tried.red and tried.command == gate.run)

    def _execute(
        self,
        commit: str,
        gates: tuple[Gate, ...],
        log: GateLog,
        only: dict[str, dict[str, str]] | None = None,
    ) -> dict[str, GateResult]:
        run, settings = self.run, self.inputs.settings
        if not gates:
            return {}
        if log.again and self.timed and run.state.run.seconds(run.now()) >= settings.limits.time:
            ceiling = show_duration(settings.limits.time)
            raise OutOfTime(f"The time ceiling of {ceiling} was reached (--max-time).")
        request = GateRequest(
            settings, commit, gates, log.folder, log.label, self.inputs.holdouts, only or {}
        )
        ran = run.executor.run_gates(request, self._callbacks(log))
        if refused := set(ran.refused) - run.state.run.refused:
            run.record(e.HostsRefused(tuple(sorted(refused))))
        return {gate.name: self._steady(gate, ran.gates[gate.name]) for gate in gates}

    def _cached(self, commit: str, gate: Gate) -> GateResult | None:
        cached = self.run.gate_cache.get(self.run.commits.tree(commit), gate)
        if cached and cached.conditions == self.inputs.gate_conditions(gate):
            return self._steady(gate, cached.result)
        return None

    def _steady(self, gate: Gate, result: GateResult) -> GateResult:
        for seen in self.run.state.varying_ids.get(stored_name(gate), ()):
            result = with_steady_ids(result, seen.starts, seen.steady)
        return result

    def _count_passes(self, gate: Gate, result: GateResult, earlier: GateResult | None) -> None:
        """Record the flaky tests that pass, and those that failed in an earlier run of the tree."""
        flaky, failed = self.flaky(gate), failures(gate, earlier) if earlier else []
        if flaky or failed:
            passed = {*ids_with_status(result, "passed"), *[WHOLE_GATE] * (result.exit_code == 0)}
            counts = dict.fromkeys(flaky, (0, 1)) | dict.fromkeys(failed, (1, 2))
            if counts := {id: both for id, both in counts.items() if id in passed}:
                self.run.record(e.Flaked(stored_name(gate), counts))

    def _callbacks(self, log: GateLog) -> Callbacks:
        show, iteration, task = self.run.journal.show, log.iteration, log.task

        def owner(gate: Gate) -> e.TaskRef | None:
            return e.TaskRef.to(task) if task and not iteration and gate in self.own(task) else None

        def finished(gate: Gate, result: GateResult) -> None:
            summary = self.summary(gate, result)
            output = tail(result.output, 400 if summary.green else 2000)
            show(e.GateFinished(iteration, summary, output, log.again, owner(gate), log.on_tip))

        return Callbacks(
            should_stop=self._should_stop,
            activity=lambda line: show(e.Activity(iteration, line)),
            gate_started=lambda gate: show(e.GateStarted(iteration, gate.name, owner(gate))),
            gate_finished=finished,
        )

    def _should_stop(self) -> bool:
        return self.run.must_stop() or self.cancelled()
