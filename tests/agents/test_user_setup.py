"""What an agent is given of the user's set-up and logins, and what it isn't."""

import json
import os
import threading
import time
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.agents import Launch, find_agent, instructs_agents
from ralph.agents.failures import classify
from ralph.agents.ignored_files import ignored_setup
from ralph.agents.named_paths import imports, paths_in
from ralph.core.reply import Usage
from ralph.core.settings import Settings
from support.parts import until, write

LOGIN = ".claude/.credentials.json"


@pytest.fixture
def private(tmp_path):
    return tmp_path / "private"


def login(token, seconds):
    tokens = {"accessToken": token, "refreshToken": f"{token}-refresh"}
    return json.dumps({"claudeAiOauth": {**tokens, "expiresAt": int(time.time() + seconds) * 1000}})


def tokens_in(home):
    found = json.loads((home / LOGIN).read_text())["claudeAiOauth"]
    return found["accessToken"], found["refreshToken"]


def test_one_agent_at_a_time_holds_the_refresh_token_and_the_others_follow(user_home, tmp_path):
    write(user_home, {LOGIN: login("old", 3600)})
    first, second = tmp_path / "first", tmp_path / "second"
    holder, follower = (
        find_agent("claude", Settings()).start(Launch(tmp_path, home, tmp_path, "Go"))
        for home in (first, second)
    )
    holder.__enter__()
    with follower as session:
        assert (tokens_in(first), tokens_in(second)) == (("old", "old-refresh"), ("old", None))
        write(first, {LOGIN: login("new", 3600)})
        until(lambda: tokens_in(second) == ("new", None), "the new access token arrives")
        holder.__exit__(None, None, None)
        until(lambda: tokens_in(second) == ("new", "new-refresh"), "the turn passes on")
        session.feed(b'{"type": "result", "is_error": true, "api_error_status": 401}\n')
        assert session.reply(1, False).failure.kind == "overload"
    assert tokens_in(user_home) == ("new", "new-refresh")


def test_an_agent_waits_for_anothers_refresh_and_a_trial_takes_no_turn(start, user_home, tmp_path):
    write(user_home, {LOGIN: login("old", -1)})
    start("claude", home=tmp_path / "shell", trial=True)
    start("claude", home=tmp_path / "first")
    assert tokens_in(tmp_path / "first") == ("old", "old-refresh")
    threading.Timer(0.3, write, [tmp_path / "first", {LOGIN: login("new", 3600)}]).start()
    start("claude", home=tmp_path / "second")
    assert tokens_in(tmp_path / "second") == ("new", None)


def test_what_commands_refer_to_arrives_but_no_history_or_guarded_file(start, user_home, private):
    guard = "grep -q ~/diary.txt && exit 2; $HOME/bin/check ~/.ssh/run.sh"
    settings = {
        "hooks": {"PreToolUse": [{"hooks": [{"command": guard}]}]},
        "apiKeyHelper": "cat ~/key",
        "permissions": {"deny": [{"command": "~/bin/denied.sh"}]},
    }
    texts = ["diary.txt", "key", "bin/check", "bin/denied.sh", ".ssh/run.sh", ".claude/projects/a"]
    write(user_home, dict.fromkeys([*texts, ".claude/kit/flow.md"], "") | {
        ".claude/settings.json": json.dumps(settings),
        ".claude/commands/go.md": "Follow ~/.claude/kit/flow.md, and read ~/.claude/projects.",
    })  # fmt: skip
    (user_home / "bin/check").chmod(0o755)
    session = start("claude", home=private)
    assert [name for name in texts if (private / name).exists()] == ["key", "bin/check"]
    assert (private / ".claude/kit/flow.md").exists()
    shown = {str(x.relative_to(user_home)) for x in session.readable if x.is_relative_to(user_home)}
    assert shown == {"key", "bin/check", ".claude/kit"}


def test_a_committed_file_imports_nothing_from_the_rest_of_the_home(
    start, user_home, private, tmp_path
):
    write(user_home, {"diary.md": "", ".claude/mine.md": ""})
    write(tmp_path, {"repo/CLAUDE.md": "@~/diary.md @~/.claude/mine.md"})
    start("claude", home=private, checkout=tmp_path / "repo")
    assert [path.name for path in private.rglob("*.md")] == ["mine.md"]


