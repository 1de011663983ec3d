"""Which red gates are blamed on their environment, given what real tools print."""

import os
import socket
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ralph.api.environment.faults import FaultFinder
from ralph.api.environment.fixes import Fix, apply_fixes
from ralph.config import read_settings
from ralph.core.results import GateResult
from ralph.engine.inputs import read_inputs
from ralph.errors import BadInput
from ralph.project.included_files import files_matching
from ralph.store.loops import Loop
from support.loops import plan
from support.parts import commit, git, need, repository, write

COMMITTED = {
    "tasks.json": plan("Add a SHOP_MODE variable to the shopctl command"),
    ".gitignore": ".env\n_version.py\ngenerated/\n*.db\ndist\nnode_modules\n*.log\nlocal*\n",
    "package.json": '{"scripts": {"build": "tsc"}}',
    "shop/__init__.py": "",
    "web/main.js": "require('./generated/client')",
    "web/main.mjs": "import './generated/client.js'",
    "backend/go.mod": "module backend\n",
    "backend/Makefile": "test:\n",
    "backend/app/__init__.py": "",
    "apps/shop/check.sh": "",
    "examples/new.sh": "",
}
IGNORED = {
    ".env": "export DB_NAME=shop\r\n",
    "shop/_version.py": "",
    "web/generated/client.js": "",
    "data/my [1].db": "",
    "dist/index.js": "",
    "node_modules/.bin/vitest": "",
    "check.log": "",
    "local-tool": "",
}


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    need("node", "make", "curl")
    root = repository(tmp_path_factory.mktemp("faults").resolve() / "repo", COMMITTED)
    write(root, IGNORED)
    git(root, "clone", "-q", ".", "../workspace")
    return root


def faults(root, command, output=None, refused=(), **flags):
    """The fix or cause of each fault. With no `output`, the command runs in a clean clone."""
    if output is None:
        env = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
        done = subprocess.run(
            command, shell=True, cwd=root.parent / "workspace", env=env, capture_output=True
        )
        assert done.returncode
        output = (done.stdout + done.stderr).decode().replace(f"{root.parent}/workspace/", "")
    flags |= {"tasks": "tasks.json", "gates": [{"name": "g", "run": command}]}
    inputs = read_inputs(Loop(root, "default"), flags)
    found = FaultFinder(inputs, refused).faults(inputs.settings.gates[0], GateResult(1, output))
    return [f"{x.fix.setting} {x.fix.value}" if x.fix else x.cause.split(". ")[0] for x in found]


@pytest.mark.parametrize(
    ("command", "fix"),
    [
        ("grep -q x .env", "copy .env"),
        ("test -f .env", "copy .env"),
        ("./local-tool", "copy local-tool"),
        ("python -c 'import shop._version'", "copy shop/_version.py"),
        ("python -c 'from shop import _version'", "copy shop/_version.py"),
        ("python -c 'open(\"data/my [1].db\")'", "copy data/my [[]1].db"),
        ("python -c 'import os; open(os.path.abspath(\".env\"))'", "copy .env"),
        ("node web/main.js", "copy web/generated/**"),
        ("node web/main.mjs", "copy web/generated/**"),
        ("node dist/index.js", "run npm run build && node dist/index.js"),
        ("python -c 'import os; os.environ[\"DB_NAME\"]'", "copy .env"),
        ("python -c 'import os; os.environ[\"IN_SHELL\"]'", "env IN_SHELL"),
        ("python -c 'import os; os.environ[\"NO_WHERE\"]'", "env NO_WHERE"),
        ("python -c 'import os; os.environ[\"DATABASE_URL\"]'", "services postgres"),
        ("set -u; echo $IN_SHELL", "env IN_SHELL"),
        ('test -n "$IN_SHELL"', "env IN_SHELL"),
        ("node -e 'throw new Error(\"IN_SHELL is required\")'", "env IN_SHELL"),
        ("sh check.sh", "folder apps/shop"),
        ("./check.sh", "folder apps/shop"),
        ("make test", "folder backend"),
        ("python -c 'import app'", "folder backend"),
        ("no-such-tool --all", "no-such-tool isn't installed"),
        ("bash -c no-such-tool", "no-such-tool isn't installed"),
        ("python -S -m pytest", "pytest isn't installed"),
        ("vitest run", "run npx --no-install vitest run"),
        # The work isn't written yet.
        ("python -c 'import shop.cart'", None),
        ("python -c 'from shop import total'", None),
        ("python -m shop", None),
        ("python -c '{}[\"SOME_KEY\"]'", None),
        ("python -c 'import os; os.environ[\"SHOP_MODE\"]'", None),
        ("python -c 'assert 0, \"STATUS_CODE is missing\"'", None),
        ("node -e 'require(\"./web/generated/other\")'", None),
        ("shopctl --help", None),
        ("./run-tests.sh", None),
        ("sh new.sh", None),
        ("test -s out.txt", None),
        ("cat out.txt", None),
        ("false > check.log", None),
        ("echo 'See check.log'; false", None),
    ],
)
def test_a_fault_needs_evidence(root, monkeypatch, command, fix):
    monkeypatch.setenv("IN_SHELL", "1")
    monkeypatch.delenv("DATABASE_URL", raising=False)
    assert faults(root, command) == ([fix] if fix else [])


