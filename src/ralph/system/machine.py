"""What depends on the machine: where caches are, a clock that was changed, and staying awake."""

import shutil
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

_CACHES = "Library/Caches" if sys.platform == "darwin" else ".cache"
PLAYWRIGHT_BROWSERS = f"{_CACHES}/ms-playwright"  # in the home folder

# Nobody can set it, and unlike `time.monotonic` it goes on while a laptop sleeps.
_STEADY = getattr(time, "CLOCK_BOOTTIME", time.CLOCK_MONOTONIC)
_LEAST_JUMP_SECONDS = 10
# Each holds the machine awake for as long as the command after it runs.
_INHIBITORS = (
    ("caffeinate", "-is"),
    ("systemd-inhibit", "--what=idle:sleep", "--who=ralph", "--why=A loop is running"),
)


class Clock:
    def __init__(self) -> None:
        self._lead = _lead()

    def jump(self) -> float:
        """The seconds by which the clock was set forward, or back, since the last jump."""
        moved = _lead() - self._lead
        if abs(moved) < _LEAST_JUMP_SECONDS:
            return 0
        self._lead += moved
        return round(moved, 3)


def _lead() -> float:
    return time.time() - time.clock_gettime(_STEADY)


@contextmanager
def kept_awake() -> Iterator[None]:
    inhibitor = next((argv for argv in _INHIBITORS if shutil.which(argv[0])), None)
    if not inhibitor:
        yield
        return
    # `cat` ends when its input closes, so the hold can't outlast a runner that is killed.
    with subprocess.Popen(
        [*inhibitor, "cat"],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    ) as holder:
        try:
            yield
        finally:
            holder.terminate()
