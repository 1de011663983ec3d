"""Reads and combines the user's settings, loop.toml and flags. Errors name the file and line."""

import difflib
import re
import tomllib
from collections.abc import Collection, Mapping, Sequence
from typing import Any

from pydantic import ValidationError

from ralph.core.settings import (
    AgentModel,
    CustomAgent,
    Gate,
    Limits,
    Price,
    Service,
    Settings,
    SettingsSection,
    is_destination,
)
from ralph.errors import BadInput
from ralph.plans.documents import read_user_text
from ralph.store.loops import Loop
from ralph.store.places import user_settings_file
from ralph.system.files import write_atomically
from ralph.trackers.address import is_address, parse_address

VERSION = 1
_SECTIONS: dict[str, type[SettingsSection]] = {
    "limits": Limits,
    "gates": Gate,
    "services": Service,
    "agents": CustomAgent,
    "prices": Price,
    "ladders": AgentModel,
}
Layer = Mapping[str, Any]

_TABLES = ("limits", "agents", "prices", "ladders")  # merged key by key
_NAMED_BY_USERS = ("agents", "prices", "env")  # tables whose keys keep their spelling
_LISTS = ("allow", "env")  # added to, so that a flag for one host doesn't drop the others
# Settings that can't be given together. From a stronger layer, the first replaces the second.
_CONFLICTS = (
    *(("goal", "tasks"), ("tasks", "goal"), ("gates", "no_verify"), ("no_verify", "gates")),
    *(("agent", "agent_cmd"), ("agent_cmd", "agent")),
    *(("reviewer", "reviewer_cmd"), ("reviewer_cmd", "reviewer")),
    *(("agent", "mode"), ("agent_cmd", "mode"), ("model", "mode")),
)
_OF_THE_AGENT = ("agent_args", "model")  # dropped when a stronger layer names another agent


class BadSetting(BadInput):
    def __init__(self, source: object, line: int | None, where: str, problem: str) -> None:
        place = f"{source}:{line}" if line else str(source)
        super().__init__(": ".join(filter(None, [place, where, problem])))
        self.line, self.where, self.problem = line, where, problem


def read_settings(loop: Loop, flags: Layer) -> tuple[Settings, dict[str, str]]:
    """The settings in force, and the origin of each that isn't a default."""
    check_flags(flags)
    user_file, loop_file = user_settings_file(), loop.settings_file
    values, origins = combine(
        [
            ("user settings", parse_settings(read_user_text(user_file), user_file)),
            ("loop.toml", parse_settings(read_user_text(loop_file), loop.inside(loop_file))),
            ("flag", flags),
        ]
    )
    return Settings.model_validate(values), origins


def check_flags(flags: Layer) -> None:
    _validate(flags, "flags", "")


def parse_settings(text: str, source: object) -> dict[str, Any]:
    try:
        layer: dict[str, Any] = _tidy(tomllib.loads(text))
    except (tomllib.TOMLDecodeError, RecursionError) as problem:
        found = re.search(r"line (\d+)", str(problem))
        line = int(found[1]) if found else len(text.rstrip().splitlines())
        said = re.sub(r" \(at .*", "", str(problem))
        hint = "Put text in straight quotes, and a pattern with backslashes in 'single' ones"
        raise BadSetting(source, line, "", f"not valid TOML: {said}. {hint}.") from None
    if layer.pop("version", VERSION) != VERSION:
        problem_text = f"this Ralph reads version {VERSION}. Upgrade it."
        raise BadSetting(source, _line_of(text, ("version",)), "version", problem_text)
    _validate(layer, source, text)
    return layer


def save_settings(loop: Loop, layer: Layer) -> None:
    import tomlkit

    text = tomlkit.dumps({"version": VERSION, **layer})
    write_atomically(loop.settings_file, text.encode())


def _tidy(value: Any, names_are_users: bool = False) -> Any:
    """Normalize keys, so that letter case and hyphens don't matter."""
    if isinstance(value, list):
        return [_tidy(item) for item in value]
    if not isinstance(value, dict):
        return value
    tidied = {}
    for key, item in value.items():
        name = key if names_are_users else key.strip().lower().replace("-", "_")
        tidied[name] = _tidy(item, not names_are_users and name in _NAMED_BY_USERS)
    return tidied


