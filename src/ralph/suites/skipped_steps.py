"""Evidence that a failure ended a script, a make target or a build before its last step."""

import json
import posixpath
import re
from collections.abc import Sequence
from pathlib import Path

from ralph.core.gate_list import MAKEFILES
from ralph.core.text import one_line
from ralph.suites.artifacts import matching
from ralph.suites.inside import chains
from ralph.suites.inside.linters import SHAPES, Complaint
from ralph.suites.steps import WatchedStep
from ralph.system.files import read_inside

_RUNNERS = r"pytest|unittest|jest|vitest|mocha|(?:go|cargo|playwright|manage\.py) test|node --test"
_TESTS = re.compile(rf"(?<![\w.-])(?:{_RUNNERS})(?![\w./-])")
_ANY_TESTS = re.compile(rf"{_TESTS.pattern}|\b(?:npm|pnpm|yarn|bun|make)(?: run)? test\b")
_CHECKS = re.compile(rf"\b(?:{'|'.join(tools for tools, _ in SHAPES.values() if tools)})\b")
_BETWEEN = re.compile(r"(&&|\|\|\s*(?:exit|return)\b[^;\n]*|[;\n])")
_STOPS_AT_FAILURE = re.compile(r"(?m)(?:\bset|\b(?:ba|z)?sh) +(?:-\w+ +)*(?:-\w*e|-o errexit)")
_CHECKS_NOTHING = re.compile(
    r"""[\s({"'@]*(?:$|#|[)}]|\w+=\S*$|(?:cd|echo|printf|exit|set|export|source|\.|true|rm|mkdir"""
    r"|trap|popd|pushd|fi|done|esac|else)(?![\w./-])|.*\binstall\b)"
)
_PACKAGE_SCRIPT = re.compile(r"\b(?:npm|pnpm|yarn|bun)(?: run)?(?: -\S+)* ([\w:.-]+)")
_SERIES = re.compile(r"\b(?:run-s|npm-run-all)\b(?!.* (?:-c|--continue-on-error)\b)")
_MAKE_FAILED = re.compile(r"\S*make: \*\*\* \[(?:(.+):(\d+): )?(.+)\] Error")
_CRATE_FAILED = re.compile(r"error: could not compile `(.+)`")


def only_runs_tests(command: str) -> bool:
    """Whether the command starts a test runner and nothing else that checks."""
    steps = [step for step in _BETWEEN.split(command)[::2] if not _CHECKS_NOTHING.match(step)]
    return bool(steps) and all(_TESTS.search(step) for step in steps)


def evidence(step: WatchedStep, found: Sequence[Complaint], workspace: Path, folder: str) -> str:
    """Say what the step left out when it failed with these findings or its tests, if anything."""

    def read(name: str) -> str:
        data = read_inside(workspace, posixpath.normpath(posixpath.join(folder, name)), 2**20)
        return (data or b"").decode("utf-8-sig", "replace").replace("\r\n", "\n")

    failed = _failed_tools(step, found)
    scripts = [
        text
        for word in re.findall(r"[\w./-]+", step.command)[:50]
        if _is_shell(word, text := read(word))
    ]
    watched = step.inner and chains.rewrite(step.command, "")
    texts = [] if watched else [step.command, *scripts]
    if not step.inner:  # a package script that we couldn't watch
        texts += _package_scripts(step.command, read("package.json"))
        texts += [clue[2:] for clue in step.clues if clue[:1] in "$>"]
    for text in texts:
        if later := _step_after(text, failed):
            return f"`{one_line(later, 80)}` didn't run, because a step before it failed."
    if not watched and _SERIES.search(step.command):
        return f"`{one_line(step.command, 80)}` stops at the first script that fails."
    theirs = {clue for inner in step.inner for clue in inner.clues}
    for clue in (clue for clue in step.clues if clue not in theirs):
        if "RECURSIVE_RUN_FIRST_FAIL" in clue:
            return "pnpm stopped at the first package that failed."
        if stop := _MAKE_FAILED.match(clue):
            inside = re.search(r"\s-C *(\S+)", step.command)
            names = [stop[1]] if stop[1] else MAKEFILES
            makefile = "".join(read(f"{inside[1] if inside else '.'}/{name}") for name in names)
            if _make_had_more(step.command, makefile, stop[3], int(stop[2] or 0), failed):
                return f"make stopped at `{stop[3]}`, before its last step."
        elif found and (crate := _CRATE_FAILED.match(clue)):
            if _cargo_had_more(step.command, clue, workspace / folder):
                return f"cargo stopped at `{crate[1]}`, and may not have checked other targets."
    return ""


