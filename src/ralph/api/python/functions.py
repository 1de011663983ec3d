"""Python functions as gates or as the agent, and the executor that calls them."""

import math
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from ralph.agents.agent import MESSAGE_BYTES
from ralph.api.python.calling import FunctionCall, FunctionCaller, describe
from ralph.core.placeholders import function_unavailable, is_function
from ralph.core.reply import Failure, Reply, Usage
from ralph.core.results import GateResult, GateResults, TestReport, TestResult
from ralph.core.settings import CUSTOM, Gate
from ralph.core.text import one_line, plain, show_duration, tail
from ralph.errors import Stopped
from ralph.repo import Checkout
from ralph.sandbox import Sandbox
from ralph.system.capped_log import CappedLog
from ralph.system.process import Finished
from ralph.work.agent_process import run_attempt
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks, GateRequest
from ralph.work.local_executor import LocalExecutor
from ralph.work.run_gates import run_gates_in
from ralph.work.workspace import OUTPUT_BYTES, Workspace

GateValue = bool | Mapping[str, bool]
GateFunction = Callable[[Path], GateValue | Awaitable[GateValue]]
# By workspace, the functions that wouldn't stop. They may yet write there, even during a later run.
_abandoned: dict[Path, list[FunctionCall]] = {}


class Attempt(Protocol):
    """What a function that is the agent gets. Its methods may be called from any thread."""

    @property
    def prompt(self) -> str: ...

    @property
    def workspace(self) -> Path:
        """The folder to work in. It is not the current directory."""

    @property
    def task_id(self) -> str: ...

    @property
    def role(self) -> str:
        """What it is called for, as in RALPH_ROLE: "attempt", "acceptance" and so on."""

    def spend(self, *, cost_usd: float | None = None, tokens: int | None = None) -> None:
        """Add to what this attempt has used, so that the ceilings hold."""

    def should_stop(self) -> bool:
        """Whether a ceiling or the timeout is reached, or the run was asked to stop."""


AgentFunction = Callable[[Attempt], str | Awaitable[str]]


class _Attempt:
    def __init__(
        self,
        prompt: str,
        workspace: Path,
        env: Mapping[str, str],
        call: FunctionCall,
        callbacks: Callbacks,
    ) -> None:
        self.prompt, self.workspace = prompt, workspace
        self.task_id, self.role = env.get("RALPH_TASK_ID", ""), env.get("RALPH_ROLE", "")
        self.usage = Usage()
        self._call, self._callbacks = call, callbacks

    def spend(self, *, cost_usd: float | None = None, tokens: int | None = None) -> None:
        if cost_usd is not None and not _amount(cost_usd, (int, float)):
            raise ValueError(f"cost_usd should be a number, 0 or more, not {cost_usd!r}")
        if tokens is not None and not _amount(tokens, (int,)):
            raise ValueError(f"tokens should be a whole number, 0 or more, not {tokens!r}")
        self._call.tell(partial(self._add, Usage(tokens, cost_usd)), wait=True)

    def should_stop(self) -> bool:
        return self._call.ended != "exited"

    def _add(self, more: Usage) -> None:
        self.usage = self.usage.plus(more)
        self._callbacks.spent(self.usage)


def _amount(value: float, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, kinds) and not isinstance(value, bool) and 0 <= value < math.inf


def call_agent_function(
    function: AgentFunction,
    call: FunctionCall,
    workspace: Workspace,
    request: AttemptRequest,
    prompt: str,
    callbacks: Callbacks,
) -> tuple[Reply, Finished]:
    attempt = _Attempt(prompt, workspace.path, request.env, call, callbacks)
    call.run(partial(function, attempt), request.timeout, callbacks.should_stop)
    value, error = call.value, call.error
    message = tail(plain(value), MESSAGE_BYTES) if isinstance(value, str) else ""
    fault = None
    if error:
        fault = "The agent raised " + one_line("".join(traceback.format_exception_only(error)), 400)
    elif not isinstance(value, str):
        fault = f"The agent returned {describe(value)}. Return its final message, as a str."
    failure = Failure("crash", fault) if fault and call.ended == "exited" else None
    with CappedLog(request.folder / f"{request.label}.log") as log:
        log.write((call.traceback() if error else f"{message}\n").encode(errors="replace"))
    reply = Reply(message, attempt.usage, failure, request.agent_model.model)
    return reply, Finished(int(bool(failure)), call.ended, call.seconds)


