"""What is wrong with a file that is being edited, and on which line."""

import json
import re
import tomllib
from dataclasses import dataclass
from pathlib import Path

from ralph import plans
from ralph.api.app.files import LoopFiles
from ralph.config import BadSetting, parse_settings
from ralph.core.tasks import Plan
from ralph.errors import BadInput


@dataclass(frozen=True)
class Problem:
    line: int
    message: str


def problems_in(files: LoopFiles, name: str, text: str) -> list[Problem]:
    """The readers that a run uses are tried on `text`. They stop at the first fault."""
    path, root = files.locate(name), files.loop.root
    role = files.roles.get(path)
    try:
        if role == "settings":
            parse_settings(text, name)
        elif role == "plan" and files.plan:
            copy = {str(path): text.encode(errors="replace")}
            plans.load_copy(Plan("", files.plan, (), sequence=False), root, copy)
        elif path.suffix == ".json" and text.strip():
            json.loads(text)
        elif path.suffix == ".toml":
            tomllib.loads(text)
    except BadSetting as fault:
        return [Problem(fault.line or 1, ": ".join(filter(None, [fault.where, fault.problem])))]
    except (BadInput, ValueError, RecursionError) as fault:
        return [_placed(str(fault), text, path, root)]
    return []


def _placed(message: str, text: str, path: Path, root: Path) -> Problem:
    message = re.sub(rf"^{re.escape(str(path))}[,:] ", "", message).replace(f"{root}/", "")
    if found := re.search(r"\bline (\d+)", message):
        return Problem(int(found[1]), message.removeprefix(f"{found[0]}: "))
    # A fault in a task is named by the task's id, and often by the value or key that is wrong.
    at = 0
    if task := re.search(r"\b[Tt]ask ['\"]?([\w.-]*\w)", message):
        id = re.escape(task[1])
        declared = re.search(rf'"id"\s*:\s*"?{id}(?![\w.-])', text)
        if found := declared or re.search(rf"(?<![\w.-]){id}(?![\w.-])", text):
            at = found.start()
        message_after = message[task.end() :]
    else:
        message_after = message
    following = re.compile(r'"id"\s*:').search(text, at + 1) if task else None
    for word in re.findall(r"[\w.-]*\w", message_after):
        if (found_at := text.find(f'"{word}"', at, following.start() if following else None)) >= 0:
            at = found_at
            break
    return Problem(text.count("\n", 0, at) + 1, message)
