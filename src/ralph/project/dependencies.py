"""Giving a workspace what its commit lacks: dependencies, ignored files and an environment."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ralph.errors import CannotWork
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
from ralph.project.node_modules import is_committed, lend_modules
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
    _record_setup: Callable[[], Iterable[str]]

    def finish_setup(self) -> None:
        """Call once `setup` has succeeded. What it made joins `placed`."""
        self.placed = tuple(dict.fromkeys((*self.placed, *self._record_setup())))


@dataclass(frozen=True)
class _InstallStep:
    """Needs that are met together: by what is lent, and then by the command, if there is one."""

    name: str
    needs: list[Install]
    command: str | None
    digest: str


def provide_dependencies(
    checkout: Path, workspace: Path, state: Path, *, setup: str | None, copied: Sequence[str]
) -> Dependencies:
    """Call whenever the workspace's files were reset. `setup` is "" for none, None to detect."""
    try:
        return _furnish(checkout.resolve(), workspace.resolve(), state.resolve(), setup, copied)
    except OSError as problem:
        raise CannotWork(
            f"Couldn't give the workspace its dependencies: {problem}. "
            "Check that file's permissions and the free disk space, then run again."
        ) from None


def discard_changed_output(workspace: Path, state: Path) -> None:
    """If what a set-up made has changed since, remove it all, so that the set-up is due again."""
    ledger = PlacedFiles(state)
    changed = [
        record
        for record in ledger["installed"].values()
        if any(tree_stamp(workspace / name) != was for name, was in record.get("seals", {}).items())
    ]
    for record in changed:
        record.pop("digest", None)
        ledger.save()
        for path in (workspace / name for name in record.pop("seals")):
            if os.path.realpath(path.parent) == str(path.parent):  # never through an agent's link
                remove(path)
    ledger.save()


def _furnish(
    checkout: Path, workspace: Path, state: Path, setup: str | None, copied: Sequence[str]
) -> Dependencies:
    ledger, files = PlacedFiles(state), survey(workspace)
    needs = [
        need
        for need in installs_of(checkout, workspace, files)
        if not is_committed(checkout, need.installed[0])
    ]
    jobs = _jobs(needs, setup, workspace, files)
    done, relied = ledger["installed"], ledger["relied on"]
    for name in done.keys() - {job.name for job in jobs if job.command}:
        del done[name]
    due = [job for job in jobs if job.command and not _is_done(job, done, workspace)]
    for job in jobs:
        if job in due or not job.command:
            done.get(job.name, {}).pop("digest", None)  # a failed set-up may leave anything
            ledger.save()
            relied[job.name] = [
                path
                for need in job.needs
                if need.environment or not _INSTALLS_MODULES.search(job.command or "")
                for path in _lend(need, checkout, workspace, state, ledger)
            ]
    placed = [name for need in needs for name in need.installed]
    placed += [name for need in needs for name in _alias(need, checkout, workspace, ledger)]
    placed += copy_files(checkout, workspace, copied, ledger, placed)
    ledger.save()
    placed += [name for record in done.values() for name in record["made"]]
    before = paths_in(workspace, placed) if due else set()

    def record_setup() -> list[str]:
        new = paths_in(workspace, placed) - before if due else set()
        made = {name for name in new if os.path.dirname(name) not in new and _is_output(name)}
        for job in due:
            kept = {*made, *done.get(job.name, {}).get("made", ())}
            kept.update(name for need in job.needs for name in need.installed)
            there = sorted(name for name in kept if os.path.lexists(workspace / name))
            seals = {name: tree_stamp(workspace / name) for name in there if not is_cache(name)}
            done[job.name] = {"digest": job.digest, "made": there, "seals": seals}
        ledger.save()
        return sorted(made)

    env, reached = _variables(needs, checkout, workspace)
    if any(need.environment for job in jobs if not job.command for need in job.needs):
        env["UV_NO_SYNC"] = "1"  # `uv run` can't see lent packages, and would fetch them all
    reached += [path for job in jobs for path in relied.get(job.name, ())]
    return Dependencies(
        " && ".join(job.command for job in due if job.command) or None,
        env,
        _exposed(reached, checkout, workspace),
        tuple(dict.fromkeys(placed)),
        record_setup,
    )


def _jobs(
    needs: list[Install], setup: str | None, workspace: Path, files: Survey
) -> list[_InstallStep]:
    if setup and setup.strip():
        texts = {name: text_of(workspace, name) for name in manifests_in(files, MANIFEST)}
        pythons = [need.environment for need in needs]
        return [_InstallStep("setup", needs, setup, digest([setup, texts, pythons]))]
    return [
        _InstallStep(
            need.installed[0],
            [need],
            need.install if setup is None and not need.met else None,
            digest([need.install, need.digest, need.environment]),
        )
        for need in needs
    ]


def _is_done(job: _InstallStep, done: dict[str, dict[str, Sequence[str]]], workspace: Path) -> bool:
    record = done.get(job.name, {})
    return record.get("digest") == job.digest and all(
        os.path.lexists(workspace / name)
        and not (name.endswith((".venv", "node_modules")) and (workspace / name).is_symlink())
        for name in record["made"]
    )


def _is_output(name: str) -> bool:
    """A new lock file is the project's, and a cache may come and go without a new set-up."""
    base = os.path.basename(name)
    return not MANIFEST.fullmatch(base) and (base == "node_modules" or not is_cache(base))


def _lend(
    need: Install, checkout: Path, workspace: Path, state: Path, ledger: PlacedFiles
) -> list[str]:
    if not (lent := need.environment):
        return [
            p for name in need.installed for p in lend_modules(checkout, workspace, name, ledger)
        ]
    views = state / "packages" / digest(need.folder)[:8]
    return place_if_changed(
        ledger["lent"],
        workspace,
        need.installed[0],
        digest([lent, checkout, workspace, stamp(*lent.sites, *lent.scripts)]),
        lambda: make_venv(lent, checkout, workspace, need.folder, views),
    )


def _alias(need: Install, checkout: Path, workspace: Path, ledger: PlacedFiles) -> list[str]:
    """Where the user's environment is `venv`, a gate may well say `venv/bin/pytest`."""
    own = own_folder(checkout / need.folder) if need.environment else None
    if own in (None, ".venv"):
        return []
    name = os.path.join(need.folder, own)

    def link() -> list[str]:
        (workspace / name).symlink_to(".venv")
        return []

    place_if_changed(ledger["lent"], workspace, name, "", link)
    return [name]


def _variables(
    needs: list[Install], checkout: Path, workspace: Path
) -> tuple[dict[str, str], list[str]]:
    """The variables to set, and the paths outside the workspace that they name."""
    lent = [need.environment for need in needs if need.environment]
    venvs = [workspace / need.installed[0] for need in needs if need.environment]
    staying = tuple(each.prefix for each in lent if not checkout.is_relative_to(each.prefix))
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
    """The outermost of those that exist, short of any that would lay the user's files open."""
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
