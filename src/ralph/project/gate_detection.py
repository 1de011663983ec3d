"""Detects the tests, linters and type checkers that a project already has."""

import re
import shlex
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from ralph.core.gate_list import MAKEFILES
from ralph.core.settings import Gate
from ralph.project.manifests import PYTHON, data_of, manifests_in, survey, text_of, value_at
from ralph.project.service_detection import container_ports
from ralph.project.subprojects import folders_above, has_target, project_folders, workspace_root
from ralph.project.tools import NodeTools, PythonTools

_Found = Iterator[tuple[str, str | None]]  # a gate's name, and its command if the project has it
_Checks = dict[tuple[str, str], str]  # commands, by language and name
_BESIDE = ("", "requirements")  # the folders that hold a project's own manifests
_TYPES = ("typecheck", "type-check", "check-types", "types")
_LINT = ("lint", "lint:check")
_WHOLE_LIST = "--max-diagnostics=none"  # Biome would stop at 20 findings
_ISTANBUL = r"Lines\s*:\s*([\d.]+)%"


def detect_gates(root: Path) -> list[Gate]:
    """List the gates of the top and of the projects below it, tests first."""
    folders = project_folders(root)
    apart = [folder for folder in folders if _has_own_pytest(root, folder)]
    found: dict[str, _Checks] = {}
    for folder in ("", *folders):
        checks = _checks(root, folder, apart)
        found[folder] = {
            check: run for check, run in checks.items() if not _covered(root, folder, check, found)
        }
    tested = [folder for folder, checks in found.items() if any(n == "tests" for _, n in checks)]
    for folder, checks in found.items():
        # Beside a known runner it would only run the same tests again, without per-test results.
        makefile = "\n".join(text_of(root / folder, name) for name in MAKEFILES)
        known = any(f == folder or (f and re.search(_word(f), makefile)) for f in tested)
        if not known and has_target(root / folder, "test") and not (folder and "" in tested):
            checks["make", "tests"] = "make test"
    gates: dict[str, Gate] = {}
    for folder, checks in found.items():
        for (language, kind), run in checks.items():
            start = f"{folder}-" if folder else ""
            name = f"{start}{language}-{kind}" if start + kind in gates else start + kind
            gates[name] = Gate(name=name, run=run, folder=folder or None)
    return sorted(gates.values(), key=lambda gate: not gate.name.endswith("tests"))


def uses_prettier(root: Path) -> bool:
    return NodeTools(root).has("prettier")


def _word(folder: str) -> str:
    return rf"(?<![\w-]){re.escape(folder)}(?![\w-])"


def _checks(top: Path, folder: str, apart: Sequence[str]) -> _Checks:
    here, start = top / folder, f"{folder}/".lstrip("/")
    below = [each.removeprefix(start) for each in apart if each.startswith(start)]
    languages = {
        "python": _python(PythonTools(here, top, below), below),
        "node": _node(NodeTools(here, top)) if _gets_its_packages(top, folder) else (),
        "go": _go(here),
        "rust": _rust(here),
    }
    return {
        (name, kind): run
        for name, each in languages.items()
        for kind, run in each
        if run and not (name == "node" and _needs_containers(top, NodeTools(here, top), kind))
    }


def _needs_containers(top: Path, tools: NodeTools, kind: str) -> bool:
    """Whether these are browser tests of a page whose back end only a compose file starts."""
    scripts = {"tests": tools.reach("test"), "e2e": [(tools, "playwright test")]}.get(kind, ())
    for folder in (package.root for package, body in scripts if "playwright test" in body):
        config = "".join(text_of(folder, path.name) for path in folder.glob("playwright.config.*"))
        used = re.findall(
            r"(?m)^[^#\n]*//(?:localhost|127\.0\.0\.1):(\d+)", text_of(folder, ".env")
        )
        built = (str(port) for port, image in container_ports(top).items() if not image)
        if any(port in used and port not in config for port in built):
            return True
    return False


def _has_own_pytest(top: Path, folder: str) -> bool:
    """Whether a Python project's tests have to run in its folder, and not from the top."""
    if not _is_python(top / folder):
        return False
    tools, paths = PythonTools(top / folder, top), PythonTools(top).test_paths()
    if folder.split("/")[0] in (path.removeprefix("./").split("/")[0] for path in paths or ()):
        return False
    own = tools.test_paths() is not None or (top / folder / "manage.py").is_file()
    return own or bool(paths) or not _is_python(top) or (tools.names("pytest") and paths is None)


