"""Record a loop as a fixture of the stored formats. Together the stories have every event.

    PYTHONPATH=tests python tests/store/record.py STORY tests/store/fixtures/NAME [SOURCE]

SOURCE is the `src` folder of another release, which then plays the story.
The command, git and the sandbox are real. The agents are scripts, and so is the clock's jump.
"""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

from ralph.cluster.ledger import ActivityLedger, ActivityRecord, ClusterSession
from ralph.core.reply import Usage
from support.loops import DONE, Project, plan
from support.parts import git, until, write

SUITE = """echo 1..4; rm ~/flake 2>/dev/null && printf 'not '; echo ok 1 - starts
echo not ok 2 - old; echo ok 4 - has the id $(date +%N)
if [ -e mess ]; then echo not ok 3 - tidy; else echo ok 3 - tidy; fi; exit 1
"""
STEADY_SUITE = """echo 1..2; echo ok 1 - starts
if [ -e mess ]; then echo not ok 2 - tidy; exit 1; else echo ok 2 - tidy; fi
"""
LOOP = """version = 1
agent_cmd = "scripted"
reviewer_cmd = "reader"
setup = ""
order = "any"
known_failures = true

[limits]
iterations = 30

[[gates]]
name = "tests"
run = "sh suite.sh"
tap = true
"""
USER_SETTINGS = """version = 1
sandbox = "none"

[limits]
cost_usd = 12

[prices.small]
input = 1
output = 2
"""
TASKS = plan(
    {"title": "Greet", "check": "grep -q T1 shared.txt", "complexity": "simple"},
    "Take leave",
    "Choose a colour",
    "Tidy up",
)
AGENT = f"""ID=$RALPH_TASK_ID; echo >> "$T/$ID"; TRY=$(($(wc -l < "$T/$ID")))
echo '{{"cost_usd": 0.25, "tokens": 1000}}' > "$RALPH_USAGE_FILE"
case $ID.$TRY in
T[12].*) until [ -e "$T/T1" -a -e "$T/T2" ]; do sleep 0.1; done; echo $ID >> shared.txt ;;
T3.1 | T8.1) echo '<promise>DECIDE:Which colour?</promise>'; exit ;;
T4.1) touch mess; echo "Leave no mess." >> .ralph/default/memory.md
  sed -i 's/^  ]$/  , {{"id": "T5", "title": "Sweep"}}]/' .ralph/default/tasks.json
  sed -i 's/iterations = 30/iterations = 40/' "$T/repo/.ralph/default/loop.toml" ;;
T7.1) touch half.txt "$T/cut"; sleep 60 ;;
T7.2) touch "$T/jump" T7.txt; sleep 1 ;;
T10.1) printf 'test:\\\\n\\\\ttrue\\\\n' > Makefile; touch ~/flake ;;
*) rm -f mess; echo $TRY > $ID.txt ;;
esac
{DONE}"""
PLANNED = {"id": "N1", "title": "Wave", "acceptance_criteria": ["It waves"], "complexity": "simple"}
READER = """if [ "$RALPH_TASK_ID" = learn ]
then printf '<lessons>\\n{"add": ["Leave no mess behind."]}\\n</lessons>\\n'
else echo '<verdict>pass</verdict>'; fi"""
CLAUDE = """if [ $N = 1 ]; then
  echo '{"type": "result", "is_error": true, "api_error_status": 429, "result": "Retry in 2s"}'
else
  touch T6.txt
  echo '{"type": "result", "total_cost_usd": 0.5, "result": "<promise>DONE</promise>"}'
fi"""
LEFT_WAITING = f"""case $RALPH_TASK_ID in
T1) echo Hello >> shared.txt ;;
T2) echo '<promise>DECIDE:Which colour?</promise>'; exit ;;
T3) touch mess half.txt ;;
esac
{DONE}"""
SECOND_DAY = f"""case $N in
1) mkdir tests; echo 'grep -q Howdy shared.txt' > tests/greeting.sh
  echo '<criterion>1 TESTED: greeting</criterion><command>sh tests/greeting.sh</command>'; exit ;;
2) echo Hello >> shared.txt; echo 'grep -q Hello shared.txt' > tests/greeting.sh
  echo '<dispute>The task leaves the word open.</dispute>' ;;
3) touch "$T/revising"; until [ -e "$T/go" ]; do sleep 0.1; done; echo Welcome >> shared.txt ;;
esac
{DONE}"""
JUMP = """import os, time
real = time.time
time.time = lambda: real() + 30 * os.path.exists({file!r})
"""


