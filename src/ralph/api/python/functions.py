"""A Python function as the agent."""

import math
import traceback
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Protocol

from ralph.agents.agent import MESSAGE_BYTES
from ralph.api.python.calling import Call, Caller, describe
from ralph.core.placeholders import is_function, out_of_reach
from ralph.core.reply import Failure, Reply
from ralph.core.results import GateResult, Measurement, TestReport, TestResult
from ralph.core.settings import CUSTOM, Gate
from ralph.core.text import one_line, plain, tail
from ralph.core.units import show_duration
from ralph.core.usage import Usage
from ralph.errors import Stopped
from ralph.repo import Checkout
from ralph.sandbox import Sandbox
from ralph.system.capped_log import CappedLog
from ralph.system.process import Finished
from ralph.work.agent_process import attempt
from ralph.work.executor import AttemptRequest, AttemptResult, MeasureRequest, Watch
from ralph.work.local_executor import LocalExecutor
from ralph.work.run_gates import measure
from ralph.work.workspace import OUTPUT_BYTES, Bench

Finding = bool | Mapping[str, bool]
GateFunction = Callable[[Path], Finding | Awaitable[Finding]]
# By bench, the functions that wouldn't stop. They may yet write there, even during a later run.
_abandoned: dict[Path, list[Call]] = {}


class Attempt(Protocol):
    """What a function that is the agent gets. Its methods may be called from any thread."""

    @property
    def prompt(self) -> str: ...

    @property
    def workspace(self) -> Path:
        """The folder to work in. It is not the current directory."""

    @property
    def task_id(self) -> str: ...

    def spend(self, *, cost_usd: float | None = None, tokens: int | None = None) -> None:
        """Add to what this attempt has used, so that the ceilings hold."""

    def should_stop(self) -> bool:
        """A ceiling or the timeout is reached, or the run is asked to stop."""


AgentFunction = Callable[[Attempt], str | Awaitable[str]]


class _Attempt:
    def __init__(
        self, prompt: str, workspace: Path, task_id: str, call: Call, watch: Watch
    ) -> None:
        self.prompt, self.workspace, self.task_id = prompt, workspace, task_id
        self.usage = Usage()
        self._call, self._watch = call, watch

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
        self._watch.spent(self.usage)


def _amount(value: float, kinds: tuple[type, ...]) -> bool:
    return isinstance(value, kinds) and not isinstance(value, bool) and 0 <= value < math.inf


def call_agent_function(
    function: AgentFunction,
    call: Call,
    bench: Bench,
    request: AttemptRequest,
    prompt: str,
    watch: Watch,
) -> tuple[Reply, Finished]:
    task_id = request.env.get("RALPH_TASK_ID", "")
    attempt = _Attempt(prompt, bench.workspace.path, task_id, call, watch)
    call.run(partial(function, attempt), request.timeout, watch.should_stop)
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
    reply = Reply(message, attempt.usage, failure, request.rung.model)
    return reply, Finished(int(bool(failure)), call.ended, call.seconds)


def call_gate_function(
    function: GateFunction, call: Call, workspace: Path, timeout: float, watch: Watch
) -> GateResult:
    call.run(partial(function, workspace), timeout, watch.should_stop)
    if call.ended == "stopped":
        raise Stopped("Stopped while a gate ran.")
    code, output, report = _reading(call, timeout)
    output = tail(plain(output).replace(f"{workspace}/", ""), OUTPUT_BYTES)
    return GateResult(code, output, round(call.seconds, 3), report)


def _reading(call: Call, timeout: float) -> tuple[int | None, str, TestReport | None]:
    """As an exit status, output and tests. Nothing but True passes: None is a missing `return`."""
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
    """Each by the placeholder that stands for it in the settings."""

    gates: Mapping[str, GateFunction] = field(default_factory=dict)
    agents: Mapping[str, AgentFunction] = field(default_factory=dict)


class FunctionExecutor(LocalExecutor):
    def __init__(
        self,
        functions: Functions,
        caller: Caller,
        checkout: Checkout,
        folder: Path,
        sandbox: Sandbox,
    ) -> None:
        super().__init__(checkout, folder, sandbox)
        self._functions, self._caller = functions, caller

    def attempt(self, request: AttemptRequest, watch: Watch) -> AttemptResult:
        function = self._functions.agents.get(request.settings.agent_cmd or "")
        if function is None or request.rung.agent != CUSTOM:
            return super().attempt(request, watch)
        with (
            self.bench("reader" if request.read_only else "agent") as bench,
            self._call_on(bench) as call,
        ):
            return attempt(bench, request, watch, partial(call_agent_function, function, call))

    def measure(self, request: MeasureRequest, watch: Watch) -> Measurement:
        if not any(is_function(gate.run) for gate in request.gates):
            return super().measure(request, watch)
        # A program's gates replace those of loop.toml, so none of these has hidden tests.
        with self.bench("judge") as bench:
            run_function = partial(self._run_gate, bench, watch)
            results = measure(bench, request, request.gates, watch, run_function)
            return Measurement(request.commit, results, tuple(sorted(bench.refused)))

    @contextmanager
    def bench(self, purpose: str, wish: str | None = None) -> Iterator[Bench]:
        with ExitStack() as taken:
            while True:
                bench = taken.enter_context(super().bench(purpose, wish))
                if not any(call.running for call in _abandoned.get(bench.folder, ())):
                    break
            _abandoned.pop(bench.folder, None)
            yield bench

    def _run_gate(self, bench: Bench, watch: Watch, gate: Gate, timeout: float) -> GateResult:
        if (function := self._functions.gates.get(gate.run)) is None:
            raise out_of_reach(gate.run, agent=False)
        with self._call_on(bench) as call:
            return call_gate_function(function, call, bench.workspace.path, timeout, watch)

    @contextmanager
    def _call_on(self, bench: Bench) -> Iterator[Call]:
        call = Call(self._caller)
        try:
            yield call
        finally:
            if call.running and call.ended != "exited":
                _abandoned.setdefault(bench.folder, []).append(call)
