"""`ralph task add|done|reopen`."""

import click

from ralph.cli.common import json_option, loop_and, print_json

_id_arguments = click.argument("words", metavar="[LOOP] ID", nargs=-1)


@click.group()
def task() -> None:
    """Add a task, mark one done, or reopen one.

    These work on a plan of any format, and while the loop runs.

    \b
    ralph task add "Export as CSV" --check "pytest tests/test_export.py"
    ralph task done US-004
    ralph task reopen US-002
    """


@task.command()
@click.argument("words", metavar="[LOOP] TITLE", nargs=-1)
@click.option("--description", default="", metavar="TEXT", help="What the agent should know.")
@click.option(
    "--criterion",
    "criteria",
    multiple=True,
    metavar="TEXT",
    help="What must hold at the end. Repeatable.",
)
@click.option("--check", metavar="CMD", help="Fails now, and passes once the task is done.")
@click.option("--after", multiple=True, metavar="ID", help="A task that it waits for. Repeatable.")
@click.option("--for-person", is_flag=True, help="Keep it from agents.")
@json_option
def add(
    words: tuple[str, ...],
    description: str,
    criteria: tuple[str, ...],
    check: str | None,
    after: tuple[str, ...],
    for_person: bool,
    as_json: bool,
) -> None:
    """Add a task behind all the others.

    \b
    ralph task add "Export as CSV" --criterion "Commas in a field are quoted" --after 3
    ralph task add "Rotate the staging key" --for-person
    """
    from ralph.api.edit_tasks import add_task
    from ralph.cli.screens import say

    added = add_task(
        *loop_and(words, "TITLE"),
        description=description,
        criteria=criteria,
        depends_on=after,
        check=check,
        for_person=for_person,
    )
    if as_json:
        print_json({"id": added.id, "title": added.title})
    else:
        say(f"Added {added.id}: {added.title}")


@task.command()
@_id_arguments
def done(words: tuple[str, ...]) -> None:
    """Mark a task done, on your word.

    \b
    ralph task done US-004
    """
    from ralph.api.edit_tasks import finish_task
    from ralph.cli.screens import say

    finished = finish_task(*loop_and(words, "ID"))
    say(f"{finished.id} is done: {finished.title}")


@task.command()
@_id_arguments
def reopen(words: tuple[str, ...]) -> None:
    """Open a task again. Its work stays; `ralph undo` reverts that too.

    \b
    ralph task reopen US-002
    """
    from ralph.api.edit_tasks import reopen_task
    from ralph.cli.screens import say

    reopened = reopen_task(*loop_and(words, "ID"))
    say(f"{reopened.id} is open: {reopened.title}")


COMMANDS = [task]
