"""OpenAI's Codex CLI."""

import os
import re
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from ralph.agents.agent import Conversation, Launch
from ralph.agents.builtin import NEVER, Cli, Payer, Stream, option
from ralph.agents.failures import classify
from ralph.agents.home_files import HomeFiles
from ralph.agents.keychain import Keychain
from ralph.agents.loose_data import LooseData, parse_toml, read_settings_file
from ralph.agents.meter import Prices, Tokens, unpriced
from ralph.agents.output_lines import FileFollower, events_in
from ralph.agents.sandbox_needs import hosts_of, variables
from ralph.agents.user_setup import rewrite

_CONFIGS = (".codex/config.toml", ".codex/*.config.toml")  # the second are profiles


def _plugins() -> dict[str, Path]:
    folders = _FILES.real(".codex/plugins/cache").glob("*/*")
    listed = _config().named("plugins")
    return {name: at for at in folders if (name := f"{at.name}@{at.parent.name}") in listed}


_FILES = HomeFiles(
    owns=(".codex", ".agents"),
    settings=(
        *(*_CONFIGS, ".codex/AGENTS.md", ".codex/AGENTS.override.md", ".agents/skills"),
        *(f".codex/{name}" for name in ("hooks.json", "hooks", "agents", "rules", "skills")),
    ),
    logins=(".codex/auth.json",),
    single_use={"tokens.refresh_token": ""},
    project=(".codex/config.toml", ".codex/hooks.json", "AGENTS.md"),
    servers=dict.fromkeys(_CONFIGS, "mcp_servers"),
    plugins=_plugins,
    moved={".codex": ("CODEX_HOME", "")},
)
_KEYS = ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN", "OPENAI_API_KEY")
_COUNTS = ("input_tokens", "cached_input_tokens", "cache_write_input_tokens", "output_tokens")
_LOCAL_PROVIDERS = {"ollama": "http://localhost:11434", "lmstudio": "http://localhost:1234"}
_SESSIONS = ".codex/sessions"
_MAX_THREADS = 200
_NETWORK_WAITS = 3
_DENIED = re.compile(r"(Command|Tool call) blocked by \w+ hook.*|.*rejected: .*policy forbids.*")
_IN_A_FILE = "cli_auth_credentials_store=file"


def _config(args: tuple[str, ...] = ()) -> LooseData:
    """Read config.toml, overridden by the user's --profile and `-c KEY=VALUE` arguments."""
    args = tuple(x for arg in args for x in (arg.split("=", 1) if arg[:2] == "--" else [arg]))
    config = read_settings_file(_FILES.real(".codex/config.toml")).value or {}
    for flag, profile in pairwise(args):
        if flag in ("-p", "--profile"):
            layer = read_settings_file(_FILES.real(f".codex/{profile}.config.toml"))
            config = _layered(config, layer.value or {})
    for flag, setting in pairwise(args):
        if flag in ("-c", "--config"):
            key, _, value = setting.partition("=")
            *tables, name = key.strip().split(".")
            table = config
            for step in tables:
                table = table.setdefault(step, {}) if isinstance(table, dict) else None
            if isinstance(table, dict):
                table[name] = parse_toml(f"value = {value}").get("value") or value
    return LooseData(config)


def _layered(base: object, layer: object) -> object:
    if not (isinstance(base, dict) and isinstance(layer, dict)):
        return layer
    return base | {key: _layered(base.get(key), value) for key, value in layer.items()}


def _provider(config: LooseData) -> LooseData:
    return config.named("model_providers").get(config.text("model_provider"), LooseData())


def _tokens(usage: LooseData) -> Tokens:
    return Tokens.inclusive(*map(usage.count, _COUNTS))


def _request(thread: str, entry: LooseData) -> tuple[str, Tokens]:
    """A key for one request. Codex repeats an entry when only its rate limits have changed."""
    return thread, _tokens(entry.at("payload.info.total_token_usage"))


def _rollout(thread: str) -> str:
    return f"*/*/*/rollout-*-{thread}.jsonl"