def test_a_setting_that_is_there_is_not_proposed_again(root, monkeypatch):
    monkeypatch.setenv("IN_SHELL", "1")
    assert not faults(root, "grep -q x .env", copy=[".env"])
    assert not faults(root, "set -u; echo $IN_SHELL", env=["IN_SHELL"])


@pytest.mark.parametrize(
    ("line", "preset"),
    [
        ('connection to server at "127.0.0.1", port 5432 failed: Connection refused', "postgres"),
        ('connection to server on socket "/tmp/.s.PGSQL.5432" failed: No such file', "postgres"),
        ('could not translate host name "db" to address', "postgres"),
        ("dial tcp [::1]:5432: connect: connection refused", "postgres"),
        ("Error 111 connecting to localhost:6379. Connection refused.", "redis"),
        ("Error: connect ECONNREFUSED 127.0.0.1:6379", "redis"),
    ],
)
def test_a_missing_database_gets_a_service(root, line, preset):
    assert faults(root, "tests", line) == [f"services {preset}"]


def test_hooks_that_are_not_installed_open_no_host(tmp_path, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(tmp_path / "store"))
    config = {".pre-commit-config.yaml": "repos:\n- repo: https://git.test/hooks\n  rev: v1\n"}
    root = repository(tmp_path / "repo", COMMITTED | config)
    output = (
        "fatal: unable to access 'https://git.test/hooks/': CONNECT tunnel failed, response 403"
    )
    output += "\nCheck the log at pre-commit.log"
    assert faults(root, "lint", output, ["git.test:443"]) == ["pre-commit's hooks aren't installed"]


def test_an_encrypted_file_is_blamed_if_it_is_named_or_the_only_one(tmp_path):
    need("git-crypt")
    root = repository(tmp_path / "repo", COMMITTED)
    git(root, "crypt", "init")
    commit(root, {".gitattributes": "vault/** filter=git-crypt\n", "vault/keys.json": "{}\n"})
    named, nameless = "python -m json.tool vault/keys.json", "json.JSONDecodeError: Expecting value"
    assert faults(root, "tests", nameless) == ["copy vault/keys.json"]
    assert not faults(root, "tests", nameless, copy=["vault/keys.json"])
    assert not faults(root, named, "AssertionError")
    commit(root, {"vault/users.json": "[]\n"})
    assert not faults(root, "tests", nameless)
    assert faults(root, named, nameless) == ["copy vault/keys.json"]
    assert files_matching(root, ["vault/keys.json", "vault/*", "tasks.json"]) == ["vault/keys.json"]


def test_another_port_is_evidence_only_while_a_server_of_the_users_has_it(root):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        line = f"Error: connect ECONNREFUSED 127.0.0.1:{port}"
        assert faults(root, "tests", line) == [f"allow localhost:{port}"]
        assert not faults(root, "node app.js & tests", line)
        assert not faults(root, "tests", line, sandbox="none")
    assert not faults(root, "tests", line)


