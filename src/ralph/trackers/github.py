"""GitHub's client, and its issues through the REST API."""

import re
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import quote, urlencode, urljoin, urlsplit

from ralph.errors import CannotWork
from ralph.trackers import client
from ralph.trackers.address import Address
from ralph.trackers.issues import Issue, body_of, title_of

if TYPE_CHECKING:
    import httpx

PUBLIC_API = "https://api.github.com"
_USUAL = ("GH_TOKEN", "GITHUB_TOKEN")
_ENTERPRISE = ("GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN")
_PAGE = 100
WRITE_SECONDS = 1.0  # GitHub asks for this much between writes


def api_url() -> str:
    return client.url_in("GITHUB_API_URL", PUBLIC_API)


class GitHubClient:
    """One repository's token, rate limits and errors. `what` is the part of it that is used."""

    variables: tuple[str, ...] = (*_USUAL, *_ENTERPRISE)
    poll_seconds = 30.0

    def __init__(self, place: str, what: str) -> None:
        url = api_url()
        host = urlsplit(url).netloc.removeprefix("api.")
        variables = _USUAL if url == PUBLIC_API else (*_ENTERPRISE, *_USUAL)
        token = client.token_in(variables) or _login(host)
        if not token:
            raise CannotWork(
                f"There is no token for github:{place}. Set GH_TOKEN to one that may read and "
                f"write its {what}, or run `gh auth login`."
            )
        headers = {
            "Authorization": f"Bearer {token}",
            "Accept": "application/vnd.github+json",
            "X-GitHub-Api-Version": "2022-11-28",
        }
        self.api = client.Api("GitHub", url, token, headers)
        self._place, self._what = place, what
        self.repository = f"{url}/repos/{place}"
        self._wrote_at = 0.0
        self._refusals = 0

    @contextmanager
    def writing(self) -> Iterator[None]:
        time.sleep(max(self._wrote_at + WRITE_SECONDS - time.monotonic(), 0))
        try:
            yield
        finally:
            self._wrote_at = time.monotonic()

    def call(
        self, method: str, url: str, body: object = None, headers: dict[str, str] | None = None
    ) -> "httpx.Response":
        reply = self.api.request(method, url, body, headers)
        status, said = reply.status_code, self.api.quoted(reply.reason_phrase)
        spent = client.number_in(reply.headers, "x-ratelimit-remaining") == 0
        if spent:
            self.api.hold(client.number_in(reply.headers, "x-ratelimit-reset") or time.time() + 60)
        if interval := client.number_in(reply.headers, "x-poll-interval"):
            self.poll_seconds = max(self.poll_seconds, interval)
        if reply.is_success or status == 304:
            self._refusals = 0
            return reply
        with suppress(ValueError, LookupError, TypeError):
            said = self.api.quoted(reply.json()["message"])
        after = client.number_in(reply.headers, "retry-after")
        if status == 429 or (status == 403 and (spent or after or "rate limit" in said)):
            if after or not spent:
                self.api.hold(time.time() + (after or 60 * 2 ** min(self._refusals, 6)))
            self._refusals += 1
            raise self.api.limited()
        if status in (404, 410):
            raise client.NotOnTracker(
                f"GitHub can't show the {self._what} of {self._place}: {said.rstrip('.')}. "
                "Check the name, and that the token may read them."
            )
        fix = {
            401: " Set GH_TOKEN to a valid token.",
            403: f" The token needs to read and write {self._what}.",
            422: " Check the filters.",
        }.get(status, "")
        raise client.TrackerError(f"GitHub answered {status}: {said.rstrip('.')}.{fix}")


class GitHub(GitHubClient):
    def __init__(self, address: Address) -> None:
        super().__init__(address.place, "issues")
        self._address = address
        self._pages: dict[str, tuple[str, list[Any], str | None]] = {}  # tag, rows, next page

    def issues(self) -> list[Issue]:
        query = {key: value for key, value in self._address.filters if key != "label"}
        if labels := self._address.values("label"):
            query["labels"] = ",".join(labels)
        with self.api.reading():
            rows = self._rows("issues", **query, state="open", sort="created", direction="asc")
            # This list has pull requests too, and a row may slip from one page to the next.
            found = {int(row["number"]): row for row in rows if "pull_request" not in row}
            return [self._issue(number, row) for number, row in found.items()]

    def check_names(self) -> None:
        for label in self._address.values("label"):
            try:
                with self.api.reading():
                    self.call("GET", f"{self.repository}/labels/{quote(label, safe='')}")
            except client.NotOnTracker:
                raise client.NotOnTracker(
                    f"{self._address} has no label {label!r}. Make it there."
                ) from None

    def reopened(self, issue: Issue) -> float:
        with self.api.reading():
            rows = self._rows(f"issues/{issue.id}/events")
            times = [row["created_at"] for row in rows if row["event"] == "reopened"]
            return max(map(client.parse_timestamp, times), default=0.0)

    def has_comment(self, issue: Issue, text: str) -> bool:
        with self.api.reading():
            rows = self._rows(f"issues/{issue.id}/comments")
            return any(text in (row.get("body") or "") for row in rows)

    def comment(self, issue: Issue, text: str) -> None:
        with self.api.reading(), self.writing():
            self.call("POST", f"{self.repository}/issues/{issue.id}/comments", {"body": text})

    def _issue(self, number: int, row: dict[str, Any]) -> Issue:
        blocked = (row.get("issue_dependencies_summary") or {}).get("blocked_by")
        blockers = self._rows(f"issues/{number}/dependencies/blocked_by") if blocked else iter(())
        return Issue(
            id=str(number),
            title=title_of(row["title"]),
            body=body_of(row.get("body")),
            closes=f"{self._address.place}#{number}",
            created=client.parse_timestamp(row["created_at"]),
            updated=client.parse_timestamp(row["updated_at"]),
            blockers=tuple(self._name(one, row) for one in blockers if one["state"] == "open"),
        )

    def _name(self, blocker: dict[str, Any], beside: dict[str, Any]) -> str:
        home = blocker["repository_url"]  # under its newest name, which may not be the address's
        same = home == beside["repository_url"]
        place = self._address.place if same else home.rpartition("/repos/")[2]
        return f"{place}#{blocker['number']}"

    def _rows(self, path: str, **query: str) -> Iterator[Any]:
        """Yield every row of a list. Unchanged pages come as 304, which the rate limit ignores."""
        url = f"{self.repository}/{path}?{urlencode({**query, 'per_page': _PAGE})}"
        for _ in range(client.MAX_PAGES):
            tag, rows, onward = self._pages.get(url, ("", [], None))
            if len(rows) >= _PAGE and not onward:
                tag = ""  # a full last page stays the same when another starts behind it
            reply = self.call("GET", url, headers={"If-None-Match": tag} if tag else None)
            if reply.status_code != 304:
                rows, onward = reply.json(), reply.links.get("next", {}).get("url")
                if not isinstance(rows, list):
                    raise TypeError
                self._pages[url] = reply.headers.get("etag", ""), rows, onward
            yield from rows
            if not onward:
                return
            url = urljoin(url, onward)
        raise self.api.too_many()


def _login(host: str) -> str | None:
    try:
        done = subprocess.run(
            ["gh", "auth", "token", f"--hostname={host}"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
        )
    except (OSError, subprocess.TimeoutExpired):
        return None
    token = done.stdout.strip()
    return token.decode() if not done.returncode and re.fullmatch(rb"[!-~]+", token) else None
