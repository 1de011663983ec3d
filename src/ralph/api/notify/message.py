"""What a notice says, and how the places that it goes to are written."""

import json
import threading
from dataclasses import asdict, dataclass
from typing import Literal, Protocol

from ralph.core.events import Outcome

Occasion = Literal["ended", "round", "question", "approval", "blocked"]
SECONDS = 30.0  # for one notice


@dataclass(frozen=True)
class Message:
    """A command and a webhook get these fields as JSON, so they only grow."""

    event: Occasion
    title: str
    message: str
    loop: str
    repository: str
    branch: str
    outcome: Outcome | None = None
    task: str | None = None
    next: str | None = None  # the command that deals with it

    @property
    def body(self) -> str:
        return f"{self.message}\nNext: {self.next}" if self.next else self.message


def may_hold_secret(text: str) -> bool:
    return "://" in text


class Undelivered(Exception):
    """Says why, and never holds an address."""


class Destination(Protocol):
    def check(self) -> None:
        """Raise Undelivered if it is plain, without sending, that nothing would arrive."""

    def send(self, message: Message, given_up: threading.Event) -> None: ...


def as_json(message: Message) -> bytes:
    # Chat services show `text`, and read <!channel> in it as a mention.
    text = without_markup(f"{message.title}\n{message.body}")
    return json.dumps({"version": 1, **asdict(message), "text": text}).encode() + b"\n"


def without_markup(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
