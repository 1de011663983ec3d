"""Calling an agent on the run's budget: metered, with limits waited out or handed over."""

import math
import re
import time
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace

from ralph import agents, prompts
from ralph.core import events as e
from ralph.core.budget import (
    dollars_left,
    hard_ceiling_reached,
    must_pause_for_others,
    room_for_agent,
    task_ceiling_reached,
)
from ralph.core.reply import Failure, Reply
from ralph.core.routing import default_agent_model, ladder, parse_agent_model, show_agent_model
from ralph.core.settings import AgentModel, Settings
from ralph.core.tasks import NoTask, Task
from ralph.core.text import head, one_line, tail
from ralph.core.usage import Usage
from ralph.engine.run import Run
from ralph.errors import CannotWork, Stopped
from ralph.system.files import read_text
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks

_GO_ON = (
    "\nAn attempt at this task was cut off part-way. What it left is in your workspace, "
    "uncommitted: read `git status` and go on from there.\n"
)


def cut_short(run: Run, task: Task) -> str | None:
    """Why no agent may run on this task now."""
    if run.must_stop():
        return "Stopped on request." if run.state.run.stop else "Another job ended the run."
    limits, state = run.settings.limits, run.state.run
    return hard_ceiling_reached(limits, state, run.now()) or task_ceiling_reached(
        limits, state, task
    )


def call_agent(
    run: Run, request: AttemptRequest, role: e.Role, iteration: int, task: Task
) -> AttemptResult:
    """One that meets a limit or has to make room goes on from what it left, in one iteration."""
    files: dict[str, bytes] = {}
    setbacks: Counter[AgentModel] = Counter()  # in a row, with no work in between
    while (agent_model := _when_free(run, request.agent_model, task)) and (
        call := _when_there_is_room(run, agent_model, role, iteration, task)
    ):
        attempt = _call(run, replace(request, agent_model=agent_model), call, iteration, task)
        files |= attempt.files
        failure = attempt.reply.failure
        if failure and failure.kind in ("limit", "overload"):
            if attempt.tree not in (None, request.tree or run.commits.tree(request.commit)):
                del setbacks[agent_model]
            until = failure.retry_at(time.time(), setbacks[agent_model])
            run.record(e.Limited(_name(agent_model), until, one_line(failure.message)))
            setbacks[agent_model] += 1
        elif attempt.ended != "stopped" or cut_short(run, task):
            return replace(attempt, files=files)
        if attempt.tree and attempt.tree != run.commits.tree(request.commit):
            # The wait may take hours, and `git gc` spares only what a ref holds.
            kept = run.commits.commit(attempt.tree, [request.commit], f"Unfinished: {task.id}\n")
            run.commits.keep(run.loop.name, f"candidates/{iteration}", kept)
            request = replace(request, prompt=request.prompt.removesuffix(_GO_ON) + _GO_ON)
        request = replace(request, tree=attempt.tree or request.tree, files=request.files | files)
    return AttemptResult(Reply(), "stopped", 0.0, request.tree, files)


def raise_if_fatal(failure: Failure | None) -> None:
    if failure and failure.kind == "login":
        raise CannotWork(failure.message)
    if failure and failure.kind == "model":
        raise CannotWork(f"{failure.message}\nChoose another model with --model.")


def _name(agent_model: AgentModel) -> str:
    """With its model, since a limit or an overload is often one model's alone."""
    return show_agent_model(agent_model.agent, agent_model.model)


def _when_free(run: Run, first: AgentModel, task: Task) -> AgentModel | None:
    """The first choice unless it is limited, then a fallback; waits if all are."""
    if cut_short(run, task):
        return None
    agent_models = [first, *map(parse_agent_model, run.settings.fallback)]
    limited = run.state.run.limited

    def free() -> AgentModel | None:
        return next(
            (
                agent_model
                for agent_model in agent_models
                if limited.get(_name(agent_model), 0) <= run.now()
            ),
            None,
        )

    if not free():
        soonest = min(map(_name, agent_models), key=limited.__getitem__)
        reason, until = f"Waiting for {soonest}", limited[soonest]
        if run.state.run.seconds(until) >= run.settings.limits.time:
            run.record(e.Waiting(reason, until))  # left standing, this ends the run
            return None
        run.wait(reason, free, until)
    if (agent_model := free()) and agent_model != first:
        run.record(e.Notice(f"{_name(agent_model)} takes over from {_name(first)}."))
    return agent_model


def _when_there_is_room(
    run: Run, agent_model: AgentModel, role: e.Role, iteration: int, task: Task
) -> int | None:
    """The number of a call that has been recorded as started, unless the task is cut short."""
    while not cut_short(run, task):
        with run.journal.lock:
            if room_for_agent(run.settings.limits, run.state):
                call = run.state.last_call + 1
                ref = None if isinstance(task, NoTask) else e.TaskRef.to(task)
                run.record(
                    e.AgentStarted(call, role, agent_model.agent, agent_model.model, iteration, ref)
                )
                return call
        time.sleep(0.05)
    return None


