"""What every sandbox is asked for, and what it gives back."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ralph.system import git
from ralph.system.process import Command


@dataclass(frozen=True)
class Access:
    """All that one command may reach beyond the system, the toolchains and the registries."""

    workspace: Path  # its working folder; writable
    home: Path  # its private home; writable, and where package caches are kept
    writable: tuple[Path, ...] = ()
    readable: tuple[Path, ...] = ()
    hosts: tuple[str, ...] = ()  # HOST[:PORT] or *.HOST; a loopback one is forwarded
    pass_env: tuple[str, ...] = ()  # names taken from the runner's environment
    env: Mapping[str, str] = field(default_factory=dict)  # set last
    sealed: bool = False  # the workspace is only readable
    shared_memory: bool = False  # System V's, which PostgreSQL needs and macOS would refuse
    upstream: Mapping[str, str] = field(default_factory=dict)  # over the runner's proxy variables

    def passed(self) -> dict[str, str]:
        """Read the passed variables now, as a secret may have been withheld since the start."""
        now = git.environment()
        return {name: now[name] for name in self.pass_env if name in now}


@dataclass(frozen=True)
class Confined:
    command: Command
    refused: set[str] = field(default_factory=set)  # HOST:PORT; whole once the context is left


class Sandbox(Protocol):
    name: str
    private_home: bool  # whether commands get `Access.home` and not the user's
    shares_loopback: bool  # whether a port that a command listens on is the host's
    warnings: tuple[str, ...]  # for the start of a run

    def confine(self, argv: Sequence[str], access: Access) -> AbstractContextManager[Confined]:
        """The command to run, good while the context is held. Safe from several threads."""

    def close(self) -> None: ...
