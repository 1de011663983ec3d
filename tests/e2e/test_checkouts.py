"""What works in the user's checkout works in the sandbox, or the run says why before it spends."""

import json
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

from support.loops import DONE, PYTEST, Project, plan
from support.parts import commit, git, need, repository, write
from support.terminal import in_terminal

TASKS = {"tasks.json": plan({"title": "Write out.txt", "criteria": ["It is there"]})}
AGENT = ("--agent-cmd", f"echo hi > out.txt; {DONE}")
HATCH_VCS = """\
[build-system]
requires = ["hatchling", "hatch-vcs"]
build-backend = "hatchling.build"
[project]
name = "shop"
dynamic = ["version"]
[tool.hatch]
version.source = "vcs"
build.hooks.vcs.version-file = "shop/_version.py"
"""
HOOK = "- {id: short, name: short, entry: hook.sh, language: script}\n"


@pytest.fixture(autouse=True)
def sandbox():
    need("bwrap")


def as_user(project, command):
    subprocess.run(command, shell=True, cwd=project.root, env=project.env, check=True)


def test_generated_and_listed_files_and_installed_hooks_need_no_setting(tmp_path):
    need("pre-commit", "hatchling")
    hooks = repository(tmp_path / "hooks", {".pre-commit-hooks.yaml": HOOK})
    write(hooks, {"hook.sh": "#!/bin/sh\n! grep -l 'bad wor[d]' \"$@\"\n"})
    (hooks / "hook.sh").chmod(0o755)
    commit(hooks, {})
    rev = git(hooks, "rev-parse", "HEAD")
    files = {
        "pyproject.toml": HATCH_VCS,
        "shop/__init__.py": "from ._version import version\n",
        ".gitignore": "_version.py\n.env*\ndist\n",
        ".worktreeinclude": ".env.test\n",
        ".pre-commit-config.yaml": f"repos:\n- repo: {hooks}\n  rev: '{rev}'\n  hooks: [id: short]",
    }
    project = Project(tmp_path, TASKS | files)
    git(project.root, "tag", "v1.2")
    as_user(project, "hatchling build --hooks-only -t wheel && pre-commit install-hooks")
    shutil.rmtree(hooks)
    write(project.root, {".env.test": "API_TOKEN=dummy-0123456789\n", ".env": "private"})
    write(project.home, {".cache/pre-commit/patch1": "another project's stashed changes"})
    gate = "python -c 'import shop; assert shop.version == \"1.2\"' && pre-commit run --all-files"
    gate += f" && cat .env.test && test ! -e .env -a ! -e {project.home}/.cache/pre-commit/patch1"

    project.ralph("run", *AGENT, "--verify", gate, "--setup", "", expect=0)
    assert (
        git(project.root, "diff", "--name-only", "HEAD", "ralph/default", ":!tasks.json")
        == "out.txt"
    )
    logs = "".join(log.read_text() for log in (project.root / ".ralph").rglob("*.log"))
    assert "API_TOKEN=[secret" in logs
    assert "dummy-0123456789" not in logs


def test_installed_browsers_start_and_their_telemetry_is_not_advised(tmp_path):
    need("chromium")
    project = Project(tmp_path, TASKS)
    stores = {
        "PLAYWRIGHT_BROWSERS_PATH": "xdg/ms-playwright",
        "PUPPETEER_CACHE_DIR": ".cache/puppeteer",
        "CYPRESS_CACHE_FOLDER": "xdg/Cypress",
    }
    project.env = {k: v for k, v in project.env.items() if k not in stores}
    project.env["XDG_CACHE_HOME"] = str(project.home / "xdg")
    for store in stores.values():
        (project.home / store).mkdir(parents=True)
        (project.home / store / "chrome").symlink_to(shutil.which("chromium"))
    gate = "".join(f"test -x ${name}/chrome -a ! -w ${name} && " for name in stores)
    gate += "$PUPPETEER_CACHE_DIR/chrome --headless --no-sandbox --dump-dom http://shop.test/"
    output = project.ralph("doctor", *AGENT, "--verify", gate, "--json", expect=0).stdout
    texts = [finding["text"] for finding in json.loads(output)["findings"]]
    assert "green" in texts[-2]
    assert {host.split(":")[0] for host in texts[-1].split(" --allow ")[1:]} == {"shop.test"}


