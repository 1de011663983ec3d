"""Google's Gemini CLI."""

import os
import re
from contextlib import suppress
from pathlib import Path

from ralph.agents import clouds
from ralph.agents.agent import MESSAGE_BYTES, Conversation, Launch
from ralph.agents.builtin import NEVER, Cli, Payer, Stream, option
from ralph.agents.failures import classify
from ralph.agents.home_files import HomeFiles
from ralph.agents.loose_data import LooseData, parse_jsonc
from ralph.agents.meter import Prices, Tokens, unpriced
from ralph.agents.output_lines import FileFollower, events_in
from ralph.agents.sandbox_needs import hosts_of
from ralph.core.reply import Failure
from ralph.core.text import one_line
from ralph.system.files import read_text


def _extensions() -> dict[str, Path]:
    manifests = _FILES.real(".gemini/extensions").glob("*/gemini-extension.json")
    return {manifest.parent.name: manifest.parent for manifest in manifests}


_FILES = HomeFiles(
    owns=(".gemini", ".agents"),
    settings=(
        *(f".gemini/{name}" for name in ("settings.json", ".env", "GEMINI.md", "policies")),
        *(".gemini/skills", ".gemini/google_accounts.json", ".gemini/gemini-credentials.json"),
        *(".gemini/agents", ".gemini/commands", ".gemini/hooks", ".agents/skills"),
    ),
    logins=(".gemini/oauth_creds.json",),
    project=(".gemini/settings.json", "GEMINI.md"),
    servers={".gemini/settings.json": "mcpServers"},
    plugins=_extensions,
    moved={".gemini": ("GEMINI_CLI_HOME", ".gemini")},
)
_HOSTS = ("generativelanguage", "cloudcode-pa", "oauth2")
# Plan mode won't do: the model can leave it.
_READ_ONLY = """[[rule]]
toolName = ["run_shell_command", "write_file", "replace", "enter_plan_mode", "exit_plan_mode"]
decision = "deny"
priority = 999
"""
_PROJECTS = ".gemini/tmp"
_MAX_CHATS = 200
_BLOCKED = re.compile(r"execution (blocked|denied)|denied by policy")


def _settings() -> LooseData:
    return parse_jsonc(read_text(_FILES.real(".gemini/settings.json")))


def _tokens(all_input: int, cached: int, total: int) -> Tokens:
    """Count thinking as output. Gemini bills it so, but reports it only in the total."""
    return Tokens.inclusive(all_input, cached, 0, max(total - all_input, 0))


