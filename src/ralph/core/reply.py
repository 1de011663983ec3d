"""What a call of an agent returns: its final message and tags, its usage, and its failure."""

import json
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ralph.core.text import one_line

FIRST_WAIT_SECONDS, LONGEST_WAIT_SECONDS = 5, 900
QUESTION_BYTES = 8000

FailureKind = Literal[
    "limit",  # a rate or usage limit
    "overload",  # the service is overloaded, failing or out of reach
    "unreachable",  # the sandbox refuses its host, or its certificate isn't trusted
    "login",
    "model",  # unknown model
    "context",  # context overflow
    "budget",  # the CLI stopped at the budget or turn limit that it was given
    "denied",  # every tool call was refused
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
    resets_at: float | None = None  # epoch seconds; for a login, when it is worth one more try

    def retry_at(self, now: float, setbacks: int) -> float:
        """When to retry after a limit or an overload that follows `setbacks` others in a row."""
        backed_off = now + min(FIRST_WAIT_SECONDS << min(setbacks, 10), LONGEST_WAIT_SECONDS)
        if self.resets_at and self.resets_at > now - FIRST_WAIT_SECONDS:
            # A spent quota can go on saying "in a second" all night.
            return max(self.resets_at + 1, backed_off if setbacks else now + 1)
        return backed_off


@dataclass(frozen=True, slots=True)
class Usage:
    tokens: int | None = None  # input, cached input and output together
    cost_usd: float | None = None

    def plus(self, other: "Usage | None") -> "Usage":
        """Add two usages. A figure is unknown only if it is unknown in both."""
        both = (self, other or Usage())
        tokens = [usage.tokens for usage in both if usage.tokens is not None]
        costs = [usage.cost_usd for usage in both if usage.cost_usd is not None]
        return Usage(sum(tokens) if tokens else None, round(sum(costs, 0.0), 9) if costs else None)

    def minus(self, other: "Usage") -> "Usage":
        """Subtract for an estimate, counting an unknown figure as zero."""
        tokens = (self.tokens or 0) - (other.tokens or 0)
        return Usage(tokens, (self.cost_usd or 0) - (other.cost_usd or 0))

    def at_least(self, other: "Usage") -> "Usage":
        tokens = max(self.tokens or 0, other.tokens or 0)
        return Usage(tokens, max(self.cost_usd or 0, other.cost_usd or 0))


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
        text = (parking[2] or "").strip() or account[-2000:] or "no reason given"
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


@dataclass(frozen=True, slots=True)
class Spend:
    """A sum of usages that remembers how many of them had no figure."""

    known_tokens: int = 0
    known_cost_usd: float = 0.0
    uncounted: int = 0
    unpriced: int = 0

    def plus(self, usage: Usage, times: int = 1) -> "Spend":
        return Spend(
            self.known_tokens + times * (usage.tokens or 0),
            round(self.known_cost_usd + times * (usage.cost_usd or 0), 9),
            self.uncounted + times * (usage.tokens is None),
            self.unpriced + times * (usage.cost_usd is None),
        )

    @property
    def tokens(self) -> int | None:
        return None if self.uncounted and not self.known_tokens else self.known_tokens

    @property
    def cost_usd(self) -> float | None:
        return None if self.unpriced and not self.known_cost_usd else self.known_cost_usd

    @property
    def usage(self) -> Usage:
        return Usage(self.tokens, self.cost_usd)
