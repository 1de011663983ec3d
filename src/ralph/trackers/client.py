"""What every tracker can do, and the one way that its API is called."""

import math
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from typing import TYPE_CHECKING, Protocol
from urllib.parse import urljoin, urlsplit

from ralph.core.text import one_line
from ralph.errors import BadInput, CannotWork
from ralph.system.http_client import client_for, is_loopback
from ralph.system.secrets import whole_environment
from ralph.trackers.issues import Issue

if TYPE_CHECKING:
    import httpx

MAX_PAGES = 100
_SECONDS = 15.0
_MAX_REDIRECTS = 3


class TrackerError(CannotWork):
    """The tracker didn't do what was asked. Asking later may help."""


class NotOnTracker(BadInput):
    """The tracker has no such thing, or hides it from this token."""


class Tracker(Protocol):
    api: "Api"
    poll_seconds: float

    def issues(self) -> list[Issue]:
        """List the open issues that match the filters, oldest first."""

    def check_names(self) -> None:
        """Raise NotOnTracker for a name in the address that the tracker doesn't know."""

    def reopened(self, issue: Issue) -> float:
        """When it was last reopened; 0 if never."""

    def has_comment(self, issue: Issue, text: str) -> bool: ...

    def comment(self, issue: Issue, text: str) -> None: ...


def url_in(variable: str, default: str) -> str:
    """Read an API's URL from the environment. No repository's file may say where a token goes."""
    url = whole_environment().get(variable, "").strip().rstrip("/") or default
    try:
        scheme, host, _ = _origin(url)
    except ValueError:
        scheme = host = ""
    if not host or "@" in url or not (scheme == "https" or (scheme == "http" and is_loopback(url))):
        raise BadInput(f"{variable} should be an https:// address with no login in it.")
    return url


def token_in(variables: tuple[str, ...]) -> str | None:
    environment = whole_environment()
    for name in variables:
        if token := environment.get(name, "").strip():
            if not re.fullmatch(r"(Bearer )?[!-~]+", token):
                raise CannotWork(f"{name} holds something other than a token. Set it again.")
            return token
    return None


def _origin(url: str) -> tuple[str, str, int]:
    parts = urlsplit(url)
    return parts.scheme, parts.hostname or "", parts.port or (80 if parts.scheme == "http" else 443)


def parse_timestamp(text: str) -> float:
    return datetime.fromisoformat(text).timestamp()


def number_in(headers: Mapping[str, str], name: str) -> float | None:
    text = headers.get(name, "")
    return float(text) if re.fullmatch("[0-9]{1,15}", text) else None


class Api:
    """Sends the token to one origin only, and nothing at all while a rate limit lasts."""

    def __init__(self, name: str, url: str, token: str, headers: Mapping[str, str]) -> None:
        self.name, self.url, self.token = name, url, token
        self.limited_until = 0.0
        self._headers = headers
        self._client = client_for(url, _SECONDS)

    def close(self) -> None:
        self._client.close()

    def request(
        self,
        method: str,
        url: str,
        body: object = None,
        headers: Mapping[str, str] | None = None,
        follow: bool = True,
    ) -> "httpx.Response":
        import httpx

        if time.time() < self.limited_until:
            raise self.limited()
        for _ in range(_MAX_REDIRECTS + 1):
            if _origin(url) != _origin(self.url):
                raise TrackerError(
                    f"{self.name} pointed to another host, which doesn't get the token."
                )
            try:
                reply = self._client.request(
                    method, url, json=body, headers={**self._headers, **(headers or {})}
                )
            except (httpx.HTTPError, httpx.InvalidURL) as problem:
                said = self.quoted(str(problem) or type(problem).__name__).rstrip(".")
                raise TrackerError(f"{self.name} can't be reached at {self.url}: {said}.") from None
            if not (follow and reply.has_redirect_location):
                return reply
            url = urljoin(url, reply.headers["location"])
        raise TrackerError(f"{self.name} keeps redirecting.")

    def hold(self, until: float) -> None:
        self.limited_until = max(self.limited_until, until)

    def limited(self) -> TrackerError:
        minutes = max(math.ceil((self.limited_until - time.time()) / 60), 1)
        return TrackerError(f"{self.name}'s rate limit is reached, and lifts within {minutes} min.")

    def quoted(self, text: object) -> str:
        return one_line(str(text).replace(self.token, "…"), 300)

    def too_many(self) -> TrackerError:
        return TrackerError(
            f"{self.name}'s list goes on past {MAX_PAGES} pages. Narrow the filter."
        )

    @contextmanager
    def reading(self) -> Iterator[None]:
        """Turn a reply of the wrong shape, such as a proxy's login page, into a TrackerError."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            raise TrackerError(
                f"The answer from {self.url} isn't that of {self.name}'s API."
            ) from None
