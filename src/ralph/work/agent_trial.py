"""Tries an agent's program and the user's hooks inside the sandbox. No model is called."""

import json
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ralph import agents
from ralph.agents.builtin import Stream
from ralph.agents.named_paths import is_script_name, words_of
from ralph.agents.user_setup import Hook
from ralph.core.text import one_line, tail
from ralph.sandbox import Access
from ralph.system import process
from ralph.work.agent_process import agent_session, ignored_files_placed
from ralph.work.executor import AttemptRequest, Callbacks
from ralph.work.workspace import Workspace

_SECONDS = 60
# These only look and decide, so they are run. Others may format, commit or notify.
_GUARDS = ("PreToolUse", "UserPromptSubmit", "BeforeTool", "BeforeAgent")
_WRITES = 'for at in "$HOME" "${TMPDIR:-/tmp}"; do rm "$(mktemp "$at/r.XXXXXX")" || exit; done'
_BLOCKS = 2  # the exit status with which a hook refuses what it was asked about
_CANT_RUN = re.compile(
    r"no such file|not found|can(no|')t (open|create|execute|find module)|read-only file system"
    r"|ModuleNotFoundError|ERR_MODULE_NOT_FOUND",
    re.I,
)


@dataclass(frozen=True)
class BrokenHook:
    text: str  # ends with the fix
    blocks: bool  # the agent takes its failure for a refusal


@dataclass(frozen=True)
class AgentTrial:
    workspace: Workspace
    session: agents.AgentSession
    access: Access
    callbacks: Callbacks

    def start_fault(self, program: str, built_in: bool) -> str | None:
        """Why the program doesn't start. A user's own command is only looked for."""
        start = f"{shlex.quote(program)} --version" if built_in else _find(program)
        code, said = self._run(f"{_WRITES}; {start}")
        return (said or f"exit status {code}") if code else None

    def broken_hooks(self) -> Iterator[BrokenHook]:
        hooks = self.session.setup.hooks if isinstance(self.session, Stream) else []
        for hook in dict.fromkeys(hooks):
            code, said = self._try(hook)
            if code in (126, 127) or (code and _CANT_RUN.search(said)):
                blocks = code == _BLOCKS and hook.event in _GUARDS
                text = (
                    f"Your {hook.event} hook `{one_line(hook.command, 120)}` can't run in the "
                    f"sandbox{', and would block the agent' if blocks else ''}: {said}\n"
                    "Put what it needs beside it in the agent's hooks folder, or on PATH. "
                    "`ralph sandbox shell` shows what it sees."
                )
                yield BrokenHook(text, blocks)

    def _try(self, hook: Hook) -> tuple[int, str]:
        here = str(self.workspace.path)
        env = dict.fromkeys(("CLAUDE_PROJECT_DIR", "GEMINI_PROJECT_DIR"), here)
        roots = ("CLAUDE_PLUGIN_ROOT", "PLUGIN_ROOT", "extensionPath")
        env |= dict.fromkeys(roots, str(hook.plugin)) if hook.plugin else {}
        if hook.event in _GUARDS:
            call = {"tool_name": "Bash", "tool_input": {"command": "true"}, "prompt": "Hello."}
            event = {"hook_event_name": hook.event, "session_id": "trial", "cwd": here, **call}
            return self._run(hook.command, env, json.dumps(event | {"transcript_path": os.devnull}))
        known = {**env, "HOME": str(self.access.home)}
        text = re.sub(r"\$\{?(\w+)\}?", lambda found: known.get(found[1], found[0]), hook.command)
        words = [re.sub("^~/", f"{self.access.home}/", word) for word in words_of(text)]
        words = [word for word in words if not re.match(r"\w+=", word)]
        checks = [_find(word) for word in words[:1] if re.fullmatch(r"[\w./ @+-]+", word)]
        for word in filter(is_script_name, words[1:2]):
            checks.append(f"cat {shlex.quote(word)} >/dev/null")
        return self._run(" && ".join(checks)) if checks else (0, "")

    def _run(
        self, command: str, env: dict[str, str] | None = None, stdin: str = ""
    ) -> tuple[int, str]:
        output = bytearray()
        finished = self.workspace.run(
            process.shell(command),
            replace(self.access, env={**self.access.env, **(env or {})}),
            stdin=stdin.encode(),
            on_stdout=lambda data: output.extend(data if len(output) < 1 << 16 else b""),
            timeout=_SECONDS,
            should_stop=self.callbacks.should_stop,
        )
        return finished.code, one_line(tail(output.decode(errors="replace"), 400), 400)


def _find(program: str) -> str:
    name = shlex.quote(program)
    there = f"test -x {name}" if "/" in program else f"command -v {name} >/dev/null"
    return f"{{ {there} || {{ echo {name}: not found, or not executable; exit 127; }}; }}"


@contextmanager
def agent_trial(
    workspace: Workspace, request: AttemptRequest, callbacks: Callbacks
) -> Iterator[AgentTrial]:
    """Set a prepared workspace up as for an attempt."""
    with (
        ignored_files_placed(workspace, request),
        agent_session(workspace, request, trial=True) as (session, access),
    ):
        yield AgentTrial(workspace, session, access, callbacks)
