"""The command line: parse, call `ralph.api`, show.

Commands import the API inside their functions, so that `ralph --help` stays quick.
"""

import gc
import os
import sys
from collections.abc import Sequence
from typing import NoReturn

from ralph.errors import BadInput, CannotWork, RalphError, Stopped

BUG = 70


def main(args: Sequence[str] | None = None) -> NoReturn:
    if os.name == "nt":
        _fail("Ralph doesn't run on native Windows. Use it inside WSL.", CannotWork.exit_code)
    # Most of a short command is imports, which make no garbage to look for, then or at the exit.
    gc.set_threshold(20_000)
    try:
        _run(args)
    except KeyboardInterrupt:
        sys.exit(Stopped.exit_code)
    finally:
        gc.freeze()


def _run(args: Sequence[str] | None) -> NoReturn:
    import click

    from ralph.cli.group import ralph

    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="replace")
    try:
        sys.exit(ralph.main(args, prog_name="ralph", standalone_mode=False) or 0)
    except click.exceptions.NoArgsIsHelpError as bare:
        print(bare.format_message())
        sys.exit(0)
    except click.ClickException as problem:
        context = getattr(problem, "ctx", None)
        hint = f"\nSee `{context.command_path} --help`." if context else ""
        _fail(problem.format_message() + hint, BadInput.exit_code)
    except click.Abort:
        sys.exit(Stopped.exit_code)
    except RalphError as problem:
        _fail(str(problem), problem.exit_code)
    except OSError as problem:
        where = f"{problem.filename}: " if problem.filename else ""
        _fail(
            f"{where}{problem.strerror or problem}. Fix that and run again.", CannotWork.exit_code
        )
    except Exception as bug:
        from ralph.store.places import report_bug

        _fail(report_bug(bug), BUG)


def _fail(message: str, code: int) -> NoReturn:
    from ralph.core.text import plain

    print(f"ralph: {plain(message)}", file=sys.stderr)
    sys.exit(code)
