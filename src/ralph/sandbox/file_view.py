"""Describes the files that a command sees as layers. The nearest layer above a path decides."""

import functools
import os
import stat
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ralph.system.files import entries

Mode = Literal["read", "write", "hide"]

SYSTEM = (
    *("/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/etc", "/opt", "/sys"),
    *("/nix/store", "/gnu/store", "/snap", "/run/current-system", "/home/linuxbrew/.linuxbrew"),
    *("/var/lib/dpkg", "/var/lib/rpm", "/var/lib/gems", "/var/lib/ca-certificates"),
    "/var/cache/fontconfig",
)
_MAX_LINKS = 40


def follow_links(path: Path) -> tuple[Path, dict[Path, str]]:
    """Return where a path really leads, and the links on the way."""
    links: dict[Path, str] = {}
    here, ahead, followed = "/", str(path.absolute()).split("/")[::-1], 0
    while ahead and followed < _MAX_LINKS:
        step = os.path.normpath(os.path.join(here, ahead.pop()))
        try:
            target = os.readlink(step)
        except OSError:
            here = step
            continue
        links[Path(step)] = target
        followed += 1
        ahead += target.split("/")[::-1]
        here = "/" if target.startswith("/") else here
    return Path(here), links


@functools.lru_cache(2048)
def _self_and_parents(path: Path) -> tuple[Path, ...]:
    return path, *path.parents


@dataclass
class View:
    layers: dict[Path, Mode] = field(default_factory=dict)  # by real path
    links: dict[Path, str] = field(default_factory=dict)  # that lead to the layers

    def copy(self) -> "View":
        return View(dict(self.layers), dict(self.links))

    def mode(self, real: Path) -> Mode:
        return next(
            (self.layers[at] for at in _self_and_parents(real) if at in self.layers), "hide"
        )

    def show(self, path: Path, mode: Mode = "read") -> None:
        real, links = follow_links(path)
        # A link in a writable place may be the agent's, and lead anywhere.
        if os.path.exists(real) and not any(self.mode(link) == "write" for link in links):
            self.links |= links
            if self.mode(real) != mode:
                self.layers[real] = mode

    def hide(self, paths: Iterable[Path]) -> None:
        """Cover those of `paths` that could otherwise be read."""
        for path in paths:
            real = Path(os.path.realpath(path))
            if self.mode(real) == "read" and os.path.exists(real):
                self.layers[real] = "hide"


def secrets(folder: Path, depth: int) -> Iterator[Path]:
    """Find what this user may read but others can't, such as /etc/shadow for root."""
    for entry in entries(folder):
        with suppress(OSError):
            mode = entry.stat(follow_symlinks=False).st_mode
            if not mode & (stat.S_IXOTH if stat.S_ISDIR(mode) else stat.S_IROTH):
                if os.access(entry, os.R_OK):
                    yield Path(entry)
            elif stat.S_ISDIR(mode) and depth > 1:
                yield from secrets(Path(entry), depth - 1)


def sockets() -> set[Path]:
    """The host's Unix sockets: a read-only mount doesn't keep anyone from dialling one."""
    try:
        table = os.fsdecode(Path("/proc/net/unix").read_bytes())
    except OSError:
        return set()
    names = {line.split(None, 7)[-1] for line in table.splitlines() if line.strip()}
    return {Path(name) for name in names if name.startswith("/")}
