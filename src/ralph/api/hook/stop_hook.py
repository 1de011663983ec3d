"""The Stop hook: binds a conversation to gates, runs them at each stop, and releases it."""

import json
import os
from contextlib import suppress
from pathlib import Path

from ralph import prompts, suites
from ralph.api.find_loop import find_loop, repository_root
from ralph.api.hook.binding import (
    Binding,
    HookAnswer,
    answer,
    delete_binding,
    listed,
    load_binding,
    save_binding,
)
from ralph.api.hook.hook_input import HookInput
from ralph.config import Layer, read_settings
from ralph.core.placeholders import function_unavailable, is_function
from ralph.core.settings import Settings
from ralph.core.text import count, join_some, one_line
from ralph.errors import BadInput, CannotWork
from ralph.repo import Checkout
from ralph.store.journal import Journal
from ralph.store.loops import Loop, loops_in
from ralph.work.run_gates import run_in_place

_NAME_ONE = 'Name one, as in --verify "pytest".'


def start(event: HookInput, goal: str, name: str | None, flags: Layer) -> HookAnswer:
    """Bind the conversation for /ralph-loop. Claude gets the answer's `reason` beside the goal."""
    binding, hidden = _bind(event, name, flags, goal)
    save_binding(event.session, binding)
    gates = join_some([f"`{one_line(gate.command, 80)}`" for gate in binding.gates], 6)
    message = (
        f"Ralph: up to {count(binding.most, 'iteration')}, until these pass: {gates}. "
        "There is no sandbox and no ratchet here. /ralph-cancel ends it."
    )
    if hidden:
        message += f" Left out, as hidden tests can't be hidden here: {join_some(hidden)}."
    return HookAnswer(message, prompts.text("hook-start").format(gates=listed(binding)))


def cancel(event: HookInput) -> str:
    if not event.bound:
        return "Ralph: no /ralph-loop is running in this conversation."
    delete_binding(event.session)
    return "Ralph: cancelled. The gates no longer hold this conversation."


def bound_stop(event: HookInput) -> HookAnswer | None:
    """Handle a stop of a conversation that `start` has bound."""
    if event.idle or not (binding := load_binding(event.session)):
        return None
    found = _iterate(event, event.session, binding)
    if not found.reason:
        delete_binding(event.session)
    return found


def every_stop(event: HookInput, name: str | None, flags: Layer) -> HookAnswer | None:
    """Handle a stop for a hook in the settings. The count restarts after one is let through."""
    # A project's hooks fire in a run's workspaces too, where the runner is the judge.
    if event.idle or os.environ.keys() & {"_RALPH_AGENT", "RALPH_ITERATION"}:
        return None
    key, earlier = json.dumps([event.session, name, flags], sort_keys=True), None
    with suppress(CannotWork):
        earlier = load_binding(key)
    # Kept even once released, or two such hooks could send Claude back in turns for ever.
    binding = earlier if earlier and event.sent_back else _bind(event, name, flags)[0]
    if earlier and not earlier.released:  # Claude woken by a sub-agent looks like a new prompt
        binding = binding.model_copy(update={"iterations": earlier.iterations})
    return _iterate(event, key, binding)


def _iterate(event: HookInput, key: str, binding: Binding) -> HookAnswer:
    binding = binding.model_copy(update={"iterations": binding.iterations + 1, "released": False})
    save_binding(key, binding)  # first, so that a hook that is killed has still been counted
    if not (folder := _followed(Path(binding.folder), event.cwd)).is_dir():
        delete_binding(key)
        raise CannotWork(f"The folder {folder} is gone, so no gate was run.")
    results = {
        gate.name: run_in_place(gate, folder, gate.timeout or binding.gate_time)
        for gate in binding.gates
    }
    found = answer(binding, results, prompts.text("hook-red"))
    if not found.reason:
        save_binding(key, binding.model_copy(update={"released": True}))
    return found


def _bind(
    event: HookInput, name: str | None, flags: Layer, goal: str = ""
) -> tuple[Binding, list[str]]:
    """Return the binding, and the names of the hidden gates that it leaves out."""
    if "gates" in flags and not name:
        settings, folder, known = Settings.model_validate(flags), event.project, {}
    else:
        loop = _loop(name, event.project)
        settings, folder = read_settings(loop, flags)[0], loop.root
        known = Journal(loop).state.known_failures if settings.known_failures else {}
    gates = tuple(gate for gate in settings.gates if not gate.holdout)
    if not gates:
        raise BadInput(f"The loop has no gate that can run here. {_NAME_ONE}")
    for gate in gates:
        if is_function(gate.run):
            raise function_unavailable(gate.run, agent=False)
        if missing := suites.missing(gate):
            raise CannotWork(missing)
    binding = Binding(
        folder=str(folder),
        gates=gates,
        known_failures=known,
        gate_time=settings.limits.gate_time,
        most=settings.limits.iterations,
        goal=goal,
    )
    return binding, [gate.name for gate in settings.gates if gate.holdout]


def _loop(name: str | None, project: Path) -> Loop:
    root = repository_root(project)
    if not name and not (root and loops_in(root)):
        raise BadInput(f"There is no gate, and no loop here to take them from. {_NAME_ONE}")
    return find_loop(name, project)


def _followed(folder: Path, cwd: Path) -> Path:
    """The same folder in the worktree that Claude has moved to, if it has."""
    if folder != cwd and repository_root(folder) and repository_root(cwd):
        first, now = Checkout.find(folder), Checkout.find(cwd)
        if first.git_dir == now.git_dir:
            return now.root / folder.resolve().relative_to(first.root)
    return folder
