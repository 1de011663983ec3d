"""The ignored files for workspaces: those of `copy` and .worktreeinclude, and generated ones."""

import glob
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph.errors import BadInput
from ralph.project.manifests import (
    Survey,
    as_strings,
    as_table,
    data_of,
    is_cache,
    text_of,
    value_at,
)
from ralph.system.git import git

INCLUDE_FILE = ".worktreeinclude"
_PATHS_A_CALL = 500
# Where pyproject.toml names a module that the build writes.
_PYPROJECT_KEYS = (
    *("setuptools_scm.write_to", "setuptools_scm.version_file", "vcs-versioning.version_file"),
    *("versioningit.write.file", "hatch.version.raw-options.version_file"),
    "hatch.version.raw-options.write_to",
)
_HATCH_KEYS = ("hooks.vcs.version-file", "hooks.version.path")
_IN_SETUP_PY = re.compile(r"""\b(?:write_to|version_file)["']?\s*[:=]\s*["']([^"'\n]+\.py)["']""")
_IN_TSCONFIG = re.compile(r'"([^"*\n]+(?:\.d\.ts|/tsconfig[\w.]*\.json))"')
_IN_PRISMA = re.compile(r'(?m)^\s*output\s*=\s*"([^"\n]+)"')
_SECRET = re.compile(r"(^|/)\.env[^/]*$|\.(env|pem|key|p12|pfx)$")


def files_matching(checkout: Path, globs: Sequence[str]) -> list[str]:
    """The untracked files that the globs of `copy` match, and filtered ones that it spells out."""
    for each in globs:
        if each.startswith(("/", "~/")) or ".." in each.split("/"):
            raise BadInput(f"copy: {each} is outside the repository. Give a path from its top.")
    if not globs:
        return []
    specs = [f":(glob){each}" for each in globs]
    found = git(checkout, "ls-files", "-oz", "--", *specs).split("\0")[:-1]
    others = [name for name in map(posixpath.normpath, globs) if name not in found]
    return found + filtered_among(checkout, [x for x in others if (checkout / x).is_file()])


def filtered_among(checkout: Path, names: Sequence[str]) -> list[str]:
    """The files that git stores through a filter such as git-crypt, which workspaces don't run."""
    if not names:
        return []
    asked = b"".join(os.fsencode(name) + b"\0" for name in names)
    fields = git(checkout, "check-attr", "-z", "--stdin", "filter", stdin=asked).split("\0")
    filters = zip(fields[::3], fields[2::3], strict=False)
    return [path for path, name in filters if name not in ("unspecified", "unset", "set", "lfs")]


def listed_files(checkout: Path) -> list[str]:
    """The ignored files that the checkout's .worktreeinclude matches, in .gitignore's syntax."""
    try:
        text = (checkout / INCLUDE_FILE).read_text("utf-8-sig", "surrogateescape")
    except FileNotFoundError:
        return []
    if "\0" in text:
        raise BadInput(f"{INCLUDE_FILE} is not UTF-8 text. Save it as UTF-8.")
    lines = (line.strip() for line in text.splitlines())
    return _ignored_matching(checkout, [line for line in lines if line and line[0] != "#"])


def generated_files(checkout: Path, tree: Path, files: Survey) -> list[str]:
    """The checkout's ignored files that a manifest of `tree`, surveyed in `files`, generates."""
    patterns = [
        pattern
        for folder, listing in files.items()
        for name in listing.files
        if name.startswith(("pyproject.toml", "setup.py", "tsconfig", "schema.prisma"))
        for pattern in _named_by(tree, folder, name)
        # An agent may have written the tree's manifest, and must not get a file by naming it.
        if pattern in _named_by(checkout, folder, name)
    ]
    return [name for name in _ignored_matching(checkout, patterns) if not _SECRET.search(name)]


def _named_by(root: Path, folder: str, manifest: str) -> Iterator[str]:
    """Yield patterns, in .gitignore's syntax, of the generated files that a manifest names."""
    path, paths = posixpath.join(folder, manifest), []
    if manifest == "pyproject.toml":
        tools = value_at(data_of(root, path), "tool")
        build = value_at(tools, "hatch.build")
        builds = [build, *as_table(value_at(build, "targets")).values()]
        paths = [value_at(tools, key) for key in _PYPROJECT_KEYS]
        paths += [value_at(table, key) for table in builds for key in _HATCH_KEYS]
        paths += as_table(value_at(tools, "poetry-dynamic-versioning.files"))
        if isinstance(name := value_at(tools, "pdm.version.write_to"), str):
            paths += [name, f"src/{name}"]
        for table in builds:
            for pattern in as_strings(value_at(table, "artifacts")):
                anywhere = "" if "/" in pattern.rstrip("/") else "**"
                if not pattern.startswith("!"):
                    yield posixpath.join("/", glob.escape(folder), anywhere, pattern.lstrip("/"))
    else:
        shape = {"setup.py": _IN_SETUP_PY, "schema.prisma": _IN_PRISMA}.get(manifest, _IN_TSCONFIG)
        paths = shape.findall(text_of(root, path))
    for name in as_strings(paths):
        yield "/" + glob.escape(posixpath.normpath(posixpath.join(folder, name)))


def _ignored_matching(checkout: Path, patterns: Sequence[str]) -> list[str]:
    if not (patterns := [pattern for pattern in patterns if "\0" not in pattern]):
        return []
    others = ("--literal-pathspecs", "ls-files", "-z", "--others", "--ignored")
    # Dependencies and caches are large, so they are searched only if a pattern names them.
    caches = any(is_cache(pattern) for pattern in patterns)
    listed = git(checkout, *others, "--exclude-standard", "--directory").split("\0")
    ignored = [name for name in listed if name and (caches or not is_cache(name))]
    matching = [f"--exclude={pattern}" for pattern in patterns]
    found = (
        git(checkout, *others, *matching, "--", *ignored[at : at + _PATHS_A_CALL])
        for at in range(0, len(ignored), _PATHS_A_CALL)
    )
    return sorted({name for names in found for name in names.split("\0") if name})