def _failed_tools(step: WatchedStep, found: Sequence[Complaint]) -> re.Pattern[str]:
    """A pattern for the commands that could have given these results."""
    tools = [SHAPES[shape][0] for shape in {each.shape for each in found} & SHAPES.keys()]
    if step.tests in ("failed", "uncollected"):
        tools.append(_ANY_TESTS.pattern)
    scripts_failed = [
        re.escape(inner.script) for inner in step.inner if inner.code and inner.script
    ]
    tools += [rf"\b(?:npm|pnpm|yarn)\b.* {name}(?![\w:-])" for name in scripts_failed]
    failed = re.compile("|".join(filter(None, tools)) or "(?!)")
    if found and not any(each.rule == "format" for each in found):
        failed = re.compile(rf"(?:{failed.pattern})(?! format)")
    elif found and all(each.rule == "format" for each in found):
        failed = re.compile(rf"(?:{failed.pattern})(?! check)|biome")
    return failed


def _is_shell(name: str, text: str) -> bool:
    return name.endswith(".sh") or bool(re.match(r"#!.*\b(?:ba|da|z)?sh\b", text))


def _package_scripts(command: str, manifest: str) -> list[str]:
    try:
        scripts = json.loads(manifest)["scripts"]
        return [
            " && ".join(
                scripts[each] for each in (f"pre{name}", name, f"post{name}") if each in scripts
            )
            for name in _PACKAGE_SCRIPT.findall(command)
        ]
    except (ValueError, LookupError, TypeError, RecursionError):
        return []


def _step_after(script: str, failed: re.Pattern[str]) -> str | None:
    """The step that the shell skipped, judging by which step names the tool that failed."""
    pieces = [*_BETWEEN.split(script.replace("\\\n", " ")), ""]
    steps = [
        (text.strip(), then)
        for text, then in zip(pieces[::2], pieces[1::2], strict=True)
        if not _CHECKS_NOTHING.match(text)
    ]
    known = [
        n for n, (text, _) in enumerate(steps) if _CHECKS.search(text) or _ANY_TESTS.search(text)
    ]
    named = [n for n, (text, _) in enumerate(steps) if failed.search(text)]
    # With no such step, a program that we don't know failed, and a known one after it didn't.
    for number in named or [n for n in range(max(known, default=0)) if n not in known]:
        text, then = steps[number]
        stops = then[:2] in ("&&", "||") or ("||" not in text and _STOPS_AT_FAILURE.search(script))
        if stops and number + 1 < len(steps):
            return steps[number + 1][0].strip("(){}'\" ")
    return None


def _make_had_more(
    command: str, makefile: str, target: str, line: int, failed: re.Pattern[str]
) -> bool:
    """Whether the failed line isn't the last that make would have run for its last goal."""
    rules = {
        name: rule
        for rule in re.finditer(r"(?m)^([\w./ -]+)::?(?!=)([^#\n]*).*((?:\n+\t.*)*)", makefile)
        for name in rule[1].split()
    }
    words = re.findall(r"\S+", command.partition("make")[2])
    goals = [word for word in words if word in rules] or [n for n in rules if n[0] != "."][:1]
    last = goals[-1] if goals else ""
    for _ in rules:  # a rule with no recipe ends with its last prerequisite
        if last in rules and not rules[last][3] and rules[last][2].split():
            last = rules[last][2].split()[-1]
    if last != target or target not in rules:
        return True
    rule = rules[target]
    recipe = "\n".join(makefile[: rule.end()].split("\n")[line - 1 :]) if line else rule[3]
    commands = recipe.replace("\\\n", " ").strip().split("\n")
    later = [each for each in commands[1:] if not _CHECKS_NOTHING.match(each)]
    return bool(later or _step_after(commands[0], failed))


def _cargo_had_more(command: str, clue: str, folder: Path) -> bool:
    """Whether there are other crates, or targets that need the library that failed."""
    others = ["src/main.rs", "src/bin"]
    if re.search(r"--(all-targets|tests|examples|benches)\b", command):
        others += ["tests/*.rs", "examples", "benches"]
    if "(lib)" in clue and any(matching(folder, pattern) for pattern in others):
        return True
    manifest = read_inside(folder, "Cargo.toml", 2**20) or b""
    return bool(re.search(rb"(?m)^\s*members\s*=", manifest))
