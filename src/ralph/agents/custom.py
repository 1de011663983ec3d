"""Any shell command as an agent: the prompt on stdin, the final message at the end of stdout."""

import os
import re
import shlex
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from ralph.agents.agent import MESSAGE_BYTES, AgentSession, Conversation, Launch
from ralph.agents.builtin import crash
from ralph.agents.home_files import HomeFiles, home_files_copied
from ralph.agents.loose_data import parse_json
from ralph.agents.meter import Prices, Tokens, cost
from ralph.agents.output_lines import Tail
from ralph.agents.sandbox_needs import installation
from ralph.core.placeholders import is_function
from ralph.core.reply import Reply, Usage
from ralph.core.settings import CustomAgent
from ralph.core.text import one_line
from ralph.errors import BadInput, CannotWork
from ralph.system.files import read_inside, walk
from ralph.system.masking import may_hold_settings
from ralph.system.process import shell

_USAGE_FILE = "usage.json"
_COUNTS = ("input_tokens", "cached_input_tokens", "cache_write_tokens", "output_tokens")
_POLL_SECONDS = 0.2
_INTERPRETER = re.compile(r"(ba|da|z)?sh|python[\d.]*|node|bun|ruby|perl")
_LOGIN = re.compile(r"(?i)(auth|cred|token|login|secret|providers)[^/]*(/[^/]+)?\.json$")
_XDG_FOLDERS = {
    ".config": ("XDG_CONFIG_HOME", ""),
    ".local/share": ("XDG_DATA_HOME", ""),
    ".local/state": ("XDG_STATE_HOME", ""),
}


@dataclass(frozen=True)
class Custom:
    name: str
    command: CustomAgent
    home_files: HomeFiles
    prices: Prices
    all_home_paths: tuple[str, ...]  # what the built-in agents keep in a home
    resumes = False

    def check(self) -> None:
        check_program(self.command.run)

    def version(self) -> str | None:
        return None

    def metering(self, model: str | None) -> str | None:
        how = "writes its usage to $RALPH_USAGE_FILE"
        if is_function(self.command.run):
            how = "calls attempt.spend(cost_usd=...)"
        return (
            "A custom agent's cost is unknown, and the cost ceiling can't stop it, unless it "
            f"{how}."
        )

    @contextmanager
    def start(self, launch: Launch) -> Iterator[AgentSession]:
        with home_files_copied(
            launch.home, self.home_files, self.all_home_paths, not launch.trial, launch.should_stop
        ):
            yield CustomSession(self.command, launch, self.prices, self.home_files)


def check_program(command: str) -> None:
    # Anything but an absolute path may be the shell's own word, or come with the workspace.
    program = command_words(command)[0]
    if re.fullmatch(r"/[\w /.+-]+", program) and not shutil.which(program):
        raise CannotWork(
            f"The agent's command {program} was not found or is not executable. "
            "Correct its path, or run `chmod +x` on it."
        )


def listed_home_files(agent: str, listed: Iterable[str]) -> HomeFiles:
    """Read an agent's `home_files`. JSON files that are named like logins are treated as such."""
    names = []
    for text in listed:
        path = Path.home() / os.path.expanduser(text.replace("$HOME/", "~/", 1))
        if ".." in path.parts or Path.home() not in path.parents:
            raise BadInput(
                f"agents.{agent}.home_files: {one_line(text)!r} is not inside your home folder. "
                'Name a file or folder there, such as ".config/goose".'
            )
        names.append(str(path.relative_to(Path.home())))
    files = HomeFiles(owns=tuple(names), settings=tuple(names), moved=_XDG_FOLDERS)
    logins = []
    for name in names:
        real = files.real(name)
        for path in (real, *real.glob("*.json"), *real.glob("*/*.json")):
            if _LOGIN.search(inside := str(name / path.relative_to(real))):
                logins.append(inside)
    return replace(files, logins=tuple(logins))


def command_words(command: str) -> list[str]:
    try:
        words = shlex.split(command)
    except ValueError:
        words = []
    return [os.path.expanduser(word) for word in words] or [""]


def command_files(command: str) -> tuple[Path, ...]:
    """The program that the command starts with, and the script that an interpreter is given."""
    program, script, *_ = *command_words(command), ""
    interprets = _INTERPRETER.fullmatch(Path(program).name)
    if interprets and os.path.isabs(script) and os.path.isfile(script):
        return (*installation(program), Path(script))
    return installation(program)


class CustomSession:
    interrupt_first = False
    needless_hosts: tuple[str, ...] = ()
    seal_workspace = False
    over = False

    def __init__(
        self, command: CustomAgent, launch: Launch, prices: Prices, home_files: HomeFiles
    ) -> None:
        self._home_files, self._home = home_files, launch.home
        self.argv = shell(" ".join([command.run, *map(shlex.quote, launch.args)]))
        self.stdin = launch.prompt.encode(errors="replace")
        self.env = {
            "RALPH_USAGE_FILE": str(launch.scratch / _USAGE_FILE),
            "RALPH_MODEL": launch.model or "",
            "RALPH_READ_ONLY": "1" if launch.read_only else "",
        }
        self.pass_env = command.env
        self.hosts = command.hosts
        self.upstream: dict[str, str] = {}
        self.readable = command_files(command.run)
        self._scratch, self._model, self._prices = launch.scratch, launch.model, prices
        self._stdout, self._stderr = Tail(MESSAGE_BYTES), Tail(4096)
        self._usage = Usage()
        self._next_look = 0.0

    def secret_files(self, logins_only: bool) -> list[Path]:
        files = self._home_files
        named = [] if logins_only else [files.used(name, self._home) for name in files.settings]
        inside = (path for top in named for path in walk(top, lambda x: x.name == "node_modules"))
        own = files.secret_files(self._home, logins_only)
        return [*own, *named, *filter(may_hold_settings, inside)]

    def feed(self, data: bytes) -> list[str]:
        return self._stdout.feed(data)

    def feed_stderr(self, data: bytes) -> list[str]:
        return self._stderr.feed(data)

    def usage(self) -> Usage:
        if time.monotonic() >= self._next_look:
            self._look()
            self._next_look = time.monotonic() + _POLL_SECONDS
        return self._usage

    def reply(self, exit_code: int, ended_by_runner: bool) -> Reply:
        self._look()
        crashed = exit_code != 0 and not ended_by_runner
        message = self._stdout.text()
        reason = self._stderr.text() or message.rpartition("\n")[2]
        failure = crash("The agent", exit_code, reason) if crashed else None
        return Reply(message, self._usage, failure, self._model)

    def conversation(self) -> Conversation | None:
        return None

    def _look(self) -> None:
        self._usage, self._model = read_report(
            self._scratch, self._usage, self._model, self._prices
        )


def read_report(
    scratch: Path, known: Usage, model: str | None, prices: Prices
) -> tuple[Usage, str | None]:
    """Update the usage and the model from the file that a custom agent writes."""
    report = parse_json(read_inside(scratch, _USAGE_FILE, 1 << 16))
    model = one_line(report.text("model")) or model
    total, dollars = report.number("tokens"), report.number("cost_usd")
    if any(tokens := Tokens(*map(report.count, _COUNTS))):
        total = sum(tokens)
        if dollars is None:
            dollars = cost(model, tokens, prices, total=True)
    # A file that is half written, or has gone, takes nothing back.
    usage = Usage(
        known.tokens if total is None else max(int(total), known.tokens or 0),
        known.cost_usd if dollars is None else max(dollars, known.cost_usd or 0),
    )
    return usage, model
