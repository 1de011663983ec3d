"""Runs `ralph` in a fork of a Python that has imported it, which saves most of a second."""

import atexit
import multiprocessing
import os
import sys
import tempfile

_forks = multiprocessing.get_context("forkserver")
_forks.set_forkserver_preload(
    [
        __name__,
        "ralph.cli.group",
        *(f"ralph.cli.commands.{name}" for name in ("run", "show", "finish", "task", "report")),
        *("ralph.api.running", "ralph.api.detached", "ralph.api.report", "ralph.cli.live"),
        *("ralph.sandbox.bwrap", "tomlkit"),
    ]
)


def _read_at_start(env):
    return {k: v for k, v in env.items() if k.startswith(("PYTHON", "LANG", "LC_", "TZ"))}


_AT_START = _read_at_start(os.environ)


def can_fork(env):
    """Python reads some variables only as it starts, and macOS doesn't fork safely."""
    return sys.platform == "linux" and _read_at_start(env) == _AT_START


def run_forked(args, cwd, env, timeout):
    """The exit code, and both streams."""
    with tempfile.NamedTemporaryFile("r") as output:
        process = _forks.Process(target=_command, args=(args, cwd, env, output.name))
        process.start()
        try:
            process.join(timeout)
            assert process.exitcode is not None, f"still running:\n{output.read()}"
            return process.exitcode, output.read()
        finally:
            process.kill()


def _command(args, cwd, env, output):
    os.setsid()
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(env)
    written = os.open(output, os.O_WRONLY | os.O_APPEND)
    for stream, source in enumerate([os.open(os.devnull, os.O_RDONLY), written, written]):
        os.dup2(source, stream)
    sys.argv, tempfile.tempdir = ["ralph", *args], None
    from ralph.cli import main

    try:
        main()
    finally:
        atexit._run_exitfuncs()
