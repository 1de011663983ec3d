"""Checks a file as it is typed, with the readers that a run uses, and finds each fault's line."""

import json
import re
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path

from ralph import agents, plans
from ralph.api import preflight
from ralph.api.app.app_wording import in_app_words
from ralph.api.app.loop_files import LoopFiles
from ralph.config import BadSetting, parse_settings, read_settings
from ralph.core.tasks import TASK_SETTINGS, Plan, Task
from ralph.engine.inputs import plan_path, read_inputs
from ralph.errors import BadInput
from ralph.plans import markdown_tasks
from ralph.plans.documents import Document, NoTasks
from ralph.plans.markdown import Page
from ralph.plans.reading import split_part
from ralph.plans.vocabulary import folded
from ralph.store.loops import Loop
from ralph.trackers.address import is_address

_EXPECTED = {
    "count": "a whole number, such as 3",
    "dollars": "an amount, such as $2.50",
    "complexity": "trivial, simple, medium or hard",
    "command": "a command in backticks",
    "commands": "commands in backticks",
    "globs": "paths in backticks",
}
_MOST_TRIALS = 30


@dataclass(frozen=True)
class FileProblem:
    line: int
    message: str


@dataclass(frozen=True)
class _LoopAsEdited(Loop):
    copy: Path

    @property
    def settings_file(self) -> Path:
        return self.copy


def problems_in(files: LoopFiles, name: str, text: str) -> list[FileProblem]:
    path, root = files.locate(name), files.loop.root
    role, found = files.roles.get(path), []
    try:
        if role == "settings":
            parse_settings(text, name)
            found = _of_settings(files.loop, text)
        elif role == "plan" and files.plan:
            found = _of_plan(Plan("", files.plan, (), sequence=False), files.loop, path, text)
        elif path.suffix == ".json" and text.strip():
            json.loads(text)
        elif path.suffix == ".toml":
            tomllib.loads(text)
    except BadSetting as fault:
        found = [
            FileProblem(fault.line or 1, ": ".join(filter(None, [fault.where, fault.problem])))
        ]
    except (BadInput, ValueError, RecursionError) as fault:
        found = [_placed(str(fault), text, path)]
    return [
        replace(one, message=in_app_words(one.message.replace(f"{root}/", ""))) for one in found
    ]


def _of_settings(loop: Loop, text: str) -> list[FileProblem]:
    """Find what would keep a run from starting, although each setting is well formed."""
    if not text.strip():
        return [FileProblem(1, "The file is empty. Set `tasks` or `goal`, and add [[gates]].")]
    with tempfile.NamedTemporaryFile("w", encoding="utf-8", errors="replace") as copy:
        print(text, file=copy, flush=True)
        edited = _LoopAsEdited(loop.root, loop.name, Path(copy.name))
        tasks = read_settings(edited, {})[0].tasks
        if tasks and not is_address(tasks) and not split_part(plan_path(loop, tasks))[0].exists():
            message = f"tasks: there is no {tasks} in the loop's folder or in the repository."
            return [FileProblem(_line_of_value(text, tasks), message)]
        try:
            preflight.check_inputs(read_inputs(edited, {}, online=False))
        except NoTasks:
            pass
        except BadInput as fault:
            return [FileProblem(_line_of_value(text, str(fault)), str(fault))]
    return []


def _line_of_value(text: str, message: str) -> int:
    """The line of the setting whose value, or else whose flag, the message names first."""
    places = []
    for number, line in enumerate(text.split("\n"), 1):
        key, _, values = line.partition("#")[0].partition("=")
        words = [re.split("[:#]", value)[0] for value in re.findall(r"[\"']([^\"']+)", values)]
        for rank, word in [*((0, one) for one in words), (1, f"--{key.strip().replace('_', '-')}")]:
            found = re.search(rf"(?<![\w-]){re.escape(word)}(?![\w-])", message)
            if found and word.strip("-"):
                places.append((rank, found.start(), number))
    return min(places)[2] if places else 1


