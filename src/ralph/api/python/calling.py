"""Call a program's own function, plain or async, without letting it hold up the run."""

import asyncio
import contextvars
import inspect
import queue
import threading
import time
import traceback
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ralph.system.process import Ended

GRACE_SECONDS = 5.0  # that a function gets to return, once it should stop
_POLL_SECONDS = 0.05
_ANSWER_SECONDS = 1.0


class FunctionCaller:
    """Holds the context variables and the event loop that one run's functions are called in."""

    def __init__(self, event_loop: asyncio.AbstractEventLoop | None = None) -> None:
        self.context = contextvars.copy_context()
        self._event_loop = event_loop
        self._own: threading.Thread | None = None
        self._lock = threading.Lock()
        self._closed = False

    def event_loop(self) -> asyncio.AbstractEventLoop:
        """One loop for all calls, since an SDK's client stays bound to the first that it uses."""
        with self._lock:
            if self._event_loop is None:
                self._event_loop = asyncio.new_event_loop()
                self._own = threading.Thread(target=self._serve, name="ralph-async", daemon=True)
                self._own.start()
            return self._event_loop

    def close(self) -> None:
        if self._own and self._event_loop:
            self._event_loop.call_soon_threadsafe(self._stop)
            self._own.join(GRACE_SECONDS)

    def _stop(self) -> None:
        self._closed = True
        asyncio.get_running_loop().stop()

    def _serve(self) -> None:
        # A Runner cancels the tasks that are left, and closes the loop.
        with asyncio.Runner(loop_factory=self.event_loop) as runner:
            while not self._closed:
                with suppress(SystemExit, KeyboardInterrupt):  # from any task, they end the loop
                    runner.get_loop().run_forever()


class FunctionCall:
    """One call. The function has a thread of its own, and the runner's thread follows it."""

    def __init__(self, caller: FunctionCaller) -> None:
        self.value: object = None
        self.error: BaseException | None = None
        self.ended: Ended = "exited"
        self.seconds = 0.0
        self._caller, self._context = caller, caller.context.copy()
        self._over = threading.Event()
        self._inbox: queue.SimpleQueue[tuple[Callable[[], object], threading.Event] | None]
        self._inbox = queue.SimpleQueue()
        self._followed = True
        self._task: asyncio.Task[None] | None = None

    @property
    def running(self) -> bool:
        """Whether the function still runs, as it may after `run`: Python can't end a thread."""
        return not self._over.is_set()

    def run(
        self, function: Callable[[], object], timeout: float, should_stop: Callable[[], bool]
    ) -> None:
        began, give_up = time.monotonic(), float("inf")
        thread = threading.Thread(target=self._call, args=[function], name="ralph-function")
        thread.daemon = True
        thread.start()
        try:
            while (self.running or not self._inbox.empty()) and time.monotonic() < give_up:
                heard = self._serve()
                if self.ended == "exited" and self.running:
                    late = time.monotonic() - began >= timeout
                    if late or should_stop():
                        self._stop("timed out" if late else "stopped")
                        give_up = time.monotonic() + GRACE_SECONDS
                heard.set()
        except BaseException:
            self._stop("stopped")
            raise
        finally:
            self._followed = False
        if not self.running:
            thread.join()
        self.seconds = time.monotonic() - began

    def tell(self, action: Callable[[], object], *, wait: bool = False) -> None:
        """Have the runner's thread do this. With `wait`, `ended` then reflects it."""
        if self._followed:
            self._inbox.put((action, heard := threading.Event()))
            if wait:
                # Bounded: the runner may itself be waiting for the event loop that this blocks.
                heard.wait(_ANSWER_SECONDS)

    def traceback(self) -> str:
        """The error's traceback, from the function's own frame down."""
        assert self.error
        frames = self.error.__traceback__
        while frames and frames.tb_frame.f_globals.get("__name__") == __name__:
            frames = frames.tb_next
        return "".join(traceback.format_exception(type(self.error), self.error, frames))

    def _serve(self) -> threading.Event:
        with suppress(queue.Empty):
            if message := self._inbox.get(timeout=_POLL_SECONDS):
                action, heard = message
                action()
                return heard
        return threading.Event()

    def _stop(self, why: Ended) -> None:
        self.ended = why
        if task := self._task:
            with suppress(RuntimeError):  # its loop is closed
                task.get_loop().call_soon_threadsafe(task.cancel)

    def _call(self, function: Callable[[], object]) -> None:
        try:
            value = self._context.run(function)
            if inspect.isawaitable(value):
                self._caller.event_loop().call_soon_threadsafe(self._schedule, value)
                return
            self.value = value
        except BaseException as error:  # sys.exit() too, as a command-line tool's main() ends
            self.error = error
        self._finish()

    def _schedule(self, awaitable: Awaitable[object]) -> None:
        task = asyncio.create_task(self._await(awaitable), context=self._context.copy())
        task.add_done_callback(lambda _: self._finish())

    async def _await(self, awaitable: Awaitable[object]) -> None:
        self._task = task = asyncio.current_task()
        if task and self.ended != "exited":
            task.cancel()
        try:
            self.value = await awaitable
        except BaseException as error:
            # Ctrl-C is meant for the program, whichever of its tasks it happened to hit.
            if isinstance(error, KeyboardInterrupt) and _on_main_thread():
                raise
            self.error = error

    def _finish(self) -> None:
        self._over.set()
        self._inbox.put(None)


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def describe(value: object) -> str:
    """Describe a returned value by its type, since its repr could be huge, secret or broken."""
    return "None" if value is None else f"a value of type {type(value).__name__}"
