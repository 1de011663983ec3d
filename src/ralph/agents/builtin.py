"""What the built-in agents share. Each fills in a `Cli` and reads its events in a `Stream`."""

import math
import os
import re
import shutil
import subprocess
import sys
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ralph.agents.agent import LINES_PER_CHUNK, MESSAGE_BYTES, AgentSession, Conversation, Launch
from ralph.agents.failures import classify, may_be_a_refused_host
from ralph.agents.home_files import HomeFiles, home_files_copied
from ralph.agents.keychain import Keychain
from ralph.agents.logins import LentLogin
from ralph.agents.loose_data import LooseData, parse_json
from ralph.agents.meter import Meter, Prices, fuller
from ralph.agents.output_lines import PrefixedLines, Tail
from ralph.agents.sandbox_needs import Needs, installation, variables
from ralph.agents.user_setup import UserSetup
from ralph.core.reply import Failure, Reply, Usage
from ralph.core.settings import Settings
from ralph.core.text import one_line, plain, tail
from ralph.errors import CannotWork
from ralph.system.files import walk
from ralph.system.masking import may_hold_settings

NEVER = math.inf

_POLL_SECONDS = 0.5
_RECHECK_SECONDS = 5  # in which a refresh by the user's own CLI can arrive
_TOOL_DETAILS = ("command", "file_path", "filePath", "path", "pattern", "url", "description")


@dataclass(frozen=True)
class Payer:
    """The login that a CLI will use."""

    source: str  # as it follows "claude pays with "
    subscription: bool = False
    stored: bool = False  # it is the one in the CLI's login file


@dataclass(frozen=True)
class Cli:
    name: str
    program: str
    install: str  # a command
    login: str  # what to do, as it follows "To log in, "
    variables: tuple[str, ...]  # globs
    home_files: HomeFiles
    stream: "type[Stream]"
    metering: Callable[[str | None, Prices], str | None]
    # Patterns for the files and folders of a repository that instruct or configure it.
    project_files: tuple[str, ...]
    has_sbx_template: bool = True
    logged_out: Callable[[], bool] = lambda: False  # true only when that is certain
    resumes: bool = False
    payer: Callable[[Launch], Payer | None] = lambda launch: None
    keychain: Keychain | None = None
    authorities: str = "NODE_EXTRA_CA_CERTS"  # the variable that names more certificates to trust


