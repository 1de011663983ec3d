"""What a gate's command runs, followed through scripts, package.json and Makefiles on the tip."""

import posixpath
import re
import shlex
from collections.abc import Callable, Iterator

from ralph.core.gate_list import MAKEFILES
from ralph.core.settings import Gate
from ralph.judge.tampering.patterns import TOOL_SETTINGS, glob_matcher, named_like_a_check
from ralph.judge.tampering.restore import make_blocks, read_json

_RUNNERS = {"pytest", "unittest", "coverage", "tox", "jest", "vitest", "mocha", "c8", "nyc", "tsc"}
_INTERPRETER = r"(python|pypy)[\d.]*|(ba|z|da)?sh|node|tsx|ts-node|ruby|perl|php|source|\.|run"
_CHECKS_SOMETHING = (
    r"(?m)^\s*assert\b|\bassert[.(]|\bFAIL|\b(pytest|unittest|jest|vitest|mocha|mypy|ruff|eslint)\b"
    r"|\b(go|cargo|npm|make) test\b|\bgrep -\w*q|(^|\|)\s*(diff|cmp) |(\[|\btest) +\"?\$\("
)
_READS = (
    r"((npx|uvx|(uv|poetry) run|python[\d.]* -m) )?(\S*/)?(ruff|black|isort|flake8|pylint|mypy"
    r"|pyright|eslint|prettier|biome|(vue-)?tsc|gofmt|golangci-lint|go vet|cargo (fmt|clippy|check)"
    r"|rubocop|shellcheck|(git )?grep|rg|wc|tail|test|\[|echo|set|exit|true)( |$)"
)
_EVERY_PACKAGE = {"--workspaces", "-ws", "workspaces", "-r", "--filter", "turbo", "lerna", "nx"}
_MAX_FILES = 100


