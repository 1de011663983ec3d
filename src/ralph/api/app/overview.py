"""Every loop at a glance, kept current cheaply: a loop is read again only when its files change."""

import os
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from ralph.api.app.app_wording import in_app_words
from ralph.api.app.loop_files import LoopFiles, NotFound
from ralph.api.doctor import Diagnosis
from ralph.api.find_loop import repository_root
from ralph.api.planning.saved_plans import last_request, saved_plans
from ralph.api.report.records import Iteration
from ralph.api.standing import Standing
from ralph.api.status import Status, TaskRow, status_of
from ralph.core import events as e
from ralph.core.state import State
from ralph.core.tasks import TaskKind
from ralph.core.text import show_task
from ralph.core.underway import Underway
from ralph.errors import CannotWork, RalphError
from ralph.store.journal import Journal
from ralph.store.loops import Loop, known_loops, loops_in
from ralph.store.places import user_settings_file

_CLOCK_SLACK_NS = 20_000_000  # files are stamped from a coarse clock
_AGENTS_WORDS = ("question", "blocked")  # what a task is parked for, when its reason is quoted
_FRESH_SECONDS = 0.2  # several windows that ask at once share one look


_Stamp = tuple[int, int, int] | None


@dataclass(frozen=True)
class WaitingTask:
    """A task that can't go on without a person."""

    task: e.TaskRef
    parked_for: e.ParkedFor
    reason: str
    kind: TaskKind
    candidate: str | None  # the commit that waits for approval
    can_reply: bool = True  # otherwise the plan set it aside, and no agent waits for a reply
    for_person: bool = False


@dataclass(frozen=True)
class LoopSummary:
    id: str
    loop: str
    repository: str
    status: Literal["idle", "running", "needs-review"]
    outcome: e.Outcome | None
    standing: Standing  # now: the outcome, unless the loop has changed since
    reason: str | None
    stopping: bool
    proposal_waits: bool
    problem: str | None
    done: int
    total: int
    doing: str | None  # the first task under way
    jobs: int  # of the last run
    underway: list[Underway]
    cost_usd: float | None  # of the last run
    cost_is_partial: bool
    total_cost_usd: float | None  # of all runs, and of planning
    run_iterations: int
    cost_limit_usd: float | None
    active_at: float | None  # when a running loop last showed a sign of life
    again: str | None  # the last run's command, if it had flags
    needs: list[WaitingTask]
    revision: str  # differs whenever the loop's status, tasks or timeline may


@dataclass(frozen=True)
class Counts:
    total: int
    running: int
    needs_review: int


def counts_of(loops: list[LoopSummary]) -> Counts:
    statuses = [loop.status for loop in loops]
    return Counts(len(loops), statuses.count("running"), statuses.count("needs-review"))


def alerts(before: list[LoopSummary], now: list[LoopSummary]) -> list[tuple[LoopSummary, str]]:
    """The loops that have come to need a person between two readings, each with a message."""
    earlier, found = {loop.id: loop for loop in before}, []
    for loop in now:
        if old := earlier.get(loop.id):
            if new := [need for need in loop.needs if need not in old.needs]:
                found.append((loop, f"{show_task(new[0].task.id, 'Task')}: {new[0].reason}"))
            elif loop.status == "needs-review" != old.status and loop.outcome != "stopped":
                found.append((loop, loop.reason or "The run has ended."))
    return found


