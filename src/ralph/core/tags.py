"""The tag with which an agent may end its final message."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from ralph.core.text import one_line

_OPENING = re.compile("<promise>", re.IGNORECASE)
_REST = re.compile(r"(.*)</promise>[\s*_`.]*", re.IGNORECASE | re.DOTALL)
_PARKING = re.compile(r"(BLOCKED|DECIDE)\s*(?::(.*))?", re.IGNORECASE | re.DOTALL | re.ASCII)
_CLAIM = re.compile(r"(?:(\S[^:]*?)\s*:\s*)?(?:DONE|COMPLETE)", re.IGNORECASE)


@dataclass(frozen=True)
class Promise:
    kind: Literal["claim", "blocked", "question"] | None
    text: str  # the reason or the question
    account: str  # the message without its tag


def read_promise(message: str, other_tasks: Collection[str] = ()) -> Promise:
    """A tag counts only as the last thing said, and never as a claim on another task."""
    none = Promise(None, "", message.strip())
    openings = list(_OPENING.finditer(message))
    rest = _REST.fullmatch(message, openings[-1].end()) if openings else None
    if not rest:
        return none
    said, account = rest[1].strip(), message[: openings[-1].start()].strip().rstrip("*_`")
    if parking := _PARKING.fullmatch(said):
        text = (parking[2] or "").strip() or account[-500:] or "no reason given"
        return Promise("blocked" if parking[1].upper() == "BLOCKED" else "question", text, account)
    if (claim := _CLAIM.fullmatch(said)) and claim[1] not in other_tasks:
        return Promise("claim", "", account)
    return none


class Faulty(Exception):
    def __init__(self, faults: Sequence[str]) -> None:
        self.faults = [one_line(fault, 300) for fault in faults[:30]]
        super().__init__("\n".join(f"- {fault}" for fault in self.faults))


def tagged(tag: str, message: str) -> str | None:
    """The last block whose tag starts a line: before it, an agent may echo or think aloud."""
    end = message.rfind(f"</{tag}>")
    openings = [
        found.end() for found in re.finditer(rf"(?m)^[ \t]*<{tag}>", message[: max(end, 0)])
    ]
    return message[openings[-1] : end].strip() if openings else None


def json_in(tag: str, block: str) -> Any:
    """The block may be fenced as code. Raises Faulty."""
    try:
        return json.loads(re.sub(r"\A```\w*|```\Z", "", block))
    except (ValueError, RecursionError) as problem:
        raise Faulty([f"The {tag} block is not valid JSON: {problem}."]) from None