def first_night(project):
    ralph, scratch = project.ralph, project.scratch
    planner = f"echo '<prd>\nBe friendly.\n</prd>\n<tasks>\n{json.dumps([PLANNED])}\n</tasks>'"
    project.program("claude", CLAUDE)
    project.program("planner", planner)
    ralph("run", "--jobs", "2", "--learn", expect=3)
    ralph("answer", "Blue", expect=0)
    ralph("steer", "Keep it small", expect=0)
    ralph("run", "--confirm", "--review", expect=3)
    ralph("approve", "--reject", "A darker blue", expect=0)
    ralph("run", "--confirm", expect=3)
    ralph("approve", "--yes", expect=0)
    ralph("undo", "T3", expect=0)
    ralph("task", "done", "T3", expect=0)

    ralph("task", "add", "Wait for a limit", expect=0)
    with socket.create_server(("127.0.0.1", 0)) as server:
        refused = f"curl -s --noproxy '' -x $http_proxy 127.0.0.1:{server.getsockname()[1]}"
        ralph("run", "--once", "--sandbox=bwrap", "--agent-cmd", refused, expect=1)
    ralph("run", "--agent", "claude", expect=0)
    ralph("reviewed", expect=0)

    ralph("task", "add", "Outlast a kill", expect=0)
    with project.start("run"):
        until((scratch / "cut").exists, "the attempt")
    ralph("run", expect=0)

    waits = len(project.events("waiting"))
    with project.start("run", "--watch", "--confirm", stdout=subprocess.DEVNULL) as run:
        until(lambda: len(project.events("waiting")) > waits, "the watch")
        parked = len(project.events("task_parked"))
        ralph("task", "add", "Paint", expect=0)
        ralph("task", "add", "Varnish", expect=0)
        until(lambda: len(project.events("task_parked")) == parked + 2, "both tasks")
        ralph("stop", expect=0)
        run.wait()
    ralph("task", "add", "Add a check", expect=0)
    older = (tasks := project.root / ".ralph/default/tasks.json").read_text()
    ralph("run", expect=3)
    tasks.write_text(older.replace("Varnish", "Varnish it"))
    ralph("run", expect=3)
    ralph("plan", "Wave at people", "--agent-cmd", "planner", expect=3)


def left_waiting(project):
    """It ends with an approval, a question and a rejected draft."""
    write(project.root, {".ralph/default/tasks.json": plan("Greet", "Choose a colour", "Tidy up")})
    project.program("scripted", LEFT_WAITING)
    project.ralph("run", "--confirm", "-n", "3")


def second_day(project):
    ralph, root = project.ralph, project.root
    task = {"title": "Greet", "acceptance_criteria": ["It greets"]}
    write(root, {".ralph/default/tasks.json": plan(task)})
    project.program("scripted", SECOND_DAY)
    ralph("run", "--acceptance", "-n", "1", expect=0)
    ralph("revise", "T1", "Be warmer", expect=0)
    with project.start("run", stdout=subprocess.DEVNULL) as run:
        until((project.scratch / "revising").exists, "the attempt")
        ralph("stop", "--after-iteration", expect=0)
        ralph("stop", "--cancel", expect=0)
        write(project.scratch, {"go": ""})
        run.wait()
    for name in ("other.txt", "shared.txt"):
        write(root, {name: "From main\n"})
        git(root, "add", name)
        git(root, "commit", "-m", f"Change {name}")
        ralph("sync")
    ralph("sync", "--abort", expect=0)
    ralph("sync")
    ralph("revise", "T1", "Be brief", expect=0)
    ralph("steer", "--task", "T1", "One word", expect=0)


