"""Following a run as it goes: a live panel in a terminal, plain lines in a pipe, or JSON."""

import os
import signal
import sys
import termios
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import click
from rich.console import Group, RenderableType
from rich.live import Live
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.segment import Segments
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from ralph.api.history import as_streamed
from ralph.cli.common import print_json
from ralph.cli.jobs_view import JobsView
from ralph.cli.screens import console, say
from ralph.core import events as e
from ralph.core.event_lines import EventPrinter, gate_state
from ralph.core.routing import show_agent_model
from ralph.core.state import State
from ralph.core.text import one_line, show_cost, show_duration
from ralph.errors import Stopped
from ralph.store.journal import Listener

_ROWS_AROUND_JOBS = 8  # the border, the summary, a gap, and some of the lines above
_LOCAL_MODES = 3
_panels: list["_Panel"] = []  # on the screen


@contextmanager
def watching(as_json: bool) -> Iterator[tuple[Listener, threading.Event]]:
    """Yield a listener that shows events, and a flag that Ctrl-C, SIGTERM and SIGHUP set."""
    interrupt = threading.Event()
    with ExitStack() as stack:
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number != signal.SIGHUP or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                before = signal.signal(number, lambda *_: interrupt.set())
                stack.callback(signal.signal, number, before)
        show: Listener = _show_json if as_json else _line_by_line()
        if not as_json and sys.stdout.isatty():
            show = panel = _Panel()
            stack.callback(panel.close)
            stack.callback(_panels.remove, panel)
            _panels.append(panel)

        def listen(event: e.Event, state: State) -> None:
            with ignoring_closed_output():
                show(event, state)

        yield listen, interrupt


def ask_yes_or_no(question: str) -> bool:
    """Ask in the terminal, with any panel out of the way and with Ctrl-C as an answer."""
    for panel in _panels:
        panel.close()
    *lines, last = question.split("\n")
    say("\n".join(["", *lines]))
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return click.confirm(last, default=False)
    except click.Abort:
        raise Stopped("Stopped before any work.") from None
    finally:
        signal.signal(signal.SIGINT, before)


@contextmanager
def ignoring_closed_output() -> Iterator[None]:
    """Discard output once the terminal or pipe has closed, so that the run can end in order."""
    try:
        yield
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _show_json(event: e.Event, state: State) -> None:
    print_json(as_streamed(event))


def _line_by_line() -> Listener:
    printer = EventPrinter()

    def show(event: e.Event, state: State) -> None:
        for _, line in printer.lines(event):
            print(line, flush=True)

    return show


