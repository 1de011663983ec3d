"""Run a real program from its wrapper, and read its output on the way."""

from __future__ import annotations

import os
import select
import subprocess
import sys
from collections.abc import Callable

_LONGEST_LINE = 2**20
LONGEST_FILTER = 60_000  # bytes; one with more names might not fit on a command line


def show(text: str) -> None:
    sys.stdout.buffer.write(text.encode(errors="replace"))


def run(argv: list[str], on_line: Callable[[str], None], *, merged: bool = False) -> int:
    """Returns the exit status as a shell would give it."""
    stderr = subprocess.STDOUT if merged else None
    child = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=stderr, close_fds=False)
    assert child.stdout
    rest, reads_left = b"", 32  # after the exit; an orphan may hold the pipe, and write on
    while reads_left:
        exited = child.poll() is not None
        reads_left -= exited
        if not select.select([child.stdout], [], [], 0 if exited else 0.1)[0]:
            if exited:
                break
            continue
        data = os.read(child.stdout.fileno(), 2**16)
        if not data:
            break
        *lines, rest = (rest + data).split(b"\n")
        for line in lines:
            on_line(line.decode(errors="replace") + "\n")
        if len(rest) > _LONGEST_LINE:
            on_line(rest.decode(errors="replace"))
            rest = b""
        sys.stdout.flush()
    if rest:
        on_line(rest.decode(errors="replace"))
    code = child.wait()
    return code if code >= 0 else 128 - code
