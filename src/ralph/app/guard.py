"""Checks every request's host, origin and token, since the app can run commands."""

import secrets

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ralph.api.app.loop_files import MAX_BYTES

# The editor writes its own style sheets; nothing else is inline, and nothing comes from elsewhere.
_PAGE = (
    "default-src 'none'; script-src 'self'; style-src 'self' 'unsafe-inline'; "
    "img-src 'self' data:; connect-src 'self'; base-uri 'none'; form-action 'none'; "
    "frame-ancestors 'none'"
)
# An SVG that is opened in a tab of its own runs nothing, and isn't of this origin.
_INERT = "default-src 'none'; style-src 'unsafe-inline'; sandbox; frame-ancestors 'none'"
_HEADERS = {
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cross-Origin-Opener-Policy": "same-origin",
}


class Keys:
    """The app's token. It is never a cookie, which a browser would send to every local port."""

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe(32)
        # A browser's arguments can be read by other users, so it is given what works only once.
        self.ticket = secrets.token_urlsafe(32)

    def redeem(self, ticket: str) -> bool:
        if good := _same(ticket, self.ticket):
            self.ticket = secrets.token_urlsafe(32)
        return good


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys, port: int) -> None:
        self.app, self.keys = app, keys
        self.hosts = (f"127.0.0.1:{port}", f"localhost:{port}")

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return
        private = scope["path"].startswith("/api")

        async def send_guarded(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                headers.update(_HEADERS)
                headers["Content-Security-Policy"] = _INERT if private else _PAGE
                headers["Cache-Control"] = "no-store" if private else "no-cache"
            await send(message)

        answer = self._instead(Request(scope), private) or self.app
        await answer(scope, receive, send_guarded)

    def _instead(self, request: Request, private: bool) -> Response | None:
        headers, query = request.headers, request.query_params
        host = headers.get("host", "").lower()
        if host not in self.hosts:
            return _refusal(403, f"Use the address that `ralph app` printed, on {self.hosts[0]}.")
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return _refusal(403, "Requests from other sites are refused.")
        token = headers.get("authorization", "").removeprefix("Bearer ") or query.get("token", "")
        if private and not _same(token, self.keys.token):
            return _refusal(401, "This needs the token in the address that `ralph app` printed.")
        if "transfer-encoding" in headers:
            return _refusal(411, "Send the body with a Content-Length.")
        if int(headers.get("content-length", 0)) > MAX_BYTES:
            return _refusal(413, f"A file may be at most {MAX_BYTES // 10**6} MB.")
        if "ticket" in query and self.keys.redeem(query["ticket"]):
            return RedirectResponse(f"/?token={self.keys.token}", 303)
        return None


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(given.encode(errors="replace"), secret.encode())


def _refusal(status: int, message: str) -> Response:
    return JSONResponse({"detail": message}, status)
