"""The instruction and settings files of a checkout that git ignores, which no commit brings."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path

from ralph.agents.loose_data import read_settings_file
from ralph.agents.named_paths import INSTRUCTIONS, commands_in, imports, is_program, paths_in
from ralph.system.files import entries, read_text
from ralph.system.git import git

_MOST_FILES, _FILE_BYTES = 2000, 1 << 20
_NO_SETTINGS = re.compile(r"(^|/)(\.git|\.ralph|node_modules|worktrees|__pycache__|\.?venv)(/|$)")
_SERVERS = re.compile(r"(^|/)\.?mcp\.jsonc?$")  # these come only with `mcp`


def ignored_paths(checkout: Path) -> list[str]:
    """The top-most ignored files and folders."""
    listed = git(checkout, "ls-files", "-z", "-o", "-i", "--exclude-standard", "--directory")
    return [name.rstrip("/") for name in listed.split("\0") if name]


def ignored_setup(
    checkout: Path, ignored: Sequence[str], is_read: Callable[[str], bool]
) -> dict[str, bytes]:
    """The ignored files that an agent reads, with the ignored ones that they import or run."""
    below = tuple(f"{name}/" for name in ignored)
    queue = [checkout / name for name in ignored if is_read(name)]
    if ignored:  # committed ones may name an ignored file too
        tops = [path for path in checkout.iterdir() if is_read(path.name)]
        queue += [*tops, *(file for top in tops for file in top.glob("*.*"))]
    files: dict[str, bytes] = {}
    seen = set()
    for path in queue:
        name = os.path.relpath(path, checkout)
        if name in seen or _NO_SETTINGS.search(name) or _SERVERS.search(name):
            continue
        seen.add(name)
        personal = f"{name}/".startswith(below)
        if personal and os.path.isdir(path) and len(queue) < 10 * _MOST_FILES:  # through links too
            queue += map(Path, entries(path))
        if not (os.path.isfile(path) and os.access(path, os.R_OK)):
            continue
        if len(files) >= _MOST_FILES or path.stat().st_size > _FILE_BYTES:
            continue
        data = path.read_bytes()
        for written, target in (
            imports(path, read_text(path)) if path.suffix in INSTRUCTIONS else ()
        ):
            if target.is_relative_to(checkout):
                queue += [target] if personal or target.suffix in INSTRUCTIONS else []
            elif written.startswith(".."):  # the workspace has other neighbours
                full = str(target).replace(" ", "\\ ")
                data = data.replace(os.fsencode(f"@{written}"), os.fsencode(f"@{full}"))
        for _, command in commands_in(read_settings_file(path)):
            named = filter(is_program, paths_in(command, checkout))
            queue += [program for program in named if program.is_relative_to(checkout)]
        if personal:
            files[name] = data
    return files
