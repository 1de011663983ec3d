"""Calling an agent: metering it against a budget, and retrying after a rate or usage limit."""

import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from ralph import agents
from ralph.core import events as e
from ralph.core.agent_names import AGENT_NAMES
from ralph.core.budget import (
    dollars_left,
    hard_ceiling_reached,
    must_pause_for_others,
    room_for_agent,
    task_ceiling_reached,
)
from ralph.core.reply import Failure, Reply, Usage
from ralph.core.routing import default_agent_model, ladder, parse_agent_model
from ralph.core.settings import AgentModel, Settings
from ralph.core.tasks import Task
from ralph.core.text import one_line
from ralph.engine.jobs import Job
from ralph.errors import CannotWork, Stopped
from ralph.store.journal import Journal
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks, Executor

_CONTINUE = (
    "\nAn attempt at this task was cut off part-way. What it left is in your workspace, "
    "uncommitted: read `git status` and go on from there.\n"
)


class Budget(ABC):
    """Whose money and time a call uses: a run's (`RunBudget`), or the planner's."""

    iteration: int | None = None  # both as the journal bills the call
    task: e.TaskRef | None = None

    @abstractmethod
    def why_stop(self) -> str | None:
        """Why no agent may run now, such as a ceiling or a request to stop."""

    @abstractmethod
    def dollars_left(self) -> float: ...

    @abstractmethod
    def available(self, choices: Sequence[AgentModel]) -> AgentModel | None:
        """The first choice that isn't rate-limited, perhaps after a wait."""

    @abstractmethod
    def record(self, event: e.Event) -> None: ...

    def has_room(self, call: int | None) -> bool:
        """Whether this call, or a new one, fits under the ceilings beside those that run."""
        return True

    def keep_partial_work(self, tree: str, commit: str) -> bool:
        """Protect the tree from `git gc` until the retry. False if it holds no new work."""
        return False


@dataclass(frozen=True)
class AgentCaller:
    journal: Journal
    executor: Executor
    budget: Budget

    def call(self, request: AttemptRequest, role: e.Role) -> AttemptResult:
        """Run the agent. After a limit or a pause, it or a fallback continues the partial work."""
        request = replace(request, env={"RALPH_ROLE": role} | request.env)
        budget, first = self.budget, request.agent_model
        choices = [first, *map(parse_agent_model, request.settings.fallback)]
        files: dict[str, bytes] = {}
        limits_met: Counter[AgentModel] = Counter()  # in a row, with no work in between
        login_rechecked = False
        while not budget.why_stop() and (agent := budget.available(choices)):
            if agent != first:
                budget.record(e.Notice(f"{agent} takes over from {first}."))
            if not (call := self._start(agent, role)):
                break
            result = self._run(replace(request, agent_model=agent, call=call), call)
            files |= result.files
            failure = result.reply.failure
            limited = failure and failure.kind in ("limit", "overload")
            recheck = (
                failure.resets_at
                if failure and failure.kind == "login" and not login_rechecked
                else None
            )
            if not (limited or recheck) and (result.ended != "stopped" or budget.why_stop()):
                return replace(result, files=files)
            if result.tree and budget.keep_partial_work(result.tree, request.commit):
                if result.tree != request.tree:
                    del limits_met[agent]
                request = replace(
                    request, prompt=request.prompt.removesuffix(_CONTINUE) + _CONTINUE
                )
            if failure and limited:
                until = failure.retry_at(time.time(), limits_met[agent])
                budget.record(e.Limited(str(agent), until, one_line(failure.message)))
                limits_met[agent] += 1
            if recheck:
                login_rechecked = True
                budget.record(e.Notice(f"The login of {agent.agent} was refused. Trying it again."))
                while time.time() < recheck and not budget.why_stop():
                    time.sleep(0.05)
            request = replace(
                request, tree=result.tree or request.tree, files=request.files | files
            )
        return AttemptResult(Reply(), "stopped", 0.0, request.tree, files)

    def _start(self, agent: AgentModel, role: e.Role) -> int | None:
        """Wait for room under the ceilings, then record the call and return its number."""
        budget = self.budget
        while not budget.why_stop():
            with self.journal.lock:
                if budget.has_room(None):
                    call, billed = self.journal.state.last_call + 1, (budget.iteration, budget.task)
                    budget.record(e.AgentStarted(call, role, agent.agent, agent.model, *billed))
                    return call
            time.sleep(0.05)
        return None

    def _run(self, request: AttemptRequest, call: int) -> AttemptResult:
        budget, journal, settings, paused = self.budget, self.journal, request.settings, False

        def should_stop() -> bool:
            nonlocal paused
            with journal.lock:
                paused = paused or not budget.has_room(call)
                return paused or bool(budget.why_stop())

        # They may grant what a reviewer mustn't have.
        args = () if request.read_only else args_for(request.agent_model, settings)
        request = replace(request, agent_args=args, budget_usd=budget.dollars_left())
        callbacks = Callbacks(
            should_stop=should_stop,
            activity=lambda line: journal.show(e.Activity(budget.iteration, line)),
            spent=lambda usage: budget.record(e.Spent(call, usage)),
        )
        try:
            result = self.executor.attempt(request, callbacks)
        except Stopped:  # during set-up
            with journal.lock:
                used = journal.state.calls[call][1].at_least(Usage())
            result = AttemptResult(Reply(usage=used), "stopped", 0.0, request.tree)
        reply, seconds = result.reply, round(result.seconds, 3)
        budget.record(e.AgentEnded(call, reply.usage, seconds, reply.model, reply.failure))
        # A run names each host once. The planner is outside any run, so it names them all.
        known = journal.state.run.refused if budget.iteration else set()
        if refused := set(result.refused) - known:
            budget.record(e.HostsRefused(tuple(sorted(refused))))
        if result.ended == "stopped" and not paused and not budget.why_stop():
            why = "It was stopped at an estimate of its cost, which turned out too high."
            failure = reply.failure or Failure("budget", why)
            return replace(result, ended="exited", reply=replace(reply, failure=failure))
        return result


