"""Reads the JSON that Claude Code gives a hook."""

import hashlib
import json
import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ralph.errors import BadInput
from ralph.store.places import data_folder

if TYPE_CHECKING:
    pass

STOP, COMMAND = "Stop", "UserPromptExpansion"


@dataclass(frozen=True)
class HookInput:
    name: str
    session: str
    project: Path  # where Claude Code was started
    cwd: Path  # where Claude has gone since
    sent_back: bool  # a hook has already blocked a stop in this turn
    idle: bool  # the gates have nothing to say of this stop
    command: str
    arguments: str

    @property
    def bound(self) -> bool:
        return is_bound(self.session)


def read_event(data: bytes, *expected: str) -> HookInput:
    try:
        given = json.loads(data.decode("utf-8-sig", "replace"))
    except (ValueError, RecursionError):
        given = None

    def text(key: str) -> str:
        value = given.get(key) if isinstance(given, dict) else None
        return value if isinstance(value, str) else ""

    if not text("session_id"):
        raise BadInput(
            "This is a hook for Claude Code, and stdin should be its JSON, with a session_id. "
            "`ralph hook stop --help` shows how to register it."
        )
    name = text("hook_event_name") or STOP
    if name not in expected:
        raise BadInput(f"This hook is registered under {name[:40]}. Move it under {STOP}.")
    # Claude wakes when a sub-agent ends. A shell command, such as a server, may never end.
    tasks = given.get("background_tasks")
    waits = isinstance(tasks, list) and any(
        isinstance(task, dict) and task.get("type") == "subagent" for task in tasks
    )
    cwd = Path(text("cwd") or Path.cwd())
    return HookInput(
        name,
        text("session_id"),
        Path(os.environ.get("CLAUDE_PROJECT_DIR") or cwd),
        cwd,
        sent_back=given.get("stop_hook_active") is True,
        idle=waits or text("permission_mode") == "plan",
        command=text("command_name").rpartition(":")[2],
        arguments=text("command_args"),
    )


def binding_file(key: str) -> Path:
    name = hashlib.sha256(key.encode(errors="surrogatepass")).hexdigest()[:32]
    return data_folder() / "bindings" / f"{name}.json"


def is_bound(key: str) -> bool:
    """Whether the conversation has a binding. Every stop asks, so this imports little."""
    return binding_file(key).exists()
