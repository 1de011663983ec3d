"""Calling the planner: a read-only agent outside any run, metered and under the loop's ceilings."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from ralph import agents
from ralph.api.last_run import commits_of
from ralph.api.session import sandbox_for
from ralph.core import events as e
from ralph.core.budget import hard_ceiling_reached
from ralph.core.routing import ladder, parse_agent_model, show_agent_model
from ralph.core.settings import AgentModel, Settings
from ralph.core.state import RunState
from ralph.core.tasks import Plan
from ralph.core.text import join_some, one_line
from ralph.core.units import show_cost, show_duration
from ralph.core.usage import Usage
from ralph.errors import RalphError
from ralph.repo import Branch
from ralph.store.journal import Journal, Listener
from ralph.store.loops import LOOPS, Loop
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks, Executor
from ralph.work.local_executor import LocalExecutor


@dataclass
class Planner:
    loop: Loop
    settings: Settings
    journal: Journal
    executor: Executor
    commit: str
    files: dict[str, bytes]
    agent_models: list[AgentModel]  # the first plans; the rest take over if it is limited
    interrupt: threading.Event
    _began: float = field(default_factory=time.time)
    _meter: RunState = field(default_factory=RunState)  # planning has a run's ceilings to itself

    def ask(self, prompt: str, folder: Path) -> tuple[str, RalphError | None]:
        """The final message, and why no other may be asked for, if so."""
        if ending := self._must_end():
            return "", ending
        attempt = self._call(prompt, folder)
        message, failure = attempt.reply.message, attempt.reply.failure
        if ending := self._must_end():
            return message, ending
        if attempt.ended == "timed out":
            took = show_duration(self.settings.limits.attempt_time)
            return message, self.ending("ceiling", f"The planner took over {took} (--timeout).")
        if failure and failure.kind in ("limit", "overload") and self.agent_models[1:]:
            notice = f"{self.agent_models[1].agent} takes over: {one_line(failure.message)}"
            self.show(e.Notice(notice, warning=True))
            del self.agent_models[0]
            return self.ask(prompt, folder)
        if failure:
            outcome: e.Outcome = "ceiling" if failure.kind == "budget" else "failed"
            return message, self.ending(outcome, f"The planner failed: {failure.message}")
        return message, None

    def show(self, event: e.Event) -> None:
        """Only spend is journaled: anything else would read as part of the last run."""
        with self.journal.lock:
            if self.journal.listener:
                self.journal.listener(event, self.journal.state)

    def ending(self, outcome: e.Outcome, reason: str) -> RalphError:
        error = RalphError(
            f"{reason}\nThe plan is unchanged. "
            "The same command goes on from the last answer, if there was one."
        )
        error.exit_code = e.EXIT_CODES[outcome]
        return error

    def _must_end(self) -> RalphError | None:
        self.journal.catch_up()
        stop = self.journal.state.run.stop
        if self.interrupt.is_set() or (stop and stop.at >= self._began):
            return self.ending("stopped", "Stopped on request.")
        now = time.time()
        self._meter.earlier_seconds = now - self._began
        reason = hard_ceiling_reached(self.settings.limits, self._meter, now)
        return self.ending("ceiling", reason) if reason else None

    def _call(self, prompt: str, folder: Path) -> AttemptResult:
        journal, agent_model, before = self.journal, self.agent_models[0], self._meter.spend
        call = journal.catch_up().last_call + 1

        def spent(usage: Usage) -> None:
            self._meter.spend = before.plus(usage)
            journal.record(e.Spent(call, usage))

        limits = self.settings.limits
        request = AttemptRequest(
            *(self.settings, self.commit, prompt, agent_model, folder, f"call-{call}"),
            timeout=limits.attempt_time,
            files=self.files,
            budget_usd=limits.cost_usd - before.known_cost_usd,
            read_only=True,
        )
        journal.record(
            e.AgentStarted(call, "plan", agent_model.agent, agent_model.model, None, None)
        )
        callbacks = Callbacks(
            lambda: bool(self._must_end()), lambda line: self.show(e.Activity(None, line)), spent
        )
        attempt = self.executor.attempt(request, callbacks)
        reply = attempt.reply
        self._meter.spend = before.plus(reply.usage)
        seconds = round(attempt.seconds, 3)
        journal.record(e.AgentEnded(call, reply.usage, seconds, reply.model, reply.failure))
        if attempt.refused:
            self.show(e.HostsRefused(attempt.refused))
        return attempt


@contextmanager
def open_planner(
    loop: Loop,
    settings: Settings,
    plan: Plan | None,
    files: dict[str, bytes],
    listener: Listener | None,
    interrupt: threading.Event | None,
) -> Iterator[Planner]:
    """It holds the loop's lock, as a run does: they share workspaces and the count of calls."""
    agent_models = [ladder(settings)[-1], *map(parse_agent_model, settings.fallback)]
    for agent_model in agent_models:
        agents.find_agent(agent_model.agent, settings).check()
    first, limits = agent_models[0], settings.limits
    with sandbox_for(loop, settings) as sandbox, loop.locked():
        commits, journal = commits_of(loop), Journal(loop)
        journal.listener = listener
        tip = Branch.open(commits, loop.name, plan.branch if plan else None, create=False).tip()
        warnings = [
            *sandbox.warnings,
            agents.find_agent(first.agent, settings).metering(first.model),
        ]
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
        planner = Planner(
            loop,
            settings,
            journal,
            executor,
            tip,
            files,
            agent_models,
            interrupt or threading.Event(),
        )
        for notice in (e.Notice(start), *(e.Notice(text, True) for text in warnings if text)):
            planner.show(notice)
        yield planner
