"""Runs one step of a chain, or one package script, and records what it reported.

The arguments are LC_CTYPE as it was before Python changed it, the command, and one of:

    more, last    it is a step of a chain, with or without steps after it
    script        it is a package script
    a number      the shell has already run it, and it failed with this code

Each record is a file of JSON in steps/. Its name is that of the step that it ran in, a dash, and
its own process id.
"""

from __future__ import annotations

import contextlib
import glob
import json
import os
import re
import select
import signal
import subprocess
from collections.abc import Callable
from typing import Any

from . import chains, sarif
from .channel import SCRATCH
from .linters import LOOSE, Reader

_PARENT = "_RALPH_STEP"
_SCRIPT_SHELL = re.compile(
    r"""^\s*(?:script-shell|scriptShell)[\s=:]+["']?([^"'\n]*[^"'\s])""", re.M
)


def main(arguments: list[str]) -> int:
    locale, command, kind = arguments
    os.environ.pop("LC_CTYPE", None)
    if locale:
        os.environ["LC_CTYPE"] = locale
    settings = json.loads(_read(os.path.join(SCRATCH, "steps.json")))
    name = f"{os.environ.get(_PARENT, 'gate')}-{os.getpid()}"
    record: dict[str, Any] = {"command": command, "folder": os.getcwd()}
    if kind.isdigit():
        _save(name, record | {"code": int(kind)})
        return 0
    os.environ[_PARENT] = name
    script = os.environ.get("npm_lifecycle_event", "") if kind == "script" else ""  # noqa: SIM112
    shell = _chosen_shell() if kind == "script" else None
    rewritten = None if shell else chains.rewrite(command, settings["watch"])
    # A file's time comes from a coarser clock than time.time().
    since = os.stat(_save(name, {})).st_mtime_ns
    earlier, reader, tap = _reports(), Reader(command), False

    def on_output(data: bytes) -> None:
        nonlocal tap
        reader.feed(data)
        tap = tap or bool(settings["tap"] and re.search(rb"(?m)^[ \t]*not ok\b", data))

    code, interrupted = _run([shell or "/bin/sh", "-c", rewritten or command], on_output)
    reader.finish([])
    tests = "failed" if tap else _tests(earlier, since, settings["junit"], kind == "script")
    go_on = False
    if code and not _inner_step_stopped(name):
        go_on = tests == "failed" or (settings["findings"] and _has_findings(reader, since))
    record |= {
        "code": 0 if interrupted else code,  # a server that was told to stop hasn't failed
        "script": script,
        "tests": tests,
        "explained": go_on,
        "skipped": bool(code) and (not go_on if kind == "more" else _hooked(script)),
        "complaints": reader.complaints,
        "trouble": reader.trouble,
        "crash": reader.crash,
        "clues": reader.clues,
    }
    _save(name, record)
    if kind != "more":
        return code
    return chains.GO_ON if go_on and not interrupted else 1 if code == chains.GO_ON else code


def _run(argv: list[str], on_output: Callable[[bytes], None]) -> tuple[int, bool]:
    """Pass the program's output on. Returns its exit code, and whether it was told to stop."""
    merged = os.path.sameopenfile(1, 2)
    errors = subprocess.STDOUT if merged else subprocess.PIPE
    child = subprocess.Popen(argv, stdout=subprocess.PIPE, stderr=errors, close_fds=False)
    signals = []

    def forward(number: int, _: object) -> None:
        signals.append(number)
        child.send_signal(number)

    for number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
        signal.signal(number, forward)
    pipes = {pipe.fileno(): to for to, pipe in ((1, child.stdout), (2, child.stderr)) if pipe}
    reads_left = 32  # after the exit; a program in the background may hold the pipe, and write on
    while pipes and reads_left:
        exited = child.poll() is not None
        reads_left -= exited
        for pipe in select.select(list(pipes), [], [], 0 if exited else 0.05)[0]:
            data = os.read(pipe, 2**16)
            on_output(data)
            if not data or not _write(pipes[pipe], data):
                del pipes[pipe]
                os.dup2(os.open(os.devnull, os.O_RDONLY), pipe)  # closes the pipe
    for pipe, to in pipes.items():
        subprocess.Popen(["/bin/cat"], stdin=pipe, stdout=to, stderr=subprocess.DEVNULL)
    code = child.wait()
    return code if code >= 0 else 128 - code, bool(signals)