class _Panel:
    """The live panel. Finished lines scroll away above it."""

    def __init__(self) -> None:
        self._state = State()
        self._progress = e.Progress(0, 0)
        self._task = ""
        self._doing, self._since = "Starting", time.time()
        self._last_heard = time.time()
        self._activity: deque[str] = deque(maxlen=4)
        self._gates: dict[str, Text] = {}
        self._printer, self._jobs = EventPrinter(), JobsView()
        self._spinner = Spinner("dots", style="cyan")
        self._live = Live(console=console(), auto_refresh=False, transient=True)
        self._closed, self._undo = threading.Event(), ExitStack()
        self._lock = threading.Lock()
        self._painter = threading.Thread(target=self._paint, daemon=True)

    def __call__(self, event: e.Event, state: State) -> None:
        with self._lock:
            self._state = state
            self._note(event)
            self._jobs.note(event, self._printer.iteration_of(event))
            if not isinstance(event, e.Activity):
                for tone, line in self._printer.lines(event):
                    say(line, tone)
            if not self._live.is_started:
                self._undo.enter_context(without_echo(sys.stdout.fileno()))
                # A new one each time, or it would erase as many lines as it last drew.
                self._live = Live(console=console(), auto_refresh=False, transient=True)
                self._live.start()
                self._closed.clear()
                self._painter = threading.Thread(target=self._paint, daemon=True)
                self._painter.start()

    def close(self) -> None:
        """Take the panel off the screen. Another event brings it back."""
        self._closed.set()
        if self._live.is_started:
            self._painter.join()
            with self._undo, ignoring_closed_output():
                self._live.stop()

    def _paint(self) -> None:
        while not self._closed.wait(0.125):
            with self._lock, ignoring_closed_output():
                # Laid out once here, since it is drawn again below every line that is printed.
                self._live.update(Segments(console().render(self._render())), refresh=True)

    def _note(self, event: e.Event) -> None:
        doing = self._doing
        match event:
            case e.Progress():
                self._progress = event
            case e.IterationStarted():
                self._task = one_line(f"{event.task.id} {event.task.title}")
            case e.Waiting() if not self._state.underway:  # as between rounds
                self._task = ""
                self._activity.clear()
            case e.AgentStarted():
                verb = {"attempt": "is working", "review": "is reviewing", "plan": "is planning"}
                verb["acceptance"] = "is writing acceptance tests"
                doing = f"{one_line(show_agent_model(event.agent, event.model))} {verb[event.role]}"
                self._activity.clear()
            case e.Activity():
                self._activity.append(one_line(event.text))
                self._last_heard = time.time()
            case e.GateStarted():
                doing = f"Running {one_line(event.gate)}"
            case e.GateFinished():
                words = f"{one_line(event.gate.name)}: {gate_state(event.gate)}"
                self._gates[event.gate.name] = Text(words, "green" if event.gate.green else "red")
                doing = "Judging"
        if doing != self._doing or isinstance(event, e.AgentStarted):
            self._doing, self._since, self._last_heard = doing, time.time(), time.time()

    def _render(self) -> RenderableType:
        now, run = time.time(), self._state.run
        doing = f"{self._doing}, {show_duration(int(now - self._since))}"
        if now - self._last_heard > 60 and self._state.calls:
            doing += f" (last activity {show_duration(now - self._last_heard)} ago)"
        if waiting := run.waiting:
            left = (
                f": {show_duration(int(max(waiting.until - now, 0)))} left" if waiting.until else ""
            )
            doing = one_line(waiting.reason) + left
        meters = self._meters(now)
        if self._printer.side_by_side and self._jobs:
            self._spinner.update(text=Text(doing if waiting else self._jobs.summary()))
            room = console().height - meters.row_count - _ROWS_AROUND_JOBS
            jobs = self._jobs.render(now, room, console().width)
            body = Group(self._spinner, jobs, Text(), meters)
            return Panel(body, border_style="dim")
        self._spinner.update(text=Text(doing))
        activity = [
            Text(f"  {line}", "dim", no_wrap=True, overflow="ellipsis") for line in self._activity
        ]
        body = Group(self._spinner, *activity, Text(), *self._gates.values(), meters)
        title = Text("" if self._printer.side_by_side else self._task, "bold")
        return Panel(body, title=title, title_align="left", border_style="dim")

    def _meters(self, now: float) -> Table:
        run = self._state.run
        done, total = self._progress.done, self._progress.total
        limits = {name: value or 0 for name, value in run.limits.items()}
        spend, seconds = run.spend, int(run.seconds(now))
        meters = [("Tasks", float(done), float(total), f"{done} of {total}" if total else "")]

        def add(name: str, used: float, limit: str, show: Callable[[Any], str], shown: Any) -> None:
            meters.append((name, used, limits[limit], f"{show(shown)} of {show(limits[limit])}"))

        add("Iterations", run.iterations, "iterations", "{:g}".format, run.iterations)
        add("Cost", spend.known_cost_usd, "cost_usd", show_cost, spend.cost_usd)
        add("Time", seconds, "time", show_duration, seconds)
        if limits["tokens"]:
            add("Tokens", spend.known_tokens, "tokens", "{:,.0f}".format, spend.known_tokens)
        grid = Table.grid(padding=(0, 2))
        for name, used, most, words in meters:
            style = "green" if name == "Tasks" else "cyan"
            bar = ProgressBar(most or 1, used, width=24, complete_style=style, finished_style=style)
            grid.add_row(Text(name, "dim"), bar, Text(words))
        return grid


@contextmanager
def without_echo(terminal: int) -> Iterator[None]:
    """Hide typed keys, since an echoed ^C or Enter would move the cursor out of the panel."""
    changed = _set_echo(terminal, on=False)
    try:
        yield
    finally:
        if changed:
            _set_echo(terminal, on=True)


def _set_echo(terminal: int, on: bool) -> bool:
    with suppress(OSError, termios.error):
        if os.tcgetpgrp(terminal) == os.getpgrp():  # a background job would be stopped for this
            modes = termios.tcgetattr(terminal)
            if bool(modes[_LOCAL_MODES] & termios.ECHO) != on:
                modes[_LOCAL_MODES] ^= termios.ECHO
                termios.tcsetattr(terminal, termios.TCSANOW, modes)
                return True
    return False
