"""Notifications, sent by real runs to a loopback server, a command and a desktop of our own."""

import json
import subprocess
import sys
import threading
from contextlib import ExitStack

import pytest

from ralph.api.notify import notifier
from ralph.api.notify.destinations import Notification, desktop_command
from ralph.api.status import status_of
from support.finished import WORK, run
from support.loops import DONE, Project, plan
from support.parts import need, until, write
from support.web import Server

SECRET = "dummy-secret-path"
QUESTION = "<!channel> & $(touch made) \\n?"


@pytest.fixture(autouse=True)
def _patient(monkeypatch):
    """On a busy machine, a notice can outlast the wait after a run."""
    monkeypatch.setattr(notifier, "LAST_SECONDS", 120)


@pytest.fixture
def hook():
    with Server() as server:
        yield server


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path, {"tasks.json": plan("One")})


def warnings(project):
    return [one["text"] for one in project.events("notice") if "Notifications" in one["text"]]


def files_with_secret(project):
    files = filter(lambda file: file.is_file(), (project.root / ".ralph").rglob("*"))
    return [file for file in files if SECRET.encode() in file.read_bytes()]


def test_a_question_and_the_ending_reach_webhooks_and_a_command(project, hook):
    project.env["HOOK"] = f"{hook.url}/named/{SECRET}"
    command = (
        f'cat >> {project.scratch}/told; echo "$RALPH_NOTICE_MESSAGE" >> {project.scratch}/env'
    )
    done = project.run(
        f"env > $T/agent; printf %s '<promise>DECIDE:{QUESTION}</promise>'",
        *("--tasks", "tasks.json", "--notify", f"{hook.url}/hook/{SECRET}"),
        *("--notify", "env:HOOK", "--notify-cmd", command),
        expect=3,
    )
    asked, ended = posted = [one.body for one in hook.requests if one.path.startswith("/hook")]
    assert (asked["event"], asked["task"], asked["version"]) == ("question", "T1", 1)
    assert asked["message"] == f"T1 (One): {QUESTION}"
    assert "&lt;!channel&gt; &amp;" in asked["text"]
    assert (ended["event"], ended["outcome"]) == ("ended", "waiting")
    assert list(map(json.loads, (project.scratch / "told").read_text().splitlines())) == posted
    assert "$(touch made)" in (project.scratch / "env").read_text()
    assert not (project.root / "made").exists()
    assert [one.body for one in hook.requests if one.path.startswith("/named")] == posted

    assert SECRET not in done.stdout + (project.scratch / "agent").read_text()
    assert files_with_secret(project) == []
    project.ralph(*asked["next"].replace('"…"', "Yes").split()[1:], cwd=project.home, expect=0)


def test_an_apprise_address_gets_the_ending(project, hook):
    pytest.importorskip("apprise")
    run(project, notify=[hook.url.replace("http", "json")])
    (sent,) = [one.body for one in hook.requests]
    assert (sent["title"], sent["type"]) == ("Ralph: repo/default is complete", "success")


def test_apprise_is_loaded_before_the_run_so_that_a_short_one_cannot_outrun_it(project, hook):
    (project.bin / "apprise.py").write_text(
        "import pathlib, time\n"
        "time.sleep(1)\n"
        "pathlib.Path('../late').write_text(str(pathlib.Path('.ralph/default/loop.toml').exists()))"
    )
    project.env["PYTHONPATH"] = str(project.bin)
    project.run(f"{WORK}; {DONE}", "--notify", hook.url.replace("http", "json"), expect=0)
    assert (project.scratch / "late").read_text() == "False"


def test_an_address_is_withheld_when_named_in_mid_run_and_from_a_merge(project, hook):
    project.env["HOOK"] = f"{hook.url}/{SECRET}"
    write(project.root, {"tasks.json": plan("One", "Two")})
    names = """[ $N = 1 ] && echo 'notify = ["env:HOOK"]' > $T/repo/.ralph/default/loop.toml"""
    seen = project.scratch / "seen"
    gate = f"[ ! -e T2.txt ] || env >> {seen}"
    project.run(f"{names}; {WORK}; {DONE}", "--tasks", "tasks.json", verify=gate, expect=0)
    assert [one.body["outcome"] for one in hook.requests] == ["complete"]
    assert SECRET not in seen.read_text()
    seen.unlink()
    project.ralph("merge", expect=0)
    assert SECRET not in seen.read_text()


