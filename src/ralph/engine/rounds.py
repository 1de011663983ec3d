"""`--watch` and `--every`: a run that works in rounds, and waits between them."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field

from ralph.core import events as e
from ralph.core.budget import ceiling_reached, task_ceiling_reached
from ralph.core.events import TaskRef
from ralph.core.scheduling import MAX_STALLS, STOPPED, with_done_tasks
from ralph.core.settings import Settings
from ralph.core.state import State
from ralph.core.tasks import Plan, Task, ready_tasks
from ralph.core.text import count, join_some, one_line, show_duration, show_moment
from ralph.engine.inputs import LoopInputs
from ralph.engine.mark_done import mark_done_tasks
from ralph.engine.run import Run
from ralph.engine.startup import ask_goal_anew, verify_landed
from ralph.errors import BadInput
from ralph.store.waiting import lending

Work = Callable[[Run], e.RunEnded]

_POLL_SECONDS = 0.5
_RETICK_SECONDS = 60


def check_rounds(inputs: LoopInputs) -> None:
    settings = inputs.settings
    if settings.watch and settings.every:
        raise BadInput(
            "--watch and --every don't go together: one starts on new tasks, the other by the "
            "clock. Give one, in the flags and loop.toml together."
        )
    if settings.watch and settings.goal and not settings.from_pr:
        raise BadInput(
            "--watch waits for new tasks, and a goal gets none. Name a plan with --tasks, "
            "or repeat the goal with --every."
        )
    if settings.every and settings.every >= settings.limits.time:
        raise BadInput(
            f"With --every {show_duration(settings.every)} no second round would start within the "
            f"time ceiling of {show_duration(settings.limits.time)}, which is for all rounds "
            "together. Raise it with --max-time."
        )


def in_rounds(
    run: Run,
    work: Work,
    notify: Callable[[e.RunEnded], object],
    while_waiting: Callable[[], object] = lambda: None,
) -> e.RunEnded:
    """Do the work once, or in rounds. `notify` gets each notable ending but the last."""
    if not _repeats(run.settings):
        return work(run)
    return _Rounds(run, work, notify, while_waiting, run.inputs.plan.branch).go()


def _repeats(settings: Settings) -> bool:
    return bool(settings.watch or settings.every)


@dataclass(frozen=True)
class RoundSnapshot:
    """The tasks and hints at the end of a round, kept to tell what has changed since."""

    tasks: frozenset[Task]
    parked: frozenset[str]  # keys
    hints: int
    passed_over: frozenset[Task]  # ready, and yet the round ended
    sync: e.SyncTaskAdded | None = None

    def answered(self, state: State) -> bool:
        """Whether a person has acted on a parked task, or has begun or given up a sync."""
        return not self.parked <= state.parked.keys() or state.sync != self.sync

    def still_parked(self, plan: Plan, settings: Settings, state: State) -> list[TaskRef]:
        """The tasks that stay parked, since they weren't edited and no hint was given."""
        spent = out_of_money(plan, settings, state)
        if len(state.hints) > self.hints:
            return spent
        edited = {task.key for task in plan.tasks if task not in self.tasks}
        edited |= {key for key, hints in state.task_hints.items() if hints}
        edited -= {ref.key for ref in spent}
        return [parked.task for key, parked in state.parked.items() if key not in edited]

    def new_tasks(self, plan: Plan, settings: Settings, state: State) -> set[Task]:
        """The tasks that a new round could start and the last round couldn't."""
        aside = {ref.key for ref in self.still_parked(plan, settings, state)}
        aside |= state.awaiting_person().keys()
        ready = set(ready_tasks(with_done_tasks(plan, state), settings.order, aside))
        return ready if len(state.hints) > self.hints else ready - self.passed_over


