"""Lending a Python environment: a small one in the workspace that sees the user's packages.

pip and uv write only to the environment that they run in, so the user's stays as it is.
"""

import os
import re
import shlex
from pathlib import Path

from ralph.project.editables import path_lines
from ralph.project.environments import Environment
from ralph.project.manifests import text_of
from ralph.system.files import entries, make_executable

_PYTHON_SCRIPT = re.compile(rb"#!.*python.*\n|#!/bin/sh\n'''exec' .*python.*\n' '''.*\n")
_OURS = re.compile(r"(python|pypy)[\d.]*t?|(de)?activate.*", re.IGNORECASE)
_PIP = b"import sys\nfrom pip._internal.cli.main import main\nsys.exit(main())\n"


def make_venv(
    lent: Environment, checkout: Path, workspace: Path, folder: str, views: Path
) -> list[str]:
    """Make `folder`/.venv in the workspace. Gives the paths outside that it relies on."""
    venv = workspace / folder / ".venv"
    major, minor, _ = lent.version.split(".")
    threaded = "t" if lent.python.name.endswith(f".{minor}t") else ""
    site, scripts = venv / f"lib/python{major}.{minor}{threaded}/site-packages", venv / "bin"
    site.mkdir(parents=True)
    scripts.mkdir()
    (venv / "lib64").symlink_to("lib")
    (venv / ".gitignore").write_text("*\n")
    (venv / "pyvenv.cfg").write_bytes(
        os.fsencode(
            f"home = {lent.python.parent}\ninclude-system-site-packages = false\n"
            f"version = {lent.version}\n"
        )
    )
    for name in ("python", f"python{major}", f"python{major}.{minor}"):
        (scripts / name).symlink_to(lent.python)
    (scripts / "activate").write_bytes(
        os.fsencode(
            f"export VIRTUAL_ENV={shlex.quote(str(venv))}\n"
            'export PATH="$VIRTUAL_ENV/bin:$PATH"\ndeactivate() { :; }\n'
        )
    )
    _lend_programs(lent, scripts)
    lines, outside = path_lines(lent, checkout, workspace, folder, site, views)
    # The name sorts last, so that whatever is installed here later goes first on sys.path.
    (site / "zz_lent.pth").write_bytes(os.fsencode("\n".join(lines) + "\n"))
    return [*outside, *map(str, (lent.prefix, lent.base, lent.python, *lent.sites, *lent.scripts))]


def _lend_programs(lent: Environment, scripts: Path) -> None:
    # A shebang can't hold a space. These lines are a command to sh and a string to Python.
    python = shlex.quote(str(scripts / "python"))
    header = os.fsencode(f"#!/bin/sh\n'''exec' {python} \"$0\" \"$@\"\n' '''\n")
    # Even where the user has no pip, or the next one on PATH would install into its own Python.
    programs = {"pip": header + _PIP, "pip3": header + _PIP}
    for path in _programs(lent):
        if path.name in programs or _OURS.fullmatch(path.name):
            continue
        with path.open("rb") as file:
            start = file.read(4096)
            if shebang := _PYTHON_SCRIPT.match(start):
                programs[path.name] = header + start[shebang.end() :] + file.read()
            else:  # not a link, which an installer might write through
                programs[path.name] = os.fsencode(
                    f'#!/bin/sh\nexec {shlex.quote(str(path))} "$@"\n'
                )
    for name, script in programs.items():
        (scripts / name).write_bytes(script)
        make_executable(scripts / name)


def _programs(lent: Environment) -> list[Path]:
    if (lent.prefix / "pyvenv.cfg").is_file():
        paths = [Path(entry) for entry in entries(lent.prefix / "bin")]
    else:  # its folder is shared with the system's programs
        paths = [
            folder / name
            for info in lent.distributions().values()
            for name in re.findall(r"(?m)^([\w.-]+) *=", text_of(info, "entry_points.txt"))
            for folder in lent.scripts
        ]
    return [path for path in paths if path.is_file() and os.access(path, os.R_OK | os.X_OK)]
