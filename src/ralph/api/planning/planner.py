"""Prompts and calls the planner, a read-only agent that has a run's ceilings to itself."""

import functools
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ralph import agents, prompts
from ralph.api.history import commits_of
from ralph.api.session import sandbox_for
from ralph.core import events as e
from ralph.core.budget import dollars_left, hard_ceiling_reached
from ralph.core.planner_answer import MAX_CRITERIA, MAX_DESCRIPTION, MAX_TASKS, AnswerRules
from ralph.core.reply import Spend, Usage
from ralph.core.routing import ladder, parse_agent_model, show_agent_model
from ralph.core.run_state import RunState
from ralph.core.settings import AgentModel, Limits, Settings
from ralph.core.tasks import Plan, Task
from ralph.core.text import fenced, head, join_some, one_line, show_cost, show_duration, tail
from ralph.engine.agent_calls import AgentCaller, Budget
from ralph.errors import RalphError
from ralph.repo import Branch
from ralph.store.journal import Journal, Listener
from ralph.store.loops import LOOPS, Loop
from ralph.work.executor import AttemptRequest, Executor
from ralph.work.local_executor import LocalExecutor


class PlannerBudget(Budget):
    """It never waits out a limit, since a person is waiting for the answer."""

    def __init__(self, journal: Journal, limits: Limits, interrupt: threading.Event) -> None:
        self._journal, self._limits, self._interrupt = journal, limits, interrupt
        self._began = time.time()
        self._usage: dict[int, Usage] = {}  # by call
        self.limited: dict[str, str] = {}  # why, by agent

    def stop_requested(self) -> bool:
        stop = self._journal.catch_up().run.stop
        return self._interrupt.is_set() or bool(stop and stop.at >= self._began)

    def why_stop(self) -> str | None:
        if self.stop_requested():
            return "Stopped on request."
        return hard_ceiling_reached(self._limits, self._so_far(), time.time())

    def dollars_left(self) -> float:
        return dollars_left(self._limits, self._so_far(), None)

    def available(self, choices: Sequence[AgentModel]) -> AgentModel | None:
        return next((agent for agent in choices if str(agent) not in self.limited), None)

    def record(self, event: e.Event) -> None:
        """Journal only the spend: any other event would read as part of the last run."""
        if isinstance(event, e.Spent | e.AgentEnded):
            self._usage[event.call] = event.usage
        elif isinstance(event, e.Limited):
            self.limited[event.agent] = event.reason
        spend = isinstance(event, e.AgentStarted | e.Spent | e.AgentEnded)
        (self._journal.record if spend else self._journal.show)(event)

    def _so_far(self) -> RunState:
        spend = functools.reduce(Spend.plus, self._usage.values(), Spend())
        return RunState(earlier_seconds=time.time() - self._began, spend=spend)


@dataclass
class Planner:
    loop: Loop
    settings: Settings
    journal: Journal
    executor: Executor
    budget: PlannerBudget
    commit: str
    files: dict[str, bytes]

    def ask(self, prompt: str, folder: Path) -> tuple[str, RalphError | None]:
        """Return the final message, and the error to end with if no other may be asked for."""
        budget, timeout = self.budget, self.settings.limits.attempt_time
        request = AttemptRequest(
            settings=self.settings,
            commit=self.commit,
            prompt=prompt,
            agent_model=ladder(self.settings)[-1],
            folder=folder,
            label=f"call-{self.journal.state.last_call + 1}",
            timeout=timeout,
            files=self.files,
            read_only=True,
        )
        result = AgentCaller(self.journal, self.executor, budget).call(request, "plan")
        failure, error = result.reply.failure, None
        if reason := budget.why_stop():
            error = planning_error("stopped" if budget.stop_requested() else "ceiling", reason)
        elif result.ended == "timed out":
            reason = f"The planner took over {show_duration(timeout)} (--timeout)."
            error = planning_error("ceiling", reason)
        elif failure:
            outcome: e.Outcome = "ceiling" if failure.kind == "budget" else "failed"
            error = planning_error(outcome, f"The planner failed: {failure.message}")
        elif result.ended == "stopped":  # every agent is limited
            error = planning_error(
                "failed", f"The planner failed: {[*budget.limited.values()][-1]}"
            )
        return result.reply.message, error


