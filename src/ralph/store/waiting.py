"""Lets `merge`, `pr`, `undo` and `sync` use a loop while its run waits between rounds.

The run keeps the loop's lock, and holds `waiting.lock` as well while it waits. A command takes
`borrowed.lock` and then looks for that. The run drops the first and then waits for the second, so
the two never work at once.
"""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from ralph.errors import CannotWork
from ralph.store.loops import Loop
from ralph.system.files import lock_file

_WAITING, _BORROWED = "waiting.lock", "borrowed.lock"


def is_waiting(loop: Loop) -> bool:
    """Whether a run of the loop is up, and between two rounds."""
    return _is_held(loop, _WAITING)


@contextmanager
def lending(loop: Loop, poll: Callable[[], object]) -> Iterator[None]:
    """For a run between rounds. Afterwards it calls `poll` until no command is at work."""
    with (loop.history / _WAITING).open("a") as lock:
        lock_file(lock)
        yield
    while _is_held(loop, _BORROWED):
        poll()
        time.sleep(0.1)


@contextmanager
def locked_or_borrowed(loop: Loop) -> Iterator[None]:
    """Lock the loop, or borrow it from a run that waits."""
    if is_waiting(loop):
        with (loop.history / _BORROWED).open("a") as lock:
            for _ in range(20):  # `_is_held` takes it for an instant too
                if lock_file(lock, wait=False):
                    break
                time.sleep(0.025)
            else:
                raise CannotWork(f"Another command is at work on the loop {loop.name}. Try again.")
            if is_waiting(loop):
                yield
                return
    with loop.locked():
        yield


def _is_held(loop: Loop, name: str) -> bool:
    with suppress(FileNotFoundError), (loop.history / name).open() as lock:
        return not lock_file(lock, wait=False, shared=True)
    return False