def _write(descriptor: int, data: bytes) -> bool:
    while data:
        try:
            data = data[os.write(descriptor, data) :]
        except BlockingIOError:  # Node.js leaves a pipe that it shares in this mode
            select.select([], [descriptor], [])
        except OSError:
            return False
    return True


def _reports() -> set[str]:
    return set(glob.glob(os.path.join(glob.escape(SCRATCH), "reports", "*")))


def _tests(earlier: set[str], since: int, junit: list[str], own_folder: bool) -> str:
    """The worst that test runners reported meanwhile: failed, uncollected, passed, or nothing."""
    seen = set()
    for path in _reports() - earlier:
        statuses = {}
        for line in _read(path).split("\n"):
            with contextlib.suppress(ValueError, AttributeError, TypeError):
                record = json.loads(line)
                file = record.get("file") or record.get("uncollected") or ""
                # The scripts of other packages may be running too.
                if (
                    own_folder
                    and os.path.isabs(file)
                    and not f"{file}/".startswith(f"{os.getcwd()}/")
                ):
                    continue
                if "uncollected" in record:
                    seen.add("uncollected")
                statuses[record.get("key")] = record.get("status")
        seen |= {"failed" if s in ("failed", "error") else "passed" for s in statuses.values() if s}
    for pattern in junit:
        for path in glob.glob(pattern, recursive=True):
            if os.path.isfile(path) and os.stat(path).st_mtime_ns >= since:
                seen.add("failed" if re.search(r"<(failure|error)\b", _read(path)) else "passed")
    return next((worst for worst in ("failed", "uncollected", "passed") if worst in seen), "")


def _has_findings(reader: Reader, since: int) -> bool:
    def found(reader: Reader) -> bool:
        return any(
            each.shape not in LOOSE or os.path.isfile(os.path.join(folder, each.path))
            for each in reader.complaints
            for folder in (".", each.place)
        )

    if found(reader):
        return True
    files = Reader("")
    files.finish(sarif.written(".", since))
    return found(files)


def _inner_step_stopped(name: str) -> bool:
    for path in glob.glob(os.path.join(glob.escape(SCRATCH), "steps", f"{name}-*")):
        with contextlib.suppress(ValueError):
            record = json.loads(_read(path))
            if record.get("code") and not record.get("explained"):
                return True
    return False


def _hooked(event: str) -> bool:
    """Whether the package manager would have run another script after this one."""
    try:
        scripts = json.loads(_read("package.json"))["scripts"]
        return f"post{event}" in scripts or (event.startswith("pre") and event[3:] in scripts)
    except (ValueError, LookupError, TypeError):
        return False


def _chosen_shell() -> str | None:
    """The shell that the project or the user chose for package scripts, which ours replaced."""
    folders = [os.getcwd()]
    while not os.path.exists(f"{folders[-1]}/.git") and folders[-1] != "/":
        folders.append(os.path.dirname(folders[-1]))
    for folder in (*folders, os.path.expanduser("~")):
        for name in (".npmrc", ".yarnrc", "pnpm-workspace.yaml"):
            if chosen := _SCRIPT_SHELL.search(_read(f"{folder}/{name}")):
                return os.path.expandvars(chosen[1])
    return None


def _read(path: str) -> str:
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read()
    except OSError:
        return ""


def _save(name: str, record: dict[str, Any]) -> str:
    path = os.path.join(SCRATCH, "steps", name)
    with open(path, "w", encoding="utf-8") as file:
        json.dump(record, file)
    return path
