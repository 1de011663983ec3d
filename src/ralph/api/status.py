"""How a loop stands, and what a person would do next."""

import shlex
import time
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ralph import plans
from ralph.api.behind import Behind, behind
from ralph.api.find_loop import name_in_commands, repository_root
from ralph.api.history import branch_of, last_flags
from ralph.api.lessons.lesson_file import waiting_lessons
from ralph.api.standing import Standing, standing_of
from ralph.api.task_graph import Graph, graph_of
from ralph.config import read_settings
from ralph.core import events as e
from ralph.core.proof import ProofLevel
from ralph.core.proof_words import count_levels, level_of
from ralph.core.scheduling import RED_GATES, parked_tasks, with_done_tasks
from ralph.core.settings import Settings
from ralph.core.state import State
from ralph.core.syncing import SYNC, sync_task
from ralph.core.tasks import Order, Plan, Task, TaskKind, TaskStatus, ready_tasks
from ralph.core.text import show_task
from ralph.core.underway import Underway, underway_in
from ralph.engine.inputs import plan_source
from ralph.errors import BadInput
from ralph.plans.identity import identify
from ralph.plans.reading import split_part
from ralph.plans.source import PlanSource
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.trackers.address import is_address
from ralph.trackers.issue_list import issues_at


@dataclass(frozen=True)
class TaskRow:
    id: str
    title: str
    status: TaskStatus | Literal["running", "parked"]
    depends_on: list[str]
    check: str | None
    parked_for: e.ParkedFor | None
    reason: str | None
    kind: TaskKind
    for_person: bool
    gates: list[str]  # these three are its own, beside the loop's
    max_attempts: int | None
    max_cost_usd: float | None
    uid: str = ""  # as in TaskRef
    proof_level: ProofLevel | None = None  # None: not done by the runner, or not recorded

    @property
    def ref(self) -> e.TaskRef:
        return e.TaskRef(self.id, self.title, self.uid)


@dataclass(frozen=True)
class TaskList:
    format: str
    next: str | None
    starting: list[str]  # `next`, and those that further jobs would take beside it
    tasks: list[TaskRow]
    doubts: list[str]  # what may have been misread
    criteria: list[str]  # for the whole


@dataclass(frozen=True)
class TaskGraph(TaskList):
    graph: Graph


@dataclass(frozen=True)
class NextStep:
    command: str
    why: str


@dataclass(frozen=True)
class LastRun:
    number: int
    started_at: float
    seconds: float
    iterations: int
    cost_usd: float | None
    cost_is_partial: bool  # some calls had no price, so the true cost is higher
    tokens: int | None
    limits: dict[str, float | None]
    jobs: int
    landed: list[str]  # commits
    refused_hosts: list[str]


@dataclass(frozen=True)
class Status:
    loop: str
    id: str
    repository: str
    status: Literal["idle", "running", "needs-review"]
    outcome: e.Outcome | None  # of the last run; None if it has no ending
    standing: Standing  # now: the outcome, unless the loop has changed since
    reason: str | None  # for `standing`
    stopping: bool  # it runs, and was asked to stop
    branch: str
    behind: Behind | None  # the branch that it started from, while there is work to take or to do
    iterations: int  # these three over all runs
    cost_usd: float | None
    tokens: int | None
    run: LastRun | None
    underway: list[Underway]
    tasks: list[TaskRow]
    done_summary: str  # "8 tasks done: 7 tested, 1 reviewed"; empty if none has a level
    problem: str | None  # why the plan or the settings can't be read
    next: list[NextStep]


def plan_of(loop: Loop, state: State) -> tuple[Plan, PlanSource]:
    """The last run's plan if a flag named one that still exists, or else the loop's own."""
    source = plan_source(loop, _last_settings(loop, state))
    return with_done_tasks(identify(source.read(), state), state), source


def with_own_tasks(plan: Plan, state: State) -> list[Task]:
    """The plan's tasks, and those of the runner's own that a person may have to deal with."""
    record = state.records.get(RED_GATES.key)
    fixes_gates = RED_GATES.key in state.parked or (record and record.needs_verdict)
    return [*filter(None, [sync_task(state)]), *plan.tasks, *([RED_GATES] if fixes_gates else [])]


