"""Carries Callbacks across machines: recorded in a worker's heartbeats, then played back."""

import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import replace

from ralph.cluster.messages import Heartbeat, HeartbeatNote, pack
from ralph.core.reply import Usage
from ralph.core.results import GateResult, GateResults, TestResult
from ralph.core.settings import Gate
from ralph.core.text import one_line, tail
from ralph.work.executor import Callbacks

_FRESH_SECONDS = 10  # for which a note is repeated
_MAX_BYTES = 200_000  # of the notes in one heartbeat


class HeartbeatRecorder:
    def __init__(self, worker: str, try_number: int, earlier: Usage | None) -> None:
        """`earlier` is what the tries before this one spent."""
        self.earlier = earlier
        self.warnings: tuple[str, ...] = ()
        self._progress = Heartbeat(worker, try_number, earlier)
        self._notes: dict[int, tuple[HeartbeatNote, float, int]] = {}  # with its time and size
        self._count = 0
        self._lock = threading.Lock()

    def callbacks(self, should_stop: Callable[[], bool]) -> Callbacks:
        return Callbacks(
            should_stop=should_stop,
            activity=lambda line: self._note(HeartbeatNote("activity", line)),
            spent=self.spent,
            gate_started=lambda gate: self._note(HeartbeatNote("gate started", gate.name)),
            gate_finished=lambda gate, result: self._note(
                HeartbeatNote("gate finished", gate.name, _brief(result))
            ),
        )

    def spent(self, usage: Usage) -> None:
        self._progress = replace(self._progress, usage=usage.plus(self.earlier))

    def progress(self) -> Heartbeat:
        with self._lock:
            room, oldest = _MAX_BYTES, time.monotonic() - _FRESH_SECONDS
            for number, (_, at, size) in reversed([*self._notes.items()]):
                if (room := room - size) < 0 or at < oldest:
                    del self._notes[number]
            notes = {number: note for number, (note, _, _) in self._notes.items()}
        return replace(self._progress, notes=notes, warnings=self.warnings)

    def _note(self, note: HeartbeatNote) -> None:
        if (size := len(pack(note))) <= _MAX_BYTES // 2:  # a larger result comes with the answer
            with self._lock:
                self._count += 1
                self._notes[self._count] = note, time.monotonic(), size


def _brief(result: GateResult) -> GateResult:
    """Shorten a gate's result to what is needed to show it."""
    if report := result.report:
        tests = {name: TestResult(test.status) for name, test in report.tests.items()}
        report = replace(report, tests=tests)
    return replace(result, output=tail(result.output, 4000), report=report)


class HeartbeatPlayer:
    """Calls each callback once, over all the tries and activities of one request."""

    def __init__(
        self,
        callbacks: Callbacks,
        warn: Callable[[str], object],
        gates: Sequence[Gate] = (),
        earlier: Usage | None = None,
    ) -> None:
        self.callbacks, self._warn = callbacks, warn
        self.usage = earlier
        self._gates = {gate.name: gate for gate in gates}
        self._told: set[tuple[str, str]] = set()
        self.begin()

    def begin(self) -> None:
        """Start over for another activity that takes the same request."""
        self.earlier = self.usage
        self._try = self._heard = 0
        self._worker = ""

    def play(self, progress: Heartbeat) -> None:
        if progress.try_number < self._try:
            return
        if progress.try_number > self._try:
            worker = one_line(progress.worker)
            if progress.try_number > 1:
                lost = f"Worker {self._worker}" if self._worker else "A worker"
                heir = "it" if worker == self._worker else worker
                self._warn(f"{lost} went silent, so {heir} starts that work over.")
            self._try, self._heard, self._worker = progress.try_number, 0, worker
            self.callbacks.activity(f"On worker {worker}")
        for warning in progress.warnings:
            self._warn(one_line(warning, 500))
        for number, note in progress.notes.items():
            if number > self._heard:
                self._heard = number
                self._tell(note)
        if progress.usage and (usage := progress.usage.plus(self.earlier)) != self.usage:
            self.usage = usage
            self.callbacks.spent(usage)

    def finish(self, results: GateResults) -> None:
        """Report the gates that no heartbeat reported."""
        for name, result in results.gates.items():
            self._tell(HeartbeatNote("gate started", name))
            self._tell(HeartbeatNote("gate finished", name, result))

    def _tell(self, note: HeartbeatNote) -> None:
        if note.kind == "activity":
            self.callbacks.activity(one_line(note.text))
        elif (gate := self._gates.get(note.text)) and (note.kind, note.text) not in self._told:
            self._told.add((note.kind, note.text))
            if note.result:
                self.callbacks.gate_finished(gate, note.result)
            else:
                self.callbacks.gate_started(gate)
