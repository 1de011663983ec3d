"""The Seatbelt profile that srt's own code builds for our settings. See support/seatbelt.py."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from ralph.errors import CannotWork
from ralph.sandbox import Access, open_sandbox
from ralph.sandbox.macos import TRUSTD
from ralph.system import process
from support import offline, seatbelt
from support.loops import Project, plan
from support.parts import need, repository, write

ROOT = Path(__file__).parents[2]
PARTS = ("srt", "node", *["bwrap"] * (sys.platform != "darwin"))


class Mac:
    def __init__(self, root):
        self.home = root / "Users/zoë o'neil"
        self.checkout = repository(self.home / "project", {"code.py": "private"})
        self.cache = self.home / "Library/Caches/ralph"
        self.access = Access(self.cache / "1/workspace", self.cache / "1/home")
        self.access.workspace.mkdir(parents=True)
        self.sandbox = None

    def run(self, script="true", **access):
        """The command's output. Its profile is then in `self.profile`."""
        self.sandbox = self.sandbox or seatbelt.AsOnAMac(self.checkout, [self.cache])
        output = bytearray()
        with self.sandbox.confine(process.shell(script), replace(self.access, **access)) as given:
            code = process.run(given.command, on_stdout=output.extend, timeout=120).code
        assert code == 0, output.decode()
        self.profile, self.temporary = self.sandbox.profile, Path(given.command.env["TMPDIR"])
        return output.decode()

    def variables(self, **access):
        return dict(line.split("=", 1) for line in self.run("env", **access).splitlines())


@pytest.fixture
def mac(tmp_path, monkeypatch):
    need(*PARTS)
    made = Mac(tmp_path.resolve())
    monkeypatch.setenv("HOME", str(made.home))
    for name in ("SSL_CERT_FILE", "CODEX_CA_CERTIFICATE"):
        monkeypatch.delenv(name, raising=False)
    return made


def test_the_profile_allows_what_was_granted_and_none_of_the_users_files(mac):
    write(mac.home, {".ssh/key": "", "tools/run": "", "Library/Caches/ralph/2/home/login": ""})
    (link := mac.home / "link").symlink_to("tools")
    mac.run(readable=(link / "run",))
    work, home = mac.access.workspace, mac.access.home
    expected = {
        "write": [work / "a", work / ".vscode/x", work / ".git/config", mac.temporary / "a"],
        "read": [link, mac.home / "tools/run", "/usr/bin/git", "/private/etc/ssl/cert.pem"],
        "hide": [mac.home / ".ssh/key", mac.home / "tools/other", mac.checkout / "code.py"],
    }
    expected["write"] += [home / x for x in (".npm/_logs/a", "Library/Caches/pip/a", "go/pkg/a")]
    expected["read"] += ["/Applications/Google Chrome.app/Contents", "/Library/Developer/a"]
    expected["hide"] += [mac.cache / "2/home/login", "/Users/other/a", "/Volumes/disk/a"]
    expected["hide"] += ["/private/tmp/a", "/private/tmp/claude/a", "/private/var/folders/a/T/b"]
    for mode, paths in expected.items():
        assert [path for path in paths if mac.profile.mode(path) != mode] == []
    # For bun.
    assert all(mac.profile.allows("file-read-data", at, folder=True) for at in work.parents)
    assert not mac.profile.allows("file-read-data", mac.home / ".ssh", folder=True)

    mac.run(sealed=True)
    assert (mac.profile.mode(work / "a"), mac.profile.mode(home / "a")) == ("read", "write")


def test_a_workspace_stays_readable_when_a_folder_above_the_hidden_cache_is_shown(mac):
    write(mac.cache, {"journal": ""})
    mac.run("touch a && cat a", readable=(mac.cache.parent,))
    assert mac.profile.mode(mac.cache / "journal") == "hide"
    assert mac.profile.allows("file-read-data", mac.access.workspace / "a")


