"""The Python API's entry points. The run has a thread of its own, and the program follows it."""

import asyncio
import threading
from collections import deque
from collections.abc import AsyncIterator, Iterator
from contextlib import closing
from typing import Any, Self, Unpack

from ralph.api.python.calling import FunctionCaller
from ralph.api.python.hosted import Result, run_hosted
from ralph.api.python.options import Options, RunRequest, read_options


def run(goal: str | None = None, **options: Unpack[Options]) -> Result:
    """Work toward a goal, or through a plan, until the run ends."""
    with start(goal, **options) as started:
        for _ in started:
            pass
    return started.result


async def run_async(goal: str | None = None, **options: Unpack[Options]) -> Result:
    """As `run`. Async functions are awaited on this event loop, and cancelling stops the run."""
    async with start(goal, **options) as started:
        async for _ in started:
            pass
    return started.result


def start(goal: str | None = None, **options: Unpack[Options]) -> "Run":
    """A run to enter with `with` or `async with`, and to iterate over for its events."""
    return Run(read_options(goal, options))


class Run:
    """Made by `start`. It runs inside its block: leaving that stops it, and waits until it has."""

    def __init__(self, request: RunRequest) -> None:
        self._request = request
        self._interrupt = threading.Event()
        self._events: deque[dict[str, Any]] = deque()
        self._changed = threading.Condition()
        self._awaited: tuple[asyncio.AbstractEventLoop, asyncio.Event] | None = None
        self._thread: threading.Thread | None = None
        self._over = False
        self._result: Result | None = None
        self._error: BaseException | None = None
        self._raised = False

    @property
    def result(self) -> Result:
        """The run's result, available once the events have run out or the block is left."""
        if self._error:
            raise self._error
        if not self._result:
            raise RuntimeError("The run hasn't ended. Read its result after its `with` block.")
        return self._result

    def stop(self) -> None:
        """Ask it to stop now, from any thread. Its events go on to `run_ended`."""
        self._interrupt.set()

    def __enter__(self) -> Self:
        self._begin(FunctionCaller())
        return self

    def __exit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        with self._changed:
            self._changed.wait_for(lambda: self._over)
        self._leave(failing=kind is not None)

    def __iter__(self) -> Iterator[dict[str, Any]]:
        if not self._thread or self._awaited:
            raise RuntimeError("Use `for` inside `with ralph.start(...) as run:`.")
        while True:
            with self._changed:
                while not (self._events or self._over):
                    self._changed.wait(1)  # or a Ctrl-C that another thread takes would go unseen
                event = self._events.popleft() if self._events else None
            if event is None:
                return self._raise_once()
            yield event

    async def __aenter__(self) -> Self:
        event_loop = asyncio.get_running_loop()
        self._begin(FunctionCaller(event_loop), (event_loop, asyncio.Event()))
        return self

    async def __aexit__(self, kind: type[BaseException] | None, *_: object) -> None:
        self.stop()
        cancelled = None
        while not self._over:  # cancelled or not, since the run's functions need this event loop
            try:
                await self._change()
            except asyncio.CancelledError as error:
                cancelled = error
        self._leave(failing=bool(kind or cancelled))
        if cancelled:
            raise cancelled

    def __aiter__(self) -> AsyncIterator[dict[str, Any]]:
        if not self._awaited:
            raise RuntimeError("Use `async for` inside `async with ralph.start(...) as run:`.")
        return self._stream()

    async def _stream(self) -> AsyncIterator[dict[str, Any]]:
        while not self._over or self._events:
            if self._events:
                yield self._events.popleft()
            else:
                await self._change()
        self._raise_once()

    async def _change(self) -> None:
        assert self._awaited
        _, changed = self._awaited
        await changed.wait()
        changed.clear()

    def _begin(
        self,
        caller: FunctionCaller,
        awaited: tuple[asyncio.AbstractEventLoop, asyncio.Event] | None = None,
    ) -> None:
        if self._thread:
            raise RuntimeError("A run is entered once. Call ralph.start() again.")
        self._awaited = awaited
        self._thread = threading.Thread(target=self._work, args=[caller], name="ralph", daemon=True)
        try:
            self._thread.start()
        except KeyboardInterrupt:  # no block was entered, so none will be left
            self.stop()
            raise

    def _work(self, caller: FunctionCaller) -> None:
        try:
            with closing(caller):
                self._result = run_hosted(self._request, caller, self._show, self._interrupt)
        except BaseException as error:
            self._error = error
        self._over = True
        self._wake()

    def _show(self, event: dict[str, Any]) -> None:
        self._events.append(event)
        self._wake()

    def _wake(self) -> None:
        with self._changed:
            self._changed.notify_all()
        if self._awaited:
            event_loop, changed = self._awaited
            try:
                event_loop.call_soon_threadsafe(changed.set)
            except RuntimeError:  # it was closed, so nobody follows the run any more
                self.stop()

    def _leave(self, failing: bool) -> None:
        assert self._thread
        self._thread.join()
        if not failing:
            self._raise_once()

    def _raise_once(self) -> None:
        if self._error and not self._raised:
            self._raised = True
            raise self._error
