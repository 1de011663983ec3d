"""Finds the user's Python environment and what is installed in it."""

import json
import os
import shutil
import subprocess
import time
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from ralph.project.package_managers import canonical, python_manager
from ralph.system.files import entries, settled_stamp

_FOLDERS = (".venv", "venv", "env", ".env", ".conda")
# These keep a project's environment outside it, and say where.
_WHERE = {"poetry": ("--no-plugins", "env", "info", "--path"), "pipenv": ("--venv",)}
_PROBE = """
import sys
sys.path[:] = [path for path in sys.path if path]
import glob, json, os, site, sysconfig
sites, scripts = site.getsitepackages(), [sysconfig.get_path("scripts")]
if site.ENABLE_USER_SITE:
    sites.insert(0, site.getusersitepackages())
    scripts.insert(0, os.path.join(site.getuserbase(), "bin"))
wheels = sysconfig.get_config_var("WHEEL_PKG_DIR") or os.path.join(
    sysconfig.get_path("stdlib"), "ensurepip", "_bundled")
print("\\n" + json.dumps([
    os.path.realpath(sys.executable), "%d.%d.%d" % sys.version_info[:3], sys.prefix,
    sys.base_prefix, sites, scripts + [os.path.dirname(sys.executable)],
    glob.glob(os.path.join(glob.escape(wheels), "pip-*.whl")),
]))
"""


@dataclass(frozen=True)
class Environment:
    python: Path  # the interpreter that it was made from
    version: str
    prefix: Path
    base: Path
    sites: tuple[Path, ...]
    scripts: tuple[Path, ...]
    pip_wheel: Path | None  # the one that came with the interpreter

    def distributions(self) -> dict[str, Path]:
        """The metadata of each installed distribution, by name."""
        found: dict[str, Path] = {}
        for site in reversed(self.sites):
            found |= _distributions(site, settled_stamp(site) or object())
        return found


@lru_cache(16)
def _distributions(site: Path, _stamp: object) -> dict[str, Path]:
    return {
        canonical(Path(entry.name).stem.partition("-")[0]): Path(entry)
        for entry in entries(site)
        if entry.name.endswith((".dist-info", ".egg-info"))
    }


def own_folder(folder: Path) -> str | None:
    """The name of the environment that is kept in this folder."""
    return next((name for name in _FOLDERS if os.path.exists(f"{folder}/{name}/bin/python")), None)


def kept_outside(folder: Path) -> Path | None:
    """The environment that Poetry or Pipenv made for this folder of the user's checkout."""
    if own_folder(folder) or (manager := python_manager(folder)) not in _WHERE:
        return None
    return _ask_manager(manager, folder, int(time.monotonic() // 60))


@lru_cache(16)
def _ask_manager(manager: str, folder: Path, _minute: int) -> Path | None:
    said = _last_line([manager, *_WHERE[manager]], folder, ("VIRTUAL_ENV", "CONDA_PREFIX"))
    prefix = Path(os.fsdecode(said))
    return prefix.resolve() if prefix.is_absolute() and (prefix / "pyvenv.cfg").is_file() else None


def _last_line(command: list[str], cwd: Path, without: tuple[str, ...]) -> bytes:
    """The last line that a command prints, or nothing. `without` names variables to unset."""
    env = {name: value for name, value in os.environ.items() if name not in without}
    try:
        done = subprocess.run(
            command, cwd=cwd, env=env, stdin=subprocess.DEVNULL, capture_output=True, timeout=60
        )
    except (OSError, subprocess.TimeoutExpired):
        return b""
    return b"".join(done.stdout.splitlines()[-1:])


def activated() -> Path | None:
    """Return the activated environment, ignoring conda's base, which every shell has."""
    conda = os.environ.get("CONDA_DEFAULT_ENV") != "base" and os.environ.get("CONDA_PREFIX")
    prefix = os.environ.get("VIRTUAL_ENV") or conda
    return Path(prefix) if prefix else None


def environment_of(folder: Path) -> Environment | None:
    """Find the folder's own environment, or else the activated one, or else the Python on PATH.

    The folder's own goes first because the activated one may only be where ralph is installed.
    """
    own, active = own_folder(folder), activated()
    prefixes = [folder / own if own else kept_outside(folder), active]
    if active and active.resolve().parent == folder:
        prefixes.reverse()
    pythons = [str(prefix / "bin/python") for prefix in prefixes if prefix]
    for name in (*pythons, "python3", "python"):
        if python := shutil.which(name):
            cwd = next(path for path in (folder, *folder.parents) if path.is_dir())
            if found := _probe(os.path.abspath(python), os.lstat(python).st_ctime_ns, cwd):
                return found
    return None


@cache
def _probe(python: str, _made: int, cwd: Path) -> Environment | None:
    """Ask the interpreter about itself, in `cwd` because a version manager's shim looks there."""
    said = _last_line([python, "-B", "-c", _PROBE], cwd, ("PYTHONPATH",))
    try:
        real, version, prefix, base, sites, scripts, wheels = json.loads(said)
    except ValueError:
        return None
    return Environment(
        Path(real),
        version,
        Path(prefix).resolve(),
        Path(base),
        _folders(sites),
        _folders(scripts),
        Path(max(wheels)) if wheels else None,
    )


def _folders(names: list[str]) -> tuple[Path, ...]:
    return tuple(dict.fromkeys(Path(name).resolve() for name in names if os.path.isdir(name)))