class Stream(ABC):
    """A session of a CLI that prints JSON events."""

    interrupt_first = False
    needless_hosts: tuple[str, ...] = ()
    refresh_hosts: tuple[str, ...] = ()  # where a login is refreshed, whichever the endpoint
    unexplained_endpoint = ""  # it reports a bad certificate there as a lost network
    fails_on_stderr = False  # it has no event for most failures
    retry_prefix = b""  # how the lines start with which it tells of retries on stderr

    def __init__(
        self, cli: Cli, launch: Launch, prices: Prices, lent: LentLogin | None = None
    ) -> None:
        self.cli, self.launch, self.prices, self._lent = cli, launch, prices, lent
        self.stdin = launch.prompt.encode(errors="replace")
        self.seal_workspace = launch.may_run
        self.env: dict[str, str] = {}
        self.pass_env = variables((*cli.variables, "TZ"))  # reset times are told in local time
        self.hosts: tuple[str, ...] = ()
        self.upstream: dict[str, str] = {}
        self.readable = installation(cli.program)

        self.model = launch.model
        self.message = ""
        self.succeeded = False
        self.failure: Failure | None = None  # the latest, which it may still be retrying
        self.failed_connections = 0  # in a row
        self.over_at = NEVER  # by the monotonic clock
        self.requests = Meter(prices)  # as they happen
        self.totals = Meter(prices)  # as the CLI sums them up at its end

        self._events, self._retries = PrefixedLines(b"{"), PrefixedLines(self.retry_prefix)
        self._heard = False
        self._stderr = Tail(4096)
        self._activity: deque[str] = deque(maxlen=LINES_PER_CHUNK)
        self._next_look = 0.0
        self._tool_ran, self._denial = False, ""
        self.setup = UserSetup(cli.home_files, launch)
        self.argv = [cli.program, *self.prepare()]
        self.require(self.setup.needs)
        if launch.home and cli.keychain:
            self.env |= cli.keychain.saved()
        if any(cli.home_files.real(name).exists() for name in cli.home_files.logins):
            self.hosts = tuple(dict.fromkeys([*self.hosts, *self.refresh_hosts]))

    @abstractmethod
    def prepare(self) -> list[str]:
        """Return the CLI's arguments, and set its hosts and variables."""

    @abstractmethod
    def read(self, event: LooseData) -> None:
        """Take in one event from stdout."""

    def read_retry(self, line: str) -> None:  # noqa: B027
        """Take in a line of stderr that starts with `retry_prefix`."""

    def read_side_files(self) -> None:  # noqa: B027
        """Take in what is new in the files that the CLI writes on the side."""

    def conversation(self) -> Conversation | None:
        return None

    def require(self, needs: Needs) -> None:
        self.hosts = tuple(dict.fromkeys([*self.hosts, *needs.hosts]))
        self.pass_env = tuple(dict.fromkeys([*self.pass_env, *needs.variables]))
        self.readable = tuple(dict.fromkeys([*self.readable, *needs.readable]))
        self.env |= needs.env

    def secret_files(self, logins_only: bool) -> list[Path]:
        """The files that it was given and that may hold a secret."""
        home = self.launch.home
        own = self.cli.home_files.secret_files(home, logins_only)
        if logins_only:
            return own
        copies = [
            *self.readable,
            *self.launch.scratch.glob("*.json"),
            *(walk(home / ".aws") if home else ()),
        ]
        return [*own, *filter(may_hold_settings, copies)]

    def tool_ended(self, denial: str = "") -> None:
        """Note a tool call, with the reason if a hook or a rule kept it from running."""
        self._tool_ran = self._tool_ran or not denial
        self._denial = one_line(denial, 300) or self._denial

    def say(self, text: str) -> None:
        if line := one_line(text):
            self._activity.append(line)

    def say_tool(self, name: str, arguments: LooseData) -> None:
        detail = next(filter(None, map(arguments.text, _TOOL_DETAILS)), "")
        self.say(f"{name}: {detail}" if detail else name)

    def say_content(self, message: LooseData) -> None:
        """Show the text and tool calls of a message in the form of Anthropic's API."""
        for block in message.each("content"):
            if block.text("type") == "tool_use":
                self.say_tool(block.text("name"), block.at("input"))
            else:
                self.say(block.text("text"))

    def working(self) -> None:
        """Clear an earlier ending or failure, since the model is answering again."""
        self.succeeded, self.failure, self.over_at = False, None, NEVER
        self.failed_connections = 0

    def succeed(self) -> None:
        self.succeeded, self.failure, self.over_at = True, None, 0

    def fail(self, failure: Failure, *, patience: float = 0) -> None:
        """Note a failure, and give the CLI `patience` seconds to recover by itself."""
        patience = 0 if failure.kind == "unreachable" else patience
        self.failed_connections += may_be_a_refused_host(failure)
        self.succeeded, self.failure, self.over_at = False, failure, time.monotonic() + patience
        self.say(failure.message)

    @property
    def over(self) -> bool:
        return time.monotonic() >= self.over_at

    def feed(self, data: bytes) -> list[str]:
        for event in map(parse_json, self._events.feed(data)):
            if event.text("type"):
                self._heard = True
                self.read(event)
        return self._said()

    def feed_stderr(self, data: bytes) -> list[str]:
        self._stderr.feed(data)
        if self.retry_prefix and not self.over:
            for line in self._retries.feed(data):
                self.read_retry(line[:4000])
        return self._said()

    def _said(self) -> list[str]:
        lines = list(self._activity)
        self._activity.clear()
        return lines

    def usage(self) -> Usage:
        if time.monotonic() >= self._next_look:
            self.read_side_files()
            self._next_look = time.monotonic() + _POLL_SECONDS
        return fuller(self.requests.usage(), self.totals.usage())

    def reply(self, exit_code: int, ended_by_runner: bool) -> Reply:
        self.feed(b"\n")
        self._next_look = 0.0
        usage = self.usage()
        model = one_line(self.model or "") or None
        if self.succeeded:
            return Reply(
                plain(tail(self.message, MESSAGE_BYTES)).strip(), usage, self._denied(), model
            )
        failure: Failure | None = self.failure or self._unexplained(exit_code)
        if failure and failure.kind == "login":
            failure = self._refused_login(failure.message)
        elif failure and failure.kind == "unreachable":
            failure = self.untrusted(failure.message)
        elif failure and failure.kind == "crash" and ended_by_runner:
            failure = None
        return Reply("", usage, failure, model)

    def untrusted(self, reason: str) -> Failure:
        fix = f"To trust a proxy's or gateway's authority, export {self.cli.authorities}=FILE."
        if sys.platform == "darwin":
            fix += " If it needs the system's own list, give --allow com.apple.trustd.agent"
        return Failure("unreachable", f"{self.cli.name} can't use TLS: {reason}\n{fix}")

    def _denied(self) -> Failure | None:
        if self._tool_ran or not self._denial or self.launch.read_only:
            return None
        fix = "Check its hooks and permission rules with `ralph sandbox shell`."
        return Failure(
            "denied", f"Every tool call of {self.cli.name} was refused: {self._denial} ({fix})"
        )

    def login(self) -> str | None:
        """Where a key or a login was found. Whether the service takes it isn't known."""
        keys = (name for name in self.pass_env if re.search(r"(KEY|TOKEN|KEY_ID)$", name))
        files = map(self.cli.home_files.real, self.cli.home_files.logins)
        return next(keys, None) or next(map(str, filter(Path.exists, files)), None)

    def _refused_login(self, message: str) -> Failure:
        if self._lent and self._lent.may_be_stale():  # a new start gets another copy
            return Failure("overload", "Its login was being renewed elsewhere while it worked.")
        fix, keychain = f"To log in, {self.cli.login}.", self.cli.keychain
        if self.launch.home and keychain and keychain.file and keychain.saved():
            fix = f"To log in again, delete {keychain.file()} and start `ralph run` in a terminal."
        elif self.launch.home and not self.login():
            fix += " A login in a keychain is out of the sandbox's reach, so set the key."
        again = time.time() + _RECHECK_SECONDS if self._lent and self._lent.refreshable else None
        return Failure("login", f"{message} ({fix})", again)

    def _unexplained(self, exit_code: int) -> Failure:
        stderr = self._stderr.text()
        # A tool's output can't be on stderr if no tool has run, or if the CLI puts none there.
        trusted = self.fails_on_stderr or not self._heard
        if trusted and (failure := classify(tail(stderr, 480))).kind != "crash":
            return failure
        return crash(self.cli.name, exit_code, stderr)


