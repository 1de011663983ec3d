"""Finds and reads manifests. An agent may have written one, so an unreadable one is empty."""

import hashlib
import json
import os
import re
import sys
import tomllib
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any

from ralph.system.files import entries, read_inside, settled_stamp
from ralph.system.lru_cache import LruCache

NODE = re.compile(
    r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?"
)
PYTHON = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(uv|poetry|pdm)\.lock|Pipfile(\.lock)?"
    r"|.*(requirements|constraints).*\.txt"
)
MANIFEST = re.compile(
    rf"{NODE.pattern}|{PYTHON.pattern}|Cargo\.(toml|lock)|go\.(mod|sum|work)|Gemfile(\.lock)?"
    r"|composer\.(json|lock)|mix\.(exs|lock)|pom\.xml|build\.gradle(\.kts)?|environment\.ya?ml"
)
_DEPTH = 4
_LIMIT = 64 * 2**20
_NODE_KEYS = re.compile(
    r".*[dD]ependencies.*|workspaces|overrides|resolutions|pnpm|packageManager|bin"
)
_PYTHON_KEYS = (
    *("project.dependencies", "project.optional-dependencies", "project.scripts"),
    *("project.entry-points", "dependency-groups", "tool.uv", "tool.pdm"),
    *("tool.poetry.dependencies", "tool.poetry.dev-dependencies", "tool.poetry.group"),
    *("tool.poetry.extras", "tool.poetry.scripts", "tool.poetry.plugins", "tool.poetry.packages"),
)
# Reports and finished builds (coverage, dist) are absent: a stale one could pass a gate.
_CACHE_FOLDERS = frozenset(
    {
        *("node_modules", ".pnpm-store", ".parcel-cache", ".turbo", ".vite"),
        *(".venv", "venv", ".tox", ".nox", "__pycache__", ".mypy_cache", ".ruff_cache"),
        *("target", ".gradle", ".build", "_build", ".zig-cache", ".dart_tool", ".stack-work"),
    }
)
_CACHE_PATHS = frozenset(
    {(".next", "cache"), (".yarn", "cache"), (".angular", "cache"), ("vendor", "bundle")}
)


def text_of(root: Path, name: str) -> str:
    data = read_inside(root, name, _LIMIT) or b""
    return data.decode("utf-8-sig", "replace").replace("\r\n", "\n")


def data_of(root: Path, name: str) -> dict[str, Any]:
    parse = json.loads if name.endswith(".json") else tomllib.loads
    try:
        return as_table(parse(text_of(root, name)))
    except (ValueError, RecursionError):
        return {}


def value_at(data: object, keys: str) -> Any:
    """The value at dotted keys, or None."""
    for key in keys.split("."):
        data = data.get(key) if isinstance(data, dict) else None
    return data


def as_table(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def as_strings(value: object) -> list[str]:
    return [item for item in value if isinstance(item, str)] if isinstance(value, list) else []


@dataclass(frozen=True)
class Listing:
    """What a survey needs of one folder."""

    files: tuple[str, ...]
    manifests: tuple[str, ...]  # their paths from the top
    inner: tuple[str, ...]  # the folders to go on to
    stamp: object


Survey = dict[str, Listing]
_last_surveys: LruCache[Path, Survey] = LruCache(32)


def survey(root: Path) -> Survey:
    """List the folders near the top, "" being the top. Unchanged ones come from a cache."""
    last, seen, queue = _last_surveys.get(root) or {}, {}, [""]
    for folder in queue:
        stamp = settled_stamp(f"{root}/{folder}")
        listing = last.get(folder)
        if not (stamp and listing and listing.stamp == stamp):
            listing = _list(root, folder, stamp)
        if not (folder and "pyvenv.cfg" in listing.files):
            seen[folder] = listing
            queue += listing.inner
    return _last_surveys.put(root, seen)


def _list(root: Path, folder: str, stamp: object) -> Listing:
    listed, above = entries(os.path.join(root, folder)), f"{folder}/" if folder else ""
    # Many workspaces hold the same names.
    files = tuple(sys.intern(e.name) for e in listed if e.is_file(follow_symlinks=False))
    inner = (
        above + entry.name
        for entry in (listed if folder.count("/") < _DEPTH - 1 else ())
        if entry.is_dir(follow_symlinks=False)
        and not (entry.name[0] == "." or entry.name in ("dist", "build") or is_cache(entry.name))
    )
    manifests = (above + name for name in files if _is_of(MANIFEST, folder, name))
    return Listing(files, tuple(manifests), tuple(inner), stamp)


def manifests_in(folders: Survey, kind: re.Pattern[str]) -> list[str]:
    paths = (path for listing in folders.values() for path in listing.manifests)
    return [path for path in paths if _is_of(kind, *os.path.split(path))]


def _is_of(kind: re.Pattern[str], folder: str, name: str) -> bool:
    return bool(kind.fullmatch(f"{folder}/{name}" if folder.endswith("requirements") else name))


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=str).encode()).hexdigest()


def dependencies_digest(root: Path, names: Iterable[str]) -> str:
    """Hash what the manifests would install, ignoring scripts and linters' settings."""
    return digest({name: part for name in names if (part := _dependencies(root, name))})


def _dependencies(root: Path, name: str) -> object:
    match os.path.basename(name):
        case "package.json":
            return {k: v for k, v in data_of(root, name).items() if _NODE_KEYS.fullmatch(k) and v}
        case "pyproject.toml":
            data = data_of(root, name)
            return {key: value for key in _PYTHON_KEYS if (value := value_at(data, key))}
        case "setup.cfg":
            return re.findall(r"(?ms)^\[options.*?(?=^\[|\Z)", text_of(root, name))
    return text_of(root, name)


def is_cache(path: str) -> bool:
    """Whether an ignored, workspace-relative path is, or is in, a dependency or build cache."""
    parts = path.split("/")
    return not (_CACHE_FOLDERS.isdisjoint(parts) and _CACHE_PATHS.isdisjoint(pairwise(parts)))
