"""Runs one command at a time for the runner, and leaves none of its processes behind.

This is a program, started by `process.py` with a socket to the runner. Agents put their commands
in process groups of their own, so only an ancestor that adopts orphans can find them all. The
socket closing, however the runner died, ends the command too.
"""

import contextlib
import ctypes
import fcntl
import marshal
import os
import select
import signal
import socket
import sys
import termios
import time
from typing import Any, NoReturn

GRACE_SECONDS = 2.0
_LINUX = sys.platform == "linux"
_PR_SET_PDEATHSIG, _PR_SET_CHILD_SUBREAPER = 1, 36
_libc = ctypes.CDLL(None)


def _processes() -> dict[int, tuple[int, str]]:
    """Each live process's parent and start time."""
    found = {}
    if _LINUX:
        for name in filter(str.isdigit, os.listdir("/proc")):
            with contextlib.suppress(OSError, IndexError), open(f"/proc/{name}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].split()
                found[int(name)] = int(fields[1]), fields[19].decode()
    else:
        with os.popen("exec ps -axo pid=,ppid=,lstart=") as listing:
            for pid, parent, started in (line.split(None, 2) for line in listing):
                found[int(pid)] = int(parent), started
    return found


class ProcessTree:
    """A command's process and all that descend from it."""

    def __init__(self, leader: int) -> None:
        self.leader = leader
        self.code: int | None = None
        self._known: dict[int, str] = {}

    def members(self) -> list[int]:
        # Where orphans can't be adopted they are remembered; the start time rules out a reused id.
        table = _processes()
        known = {pid for pid, began in self._known.items() if table.get(pid, (0, ""))[1] == began}
        if _LINUX:
            known |= {pid for pid, (parent, _) in table.items() if parent == os.getpid()}
        elif self.code is None and self.leader in table:
            known.add(self.leader)
        while more := {pid for pid, (parent, _) in table.items() if parent in known} - known:
            known |= more
        self._known = {pid: table[pid][1] for pid in known}

        def depth(pid: int) -> int:
            steps = 0
            while (pid := table[pid][0]) in known and steps < len(known):
                steps += 1
            return steps

        # Parents first, or an agent sees its command die and acts on that before it is told to end.
        return sorted(known, key=depth)

    def alive(self) -> bool:
        """Collect those that have exited, and say whether any is left."""
        try:
            while (reaped := os.waitpid(-1, os.WNOHANG))[0]:
                if reaped[0] == self.leader:
                    self.code = os.waitstatus_to_exitcode(reaped[1])
        except ChildProcessError:
            return not _LINUX and bool(self.members())
        return True

    def end(self, *signals: int) -> None:
        for number in (*signals, *[signal.SIGKILL] * 100):
            if not self.alive():
                return
            for pid in self.members():
                with contextlib.suppress(ProcessLookupError, PermissionError):
                    os.kill(pid, number)
            deadline = time.monotonic() + (0.1 if number == signal.SIGKILL else GRACE_SECONDS)
            while self.alive() and time.monotonic() < deadline:
                time.sleep(0.005)


def _become(request: dict[str, Any], streams: list[int]) -> NoReturn:
    try:
        os.setsid()
        if _LINUX:
            _libc.prctl(_PR_SET_PDEATHSIG, signal.SIGKILL, 0, 0, 0)
        for number, stream in enumerate(streams):
            os.dup2(stream, number)
        if os.isatty(0):
            fcntl.ioctl(0, termios.TIOCSCTTY, 0)
        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, signal.SIG_IGN if request["shielded"] else signal.SIG_DFL)
        for number in (signal.SIGPIPE, signal.SIGXFSZ, signal.SIGHUP):
            signal.signal(number, signal.SIG_DFL)
        os.chdir(request["cwd"])
        os.execvpe(request["argv"][0], request["argv"], request["env"])
    except (OSError, ValueError) as problem:
        os.write(2, f"{request['argv'][0]}: {problem}\n".encode(errors="replace"))
    finally:
        os._exit(127)


def _supervise(channel: socket.socket, wakeup: int) -> bool:
    """Run the next command. False once the runner has gone."""
    size, streams, _, _ = socket.recv_fds(channel, 8, 3)
    if not size:
        return False
    request = marshal.loads(channel.recv(int.from_bytes(size), socket.MSG_WAITALL))
    for stream in streams:
        os.set_inheritable(stream, False)
    if not (leader := os.fork()):
        _become(request, streams)
    for stream in streams:
        os.close(stream)
    tree = ProcessTree(leader)
    while tree.alive() and tree.code is None:
        readable, _, _ = select.select([channel.fileno(), wakeup], [], [], None if _LINUX else 0.5)
        if channel.fileno() in readable or (readable and signal.SIGTERM in os.read(wakeup, 4096)):
            tree.end(*request["signals"])
            break
        if not readable:
            tree.members()
    tree.end(signal.SIGTERM)
    channel.sendall((-signal.SIGKILL if tree.code is None else tree.code).to_bytes(8, signed=True))
    return True


def main() -> None:
    channel = socket.socket(fileno=int(sys.argv[1]))
    channel.set_inheritable(False)
    if _LINUX:
        _libc.prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    wakeup, waker = os.pipe()
    os.set_blocking(waker, False)
    signal.set_wakeup_fd(waker, warn_on_full_buffer=False)
    for number in (signal.SIGCHLD, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, lambda *_: None)
    with contextlib.suppress(ConnectionError, EOFError):
        while _supervise(channel, wakeup):
            pass


if __name__ == "__main__":
    main()
