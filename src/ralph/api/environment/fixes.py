"""A change to loop.toml that fixes a fault of the environment, and how it is written."""

from collections.abc import MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import tomlkit

from ralph.api.starting.loop_file import formatter_files
from ralph.config import VERSION, Layer, parse_settings
from ralph.core.text import one_line
from ralph.errors import BadInput
from ralph.plans.documents import read_user_text
from ralph.store.loops import Loop, add_to_index
from ralph.system.files import write_atomically

SAVED_FLAGS = ("goal", "setup", "agent", "agent_cmd", "gates")  # with the plan; no other ever is


@dataclass(frozen=True)
class Fix:
    """Adds `value` to a list or as a service's preset, or sets the `folder` or `run` of `gate`."""

    setting: Literal["copy", "allow", "env", "services", "folder", "run"]
    value: str
    gate: str | None = None
    service: dict[str, Any] = field(default_factory=dict, compare=False)  # its other keys
    text: str = field(init=False, default="")  # the setting, as a person would write it

    def __post_init__(self) -> None:
        value = tomlkit.string(self.value).as_string()
        if self.gate is not None:
            text = f"{self.setting} = {value} in the gate `{one_line(self.gate)}`"
        elif self.setting == "services":
            text = tomlkit.dumps({"services": [self.table]}).strip().replace("\n\n", "\n")
        else:
            text = f"{self.setting} = [{value}]"
        object.__setattr__(self, "text", text)

    @property
    def table(self) -> dict[str, Any]:
        return {"name": self.value, "preset": self.value, **self.service}


def apply_fixes(loop: Loop, fixes: Sequence[Fix], flags: Layer | None = None) -> None:
    """Write the fixes to loop.toml, keeping its comments. A new loop is made from `flags`."""
    flags, name = flags or {}, loop.inside(loop.settings_file)
    parse_settings(before := read_user_text(loop.settings_file), name)
    settings, new = tomlkit.parse(before), not loop.exists()
    if new:
        settings["version"] = VERSION
        if plan := flags.get("tasks"):
            settings["tasks"] = plan.removeprefix(f"{loop.root}/")
        settings.update({key: flags[key] for key in SAVED_FLAGS if key in flags})
    for fix in fixes:
        if fix.gate is not None:
            gate = _gate(settings, fix.gate, flags)
            gate[_key(gate, fix.setting)] = fix.value
        elif fix.setting == "services":
            _add_table(settings, "services", fix.table)
        elif isinstance(values := settings.get(key := _key(settings, fix.setting), []), str):
            settings[key] = list(dict.fromkeys([values, fix.value]))
        elif fix.value not in values:
            values.append(fix.value)
            settings[key] = values
    parse_settings(text := tomlkit.dumps(settings), name)
    write_atomically(loop.settings_file, text.encode())
    if new:
        for file, body in formatter_files(loop).items():
            file.write_text(body)
        add_to_index(loop)


def _key(table: MutableMapping[str, Any], name: str) -> str:
    """The key as the file spells it, since letter case doesn't matter there."""
    return next((key for key in table if key.strip().lower() == name), name)


def _gate(settings: MutableMapping[str, Any], name: str, flags: Layer) -> Any:
    """The gate's table. Gates that only flags gave are added to the file first."""
    gates, given = _key(settings, "gates"), flags.get("gates", ())
    saved = {gate[_key(gate, "name")].strip() for gate in settings.get(gates, [])}
    for gate in (gate for gate in given if gate["name"] not in saved):
        _add_table(settings, "gates", gate)
    for gate in settings.get(gates, []):
        if gate[_key(gate, "name")].strip() == name:
            return gate
    raise BadInput(f"loop.toml has no gate `{one_line(name)}`. Add it there under [[gates]].")


def _add_table(settings: MutableMapping[str, Any], name: str, table: dict[str, Any]) -> None:
    if (key := _key(settings, name)) not in settings:
        settings[key] = tomlkit.aot()
    if table not in settings[key]:
        settings[key].append(table)
