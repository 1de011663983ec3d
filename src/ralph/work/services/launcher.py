"""Starts the services, runs a command, and ends them. This is a program that runs in the sandbox.

It is run as `python -I -S launcher.py COMMAND...`, and uses only the standard library. It reads
job.json from its own folder, and writes each service's log there, and failure.json if one fails.
"""

from __future__ import annotations

import contextlib
import ctypes
import errno
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

JOB, FAILURE = "job.json", "failure.json"
_NOBODY = 65534
_CLONE_NEWUSER = 0x10000000
_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGQUIT)
_PORT_SECONDS = 3.0  # for the service of a runner that was just killed to give up its port
_SETTLE_SECONDS = 0.5  # that a service with no port has to stay up
_DETACH_SECONDS = 5.0  # for a command that has exited 0 to listen from the background


class DidNotStart(Exception):
    pass


def port_is_taken(port: int) -> bool:
    """Try to bind the port, which unlike connecting sends nothing to another's server."""
    for address in ("127.0.0.1", "0.0.0.0", "::1"):
        try:
            with socket.socket(socket.AF_INET6 if ":" in address else socket.AF_INET) as trial:
                trial.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
                trial.bind((address, port))
        except OSError as problem:
            if problem.errno == errno.EADDRINUSE:
                return True
    return False


def _accepts(port: int) -> bool:
    for address in ("127.0.0.1", "::1"):
        with contextlib.suppress(OSError), socket.create_connection((address, port), 1):
            return True
    return False


def _leave_root() -> None:
    """Enter a user namespace with no mapping, in which root is `nobody` and has no privilege."""
    if ctypes.CDLL(None).unshare(_CLONE_NEWUSER):
        os.write(2, b"Ralph runs as root, and can't become another user here.\n")
        os._exit(1)


def _as_ordinary_user(folder: str, program: str, env: dict[str, str]) -> dict[str, Any]:
    """Popen's arguments for a server that refuses root. A sandbox has no second user to become."""
    nobody: dict[str, Any] = {"user": _NOBODY, "group": _NOBODY, "extra_groups": []}
    with contextlib.suppress(OSError):
        os.chown(folder, _NOBODY, _NOBODY)
        trial = ["/bin/sh", "-c", 'command -v "$0" && test -w "$1"', program, folder]
        if not subprocess.run(trial, env=env, capture_output=True, **nobody).returncode:
            return nobody
        os.chown(folder, 0, 0)
    return {"preexec_fn": _leave_root}


class RunningService:
    def __init__(self, spec: dict[str, Any], folder: Path, log: Path, env: dict[str, str]) -> None:
        self.spec, self.log, self.ready = spec, log, False
        self._folder, self._env = folder, {**env, "RALPH_SERVICE_DIR": str(folder)}
        self._processes: list[subprocess.Popen[bytes]] = []

    def start(self) -> None:
        spec, port = self.spec, self.spec["port"]
        given_up = time.monotonic() + _PORT_SECONDS
        while port and port_is_taken(port):
            if time.monotonic() > given_up:
                raise DidNotStart(f"something else has port {port}. End that, or set another port")
            time.sleep(0.05)
        self._folder.mkdir(0o700)
        options: dict[str, Any] = {}
        if spec["preset"]:
            options["cwd"] = self._folder
        if spec["refuses_root"] and not os.geteuid():
            options |= _as_ordinary_user(str(self._folder), spec["refuses_root"], self._env)
        deadline = time.monotonic() + spec["timeout"]
        self._wait_until_ready(self._spawn(spec["run"], **options), deadline)
        if spec["prepare"]:
            try:
                code = self._spawn(spec["prepare"]).wait(max(deadline - time.monotonic(), 0))
            except subprocess.TimeoutExpired:
                raise DidNotStart("its `prepare` didn't end in time. Raise its timeout") from None
            if code:
                raise DidNotStart(f"its `prepare` exited {code}")
        self.ready = True

    def _spawn(self, command: str, **options: Any) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            self._processes.append(
                subprocess.Popen(
                    ["/bin/sh", "-c", command],
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=self._env,
                    start_new_session=True,  # Ctrl-C in a shell isn't meant for it
                    **options,
                )
            )
        return self._processes[-1]

    def _wait_until_ready(self, server: subprocess.Popen[bytes], deadline: float) -> None:
        port, words, began = self.spec["port"], self.spec["ready"].encode(), time.monotonic()
        last_up = began
        while True:
            code, now = server.poll(), time.monotonic()
            last_up = now if code is None else last_up
            if code or now - last_up > _DETACH_SECONDS * bool(port):
                raise DidNotStart(f"it exited {code}" + ", but has to stay up" * (code == 0))
            if not port and now - began > _SETTLE_SECONDS:
                return
            if port and (not words or words in self.log.read_bytes()) and _accepts(port):
                return
            if now > deadline:
                raise DidNotStart(
                    f"nothing listened on port {port} within {self.spec['timeout']:g}s. "
                    "Check its port, or raise its timeout"
                )
            time.sleep(0.01)

    def crash(self) -> int | None:
        """The exit code, if it failed after it was ready."""
        return self._processes[0].poll() if self.ready else None

    def stop(self) -> None:
        for process in self._processes:
            for number in (self.spec["signal"], signal.SIGKILL):
                with contextlib.suppress(OSError, subprocess.TimeoutExpired):
                    os.killpg(process.pid, number)
                    process.wait(1)


def main() -> int:
    here = Path(__file__).parent
    job = json.loads((here / JOB).read_bytes())
    env = {name: value for name, value in os.environ.items() if name not in job["withheld"]}
    services: list[RunningService] = []

    def record_failure(problem: str, number: int, started: bool) -> None:
        (here / FAILURE).write_text(json.dumps([number, problem, started]))

    for number in _SIGNALS:
        signal.signal(number, lambda number, _: sys.exit(128 + number))
    data = Path(tempfile.mkdtemp(prefix="ralph-services-", dir=job["data"]))
    try:
        data.chmod(0o711)
        for at, spec in enumerate(job["services"]):
            services.append(RunningService(spec, data / str(at), here / f"{at}.log", env))
            try:
                services[-1].start()
            except (DidNotStart, OSError) as problem:
                record_failure(str(problem), at, started=False)
                if job["required"]:
                    return 1
                break
        for number in _SIGNALS:  # the command gets them too, and decides when this ends
            signal.signal(number, lambda *_: None)
        code = subprocess.call(["/bin/sh", "-c", 'exec "$@"', "sh", *sys.argv[1:]])
        for at, service in enumerate(services):
            if (crash := service.crash()) and not (here / FAILURE).exists():
                record_failure(f"it exited {crash}", at, started=True)
        return code if code >= 0 else 128 - code
    finally:
        for number in _SIGNALS:
            signal.signal(number, signal.SIG_IGN)
        for service in reversed(services):
            service.stop()
        shutil.rmtree(data, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main())
