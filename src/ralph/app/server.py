"""The server: its routes behind the guard, on a loopback port."""

import errno
import gc
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from ralph.api.app.app_wording import message_of
from ralph.api.app.long_actions import LongActions
from ralph.api.app.loop_files import Conflict, NotFound
from ralph.api.app.overview import Overview
from ralph.app import (
    action_routes,
    file_routes,
    finishing_routes,
    loop_routes,
    review_routes,
    starting_routes,
    streams,
    task_routes,
)
from ralph.app.guard import Guard, Keys
from ralph.errors import BadInput, CannotWork, RalphError

USUAL_PORT = 7257  # the same each time, so that bookmarks and unsaved text are found again
_STATUSES = ((NotFound, 404), (Conflict, 412), (BadInput, 400), (RalphError, 409), (OSError, 409))
_CLOSING_SECONDS = 10


@dataclass(frozen=True)
class Served:
    origin: str
    keys: Keys
    overview: Overview

    @property
    def address(self) -> str:
        return f"{self.origin}/?token={self.keys.token}"


@contextmanager
def serving(start: Path, port: int | None) -> Iterator[Served]:
    """Serve the app from a thread of its own for the length of the block."""
    keys, overview, closing = Keys(), Overview(start), threading.Event()
    with _listen(port) as listener:
        port = listener.getsockname()[1]
        overview.loops()
        gc.freeze()  # long histories stay in memory, and each collection would walk them again
        app = routes(overview, closing)
        config = uvicorn.Config(
            Guard(app, keys, port),
            log_level="critical",  # an access log would hold the token
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
            timeout_graceful_shutdown=5,
        )
        server = uvicorn.Server(config)
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        while thread.is_alive() and not server.started:
            time.sleep(0.01)
        try:
            yield Served(f"http://127.0.0.1:{port}", keys, overview)
        finally:
            closing.set()
            app.state.actions.close(_CLOSING_SECONDS)
            server.should_exit = True
            thread.join()


def _listen(port: int | None) -> socket.socket:
    try:
        listener = socket.create_server(("127.0.0.1", USUAL_PORT if port is None else port))
    except OSError as problem:
        if port is None:
            return _listen(0)
        why = "is in use" if problem.errno == errno.EADDRINUSE else "isn't open to you"
        raise CannotWork(f"Port {port} {why}. Choose another with --port.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def routes(overview: Overview, closing: threading.Event) -> FastAPI:
    app = FastAPI(
        title="Ralph",
        version=version("ralph-ratchet"),
        openapi_url="/api/openapi.json",
        docs_url=None,  # these two pages load scripts from the network
        redoc_url=None,
        dependencies=[Depends(HTTPBearer(auto_error=False))],  # describes what the guard wants
    )
    app.state.overview, app.state.closing, app.state.actions = overview, closing, LongActions()
    for module in (
        loop_routes,
        starting_routes,
        file_routes,
        task_routes,
        finishing_routes,
        action_routes,
        review_routes,
        streams,
    ):
        app.include_router(module.router, prefix="/api")
    for kind in (action_routes.Accepted, RalphError, RequestValidationError, OSError, Exception):
        app.add_exception_handler(kind, _explain)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(request: Request, problem: Exception) -> JSONResponse:
    if isinstance(problem, action_routes.Accepted):
        return JSONResponse(asdict(problem.action), 202)
    if isinstance(problem, RequestValidationError):
        return JSONResponse({"detail": _bad_field(problem)}, 422)
    status = next((status for kind, status in _STATUSES if isinstance(problem, kind)), 500)
    return JSONResponse({"detail": message_of(problem)}, status)


def _bad_field(problem: RequestValidationError) -> str:
    first = problem.errors()[0]
    names = (part for part in reversed(first["loc"]) if str(part).isidentifier())
    name = next((part for part in names if part not in ("str", "float")), "body")
    wrong = "is missing" if first["type"] == "missing" else "has a value that can't be used"
    return f"The request's `{name}` {wrong}.".encode(errors="replace").decode()
