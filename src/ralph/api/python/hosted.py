"""A run on behalf of a Python program: its functions, its stop condition and its result."""

import json
import threading
from collections import deque
from collections.abc import Callable
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ralph.api.find_loop import loop_to_run
from ralph.api.history import as_streamed
from ralph.api.python.calling import FunctionCall, FunctionCaller, describe
from ralph.api.python.functions import FunctionExecutor
from ralph.api.python.options import Progress, RunRequest, StopCondition, name_of
from ralph.api.running import run_loop
from ralph.config import read_settings
from ralph.core import events as e
from ralph.core.run_state import RunState
from ralph.core.state import State
from ralph.core.text import show_duration
from ralph.engine.inputs import NoGate
from ralph.errors import BadInput
from ralph.repo import Checkout
from ralph.store.journal import Journal
from ralph.store.loops import Loop

_COMMAND = "ralph.run(...)"  # not the program's own command line, which may hold a secret


@dataclass(frozen=True, kw_only=True)
class Result(Progress):
    """How a run ended. Only "complete" means that the work is done and every gate is green."""

    outcome: e.Outcome
    reason: str
    report: Path


def run_hosted(
    request: RunRequest,
    caller: FunctionCaller,
    show: Callable[[dict[str, Any]], object],
    interrupt: threading.Event,
) -> Result:
    if request.loop:
        loop = Loop(Checkout.find(request.path).root, request.loop)
    else:
        loop = loop_to_run(None, request.path)
    settings, _ = read_settings(loop, request.flags)
    functions = [*request.functions.gates, *request.functions.agents]
    if functions and settings.temporal:
        raise BadInput(
            f"{functions[0]} can't be sent to Temporal's workers. Pass commands for gates= and "
            "agent=, or take `temporal` out of the settings."
        )
    stopper = _Stopper(loop, caller, settings.limits.gate_time, interrupt)
    ended: list[Progress] = []
    unasked: deque[Progress] = deque()

    def listen(event: e.Event, state: State) -> None:
        show(json.loads(json.dumps(as_streamed(event))))
        if isinstance(event, e.RunEnded):
            ended.append(_progress(state.run, event.at))
        elif isinstance(event, e.IterationEnded) and event.result != "interrupted":
            if request.stop_when and not state.run.stop:
                unasked.append(_progress(state.run, event.at))

    def ask_whether_to_stop() -> None:
        # Not in `listen`, which holds the journal's lock and so would suspend every job's limits.
        while request.stop_when and unasked:
            stopper.ask(request.stop_when, unasked.popleft())

    local = partial(FunctionExecutor, request.functions, caller)
    try:
        ending = run_loop(
            loop,
            request.flags,
            listener=listen,
            interrupt=interrupt,
            command=_COMMAND,
            local=local,
            functions=functions,
            step_hooks=[ask_whether_to_stop],
        )
    except NoGate as missing:
        commands = [gate.command for gate in missing.detected] or ["pytest"]
        raise BadInput(
            f"There is no gate, so nothing could be verified. Name one, as in gates={commands}, "
            "or pass no_verify=True to take the agent's word."
        ) from None
    if stopper.error:
        raise stopper.error
    return Result(
        **asdict(ended[-1]), outcome=ending.outcome, reason=ending.reason, report=loop.report_file
    )


def _progress(run: RunState, now: float) -> Progress:
    assert run.start
    return Progress(
        loop=run.start.job.loop,
        branch=run.start.job.branch,
        iterations=run.iterations,
        landed=tuple(landing.commit for landing in run.landings if landing.commit),
        cost_usd=run.spend.cost_usd,
        tokens=run.spend.tokens,
        seconds=round(run.seconds(now), 3),
    )


@dataclass
class _Stopper:
    loop: Loop
    caller: FunctionCaller
    timeout: float
    interrupt: threading.Event
    error: BaseException | None = None
    stopped: bool = False

    def ask(self, condition: StopCondition, progress: Progress) -> None:
        """Call the condition. If it fails the run stops, as it may be the only limit on spend."""
        if self.stopped:
            return
        call, name = FunctionCall(self.caller), name_of(condition)
        call.run(partial(condition, progress), self.timeout, self.interrupt.is_set)
        if call.ended == "stopped" or (call.value is False and call.ended == "exited"):
            return
        if call.ended == "timed out":
            self.error = BadInput(f"stop_when=: no answer in {show_duration(self.timeout)}.")
        elif call.error:
            self.error = call.error
        elif call.value is not True:
            self.error = BadInput(
                f"stop_when=: it returned {describe(call.value)}. Return True or False."
            )
        self.stopped = True
        what = "failed" if self.error else "is met"
        notice = e.Notice(f"The stop condition {name} {what}.", warning=bool(self.error))
        Journal(self.loop).record(notice, e.StopRequested(now=False))
