"""Installs the hooks through which test runners report each test, and run only chosen ones."""

import functools
import json
import os
import posixpath
import shlex
import shutil
import sys
from collections.abc import Mapping
from pathlib import Path

from ralph.suites.combine import INSIDE
from ralph.system.files import Program, mirror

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
_PNPM = 'command -v node >/dev/null && exec node {script} "$@"'
# Each wrapper has a folder of its own, which it takes off PATH before going on. Version managers
# search PATH again, and would otherwise come back to it for ever.
_WRAPPER = """#!/bin/sh
own={folder}:
case $PATH in *"$own"*) PATH=${{PATH%%"$own"*}}${{PATH#*"$own"}} ;; esac
{body}
exec {name} "$@"
"""


def install(
    scratch: Path, env: Mapping[str, str], *, fallback: bool, only: Mapping[str, str]
) -> tuple[dict[str, str], tuple[Path, ...]]:
    """Write the hooks to `scratch`. Returns the variables to set, and the paths to make readable.

    With `fallback`, a pytest that our plugin doesn't reach writes JUnit to PYTEST_FALLBACK.
    Without it the ids come from the gate's own report, so `only` can't be followed.
    """
    python = scratch / "python"
    package = scratch / _PACKAGE
    env = {"PATH": os.defpath, **env}
    restore = _PYTHON.format(folder=shlex.quote(str(python)))
    bodies = dict.fromkeys(("python", "python3", "pytest"), restore)
    preload = "--require " + json.dumps(str(package / "preload.cjs"), ensure_ascii=False)
    bodies["node"] = _NODE.format(option=shlex.quote(preload))
    bodies["pnpm"] = _PNPM.format(script=shlex.quote(str(package / "pnpm.cjs")))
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
    own = {
        "reports": None,
        "packages": None,
        "added.json": json.dumps(added).encode(),
        "chosen.json": json.dumps(_names_by_file(only if fallback else {})).encode(),
    }
    mirror(scratch, {**_sources(), **wrappers, **own})
    variables = {
        name: separator.join(filter(None, [*parts, env.get(name)]))
        for name, (parts, separator) in added.items()
    }
    return variables, (Path(sys.base_prefix),) if {"go", "cargo"} & set(found) else ()


def _names_by_file(only: Mapping[str, str]) -> dict[str, list[str]]:
    """Empty, so that every test runs, if any has no file by which to find it."""
    names: dict[str, list[str]] = {}
    for test, file in only.items():
        # An id starts with its file, a Go package's folder or a Rust crate's root file.
        crate = test.partition("::")[0] if file.endswith(".rs") else file
        places = (f"{place}::" for place in (file, posixpath.dirname(file), crate))
        start = next(filter(test.startswith, places), "")
        names.setdefault(file, []).append(test.removeprefix(start))
    return {} if "" in names else names


@functools.cache
def _sources() -> dict[str, bytes]:
    files = (file for file in INSIDE.iterdir() if file.suffix in (".py", ".cjs"))
    sources = {f"{_PACKAGE}/{file.name}": file.read_bytes() for file in files}
    sources["python/sitecustomize.py"] = sources.pop(f"{_PACKAGE}/sitecustomize.py")
    return sources


def _wrapper(folder: str, name: str, body: str) -> Program:
    return Program(os.fsencode(_WRAPPER.format(folder=shlex.quote(folder), name=name, body=body)))
