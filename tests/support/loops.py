"""A scratch repository, and the real `ralph` command to point at it."""

import json
import os
import shlex
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

from support.parts import git, repository
from support.warm_start import can_fork, run_forked

PYTEST = "python -m pytest -q"
DONE = "echo '<promise>DONE</promise>'"


def plan(*tasks):
    """Our own tasks.json. A task is a title or a dict; ids count from T1."""
    rows = [{"title": task} if isinstance(task, str) else task for task in tasks]
    listed = [{"id": f"T{n}", "status": "open", **row} for n, row in enumerate(rows, 1)]
    return json.dumps({"version": 1, "tasks": listed}, indent=2) + "\n"


class Project:
    def __init__(self, folder, files, name="repo"):
        self.scratch = Path(folder).resolve()
        self.root = repository(self.scratch / name, files)
        self.home, self.bin = self.scratch / "home", self.scratch / "bin"
        self.home.mkdir(exist_ok=True)
        self.bin.mkdir(exist_ok=True)
        path = [self.bin, Path(sys.executable).parent, os.environ["PATH"]]
        dropped = ("PYTEST_", "ANTHROPIC_", "CLAUDE", "OPENAI_", "CODEX_", "GEMINI_", "XDG_")
        self.env = {
            **{k: v for k, v in os.environ.items() if not k.startswith((*dropped, "VIRTUAL_ENV"))},
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(self.home),
            "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",  # our own plugins would slow every gate
        }

    def program(self, name, script):
        """Put a shell script on PATH as an agent: $N is its call's number, $T scratch space."""
        (self.bin / name).write_text(
            '#!/bin/sh\ncase "$1" in --version) echo "1.0.0"; exit;; esac\n'
            f'T={shlex.quote(str(self.scratch))}; echo >> "$T/{name}.calls"\n'
            f'N=$(($(wc -l < "$T/{name}.calls"))); cat > "$T/{name}.prompt.$N"\n{script}\n'
        )
        (self.bin / name).chmod(0o755)

    def calls(self, name="scripted"):
        file = self.scratch / f"{name}.calls"
        return len(file.read_text()) if file.exists() else 0

    def prompt(self, call, name="scripted"):
        return (self.scratch / f"{name}.prompt.{call}").read_text()

    @contextmanager
    def start(self, *args, cwd=None, **options):
        """The running process, which doesn't outlive the block."""
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.STDOUT,
        }
        with subprocess.Popen(
            [sys.executable, "-P", "-m", "ralph", *map(str, args)],
            cwd=cwd or self.root,
            env=self.env,
            text=True,
            start_new_session=True,
            **streams | options,
        ) as process:
            try:
                yield process
            finally:
                process.kill()

    def ralph(self, *args, expect=None, cwd=None):
        """The finished process, with both streams in `stdout`."""
        if can_fork(self.env):
            code, output = run_forked(list(map(str, args)), cwd or self.root, self.env, 240)
        else:
            with self.start(*args, cwd=cwd) as process:
                output, code = process.communicate(timeout=240)[0], process.returncode
        crashes = Path(self.env["RALPH_HOME"], "data", "crash.log")
        assert code != 70, crashes.read_text()
        assert expect in (None, code), f"exit {code}:\n{output}"
        return subprocess.CompletedProcess(args, code, output)

    def run_args(self, script, *flags, verify="true"):
        """`ralph run` with `script` as the agent, and with no sandbox so that it can reach $T."""
        self.program("scripted", script)
        gate = ["--verify", verify] if verify else []
        return ["run", "--agent-cmd", "scripted", "--sandbox", "none", *gate, *flags]

    def run(self, script, *flags, verify="true", expect=None):
        return self.ralph(*self.run_args(script, *flags, verify=verify), expect=expect)

    def json(self, *args):
        return json.loads(self.ralph(*args, "--json", expect=0).stdout)

    def events(self, kind, loop="default"):
        journal = self.root / ".ralph" / loop / "history" / "journal.jsonl"
        lines = journal.read_text().split("\n")[:-1] if journal.exists() else []
        return [event for event in map(json.loads, lines) if event["type"] == kind]

    def results(self, loop="default"):
        return [event["result"] for event in self.events("iteration_ended", loop)]

    def landed(self, path, branch="ralph/default"):
        """A file as the loop's branch has it, stripped; None if it has none."""
        if git(self.root, "ls-tree", branch, "--", path):
            return git(self.root, "show", f"{branch}:{path}")
        return None
