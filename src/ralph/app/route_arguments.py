"""The arguments that FastAPI injects into routes, and a safe response for files."""

import threading
from pathlib import Path
from typing import Annotated

from fastapi import Body, Depends, Request
from fastapi.responses import FileResponse

from ralph.api.app.long_actions import LongActions
from ralph.api.app.loop_files import IMAGES
from ralph.api.app.overview import Overview, WatchedLoop


async def _overview(request: Request) -> Overview:
    overview: Overview = request.app.state.overview
    return overview


async def _closing(request: Request) -> threading.Event:
    closing: threading.Event = request.app.state.closing
    return closing


async def _actions(request: Request) -> LongActions:
    actions: LongActions = request.app.state.actions
    return actions


Actions = Annotated[LongActions, Depends(_actions)]
AllLoops = Annotated[Overview, Depends(_overview)]
Closing = Annotated[threading.Event, Depends(_closing)]


def _watched(id: str, overview: AllLoops) -> WatchedLoop:
    return overview.watched(id)


TheLoop = Annotated[WatchedLoop, Depends(_watched)]
Text = Annotated[str, Body(embed=True)]
MaybeText = Annotated[str | None, Body(embed=True)]
Switch = Annotated[bool, Body(embed=True)]


def safe_file_response(file: Path) -> FileResponse:
    """Serve an image inline, and any other file as a download, so that none runs as a page."""
    kind = IMAGES.get(file.suffix.lower())
    return FileResponse(
        file,
        media_type=kind or "application/octet-stream",
        filename=file.name,
        content_disposition_type="inline" if kind else "attachment",
    )