class _Gemini(Stream):
    retry_prefix = b"Attempt "
    needless_hosts = ("play.googleapis.com:443",)  # usage statistics

    def prepare(self) -> list[str]:
        self._session = ""
        self._chats: dict[Path, FileFollower] = {}  # its own, and those of sub-agents
        self._choose_service()
        mode = ["--approval-mode", "yolo"]
        if self.launch.only_reads:
            policy = self.launch.scratch / "read-only.toml"
            policy.write_text(_READ_ONLY)
            mode = ["--approval-mode", "default", "--policy", str(policy)]
        return [
            *("--output-format", "stream-json", *mode, "--skip-trust", *self._resumption()),
            *option("--model", self.model),
            *self.launch.args,
        ]

    def _resumption(self) -> list[str]:
        if not (earlier := self.launch.resume):
            return []
        chat = b"".join(earlier.files.values())
        self.requests.counted_before = {entry.text("id")[:200] for entry in events_in(chat)}
        (file := self.launch.scratch / "conversation.jsonl").write_bytes(chat)
        return ["--session-file", str(file)]

    def conversation(self) -> Conversation | None:
        chat = f"*/chats/session-*-{self._session[:8]}.jsonl"
        files = _FILES.collect(_PROJECTS, [chat], self.launch.home)
        return Conversation(self._session, files) if len(files) == 1 else None

    def _choose_service(self) -> None:
        env = os.environ
        configured = hosts_of(env.get("GOOGLE_GEMINI_BASE_URL"), env.get("GOOGLE_VERTEX_BASE_URL"))
        self.hosts = configured or tuple(f"{api}.googleapis.com" for api in _HOSTS)
        vertex = _settings().text("security.auth.selectedType") == "vertex-ai"
        if vertex or env.get("GOOGLE_GENAI_USE_VERTEXAI"):
            self.require(clouds.google(env, env.get("GOOGLE_CLOUD_LOCATION", "us-central1")))

    def read(self, event: LooseData) -> None:
        match event.text("type"):
            case "init":
                self.model = event.text("model") or self.model
                if re.fullmatch(r"[\w-]{8,64}", event.text("session_id"), re.ASCII):
                    self._session = event.text("session_id")
            case "message" if event.text("role") == "assistant":
                self.working()
                self.message = (self.message + event.text("content"))[-MESSAGE_BYTES:]
            case "tool_use":
                self.working()
                self.say(self.message)
                self.say_tool(event.text("tool_name"), event.at("parameters"))
                self.message = ""
            case "tool_result":
                said = event.text("error.message")
                denied = event.text("error.type") == "policy_violation" or _BLOCKED.search(
                    said[:200]
                )
                self.tool_ended(said if denied else "")
            case "error":
                self.fail(classify(event.text("message")), patience=NEVER)
            case "result":
                self._result(event)

    def _result(self, event: LooseData) -> None:
        for model, used in event.named("stats.models").items():
            tokens = _tokens(*map(used.count, ("input_tokens", "cached", "total_tokens")))
            self.totals.record(model, model, tokens, total=True)
        reason = event.text("error.message")
        if event.text("error.type") == "FatalTurnLimitedError":
            self.fail(Failure("budget", one_line(reason) or "gemini reached its limit of turns."))
        elif event.text("status") != "success":
            self.fail(classify(reason) if reason else self.failure or classify(""))
        elif self.failure and self.failure.kind == "crash":  # its loop detector says "success"
            self.fail(self.failure)
        else:
            self.say(self.message)
            self.succeed()

    def read_retry(self, line: str) -> None:
        if (failure := classify(line)).kind != "crash":
            self.fail(failure, patience=NEVER)

    def read_side_files(self) -> None:
        if not self._session:
            return
        projects = _FILES.used(_PROJECTS, self.launch.home)
        with suppress(OSError):
            for name in (f"session-*-{self._session[:8]}", f"{self._session}/*"):
                for path in projects.glob(f"*/chats/{name}.jsonl"):
                    if path not in self._chats and len(self._chats) < _MAX_CHATS:
                        self._chats[path] = FileFollower(path)
        for chat in self._chats.values():
            for entry in chat.read():
                tokens = _tokens(*map(entry.at("tokens").count, ("input", "cached", "total")))
                self.requests.record(entry.text("id")[:200], entry.text("model"), tokens)


def _payer(launch: Launch) -> Payer | None:
    signed_in = _settings().text("security.auth.selectedType") == "oauth-personal"
    return (
        Payer("your Google account's plan", subscription=True, stored=True) if signed_in else None
    )


def _metering(model: str | None, prices: Prices) -> str | None:
    model = model or os.environ.get("GEMINI_MODEL") or _settings().text("model.name")
    return unpriced("gemini", model, prices)


CLI = Cli(
    name="gemini",
    program="gemini",
    install="npm install -g @google/gemini-cli",
    login="run `gemini` and sign in with an enterprise licence, or set GEMINI_API_KEY",
    variables=(
        *("GEMINI_API_KEY*", "GEMINI_MODEL", "GOOGLE_API_KEY", "GOOGLE_*_BASE_URL"),
        *("GOOGLE_GENAI_*", "GOOGLE_CLOUD_PROJECT*", "GOOGLE_CLOUD_LOCATION"),
    ),
    home_files=_FILES,
    project_files=(r"GEMINI(\.\w+)?\.md", r"\.gemini(ignore)?"),
    stream=_Gemini,
    metering=_metering,
    payer=_payer,
    resumes=True,
)