@dataclass
class _Rounds:
    run: Run
    work: Work
    notify: Callable[[e.RunEnded], object]
    while_waiting: Callable[[], object]
    wanted_branch: str | None  # as the plan had it at the start
    number: int = 0
    last: e.RunEnded | None = None
    began: float = field(default_factory=time.time)  # the last round that the clock started
    new_tasks: set[Task] = field(default_factory=set)  # what the round was started for
    due: float | None = None
    next_tick: float = 0.0

    def go(self) -> e.RunEnded:
        run = self.run
        run.record(e.Notice("The limits are for all rounds together, and the waits between."))
        while True:
            before = run.state.last_iteration, run.state.last_call
            hints = set(run.state.hints)
            # With no task at all, a red gate is nothing that anyone has asked to have fixed.
            ending = self.work(run) if run.inputs.plan.tasks else None
            idle = before == (run.state.last_iteration, run.state.last_call)
            snapshot = self._snapshot(idle, hints)
            if ending:
                if self._is_final(ending):
                    return ending
                self._end_round(ending, idle)
            with lending(run.loop, run.stop_requested):
                ending = self._wait_for_next_round(snapshot)
            if ending:
                return ending
            self._start_round(snapshot)

    def _is_final(self, ending: e.RunEnded) -> bool:
        if ending.outcome == "ceiling":  # it may be one task's own
            return bool(self._ceiling())
        return ending.outcome in ("stopped", "failed") or not _repeats(self.run.settings)

    def _ceiling(self) -> str | None:
        return ceiling_reached(self.run.settings.limits, self.run.state.run, self.run.now())

    def _snapshot(self, idle: bool, hints: set[str]) -> RoundSnapshot:
        """Take a snapshot in which an edit or a hint that no attempt has seen counts as new."""
        run, state = self.run, self.run.state
        plan = with_done_tasks(run.inputs.plan, state)
        ready = set(ready_tasks(plan, run.settings.order, state.parked))
        if state.run.stalls < MAX_STALLS:
            ready &= self.new_tasks if idle else set()
        tasks = (
            run.started_tasks.get(t.key, t) if t.key in state.parked else t for t in plan.tasks
        )
        old_hints = sum(hint in hints for hint in state.hints)
        return RoundSnapshot(
            frozenset(tasks), frozenset(state.parked), old_hints, frozenset(ready), state.sync
        )

    def _end_round(self, ending: e.RunEnded, idle: bool) -> None:
        run, is_news = self.run, not idle or ending != self.last
        self.number, self.last = self.number + 1, ending
        said = f"Round {self.number}: {ending.outcome}. {ending.reason}"
        run.record(e.Notice(said, warning=ending.outcome != "complete"))
        plan = run.inputs.plan
        if is_news and ending.outcome != "complete" and run.settings.watch:
            if plan.sequence and run.settings.order == "plan":
                hint = "The plan is a sequence, so new tasks wait behind that one. See --order any."
                run.record(e.Notice(hint))
        if is_news and not (run.stop_requested() or self._ceiling()):
            self.notify(ending)

    def _wait_for_next_round(self, snapshot: RoundSnapshot) -> e.RunEnded | None:
        """Wait until a round should start. Returns the run's ending if none will."""
        run, ended = self.run, time.time()
        self.new_tasks = set()
        while not run.stop_requested():
            every, limits = run.settings.every, run.settings.limits
            self.due = next_due(self.began, every, ended) if every else None
            if not _repeats(run.settings):
                return self.last or e.RunEnded("stopped", "It no longer waits for tasks.")
            if reason := self._ceiling():
                return self._ending("ceiling", reason)
            if self.due and run.state.run.seconds(self.due) >= limits.time:
                ceiling = f"the time ceiling of {show_duration(limits.time)} (--max-time)"
                return self._ending("ceiling", f"The next round would start after {ceiling}.")
            if self._round_should_start(snapshot):
                return None
            self._wait(snapshot)
        return self._ending("stopped", STOPPED.reason)

    def _ending(self, outcome: e.Outcome, reason: str) -> e.RunEnded:
        if last := self.last:
            reason += f" The last of {count(self.number, 'round')}: {last.outcome}. {last.reason}"
        return e.RunEnded(outcome, reason)

    def _is_due(self) -> bool:
        return self.due is not None and time.time() >= self.due

    def _round_should_start(self, snapshot: RoundSnapshot) -> bool:
        return bool(self.new_tasks) or self._is_due() or snapshot.answered(self.run.state)

    def _wait(self, snapshot: RoundSnapshot) -> None:
        run, settings = self.run, self.run.settings
        next_look, seen = 0.0, set[Task]()

        def over() -> bool:
            nonlocal next_look, seen
            if time.monotonic() >= next_look:
                self.while_waiting()
                began = time.monotonic()
                run.reload()
                self._tick()
                if settings.watch:
                    # Seen twice alike, so that a ticket isn't taken while it is being written.
                    before, seen = seen, snapshot.new_tasks(run.inputs.plan, settings, run.state)
                    self.new_tasks = seen if seen == before else set()
                took = min(time.monotonic() - began, 1)  # a large plan is read less often
                next_look = time.monotonic() + max(_POLL_SECONDS, 20 * took)
            # A pause for a broken file takes this wait's place in the status.
            return (
                self._round_should_start(snapshot)
                or run.settings != settings
                or not run.state.run.waiting
            )

        reason = f"Watching {one_line(run.inputs.plan_name or '')} for new tasks"
        if settings.from_pr:
            also = "" if settings.goal else f", and {one_line(run.inputs.plan_name or '')}"
            reason = f"Watching the pull request{also}"
        if self.due:
            clock = show_moment(self.due)
            reason = f"Waiting for the next round, at {clock}"
        if asking := [parked.task.id for parked in run.state.awaiting_person().values()]:
            reason += f", and for a person on {one_line(join_some(asking))}"
        run.wait(reason, over, self.due)

    def _tick(self) -> None:
        """Mark finished tasks. After a failure, wait a minute, since each try logs a warning."""
        if time.monotonic() >= self.next_tick:
            mark_done_tasks(self.run)
            if any(task.key in self.run.state.unticked for task in self.run.inputs.plan.tasks):
                self.next_tick = time.monotonic() + _RETICK_SECONDS

    def _start_round(self, snapshot: RoundSnapshot) -> None:
        run, name = self.run, self.run.branch.name
        run.reload()
        scheduled = self._is_due()
        stay = out_of_money if scheduled else snapshot.still_parked
        parked = tuple(stay(run.inputs.plan, run.settings, run.state))
        run.reopen_branch(self.wanted_branch)
        run.record(
            e.RoundStarted(run.branch.tip(), parked),
            *(e.Notice(text, True) for text in run.branch.warnings if run.branch.name != name),
        )
        verify_landed(run)
        if scheduled:
            ask_goal_anew(run)
            self.began = time.time()
            run.gate_cache.trim(0)  # what a gate depends on outside the tree may have changed


def next_due(began: float, every: float, now: float) -> float:
    """The first scheduled time after `now`. Times that passed during a round are skipped."""
    return began + every * (max(now - began, 0) // every + 1)


def out_of_money(plan: Plan, settings: Settings, state: State) -> list[TaskRef]:
    """The parked tasks that reached their own cost ceiling, which covers all rounds."""
    parked = (task for task in plan.tasks if task.key in state.parked)
    return [TaskRef.to(t) for t in parked if task_ceiling_reached(settings.limits, state.run, t)]
