"""A pull request's review comments and failing checks, through GitHub's GraphQL API."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any
from urllib.parse import urljoin, urlsplit

from ralph.core.events import LineComment
from ralph.core.text import fenced, head, one_line, plain, tail
from ralph.errors import CannotWork, RalphError
from ralph.system.http_client import client_for, is_loopback
from ralph.trackers import client
from ralph.trackers.github import PUBLIC_API, GitHubClient, api_url
from ralph.trackers.issues import body_of

_IN_PULL_REQUEST = """
query($owner: String!, $name: String!, $number: Int!, $after: String) {
  repository(owner: $owner, name: $name) { pullRequest(number: $number) { %s } }
}"""
THREADS = _IN_PULL_REQUEST % (
    """reviewThreads(first: 50, after: $after) { pageInfo { hasNextPage endCursor } nodes {
      id isResolved path diffSide originalLine originalStartLine
      comments(last: 100) { nodes {
        id body state isMinimized viewerDidAuthor diffHunk originalCommit { oid }
        author { __typename login } pullRequestReview { authorCanPushToRepository }
      } }
    } }"""
)
REVIEWS = _IN_PULL_REQUEST % (
    """id comments(last: 100) { nodes { body viewerDidAuthor } }
    latestOpinionatedReviews(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes {
      id body state isMinimized authorCanPushToRepository author { __typename login }
    } }"""
)
CHECKS = _IN_PULL_REQUEST % (
    """commits(last: 1) { nodes { commit { oid statusCheckRollup {
      contexts(first: 100, after: $after) { pageInfo { hasNextPage endCursor } nodes {
        ... on CheckRun { name conclusion databaseId title summary checkSuite { app { slug } } }
        ... on StatusContext { context state description }
      } }
    } } } }"""
)
REPLY = """
mutation($to: ID!, $body: String!) {
  addPullRequestReviewThreadReply(input: {pullRequestReviewThreadId: $to, body: $body}) {
    comment { id }
  }
}"""
COMMENT = """
mutation($to: ID!, $body: String!) {
  addComment(input: {subjectId: $to, body: $body}) { subject { id } }
}"""

_ANSWER = re.compile(r"\ADone in [0-9a-f]+\.\s+<!-- ralph answers (\S+) -->")
_FAILED = ("FAILURE", "TIMED_OUT", "STARTUP_FAILURE", "ERROR")
_TEXT_BYTES, _LOG_BYTES, _KEPT_BYTES = 10_000, 2500, 500_000


@dataclass(frozen=True)
class PullRequestComment:
    """A comment by someone with write access, in a thread or as a review that requests changes."""

    id: str
    author: str
    text: str
    reply_to: str  # the thread, or else the pull request
    answered: bool
    place: LineComment | None = None  # of its thread
    resolved: bool = False


@dataclass(frozen=True)
class FailingCheck:
    commit: str
    name: str
    said: str
    job: int | None  # on GitHub Actions

    @property
    def id(self) -> str:
        """The same for each rerun on one commit."""
        return f"check:{self.commit}:{self.name}"


class PullRequestApi:
    def __init__(self, url: str) -> None:
        found = re.fullmatch(r"https?://([^/]+)/([\w.-]+)/([\w.-]+)/pull/(\d+)", url, re.ASCII)
        if not found:
            raise CannotWork(f"gh gave {one_line(url)!r}, which is no pull request's address.")
        host, owner, name, number = found.groups()
        if host != "github.com" and api_url() == PUBLIC_API:
            raise CannotWork(
                f"The pull request is on {host}. Set GITHUB_API_URL to the address of its API, "
                f"such as https://{host}/api/v3."
            )
        self._github = GitHubClient(f"{owner}/{name}", "pull requests")
        self.api = self._github.api
        self._where = {"owner": owner, "name": name, "number": int(number)}

    def close(self) -> None:
        self.api.close()

    def comments(self) -> list[PullRequestComment]:
        with self.api.reading():
            threads = self._nodes(THREADS, lambda found: found["reviewThreads"])
            listed = [comment for _, thread in threads for comment in _in_thread(thread)]
            for found, review in self._nodes(REVIEWS, lambda it: it["latestOpinionatedReviews"]):
                if review["state"] == "CHANGES_REQUESTED" and (text := _text(review, review)):
                    done = review["id"] in _answered(found["comments"]["nodes"])
                    listed.append(
                        PullRequestComment(review["id"], _by(review), text, found["id"], done)
                    )
        return listed

    def failing_checks(self) -> list[FailingCheck]:
        def head_of(found: Any) -> Any:
            return found["commits"]["nodes"][0]["commit"]

        def contexts(found: Any) -> Any:
            return (head_of(found)["statusCheckRollup"] or {}).get("contexts")

        with self.api.reading():
            return [
                _failing(head_of(found)["oid"], check)
                for found, check in self._nodes(CHECKS, contexts)
                if check.get("conclusion", check.get("state")) in _FAILED
            ]

    def describe(self, check: FailingCheck) -> str:
        """What an agent is told of a failing check, with the end of its log if there is one."""
        log = self._log(check.job) if check.job else ""
        said = "\n\n".join(filter(None, [head(check.said, 1000), log]))
        fails = f'The check "{check.name}" fails on {check.commit[:8]}. Fix the cause.'
        return f"{fails}\n{fenced(said)}" if said else f"{fails} Its log couldn't be read."

    def answer(self, comment: PullRequestComment, commit: str) -> None:
        """Reply with the commit alone. The reply quotes nobody, since it may be public."""
        body = f"Done in {commit}.\n\n<!-- ralph answers {comment.id} -->"
        with self.api.reading(), self._github.writing():
            self._ask(REPLY if comment.place else COMMENT, {"to": comment.reply_to, "body": body})

    def _nodes(self, query: str, connection: Callable[[Any], Any]) -> Iterator[tuple[Any, Any]]:
        """Yield each node of a list in the pull request, beside the pull request's own fields."""
        after = None
        for _ in range(client.MAX_PAGES):
            found = self._ask(query, {**self._where, "after": after})["repository"]["pullRequest"]
            if not (page := connection(found)):
                return
            yield from ((found, node) for node in page["nodes"] if node)
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]
        raise self.api.too_many()

    def _ask(self, query: str, variables: dict[str, Any]) -> Any:
        url = f"{self.api.url.removesuffix('/v3')}/graphql"
        reply = self._github.call("POST", url, {"query": query, "variables": variables}).json()
        if errors := reply.get("errors"):
            raise client.TrackerError(
                f"GitHub answered: {self.api.quoted(errors[0]['message']).rstrip('.')}. "
                "The token has to read checks, and read and write pull requests."
            )
        return reply["data"]

    def _log(self, job: int) -> str:
        """GitHub points to a signed address in its storage, which doesn't get the token."""
        import httpx

        url, kept = f"{self._github.repository}/actions/jobs/{job}/logs", b""
        try:
            url = urljoin(url, self.api.request("GET", url, follow=False).headers["location"])
            local = is_loopback(self.api.url)
            if is_loopback(url) != local or not (local or urlsplit(url).scheme == "https"):
                return ""
            with client_for(url, 30) as storage, storage.stream("GET", url) as reply:
                for chunk in reply.raise_for_status().iter_bytes():
                    kept = (kept + chunk)[-_KEPT_BYTES:]
        except (RalphError, KeyError, ValueError, httpx.HTTPError, httpx.InvalidURL):
            return ""
        return end_of_log(kept.decode("utf-8-sig", "replace"))


