"""opencode."""

import json
import os
import re
import time
from contextlib import closing, suppress
from functools import cached_property
from pathlib import Path

from ralph.agents import clouds
from ralph.agents.agent import CONVERSATION_BYTES, MESSAGE_BYTES, Conversation, Launch
from ralph.agents.builtin import NEVER, Cli, Payer, Stream, option
from ralph.agents.failures import classify
from ralph.agents.home_files import HomeFiles
from ralph.agents.loose_data import LooseData, parse_json, parse_jsonc, read_settings_file
from ralph.agents.meter import Tokens
from ralph.agents.sandbox_needs import hosts_of, variables
from ralph.system.files import read_inside, read_text, write_inside

_CONFIGS = tuple(
    f".config/opencode/{x}" for x in ("config.json", "opencode.json", "opencode.jsonc")
)


def _plugins() -> dict[str, Path]:
    return {file.stem: file for file in _FILES.real(".config/opencode").glob("plugin*/*.[jt]s")}


_FILES = HomeFiles(
    owns=(".config/opencode", ".local/share/opencode", ".local/state/opencode", ".agents", ".aws"),
    settings=(
        *_CONFIGS,
        *(f".config/opencode/{name}" for name in ("AGENTS.md", "agent", "agents", "skills")),
        *(".config/opencode/command*", ".agents/skills", ".local/state/opencode/model.json"),
    ),
    logins=(".local/share/opencode/auth.json",),
    single_use={"openai.refresh": "", "anthropic.refresh": ""},
    project=("opencode.json", "opencode.jsonc", "AGENTS.md"),
    servers=dict.fromkeys(_CONFIGS, "mcp"),
    plugins=_plugins,
    moved={
        ".cache": ("XDG_CACHE_HOME", ""),
        ".config": ("XDG_CONFIG_HOME", ""),
        ".local/share": ("XDG_DATA_HOME", ""),
        ".local/state": ("XDG_STATE_HOME", ""),
    },
)
_PROVIDERS = {  # the variable with its key, then its hosts
    "anthropic": ("ANTHROPIC_API_KEY", "api.anthropic.com"),
    "deepseek": ("DEEPSEEK_API_KEY", "api.deepseek.com"),
    "github-copilot": ("", "api.github.com", "*.githubcopilot.com"),
    "google": ("GOOGLE_GENERATIVE_AI_API_KEY", "generativelanguage.googleapis.com"),
    "groq": ("GROQ_API_KEY", "api.groq.com"),
    "mistral": ("MISTRAL_API_KEY", "api.mistral.ai"),
    "openai": ("OPENAI_API_KEY", "api.openai.com", "chatgpt.com", "auth.openai.com"),
    "opencode": ("OPENCODE_API_KEY", "opencode.ai"),
    "opencode-go": ("OPENCODE_API_KEY", "opencode.ai"),
    "openrouter": ("OPENROUTER_API_KEY", "openrouter.ai"),
    "xai": ("XAI_API_KEY", "api.x.ai"),
    "zai": ("ZHIPU_API_KEY", "api.z.ai"),
    "zai-coding-plan": ("ZHIPU_API_KEY", "api.z.ai"),
    "cerebras": ("CEREBRAS_API_KEY", "api.cerebras.ai"),
    "togetherai": ("TOGETHER_API_KEY", "api.together.xyz"),
    "deepinfra": ("DEEPINFRA_API_KEY", "api.deepinfra.com"),
    "vercel": ("AI_GATEWAY_API_KEY", "ai-gateway.vercel.sh"),
}
_DENIED = re.compile(r"rule which prevents|rejected permission|tried to call unavailable tool")
_VARIABLE = re.compile(r"\{env:(\w+)\}")
_LOGGED = re.compile(r'"stream error".* small=false .*mode=primary .*?error="(?:\w+Error: )?(.*)"')
_COUNTS = ("input", "cache.read", "cache.write", "output")
_DATABASE = "conversation.db"
_MAX_OVERFLOWS = 3
_SILENCE_SECONDS = 60