class _Codex(Stream):
    refresh_hosts = ("auth.openai.com",)

    def prepare(self) -> list[str]:
        self._threads: dict[str, FileFollower | None] = {}  # its own, and those of sub-agents
        self._models: dict[str, str] = {}  # by thread
        self._waits = 0
        config = _config(self.launch.args)
        self.model = self.model or config.text("model") or None
        self._choose_service(config)
        if home := self.launch.home:
            self._adapt_settings(home)
        if self.setup.plugins:  # it looks for newer lists of them
            self.needless_hosts = (
                "github.com:443",
                "api.github.com:443",
                "codeload.github.com:443",
            )
        # Its own sandbox can't start inside ours as root, nor inside Seatbelt.
        self.seal_workspace = self.launch.read_only and self.launch.home is not None
        read_only = self.launch.read_only and not self.seal_workspace
        # The sandbox would refuse these hosts, and codex would linger over them at its exit.
        quiet = ["-c", "analytics.enabled=false", "-c", _IN_A_FILE]
        quiet += [] if self.setup.plugins else ["-c", "features.plugins=false"]
        quiet += ["-c", "features.apps=false"]  # a ChatGPT account's connectors lead past it
        # Not --ephemeral: only its session files tell of usage before the end.
        return [
            *("exec", "--json", "--skip-git-repo-check"),
            "--sandbox=read-only" if read_only else "--dangerously-bypass-approvals-and-sandbox",
            *(quiet if self.launch.home else []),
            *option("--model", self.launch.model),
            *self.launch.args,
            *self._resumption(),
        ]

    def _adapt_settings(self, home: Path) -> None:
        """Codex trusts projects and hooks by their paths, which are different here."""
        moves = {
            _FILES.real(".codex"): home / ".codex",
            _FILES.real(".codex").resolve(): home / ".codex",
        }
        moves |= {self.launch.checkout: self.launch.workspace} if self.launch.checkout else {}
        for name in _FILES.present(_CONFIGS):
            config = read_settings_file(home / name)
            before = repr(config.value)
            for table in (config.get("projects"), config.get("hooks.state")):
                for old, new in moves.items() if isinstance(table, dict) else ():
                    assert isinstance(table, dict)
                    for key in [key for key in table if f"{key}/".startswith(f"{old}/")]:
                        table[str(new) + key.removeprefix(str(old))] = table[key]
            if isinstance(plugins := config.get("plugins"), dict):
                for plugin in plugins:
                    plugins[plugin] = _layered(
                        plugins[plugin], {"enabled": plugin in self.setup.plugins}
                    )
            if isinstance(config.value, dict) and repr(config.value) != before:
                rewrite(home, name, config.value)

    def _resumption(self) -> list[str]:
        if not (earlier := self.launch.resume):
            return []
        _FILES.restore(earlier.files, self.launch.home)
        for name, data in earlier.files.items():
            thread = name.removesuffix(".jsonl")[-len(earlier.id) :]
            self._follow(thread)
            self.requests.counted_before |= {_request(thread, x) for x in events_in(data)}
        self._threads = {earlier.id: None, **self._threads}
        # Unless told, it goes back to the folder where the conversation began.
        return ["--cd", str(self.launch.workspace), "resume", earlier.id, "-"]

    def conversation(self) -> Conversation | None:
        files = _FILES.collect(_SESSIONS, map(_rollout, self._threads), self.launch.home)
        return Conversation(next(iter(self._threads)), files) if files else None

    def _choose_service(self, config: LooseData) -> None:
        name = config.text("model_provider")
        if "--oss" in self.launch.args:
            name = config.text("oss_provider") or "ollama"
        provider = config.named("model_providers").get(name, LooseData())
        url = (
            provider.text("base_url")
            or _LOCAL_PROVIDERS.get(name)
            or config.text("openai_base_url")
            or os.environ.get("OPENAI_BASE_URL")
        )
        self.unexplained_endpoint = url or ""
        self.hosts = hosts_of(url) or ("api.openai.com", "chatgpt.com", *self.refresh_hosts)
        keys = (provider.at("env_key"), *provider.named("env_http_headers").values())
        self.pass_env += variables(key.text() for key in keys)

    def read(self, event: LooseData) -> None:
        match event.text("type"):
            case "thread.started":
                self._follow(event.text("thread_id"))
            case "item.started" | "item.completed" if event.text("item.type") != "error":
                self._item(event.at("item"), event.text("type") == "item.started")
            case "error" if not self.succeeded:
                self._waits += "waiting for network" in event.text("message")
                patience = 0 if self._waits >= _NETWORK_WAITS else NEVER
                self.fail(classify(event.text("message")), patience=patience)
            case "turn.failed":
                self.fail(classify(event.text("error.message")))
            case "turn.completed":
                self.read_side_files()  # for the model's name
                if not self.launch.resume:  # or the figures are for the whole conversation
                    self.totals.record("turn", self.model, _tokens(event.at("usage")), total=True)
                self.succeed()

    def _item(self, item: LooseData, started: bool) -> None:
        if not self.succeeded:
            self.working()
        self._waits = 0
        if not started and item.text("type") in (
            "command_execution",
            "file_change",
            "mcp_tool_call",
        ):
            self.tool_ended("the command was declined" if item.text("status") == "declined" else "")
        for thread in item.each("receiver_thread_ids"):
            self._follow(thread.text())
        match item.text("type"), started:
            case "agent_message", False:
                self.message = item.text("text")
                self.say(self.message)
            case "command_execution", True:
                self.say_tool("shell", item)
            case "file_change", False:
                self.say("edit: " + ", ".join(x.text("path") for x in item.each("changes")))
            case kind, True:
                self.say(item.text("tool") or kind)

    def _follow(self, thread: str) -> None:
        if re.fullmatch(r"[\w-]{1,64}", thread, re.ASCII) and len(self._threads) < _MAX_THREADS:
            self._threads.setdefault(thread, None)

    def read_side_files(self) -> None:
        for thread, follower in self._threads.items():
            if follower := follower or self._find(thread):
                self._threads[thread] = follower
                for entry in follower.read():
                    self._session_entry(thread, entry)

    def _find(self, thread: str) -> FileFollower | None:
        sessions = _FILES.used(_SESSIONS, self.launch.home)
        with suppress(OSError):
            for path in sessions.glob(_rollout(thread)):
                return FileFollower(path)
        return None

    def _session_entry(self, thread: str, entry: LooseData) -> None:
        if entry.text("type") == "turn_context" and (named := entry.text("payload.model")):
            self._models[thread] = named
            self.model = self._models.get(next(iter(self._threads)), self.model)
        elif entry.text("payload.type").endswith("call_output"):  # stdout omits a refused call
            if denial := _DENIED.search(str(entry.get("payload.output"))[:2000]):
                self.tool_ended(denial[0])
        elif entry.text("payload.type") == "token_count":
            tokens = _tokens(entry.at("payload.info.last_token_usage"))
            model = self._models.get(thread, self.model)
            self.requests.record(_request(thread, entry), model, tokens)


