"""Jobs: each does one iteration on a thread of its own."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Self

from ralph.core.settings import MAX_JOBS, Settings
from ralph.core.tasks import Task
from ralph.engine.gates import GateRunner
from ralph.engine.inputs import LoopInputs
from ralph.engine.run import Run

POLL_SECONDS = 1.0  # between searches for a task to give an idle job


@dataclass(frozen=True)
class Job:
    """A run with its inputs frozen, so that no edit of the loop's files acts in mid-iteration."""

    run: Run
    inputs: LoopInputs
    gates: GateRunner

    @classmethod
    def of(cls, run: Run) -> "Job":
        return cls(run, run.inputs, GateRunner(run, run.inputs))

    @property
    def settings(self) -> Settings:
        return self.inputs.settings


class JobPool:
    def __init__(self, run: Run) -> None:
        self._run = run
        self._threads = ThreadPoolExecutor(MAX_JOBS, "job")
        self._tasks: dict[Future[None], Task] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """Stop the jobs that are left. They keep their work for the next run."""
        self._run.failing.set()
        self._threads.shutdown()
        self._run.failing.clear()

    def busy(self) -> list[Task]:
        """Return the tasks in progress, or raise the error that ended a job."""
        for future in [future for future in self._tasks if future.done()]:
            del self._tasks[future]
            future.result()
        return list(self._tasks.values())

    def start(self, iterate: Callable[[Job, Task], None], task: Task) -> None:
        """Start a job, and return once there is room for another."""
        self._run.started_tasks[task.key] = task
        self._run.plan_changes.note_start(self._run.inputs.plan, task)
        self._tasks[self._threads.submit(iterate, Job.of(self._run), task)] = task
        if len(self._tasks) >= self._run.settings.jobs:
            self.wait()

    def wait(self) -> None:
        idle = len(self._tasks) < self._run.settings.jobs
        # Never without a timeout: a signal that another thread takes is handled when this wakes.
        while not wait(self._tasks, POLL_SECONDS, FIRST_COMPLETED).done and not idle:
            pass
