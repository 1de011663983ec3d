"""Run a command that may misbehave: bounded in time and memory, and leaving no process behind."""

import atexit
import marshal
import math
import os
import selectors
import signal
import socket
import subprocess
import sys
import termios
import time
import tty
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ralph.errors import CannotWork

Sink = Callable[[bytes], object]
Ended = Literal["exited", "timed out", "stopped"]

_POLL_SECONDS = 0.05
_FINISH_SECONDS = 3.0  # between the closing of an OpenInput and the first signal


@dataclass(frozen=True)
class Command:
    argv: Sequence[str]
    cwd: Path
    env: Mapping[str, str]
    # Start with SIGINT and SIGTERM ignored. A sandbox's wrapper needs this to outlast the polite
    # signals, which go to every process, and has to restore both for the command inside.
    shielded: bool = False


@dataclass(frozen=True)
class Finished:
    code: int  # negative: died of that signal
    ended: Ended
    seconds: float


class OpenInput(bytes):
    """Input after which stdin stays open. Closing it is then the first request to stop."""


class _InputPipe:
    """A command's stdin. It is no file, since macOS's sandbox may refuse to look at one."""

    def __init__(self, data: bytes, selector: selectors.BaseSelector) -> None:
        self.reader, writer = os.pipe()
        os.set_blocking(writer, False)
        self._writer = os.fdopen(writer, "wb", buffering=0)
        self._rest, self._selector = memoryview(data), selector
        self._stays_open = isinstance(data, OpenInput)
        selector.register(writer, selectors.EVENT_WRITE, self)
        self.write()

    def write(self) -> None:
        self._rest = self._rest[self._writer.write(self._rest[: 1 << 20]) or 0 :]
        if not self._rest:
            self._selector.unregister(self._writer)
            if not self._stays_open:
                self._writer.close()

    def ask_to_finish(self) -> bool:
        """Close an OpenInput, and say whether there was one to close."""
        if asked := not self._rest and not self._writer.closed:
            self._writer.close()
        return asked

    def close(self) -> None:
        self._writer.close()
        os.close(self.reader)