def end_of_log(log: str) -> str:
    """An Actions log up to its last error, which the job's clean-up follows, with no times."""
    lines = re.sub(r"(?m)^\d{4}-\d\d-\d\dT[\d:.]+Z ", "", plain(log)).strip().split("\n")
    errors = [number for number, line in enumerate(lines, 1) if line.startswith("##[error]")]
    return tail("\n".join(lines[: errors[-1]] if errors else lines), _LOG_BYTES)


def _in_thread(thread: Any) -> Iterator[PullRequestComment]:
    comments = list(filter(None, thread["comments"]["nodes"]))
    answered = _answered(comments)
    for comment in comments:
        if comment["state"] == "SUBMITTED" and (
            text := _text(comment, comment["pullRequestReview"])
        ):
            id, place = comment["id"], _place(thread, comments[0])
            yield PullRequestComment(
                id, _by(comment), text, thread["id"], id in answered, place, thread["isResolved"]
            )


def _text(comment: Any, review: Any) -> str:
    """What a person with write access wrote, as far as GitHub shows it. Empty for anyone else."""
    is_person = (comment["author"] or {}).get("__typename") != "Bot"
    trusted = is_person and review and review["authorCanPushToRepository"] is True
    if not trusted or comment["isMinimized"] or _ANSWER.match(comment["body"]):
        return ""
    return head(body_of(comment["body"]), _TEXT_BYTES)


def _by(comment: Any) -> str:
    return one_line((comment["author"] or {}).get("login", "ghost"), 60)


def _answered(comments: Any) -> set[str]:
    own = (_ANSWER.match(one["body"]) for one in comments if one and one["viewerDidAuthor"])
    return {found[1] for found in own if found}


def _place(thread: Any, first: Any) -> LineComment:
    """The lines as they were when the thread began. Removed ones have no number in the branch."""
    last = thread["originalLine"] and int(thread["originalLine"])
    line = int(thread["originalStartLine"] or last or 0)
    hunk = plain(first["diffHunk"]).split("\n")[1:]  # it ends with the last of those lines
    code = tail("\n".join(hunk[-max(last - line + 1, 3) :]), 1500) if last else ""
    commit = (first["originalCommit"] or {}).get("oid", "")
    if not (last and thread["diffSide"] == "RIGHT" and re.fullmatch("[0-9a-f]{40,64}", commit)):
        return LineComment(plain(thread["path"]), "", code=code)
    return LineComment(plain(thread["path"]), "", line, last, commit, code)


def _failing(commit: str, check: Any) -> FailingCheck:
    app = (check.get("checkSuite") or {}).get("app") or {}
    said = "\n".join(filter(None, map(check.get, ("title", "summary", "description"))))
    job = int(check["databaseId"] or 0) if app.get("slug") == "github-actions" else None
    return FailingCheck(commit, one_line(check.get("name") or check["context"]), body_of(said), job)
