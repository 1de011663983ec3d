"""The server: its routes behind the guard, on a loopback port."""

import errno
import gc
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import uvicorn
from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import JSONResponse
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles

from ralph.api.app.loop_files import Conflict, NotFound
from ralph.api.app.overview import Overview
from ralph.app import file_routes, loop_routes, review_routes, streams
from ralph.app.guard import Guard, Keys
from ralph.errors import BadInput, CannotWork, RalphError
from ralph.store.places import report_bug

USUAL_PORT = 7257  # the same each time, so that bookmarks and unsaved text are found again
_STATUSES = ((NotFound, 404), (Conflict, 412), (BadInput, 400), (RalphError, 409))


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
        config = uvicorn.Config(
            Guard(routes(overview, closing), keys, port),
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
    app.state.overview, app.state.closing = overview, closing
    for module in (loop_routes, file_routes, review_routes, streams):
        app.include_router(module.router, prefix="/api")
    for kind in (RalphError, RequestValidationError, OSError, Exception):
        app.add_exception_handler(kind, _explain)
    app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
    return app


def _explain(request: Request, problem: Exception) -> JSONResponse:
    if isinstance(problem, RalphError):
        status = next(status for kind, status in _STATUSES if isinstance(problem, kind))
        message = str(problem)
    elif isinstance(problem, RequestValidationError):
        first = problem.errors()[0]
        status, message = 422, f"{first['loc'][-1]}: {first['msg']}."
    elif isinstance(problem, OSError):
        where = f"{problem.filename}: " if problem.filename else ""
        status, message = 409, f"{where}{problem.strerror or problem}."
    else:
        status, message = 500, report_bug(problem)
    return JSONResponse({"detail": message.encode(errors="replace").decode()}, status)
