"""The events of a loop. The journal stores them, and all state is derived from them.

A class's name, in snake case, is its stored type, so no event or field may be renamed.
"""

from dataclasses import dataclass, field
from typing import Any, Literal

from ralph.core.proof import CriterionAnswer, Proof
from ralph.core.reply import Failure, Usage
from ralph.core.results import GateSummary
from ralph.core.tasks import Complexity, Task

Outcome = Literal["complete", "ceiling", "blocked", "waiting", "stalled", "failed", "stopped"]
EXIT_CODES: dict[Outcome, int] = {
    "complete": 0,
    "ceiling": 1,
    "blocked": 2,
    "waiting": 3,
    "stalled": 4,
    "failed": 5,
    "stopped": 130,
}

Result = Literal[
    "landed",
    "rejected",
    "dry",
    "confirmed",  # no new work, and a claim that earlier work or the reviewer bears out
    "held",  # the candidate waits for a person
    "failed",  # the agent failed with nothing to show
    "interrupted",  # no verdict was reached
]
ParkedFor = Literal["question", "approval", "blocked", "ceiling", "stalled"]
Role = Literal["attempt", "review", "plan", "acceptance"]
AcceptanceStage = Literal[
    "unfinished",  # an agent is writing them, or was cut off
    "written",  # and not yet run
    "refused",  # they are to be written again
    "kept",
    "corrected",  # by an attempt whose dispute was upheld
    "none",  # the task goes on without
]


@dataclass(frozen=True, eq=False)
class TaskRef:
    """A task with the id and title that it had at the time. Two are equal if the task is."""

    id: str
    title: str
    # Its key, if that isn't made of this id and title. See plans/identity.py.
    uid: str = field(default="", metadata={"only_if_set": True})

    @classmethod
    def to(cls, task: Task) -> "TaskRef":
        plain = cls(task.id, task.title)
        return plain if plain.key == task.key else cls(task.id, task.title, task.key)

    @property
    def key(self) -> str:
        return self.uid or f"{self.id}\n{self.title}"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, TaskRef) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)


@dataclass(frozen=True)
class SeenTask:
    """What a task with a history looked like, so that it is known again after an edit."""

    task: TaskRef
    text: str | None = None  # a hash of its description, criteria and check; None if unknown
    start: str = ""  # of that text
    namesakes: int = 1  # tasks with its title, itself included
    twins: tuple[int, int] = (1, 1)  # its place among those with its text too, and their number
    after: str = ""  # the title of the task above, which tells twins apart
    gone: bool = False  # from the plan


@dataclass(frozen=True)
class Event:
    at: float = field(default=0.0, kw_only=True)  # epoch seconds, set when it is recorded


@dataclass(frozen=True)
class RunSummary:
    """The plan, agent, gates and limits that a run starts with."""

    loop: str
    branch: str
    tip: str
    plan: str | None  # its path, from the repository's root if it is inside
    goal: str | None
    agent: str
    sandbox: str
    gates: tuple[str, ...]
    limits: dict[str, float | None]
    origins: dict[str, str]  # where each setting that isn't a default came from
    jobs: int = 1


@dataclass(frozen=True)
class RunStarted(Event):
    run: int
    continued: bool  # this run died without an ending, and goes on
    job: RunSummary
    flags: dict[str, Any]
    command: str  # what starts the same run again


@dataclass(frozen=True)
class RoundStarted(Event):
    """A run that watches or repeats starts over, under the same ceilings."""

    tip: str
    still_parked: tuple[TaskRef, ...] = ()  # beside those that wait for a person


@dataclass(frozen=True)
class LimitsChanged(Event):
    limits: dict[str, float | None]


@dataclass(frozen=True)
class ClockJumped(Event):
    """The machine's clock was changed. The jump doesn't count as running time."""

    seconds: float  # forward, or if negative, back


@dataclass(frozen=True)
class Notice(Event):
    text: str
    warning: bool = False


@dataclass(frozen=True)
class TipMeasured(Event):
    commit: str
    gates: tuple[GateSummary, ...]


@dataclass(frozen=True)
class FailuresSetAside(Event):
    tests: dict[str, tuple[str, ...]]  # by gate


@dataclass(frozen=True)
class Flaked(Event):
    """Further runs of flaky tests, on trees where they passed at least once."""

    gate: str  # its name, or for a task's check its command
    tests: dict[str, tuple[int, int]]  # failures and runs; "" is the gate as a whole


@dataclass(frozen=True)
class IdsVary(Event):
    """Some tests' ids changed between two runs of one tree."""

    gate: str
    starts: tuple[str, ...]  # what stays of each id
    steady: tuple[str, ...] = ()  # the ids that start alike and didn't change


