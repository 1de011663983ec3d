"""Findings, as the real tools print them."""

import json
import os
import re
import sys
from pathlib import Path

import pytest

from support.node_tools import node_modules
from support.parts import need

RUFF = "ruff check --no-cache --select F"
MYPY = "mypy --cache-dir=../mypy-cache"
PY = "import os\n\n\ndef f(a: int) -> str:\n    return a\n\n\ndef f():\n    pass\n"
JS = "debugger;\nif (a == 2) {\n  debugger;\n}\n"
ESLINT = {"eslint.config.mjs": 'export default [{rules: {"no-debugger": 2, eqeqeq: 1}}];\n'}
TS = "export const f: (a: string) => void = (a: number) => {};\n"
OPTIONS = {"strict": True, "types": [], "lib": ["es5"], "skipLibCheck": True, "noEmit": True}
TSCONFIG = {"tsconfig.json": json.dumps({"compilerOptions": OPTIONS})}
GO = 'package a\n\nimport "fmt"\n\nfunc A() { fmt.Printf("%d", "x") }\n'
GO_MOD = {"go.mod": "module m\ngo 1.20\n"}
RS = "pub fn a() -> i32 {\n    return 1;\n}\n"
CARGO = {"Cargo.toml": '[package]\nname = "m"\nversion = "0.1.0"\nedition = "2021"\n'}
CLIPPY = "cargo clippy --offline -- -D warnings"
DEBUGGERS = ["lint/suspicious/noDebugger"] * 2 + ["lint/suspicious/noDoubleEquals"]
NODE_TOOLS = {"": "tsc", "linters": "pyright|eslint|biome|prettier", "runners": "pnpm|turbo"}


@pytest.fixture
def lint(gate):
    def run(command, files=None, **settings):
        words = command.split()
        need(*(word for word in words if word in ("go", "cargo", "npm", "make", "uv")))
        if "clippy" in words:
            need("cargo-clippy")
        said = f"{command} {files}"
        sets = [name for name, tools in NODE_TOOLS.items() if re.search(tools, said)]
        folders = [*(node_modules(name) / ".bin" for name in sets), Path(sys.executable).parent]
        path = ":".join([*map(str, folders), os.environ["PATH"]])
        done = gate(command, files, {"PATH": path}, **settings)
        done.findings, done.stopped = done.probe.findings(done.code, done.report)
        done.where = sorted((each.file, each.rule) for each in done.findings)
        return done

    return run


@pytest.mark.parametrize(
    ("command", "file", "text", "others", "rules"),
    [
        (RUFF, "a.py", PY, {}, ["F401", "F811"]),
        (f"{RUFF} --output-format concise", "a.py", PY, {}, ["F401", "F811"]),
        (f"{RUFF} --output-format sarif", "a.py", PY, {}, ["F401", "F811"]),
        (f"{RUFF} --output-format sarif -o out.sarif", "a.py", PY, {}, ["F401", "F811"]),
        (f"uv run --no-project --offline {RUFF}", "a.py", PY, {}, ["F401", "F811"]),
        ("ruff format --no-cache --check", "a.py", "x=1\n", {}, ["format"]),
        ("flake8 -j1 --select F --show-source", "a.py", PY, {}, ["F401", "F811"]),
        (f"{MYPY} src", "a.py", PY, {}, ["no-redef", "return-value"]),
        (f"{MYPY} --pretty src", "a.py", PY, {}, ["no-redef", "return-value"]),
        ("pyright", "a.py", PY, {}, ["reportRedeclaration", "reportReturnType"]),
        ("eslint .", "a.js", JS, ESLINT, ["no-debugger"] * 2),
        ("eslint --max-warnings 0 .", "a.js", JS, ESLINT, ["eqeqeq", *["no-debugger"] * 2]),
        ("biome lint", "a.js", JS, {}, DEBUGGERS),
        ("biome ci", "a.js", JS, {}, ["format", *DEBUGGERS]),
        ("tsc", "a.ts", TS, TSCONFIG, ["TS2322"]),
        ("tsc --pretty", "a.ts", TS, TSCONFIG, ["TS2322"]),
        ("prettier --check .", "a.js", "x=1", {}, ["format"]),
        ("prettier -l .", "a.js", "x=1", {}, ["format"]),
        ("go vet ./...", "a.go", GO, GO_MOD, [""]),
        ("! grep -rn TODO src", "a.txt", "TODO: fix\nok\nTODO: fix\n", {}, ["", ""]),
    ],
)
def test_a_finding_is_the_same_when_its_lines_and_file_move(
    lint, command, file, text, others, rules
):
    before = lint(command, {f"src/{file}": text, **others})
    assert (before.where, before.stopped) == ([(f"src/{file}", rule) for rule in rules], "")
    moved = f"src/a much longer näme/b{file}" if "go" not in file else f"src/other/b{file}"
    comment = "# one\n" if file.endswith(".py") else "// one\n"
    after = lint(command, {f"src/{file}": None, moved: comment * 9 + text})
    assert {each.file for each in after.findings} == {moved}
    said = [sorted((each.rule, each.message) for each in run.findings) for run in (before, after)]
    assert said[0] == said[1]
    assert all(each.message for each in after.findings)


