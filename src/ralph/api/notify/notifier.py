"""Decides when to notify a person, and sends in the background so that the run never waits."""

import queue
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import replace

from ralph.api.notify.destinations import (
    Destination,
    Notification,
    Occasion,
    Undelivered,
    destinations,
    may_hold_secret,
)
from ralph.core import events as e
from ralph.core.proof_words import count_levels
from ralph.core.text import count, one_line, show_cost
from ralph.engine.run import Run
from ralph.errors import RalphError

LAST_SECONDS = 10.0  # how long notifications may hold up the exit
_NEEDS: dict[str, tuple[Occasion, str, str]] = {
    "question": ("question", "has a question", 'ralph answer {loop} --task {task} "…"'),
    "approval": ("approval", "waits for approval", "ralph approve {loop} --task {task}"),
    "blocked": ("blocked", "is blocked", "ralph status {loop}"),
}
_ENDINGS: dict[e.Outcome, str] = {
    "complete": "is complete",
    "ceiling": "reached a ceiling",
    "blocked": "ended, blocked",
    "waiting": "ended, waiting for you",
    "stalled": "stalled",
    "failed": "failed",
    "stopped": "was stopped",
}


@contextmanager
def notifying(run: Run) -> Iterator[Callable[[e.RunEnded], None]]:
    """Send notifications of the run's events. The last goes out as the block ends.

    Yields the function with which a run that watches or repeats reports the end of a round.
    """
    # Loading Apprise can outlast a short run and the wait after it. Faults are reported later.
    for destination in destinations(run.settings, run.loop.root).values():
        with suppress(Exception):
            destination.check()
    with closing(_Notifier(run)) as notifier:
        run.journal.listeners.append(lambda event, _: notifier.on_event(event))
        yield notifier.round_ended


def without_addresses(started: e.RunStarted) -> e.RunStarted:
    """Remove secret addresses from the event's flags and command, which reports show."""
    flags = dict(started.flags)
    given = flags.get("notify", ())
    wheres = [given] if isinstance(given, str) else list(given)
    secrets = set(filter(may_hold_secret, [*wheres, flags.get("notify_cmd") or ""]))
    if not secrets:
        return started
    if flags.get("notify_cmd") in secrets:
        del flags["notify_cmd"]
    flags.pop("notify", None)
    if kept := [where for where in wheres if where not in secrets]:
        flags["notify"] = kept
    words: list[str] = []
    for word in shlex.split(started.command):
        name, _, value = word.partition("=")
        if word in secrets and words[-1:] in (["--notify"], ["--notify-cmd"]):
            words.pop()
        elif not (name in ("--notify", "--notify-cmd") and value in secrets):
            words.append(word)
    return replace(started, flags=flags, command=shlex.join(words))


_Delivery = tuple[Destination, Notification | None]  # with no message, it is only checked


class _Notifier:
    """Each destination has a thread, so that one that hangs holds up no other."""

    def __init__(self, run: Run) -> None:
        self._run = run
        self._senders: dict[str, tuple[threading.Thread, queue.SimpleQueue[_Delivery | None]]] = {}
        self._told: dict[str, str] = {}  # what each task was last said to need
        self._warned: set[str] = set()
        self._started = self._closing = False
        self._given_up = threading.Event()

    def on_event(self, event: e.Event) -> None:
        match event:
            case e.RunStarted():
                self._started = True
                self._post(None)
            case e.TaskParked(task, why, reason) if why in _NEEDS:
                # A run that repeats parks a blocked task again in each round.
                if self._told.get(task.key) != why:
                    self._told[task.key] = why
                    self._post(self._need(task, why, reason))
            case e.Answered() | e.Approved() | e.SentBack() | e.TaskDone() | e.TaskReopened():
                self._told.pop(event.task.key, None)

    def round_ended(self, ending: e.RunEnded) -> None:
        what = f"finished a round: {ending.outcome}"
        message = self._message("round", what, one_line(ending.reason, 1000))
        step = f"ralph report {self._run.loop.id}"
        with self._run.journal.lock:
            self._post(replace(message, outcome=ending.outcome, next=step))

    def close(self) -> None:
        with self._run.journal.lock:
            if self._started:
                self._post(self._ending())
            self._closing = True
        deadline = time.monotonic() + LAST_SECONDS
        for _, deliveries in self._senders.values():
            deliveries.put(None)
        for name, (thread, _) in self._senders.items():
            thread.join(max(deadline - time.monotonic(), 0))
            if thread.is_alive():
                self._warn_once(name, "it took too long")
        with self._run.journal.lock:
            self._given_up.set()

    def _message(self, event: Occasion, what: str, text: str) -> Notification:
        loop = self._run.loop
        title = f"Ralph: {one_line(loop.root.name, 40)}/{loop.name} {what}"
        return Notification(event, title, text, loop.name, str(loop.root), self._run.branch.name)

    def _need(self, task: e.TaskRef, why: str, reason: str) -> Notification:
        event, what, command = _NEEDS[why]
        text = f"{one_line(task.id, 40)} ({one_line(task.title, 80)}): {one_line(reason, 1000)}"
        step = command.format(loop=self._run.loop.id, task=shlex.quote(one_line(task.id)))
        return replace(self._message(event, what, text), task=one_line(task.id), next=step)

    def _ending(self) -> Notification:
        state = self._run.state.run
        ending = state.ending or e.RunEnded("failed", "It was cut off by an unexpected error.")
        cost, proofs = state.spend.cost_usd, map(self._run.state.proofs.get, state.done)
        figures = [count(state.iterations, "iteration"), f"{len(state.landings):,} landed"]
        figures += [] if cost is None else [show_cost(cost)]
        text = f"{one_line(ending.reason, 1000)} ({', '.join(figures)})"
        if levels := count_levels(proof.level for proof in proofs if proof):
            text += f" {levels}."
        message = self._message("ended", _ENDINGS[ending.outcome], text)
        return replace(message, outcome=ending.outcome, next=f"ralph report {self._run.loop.id}")

    def _post(self, message: Notification | None) -> None:
        if self._closing:
            return
        for name, to in destinations(self._run.settings, self._run.loop.root).items():
            if name not in self._senders:
                deliveries: queue.SimpleQueue[_Delivery | None] = queue.SimpleQueue()
                thread = threading.Thread(
                    target=self._deliver, args=(name, deliveries), daemon=True
                )
                self._senders[name] = thread, deliveries
                thread.start()
            self._senders[name][1].put((to, message))

    def _deliver(self, name: str, deliveries: "queue.SimpleQueue[_Delivery | None]") -> None:
        while (delivery := deliveries.get()) and not self._given_up.is_set():
            destination, message = delivery
            try:
                destination.check()
                if message:
                    destination.send(message, self._given_up)
            except Undelivered as problem:
                self._warn_once(name, str(problem))
            except Exception as problem:  # its text could hold the address
                self._warn_once(name, type(problem).__name__)

    def _warn_once(self, name: str, why: str) -> None:
        with self._run.journal.lock, suppress(OSError, RalphError):
            if name not in self._warned and not self._given_up.is_set():
                self._warned.add(name)
                self._run.record(
                    e.Notice(f"Notifications don't reach {name}: {why}.", warning=True)
                )
