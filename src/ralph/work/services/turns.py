"""Taking turns at a port or a server that others share, and the `reset` that starts a turn."""

import os
import time
import zlib
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from ralph.core.settings import Settings
from ralph.core.text import one_line, plain, show_duration, tail
from ralph.errors import CannotWork, Stopped
from ralph.store.places import cache_folder
from ralph.system import git, process
from ralph.system.files import lock_file
from ralph.system.masking import Secrets
from ralph.work.executor import Callbacks


@contextmanager
def turn(
    checkout: Path, settings: Settings, callbacks: Callbacks, ports: Iterable[int] = ()
) -> Iterator[None]:
    """Wait until no job or loop of this user has these ports or the server outside; reset that."""
    names = [f"port-{port}" for port in ports]
    names += [f"reset-{zlib.crc32(os.fsencode(checkout)):08x}"] if settings.reset else []
    with ExitStack() as held:
        for name in sorted(set(names)):  # in one order, so that no two wait for each other
            (folder := cache_folder() / "turns").mkdir(parents=True, exist_ok=True)
            _wait_for(held.enter_context((folder / name).open("a")).fileno(), callbacks)
        if settings.reset:
            _reset(settings.reset, checkout, settings.limits.gate_time, callbacks)
        yield


def _wait_for(lock: int, callbacks: Callbacks) -> None:
    if not lock_file(lock, wait=False):
        callbacks.activity("Waiting for a turn at the services")
        while not lock_file(lock, wait=False):
            if callbacks.should_stop():
                raise Stopped("Stopped while waiting for a turn at the services.")
            time.sleep(0.05)


def _reset(command: str, checkout: Path, timeout: float, callbacks: Callbacks) -> None:
    output = bytearray()

    def keep_the_end(data: bytes) -> None:
        output[:] = (output + data)[-8000:]

    finished = process.run(
        process.Command(process.shell(command), checkout, git.environment()),
        on_stdout=keep_the_end,
        timeout=timeout,
        should_stop=callbacks.should_stop,
    )
    if finished.ended == "stopped":
        raise Stopped("Stopped during `reset`.")
    if finished.ended == "timed out" or finished.code:
        late = finished.ended == "timed out"
        how = f"timed out after {show_duration(timeout)}" if late else f"exited {finished.code}"
        (secrets := Secrets()).learn(os.environ)
        said = quoted(secrets.mask_text(plain(output.decode(errors="replace"))))
        raise CannotWork(f"The `reset` command `{one_line(command)}` {how}.{said}")


def quoted(log: str) -> str:
    """The last lines of a log, to follow a message."""
    lines = [line for line in tail(log, 3000).splitlines() if line.strip()]
    return "".join(f"\n  | {one_line(line, 300)}" for line in lines[-20:])
