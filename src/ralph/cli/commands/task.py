"""`ralph task add|edit|move|skip|remove|done|reopen|keep`."""

import click

from ralph.cli.common import json_option, loop_and, print_json

_id_arguments = click.argument("words", metavar="[LOOP] ID", nargs=-1)


@click.group()
def task() -> None:
    """Add, edit, move, skip, remove, finish or reopen a task.

    These work on a plan of any format, and while the loop runs.

    \b
    ralph task add "Export as CSV" --check "pytest tests/test_export.py"
    ralph task move US-007 --before US-003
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
@click.option("--title", metavar="TEXT", help="Its new title.")
@click.option("--description", metavar="TEXT", help="Its new description.")
@click.option(
    "--criterion", "criteria", multiple=True, metavar="TEXT", help="Its new criteria. Repeatable."
)
@click.option("--check", metavar="CMD", help="Its new check.")
@click.option("--after", multiple=True, metavar="ID", help="All that it waits for. Repeatable.")
def edit(
    words: tuple[str, ...],
    title: str | None,
    description: str | None,
    criteria: tuple[str, ...],
    check: str | None,
    after: tuple[str, ...],
) -> None:
    """Replace parts of a task. An empty value removes that part.

    \b
    ralph task edit 4 --title "Export as TSV" --check "pytest tests/test_tsv.py"
    ralph task edit 4 --after ""
    """
    from ralph.api.edit_tasks import edit_task
    from ralph.cli.screens import say

    edited = edit_task(
        *loop_and(words, "ID"),
        title=title,
        description=description,
        criteria=criteria or None,
        depends_on=after or None,
        check=check,
    )
    say(f"Edited {edited.id}: {edited.title}")


@task.command()
@_id_arguments
@click.option("--before", metavar="ID", help="Put it in front of this task.")
@click.option("--after", metavar="ID", help="Put it behind this task.")
def move(words: tuple[str, ...], before: str | None, after: str | None) -> None:
    """Move a task next to another, or to the front. It takes that task's priority.

    \b
    ralph task move US-007
    ralph task move US-007 --after US-002
    """
    from ralph.api.edit_tasks import move_task
    from ralph.cli.screens import say

    moved = move_task(*loop_and(words, "ID"), before=before, after=after)
    say(f"Moved {moved.id}: {moved.title}")


@task.command()
@_id_arguments
def skip(words: tuple[str, ...]) -> None:
    """Leave a task out. It stays in the plan, and `ralph task reopen` brings it back.

    \b
    ralph task skip US-005
    """
    from ralph.api.edit_tasks import skip_task
    from ralph.cli.screens import say

    skipped = skip_task(*loop_and(words, "ID"))
    say(f"{skipped.id} is skipped: {skipped.title}")


@task.command()
@_id_arguments
def remove(words: tuple[str, ...]) -> None:
    """Take a task out of the plan. Work that landed for it stays.

    \b
    ralph task remove US-005
    """
    from ralph.api.edit_tasks import remove_task
    from ralph.cli.screens import say

    removed = remove_task(*loop_and(words, "ID"))
    say(f"Removed {removed.id}: {removed.title}")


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


@task.command()
@_id_arguments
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


COMMANDS = [task]
