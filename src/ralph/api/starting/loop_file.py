"""The text of a new loop.toml: short, with the likeliest changes ready as comments."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ralph import project
from ralph.config import VERSION, parse_settings
from ralph.core.agent_names import AGENT_NAMES
from ralph.core.settings import Gate, Limits, Service
from ralph.plans.documents import read_user_text
from ralph.store.loops import Loop
from ralph.system.files import write_atomically
from ralph.work.services.presets import PRESETS

_NO_GATES = '# [[gates]]\n# name = "tests"\n# run = "make test"\n'
# Prettier reads ignore files only at the top, but takes each file's nearest settings.
_NOT_FOR_PRETTIER = """\
# Has Prettier pass over this folder. JSON would be checked without a pragma, hence the parser.
requirePragma: true
parser: markdown
"""


def loop_file(
    layer: Mapping[str, Any],
    gates: Sequence[Gate],
    detected_setup: str | None,
    services: Sequence[Service] = (),
) -> str:
    limits, usual = dict(layer.get("limits", {})), Limits()
    work = "goal" if "goal" in layer else "tasks"
    agent = "agent_cmd" if "agent_cmd" in layer else "agent"
    lines = [
        "# Read again before each iteration, so an edit steers a running loop.",
        f"version = {VERSION}",
        _line(work, layer[work]),
        _set_or_shown(layer, agent, AGENT_NAMES[0], f"or {', '.join(AGENT_NAMES[1:])}"),
    ]
    if "setup" in layer or detected_setup:
        why = "set this to always install, instead of borrowing what the checkout has"
        lines.append(_set_or_shown(layer, "setup", detected_setup, why))
    lines += [
        _set_or_shown({}, "protect", ["infra/**"], "files that no candidate may change"),
        "",
        "[limits]  # for each run",
        _set_or_shown(limits, "iterations", usual.iterations),
        _set_or_shown(limits, "cost_usd", int(usual.cost_usd)),
        _set_or_shown(limits, "time", f"{usual.time / 3600:g}h"),
        *(_line(k, v) for k, v in limits.items() if k not in ("iterations", "cost_usd", "time")),
        "",
        *(service_table(service) for service in services),
        "# The runner runs the gates itself. Work lands only if none of them gets worse.",
    ]
    return "\n".join([*lines, _tables(gates) or _NO_GATES])


def add_gates(loop: Loop, gates: Sequence[Gate]) -> None:
    if gates:
        text = read_user_text(loop.settings_file).removesuffix(_NO_GATES).rstrip()
        text += f"\n{_tables(gates)}"
        parse_settings(text, loop.inside(loop.settings_file))
        write_atomically(loop.settings_file, text.encode())


def _tables(gates: Sequence[Gate]) -> str:
    tables = (gate.model_dump(mode="json", exclude_defaults=True) for gate in gates)
    return "\n".join(
        "[[gates]]\n" + "".join(f"{_line(key, value)}\n" for key, value in table.items())
        for table in tables
    )


def can_start(service: Service) -> bool:
    return not service.preset or bool(PRESETS[service.preset].find())


def service_table(service: Service) -> str:
    """One whose server isn't installed is a comment, since the gates may well pass without it."""
    table = service.model_dump(mode="json", exclude_defaults=True)
    env = table.pop("env", {})
    lines = ["[[services]]", *(_line(key, value) for key, value in table.items())]
    lines += [_line(f"env.{name}", value) for name, value in env.items()]
    if can_start(service):
        lines.insert(0, "# Each attempt and gate gets this, empty. Delete it if no test needs it.")
    else:
        lines = [f"# {line}" for line in (PRESETS[service.preset or ""].missing(service), *lines)]
    return "\n".join([*lines, ""])


def _set_or_shown(layer: Mapping[str, Any], key: str, example: object, remark: str = "") -> str:
    if key in layer:
        return _line(key, layer[key])
    return f"# {_line(key, example)}" + (f"  # {remark}" if remark else "")


def _line(key: str, value: Any) -> str:
    import tomlkit

    if isinstance(value, str) and "\\" in value and value.isprintable() and "'" not in value:
        return f"{key} = '{value}'"  # a pattern reads better without doubled backslashes
    return f"{key} = {tomlkit.item(value).as_string()}"


def formatter_files(loop: Loop) -> dict[Path, str]:
    wanted = project.uses_prettier(loop.root)
    return {loop.folder / ".prettierrc": _NOT_FOR_PRETTIER} if wanted else {}
