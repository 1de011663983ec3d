import pytest

from ralph.agents import find_agent
from ralph.core.agent_names import AGENT_NAMES
from ralph.core.settings import Settings
from ralph.errors import BadInput, CannotWork
from support.parts import write


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a stand-in as npm would, on an otherwise empty PATH."""
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    (tmp_path / "bin").mkdir()

    def install(name, says=""):
        program = tmp_path / f"lib/node_modules/{name}/cli"
        write(program.parent, {"cli": f"#!/bin/sh\necho '{says}'\n"})
        program.chmod(0o755)
        (tmp_path / "bin" / name).symlink_to(program)
        return find_agent(name.upper(), Settings())

    return install


@pytest.mark.parametrize("name", ["clod", "custom", "reviewer"])
def test_an_unknown_agent_is_refused_with_the_choices(name):
    with pytest.raises(BadInput, match=r"claude, codex, .*amp, goose, .*, mine"):
        find_agent(name, Settings(agents={"mine": {"run": "true"}}))


@pytest.mark.parametrize("name", AGENT_NAMES)
def test_a_missing_cli_is_explained(install, name):
    with pytest.raises(CannotWork, match="Install it with `"):
        find_agent(name, Settings()).check()
    assert find_agent(name, Settings()).version() is None


@pytest.mark.parametrize(
    ("name", "key"), [("claude", "ANTHROPIC_API_KEY"), ("codex", "CODEX_API_KEY")]
)
def test_a_missing_login_is_explained(install, monkeypatch, name, key):
    agent = install(name, '{"loggedIn": false}')
    with pytest.raises(CannotWork, match=f"login`, or set {key}"):
        agent.check()
    monkeypatch.setenv(key, "dummy")
    agent.check()


def test_the_installation_is_found(install, start, tmp_path):
    assert install("codex", "codex-cli 0.177.3").version() == "0.177.3"
    assert start("codex").readable == (tmp_path / "bin", tmp_path / "lib/node_modules")


def test_claude_gets_its_key_but_not_the_session_that_started_the_runner(start, monkeypatch):
    for name in ("ANTHROPIC_API_KEY", "CODEX_API_KEY", "CLAUDECODE", "CLAUDE_CODE_SSE_PORT"):
        monkeypatch.setenv(name, "1")
    session = start("claude")
    assert (session.pass_env, session.env["CLAUDECODE"]) == (("ANTHROPIC_API_KEY",), "")
    assert "api.anthropic.com" in session.hosts


def test_codex_reaches_the_provider_that_its_arguments_name(start):
    args = ("-c", "model_provider=x", "-c", 'model_providers.x.base_url="https://a.example/v1"')
    session = start("codex", args=args)
    assert (session.hosts, tuple(session.argv[-4:])) == (("a.example",), args)


def test_in_a_sandbox_codex_is_not_offered_the_accounts_connectors(start, tmp_path):
    assert "features.apps=false" in start("codex", home=tmp_path / "private").argv
    assert "features.apps=false" not in start("codex").argv


def test_opencode_settings_are_read_as_people_save_them(start, user_home, monkeypatch):
    config = '\ufeff{ // mine\r\n"provider": {"x": {"options": {"baseURL": "http://{env:AT}",}}}}'
    write(user_home, {".config/opencode/opencode.jsonc": config})
    monkeypatch.setenv("AT", "localhost:11434")
    monkeypatch.setenv("OPENAI_API_KEY", "dummy")
    session = start("opencode", model="x/m")
    assert (session.hosts[0], session.pass_env) == ("localhost:11434", ("AT",))


def test_a_model_without_a_price_is_warned_of():
    codex = find_agent("codex", Settings(prices={"mine": {"input": 0, "output": 0}}))
    assert '[prices."other"]' in codex.metering("other")
    assert (codex.metering("mine"), codex.metering("gpt-4.1")) == (None, None)