def _of_plan(plan: Plan, loop: Loop, path: Path, text: str) -> list[FileProblem]:
    def read(text: str) -> Plan:
        return plans.load_copy(plan, loop.root, {str(path): text.encode(errors="replace")})

    try:
        loaded = read(text)
    except BadInput as fault:
        if "is a verifier" in str(fault) and (line := _verifier_line(text, str(fault), read)):
            return [replace(_placed(str(fault), text, path), line=line)]
        raise
    found = [_placed(doubt, text, path) for doubt in loaded.doubts if str(path) in doubt]
    found += _unread_labels(path, text) if path.suffix.lower() == ".md" else ()
    for name in dict.fromkeys(task.agent for task in loaded.tasks if task.status == "open"):
        try:
            if name:
                agents.find_agent(name, read_settings(loop, {})[0])
        except BadInput as fault:
            if f'"{name}"' in text and not isinstance(fault, BadSetting):
                found.append(FileProblem(_line_at(text, text.index(f'"{name}"')), str(fault)))
    return sorted(found, key=lambda problem: problem.line)


def _verifier_line(text: str, message: str, read: Callable[[str], Plan]) -> int | None:
    """A task's id may be only its position, so look for the word without which the fault goes."""
    for word in list(re.finditer(r"(?i)(?<=\W)verif\w+", text))[:_MOST_TRIALS]:
        try:
            read(f"{text[: word.start()]}work{text[word.end() :]}")
        except BadInput as fault:
            if str(fault) == message:
                continue
        return _line_at(text, word.start())
    return None


def _unread_labels(path: Path, text: str) -> Iterator[FileProblem]:
    """Lines such as `Max attempts: lots`, which a run would take for prose."""
    settings = {folded(one.label): one for one in TASK_SETTINGS.values() if one.label}
    for name, line in markdown_tasks.labelled_lines(Page(Document(path, text)).lines):
        if (setting := settings.get(name)) and (expected := _EXPECTED.get(setting.type)):
            if not markdown_tasks.with_labels(
                Task("", ""), markdown_tasks.labels([line])
            ).settings():
                message = f"{setting.label} takes {expected}. As it stands, this line sets nothing."
                yield FileProblem(_line_at(text, line.start), message)


def _placed(message: str, text: str, path: Path) -> FileProblem:
    message = re.sub(rf"^{re.escape(str(path))}[,:] ?", "", message)
    if found := re.search(r"\blines? (\d+)|^(\d+): ", message):
        return FileProblem(int(found[1] or found[2]), re.sub(r"^(line )?\d+: ", "", message))
    # A fault in a task is named by the task's id, and often by the value or key that is wrong.
    task = re.search(r"(?:\b[Tt]ask |cycle: )['\"]?([\w.-]*\w)", message)
    at, end = 0, None
    if task:
        id = rf"(?<![\w.-]){re.escape(task[1])}(?![\w-]|\.\w)"
        declarations = (rf'\bid"?\s*:\s*["\']?{id}', rf"(?m)^[-#*\s]*(?:\[.\])?[\s*]*{id}", id)
        at = next((one.end() for where in declarations if (one := re.search(where, text))), 0)
        following = re.compile(r'\bid"?\s*:').search(text, at)
        end = following.start() if following else None
    for word in re.findall(r"[\w.-]*\w", message[task.end() if task else 0 :]):
        value = rf"""["']{re.escape(word)}["']"""
        if task and "cycle" in task[0]:  # a dependency may have no quotes
            key = r'(?i:depend|block|after)[\w "*]*:'
            value = rf"{key}[^{{}}]*?(?<![\w.-]){re.escape(word)}(?![\w-])"
        if found := re.compile(value).search(text, at, end or len(text)):
            at = found.end()
            break
    return FileProblem(_line_at(text, at), message)


def _line_at(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
