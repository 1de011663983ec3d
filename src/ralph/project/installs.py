"""Works out what a tree needs installed, and whether the checkout already has it."""

import os
import shlex
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ralph.project import manifests, package_managers
from ralph.project.python_environment import (
    Environment,
    activated,
    environment_of,
    kept_outside,
    own_folder,
)
from ralph.project.subprojects import is_main


@dataclass(frozen=True)
class Install:
    """The dependencies of one folder in one language."""

    folder: str
    installed: tuple[str, ...]  # where they go
    install: str | None  # run from the top of the tree
    digest: str  # of the manifests
    satisfied: bool  # the checkout has installed these very manifests
    environment: Environment | None = None  # for Python


def installs_of(checkout: Path, tree: Path, files: manifests.Survey) -> list[Install]:
    """List the tree's Python and Node installs. `files` is the survey of `tree`."""
    return [*_python_installs(checkout, tree, files), *_node_installs(checkout, tree, files)]


def detect_setup(root: Path) -> str | None:
    """The command that installs the project's dependencies from nothing."""
    root = root.resolve()
    return (
        " && ".join(n.install for n in installs_of(root, root, manifests.survey(root)) if n.install)
        or None
    )


def describe(checkout: Path, setup: str | None) -> str | None:
    """One line on how workspaces get their dependencies."""
    checkout = checkout.resolve()
    borrowed, commands = [], [setup] if setup else []
    for each in installs_of(checkout, checkout, manifests.survey(checkout)):
        if setup is None and each.install and not each.satisfied:
            commands.append(each.install)
        elif each.environment:
            prefix = each.environment.prefix
            inside = prefix.is_relative_to(checkout)
            borrowed.append(
                str(prefix.relative_to(checkout)) if inside else f"the Python in {prefix}"
            )
        elif each.installed and (checkout / each.installed[0]).is_dir():
            borrowed.append(each.installed[0])
    clauses = [f"borrow {' and '.join(borrowed)}"] if borrowed and not setup else []
    if commands:
        clauses.append(f"run `{' '.join(' && '.join(commands).split())}`")
    return f"Workspaces {', and '.join(clauses)}" if clauses else None


def _python_installs(checkout: Path, tree: Path, files: manifests.Survey) -> Iterator[Install]:
    manifest_paths = manifests.manifests_in(files, manifests.PYTHON)
    project_folders = {
        os.path.dirname(name).removesuffix("requirements").rstrip("/") for name in manifest_paths
    }
    folders = [
        folder
        for folder in sorted(project_folders & files.keys() - {""})
        if own_folder(checkout / folder)
        or kept_outside(checkout / folder)
        or ("" not in project_folders and is_main(folder))
    ]
    if (
        "" in project_folders
        or own_folder(checkout)
        or activated()
        or (not folders and any(name.endswith(".py") for at in files.values() for name in at.files))
    ):
        folders.insert(0, "")
    for folder in folders:
        if environment := environment_of(checkout / folder):
            mine = _below(folder, manifest_paths)
            digest = manifests.dependencies_digest(tree, mine)
            satisfied = digest == manifests.dependencies_digest(checkout, mine)
            satisfied = satisfied and _serves(environment, checkout / folder)
            command = package_managers.python_install(tree / folder)
            command = _within(folder, command, ". .venv/bin/activate && ")
            venv = os.path.join(folder, ".venv")
            yield Install(folder, (venv,), command, digest, satisfied, environment)


def _serves(environment: Environment, folder: Path) -> bool:
    """Whether this environment was set up for the project, or has what it asks for anyway."""
    held = environment.distributions().keys()
    wanted = package_managers.python_requirements(folder)
    own = environment.prefix.parent == folder or environment.prefix == kept_outside(folder)
    if own or package_managers.project_name(folder) in held:
        return not wanted or not wanted.isdisjoint(held)
    return wanted <= held and not package_managers.python_manager(folder)


def _node_installs(checkout: Path, tree: Path, files: manifests.Survey) -> Iterator[Install]:
    manifest_paths = manifests.manifests_in(files, manifests.NODE)
    packages = [os.path.dirname(m) for m in manifest_paths if os.path.basename(m) == "package.json"]
    if "" not in packages and (checkout / "node_modules").is_dir():
        packages.insert(0, "")
    taken: set[str] = set()
    top = manifests.data_of(tree, "package.json") if len(packages) > 1 else {}
    for folder in packages:
        borrowed = (checkout / folder / "node_modules").is_dir()
        apart = "" not in taken or not manifests.value_at(top, "scripts.test")
        if folder in taken or not (borrowed or not folder or (apart and is_main(folder))):
            continue
        members = (
            _below(folder, packages) if package_managers.has_members(tree / folder) else [folder]
        )
        taken.update(members)
        mine = [name for name in manifest_paths if os.path.dirname(name) in members]
        digest = manifests.dependencies_digest(tree, mine)
        yield Install(
            folder,
            tuple(os.path.join(member, "node_modules") for member in members),
            _within(folder, package_managers.node_install(tree / folder)),
            digest,
            borrowed and digest == manifests.dependencies_digest(checkout, mine),
        )


def _below(folder: str, names: list[str]) -> list[str]:
    return [name for name in names if f"{name}/".startswith(os.path.join(folder, ""))]


def _within(folder: str, command: str | None, first: str = "") -> str | None:
    return (
        f"(cd {shlex.quote(f'./{folder}')} && {first}{command})" if folder and command else command
    )