class _Opencode(Stream):
    retry_prefix = b"timestamp="

    def prepare(self) -> list[str]:
        self._used_tools = False  # in this step
        self._summarising = False
        self._overflows = 0  # since the last step of real work
        self.env = {"OPENCODE_DISABLE_AUTOUPDATE": "1"}
        if self.launch.only_reads:
            self.env["OPENCODE_PERMISSION"] = json.dumps({"bash": "deny", "edit": "deny"})
        if (home := self.launch.home) and not self.setup.plugins:
            # With no plugin, it needn't fetch their library at every start.
            lock = {"packages": {"": {"dependencies": {"@opencode-ai/plugin": "*"}}}}
            write_inside(home, ".config/opencode/package-lock.json", json.dumps(lock).encode())
            write_inside(home, ".config/opencode/node_modules/.keep", b"")
        self._choose_service()
        return [
            *("run", "--format", "json", "--auto", "--dir", str(self.launch.workspace)),
            *("--title", "ralph"),  # or it asks the model for one
            *("--print-logs", "--log-level", "ERROR"),  # the only sign that it waits out a limit
            *option("--model", self.launch.model),
            *self._history(),
            *self.launch.args,
        ]

    def _history(self) -> list[str]:
        """Arguments to resume. A conversation that is to be kept gets a database of its own."""
        self._id = ""
        database = self.launch.scratch / _DATABASE
        if self.launch.keep:
            self.env["OPENCODE_DB"] = str(database)
        if not (earlier := self.launch.resume):
            return []
        for name, data in earlier.files.items():
            write_inside(self.launch.scratch, name, data)
        if not _move_sessions(database, self.launch.workspace):
            database.write_bytes(b"")  # it then finds no such session, and fails at once
        return ["--session", earlier.id]

    def conversation(self) -> Conversation | None:
        names = (_DATABASE, f"{_DATABASE}-wal")
        found = {x: read_inside(self.launch.scratch, x, CONVERSATION_BYTES // 2) for x in names}
        files = {name: data for name, data in found.items() if data}
        return Conversation(self._id, files) if self._id and _DATABASE in files else None

    def _choose_service(self) -> None:
        paths = [_FILES.real(name) for name in _CONFIGS]
        if os.path.isfile(extra := os.environ.get("OPENCODE_CONFIG", "")):
            paths.append(Path(extra).absolute())
            self.env["OPENCODE_CONFIG"] = str(paths[-1])
            self.readable += (paths[-1],)
        texts = [*map(read_text, paths), os.environ.get("OPENCODE_CONFIG_CONTENT", "")]
        urls: dict[str, str] = {}
        options: dict[str, LooseData] = {}
        for config in map(parse_jsonc, texts):
            self.model = self.launch.model or config.text("model") or self.model
            for name, provider in config.named("provider").items():
                options[name] = provider.at("options")
                if url := provider.text("options.baseURL"):
                    urls[name] = _VARIABLE.sub(lambda found: os.environ.get(found[1], ""), url)
        keys = _VARIABLE.findall("".join(texts))
        for name in [self.model.partition("/")[0]] if self.model else [*urls, *_logins()]:
            key, *hosts = _PROVIDERS.get(name) or self._listed_provider(name)
            keys.append(key or f"{name.upper().replace('-', '_')}_API_KEY")
            self.hosts += hosts_of(urls.get(name)) or tuple(hosts)
            self._reach_cloud(name, options.get(name, LooseData()))
        self.hosts += ("models.opencode.ai",)  # its table of models and prices
        self.pass_env += variables(keys)

    def _listed_provider(self, name: str) -> tuple[str, ...]:
        """The key and host that opencode's own table gives for a provider."""
        if name not in self._provider_table:
            return ("",)
        provider = self._provider_table[name]
        self.pass_env += variables(key.text() for key in provider.each("env"))
        return ("", *hosts_of(os.path.expandvars(provider.text("api"))))

    @cached_property
    def _provider_table(self) -> dict[str, LooseData]:
        return read_settings_file(_FILES.real(".cache/opencode/models.json")).named()

    def _reach_cloud(self, name: str, options: LooseData) -> None:
        env, login = dict(os.environ), _stored().get(name, LooseData())
        if name == "amazon-bedrock":
            stated = {f"AWS_{key.upper()}": options.text(key) for key in ("region", "profile")}
            self.require(clouds.aws(env | {k: v for k, v in stated.items() if v}, self.launch.home))
        elif name.startswith("azure"):
            variable = f"{name.upper().replace('-', '_')}_RESOURCE_NAME"
            stated_name = options.text("resourceName") or login.text("metadata.resourceName")
            self.require(clouds.azure(env, stated_name or env.get(variable)))
        elif name.startswith("google-vertex"):
            self.pass_env += variables(["VERTEX_LOCATION", "GOOGLE_VERTEX_*"])
            regions = (env[key] for key in env if re.search("(CLOUD|VERTEX)_LOCATION$", key))
            self.require(clouds.google(env, "us-central1", options.text("location"), *regions))
        elif domain := login.text("enterpriseUrl").removeprefix("https://").strip("/"):
            self.hosts += hosts_of(*(f"https://{x}{domain}" for x in ("", "api.", "copilot-api.")))

    def read(self, event: LooseData) -> None:
        part = event.at("part")
        if not self._id and re.fullmatch(r"ses_\w{1,64}", event.text("sessionID"), re.ASCII):
            self._id = event.text("sessionID")
        match event.text("type"):
            case "step_start":
                self.message, self._used_tools = "", False
                self._resume()
            case "text" if part.get("synthetic"):  # it tells itself to go on after a summary
                self._resume()
            case "text":
                self.message = f"{self.message}\n{part.text('text')}"[-MESSAGE_BYTES:]
                self.say(part.text("text"))
            case "tool_use":
                self._used_tools = True
                self.say_tool(part.text("tool"), part.at("state.input"))
                said = part.text("state.error") or part.text("state.input.error")
                self.tool_ended(said if _DENIED.search(said[:300]) else "")
            case "step_finish":
                self._step(part)
            case "error":
                self._error(event.at("error"))

    def _resume(self) -> None:
        if self._overflows < _MAX_OVERFLOWS:
            self.working()

    def _step(self, part: LooseData) -> None:
        tokens = Tokens(*map(part.at("tokens").count, _COUNTS))
        tokens = tokens._replace(output=tokens.output + part.count("tokens.reasoning"))
        dollars = part.number("cost") or None  # it says 0 for a model that it has no price for
        key = part.text("id")[:200] or object()
        self.requests.record(key, self.model, tokens, reported_usd=dollars)
        if self._summarising:
            self._summarising = False
            return
        self._overflows = 0
        self.working()
        if part.text("reason") == "stop":
            self.succeed()
            if self._used_tools:  # some providers say "stop" here too, and it goes on
                self.over_at = NEVER

    def _error(self, error: LooseData) -> None:
        data = error.at("data")
        wait = data.text("responseHeaders.retry-after")
        resets_at = parse_json(data.text("responseBody")).count("error.resets_at") or (
            time.time() + int(wait) if re.fullmatch(r"[0-9]{1,9}", wait) else 0
        )
        name = error.text("name")
        failure = classify(data.text("message"), data.count("statusCode"), name, resets_at)
        # It summarises the conversation and tries again, however often that has failed.
        self._summarising = failure.kind == "context"
        self._overflows += self._summarising
        hopeful = self._summarising and self._overflows < _MAX_OVERFLOWS
        self.fail(failure, patience=NEVER if hopeful else 0)

    def read_retry(self, line: str) -> None:
        if not (logged := _LOGGED.search(line)):
            return
        failure = classify(logged[1])
        if failure.kind == "limit":
            lasting = "usage limit" in failure.message.lower()
            self.fail(failure, patience=0 if lasting else _SILENCE_SECONDS)
        elif failure.kind == "overload":
            self.fail(failure, patience=NEVER)


def _move_sessions(database: Path, workspace: Path) -> bool:
    """Point the stored sessions at this workspace, since a resumed one ignores --dir."""
    import sqlite3

    with suppress(sqlite3.Error), closing(sqlite3.connect(database)) as connection, connection:
        # The agent could write this file, so nothing in it gets to run for long.
        connection.execute("PRAGMA trusted_schema = OFF")
        connection.set_progress_handler(lambda: 1, 1_000_000)
        connection.execute("UPDATE session SET directory = ?", [str(workspace)])
        return True
    return False


def _stored() -> dict[str, LooseData]:
    return read_settings_file(_FILES.real(_FILES.logins[0])).named()


def _payer(launch: Launch) -> Payer | None:
    named = (read_settings_file(_FILES.real(name)).text("model") for name in reversed(_CONFIGS))
    if not (provider := (launch.model or next(filter(None, named), "")).partition("/")[0]):
        return None
    if _stored().get(provider, LooseData()).text("type") == "oauth":
        return Payer(f"your {provider} subscription", subscription=True, stored=True)
    return Payer(f"the provider {provider}")


def _logins() -> list[str]:
    """The providers that it may choose from when no model is named. With none it uses its own."""
    keyed = [name for name, (key, *_) in _PROVIDERS.items() if os.environ.get(key)]
    return [*_stored(), *keyed] or ["opencode"]


CLI = Cli(
    name="opencode",
    program="opencode",
    install="npm install -g opencode-ai",
    login="run `opencode auth login`, or set your provider's API key",
    variables=("OPENCODE_CONFIG_CONTENT", "OPENCODE_PERMISSION", "OPENCODE_DISABLE_*"),
    home_files=_FILES,
    project_files=(r"\.opencode", r"opencode\.jsonc?", r"CONTEXT\.md"),
    stream=_Opencode,
    metering=lambda model, prices: (
        "opencode reports cost only after each step's tools have finished, and none for sub-agents "
        "or for a model that it has no price for, so it can pass the cost ceiling."
    ),
    payer=_payer,
    resumes=True,
)
