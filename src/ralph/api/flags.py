"""Turns flags as a person types them into a layer of settings."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ralph.config import BadSetting, Layer, check_flags, conflict_in
from ralph.core.gate_list import gates_for
from ralph.core.settings import Gate
from ralph.engine.inputs import NoGate, read_inputs
from ralph.errors import BadInput
from ralph.plans.documents import read_user_text
from ralph.store.loops import Loop
from ralph.trackers.address import is_address

_SHORTHANDS = {"prompt_file": "goal", "once": "limits_iterations"}  # flags for another's setting


class BadFlag(BadInput):
    pass


def layer_of(given: Mapping[str, Any], spelling: Mapping[str, str]) -> dict[str, Any]:
    """Keys are settings, with "limits_x" for x under [limits]. `spelling` gives each one's flag."""
    flags = dict(given)
    meanings = {_SHORTHANDS.get(key, key): key for key in flags}
    clashes = [(setting, key) for key, setting in _SHORTHANDS.items() if {key, setting} <= {*flags}]
    if conflict := conflict_in(meanings):
        clashes.append((meanings[conflict[0]], meanings[conflict[1]]))
    for pair in clashes:
        first, second = (spelling[key] for key in spelling if key in pair)
        raise BadFlag(f"{first} and {second} don't go together. Give one.")
    if "prompt_file" in flags:
        flags["goal"] = read_user_text(Path(flags.pop("prompt_file")))
        spelling = {**spelling, "goal": spelling["prompt_file"]}
    for key, value in flags.items():
        values = value if isinstance(value, tuple) else (value,)
        if key not in ("setup", "agent_args") and not all(str(item).strip() for item in values):
            raise BadFlag(f"{spelling[key]} is empty. Give it a value or leave it out.")
    if flags.pop("once", False):
        flags["limits_iterations"] = 1
    if "tasks" in flags and not is_address(flags["tasks"]):
        flags["tasks"] = str(Path(flags["tasks"]).expanduser().resolve())
    if "gates" in flags:
        flags["gates"] = as_flags(gates_for(flags["gates"]))
    for key in [key for key in flags if key.startswith("limits_")]:
        flags.setdefault("limits", {})[key.removeprefix("limits_")] = flags.pop(key)
    try:
        check_flags(flags)
    except BadSetting as bad:
        flag = spelling.get(bad.where.replace(".", "_"), bad.where)
        raise BadFlag(f"{flag}: {bad.problem}.") from None
    if "learn_file" in flags and (file := Path(flags["learn_file"]).expanduser()).exists():
        flags["learn_file"] = str(file.resolve())
    return flags


def as_flags(gates: Iterable[Gate]) -> list[dict[str, str]]:
    return [gate.model_dump(include={"name", "run", "folder"}, exclude_none=True) for gate in gates]


def lack_of_gates(loop: Loop, flags: Layer) -> NoGate | None:
    """The NoGate error that a run would raise, which lists the gates that were detected."""
    try:
        read_inputs(loop, flags)
    except NoGate as missing:
        return missing
    return None
