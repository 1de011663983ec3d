"""Gives a workspace what its commit lacks: dependencies, ignored files and variables."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ralph.errors import CannotWork
from ralph.project.included_files import files_matching, generated_files, listed_files
from ralph.project.installs import Install, installs_of
from ralph.project.manifests import (
    MANIFEST,
    Survey,
    digest,
    is_cache,
    manifests_in,
    survey,
    text_of,
)
from ralph.project.node_modules import copy_node_modules, is_committed
from ralph.project.placed_files import (
    PathMapper,
    PlacedFiles,
    copy_files,
    is_under,
    paths_in,
    place_if_changed,
    stamp,
    tree_stamp,
)
from ralph.project.python_environment import own_folder
from ralph.project.venv import make_venv
from ralph.system.files import remove

_INSTALLS_MODULES = re.compile(r"\b(npm|pnpm|yarn|bun) (ci|i|install)\b")


@dataclass
class Dependencies:
    setup: str | None  # to run now, in the workspace and the sandbox, with `env`
    env: dict[str, str]  # for set-up, agents and gates
    readable: tuple[Path, ...]  # what a sandbox must expose beyond the workspace
    placed: tuple[str, ...]  # snapshots skip these and clean-ups keep them
    copies: tuple[str, ...]  # the files that the user asked for, which may hold secrets
    _record_setup: Callable[[], Iterable[str]]

    def finish_setup(self) -> None:
        """Record that `setup` succeeded, and add what it made to `placed`."""
        self.placed = tuple(dict.fromkeys((*self.placed, *self._record_setup())))


@dataclass(frozen=True)
class _InstallStep:
    """Installs that are borrowed from the checkout together, then finished by one command."""

    name: str
    installs: list[Install]
    command: str | None
    digest: str


def provide_dependencies(
    checkout: Path, workspace: Path, state: Path, *, setup: str | None, copied: Sequence[str]
) -> Dependencies:
    """Bring the dependencies up to date after a reset. `setup` is "" for none, None to detect."""
    try:
        return _provide(checkout.resolve(), workspace.resolve(), state.resolve(), setup, copied)
    except OSError as problem:
        raise CannotWork(
            f"Couldn't give the workspace its dependencies: {problem}. "
            "Check that file's permissions and the free disk space, then run again."
        ) from None


def discard_changed_output(workspace: Path, state: Path) -> None:
    """If what a set-up made has changed since, remove it all, so that the set-up is due again."""
    records = PlacedFiles(state)
    changed = [
        record
        for record in records["installed"].values()
        if any(tree_stamp(workspace / name) != was for name, was in record.get("seals", {}).items())
    ]
    for record in changed:
        record.pop("digest", None)
        records.save()
        for path in (workspace / name for name in record.pop("seals")):
            if os.path.realpath(path.parent) == str(path.parent):  # never through an agent's link
                remove(path)
    records.save()


def _provide(
    checkout: Path, workspace: Path, state: Path, setup: str | None, copied: Sequence[str]
) -> Dependencies:
    records, files = PlacedFiles(state), survey(workspace)
    installs = [
        install
        for install in installs_of(checkout, workspace, files)
        if not is_committed(checkout, install.installed[0])
    ]
    steps = _install_steps(installs, setup, workspace, files)
    done, relied_on = records["installed"], records["relied on"]
    for name in done.keys() - {step.name for step in steps if step.command}:
        del done[name]
    due = [step for step in steps if step.command and not _is_done(step, done, workspace)]
    for step in steps:
        if step in due or not step.command:
            done.get(step.name, {}).pop("digest", None)  # a failed set-up may leave anything
            records.save()
            relied_on[step.name] = [
                path
                for install in step.installs
                if install.environment or not _INSTALLS_MODULES.search(step.command or "")
                for path in _borrow(install, checkout, workspace, state, records)
            ]
    placed = [name for install in installs for name in install.installed]
    placed += [
        name for install in installs for name in _alias(install, checkout, workspace, records)
    ]
    asked_for = [*files_matching(checkout, copied), *listed_files(checkout)]
    generated = generated_files(checkout, workspace, files)
    placed += copy_files(checkout, workspace, [*asked_for, *generated], records, placed)
    records.save()
    placed += [name for record in done.values() for name in record["made"]]
    before = paths_in(workspace, placed) if due else set()

    def record_setup() -> list[str]:
        new = paths_in(workspace, placed) - before if due else set()
        made = {name for name in new if os.path.dirname(name) not in new and _is_output(name)}
        for step in due:
            kept = {*made, *done.get(step.name, {}).get("made", ())}
            kept.update(name for install in step.installs for name in install.installed)
            there = sorted(name for name in kept if os.path.lexists(workspace / name))
            stamps = {name: tree_stamp(workspace / name) for name in there if not is_cache(name)}
            done[step.name] = {"digest": step.digest, "made": there, "seals": stamps}
        records.save()
        return sorted(made)

    env, reached = _variables(installs, checkout, workspace)
    if any(install.environment for step in steps if not step.command for install in step.installs):
        env["UV_NO_SYNC"] = "1"  # `uv run` can't see borrowed packages, and would fetch them all
    reached += [path for step in steps for path in relied_on.get(step.name, ())]
    return Dependencies(
        " && ".join(step.command for step in due if step.command) or None,
        env,
        _exposed(reached, checkout, workspace),
        tuple(dict.fromkeys(placed)),
        tuple(asked_for),
        record_setup,
    )


def _install_steps(
    installs: list[Install], setup: str | None, workspace: Path, files: Survey
) -> list[_InstallStep]:
    if setup and setup.strip():
        texts = {name: text_of(workspace, name) for name in manifests_in(files, MANIFEST)}
        pythons = [install.environment for install in installs]
        return [_InstallStep("setup", installs, setup, digest([setup, texts, pythons]))]
    return [
        _InstallStep(
            install.installed[0],
            [install],
            install.install if setup is None and not install.satisfied else None,
            digest([install.install, install.digest, install.environment]),
        )
        for install in installs
    ]


def _is_done(
    step: _InstallStep, done: dict[str, dict[str, Sequence[str]]], workspace: Path
) -> bool:
    record = done.get(step.name, {})
    return record.get("digest") == step.digest and all(
        os.path.lexists(workspace / name)
        and not (name.endswith((".venv", "node_modules")) and (workspace / name).is_symlink())
        for name in record["made"]
    )


def _is_output(name: str) -> bool:
    """Whether a new path is set-up output. Lock files are work, and caches come and go."""
    base = os.path.basename(name)
    return not MANIFEST.fullmatch(base) and (base == "node_modules" or not is_cache(base))


def _borrow(
    install: Install, checkout: Path, workspace: Path, state: Path, records: PlacedFiles
) -> list[str]:
    if not (borrowed := install.environment):
        return [
            p
            for name in install.installed
            for marker in [state / "copied" / digest(name)[:16]]
            for p in copy_node_modules(checkout, workspace, name, records, marker)
        ]
    views = state / "packages" / digest(install.folder)[:8]
    version = digest([borrowed, checkout, workspace, stamp(*borrowed.sites, *borrowed.scripts)])
    make = partial(make_venv, borrowed, checkout, workspace, install.folder, views)
    return place_if_changed(records["lent"], workspace, install.installed[0], version, make)


def _alias(install: Install, checkout: Path, workspace: Path, records: PlacedFiles) -> list[str]:
    """Link the user's name for the environment to `.venv`, as a gate may say `venv/bin/pytest`."""
    own = own_folder(checkout / install.folder) if install.environment else None
    if own in (None, ".venv"):
        return []
    name = os.path.join(install.folder, own)

    def link() -> list[str]:
        (workspace / name).symlink_to(".venv")
        return []

    place_if_changed(records["lent"], workspace, name, "", link)
    return [name]