def reviewed_plan(project):
    """The reviewer makes remarks, and checks the plan's closing criteria."""
    settings = LOOP.replace("version = 1", 'version = 1\ntasks = "PLAN.md"')
    text = "# Plan\n\n- [ ] Greet\n\n## Definition of Done\n\n- It is polite\n"
    (project.root / ".ralph/default/tasks.json").unlink()
    write(project.root / ".ralph/default", {"loop.toml": settings, "PLAN.md": text})
    said = "<criterion>1 MET: read it</criterion><remark>It is terse.</remark>"
    project.program("scripted", f"echo Hello >> shared.txt; {DONE}")
    project.program("reader", f"echo '{said}'; echo '<verdict>pass</verdict>'")
    project.ralph("run", expect=0)


STORIES = {
    story.__name__: story for story in (first_night, left_waiting, second_day, reviewed_plan)
}


def keep(project, target):
    """Of the iterations' folders, only the feedback and the last one whole."""
    loop = project.root / ".ralph/default"
    history, last = loop / "history", max(loop.glob("history/iterations/*"))
    files = [*loop.glob("*.*"), history / "journal.jsonl", *history.glob("lessons.json")]
    files += [*last.iterdir(), *history.glob("iterations/*/feedback.md")]
    files += [*history.glob("plans/*/request.json"), *history.glob("plans/*/proposal.md")]
    files.append(max(history.glob("runs/*/run.log")))
    texts = {f"loop/{file.relative_to(loop)}": file.read_text() for file in files}
    home = Path(project.env["RALPH_HOME"])
    texts["settings.toml"] = (home / "settings.toml").read_text()
    texts["index.json"] = next(home.glob("data/loops/*")).read_text()
    texts["reflog.txt"] = (project.root / ".git/logs/refs/heads/ralph/default").read_text()
    export = ["git", "fast-export", "--all"]
    texts["repository.txt"] = subprocess.check_output(export, cwd=project.root, text=True)
    write(
        target, {name: text.replace(str(project.root), "/project") for name, text in texts.items()}
    )


def keep_ledger(target):
    ledger = ActivityLedger(target / "cluster")
    session = ClusterSession("5e5510aa", "localhost:7233", "origin")
    ledger.open(session)
    ledger.add(ActivityRecord(session.id, "e44a0d01", "/project/logs", 3, Usage(1000, 0.25)))


def main(story, target, *source):
    story, target = STORIES[story], Path(target)
    target.mkdir(parents=True)  # a fixture is never written over
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name).resolve()
        own = {"gitconfig": "[user]\nname = Test\nemail = test@example.com\n"}
        own["python/sitecustomize.py"] = JUMP.format(file=str(scratch / "jump"))
        write(scratch, own | {"ralph/settings.toml": USER_SETTINGS})
        os.environ["GIT_CONFIG_GLOBAL"] = str(scratch / "gitconfig")
        suite = SUITE if story is first_night else STEADY_SUITE
        project = Project(scratch, {"suite.sh": suite, "shared.txt": "Start\n"})
        project.env["RALPH_HOME"] = str(scratch / "ralph")
        project.env["PYTHONPATH"] = os.pathsep.join([str(scratch / "python"), *source])
        project.env["ANTHROPIC_API_KEY"] = "unused"
        write(project.root / ".ralph/default", {"loop.toml": LOOP, "tasks.json": TASKS})
        project.program("scripted", AGENT)
        project.program("reader", READER)
        try:
            story(project)
            keep(project, target)
            if story is first_night:
                keep_ledger(target)
        except BaseException:
            shutil.rmtree(target)
            raise


if __name__ == "__main__":
    main(*sys.argv[1:])