class _Supervisor:
    """A supervisor process. It is reused, since starting Python costs more than many gates."""

    def __init__(self) -> None:
        self.channel, theirs = socket.socketpair()
        program = Path(__file__).with_name("supervisor.py")
        with theirs:
            self.process = subprocess.Popen(
                [sys.executable, "-I", "-S", str(program), str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                cwd="/",
                start_new_session=True,
            )

    def start(self, command: Command, streams: list[int], signals: list[int]) -> None:
        request = marshal.dumps(
            {
                "argv": list(command.argv),
                "cwd": str(command.cwd),
                "env": {**command.env, "PWD": str(command.cwd)},
                "shielded": command.shielded,
                "signals": signals,
            }
        )
        socket.send_fds(self.channel, [len(request).to_bytes(8)], streams)
        self.channel.sendall(request)

    def exit_code(self) -> int:
        if not (answer := self.channel.recv(8, socket.MSG_WAITALL)):
            raise CannotWork("The process that supervises commands was killed. Run again.")
        return int.from_bytes(answer, signed=True)

    def close(self) -> None:
        self.channel.close()
        self.process.wait()


_idle: list[_Supervisor] = []


@atexit.register
def close_idle() -> None:
    """End the supervisors that no command is using."""
    with suppress(IndexError):
        while True:
            _idle.pop().close()


def _idle_supervisor() -> _Supervisor:
    try:
        while (supervisor := _idle.pop()).process.poll() is not None:
            supervisor.close()
    except IndexError:
        return _Supervisor()
    return supervisor


def shell(command: str) -> list[str]:
    return ["/bin/sh", "-c", command]


def run(
    command: Command,
    *,
    on_stdout: Sink,
    on_stderr: Sink | None = None,
    stdin: bytes = b"",
    timeout: float | None = None,
    should_stop: Callable[[], bool] = lambda: False,
    interrupt_first: bool = False,
) -> Finished:
    """Run until the command exits, times out or `should_stop`, which is asked 20 times a second.

    Without `on_stderr` both streams go to `on_stdout`, in the order written. Stopping sends
    SIGTERM and then SIGKILL to every process, after a SIGINT if `interrupt_first`.
    """
    began = time.monotonic()
    ended: Ended = "exited"
    supervisor = _idle_supervisor()
    with ExitStack() as stack:
        failing = stack.enter_context(ExitStack())
        failing.callback(supervisor.close)
        selector = stack.enter_context(selectors.DefaultSelector())
        source = stack.enter_context(closing(_InputPipe(stdin, selector)))
        outputs = []
        for sink in filter(None, (on_stdout, on_stderr)):
            reader, writer = os.pipe()
            stack.callback(os.close, reader)
            stack.callback(os.close, writer)
            selector.register(reader, selectors.EVENT_READ, sink)
            outputs.append(writer)
        signals = [*[int(signal.SIGINT)] * interrupt_first, int(signal.SIGTERM)]
        supervisor.start(command, [source.reader, outputs[0], outputs[-1]], signals)
        selector.register(supervisor.channel, selectors.EVENT_READ)

        # The supervisor's word ends the reading, not end-of-file, which an orphan can put off.
        signal_at = math.inf
        while _pump(selector):
            if ended == "exited":
                if timeout is not None and time.monotonic() - began >= timeout:
                    ended = "timed out"
                elif should_stop():
                    ended = "stopped"
                if ended != "exited":
                    signal_at = time.monotonic() + _FINISH_SECONDS * source.ask_to_finish()
            if time.monotonic() >= signal_at:
                signal_at = math.inf
                with suppress(OSError):  # macOS objects if the supervisor has gone
                    supervisor.channel.shutdown(socket.SHUT_WR)
        code = supervisor.exit_code()
        if ended == "exited":
            failing.pop_all()
            _idle.append(supervisor)
    return Finished(code, ended, time.monotonic() - began)


def attach(command: Command) -> int:
    """Run a command that a person types into, and give its exit code.

    It gets a terminal of its own, since a program can type into the one it is given.
    """
    with ExitStack() as stack:
        supervisor = stack.enter_context(closing(_Supervisor()))
        selector = stack.enter_context(selectors.SelectSelector())  # the others refuse files
        if terminal := os.isatty(0):
            feed, source = os.openpty()
            shown, output = feed, source
            stack.callback(termios.tcsetattr, 0, termios.TCSADRAIN, termios.tcgetattr(0))
            tty.setraw(0, termios.TCSANOW)
            selector.register(0, selectors.EVENT_READ, lambda keys: os.write(feed, keys))
            termios.tcsetwinsize(feed, termios.tcgetwinsize(0))
        else:
            source, (shown, output) = 0, os.pipe()
        stack.callback(os.close, shown)
        stack.callback(os.close, output)
        screen = stack.enter_context(open(1, "wb", closefd=False))
        selector.register(shown, selectors.EVENT_READ, screen.write)
        selector.register(supervisor.channel, selectors.EVENT_READ)
        supervisor.start(command, [source, output, output], [int(signal.SIGHUP)])
        while _pump(selector):
            screen.flush()
            if terminal:
                termios.tcsetwinsize(shown, termios.tcgetwinsize(0))
        return supervisor.exit_code()


def _pump(selector: selectors.BaseSelector) -> bool:
    """Pass on what output there is. False once the command is over and its pipes are empty."""
    ready = [key for key, _ in selector.select(_POLL_SECONDS)]
    pipes = [key for key in ready if key.data is not None]
    for key in pipes:
        if isinstance(key.data, _InputPipe):
            key.data.write()
        else:
            key.data(os.read(key.fd, 1 << 16))
    return bool(pipes) or not ready
