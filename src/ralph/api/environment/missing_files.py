"""Looks in the checkout for what a failing line says is missing: ignored, or in another folder."""

import glob
import os
import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from ralph.agents.ignored_files import ignored_paths
from ralph.project.manifests import MANIFEST, is_cache
from ralph.system.files import entries
from ralph.system.git import git

_WORD = re.compile(r"[\w@.+/-]+")
_QUOTED = re.compile(r"""(?<!\w)['"`]([^'"`\n]+)['"`]""")
_MODULE = re.compile(
    r"""(?:No module named|stub for module named|Import) ['"]?([\w.]+)"""
    r"|cannot import name '(\w+)' from (?:partially initialized module )?'([\w.]+)'"
)
_IMPORTED = re.compile(r"""(?i)(?:find module|resolve(?: import)?|load url) ['"]?([\w@.+/-]+)""")
_IMPORTER = re.compile(r"""(?i)\b(?:imported from|from|in) ['"]?[\w@.+-]*/\S*|^\S+[:(]\d+[:,]\S*""")
_CODE = re.compile(r"\.(py|pyi|[\w.-]*so|pyd|[cm]?[jt]sx?|d\.ts|json|node|vue)")
_SIDE_FOLDERS = re.compile(
    r"(^|/)(tests?|fixtures|testdata|examples?|docs?|vendor|templates?)(/|$)"
)


def names_in(line: str) -> Iterator[tuple[str, bool]]:
    """Each path that the line may be missing, and whether it is a module's, with no extension."""
    for module, name, package in _MODULE.findall(line):
        yield (module or f"{package}.{name}").replace(".", "/"), True
    for module in _IMPORTED.findall(line):
        yield re.sub(r"^[@~]/", "", module), True
    line = _IMPORTER.sub("", line)
    quoted = _QUOTED.findall(line)
    # Among the words of a sentence, only those that look like a path.
    words = [word.rstrip(".") for word in _WORD.findall(line)]
    before_colon = re.findall(r": ([^:]+): (?:No such file|not found)", line)
    for name in (*quoted, *before_colon, *(word for word in words if re.search(r"[./]", word))):
        yield name, False


class CheckoutFiles:
    def __init__(self, root: Path) -> None:
        self.root = root

    @cached_property
    def ignored(self) -> list[str]:
        """The ignored paths, deepest first, other than dependencies, caches and Ralph's own."""
        names = sorted(ignored_paths(self.root), key=lambda name: -name.count("/"))
        return [name for name in names if not (is_cache(name) or name.startswith(".ralph"))]

    @cached_property
    def tracked(self) -> list[str]:
        return git(self.root, "ls-files", "-z").split("\0")

    def ignored_path(self, name: str, module: bool) -> str | None:
        """The ignored file or folder that holds `name`, which is relative to any folder."""
        parts = _parts(name)
        if not module and any(f"/{path}".endswith("/" + "/".join(parts)) for path in self.tracked):
            return None
        for path in self.ignored:
            *above, base = path.split("/")
            for at, part in enumerate(parts):
                if not (base.startswith(part) and _ends_alike(above, parts[:at], name)):
                    continue
                wanted = self.root.joinpath(*above, *parts[at:])
                if base == part and _exists(wanted, module):
                    return path
                if module and not parts[at + 1 :] and _CODE.fullmatch(base[len(part) :]):
                    return path
        return None

    def folder_with(self, name: str, module: bool, command: str) -> str | None:
        """The one folder below the top where `name` is tracked, if the gate may belong there."""
        if name.startswith(("/", "..")) or not (name := "/".join(_parts(name))):
            return None
        inside = re.compile(rf"(?:(.+?)/)??{re.escape(name)}{'(?:.py)?' * module}(?:/.*)?")
        found = {match[1] or "" for match in map(inside.fullmatch, self.tracked) if match}
        if "" in found:
            return None
        if module or not (name in _WORD.findall(command.replace("./", "")) or _is_manifest(name)):
            found = {folder for folder in found if self._is_project(folder)}
        found = {folder for folder in found if not _SIDE_FOLDERS.search(folder)}
        return found.pop() if len(found) == 1 else None

    def _is_project(self, folder: str) -> bool:
        return any(_is_manifest(entry.name) for entry in entries(self.root / folder))

    def glob_for(self, path: str) -> str:
        """What `copy` takes to bring an ignored file or folder."""
        return glob.escape(path) + "/**" * os.path.isdir(self.root / path)


def _is_manifest(name: str) -> bool:
    return bool(MANIFEST.fullmatch(name)) or name == "Makefile"


def _parts(name: str) -> list[str]:
    return [part for part in posixpath.normpath(name).split("/") if part not in ("", ".", "..")]


def _ends_alike(above: list[str], named: list[str], name: str) -> bool:
    """Whether the folders that a line names can be those above an ignored path."""
    if "node_modules" in named:  # a link to one of the project's own packages
        return not above or above[-1] == named[-1]
    if name.startswith("/"):
        return named[-len(above) - 1 :] == ["workspace", *above]
    return not named or above[-len(named) :] == named


def _exists(path: Path, module: bool) -> bool:
    if os.path.exists(path):
        return True
    names = (entry.name for entry in entries(path.parent) if entry.name.startswith(path.name))
    return module and any(_CODE.fullmatch(name[len(path.name) :]) for name in names)