def test_a_broken_environment_stops_the_run_and_doctor_fixes_it_after_asking(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as server:
        port = server.getsockname()[1]
        test = f"""\
import os, socket
def test_it():
    assert open("local.ini").read() == os.environ["SHOP_MODE"]
    socket.create_connection(("127.0.0.1", {port})).close()
"""
        files = {".gitignore": "*.ini\n", "api/test_a.py": test, "api/check.sh": PYTEST}
        project = Project(tmp_path, TASKS | files)
        write(project.root, {"api/local.ini": "test"})
        project.env["SHOP_MODE"] = "test"
        flags = (*AGENT, "--verify", "sh check.sh", "--known-failures")

        output = project.ralph("run", *flags, expect=5).stdout
        assert all(words in output for words in ("| sh: ", 'folder = "api"', "doctor --fix"))
        assert not project.events("iteration_started")
        before = (settings := project.root / ".ralph/default/loop.toml").read_text()
        code, shown = in_terminal(project, ["doctor", "--fix"], "Write that?", "n")
        assert (code, settings.read_text(), "Ready" in shown) == (5, before, False)

        report = project.json("doctor", "--fix", "--yes")
        assert [fix["text"] for fix in report["written"][1:]] == [
            'copy = ["api/local.ini"]',
            'env = ["SHOP_MODE"]',
            f'allow = ["localhost:{port}"]',
        ]
        project.ralph("run", expect=0)


def test_with_a_passing_test_the_fault_is_a_warning(tmp_path):
    test = "def test_a(): pass\ndef test_b(): open('.env')\n"
    project = Project(tmp_path, {**TASKS, ".gitignore": ".env\n", "test_a.py": test})
    write(project.root, {".env": ""})
    output = project.run(
        f"echo 'def test_c(): pass' > test_c.py; {DONE}", "-n", "1", verify=PYTEST
    ).stdout
    assert 'Fix: copy = [".env"]' in output
    assert "part of this job" not in output
    assert project.results() == ["landed"]


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--verify", "true", "--setup", "false"], "`false` exited 1"),
        (["--no-verify", "--setup", "false"], "`false` exited 1"),
        (["--verify", "no-such-tool"], "no-such-tool isn't installed"),
    ],
)
def test_doctor_is_not_ready_while_nothing_could_land(tmp_path, flags, words):
    project = Project(tmp_path, {**TASKS, "main.c": ""})
    output = project.ralph("doctor", *AGENT, "--sandbox", "none", "--json", *flags, expect=5).stdout
    assert words in output


def test_a_secret_in_a_run_agents_home_files_never_lands(tmp_path):
    agent = f"cp ~/.config/mine/more/settings.toml out.txt; {DONE}"
    settings = f'agent = "mine"\n[agents.mine]\nrun = "{agent}"\nhome_files = [".config/mine"]\n'
    project = Project(tmp_path, {**TASKS, ".ralph/default/loop.toml": settings})
    write(project.home, {".config/mine/more/settings.toml": 'api_key = "dummy-0123456789"'})
    output = project.ralph("run", "--tasks", "tasks.json", "--verify", "true", "-n", "1").stdout
    assert "was removed from out.txt" in output
    assert project.results() == ["rejected"]


def test_an_empty_folder_goes_from_init_to_a_complete_run_with_no_flag(tmp_path):
    project = Project(tmp_path, {"a": ""})
    shutil.rmtree(project.root)
    project.root.mkdir()
    task = {"id": "N1", "title": "Add", "acceptance_criteria": ["It adds"], "complexity": "simple"}
    answer = json.dumps({"tasks": [task], "gates": [PYTEST]})
    work = "echo 'def add(a, b): return a + b' > calc.py; "
    work += "printf 'import calc\\ndef test_add(): assert calc.add(1, 2) == 3\\n' > test_calc.py"
    planning = f"printf '%s\\n' '<prd>' '# Calculator' '</prd>' '<tasks>' '{answer}' '</tasks>'"
    agent = f'if [ "$RALPH_READ_ONLY" ]; then {planning}; else {work}; {DONE}; fi'
    write(Path(project.env["RALPH_HOME"]), {"settings.toml": f"agent_cmd = {json.dumps(agent)}"})

    assert in_terminal(project, ["init"], "Run `git init` here?", "n")[0] == 64
    assert not list(project.root.iterdir())
    assert in_terminal(project, ["init"], "Run `git init` here?", "")[0] == 0
    assert in_terminal(project, ["plan", "A calculator"], "?", "y")[0] == 0
    project.ralph("doctor", expect=0)
    assert "pytest" in project.ralph("run", expect=0).stdout
    project.ralph("merge", expect=0)
    assert (project.root / "calc.py").exists()