def crash(name: str, exit_code: int, stderr: str) -> Failure:
    if exit_code in (126, 127):
        how = f"could not start: a command was not found or is not executable (exit {exit_code})"
    elif exit_code < 0:
        how = f"was killed by signal {-exit_code}"
    else:
        how = f"exited with status {exit_code}" if exit_code else "ended without a result"
    reason = one_line(tail(stderr, 400), 400)
    return Failure("crash", f"{name} {how}: {reason}" if reason else f"{name} {how}.")


def option(flag: str, value: str | None) -> list[str]:
    return [flag, value] if value else []


def ask(*argv: str, env: Mapping[str, str] | None = None) -> str:
    """Run a quick local command and return its output, or nothing if it can't be run."""
    try:
        done = subprocess.run(
            argv,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=30,
            env={**os.environ, **(env or {})},
        )
    except (OSError, subprocess.TimeoutExpired):
        return ""
    return done.stdout.decode(errors="replace")


@dataclass(frozen=True)
class BuiltIn:
    cli: Cli
    settings: Settings
    all_home_paths: tuple[str, ...]  # what all agents keep in a home

    @property
    def name(self) -> str:
        return self.cli.name

    @property
    def resumes(self) -> bool:
        return self.cli.resumes

    def check(self) -> None:
        if not shutil.which(self.cli.program):
            raise CannotWork(
                f"{self.cli.program} is not on PATH. Install it with `{self.cli.install}`, "
                "or choose another agent with --agent."
            )
        if self.settings.agent_args:  # they can name a login or another provider
            return
        if self.cli.logged_out():
            raise CannotWork(f"{self.name} has no login. To log in, {self.cli.login}.")
        if keychain := self.keychain_out_of_reach():
            raise CannotWork(f"{keychain.explain(self.name)} {keychain.by_hand()}")

    def keychain_out_of_reach(self) -> Keychain | None:
        """The keychain, if it has the only login and the agent is to run in a sandbox."""
        keychain, confined = self.cli.keychain, self.settings.sandbox != "none"
        needed = keychain and confined and not self.settings.agent_args and not keychain.saved()
        return keychain if needed and keychain and keychain.has_only_login() else None

    def reads(self, path: str) -> bool:
        """Whether it reads this file of some agent's. Most read the others' instructions too."""
        own = "|".join([r"\.agents", *self.cli.project_files])
        return bool(re.search(rf"(?is)\.md$|(^|/)({own})(/|$)", path))

    def version(self) -> str | None:
        found = re.search(r"\d+(\.\d+)+(-\w+)?", ask(self.cli.program, "--version"))
        return found[0] if found else None

    def login(self) -> str | None:
        saved = self.cli.keychain and self.cli.keychain.saved() and self.cli.keychain.file
        found = self.cli.stream(self.cli, self._launch(), {}).login()
        return str(saved()) if saved and not found else found

    def payer(self, checkout: Path, model: str | None, args: tuple[str, ...]) -> Payer | None:
        launch = replace(self._launch(), checkout=checkout, model=model, args=args)
        if payer := self.cli.payer(launch):
            return payer
        return Payer(f"the login from {source}") if (source := self.login()) else None

    def _launch(self) -> Launch:
        return Launch(Path(), None, Path(), "", self.settings.model, self.settings.agent_args)

    def metering(self, model: str | None) -> str | None:
        return self.cli.metering(model, self.settings.prices)

    @contextmanager
    def start(self, launch: Launch) -> Iterator[AgentSession]:
        cli, payer = self.cli, self.cli.payer(launch)
        may_refresh = not launch.trial and (not payer or payer.stored)
        with home_files_copied(
            launch.home, cli.home_files, self.all_home_paths, may_refresh, launch.should_stop
        ) as lent:
            try:
                session = cli.stream(cli, launch, self.settings.prices, lent)
            except OSError as problem:
                raise CannotWork(f"Can't give {self.name} your set-up: {problem}") from None
            yield session
