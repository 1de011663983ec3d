"""The live panel's list of iterations, when several are under way."""

import time
from dataclasses import dataclass

from rich.table import Table
from rich.text import Text

from ralph.core import events as e
from ralph.core.event_lines import count_stages, gate_state
from ralph.core.routing import show_agent_model
from ralph.core.text import one_line, show_duration
from ralph.core.underway import Stage

_QUIET_SECONDS = 60
_WIDTH_FOR_TITLES = 72  # in less, what a job is doing says more
_STYLES: dict[Stage, str] = {"working": "cyan", "judging": "magenta", "reviewing": "magenta"}


@dataclass
class _JobRow:
    iteration: int | None  # None: a task's own gate on the tip, as a verifier has
    task: e.TaskRef
    stage: Stage
    started_at: float
    heard_at: float
    doing: str = ""


class JobsView:
    def __init__(self) -> None:
        self._jobs: dict[int | e.TaskRef, _JobRow] = {}

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def note(self, event: e.Event, iteration: int | None) -> None:
        if isinstance(event, e.IterationStarted):
            stage: Stage = "working" if event.agent else "judging"
            self._jobs[event.iteration] = _JobRow(
                event.iteration, event.task, stage, event.at, event.at
            )
        elif isinstance(event, e.GateStarted) and event.task:
            now, doing = time.time(), f"running {event.gate} on the tip"
            if all(job.task != event.task for job in self._jobs.values()):
                self._jobs[event.task] = _JobRow(None, event.task, "judging", now, now, doing)
        elif isinstance(event, e.GateFinished) and event.task:
            self._jobs.pop(event.task, None)
        if not (job := self._jobs.get(iteration or 0)):
            return
        job.heard_at = time.time()
        match event:
            case e.AgentStarted():
                job.stage = "reviewing" if event.role == "review" else "working"
                job.doing = show_agent_model(event.agent, event.model)
            case e.AgentEnded() if job.stage == "reviewing":
                job.stage, job.doing = "judging", ""
            case e.Activity():
                job.doing = event.text
            case e.Proposed():
                job.stage, job.doing = "judging", "in the merge queue"
            case e.GateStarted():
                job.doing = f"running {event.gate}"
            case e.GateFinished():
                job.doing = f"{event.gate.name}: {gate_state(event.gate)}"
            case e.IterationEnded():
                del self._jobs[event.iteration]

    def summary(self) -> str:
        return count_stages([job.stage for job in self._jobs.values()])

    def render(self, now: float, room: int, width: int) -> Table:
        """Draw at most `room` lines, showing the oldest iterations, since slow ones matter most."""
        jobs, room = list(self._jobs.values()), max(room, 2)
        shown = jobs if len(jobs) <= room else jobs[: room - 1]
        table = Table.grid(padding=(0, 1), expand=True)
        titles = width >= _WIDTH_FOR_TITLES
        for ratio in (None, None, None, None, *[1] * (1 + titles)):
            table.add_column(ratio=ratio, no_wrap=True, overflow="ellipsis")
        for job in shown:
            doing, quiet = one_line(job.doing), now - job.heard_at
            if quiet > _QUIET_SECONDS and job.stage != "judging":
                doing = f"({show_duration(quiet)} ago) {doing}"
            table.add_row(
                Text(f"  #{job.iteration}" if job.iteration else "", "dim"),
                Text(one_line(job.task.id, 12), "bold"),
                Text(f"{job.stage:<9}", _STYLES[job.stage]),
                Text(f"{show_duration(int(max(now - job.started_at, 0))):>6}", "dim"),
                *([Text(one_line(job.task.title))] if titles else []),
                Text(doing, "dim"),
            )
        if hidden := len(jobs) - len(shown):
            table.add_row("", "", "", "", Text(f"… and {hidden} more", "dim"))
        return table