def _call(
    run: Run, request: AttemptRequest, call: int, iteration: int, task: Task
) -> AttemptResult:
    agent_model, settings, made_room = request.agent_model, run.settings, False

    def should_stop() -> bool:
        nonlocal made_room
        with run.journal.lock:
            made_room = made_room or must_pause_for_others(settings.limits, run.state, call)
            return made_room or bool(cut_short(run, task))

    # Arguments after `--` are written for one CLI, and may grant what a reader mustn't have.
    own = agent_model.agent == default_agent_model(settings).agent and not request.read_only
    request = replace(
        request,
        agent_args=settings.agent_args if own else (),
        budget_usd=dollars_left(settings.limits, run.state.run, task),
        env={"RALPH_TASK_ID": task.id, "RALPH_ITERATION": str(iteration)},
        call=call,
    )
    callbacks = Callbacks(
        should_stop=should_stop,
        activity=lambda line: run.show(e.Activity(iteration, line)),
        spent=lambda usage: run.record(e.Spent(call, usage)),
    )
    try:
        attempt = run.executor.attempt(request, callbacks)
    except Stopped:  # during set-up
        with run.journal.lock:
            used = run.state.calls[call][1].at_least(Usage())
        attempt = AttemptResult(Reply(usage=used), "stopped", 0.0, request.tree)
    reply = attempt.reply
    run.record(
        e.AgentEnded(call, reply.usage, round(attempt.seconds, 3), reply.model, reply.failure)
    )
    run.note_refused(attempt.refused)
    if attempt.ended == "stopped" and not made_room and not cut_short(run, task):
        why = "It was stopped at an estimate of its cost, which turned out too high."
        failure = reply.failure or Failure("budget", why)
        return replace(attempt, ended="exited", reply=replace(reply, failure=failure))
    return attempt


def reviewer_of(settings: Settings) -> AgentModel | None:
    if settings.reviewer_cmd:
        return AgentModel(agent=agents.REVIEWER)
    if settings.reviewer:
        return parse_agent_model(settings.reviewer)
    strongest = ladder(settings)[-1]
    return strongest if strongest.agent in agents.NAMES else None


def ask_read_only(
    run: Run,
    agent_model: AgentModel,
    role: e.Role,
    iteration: int,
    task: Task,
    prompt: str,
    commit: str,
    files: Mapping[str, bytes],
) -> str | None:
    """The agent's final message, or None if it failed or was cut short."""
    folder = run.loop.iteration_folder(iteration)
    label = f"{role}-{len(list(folder.glob(f'{role}-*-prompt.md'))) + 1}"
    timeout = run.settings.limits.attempt_time
    request = AttemptRequest(
        run.settings,
        commit,
        prompt,
        agent_model,
        folder,
        label,
        timeout,
        files=dict(files),
        read_only=True,
    )
    attempt = call_agent(run, request, role, iteration, task)
    raise_if_fatal(attempt.reply.failure)
    return (
        attempt.reply.message if attempt.ended == "exited" and not attempt.reply.failure else None
    )


def ask_about_whole(
    run: Run, agent_model: AgentModel, about: str, prompt: str, files: Mapping[str, bytes]
) -> str | None:
    """As `consult`, on the tip and for no task. `about` is its RALPH_TASK_ID."""
    stand_in = NoTask(about, about, max_cost_usd=math.inf)  # no task's own ceiling applies
    iteration = run.state.last_iteration + 1
    return ask_read_only(
        run, agent_model, "plan", iteration, stand_in, prompt, run.branch.tip(), files
    )


def pick_task(run: Run, ready: Sequence[Task]) -> Task:
    """The first ready task, or with `--order agent` the one that the agent finds most important."""
    waiting = (task for task in ready if task.kind != "work" or run.state.records[task.key].draft)
    if run.settings.order != "agent" or len(ready) == 1:
        return ready[0]
    if unfinished := next(waiting, None):
        return unfinished
    listing = "\n".join(f"- {task.id}: {one_line(task.title, 120)}" for task in ready)
    prompt = prompts.text("pick").format(
        tasks=head(listing, 12_000),
        plan=run.inputs.plan_name,
        notes=tail(read_text(run.inputs.memory_file), 2500) or "None yet.",
    )
    agent_model = ladder(run.settings)[0]
    answer = ask_about_whole(run, agent_model, ready[0].id, prompt, run.inputs.copies())
    named = re.findall(r"(?i)<next>([^<]*)</next>", answer or "")
    id = named[-1].strip(" \t\n`*").casefold() if named else None
    if chosen := next((task for task in ready if task.id.casefold() == id), None):
        return chosen
    run.record(e.Notice(f"The agent named no ready task, so {ready[0].id} goes next.", True))
    return ready[0]
