"""Placeholders that stand in the settings for the Python functions given to `ralph.run`."""

import re
from collections.abc import Collection

from ralph.core.settings import Settings
from ralph.errors import CannotWork

# To a shell this is a syntax error, so even a Ralph that doesn't know it runs nothing.
_PLACEHOLDER = re.compile(r"<Python function [\w-]+>")


def placeholder(name: str) -> str:
    return f"<Python function {name}>"


def is_function(command: str | None) -> bool:
    return bool(command and _PLACEHOLDER.fullmatch(command))


def functions_in(settings: Settings) -> list[str]:
    commands = (*(gate.run for gate in settings.gates), settings.agent_cmd or "")
    return list(filter(is_function, commands))


def check_functions_available(settings: Settings, at_hand: Collection[str] = ()) -> None:
    for function in functions_in(settings):
        if function not in at_hand:
            raise function_unavailable(function, agent=function == settings.agent_cmd)


def function_unavailable(function: str, *, agent: bool) -> CannotWork:
    role, keyword, flag = ("agent", "agent", "--agent") if agent else ("gate", "gates", "--verify")
    merging = "" if agent else " To take the work that has landed, `git merge` the loop's branch."
    return CannotWork(
        f"This loop's {role} is {function}, which only a Python program can call. Run the one "
        f"that passes it to ralph.run({keyword}=...), or replace it with `ralph run {flag}`."
        + merging
    )
