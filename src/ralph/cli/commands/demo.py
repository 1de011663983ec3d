"""`ralph demo`."""

import os
import shlex
import shutil
import sys
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ralph.cli.flags import layer, setting_flags

if TYPE_CHECKING:
    from ralph.core.events import Event
    from ralph.core.state import State
    from ralph.store.journal import Listener
    from ralph.store.loops import Loop

_JOB = "Demo: the real loop on a scratch project, with two tasks."
_SCRIPTED = (
    "The agent is a built-in script, not a model, so it needs no key and no sandbox.\n"
    "It will lie, break a test, and write a test that checks nothing. Watch what lands.\n"
)
_REAL = "The agent is real: it uses your login and costs money, within the limits below.\n"


@click.command()
@click.option("-a", "--agent", metavar="NAME", help="A real agent, in place of the scripted one.")
@setting_flags("--model", "--sandbox")
def demo(**given: Any) -> int:
    """Watch the loop work on a scratch project. Needs no key.

    \b
    ralph demo
    ralph demo --agent claude
    """
    from ralph.api.demo import SCRIPT_ONLY, demo_loop
    from ralph.api.running import run_loop
    from ralph.cli.live import watching
    from ralph.cli.screens import say
    from ralph.core.events import EXIT_CODES

    flags = layer(given)
    agent = flags.get("agent")
    if "model" in flags and not agent:
        raise click.UsageError("The scripted agent has no model. Name a real one with --agent.")
    program = _program()
    if not agent:
        flags.setdefault("sandbox", SCRIPT_ONLY["sandbox"])
    command = shlex.join(["ralph", "run", *(f"--{key}={value}" for key, value in flags.items())])
    # The project's tests need a Python, and ours is the one that is surely here.
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    say(_JOB, "heading")
    say(_REAL if agent else _SCRIPTED)
    with demo_loop(agent) as loop, watching(as_json=False) as (show, interrupt):
        ending = run_loop(
            loop,
            flags if agent else {**SCRIPT_ONLY, **flags},
            listener=show if agent else _quoting(show),
            interrupt=interrupt,
            command=command,
        )
    _show_ending(loop, program, scripted=not agent)
    return EXIT_CODES[ending.outcome]


def _quoting(show: "Listener") -> "Listener":
    """Keep the script's words on the screen, and leave out the notes that open a real run."""
    from ralph.core.events import Activity, Notice, RunStarted

    def listen(event: "Event", state: "State") -> None:
        if isinstance(event, Activity):
            if state.calls:  # otherwise the runner is speaking
                show(Notice(f'The script says: "{event.text}"'), state)
        elif isinstance(event, RunStarted):
            show(replace(event, job=replace(event.job, origins={})), state)
        elif state.run.iterations or not isinstance(event, Notice):
            show(event, state)

    return listen


def _show_ending(loop: "Loop", program: str, scripted: bool) -> None:
    from ralph.api.status import NextStep, status_of
    from ralph.cli.screens import say, show_ending

    status = status_of(loop)
    steps = [replace(s, command=program + s.command.removeprefix("ralph")) for s in status.next]
    if scripted:
        steps.append(NextStep(f"{program} demo --agent claude", "the same job with a real agent"))
    say("  Project  a scratch one; delete it at will")
    show_ending(replace(status, next=steps))


def _program() -> str:
    """What to type for this Ralph in any folder. It may well not be on PATH."""
    own = os.environ.get("_RALPH_LAUNCHER") or sys.argv[0]
    if not os.access(own, os.X_OK):
        return shlex.join([sys.executable, "-m", "ralph"])
    found = shutil.which("ralph")
    return "ralph" if found and os.path.samefile(found, own) else shlex.quote(os.path.abspath(own))


COMMANDS = [demo]
