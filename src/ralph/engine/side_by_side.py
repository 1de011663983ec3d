"""Runs the gates on a candidate without its test edits while they run on the candidate itself."""

import os
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace

from ralph.core.placeholders import is_function
from ralph.core.results import GateResults
from ralph.core.tasks import Task
from ralph.engine.jobs import Job
from ralph.errors import RalphError
from ralph.judge.tampering.rerun import EditedFiles
from ralph.judge.verdict import JudgeInput, JudgeTools

SLOW_SECONDS = 2  # quicker gates don't repay a second workspace

JudgeInputs = Callable[[Job, GateResults], tuple[JudgeInput, JudgeTools]]  # given the tip's results


@contextmanager
def unedited_run_ahead(
    job: Job, task: Task, base: str, candidate: str, inputs: JudgeInputs
) -> Iterator[None]:
    """Put that run's results in the cache, where the judge finds them. It ends with the block."""
    if not _runs_cannot_disturb_each_other(job):
        yield
        return
    ended = threading.Event()
    gates = replace(job.gates, cancelled=lambda: ended.is_set() or job.gates.cancelled())

    def run() -> None:
        with suppress(RalphError, OSError):  # the judge then runs it, and meets any fault itself
            tip = gates.on_tip(base, task)
            if sum(result.seconds for result in tip.gates.values()) < SLOW_SECONDS:
                return
            given, tools = inputs(replace(job, gates=gates), tip)
            changes = {one.path: str(one.status) for one in tools.commits.changes(base, candidate)}
            given = replace(given, candidate=GateResults(candidate, {}))
            EditedFiles(given, tools, changes).run_ahead()

    thread = threading.Thread(target=run, daemon=True)
    thread.start()
    try:
        yield
    finally:
        ended.set()
        thread.join()


def _runs_cannot_disturb_each_other(job: Job) -> bool:
    """Whether each run has a network of its own, reaches no shared server, and has a core."""
    settings, start = job.settings, job.run.state.run.start
    return (
        bool(start and start.job.sandbox == "bwrap")
        and not (settings.allow or settings.reset or settings.temporal)
        and not any(is_function(gate.run) for gate in settings.gates)
        and (os.cpu_count() or 1) >= 2 * settings.jobs
    )
