"""The user's set-up, logins and secrets, with stand-ins for the CLIs in the real sandbox."""

import json
import os
import pty
import select
import shlex
import subprocess

import pytest

from ralph.system.masking import MASK
from support.loops import DONE, Project, plan
from support.parts import commit, git, need, until, write

RUN = ("run", "--tasks", "tasks.json", "--verify", "true")
KEY = "dummy-0123456789abcdefghijklmnop"
FINISHED = {"type": "result", "subtype": "success", "result": "<promise>DONE</promise>"}
FINISH = f"echo {shlex.quote(json.dumps(FINISHED))}"
IN_KEYCHAIN = '{"loggedIn": true, "authMethod": "claude.ai"}'


@pytest.fixture
def project(tmp_path):
    need("bwrap")
    project = Project(tmp_path, {"tasks.json": plan("One"), ".gitignore": ".env\n*.local.*\n"})
    project.env["ANTHROPIC_API_KEY"] = "dummy"
    return project


def claude(project, script, version="echo 1.0.0"):
    cases = f"--version) {version};; auth) echo '{IN_KEYCHAIN}';; setup-token) echo {KEY};;"
    write(project.bin, {"claude": f"#!/bin/sh\ncase $1 in {cases} *) {script};; esac"})
    (project.bin / "claude").chmod(0o755)


def hook(event, command):
    return json.dumps({"hooks": {event: [{"hooks": [{"type": "command", "command": command}]}]}})


def words(process):
    return " ".join(process.stdout.split())


@pytest.mark.parametrize(
    "leak",
    [
        'echo "key = $SHOP_API_KEY" | tee leak',
        "tee leak < .env",
        "printf 'a\\0%s' $SHOP_API_KEY > leak",
        'touch "leak-$SHOP_API_KEY"',
        'ln -s "$SHOP_API_KEY" leak',
    ],
)
def test_a_secret_is_neither_landed_nor_stored_and_the_repair_lands(project, leak):
    project.env["SHOP_API_KEY"] = KEY
    write(project.root, {".env": f"MAIL_PASSWORD={KEY[::-1]}\n"})
    write(project.root, {".ralph/default/loop.toml": 'copy = ".env"\nenv = "SHOP_API_KEY"'})
    first = f"echo work > work; {leak}; echo $SHOP_API_KEY >> .ralph/default/memory.md"
    agent = f"if [ $RALPH_ITERATION = 1 ]; then {first}; else rm leak*; fi; {DONE}"
    gate = "echo $SHOP_API_KEY; cat .env"
    output = project.ralph(*RUN[:4], gate, "--agent-cmd", agent, expect=0).stdout

    assert (project.results(), project.landed("work")) == (["rejected", "landed"], "work")
    assert "put a secret in leak" in output
    files = [path for path in (project.root / ".ralph").rglob("*") if path.is_file()]
    stored = git(project.root, "log", "--all", "--reflog", "-p", "--text") + output
    stored += "".join(path.read_text(errors="replace") for path in files)
    assert MASK in stored
    assert KEY not in stored
    assert KEY[::-1] not in stored


def test_a_secret_in_a_tests_name_or_failure_or_an_artifact_is_masked(project):
    tests = (
        "import os, pytest\n"
        "@pytest.mark.parametrize('key', [os.environ['SHOP_API_KEY']])\n"
        "def test_authentication(key):\n"
        "    open('kept.log', 'w').write(key)\n"
        "    raise ValueError(key)\n"
    )
    gate = '[[gates]]\nname = "tests"\nrun = "python -m pytest"\nartifacts = ["kept.log"]'
    write(project.root, {".ralph/default/loop.toml": f'env = ["SHOP_API_KEY", "JWT_KEY"]\n{gate}'})
    commit(project.root, {"test_a.py": tests})
    project.env |= {"SHOP_API_KEY": KEY, "JWT_KEY": "authentication"}
    stored = project.ralph(*RUN[:3], "--agent-cmd", "true", "-n", 1, expect=1).stdout
    files = [path for path in (project.root / ".ralph").rglob("*") if path.is_file()]
    stored += "".join(path.read_text(errors="replace") for path in files)
    assert {path.read_text() for path in files if path.name == "kept.log"} == {MASK}
    assert f"test_a.py::test_authentication[{MASK}]" in stored
    assert KEY not in stored


def test_a_value_that_the_repository_already_has_may_be_used_again(project):
    commit(project.root, {".env.example": f"SHOP_API_KEY={KEY}\n"})
    project.env["SHOP_API_KEY"] = KEY
    agent = f"echo $SHOP_API_KEY > fixture; {DONE}"
    project.ralph(*RUN, "--env", "SHOP_API_KEY", "--agent-cmd", agent, expect=0)
    assert project.landed("fixture") == KEY


