"""What a report holds. `ralph report --json` prints these, and the app shows them."""

from dataclasses import dataclass
from typing import Literal

from ralph.api.standing import Standing
from ralph.api.status import NextStep
from ralph.core import events as e
from ralph.core.proof import Proof, ProofLevel
from ralph.core.results import GateSummary
from ralph.core.tasks import TaskKind

ActionKind = Literal[
    "question",
    "blocked",
    "answer",
    "approval",
    "sent back",
    "hint",
    "undo",
    "reopened",
    "marked done",
    "stop",
    "revision",
    "sync",
    "acceptance",
    "dispute",
    "remark",
]


@dataclass(frozen=True)
class Cost:
    calls: int  # of an agent, as an attempt or a reviewer or a planner
    cost_usd: float | None  # None: no call had a price
    cost_is_partial: bool  # some had none or never ended, so the true figure may be higher
    tokens: int | None
    tokens_are_partial: bool


@dataclass(frozen=True)
class ModelCost:
    agent: str
    model: str | None
    cost: Cost


@dataclass(frozen=True)
class Screenshot:
    gate: str
    name: str
    before: str | None  # both inside the iteration's folder
    after: str


@dataclass(frozen=True)
class Iteration:
    number: int
    run: int
    task: e.TaskRef
    started_at: float
    seconds: float | None  # None: it has no ending
    agent: str | None  # None: an earlier candidate was judged, with no attempt
    model: str | None
    repair: bool
    result: e.Result | Literal["running"]
    label: str  # the result, or what it came to: "asked", "approved", "undone" and the like
    reason: str
    summary: str  # the agent's own account, unchecked
    commit: str | None  # as landed, or the candidate that didn't land
    gates: tuple[GateSummary, ...]
    evidence: tuple[str, ...]
    test_edits: tuple[str, ...]
    flaky: tuple[str, ...]
    cost: Cost
    folder: str | None  # from the repository's root; None if it is gone
    screenshots: list[Screenshot]
    artifacts: list[str]  # the other files kept, inside the folder


@dataclass(frozen=True)
class TimelineAction:
    """Something in the timeline that is no iteration."""

    at: float
    after_iteration: int  # the last that had started; 0 before the first
    kind: ActionKind
    task: e.TaskRef | None
    text: str


@dataclass(frozen=True)
class CriterionReport:
    criterion: str
    backed_by: str  # in words


@dataclass(frozen=True)
class ReportedLanding:
    iteration: int
    commit: str
    evidence: tuple[str, ...]
    undone_by: str | None = None  # the commit that reverts it


@dataclass(frozen=True)
class TaskReport:
    id: str
    title: str
    # "dropped": worked on, unfinished, and no longer in the plan.
    status: Literal["open", "done", "blocked", "skipped", "running", "parked", "undone", "dropped"]
    kind: TaskKind
    proof: str | None  # why it counts as done; None if only the plan says so
    proof_level: ProofLevel | None
    backing: Proof | None  # what the runner saw
    criteria: list[CriterionReport]  # of a task with a level
    parked_for: e.ParkedFor | None
    reason: str | None
    added_by_agent: bool
    landed: list[ReportedLanding]
    attempts: int
    cost: Cost
    models: list[ModelCost]


@dataclass(frozen=True)
class Series:
    """A number over the iterations. Tests and metrics are the tip's, not a rejected one's."""

    kind: Literal["passed", "metric", "cost_usd", "tokens"]
    gate: str | None
    points: list[tuple[int, float]]  # after how many iterations, and the value until the next point


@dataclass(frozen=True)
class FlakyTest:
    gate: str
    test: str | None  # None: the gate as a whole
    failures: int
    runs: int  # since its first flake, on trees where it passed at least once


@dataclass(frozen=True)
class RunReport:
    number: int
    started_at: float
    outcome: e.Outcome | None
    reason: str | None


@dataclass(frozen=True)
class Report:
    loop: str
    repository: str
    branch: str
    status: Literal["idle", "running", "needs-review"]
    outcome: e.Outcome | None  # of the last run; None if it has no ending
    standing: Standing
    reason: str | None
    done_summary: str
    problem: str | None  # why the plan or the settings can't be read
    next: list[NextStep]
    gates: list[GateSummary]  # as last seen on the tip
    tasks: list[TaskReport]
    closing_criteria: list[CriterionReport]  # the plan's, for the whole
    cost: Cost
    models: list[ModelCost]  # the dearest first
    cost_outside_tasks: Cost
    known_failures: dict[str, tuple[str, ...]]  # by gate
    flaky_tests: list[FlakyTest]  # the flakiest first
    refused_hosts: dict[str, int]  # and the last run that refused each
    warnings: list[str]  # the last run's
    runs: list[RunReport]
    iterations: list[Iteration]
    actions: list[TimelineAction]
    series: list[Series]