def call_gate_function(
    function: GateFunction,
    call: FunctionCall,
    workspace: Path,
    timeout: float,
    callbacks: Callbacks,
) -> GateResult:
    call.run(partial(function, workspace), timeout, callbacks.should_stop)
    if call.ended == "stopped":
        raise Stopped("Stopped while a gate ran.")
    code, output, report = _reading(call, timeout)
    output = tail(plain(output).replace(f"{workspace}/", ""), OUTPUT_BYTES)
    return GateResult(code, output, round(call.seconds, 3), report)


def _reading(call: FunctionCall, timeout: float) -> tuple[int | None, str, TestReport | None]:
    """Turn the function's result into an exit status, output and tests. Only True passes."""
    value = call.value
    if call.ended == "timed out":
        return None, f"The gate timed out after {show_duration(timeout)}.\n", None
    if call.error:
        return 1, call.traceback(), None
    if isinstance(value, bool):
        return int(not value), "" if value else "It returned False.\n", None
    wrong = describe(value)
    if isinstance(value, Mapping):
        odd = [item for item in value.values() if not isinstance(item, bool)]
        if odd or not all(isinstance(name, str) for name in value):
            wrong = f"a dict with {describe(odd[0]) if odd else 'a key that is no str'} in it"
        else:
            tests = {
                plain(name): TestResult("passed" if ok else "failed") for name, ok in value.items()
            }
            red = [f"{name}: failed\n" for name, ok in value.items() if not ok]
            output = "".join(red) if tests else "It returned no results.\n"
            return int(bool(red or not tests)), output, TestReport(tests)
    return 1, f"It returned {wrong}. A gate returns True, False, or a dict of them by name.\n", None


@dataclass(frozen=True)
class Functions:
    """A program's functions, each under the placeholder that stands for it in the settings."""

    gates: Mapping[str, GateFunction] = field(default_factory=dict)
    agents: Mapping[str, AgentFunction] = field(default_factory=dict)


class FunctionExecutor(LocalExecutor):
    def __init__(
        self,
        functions: Functions,
        caller: FunctionCaller,
        checkout: Checkout,
        folder: Path,
        sandbox: Sandbox,
    ) -> None:
        super().__init__(checkout, folder, sandbox)
        self._functions, self._caller = functions, caller

    def attempt(self, request: AttemptRequest, callbacks: Callbacks) -> AttemptResult:
        function = self._functions.agents.get(request.settings.agent_cmd or "")
        if function is None or request.agent_model.agent != CUSTOM:
            return super().attempt(request, callbacks)
        with (
            self.workspace("reader" if request.read_only else "agent") as workspace,
            self._call_on(workspace) as call,
        ):
            return run_attempt(
                workspace, request, callbacks, partial(call_agent_function, function, call)
            )

    def run_gates(self, request: GateRequest, callbacks: Callbacks) -> GateResults:
        if not any(is_function(gate.run) for gate in request.gates):
            return super().run_gates(request, callbacks)
        # A program's gates replace those of loop.toml, so none of these has hidden tests.
        with self.workspace("judge") as workspace:
            run_function = partial(self._run_gate, workspace, callbacks)
            results = run_gates_in(workspace, request, request.gates, callbacks, run_function)
            return GateResults(request.commit, results, tuple(sorted(workspace.refused)))

    @contextmanager
    def workspace(self, purpose: str, wish: str | None = None) -> Iterator[Workspace]:
        with ExitStack() as taken:
            while True:
                workspace = taken.enter_context(super().workspace(purpose, wish))
                if not any(call.running for call in _abandoned.get(workspace.folder, ())):
                    break
            _abandoned.pop(workspace.folder, None)
            yield workspace

    def _run_gate(
        self, workspace: Workspace, callbacks: Callbacks, gate: Gate, timeout: float
    ) -> GateResult:
        if (function := self._functions.gates.get(gate.run)) is None:
            raise function_unavailable(gate.run, agent=False)
        with self._call_on(workspace) as call:
            return call_gate_function(function, call, workspace.path, timeout, callbacks)

    @contextmanager
    def _call_on(self, workspace: Workspace) -> Iterator[FunctionCall]:
        call = FunctionCall(self._caller)
        try:
            yield call
        finally:
            if call.running and call.ended != "exited":
                _abandoned.setdefault(workspace.folder, []).append(call)
