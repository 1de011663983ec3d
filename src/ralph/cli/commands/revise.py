"""`ralph revise`."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ralph.cli.common import TextCommand, loop_names, the_loop

if TYPE_CHECKING:
    from ralph.core.events import LineComment, RevisionAsked
    from ralph.store.loops import Loop


@click.command(cls=TextCommand)
@click.argument("words", metavar="[LOOP] [TASK] [TEXT]", nargs=-1, shell_complete=loop_names)
@click.option("--at", "place", metavar="FILE[:LINES]", help="The file, or lines, that it is about.")
@click.option("--from-pr", is_flag=True, help="Take review comments and failing checks.")
@click.option("--watch", is_flag=True, help="With --from-pr: run the loop, and keep doing so.")
@click.pass_context
def revise(
    ctx: click.Context, words: tuple[str, ...], place: str | None, from_pr: bool, watch: bool
) -> int:
    """Ask for a change to work that has landed.

    The task opens again, and its next prompt has the request and what had landed. TASK may be
    left out if only one has landed, or with --at, which finds the task that wrote those lines.

    \b
    ralph revise US-003 "Round half up, not to even."
    ralph revise --at src/cart.py:12-18 "Use Decimal here."
    ralph revise --from-pr --watch
    """
    from ralph.api.revising import revise as api

    if from_pr:
        if place is not None or words[1:]:
            raise click.UsageError("With --from-pr, give at most the loop's name.")
        return _from_pull_request(the_loop(words[0] if words else None), watch)
    if watch:
        raise click.UsageError("--watch goes with --from-pr.")
    if not 1 <= len(words) <= 3:
        raise click.UsageError("Give [LOOP] TASK TEXT, with TEXT in quotes.")
    *names, text = words
    loop, task = _loop_and_task(names, loop_names(ctx, ctx.command.params[0], ""))
    if not task and _is_a_name(loop, text):
        raise click.UsageError("The TEXT is missing. Say in quotes what should change.")
    if place is not None:
        _show(loop, api.revise(loop, "", task, [_comment(loop, place, text)]))
    else:
        _show(loop, api.revise(loop, text, task))
    return 0


def _loop_and_task(names: Sequence[str], loops: Sequence[str]) -> tuple["Loop", str | None]:
    if names[1:] or (names and names[0] in loops):
        return the_loop(names[0]), names[1] if names[1:] else None
    return the_loop(None), names[0] if names else None


def _is_a_name(loop: "Loop", word: str) -> bool:
    from ralph.api.status import plan_of
    from ralph.store.journal import Journal

    ids = (task.id for task in plan_of(loop, Journal(loop).state)[0].tasks)
    return word.casefold() in map(str.casefold, [loop.name, *ids])


def _comment(loop: "Loop", place: str, text: str) -> "LineComment":
    """A path counts from the current folder if that is in the loop's repository."""
    from ralph.core.events import LineComment

    if not (found := re.fullmatch(r"(?s)(.+?)(?::([0-9]{1,9})(?:-([0-9]{1,9}))?)?", place)):
        raise click.UsageError("--at needs a file, as in src/cart.py or src/cart.py:12-18.")
    here = Path.cwd().resolve()
    file = Path(os.path.normpath((here if loop.inside(here) else loop.root) / found[1]))
    line, last = (int(number) if number else None for number in found.groups()[1:])
    return LineComment(loop.inside(file) or found[1], text, line, last)


def _from_pull_request(loop: "Loop", watch: bool) -> int:
    from ralph.api.find_loop import name_in_commands
    from ralph.api.history import last_flags
    from ralph.api.revising.from_pull_request import revise_from_pull_request
    from ralph.cli.commands.run import run_in_view
    from ralph.cli.screens import say
    from ralph.store.journal import Journal

    found = revise_from_pull_request(loop)
    if not found.revisions:
        say(f"Nothing new on {found.url}")
    _show(loop, found.revisions, with_next_step=not watch)
    if not watch:
        return 0
    flags = {**last_flags(loop, Journal(loop).state), "watch": True, "from_pr": True}
    flags.pop("every", None)
    return run_in_view(
        loop, flags, f"ralph revise{name_in_commands(loop)} --from-pr --watch", False
    )


def _show(loop: "Loop", asked: Sequence["RevisionAsked"], with_next_step: bool = True) -> None:
    from ralph.api.find_loop import name_in_commands
    from ralph.api.status import status_of
    from ralph.cli.screens import say, show_next
    from ralph.core.event_lines import describe

    for _, line in (line for revision in asked for line in describe(revision)):
        say(line)
    if not (asked and with_next_step):
        return
    how = "The running loop takes it up." if loop.running() else "The next run makes it."
    then = f" Then `ralph pr{name_in_commands(loop)}` pushes and answers."
    say(how + then * bool(asked[0].source))
    show_next(status_of(loop))


COMMANDS = [revise]
