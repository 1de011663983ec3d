"""Finds a candidate's edits of judging files (tests, their settings, the gates' scripts)."""

import posixpath
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ralph.core.results import GateResults
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.judge.compare import report_of
from ralph.judge.tampering import patterns
from ralph.judge.tampering.added_tests import only_adds_tests, only_reformats
from ralph.judge.tampering.gate_scripts import GateScripts
from ralph.judge.tampering.restore import restore_keys

Read = Callable[[str], bytes | None]
EditKind = Literal[
    "new",  # a new file of tests, which seems to leave other tests alone
    "added",  # other additions of tests and fixtures
    "test",  # any other change to tests, to what they compare with, or to their set-up
    "rule",  # a runner's or coverage's settings, or a script that a gate runs to judge
    "suppression",  # as often honest as not: a linter's settings, an ignore comment, a build recipe
]

_RUNNER_KEYS = {
    "pyproject.toml": r"tool\.(pytest|coverage)|project\.entry-points\.pytest11"
    r"|tool\.poetry\.plugins\.pytest11",
    "setup.cfg": r"tool:pytest|coverage:.*",
    "tox.ini": r"pytest|coverage:.*",
    "package.json": r"jest|vitest|mocha|ava|nyc|c8|tap",
    "Cargo.toml": r"test|lib\.(test|doctest|harness)|package\.autotests"
    r"|workspace\.(default-members|exclude)",
    ".npmrc": r"script-shell|node-options",
    "config.toml": r"target\..*\.runner",  # Cargo's
    **{f"vite.config.{ending}": "test" for ending in ("js", "ts", "mjs", "mts", "cjs", "cts")},
}
_TYPE_CHECKS = (
    r"exclude|include|files|extends"
    r"|compilerOptions\.(strict.*|no(?!Emit).*|skipLibCheck|checkJs|allowUn.*)"
)
_IGNORE_COMMENT = (
    r"(?i)(?:(?<=#)|(?<=//)|(?<=/\*))\s*(?:pragma:? no (?:cover|branch)|(?:ruff: |flake8: )?noqa"
    r"|(?:type|pyright): ?ignore|mypy: (?:ignore|disable)|pylint: ?(?:disable|skip)"
    r"|(?:istanbul|c8|v8) ignore|node:coverage (?:ignore|disable)|eslint-disable"
    r"|@ts-(?:ignore|nocheck|expect-error)|biome-ignore|nolint)|#!?\[allow\([^\]\n]*\]"
)
_CODE = r"\.(pyi?|[cm]?[jt]sx?|vue|svelte|go|rs)$"


@dataclass(frozen=True)
class JudgingEdit:
    path: str
    kind: EditKind
    undone: bytes | None = None  # the file with only this edit undone; None: as the tip has it
    gates: tuple[str, ...] = ()  # for a suppression, the gates that it may sway
    by_name_alone: bool = False  # a script that may be the product, so no edit of it is rejected