def test_work_saved_after_a_crash_has_no_secret(project):
    project.env["SHOP_API_KEY"] = KEY
    agent = f"[ $N = 1 ] && echo $SHOP_API_KEY > leak && touch $T/leaked && sleep 100; {DONE}"
    with project.start(*project.run_args(agent, "--tasks", "tasks.json")):
        until((project.scratch / "leaked").exists, "the agent writes its key")
    project.run(agent, "--tasks", "tasks.json", "-n", "2")
    history = git(project.root, "log", "--all", "--reflog", "-p")
    assert (MASK in history, KEY in history) == (True, False)


def test_a_hook_that_would_block_every_call_ends_the_run_before_any_spend(project):
    claude(project, FINISH)
    settings = hook("PreToolUse", "sh ~/.claude/hooks/guard.sh")
    guard = f"cat {project.home}/rules.txt || exit 2"
    files = {".claude/settings.json": settings, ".claude/hooks/guard.sh": guard, "rules.txt": ""}
    write(project.home, files)
    output = words(project.ralph(*RUN, expect=5))
    assert "can't run in the sandbox, and would block the agent" in output
    assert "rules.txt: No such file" in output
    assert not project.events("agent_started")
    assert "would block the agent" in words(project.ralph("doctor", expect=5))


def test_another_hook_that_cannot_run_is_a_warning_and_none_of_its_kind_is_run(project):
    claude(project, f"ls ~/ran > work 2>/dev/null; {FINISH}")
    write(project.root, {".claude/settings.local.json": hook("Stop", "no-such-notifier --loud")})
    write(project.home, {".claude/settings.json": hook("Stop", "touch ~/ran")})
    output = words(project.ralph(*RUN, expect=0))
    assert "Your Stop hook `no-such-notifier --loud` can't run in the sandbox: " in output
    assert ("touch" in output, project.landed("work")) == (False, "")


def test_an_unknown_server_is_refused_with_the_choices(project):
    claude(project, FINISH)
    write(project.home, {".claude.json": '{"mcpServers": {"shop": {"command": "true"}}}'})
    write(project.root, {".ralph/default/loop.toml": 'mcp = ["shpo"]'})
    assert "There are: shop" in words(project.ralph(*RUN, expect=64))
    assert not project.events("agent_started")


def test_doctor_finds_an_agent_that_starts_only_outside_the_sandbox(project):
    write(project.home, {"runtime": "1.0.0"})
    claude(project, FINISH, version=f"cat {project.home}/runtime")
    output = words(project.ralph("doctor", *RUN[1:], expect=5))
    assert "claude can't start in the sandbox: cat:" in output


def test_a_keychain_login_is_found_before_set_up_and_the_user_is_walked_through(project):
    del project.env["ANTHROPIC_API_KEY"]
    claude(project, f'test "$CLAUDE_CODE_OAUTH_TOKEN" = {KEY} && touch work; {FINISH}')
    output = words(project.ralph(*RUN, expect=5))
    assert "keychain, which the sandbox can't reach" in output
    assert "`claude setup-token`" in output
    assert not project.events("run_started")

    ours, theirs = pty.openpty()
    streams = {"stdin": theirs, "stdout": theirs, "stderr": subprocess.STDOUT}
    with project.start(*RUN, **streams) as runner:
        seen = b""
        for prompt, answer in ((b"[Y/n]", "\n"), (b"Paste", f"{KEY}\n"), (b"Complete", "")):
            while prompt not in seen:
                until(lambda: select.select([ours], [], [], 0)[0], f"{prompt} after {seen}")
                seen += os.read(ours, 1 << 16)
            os.write(ours, answer.encode())
        assert runner.wait(60) == 0
    os.close(ours)
    os.close(theirs)
    assert project.landed("work") == ""
    assert (project.home / ".claude/ralph-token").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize(("refusals", "code"), [(1, 0), (2, 5)])
def test_a_stored_login_that_is_refused_is_tried_once_more(project, refusals, code):
    del project.env["ANTHROPIC_API_KEY"]
    login = {"claudeAiOauth": {"accessToken": "a", "refreshToken": "r"}}
    write(project.home, {".claude/.credentials.json": json.dumps(login)})
    refused = shlex.quote(json.dumps(FINISHED | {"is_error": True, "api_error_status": 401}))
    project.program("claude", f"[ $N -le {refusals} ] && echo {refused} && exit; >work; {FINISH}")
    project.ralph(*RUN, "--sandbox", "none", "--proof", "off", expect=code)
    assert project.calls("claude") == 2
