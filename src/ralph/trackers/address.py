"""Parses a tracker's address, such as `github:OWNER/REPO?label=ralph`."""

import re
from dataclasses import dataclass
from urllib.parse import unquote

from ralph.core.tasks import Plan
from ralph.core.text import one_line
from ralph.errors import BadInput

# How each tracker's place is written, an example of one, and its filters.
_TRACKERS = {
    "github": (
        r"[A-Za-z0-9][\w-]*/(?!\.\.?$)[\w.-]+",
        "OWNER/REPO",
        ("label", "milestone", "assignee", "creator"),
    ),
    "linear": (r"[A-Za-z0-9]+", "TEAM", ("label", "project", "state", "assignee")),
}


@dataclass(frozen=True)
class Address:
    tracker: str
    place: str  # a repository or a team
    filters: tuple[tuple[str, str], ...]

    def values(self, name: str) -> list[str]:
        return [value for key, value in self.filters if key == name]

    def __str__(self) -> str:
        return f"{self.tracker}:{self.place}"


def is_address(tasks: object) -> bool:
    tracker, colon, _ = str(tasks).strip().partition(":")
    return bool(colon) and tracker.lower() in _TRACKERS


def is_tracked(plan: Plan) -> bool:
    return plan.format in _TRACKERS


def parse_address(text: str) -> Address:
    tracker, _, rest = text.strip().partition(":")
    tracker = tracker.lower()
    pattern, example, known = _TRACKERS[tracker]
    place, _, query = rest.partition("?")
    form = f"'{tracker}:{example}?label=ralph'"
    if not re.fullmatch(pattern, place, re.ASCII):
        raise BadInput(f"write the tracker's address like {form}")
    filters: list[tuple[str, str]] = []
    for part in filter(None, query.split("&")):
        key, _, value = part.partition("=")
        key = key.strip().lower().removesuffix("s")
        if key not in known:
            raise BadInput(f"{one_line(part, 40)!r} is no filter; there are {', '.join(known)}")
        if key != "label" and key in dict(filters):
            raise BadInput(f"give the filter {key} once")
        for item in value.split(",") if key == "label" else [value]:
            item = unquote(item).strip()
            if item == "*" or not item or (key != "label" and item.lower() == "none"):
                raise BadInput(f"the filter {key} needs a name, or it would match anyone's issues")
            if (tracker, key) == ("github", "milestone") and not re.fullmatch("[0-9]+", item):
                raise BadInput("give the milestone's number, which its page's address ends with")
            filters.append((key, item))
    if not filters:
        raise BadInput(f"anyone may have written an issue, so a filter is required, as in {form}")
    return Address(tracker, place.upper() if tracker == "linear" else place, tuple(filters))
