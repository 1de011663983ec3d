"""A loop's state, built by applying its events in order."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field, replace

from ralph.core import events as e
from ralph.core.proof import Proof
from ralph.core.reply import Spend, Usage
from ralph.core.run_state import RunState, Streak
from ralph.core.task_record import Draft, LandedCommit, PendingRevision, TaskRecord

__all__ = ["Draft", "RunState", "State", "Streak", "TaskRecord"]  # released under this module

MAX_REPAIRS = 2
_GIVE_HISTORY = e.IterationStarted, e.CheckTried, e.TaskDone, e.TaskParked, e.TaskReopened


def _written_by_live_runner(event: e.Event) -> bool:
    """Whether only a live runner writes the event. Other commands add to a journal too."""
    if isinstance(event, e.IterationEnded):
        return not event.late
    return isinstance(event, (e.RunStarted, e.RunEnded, e.Waiting, e.Proposed))


@dataclass
class State:
    run: RunState = field(default_factory=RunState)
    reviewed: bool = True
    last_iteration: int = 0
    last_call: int = 0
    spend: Spend = field(default_factory=Spend)
    records: defaultdict[str, TaskRecord] = field(default_factory=lambda: defaultdict(TaskRecord))
    parked: dict[str, e.TaskParked] = field(default_factory=dict)
    unticked: dict[str, e.TaskRef] = field(default_factory=dict)
    underway: dict[int, e.IterationStarted] = field(default_factory=dict)
    landings_begun: dict[int, e.Landing] = field(default_factory=dict)  # and not recorded in full
    calls: dict[int, tuple[e.AgentStarted, Usage]] = field(default_factory=dict)
    done: set[str] = field(default_factory=set)  # keys; all that says so of a goal
    proofs: dict[str, Proof] = field(default_factory=dict)  # of done tasks that have one, by key
    landed: dict[e.TaskRef, str] = field(default_factory=dict)  # each one's last commit, in order
    known_failures: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by gate
    flaky: dict[str, dict[str, tuple[int, int]]] = field(default_factory=dict)  # see Flaked
    varying_ids: dict[str, tuple[e.IdsVary, ...]] = field(default_factory=dict)  # by gate
    found_gates: e.GatesFound = field(default_factory=lambda: e.GatesFound({}))
    seen: dict[str, e.SeenTask] = field(default_factory=dict)  # each task with a history, by key
    seen_plan: str = ""  # see TasksSeen
    ticked_at: float = 0.0  # when a task was last ticked
    hints: list[str] = field(default_factory=list)  # for whichever task is next
    task_hints: dict[str, list[str]] = field(default_factory=dict)  # for one task alone, by key
    task_hints_given: dict[int, int] = field(default_factory=dict)  # by iteration under way
    revisions: dict[str, list[PendingRevision]] = field(default_factory=dict)  # by task
    revised: dict[str, list[e.RevisionAsked]] = field(default_factory=dict)  # the latest made
    # What was taken from the pull request, by source: the commit that dealt with it, or "".
    from_pull_request: dict[str, str] = field(default_factory=dict)
    closing_review: e.ClosingReviewed | None = None
    sync: e.SyncTaskAdded | None = None  # until that merge lands
    steering_file: str = ""  # its text when it was last taken
    # Attempts by the task's complexity, the agent, the model, and whether they missed.
    scores: Counter[tuple[str | None, str | None, str | None, bool]] = field(
        default_factory=Counter
    )

    def awaiting_person(self) -> dict[str, e.TaskParked]:
        """The parked tasks that a new run doesn't try again."""
        waits = ("question", "approval")
        return {key: parked for key, parked in self.parked.items() if parked.why in waits}

    def hints_for(self, key: str) -> list[str]:
        return [*self.task_hints.get(key, ()), *self.hints]

    def apply(self, event: e.Event) -> None:
        self._apply_to_run(event)
        self._apply_to_gates(event)
        self._apply_to_work(event)
        self._apply_to_task(event)
        self._apply_from_person(event)
        self._apply_to_revisions(event)
        self._apply_to_sync(event)

    def _apply_to_run(self, event: e.Event) -> None:
        match event:
            case e.RunStarted():
                if event.continued:
                    self.run.earlier_seconds = self.run.seconds(self.run.last_at)
                    self.run.stop, self.run.waiting = None, None
                    self.run.ending, self.run.jumped = None, 0.0
                else:
                    self.run = RunState(first_tip=event.job.tip)
                    self.parked = self.awaiting_person()
                self.run.start, self.run.limits = event, event.job.limits
                self.reviewed = False
                self.calls.clear()
            case e.RoundStarted():
                kept = {ref.key for ref in event.still_parked} | self.awaiting_person().keys()
                self.parked = {key: why for key, why in self.parked.items() if key in kept}
                self.run.first_tip, self.run.stalls, self.run.failures = event.tip, 0, []
                self.run.streaks.clear()
                self.run.seen.clear()
                self.run.attempts.clear()
            case e.ClockJumped():
                self.run.follow_clock(event.seconds)
            case e.LimitsChanged():
                self.run.limits = event.limits
            case e.Limited():
                self.run.limited[event.agent] = max(
                    event.until, self.run.limited.get(event.agent, 0)
                )
            case e.Waiting():
                self.run.waiting = event if event.reason else None
            case e.HostsRefused():
                self.run.refused.update(event.hosts)
            case e.RunEnded():
                self.run.ending, self.run.waiting = event, None
                self.run.changed_since_ending = False
            case e.Answered() | e.Approved() | e.SentBack() | e.TaskDone() | e.TaskReopened():
                self.run.changed_since_ending = True
            case e.RevisionAsked() | e.SyncTaskAdded() | e.SyncDropped():
                self.run.changed_since_ending = True
        if _written_by_live_runner(event):
            self.run.last_at = event.at

    def _apply_to_gates(self, event: e.Event) -> None:
        match event:
            case e.FailuresSetAside():
                self.known_failures |= event.tests
            case e.Flaked():
                counts = dict(self.flaky.get(event.gate, {}))
                for id, (failures, runs) in event.tests.items():
                    earlier = counts.get(id, (0, 0))
                    counts[id] = earlier[0] + failures, earlier[1] + runs
                self.flaky[event.gate] = counts
            case e.IdsVary():
                self.varying_ids[event.gate] = *self.varying_ids.get(event.gate, ()), event
            case e.GatesFound():
                self.found_gates = event

    def _apply_to_work(self, event: e.Event) -> None:
        match event:
            case e.IterationStarted():
                self._begin(event)
            case e.AgentStarted():
                self.last_call = event.call
                self.calls[event.call] = event, Usage()
                self._charge(event, Usage(), 1)
                if event.task and event.role in ("attempt", "acceptance"):
                    self.records[event.task.key].writing_tests = event.role == "acceptance"
                if event.role == "attempt" and (start := self.underway.get(event.iteration or 0)):
                    chosen = (event.agent, event.model) == (start.agent, start.model)
                    self.records[start.task.key].stood_in = not chosen
            case e.Spent() | e.AgentEnded() if event.call in self.calls:
                self._meter(event)
            case e.Proposed():
                self.records[event.task.key].replaced_tests.clear()
                draft = Draft(event.candidate, event.base, event.iteration, claimed=event.claimed)
                self.records[event.task.key].draft = replace(
                    draft, unjudged=True, task_text=event.task_text
                )
            case e.Landing():
                self.landings_begun[event.ending.iteration] = event
            case e.IterationEnded():
                self._end(event)

    def _apply_to_task(self, event: e.Event) -> None:
        if isinstance(event, _GIVE_HISTORY) and event.task.key not in self.seen:
            self.seen[event.task.key] = e.SeenTask(event.task)
        match event:
            case e.TasksSeen():
                self.seen_plan = event.plan
                self.seen |= {seen.task.key: seen for seen in event.tasks}
            case e.CheckTried():
                self.records[event.task.key].check = event
            case e.AcceptanceTests():
                record = self.records[event.task.key]
                record.replaced_tests.update(record.acceptance.files if record.acceptance else ())
                record.acceptance = event
            case e.ClosingReviewed():
                self.closing_review = event
            case e.Disputed():
                self.records[event.task.key].dispute = None if event.ruling else event
            case e.TaskDone():
                self._forget(event.task)
                self.task_hints.pop(event.task.key, None)
                self.done.add(event.task.key)
                if event.backing:
                    self.proofs[event.task.key] = event.backing
                self.run.done.add(event.task.key)
                self.run.stalls, self.run.failures = 0, []
                self.unticked[event.task.key] = event.task
            case e.Ticked():
                self.unticked.pop(event.task.key, None)
                self.ticked_at = event.at
            case e.TickLost():
                self.unticked[event.task.key] = event.task
            case e.TaskParked():
                self.parked[event.task.key] = event
                self.run.stalls += event.why == "stalled"
                self.records.get(event.task.key, TaskRecord()).note_parked(event)
            case e.TaskReopened():
                self._open(event.task)
                self.landed.pop(event.task, None)
                if event.reason:
                    self.records[event.task.key].reopened_because = event.reason

    def _apply_from_person(self, event: e.Event) -> None:
        match event:
            case e.Answered():
                asked = self.parked.pop(event.task.key, None)
                question = f"An earlier attempt said: {asked.reason}\n" if asked else ""
                record = self.records[event.task.key]
                record.answers.append(f"{question}Answer: {event.text}")
                if record.draft:  # the answer is for an attempt, not for another verdict
                    record.draft = replace(record.draft, unjudged=False)
                self.run.streaks.pop(event.task.key, None)
            case e.Approved() | e.SentBack() if draft := self.records[event.task.key].draft:
                self.parked.pop(event.task.key, None)
                record = self.records[event.task.key]
                if isinstance(event, e.Approved):
                    record.draft = replace(draft, approved=True)
                else:
                    record.draft = Draft(draft.commit, draft.base, draft.iteration)
                    record.answers.append(f"The last attempt was sent back: {event.reason}")
            case e.Steered(task=e.TaskRef() as task):
                self._steer_task(task, event.text)
            case e.Steered():
                self.hints.append(event.text)
                if event.from_file:
                    self.steering_file = event.text
            case e.StopRequested() if not (self.run.stop and self.run.stop.now):
                self.run.stop = event
            case e.StopCancelled() if self.run.stop and not self.run.stop.now:
                self.run.stop = None
            case e.Reviewed():
                self.reviewed = True

    def _steer_task(self, task: e.TaskRef, hint: str) -> None:
        """Keep the hint for the task, which gets new tries if it had stalled or was blocked."""
        self.seen.setdefault(task.key, e.SeenTask(task))
        self.task_hints.setdefault(task.key, []).append(hint)
        if (parked := self.parked.get(task.key)) and parked.why in ("stalled", "blocked"):
            del self.parked[task.key]
            self.run.streaks.pop(task.key, None)
            self.run.stalls = max(self.run.stalls - (parked.why == "stalled"), 0)
            self.run.changed_since_ending = True

    def _apply_to_revisions(self, event: e.Event) -> None:
        match event:
            case e.RevisionAsked() if event.source not in self.from_pull_request:
                self._revise(event)
            case e.IterationStarted() if event.agent:
                for revision in self.revisions.get(event.task.key, ()):
                    revision.missed = False
            case e.IterationEnded() if event.task.key in self.revisions:
                if any(revision.missed for revision in self.revisions[event.task.key]):
                    self._await_attempt(event.task)
            case e.TaskDone():
                for revision in self.revisions.pop(event.task.key, ()):
                    if revision.missed:
                        self._revise(revision.asked)
                    else:
                        self._note_revised(revision.asked)
            case e.TaskReopened() if event.revert:
                self.revisions.pop(event.task.key, None)
                self.revised.pop(event.task.key, None)

    def _revise(self, asked: e.RevisionAsked) -> None:
        busy = any(start.task == asked.task for start in self.underway.values())
        busy |= any(one.ending.task == asked.task for one in self.landings_begun.values())
        self.revisions.setdefault(asked.task.key, []).append(PendingRevision(asked, busy))
        if asked.source:
            self.from_pull_request[asked.source] = ""
        if asked.task.key in self.done:
            self._open(asked.task)
        self.parked.pop(asked.task.key, None)
        self.run.streaks.pop(asked.task.key, None)
        self._await_attempt(asked.task)

    def _note_revised(self, asked: e.RevisionAsked) -> None:
        """If nothing landed, it was needless or a person took it back."""
        if (commit := self.landed.get(asked.task)) and commit not in asked.landed:
            self.revised[asked.task.key] = [*self.revised.get(asked.task.key, [])[-4:], asked]
            if asked.source:
                self.from_pull_request[asked.source] = commit

    def _await_attempt(self, task: e.TaskRef) -> None:
        """Keep work from before a request for a change from finishing the task."""
        record = self.records[task.key]
        record.landings, record.backing = [], None
        if record.draft:
            record.draft = replace(record.draft, unjudged=False, approved=False)

    def _apply_to_sync(self, event: e.Event) -> None:
        match event:
            case e.SyncTaskAdded():
                if not self.sync:
                    self._open(event.task)
                self.sync = event
            case e.Synced() | e.SyncDropped() if self.sync:
                self._open(self.sync.task)
                self.sync = None
            case e.IterationEnded(result="landed") if self.sync and event.task == self.sync.task:
                self.sync = None

    def _meter(self, event: e.Spent | e.AgentEnded) -> None:
        call, before = self.calls.pop(event.call)
        self._charge(call, before, -1)
        self._charge(call, event.usage, 1)
        if isinstance(event, e.Spent):
            self.calls[event.call] = call, event.usage
        if call.iteration is None:
            return
        if not (isinstance(event, e.Spent) and event.late):
            self.run.last_at = event.at
        if isinstance(event, e.AgentEnded) and event.failure:
            if call.task and call.role == "attempt" and event.failure.kind == "crash":
                self.records[call.task.key].crash = event.failure.message
            return
        if call.role != "attempt" and self.run.step is None:
            return  # a reader's figure says nothing of what an attempt takes
        self.run.step = event.usage.minus(before).at_least(self.run.step or Usage())
        if isinstance(event, e.AgentEnded) and call.role == "attempt":
            self.run.usual = event.usage

    def _charge(self, call: e.AgentStarted, usage: Usage, times: int) -> None:
        self.spend = self.spend.plus(usage, times)
        if call.iteration is not None:
            self.run.spend = self.run.spend.plus(usage, times)
        if call.task:
            spends = self.run.task_spend
            spends[call.task.key] = spends[call.task.key].plus(usage, times)

    def _open(self, task: e.TaskRef) -> None:
        self._forget(task)
        self.done.discard(task.key)
        self.run.done.discard(task.key)
        self.unticked.pop(task.key, None)

    def _forget(self, task: e.TaskRef) -> None:
        begun = self.landings_begun.items()
        self.landings_begun = {n: landing for n, landing in begun if landing.ending.task != task}
        self.records.pop(task.key, None)
        self.proofs.pop(task.key, None)
        self.parked.pop(task.key, None)
        self.run.streaks.pop(task.key, None)

    def _begin(self, start: e.IterationStarted) -> None:
        self.last_iteration = start.iteration
        self.underway[start.iteration] = start
        self.run.last_at = start.at
        own = self.task_hints.get(start.task.key, [])
        given = sum(one == other for one, other in zip(own, start.steers, strict=False))
        self.task_hints_given[start.iteration] = given
        del own[:given], self.hints[: len(start.steers) - given]
        if start.agent:
            self.run.iterations += 1
            self.run.attempts[start.task.key] += 1
            self.run.done.discard(start.task.key)
            record = self.records[start.task.key]
            record.last_attempt, record.missed, record.dispute = start, False, None

    def _end(self, end: e.IterationEnded) -> None:
        start = self.underway.pop(end.iteration, None)
        record, streak = self.records[end.task.key], self.run.streaks[end.task.key]
        landing = self.landings_begun.get(end.iteration)
        if landing and not (end.result == "landed" and landing.proof):  # else TaskDone is to come
            del self.landings_begun[end.iteration]
        if end.fingerprint:
            self.run.seen.add(end.fingerprint)
        own = self.task_hints_given.pop(end.iteration, 0)
        if start and end.result in ("failed", "interrupted") and not end.commit:
            self.hints[:0] = start.steers[own:]
            if own:
                self.task_hints.setdefault(end.task.key, [])[:0] = start.steers[:own]
        # Files that a crashing agent leaves, such as its logs, don't show that it works.
        crash, record.crash = None if end.evidence else record.crash, None
        failure = end.reason if end.result == "failed" else crash
        self.run.failures = [*self.run.failures, failure] if failure else []
        if end.result == "interrupted" and end.draft and end.base:
            record.draft = Draft(end.draft, end.base, end.iteration)
        if end.tip_broke and record.draft:
            record.draft = replace(record.draft, tip_broke=True)
        if end.result in ("failed", "interrupted", "held") or (end.result == "dry" and end.asked):
            return  # none of these is a failed try

        record.tries.append(end)
        record.asked_for_test |= end.asked_for_test
        record.conflicts = end.conflicts
        if end.conflicts:  # losing a race says nothing of the agent or the task
            record.missed, record.draft = False, None
            if end.draft and end.base:
                record.draft = Draft(end.draft, end.base, end.iteration, rejected=True)
            return
        record.missed = end.result in ("rejected", "dry") and not record.stood_in
        if (attempt := record.last_attempt) and not record.stood_in:
            self.scores[attempt.complexity, attempt.agent, attempt.model, record.missed] += 1
        if end.result == "landed":
            record.landings.append(LandedCommit(end.task, end.base, end.commit))
            record.backing = end.backing
            self.landed.pop(end.task, None)
            self.landed[end.task] = end.commit or ""
            self.run.landings.append(LandedCommit(end.task, end.base, end.commit))
            self.run.stalls = 0
            del self.run.streaks[end.task.key]
        streak.dry = streak.dry + 1 if end.result == "dry" else 0
        streak.idle = streak.idle + 1 if end.idle else 0
        streak.rejected += end.result == "rejected"
        streak.refuted += end.refuted

        record.failed_repairs += bool(start and start.repair and not end.asked_for_test)
        if end.draft and end.base and record.failed_repairs < MAX_REPAIRS:
            record.draft = Draft(end.draft, end.base, end.iteration, rejected=True)
        else:
            record.draft, record.failed_repairs = None, 0