@pytest.mark.parametrize(
    ("agent", "file", "key"),
    [
        ("gemini", ".gemini/settings.json", "mcpServers"),
        ("opencode", ".config/opencode/opencode.jsonc", "mcp"),
        ("copilot", ".copilot/mcp-config.json", "mcpServers"),
        ("cursor", ".cursor/mcp.json", "mcpServers"),
        ("amp", ".config/amp/settings.json", "amp.mcpServers"),
    ],
)
def test_only_chosen_servers_arrive_with_their_hosts_and_variables(
    start, user_home, private, monkeypatch, agent, file, key
):
    servers = {}
    for name in ("shop", "mail"):
        monkeypatch.setenv(f"{name}_key", "dummy")
        servers[name] = {"url": f"https://{name}.example/mcp", "headers": {"a": f"${{{name}_key}}"}}
    write(user_home, {file: f"\ufeff// mine\r\n{json.dumps({key: servers})}"})
    session = start(agent, home=private, mcp=("shop",))
    assert json.loads((private / file).read_text()) == {key: {"shop": servers["shop"]}}
    assert [x for x in session.hosts if x.endswith(".example")] == ["shop.example"]
    assert session.pass_env == ("shop_key",)
    assert "shop.example" not in start(agent, home=private, mcp=("shop",), read_only=True).hosts


def test_codex_reaches_its_profiles_provider_and_has_only_chosen_plugins(start, user_home, private):
    write(user_home, {
        ".codex/config.toml": '[plugins."a@m"]\nenabled = true\n[plugins."b@m"]\nenabled = true',
        ".codex/x.config.toml": 'model_provider = "x"\nmodel_providers.x.base_url = "https://x.example"',
        **{f".codex/plugins/cache/m/{name}/1/file": "" for name in "ab"},
    })  # fmt: skip
    session = start("codex", home=private, args=("--profile=x",), plugins=("a",))
    assert session.hosts == ("x.example",)
    assert [path.name for path in private.glob(".codex/plugins/cache/m/*")] == ["a"]
    plugins = tomllib.loads((private / ".codex/config.toml").read_text())["plugins"]
    assert plugins == {"a@m": {"enabled": True}, "b@m": {"enabled": False}}


@pytest.mark.parametrize(
    ("agent", "env", "host"),
    [
        ("claude", "CLAUDE_CODE_USE_VERTEX=1 CLOUD_ML_REGION=us-west1", "us-west1-aiplatform."),
        (
            "claude",
            "CLAUDE_CODE_USE_FOUNDRY=1 ANTHROPIC_FOUNDRY_RESOURCE=ours",
            "ours.services.ai.",
        ),
        ("claude", "CLAUDE_CODE_USE_BEDROCK=1 AWS_REGION=eu-west-1", "sts.eu-west-1.amazonaws.com"),
        ("copilot", "GH_HOST=ours.ghe.com", "copilot-api.ours.ghe.com"),
        ("opencode:opencode-go/m", "", "opencode.ai"),
        ("opencode:zai-coding-plan/m", "", "api.z.ai"),
        ("opencode:amazon-bedrock/m", "", "bedrock-runtime.us-east-1.amazonaws.com"),
        ("opencode:azure/m", "AZURE_RESOURCE_NAME=ours", "ours.openai.azure.com"),
        ("opencode:listed/m", "", "listed.example"),
    ],
)
def test_another_provider_is_reached(start, user_home, monkeypatch, agent, env, host):
    table = {"listed": {"api": "https://listed.example/v1"}}
    write(user_home, {".cache/opencode/models.json": json.dumps(table)})
    for setting in env.split():
        monkeypatch.setenv(*setting.split("="))
    name, _, model = agent.partition(":")
    assert any(one.startswith(host) for one in start(name, model=model or None).hosts)


