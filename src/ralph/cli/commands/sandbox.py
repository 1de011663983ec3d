"""`ralph sandbox`."""

from pathlib import Path
from typing import Any

import click

from ralph.cli.common import loop_argument
from ralph.cli.flags import layer, setting_flags


@click.group()
def sandbox() -> None:
    """Open a shell in what the agent sees.

    \b
    ralph sandbox shell
    """


@sandbox.command()
@loop_argument
@setting_flags("--tasks", "--setup", "--agent", "--agent-cmd", "--sandbox", "--allow", "--env")
def shell(name: str | None, **given: Any) -> int:
    """Open a shell with the agent's files, login, variables and network.

    Its workspace is a fresh copy of the loop's tip, so a running loop isn't disturbed, and nothing
    that you do there is kept.

    \b
    ralph sandbox shell
    ralph sandbox shell nightly --allow localhost:5432
    echo "npm test" | ralph sandbox shell
    """
    from ralph.api.find_loop import loop_to_run
    from ralph.api.sandbox_shell import open_shell
    from ralph.cli.screens import say

    return open_shell(loop_to_run(name, Path.cwd()), layer(given), say)


COMMANDS = [sandbox]
