"""Files: locked, replaced in one step, and handled safely in a tree that an agent wrote."""

import errno
import fcntl
import os
import shutil
import stat
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, Any

_UNFINISHED = ".ralph-tmp"


def read_text(path: Path) -> str:
    """Read a UTF-8 file. One that is missing or unreadable gives no text."""
    try:
        return path.read_text("utf-8-sig", "replace")
    except OSError:
        return ""


def lock_file(file: int | IO[Any], *, wait: bool = True, shared: bool = False) -> bool:
    """Lock an open file until it is closed. Without `wait`, False if another process has it."""
    kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    try:
        fcntl.flock(file, kind if wait else kind | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    except OSError:  # some network file systems have no locks
        if not wait:
            raise
    return True


def entries(folder: Path | str) -> list[os.DirEntry[str]]:
    """List a folder by name. One that can't be read is empty."""
    try:
        with os.scandir(folder) as found:
            return sorted(found, key=lambda entry: entry.name)
    except OSError:
        return []


def write_atomically(path: Path, data: bytes) -> None:
    """Readers see the old bytes or the new. A link stays a link, and the mode is kept."""
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    descriptor, draft = _locked_draft(path)
    try:
        with open(descriptor, "wb") as file:
            if path.exists():
                os.fchmod(descriptor, stat.S_IMODE(path.stat().st_mode))
            file.write(data)
            file.flush()
            os.fsync(descriptor)
            os.replace(draft, path)
    except BaseException:
        Path(draft).unlink(missing_ok=True)
        raise


def _locked_draft(path: Path) -> tuple[int, str]:
    while True:
        draft = f"{path.parent}/.{path.name[:50]}.{os.urandom(4).hex()}{_UNFINISHED}"
        descriptor = os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o666)  # less the umask
        lock_file(descriptor)
        if os.path.exists(draft):  # until it was locked, it looked abandoned
            return descriptor, draft
        os.close(descriptor)


def remove_abandoned(folder: Path) -> None:
    """Remove what `write_atomically` was writing there when its process was killed."""
    for draft in folder.glob(f".*{_UNFINISHED}"):
        with suppress(OSError), open(os.open(draft, os.O_RDONLY | os.O_NONBLOCK), "rb") as file:
            if lock_file(file, wait=False):
                draft.unlink()


@contextmanager
def explaining_full_disk(*places: Path) -> Iterator[None]:
    """Make a "disk full" error that names no file name the fullest of these places."""
    try:
        yield
    except OSError as problem:
        if problem.errno == errno.ENOSPC and not problem.filename:
            there = [str(place) for place in places if place.exists()]
            problem.filename = min(there, key=lambda at: shutil.disk_usage(at).free, default=None)
        raise


def read_inside(root: Path, name: str, limit: int) -> bytes | None:
    """A regular file of at most `limit` bytes under `root`, reached through no link; else None."""
    if not os.path.isfile(os.path.join(root, name)):  # the usual answer, and a cheap one
        return None
    path = root.resolve() / name
    try:
        if path.resolve() != path or path.stat().st_size > limit:
            return None
        return path.read_bytes()
    except (OSError, RuntimeError):  # RuntimeError: a loop of links, before Python 3.13
        return None


def write_inside(root: Path, name: str, data: bytes) -> None:
    """Write under `root`, replacing any link in the way instead of following it."""
    relative = PurePosixPath(name)
    if relative.is_absolute() or ".." in relative.parts:
        raise ValueError(f"{name} is not a path inside a folder")
    folder = root
    for part in relative.parts[:-1]:
        folder /= part
        if folder.is_symlink() or not folder.is_dir():
            remove(folder)
            folder.mkdir()
    remove(folder / relative.name)
    (folder / relative.name).write_bytes(data)


class Program(bytes):
    """The content of a file that `mirror` makes executable."""


def make_executable(path: Path | str) -> None:
    """Let whoever may read the file run it."""
    mode = stat.S_IMODE(os.stat(path).st_mode)
    os.chmod(path, mode | (mode & 0o444) >> 2)


def mirror(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Make `folder` hold just these files, and empty folders for None. What is right stays."""
    wanted: dict[str, dict[str, bytes | None]] = {"": {}}
    for name, data in files.items():
        if data is None:
            wanted.setdefault(name, {})
        while name:
            parent, _, base = name.rpartition("/")
            wanted.setdefault(parent, {})[base] = data
            name, data = parent, None
    for name, children in sorted(wanted.items()):
        _mirror_folder(f"{folder}/{name}".removesuffix("/"), children)


def _mirror_folder(path: str, children: Mapping[str, bytes | None]) -> None:
    try:
        mode = os.lstat(path).st_mode
    except FileNotFoundError:
        mode = 0
    if not stat.S_ISDIR(mode) or mode & 0o700 != 0o700:
        remove(Path(path))
        os.mkdir(path)
    present = set(os.listdir(path))
    for name in present - children.keys():
        remove(Path(path, name))
    for name, data in children.items():
        if data is not None and not (name in present and _holds(f"{path}/{name}", data)):
            if name in present:
                remove(Path(path, name))
            with open(f"{path}/{name}", "xb") as file:
                file.write(data)
                if isinstance(data, Program):
                    make_executable(file.name)


def _holds(path: str, data: bytes) -> bool:
    found, mode = os.lstat(path), 0o700 if isinstance(data, Program) else 0o600
    plain = stat.S_ISREG(found.st_mode) and found.st_mode & 0o700 == mode and found.st_nlink == 1
    if not plain or found.st_size != len(data):
        return False
    with open(path, "rb", buffering=0) as file:
        return file.read() == data


def settled_stamp(path: Path | str) -> tuple[int, int] | None:
    """A value that changes whenever the file, or a folder's list of names, does.

    None if the path is missing, or changed so lately that another change could get the same time.
    """
    try:
        found = os.lstat(path)
    except OSError:
        return None
    tick = 50_000_000 if found.st_ctime_ns % 10**9 else 2 * 10**9  # some disks count in seconds
    return (found.st_ino, found.st_ctime_ns) if time.time_ns() - found.st_ctime_ns > tick else None


def walk(folder: Path, skip: Callable[[Path], bool] = lambda folder: False) -> Iterator[Path]:
    """Every path under the folder, parents first. It enters no link and no folder to `skip`."""
    # Not os.walk, which before Python 3.12 overflows the stack in a very deep tree.
    folders = [folder]
    for parent in folders:
        for entry in entries(parent):
            path = Path(entry.path)
            if entry.is_dir(follow_symlinks=False):
                if skip(path):
                    continue
                folders.append(path)
            yield path


def remove(path: Path) -> None:
    """Remove a file, link or folder if it is there, however deep or read-only the folder is."""
    if path.is_symlink() or not path.is_dir():
        path.unlink(missing_ok=True)
        return
    try:
        shutil.rmtree(path)
    except (OSError, RecursionError):
        for command in (("chmod", "-R", "u+rwx"), ("rm", "-rf")):
            done = subprocess.run([*command, path.absolute()], capture_output=True)
        if done.returncode:
            raise OSError(done.stderr.decode(errors="replace").strip()[-500:]) from None


@contextmanager
def temporary_folder(prefix: str, parent: Path | None = None) -> Iterator[Path]:
    """A folder for an agent or a gate, removed afterwards whatever they put in it."""
    folder = Path(tempfile.mkdtemp(prefix=prefix, dir=parent)).resolve()
    try:
        yield folder
    finally:
        with suppress(OSError):
            remove(folder)
