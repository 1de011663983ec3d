"""Commands that tell a loop something: stop, steer, answer and approve."""

from typing import TYPE_CHECKING

import click

from ralph.cli.common import TextCommand, interactive, loop_and, loop_argument, the_loop
from ralph.core.text import show_task
from ralph.errors import BadInput

if TYPE_CHECKING:
    from ralph.store.loops import Loop

_text_arguments = click.argument("words", metavar="[LOOP] TEXT", nargs=-1)
_task_option = click.option("--task", metavar="ID", help="Which task, if several wait.")


def _loop_and_text(words: tuple[str, ...]) -> tuple["Loop", str]:
    try:
        return loop_and(words, "TEXT")
    except BadInput as problem:
        if not words[1:]:
            raise
        raise BadInput(f"{problem} To name a task, use --task.") from None


@click.command()
@loop_argument
@click.option("--after-iteration", is_flag=True, help="Let the iteration under way finish first.")
@click.option("--cancel", is_flag=True, help="Take back --after-iteration, and go on.")
def stop(name: str | None, after_iteration: bool, cancel: bool) -> None:
    """Stop a running loop. The next run goes on from there."""
    from ralph.api import steering

    loop = the_loop(name)
    if cancel and after_iteration:
        raise click.UsageError("Give --cancel or --after-iteration, not both.")
    if cancel:
        steering.cancel_stop(loop)
        print(f"{loop.name} goes on.")
    elif not steering.stop(loop, now=not after_iteration):
        print(f"{loop.name} isn't running.")
    elif after_iteration:
        print(f"{loop.name} will stop after this iteration.")
    else:
        print(f"{loop.name} is still stopping." if loop.running() else f"{loop.name} has stopped.")


@click.command(cls=TextCommand)
@_text_arguments
@click.option("--task", metavar="ID", help="Keep it for the next attempt at this task.")
def steer(words: tuple[str, ...], task: str | None) -> None:
    """Add a note to the next prompt, once.

    \b
    ralph steer "Use the existing retry helper in net.py"
    ralph steer --task 3 "The fixture is in tests/data"
    """
    from ralph.api import steering
    from ralph.cli.screens import say

    ref = steering.steer(*_loop_and_text(words), task)
    say(f"The next prompt{f' for {show_task(ref.id)}' if ref else ''} will carry it.")


@click.command(cls=TextCommand)
@_text_arguments
@_task_option
def answer(words: tuple[str, ...], task: str | None) -> None:
    """Answer the question that a task is waiting on.

    \b
    ralph answer "Use Decimal throughout"
    """
    from ralph.api import steering
    from ralph.api.status import status_of
    from ralph.cli.screens import say, show_next

    loop, text = _loop_and_text(words)
    asked = steering.answer(loop, text, task)
    say(f"The next prompt for {show_task(asked.task.id)} will carry your answer.")
    show_next(status_of(loop))


@click.command()
@loop_argument
@_task_option
@click.option("--reject", metavar="REASON", help="Send it back to the agent, with this reason.")
@click.option("--lessons", is_flag=True, help="Decide on what --learn has proposed instead.")
@click.option("-y", "--yes", is_flag=True, help="Don't ask first.")
def approve(
    name: str | None, task: str | None, reject: str | None, lessons: bool, yes: bool
) -> int:
    """Show a waiting candidate and land it, or send it back.

    It is judged again first, and no agent runs. In a terminal you are asked before it lands.
    If no candidate waits, this is about the lessons that --learn has proposed.

    \b
    ralph approve
    ralph approve --reject "Keep the old test; the API must not change"
    """
    from ralph.api import approval
    from ralph.api.lessons.lesson_file import only_lessons_wait
    from ralph.api.status import status_of
    from ralph.cli.live import watching
    from ralph.cli.screens import say, show_diff, show_next
    from ralph.core.events import EXIT_CODES

    loop = the_loop(name)
    if lessons and task:
        raise click.UsageError("--lessons and --task don't go together. Give one.")
    if lessons or (not task and only_lessons_wait(loop)):
        return _approve_lessons(loop, reject is not None, yes)
    held = approval.held_candidate(loop, task)
    if reject is not None:
        approval.send_back(loop, held, reject)
        say(f"Sent back. The next attempt at {show_task(held.task.id)} is told why.")
        show_next(status_of(loop))
        return 0
    show_diff(held.diff)
    say(f"\n{show_task(held.task.id, 'Task')} waits because {held.reason}", "warning")
    if interactive() and not yes and not click.confirm("Land it?"):
        return EXIT_CODES["waiting"]
    with watching(as_json=False) as (listener, interrupt):
        landed = approval.approve(loop, held, listener, interrupt)
    if landed is None:
        say("Approved. The running loop will judge it again and land it.")
    show_next(status_of(loop))
    return EXIT_CODES["stalled"] if landed is False else 0


def _approve_lessons(loop: "Loop", reject: bool, yes: bool) -> int:
    from ralph.api.lessons.lesson_file import reject_lessons
    from ralph.cli.lessons import decide
    from ralph.core.events import EXIT_CODES

    if reject:
        reject_lessons(loop)
        print("The lessons are dropped.")
        return 0
    return 0 if decide(loop, ask=interactive() and not yes) else EXIT_CODES["waiting"]


COMMANDS = [stop, steer, answer, approve]
