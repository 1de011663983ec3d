"""The protocols that every agent implements."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Protocol

from ralph.core.reply import Reply, Usage

MESSAGE_BYTES = 256 * 1024  # of a longer final message the end is kept
LINES_PER_CHUNK = 5
CONVERSATION_BYTES = 32 << 20  # a longer one isn't kept


@dataclass(frozen=True)
class Conversation:
    """What a CLI needs to resume a conversation, in any workspace and any home."""

    id: str
    files: dict[str, bytes]  # under names that only its adapter reads


@dataclass(frozen=True)
class Launch:
    workspace: Path
    home: Path | None  # the private home in a sandbox; None: the user's own is used
    scratch: Path  # empty and writable, at the same path inside the sandbox
    prompt: str
    model: str | None = None
    args: tuple[str, ...] = ()  # the user's, after `--`
    read_only: bool = False
    may_run: bool = False  # though read-only, it runs commands: the sandbox seals its workspace
    budget_usd: float | None = None
    keep: bool = False  # the session will be asked for its conversation
    resume: Conversation | None = None
    checkout: Path | None = None  # the user's own, where their settings for the project are
    ignored_files: tuple[str, ...] = ()  # its ignored instructions, which the workspace was given
    mcp: tuple[str, ...] = ()  # the MCP servers and plugins that the user chose
    plugins: tuple[str, ...] = ()
    trial: bool = False  # it is only looked at, so it takes no turn to refresh a login
    should_stop: Callable[[], bool] = lambda: False

    @property
    def only_reads(self) -> bool:
        """Whether its CLI has to refuse commands and edits."""
        return self.read_only and not self.may_run


class AgentSession(Protocol):
    """One agent process: what to start, and a reader for what comes out."""

    argv: list[str]
    stdin: bytes
    env: dict[str, str]
    pass_env: tuple[str, ...]  # names of the runner's variables that it needs
    hosts: tuple[str, ...]  # HOST[:PORT] or *.HOST
    upstream: dict[str, str]  # https_proxy and the like, from its own settings
    readable: tuple[Path, ...]
    interrupt_first: bool  # a SIGINT makes it report what it spent
    needless_hosts: tuple[str, ...]  # HOST:PORT that it calls, and works as well without
    seal_workspace: bool  # it is to be read-only, and leaves that to the sandbox

    @property
    def over(self) -> bool:
        """Whether its result has come or it is stuck in a failure. This can turn false again."""

    def secret_files(self, logins_only: bool) -> list[Path]:
        """The files that it was given and that may hold a secret."""

    def feed(self, data: bytes) -> list[str]:
        """Take any piece of stdout, and return short lines that say what the agent is doing."""

    def feed_stderr(self, data: bytes) -> list[str]: ...

    def usage(self) -> Usage:
        """The usage so far. It is cheap enough to ask many times a second."""

    def reply(self, exit_code: int, ended_by_runner: bool) -> Reply:
        """The reply. Call it after the process has ended and before the session closes."""

    def conversation(self) -> Conversation | None:
        """The conversation to resume, if any. Call it once, after `reply`."""


class Agent(Protocol):
    @property
    def name(self) -> str: ...

    @property
    def resumes(self) -> bool:
        """Whether it can resume a conversation."""

    def check(self) -> None:
        """Raise CannotWork if the program or, for certain, the login is missing."""

    def version(self) -> str | None: ...

    def metering(self, model: str | None) -> str | None:
        """A warning for the start of a run, if cost will be unknown or known late."""

    def start(self, launch: Launch) -> AbstractContextManager[AgentSession]: ...
