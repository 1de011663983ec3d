"""Where a loop's tasks come from: a plan in files, a goal, or a tracker (see `trackers/`)."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ralph import plans
from ralph.core.events import Event
from ralph.core.scheduling import goal_plan
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.errors import BadInput
from ralph.plans.documents import NoTasks
from ralph.plans.reading import split_part
from ralph.repo import Branch, Commits
from ralph.store.loops import Loop


class ActiveRun(Protocol):
    """The parts of a run that a plan source may use."""

    commits: Commits
    branch: Branch

    @property
    def state(self) -> State: ...

    def record(self, *events: Event) -> None: ...


class PlanSource(ABC):
    """Reads a loop's tasks and writes changes back. The defaults write nothing."""

    why_read_only: str | None = None  # set if tasks can't be added
    token_variables: tuple[str, ...] = ()  # agents and gates never get these
    token = ""

    @abstractmethod
    def read(self, online: bool = False) -> Plan:
        """Read the plan as it is now. Unless `online`, a tracker gives its last saved list."""

    @abstractmethod
    def name_of(self, plan: Plan) -> str | None:
        """The plan's path or address, as a person would type it. None for a goal."""

    def mark_done(self, plan: Plan, task: Task, run: ActiveRun | None = None) -> bool:
        """Mark the task done. Returns False if a run has to try that again later."""
        return True

    def reopen(self, plan: Plan, task: Task) -> str | None:
        """Mark the task open. Returns what else a person must do, if that isn't enough."""
        return None

    def add(self, plan: Plan, tasks: Sequence[Task]) -> list[Task]:
        """Append the tasks, and return them as the plan now has them."""
        raise BadInput(self.why_read_only)

    def sync(self, run: ActiveRun) -> bool:
        """Exchange news with the run before it chooses a task. True if the plan has changed."""
        return False

    def close(self) -> None:  # noqa: B027
        """Send whatever is still unsent, and disconnect."""


class GoalSource(PlanSource):
    """A goal is a plan of one task. Only the journal knows whether it is done."""

    def __init__(self, loop: Loop, goal: str) -> None:
        self._goal = goal
        self.why_read_only = (
            f"The loop {loop.name} has a goal, not tasks. Tell it more with `ralph steer`, "
            "or make a loop with a plan: `ralph init NAME`."
        )

    def read(self, online: bool = False) -> Plan:
        return goal_plan(self._goal)

    def name_of(self, plan: Plan) -> None:
        return None


@dataclass
class FileSource(PlanSource):
    """A plan in a file or a folder, in any supported format."""

    loop: Loop
    path: Path
    may_be_empty: bool = False

    def read(self, online: bool = False) -> Plan:
        path = self.path
        root = self.loop.root if self.loop.inside(path) else None
        try:
            return plans.load(path, root)
        except NoTasks as empty:
            path, part = split_part(path)
            empty.plan = Plan("empty", path, (), sequence=True, root=root, part=part)
            # A file of zero bytes may be half saved, so it doesn't count as an empty plan.
            if self.may_be_empty and (path.is_dir() or path.stat().st_size):
                return empty.plan
            raise

    def name_of(self, plan: Plan) -> str:
        return self.loop.inside(plan.address) or str(plan.address)

    def mark_done(self, plan: Plan, task: Task, run: ActiveRun | None = None) -> bool:
        if not (run and task.status == "done"):
            plans.mark(plan, task, True)
        return True

    def reopen(self, plan: Plan, task: Task) -> str | None:
        plans.mark(plan, task, False)
        reopened = self.read().task(task.id)
        if not reopened or reopened.status != "skipped":
            return None
        return (
            f"{plan.path}: {task.id} is skipped because of the heading above it, or a `*` after "
            "its box. Move it out of that section, or remove the `*`."
        )

    def add(self, plan: Plan, tasks: Sequence[Task]) -> list[Task]:
        return plans.add_all(plan, tasks)
