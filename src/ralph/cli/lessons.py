"""Showing the lessons that `--learn` has proposed, and asking about them."""

import click

from ralph.api.find_loop import name_in_commands
from ralph.api.lessons.lesson_file import approve_lessons, proposed_lessons, waiting_lessons
from ralph.cli.common import interactive
from ralph.cli.screens import say, show_diff
from ralph.errors import RalphError
from ralph.store.loops import Loop


def decide(loop: Loop, ask: bool) -> bool:
    """Show the lessons and apply them. Returns False if the person declines."""
    revision = proposed_lessons(loop)
    if revision.diff:
        show_diff(revision.diff)
        if ask and not click.confirm(f"\nChange {revision.name} like this?"):
            _mention(loop)
            return False
    approve_lessons(loop, revision)
    say(f"{revision.name} {'is changed' if revision.diff else 'has these lessons already'}.")
    return True


def offer(loop: Loop, ask: bool) -> None:
    """Offer waiting lessons after a run. No error here changes the run's exit status."""
    if not waiting_lessons(loop):
        return
    try:
        say()
        if ask and interactive():
            decide(loop, ask=True)
        else:
            _mention(loop)
    except RalphError as problem:
        say(str(problem), "warning")
    except (click.Abort, KeyboardInterrupt, OSError):  # OSError: the terminal has closed
        pass


def _mention(loop: Loop) -> None:
    command = f"ralph approve{name_in_commands(loop)} --lessons"
    say(f"Lessons for the prompt wait: `{command}` shows and applies them.", "warning")
