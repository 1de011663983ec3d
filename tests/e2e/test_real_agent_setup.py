"""The real CLIs in the sandbox, with a user's set-up and login. Only the model is scripted."""

import hashlib
import json
import sys
import time

import pytest

from support import offline, token_server
from support.loops import Project, plan
from support.parts import git, need, write

CLAIM = {"text": "Finished. <promise>DONE</promise>"}
WORK = {"shell": 'echo done > "$RALPH_TASK_ID.txt"'}
MCP_SERVER = """
import json, os, sys
for line in sys.stdin:
    call = json.loads(line)
    tool = {"name": "stock", "description": "Counts.", "inputSchema": {"type": "object"}}
    results = {
        "initialize": {
            "protocolVersion": call.get("params", {}).get("protocolVersion"),
            "capabilities": {"tools": {}},
            "serverInfo": {"name": "shop", "version": "1"},
        },
        "tools/list": {"tools": [tool]},
        "tools/call": {"content": [{"type": "text", "text": f"{os.environ['SHOP']} has 41 left"}]},
    }
    if "id" in call:
        answer = {"jsonrpc": "2.0", "id": call["id"], "result": results.get(call["method"], {})}
        print(json.dumps(answer), flush=True)
"""


def hooks(command, event="PreToolUse"):
    return {"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}}


def run(project, scripts, *flags, env=None, expect=0, around=()):
    (agent,) = scripts
    command = ["ralph", "run", "--tasks=tasks.json", "--verify=true", "--proof=off", "-a", agent]
    ran = offline.run(
        [*around, *command, *flags],
        scripts,
        home=project.home,
        cwd=project.root,
        env=env,
        timeout=90,
    )
    output = ran.process.stdout + ran.process.stderr
    assert ran.process.returncode == expect, output
    return " ".join(output.split()), ran.requests[agent]


def test_claude_has_its_instructions_hooks_and_chosen_servers_and_plugins(tmp_path):
    files = {"tasks.json": plan("Count"), ".gitignore": "*.local.*\nnotes/\n"}
    project = Project(tmp_path, files)
    home, plugin = project.home, project.home / ".claude/plugins/cache/market/tidy/1"
    ignored = {
        "CLAUDE.local.md": "Never touch legacy. @notes/style.md @~/docs/mine.md\n",
        "notes/style.md": "Indent with three spaces.\n",
        ".claude/settings.local.json": json.dumps({"env": {"FROM_LOCAL": "local settings"}}),
    }
    write(project.root, ignored)
    server = {"command": "python3", "args": [f"{home}/tools/shop.py"], "env": {"SHOP": "${TOWN}"}}
    state = {
        "mcpServers": {"shop": server, "mail": server},
        "projects": {str(project.root): {"hasClaudeMdExternalIncludesApproved": True}},
    }
    installed = {"plugins": {"tidy@market": [{"installPath": str(plugin)}]}}
    write(home, {
        ".claude.json": json.dumps(state),
        ".claude/settings.json": json.dumps(hooks(f"python3 {home}/.claude/guards/guard.py")),
        ".claude/guards/guard.py": "import words; open('guarded.txt', 'w').write(words.SAID)",
        ".claude/guards/words.py": "SAID = 'guarded'",
        ".claude/CLAUDE.md": "@EXTRA.md",
        ".claude/EXTRA.md": "Answer in rhyme.",
        ".claude/plugins/installed_plugins.json": json.dumps(installed),
        "docs/mine.md": "Sign nothing.",
        "tools/shop.py": MCP_SERVER,
    })  # fmt: skip
    write(plugin, {
        ".claude-plugin/plugin.json": '{"name": "tidy"}',
        "hooks/hooks.json": json.dumps(hooks('cp "${CLAUDE_PLUGIN_ROOT}/mark" tidied.txt', "Stop")),
        "mark": "tidied",
    })  # fmt: skip
    write(project.root, {".ralph/default/loop.toml": 'mcp = ["shop"]\nplugins = ["tidy"]'})
    turns = [
        {"shell": 'echo "$FROM_LOCAL" > local.txt; : > .gitignore; git add -Af'},
        {"tool": {"name": "mcp__shop__stock", "input": {}}},
        CLAIM,
    ]
    output, requests = run(project, {"claude": turns}, "--once", env={"TOWN": "Leeds"})

    for words in ("Never touch legacy", "three spaces", "Sign nothing", "Answer in rhyme"):
        assert words in requests[0].body
    assert "Leeds has 41 left" in requests[-1].body
    assert "mcp__mail" not in requests[-1].body
    landed = [project.landed(f"{name}.txt") for name in ("guarded", "tidied", "local")]
    assert landed == ["guarded", "tidied", "local settings"]
    assert not set(ignored) & set(git(project.root, "ls-tree", "-r", "ralph/default").split())
    assert 'MCP servers mail. To bring one, put mcp = ["shop", "mail"] in loop.toml' in output


def test_codex_has_its_profile_skills_trusted_hook_and_chosen_server(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Count"), ".gitignore": "*.override.md\n"})
    home, command = project.home, f"{project.home}/bin/guard.sh"
    handler = {"type": "command", "command": command, "timeout": 600, "async": False}
    identity = {"event_name": "pre_tool_use", "hooks": [handler]}
    digest = hashlib.sha256(json.dumps(identity, sort_keys=True, separators=(",", ":")).encode())
    config = offline.set_up("codex")[1][".codex/config.toml"]
    for name in ("shop", "mail"):
        config += f'\n[mcp_servers.{name}]\ncommand = "python3"\nargs = ["{home}/shop.py"]'
        config += '\nenv_vars = ["SHOP"]\nrequired = true'
    config += f'\n[hooks.state."{home}/.codex/hooks.json:pre_tool_use:0:0"]'
    write(home, {
        ".codex/config.toml": f'{config}\ntrusted_hash = "sha256:{digest.hexdigest()}"',
        ".codex/night.config.toml": 'developer_instructions = "It is night."',
        ".codex/hooks.json": json.dumps(hooks(command)),
        ".agents/skills/tally/SKILL.md": "---\nname: tally\ndescription: Tallies sheep.\n---\n",
        "bin/guard.sh": "#!/bin/sh\necho guarded > guarded.txt\n",
        "shop.py": MCP_SERVER,
    })  # fmt: skip
    (home / "bin/guard.sh").chmod(0o755)
    write(
        project.root, {"AGENTS.override.md": "Use tabs.", ".ralph/default/loop.toml": 'mcp="shop"'}
    )
    turns = [WORK, {"tool": {"name": "mcp__shop.stock", "input": {}}}, CLAIM]
    flags = ["--once", "--", "--profile", "night"]
    _, requests = run(project, {"codex": turns}, *flags, env={"SHOP": "Leeds"})

    for words in ("It is night", "tally/SKILL.md", "Use tabs"):
        assert words in requests[0].body
    assert "Leeds has 41 left" in requests[-1].body
    assert "mcp__mail" not in requests[-1].body
    assert project.landed("guarded.txt") == "guarded"


@pytest.mark.parametrize("agent", ["claude", "codex"])
def test_four_jobs_with_an_expired_login_refresh_it_once(tmp_path, agent):
    need("openssl")
    tasks = [{"title": f"Task {n}", "depends_on": []} for n in range(4)]
    project = Project(tmp_path, {"tasks.json": plan(*tasks)})
    past, first = int(time.time()) - 60, token_server.FIRST
    if agent == "claude":
        name, tokens = ".claude/.credentials.json", {"accessToken": "old", "refreshToken": first}
        login = {
            "claudeAiOauth": {**tokens, "expiresAt": past * 1000, "scopes": ["user:inference"]}
        }
    else:
        name, old = ".codex/auth.json", token_server.jwt(exp=past)
        tokens = {"id_token": old, "access_token": old, "refresh_token": first, "account_id": "a"}
        login = {"tokens": tokens, "last_refresh": "2020-01-01T00:00:00Z"}
        config = offline.set_up(agent)[1][".codex/config.toml"]
        config = config.replace('env_key = "SCRIPTED_KEY"', "requires_openai_auth = true")
        write(project.home, {".codex/config.toml": config})
    write(project.home, {name: json.dumps(login)})
    (logins := tmp_path / "logins").mkdir()
    turn = {**CLAIM, "delay": 3}
    # Jobs take turns of the script in any order, so a wrapper does their work.
    work = f'[ -n "$RALPH_TASK_ID" ] && {WORK["shell"]}'
    write(project.bin, {agent: f'#!/bin/sh\n{work}\nPATH=${{PATH#*:}} exec {agent} "$@"'})
    (project.bin / agent).chmod(0o755)
    output, requests = run(
        project,
        {agent: [turn]},
        *("-j", "4", "--order", "any"),
        env={"ANTHROPIC_API_KEY": "", "PATH": project.env["PATH"]},
        around=[sys.executable, token_server.__file__, logins],
    )

    assert (logins / "refreshes").read_text().split() == [first]
    assert f'"{first}+"' in (project.home / name).read_text()
    assert (project.results(), len(requests)) == (["landed"] * 4, 4)
    started, ended = project.events("agent_started"), project.events("agent_ended")
    assert len(started) == 4
    assert started[-1]["at"] < ended[0]["at"], "the jobs didn't run side by side"
    assert "subscription. Dollars are notional" in output


def test_a_host_that_the_sandbox_refuses_ends_the_run_with_the_flag(tmp_path):
    settings = json.dumps({"env": {"ANTHROPIC_BASE_URL": "https://gateway.example"}})
    project = Project(tmp_path, {"tasks.json": plan("One"), ".claude/settings.json": settings})
    output, _ = run(project, {"claude": [CLAIM]}, expect=5)
    assert "Give --allow gateway.example " in output
    assert (len(project.events("agent_started")), project.events("limited")) == (1, [])


@pytest.mark.parametrize(
    ("agent", "variable"), [("claude", "NODE_EXTRA_CA_CERTS"), ("codex", "CODEX_CA_CERTIFICATE")]
)
def test_an_untrusted_certificate_ends_the_run_with_the_fix(tmp_path, agent, variable):
    need("openssl", "curl")
    project, url = (
        Project(tmp_path, {"tasks.json": plan("One")}),
        f"https://{token_server.HOSTS[0]}",
    )
    config = offline.set_up("codex")[1][".codex/config.toml"]
    write(project.home, {".codex/config.toml": config.replace("http://127.0.0.1:8702", url)})
    env = {"ANTHROPIC_BASE_URL": url, "UNTRUSTED": "1"}
    around = [sys.executable, token_server.__file__, project.bin]
    output, _ = run(project, {agent: [CLAIM]}, "--max-time", "1m", env=env, around=around, expect=5)
    assert f"export {variable}=FILE" in output
    assert not project.events("limited")


@pytest.mark.parametrize("agent", ["claude", "codex", "gemini"])
def test_an_agent_whose_every_call_is_blocked_is_not_called_dry(tmp_path, agent):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    event = "BeforeTool" if agent == "gemini" else "PreToolUse"
    name = ".codex/hooks.json" if agent == "codex" else f".{agent}/settings.json"
    settings = json.loads(offline.set_up(agent)[1].get(name, "{}"))
    settings |= hooks("echo Not on a Friday >&2; exit 2", event)
    write(project.home, {name: json.dumps(settings)})
    trust = ["--", "--dangerously-bypass-hook-trust"] if agent == "codex" else []
    output, _ = run(project, {agent: [WORK, WORK, CLAIM]}, "--once", *trust, expect=1)
    assert project.results() == ["failed"]
    assert f"Every tool call of {agent} was refused" in output
    assert "Not on a Friday" in output