def _last_settings(loop: Loop, state: State) -> Settings:
    last = last_flags(loop, state)
    flags = {
        key: last[key]
        for key in ("tasks", "goal", "order", "jobs", "watch", "every")
        if key in last
    }
    return read_settings(loop, flags)[0]


def tasks_in(where: str | Path, jobs: int | None = None, graph: bool = False) -> TaskList:
    """The tasks in a file or folder, or at a tracker's address, apart from any loop."""
    if is_address(where):
        plan = issues_at(str(where))
    else:
        path = Path(where).resolve()
        file = split_part(path)[0]
        root = repository_root(file if file.is_dir() else file.parent) if file.exists() else None
        plan = plans.load(path, root)
    return _list(plan, "plan", State(), False, jobs or 1, graph)


def tasks_of(loop: Loop, jobs: int | None = None, graph: bool = False) -> TaskList:
    """List the loop's tasks. A tracker is asked, unless a run keeps the saved list fresh."""
    state, running = Journal(loop).state, loop.running()
    settings = _last_settings(loop, state)
    with closing(plan_source(loop, settings)) as source:
        plan = with_done_tasks(identify(source.read(online=not running), state), state)
    return _list(plan, settings.order, state, running, jobs or settings.jobs, graph)


def _list(
    plan: Plan, order: Order, state: State, running: bool, jobs: int, graph: bool
) -> TaskList:
    aside = set(state.parked if running else state.awaiting_person())
    busy = {start.task.key for start in state.underway.values()} if running and jobs > 1 else set()
    ready = [task.id for task in ready_tasks(plan, order, aside | busy, jobs)]
    if sync := sync_task(state):  # it goes first and alone
        ready = [] if sync.key in aside | busy else [sync.id]
    listed = plan.format, next(iter(ready), None), ready[: max(jobs - len(busy), 1)]
    more = _rows(plan, state, running), list(plan.doubts), list(plan.criteria)
    return TaskGraph(*listed, *more, graph_of(plan, order)) if graph else TaskList(*listed, *more)


def status_of(loop: Loop, state: State | None = None) -> Status:
    running = loop.running()
    state = state or Journal(loop).state
    run = state.run
    running = running and not run.ending
    plan, problem, lag = None, None, None
    order: Order = "plan"
    branch, unmerged = run.start.job.branch if run.start else f"ralph/{loop.name}", False
    try:
        if run.start and not running:
            found = branch_of(loop, state)
            branch, unmerged = found.name, found.unmerged()
        plan, order = plan_of(loop, state)[0], _last_settings(loop, state).order
        to_do = any(task.status == "open" for task in plan.tasks)
        if run.waiting if running else unmerged or to_do:
            lag = behind(loop, state)
    except BadInput as fault:
        problem = str(fault)
    tasks = _rows(plan, state, running) if plan else []
    standing, reason = standing_of(state, plan, order, running)
    return Status(
        loop=loop.name,
        id=loop.id,
        repository=str(loop.root),
        status="running" if running else "idle" if state.reviewed else "needs-review",
        outcome=run.ending.outcome if run.ending else None,
        standing=standing,
        reason=reason,
        stopping=running and run.stop is not None,
        branch=branch,
        behind=lag,
        iterations=state.last_iteration,
        cost_usd=state.spend.cost_usd,
        tokens=state.spend.tokens,
        run=_last_run(state, running),
        underway=underway_in(state) if running else [],
        tasks=tasks,
        done_summary=count_levels(task.proof_level for task in tasks if task.status == "done"),
        problem=problem,
        next=[*_sync_step(loop, state, lag), *_next_steps(loop, state, tasks, running, unmerged)],
    )


