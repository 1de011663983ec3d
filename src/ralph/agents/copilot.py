"""GitHub Copilot CLI."""

import os
import re
import uuid
from pathlib import Path

from ralph.agents.agent import Conversation, Launch
from ralph.agents.builtin import NEVER, Cli, Payer, Stream, option
from ralph.agents.failures import classify
from ralph.agents.home_files import HomeFiles
from ralph.agents.keychain import Keychain
from ralph.agents.loose_data import LooseData, parse_json, read_settings_file
from ralph.agents.meter import Prices, Tokens, unpriced
from ralph.agents.output_lines import FileFollower
from ralph.agents.sandbox_needs import hosts_of, variables
from ralph.system.files import read_inside


def _plugins() -> dict[str, Path]:
    folders = _FILES.real(".copilot/installed-plugins").glob("*/*")
    return {f"{folder.name}@{folder.parent.name}": folder for folder in folders if folder.is_dir()}


_FILES = HomeFiles(
    owns=(".copilot", ".agents"),
    settings=(
        *(f".copilot/{name}.json" for name in ("config", "settings", "mcp-config")),
        *(f".copilot/{name}" for name in ("agents", "hooks", "instructions", "skills")),
        *(".copilot/copilot-instructions.md", ".agents/skills"),
    ),
    project=(".github/copilot-instructions.md", "AGENTS.md"),
    servers={".copilot/mcp-config.json": "mcpServers"},
    plugins=_plugins,
    copies_plugins=False,
    moved={".copilot": ("COPILOT_HOME", "")},
)
_TOKENS = ("COPILOT_GITHUB_TOKEN", "GH_TOKEN", "GITHUB_TOKEN")
_READ_ONLY = ["--allow-all-tools", "--deny-tool=shell", "--deny-tool=write"]
_SESSIONS = ".copilot/session-state"
_SESSION_FILES = ("events.jsonl", "workspace.yaml", "checkpoints/*.md", "plan.md")
_TOTALS_FILE = "usage.json"
_TOTALS = ("inputTokens", "cacheReadTokens", "cacheWriteTokens", "outputTokens")
_COUNTS = tuple(
    f"gen_ai.usage.{name}_tokens"
    for name in ("input", "cache_read.input", "cache_creation.input", "output")
)


def _state(key: str) -> LooseData:
    """A value of its config.json, whose keys have been spelt in two ways."""
    state = read_settings_file(_FILES.real(".copilot/config.json")).named()
    return next((state[x] for x in state if x.replace("_", "").lower() == key.lower()), LooseData())


def _enterprise_hosts() -> tuple[str, ...]:
    host = (
        os.getenv("COPILOT_GH_HOST")
        or os.getenv("GH_HOST")
        or _state("lastLoggedInUser").text("host")
    )
    if (domain := re.sub(r"^https?://|/.*", "", host)) in ("", "github.com"):
        return ()
    return hosts_of(*(f"https://{x}{domain}" for x in ("", "api.", "copilot-api.")))


