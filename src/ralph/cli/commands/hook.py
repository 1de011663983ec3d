"""`ralph hook`. On stdout is the JSON that Claude Code reads; a fault lets it stop."""

import sys
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import loop_argument, print_json
from ralph.cli.flags import layer, setting_flags
from ralph.errors import RalphError

if TYPE_CHECKING:
    from ralph.api.hook.binding import Answer
    from ralph.api.hook.hook_input import HookEvent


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


def _event(*expected: str) -> "HookEvent":
    from ralph.api.hook.hook_input import read_event

    piped = sys.stdin is not None and not sys.stdin.isatty()
    return read_event(sys.stdin.buffer.read() if piped else b"", *expected)


def _command(event: "HookEvent") -> dict[str, Any]:
    from ralph.api.hook import stop_hook
    from ralph.cli.slash import split

    if event.command == "ralph-cancel":
        return _refusal(stop_hook.cancel(event))  # so it costs no request to the model
    if event.command != "ralph-loop":
        return {}
    goal, pairs = split(event.arguments)
    words = [word for pair in pairs if pair[0] != "--loop" for word in pair]
    with stop.make_context("/ralph-loop", words) as context:
        flags = layer({key: value for key, value in context.params.items() if key != "name"})
    started = stop_hook.start(event, goal, dict(pairs).get("--loop"), flags)
    told = {"hookEventName": event.name, "additionalContext": started.reason}
    return {"systemMessage": started.message, "hookSpecificOutput": told}


def _refusal(reason: str) -> dict[str, Any]:
    from ralph.core.text import plain

    return {"decision": "block", "reason": plain(reason)}


def _print_answer(answer: "Answer | None") -> None:
    if answer:
        refusal = _refusal(answer.reason) if answer.reason else {}
        print_json({**refusal, "systemMessage": answer.message})


COMMANDS = [hook]
