"""What the benchmarks share: a scratch project, a long history, and the form of a result."""

import json
import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from unittest import mock

import psutil

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from ralph.core import events as e
from ralph.core.reply import Usage
from ralph.core.results import GateSummary
from ralph.store.journal import Journal
from support.loops import Project, plan
from support.parts import git

__all__ = ["Figure", "Moment", "git", "history", "iterations", "plan", "scratch_project"]


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None
    detail: str = ""

    @property
    def missed(self):
        too_high = self.at_most is not None and self.value > self.at_most
        return too_high or (self.at_least is not None and self.value < self.at_least)


@contextmanager
def scratch_project(files=0):
    """A packed repository of that many source files, 20 to a folder, with a home of its own."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock.patch.dict(os.environ, RALPH_HOME=f"{folder}/ralph"),
    ):
        project = Project(folder, {"README.md": ""})
        project.env.pop("PYTHONDONTWRITEBYTECODE", None)  # an installed Ralph has its bytecode
        for setting in (("user.name", "Bench"), ("user.email", "bench@localhost")):
            git(project.root, "config", *setting)
        lines = ["commit refs/heads/main", "committer Bench <bench@localhost> 1 +0000", "data 5"]
        lines += ["Files", f"from {git(project.root, 'rev-parse', 'HEAD')}"]
        for number in range(files):
            path = f"package{number // 500}/part{number // 20}/file{number}.py"
            lines += [f"M 644 inline {path}", "data <<END", f"value = {number}", "END"]
        stream = "".join(f"{line}\n" for line in lines).encode()
        subprocess.check_output(["git", "fast-import", "--quiet"], cwd=project.root, input=stream)
        git(project.root, "reset", "-q", "--hard")
        yield project


@dataclass(frozen=True)
class Moment:
    seconds: float
    processor: float  # seconds, of the runner and all that it has started
    memory: int  # bytes, of the runner


def iterations(project, *args):
    """Run `ralph run`, and give the moment at which each iteration landed."""
    with project.start("run", "--json", *args) as process:
        runner = psutil.Process(process.pid)
        for line in process.stdout:
            event = json.loads(line) if line.startswith("{") else sys.exit(line)
            if event["type"] == "iteration_ended":
                assert event["result"] == "landed", event
                yield Moment(time.monotonic(), _processor(runner), runner.memory_info().rss)
            if event["type"] == "run_ended":
                assert event["outcome"] in ("complete", "ceiling"), event


def _processor(runner):
    total = 0.0
    for process in (runner, *runner.children()):  # the deeper ones are counted once they end
        try:
            total += sum(process.cpu_times()[:4])
        except psutil.NoSuchProcess:
            continue
    return total


def history(loop, count):
    """Write the journal of a run that landed that many iterations, on 20 tasks."""
    job = e.RunSummary(
        loop.name, "ralph/x", "0" * 40, None, None, "a", "none", (), {"cost_usd": 900}, {}
    )
    events = [e.RunStarted(1, False, job, {}, "ralph run")]
    for n in range(1, count + 1):
        task, gates = e.TaskRef(f"T{n % 20}", f"Task {n % 20}"), (GateSummary("tests", True, n),)
        commit = f"{n:040x}"
        ending = e.IterationEnded(
            *(n, task, "landed", "every gate is green", "Did it. " * 20, job.tip, commit),
            fingerprint=commit[-16:],
            gates=gates,
        )
        events += [
            e.IterationStarted(n, task, job.tip, "a"),
            e.AgentStarted(n, "attempt", "a", None, n, task),
            e.AgentEnded(n, Usage(40_000, 0.1), 60),
            e.Proposed(n, task, commit, job.tip, True),
            e.Landing(ending, None),
            ending,
        ]
    Journal(loop).record(*events, e.RunEnded("ceiling", "The ceiling was reached."))
