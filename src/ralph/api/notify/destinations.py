"""Delivers a notification to the desktop, a command, a webhook or an Apprise address.

Errors are reported by their type, since their text may hold a secret address.
"""

import json
import shutil
import sys
import threading
from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal, Protocol

from ralph.core.events import Outcome
from ralph.core.settings import DESKTOP, Settings, scheme_of, variable_in
from ralph.core.text import one_line
from ralph.system import process
from ralph.system.http_client import client_for
from ralph.system.secrets import whole_environment

if TYPE_CHECKING:
    from apprise import Apprise

_APPLESCRIPT = (
    "on run argv",
    "display notification (item 2 of argv) with title (item 1 of argv)",
    "end run",
)
Occasion = Literal["ended", "round", "question", "approval", "blocked"]
SECONDS = 30.0  # for one notice


@dataclass(frozen=True)
class Notification:
    """Commands and webhooks get these fields as JSON, so none may be removed or renamed."""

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


@dataclass(frozen=True)
class Desktop:
    root: Path

    def check(self) -> None:
        if sys.platform != "darwin" and not shutil.which("notify-send"):
            raise Undelivered("notify-send is not on PATH; install libnotify-bin or libnotify")

    def send(self, message: Notification, given_up: threading.Event) -> None:
        argv = desktop_command(message, sys.platform)
        code, said = _run(argv, self.root, message, given_up)
        if code:
            raise Undelivered(f"{argv[0]} exited {code}: {one_line(said)}")


def desktop_command(message: Notification, platform: str) -> list[str]:
    if platform == "darwin":
        script = [word for line in _APPLESCRIPT for word in ("-e", line)]
        return ["osascript", *script, message.title, message.body]
    # notify-send reads C escapes in the body, and the desktop reads markup.
    body = without_markup(message.body).replace("\\", "\\\\")
    return ["notify-send", "--app-name=Ralph", "--", message.title, body]


@dataclass(frozen=True)
class UserCommand:
    command: str
    root: Path

    def check(self) -> None:
        pass

    def send(self, message: Notification, given_up: threading.Event) -> None:
        code, _ = _run(process.shell(self.command), self.root, message, given_up)
        if code:  # its output isn't shown, since curl and its like repeat the address
            raise Undelivered(f"it exited {code}")


def _run(
    argv: Sequence[str], root: Path, message: Notification, given_up: threading.Event
) -> tuple[int, str]:
    fields = {f"RALPH_NOTICE_{key.upper()}": value or "" for key, value in asdict(message).items()}
    said = bytearray()
    finished = process.run(
        process.Command(argv, root, whole_environment() | fields),
        on_stdout=lambda data: said.extend(data[: 1000 - len(said)]),
        stdin=as_json(message),
        timeout=SECONDS,
        should_stop=given_up.is_set,
    )
    if finished.ended != "exited":
        raise Undelivered("it took too long")
    return finished.code, said.decode(errors="replace")


@dataclass(frozen=True)
class Webhook:
    url: str = field(repr=False)

    def check(self) -> None:
        pass

    def send(self, message: Notification, given_up: threading.Event) -> None:
        import httpx

        headers = {"Content-Type": "application/json"}
        try:
            with (
                client_for(self.url, SECONDS) as client,
                client.stream("POST", self.url, content=as_json(message), headers=headers) as reply,
            ):
                if not reply.is_success:
                    raise Undelivered(f"it answered {reply.status_code}")
        except httpx.TimeoutException:
            raise Undelivered("it took too long") from None
        except httpx.HTTPError as problem:
            raise Undelivered(f"it couldn't be reached ({type(problem).__name__})") from None
        except (httpx.InvalidURL, ValueError):
            raise Undelivered("it is not a valid URL") from None


@dataclass(frozen=True)
class AppriseAddress:
    address: str = field(repr=False)

    def check(self) -> None:
        self._service()

    def send(self, message: Notification, given_up: threading.Event) -> None:
        service = self._service()
        from apprise import NotifyFormat, NotifyType

        kind = NotifyType.SUCCESS if message.outcome == "complete" else NotifyType.WARNING
        if not service.notify(message.body, message.title, kind, body_format=NotifyFormat.TEXT):
            raise Undelivered("Apprise couldn't deliver it; `apprise -vv -b test ADDRESS` says why")

    def _service(self) -> "Apprise":
        if not scheme_of(self.address):
            raise Undelivered("it is no address" if self.address else "that variable is not set")
        try:
            from apprise import Apprise, AppriseAsset
        except ImportError:
            raise Undelivered(
                "it needs Apprise; install Ralph with its extra, as in `pipx install '.[notify]'`"
            ) from None
        # Apprise's own threads would be waited for at exit.
        service = Apprise(asset=AppriseAsset(app_id="Ralph", async_mode=False))
        if not service.add(self.address):
            raise Undelivered("Apprise can't read it; compare it with Apprise's list of services")
        return service


class Destination(Protocol):
    def check(self) -> None:
        """Raise Undelivered if it is plain, without sending, that nothing would arrive."""

    def send(self, message: Notification, given_up: threading.Event) -> None: ...


def destinations(settings: Settings, root: Path) -> dict[str, Destination]:
    """The configured destinations, each under a name that doesn't reveal its address."""
    found: dict[str, Destination] = {}
    seen: Counter[str] = Counter()
    for where in dict.fromkeys(settings.notify):
        variable = variable_in(where)
        address = whole_environment().get(variable, "").strip() if variable else where
        scheme = scheme_of(address)
        destination: Destination
        if address.lower() == DESKTOP:
            found["the desktop"] = Desktop(root)
            continue
        if scheme in ("http", "https"):
            name, destination = "the webhook", Webhook(address)
        else:
            name, destination = f"the {scheme} address", AppriseAddress(address)
        name = f"the address in ${variable}" if variable else name
        seen[name] += 1
        found[name if seen[name] == 1 else f"{name} (number {seen[name]})"] = destination
    if settings.notify_cmd:
        found["notify_cmd"] = UserCommand(settings.notify_cmd, root)
    return found


def may_hold_secret(text: str) -> bool:
    return "://" in text


class Undelivered(Exception):
    """A notification couldn't be sent. The message never holds an address."""


def as_json(message: Notification) -> bytes:
    # Chat services show `text`, and read <!channel> in it as a mention.
    text = without_markup(f"{message.title}\n{message.body}")
    return json.dumps({"version": 1, **asdict(message), "text": text}).encode() + b"\n"


def without_markup(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