def test_a_port_of_an_image_in_compose_is_evidence_and_one_of_the_projects_own_is_not(tmp_path):
    with (
        socket.create_server(("127.0.0.1", 0)) as one,
        socket.create_server(("127.0.0.1", 0)) as two,
    ):
        db, web = one.getsockname()[1], two.getsockname()[1]
    compose = f'''services:
      db: {{image: mysql, ports: ["{db}:3306"]}}
      web: {{image: shop, build: ., ports: ["{web}:80"]}}'''
    root = repository(tmp_path / "repo", COMMITTED | {"compose.yml": compose})
    refused = "Error: connect ECONNREFUSED 127.0.0.1:{}".format
    assert faults(root, "tests", refused(db)) == [
        f"The project runs mysql on port {db}, and nothing is there"
    ]
    assert not faults(root, "tests", refused(web))


@pytest.mark.parametrize(
    ("flags", "blamed"),
    [({}, True), ({"setup": "npm ci"}, False), ({"goal": "Repair the lock file"}, False)],
)
def test_a_detected_install_that_fails_is_a_fault_unless_it_is_the_job(root, flags, blamed):
    flags = {"goal": "Add a cart", "gates": [{"name": "g", "run": "npm test"}], **flags}
    inputs = read_inputs(Loop(root, "default"), flags)
    result = GateResult(
        None, "npm warn old\nnpm error EUSAGE\nThe set-up command `npm ci` exited 1."
    )
    found = FaultFinder(inputs, ()).faults(inputs.settings.gates[0], result)
    assert [fault.line for fault in found] == ["npm error EUSAGE"] * blamed


def test_a_refused_host_is_evidence_only_with_a_line_about_it(root):
    refused = ["api.shop.test:443"]
    line = "OSError: Tunnel connection failed: 403 Forbidden"
    assert faults(root, "tests", line, refused) == ["allow api.shop.test"]
    for line in ("assert 1 == 2", "assert 200 == 403", "in test_proxy_settings"):
        assert not faults(root, "tests", line, refused)


def test_the_line_that_is_shown_has_no_secret(root, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "dummy-0123456789")
    inputs = read_inputs(Loop(root, "default"), {"gates": [{"name": "g", "run": "x"}]})
    result = GateResult(1, "cannot connect to pg://me:pw@localhost:5432 with dummy-0123456789")
    [fault] = FaultFinder(inputs, ()).faults(inputs.settings.gates[0], result)
    assert fault.line.startswith("cannot connect to pg://localhost:5432 with [secret")


@settings(max_examples=60, deadline=None, derandomize=True)
@given(st.text(alphabet="ab./'\"[(*:\\ \0é", max_size=30))
def test_no_path_in_a_line_breaks_the_search(root, path):
    assert not faults(root, "tests", f"No module named '{path}'\n{path}: No such file")


def test_fixes_keep_what_the_file_has(tmp_path):
    loop = Loop(repository(tmp_path, {"a": ""}), "default")
    text = (
        '\ufeff# Mine\r\nCopy = "a"\r\n[limits]\r\n[[gates]]\r\nName = "g"\r\nrun = "x"  # why\r\n'
    )
    write(loop.folder, {"loop.toml": text})
    fixes = [Fix("copy", 'b "c"'), Fix("env", "A"), Fix("services", "redis")]
    for _ in range(2):
        apply_fixes(loop, [*fixes, Fix("folder", "web", "g")])
    found, _ = read_settings(loop, {})
    assert (found.copied, found.env, found.gates[0].folder) == (("a", 'b "c"'), ("A",), "web")
    assert [service.preset for service in found.services] == ["redis"]
    assert tomllib.loads(fixes[0].text) == {"copy": ['b "c"']}
    assert all(
        remark in (before := loop.settings_file.read_text()) for remark in ("# Mine", "# why")
    )
    for bad in (Fix("env", "A=1"), Fix("folder", "web", "other"), Fix("folder", "web")):
        with pytest.raises(BadInput):
            apply_fixes(loop, [bad])
    assert loop.settings_file.read_text() == before
