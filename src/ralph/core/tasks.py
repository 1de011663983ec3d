"""Tasks and plans, whatever file they came from, and the order in which tasks are taken."""

import math
import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, TypeVar

# "skipped" is neither to do nor done, and doesn't stand in the way of completion.
TaskStatus = Literal["open", "done", "blocked", "skipped"]
Complexity = Literal["trivial", "simple", "medium", "hard"]
# A barrier and a verifier take no agent's work.
TaskKind = Literal["work", "barrier", "verifier"]
Order = Literal["plan", "any", "agent"]
Waits = Mapping[str, Sequence[str]]  # by id, the ids of the tasks that have to be finished first


_T = TypeVar("_T")
# The type of a setting's value. Each plan format knows how to read and write each type.
ValueType = Literal[
    "text", "command", "commands", "globs", "flag", "count", "dollars", "complexity", "kind"
]


class TaskSetting(NamedTuple):
    type: ValueType
    label: str | None  # in Markdown plans; None if only JSON plans can hold it
    inherited: bool  # the parts of a split task keep it


def _setting(default: _T, type: ValueType, label: str | None, inherited: bool = False) -> _T:
    return field(default=default, metadata={"setting": TaskSetting(type, label, inherited)})


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    title: str
    description: str = ""
    criteria: tuple[str, ...] = ()
    status: TaskStatus = "open"
    priority: float | None = None  # lower goes first; none goes last
    depends_on: tuple[str, ...] = ()
    # The table of per-task settings. A line here is read and written by every plan format.
    kind: TaskKind = _setting("work", "kind", "Kind")
    check: str | None = _setting(None, "command", "Check command")
    gates: tuple[str, ...] = _setting((), "commands", "Gate commands", inherited=True)
    may_edit: tuple[str, ...] = _setting((), "globs", "May edit", inherited=True)
    for_person: bool = _setting(False, "flag", "For a person")
    complexity: Complexity | None = _setting(None, "complexity", "Complexity")
    agent: str | None = _setting(None, "text", None, inherited=True)
    model: str | None = _setting(None, "text", None, inherited=True)
    max_attempts: int | None = _setting(None, "count", "Max attempts", inherited=True)
    max_cost_usd: float | None = _setting(None, "dollars", "Max cost", inherited=True)
    # Set by the plan's reader.
    closes: str | None = None  # the tracker's issue, as a commit message names it to close it
    why_blocked: str = "the plan marks it blocked"  # shown if its status is "blocked"
    batch: int | None = None  # in a sequence, neighbours with one number are ready together
    numbered: bool = field(default=False, compare=False)  # its id is only its place in the file
    # Set by the runner, while changes are asked of it.
    revisions: tuple[str, ...] = ()  # the requests, which are its last criteria too
    landed_before: str = ""  # a description of the work that they are about

    @property
    def planned_criteria(self) -> tuple[str, ...]:
        return self.criteria[: len(self.criteria) - len(self.revisions)]

    @property
    def key(self) -> str:
        """How the journal knows a task. With the title in it, a reused id inherits nothing."""
        return f"{self.id}\n{self.title}"

    def settings(self) -> dict[str, Any]:
        """The settings that differ from their defaults, by name."""
        values = ((name, getattr(self, name)) for name in TASK_SETTINGS)
        return {name: value for name, value in values if value != getattr(_DEFAULTS, name)}

    def as_part_of(self, whole: "Task") -> "Task":
        """This task with the settings that it inherits from the task that was split."""
        kept = {k: value for k, value in whole.settings().items() if TASK_SETTINGS[k].inherited}
        return replace(self, **kept)


TASK_SETTINGS: dict[str, TaskSetting] = {
    one.name: one.metadata["setting"] for one in fields(Task) if one.metadata
}
_DEFAULTS = Task("", "")


@dataclass(frozen=True)
class Plan:
    format: str
    path: Path
    tasks: tuple[Task, ...]
    sequence: bool  # no task has a dependency field, so each waits for the one before
    description: str = ""
    branch: str | None = None
    checks: tuple[str, ...] = ()  # commands that the plan wants run on every candidate
    files: tuple[Path, ...] = ()  # every file that the tasks were read from
    prompt_file: Path | None = None
    prd_file: Path | None = None
    memory_file: Path | None = None  # where this format keeps notes; it need not exist yet
    steering_file: Path | None = None
    root: Path | None = None  # the folder that all of these stay in
    part: str | None = None  # the heading, tag or list that was read, if not the whole file
    # What may have been misread: whole messages, each with the file, the lines and the fix.
    doubts: tuple[str, ...] = ()
    criteria: tuple[str, ...] = ()  # what has to hold for the whole, once every task is done
    references: tuple[Path, ...] = ()  # the requirement and design files beside the plan

    @property
    def address(self) -> Path:
        """The path that reads this plan again: FILE, or FILE#PART."""
        return Path(f"{self.path}#{self.part}") if self.part else self.path

    def task(self, id: str) -> Task | None:
        return next((task for task in self.tasks if task.id == id), None)


def ready_tasks(
    plan: Plan, order: Order = "plan", aside: Collection[str] = (), jobs: int = 1
) -> list[Task]:
    """The tasks that could start now, best first, except those whose keys are in `aside`."""
    left = [task for task in plan.tasks if task.status in ("open", "blocked")]
    waits = waits_for(left)
    ready = [t for t in left if t.status == "open" and not t.for_person and not waits[t.id]]
    in_turn = plan.sequence and order == "plan"
    if jobs > 1 and len(ready) > 1 and not in_turn:
        lengths = chain_lengths(waits)
        ready.sort(key=lambda task: -lengths[task.id])
    ready.sort(key=rank)
    if in_turn and ready:
        batch = ready[0].batch
        ready = ready[:1] if batch is None else [task for task in ready if task.batch == batch]
    return [task for task in ready if task.key not in aside]


def rank(task: Task) -> float:
    return math.inf if task.priority is None else task.priority


def waits_for(tasks: Sequence[Task]) -> Waits:
    """What each of these tasks waits for among them: its dependencies, and what barriers add.

    What follows through a barrier is left out, so that the edges stay few.
    """
    ids = {task.id for task in tasks}
    waits: dict[str, list[str]] = {}
    barrier, gathered = None, 0
    for place, task in enumerate(tasks):
        needs = [id for id in task.depends_on if id in ids]
        if task.kind == "barrier" and not task.depends_on:
            needs, gathered = [before.id for before in tasks[gathered:place]], place
        elif barrier is not None and barrier not in needs:
            needs.append(barrier)
        waits[task.id] = needs
        if task.kind == "barrier":
            barrier = task.id
    return waits


def chain_lengths(waits: Waits) -> dict[str, int]:
    """For each task, the number of tasks in the longest chain that starts with it."""
    followers = Counter(id for needs in waits.values() for id in needs)
    lengths = dict.fromkeys(waits, 1)
    measured = [id for id in waits if id not in followers]
    while measured:
        id = measured.pop()
        for need in waits[id]:
            lengths[need] = max(lengths[need], lengths[id] + 1)
            followers[need] -= 1
            if not followers[need]:
                measured.append(need)
    return lengths


def all_of(commands: Sequence[str]) -> str | None:
    """One command that passes when each of these does."""
    if len(commands) < 2:
        return commands[0] if commands else None
    return " && ".join(map(_enclosed, commands))


def _enclosed(command: str) -> str:
    if "#" in command:
        return f"( {command}\n)"
    return f"( {command} )" if re.search(r"[;|&]", command) else command
