"""`ralph init`."""

from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import interactive, json_option, print_json
from ralph.cli.flags import layer, setting_flags
from ralph.errors import RalphError, Stopped

if TYPE_CHECKING:
    from ralph.api.starting.init import NewLoop, Recipe
    from ralph.store.loops import Loop


@click.command()
@click.argument("name", required=False)
@click.option(
    "--recipe",
    type=click.Choice(["tickets", "coverage", "migration"], case_sensitive=False),
    help="A test-first backlog, a coverage ramp, or a migration to a clean build.",
)
@click.option("--target", type=float, metavar="PERCENT", help="For the coverage ramp. Default: 90.")
@setting_flags(
    *("--tasks", "--prompt", "--verify", "--setup", "--agent", "--agent-cmd"),
    *("--max-iterations", "--max-cost", "--max-time"),
)
@json_option
def init(
    name: str | None, recipe: "Recipe | None", target: float | None, as_json: bool, **given: Any
) -> None:
    """Make a loop, with the gates that this project already has.

    It takes the repository's plan if there is one, and otherwise starts with an example task.
    Everything goes in .ralph/NAME/, flags included, and no file is overwritten.

    \b
    ralph init
    ralph init cover --recipe coverage --target 95
    ralph init strict --recipe migration --prompt "Make the code pass mypy --strict"
    """
    from ralph.api.find_loop import new_loop
    from ralph.api.starting.init import init_loop
    from ralph.api.subfolder import with_folders
    from ralph.core.settings import Gate

    flags = layer(given)
    if interactive() and not as_json:
        _offer_repository(Path.cwd())
    loop = new_loop(name, Path.cwd())
    if "gates" in flags:
        flags["gates"] = with_folders((Gate(**gate) for gate in flags["gates"]), loop.root)
    made = init_loop(loop, recipe=recipe, target=target, **flags)
    if as_json:
        print_json(made)
    else:
        _show(loop, made)
        if made.gates and not recipe and interactive():
            _ask_about_failures(loop)
        _show_next_steps(loop, made)


def _offer_repository(folder: Path) -> None:
    from ralph.api.starting.new_repository import make_repository, needs_repository

    question = "This folder isn't a git repository. Run `git init` here?"
    if needs_repository(folder) and click.confirm(question, default=True):
        make_repository(folder)


def _ask_about_failures(loop: "Loop") -> None:
    from ralph.api.red_start import ask_at_init
    from ralph.cli.live import ask_yes_or_no
    from ralph.cli.screens import say

    say("\nRunning the gates once, to see how they stand. Ctrl-C skips this.", "faint")
    try:
        for warning in ask_at_init(loop, ask_yes_or_no):
            say(f"! {warning}", "warning")
    except (KeyboardInterrupt, Stopped):
        say()
    except RalphError as problem:
        say(f"! A run couldn't start yet. {problem}", "warning")


def _show(loop: "Loop", made: "NewLoop") -> None:
    from ralph.cli.screens import say
    from ralph.core.text import one_line

    say(f"Made the loop {made.loop}", "heading")
    say(f"  Files   {', '.join(made.files)}")
    if made.goal:
        say(f"  Goal    {one_line(made.goal)}")
    else:
        say(f"  Plan    {'one example task' if made.example else made.plan}")
    if made.setup:
        say(f"  Set-up  {made.setup}")
    for service in made.services:
        say(f"  Service {service}")
    for name, command in made.gates.items():
        say(f"  Gate    {name}: {one_line(command, 80)}")
    if not made.gates:
        say(
            "! No gate was found. Add one to loop.toml, or let `ralph plan` propose one.", "warning"
        )


def _show_next_steps(loop: "Loop", made: "NewLoop") -> None:
    from ralph.api.find_loop import name_in_commands
    from ralph.api.status import NextStep
    from ralph.cli.screens import show_steps

    name = name_in_commands(loop)
    steps = [NextStep(f"ralph tasks{name}", "see how the plan was read")] if made.plan else []
    if made.example:
        steps = [
            NextStep(f'ralph plan{name} "YOUR IDEA"', "have an agent write the tasks"),
            NextStep(f'ralph task add{name} "TITLE"', "or add them yourself"),
        ]
    show_steps([*steps, NextStep(f"ralph run{name}", "start it")], loop.root)


COMMANDS = [init]
