"""Linear, through its GraphQL API."""

import re
import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from ralph.errors import CannotWork
from ralph.trackers import client
from ralph.trackers.address import Address
from ralph.trackers.issues import Issue, body_of, title_of

_FINISHED = ["completed", "canceled", "duplicate"]  # types of state
_PAGE = "pageInfo { hasNextPage endCursor }"
_RELATIONS = "nodes { type issue { identifier state { type } } } " + _PAGE
# The sizes multiply into a query's complexity, which Linear limits too.
_ISSUES = f"""query Issues($filter: IssueFilter, $after: String) {{
  issues(filter: $filter, first: 50, after: $after) {{
    nodes {{
      identifier title description priority createdAt updatedAt
      inverseRelations(first: 5) {{ {_RELATIONS} }}
    }}
    {_PAGE}
  }}
}}"""
_BLOCKERS = f"""query Blockers($id: String!, $after: String) {{
  issue(id: $id) {{ inverseRelations(first: 50, after: $after) {{ {_RELATIONS} }} }}
}}"""
_HISTORY = f"""query History($id: String!, $after: String) {{
  issue(id: $id) {{
    history(first: 50, after: $after) {{
      nodes {{ createdAt fromState {{ type }} toState {{ type }} }} {_PAGE}
    }}
  }}
}}"""
_COMMENTS = """query Comments($id: String!, $filter: CommentFilter) {
  issue(id: $id) { comments(filter: $filter, first: 1) { nodes { id } } }
}"""
_TEAMS = "query Teams($filter: TeamFilter) { teams(filter: $filter, first: 1) { nodes { id } } }"
_LABELS = """query Labels($filter: IssueLabelFilter) {
  issueLabels(filter: $filter, first: 1) { nodes { id } }
}"""
_COMMENT = """mutation Comment($input: CommentCreateInput!) {
  commentCreate(input: $input) { success }
}"""


class Linear:
    variables: tuple[str, ...] = ("LINEAR_API_KEY",)
    poll_seconds = 60.0  # it has no conditional requests

    def __init__(self, address: Address) -> None:
        url = client.url_in("LINEAR_API_URL", "https://api.linear.app/graphql")
        if not (key := client.token_in(self.variables)):
            raise CannotWork(f"There is no key for {address}. Set LINEAR_API_KEY to an API key.")
        # A personal key goes as it is, and an OAuth token has "Bearer " before it.
        self.api = client.Api("Linear", url, key.removeprefix("Bearer "), {"Authorization": key})
        self._address = address

    def issues(self) -> list[Issue]:
        wanted: list[object] = [
            {"team": {"key": {"eq": self._address.place}}},
            {"state": {"type": {"nin": _FINISHED}}},
        ]
        for key, value in self._address.filters:
            named = {"email" if key == "assignee" else "name": {"eqIgnoreCase": value}}
            wanted.append({"labels": {"some": named}} if key == "label" else {key: named})
        with self.api.reading():
            nodes = self._nodes(_ISSUES, ["issues"], filter={"and": wanted})
            found = {issue.id: issue for issue in map(self._issue, nodes)}
        return sorted(found.values(), key=lambda issue: issue.created)

    def check_names(self) -> None:
        team = self._address.place
        with self.api.reading():
            if not self._call(_TEAMS, filter={"key": {"eq": team}})["teams"]["nodes"]:
                raise client.NotOnTracker(
                    f"Linear has no team {team}. Give the key that its issues start with."
                )
            for label in self._address.values("label"):
                named = {"name": {"eqIgnoreCase": label}}
                if not self._call(_LABELS, filter=named)["issueLabels"]["nodes"]:
                    raise client.NotOnTracker(f"Linear has no label {label!r}. Make it there.")

    def reopened(self, issue: Issue) -> float:
        with self.api.reading():
            times = [
                client.parse_timestamp(node["createdAt"])
                for node in self._nodes(_HISTORY, ["issue", "history"], id=issue.id)
                if node["fromState"] and node["fromState"]["type"] in _FINISHED
                if node["toState"] and node["toState"]["type"] not in _FINISHED
            ]
        return max(times, default=0.0)

    def has_comment(self, issue: Issue, text: str) -> bool:
        with self.api.reading():
            found = self._call(_COMMENTS, id=issue.id, filter={"body": {"contains": text}})
            return bool(found["issue"]["comments"]["nodes"])

    def comment(self, issue: Issue, text: str) -> None:
        with self.api.reading():
            made = self._call(_COMMENT, input={"issueId": issue.id, "body": text})
            if not made["commentCreate"]["success"]:
                raise client.TrackerError("Linear didn't take the comment.")

    def _issue(self, node: dict[str, Any]) -> Issue:
        id, relations = node["identifier"], node["inverseRelations"]["nodes"]
        if not re.fullmatch(r"[A-Za-z0-9]+-[0-9]+", id):
            raise ValueError
        if node["inverseRelations"]["pageInfo"]["hasNextPage"]:
            relations = self._nodes(_BLOCKERS, ["issue", "inverseRelations"], id=id)
        return Issue(
            id=id,
            title=title_of(node["title"]),
            body=body_of(node["description"]),
            closes=id,
            created=client.parse_timestamp(node["createdAt"]),
            updated=client.parse_timestamp(node["updatedAt"]),
            priority=float(node["priority"]) or None,  # 1 is urgent, 4 low, and 0 none
            blockers=tuple(
                str(one["issue"]["identifier"])
                for one in relations
                if one["type"] == "blocks" and one["issue"]["state"]["type"] not in _FINISHED
            ),
        )

    def _nodes(self, query: str, path: list[str], **variables: object) -> Iterator[Any]:
        after = None
        for _ in range(client.MAX_PAGES):
            page = self._call(query, **variables, after=after)
            for name in path:
                page = page[name]
            yield from page["nodes"]
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]
        raise self.api.too_many()

    def _call(self, query: str, **variables: object) -> Any:
        reply = self.api.request("POST", self.api.url, {"query": query, "variables": variables})
        for budget in ("requests", "complexity", "endpoint-requests"):
            if client.number_in(reply.headers, f"x-ratelimit-{budget}-remaining") == 0:
                reset = client.number_in(reply.headers, f"x-ratelimit-{budget}-reset") or 0
                self.api.hold(reset / 1000)
        errors: list[Any] = []
        with suppress(ValueError, AttributeError):
            errors = reply.json().get("errors") or []
        # An error may come with status 200 and part of the data, and a rate limit with 400.
        codes = {
            str((error.get("extensions") or {}).get(key)).upper().replace(" ", "_")
            for error in errors
            for key in ("code", "type")  # its docs name the one, and its SDK reads the other
        }
        if "RATELIMITED" in codes or reply.status_code == 429:
            self.api.hold(time.time() + (client.number_in(reply.headers, "retry-after") or 60))
            raise self.api.limited()
        if reply.is_success and not errors:
            return reply.json()["data"]
        said = self.api.quoted(errors[0]["message"]) if errors else f"status {reply.status_code}"
        if said.startswith("Entity not found"):
            raise client.NotOnTracker(f"Linear answered: {said.rstrip('.')}.")
        refused = "AUTHENTICATION_ERROR" in codes or reply.status_code == 401
        fix = " Set LINEAR_API_KEY to a valid key." if refused else ""
        raise client.TrackerError(f"Linear answered: {said.rstrip('.')}.{fix}")