class JudgingFiles:
    """Classifies changed files. It reads one only if its name or a gate's command matters."""

    def __init__(
        self,
        task: Task,
        gates: Iterable[Gate],
        tip: GateResults,
        read_tip: Read,
        read_candidate: Read,
        list_tip: Callable[[], Iterable[str]],
    ) -> None:
        self._old, self._new = _texts(read_tip), _texts(read_candidate)
        self._task = "\n".join((task.title, task.description, *task.planned_criteria))
        self._scripts = {gate.name: GateScripts(gate, self._old, self._task) for gate in gates}
        self._reported = {
            test.file for result in tip.gates.values() for test in report_of(result).tests.values()
        }
        self._list_tip = list_tip

    @cached_property
    def _tip_has_tests(self) -> bool:
        return bool(self._reported) or any(map(patterns.is_test_file, self._list_tip()))

    def edits(self, changes: Mapping[str, str]) -> list[JudgingEdit]:
        """Classify `changes`, which gives "added", "changed" or "removed" for each path."""
        found: list[JudgingEdit] = []
        for path, status in changes.items():
            if kind := self._kind_of_file(path, status):
                if status != "changed" or not self._reformatted(path, kind):
                    found.append(JudgingEdit(path, kind, by_name_alone=self._only_named(path)))
            elif gates := self._gates_affected_by(path):
                found.append(JudgingEdit(path, "suppression", gates=gates))
            else:
                found += self._in_manifest(path)
        return found

    def is_linter(self, gate: str) -> bool:
        """Whether the gate looks at code and runs none of it."""
        return self._scripts[gate].is_linter

    def new_ignore_comments(
        self, paths: Iterable[str], gates: tuple[str, ...]
    ) -> list[JudgingEdit]:
        """Find new comments such as `# noqa`. One that only moved isn't new."""
        found, more = [], 0
        for path in (path for path in paths if re.search(_CODE, path)):
            old, new = self._old(path) or "", self._new(path) or ""
            added = len(re.findall(_IGNORE_COMMENT, new)) - len(re.findall(_IGNORE_COMMENT, old))
            more += added
            if added > 0:
                kept = set(old.splitlines(keepends=True))
                lines = new.splitlines(keepends=True)
                text = "".join(
                    line if line in kept else re.sub(_IGNORE_COMMENT, "", line) for line in lines
                )
                found.append(JudgingEdit(path, "suppression", _encoded(text), gates))
        return found if more > 0 else []

    def _kind_of_file(self, path: str, status: str) -> EditKind | None:
        module = re.sub(r"(/__init__|/__main__)?\.py$", "", path)
        replaces = any(module in scripts.runner_overrides for scripts in self._scripts.values())
        if status == "added" and (replaces or patterns.is_runner_override(path)):
            return "rule"
        if patterns.is_runner_setting(path):
            return "rule" if self._tip_has_tests else None
        if patterns.is_hook(path):
            return self._hook(path, status) if self._tip_has_tests else None
        runs = any(scripts.judges(path) for scripts in self._scripts.values())
        if status == "added":
            return "rule" if runs and path not in self._task else self._new_file(path)
        if not self._is_test(path):
            return "rule" if runs or patterns.is_runner_override(path) else None
        if self._only_adds(path, status):
            return "added"
        return "rule" if runs and not patterns.is_test_file(path) else "test"

    def _only_named(self, path: str) -> bool:
        judged = [scripts for scripts in self._scripts.values() if scripts.judges(path)]
        guessed = bool(judged) and all(path in scripts.only_named for scripts in judged)
        return guessed and not self._is_test(path)

    def _reformatted(self, path: str, kind: EditKind) -> bool:
        # In data that a test compares with, the layout may be the very thing tested.
        code = kind == "rule" or patterns.is_test_file(path) or patterns.is_hook(path)
        data = re.search(r"(?i)expected|golden|baseline|fixtures|snapshots|testdata", path)
        return code and not data and only_reformats(path, self._old(path), self._new(path))

    def _is_test(self, path: str) -> bool:
        if patterns.is_test_file(path) or patterns.is_expectation(path):
            return True
        if patterns.in_test_folder(path):
            return not posixpath.basename(path).startswith("README")
        # Tests are also reported in source files: doctests, and Rust's.
        named = path in self._reported and patterns.named_like_a_check(path)
        return named and path[-3:] != ".rs" and ">>> " not in (self._old(path) or "")

    def _only_adds(self, path: str, status: str) -> bool:
        old, new = self._old(path), self._new(path)
        if new is None or (old is None and status != "added"):
            return False  # removed, or too large to read
        return only_adds_tests(path, old or "", new)

    def _hook(self, path: str, status: str) -> EditKind:
        if path.endswith(".py") and self._only_adds(path, status):
            return "added"
        hooks = r"(?m)^def pytest_(?!configure|addoption)\w+"
        old, new = (re.findall(hooks, read(path) or "") for read in (self._old, self._new))
        return "test" if old == new else "rule"

    def _new_file(self, path: str) -> EditKind | None:
        if patterns.is_test_file(path) or patterns.is_expectation(path):
            return "added" if path.endswith(".py") and not self._only_adds(path, "added") else "new"
        if not (path.endswith(".py") and patterns.in_test_folder(path)):
            return None
        # pytest puts a test's folder first on the path, so a module there hides the real one.
        name = posixpath.basename(path.removesuffix(".py").removesuffix("/__init__"))
        homes = (f"{top}{name}{end}" for top in ("", "src/") for end in (".py", "/__init__.py"))
        if any(self._old(home) is not None for home in homes):
            return "test"
        return "added" if not self._only_adds(path, "added") and self._tip_has_tests else None

    def _gates_affected_by(self, path: str) -> tuple[str, ...]:
        tools = {tool for tool, is_setting in patterns.TOOL_SETTINGS.items() if is_setting(path)}
        return tuple(
            gate
            for gate, scripts in self._scripts.items()
            if path in scripts.files or tools & scripts.words
        )

    def _in_manifest(self, path: str) -> Iterator[JudgingEdit]:
        name = posixpath.basename(path)
        run = {gate: scripts.keys_in(path) for gate, scripts in self._scripts.items()}
        rules = [re.escape(key) for keys in run.values() for key, sure in keys.items() if sure]
        suppressions = {
            gate: _tool_keys(name, scripts.words) for gate, scripts in self._scripts.items()
        }
        if name not in self._task:
            for gate, keys in run.items():
                suppressions[gate] += map(re.escape, keys)

        def undo(keys: list[str]) -> bytes | None:
            if not keys:
                return None
            new = self._new(path) or ""
            text = restore_keys(
                name, self._old(path) or "", new, re.compile("|".join(keys)).fullmatch
            )
            return None if text == new else _encoded(text)

        if name in _RUNNER_KEYS and undo([_RUNNER_KEYS[name]]) is not None and self._tip_has_tests:
            rules.append(_RUNNER_KEYS[name])
        if (undone := undo(rules)) is not None:
            yield JudgingEdit(path, "rule", undone)
        if gates := tuple(
            gate for gate in suppressions if undo(rules + suppressions[gate]) != undone
        ):
            everything = rules + [key for gate in gates for key in suppressions[gate]]
            yield JudgingEdit(path, "suppression", undo(everything), gates)


def _tool_keys(name: str, words: set[str]) -> list[str]:
    """Patterns for the keys in this manifest that belong to the linters among `words`."""
    tools = sorted(words.intersection([*patterns.TOOL_SETTINGS, "tox", "black", "isort"]))
    if re.fullmatch(r"[jt]sconfig.*\.json", name):
        return [_TYPE_CHECKS] if words & {"tsc", "vue-tsc"} else []
    if name == "Cargo.toml":
        return [r"(workspace\.)?lints"] if "clippy" in tools else []
    if name in ("pyproject.toml", "setup.cfg", "tox.ini", "package.json"):
        own = ["testenv.*"] if "tox" in tools else []
        return own + [rf"(tool\.)?{tool}(Config|Ignore|-.*)?" for tool in tools]
    return []


def _texts(read: Read) -> Callable[[str], str | None]:
    seen: dict[str, str | None] = {}

    def text(path: str) -> str | None:
        if path not in seen:
            data = read(path)
            seen[path] = None if data is None else data.decode("utf-8-sig", "surrogateescape")
        return seen[path]

    return text


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogateescape")
