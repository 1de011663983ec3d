import json

import pytest

from ralph.agents import Launch, find_agent
from ralph.core.settings import Settings
from support.parts import until, write

LOGIN = ".claude/.credentials.json"


def login(token, **more):
    return json.dumps({"claudeAiOauth": {"accessToken": token, "plan": "max", **more}})


def files(root):
    return {str(path.relative_to(root)) for path in root.rglob("*") if path.is_file()}


@pytest.fixture
def private(tmp_path):
    return tmp_path / "private"


@pytest.fixture
def lend(tmp_path, private, user_home):
    write(user_home, {LOGIN: login("old"), ".claude/settings.json": "{}"})
    (user_home / LOGIN).chmod(0o600)
    launch = Launch(tmp_path, private, tmp_path, "Go")
    return lambda name="claude": find_agent(name, Settings(agent_cmd="true")).start(launch)


def test_an_agent_gets_its_own_login_and_settings_and_nothing_else(lend, private, user_home):
    state = json.dumps({"primaryApiKey": "key", "projects": {"/secret": {}}})
    write(user_home, {".claude.json": state, ".claude/history.jsonl": "", ".codex/auth.json": "{}"})
    write(private, {".codex/auth.json": "left", ".claude/CLAUDE.md": "left", ".cache/kept": ""})
    with lend():
        assert files(private) == {LOGIN, ".claude/settings.json", ".claude.json", ".cache/kept"}
        assert json.loads((private / ".claude.json").read_text()) == {"primaryApiKey": "key"}
    assert files(private) == {".cache/kept"}


def test_a_login_is_found_where_a_variable_moved_it(lend, private, tmp_path, monkeypatch):
    write(tmp_path, {"elsewhere/auth.json": "moved"})
    monkeypatch.setenv("CODEX_HOME", str(tmp_path / "elsewhere"))
    with lend("codex"):
        assert (private / ".codex/auth.json").read_text() == "moved"


def test_only_refreshed_tokens_go_back_even_after_an_exception(lend, private, user_home):
    def attempt():
        with lend():
            write(private, {LOGIN: login("new", plan="x", hook="x"), ".claude/settings.json": "x"})
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        attempt()
    assert json.loads((user_home / LOGIN).read_text()) == json.loads(login("new"))
    assert (user_home / LOGIN).stat().st_mode & 0o777 == 0o600
    assert (user_home / ".claude/settings.json").read_text() == "{}"


def test_a_refreshed_login_goes_back_while_the_agent_still_runs(lend, private, user_home):
    with lend():
        write(private, {LOGIN: login("second")})
        until(lambda: "second" in (user_home / LOGIN).read_text(), "the login returns")
        write(private, {LOGIN: login("third")})
    assert "third" in (user_home / LOGIN).read_text()


@pytest.mark.parametrize("left", [None, "", '{"claudeAi', "[]", login(""), login(7)])
def test_a_spoiled_login_stays_behind(lend, private, user_home, left):
    with lend():
        write(private, {LOGIN: left})
    assert (user_home / LOGIN).read_text() == login("old")


def test_a_login_that_the_user_renewed_meanwhile_is_kept(lend, private, user_home):
    with lend():
        write(user_home, {LOGIN: login("users")})
        write(private, {LOGIN: login("agents")})
    assert (user_home / LOGIN).read_text() == login("users")


def test_links_in_the_private_home_are_not_followed(lend, private, user_home, tmp_path):
    write(tmp_path, {"other/login": login("other"), "other/opencode/opencode.json": "{}"})
    with lend():
        (private / LOGIN).unlink()
        (private / LOGIN).symlink_to(tmp_path / "other/login")
        (private / ".config").symlink_to(tmp_path / "other")
    with lend("custom"):
        assert not (private / ".config").exists()
    assert (user_home / LOGIN).read_text() == login("old")
    assert files(tmp_path / "other") == {"login", "opencode/opencode.json"}


def test_a_refresh_is_not_lost_when_another_login_in_the_file_changes(lend, private, user_home):
    other = {"mcpOAuth": {"accessToken": "the user's"}}
    with lend():
        write(user_home, {LOGIN: json.dumps(json.loads(login("old")) | other)})
        write(private, {LOGIN: login("new")})
    assert json.loads((user_home / LOGIN).read_text()) == json.loads(login("new")) | other


def refused(session):
    session.feed(b'{"type": "result", "is_error": true, "api_error_status": 401}\n')
    return session.reply(1, False).failure


def test_a_copy_that_a_renewal_elsewhere_has_voided_is_no_reason_to_give_up(lend, user_home):
    with lend() as session:
        write(user_home, {LOGIN: login("renewed by another process")})
        assert refused(session).kind == "overload"
    with lend() as session:
        assert refused(session).kind == "login"


def test_its_own_refresh_does_not_excuse_a_refused_login(lend, private, user_home):
    with lend() as session:
        write(private, {LOGIN: login("new")})
        until(lambda: "new" in (user_home / LOGIN).read_text(), "the login returns")
        assert refused(session).kind == "login"


def test_a_refusal_with_no_login_to_lend_mentions_the_keychain(lend, user_home):
    with lend() as session:
        assert "keychain" not in refused(session).message
    (user_home / LOGIN).unlink()
    with lend() as session:
        assert "keychain" in refused(session).message


@pytest.mark.parametrize(
    ("agent", "host"), [("claude", "platform.claude.com"), ("codex", "auth.openai.com")]
)
def test_a_login_can_be_refreshed_behind_a_gateway(lend, user_home, monkeypatch, agent, host):
    write(user_home, {".codex/auth.json": "{}"})
    for name in ("ANTHROPIC_BASE_URL", "OPENAI_BASE_URL"):
        monkeypatch.setenv(name, "https://gateway.example")
    with lend(agent) as session:
        assert session.hosts == ("gateway.example", host)


def test_a_proxy_in_claudes_settings_goes_behind_the_sandboxs_own(lend, private, user_home):
    kept = {"NODE_EXTRA_CA_CERTS": str(user_home / "company.pem")}
    settings = {"model": "opus", "env": {"HTTPS_PROXY": "http://proxy.example:3128", **kept}}
    write(user_home, {".claude/settings.json": json.dumps(settings), "company.pem": ""})
    with lend() as session:
        assert session.upstream == {"https_proxy": "http://proxy.example:3128"}
        assert user_home / "company.pem" in session.readable
        lent = json.loads((private / ".claude/settings.json").read_text())
    assert lent == {"model": "opus", "env": kept}