def _rows(plan: Plan, state: State, running: bool) -> list[TaskRow]:
    tasks = with_own_tasks(plan, state)
    parked = {obstacle.task.key: obstacle for obstacle in parked_tasks(tasks, state)}
    underway = {start.task.key for start in state.underway.values()} if running else set()
    rows = []
    for task in tasks:
        why = parked.get(task.key)
        aside = why and task.key in state.parked
        row = TaskRow(
            id=task.id,
            title=task.title,
            status="running" if task.key in underway else "parked" if aside else task.status,
            depends_on=list(task.depends_on),
            check=task.check,
            parked_for=why.why if why else None,
            reason=why.reason if why else None,
            kind=task.kind,
            for_person=task.for_person,
            gates=list(task.gates),
            max_attempts=task.max_attempts,
            max_cost_usd=task.max_cost_usd,
            uid=e.TaskRef.to(task).uid,
            proof_level=level_of(task, state),
        )
        rows.append(row)
    return rows


def _last_run(state: State, running: bool) -> LastRun | None:
    run = state.run
    if not run.start:
        return None
    return LastRun(
        number=run.start.run,
        started_at=run.start.at,
        seconds=round(run.seconds(time.time() if running else run.last_at), 1),
        iterations=run.iterations,
        cost_usd=run.spend.cost_usd,
        cost_is_partial=bool(run.spend.unpriced and run.spend.known_cost_usd),
        tokens=run.spend.tokens,
        limits=run.limits,
        jobs=run.start.job.jobs,
        landed=[landing.commit for landing in run.landings if landing.commit],
        refused_hosts=sorted(run.refused),
    )


def _sync_step(loop: Loop, state: State, lag: Behind | None) -> list[NextStep]:
    if not lag or state.sync:
        return []
    return [NextStep(f"ralph sync{name_in_commands(loop)}", f"take in what is new on {lag.target}")]


def _next_steps(
    loop: Loop, state: State, tasks: list[TaskRow], running: bool, unmerged: bool
) -> list[NextStep]:
    name = name_in_commands(loop)
    steps = []
    for task in [task for task in tasks if task.parked_for][:5]:
        id, named = shlex.quote(task.id), show_task(task.id)
        if task.parked_for == "question":
            steps.append(NextStep(f'ralph answer{name} --task {id} "…"', "answer its question"))
        elif task.parked_for == "approval":
            steps.append(NextStep(f"ralph approve{name} --task {id}", "see its work and decide"))
        elif task.kind != "work" and task.status == "parked":
            steps.append(NextStep(f"ralph logs{name}", f"see why {named} fails, and fix that"))
            steps.append(NextStep(f"ralph task done{name} {id}", "or pass it on your word"))
        elif task.parked_for == "blocked" and task.status == "open":
            steps.append(NextStep(f"ralph task done{name} {id}", "once you have done it"))
        elif task.parked_for in ("stalled", "ceiling") and not running:
            steps.append(NextStep(f'ralph steer{name} --task {id} "…"', f"give {named} a hint"))
            plan = state.run.start and state.run.start.job.plan
            if plan and not is_address(plan) and task.id not in (RED_GATES.id, SYNC):
                steps.append(NextStep(f"ralph plan{name} --split {id}", "or cut it up"))
    if waiting_lessons(loop):
        steps.append(NextStep(f"ralph approve{name} --lessons", "see the lessons and decide"))
    start, ending = state.run.start, state.run.ending
    if running and state.run.stop and not state.run.stop.now:
        steps.append(NextStep(f"ralph stop{name} --cancel", "go on after this iteration"))
    if running:
        return [*steps, NextStep(f"ralph logs -f{name}", "follow it")]
    if not start:
        return [NextStep(f"ralph run{name}", "start it")]
    if (
        not ending
        or ending.outcome != "complete"
        or any(t.status in ("open", "blocked") for t in tasks)
    ):
        renamed = start.job.loop != loop.name
        steps.append(NextStep(f"ralph run{name}" if renamed else start.command, "go on"))
    elif unmerged:
        steps.append(NextStep(f"ralph diff{name}", "read the work"))
        steps.append(NextStep(f"ralph merge{name}", "take it"))
    return [*steps, NextStep(f"ralph report{name}", "see the evidence")]
