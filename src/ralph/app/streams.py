"""Server-sent events: the loops and the chosen loop's files as they change, and its log."""

import asyncio
import json
import threading
from collections.abc import AsyncIterator, Callable
from typing import Annotated

from fastapi import APIRouter, Header
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse

from ralph.api.app.iterations import log_after
from ralph.api.app.loop_files import NotFound
from ralph.app.route_arguments import Actions, AllLoops, Closing, TheLoop

router = APIRouter(tags=["streams"])
_PAUSE_SECONDS = 0.25
_PAUSES_A_BEAT = 20


class EventStream(StreamingResponse):
    media_type = "text/event-stream"


@router.get("/events", response_class=EventStream)
def follow_loops(
    overview: AllLoops, actions: Actions, closing: Closing, loop: str | None = None
) -> EventStream:
    """`loops` and `actions` events, and `files` for the loop `loop`, each the whole list."""
    sent: dict[str, object] = {}

    def changes() -> str:
        # Read first and sent last, so that an action's effects arrive no later than its ending.
        listed = actions.listed()
        fresh = listed != sent.get("actions")
        now: dict[str, object] = {"loops": overview.loops(fresh), "actions": listed}
        try:
            now |= {"files": overview.watched(loop).files.entries()} if loop else {}
        except NotFound:
            now["files"] = []
        text = "".join(_event(name, now[name]) for name in now if now[name] != sent.get(name))
        sent.update(now)
        return text

    return EventStream(_stream(changes, closing))


@router.get("/loops/{id}/log", response_class=EventStream)
def follow_log(
    one: TheLoop, closing: Closing, after: str = "", last_event_id: Annotated[str, Header()] = ""
) -> EventStream:
    """`log` events. Each has an id to resume from, with `after` or Last-Event-ID."""
    place = last_event_id or after

    def more() -> str:
        nonlocal place
        if not (piece := log_after(one.refresh(), place)):
            return ""
        place = piece.place
        return f"id: {place}\n{_event('log', piece)}"

    return EventStream(_stream(more, closing))


def _event(name: str, value: object) -> str:
    return f"event: {name}\ndata: {json.dumps(value, default=vars)}\n\n"


async def _stream(look: Callable[[], str], closing: threading.Event) -> AsyncIterator[str]:
    pauses = 0
    while not closing.is_set():
        if text := await run_in_threadpool(look):
            yield text
            continue
        if not pauses % _PAUSES_A_BEAT:
            yield ": here\n\n"  # a write is how a reader that has gone is noticed
        pauses += 1
        await asyncio.sleep(_PAUSE_SECONDS)
