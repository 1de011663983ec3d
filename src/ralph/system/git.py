"""The one way that git is run."""

import functools
import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path

from ralph.errors import CannotWork

# Set inside hooks and aliases, these would send git to another repository or index, or
# change what its arguments mean.
_LOCATING = frozenset(
    "GIT_" + name
    for name in (
        *("DIR", "WORK_TREE", "INDEX_FILE", "COMMON_DIR", "NAMESPACE", "PREFIX"),
        *("OBJECT_DIRECTORY", "ALTERNATE_OBJECT_DIRECTORIES", "QUARANTINE_PATH", "SHALLOW_FILE"),
        *("LITERAL_PATHSPECS", "GLOB_PATHSPECS", "NOGLOB_PATHSPECS", "ICASE_PATHSPECS"),
        *("CONFIG", "DIFF_OPTS", "ATTR_SOURCE"),
    )
)

_MISSING_OBJECT = (
    r"not a valid (object|'tree'|tree|commit)|(bad|invalid|nonexistent) (tree )?object"
    r"|unable to read|could not (read|get object)|not a tree|Needed a single revision"
)


class GitFailed(CannotWork):
    def __init__(self, args: tuple[str, ...], done: subprocess.CompletedProcess[bytes]) -> None:
        said = (done.stderr or done.stdout).decode(errors="replace").strip()
        message = f"`git {' '.join(args)[:200]}` exited {done.returncode}: {said[-1000:]}"
        # On a full disk, git often says no more than this.
        self.could_not_write = "unable to write" in said or "couldn't write" in said
        self.lacks_object = bool(re.search(_MISSING_OBJECT, said, re.IGNORECASE))
        super().__init__(message + ". The disk may be full." * self.could_not_write)


def environment() -> dict[str, str]:
    """This process's environment, less what would point git away from its working folder."""
    return {name: value for name, value in os.environ.items() if name not in _LOCATING}


@functools.lru_cache(4)
def _program(path: str | None) -> str:
    found = shutil.which("git", path=path)
    return found if found and os.path.isabs(found) else "git"


def _environment(own: Mapping[str, str] | None) -> dict[str, str]:
    return {**environment(), "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", **(own or {})}


@contextmanager
def _started(
    cwd: Path, args: Sequence[str], env: Mapping[str, str], stdin: int = subprocess.DEVNULL
) -> Iterator["subprocess.Popen[bytes]"]:
    """Start git with hooks off, since a relative core.hooksPath would find an agent's."""
    try:
        process = subprocess.Popen(
            ["git", "-c", "core.hooksPath=/dev/null", "-c", "core.fsmonitor=false", *args],
            executable=_program(env.get("PATH")),
            cwd=cwd,
            env=env,
            bufsize=0,
            stdin=stdin,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is ours to handle, and must not cut a write short
        )
    except FileNotFoundError:
        _program.cache_clear()
        if not cwd.is_dir():
            raise CannotWork(f"The folder {cwd} is gone.") from None
        raise CannotWork("git is not on PATH. Install it and try again.") from None
    with process:
        try:
            yield process
        finally:
            process.terminate()  # unless it has ended; on this signal git removes its locks


def _finish(
    process: "subprocess.Popen[bytes]", stdin: bytes = b""
) -> subprocess.CompletedProcess[bytes]:
    stdout, stderr = process.communicate(stdin)
    return subprocess.CompletedProcess(process.args, process.returncode, stdout, stderr)


def try_git(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> subprocess.CompletedProcess[bytes]:
    source = subprocess.PIPE if stdin else subprocess.DEVNULL
    with _started(cwd, args, _environment(env), source) as process:
        return _finish(process, stdin)


def start_git(
    cwd: Path, *args: str, env: Mapping[str, str]
) -> AbstractContextManager["subprocess.Popen[bytes]"]:
    """Start a command that answers requests on its pipes. It is ended with the block."""
    return _started(cwd, args, _environment(env), subprocess.PIPE)


def try_together(
    cwd: Path, commands: Sequence[Sequence[str]], env: Mapping[str, str] | None = None
) -> list[subprocess.CompletedProcess[bytes]]:
    """Run several at once. None of them may depend on what another writes."""
    whole = _environment(env)
    with ExitStack() as stack:
        running = [stack.enter_context(_started(cwd, args, whole)) for args in commands]
        return [_finish(process) for process in running]


def git_bytes(
    cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None
) -> bytes:
    done = try_git(cwd, *args, stdin=stdin, env=env)
    if done.returncode:
        raise GitFailed(args, done)
    return done.stdout


def git(cwd: Path, *args: str, stdin: bytes = b"", env: Mapping[str, str] | None = None) -> str:
    return os.fsdecode(git_bytes(cwd, *args, stdin=stdin, env=env)).removesuffix("\n")
