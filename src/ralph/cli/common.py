"""Arguments and output that several commands share."""

import dataclasses
import json
import re
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from ralph.store.loops import Loop


class Flag(click.Option):
    """An option whose help omits click's `[x>=1]`. The error for a bad value gives the range."""

    def get_help_extra(self, ctx: click.Context) -> click.types.OptionHelpExtra:
        return {}


class TextCommand(click.Command):
    """A command that ends in a text, which may begin with a dash: no flag's name has a space."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        valued = {
            name
            for option in self.params
            if isinstance(option, click.Option) and not option.is_flag
            for name in option.opts
        }
        for at, word in enumerate(() if "--" in args else args):
            if re.match(r"-[^=]*\s", word) and not (at and args[at - 1] in valued):
                return super().parse_args(ctx, [*args[:at], *args[at + 1 :], "--", word])
        return super().parse_args(ctx, args)


def loop_names(ctx: click.Context, param: click.Parameter, start: str) -> list[str]:
    from ralph.api.find_loop import all_loops

    return sorted({loop.name for loop in all_loops(Path.cwd()) if loop.name.startswith(start)})


loop_argument = click.argument("name", metavar="[LOOP]", required=False, shell_complete=loop_names)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def the_loop(name: str | None) -> "Loop":
    from ralph.api.find_loop import find_loop

    return find_loop(name, Path.cwd())


def loop_and(words: tuple[str, ...], what: str) -> tuple["Loop", str]:
    """Parse the arguments of a command of the form `[LOOP] WHAT`."""
    if len(words) not in (1, 2):
        raise click.UsageError(f"Give [LOOP] {what}, with {what} in quotes if it has spaces.")
    return the_loop(words[0] if words[1:] else None), words[-1]


def print_json(value: Any) -> None:
    print(json.dumps(value, default=dataclasses.asdict), flush=True)


def interactive() -> bool:
    return sys.stdin is not None and sys.stdin.isatty() and sys.stdout.isatty()