def test_the_only_ways_out_are_the_proxy_and_localhost(mac):
    assert "can't forward" not in mac.run(hosts=("localhost:1",))
    allows = mac.profile.allows
    assert allows("network-outbound", mac.temporary.with_name("relay") / "proxy")
    assert allows("network-outbound", "localhost:5432")
    assert not allows("network-outbound", "example.com:443")
    assert not allows("network-outbound", "/private/var/run/docker.sock")
    for browser in ("org.chromium.Chromium", "com.google.Chrome", "com.google.chrome.for.testing"):
        assert allows("mach-register", f"{browser}.MachPortRendezvousServer.596")
        assert allows("mach-lookup", f"{browser}.MachPortRendezvousServer.596")
    assert allows("mach-lookup", "com.apple.SystemConfiguration.configd")
    for service in (TRUSTD, "com.apple.pasteboard.1", "com.google.Chrome.UpdaterService"):
        assert not allows("mach-lookup", service)
        assert not allows("mach-register", service)


def test_each_tools_temporary_files_go_where_it_may_write(mac):
    env = mac.variables()
    for name in ("TMPDIR", "TMPPREFIX", "CLAUDE_CODE_TMPDIR", "MAC_CHROMIUM_TMPDIR", "xcrun_db"):
        assert mac.profile.mode(f"{env[name]}/a") == "write", name
    assert len(f"{env['TMPDIR']}/claude-501/mcp.sock".encode()) < 104  # macOS's longest socket
    made = mac.run("mktemp; mktemp -d -t my; mktemp -u own.XXXXXX").split()
    assert [name.rpartition(".")[0] for name in made] == [
        *(f"{mac.temporary}/{prefix}" for prefix in ("tmp", "my")),
        "own",
    ]


def test_java_keeps_to_ipv4_and_to_its_own_folders(mac):
    given = mac.variables(env={"JAVA_TOOL_OPTIONS": "-Xmx64m"})["JAVA_TOOL_OPTIONS"]
    assert given.startswith("-Djava.net.preferIPv4Stack=true ")
    assert f'"-Duser.home={mac.access.home}"' in given
    assert given.endswith(" -Xmx64m")


def test_tls_uses_a_file_of_authorities_unless_trustd_is_allowed(mac):
    env = mac.variables()
    assert env["SSL_CERT_FILE"] == env["CODEX_CA_CERTIFICATE"]
    assert "BEGIN CERTIFICATE" in mac.run("head -n 200 $SSL_CERT_FILE")
    assert env["GODEBUG"] == "x509sslcertoverrideplatform=1"
    assert mac.variables(env={"SSL_CERT_FILE": "/own.pem"})["CODEX_CA_CERTIFICATE"] == "/own.pem"
    assert "SSL_CERT_FILE" not in mac.variables(hosts=(TRUSTD,))
    assert mac.profile.allows("mach-lookup", TRUSTD)


@pytest.mark.parametrize(("pip", "told"), [("24.0", None), ("24.2", "legacy-certs")])
def test_only_a_pip_that_knows_the_option_is_told_to_avoid_trustd(mac, pip, told):
    write(mac.checkout, {f".venv/lib/python3.12/site-packages/pip-{pip}.dist-info/RECORD": ""})
    assert mac.variables().get("PIP_USE_DEPRECATED") == told


@pytest.mark.parametrize(("version", "warned"), [("1.26.3", True), ("1.27.0", False)])
def test_a_go_that_needs_trustd_is_named_at_the_start(mac, monkeypatch, version, warned):
    write(mac.home, {"project/go.mod": "", "bin/go": f"#!/bin/sh\necho go version go{version}"})
    (mac.home / "bin/go").chmod(0o755)
    monkeypatch.setenv("PATH", f"{mac.home}/bin:{os.environ['PATH']}")
    mac.run()
    assert (f"--allow {TRUSTD}" in "".join(mac.sandbox.warnings)) == warned


