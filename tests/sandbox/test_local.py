"""bubblewrap and srt, run for real against files and servers that these tests set up."""

import functools
import hashlib
import http.server
import io
import json
import os
import shutil
import socket
import ssl
import subprocess
import sys
import tarfile
import tempfile
import threading
import time
import zipfile
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import h11
import psutil
import pytest

import ralph
from ralph.errors import CannotWork
from ralph.sandbox import Access, open_sandbox
from ralph.sandbox.hosts import Host
from ralph.sandbox.local_sandbox import scratch
from ralph.sandbox.registries import Registries
from ralph.sandbox.relay import splice
from ralph.sandbox.tool_settings import read_tool_settings
from ralph.system import process
from support.parts import commit, need, repository, until, write

PARTS = {"bwrap": ["bwrap"], "srt": ["bwrap", "srt", "node", "rg"]}


class Machine:
    def __init__(self, root, kind):
        self.root, self.kind, self.home = root, kind, root / "home"
        self.checkout = repository(self.home / "my prøject", {"code.py": "private"})
        self.access = Access(root / "data/work", root / "data/own")
        self.access.workspace.mkdir(parents=True)

    @functools.cached_property
    def sandbox(self):
        hidden = [self.root / "data"]
        return open_sandbox(self.kind, checkout=self.checkout, hidden=hidden, agent="claude")

    def run(self, script, stop=lambda: False, **access):
        output = bytearray()
        with self.sandbox.confine(process.shell(script), replace(self.access, **access)) as given:
            self.code = process.run(
                given.command, on_stdout=output.extend, should_stop=stop, interrupt_first=True
            ).code
        self.refused, self.command = given.refused, given.command
        return output.decode()


@pytest.fixture(params=PARTS)
def machine(request, tmp_path, monkeypatch):
    need(*PARTS[request.param], "curl")
    names = [*PARTS[request.param], "node", "npm"]
    folders = [str(Path(found).parent) for found in map(shutil.which, names) if found]
    monkeypatch.setenv("PATH", ":".join([f"{sys.base_prefix}/bin", *folders, "/usr/bin", "/bin"]))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return Machine(tmp_path, request.param)


only_bwrap = pytest.mark.parametrize("machine", ["bwrap"], indirect=True)


@contextmanager
def serving(handler, tls=None):
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.fixture
def files(tmp_path):
    write(tmp_path, {"served/hello": "hello\n"})
    return functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "served")


@pytest.fixture
def served(files):
    with serving(files) as address:
        yield address


@pytest.fixture
def company(tmp_path):
    """TLS for servers, with a certificate that only home/certs/company.pem vouches for."""
    need("openssl")
    key, certificate = tmp_path / "key.pem", tmp_path / "home/certs/company.pem"
    certificate.parent.mkdir(parents=True)
    make = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=company"
    names = "subjectAltName=DNS:api.invalid,IP:127.0.0.1"
    argv = [*make.split(), "-addext", names, "-keyout", key, "-out", certificate]
    subprocess.run(argv, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate, key)
    return tls


def only_programs(machine, monkeypatch, *names):
    """With no package manager on PATH, no real registry is looked for."""
    (machine.root / "bin").mkdir()
    for name in names:
        (machine.root / "bin" / name).symlink_to(shutil.which(name, path=os.defpath))
    monkeypatch.setenv("PATH", f"{machine.root}/bin")


def test_only_what_is_granted_can_be_read_or_written(machine):
    root = machine.root
    write(root, {"home/.ssh/key": "private", "data/journal": "private", "lent/file": "lent\n"})
    (root / "data/work/link").symlink_to(root / "home/.ssh")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(str(root / "lent/s"))
        listener.listen()
        said = machine.run(
            f"cat {root}/home/.ssh/key {root}/data/journal '{machine.checkout}/code.py' link/key;"
            f"cat {root}/lent/file; echo x > {root}/lent/file; echo x > {root}/home/new;"
            f"test -S {root}/lent/s && echo private socket; touch ~/kept made; mktemp || exit 9;"
            "git init -q && git commit -q --allow-empty -m x && git log --format=%an; exit 7",
            readable=(root / "lent", root / "data/work/link"),
        )
    assert "private" not in said
    assert {"lent", "Test"} <= set(said.splitlines())
    assert machine.code == 7
    assert (root / "lent/file").read_text() == "lent\n"
    assert not (root / "home/new").exists()
    assert (root / "data/own/kept").exists()
    assert sorted(os.listdir(root / "data/work")) == [".git", "link", "made"]