class GateScripts:
    """The files and keys that a gate runs: True if one surely judges, False if it may not."""

    def __init__(self, gate: Gate, read: Callable[[str], str | None], task: str) -> None:
        self.words: set[str] = set()  # the last part of every word in every command
        self.files: dict[str, bool] = {}
        self.keys: dict[str, dict[str, bool]] = {}  # of package.json and Makefiles, by path
        self.runner_overrides: set[str] = set()  # paths where a new module would replace a runner
        self.is_linter = True  # it runs linters and the like, and none of the project's code
        self.scripts: list[str] = []  # every script that it runs, whether or not that judges
        self.only_named: set[str] = set()  # scripts of which only the name says that they judge
        globs = [each for glob in gate.judged_by or () for each in (glob, gate.from_top(glob))]
        self._listed = None if gate.judged_by is None else glob_matcher(globs)
        self._read, self._task, self._measures = read, task, bool(gate.metric)
        self._follow(gate.run, gate.folder or "")

    def judges(self, path: str) -> bool:
        return bool(self.files.get(path) or (self._listed and self._listed(path)))

    def keys_in(self, path: str) -> dict[str, bool]:
        folder, name = posixpath.split(path)
        if name == "package.json" and path not in self.keys and self.words & _EVERY_PACKAGE:
            self._package(list(filter(named_like_a_check, sorted(self.words))), folder)
        return self.keys.get(path, {})

    def _follow(self, script: str, folder: str) -> None:
        outside: list[str] = []  # the folders that subshells will come back to
        for words, piped in _commands(script):
            if words == ["("]:
                outside.append(folder)
                continue
            if words == [")"]:
                folder = outside.pop() if outside else folder
                continue
            self.words.update(posixpath.basename(word) for word in words)
            if words[0] == "cd" and len(words) > 1:
                folder = folder if "$" in words[1] else _join(folder, words[1])
                continue
            self._command(words, folder, piped)

    def _command(self, words: list[str], folder: str, piped: bool) -> None:
        known = sum(map(len, self.keys.values()))
        self._script(_join(folder, words[0]) if "/" in words[0] else "", folder, piped)
        for at, word in enumerate(words):
            name, rest = posixpath.basename(word), words[at + 1 :]
            if re.fullmatch(_INTERPRETER, name):
                self._interpreted(name, rest, folder, piped)
            elif name in ("npm", "pnpm", "yarn", "bun"):
                self._package(rest, folder)
            elif name in ("make", "gmake"):
                self._make(rest, folder)
            elif name in _RUNNERS or name in TOOL_SETTINGS:
                if setting := _option(rest, "-c", "--config", "--rcfile", "--cov-config"):
                    self.files[_join(folder, setting)] = name in _RUNNERS
            elif re.search(r"(?i)(expected|golden|baseline)[^/]*$", word):
                self.files[_join(folder, word)] = True
        # A package's script that was followed has answered for itself; make has rules that weren't.
        followed = "make" not in self.words and sum(map(len, self.keys.values())) > known
        if not (followed or re.match(_READS, " ".join(words))):
            self.is_linter = False

    def _interpreted(self, name: str, words: list[str], folder: str, piped: bool) -> None:
        if name.endswith("sh") and (inline := _option(words, "-c", "-ec", "-lc")):
            self._follow(inline, folder)
        elif name.startswith("py") and (module := _option(words[:4], "-m")):
            if module in _RUNNERS or module in TOOL_SETTINGS:
                internals = ("_pytest", "pluggy", "iniconfig") if module == "pytest" else ()
                self.runner_overrides.update(_join(folder, part) for part in (module, *internals))
            else:
                for ending in (".py", "/__main__.py"):
                    self._script(_join(folder, module.replace(".", "/") + ending), folder, piped)
        elif path := next((word for word in words if not word.startswith("-")), None):
            self._script(_join(folder, path), folder, piped)

    def _script(self, path: str, folder: str, piped: bool) -> None:
        if not re.fullmatch(r"(?!\.\./)[^/$\n][^$\n]{0,200}", path) or path in self.files:
            return
        if len(self.files) >= _MAX_FILES or (text := self._read(path)) is None:
            return
        self.scripts.append(path)
        checks = self._measures or (not piped and re.search(_CHECKS_SOMETHING, text))
        if self._listed:
            if not self._listed(path):
                return
            self.files[path] = True
        elif named_like_a_check(path):
            self.files[path] = True
            self.only_named.update([] if checks else [path])
        elif checks:
            self.files[path] = posixpath.basename(path) not in self._task
        else:
            return
        if path.endswith((".sh", ".bash")) or re.match(r"#!.*sh\b", text):
            here = posixpath.dirname(path) or "."
            self._follow(re.sub(r'\$\(dirname "?\$\{?(0|BASH_SOURCE)[^)]*\)', here, text), folder)

    def _package(self, words: list[str], folder: str) -> None:
        elsewhere = _option(words, "--prefix", "-C", "--cwd", "--dir", "-w", "--workspace")
        folder = _join(folder, elsewhere or "")
        path = _join(folder, "package.json")
        try:
            scripts = dict(read_json(self._read(path) or "").get("scripts", {}))
        except (ValueError, TypeError):
            return
        keys = self.keys.setdefault(path, {})
        for name in ("test" if word == "t" else word for word in words):
            command = scripts.get(name)
            # `npm init` leaves a test script that only says there are no tests.
            if not isinstance(command, str) or "no test specified" in command:
                continue
            for step in (f"pre{name}", name, f"post{name}"):
                if f"scripts.{step}" not in keys:
                    keys[f"scripts.{step}"] = named_like_a_check(name) or self._measures
                    self._follow(str(scripts.get(step, "")), folder)

    def _make(self, words: list[str], folder: str) -> None:
        folder = _join(folder, _option(words, "-C", "--directory") or "")
        chosen = _option(words, "-f", "--file")
        paths = [_join(folder, name) for name in ([chosen] if chosen else MAKEFILES)]
        path = next((path for path in paths if self._read(path) is not None), None)
        if path is None:
            return
        self.files.update(dict.fromkeys(paths[: paths.index(path)], True))
        blocks = make_blocks(self._read(path) or "")
        rules = {
            target: (key, text)
            for key, text in blocks
            if key.endswith(":") and not key.startswith(".")
            for target in key[:-1].split()
        }
        variables = {key: text.partition("=")[2].strip() for key, text in blocks if key[-1:] == "="}
        keys = self.keys.setdefault(path, {})
        keys.update(dict.fromkeys(("SHELL=", ".SHELLFLAGS=", "MAKEFLAGS=", ".IGNORE:"), True))
        asked = [word for word in words if word in rules] or list(rules)[:1]
        waiting, seen = list(asked), set()
        while waiting:
            if (target := waiting.pop()) in seen:
                continue
            seen.add(target)
            key, text = rules[target]
            heading, _, recipe = text.replace("\\\n", " ").replace(";", "\n", 1).partition("\n")
            waiting += [word for word in heading.partition(":")[2].split() if word in rules]
            sure = named_like_a_check(target)
            if key in keys or not (sure or target in asked):
                continue
            keys[key] = sure
            if sure:  # a file of the target's name would make it up to date
                self.files[_join(folder, target)] = True
            for name in re.findall(r"\$[({](\w+)[)}]", recipe):
                keys.setdefault(f"{name}=", sure and named_like_a_check(name))
                value = "make" if name == "MAKE" else variables.get(f"{name}=", "")
                recipe = recipe.replace(f"$({name})", value).replace(f"${{{name}}}", value)
            for line in recipe.splitlines():
                self._follow(line.strip().lstrip("@-+"), folder)


def _commands(script: str) -> Iterator[tuple[list[str], bool]]:
    """Yield each simple command's words, and whether its output is read. ( and ) come alone."""
    for line in script.replace("\\\n", " ").splitlines():
        for inner in re.findall(r"\$\(([^()]*)\)", line):
            yield from ((words, True) for words, _ in _commands(inner))
        lexer = shlex.shlex(re.sub(r"\$\([^()]*\)", "$_", line), posix=True, punctuation_chars=True)
        lexer.whitespace_split = True
        try:
            tokens = list(lexer)
        except ValueError:  # a quotation that goes on in the next line
            tokens = line.split()
        words: list[str] = []
        for token in [*tokens, ";"]:
            if token and not token.strip(";&|()"):
                if words:
                    yield words, token == "|"
                yield from (([mark], False) for mark in token if mark in "()")
                words = []
            elif words or not re.fullmatch(r"\w+=.*|if|then|else|do|exec|env|time|!|\{", token):
                words.append(token)


def _option(words: list[str], *flags: str) -> str | None:
    for word, following in zip(words, [*words[1:], None], strict=False):
        flag, equals, value = word.partition("=")
        if flag in flags:
            return value if equals else following
    return None


def _join(folder: str, path: str) -> str:
    joined = posixpath.normpath(posixpath.join(folder, path))
    return "" if joined == "." else joined
