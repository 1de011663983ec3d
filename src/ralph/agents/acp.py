"""Any agent that speaks the Agent Client Protocol. `acp_client.py` talks to it; this reads that."""

import importlib.util
import json
import re
import shlex
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from ralph.agents.acp_entries import AcpEntry
from ralph.agents.agent import MESSAGE_BYTES, AgentSession, Launch
from ralph.agents.builtin import Cli, Stream
from ralph.agents.custom import check_program, command_files, command_words
from ralph.agents.failures import classify
from ralph.agents.home_files import HomeFiles, home_files_copied
from ralph.agents.loose_data import LooseData
from ralph.agents.meter import Tokens, cost, own_price
from ralph.core.reply import Failure, FailureKind, Usage
from ralph.core.settings import CustomAgent, Settings
from ralph.core.text import one_line
from ralph.errors import CannotWork
from ralph.system.process import OpenInput, shell

_CLIENT = Path(__file__).with_name("acp_client.py")
_READING_TOOLS = ("read", "search", "think")
_STOPS: dict[str, tuple[FailureKind, str]] = {
    "max_tokens": ("context", "reached its limit of tokens"),
    "max_turn_requests": ("budget", "reached its limit of turns"),
    "refusal": ("crash", "refused to go on"),
    "cancelled": ("crash", "cancelled its turn"),
}
_LOGIN_NEEDED, _INTERNAL_ERROR = -32000, -32603


@dataclass(frozen=True)
class AcpAgent:
    name: str
    entry: AcpEntry
    home_files: HomeFiles
    settings: Settings
    all_home_paths: tuple[str, ...]  # what all agents keep in a home
    resumes = False

    @property
    def command(self) -> CustomAgent:
        return CustomAgent(acp=self.entry.command)

    def check(self) -> None:
        check_program(self.entry.command)
        program = command_words(self.entry.command)[0]
        shells_own = program in ("cd", "exec", "export", "set", "source", "unset", "if", "test")
        if re.fullmatch(r"\w[\w.+-]*", program) and not shells_own and not shutil.which(program):
            raise CannotWork(
                f"{program} is not on PATH. Install it, or choose another agent with --agent."
            )
        if self.settings.sandbox == "sbx":
            raise CannotWork(
                f"{self.name} is an ACP agent, and Ralph's client for those can't run in sbx's "
                "virtual machine. Give --sandbox auto."
            )

    def version(self) -> str | None:
        return None

    def metering(self, model: str | None) -> str | None:
        return (
            f"{self.name}'s cost is unknown unless it reports one over ACP, which may be only at "
            "the end of an attempt, so the cost ceiling may not stop it. Limit the run with -n or "
            "--max-time."
        )

    @contextmanager
    def start(self, launch: Launch) -> Iterator[AgentSession]:
        class Session(_AcpStream):
            entry = self.entry

        cli = Cli(
            name=self.name,
            program=sys.executable,
            install="",
            login=self.entry.login,
            variables=self.entry.env,
            home_files=self.home_files,
            stream=Session,
            metering=lambda model, prices: self.metering(model),
            project_files=self.entry.project_files,
        )
        with home_files_copied(
            launch.home, self.home_files, self.all_home_paths, not launch.trial, launch.should_stop
        ) as lent:
            yield Session(cli, launch, self.settings.prices, lent)


def _packages() -> list[Path]:
    """Where the SDK and what it needs are installed. Finding them doesn't import them."""
    specs = map(importlib.util.find_spec, ("acp", "pydantic"))
    return list(dict.fromkeys(Path(x.origin).parents[1] for x in specs if x and x.origin))


