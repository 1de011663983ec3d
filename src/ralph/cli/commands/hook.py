"""`ralph hook`. On stdout is the JSON that Claude Code reads; a fault lets it stop."""

import re
import sys
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import loop_argument, print_json
from ralph.cli.flags import layer, setting_flags
from ralph.errors import BadInput, RalphError

if TYPE_CHECKING:
    from ralph.api.hook.binding import HookAnswer
    from ralph.api.hook.hook_input import HookInput

USAGE = '/ralph-loop GOAL [--verify "CMD"]... [--loop NAME] [--max-iterations N]'
_NAMES = r"--(?:verify|loop|max-iterations|gate-timeout)"
_QUOTED = r""""((?:\\.|[^"\\])*)"|'([^']*)'|“([^”]*)”"""
_FLAG = re.compile(
    rf"""(?<!\S)({_NAMES}|-n(?=\s+\d))(?:=|\s+)(?:{_QUOTED}|([^\s"'“-][^\s"']*))(?:\s+|\Z)""", re.S
)


@click.group()
def hook() -> None:
    """Hold a Claude Code conversation to your gates.

    \b
    ralph hook stop --verify "pytest"
    """


@hook.command()
@loop_argument
@setting_flags("--verify", "--max-iterations", "--gate-timeout")
def stop(name: str | None, **given: Any) -> None:
    """As a Stop hook, send Claude back to work while a gate is red.

    The gates are those of --verify, or else the loop's. They run in your checkout, with no sandbox
    and no ratchet. Register it in .claude/settings.json:

    \b
    {"hooks": {"Stop": [{"hooks": [{"type": "command", "timeout": 3600,
      "command": "ralph hook stop --verify pytest"}]}]}}
    """
    from ralph.api.hook.hook_input import STOP
    from ralph.api.hook.stop_hook import every_stop

    flags = layer(given)
    _print_answer(every_stop(_event(STOP), name, flags))


@hook.command()
def plugin() -> None:
    """What Ralph's plugin calls, for its commands and at each stop."""
    from ralph.api.hook.hook_input import COMMAND, STOP

    event = _event(STOP, COMMAND)
    if event.name == COMMAND:
        try:
            print_json(_command(event))
        except click.ClickException as problem:
            print_json(_refusal(f"Ralph: {problem.format_message()}"))
        except RalphError as problem:
            print_json(_refusal(f"Ralph: {problem}"))
    elif event.bound:
        from ralph.api.hook.stop_hook import bound_stop

        _print_answer(bound_stop(event))


def _event(*expected: str) -> "HookInput":
    from ralph.api.hook.hook_input import read_event

    piped = sys.stdin is not None and not sys.stdin.isatty()
    return read_event(sys.stdin.buffer.read() if piped else b"", *expected)


def _command(event: "HookInput") -> dict[str, Any]:
    from ralph.api.hook import stop_hook

    if event.command == "ralph-cancel":
        return _refusal(stop_hook.cancel(event))  # so it costs no request to the model
    if event.command != "ralph-loop":
        return {}
    goal, pairs = parse_slash_command(event.arguments)
    words = [word for pair in pairs if pair[0] != "--loop" for word in pair]
    with stop.make_context("/ralph-loop", words) as context:
        flags = layer({key: value for key, value in context.params.items() if key != "name"})
    started = stop_hook.start(event, goal, dict(pairs).get("--loop"), flags)
    told = {"hookEventName": event.name, "additionalContext": started.reason}
    return {"systemMessage": started.message, "hookSpecificOutput": told}


def _refusal(reason: str) -> dict[str, Any]:
    from ralph.core.text import plain

    return {"decision": "block", "reason": plain(reason)}


def _print_answer(answer: "HookAnswer | None") -> None:
    if answer:
        refusal = _refusal(answer.reason) if answer.reason else {}
        print_json({**refusal, "systemMessage": answer.message})


COMMANDS = [hook]


def parse_slash_command(text: str) -> tuple[str, list[tuple[str, str]]]:
    """Split the text after /ralph-loop into the goal and its flags. No shell reads it."""
    text, first, last = text.strip(), [], []
    while found := _FLAG.match(text):
        first.append(found)
        text = text[found.end() :]
    end = len(text)
    for found in reversed(list(_FLAG.finditer(text))):
        if found.end() == end:
            last.append(found)
            end = found.start()
    if not (goal := text[:end].strip()):
        raise BadInput(f"There is no goal. Write {USAGE}")
    stray = re.search(rf"(?<!\S){_NAMES}(?![^\s=])", goal)
    if stray and not re.fullmatch(_QUOTED, goal, re.S):
        raise BadInput(
            f"{stray[0]} is inside the goal. Put flags before or after it, with a value that has "
            "spaces in quotes. If it is part of the goal, put it in `backticks`."
        )
    return goal, [(found[1], _flag_value(found)) for found in (*first, *reversed(last))]


def _flag_value(flag: re.Match[str]) -> str:
    if flag[2] is not None:
        return re.sub(r'\\(["\\])', r"\1", flag[2])
    return flag[3] or flag[4] or flag[5] or ""
