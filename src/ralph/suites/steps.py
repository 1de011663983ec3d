"""Has a gate's steps and package scripts watched, and reads what each of them reported."""

import json
import os
import shlex
import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from glob import escape
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from ralph.core.settings import Gate
from ralph.suites.artifacts import matching
from ralph.suites.combine import REPORT_LIMIT
from ralph.suites.hooks import PYTEST_FALLBACK
from ralph.suites.inside import chains
from ralph.suites.inside.linters import Complaint
from ralph.system.files import make_executable, read_inside, write_inside
from ralph.system.process import shell

_SHELL_VARIABLES = ("npm_config_script_shell", "pnpm_config_script_shell")
_SCRIPT_SHELL = """#!/bin/sh
for command; do :; done
[ "$1" = -c ] && {usable} && exec {watch} "$command" script
exec /bin/sh "$@"
"""
# A container may lack our Python, or be unable to run it. The command then runs as it is.
_EITHER = "{usable} || exec /bin/sh -c {command}\n{rewritten}"


@dataclass
class WatchedStep:
    """A gate's command, a step of it or a package script, as inside/for_step.py records it."""

    command: str = ""
    folder: str = ""
    code: int = 0
    script: str = ""  # its name in package.json
    tests: str = ""  # the worst that it reported: failed, uncollected, passed, or nothing
    explained: bool = False  # it failed, with failed tests or findings
    skipped: bool = False  # its failure kept something else from running
    complaints: list[Complaint] = field(default_factory=list)
    trouble: str = ""
    crash: str = ""
    clues: list[str] = field(default_factory=list)
    inner: list["WatchedStep"] = field(default_factory=list)

    def own_complaints(self) -> list[Complaint]:
        """Its complaints, without those that the steps inside it printed."""
        theirs = Counter(each[:2] for step in self.inner for each in step.complaints)
        own = []
        for each in self.complaints:
            theirs[each[:2]] -= 1
            if theirs[each[:2]] < 0:
                own.append(each)
        return own


_RECORD = TypeAdapter(WatchedStep)


def watch_steps(
    gate: Gate, workspace: Path, scratch: Path, env: Mapping[str, str]
) -> tuple[list[str], dict[str, str]]:
    """Add to the hooks in `scratch`. Returns the command to run, and the variables to set."""
    python = shlex.quote(os.path.realpath(sys.executable))
    usable = f"{python} -I -S -c pass 2>/dev/null"
    package = shlex.quote(str(scratch / "python/_ralph_inside"))
    watch = f'{python} -I -S {package} step "${{LC_CTYPE-}}"'
    junit = f"{escape(str(workspace))}/{gate.from_top(gate.junit or '')}"
    settings = {
        "watch": watch,
        "findings": not gate.metric,
        "tap": gate.tap,
        "junit": [junit, f"{junit}/**"] if gate.junit else [escape(f"{scratch}/{PYTEST_FALLBACK}")],
    }
    write_inside(scratch, "steps.json", json.dumps(settings).encode())
    (scratch / "steps").mkdir()
    write_inside(scratch, "sh", os.fsencode(_SCRIPT_SHELL.format(usable=usable, watch=watch)))
    make_executable(scratch / "sh")
    chosen = any(name.lower() in _SHELL_VARIABLES for name in env)
    variables = {} if chosen else dict.fromkeys(_SHELL_VARIABLES, str(scratch / "sh"))
    # The hooks take these out again, so the scripts that a test starts run as they are.
    added = json.loads((scratch / "added.json").read_bytes())
    added |= {name: ([value], " ") for name, value in variables.items()}
    write_inside(scratch, "added.json", json.dumps(added).encode())
    if "_RALPH_STEP" in env:  # this Ralph itself runs in a gate
        variables["_RALPH_STEP"] = "gate"
    if rewritten := chains.rewrite(gate.run, watch):
        original = shlex.quote(gate.run)
        return shell(
            _EITHER.format(usable=usable, command=original, rewritten=rewritten)
        ), variables
    return shell(gate.run), variables


def read_steps(scratch: Path, gate: WatchedStep) -> None:
    """Put each recorded step inside the one that ran it."""
    steps, room = {"steps/gate": gate}, REPORT_LIMIT
    for name in matching(scratch, "steps/*"):
        data = read_inside(scratch, name, room) or b""
        room -= len(data)
        try:
            steps[name] = _RECORD.validate_python(json.loads(data))
        except (ValueError, ValidationError, RecursionError):
            gate.trouble = "The record of a step is too large or can't be read."
        else:
            steps.get(name.rpartition("-")[0], gate).inner.append(steps[name])
