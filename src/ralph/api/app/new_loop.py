"""The form for a new loop: the defaults that it offers, and creating the loop from it."""

import os
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

from ralph import agents, plans, project
from ralph.api.app.folders import repository_for
from ralph.api.app.proposal_form import remember, request_from
from ralph.api.demo import SCRIPT_ONLY, demo_loop
from ralph.api.detached import start_detached
from ralph.api.find_loop import new_loop
from ralph.api.starting.init import existing_plan, init_loop
from ralph.config import BadSetting, read_settings
from ralph.core.agent_names import AGENT_NAMES
from ralph.core.gate_list import gates_for
from ralph.core.text import show_duration
from ralph.errors import BadInput
from ralph.repo import Checkout
from ralph.store.loops import Loop

_FIELD_FAULTS = {
    "limits.iterations": "Iterations takes a whole number greater than 0.",
    "limits.cost_usd": "Cost ceiling takes a finite amount greater than 0, such as 25.",
    "limits.time": "That is not a duration. Time takes one such as 45m or 8h.",
    "goal": "The goal is empty. Say what should be reached.",
}


@dataclass(frozen=True)
class Defaults:
    repository: str | None
    gates: dict[str, str]  # commands, by name
    plans: list[str]
    agents: dict[str, bool]  # whether each is installed; the usual one first
    limits: dict[str, str | int | float]  # as loop.toml writes them, here and in the choices


@dataclass(frozen=True)
class Choices:
    repository: str
    name: str
    agent: str | None = None
    agent_cmd: str | None = None
    tasks: str | None = None
    gates: list[str] | None = None  # the names of the detected gates to keep; default: all
    commands: list[str] = field(default_factory=list)  # more gates
    limits: dict[str, str | float] = field(default_factory=dict)
    idea: str | None = None  # this or a PRD's text waits for the planner
    prd: str | None = None
    goal: str | None = None
    own_plan: bool = False  # start a new plan even if the repository has one
    make_repository: bool = False  # make the folder, and make it a git repository, if need be


def root_at(typed: str) -> Path:
    folder = Path(os.path.expanduser(typed.strip()))
    if not (folder.is_absolute() and os.path.isdir(folder)):
        raise BadInput(f"There is no folder {typed!r}. Give the full path of a git repository.")
    return Checkout.find(folder).root


def defaults_for(root: Path | None) -> Defaults:
    settings, _ = read_settings(Loop(root or Path.home(), ""), {})  # the user's own, alone
    installed = {}
    for name in (settings.agent, *AGENT_NAMES, *settings.agents):
        agent = agents.find_agent(name, settings)
        installed[name] = not isinstance(agent, agents.BuiltIn) or bool(
            shutil.which(agent.cli.program)
        )
    return Defaults(
        repository=str(root) if root else None,
        gates={gate.name: gate.run for gate in project.detect_gates(root)} if root else {},
        plans=[os.path.relpath(plan, root) for plan in _plans_in(root)] if root else [],
        agents=dict(sorted(installed.items(), key=lambda agent: not agent[1])),
        limits={
            "iterations": settings.limits.iterations,
            "cost_usd": settings.limits.cost_usd,
            "time": show_duration(settings.limits.time),
        },
    )


def _plans_in(root: Path) -> list[Path]:
    try:
        return list(filter(None, [existing_plan(Loop(root, ""))]))
    except BadInput:  # there are several to choose from
        return list(plans.find(root))


def create(chosen: Choices) -> Loop:
    sources = chosen.idea, chosen.prd, chosen.goal, chosen.tasks
    if sum(source is not None for source in sources) > 1:
        raise BadInput("Start from one of an idea, a PRD, a goal and a plan.")
    text = chosen.prd if chosen.idea is None else chosen.idea
    request = None if text is None else request_from(text, is_prd=chosen.prd is not None)
    with repository_for(chosen.repository, chosen.make_repository) as root:
        loop = new_loop(chosen.name, root)
        try:
            _write(loop, chosen, own_plan=chosen.own_plan or bool(request))
        except BadSetting as bad:
            raise BadInput(_about_field(bad)) from None
    if request:
        remember(loop, request)
    return loop


def _about_field(bad: BadSetting) -> str:
    return _FIELD_FAULTS.get(bad.where) or f"{bad.where}: {bad.problem}"


def _write(loop: Loop, chosen: Choices, own_plan: bool) -> None:
    detected = project.detect_gates(loop.root)
    kept = tuple(gate for gate in detected if chosen.gates is None or gate.name in chosen.gates)
    init_loop(
        loop,
        agent=chosen.agent,
        agent_cmd=chosen.agent_cmd,
        gates=[*kept, *gates_for(list(filter(str.strip, chosen.commands)), kept)],
        limits={name: _as_number(value) for name, value in chosen.limits.items()},
        tasks=Path(chosen.tasks) if chosen.tasks else None,
        goal=chosen.goal,
        own_plan=own_plan and not chosen.tasks,
    )


def _as_number(typed: str | float) -> str | float:
    try:
        number = float(str(typed).removeprefix("$"))
    except ValueError:
        return typed
    return int(number) if number.is_integer() else number


def start_demo() -> Loop:
    """Start the demo with its scripted agent, in the background."""
    if not shutil.which("python"):  # its tests need one, and ours is the one that is surely here
        os.environ["PATH"] = os.pathsep.join([*os.get_exec_path(), os.path.dirname(sys.executable)])
    with demo_loop(None) as loop:
        start_detached(loop, SCRIPT_ONLY, "ralph run --sandbox=none")
    return loop
