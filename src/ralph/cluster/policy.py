"""What a worker makes of a request. The job says what to do, and the worker what may be reached."""

import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ralph import agents
from ralph.core.settings import CustomAgent, Settings
from ralph.core.text import join_some, one_line
from ralph.errors import CannotWork
from ralph.work.executor import AttemptRequest, GateRequest

# Any setting that isn't named here stays on the coordinator.
_FROM_JOB = (
    *("agent", "agent_cmd", "reviewer_cmd", "agents", "model", "prices"),
    *("setup", "services", "limits", "jobs"),
)
_REQUESTED = ("sandbox", "allow", "env", "copied")  # sent so that a worker can say what it refuses


def for_workers(settings: Settings) -> Settings:
    return Settings().model_copy(update=_only(settings, *_FROM_JOB, *_REQUESTED))


class WorkerPolicy:
    def __init__(self, own: Settings, worker: str) -> None:
        self._own, self._worker = own, worker
        self._agents = {name.lower(): agent for name, agent in own.agents.items()}

    def run_gates(self, request: GateRequest) -> GateRequest:
        _check_label(request.label)
        return replace(request, settings=self._settings(request.settings))

    def attempt(self, request: AttemptRequest) -> AttemptRequest:
        _check_label(request.label)
        if (request.agent_model.model or "").startswith("-"):
            raise CannotWork(
                f"{one_line(request.agent_model.model or '')!r} can't be a model's name."
            )
        args = request.agent_args
        if not self._is_jobs_command(request):
            # They can point a CLI, with this machine's login, at any host or file.
            named = request.agent_model.agent.lower() == self._own.agent.lower()
            args = self._own.agent_args if named and not request.read_only else ()
        settings = self._settings(request.settings).model_copy(update={"agent_args": args})
        env = {k: v for k, v in request.env.items() if re.fullmatch(r"RALPH_[A-Z_]+", k)}
        return replace(request, settings=settings, agent_args=args, env=env)

    def refusals(self, request: AttemptRequest | GateRequest) -> Iterator[str]:
        """Where the work will differ from what the job's settings say."""
        job, own, who = request.settings, self._own, f"Worker {self._worker}"
        if own.sandbox == "none" and job.sandbox != "none":
            yield f"{who} runs agents and gates with no sandbox."
        flags = [f"--allow {host}" for host in job.allow if host not in own.allow]
        flags += [f"--env {name}" for name in job.env if name not in own.env]
        if flags and own.sandbox != "none":
            yield f"{who} keeps to its own sandbox. If the job needs it to: {join_some(flags, 8)}"
        if not isinstance(request, AttemptRequest):
            return
        if request.agent_args and request.agent_args != self.attempt(request).agent_args:
            yield f"{who} ignores a job's agent arguments. Set agent_args in its user settings."
        for name, agent in job.agents.items():
            if (agent.env or agent.hosts or agent.home_files) and name.lower() not in self._agents:
                yield (
                    f"{who} ignores the env, hosts and home_files of a job's agent. "
                    f"Put [agents.{name}] in its user settings."
                )

    def _settings(self, job: Settings) -> Settings:
        theirs = {name.lower(): _command_only(agent) for name, agent in job.agents.items()}
        commands = {
            key: _unnamed(command)
            for key, command in _only(job, "agent_cmd", "reviewer_cmd").items()
            if command
        }
        own = _only(self._own, "sandbox", "allow", "env", "mcp", "plugins")
        own |= {"agents": theirs | self._agents}
        return Settings().model_copy(update=_only(job, *_FROM_JOB) | commands | own)

    def _is_jobs_command(self, request: AttemptRequest) -> bool:
        agent = agents.find_agent(request.agent_model.agent, self._settings(request.settings))
        jobs = {agents.CUSTOM, agents.REVIEWER, *map(str.lower, request.settings.agents)}
        return agent.name in jobs and agent.name not in self._agents


def _only(settings: Settings, *names: str) -> dict[str, Any]:
    return {name: getattr(settings, name) for name in names}


def _command_only(agent: CustomAgent) -> CustomAgent:
    if agent.acp:
        return CustomAgent(acp=_unnamed(agent.acp))
    return CustomAgent(run=_unnamed(agent.run))


def _unnamed(command: str) -> str:
    """A sandbox shows the program and the script that a command starts with, wherever they are."""
    return f":; {command}"


def _check_label(label: str) -> None:
    if not re.fullmatch(r"\w[\w.-]*", label):
        raise CannotWork(f"{one_line(label)!r} can't start the name of a log.")
