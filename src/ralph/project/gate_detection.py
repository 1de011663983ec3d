"""Detects the tests, linters and type checkers that a project already has."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from ralph.core.gate_list import MAKEFILES
from ralph.core.settings import Gate
from ralph.project.installs import main_folders
from ralph.project.manifests import survey, text_of, value_at
from ralph.project.tools import NodeTools, PythonTools

_Found = Iterator[tuple[str, str | None]]  # a gate's name, and its command if the project has it
_LINT = ("lint", "lint:check")
_WHOLE_LIST = "--max-diagnostics=none"  # Biome would stop at 20 findings
_ISTANBUL = r"Lines\s*:\s*([\d.]+)%"


def detect_gates(root: Path) -> list[Gate]:
    """List the gates, tests first. If the top has none, look in the projects one folder down."""
    found = _commands(root) or {
        f"{folder}-{name}": f"cd {shlex.quote(f'./{folder}')} && {run}"
        for folder in main_folders(root)
        for name, run in _commands(root / folder).items()
    }
    return [Gate(name=name, run=run) for name, run in found.items()]


def uses_prettier(root: Path) -> bool:
    return NodeTools(root).has("prettier")


def _commands(root: Path) -> dict[str, str]:
    found: dict[str, str] = {}
    for language, detect in (("python", _python), ("node", _node), ("go", _go), ("rust", _rust)):
        for name, run in detect(root):
            if run:
                found[f"{language}-{name}" if name in found else name] = run
    makefile = "\n".join(text_of(root, name) for name in MAKEFILES)
    # Beside a known runner it would only run the same tests again, without per-test results.
    if "tests" not in found and re.search(
        r"(?m)^([\w.-]+ +)*test( +[\w.-]+)* *::?(?![:=])", makefile
    ):
        found["tests"] = "make test"
    return dict(sorted(found.items(), key=lambda item: not item[0].endswith("tests")))


def _python(root: Path) -> _Found:
    tools = PythonTools(root)
    if runner := tools.test_runner():
        # Unlike plain pytest, `python -m` lets tests import modules from the top folder.
        python = "python" if tools.installed("python") else "python3"
        alone = runner == "-m pytest" and not (
            tools.installed("pytest") or tools.requires("pytest.*")
        )
        yield "tests", tools.launch("pytest" if alone else f"{python} {runner}")
    if tools.uses("ruff", "ruff.toml", ".ruff.toml"):
        yield "lint", tools.launch("ruff check --no-fix .")
    yield "types", tools.mypy()
    if (root / ".pre-commit-config.yaml").is_file() and tools.uses(
        "pre-commit", ".pre-commit-config.yaml"
    ):
        yield "pre-commit", tools.launch("pre-commit run --all-files")


def _node(root: Path) -> _Found:
    if not (root / "package.json").is_file():
        return
    tools = NodeTools(root)
    yield "tests", _node_tests(tools)
    yield "types", tools.script("typecheck", "type-check", "check-types", "types") or tools.tsc()
    eslint = tools.configured(r"eslint\.config\.|\.eslintrc") or "eslintConfig" in tools.package
    direct = tools.launch("eslint .") if eslint and tools.has("eslint") else None
    lint = _node_script(tools, *_LINT) or direct
    yield "lint", lint
    prettier = tools.configured(r"prettier\.config\.|\.prettierrc") or "prettier" in tools.package
    prettier = tools.has("prettier") and (prettier or "prettier" in tools.body("format"))
    checks = ("format:check", "check-format", "prettier:check", "format", "prettier")
    direct = tools.launch("prettier --check .") if prettier else None
    style = _node_script(tools, *checks, running=r"check|--list-different|biome format") or direct
    yield "format", style
    linted = any(tools.script(name, running=r"\bbiome (lint|check|ci)\b") for name in _LINT)
    if tools.has("@biomejs/biome") and tools.configured(r"\.?biome\.jsonc?$") and not linted:
        command = f"biome {'lint' if style else 'check'} {_WHOLE_LIST} ."
        yield "biome" if lint else "lint", tools.launch(command)
    if (
        tools.has("@playwright/test")
        and tools.configured(r"playwright\.config\.")
        and not (tools.script("test") and "playwright test" in tools.body("test"))
    ):
        script = tools.script("test:e2e", "e2e", running="playwright test")
        yield "e2e", script or tools.launch("playwright test")


def _node_script(tools: NodeTools, *names: str, running: str = r"\S") -> str | None:
    """The command for the first fit script. If that is just Biome, it lists every finding."""
    for name in names:
        if script := tools.script(name, running=running):
            body = tools.body(name)
            if re.fullmatch(r"biome (?!.*--max-diagnostics)[^&|;]*", body):
                return f"{script} {'-- ' if tools.manager == 'npm' else ''}{_WHOLE_LIST}"
            return script
    return None


def _node_tests(tools: NodeTools) -> str | None:
    body = tools.body("test")
    if script := tools.script("test"):
        if not re.search(r"\bvitest(?! run\b)(?![^&|;]*--run\b)(?![\w.])", body):
            return script
        # Vitest watches unless it is told not to, and an agent runs the gates as well.
        if re.search(r"\bvitest[^&|;]*$", body):
            return f"{script} {'-- ' if tools.manager == 'npm' else ''}--run"
        return f"CI=1 {script}"
    if script := tools.script(
        "test:ci", "test:run", "test:unit", running=r"^(?!.*vitest(?! run))."
    ):
        return script
    if tools.has("vitest"):
        return tools.launch("vitest run")
    if tools.has("jest"):
        return tools.launch("jest")
    tests = (
        f"{folder}/{name}".lstrip("/")
        for folder, listing in survey(tools.root).items()
        for name in listing.files
        if re.search(r"\.[cm]?js$", name) and "test" in folder + name
    )
    return "node --test" if any("node:test" in text_of(tools.root, n) for n in tests) else None


def _go(root: Path) -> _Found:
    if (root / "go.mod").is_file() and shutil.which("go"):
        yield "tests", "go test ./..."
        yield "vet", "go vet ./..."


def _rust(root: Path) -> _Found:
    if (root / "Cargo.toml").is_file() and shutil.which("cargo"):
        yield "tests", "cargo test --workspace --no-fail-fast"


def detect_coverage(root: Path, target: float) -> Gate | None:
    if not (found := _python_coverage(root) or _node_coverage(root) or _go_coverage(root)):
        return None
    return Gate(name="coverage", run=found[0], metric=found[1], at_least=target)


def detect_error_count(root: Path) -> Gate | None:
    if mypy := PythonTools(root).mypy():
        # A syntax error stops mypy at once with 2, which must not pass for "only one error left".
        run = _error_count_gate(f"{mypy} --no-pretty --no-color-output", ": error:", fatal="-gt 1")
    elif tsc := NodeTools(root).tsc():
        # So it does tsc, whose syntax errors have codes of their own.
        run = _error_count_gate(f"{tsc} --pretty false", "error TS[0-9]+", hiding=_TS_SYNTAX)
    elif (root / "Cargo.toml").is_file() and shutil.which("cargo"):
        check = "cargo check --workspace --keep-going --message-format short --color never"
        run = _error_count_gate(
            check, ":[0-9]+: error", hiding=":[0-9]+: error: .*(delimiter|expected )"
        )
    elif (root / "go.mod").is_file() and shutil.which("go"):
        build = "go build -gcflags=-e -o /dev/null ./..."
        run = _error_count_gate(build, r"\.go:[0-9]+:", hiding=": syntax error")
    else:
        return None
    return Gate(name="errors", run=run, metric=r"(?m)^errors: (\d+)$", at_most=0)


# Unterminated literals, missing tokens, statements and expressions; and unreadable settings.
_TS_SYNTAX = "error TS(100[235]|1109|112[678]|113[46]|116[01]|143[45]|5[0-9]{3}|18003):"


def _error_count_gate(command: str, error: str, *, fatal: str = "", hiding: str = "") -> str:
    """Print `errors: N`, which the tools leave out at zero, unless the check was cut short."""
    sound = f"! [ $code {fatal} ]" if fatal else f"! show | grep -qE {shlex.quote(hiding)}"
    return (
        f'out=$({command} 2>&1); code=$?; show() {{ printf "%s\\n" "$out"; }}; show; '
        f"n=$(show | grep -cE {shlex.quote(error)}); "
        f'[ $code = 0 -o $n != 0 ] && {sound} && echo "errors: $n"'
    )


def _python_coverage(root: Path) -> tuple[str, str] | None:
    tools = PythonTools(root)
    runner = tools.test_runner()
    if not runner or not (tools.requires("(coverage|pytest-cov)") or tools.installed("coverage")):
        return None
    settings = "".join(text_of(root, name) for name in (".coveragerc", "setup.cfg", "tox.ini"))
    run = value_at(tools.project, "tool.coverage.run") or ""
    # Without a source, a module that no test imports doesn't count, and tests count as covered.
    scoped = re.search(r"(?m)(^|')(source\w*|include)\b", f"{settings}\n{run}")
    source = "src" if any(name.startswith("src/") for name in tools.sources) else "."
    omit = "" if scoped else " --omit='test*,*/test_*,*/tests/*,*_test.py,*conftest.py,setup.py'"
    if runner == "-m pytest" and (tools.requires("pytest-cov") or _adds_coverage(tools)):
        measure = f"python -m pytest --cov{'' if scoped else f'={source}'} --cov-fail-under=0"
    else:
        measure = f"coverage run{'' if scoped else f' --source={source}'} {runner}"
    report = f"coverage report --precision=2 --fail-under=0{omit}"
    return f"{tools.launch(measure)} && {tools.launch(report)}", r"(?m)^TOTAL\b.*\s([\d.]+)%"


def _adds_coverage(tools: PythonTools) -> bool:
    options = f"{value_at(tools.project, 'tool.pytest')} {text_of(tools.root, 'pytest.ini')}"
    return "--cov" in options


def _node_coverage(root: Path) -> tuple[str, str] | None:
    tools = NodeTools(root)
    source = "'src/**/*.{js,jsx,mjs,cjs,ts,tsx}'" if (root / "src").is_dir() else ""
    configs = (path.name for path in root.glob("*.config.*"))
    settings = "".join(text_of(root, name) for name in (*configs, "package.json"))
    if tools.has("vitest"):
        providers = [name for name in ("v8", "istanbul") if tools.has(f"@vitest/coverage-{name}")]
        if not providers:
            return None
        run = f"vitest run --coverage.enabled --coverage.provider={providers[0]}"
        run += " --coverage.reporter=text --coverage.reporter=text-summary"
        if source and not re.search(r"coverage\s*:\s*\{[^}]*\binclude\b", settings):
            run += f" --coverage.include={source}"
    elif tools.has("jest"):
        run = "jest --coverage --coverageReporters=text --coverageReporters=text-summary"
        if source and "collectCoverageFrom" not in settings:
            run += f" --collectCoverageFrom={source}"
    else:
        return None
    return tools.launch(run), _ISTANBUL


def _go_coverage(root: Path) -> tuple[str, str] | None:
    if not ((root / "go.mod").is_file() and shutil.which("go")):
        return None
    run = 'go test -coverpkg=./... -coverprofile="$f" ./... && go tool cover -func="$f"'
    return f"f=$(mktemp) && trap 'rm -f \"$f\"' EXIT && {run}", r"total:.*\s([\d.]+)%"