class RunBudget(Budget):
    """A run's ceilings, and those of the task that the call is for, if there is one."""

    def __init__(self, job: Job, iteration: int, task: Task | None) -> None:
        self._run, self._limits, self._task = job.run, job.settings.limits, task
        self.iteration, self.task = iteration, e.TaskRef.to(task) if task else None

    def why_stop(self) -> str | None:
        run, state = self._run, self._run.state.run
        if run.must_stop():
            return "Stopped on request." if state.stop else "Another job ended the run."
        reason = hard_ceiling_reached(self._limits, state, run.now())
        if reason or not self._task:
            return reason
        return task_ceiling_reached(self._limits, state, self._task)

    def dollars_left(self) -> float:
        return dollars_left(self._limits, self._run.state.run, self._task)

    def available(self, choices: Sequence[AgentModel]) -> AgentModel | None:
        run, limited = self._run, self._run.state.run.limited

        def first_free() -> AgentModel | None:
            return next((one for one in choices if limited.get(str(one), 0) <= run.now()), None)

        if not first_free():
            soonest = min(map(str, choices), key=limited.__getitem__)
            reason, until = f"Waiting for {soonest}", limited[soonest]
            if run.state.run.seconds(until) >= self._limits.time:
                run.record(e.Waiting(reason, until))  # a wait past the time ceiling ends the run
                return None
            run.wait(reason, first_free, until)
        return first_free()

    def record(self, event: e.Event) -> None:
        self._run.record(event)

    def has_room(self, call: int | None) -> bool:
        if call is None:
            return room_for_agent(self._limits, self._run.state)
        return not must_pause_for_others(self._limits, self._run.state, call)

    def keep_partial_work(self, tree: str, commit: str) -> bool:
        commits = self._run.commits
        if tree == commits.tree(commit):
            return False
        kept = commits.commit(tree, [commit], "Unfinished\n")
        commits.keep(self._run.loop.name, f"candidates/{self.iteration}", kept)
        return True


def call_agent(
    job: Job, request: AttemptRequest, role: e.Role, iteration: int, task: Task | str
) -> AttemptResult:
    """Call an agent on the run's budget. A `task` that is only a name is billed to no task."""
    id, billed = (task, None) if isinstance(task, str) else (task.id, task)
    caller = AgentCaller(job.run.journal, job.run.executor, RunBudget(job, iteration, billed))
    env = {"RALPH_TASK_ID": id, "RALPH_ITERATION": str(iteration)}
    return caller.call(replace(request, env=request.env | env), role)


def args_for(agent_model: AgentModel, settings: Settings) -> tuple[str, ...]:
    """The arguments after `--`, which are written for one CLI."""
    return settings.agent_args if agent_model.agent == default_agent_model(settings).agent else ()


def raise_if_fatal(failure: Failure | None) -> None:
    """End the run on a failure that no retry can fix."""
    if failure and failure.kind in ("login", "unreachable"):
        raise CannotWork(failure.message)
    if failure and failure.kind == "model":
        raise CannotWork(f"{failure.message}\nChoose another model with --model.")


def reviewer_of(settings: Settings) -> AgentModel | None:
    if settings.reviewer_cmd:
        return AgentModel(agent=agents.REVIEWER)
    if settings.reviewer:
        return parse_agent_model(settings.reviewer)
    strongest = ladder(settings)[-1]
    if strongest.agent in AGENT_NAMES or agents.speaks_acp(strongest.agent, settings):
        return strongest
    return None


def ask_read_only(
    job: Job,
    agent: AgentModel,
    task: Task | str,
    prompt: str,
    files: Mapping[str, bytes],
    commit: str | None = None,
    iteration: int | None = None,
    purpose: str = "review",
) -> str | None:
    """Return a read-only agent's final message, or None if it failed or was stopped.

    With an `iteration` it reviews that iteration's `commit`; without one it reads the tip.
    The agent is told the `purpose` in RALPH_ROLE.
    """
    role: e.Role = "review" if iteration else "plan"
    iteration = iteration or job.run.state.last_iteration + 1
    folder = job.run.loop.iteration_folder(iteration)
    request = AttemptRequest(
        settings=job.settings,
        commit=commit or job.run.branch.tip(),
        prompt=prompt,
        agent_model=agent,
        folder=folder,
        label=f"{role}-{len(list(folder.glob(f'{role}-*-prompt.md'))) + 1}",
        timeout=job.settings.limits.attempt_time,
        files=dict(files),
        env={"RALPH_ROLE": purpose},
        read_only=True,
    )
    result = call_agent(job, request, role, iteration, task)
    raise_if_fatal(result.reply.failure)
    return result.reply.message if result.ended == "exited" and not result.reply.failure else None
