import json
import re
import subprocess
import tempfile
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.project import detect_coverage, detect_error_count, detect_gates, detect_setup
from ralph.project.package_managers import node_install, python_install
from support.node_tools import install_node_modules, node_modules
from support.parts import need, write

GO = {"go.mod": "module m\ngo 1.20\n"}
RUST = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'}
WHOLE = "--max-diagnostics=none"
PYTHON = {"requirements-dev.txt": "\ufeffpytest\r\nRuff\r\nmypy>=1\r\n"}


def package(scripts, *tools):
    content = {"scripts": scripts, "devDependencies": dict.fromkeys(tools, "*")}
    return {"package.json": json.dumps(content)}


def biome(scripts):
    return {**package(scripts, "@biomejs/biome"), "biome.jsonc": "{}\n"}


def run(root, gate):
    return subprocess.run(gate.run, shell=True, cwd=root, capture_output=True, text=True)


def metric(root, gate):
    found = re.findall(gate.metric, run(root, gate).stdout)
    return float(found[-1]) if found else None


@pytest.mark.parametrize(
    ("files", "commands"),
    [
        ({}, []),
        (package({"test": 'echo "Error: no test specified" && exit 1'}), []),
        (package({"test": "vitest"}, "vitest"), ["npm test -- --run"]),
        (package({"test": "jest --watchAll"}, "jest"), ["npx --no-install jest"]),
        (package({"test": "jest --watchAll=false"}), ["npm test"]),
        (package({"lint": "npm run fix", "fix": "eslint --fix ."}), []),
        (package({"lint": 'pnpm run "/^lint:./"', "lint:js": "eslint --fix ."}), []),
        (package({"lint": "run-p 'lint:*'", "lint:js": "eslint --fix ."}), []),
        (package({"lint": "run-s js css", "css": "stylelint --fix ."}), []),
        (package({"lint": "run-p lint:*", "lint:js": "eslint", "x": "y --fix"}), ["npm run lint"]),
        (
            package({"format": "prettier -w ."}, "prettier"),
            ["npx --no-install prettier --check ."],
        ),
        ({**package({}), "a.test.js": "require('node:test')"}, ["node --test"]),
        ({"web/package.json": '{"scripts": {"test": "jest"}}'}, ["cd ./web && npm test"]),
        ({"Makefile": "all test: x\r\n\ttrue\r\n"}, ["make test"]),
        (package({}, "@biomejs/biome"), []),
        (biome({"lint": "biome check --apply ."}), [f"npx --no-install biome check {WHOLE} ."]),
        (biome({"lint": "biome ci ."}), [f"npm run lint -- {WHOLE}"]),
        (biome({"lint": "biome ci . && tsc"}), ["npm run lint"]),
        (
            biome({"lint": "eslint .", "format": "biome format"}),
            [
                "npm run lint",
                f"npm run format -- {WHOLE}",
                f"npx --no-install biome lint {WHOLE} .",
            ],
        ),
        ({"Makefile": "test := 1\n"}, []),
        ({"manage.py": "import django"}, ["python manage.py test"]),
        ({"runtests.py": "", "app/tests/cache.py": ""}, ["python runtests.py"]),
    ],
)
def test_only_commands_that_end_and_judge_become_gates(tmp_path, files, commands):
    write(tmp_path, files)
    assert [gate.command for gate in detect_gates(tmp_path)] == commands


@pytest.mark.parametrize(("held", "gates"), [("pip", ["tests", "types"]), ("pytest", ["tests"])])
def test_a_checker_that_a_filled_environment_lacks_is_no_gate(tmp_path, monkeypatch, held, gates):
    monkeypatch.setenv("PATH", str(tmp_path))
    write(tmp_path, {"requirements.txt": "pytest\n", "requirements-mypy.txt": "mypy\n"})
    write(tmp_path / ".venv", {"bin/python": "", f"lib/py/site-packages/{held}-1.dist-info/A": ""})
    assert [gate.name for gate in detect_gates(tmp_path)] == gates


