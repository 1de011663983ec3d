"""`ralph task keep`."""

import click

from ralph.cli.commands.task import task
from ralph.cli.common import loop_and


@task.command()
@click.argument("words", nargs=-1, metavar="[LOOP] ID")
def keep(words: tuple[str, ...]) -> None:
    """Say that a reworded task is the same one, so that it keeps its history.

    The loop asks for this when an edit of the plan could mean two things.

    \b
    ralph task keep US-003
    """
    from ralph.api.steering import keep_history
    from ralph.cli.screens import say
    from ralph.core.text import one_line

    was, now = keep_history(*loop_and(words, "ID"))
    say(f'{now.id} has the history of "{one_line(was.title, 60)}".')


COMMANDS: list[click.Command] = []
