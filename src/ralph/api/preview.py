"""What a run would do, without running or writing anything."""

import itertools
from dataclasses import dataclass, replace

from ralph.api import preflight
from ralph.api.history import commits_of
from ralph.api.running import check_job
from ralph.config import Layer
from ralph.core.events import RunSummary
from ralph.core.routing import choose_agent_model
from ralph.core.scheduling import with_done_tasks
from ralph.core.settings import Settings
from ralph.core.state import State
from ralph.core.syncing import sync_task
from ralph.core.tasks import Plan, Task, TaskKind, ready_tasks
from ralph.engine.inputs import read_inputs
from ralph.engine.landed_work import as_revised
from ralph.engine.prompt import hints_that_fit, write_prompt
from ralph.errors import CannotWork
from ralph.plans.identity import identify
from ralph.repo import Branch, Checkout
from ralph.store.journal import Journal
from ralph.store.loops import Loop


@dataclass(frozen=True)
class PlannedTask:
    id: str
    title: str
    agent: str | None  # None for a barrier or a verifier
    model: str | None
    why: str
    step: int  # tasks with one number start together
    kind: TaskKind
    gates: list[str]
    max_attempts: int | None
    max_cost_usd: float | None


@dataclass(frozen=True)
class Preview:
    job: RunSummary
    notices: list[str]
    tasks: list[PlannedTask]  # in order, as many as the iterations allow if each takes one
    prompt: str | None  # of the first


def preview(loop: Loop, flags: Layer) -> Preview:
    inputs, checkout = read_inputs(loop, flags), Checkout.find(loop.root)
    check_job(inputs)
    settings, state = inputs.settings, Journal(loop).state
    commits = commits_of(loop)
    branch = Branch.open(commits, loop.name, inputs.plan.branch, create=False)
    notices = preflight.start_notices(inputs, checkout)
    warnings = [*branch.warnings, *(notice.text for notice in notices)]
    try:
        preflight.check_parts(inputs, checkout)
    except CannotWork as problem:
        warnings.append(f"The run would refuse to start. {problem}")

    plan = inputs.plan if settings.goal else with_done_tasks(identify(inputs.plan, state), state)
    order = _in_order(plan, settings, state)
    prompt = None
    if first := next((task for _, task in order if task.kind == "work"), None):
        first, recent = as_revised(first, state, commits), commits.subjects(branch.tip(), 6)
        prompt = write_prompt(
            inputs, state, first, recent, hints_that_fit(state.hints_for(first.key))
        )
    return Preview(
        job=preflight.job_of(inputs, branch, settings.sandbox),
        notices=warnings,
        tasks=[_planned(step, task, settings, state) for step, task in order],
        prompt=prompt,
    )


def _in_order(plan: Plan, settings: Settings, state: State) -> list[tuple[int, Task]]:
    """Each task with its step, if every task takes one iteration and all are equally quick."""
    waiting, room = state.awaiting_person(), settings.limits.iterations
    order: list[tuple[int, Task]] = []
    if sync := sync_task(state):  # it goes first and alone
        if sync.key in waiting:
            return []
        order, room = [(1, sync)], room - 1
    for step in itertools.count(len(order) + 1):
        ready = ready_tasks(plan, settings.order, waiting, settings.jobs)
        # A barrier or a verifier takes no iteration, and no job.
        taken = [task for task in ready if task.kind != "work"] or ready[: min(settings.jobs, room)]
        if not taken:
            break
        room -= sum(task.kind == "work" for task in taken)
        order += [(step, task) for task in taken]
        ids = {task.id for task in taken}
        tasks = (replace(task, status="done") if task.id in ids else task for task in plan.tasks)
        plan = replace(plan, tasks=tuple(tasks))
    return order


def _planned(step: int, task: Task, settings: Settings, state: State) -> PlannedTask:
    choice = choose_agent_model(task, settings, state) if task.kind == "work" else None
    return PlannedTask(
        id=task.id,
        title=task.title,
        agent=choice.agent_model.agent if choice else None,
        model=choice.agent_model.model if choice else None,
        why=choice.why if choice else "",
        step=step,
        kind=task.kind,
        gates=list(task.gates),
        max_attempts=task.max_attempts,
        max_cost_usd=task.max_cost_usd,
    )