@pytest.mark.parametrize("scripts", [{}, {"lint": "biome lint"}])
def test_a_biome_gate_lists_every_finding(tmp_path, scripts):
    write(tmp_path, {**biome(scripts), "a.js": "debugger;\n" * 30})
    (tmp_path / "node_modules").symlink_to(node_modules("linters"))
    [gate] = detect_gates(tmp_path)
    done = run(tmp_path, gate)
    assert (done.returncode, done.stderr.count("noDebugger")) == (1, 30)


def test_python_gates_and_metrics_work(tmp_path):
    need("pytest", "ruff", "mypy", "coverage")
    test = "from a import x\n\n\ndef test_a():\n    assert x\n"
    write(tmp_path, {**PYTHON, "a.py": "x = 1\n", "b.py": "y = 1\n", "tests/test_a.py": test})
    passed = {gate.name: run(tmp_path, gate).returncode for gate in detect_gates(tmp_path)}
    assert passed == {"tests": 0, "lint": 0, "types": 0}
    assert metric(tmp_path, detect_coverage(tmp_path, 90)) == 50


@pytest.mark.parametrize(
    ("tool", "files", "name", "sound", "faulty"),
    [
        ("mypy", PYTHON, "a.py", "x = 1\n", "x: int = ''\ny: int = ''\n"),
        ("go", GO, "a.go", "package m\n", 'package m\nvar x int = ""\nvar y int = ""\n'),
        ("cargo", RUST, "src/lib.rs", "", 'pub const X: u8 = "";\npub const Y: u8 = "";\n'),
    ],
)
def test_errors_count_down_to_zero_and_a_syntax_error_is_no_progress(
    tmp_path, tool, files, name, sound, faulty
):
    need(tool)
    write(tmp_path, {**files, name: faulty})
    gate, counts = detect_error_count(tmp_path), []
    for content in (faulty, faulty + "}", sound):
        write(tmp_path, {name: content})
        counts.append(metric(tmp_path, gate))
    assert counts == [2, None, 0]


@pytest.mark.parametrize("tools", [("vitest", "@vitest/coverage-v8"), ("jest",)])
def test_node_coverage_counts_files_that_no_test_loads(tmp_path, tools):
    start = "import {test} from 'vitest'; import " if "vitest" in tools else "require"
    sources = {"src/a.js": "Math.abs(1)\n", "src/b.js": "Math.abs(2)\n"}
    test = start + ("'./a.js'" if "vitest" in tools else "('./a.js')") + "; test('a', () => {})"
    write(tmp_path, {**package({}, *tools), **sources, "src/a.test.js": test})
    install_node_modules(tmp_path)
    assert metric(tmp_path, detect_coverage(tmp_path, 90)) == 50


KEYS = st.sampled_from(["scripts", "test", "dependencies", "workspaces", "packageManager"])
JSON = st.recursive(st.none() | st.text(), lambda x: st.lists(x) | st.dictionaries(KEYS, x))
TOML = st.sampled_from(
    [b"project = 1", b"[project]\ndependencies = [1, '']\nname = []", b"tool=[]"]
)


@given(st.binary() | JSON.map(lambda value: json.dumps(value).encode()), st.binary() | TOML)
def test_any_manifest_gives_only_commands_that_the_shell_can_read(node, python):
    with tempfile.TemporaryDirectory() as folder:
        root = Path(folder)
        write(root, {"package.json": node, "pyproject.toml": python})
        gates = [*detect_gates(root), detect_coverage(root, 90), detect_error_count(root)]
        commands = [gate.run for gate in gates if gate] + [node_install(root), python_install(root)]
        assert subprocess.run(["sh", "-nc", "\n".join(filter(None, commands))]).returncode == 0


def test_set_up_follows_the_lock_file(tmp_path):
    need("npm")
    write(tmp_path, {**package({}, "jest"), "package-lock.json": "{", "docs/requirements.txt": "x"})
    assert detect_setup(tmp_path) == "npm ci --no-audit --no-fund"
