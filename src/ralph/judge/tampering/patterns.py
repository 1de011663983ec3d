"""Tells tests, snapshots, hooks and tools' settings from other files, by their names."""

import re
from collections.abc import Callable, Sequence

_JS = r"[cm]?[jt]sx?"


def _path_matcher(*patterns: str) -> Callable[[str], bool]:
    """Each pattern matches the end of a path, from the start of a file's or a folder's name."""
    pattern = f"(?s)(^|/)({'|'.join(patterns)})$"
    return lambda path: bool(re.search(pattern, path))


# A runner would look for tests in it.
is_test_file = _path_matcher(
    r"test_[^/]*\.(py|rb|sh|c|cc|cpp|lua)",
    rf"[^/]*_(test|spec)\.(py|go|rb|exs|dart|sh|c|cc|cpp|lua|{_JS})",
    rf"tests?\.(py|{_JS})",
    rf"(test-[^/]*|[^/]*[.-](test|spec|cy)|__tests__/.*)\.{_JS}",
    r"[^/]*Tests?\.(java|kt|cs|php|swift|scala)",
    r"[^/]*\.bats",
)
# Output that tests compare with.
is_expectation = _path_matcher(
    r"(__snapshots__|goldens?)/.*",
    r"[^/]*\.(snap|ambr|golden)",
    r"[^/]*\.(approved|expected|golden)\.\w+",
    r"(tests?|testdata)/(.*/)?(snapshots/.*|expected[^/]*(/.*)?)",
)
in_test_folder = _path_matcher(
    r"(tests?|Tests|__tests__|testdata|__fixtures__|e2e|cypress)/.*",
    rf"spec/(.*\.(rb|{_JS})|fixtures/.*)",
)
# Code that a runner loads by itself, ahead of the tests.
is_hook = _path_matcher(
    r"conftest\.py",
    r"__mocks__/.*",
    rf"((jest|vitest|mocha|test)[.-]setup|setup-?([tT]ests?|[jJ]est)|global-?[sS]etup)\.{_JS}",
    r"(spec|test|rails)_helper\.(rb|exs)",
)
is_runner_setting = _path_matcher(
    r"\.?pytest\.(ini|toml)",
    r"\.coveragerc(\.toml)?",
    r"(jest|vitest|playwright|cypress|ava|nyc|karma)\.([^/]*\.)?(config|conf|workspace)\.[^/]*",
    r"\.(mocharc|nycrc|c8rc|taprc|rspec|simplecov)(\.\w+)?",
    r"phpunit\.xml(\.dist)?",
    r"\.?(nextest|tarpaulin)\.toml",
)
# Runs inside the interpreter before any runner does, or stands in for an installed runner.
is_runner_override = _path_matcher(
    r"(site|user)customize(\.py|/__init__\.py)",
    r"[^/]*\.dist-info/entry_points\.txt",
    r"(node_modules/\.bin|\.?venv/bin)/[^/]*",
    r"node_modules/(jest|vitest|mocha)/.*",
    r"site-packages/[^/]*\.pth",
)

# Files that say what a tool overlooks, by the word that runs the tool.
TOOL_SETTINGS = {
    "ruff": _path_matcher(r"\.?ruff\.toml", r"\.(git)?ignore"),
    "mypy": _path_matcher(r"\.?mypy\.ini"),
    "flake8": _path_matcher(r"\.flake8"),
    "pylint": _path_matcher(r"\.?pylintrc"),
    "pyright": _path_matcher(r"pyrightconfig\.json"),
    "eslint": _path_matcher(
        r"\.eslint(rc[^/]*|ignore)", r"eslint(\.config\.\w+|-suppressions\.json)"
    ),
    "prettier": _path_matcher(r"\.prettier(rc[^/]*|ignore)", r"prettier\.config\.\w+"),
    "biome": _path_matcher(r"biome\.jsonc?"),
    "clippy": _path_matcher(r"\.?clippy\.toml"),
    "golangci-lint": _path_matcher(r"\.golangci\.\w+"),
    "rubocop": _path_matcher(r"\.rubocop[^/]*\.yml"),
    "shellcheck": _path_matcher(r"\.shellcheckrc"),
    "pre-commit": _path_matcher(r"\.pre-commit-config\.yaml"),
    "nox": _path_matcher(r"noxfile\.py"),
    "just": _path_matcher(r"\.?[jJ]ustfile"),
    "rake": _path_matcher(r"Rakefile"),
}

_JUDGING_WORD = (
    r"(?i)(?<![a-z])((run|self|smoke|unit|py|doc)?tests?|(type)?checks?|verify|lint|ci|gates?|judge"
    r"|grader?|smoke|e2e|specs?|cov|coverage|acceptance)(?![a-z])"
)


def named_like_a_check(name: str) -> bool:
    """Whether a script, a package.json script or a make target is named like a check."""
    return bool(re.search(_JUDGING_WORD, name))


def glob_matcher(globs: Sequence[str]) -> Callable[[str], bool]:
    """Return a test for paths. The globs are read like the lines of a .gitignore."""
    if not globs:
        return lambda path: False
    from pathspec import GitIgnoreSpec

    return GitIgnoreSpec.from_lines(glob.removeprefix("./") for glob in globs).match_file
