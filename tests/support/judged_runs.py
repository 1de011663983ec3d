"""The real `ralph run`, with an agent that makes given changes and a reviewer with given words."""

import json
import os
import shlex

import tomlkit

from support.loops import Project, plan
from support.parts import git, need, write

# Takes a list of changes, makes this iteration's (or else the last), and claims the task.
_AGENT = """
import json, os, pathlib, sys
steps = json.loads(sys.argv[1])
for name, text in steps[min(int(os.environ["RALPH_ITERATION"]), len(steps)) - 1].items():
    path = pathlib.Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.unlink(missing_ok=True) if text is None else path.write_text(text)
print("<promise>DONE</promise>")
"""


def saying(message):
    return f"printf '%s\\n' {shlex.quote(message)}"


class Trial(Project):
    """It runs in the sandbox."""

    def __init__(self, folder, project, steps, gates, task=None, **settings):
        need("bwrap")
        super().__init__(folder, project)
        self.env["HOME"] = os.environ["HOME"]  # where rustup and the like keep their toolchains
        self.loop = self.root / ".ralph" / "default"
        agent = shlex.join(["python", "-I", "-c", _AGENT, json.dumps(steps)])
        settings |= {"agent_cmd": agent, "setup": "", "env": ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"]}
        files = {"loop.toml": tomlkit.dumps({"tasks": "tasks.json", **settings, "gates": gates})}
        write(self.loop, {**files, "tasks.json": plan({"title": "Do the work", **(task or {})})})

    def landings(self):
        return int(git(self.root, "rev-list", "--count", "main..ralph/default"))

    def reasons(self):
        return [event["reason"] for event in self.events("iteration_ended")]

    def prompts(self):
        """The agent's and the reviewer's, oldest first."""
        files = (self.loop / "history").rglob("*prompt.md")
        return [
            file.read_text() for file in sorted(files, key=lambda file: file.stat().st_mtime_ns)
        ]