@dataclass(frozen=True)
class GatesFound(Event):
    """All the checks that the loop's work has given the project so far."""

    commands: dict[str, str]  # by name
    adopted: tuple[str, ...] = ()  # those that have been green on the tip, and so are gates


@dataclass(frozen=True)
class CheckTried(Event):
    """A task's check was run on the tip, before the task's first attempt."""

    task: TaskRef
    command: str
    commit: str
    red: bool


@dataclass(frozen=True)
class AcceptanceCheck:
    """What fails on the tip with the acceptance tests. If nothing is named, the gate as a whole."""

    gate: str
    command: str
    tests: tuple[str, ...] = ()
    unloadable: tuple[str, ...] = ()  # files or packages that need code which isn't there yet


@dataclass(frozen=True)
class AcceptanceTests(Event):
    """A task's acceptance tests have reached a stage. The last such event says all there is."""

    iteration: int
    task: TaskRef
    stage: AcceptanceStage
    base: str
    commit: str  # `base` with the tests
    task_text: str  # see Proposed
    tries: int = 0
    answer: str = ""  # the agent's, until the tests have been run
    reason: str = ""  # why they weren't kept, or what was left out of them
    files: tuple[str, ...] = ()  # that an attempt can't change
    checks: tuple[AcceptanceCheck, ...] = ()
    shown_by: dict[str, str] = field(default_factory=dict)  # tests by criterion, as the agent says
    untested: tuple[str, ...] = ()  # criteria that are left to the reviewer


@dataclass(frozen=True)
class Disputed(Event):
    """An attempt says that its acceptance tests are wrong. It is recorded again with the ruling."""

    iteration: int
    task: TaskRef
    reason: str
    ruling: Literal["upheld", "denied"] | None = None


@dataclass(frozen=True)
class Remarked(Event):
    """What a reviewer found worth knowing and no fault, whatever it had been asked about."""

    iteration: int
    task: TaskRef
    remarks: tuple[str, ...]


@dataclass(frozen=True)
class ClosingReviewed(Event):
    """The reviewer has checked the plan's closing criteria on a tree, and refuted none."""

    tree: str
    criteria: tuple[str, ...]
    answers: tuple[CriterionAnswer, ...] = ()  # none, if it gave only a verdict
    remarks: tuple[str, ...] = ()


@dataclass(frozen=True)
class IterationStarted(Event):
    iteration: int
    task: TaskRef
    tip: str
    agent: str | None = None  # None: a candidate from earlier is judged, with no attempt
    model: str | None = None
    why: str = ""  # the reason for that agent and model
    complexity: Complexity | None = None
    repair: bool = False
    steers: tuple[str, ...] = ()  # those that its prompt delivers


@dataclass(frozen=True)
class AgentStarted(Event):
    call: int
    role: Role
    agent: str
    model: str | None
    iteration: int | None  # None: outside any iteration
    task: TaskRef | None


@dataclass(frozen=True)
class Spent(Event):
    call: int
    usage: Usage  # all of this call so far
    late: bool = False  # found after its runner had died


@dataclass(frozen=True)
class AgentEnded(Event):
    call: int
    usage: Usage
    seconds: float
    model: str | None = None
    failure: Failure | None = None


@dataclass(frozen=True)
class Limited(Event):
    agent: str
    until: float
    reason: str


@dataclass(frozen=True)
class Waiting(Event):
    reason: str  # empty once the wait is over
    until: float | None = None


@dataclass(frozen=True)
class HostsRefused(Event):
    hosts: tuple[str, ...]


@dataclass(frozen=True)
class Proposed(Event):
    """An attempt left a candidate. If no verdict follows, the next run judges it."""

    iteration: int
    task: TaskRef
    candidate: str
    base: str
    claimed: bool
    task_text: str = ""  # a hash of what the task asked for then


@dataclass(frozen=True)
class IterationEnded(Event):
    iteration: int
    task: TaskRef
    result: Result
    reason: str
    summary: str = ""  # the agent's own account, unchecked
    base: str | None = None  # what `commit` and `draft` were built on
    commit: str | None = None  # as landed, or the candidate that didn't land
    draft: str | None = None  # where the task's next attempt starts, if not from the tip
    fingerprint: str | None = None  # of the work judged, to notice it coming round again
    idle: bool = False  # dry, having ended normally and changed nothing
    gates: tuple[GateSummary, ...] = ()
    evidence: tuple[str, ...] = ()
    test_edits: tuple[str, ...] = ()
    flaky: tuple[str, ...] = ()
    refuted: bool = False
    conflicts: tuple[str, ...] = ()  # files in which other work reached the branch first
    late: bool = False  # it was cut off, and is ended afterwards
    tip_broke: bool = False  # after its gates had run, the tip failed too
    asked: bool = field(default=False, metadata={"only_if_set": True})  # it ended with a question
    backing: Proof | None = None  # of the task, as far as this work shows it
    asked_for_test: bool = False  # it was rejected only for want of proof


