"""An agent's reply: its final message, its failure, and the tags that are read from it."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ralph.core.text import one_line
from ralph.core.usage import Usage

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 5, 900

FailureKind = Literal[
    "limit",  # a rate or usage limit
    "overload",  # the service is overloaded, failing or out of reach
    "login",
    "model",  # unknown model
    "context",  # context overflow
    "budget",  # the CLI stopped at the budget or turn limit that it was given
    "crash",
]
_OPENING = re.compile("<promise>", re.IGNORECASE)
_REST = re.compile(r"(.*)</promise>[\s*_`.]*", re.IGNORECASE | re.DOTALL)
_PARKING = re.compile(r"(BLOCKED|DECIDE)\s*(?::(.*))?", re.IGNORECASE | re.DOTALL | re.ASCII)
_CLAIM = re.compile(r"(?:(\S[^:]*?)\s*:\s*)?(?:DONE|COMPLETE)", re.IGNORECASE)


@dataclass(frozen=True)
class Failure:
    kind: FailureKind
    message: str  # for a person; for "login" it holds the command that fixes it
    resets_at: float | None = None  # epoch seconds

    def retry_at(self, now: float, setbacks: int) -> float:
        """When to retry after a limit or an overload that follows `setbacks` others in a row."""
        backed_off = now + min(FIRST_WAIT_SECONDS << min(setbacks, 10), LONGEST_WAIT_SECONDS)
        if self.resets_at and self.resets_at > now - FIRST_WAIT_SECONDS:
            # A spent quota can go on saying "in a second" all night.
            return max(self.resets_at + 1, backed_off if setbacks else now + 1)
        return backed_off


@dataclass(frozen=True)
class Reply:
    message: str = ""  # the final message only: never an echo, a tool's output or an error
    usage: Usage = field(default_factory=Usage)
    failure: Failure | None = None
    model: str | None = None  # the model that answered, where the CLI says


@dataclass(frozen=True)
class Promise:
    kind: Literal["claim", "blocked", "question"] | None
    text: str  # the reason or the question
    account: str  # the message without its tag


def read_promise(message: str, other_tasks: Collection[str] = ()) -> Promise:
    """Read the <promise> tag. It counts only at the end, and never for another task."""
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


class UnusableAnswer(Exception):
    def __init__(self, faults: Sequence[str]) -> None:
        self.faults = [one_line(fault, 300) for fault in faults[:30]]
        super().__init__("\n".join(f"- {fault}" for fault in self.faults))


def tagged_block(tag: str, message: str) -> str | None:
    """The text of the last block whose tag starts a line. Earlier ones may be echoes."""
    end = message.rfind(f"</{tag}>")
    openings = [
        found.end() for found in re.finditer(rf"(?m)^[ \t]*<{tag}>", message[: max(end, 0)])
    ]
    return message[openings[-1] : end].strip() if openings else None


def json_in(tag: str, block: str) -> Any:
    """Parse a block as JSON, with or without a code fence, or raise UnusableAnswer."""
    try:
        return json.loads(re.sub(r"\A```\w*|```\Z", "", block))
    except (ValueError, RecursionError) as problem:
        raise UnusableAnswer([f"The {tag} block is not valid JSON: {problem}."]) from None
