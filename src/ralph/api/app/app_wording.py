"""Rewords the messages that the app shares with the command line, to name the app's controls."""

import re
from collections.abc import Iterable

from ralph.core.settings import Settings
from ralph.errors import RalphError
from ralph.store.places import report_bug

# Sentences that swapping a word can't put right.
_SENTENCES = {
    r"Follow it with `ralph logs[^`]*`, or end it with `ralph stop[^`]*`": "Let it end, or stop it",
    r"Keep work with `ralph merge`(.*)with --force": r"Keep work with Merge\1by ticking the box",
    r"Leave out --after, and change[^.]*": "Leave Depends on empty, and move the task instead",
    r"`ralph task edit (\S+) --after ID`": r"Edit, on task \1",
    r"Pass --tasks PLAN or --prompt.*": "Add a task in Tasks, or set `goal` in loop.toml.",
    r", and check it with `ralph tasks`": " in Files",
    r"(?<=[.!]) Put what the agent should know in quotes": " Say what the agent should know",
    r"Say what to build, in quotes, or name a PRD": "Say what should be built",
    r"Say which task with --task\.": "That task no longer waits.",
    r"Run --split again": "Discard this, and use Cut up again",
    r"The same command goes on": "Planning again goes on",
    r'with --revise "[^"]*"': "with Revise",
    r"Name one, as in --verify \"[^\"]*\"": "Add one under [[gates]] in loop.toml",
    r"(?m)This project has: --verify (.*)$": r"Add these under [[gates]] in loop.toml: \1",
    r"Gates can also go in loop\.toml\. ": "",
    r"(?<=['\w]) --verify (?=['\w])(?=[^\n]*\nTo take)": ", ",
    r"If they are needed: (--allow .*)": r"If they are needed, set \1",
}
_CONTROLS = {
    "run": "Run",
    "stop": "Stop",
    "steer": "Steer",
    "logs": "The log",
    "diff": "Review",
    "merge": "Merge",
    "sync": "Sync",
    "pr": "Open pull request",
    "revise": "Request changes",
    "report": "The report",
    "approve": "Approve",
    "answer": "Answer",
    "undo": "Undo",
    "init": "New loop",
    "plan": "Plan from an idea",
    "doctor": "Check the set-up",
    "tasks": "Tasks",
    "task add": "Add task",
    "task edit": "Edit",
    "task move": "Move",
    "task skip": "Skip",
    "task done": "Mark done",
    "task reopen": "Reopen",
    "task keep": "Keep its history",
}
# What the app has no control for is still named as a command.
_COMMAND = re.compile(
    rf"`ralph ({'|'.join(_CONTROLS)})(?![\w-])(?![^`]*--le)[^`]*`(?! in a terminal| in its new)"
)
_LIMITS = {
    "-n": "iterations",
    "--max-iterations": "iterations",
    "--max-cost": "cost_usd",
    "--max-task-cost": "task_cost_usd",
    "--max-tokens": "tokens",
    "--max-time": "time",
    "--timeout": "attempt_time",
    "--gate-timeout": "gate_time",
    "--dry-rounds": "dry_rounds",
}
_OTHER_NAMES = {"--prompt": "goal", "--verify": "gates", "-j": "jobs"}
# A flag follows one of these words or signs, and so isn't part of another program's command.
_FLAG = re.compile(
    r"(?:(?P<verb>\b(?:[Pp]ass|[Gg]ive|[Uu]se|[Aa]dd|[Ss]et|takes)) "
    r"|(?P<before>^|(?<=[.:;,]) |\(|"
    r"\b(?:[Ww]ith|without|needs|[Ss]ee|or|and|as in|out|of|another|a) ))"
    r"(?P<flag>--[a-z][a-z-]+|-[nj])\b"
    r"(?: (?P<value>\d+(?![\w.:]\w)|any|auto|none|shared|free"
    r"|'[^'\n]+'|[./]*[\w-]+(?:[.:/#]+[\w-]+)+))?"
    r"(?P<more>(?: (?P=flag) [\w.:-]*\w)*)",
    re.MULTILINE,
)


def in_app_words(message: str, quoted: Iterable[str] = ()) -> str:
    """Name controls for commands, and settings for flags. An agent's words, `quoted`, stay."""
    for words in filter(None, quoted):
        before, found, after = message.partition(words)
        if found:
            return in_app_words(before) + words + in_app_words(after)
    for pattern, plain in _SENTENCES.items():
        message = re.sub(pattern, plain, message)
    message = _COMMAND.sub(_control, message)
    # Commands in backticks, and lines that quote a gate's output, stay as they are.
    parts = re.split(r"(?m)(`[^`\n]*`|^\s*\|.*)", message)
    parts[::2] = (_FLAG.sub(_setting, part) for part in parts[::2])
    return "".join(parts)


def _control(found: re.Match[str]) -> str:
    control, before = _CONTROLS[found[1]], found.string[: found.start()].rstrip()
    return control.replace("The ", "the ") if before[-1:] not in ("", ".") else control


def _setting(found: re.Match[str]) -> str:
    flag, value = found["flag"], (found["value"] or "").strip("'")
    name = _LIMITS.get(flag) or _OTHER_NAMES.get(flag) or flag[2:].replace("-", "_")
    field = Settings.model_fields.get(name)
    if not (field or flag in _LIMITS):
        return found[0]
    if field and field.annotation is bool:
        name += " = true" if found["verb"] else ""
    elif value and field and field.default == ():
        values = [value, *found["more"].split()[1::2]]
        name += " = [" + ", ".join(f'"{one}"' for one in values) + "]"
    elif value:
        name += f" = {value}" if value.isdigit() else f' = "{value}"'
    verb = found["verb"] or ""
    start = {"": found["before"], "takes": "takes "}.get(verb, "Set " if verb.istitle() else "set ")
    return f"{start}`{name}` {'under [limits] ' * (flag in _LIMITS)}in loop.toml"


def message_of(problem: Exception) -> str:
    if isinstance(problem, RalphError):
        message = in_app_words(str(problem))
    elif isinstance(problem, OSError):
        where = f"{problem.filename}: " if problem.filename else ""
        message = f"{where}{problem.strerror or problem}."
    else:
        message = report_bug(problem)
    return message.encode(errors="replace").decode()