@dataclass(frozen=True)
class Landing(Event):
    """Written before the branch moves, so that a crash just after it can be recovered from."""

    ending: IterationEnded
    proof: str | None  # why the task is done with this landing, if it is


@dataclass(frozen=True)
class TaskAdded(Event):
    """An agent added a task to the plan."""

    task: TaskRef


@dataclass(frozen=True)
class TasksSeen(Event):
    """Tasks with a history that are new to the journal, or have changed in the plan."""

    tasks: tuple[SeenTask, ...]
    plan: str  # a hash of all the plan's tasks, without their marks


@dataclass(frozen=True)
class TaskDone(Event):
    task: TaskRef
    proof: str
    backing: Proof | None = None  # None if the task took no work, or a person marked it done


@dataclass(frozen=True)
class TickLost(Event):
    """The plan went back to a version in which a done task isn't ticked."""

    task: TaskRef


@dataclass(frozen=True)
class Ticked(Event):
    task: TaskRef


@dataclass(frozen=True)
class TaskParked(Event):
    task: TaskRef
    why: ParkedFor
    reason: str


@dataclass(frozen=True)
class TaskReopened(Event):
    task: TaskRef
    revert: str | None = None  # the commit that undid its work
    reason: str = ""  # if the runner reopened it


@dataclass(frozen=True)
class LineComment:
    """A comment on a file, or on its lines from `line` to `last_line`."""

    path: str
    text: str
    line: int | None = None
    last_line: int | None = None
    commit: str | None = None  # in which the lines are counted; by default, the tip
    code: str = ""  # those lines


@dataclass(frozen=True)
class RevisionAsked(Event):
    """A change is asked for. The task is open until an attempt that was told of it is done."""

    task: TaskRef
    text: str
    comments: tuple[LineComment, ...] = ()
    landed: tuple[str, ...] = ()  # the task's commits so far
    source: str = ""  # the id of the pull request's comment or check, if it is from there
    author: str = ""  # of that comment


@dataclass(frozen=True)
class Synced(Event):
    """The branch that the loop started from was merged into the loop's, with no agent."""

    target: str
    commits: int  # that it brought
    base: str  # the tip before
    commit: str


@dataclass(frozen=True)
class SyncTaskAdded(Event):
    """That merge conflicts or fails, so finishing it is the next task."""

    task: TaskRef
    target: str
    commit: str  # the target's head
    tip: str
    start: str  # the merge as far as git got
    conflicts: tuple[str, ...] = ()
    failures: tuple[str, ...] = ()


@dataclass(frozen=True)
class SyncDropped(Event):
    """That task was given up, or is no longer needed."""

    task: TaskRef


@dataclass(frozen=True)
class Answered(Event):
    task: TaskRef
    text: str


@dataclass(frozen=True)
class Approved(Event):
    task: TaskRef


@dataclass(frozen=True)
class SentBack(Event):
    task: TaskRef
    reason: str


@dataclass(frozen=True)
class Steered(Event):
    text: str
    from_file: bool = False
    task: TaskRef | None = field(default=None, metadata={"only_if_set": True})  # None: any task


@dataclass(frozen=True)
class StopRequested(Event):
    now: bool  # otherwise after this iteration


@dataclass(frozen=True)
class StopCancelled(Event):
    """A request to stop after this iteration was taken back."""


@dataclass(frozen=True)
class RunEnded(Event):
    outcome: Outcome
    reason: str


@dataclass(frozen=True)
class Reviewed(Event):
    """A person has seen the last run's ending."""


@dataclass(frozen=True)
class Live(Event):
    """An event that is shown while it happens, and isn't stored."""


@dataclass(frozen=True)
class Activity(Live):
    iteration: int | None
    text: str


@dataclass(frozen=True)
class GateStarted(Live):
    iteration: int | None
    gate: str
    task: TaskRef | None = None  # whose own gate it is, when it runs on the tip


@dataclass(frozen=True)
class GateFinished(Live):
    iteration: int | None
    gate: GateSummary
    output: str  # its end
    again: bool = False  # the judge wanted another look
    task: TaskRef | None = None
    on_tip: bool = False  # and not on the iteration's candidate


@dataclass(frozen=True)
class Progress(Live):
    done: int
    total: int
