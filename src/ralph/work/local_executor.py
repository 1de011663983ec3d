"""The executor that does the work on this machine, for any number of threads at once."""

import itertools
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ralph.core.results import GateResult, GateResults
from ralph.repo import Checkout
from ralph.sandbox import Sandbox
from ralph.work.agent_process import run_attempt, salvage
from ralph.work.conversations import ConversationStore
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks, GateRequest
from ralph.work.run_gates import run_gates_in
from ralph.work.workspace import Workspace


class LocalExecutor:
    def __init__(self, checkout: Checkout, folder: Path, sandbox: Sandbox) -> None:
        self._checkout, self._folder, self._sandbox = checkout, folder, sandbox
        self._workspaces: dict[str, Workspace] = {}
        self._busy: set[str] = set()
        self._lock = threading.Lock()

    def attempt(self, request: AttemptRequest, callbacks: Callbacks) -> AttemptResult:
        # Where a conversation was held, the paths in it still hold.
        wish = ConversationStore(self._folder, request).workspace() if request.resume else None
        with self.workspace("reader" if request.read_only else "agent", wish) as workspace:
            return run_attempt(workspace, request, callbacks)

    def run_gates(self, request: GateRequest, callbacks: Callbacks) -> GateResults:
        results: dict[str, GateResult] = {}
        refused: set[str] = set()
        # Hidden tests have a workspace and a home of their own, so that no cache carries them
        # to a gate whose output the agent is shown.
        for purpose, hidden in (("judge", False), ("holdout", True)):
            if gates := [gate for gate in request.gates if bool(gate.holdout) == hidden]:
                with self.workspace(purpose) as workspace:
                    results |= run_gates_in(workspace, request, gates, callbacks)
                    refused |= set() if hidden else workspace.refused
        return GateResults(request.commit, results, tuple(sorted(refused)))

    def salvage(self, folder: Path) -> str | None:
        with self._lock:  # held throughout, so that no attempt starts on what is being saved
            idle = {path.name for path in self._folder.glob("agent-*")} - self._busy
            return salvage(map(self._named, idle), folder)

    @contextmanager
    def workspace(self, purpose: str, wish: str | None = None) -> Iterator[Workspace]:
        """Take a workspace that nothing else is using. It is kept afterwards, with its packages."""
        with self._lock:
            names = (f"{purpose}-{number}" for number in itertools.count(1))
            wished = [wish] if wish and wish.startswith(f"{purpose}-") else []
            name = next(name for name in itertools.chain(wished, names) if name not in self._busy)
            workspace = self._named(name)
            self._busy.add(name)
        try:
            yield workspace
        finally:
            with self._lock:
                self._busy.discard(name)

    def _named(self, name: str) -> Workspace:
        if name not in self._workspaces:
            self._workspaces[name] = Workspace(self._checkout, self._folder / name, self._sandbox)
        return self._workspaces[name]
