"""Starts a run in the background. Run as a program, this module is that background process."""

import json
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

from ralph.api.history import last_flags
from ralph.api.running import run_loop
from ralph.config import Layer
from ralph.core import events as e
from ralph.core.state import State
from ralph.errors import BadInput, CannotWork, RalphError
from ralph.store.loops import Loop
from ralph.store.places import crash_log
from ralph.system.secrets import whole_environment


def start_detached(loop: Loop, flags: Layer, command: str | None = None) -> None:
    """Returns once the run has started, and raises whatever kept it from starting."""
    request = {"root": str(loop.root), "name": loop.name, "flags": flags, "command": command}
    with crash_log().open("ab") as errors:
        child = subprocess.Popen(
            [sys.executable, "-P", "-m", __spec__.name],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=errors,
            env=whole_environment(),  # this process may be withholding a token from other work
            start_new_session=True,
        )
    assert child.stdin
    assert child.stdout
    with child.stdin:
        child.stdin.write(json.dumps(request).encode())
    with child.stdout:
        answer = child.stdout.readline()
    threading.Thread(target=child.wait, daemon=True).start()
    if not answer:
        raise CannotWork(f"The run died as it started. See {crash_log()}.")
    if problem := json.loads(answer):
        kind = BadInput if problem["exit_code"] == BadInput.exit_code else CannotWork
        raise kind(problem["message"])


def start_as_asked(loop: Loop, state: State, *, again: bool, once: bool) -> None:
    """Start a run for the app. With `again`, it gets the last run's flags."""
    last = state.run.start if again else None
    flags = dict(last_flags(loop, state)) if last else {}
    if once:
        flags["limits"] = {**flags.get("limits", {}), "iterations": 1}
    command = last.command if last else f"ralph run {loop.name}"
    start_detached(loop, flags, command + " --once" * once)


def _main() -> None:
    request = json.load(sys.stdin)
    interrupt = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: interrupt.set())

    def answer(problem: dict[str, object] | None) -> None:
        print(json.dumps(problem), flush=True)
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())

    def listen(event: e.Event, state: State) -> None:
        if isinstance(event, e.RunStarted):
            answer(None)

    loop, flags = Loop(Path(request["root"]), request["name"]), request["flags"]
    try:
        run_loop(loop, flags, listener=listen, interrupt=interrupt, command=request["command"])
    except RalphError as problem:
        answer({"exit_code": problem.exit_code, "message": str(problem)})


if __name__ == "__main__":
    _main()
