"""Making a loop: its settings, its instructions, and something to work on."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from ralph import agents, plans, project, prompts
from ralph.api.starting.example import example_files
from ralph.api.starting.loop_file import can_start, formatter_files, loop_file
from ralph.config import check_flags, parse_settings, read_settings
from ralph.core.settings import Gate, Service
from ralph.core.text import join_some
from ralph.errors import BadInput
from ralph.store.loops import Loop, add_to_index, loops_in
from ralph.system.files import write_atomically
from ralph.trackers.address import is_address
from ralph.work.services.presets import describe_service

Recipe = Literal["tickets", "coverage", "migration"]
COVERAGE_TARGET = 90.0


@dataclass(frozen=True)
class NewLoop:
    loop: str
    files: list[str]  # those written, from the repository's root
    plan: str | None
    goal: str | None
    example: bool  # the plan is the example task
    gates: dict[str, str]  # commands, by name
    setup: str | None  # what workspaces run when they can't borrow the checkout's dependencies
    services: list[str]  # each in words


def init_loop(
    loop: Loop,
    *,
    agent: str | None = None,
    agent_cmd: str | None = None,
    gates: Sequence[Gate] | None = None,
    limits: Mapping[str, Any] | None = None,
    recipe: Recipe | None = None,
    tasks: Path | str | None = None,  # a path, or a tracker's address
    goal: str | None = None,
    target: float | None = None,
    setup: str | None = None,
    own_plan: bool = False,  # start a new plan even if the repository has one
) -> NewLoop:
    """Create a loop, detecting what isn't given. No existing file changes."""
    if loop.exists():
        raise BadInput(f"The loop {loop.name} exists already. Give the new one another name.")
    chosen = list(project.detect_gates(loop.root) if gates is None else gates)
    chosen, goal = _follow(recipe, loop.root, chosen, gates is None, tasks, goal, target)
    given = {"agent": agent, "agent_cmd": agent_cmd, "goal": goal, "setup": setup, "limits": limits}
    layer: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
    files: dict[Path, str] = {}
    path: Path | None = None
    own_prompt = None
    if is_address(tasks):
        layer["tasks"] = tasks
    elif not goal:
        if not own_plan and (named := tasks or existing_plan(loop, tickets=recipe == "tickets")):
            path = loop.root / named
            own_prompt = plans.load(path, loop.root if loop.inside(path) else None).prompt_file
        else:
            path = loop.folder / ("tickets" if recipe == "tickets" else "tasks.json")
            files = example_files(loop.root, path, gated=bool(chosen))
        layer["tasks"] = _name_of(loop, path)
    example = bool(files)
    if recipe or not own_prompt:
        addition = f"\n{prompts.text(f'recipe-{recipe}')}" if recipe else ""
        files[loop.folder / "PROMPT.md"] = prompts.text("instructions") + addition
    files |= formatter_files(loop)
    services = project.detect_services(loop.root)
    written = _create(loop, layer, chosen, services, files)
    return NewLoop(
        loop=loop.name,
        files=[file.relative_to(loop.root).as_posix() for file in written],
        plan=(loop.inside(path) or str(path)) if path else layer.get("tasks"),
        goal=goal,
        example=example,
        gates={gate.name: gate.command for gate in chosen},
        setup=project.detect_setup(loop.root) if setup is None else setup or None,
        services=list(map(_in_words, services)),
    )


def _in_words(service: Service) -> str:
    left_out = "" if can_start(service) else ": a comment in loop.toml, as it isn't installed"
    return describe_service(service) + left_out


def _create(
    loop: Loop,
    layer: Mapping[str, Any],
    gates: Sequence[Gate],
    services: Sequence[Service],
    files: Mapping[Path, str],
) -> list[Path]:
    """Write the files that aren't there yet, loop.toml last, since it is what makes a loop."""
    check_flags(layer)
    if "agent" in layer:
        agents.find_agent(layer["agent"], read_settings(loop, {})[0])
    text = loop_file(layer, gates, project.detect_setup(loop.root), services)
    parse_settings(text, "loop.toml")
    new = {file: body for file, body in files.items() if not os.path.lexists(file)}
    for file, body in (*new.items(), (loop.settings_file, text)):
        write_atomically(file, body.encode(errors="replace"))
    add_to_index(loop)
    return [loop.settings_file, *new]


def _name_of(loop: Loop, plan: Path) -> str:
    """The plan's path for loop.toml: relative to the loop's folder if it is in there."""
    return plan.name if plan.parent == loop.folder else loop.inside(plan) or str(plan)


def existing_plan(loop: Loop, tickets: bool = False) -> Path | None:
    """The one plan in the loop's folder or the repository that no other loop works through."""
    own = loop.folder / ("tickets" if tickets else "tasks.json")
    if own.exists():
        return own
    taken = {_plan_named_by(other) for other in loops_in(loop.root)}
    found = [
        path
        for path in plans.find(loop.root)
        if path.resolve() not in taken and (path.is_dir() or not tickets)
    ]
    if len(found) > 1:
        names = join_some([loop.inside(path) or str(path) for path in found], 6)
        raise BadInput(f"There are several plans: {names}. Choose one with --tasks.")
    return found[0] if found else None


def _plan_named_by(loop: Loop) -> Path | None:
    try:
        name = read_settings(loop, {})[0].tasks
    except BadInput:
        return None
    return loop.resolve(name) if name else None


def _is_types(gate: Gate, errors: Gate) -> bool:
    return gate.folder == errors.folder and gate.name.rpartition("-")[2] == "types"


def _follow(
    recipe: Recipe | None,
    root: Path,
    gates: list[Gate],
    detected: bool,
    tasks: Path | str | None,
    goal: str | None,
    target: float | None,
) -> tuple[list[Gate], str | None]:
    """Apply the recipe, and return the gates and the goal."""
    if target is not None and recipe != "coverage":
        raise BadInput("--target goes with --recipe coverage.")
    if tasks and (goal or recipe in ("coverage", "migration")):
        raise BadInput("This loop works toward a goal, so it takes no plan. Leave out --tasks.")
    if recipe == "tickets" and goal:
        raise BadInput("The tickets recipe works through tickets. Leave out --prompt.")
    if recipe == "tickets" and not gates:
        raise BadInput(
            "Working test-first takes a gate that runs tests, and none was found. "
            'Name one, as in --verify "pytest".'
        )
    if recipe == "coverage":
        target = COVERAGE_TARGET if target is None else target
        if not 0 < target <= 100:
            raise BadInput("--target is a percentage: above 0, and at most 100.")
        if not (coverage := project.detect_coverage(root, target)):
            raise BadInput(
                "No way to measure coverage was found. It takes a test runner and its coverage "
                "tool: coverage or pytest-cov, @vitest/coverage-v8, Jest, or Go. Add one to the "
                "project and run this again."
            )
        return [*gates, coverage], goal or f"Raise test coverage to {target:g}%"
    if recipe == "migration":
        if errors := project.detect_error_count(root):
            # The detected type check is the same command, without the count.
            gates = [
                *(gate for gate in gates if not (detected and _is_types(gate, errors))),
                errors,
            ]
        elif detected or not gates:
            raise BadInput(
                "No build whose errors can be counted was found (mypy, tsc, cargo or go). Set one "
                'up, or name the command that passes once the migration is over: --verify "make".'
            )
        return gates, goal or "Bring the build to zero errors, without changing behaviour"
    return gates, goal