def test_no_failed_notice_harms_the_run(project, hook, monkeypatch):
    released = threading.Event()
    answers = {"refuses": (500, {}, {}), "drops": None}
    hook.instead = lambda one: answers.get(one.path.split("/")[1], False)
    monkeypatch.delenv("UNSET", raising=False)
    wheres = [*(f"{hook.url}/{how}/{SECRET}" for how in answers), "env:UNSET", f"nosuch://{SECRET}"]
    loop = run(project, notify=[*wheres, f"{hook.url}/works"], notify_cmd="exit 7")
    assert (status_of(loop).outcome, project.landed("T1.txt")) == ("complete", "T1")
    assert [one.body["outcome"] for one in hook.requests if one.path == "/works"] == ["complete"]
    said = warnings(project)
    for why in ("answered 500", "couldn't be reached", "is not set", "nosuch address", "exited 7"):
        assert sum(why in warning for warning in said) == 1
    assert files_with_secret(project) == []

    monkeypatch.setattr(notifier, "LAST_SECONDS", 0.2)
    hook.instead = lambda _: released.wait() and None
    try:
        assert status_of(run(project, notify=[hook.url])).outcome == "complete"
    finally:
        released.set()
    assert warnings(project)[-1] == "Notifications don't reach the webhook: it took too long."


def test_a_watching_run_tells_of_each_round(project, hook):
    flags = ["--tasks", "tasks.json", "--watch", "--notify", hook.url]
    with project.start(*project.run_args(f"{WORK}; {DONE}", *flags)) as process:
        until(lambda: hook.requests, "the round's notice")
        process.terminate()
        assert process.wait(60) == 130
    told = [(one.body["event"], one.body["outcome"]) for one in hook.requests]
    assert told == [("round", "complete"), ("ended", "stopped")]


def test_a_place_that_is_none_is_refused_at_the_start(project):
    refused = project.run(WORK, "--tasks", "tasks.json", "--notify", "dekstop", expect=64)
    assert "--notify" in refused.stdout
    assert "desktop" in refused.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="needs a Linux desktop")
def test_a_desktop_shows_the_text_as_it_is(project, monkeypatch):
    need("Xvfb", "dbus-daemon", "dunst", "dunstctl", "notify-send")
    with ExitStack() as stack:

        def start(*argv):
            process = stack.enter_context(subprocess.Popen(argv, stdout=subprocess.PIPE, text=True))
            stack.callback(process.terminate)
            return process.stdout

        def dunstctl(*args):
            return subprocess.run(["dunstctl", *args], capture_output=True, text=True).stdout

        monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
        monkeypatch.setenv("DISPLAY", f":{start('Xvfb', '-displayfd', '1').readline().strip()}")
        bus = start("dbus-daemon", "--session", "--nofork", "--print-address").readline().strip()
        monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", bus)
        # The bus starts dunst when it is first asked for, and ends it as it ends itself.
        run(project, f"printf %s '<promise>BLOCKED:{QUESTION}</promise>'; exit", notify=["desktop"])
        assert warnings(project) == []
        dunstctl("close-all")
        shown = json.loads(dunstctl("history"))["data"][0]
    bodies = {one["summary"]["data"]: one["body"]["data"] for one in shown}
    assert set(bodies) == {"Ralph: repo/default is blocked", "Ralph: repo/default ended, blocked"}
    assert "&lt;!channel&gt; &amp; $(touch made) \\n?" in bodies["Ralph: repo/default is blocked"]


def test_on_macos_the_text_is_an_argument_and_no_script():
    message = Notification("ended", "Ralph: done", '" & (do shell script "x")', "a", "/r", "b")
    *script, title, body = desktop_command(message, "darwin")
    assert (title, body) == (message.title, message.message)
    assert "shell" not in " ".join(script)
