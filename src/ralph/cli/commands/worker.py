"""`ralph worker`."""

from typing import TYPE_CHECKING, Any

import click

from ralph.cli.common import Flag
from ralph.cli.flags import layer, setting_flags

if TYPE_CHECKING:
    from ralph.core.event_lines import Tone


@click.command()
@click.option("--temporal", metavar="HOST:PORT", help="The Temporal server to take work from.")
@click.option(
    "--slots",
    cls=Flag,
    type=click.IntRange(1, 256),
    default=1,
    metavar="N",
    help="Attempts and gate runs to have going at once. Default: 1.",
)
@click.option("--git-remote", metavar="URL", help="Use only this remote. Default: the job's.")
@setting_flags("--task-queue", "--sandbox", "--allow", "--env")
def worker(slots: int, **given: Any) -> None:
    """Do the work of runs that are started with --temporal.

    Agents use this machine's logins. The sandbox is as these flags and your user settings have it,
    whatever a job asks for. Ctrl-C hands the work under way to another worker.

    \b
    ralph worker --temporal localhost:7233 --slots 2 --git-remote git@example.com:team/app.git
    """
    import threading
    import time
    from contextlib import suppress

    from ralph.api.cluster import run_worker
    from ralph.cli.live import watching
    from ralph.cli.screens import say

    lock = threading.Lock()

    def show(line: str, tone: "Tone") -> None:
        with lock, suppress(OSError):  # a closed terminal mustn't lose the work under way
            say(f"{time.strftime('%H:%M:%S')} {line}", tone)

    with watching(as_json=True) as (_, interrupt):
        run_worker(layer(given), slots, show, interrupt)


COMMANDS = [worker]
