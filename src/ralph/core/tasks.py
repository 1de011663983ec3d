"""Tasks and plans, whatever file they came from, and the order in which tasks are taken."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

# "skipped" is neither to do nor done, and doesn't stand in the way of completion.
TaskStatus = Literal["open", "done", "blocked", "skipped"]
Complexity = Literal["trivial", "simple", "medium", "hard"]
# A barrier and a verifier take no agent's work.
TaskKind = Literal["work", "barrier", "verifier"]
Order = Literal["plan", "any", "agent"]
Waits = Mapping[str, Sequence[str]]  # by id, the ids of the tasks that have to be finished first


@dataclass(frozen=True, slots=True)
class Task:
    id: str
    title: str
    description: str = ""
    criteria: tuple[str, ...] = ()
    status: TaskStatus = "open"
    priority: float | None = None  # lower goes first; none goes last
    depends_on: tuple[str, ...] = ()
    check: str | None = None
    may_edit: tuple[str, ...] = ()
    for_person: bool = False
    complexity: Complexity | None = None
    agent: str | None = None
    model: str | None = None
    max_cost_usd: float | None = None
    kind: TaskKind = "work"
    max_attempts: int | None = None  # in one run
    gates: tuple[str, ...] = ()  # commands that judge its candidates, beside the loop's gates
    closes: str | None = None  # the tracker's issue, as a commit message names it to close it
    why_blocked: str = "the plan marks it blocked"  # shown if its status is "blocked"
    batch: int | None = None  # in a sequence, neighbours with one number are ready together

    @property
    def key(self) -> str:
        """What the journal knows a task by, so that a new plan reusing an id inherits nothing."""
        return f"{self.id}\n{self.title}"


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

    def task(self, id: str) -> Task | None:
        return next((task for task in self.tasks if task.id == id), None)


def ready_tasks(
    plan: Plan, order: Order = "plan", aside: Collection[str] = (), jobs: int = 1
) -> list[Task]:
    """The tasks that could start now, best first. `aside` holds keys not to offer."""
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
