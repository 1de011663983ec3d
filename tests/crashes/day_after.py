"""Cases in which `sync`, `revise` or the run that follows them is killed."""

import json
import signal
from functools import partial

from crashes.invariants import checkout_is_untouched, no_process_left, no_traceback, require
from crashes.job import BRANCH, Job
from crashes.steps import Strike
from support.parts import git, write

# It resolves the conflict in the task `sync`, and makes the change only if its prompt asks for it.
AGENT = """
prompt=$(cat)
case $RALPH_TASK_ID:$prompt in
sync:*) echo 'right, from both' > work/T1; echo '<promise>DONE</promise>'; exit;;
*Shout*) echo "LOUD $RALPH_ITERATION" >> loud; echo '<promise>DONE</promise>'; exit;;
esac
"""
REVISE = ("revise", "T1", "Shout.")
# What main gets, the commands of the second day, and which of them is killed.
_DAYS = {
    "a clean sync": ("theirs", [("sync",)], 0),
    "a conflicting sync": ("work/T1", [("sync",)], 0),
    "a run with --sync": ("work/T1", [("run", "--sync")], 0),
    "revise": ("theirs", [("sync",), REVISE], 1),
    "the run that revises": ("theirs", [("sync",), REVISE, ("run",)], 2),
}


def day_after(survey):
    cases = {}
    for day in _DAYS:
        for step in survey(partial(_undisturbed, day)):
            for strike in (Strike(step), Strike(step, after=True)):
                cases[f"{day}, {strike}"] = partial(_killed, day, strike)
    return cases


def _begin(day, folder):
    """Live through the first day and a commit on main, up to the command that is killed."""
    theirs, commands, killed = _DAYS[day]
    job = Job(folder, tasks=1, extra=AGENT)
    require(job.run().code == 0, "the first day completes")
    write(job.root, {theirs: "main's\n"})
    git(job.root, "add", theirs)
    git(job.root, "commit", "-qm", "A colleague's", theirs)
    job.start = git(job.root, "rev-parse", "HEAD")
    commands = [(*job.args, *args[1:]) if args[0] == "run" else args for args in commands]
    for args in commands[:killed]:
        require(job.ralph(*args).code == 0, f"{args[0]} works")
    return job, commands[killed]


def _undisturbed(day, folder):
    job, command = _begin(day, folder)
    require(job.struck_in(command).code == 0, "an undisturbed command works")
    return list(job.steps)


def _killed(day, strike, folder):
    job, command = _begin(day, folder)
    require(job.struck_in(command, strike).code == -signal.SIGKILL, "the kill was made", strike)
    no_process_left()
    _branch_is_sound(job)
    if not (command == REVISE and job.events("revision_asked")):
        require(job.ralph(*command).code == 0, "the command works again")
    require(job.run().code == 0, "the restart completes")

    no_process_left()
    no_traceback(job)
    checkout_is_untouched(job)
    _branch_is_sound(job)
    merges = git(job.root, "rev-list", "--merges", "--parents", BRANCH).split()
    require(merges[2:] == [job.start], "main is merged once", merges)
    changes = git(job.root, "log", "--format=%h", BRANCH, "--", "loud").split()
    require(len(changes) == (REVISE in _DAYS[day][1]), "a revision lands once", changes)
    tasks = json.loads((job.root / "tasks.json").read_text())["tasks"]
    require(tasks[0]["status"] == "done", "no task lost", tasks)
    return 1


def _branch_is_sound(job):
    work = git(job.root, "show", f"{BRANCH}:work/T1")
    require(work.startswith("right") and "\n" not in work, "no half-made merge", work)
