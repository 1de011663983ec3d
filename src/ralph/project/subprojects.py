"""Finds the projects below the top of a repository, and the one in which a command makes sense."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path, PurePosixPath

from ralph.core.gate_list import MAKEFILES
from ralph.project import manifests
from ralph.project.manifests import as_table, data_of, text_of
from ralph.project.package_managers import has_members
from ralph.project.python_environment import own_folder

# A manifest in one of these is a sample or a side job, unless the checkout has installed it.
_SIDE_FOLDERS = re.compile(
    r"_*(tests?|fixtures?|testdata|examples?|samples?|demos?|docs?|vendor|third[-_]party"
    r"|templates?|playgrounds?|bench(marks?)?)_*"
)
_GROUPS = ("apps", "packages", "services", "libs", "modules", "projects", "crates")
_SCRIPT_RUNNERS = ("npm", "pnpm", "yarn", "bun")
_PYTHON_FILES = ("pyproject.toml", "setup.py", "setup.cfg", "pytest.ini", "requirements.txt")
# What each program needs in the folder where it runs.
_NEEDS = {
    **dict.fromkeys((*_SCRIPT_RUNNERS, "npx", "jest", "vitest"), ("package.json",)),
    **dict.fromkeys(("pytest", "uv", "poetry", "pdm", "hatch"), _PYTHON_FILES),
    "make": MAKEFILES,
    "go": ("go.mod",),
    "cargo": ("Cargo.toml",),
    "bundle": ("Gemfile",),
    "mvn": ("pom.xml",),
    "mix": ("mix.exs",),
}


def is_main(folder: str) -> bool:
    """Whether a manifest here is a project's: just below the top, or in a folder such as apps/."""
    above = folder.rpartition("/")[0]
    return above in ("", *_GROUPS) and not _is_side(folder)


def _is_side(folder: str) -> bool:
    return any(_SIDE_FOLDERS.fullmatch(part) for part in folder.split("/"))


def folders_above(folder: str) -> list[str]:
    """The nearest first, and last "", which is the top."""
    return [str(above).removesuffix(".") for above in PurePosixPath(folder).parents]


def workspace_root(top: Path, folder: str) -> str | None:
    """The folder of the npm, pnpm, Yarn or Bun workspace that a package is in."""
    return next((above for above in folders_above(folder) if has_members(top / above)), None)


def project_folders(top: Path) -> list[str]:
    """The folders below the top that are projects of their own, each after those above it."""
    found = manifests.manifests_in(manifests.survey(top), manifests.MANIFEST)
    folders = {re.sub(r"(^|/)requirements$", "", os.path.dirname(name)) for name in found}

    def in_use(folder: str) -> bool:
        here = top / folder
        member = (here / "package.json").is_file() and workspace_root(top, folder) is not None
        installed = own_folder(here) or (here / "node_modules").is_dir()
        return bool(member or installed or (here / "go.mod").is_file()) and not _is_side(folder)

    return sorted(folder for folder in folders if folder and (is_main(folder) or in_use(folder)))


def folder_for(command: str, top: Path, candidates: Iterable[str] | None = None) -> str | None:
    """The one folder in which a command makes sense, if it makes none at the top.

    The candidates are the projects below the top, unless they are given.
    """
    at_top = _found_in(command, top)
    folders = project_folders(top) if candidates is None else candidates
    fits = [folder for folder in folders if _found_in(command, top / folder) > at_top]
    return fits[0] if len(fits) == 1 else None


def _found_in(command: str, folder: Path) -> set[str]:
    """Which of the files, manifests, scripts and targets that a command needs the folder has."""
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        words = list(lexer)
    except ValueError:
        return set()
    found, program = set(), ""
    for before, word in zip(["", *words], words, strict=False):
        if not word.strip(";&|()"):
            program = ""
            continue
        first = not program
        program = program or ("" if re.match(r"\w+=", word) else word)
        if any((folder / name).is_file() for name in _NEEDS.get(word, ())):
            found.add(word)
        # `test` is a folder to pytest, and a subcommand to npm.
        has_subcommands = program in _NEEDS and program != "pytest"
        is_value = before.startswith("-") or "=" in word  # as in `npm --prefix web`
        is_path = re.search(r"[./]", word) or is_value or not (first or has_subcommands)
        path = word.rpartition("=")[2].partition("::")[0]
        if is_path and path.strip("./") and os.path.lexists(os.path.join(folder, path)):
            found.add(word)
        if not first and _defines(folder, program, word):
            found.add(f"{program} {word}")
    return found


def _defines(folder: Path, program: str, name: str) -> bool:
    if program in _SCRIPT_RUNNERS:
        script = as_table(data_of(folder, "package.json").get("scripts")).get(name)
        return isinstance(script, str) and "no test specified" not in script
    return program == "make" and has_target(folder, name)


def has_target(folder: Path, name: str) -> bool:
    rule = rf"(?m)^([\w.-]+ +)*{re.escape(name)}( +[\w.-]+)* *::?(?![:=])"
    return any(re.search(rule, text_of(folder, makefile)) for makefile in MAKEFILES)
