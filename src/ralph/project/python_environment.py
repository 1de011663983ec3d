"""Finds the user's Python environment and what is installed in it."""

import json
import os
import shutil
import subprocess
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path

from ralph.project.package_managers import canonical
from ralph.system.files import entries, settled_stamp

_FOLDERS = (".venv", "venv", "env", ".env", ".conda")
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
    prefixes = [folder / own if own else None, active]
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
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    try:
        said = subprocess.run(
            [python, "-B", "-c", _PROBE],
            cwd=cwd,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=60,
        ).stdout
        real, version, prefix, base, sites, scripts, wheels = json.loads(said.splitlines()[-1])
    except (OSError, subprocess.TimeoutExpired, ValueError, IndexError):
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
