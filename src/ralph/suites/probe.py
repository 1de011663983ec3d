"""Builds the command for one run of a gate, and reads what the run reported."""

import functools
import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ralph.core.results import TestReport
from ralph.core.settings import Gate
from ralph.suites import artifacts, junit, screenshots
from ralph.suites.combine import INSIDE, ReportBuilder, read_channels
from ralph.suites.output import Metric, OutputLines
from ralph.suites.tap import Tap
from ralph.system.files import Program, mirror
from ralph.system.process import shell

PYTEST_FALLBACK = "pytest.xml"
_PACKAGE = "python/_ralph_inside"

# `PYTHONPATH=src pytest` and `NODE_OPTIONS=... jest` drop our part, so a wrapper puts it back.
_PYTHON = """case ":$PYTHONPATH:" in
  *:{folder}:*) ;;
  *) export PYTHONPATH={folder}"${{PYTHONPATH:+:$PYTHONPATH}}" ;;
esac"""
_NODE = """case $NODE_OPTIONS in
  *{option}*) ;;
  *) export NODE_OPTIONS={option}"${{NODE_OPTIONS:+ $NODE_OPTIONS}}" ;;
esac"""
_WRAPPED = """case " $* " in
  *" test "* | *" t "*) [ -x {python} ] && exec {python} -I -S {package} {name} "$@" ;;
esac"""
# Each wrapper has a folder of its own, which it takes off PATH before going on. Version managers
# search PATH again, and would otherwise come back to it for ever.
_WRAPPER = """#!/bin/sh
own={folder}:
case $PATH in *"$own"*) PATH=${{PATH%%"$own"*}}${{PATH#*"$own"}} ;; esac
{body}
exec {name} "$@"
"""


class Probe:
    """Run `argv` in the workspace with `env` set on top, `feed` it the output, then ask."""

    def __init__(self, gate: Gate, workspace: Path, scratch: Path, env: Mapping[str, str]) -> None:
        self.argv: list[str] = shell(gate.run)
        self.env: dict[str, str] = {}
        self.readable: tuple[Path, ...] = ()
        self._gate, self._workspace, self._scratch = gate, workspace, scratch
        self._lines = OutputLines()
        self._metric = Metric(gate.metric) if gate.metric else None
        self._tap = Tap() if gate.tap else None
        self._automatic = not (gate.junit or gate.tap)
        if gate.port:
            mirror(scratch, {})
            self.argv, self.readable = screenshots.prepare(gate, scratch, env)
        else:
            self.env, self.readable = install(scratch, env, fallback=self._automatic)
        if gate.junit:
            self._junit = junit.Files(workspace, gate.junit)
        else:
            self._junit = junit.Files(scratch, PYTEST_FALLBACK)

    def feed(self, data: bytes) -> None:
        """The next piece of stdout and stderr, merged."""
        if readers := [reader for reader in (self._metric, self._tap) if reader]:
            text = self._lines.take(data)
            for reader in readers:
                reader.feed(text)

    def report(self) -> TestReport | None:
        """Return the tests' results, or None if no test runner reported."""
        builder = ReportBuilder(self._workspace)
        self._junit.read(builder)
        if self._tap:
            self._tap.finish(self._lines.rest(), builder)
        if self._automatic:
            read_channels(self._scratch, builder)
        return builder.report()

    def metric(self) -> float | None:
        return self._metric.value(self._lines.rest()) if self._metric else None

    def artifacts(self) -> dict[str, bytes]:
        named = [(self._workspace, pattern) for pattern in self._gate.artifacts]
        return artifacts.collect([(self._scratch, screenshots.FOLDER), *named])


def instrument(gate: Gate, workspace: Path, scratch: Path, env: Mapping[str, str]) -> Probe:
    """Prepare one run of a gate.

    `scratch` is a folder outside the workspace that the command can write at the same path.
    Nothing that an earlier gate left there stays. `env` is the environment that the command would
    otherwise get.
    """
    return Probe(gate, workspace, scratch, env)


def install(
    scratch: Path, env: Mapping[str, str], *, fallback: bool
) -> tuple[dict[str, str], tuple[Path, ...]]:
    """Write the hooks to `scratch`. Returns the variables to set, and the paths to make readable.

    With `fallback`, a pytest that our plugin doesn't reach writes JUnit to PYTEST_FALLBACK.
    """
    python = scratch / "python"
    package = scratch / _PACKAGE
    env = {"PATH": os.defpath, **env}
    restore = _PYTHON.format(folder=shlex.quote(str(python)))
    bodies = dict.fromkeys(("python", "python3", "pytest"), restore)
    preload = "--require " + json.dumps(str(package / "preload.cjs"), ensure_ascii=False)
    bodies["node"] = _NODE.format(option=shlex.quote(preload))
    interpreter = shlex.quote(os.path.realpath(sys.executable))
    for name in ("go", "cargo"):
        bodies[name] = _WRAPPED.format(
            python=interpreter, package=shlex.quote(str(package)), name=name
        )
    found = [name for name in bodies if shutil.which(name, path=env["PATH"])]
    options = ["--continue-on-collection-errors", "--maxfail=0"]  # the plugin takes these back
    if fallback:
        options.append(f"--junitxml={scratch / PYTEST_FALLBACK}")
    added = {
        "PATH": ([f"{scratch}/bin-{name}" for name in found], ":"),
        "PYTHONPATH": ([str(python)], ":"),
        "PYTEST_ADDOPTS": ([shlex.join(options)], " "),
        "NODE_OPTIONS": ([preload], " "),
    }
    wrappers = {f"bin-{n}/{n}": _wrapper(f"{scratch}/bin-{n}", n, bodies[n]) for n in found}
    own = {"reports": None, "added.json": json.dumps(added).encode()}
    mirror(scratch, {**_sources(), **wrappers, **own})
    variables = {
        name: separator.join(filter(None, [*parts, env.get(name)]))
        for name, (parts, separator) in added.items()
    }
    return variables, (Path(sys.base_prefix),) if {"go", "cargo"} & set(found) else ()


@functools.cache
def _sources() -> dict[str, bytes]:
    files = (file for file in INSIDE.iterdir() if file.suffix in (".py", ".cjs"))
    sources = {f"{_PACKAGE}/{file.name}": file.read_bytes() for file in files}
    sources["python/sitecustomize.py"] = sources.pop(f"{_PACKAGE}/sitecustomize.py")
    return sources


def _wrapper(folder: str, name: str, body: str) -> Program:
    return Program(os.fsencode(_WRAPPER.format(folder=shlex.quote(folder), name=name, body=body)))
