"""The iterations that are under way, each on a thread of its own."""

from collections.abc import Callable
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Self

from ralph.core.settings import MAX_JOBS
from ralph.core.tasks import Task
from ralph.engine.gates import Gates
from ralph.engine.run import Run

POLL_SECONDS = 1.0  # between looks for something to give an idle job


class Jobs:
    def __init__(self, run: Run, gates: Gates) -> None:
        self._run, self._gates = run, gates
        self._threads = ThreadPoolExecutor(MAX_JOBS, "job")
        self._tasks: dict[Future[None], Task] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        """A fault in one job ends the others, which keep what they have for the next run."""
        self._run.failing.set()
        self._threads.shutdown()
        self._run.failing.clear()

    def busy(self) -> list[Task]:
        """Raises what a job has raised."""
        for future in [future for future in self._tasks if future.done()]:
            del self._tasks[future]
            future.result()
        return list(self._tasks.values())

    def start(self, iterate: Callable[[Run, Gates, Task], None], task: Task) -> None:
        """Returns when there is room for another."""
        run = replace(self._run)  # so that the control files hold still for a whole iteration
        self._tasks[self._threads.submit(iterate, run, self._gates.for_job(run), task)] = task
        if len(self._tasks) >= self._run.settings.jobs:
            self.wait()

    def wait(self) -> None:
        idle = len(self._tasks) < self._run.settings.jobs
        # Never without a timeout: a signal that another thread takes is handled when this wakes.
        while not wait(self._tasks, POLL_SECONDS, FIRST_COMPLETED).done and not idle:
            pass
