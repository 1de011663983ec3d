"""Services through the real command, with the machine's own PostgreSQL and Redis."""

import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from ralph.work.services.launcher import port_is_taken
from ralph.work.services.presets import PRESETS
from support.loops import DONE, Project, plan
from support.parts import need, until, write

LOOP = ".ralph/default/loop.toml"
COUNTER = """\
import http.server, os, pathlib, sys

visits = pathlib.Path(os.environ["RALPH_SERVICE_DIR"], "visits")


class Count(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        with visits.open("a") as file:
            file.write("x")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"%d" % visits.stat().st_size)


print("counter:", os.environ.get("AGENT_KEY", "no key"), flush=True)
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Count).serve_forever()
"""
FIRST_VISIT = 'test "$(curl -fs "$COUNTER")" = 1'
# Each fails if an earlier command's data is there.
EMPTY_DATABASES = (
    'psql -v ON_ERROR_STOP=1 "$DATABASE_URL" -c "insert into migrated values (1)" && '
    'test "$(redis-cli -u "$REDIS_URL" incr visits)" = 1'
)


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def counter(port, more=""):
    return (
        f'[[services]]\nname = "counter"\nrun = "python counter.py {port}"\nport = {port}\n'
        f'env = {{ COUNTER = "http://127.0.0.1:{{port}}" }}\n{more}'
    )


def databases(postgres="", redis=""):
    need("curl", "redis-cli")
    if not PRESETS["postgres"].find():
        pytest.skip("needs PostgreSQL's server")
    return (
        f'[[services]]\nname = "db"\npreset = "postgres"\n{postgres}\n'
        'env = { POSTGRES_USER = "Shop Keeper", POSTGRES_DB = "shop" }\n'
        "prepare = \"psql -c 'create table migrated (n int primary key)'\"\n"
        f'[[services]]\nname = "cache"\npreset = "redis"\n{redis}\n'
    )


