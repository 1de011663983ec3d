"""The Python API's keywords, and the layer of settings that they make."""

import difflib
import functools
import os
import re
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any, Literal, TypedDict

from pydantic import TypeAdapter, ValidationError

from ralph.api.python.functions import AgentFunction, Functions, GateFunction
from ralph.config import BadSetting, Layer, check_flags, conflict_in
from ralph.core.gate_list import gates_for
from ralph.core.placeholders import placeholder
from ralph.core.settings import Gate
from ralph.core.tasks import Order
from ralph.errors import BadInput
from ralph.store.loops import check_name
from ralph.trackers.address import is_address


@dataclass(frozen=True, kw_only=True)
class Progress:
    """What a run has done and spent. A figure that isn't known is None, never 0."""

    loop: str
    branch: str
    iterations: int
    landed: tuple[str, ...]  # commits, the oldest first
    cost_usd: float | None
    tokens: int | None
    seconds: float


StopCondition = Callable[[Progress], bool | Awaitable[bool]]
_Time = str | float | timedelta  # "30m", or seconds


class Options(TypedDict, total=False):
    """The keywords of `run`, `run_async` and `start`. None is the same as leaving one out."""

    path: str | os.PathLike[str] | None
    loop: str | None
    tasks: str | os.PathLike[str] | None
    gates: Sequence[str | GateFunction] | None
    agent: str | AgentFunction | None
    stop_when: StopCondition | None

    max_iterations: int | None
    max_cost: float | None
    max_task_cost: float | None
    max_tokens: int | None
    max_time: _Time | None
    timeout: _Time | None
    gate_timeout: _Time | None
    dry_rounds: int | None

    agent_cmd: str | None
    agent_args: Sequence[str] | None
    model: str | None
    reviewer: str | None
    review: bool | None
    acceptance: bool | None
    proof: Literal["auto", "required", "off"] | None
    confirm: bool | None
    no_verify: bool | None
    known_failures: bool | None
    until_dry: bool | None
    test_edits: Literal["review", "allow"] | None
    protect: Sequence[str] | None
    jobs: int | None
    order: Order | None
    setup: str | None
    sandbox: Literal["auto", "bwrap", "srt", "sbx", "none"] | None
    allow: Sequence[str] | None
    env: Sequence[str] | None


_LIMITS = {
    "max_iterations": "iterations",
    "max_cost": "cost_usd",
    "max_task_cost": "task_cost_usd",
    "max_tokens": "tokens",
    "max_time": "time",
    "timeout": "attempt_time",
    "gate_timeout": "gate_time",
    "dry_rounds": "dry_rounds",
}
_TIMES = ("max_time", "timeout", "gate_timeout")

_WANTED = {  # by pydantic's name for the error
    "bool_type": "should be True or False",
    "callable_type": "should be a function",
    "is_instance_of": "should be a list, even of one",
    "sequence_str": "should be a list, even of one",
}


@dataclass(frozen=True)
class RunRequest:
    path: Path
    loop: str | None
    flags: Layer
    functions: Functions
    stop_when: StopCondition | None


def read_options(goal: str | None, options: Mapping[str, object]) -> RunRequest:
    given = _tidied({"goal": goal, **options})
    if conflict := conflict_in([key for key, value in given.items() if value]):
        raise BadInput(f"{conflict[0]}= and {conflict[1]}= don't go together. Give one.")
    path = Path(given.pop("path", ".")).resolve()
    loop, stop_when = given.pop("loop", None), given.pop("stop_when", None)
    if loop is not None:
        try:
            check_name(loop)
        except BadInput as bad:
            raise BadInput(f"loop=: {bad}") from None
    if "tasks" in given and not is_address(given["tasks"]):
        given["tasks"] = str((path / given["tasks"]).resolve())
    gates: dict[str, GateFunction] = {}
    agents: dict[str, AgentFunction] = {}
    if "gates" in given:
        given["gates"], gates = _gates(given["gates"])
    if callable(given.get("agent")):
        given["agent_cmd"] = placeholder(name_of(given["agent"]))
        agents[given["agent_cmd"]] = given.pop("agent")
    if limits := {name: given.pop(key) for key, name in _LIMITS.items() if key in given}:
        given["limits"] = limits
    try:
        check_flags(given)
    except BadSetting as bad:
        keywords = {f"limits.{name}": key for key, name in _LIMITS.items()}
        raise BadInput(f"{keywords.get(bad.where, bad.where)}=: {bad.problem}.") from None
    return RunRequest(path, loop, given, Functions(gates, agents), stop_when)


def name_of(function: object) -> str:
    while isinstance(function, partial):
        function = function.func
    name = str(getattr(function, "__name__", type(function).__name__))
    return re.sub(r"\W", "", name)[:36] or "function"


def _tidied(options: Mapping[str, object]) -> dict[str, Any]:
    known = ["goal", *Options.__annotations__]
    for key in options:
        if key not in known:
            close = difflib.get_close_matches(key, known, 1)
            hint = f"Did you mean {close[0]}=?" if close else "Other settings go in loop.toml."
            raise BadInput(f"There is no keyword {key}=. {hint}")
    return {key: _value(key, value) for key, value in options.items() if value is not None}


def _value(key: str, value: object) -> object:
    """Check the value against its type in `Options`, and convert it as the settings need it."""
    try:
        checked = _adapter(key).validate_python(value, strict=True)
    except ValidationError as invalid:
        error = invalid.errors()[0]
        problem = _WANTED.get(error["type"]) or error["msg"].removeprefix("Input ")
        if isinstance(value, bool):
            problem = f"can't be {value}"
        raise BadInput(f"{key}=: {problem}.") from None
    if key in ("path", "tasks"):
        if not (name := os.fsdecode(checked)) or "\0" in name:
            raise BadInput(f"{key}=: should be a path.")
        return os.path.expanduser(name)
    if key in _TIMES and not isinstance(checked, str):
        return f"{checked.total_seconds() if isinstance(checked, timedelta) else checked:f}s"
    return list(checked) if isinstance(checked, tuple) else value


@functools.cache
def _adapter(key: str) -> TypeAdapter[Any]:
    return TypeAdapter(Options.__annotations__.get(key, str))


def _gates(given: list[Any]) -> tuple[list[dict[str, str]], dict[str, GateFunction]]:
    if not given:
        raise BadInput("gates=: the list is empty. To run with no gate, pass no_verify=True.")
    gates: list[Gate] = []
    functions: dict[str, GateFunction] = {}
    for index, one in enumerate(given):
        if callable(one):
            name = name_of(one)
            if placeholder(name) in functions:
                name += f"-{index + 1}"
            functions[placeholder(name)] = one
            named = gates_for([name], tuple(gates))[0]
            gates.append(Gate(name=named.name, run=placeholder(name)))
        elif isinstance(one, str) and one.strip() and "\0" not in one:
            gates += gates_for([one], tuple(gates)) if one not in given[:index] else []
        else:
            raise BadInput(f"gates=: item {index} should be a shell command or a function.")
    return [{"name": gate.name, "run": gate.run} for gate in gates], functions