class _Copilot(Stream):
    def prepare(self) -> list[str]:
        self._resets_at = 0
        spans = self.launch.scratch / "spans.jsonl"
        self._spans = FileFollower(spans)
        self.env = {"COPILOT_OTEL_FILE_EXPORTER_PATH": str(spans), "OTEL_BSP_SCHEDULE_DELAY": "500"}
        self.hosts = hosts_of(os.environ.get("COPILOT_PROVIDER_BASE_URL"))
        if not self.hosts:
            self.hosts = ("api.github.com", "*.githubcopilot.com", *_enterprise_hosts())
            # The general tokens can usually push, so they are passed only for want of its own.
            if "COPILOT_GITHUB_TOKEN" not in self.pass_env:
                self.pass_env += variables(["GH_TOKEN", "GITHUB_TOKEN"])
        return [
            *(_READ_ONLY if self.launch.only_reads else ["--allow-all"]),
            *("--output-format", "json", "--no-ask-user", "--no-auto-update"),
            *("--usage-output-file", str(self.launch.scratch / _TOTALS_FILE)),
            *(f"--plugin-dir={x}" for x in self.setup.plugins.values() if self.launch.home),
            *option("--model", self.model),
            *self._history(),
            *self.launch.args,
        ]

    def _history(self) -> list[str]:
        earlier = self.launch.resume
        self._id = earlier.id if earlier else str(uuid.uuid4())
        if not earlier:
            return [f"--session-id={self._id}"] if self.launch.keep else []
        _FILES.restore(earlier.files, self.launch.home)
        return [f"--resume={self._id}", "-C", str(self.launch.workspace)]

    def conversation(self) -> Conversation | None:
        files = _FILES.collect(f"{_SESSIONS}/{self._id}", _SESSION_FILES, self.launch.home)
        return Conversation(self._id, files) if files else None

    def read(self, event: LooseData) -> None:
        data = event.at("data")
        match event.text("type"):
            case "tool.execution_start":
                self.say_tool(data.text("toolName"), data.at("arguments"))
            case "tool.execution_complete":
                denied = data.text("error.code") in ("denied", "rejected")
                self.tool_ended(data.text("error.message") if denied else "")
            case _ if event.get("agentId"):  # a sub-agent's
                pass
            case "assistant.message":
                self.working()
                self.message, self.model = data.text("content"), data.text("model") or self.model
                self.say(self.message)
            case "model.call_failure":
                error = parse_json(data.text("errorMessage"))
                self._resets_at = error.count("resets_at")
                self._error(error.text("message") or data.text("errorMessage"), data)
            case "session.error":
                self._error(data.text("message"), data)
            case "abort":
                self.fail(self.failure or classify("copilot was interrupted."))
            case "result" if event.get("exitCode") == 0 and not self.over:
                self.succeed()
            case "result":
                self.over_at = 0

    def _error(self, message: str, data: LooseData) -> None:
        status, code = data.count("statusCode"), data.text("errorType")
        self.fail(classify(message, status, code, self._resets_at), patience=NEVER)

    def read_side_files(self) -> None:
        for span in self._spans.read():
            if span.text("name").startswith("chat"):  # the spans around these repeat their sums
                found = span.named("attributes")
                tokens = Tokens.inclusive(*(found.get(x, LooseData()).count() for x in _COUNTS))
                model = found.get("gen_ai.response.model", LooseData()).text() or self.model
                self.requests.record(span.text("spanId")[:200], model, tokens)
        if self.launch.resume:  # its totals are for the whole conversation
            return
        totals = parse_json(read_inside(self.launch.scratch, _TOTALS_FILE, 1 << 20))
        for name, metrics in totals.named("modelMetrics").items():
            tokens = Tokens.inclusive(*map(metrics.at("usage").count, _TOTALS))
            self.totals.record(name, name, tokens, total=True)


def _has_lendable_login() -> bool:
    return bool(variables([*_TOKENS, "COPILOT_PROVIDER_BASE_URL"]) or _state("copilotTokens").value)


def _payer(launch: Launch) -> Payer:
    if variables(["COPILOT_PROVIDER_BASE_URL"]):
        return Payer("the provider at COPILOT_PROVIDER_BASE_URL")
    token = next((f" ({name})" for name in _TOKENS if os.environ.get(name)), "")
    return Payer(f"your Copilot subscription{token}", subscription=True)


def _metering(model: str | None, prices: Prices) -> str | None:
    return unpriced("copilot", model or os.environ.get("COPILOT_MODEL"), prices) or (
        "copilot reports tokens some seconds late, so it can pass the cost ceiling. Its cost is "
        "reckoned from tokens, not from premium requests or credits."
    )


CLI = Cli(
    name="copilot",
    program="copilot",
    install="npm install -g @github/copilot",
    login="run `copilot login`, or set COPILOT_GITHUB_TOKEN",
    variables=(
        *("COPILOT_GITHUB_TOKEN", "COPILOT_PROVIDER_*", "COPILOT_MODEL", "COPILOT_OFFLINE"),
        *("GH_HOST", "COPILOT_GH_HOST"),
    ),
    home_files=_FILES,
    project_files=(
        r"\.github/(copilot[^/]*|agents|hooks|instructions|prompts|skills)",
        r"\.(github|vscode)/mcp\.jsonc?",
        r"\.copilot",
    ),
    stream=_Copilot,
    metering=_metering,
    payer=_payer,
    keychain=Keychain(
        has_only_login=lambda: bool(_state("loggedInUsers").value) and not _has_lendable_login(),
        command="gh auth token",
        variable="COPILOT_GITHUB_TOKEN",
        file=lambda: _FILES.real(".copilot/ralph-token"),
        outranked=_has_lendable_login,
    ),
    resumes=True,
)