def test_clippy_and_the_targets_that_it_never_reaches(lint):
    done = lint(CLIPPY, {**CARGO, "src/lib.rs": RS})
    assert (done.where, done.stopped) == ([("src/lib.rs", "clippy::needless_return")], "")
    assert lint(f"cd src && {CLIPPY}", {"src/lib.rs": f"// one\n{RS}"}).findings == done.findings
    assert "cargo stopped at `m`" in lint(CLIPPY, {"src/main.rs": "fn main() {}\n"}).stopped
    assert "syntax" in lint(CLIPPY, {"src/lib.rs": f"{RS}fn ("}).stopped
    assert "compile" in lint(CLIPPY, {"src/lib.rs": f"{RS}pub fn b() {{ c() }}"}).stopped


@pytest.mark.parametrize(
    ("command", "files", "why"),
    [
        (RUFF, {"a.py": PY + "def (:"}, "syntax"),
        (RUFF, {"a.py": PY, "ruff.toml": "what = ["}, "settings"),
        ("ruff format --no-cache --check", {"a.py": "def (:"}, "syntax"),
        ("flake8 -j1", {"a.py": PY + "def (:"}, "syntax"),
        (f"{MYPY} .", {"a.py": PY, "b.py": "def (:"}, "syntax"),
        ("pyright", {"a.py": "def (:"}, "syntax"),
        ("eslint .", {**ESLINT, "a.js": JS + "function ("}, "syntax"),
        ("eslint .", {"eslint.config.mjs": "throw new Error()", "a.js": JS}, "settings"),
        ("biome lint", {"a.js": JS + "function ("}, "syntax"),
        ("biome lint", {"a.js": "debugger;\n" * 30}, "cut its list short"),
        ("biome lint", {"a.js": JS, "biome.json": '{"what": 1}'}, "settings"),
        ("tsc", {**TSCONFIG, "a.ts": TS, "b.ts": "let = = ;"}, "syntax"),
        ("tsc", {"tsconfig.json": '{"include": ["none"]}', "a.ts": TS}, "settings"),
        ("prettier --check .", {"a.js": "x=1", "b.js": "function ("}, "syntax"),
        ("prettier --check .", {"a.js": "x=1", ".prettierrc": "{"}, "settings"),
        ("go vet ./...", {**GO_MOD, "a.go": GO + "func B() { c() }"}, "compile"),
        ("go vet ./...", {**GO_MOD, "a.go": GO + "func ("}, "hides"),
        ("python lint.py", {"lint.py": "print('lint.py:1: bad', flush=True)\n1/0"}, "crashed"),
        ("sh lint", {"lint": "echo 'lint:1: bad'; kill -9 $$"}, "didn't finish"),
        ("sh lint", {"lint": "echo '{\"runs\": [{' > a.sarif; exit 1"}, "SARIF"),
    ],
)
def test_a_broken_tool_does_not_look_like_fewer_findings(lint, command, files, why):
    assert why in lint(command, files).stopped


def test_only_what_fails_a_gate_is_a_finding(lint):
    files = {"a.py": PY, "old.sarif": "{"}
    assert lint(f"{RUFF} --exit-zero", files).findings == ()
    assert lint(f"{RUFF} --exit-zero && false").findings == ()
    assert lint(RUFF, metric=r"Found (\d+)", at_most=0).findings == ()
    assert lint(RUFF).stopped == ""
    warned = lint("echo 'a.py:1: warning: odd'; exit 1")
    assert [each.message for each in warned.findings] == ["odd"]


@pytest.mark.parametrize(
    "command", ["pytest -s", "pytest -q --tb=short", "sh run", "go test ./..."]
)
def test_what_tests_print_is_no_finding(lint, command):
    test = "def test_a():\n    print('test_a.py:1: error: bad  [misc]')\n    assert 0\n"
    go = 'package a\nimport "testing"\nfunc TestA(t *testing.T) { t.Fatal("bad") }\n'
    done = lint(command, {"test_a.py": test, "run": "pytest -q", **GO_MOD, "a_test.go": go})
    assert (list(done.statuses.values()), done.findings, done.stopped) == (["failed"], (), "")


@pytest.mark.parametrize(
    "command",
    [
        "(cd p/a && npm run lint) && (cd p/b && eslint .)",
        "cd p/a && eslint . && cd ../b && eslint .",
        "npm run style --workspaces",
        "pnpm -r --no-bail run style",
        "env -u npm_config_script_shell -u pnpm_config_script_shell pnpm -r --no-bail run style",
        "env -u npm_config_script_shell npm run style --workspaces",
        "turbo run lint --continue",
    ],
)
def test_each_package_keeps_its_own_findings(lint, command):
    top = {"name": "top", "workspaces": ["p/*"], "packageManager": "npm@10.0.0"}
    files = {
        "package.json": json.dumps(top),
        "package-lock.json": '{"lockfileVersion": 3, "packages": {}}',
        "pnpm-workspace.yaml": "packages: [p/*]\npackageManagerStrict: false\n",
        "turbo.json": '{"tasks": {"lint": {}, "style": {}}}',
        "src/a.js": "",
        **ESLINT,
    }
    scripts = {"lint": "eslint .", "style": "prettier --check src"}
    for name in "ab":
        files[f"p/{name}/package.json"] = json.dumps({"name": f"@x/{name}", "scripts": scripts})
        files[f"p/{name}/src/a.js"] = "debugger"
    if "pnpm" in command:  # the newest would install first, and insist on the named manager
        command = command.replace(
            "pnpm -r", f"node {node_modules('runners')}/pnpm-10/bin/pnpm.cjs -r"
        )
    done = lint(f"export TURBO_TELEMETRY_DISABLED=1 TURBO_NO_UPDATE_NOTIFIER=1; {command}", files)
    rule = "format" if "style" in command else "no-debugger"
    assert (done.where, done.stopped) == ([("p/a/src/a.js", rule), ("p/b/src/a.js", rule)], "")