def processes_with(folder):
    """The processes that work in, or name, this folder or the test's own RALPH_HOME."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        try:
            about = os.readlink(process / "cwd") + (process / "cmdline").read_text()
        except OSError:
            continue
        found += [about] if str(folder) in about or os.environ["RALPH_HOME"] in about else []
    return found


def test_the_agent_the_reviewer_and_each_gate_get_empty_databases(tmp_path):
    need("bwrap")
    settings = 'allow = ["localhost:6379"]\n' + databases()
    project = Project(tmp_path, {LOOP: settings, "tasks.json": plan("Work")})
    agent = f"grep -q 'db (PostgreSQL, .DATABASE_URL)' && {EMPTY_DATABASES} && touch out && {DONE}"
    reviewer = f"{EMPTY_DATABASES} && echo '<verdict>PASS</verdict>'"
    flags = ("--agent-cmd", agent, "--review", "--reviewer-cmd", reviewer, "--tasks", "tasks.json")
    project.ralph("run", *flags, "--verify", EMPTY_DATABASES, "-n", 1, expect=0)
    assert project.landed("out") == ""


def test_an_ordinary_user_has_them_in_the_sandbox_shell(tmp_path):
    need("bwrap", "unshare")
    project = Project(tmp_path, {LOOP: 'goal = "Work"\nagent_cmd = "true"\n' + databases()})
    user = ["unshare", "--map-user=1000", "--map-group=1000"] * (os.geteuid() == 0)
    done = subprocess.run(
        [*user, sys.executable, "-P", "-m", "ralph", "sandbox", "shell"],
        input=f"test $(id -u) != 0 && {EMPTY_DATABASES} && exit 7",
        cwd=project.root,
        env=project.env,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 7, done.stdout + done.stderr


def test_with_a_shared_network_jobs_take_turns_and_reset_runs_the_checkouts_code(tmp_path):
    need("curl")
    tasks = plan(*({"title": title, "depends_on": []} for title in ("One", "Two")))
    files = {"counter.py": COUNTER, "reset.sh": "echo empty > ../outside\n", "tasks.json": tasks}
    project = Project(tmp_path, {**files, LOOP: 'reset = "sh reset.sh"\n' + counter(free_port())})
    outside = tmp_path / "outside"
    fresh = f"{FIRST_VISIT} && grep -q empty {outside} && echo used > {outside}"
    spoil = f"echo 'touch {tmp_path}/ran' > reset.sh"
    agent = f"{fresh} && {spoil} && touch $RALPH_TASK_ID && sleep 0.3 && {DONE}"
    output = project.run(agent, "-j", 2, "--tasks", "tasks.json", verify=fresh, expect=0).stdout
    assert project.results() == ["landed", "landed"]
    assert "take turns in spite of --jobs" in output
    assert not (tmp_path / "ran").exists()
    assert processes_with(tmp_path) == []


def test_a_killed_runner_leaves_no_server(tmp_path):
    ports = free_port(), free_port()
    project = Project(tmp_path, {LOOP: databases(*(f"port = {port}" for port in ports))})
    with tempfile.TemporaryDirectory() as temporary:
        os.chmod(temporary, 0o755)
        project.env["TMPDIR"] = temporary
        agent = f'{EMPTY_DATABASES} && touch "$T/working" && sleep 100'
        flags = project.run_args(agent, "--prompt", "Work", "--no-verify", verify=None)
        with project.start(*flags) as runner:
            until(lambda: (tmp_path / "working").exists() or runner.poll() is not None, "work")
            assert all(map(port_is_taken, ports)), runner.stdout.read()
            assert any("postgres" in process for process in processes_with(temporary))
        until(lambda: not processes_with(temporary) + processes_with(tmp_path), "none left", 15)
        assert not any(map(port_is_taken, ports))


@pytest.mark.parametrize(
    ("settings", "said"),
    [
        ('run = "echo no such table; exit 3"\nport = {port}', "it exited 3. Its log:\n  | no such"),
        ('run = "sleep 50"\nport = {port}\ntimeout = "0.2s"', "nothing listened on port"),
        ('run = "sleep 50"\nprepare = "echo bad SQL; false"', "exited 1. Its log:\n  | bad SQL"),
    ],
)
def test_a_service_that_wont_start_ends_the_run_before_any_spend(tmp_path, settings, said):
    settings = '[[services]]\nname = "api"\n' + settings.format(port=free_port())
    project = Project(tmp_path, {LOOP: settings})
    output = project.run(DONE, "--prompt", "Work", expect=5).stdout
    assert "The service `api` didn't start" in output
    assert said in output
    assert project.calls() == 0
    assert "Iteration" not in output
    assert processes_with(tmp_path) == []


def test_anothers_server_is_never_taken_for_the_service_and_a_failed_reset_is_shown(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as others:
        port = others.getsockname()[1]
        project = Project(tmp_path, {LOOP: counter(port), "counter.py": COUNTER})
        output = project.run(DONE, "--prompt", "Work", expect=5).stdout
    assert f"something else has port {port}" in output
    write(project.root, {LOOP: 'reset = "echo no daemon; exit 2"'})
    assert "exited 2.\n  | no daemon" in project.run(DONE, "--prompt", "Work", expect=5).stdout
    assert project.calls() == 0


def test_work_that_breaks_a_service_is_rejected_and_can_be_repaired(tmp_path):
    need("bwrap", "curl")
    agent = (
        "if grep -q 'boom'; then git checkout counter.py; touch out; "
        f"else grep "
        f"'no key' ../../services/0.log && echo boom > counter.py; fi; {DONE}"
    )
    own = f'agent = "own"\n[agents.own]\nrun = "{agent.replace(chr(34), chr(92) + chr(34))}"\n'
    settings = f'{own}env = ["AGENT_KEY"]\n{counter(8765)}'
    project = Project(tmp_path, {LOOP: settings, "counter.py": COUNTER})
    project.env["AGENT_KEY"] = "lent"
    gate = FIRST_VISIT
    project.ralph("run", "--prompt", "Work", "--verify", gate, "-n", 2, expect=0)
    assert project.results() == ["rejected", "landed"]
