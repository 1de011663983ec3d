"""What an agent needs from outside its sandbox: its own files, variables and hosts."""

import os
import re
import shutil
from collections.abc import Iterable
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from urllib.parse import urlsplit


@dataclass
class Needs:
    hosts: list[str] = field(default_factory=list)
    variables: list[str] = field(default_factory=list)  # names of the runner's
    env: dict[str, str] = field(default_factory=dict)
    readable: list[Path] = field(default_factory=list)


def installation(program: str) -> tuple[Path, ...]:
    """The paths that a program needs in order to run, given its name or its absolute path."""
    found = shutil.which(program)
    if not found or not os.path.isabs(found):
        return ()
    target = Path(found).resolve()
    # A link must stay one, since a script finds its package from where it really is.
    paths = [Path(found).parent] if Path(found).is_symlink() else []
    paths += _package(target)
    if target.name != "node" and b"node" in _first_line(target):
        paths += installation("node")
    home = Path.home().resolve()
    return tuple(dict.fromkeys(path for path in paths if not home.is_relative_to(path.resolve())))


def _package(program: Path) -> list[Path]:
    # The outermost, since npm puts a package's executable in a package beside it.
    if modules := [folder for folder in program.parents if folder.name == "node_modules"]:
        return [modules[-1]]
    if os.path.exists(program.parent.parent / "pyvenv.cfg"):
        return [program.parent.parent, (program.parent / "python").resolve().parent.parent]
    if program.parent.parent.name == "versions":
        return [program.parent]
    return [program]


def _first_line(program: Path) -> bytes:
    try:
        with program.open("rb") as file:
            line = file.readline(200)
    except OSError:
        return b""
    return line if line.startswith(b"#!") else b""


def variables(patterns: Iterable[str]) -> tuple[str, ...]:
    """The names of the variables that are set and match."""
    names = (name for glob in patterns for name in os.environ if fnmatchcase(name, glob))
    return tuple(sorted({name for name in names if os.environ[name]}))


def hosts_of(*urls: str | None) -> tuple[str, ...]:
    """HOST:PORT of each address that is one; HOST alone for a remote one on the HTTPS port."""
    hosts = []
    for url in urls:
        try:
            parts = urlsplit((url or "").strip())
            port = parts.port or (80 if parts.scheme == "http" else 443)
        except ValueError:
            continue
        if (host := parts.hostname) and re.fullmatch(r"\w[\w.-]*|[\da-f]*:[\da-f:]+", host, re.A):
            local = host in ("localhost", "::1") or host.startswith("127.")
            host = f"[{host}]" if ":" in host else host
            hosts.append(host if port == 443 and not local else f"{host}:{port}")
    return tuple(dict.fromkeys(hosts))
