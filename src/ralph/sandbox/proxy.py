"""The one way out of a sandbox: an HTTP proxy that asks a policy about every host."""

import base64
import hmac
import select
import socket
import ssl
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from http import HTTPStatus
from urllib.parse import SplitResult, unquote, urlsplit

import h11

from ralph.sandbox.browser_telemetry import is_browser_telemetry
from ralph.sandbox.hosts import WEB_PORTS, AddressScope, Host, host_of, parse_host, scope_of
from ralph.sandbox.relay import splice

Policy = Callable[[Host], AddressScope | None]
Headers = list[tuple[bytes, bytes]]

_DIAL_SECONDS = 20
_MAX_CONNECTIONS = 256  # they cost the runner a thread and two descriptors each
_MAX_REFUSED = 100
_HOP_BY_HOP = {b"connection", b"keep-alive", b"proxy-connection", b"proxy-authorization"}


class _Declined(Exception):
    def __init__(self, status: HTTPStatus, reason: str) -> None:
        self.status, self.reason = status, reason


def _basic(user: str, password: str) -> bytes:
    return b"Basic " + base64.b64encode(f"{user}:{password}".encode())


def _upstream(env: Mapping[str, str], target: Host, scheme: str) -> SplitResult | None:
    """The user's own proxy, unless NO_PROXY excepts the target."""

    def setting(name: str) -> str:
        return env.get(f"{name}_proxy") or env.get(f"{name.upper()}_PROXY", "")

    if target.loopback or not (url := setting(scheme) or setting("all")):
        return None
    for entry in setting("no").lower().replace(",", " ").split():
        suffix = "." + entry.lstrip("*.")
        if entry == "*" or f".{target.name}".endswith(suffix) or f".{target}".endswith(suffix):
            return None
    return urlsplit(url if "://" in url else f"http://{url}")


def _login(upstream: SplitResult | None) -> Headers:
    if upstream is None or upstream.username is None:
        return []
    login = _basic(unquote(upstream.username), unquote(upstream.password or ""))
    return [(b"Proxy-Authorization", login)]


def _dial_upstream(upstream: SplitResult) -> socket.socket:
    if not (host := host_of(upstream.geturl())):
        raise OSError("the proxy in HTTPS_PROXY, HTTP_PROXY or ALL_PROXY is not http(s)://HOST")
    remote = socket.create_connection((host.name, host.port), _DIAL_SECONDS)
    if upstream.scheme == "https":
        return ssl.create_default_context().wrap_socket(remote, server_hostname=host.name)
    return remote


class _Peer:
    def __init__(self, link: socket.socket, role: type[h11.CLIENT] | type[h11.SERVER]) -> None:
        self.link, self.http = link, h11.Connection(role)

    def read(self) -> object:
        while (event := self.http.next_event()) is h11.NEED_DATA:
            self.http.receive_data(self.link.recv(1 << 16))
        return event

    def send(self, *events: h11.Event) -> None:
        for event in events:
            self.link.sendall(self.http.send(event) or b"")

    def response(self) -> h11.Response:
        while isinstance(event := self.read(), h11.InformationalResponse):
            pass
        if not isinstance(event, h11.Response):
            raise ConnectionError("it closed the connection")
        return event

    def pass_body(self, to: "_Peer") -> None:
        while isinstance(event := self.read(), h11.Data):
            to.send(event)
        to.send(h11.EndOfMessage())


def _passed_on(message: h11.Request | h11.Response, *dropped: bytes) -> Headers:
    unwanted = _HOP_BY_HOP.union(dropped)
    if b"transfer-encoding" in dict(message.headers):
        unwanted.add(b"content-length")  # with both, the next hop might see a second request
    kept = [pair for pair in message.headers.raw_items() if pair[0].lower() not in unwanted]
    return [*kept, (b"Connection", b"close")]


