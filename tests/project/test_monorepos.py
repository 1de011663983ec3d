import json
import shutil
import subprocess
import sys

import pytest

from ralph.project import detect_coverage, detect_gates, detect_setup, folder_for
from support.loops import DONE, Project, plan
from support.parts import need, write

PYTEST = '[project]\nname = "p"\ndependencies = ["pytest", "coverage"]\n'
TESTED = {"pyproject.toml": PYTEST, "tests/test_a.py": ""}


def package(**keys):
    return json.dumps(keys)


def under(folder, files):
    return {f"{folder}/{name}": text for name, text in files.items()}


SCRIPTS = {"package.json": package(scripts={"test": "jest", "lint": "eslint ."})}
INSTALLS = {"package.json": package(scripts={"test": "jest"}, devDependencies={"jest": "*"})}
CASES = {
    "no manifest at the top": (
        {**under("backend", TESTED), **under("apps/web", SCRIPTS), **under("examples/x", SCRIPTS)},
        ["apps/web: npm test", "backend: python -m pytest", "apps/web: npm run lint"],
    ),
    "a uv workspace whose member has the tests": (
        {"pyproject.toml": '[tool.uv.workspace]\nmembers = ["api"]\n', **under("api", TESTED)},
        ["api: python -m pytest"],
    ),
    "the top's pytest runs the members": (
        {
            "pyproject.toml": PYTEST + '[tool.pytest.ini_options]\ntestpaths = ["packages"]\n',
            **under("packages/a", TESTED),
        },
        ["None: python -m pytest"],
    ),
    "tests at the top and below": (
        {**TESTED, **under("plugin", TESTED), **under("web", SCRIPTS)},
        [
            *("None: python -m pytest --ignore=plugin", "plugin: python -m pytest"),
            *("web: npm test", "web: npm run lint"),
        ],
    ),
    "a workspace that lints its members but doesn't test them": (
        {
            "package.json": package(scripts={"lint": "eslint ."}, packageManager="pnpm@9.0.0"),
            "pnpm-workspace.yaml": "packages: [tools/*]\n",
            **under("tools/cli", SCRIPTS),
        },
        ["tools/cli: pnpm run test", "None: pnpm run lint"],
    ),
    "a workspace that tests its members": (
        {
            "package.json": package(scripts={"test": "turbo test"}, workspaces=["apps/*"]),
            **under("apps/a", INSTALLS),
        },
        ["None: npm test"],
    ),
    "a workspace whose lint has a member rewrite its code": (
        {
            "package.json": package(scripts={"lint": "npm run lint -ws"}, workspaces=["*"]),
            "api/package.json": package(scripts={"lint": "eslint --fix ."}),
            "ui/package.json": package(scripts={"lint": "eslint ."}),
        },
        ["ui: npm run lint"],
    ),
    "browser tests whose back end only compose starts": (
        {
            "package.json": package(scripts={"test": "npm test -ws"}, workspaces=["*"]),
            "compose.yml": "services: {api: {build: ., ports: ['8000:80']}}",
            "ui/.env": "API=http://localhost:8000\nMAIL=http://localhost:1080\n",
            "ui/package.json": package(scripts={"test": "playwright test"}),
            "site/package.json": package(scripts={"test": "playwright test"}),
        },
        ["site: npm test"],
    ),
    "a script at the top that goes into the folder": (
        {"package.json": package(scripts={"test": "cd ui && npm t"}), **under("ui", SCRIPTS)},
        ["None: npm test", "ui: npm run lint"],
    ),
    "a side package that nobody installed": (
        {**INSTALLS, **under("website", INSTALLS)},
        ["None: npm test"],
    ),
    "Go modules, and a Makefile that only calls them": (
        {"Makefile": "test:\n\tcd api; go test\n", "api/go.mod": "", "api/testdata/x/go.mod": ""},
        ["api: go test ./...", "api: go vet ./..."],
    ),
    "a Cargo workspace": (
        {"Cargo.toml": "[workspace]\n", "crates/a/Cargo.toml": ""},
        ["None: cargo test --workspace --no-fail-fast"],
    ),
}