def _logged_out() -> bool:
    config = _config()
    elsewhere = ("model_provider", "profile", "openai_base_url", "cli_auth_credentials_store")
    return not (
        variables([*_KEYS, "OPENAI_BASE_URL"])
        or _FILES.real(_FILES.logins[0]).exists()
        or any(map(config.get, elsewhere))
    )


def _payer(launch: Launch) -> Payer | None:
    config, stored = _config(launch.args), read_settings_file(_FILES.real(_FILES.logins[0]))
    provider = _provider(config)
    if provider.value and not provider.get("requires_openai_auth"):
        return Payer(f"the provider {config.text('model_provider')}")
    if variables(["CODEX_API_KEY"]):
        unused = ", and not your subscription (unset it for that)" if stored.get("tokens") else ""
        return Payer(f"CODEX_API_KEY{unused}")
    if stored.get("tokens") and stored.text("auth_mode").lower() != "apikey":
        return Payer("your ChatGPT subscription", subscription=True, stored=True)
    return None


def _in_keychain() -> bool:
    config = _config()
    lent = variables(_KEYS) or _FILES.real(_FILES.logins[0]).exists() or _provider(config).value
    return not lent and config.text("cli_auth_credentials_store") in ("keyring", "auto")


def _metering(model: str | None, prices: Prices) -> str | None:
    return unpriced("codex", model or _config().text("model"), prices)


CLI = Cli(
    name="codex",
    program="codex",
    install="npm install -g @openai/codex",
    login="run `codex login`, or set CODEX_API_KEY",
    variables=(*_KEYS, "OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"),
    home_files=_FILES,
    project_files=(r"\.codex",),
    stream=_Codex,
    metering=_metering,
    logged_out=_logged_out,
    payer=_payer,
    keychain=Keychain(_in_keychain, f"codex -c {_IN_A_FILE} login"),
    authorities="CODEX_CA_CERTIFICATE",
    resumes=True,
)
