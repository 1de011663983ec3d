"""What the judge is given, the verdict that it returns, and when a task counts as done."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal

from ralph.core.proof import Proof
from ralph.core.results import GateResult, GateResults
from ralph.core.scheduling import RED_GATES
from ralph.core.settings import Gate, Settings
from ralph.core.task_record import TaskRecord
from ralph.core.tasks import Task
from ralph.judge.compare import is_green
from ralph.repo import Commits


@dataclass(frozen=True)
class JudgeInput:
    task: Task
    settings: Settings
    gates: tuple[Gate, ...]  # the loop's, and the task's check as a gate named CHECK
    check_was_red: bool  # before the task's first attempt; if not, the check is one more gate
    tip: GateResults
    candidate: GateResults  # its parent is the tip
    known_failures: Mapping[str, Collection[str]] = field(default_factory=dict)  # by gate
    flaky: Mapping[str, Collection[str]] = field(default_factory=dict)  # tests, by gate
    claimed: bool = False
    approved: bool = False  # by a person, so no reviewer is asked
    earlier_refutations: int = 0  # earlier verdicts on this task, in this run, that were `refuted`
    screenshots: Mapping[str, bytes] = field(default_factory=dict)  # before/… and after/…
    acceptance_tests: tuple[str, ...] = ()  # another agent's, which this work turns green
    untested_criteria: tuple[str, ...] = ()  # those that no acceptance test could show
    landings: tuple[tuple[str, str], ...] = ()  # the task's earlier ones, each a base and a commit
    backing: Proof | None = None  # what those have shown
    asked_for_test: bool = False  # an earlier verdict has

    def known(self, gate: Gate) -> Collection[str]:
        return self.known_failures.get(gate.name, ())

    @property
    def finishes(self) -> bool:
        """Whether the task is done if this work lands."""
        own = self.gates[len(self.settings.gates) :]
        passes = all(is_green(g, self.candidate.gates[g.name], self.known(g)) for g in own)
        return self.task != RED_GATES and passes and (self.claimed or self.closed_by_check)

    @property
    def closed_by_check(self) -> bool:
        return bool(self.task.check) and self.check_was_red


RunGates = Callable[[str, tuple[Gate, ...], str], GateResults]  # commit, gates, label for the logs
# Commit, gate, tests with their files, timeout and label. Returns None if there is no time left.
RunTests = Callable[[str, Gate, Mapping[str, str], float, str], GateResult | None]


@dataclass(frozen=True)
class JudgeTools:
    commits: Commits
    results: RunGates  # runs only what isn't cached
    rerun: RunGates  # always runs them, and what fails is tried again until that is believed
    # Takes a prompt, a commit and files to lay over it. Returns the final message, if any.
    ask_reviewer: Callable[[str, str, Mapping[str, bytes]], str | None] | None = None
    run_tests: RunTests = lambda *_: None
    is_stopped: Callable[[], bool] = lambda: False  # no agent may run now, so no reviewer either


@dataclass(frozen=True)
class Verdict:
    # "hold" waits for a person. "undecided" needs a reviewer's word that couldn't be had now.
    decision: Literal["land", "reject", "hold", "undecided"]
    reason: str  # one line, for a person and for later prompts
    feedback: str = ""  # what the repair is told; at most 8 KB, and nothing of hidden tests
    evidence: tuple[str, ...] = ()  # the progress shown, a line each
    test_edits: tuple[str, ...] = ()  # judging files whose edits the report should list
    way_out: str = ""  # ends the reason of a held candidate
    repair_tree: str | None = None  # the candidate with its tampering undone, if it had any
    refuted: bool = False  # the reviewer's findings stood; such verdicts are a task's rounds
    backing: Proof | None = None  # of the task, as far as this work and its landings show it
    asked_for_test: bool = False  # rejected only for want of proof


def proof_of_done(
    task: Task, record: TaskRecord, *, claimed: bool, landed: bool, check_passes: bool
) -> str | None:
    """Why the task counts as done, or None if it doesn't yet."""
    if task == RED_GATES or not check_passes:
        return None
    if task.check and record.check_was_red:
        return "its check turned green"
    return "claimed, and its work landed" if claimed and landed else None
