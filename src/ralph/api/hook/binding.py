"""A binding ties a Claude Code conversation to its gates. Each is a file in the data folder."""

import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass

from ralph.api.hook.hook_input import binding_file
from ralph.core.results import GateResult
from ralph.core.settings import Count, Gate, SettingsSection
from ralph.core.text import count, head, join_some, one_line, plain
from ralph.errors import CannotWork
from ralph.judge.compare import is_green
from ralph.judge.feedback import MAX_FEEDBACK_BYTES, explain_gate
from ralph.store import versioned

_GOAL_BYTES = 1500  # with LIMIT, under the 10,000 characters that Claude Code takes from a hook
_MAX_EXPLAINED = 4
VERSION = 1
KEPT_SECONDS = 30 * 86400  # a conversation can be closed with its gates red, and resumed


class Binding(SettingsSection):
    """The gates are fixed at the start, so that editing loop.toml doesn't loosen them."""

    folder: str  # where the gates run
    gates: tuple[Gate, ...]
    known_failures: dict[str, tuple[str, ...]]
    gate_time: float
    most: Count  # iterations
    iterations: int = 0  # stops at which the gates were run
    released: bool = False  # the last of them was let through
    goal: str = ""


@dataclass(frozen=True)
class HookAnswer:
    """`reason` goes to Claude and sends it back to work. `message` goes to the person."""

    message: str
    reason: str = ""


def listed(binding: Binding) -> str:
    return "\n".join(f"- {one_line(gate.command, 500)}" for gate in binding.gates)


def answer(binding: Binding, results: Mapping[str, GateResult], advice: str) -> HookAnswer:
    """Decide whether Claude may stop, given the gates' results at this iteration."""
    known = binding.known_failures
    red = [g for g in binding.gates if not is_green(g, results[g.name], known.get(g.name, ()))]
    if not red:
        return HookAnswer(f"Ralph: the gates pass, after {count(binding.iterations, 'iteration')}.")
    names = join_some([one_line(gate.name, 80) for gate in red])
    if binding.iterations >= binding.most:
        most = count(binding.most, "iteration")
        return HookAnswer(f"Ralph: stopped at the ceiling of {most}. Still red: {names}")
    shown = red[:_MAX_EXPLAINED]
    parts = [advice.strip().format(iteration=binding.iterations, most=binding.most)]
    for gate in shown:
        parts.append(
            explain_gate(
                gate, results[gate.name], known.get(gate.name, ()), MAX_FEEDBACK_BYTES // len(shown)
            )
        )
    if binding.goal:  # the conversation may have been compacted since it was given
        parts.append(f"The goal:\n{head(plain(binding.goal), _GOAL_BYTES)}")
    progress = f"iteration {binding.iterations} of {binding.most}"
    return HookAnswer(f"Ralph: {progress}. Red: {names}", "\n\n".join(parts))


def load_binding(key: str) -> Binding | None:

    try:
        return Binding.model_validate(versioned.read(binding_file(key), VERSION)["binding"])
    except FileNotFoundError:
        return None
    except (*versioned.UNREADABLE, versioned.FromLaterRalph):
        raise CannotWork(
            f"{binding_file(key)} is damaged, or from a later Ralph, so no gate was run. "
            "Start again with /ralph-loop, or end it with /ralph-cancel."
        ) from None


def save_binding(key: str, binding: Binding) -> None:
    folder = binding_file(key).parent
    folder.mkdir(0o700, parents=True, exist_ok=True)
    versioned.write(
        binding_file(key), VERSION, {"binding": binding.model_dump(exclude_defaults=True)}
    )
    for file in folder.iterdir():
        with suppress(FileNotFoundError):  # other conversations prune too
            if time.time() - file.stat().st_mtime > KEPT_SECONDS:
                file.unlink()


def delete_binding(key: str) -> None:
    binding_file(key).unlink(missing_ok=True)
