"""The Executor protocol and its requests. They are plain values, so they can go to a worker."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from pydantic import InstanceOf

from ralph.core.reply import Reply, Usage
from ralph.core.results import GateResult, GateResults
from ralph.core.settings import AgentModel, Gate, Settings
from ralph.system.process import Ended


@dataclass(frozen=True)
class AttemptRequest:
    settings: Settings
    commit: str  # the workspace's HEAD
    prompt: str
    agent_model: AgentModel
    folder: Path  # where its logs go
    label: str  # starts the name of each log
    timeout: float
    tree: str | None = None  # earlier work to start from, as uncommitted changes
    files: dict[str, bytes] = field(default_factory=dict)  # laid over the tree
    frozen: tuple[str, ...] = ()  # files and folders that stay as `commit` has them
    env: dict[str, str] = field(default_factory=dict)
    agent_args: tuple[str, ...] = ()
    budget_usd: float | None = None
    read_only: bool = False  # the agent is told not to write, and nothing it leaves is kept
    conversation: str | None = None  # keep the agent's conversation under this name
    resume: bool = False  # go on with that conversation, if it is there and the CLI can
    call: int | None = None  # the journal's number for it, under which its spend is counted


@dataclass(frozen=True)
class AttemptResult:
    reply: Reply
    ended: Ended
    seconds: float
    tree: str | None = None  # what it left; None if read-only
    files: dict[str, bytes] = field(default_factory=dict)  # those of the request that it changed
    refused: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()  # work that the snapshot couldn't take, and why


@dataclass(frozen=True)
class GateRequest:
    settings: Settings
    commit: str
    gates: tuple[InstanceOf[Gate], ...]  # taken as they are on arrival: a task's check is one
    folder: Path  # where logs and artifacts go
    label: str  # starts the name of each
    holdouts: dict[str, dict[str, bytes]] = field(default_factory=dict)  # files, by gate
    only: dict[str, dict[str, str]] = field(default_factory=dict)  # by gate: tests, with files


@dataclass(frozen=True)
class Callbacks:
    """How the loop follows a request while it runs, and ends it early."""

    should_stop: Callable[[], bool] = lambda: False
    activity: Callable[[str], object] = lambda line: None
    spent: Callable[[Usage], object] = lambda usage: None  # all that the attempt has used so far
    gate_started: Callable[[Gate], object] = lambda gate: None
    gate_finished: Callable[[Gate, GateResult], object] = lambda gate, result: None


class Executor(Protocol):
    def attempt(self, request: AttemptRequest, callbacks: Callbacks) -> AttemptResult:
        """Run an agent. One that is stopped still returns what it left."""

    def run_gates(self, request: GateRequest, callbacks: Callbacks) -> GateResults:
        """Run gates on a commit, or raise Stopped."""

    def salvage(self, folder: Path) -> str | None:
        """The tree left by the attempt whose logs go to `folder`, if a runner died during it."""
