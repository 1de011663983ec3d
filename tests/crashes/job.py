"""A small job for the real `ralph` command, which is forked so that its imports are paid once."""

import json
import os
import sys
import traceback
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from crashes.steps import Watcher, read_trail
from ralph.cli import main
from support.loops import plan
from support.parts import git, repository, write

BRANCH = "ralph/default"
PRICE = 0.25
GATE = "! grep -rqs wrong work"
# The ledger has a line on either side of the report, since a kill can come between any two.
SPEND = f"""
echo reporting >> "$HOME/ledger"
echo '{{"cost_usd": {PRICE}}}' > "$RALPH_USAGE_FILE" && echo reported >> "$HOME/ledger"
"""
# Each attempt leaves new work, so a task that is given out again after it has landed lands twice.
AGENT = f"""
setsid sleep 600 &
{SPEND}
mkdir -p work; file=work/$RALPH_TASK_ID; quality=right
case $RALPH_TASK_ID in *2) [ -e $file ] || quality=wrong;; esac
echo "$quality $RALPH_ITERATION" > $file
echo "A note from $RALPH_ITERATION" >> .ralph/default/memory.md
echo '<promise>DONE</promise>'
"""


class Ran(NamedTuple):
    code: int
    output: str


class Job:
    """T1 is done by its check and the others by a claim. T2's first attempt is rejected."""

    def __init__(self, folder: Path, tasks=2, jobs=1, sandbox="none", extra=""):
        self.folder, self.home = folder, folder / "home"
        self.ralph_home = folder / "cache-disk/ralph"
        self.ids = [f"T{n}" for n in range(1, tasks + 1)]
        rows = [{"title": f"Write {id}", "depends_on": []} for id in self.ids]
        self.plan = plan(rows[0] | {"check": "grep -q right work/T1"}, *rows[1:])
        write(self.home, {".gitconfig": "[user]\nname = Test\nemail = test@example.com\n"})
        (folder / "tmp").mkdir()
        for name in [name for name in os.environ if name.startswith(("GIT_", "XDG_"))]:
            del os.environ[name]
        os.environ.update(HOME=str(self.home), RALPH_HOME=str(self.ralph_home))
        os.environ.update(TMPDIR=str(folder / "tmp"))
        self.root = repository(folder / "disk/repo", {"tasks.json": self.plan, "mine": "1\n"})
        write(self.root, {"mine": "staged\n"})
        git(self.root, "add", "mine")
        write(self.root, {"mine": "unstaged\n"})
        self.start = git(self.root, "rev-parse", "HEAD")
        self.args = [
            *("run", "--agent-cmd", extra + AGENT, "--verify", GATE, "--sandbox", sandbox),
            *("--jobs", str(jobs), "-n", "500"),
        ]
        self.steps, self.struck = {}, 0  # of the last run
        self.excused = 0  # reports of spend
        self.transcript = folder / "transcript"  # of every command

    @property
    def journal(self):
        return self.root / ".ralph/default/history/journal.jsonl"

    def events(self, kind):
        found = []
        for line in self.journal.read_bytes().splitlines() if self.journal.exists() else ():
            with suppress(ValueError):
                found.append(json.loads(line))
        return [event for event in found if event["type"] == kind]

    def excuse_unread_spend(self):
        """For a fault that takes an agent's usage file away before any runner has read it."""
        self.excused = len(self.events("agent_started")) - len(self.events("spent"))

    def run(self, *strikes, flags=()):
        return self.struck_in([*self.args, *flags], *strikes)

    def struck_in(self, command, *strikes):
        trail = self.folder / "trail"
        ran = self.ralph(*command, prepare=lambda: Watcher(trail, strikes))
        self.steps, self.struck = read_trail(trail)
        return ran

    def ralph(self, *args, prepare=lambda: None):
        log = self.folder / "output"
        if not (pid := os.fork()):
            _be_ralph(self.root, log, args, prepare)
        code = os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1])
        output = log.read_text()
        with self.transcript.open("a") as transcript:
            transcript.write(f"\n$ ralph {args[0]} (exit {code})\n{output}")
        return Ran(code, output)


def _be_ralph(root, log, args, prepare):
    code = 1
    try:
        os.setsid()
        os.chdir(root)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(os.open(log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC), 1)
        os.dup2(1, 2)
        prepare()
        main(list(args))
    except SystemExit as leaving:
        code = leaving.code
    except BaseException:
        traceback.print_exc()
    finally:
        sys.stdout.flush()
        os._exit(code)


def processes():
    """All that this process has started and that still runs. It must be one that adopts orphans."""
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
        return psutil.Process().children(recursive=True)
    return []
