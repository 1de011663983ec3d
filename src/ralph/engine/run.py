"""A run in progress: what all its jobs share, and how it waits, stops and reloads its inputs."""

import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from ralph.config import Layer
from ralph.core import events as e
from ralph.core.gate_list import with_adopted_gates
from ralph.core.settings import Settings
from ralph.core.state import State
from ralph.core.syncing import SyncTask
from ralph.core.tasks import Plan, Task
from ralph.engine.gate_cache import GateCache
from ralph.engine.inputs import LoopInputs, read_inputs
from ralph.engine.merge_queue import MergeQueue
from ralph.engine.plan_changes import PlanChanges
from ralph.errors import BadInput, CannotWork
from ralph.plans.documents import read_user_text
from ralph.plans.source import PlanSource
from ralph.repo import Branch, Commits
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.system.machine import Clock
from ralph.work.executor import Executor


@dataclass
class Run:
    loop: Loop
    flags: Layer
    inputs: LoopInputs  # as last read; a job keeps those that it started with
    journal: Journal
    commits: Commits
    branch: Branch
    executor: Executor
    local_executor: Executor  # this machine's, even if `executor` sends the work to a cluster
    interrupt: threading.Event  # set by a signal
    sources: dict[str, PlanSource] = field(default_factory=dict)  # connected trackers, by address
    # Each gets newly read inputs before they take effect, and may raise BadInput to pause the run.
    reload_hooks: list[Callable[[LoopInputs], object]] = field(default_factory=list)
    # Each is called before a task is chosen, with no lock held.
    step_hooks: list[Callable[[], object]] = field(default_factory=list)
    failing: threading.Event = field(default_factory=threading.Event)  # a job has raised
    merge_queue: MergeQueue = field(default_factory=MergeQueue)
    gate_cache: GateCache = field(default_factory=GateCache)
    started_tasks: dict[str, Task] = field(default_factory=dict)  # by key, as last given to a job
    prunes: Counter[str] = field(default_factory=Counter)  # that each task has recovered from
    reopened: Counter[str] = field(default_factory=Counter)  # for a broken check, by task
    judged_again: set[str] = field(default_factory=set)  # fingerprints that had a second look
    landings_examined: int = 0  # for checks that they gave the project
    _finishing: bool = False
    _clock: Clock = field(default_factory=Clock)
    _waits: list[e.Waiting] = field(default_factory=list)  # of all jobs

    @cached_property
    def plan_changes(self) -> PlanChanges:
        return PlanChanges(self.loop, self.journal)

    @property
    def state(self) -> State:
        return self.journal.state

    @property
    def settings(self) -> Settings:
        return self.inputs.settings

    @property
    def folder(self) -> Path:
        """The folder for logs that belong to no iteration."""
        start = self.state.run.start
        return self.loop.run_folder(start.run if start else 0)

    def base_for(self, task: Task) -> str:
        """The commit that the task's work builds on: the tip, or a merge that is to be finished."""
        return task.start if isinstance(task, SyncTask) else self.branch.tip()

    def record(self, *events: e.Event) -> None:
        self.now()
        self.journal.record(*events)

    def now(self) -> float:
        """Return the time, after recording any jump of the clock."""
        with self.journal.lock:
            while True:
                now = time.time()
                if not (jump := self._clock.jump()):
                    return now
                self.journal.record(e.ClockJumped(jump))

    def stop_requested(self) -> e.StopRequested | None:
        with self.journal.lock:
            stop = self.journal.catch_up().run.stop
            if self.interrupt.is_set() and not (stop and stop.now):
                if self._finishing:  # a run that waits meanwhile isn't meant
                    return e.StopRequested(now=True)
                self.record(e.StopRequested(now=True))
            return self.state.run.stop

    def must_stop(self) -> bool:
        stop = self.stop_requested()
        return (stop is not None and stop.now) or self.failing.is_set()

    def ignore_earlier_stop(self) -> None:
        """For a merge or an undo: a request to stop the last run doesn't apply to it."""
        self.state.run.stop, self._finishing = None, True

    def wait(self, reason: str, over: Callable[[], object], until: float | None = None) -> bool:
        """Wait until `over`, showing the reason. False if the run stops or runs out of time."""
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
        """Record a wait once, however many jobs share it."""
        with self.journal.lock:
            if wait not in self._waits:
                self.record(wait)
            self._waits.append(wait)
        try:
            yield
        finally:
            with self.journal.lock:
                self._waits.remove(wait)
                if wait not in self._waits:
                    self.record(self._waits[-1] if self._waits else e.Waiting(""))

    def reload(self) -> None:
        """Read the settings and the plan again. While one can't be read, the run pauses."""
        self.stop_requested()
        while (problem := self._try_reload()) and self._pause(problem):
            pass
        if (limits := dict(self.settings.limits)) != self.state.run.limits:
            self.record(e.LimitsChanged(limits))
        if file := self.inputs.plan.steering_file:
            steering = read_user_text(file).strip()
            if steering and steering != self.state.steering_file:
                self.record(e.Steered(steering, from_file=True))

    def _pause(self, problem: str) -> bool:
        return self.wait(
            f"Paused until this is fixed: {problem}", lambda: self._try_reload() != problem
        )

    def _try_reload(self) -> str | None:
        # Without loop.toml the defaults would take over: another agent, and higher ceilings.
        if "loop.toml" in self.inputs.origins.values():
            if not read_user_text(self.loop.settings_file).strip():
                return f"{self.loop.settings_file} is empty or gone."
        try:
            inputs = read_inputs(self.loop, self.flags, sources=self.sources)
            for hook in self.reload_hooks:
                hook(inputs)
            inputs = replace(inputs, plan=self.plan_changes.take(inputs.plan, self.branch))
        except (BadInput, CannotWork, FileNotFoundError) as problem:
            return str(problem)
        if inputs.settings.sandbox != self.settings.sandbox:
            self.record(e.Notice("The new sandbox setting applies from the next run.", True))
        self.inputs = inputs
        self.add_adopted_gates()
        return None

    def add_adopted_gates(self) -> None:
        settings = with_adopted_gates(self.settings, self.state.found_gates)
        self.inputs = replace(self.inputs, settings=settings)

    def update_plan(self, plan: Plan) -> None:
        self.inputs = replace(self.inputs, plan=plan)

    def reopen_branch(self, wanted: str | None) -> None:
        """Open the loop's branch again, since a person may have merged or deleted it."""
        self.branch = Branch.open(self.commits, self.loop.name, wanted)
