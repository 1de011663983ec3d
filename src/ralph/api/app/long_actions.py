"""Actions that take a while, such as a merge: they run in the app, so they outlive the page.

A loop's actions take turns, since each needs the loop's lock.
"""

import itertools
import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import Literal, TypeVar

from ralph.api.app.app_wording import in_app_words, message_of
from ralph.api.app.loop_files import NotFound
from ralph.core import events as e
from ralph.core.event_lines import EventPrinter
from ralph.core.state import State
from ralph.errors import BadInput, CannotWork, Stopped

_T = TypeVar("_T")
_LINES_KEPT = 40
_ENDED_KEPT = 50
ActionKind = Literal["merge", "undo", "approve", "sync", "pr", "plan", "doctor"]


@dataclass(frozen=True)
class ActionEnding:
    """What the person is told. With notes, a link or `bad`, it stays until it is dismissed."""

    text: str
    notes: tuple[str, ...] = ()
    link: str | None = None
    bad: bool = False


@dataclass(frozen=True)
class Action:
    id: int
    loop: str  # its id
    kind: ActionKind
    title: str  # such as "Merging"
    subject: str  # the task that it is about, if any
    can_cancel: bool
    started_at: float
    state: Literal["waiting", "running", "cancelling", "done", "failed", "cancelled"] = "waiting"
    lines: tuple[str, ...] = ()  # the end of its progress
    ending: ActionEnding | None = None
    dismissed: bool = False


class ActionProgress:
    """An action's work passes `listen` and `interrupt` to the function that it calls."""

    def __init__(self, action: Action) -> None:
        self.action = action
        self.interrupt, self.ended = threading.Event(), threading.Event()
        self.lines: deque[str] = deque(maxlen=_LINES_KEPT)
        self._printer = EventPrinter()

    def listen(self, event: e.Event, state: State) -> None:
        lines = (text for _, text in self._printer.lines(event, with_output=True))
        self.lines.extend(map(in_app_words, lines) if isinstance(event, e.Notice) else lines)

    def now(self) -> Action:
        action = replace(self.action, lines=tuple(self.lines.copy()))
        cancelling = self.interrupt.is_set() and not action.ending
        return replace(action, state="cancelling") if cancelling else action


class LongActions:
    def __init__(self) -> None:
        self._all: dict[int, ActionProgress] = {}
        # From the clock, so that a page that outlasts the app never takes one action for another.
        self._ids = itertools.count(time.time_ns() // 10**6)
        self._lock = threading.Lock()

    def listed(self) -> list[Action]:
        with self._lock:
            return [progress.now() for progress in self._all.values()]

    def start(
        self,
        loop: str,
        kind: ActionKind,
        title: str,
        work: Callable[[ActionProgress], _T],
        say: Callable[[_T], str | ActionEnding],
        *,
        subject: str = "",
        can_cancel: bool = True,
    ) -> tuple[Action, Future[_T]]:
        action = Action(next(self._ids), loop, kind, title, subject, can_cancel, time.time())
        progress, result = ActionProgress(action), Future[_T]()
        with self._lock:
            ahead = self._unfinished(loop)
            if any((one.action.kind, one.action.subject) == (kind, subject) for one in ahead):
                raise CannotWork(f"{title} is under way already.")
            self._forget(action)
            self._all[action.id] = progress
        arguments = progress, ahead, work, say, result
        threading.Thread(target=_carry_out, args=arguments, daemon=True).start()
        return action, result

    def _unfinished(self, loop: str) -> list[ActionProgress]:
        mine = (one for one in self._all.values() if one.action.loop == loop)
        return [one for one in mine if not one.action.ending]

    def _forget(self, new: Action) -> None:
        """Drop the oldest endings, and dismiss that of an earlier try at the same thing."""
        ended = [one for one in self._all.values() if one.action.ending]
        for one in ended:
            old = one.action
            if (old.loop, old.kind, old.subject) == (new.loop, new.kind, new.subject):
                one.action = replace(old, dismissed=True)
        for one in ended[:-_ENDED_KEPT]:
            del self._all[one.action.id]

    def check_idle(self, loop: str) -> None:
        with self._lock:
            if busy := self._unfinished(loop):
                raise CannotWork(f"{busy[0].action.title} is under way. Let it end, or cancel it.")

    def cancel(self, id: int) -> None:
        progress = self._named(id)
        if not progress.action.can_cancel and progress.action.state == "running":
            raise BadInput(f"{progress.action.title} can't be cancelled once it has begun.")
        progress.interrupt.set()

    def dismiss(self, id: int) -> None:
        if (progress := self._named(id)).action.ending:
            progress.action = replace(progress.action, dismissed=True)

    def _named(self, id: int) -> ActionProgress:
        if not (progress := self._all.get(id)):
            raise NotFound("There is no such action. The app may have been restarted.")
        return progress

    def close(self, seconds: float) -> None:
        """Cancel everything, and wait a while for the gates and agents to end."""
        deadline, everything = time.monotonic() + seconds, list(self._all.values())
        for progress in everything:
            progress.interrupt.set()
        for progress in everything:
            progress.ended.wait(max(deadline - time.monotonic(), 0))


def _carry_out(
    progress: ActionProgress,
    ahead: list[ActionProgress],
    work: Callable[[ActionProgress], _T],
    say: Callable[[_T], str | ActionEnding],
    result: Future[_T],
) -> None:
    interrupt = progress.interrupt
    try:
        for other in ahead:
            while not (other.ended.wait(0.1) or interrupt.is_set()):
                pass
        if interrupt.is_set():
            raise Stopped("Stopped before it began. Nothing was changed.")
        progress.action = replace(progress.action, state="running")
        said = say(value := work(progress))
        ending = ActionEnding(said) if isinstance(said, str) else said
        ending = replace(ending, notes=tuple(map(in_app_words, ending.notes)))
        if interrupt.is_set() and not ending.bad:
            ending = replace(ending, notes=("It was too late to cancel.", *ending.notes))
        progress.action = replace(progress.action, state="done", ending=ending)
        result.set_result(value)
    except Exception as problem:
        stopped = getattr(problem, "exit_code", None) == Stopped.exit_code
        ending = ActionEnding(message_of(problem), bad=not stopped)
        progress.action = replace(
            progress.action, state="cancelled" if stopped else "failed", ending=ending
        )
        result.set_exception(problem)
    finally:
        progress.ended.set()