def test_git_pip_npm_and_go_work_under_the_profile(mac):
    need("npm", "go")
    files = {
        "lib/package.json": json.dumps({"name": "lib", "version": "1.0.0"}),
        "lib/index.js": "console.log('from npm')",
        "package.json": "{}",
        "go.mod": "module example\n",
    }
    write(mac.access.workspace, files)
    pip = "import ensurepip; print(*__import__('glob').glob(ensurepip.__path__[0] + '/*/pip*.whl'))"
    output = mac.run(
        f"""set -e
        git init -q && git add . && git commit -qm Start
        npm install --offline --install-links --no-audit ./lib && node -e 'require("lib")'
        wheel=$(python3 -c "{pip}" | grep . || ls /usr/share/python-wheels/pip*.whl)
        python3 $wheel/pip download -q --no-index -d got $wheel && ls got
        go list -m"""
    )
    assert all(word in output for word in ("from npm", "pip-", "example"))


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot"])
def test_a_real_agent_finishes_a_task_under_the_profile(tmp_path, agent):
    need(*PARTS)
    project = Project(tmp_path, {"tasks.json": plan("Greet")})
    turns = [
        {"shell": "touch /tmp/shared$$ && exit; mktemp > greeting.txt"},
        {"text": "<promise>DONE</promise>"},
    ]
    flags = ["--sandbox", "srt", "--agent", agent, "--tasks", "tasks.json", "--verify", "true"]
    argv = [sys.executable, "-P", seatbelt.__file__, "run", *flags]
    ran = offline.run(argv, {agent: turns}, home=project.home, cwd=project.root)
    assert ran.process.returncode == 0, ran.process.stdout + ran.process.stderr
    assert "On macOS" in ran.process.stdout + ran.process.stderr
    assert "/ralph-command-" in project.landed("greeting.txt")


SHIMS = {
    "pnpm": 'exec node "$(dirname "$0")/../store/cli.js" "$@"',
    "asdf, mise and Volta": '[ "$MANAGER_HOME" ] && exec "$MANAGER_HOME/cli.js" "$@"',
    "node": 'exec node "$MANAGER_HOME/shim.js" "$@"',
}


@pytest.mark.parametrize("kind", SHIMS)
def test_srt_is_found_behind_a_shim(mac, tmp_path, monkeypatch, kind):
    shim = "require('child_process').spawnSync(__dirname + '/cli.js', {stdio: 'inherit'})"
    write(tmp_path, {"shims/srt": f"#!/bin/sh\n{SHIMS[kind]}", "store/shim.js": shim})
    (tmp_path / "shims/srt").chmod(0o755)
    (tmp_path / "store/cli.js").symlink_to(Path(shutil.which("srt")).resolve())
    monkeypatch.setenv("PATH", f"{tmp_path}/shims:{os.environ['PATH']}")
    monkeypatch.setenv("MANAGER_HOME", str(tmp_path / "store"))
    assert mac.run("echo confined") == "confined\n"


def test_another_program_named_srt_is_told_from_it(mac, tmp_path, monkeypatch):
    write(tmp_path, {"bin/srt": "#!/bin/sh\necho subtitles 3.5"})
    (tmp_path / "bin/srt").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with pytest.raises(CannotWork, match="is not Anthropic's sandbox runtime"):
        open_sandbox("srt", checkout=mac.checkout, hidden=[], agent="claude")


@pytest.mark.parametrize("size", [0, 3_000_000])
def test_stdin_is_a_pipe_that_need_not_be_read(tmp_path, size):
    for script, said in ("test -p /dev/stdin && wc -c", size), ("echo 7", 7):
        output = bytearray()
        command = process.Command(process.shell(script), tmp_path, os.environ)
        process.run(command, stdin=bytes(size), on_stdout=output.extend, timeout=60)
        assert int(output) == said


def test_the_workflow_passes_actionlint_and_tests_on_both_systems(tmp_path):
    need("actionlint")
    workflow = ROOT / ".github/workflows/tests.yml"
    (broken := tmp_path / "broken.yml").write_text(workflow.read_text().replace("macos-", "mac-"))
    for file, status in (workflow, 0), (broken, 1):
        linted = subprocess.run(["actionlint", file], capture_output=True, text=True)
        assert linted.returncode == status, linted.stdout + linted.stderr
    job = YAML(typ="safe").load(workflow)["jobs"]["tests"]
    assert [name.split("-")[0] for name in job["strategy"]["matrix"]["os"]] == ["ubuntu", "macos"]
    assert any("scripts/test" in step.get("run", "") for step in job["steps"])
