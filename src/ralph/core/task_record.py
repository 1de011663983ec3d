"""What the state holds about one task. `state.py` fills it in."""

from collections import deque
from dataclasses import dataclass, field, replace

from ralph.core import events as e
from ralph.core.proof import Proof


@dataclass
class LandedCommit:
    """A landing in brief, since a run may have thousands."""

    task: e.TaskRef
    base: str | None
    commit: str | None


@dataclass(frozen=True)
class Draft:
    """Work on a task that hasn't landed."""

    commit: str
    base: str
    iteration: int
    rejected: bool = False
    unjudged: bool = False  # a whole candidate: it needs a verdict, not another attempt
    claimed: bool = False
    approved: bool = False
    task_text: str = ""  # see Proposed
    tip_broke: bool = False  # when it was last judged


@dataclass
class TaskRecord:
    """A task's history since it was last done or reopened, across runs."""

    landings: list[LandedCommit] = field(default_factory=list)
    backing: Proof | None = None  # what those have shown
    asked_for_test: bool = False
    check: e.CheckTried | None = None
    draft: Draft | None = None
    failed_repairs: int = 0
    tries: deque[e.IterationEnded] = field(default_factory=lambda: deque(maxlen=5))
    last_attempt: e.IterationStarted | None = None
    missed: bool = False  # that attempt was rejected or dry
    stood_in: bool = False  # a fallback finished it, so it says nothing of its model
    conflicts: tuple[str, ...] = ()  # of its last candidate
    answers: list[str] = field(default_factory=list)
    reopened_because: str = ""
    crash: str | None = None  # of its latest attempt
    acceptance: e.AcceptanceTests | None = None
    replaced_tests: set[str] = field(default_factory=set)  # their files, since its last candidate
    writing_tests: bool = False  # the last agent that was called for it
    dispute: e.Disputed | None = None  # of its latest attempt, until it is decided

    def note_parked(self, parked: e.TaskParked) -> None:
        """Keep what blocked the last try, since a hint for the next is likely to be about that."""
        if parked.why == "blocked" and self.tries and self.tries[-1].result == "dry":
            self.tries[-1] = replace(self.tries[-1], reason=f"it was blocked: {parked.reason}")

    @property
    def landed(self) -> bool:
        return bool(self.landings)

    @property
    def needs_verdict(self) -> bool:
        return self.draft is not None and self.draft.unjudged

    @property
    def check_was_red(self) -> bool:
        return self.check is not None and self.check.red


@dataclass
class PendingRevision:
    asked: e.RevisionAsked
    missed: bool  # it came during an iteration, which therefore can't finish the task