def test_of_the_aws_profiles_only_the_one_in_use_is_lent(start, user_home, private, monkeypatch):
    config = "[profile ai]\nsso_session = co\n[sso-session co]\nsso_region = eu-north-1\n"
    write(user_home, {".aws/config": f"{config}[profile prod]\n", ".aws/credentials": "[prod]\n"})
    monkeypatch.setenv("CLAUDE_CODE_USE_BEDROCK", "1")
    monkeypatch.setenv("AWS_PROFILE", "ai")
    assert "portal.sso.eu-north-1.amazonaws.com" in start("claude", home=private).hosts
    lent = "".join(path.read_text() for path in (private / ".aws").iterdir())
    assert lent.split() == config.split()


def test_a_key_pays_before_a_subscription(user_home, tmp_path, monkeypatch):
    write(user_home, {LOGIN: login("old", 3600)})
    agent = find_agent("claude", Settings())
    assert agent.payer(tmp_path, None, ()).subscription
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    assert agent.payer(tmp_path, None, ()).source.startswith("ANTHROPIC_API_KEY, and not your sub")


@pytest.mark.parametrize(
    ("agent", "file", "text", "key"),
    [
        ("copilot", ".copilot/config.json", '{"logged_in_users": [{"login": "me"}]}', "GH_TOKEN"),
        ("codex", ".codex/config.toml", 'cli_auth_credentials_store = "keyring"', "CODEX_API_KEY"),
    ],
)
def test_a_keychain_login_matters_only_in_a_sandbox_and_without_a_key(
    user_home, monkeypatch, agent, file, text, key
):
    write(user_home, {file: text})
    assert find_agent(agent, Settings()).keychain_out_of_reach()
    assert not find_agent(agent, Settings(sandbox="none")).keychain_out_of_reach()
    monkeypatch.setenv(key, "dummy")
    assert not find_agent(agent, Settings()).keychain_out_of_reach()


def test_a_proxy_in_local_settings_goes_behind_the_sandboxs_own(start, private, tmp_path):
    name, proxy = ".claude/settings.local.json", "http://proxy.example:3128"
    write(tmp_path / "repo", {name: json.dumps({"env": {"HTTPS_PROXY": proxy}})})
    session = start("claude", home=private, checkout=tmp_path / "repo", ignored_files=(name,))
    assert session.upstream == {"https_proxy": proxy}
    assert json.loads((tmp_path / name).read_text()) == {"env": {}}


def test_an_ignored_folder_arrives_with_its_linked_skills_and_no_other_checkout(tmp_path):
    names = ["shared/SKILL.md", "repo/.claude/worktrees/a/CLAUDE.md", "repo/.claude/skills/b.md"]
    write(tmp_path, dict.fromkeys([*names, "repo/.mcp.json", "repo/.env"], ""))
    (tmp_path / "repo/.claude/skills/a").symlink_to(tmp_path / "shared")
    found = ignored_setup(tmp_path / "repo", [".claude", ".mcp.json", ".env"], instructs_agents)
    assert set(found) == {".claude/skills/a/SKILL.md", ".claude/skills/b.md"}


def test_cursors_usage_is_counted(start):
    used = {"inputTokens": 1, "outputTokens": 20, "cacheReadTokens": 300, "cacheWriteTokens": 4000}
    session = start("cursor")
    session.feed(json.dumps({"type": "result", "usage": used}).encode())
    assert session.reply(0, False).usage == Usage(4321)


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("stream disconnected: invalid peer certificate: UnknownIssuer", "unreachable"),
        ("fetch failed: unable to verify the first certificate", "unreachable"),
        ("stream disconnected: tls handshake eof", "overload"),
    ],
)
def test_only_a_distrusted_certificate_is_not_waited_for(message, kind):
    assert classify(message).kind == kind


@given(
    st.lists(st.sampled_from([*"@~/ '\"`\\\n>$(\0", "$HOME", "bin", "..", "x" * 300])).map("".join)
)
def test_any_text_names_only_paths_that_exist(text):
    found = [*paths_in(text, None), *(path for _, path in imports(Path("/x.md"), text))]
    assert all(map(os.path.exists, found))
