"""A run in progress: what every step of the loop has at hand."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ralph.config import Layer
from ralph.core import events as e
from ralph.core.settings import Settings
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.engine.inputs import LoopInputs, read_inputs
from ralph.engine.merge_queue import MergeQueue
from ralph.errors import BadInput
from ralph.repo import Branch, Commits
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.system.files import read_text
from ralph.system.machine import Clock
from ralph.work.executor import Executor


@dataclass
class Run:
    loop: Loop
    flags: Layer
    inputs: LoopInputs
    journal: Journal
    commits: Commits
    branch: Branch
    executor: Executor
    check_inputs: Callable[[LoopInputs], object]  # raises BadInput
    interrupt: threading.Event = field(default_factory=threading.Event)  # set by a signal
    before_step: Callable[[], object] = lambda: None  # called before each choice of a task
    failing: threading.Event = field(default_factory=threading.Event)  # a job has raised
    queue: MergeQueue = field(default_factory=MergeQueue)
    clock: Clock = field(default_factory=Clock)
    pruned: Counter[str] = field(default_factory=Counter)  # how often objects went, by task key
    waits: list[e.Waiting] = field(default_factory=list)  # of all jobs
    shared_titles: set[str] = field(default_factory=set)  # that several tasks have had at one time
    taken: dict[str, Task] = field(default_factory=dict)  # by key, as its last iteration had it

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def settings(self) -> Settings:
        return self.inputs.settings

    @property
    def folder(self) -> Path:
        """For logs that belong to no iteration."""
        start = self.state.run.start
        return self.loop.run_folder(start.run if start else 0)

    def record(self, *events: e.Event) -> None:
        self.now()
        self.journal.record(*events)

    def now(self) -> float:
        """The time, once the journal knows of any jump of the clock."""
        with self.journal.lock:
            while True:
                now = time.time()
                if not (jump := self.clock.jump()):
                    return now
                self.journal.record(e.ClockJumped(jump))

    def show(self, event: e.Live) -> None:
        with self.journal.lock:
            if self.journal.listener:
                self.journal.listener(event, self.state)

    def note_refused(self, hosts: Iterable[str]) -> None:
        if new := set(hosts) - self.state.run.refused:
            self.record(e.HostsRefused(tuple(sorted(new))))

    def stop_requested(self) -> e.StopRequested | None:
        with self.journal.lock:
            stop = self.journal.catch_up().run.stop
            if self.interrupt.is_set() and not (stop and stop.now):
                self.record(e.StopRequested(now=True))
            return self.state.run.stop

    def must_stop(self) -> bool:
        stop = self.stop_requested()
        return (stop is not None and stop.now) or self.failing.is_set()

    def wait(self, reason: str, over: Callable[[], object], until: float | None = None) -> bool:
        """Wait, saying why. False if the run was stopped or ran out of time first."""
        with self._waiting(e.Waiting(reason, until)):
            # The wall clock, unlike a timer, goes on while a laptop sleeps.
            while not over():
                late = self.state.run.seconds(self.now()) >= self.settings.limits.time
                if late or self.stop_requested() or self.failing.is_set():
                    return False
                time.sleep(0.2)
        return True

    @contextmanager
    def _waiting(self, wait: e.Waiting) -> Iterator[None]:
        """Jobs that wait for the same thing say so once."""
        with self.journal.lock:
            if wait not in self.waits:
                self.record(wait)
            self.waits.append(wait)
        try:
            yield
        finally:
            with self.journal.lock:
                self.waits.remove(wait)
                if wait not in self.waits:
                    self.record(self.waits[-1] if self.waits else e.Waiting(""))

    def refresh(self) -> None:
        """Read the control files again. One that is half saved pauses the loop."""
        self.stop_requested()
        if problem := self._reread():
            self.wait(f"Paused until this is mended: {problem}", lambda: not self._reread())
        if (limits := dict(self.settings.limits)) != self.state.run.limits:
            self.record(e.LimitsChanged(limits))
        if file := self.inputs.plan.steering_file:
            steering = read_text(file).strip()
            if steering and steering != self.state.steering_file:
                self.record(e.Steered(steering, from_file=True))

    def _reread(self) -> str | None:
        # Without it the defaults would take over: another agent, and higher ceilings.
        if "loop.toml" in self.inputs.origins.values():
            if not read_text(self.loop.settings_file).strip():
                return f"{self.loop.settings_file} is empty or gone."
        try:
            inputs = read_inputs(self.loop, self.flags)
            self.check_inputs(inputs)
        except (BadInput, FileNotFoundError) as problem:
            return str(problem)
        if inputs.settings.sandbox != self.settings.sandbox:
            self.record(e.Notice("The new sandbox setting applies from the next run.", True))
        self.inputs = inputs
        return None
