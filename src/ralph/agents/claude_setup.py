"""Claude Code as the user has set it up: its files, servers, plugins, variables and logins."""

import os
from pathlib import Path

from ralph.agents.agent import Launch
from ralph.agents.builtin import Payer, ask
from ralph.agents.home_files import HomeFiles
from ralph.agents.keychain import Keychain
from ralph.agents.loose_data import LooseData, parse_json, read_settings_file
from ralph.system.git import try_git

SETTINGS, LOCAL_SETTINGS = ".claude/settings.json", ".claude/settings.local.json"


def _state() -> LooseData:
    return read_settings_file(FILES.real(".claude.json"))


def project_state(checkout: Path | None) -> LooseData:
    return _state().named("projects").get(str(checkout), LooseData())


def _servers(checkout: Path | None) -> dict[str, LooseData]:
    """Those of the user's scope, of an uncommitted .mcp.json, and of the local scope."""
    found = _state().named("mcpServers")
    listed = checkout and read_settings_file(checkout / ".mcp.json").named("mcpServers")
    if checkout and listed and not try_git(checkout, "ls-files", ".mcp.json").stdout:
        found |= listed
    return found | project_state(checkout).named("mcpServers")


def _plugins() -> dict[str, Path]:
    installed = read_settings_file(FILES.real(".claude/plugins/installed_plugins.json"))
    return {
        name: Path(folder)
        for name, installs in installed.named("plugins").items()
        for install in installs.each() or [installs]
        if os.path.isdir(folder := install.text("installPath"))
    }


FILES = HomeFiles(
    owns=(".claude", ".claude.json", ".aws"),
    settings=(
        *(SETTINGS, ".claude/CLAUDE.md", ".claude/output-styles"),
        *(f".claude/{name}" for name in ("agents", "commands", "hooks", "rules", "skills")),
    ),
    logins=(".claude/.credentials.json",),
    single_use={"claudeAiOauth.refreshToken": None},
    project=(SETTINGS, LOCAL_SETTINGS, "CLAUDE.md", ".claude/CLAUDE.md"),
    other_servers=_servers,
    plugins=_plugins,
    copies_plugins=False,
    # The rest of this file is about the user's other projects.
    excerpts={".claude.json": ("oauthAccount", "primaryApiKey", "hasCompletedOnboarding")},
    moved={
        ".claude": ("CLAUDE_CONFIG_DIR", ""),
        ".claude.json": ("CLAUDE_CONFIG_DIR", ".claude.json"),
    },
)
_KEYS = ("ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY")  # in the order that it prefers them
_SUBSCRIPTION_TOKEN = "CLAUDE_CODE_OAUTH_TOKEN"
_CLOUDS = {"BEDROCK": "Bedrock", "MANTLE": "Bedrock", "VERTEX": "Vertex AI", "FOUNDRY": "Foundry"}


def users_variables(checkout: Path | None) -> dict[str, str]:
    """The variables, with those of the user's own settings. Committed settings open no host."""
    files = [FILES.real(SETTINGS), *([checkout / LOCAL_SETTINGS] if checkout else [])]
    tables = (read_settings_file(file).named("env") for file in files)
    return {**os.environ, **{name: str(x.value) for env in tables for name, x in env.items()}}


def chosen_cloud(env: dict[str, str]) -> str | None:
    chosen = (x for x in _CLOUDS if env.get(f"CLAUDE_CODE_USE_{x}", "").lower() in ("1", "true"))
    return next(map(_CLOUDS.get, chosen), None)


def _own_payer(checkout: Path | None = None) -> Payer | None:
    """The login that it prefers, among those that can be lent as they are."""
    env = users_variables(checkout)
    stored = FILES.real(FILES.logins[0])
    if cloud := chosen_cloud(env):
        return Payer(f"your {cloud} account")
    if key := next(filter(env.get, _KEYS), None):
        unused = stored.exists() or _state().get("oauthAccount") or env.get(_SUBSCRIPTION_TOKEN)
        return Payer(key + (", and not your subscription (unset it for that)" if unused else ""))
    if read_settings_file(FILES.real(SETTINGS)).get("apiKeyHelper"):
        return Payer("the key from your apiKeyHelper")
    if env.get(_SUBSCRIPTION_TOKEN):
        return Payer(f"your subscription ({_SUBSCRIPTION_TOKEN})", subscription=True)
    if read_settings_file(stored).get("claudeAiOauth"):
        return Payer("your subscription", subscription=True, stored=True)
    return Payer("your Console key") if _state().get("primaryApiKey") else None


def who_pays(launch: Launch) -> Payer | None:
    if payer := _own_payer(launch.checkout):
        return payer
    subscribed = KEYCHAIN.saved() or "subscription" in _state().text("oauthAccount.billingType")
    return Payer("your subscription", subscription=True) if subscribed else None


def login_status() -> LooseData:
    """What claude says of a login that isn't in a file or variable: only it knows them all."""
    if _own_payer(Path.cwd()) or KEYCHAIN.saved():
        return LooseData()
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    return parse_json(ask("claude", "auth", "status", env=quiet))


def _in_keychain() -> bool:
    status = login_status()
    from_login = status.text("authMethod") == "claude.ai" or "/login" in status.text("apiKeySource")
    return status.get("loggedIn") is True and (from_login or not status.get("authMethod"))


KEYCHAIN: Keychain = Keychain(
    has_only_login=_in_keychain,
    command="claude setup-token",
    variable=_SUBSCRIPTION_TOKEN,
    file=lambda: FILES.real(".claude/ralph-token"),
    outranked=lambda: bool(_own_payer()),
)