def planning_error(outcome: e.Outcome, reason: str) -> RalphError:
    error = RalphError(
        f"{reason}\nThe plan is unchanged. "
        "The same command goes on from the last answer, if there was one."
    )
    error.exit_code = e.EXIT_CODES[outcome]
    return error


@contextmanager
def open_planner(
    loop: Loop,
    settings: Settings,
    plan: Plan | None,
    files: dict[str, bytes],
    listener: Listener | None,
    interrupt: threading.Event | None,
) -> Iterator[Planner]:
    """Lock the loop, whose workspaces and call numbers the planner shares, and yield a planner."""
    agent_models = [ladder(settings)[-1], *map(parse_agent_model, settings.fallback)]
    for agent_model in agent_models:
        agents.find_agent(agent_model.agent, settings).check()
    first, limits = agent_models[0], settings.limits
    with sandbox_for(loop, settings) as sandbox, loop.locked():
        commits, journal = commits_of(loop), Journal(loop)
        journal.listeners += filter(None, [listener])
        tip = Branch.open(commits, loop.name, plan.branch if plan else None, create=False).tip()
        metering = agents.find_agent(first.agent, settings).metering(first.model)
        warnings = [*sandbox.warnings, metering]
        unseen = [
            name
            for name in commits.checkout.uncommitted()
            if name not in files and not name.startswith(f"{LOOPS}/")
        ]
        if unseen:
            warnings.append(f"The planner doesn't see uncommitted changes: {join_some(unseen, 8)}")
        start = (
            f"Planning with {show_agent_model(first.agent, first.model)}, read-only (sandbox: "
            f"{sandbox.name}), within {show_cost(limits.cost_usd)} and {show_duration(limits.time)}"
        )
        executor = LocalExecutor(commits.checkout, loop.cache / "benches", sandbox)
        for notice in (e.Notice(start), *(e.Notice(text, True) for text in warnings if text)):
            journal.show(notice)
        budget = PlannerBudget(journal, limits, interrupt or threading.Event())
        yield Planner(loop, settings, journal, executor, budget, tip, files)


@dataclass(frozen=True)
class PlannerPromptParts:
    text: str
    terms: AnswerRules
    gates: Sequence[str]
    prd: str | None  # the path of the requirements so far
    history: Sequence[str]  # how attempts at the task to cut up went
    known_failures: bool = False  # what fails already is set aside
    answer: str = ""  # an earlier one, to improve on
    faults: Sequence[str] = ()
    feedback: str = ""


def planning_prompt(given: PlannerPromptParts) -> str:
    terms = given.terms
    rules = prompts.text("plan-tasks").format(
        tasks=MAX_TASKS, criteria=MAX_CRITERIA, description=MAX_DESCRIPTION
    )
    known = [f"{task.id} ({task.status}): {one_line(task.title, 120)}" for task in terms.known]
    sections = [
        prompts.text("split" if terms.whole else "plan"),
        _section("The task to cut up", _whole(terms.whole) if terms.whole else ""),
        _section("How attempts at it went", head(_bullets(given.history), 6000)),
        _section("What the person asks for", given.text and fenced(given.text)),
        _section("Requirements so far", given.prd and f"Read `{given.prd}`. They still hold."),
        _section("Tasks that the plan has already", tail(_bullets(known), 12_000)),
        _section("The gates", _bullets([f"`{one_line(gate, 400)}`" for gate in given.gates])),
        prompts.text("plan-red-aside" if given.known_failures else "plan-red")
        if given.gates
        else "",
        rules,
        prompts.text("plan-gates") if terms.wants_gates else "",
        prompts.text("plan-prd") if terms.wants_prd else "",
    ]
    if given.answer or given.faults:
        sections += [
            _section("An earlier answer", given.answer and fenced(given.answer)),
            _section("What the runner found wrong with it", _bullets(given.faults)),
            _section("What the person wants changed", given.feedback and fenced(given.feedback)),
            "Fix that, keep what was sound, and give the whole answer again.",
        ]
    return "\n\n".join(section.strip() for section in sections if section) + "\n"


def _section(title: str, body: str | None) -> str:
    return f"## {title}\n\n{body}" if body else ""


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _whole(task: Task) -> str:
    parts = (
        f"{task.id}: {task.title}",
        head(task.description, 20_000),
        _bullets(task.criteria),
        task.check and f"Its check: {task.check}",
    )
    return fenced("\n\n".join(filter(None, parts)))
