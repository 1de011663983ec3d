"""What the state holds about the latest run. `state.py` fills it in."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from ralph.core import events as e
from ralph.core.reply import Spend, Usage
from ralph.core.task_record import LandedCommit


@dataclass
class Streak:
    """A task's unsuccessful attempts in this run since its last landing."""

    dry: int = 0
    idle: int = 0
    rejected: int = 0
    refuted: int = 0


@dataclass
class RunState:
    start: e.RunStarted | None = None
    first_tip: str = ""
    ending: e.RunEnded | None = None
    changed_since_ending: bool = False  # a person has acted on a task
    limits: dict[str, float | None] = field(default_factory=dict)
    earlier_seconds: float = 0.0  # before it died and was continued
    jumped: float = 0.0  # by which the clock has been set forward since its last start
    last_at: float = 0.0
    iterations: int = 0
    landings: list[LandedCommit] = field(default_factory=list)
    spend: Spend = field(default_factory=Spend)
    task_spend: defaultdict[str, Spend] = field(default_factory=lambda: defaultdict(Spend))
    step: Usage | None = None  # the most that an agent has reported at one time
    usual: Usage = field(default_factory=Usage)  # what the last whole attempt used
    attempts: Counter[str] = field(default_factory=Counter)  # by task
    streaks: defaultdict[str, Streak] = field(default_factory=lambda: defaultdict(Streak))
    seen: set[str] = field(default_factory=set)
    done: set[str] = field(default_factory=set)
    stalls: int = 0  # tasks parked as stalled since the last landing
    failures: list[str] = field(default_factory=list)  # the agent's, in a row
    limited: dict[str, float] = field(default_factory=dict)  # until when, by agent
    refused: set[str] = field(default_factory=set)
    waiting: e.Waiting | None = None
    stop: e.StopRequested | None = None

    def seconds(self, now: float) -> float:
        since = now - self.jumped - self.start.at if self.start else 0
        return self.earlier_seconds + max(since, 0)

    def follow_clock(self, jump: float) -> None:
        self.jumped += jump
        self.last_at += jump
        if self.waiting and self.waiting.until:
            self.waiting = replace(self.waiting, until=self.waiting.until + jump)
        # A limit that is tried too early is only met again, so no wait grows.
        for agent in self.limited:
            self.limited[agent] += min(jump, 0)