def test_toolchains_under_home_work_without_what_lies_beside_them(machine, monkeypatch):
    home = machine.home
    tools = {
        ".cargo/bin/one": "echo one",
        ".pyenv/shims/two": 'cat "$PYENV_ROOT/versions/3/data"',
        "npm/lib/node_modules/three/cli": 'cat "$(dirname "$(readlink -f "$0")")/../data"',
        "bin/four": "echo four",
    }
    for name, script in tools.items():
        write(home, {name: f"#!/bin/sh\n{script}\n"})
        (home / name).chmod(0o755)
    secrets = [".cargo/credentials.toml", ".netrc", ".local/share/keys", "bin/.env"]
    write(home, dict.fromkeys(secrets, "private"))
    write(home, {".pyenv/versions/3/data": "two\n", "npm/lib/node_modules/data": "three\n"})
    (home / ".local/bin").mkdir()
    (home / ".local/bin/three").symlink_to(home / "npm/lib/node_modules/three/cli")
    folders = [home / n for n in (".cargo/bin", ".pyenv/shims", ".local/bin", "bin", "")]
    path = [*map(str, folders), ".", str(machine.checkout), os.environ["PATH"]]
    monkeypatch.setenv("PATH", ":".join(path))
    monkeypatch.delenv("PYENV_ROOT", raising=False)
    said = machine.run(f"one; two; three; four; cd {home}; cat {' '.join(secrets)} */code.py")
    assert said.split()[:4] == ["one", "two", "three", "four"]
    assert "private" not in said


def test_the_environment_and_settings_arrive_without_secrets(machine, monkeypatch):
    for name in ("OTHER_KEY", "UV_PUBLISH_TOKEN", "NPM_CONFIG__AUTH"):
        monkeypatch.setenv(name, "private")
    monkeypatch.setenv("WANTED", "pass3d")
    monkeypatch.setenv("PIP_INDEX_URL", "https://me:private@mirror.invalid/simple")
    write(machine.home, {".npmrc": "\ufefffund=false\r\n//mirror.invalid/:_authToken=private\r\n"})
    said = machine.run("env; cat ~/.npmrc", pass_env=("WANTED",), env={"SET": "a b"})
    assert "private" not in said
    kept = {"WANTED=pass3d", "SET=a b", "fund=false", "PIP_INDEX_URL=https://mirror.invalid/simple"}
    assert kept <= set(said.splitlines())
    assert "pass3d" not in str(machine.command.argv)


def test_a_port_is_reached_only_by_the_command_that_was_allowed_it(machine, served):
    script = "".join(
        f"curl -sf {how} {served}/hello;" for how in ("", "--noproxy ''", "-p --noproxy ''")
    )
    assert machine.run(script, hosts=(served,)) == "hello\n" * 3
    assert machine.refused == set()
    assert machine.run(script) == ""
    assert machine.refused == {served}


def test_an_interrupt_reaches_the_command_and_its_exit_code_comes_back(machine):
    script = "trap 'sleep 0.2; echo cost; exit 3' INT; touch ready; while :; do sleep 0.05; done"
    assert "cost" in machine.run(script, stop=(machine.access.workspace / "ready").exists)
    assert machine.code == 3


def test_nothing_survives_the_runner_being_killed(machine):
    program = f"""
from pathlib import Path
from ralph.sandbox import *
from ralph.system import process
box = open_sandbox({machine.kind!r}, checkout=Path.cwd(), hidden=[], agent="")
script = process.shell("setsid sleep 100 & touch ready; sleep 100")
with box.confine(script, Access(Path({str(machine.access.workspace)!r}), Path.cwd() / "h")) as c:
    process.run(c.command, on_stdout=print)
"""
    with subprocess.Popen([sys.executable, "-c", program], cwd=machine.checkout) as runner:
        until((machine.access.workspace / "ready").exists, "the command starts")
        family = psutil.Process(runner.pid).children(recursive=True)
        runner.kill()

    def alive(member):
        try:
            return member.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    assert len(family) >= 3
    until(lambda: not any(map(alive, family)), "every process ends", 15)