class Proxy:
    """Serves one command. `env` names the upstream proxy; a `password` is asked of every client."""

    def __init__(self, policy: Policy, env: Mapping[str, str], password: str = "") -> None:
        self.refused: set[str] = set()
        self._policy, self._env, self._password = policy, env, password
        self._links: set[socket.socket] = set()
        self._lock = threading.Lock()
        self._closed = False

    @contextmanager
    def serving(self, listener: socket.socket) -> Iterator[None]:
        stop, stopped = socket.socketpair()
        accepting = threading.Thread(target=self._accept, args=(listener, stopped), daemon=True)
        with listener, stop, stopped:
            accepting.start()
            try:
                yield
            finally:
                stop.close()
                accepting.join()
                with self._lock:
                    self._closed = True
                    for link in self._links:
                        with suppress(OSError):
                            link.shutdown(socket.SHUT_RDWR)

    def _accept(self, listener: socket.socket, stopped: socket.socket) -> None:
        room = threading.Semaphore(_MAX_CONNECTIONS)
        ready = select.poll()
        ready.register(listener, select.POLLIN)
        ready.register(stopped, select.POLLIN)

        def serve(link: socket.socket) -> None:
            with suppress(OSError, h11.ProtocolError), self._held(link):
                self._serve(_Peer(link, h11.SERVER))
            room.release()

        while stopped.fileno() not in dict(ready.poll()):
            if room.acquire(timeout=0.05):
                try:
                    threading.Thread(target=serve, args=[listener.accept()[0]], daemon=True).start()
                except OSError:
                    room.release()

    @contextmanager
    def _held(self, link: socket.socket) -> Iterator[socket.socket]:
        with link:
            with self._lock:
                if self._closed:
                    raise ConnectionAbortedError
                self._links.add(link)
            try:
                yield link
            finally:
                with self._lock:
                    self._links.discard(link)

    def _serve(self, client: _Peer) -> None:
        try:
            if isinstance(request := client.read(), h11.Request):
                self._answer(client, request)
            return
        except _Declined as problem:
            declined = problem
        except h11.RemoteProtocolError as problem:
            declined = _Declined(HTTPStatus.BAD_REQUEST, str(problem))
        except OSError as problem:
            # Some agents pass on only this text, whose words have to read as an outage.
            declined = _Declined(HTTPStatus.BAD_GATEWAY, f"bad gateway: {problem}")
        body = f"ralph's sandbox: {declined.reason}\n".encode()
        headers = [("Content-Length", str(len(body))), ("Content-Type", "text/plain")]
        if declined.status is HTTPStatus.PROXY_AUTHENTICATION_REQUIRED:
            headers.append(("Proxy-Authenticate", 'Basic realm="ralph"'))
        head = h11.Response(
            status_code=declined.status,
            reason=declined.status.phrase,
            headers=[*headers, ("Connection", "close")],
        )
        client.send(head, h11.Data(body), h11.EndOfMessage())

    def _answer(self, client: _Peer, request: h11.Request) -> None:
        login = dict(request.headers).get(b"proxy-authorization", b"")
        if self._password and not hmac.compare_digest(login, _basic("ralph", self._password)):
            raise _Declined(HTTPStatus.PROXY_AUTHENTICATION_REQUIRED, "this is another's proxy")
        tunnel, address = request.method == b"CONNECT", request.target.decode("latin-1")
        target = parse_host(address) if tunnel else host_of(address)
        if not (target and target.port and (tunnel or address.lower().startswith("http:"))):
            raise _Declined(HTTPStatus.BAD_REQUEST, "send CONNECT HOST:PORT or an http:// address")
        if tunnel and not isinstance(client.read(), h11.EndOfMessage):
            raise _Declined(HTTPStatus.BAD_REQUEST, "CONNECT takes no body")
        # Noted first: the command may give up and exit while the policy is still finding out.
        with ExitStack() as undecided:
            if self._note(target):
                undecided.callback(self._forget, target)
            if target.wildcard or (scope := self._policy(target)) is None:
                undecided.pop_all()
                raise _Declined(HTTPStatus.FORBIDDEN, f"refused; it takes --allow {target}")
        upstream = _upstream(self._env, target, "https" if tunnel else "http")
        with self._held(
            _dial_upstream(upstream) if upstream else self._dial(target, scope)
        ) as link:
            link.settimeout(None)
            if tunnel:
                _tunnel(client, _Peer(link, h11.CLIENT), target, upstream)
            else:
                _forward(client, _Peer(link, h11.CLIENT), request, target, upstream)

    def _note(self, target: Host) -> bool:
        if is_browser_telemetry(target):
            return False
        with self._lock:
            if self._closed or str(target) in self.refused or len(self.refused) >= _MAX_REFUSED:
                return False
            self.refused.add(str(target))
            return True

    def _forget(self, target: Host) -> None:
        with self._lock:
            if not self._closed:
                self.refused.discard(str(target))

    def _dial(self, target: Host, scope: AddressScope) -> socket.socket:
        """Resolve once and dial what was checked, so that a name can't change in between."""
        found = socket.getaddrinfo(target.name, target.port, type=socket.SOCK_STREAM)
        addresses = [str(entry[4][0]) for entry in found]
        problem = None
        for address in addresses:
            if (scope_of(address) or AddressScope.PUBLIC) <= scope:
                try:
                    return socket.create_connection((address, target.port), _DIAL_SECONDS)
                except OSError as failure:
                    problem = failure
        if problem:
            raise problem
        self._note(target)
        raise _Declined(HTTPStatus.FORBIDDEN, f"refused; {target.name} leads to a local address")


def _tunnel(client: _Peer, remote: _Peer, target: Host, upstream: SplitResult | None) -> None:
    if upstream:
        headers = [(b"Host", str(target).encode()), *_login(upstream)]
        request = h11.Request(method="CONNECT", target=str(target), headers=headers)
        remote.send(request, h11.EndOfMessage())
        if (status := remote.response().status_code) >= 300:
            raise _Declined(HTTPStatus.BAD_GATEWAY, f"the upstream proxy answered {status}")
    client.send(h11.Response(status_code=200, reason="Connected", headers=[]))
    client.link.sendall(remote.http.trailing_data[0])
    remote.link.sendall(client.http.trailing_data[0])
    splice(client.link, remote.link)


def _forward(
    client: _Peer, remote: _Peer, request: h11.Request, target: Host, upstream: SplitResult | None
) -> None:
    """One request a connection, so that each is checked."""
    parts = urlsplit(request.target.decode("latin-1"))
    host = str(Host(target.name) if target.port == WEB_PORTS["http"] else target)
    path = (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
    headers = [(b"Host", host.encode()), *_passed_on(request, b"host", b"expect")]
    remote.send(
        h11.Request(
            method=request.method,
            target=f"http://{host}{path}" if upstream else path,
            headers=headers + _login(upstream),
        )
    )
    if client.http.they_are_waiting_for_100_continue:
        client.send(h11.InformationalResponse(status_code=100, headers=[]))
    client.pass_body(remote)
    answer = remote.response()
    headers = _passed_on(answer)
    client.send(h11.Response(status_code=answer.status_code, reason=answer.reason, headers=headers))
    remote.pass_body(client)