def _validate(layer: Mapping[str, Any], source: object, text: str) -> None:
    if layer.get("tasks") and layer.get("goal"):
        raise BadSetting(source, _line_of(text, ("goal",)), "goal", "give tasks or goal, not both")
    try:
        settings = Settings.model_validate(layer)
    except ValidationError as invalid:
        # A misspelt key also shows as a missing one, and the spelling is the thing to fix.
        error = min(invalid.errors(), key=lambda error: error["type"] != "extra_forbidden")
        place = error["loc"]
        problem = error["msg"].removeprefix("Value error, ").replace("Input should", "should")
        if error["type"] == "extra_forbidden":
            problem = _unknown(place)
        elif error["type"] == "missing":
            problem = "this is required; add it"
        elif error["type"] == "tuple_type":
            problem = "write a [list]"
            if place in (("gates",), ("services",)):
                problem = f"write each {str(place[0])[:-1]} under [[{place[0]}]]"
        elif error["type"] == "dict_type" and place[-1] == "env":
            problem = 'write it like env = { NAME = "value" }'
        elif error["type"] in ("model_type", "dict_type"):
            problem = "this is a table: write its name in brackets, with its settings below"
        where = ".".join(str(part) for part in place if not isinstance(part, int))
        raise BadSetting(source, _line_of(text, place), where, problem) from None
    if not all(map(is_destination, settings.notify)):  # not quoted, since it may be a secret
        problem = "write desktop, env:VARIABLE, a webhook's https:// URL or an Apprise address"
        raise BadSetting(source, _line_of(text, ("notify",)), "notify", problem)
    if settings.tasks and is_address(settings.tasks):
        try:
            parse_address(settings.tasks)
        except BadInput as bad:
            raise BadSetting(source, _line_of(text, ("tasks",)), "tasks", str(bad)) from None


def _keys(section: type[SettingsSection]) -> list[str]:
    return [field.alias or name for name, field in section.model_fields.items()]


def _unknown(place: tuple[int | str, ...]) -> str:
    key, section = str(place[-1]), _SECTIONS[str(place[0])] if place[1:] else Settings
    if section is not Settings and key in _keys(Settings):
        return "no such setting here; move it above the first [table]"
    if section is not Limits and key in _keys(Limits):
        return "no such setting here; move it under [limits]"
    if close := difflib.get_close_matches(key, _keys(section), 1):
        return f"no such setting; did you mean {close[0]}?"
    return f"no such setting; there are {', '.join(_keys(section))}"


def _line_of(text: str, place: tuple[int | str, ...]) -> int | None:
    """The line of a value, or of the nearest table around it. tomllib keeps no positions."""
    position, pattern = None, ""
    for part in place:
        if isinstance(part, int):
            tables = list(re.finditer(r"(?im)^[ \t]*\[\[.*" + pattern, text))
            position = tables[part].start() if part < len(tables) else position
            continue
        pattern = re.escape(part).replace("_", "[-_]")
        key = re.compile(rf"(?im)^[^#=\n]*(?<![\w-]){pattern}[\"']?\s*[=\].]")
        if found := key.search(text, position or 0):
            position = found.start()
    return None if position is None else text.count("\n", 0, position) + 1


def combine(layers: Sequence[tuple[str, Layer]]) -> tuple[dict[str, Any], dict[str, str]]:
    """Merge named layers, given weakest first. Returns the values and the layer of each."""
    values: dict[str, Any] = {}
    origins: dict[str, str] = {}
    for origin, layer in layers:
        for key, value in layer.items():
            before = values.get(key, "claude" if key == "agent" else None)
            repeated = value == before and not (key == "agent" and "agent_cmd" in values)
            replaced = [other for one, other in _CONFLICTS if one == key]
            replaced += _OF_THE_AGENT if key in ("agent", "agent_cmd") else ()
            for other in replaced if value else ():
                if not repeated or other == "mode":
                    values.pop(other, None)
                    origins.pop(other, None)
        for key, value in layer.items():
            if key in _TABLES:
                values[key] = {**values.get(key, {}), **value}
                origins.update({f"{key}.{name}": origin for name in value})
                continue
            if key in _LISTS:
                value = [*values.get(key, ()), *([value] if isinstance(value, str) else value)]
            values[key], origins[key] = value, origin
    return values, origins


def conflict_in(keys: Collection[str]) -> tuple[str, str] | None:
    """Two of these settings that can't be given together, if there are any."""
    return next((pair for pair in _CONFLICTS if all(key in keys for key in pair)), None)