class WatchedLoop:
    """One loop's state, read again whenever its files change."""

    def __init__(self, loop: Loop) -> None:
        self.loop = loop
        self.lock = threading.RLock()
        self.events: list[e.Event] = []
        self.findings: list[Diagnosis] = []  # of the last check of its set-up
        self._journal: Journal | None = None
        self._inode = 0
        self._head_log = loop.root / ".git/logs/HEAD"
        self._sources: list[Path] = []
        self._seen: object = None
        self.refresh()

    def refresh(self) -> "WatchedLoop":
        with self.lock:
            running = self.loop.running()
            if (running, _stamps(self._sources)) != self._seen:
                self._read(running)
        return self

    def _read(self, running: bool) -> None:
        # Stamps are taken first, so that a write during the reading is noticed at the next look.
        loop, seen = self.loop, (running, _stamps(self._sources))
        began = time.time_ns() - _CLOCK_SLACK_NS
        try:
            self.state = self._catch_up()
            self.status: Status = status_of(loop, self.state)
        except (RalphError, OSError) as problem:  # its files can still be shown, and fixed
            self._journal, self.state, self.events = None, State(), []
            self.status = replace(status_of(loop, self.state), problem=str(problem))
        self.files = LoopFiles(loop, self.state)
        self._put_in_app_words()
        last = saved_plans(loop)[-1:]
        self._proposal_waits = any(not saved.accepted for saved in last)
        last += filter(None, [last_request(loop)])
        # The example only holds the place of the tasks that the planner was asked for.
        self.unplanned = self.files.plan_is_example and any(not one.accepted for one in last)
        self.iterations: list[Iteration] | None = None  # worked out when first asked for
        sources = [loop.journal_file, loop.folder, user_settings_file(), *self.files.roles]
        sources += [loop.history / "plans", *(saved.folder for saved in last)]
        sources += [self.files.plan] if self.files.plan else []
        sources += [loop.root] if self.status.problem else []  # a plan may turn up there
        if sources != self._sources:
            # The new ones have no stamp from before the reading, so a recent write is in doubt.
            self._sources, seen = sources, (running, _stamps(sources))
            if any(stamp and stamp[1] > began for stamp in seen[1]):
                return
        self._seen = seen

    def _put_in_app_words(self) -> None:
        reason, problem = self.status.reason, self.status.problem
        asked = [row.reason or "" for row in self.status.tasks if row.parked_for in _AGENTS_WORDS]
        self._reason = reason and in_app_words(reason, quoted=asked)
        # An empty plan is no fault here: Tasks offers to fill it.
        self._problem = None if self.files.plan_is_empty else problem and in_app_words(problem)

    def _catch_up(self) -> State:
        file = self.loop.journal_file
        inode = file.stat().st_ino if file.exists() else 0
        if self._journal and inode == self._inode:
            with suppress(CannotWork):  # it was cut short, and is read from its start
                return self._journal.catch_up()
        events: list[e.Event] = []
        self.events, self._inode = events, inode
        self._journal = Journal(self.loop, lambda event, _: events.append(event))
        return self._journal.state

    def summary(self) -> LoopSummary:
        with self.lock:
            status, run, start = self.status, self.status.run, self.state.run.start
            tasks = [task for task in status.tasks if task.status != "skipped"]
            tasks = [] if self.unplanned else tasks
            unfinished = {task.id for task in tasks if task.status != "done"}
            doing = next((task for task in tasks if task.status == "running"), None)
            return LoopSummary(
                id=status.id,
                loop=status.loop,
                repository=status.repository,
                status=status.status,
                outcome=status.outcome,
                standing=status.standing,
                reason=self._reason,
                stopping=status.stopping,
                proposal_waits=self._proposal_waits,
                problem=self._problem,
                done=sum(task.status == "done" for task in tasks),
                total=len(tasks),
                doing=f"{doing.id} {doing.title}" if doing else None,
                jobs=run.jobs if run else 1,
                underway=status.underway,
                cost_usd=run.cost_usd if run else None,
                cost_is_partial=bool(run and run.cost_is_partial),
                total_cost_usd=status.cost_usd,
                run_iterations=run.iterations if run else 0,
                cost_limit_usd=run.limits.get("cost_usd") if run else None,
                active_at=self._active_at() if status.status == "running" else None,
                again=start.command if start and start.flags else None,
                needs=[
                    self._need(task, task.parked_for)
                    for task in tasks
                    if task.parked_for in ("question", "approval", "blocked")
                    and (task.status != "open" or unfinished.isdisjoint(task.depends_on))
                ],
                # The log of HEAD, because a merge by hand changes what is left to merge.
                revision=f"{hash((self._seen, _stamp(self._head_log))):x}",
            )

    def _need(self, task: TaskRow, why: e.ParkedFor) -> WaitingTask:
        ref = task.ref
        held = self.candidate_of(ref) if why == "approval" else None
        reason = task.reason or ""
        reason = reason if why in _AGENTS_WORDS else in_app_words(reason)
        return WaitingTask(
            ref, why, reason, task.kind, held, task.status == "parked", task.for_person
        )

    def candidate_of(self, task: e.TaskRef) -> str | None:
        record = self.state.records.get(task.key)
        return record.draft.commit if record and record.draft else None

    def _active_at(self) -> float:
        start = self.state.run.start
        try:
            return self.loop.log_file(start.run if start else 0).stat().st_mtime
        except OSError:
            return self.state.run.last_at


class Overview:
    """The loops of the repository at `start`, and of every repository that has a known loop."""

    def __init__(self, start: Path) -> None:
        self.root = repository_root(start)
        self._roots = {self.root} if self.root else set()
        self._watched: dict[str, WatchedLoop] = {}
        self._lock = threading.Lock()
        self._summaries: list[LoopSummary] = []
        self._looked_at = 0.0

    def loops(self, fresh: bool = False) -> list[LoopSummary]:
        with self._lock:
            if fresh or time.monotonic() - self._looked_at > _FRESH_SECONDS:
                self._roots |= {loop.root for loop in known_loops()}
                watched = {}
                for loop in (loop for root in sorted(self._roots) for loop in loops_in(root)):
                    with suppress(OSError, RalphError):  # it went just now, or is another user's
                        id = loop.id
                        watched[id] = (self._watched.get(id) or WatchedLoop(loop)).refresh()
                self._watched = watched
                self._summaries = [one.summary() for one in watched.values()]
                self._looked_at = time.monotonic()
            return self._summaries

    def watched(self, id: str) -> WatchedLoop:
        if id not in self._watched:
            self.loops(fresh=True)
        if not (one := self._watched.get(id)) or not one.loop.exists():
            raise NotFound("There is no such loop. It may have been renamed or deleted.")
        return one.refresh()


def _stamps(paths: list[Path]) -> tuple[_Stamp, ...]:
    return tuple(map(_stamp, paths))


def _stamp(path: Path) -> _Stamp:
    try:
        status = os.stat(path)
    except OSError:
        return None
    return status.st_ino, status.st_ctime_ns, status.st_size
