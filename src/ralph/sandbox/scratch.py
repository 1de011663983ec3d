"""Temporary folders for commands. Each is locked while in use, so a killed runner's can be told."""

import fcntl
import os
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ralph.system.files import remove, temporary_folder

_PREFIX = "ralph-command-"
_LONGEST_PARENT = 50  # a socket's path ends at about 100 bytes
_YOUNG_SECONDS = 60  # its runner may be about to lock it


def _parent() -> Path:
    usual = Path(tempfile.gettempdir()).resolve()
    return usual if len(os.fsencode(usual)) < _LONGEST_PARENT else Path("/tmp").resolve()


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def scratch() -> Iterator[str]:
    with temporary_folder(_PREFIX, _parent()) as folder, ExitStack() as held:
        with suppress(OSError):  # where folders can't be locked, none is swept either
            held.enter_context(_locked(folder))
        yield str(folder)


def sweep() -> None:
    """Remove those that this user's killed runners left."""
    for folder in _parent().glob(_PREFIX + "?" * 8):
        with suppress(OSError):
            found = folder.lstat()
            if found.st_uid == os.getuid() and time.time() - found.st_mtime > _YOUNG_SECONDS:
                with _locked(folder):
                    remove(folder)
