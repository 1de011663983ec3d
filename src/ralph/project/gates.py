"""The gates that a project already has."""

import re
import shlex
import shutil
from collections.abc import Iterator
from pathlib import Path

from ralph.core.gate_list import MAKEFILES
from ralph.core.settings import Gate
from ralph.project.manifests import survey, text_of
from ralph.project.needs import main_folders
from ralph.project.tools import NodeTools, PythonTools

_Found = Iterator[tuple[str, str | None]]  # a gate's name, and its command if the project has it


def detect_gates(root: Path) -> list[Gate]:
    """Tests first. With no gate at the top, those of the projects one folder down."""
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
    yield "lint", tools.script("lint", "lint:check") or direct
    prettier = tools.configured(r"prettier\.config\.|\.prettierrc") or "prettier" in tools.package
    prettier = tools.has("prettier") and (prettier or "prettier" in tools.body("format"))
    checks = ("format:check", "check-format", "prettier:check", "format", "prettier")
    direct = tools.launch("prettier --check .") if prettier else None
    yield "format", tools.script(*checks, running=r"check|--list-different") or direct
    if (
        tools.has("@playwright/test")
        and tools.configured(r"playwright\.config\.")
        and not (tools.script("test") and "playwright test" in tools.body("test"))
    ):
        script = tools.script("test:e2e", "e2e", running="playwright test")
        yield "e2e", script or tools.launch("playwright test")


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