def _is_python(folder: Path) -> bool:
    near = {name: listing for name, listing in survey(folder).items() if name in _BESIDE}
    return bool(manifests_in(near, PYTHON))


def _gets_its_packages(top: Path, folder: str) -> bool:
    """Whether this is a Node package whose dependencies workspaces borrow or install."""
    package = data_of(top / folder, "package.json")
    if not folder or workspace_root(top, folder) is not None:
        return (top / folder / "package.json").is_file()
    needs_none = not (package.get("dependencies") or package.get("devDependencies"))
    apart = not value_at(data_of(top, "package.json"), "scripts.test")
    return bool(package) and (needs_none or apart or (top / folder / "node_modules").is_dir())


def _covered(top: Path, folder: str, check: tuple[str, str], found: Mapping[str, _Checks]) -> bool:
    """Whether a gate of a folder above already runs this check here."""
    language, kind = check
    if language == "python" and kind == "tests" and folder:
        return not _has_own_pytest(top, folder)
    for above in (above for above in folders_above(folder) if check in found.get(above, ())):
        if language == "node":
            script = NodeTools(top / above).body(kind.replace("tests", "test"))
            named = re.search(_word(folder.removeprefix(above).strip("/")), script)
            if named or (workspace_root(top, folder) == above and _runs_members(top / above, kind)):
                return True
        elif language == "rust":
            return "workspace" in data_of(top / above, "Cargo.toml")
        elif language == "python":
            return kind == "lint"  # Ruff takes each file's nearest settings
    return False


def _runs_members(workspace: Path, kind: str) -> bool:
    """Whether a workspace's own check of this kind reaches into its packages."""
    tools = NodeTools(workspace)
    if kind == "tests":
        return not re.search(r"\b(mocha|ava|tap|node)\b[^&|;]* (\./)?tests?/", tools.body("test"))
    return kind != "types" or bool(tools.script(*_TYPES)) or "-b" in (tools.tsc() or "").split()


def _python(tools: PythonTools, apart: Sequence[str]) -> _Found:
    if (runner := tools.test_runner()) and (tools.tests or not apart):
        # Unlike plain pytest, `python -m` lets tests import modules from the top folder.
        python = "python" if tools.installed("python") else "python3"
        alone = runner == "-m pytest" and not (
            tools.installed("pytest") or tools.requires("pytest.*")
        )
        skipped = apart if runner == "-m pytest" and not tools.test_paths() else ()
        options = "".join(f" {shlex.quote(f'--ignore={folder}')}" for folder in skipped)
        yield "tests", tools.launch("pytest" if alone else f"{python} {runner}") + options
    if tools.uses("ruff", "ruff.toml", ".ruff.toml"):
        yield "lint", tools.launch("ruff check --no-fix .")
    yield "types", tools.mypy()
    if (tools.root / ".pre-commit-config.yaml").is_file() and tools.uses(
        "pre-commit", ".pre-commit-config.yaml"
    ):
        yield "pre-commit", tools.launch("pre-commit run --all-files")


def _node(tools: NodeTools) -> _Found:
    yield "tests", _node_tests(tools)
    yield "types", tools.script(*_TYPES) or tools.tsc()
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
    """A gate that measures the first project that can be measured, the top being the first."""
    tested = (gate.folder or "." for gate in detect_gates(root) if gate.name.endswith("tests"))
    for folder in dict.fromkeys((*tested, ".")):
        here = root / folder
        if found := _python_coverage(here) or _node_coverage(here) or _go_coverage(here):
            run, metric = found
            return Gate(name="coverage", run=run, folder=folder, metric=metric, at_least=target)
    return None


def detect_error_count(root: Path) -> Gate | None:
    for folder in (".", *project_folders(root)):
        if run := _error_count(root / folder):
            metric = r"(?m)^errors: (\d+)$"
            return Gate(name="errors", run=run, folder=folder, metric=metric, at_most=0)
    return None


def _error_count(root: Path) -> str | None:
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
    return run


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
