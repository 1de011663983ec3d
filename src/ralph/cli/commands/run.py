"""`ralph run`."""

import shlex
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import interactive, loop_argument, loop_names, print_json
from ralph.cli.flags import WithHeadings, layer, setting_flags

if TYPE_CHECKING:
    from ralph.store.loops import Loop


class _WithAgentArgs(WithHeadings):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta["agent_args"] = tuple(args[split + 1 :])
        ctx.meta["command"] = shlex.join(["ralph", "run", *args])
        return super().parse_args(ctx, list(self._with_learn_spelt_out(ctx, args[:split])))

    def _with_learn_spelt_out(self, ctx: click.Context, args: list[str]) -> Iterator[str]:
        """Click would take the LOOP in `--learn LOOP` for the flag's value."""
        options = (param for param in self.params if isinstance(param, click.Option))
        with_value = {name for option in options if not option.is_flag for name in option.opts}
        is_value = False
        for word, following in zip(args, [*args[1:], ""], strict=False):
            if word == "--learn" and not is_value:
                mode = following.lower() in ("propose", "apply")
                if not mode or following in loop_names(ctx, self.params[0], following):
                    word = "--learn=propose"
            is_value = not is_value and word in with_value
            yield word

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "[-- AGENT_ARGS]"]


@click.command(cls=_WithAgentArgs)
@loop_argument
@setting_flags()
@click.option("--detach", is_flag=True, help="Run in the background.")
@click.option("--dry-run", is_flag=True, help="Show what would happen, and the first prompt.")
@click.option("--json", "as_json", is_flag=True, help="Stream events, one JSON object a line.")
@click.pass_context
def run(
    ctx: click.Context,
    /,
    name: str | None,
    detach: bool,
    dry_run: bool,
    as_json: bool,
    **given: Any,
) -> int:
    """Work through a plan or toward a goal, landing what passes.

    \b
    ralph run --tasks prd.json --verify "pytest"
    ralph run --prompt "Port the parser to Rust" --verify "cargo test" -n 50 --max-cost 40
    ralph run --tasks tickets --watch --max-time 3d -n 200
    ralph run nightly --agent codex --detach -- -c model_reasoning_effort=high

    \b
    Exit: 0 complete, 1 a ceiling was reached, 2 blocked, 3 a question or approval waits,
    4 stalled, 5 can't work, 64 bad flag, setting or plan, 130 stopped.
    """
    from ralph.api.detached import start_detached
    from ralph.api.find_loop import loop_to_run
    from ralph.api.lessons.lesson_file import waiting_lessons
    from ralph.api.preview import preview
    from ralph.api.status import status_of
    from ralph.cli import lessons, screens
    from ralph.cli.sandbox_login import offer_login
    from ralph.core.events import EXIT_CODES

    flags = layer(given | {"agent_args": ctx.meta["agent_args"]})
    loop = loop_to_run(name, Path.cwd())
    if interactive() and not as_json:
        flags |= _offer_gates(loop, flags)
        if not dry_run:
            offer_login(loop, flags)
    if dry_run:
        (print_json if as_json else screens.show_preview)(preview(loop, flags))
        return 0
    if Path.cwd().resolve() != loop.root and "gates" in flags and not as_json:
        screens.say(f"Agents and gates run at the repository's root, {loop.root}.", "warning")
    if not detach:
        earlier = waiting_lessons(loop)
        status = run_in_view(loop, flags, ctx.meta["command"], as_json)
        if not as_json:
            new = waiting_lessons(loop) != earlier
            lessons.offer(loop, ask=new and status != EXIT_CODES["stopped"])
        return status
    start_detached(loop, flags, ctx.meta["command"])
    (print_json if as_json else screens.show_status)(status_of(loop))
    return 0


def run_in_view(loop: "Loop", flags: dict[str, Any], command: str, as_json: bool) -> int:
    from ralph.api.running import run_loop
    from ralph.api.status import status_of
    from ralph.cli.live import ask_yes_or_no, ignoring_closed_output, watching
    from ralph.cli.screens import show_ending
    from ralph.core.events import EXIT_CODES

    ask = ask_yes_or_no if interactive() and not as_json else None
    with watching(as_json) as (listener, interrupt):
        ending = run_loop(
            loop, flags, listener=listener, interrupt=interrupt, command=command, ask=ask
        )
    if not as_json:
        with ignoring_closed_output():
            show_ending(status_of(loop))
    return EXIT_CODES[ending.outcome]


def _offer_gates(loop: "Loop", flags: dict[str, Any]) -> dict[str, Any]:
    from ralph.api.flags import as_flags, lack_of_gates
    from ralph.cli.screens import say

    if not (missing := lack_of_gates(loop, flags)):
        return {}
    if missing.detected:
        say("No gate is set. This project has:")
        for gate in missing.detected:
            say(f"  {gate.command}")
        sys.stdout.flush()
        if click.confirm("Verify the work with these?", default=True):
            return {"gates": as_flags(missing.detected)}
    raise missing


COMMANDS = [run]
