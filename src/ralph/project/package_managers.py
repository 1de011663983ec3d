"""Finds which package manager a folder uses, and the command that installs with it."""

import re
import shlex
import shutil
from pathlib import Path

from ralph.project.manifests import as_strings, as_table, data_of, text_of, value_at
from ralph.system.files import entries

_NODE_LOCKS = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_PYTHON_LOCKS = {"uv.lock": "uv", "poetry.lock": "poetry", "pdm.lock": "pdm", "Pipfile": "pipenv"}
_FOR_TESTS = ("dev", "test", "tests", "testing", "lint", "typing")
_REQUIREMENTS = re.compile(
    r"((dev|tests?)[-_])?requirements([-_./](base|dev|tests?|testing|lint))?\.txt"
)


def node_manager(folder: Path) -> str:
    """Pick the manager that the project or its lock file names, if installed, or else npm."""
    named = str(data_of(folder, "package.json").get("packageManager")).partition("@")[0]
    locked = [manager for lock, manager in _NODE_LOCKS.items() if (folder / lock).is_file()]
    wanted = [named, *locked] if named in _NODE_LOCKS.values() else locked
    return next((manager for manager in wanted if shutil.which(manager)), "npm")


def node_install(folder: Path) -> str | None:
    """A command that leaves the manifests as they are; None if there is nothing to install."""
    package, manager = data_of(folder, "package.json"), node_manager(folder)
    locked = any(m == manager and (folder / lock).is_file() for lock, m in _NODE_LOCKS.items())
    declares = any(value and key.lower().endswith("dependencies") for key, value in package.items())
    if not (declares or has_members(folder)) or not shutil.which(manager):
        return None
    if manager == "npm":
        return f"npm {'ci' if locked else 'install --no-package-lock'} --no-audit --no-fund"
    if manager == "yarn" and (folder / ".yarnrc.yml").is_file():
        return f"yarn install --{'' if locked else 'no-'}immutable"
    unlocked = "--no-save" if manager == "bun" else "--no-lockfile"
    return f"{manager} install {'--frozen-lockfile' if locked else unlocked}"


def has_members(folder: Path) -> bool:
    """Whether installing here also installs for the packages below."""
    named = data_of(folder, "package.json").get("workspaces")
    return bool(named) or (folder / "pnpm-workspace.yaml").is_file()


def python_manager(folder: Path) -> str | None:
    found = (manager for lock, manager in _PYTHON_LOCKS.items() if (folder / lock).is_file())
    return next((manager for manager in found if shutil.which(manager)), None)


def python_install(folder: Path) -> str | None:
    """A command that installs into the active environment; None if there is nothing to install."""
    project = data_of(folder, "pyproject.toml")
    extras = [
        name for name in _FOR_TESTS if value_at(project, f"project.optional-dependencies.{name}")
    ]
    match python_manager(folder):
        case "uv":
            groups = [
                name for name in _FOR_TESTS[1:] if value_at(project, f"dependency-groups.{name}")
            ]
            flags = [f"--extra {name}" for name in extras] + [f"--group {name}" for name in groups]
            members = ["--all-packages"] if value_at(project, "tool.uv.workspace") else []
            return " ".join(["uv sync --locked", *members, *flags])
        case "poetry":
            return " ".join(["poetry install --no-interaction", *(f"-E {name}" for name in extras)])
        case "pdm":
            return "pdm sync"
        case "pipenv" if (folder / "Pipfile.lock").is_file():
            return "pipenv sync --dev"
        case "pipenv":
            return "pipenv install --dev --skip-lock"
    words = [word for name in _requirement_files(folder) for word in ("-r", name)]
    if "build-system" in project or (folder / "setup.py").is_file():
        words += ["-e", f".[{','.join(extras)}]" if extras else "."]
    words += _listed_in(project)
    return shlex.join(["python", "-m", "pip", "install", *words]) if words else None


def python_requirements(folder: Path) -> set[str]:
    """The names of what the project needs everywhere, to run and to be tested."""
    project = data_of(folder, "pyproject.toml")
    lines = _listed_in(project) + list(as_table(value_at(project, "tool.poetry.dependencies")))
    for name in _requirement_files(folder):
        lines += text_of(folder, name).splitlines()
    found = (re.match(r"\s*(\w[\w.-]*)(?![^#]*;)", line) for line in lines)
    return {canonical(match[1]) for match in found if match} - {"python"}


def project_name(folder: Path) -> str:
    project = data_of(folder, "pyproject.toml")
    return canonical(
        str(value_at(project, "project.name") or value_at(project, "tool.poetry.name") or "")
    )


def canonical(name: str) -> str:
    return re.sub(r"[-_.]+", "-", name).lower()


def _requirement_files(folder: Path) -> list[str]:
    names = [entry.name for entry in entries(folder)]
    names += [f"requirements/{entry.name}" for entry in entries(folder / "requirements")]
    return [name for name in names if _REQUIREMENTS.fullmatch(name)]


def _listed_in(project: dict[str, object]) -> list[str]:
    tables = ("project.optional-dependencies", "dependency-groups")
    keys = ["project.dependencies", *(f"{where}.{name}" for where in tables for name in _FOR_TESTS)]
    # A project may list itself, to include an extra; an index would give someone else's package.
    own = canonical(str(value_at(project, "project.name")))
    return [
        line
        for key in keys
        for line in as_strings(value_at(project, key))
        if (name := re.fullmatch(r"(\w[\w.-]*)[^\0]*", line)) and canonical(name[1]) != own
    ]