def test_pip_and_npm_install_from_a_mirror_on_loopback(machine, served, tmp_path):
    need("npm")
    mirror, wheel = tmp_path / "served", "tiny-1-py3-none-any.whl"
    manifest = {"name": "tiny", "version": "1.0.0", "dist": {"tarball": f"http://{served}/t.tgz"}}
    listing = {"name": "tiny", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": manifest}}
    write(
        mirror, {"simple/tiny/index.html": f'<a href="/{wheel}">x</a>', "tiny": json.dumps(listing)}
    )
    with zipfile.ZipFile(mirror / wheel, "w") as archive:
        archive.writestr(
            "tiny-1.dist-info/METADATA", "Metadata-Version: 2.1\nName: tiny\nVersion: 1"
        )
        archive.writestr("tiny-1.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr("tiny-1.dist-info/RECORD", "")
    with tarfile.open(mirror / "t.tgz", "w:gz") as archive:
        member, data = tarfile.TarInfo("package/package.json"), json.dumps(manifest).encode()
        member.size = len(data)
        archive.addfile(member, io.BytesIO(data))
    pip = f"[global]\nindex-url = http://{served}/simple\n"
    write(machine.home, {".npmrc": f"registry=http://{served}/\n", ".config/pip/pip.conf": pip})
    said = machine.run("pip3 install -t lib tiny && npm install --no-audit tiny")
    assert machine.code == 0, said
    assert (machine.access.workspace / "lib/tiny-1.dist-info").is_dir()
    assert (machine.access.workspace / "node_modules/tiny/package.json").exists()


def test_pip_and_npm_install_from_this_machines_registries(tmp_path):
    need("bwrap", "npm", "pip3")
    machine = Machine(tmp_path, "bwrap")
    said = machine.run(
        "PIP_CONFIG_FILE=/dev/null PIP_FIND_LINKS= pip3 install ${INDEX:+-i $INDEX} -t lib"
        " iniconfig && npm install --no-audit ms && curl -s http://unlisted.invalid",
        env={"INDEX": subprocess.getoutput("pip3 config get global.index-url 2>/dev/null")},
    )
    assert machine.code == 0, said
    assert (machine.access.workspace / "lib/iniconfig").is_dir()
    assert machine.refused == {"unlisted.invalid:80"}


@only_bwrap
def test_only_the_checkouts_lock_file_counts_and_an_upstream_proxy_is_used(
    machine, served, monkeypatch
):
    monkeypatch.setenv("http_proxy", f"http://{served}")
    only_programs(machine, monkeypatch, "bwrap", "git", "curl")
    commit(machine.checkout, {"web/yarn.lock": '  resolved "http://locked.invalid/a.tgz"'})
    write(machine.access.workspace, {"yarn.lock": '  resolved "http://planted.invalid/a.tgz"'})
    said = machine.run("curl -si http://locked.invalid/; curl -s http://planted.invalid/")
    assert "Server: SimpleHTTP" in said
    assert machine.refused == {"planted.invalid:80"}


@only_bwrap
@pytest.mark.parametrize("scheme", ["http", "https"])
def test_tls_passes_through_a_companys_proxy_that_wants_a_login(
    machine, files, company, monkeypatch, scheme
):
    asked = []

    class Upstream(http.server.BaseHTTPRequestHandler):
        def do_CONNECT(self):
            asked.append((self.path, self.headers["Proxy-Authorization"]))
            self.send_response(200)
            self.end_headers()
            with socket.create_connection(api.split(":")) as remote:
                splice(self.connection, remote)

    only_programs(machine, monkeypatch, "bwrap", "git", "curl")
    for name in ("SSL_CERT_FILE", "CURL_CA_BUNDLE"):
        monkeypatch.setenv(name, str(machine.home / "certs/company.pem"))
    data = os.urandom(1 << 20)
    (machine.root / "served/large").write_bytes(data)
    with (
        serving(files, company) as api,
        serving(Upstream, company if scheme == "https" else None) as proxy,
    ):
        said = machine.run(
            "curl -sS -o large https://api.invalid/large",
            hosts=("api.invalid",),
            upstream={"https_proxy": f"{scheme}://me:p%40ss@{proxy}"},
        )
    assert machine.code == 0, said
    assert (machine.access.workspace / "large").read_bytes() == data
    assert asked == [("api.invalid:443", "Basic bWU6cEBzcw==")]


@only_bwrap
def test_the_authorities_that_variables_name_can_be_read(machine, monkeypatch):
    write(machine.home, {"certs/a.0": "folder\n", "b.pem": "file\n"})
    monkeypatch.setenv("SSL_CERT_DIR", str(machine.home / "certs"))
    monkeypatch.setenv("CODEX_CA_CERTIFICATE", str(machine.home / "b.pem"))
    assert machine.run('cat "$SSL_CERT_DIR/a.0" "$CODEX_CA_CERTIFICATE"') == "folder\nfile\n"


@only_bwrap
def test_an_index_that_was_down_is_asked_again_trusting_what_pip_trusts(
    machine, files, company, monkeypatch
):
    only_programs(machine, monkeypatch, "git")
    page = '<a href="https://files.invalid/pip-1.whl">'
    write(machine.root, {"served/simple/pip/index.html": page})
    answers = [lambda link, *_: link.close(), files]
    with serving(lambda *args: answers.pop(0)(*args), company) as index:
        env = {
            "HOME": str(machine.home),
            "PATH": os.environ["PATH"],
            "PIP_CERT": str(machine.home / "certs/company.pem"),
        }
        settings = read_tool_settings(env, machine.checkout)
        settings.registries = {f"https://{index}/simple"}
        registries = Registries(env, machine.checkout, settings)
        downloads, now = Host("files.invalid", 443), time.time()
        assert [registries.allows(downloads) for _ in range(2)] == [None, None]
        monkeypatch.setattr(time, "time", lambda: now + 3600)
        assert registries.allows(downloads)


def test_cargo_and_go_fetch_from_a_mirror_on_loopback(tmp_path, served, monkeypatch):
    need("bwrap", "cargo", "go")
    mirror, machine = tmp_path / "served", Machine(tmp_path, "bwrap")
    package = '[package]\nname = "{}"\nversion = "1.0.0"\n[lib]\npath = "a.rs"\n'.format
    module = "tiny.invalid/tiny"
    write(tmp_path, {"tiny-1.0.0/Cargo.toml": package("tiny"), "tiny-1.0.0/a.rs": ""})
    crate = Path(shutil.make_archive(mirror / "tiny", "gztar", tmp_path, "tiny-1.0.0"))
    checksum = hashlib.sha256(crate.read_bytes()).hexdigest()
    entry = {"name": "tiny", "vers": "1.0.0", "deps": [], "features": {}, "cksum": checksum}
    listings = {
        "config.json": json.dumps({"dl": f"http://{served}/{{crate}}.tar.gz"}),
        "ti/ny/tiny": json.dumps(entry),
        f"{module}/@v/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{module}/@v/v1.0.0.mod": f"module {module}\n",
    }
    write(mirror, listings)
    with zipfile.ZipFile(mirror / module / "@v/v1.0.0.zip", "w") as archive:
        archive.writestr(f"{module}@v1.0.0/go.mod", f"module {module}\n")
    source = f'source.crates-io.replace-with = "m"\nsource.m.registry = "sparse+http://{served}/"'
    write(tmp_path, {"cargo/config.toml": source})
    monkeypatch.setenv("CARGO_HOME", str(tmp_path / "cargo"))
    monkeypatch.setenv("GOPROXY", f"http://{served}")
    monkeypatch.setenv("GOSUMDB", "off")
    manifests = {
        "Cargo.toml": package("mine") + '[dependencies]\ntiny = "1"\n',
        "go.mod": f"module mine\ngo 1.18\nrequire {module} v1.0.0\n",
    }
    write(machine.access.workspace, manifests)
    said = machine.run("cargo fetch && go mod download -modcacherw")
    assert (machine.code, machine.refused) == (0, set()), said
    assert list(machine.access.home.glob(".cargo/registry/cache/*/tiny-1.0.0.crate"))
    assert (machine.access.home / f"go/pkg/mod/{module}@v1.0.0/go.mod").exists()


@only_bwrap
def test_a_killed_runners_temporary_folder_is_removed_and_a_live_ones_is_not(machine):
    program = "import os; from ralph.sandbox.local_sandbox import *\nwith scratch() as name:"
    program += " print(name, end='', flush=True); os._exit(0)"
    left = subprocess.check_output([sys.executable, "-c", program], text=True)
    with scratch() as live:
        for folder in (left, live):
            os.utime(folder, (0, 0))
        machine.run("true")
        assert (os.path.exists(left), os.path.exists(live)) == (False, True)


def test_a_name_that_leads_to_loopback_is_refused(monkeypatch, machine, served):
    resolve = socket.getaddrinfo
    monkeypatch.setattr(socket, "getaddrinfo", lambda _, *a, **k: resolve("127.0.0.1", *a, **k))
    name = served.replace("127.0.0.1", "rebound.invalid")
    assert "local address" in machine.run(f"curl -s {name}/hello", hosts=(name,))
    assert machine.refused == {name}


def test_the_systems_secrets_are_unreadable_even_to_root(machine):
    assert machine.run("test -r /etc/passwd && echo users; grep -qs . /etc/shadow") == "users\n"
    assert machine.code in (1, 2)  # empty to root, and closed to anyone else


def test_an_ordinary_user_is_confined_too(served):
    need("bwrap", "curl", "/usr/bin/python3")
    program = f"""
from pathlib import Path
from ralph.sandbox import *
from ralph.system import process
home = Path.home()
(home / "key").write_text("private")
(home / "work").mkdir()
box = open_sandbox("bwrap", checkout=home / "ralph", hidden=[], agent="")
script = process.shell("id -u; cat ../key 2>&-; touch made ../not 2>&-; curl -s {served}/hello")
with box.confine(script, Access(home / "work", home / "own", hosts=("{served}",))) as given:
    process.run(given.command, on_stdout=lambda data: print(data.decode(), end=""))
"""
    user = os.getuid() or 65534
    with tempfile.TemporaryDirectory(dir="/tmp") as home:
        for package in (ralph, h11):
            shutil.copytree(package.__path__[0], Path(home, package.__name__))
        os.chown(home, user, -1)
        said = subprocess.check_output(
            [sys.executable if os.getuid() else "/usr/bin/python3", "-c", program],
            cwd=home,
            env={"HOME": home, "PATH": os.environ["PATH"]},
            text=True,
            **({} if os.getuid() else {"user": user, "group": user, "extra_groups": []}),
        )
        assert said == f"{user}\nhello\n"
        assert Path(home, "work/made").exists()
        assert not Path(home, "not").exists()


def test_a_shell_gets_a_terminal_of_its_own(machine):
    program = f"""
from pathlib import Path
from ralph.sandbox import *
from ralph.system import process
box = open_sandbox({machine.kind!r}, checkout=Path.cwd(), hidden=[], agent="")
script = process.shell("test -t 0 && touch ready && read code && exit $code")
with box.confine(script, Access(Path({str(machine.access.workspace)!r}), Path.cwd() / "h")) as c:
    raise SystemExit(process.attach(c.command))
"""
    keys, terminal = os.openpty()
    with (
        open(keys, "wb", buffering=0) as keyboard,
        open(terminal) as stdin,
        subprocess.Popen([sys.executable, "-c", program], cwd=machine.checkout, stdin=stdin) as run,
    ):
        ready = machine.access.workspace / "ready"
        until(lambda: ready.exists() or run.poll() is not None, "the shell starts")
        keyboard.write(b"6\r")
    assert run.returncode == 6


def test_a_sandbox_that_apparmor_stops_gives_the_fix(tmp_path, monkeypatch):
    write(tmp_path, {"bin/bwrap": "#!/bin/sh\necho 'loopback: Failed RTM_NEWADDR' >&2; exit 1"})
    (tmp_path / "bin/bwrap").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}/bin:{os.environ['PATH']}")
    with pytest.raises(CannotWork, match="bwrap-userns-restrict"):
        open_sandbox("bwrap", checkout=tmp_path, hidden=[], agent="claude")


def test_without_a_sandbox_a_command_has_the_users_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("MINE", "1")
    said = Machine(tmp_path, "none").run("echo $MINE $SET $HOME", env={"SET": "2"})
    assert said == f"1 2 {os.environ['HOME']}\n"