@pytest.mark.parametrize(("files", "gates"), CASES.values(), ids=CASES)
def test_each_project_is_checked_once_in_its_own_folder(tmp_path, monkeypatch, files, gates):
    monkeypatch.setattr(shutil, "which", lambda name: name)  # no command is run
    write(tmp_path, files)
    assert [f"{gate.folder}: {gate.run}" for gate in detect_gates(tmp_path)] == gates


def test_set_up_and_recipes_reach_the_projects_below(tmp_path):
    need("npm")
    write(tmp_path, {"package.json": "{}", **under("apps/web", INSTALLS), **under("api", TESTED)})
    assert "(cd ./apps/web && npm install" in detect_setup(tmp_path)
    assert detect_coverage(tmp_path, 90).folder == "api"


@pytest.mark.parametrize(
    ("command", "folder"),
    [
        ("sh check.sh", "api"),
        ("CI=1 python -m pytest tests/test_a.py::test_b -q", "api"),
        ("npm test", "web"),
        ("npm run build", None),  # the top has that script; web's folder `build` isn't meant
        ("make test", "web"),
        ("cd api && sh check.sh", None),
        ("npm --prefix web test", None),
        ("cat README.md", None),
        ("cat both", None),
        ("sh 'unclosed", None),
    ],
)
def test_the_folder_in_which_a_command_makes_sense(tmp_path, command, folder):
    write(tmp_path, {"package.json": package(scripts={"build": "x"}), "README.md": ""})
    write(tmp_path / "api", {**TESTED, "check.sh": "", "README.md": "", "both": ""})
    write(tmp_path / "web", {**SCRIPTS, "build/x": "", "Makefile": "test:\n", "both": ""})
    assert folder_for(command, tmp_path) == folder


def test_init_and_a_run_in_a_repository_with_two_python_projects(tmp_path):
    """Each project's tests pass only in its own folder, with its own environment."""
    test = (
        "import os, sys\n\n\ndef test_place():\n    assert sys.prefix == os.getcwd() + '/.venv'\n"
    )
    wanted = "\n\ndef test_work():\n    assert os.path.exists('out')\n"
    files = {".gitignore": ".venv\n", "tasks.json": plan("Work")}
    for name, text in (("api", test), ("apps/jobs", test + wanted)):
        manifests = {"pytest.ini": "[pytest]", "requirements.txt": "pytest"}
        files |= under(name, {**manifests, "test_it.py": text})
    project = Project(tmp_path, files)
    for name in ("api", "apps/jobs"):
        venv = project.root / name / ".venv"
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
        site = next(venv.glob("lib/*/site-packages"))
        (site / "ours.pth").write_text(pytest.__path__[0].rpartition("/")[0])
    assert project.json("init", "--tasks", "tasks.json")["gates"] == {
        "api-tests": "cd ./api && python -m pytest",
        "apps/jobs-tests": "cd ./apps/jobs && python -m pytest",
    }
    project.run(f"touch apps/jobs/out; {DONE}", verify=None, expect=0)
    assert "`cd ./apps/jobs && python -m pytest`" in project.prompt(1)
    assert "apps/jobs/test_it.py::test_work" in str(
        project.events("iteration_ended")[0]["evidence"]
    )


def test_started_in_a_subfolder_a_run_stops_first_and_init_sets_the_folder(tmp_path):
    files = {"check.sh": "test -s out\n", "tasks.json": plan("Work"), "src/a": ""}
    project = Project(tmp_path, under("apps/shop", files))
    shop, flags = (
        project.root / "apps/shop",
        ("--tasks", "../tasks.json", "--verify", "sh check.sh"),
    )
    agent = project.run_args(f"echo x > apps/shop/out; {DONE}", verify=None)
    output = project.ralph(*agent, *flags, cwd=shop / "src", expect=64).stdout
    assert "--verify 'cd ./apps/shop && sh check.sh'" in output
    assert project.calls() == 0
    project.ralph("init", *flags, cwd=shop / "src", expect=0)
    assert 'folder = "apps/shop"' in (project.root / ".ralph/default/loop.toml").read_text()
    project.ralph(*agent, cwd=shop, expect=0)