def _variables(
    installs: list[Install], checkout: Path, workspace: Path
) -> tuple[dict[str, str], list[str]]:
    """The variables to set, and the paths outside the workspace that they name."""
    borrowed = [install.environment for install in installs if install.environment]
    venvs = [workspace / install.installed[0] for install in installs if install.environment]
    staying = tuple(each.prefix for each in borrowed if not checkout.is_relative_to(each.prefix))
    # Python trusts bytecode if the source has the same size and second, as two candidates may.
    env = {"PYTHONDONTWRITEBYTECODE": "1"}
    path = map(PathMapper((checkout,), workspace, staying), os.get_exec_path())
    env["PATH"] = os.pathsep.join(dict.fromkeys([*(str(venv / "bin") for venv in venvs), *path]))
    move = PathMapper((checkout,), workspace, staying)
    for name in ("PYTHONPATH", "MYPYPATH", "NODE_PATH"):
        if value := os.environ.get(name):
            env[name] = os.pathsep.join(map(move, value.split(os.pathsep)))
    if venvs:
        env |= {"VIRTUAL_ENV": str(venvs[0]), "UV_COMPILE_BYTECODE": "1", "UV_VENV_CLEAR": "1"}
        if "UV_PROJECT_ENVIRONMENT" in os.environ:
            env["UV_PROJECT_ENVIRONMENT"] = ".venv"
    return env, move.outside


def _exposed(paths: list[str], checkout: Path, workspace: Path) -> tuple[Path, ...]:
    """Return the outermost of the paths that exist, except any that holds the user's files."""
    private = (checkout, workspace, Path.home())
    reals = {name: os.path.realpath(name) for name in paths}
    forms = {Path(form): real for name, real in reals.items() for form in (name, real)}
    found: list[Path] = []
    for path in sorted(forms):
        if (
            not any(is_under(path, outer) for outer in (*found, workspace))
            and not any(is_under(folder, forms[path]) for folder in private)
            and path.exists()
        ):
            found.append(path)
    return tuple(found)