class _AcpStream(Stream):
    entry: AcpEntry

    def prepare(self) -> list[str]:
        launch, command = self.launch, self.entry.command
        self._usage = Usage()
        self._message_id = self._tool = ""
        self.hosts, self.needless_hosts = self.entry.hosts, self.entry.needless_hosts
        self.env = {"RALPH_MODEL": launch.model or "", "RALPH_READ_ONLY": "1" * launch.read_only}
        self.readable = (_CLIENT, *_packages(), *command_files(command))
        self.seal_workspace = launch.read_only  # an agent needn't ask before it writes
        harmless = (*_READING_TOOLS, "execute") if launch.home else _READING_TOOLS
        job = {
            "argv": shell(" ".join([command, *map(shlex.quote, launch.args)])),
            "prompt": self.stdin.decode(),
            "model": None if "RALPH_MODEL" in command else launch.model,
            "allowed": harmless if launch.read_only else None,
            "packages": list(map(str, _packages())),
        }
        self.stdin = OpenInput(json.dumps(job).encode() + b"\n")
        return ["-I", str(_CLIENT)]

    def read(self, event: LooseData) -> None:
        match event.text("type"):
            case "session":
                self.model = event.text("model") or self.model
            case "update":
                self._update(event.at("update"))
            case "permission":
                self._tool_call(event.at("call"))
                if event.text("answer") == "reject":
                    self.say("Refused, as it may only read")
            case "result":
                self._result(event.at("result"))
            case "error":
                self.fail(_failure(event))

    def _update(self, update: LooseData) -> None:
        match update.text("sessionUpdate"):
            case "agent_message_chunk":
                if (message_id := update.text("messageId")) not in ("", self._message_id):
                    self._message_id = message_id
                    self._end_message()
                self.message = (self.message + update.text("content.text"))[-MESSAGE_BYTES:]
            case "tool_call":
                self._tool_call(update)
            case "tool_call_update":
                self._show_tool(update)
            case "usage_update":
                in_dollars = update.text("cost.currency").upper() == "USD"
                # 0 is what agents say for a model that they have no price for.
                dollars = update.number("cost.amount") if in_dollars else None
                # The size of its context is the least that it has used.
                self._count(update.count("used"), dollars)

    def _end_message(self) -> None:
        self.say(self.message)
        self.message = ""

    def _tool_call(self, call: LooseData) -> None:
        self._end_message()
        self._show_tool(call)

    def _show_tool(self, call: LooseData) -> None:
        shown = call.text("rawInput.command") or call.text("title")
        if shown and (tool := f"{call.text('toolCallId')} {shown[:500]}") != self._tool:
            self._tool = tool
            self.say(f"{kind}: {shown}" if (kind := call.text("kind")) else shown)

    def _count(self, tokens: int, dollars: float | None) -> None:
        most = self._usage.at_least(Usage(tokens, dollars))
        self._usage = Usage(most.tokens or None, most.cost_usd or None)

    def _result(self, result: LooseData) -> None:
        tokens, dollars = _tokens(result.at("usage")), None
        # No list price is used: what these counts cover differs from agent to agent.
        if self._usage.cost_usd is None and own_price(self.model, self.prices):
            dollars = cost(self.model, tokens, self.prices)
        self._count(sum(tokens), dollars)
        if stop := _STOPS.get(result.text("stopReason")):
            self.fail(Failure(stop[0], f"{self.cli.name} {stop[1]}."))
        else:
            self.say(self.message)
            self.succeed()

    def usage(self) -> Usage:
        return self._usage


def _tokens(usage: LooseData) -> Tokens:
    names = ("input", "cachedRead", "cachedWrite", "output", "thought", "total")
    given, cached, written, output, thought, total = (usage.count(f"{x}Tokens") for x in names)
    # Some agents count cached tokens as input too, and only the total tells.
    if total and total < given + cached + written + output:
        return Tokens.inclusive(given, cached, written, max(total - given, output))
    rest = total - given - cached - written if total else output + thought
    return Tokens(given, cached, written, rest)


def _failure(error: LooseData) -> Failure:
    code, data = error.get("code"), error.at("data")
    detail = data.text() or data.text("details") or data.text("message") or data.text("error")
    message = error.text("message")
    if code == _INTERNAL_ERROR:  # its standard words would read as the service being down
        message = re.sub(r"(?i)^internal error:? *", "", message)
    text = ": ".join(filter(None, (message, detail)))
    # Some give the HTTP status as the code, and 500 for whatever they can't explain.
    status = code if isinstance(code, int) and 400 < code < 600 and code != 500 else 0
    failure = classify(text, status)
    if failure.kind == "crash" and code == _LOGIN_NEEDED:
        return Failure("login", failure.message)
    if error.text("step") == "model" and failure.kind in ("crash", "model"):
        return Failure("model", one_line(f"The agent didn't take the model: {text}", 500))
    return failure
