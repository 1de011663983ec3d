"""Cases in which a run with --acceptance is killed: as tests are written, tried and disputed."""

import json
from collections import Counter
from functools import partial

from crashes.invariants import after_a_restart, require
from crashes.job import BRANCH, SPEND, Job
from crashes.kills import kill
from crashes.steps import Strike
from support.parts import git

TEST, SOUND = "tests/work.sh", "grep -q right work/T1"
# By the ruling: the test as it is written, what the first attempt makes of it, and the verdict.
_DISPUTES = {
    "upheld": ("grep -q rite work/T1", SOUND, "PASS"),
    "denied": (SOUND, "true", "FAIL"),
}
AGENT = """
if [ $RALPH_ROLE = acceptance ]; then
  {spend}
  mkdir -p tests; echo '{written}' > {test}
  echo '<command>sh {test}</command>'; exit
fi
if ! grep -q 'They stand' && ! grep -qx '{edited}' {test} || [ ! -e work ]; then
  echo '{edited}' > {test}; echo '<dispute>It is wrong.</dispute>'
fi
"""


def acceptance(survey):
    """A kill on either side of each move of a ref, and of each write to the journal."""
    cases = {}
    for ruling in _DISPUTES:
        for name, step in survey(partial(_undisturbed, ruling)).items():
            for side, after in (("before", False), ("after", True)):
                cases[f"{ruling}, {side} {name}"] = partial(_killed, ruling, Strike(step, after))
    return cases


def _job(ruling, folder):
    written, edited, verdict = _DISPUTES[ruling]
    agent = AGENT.format(spend=SPEND, test=TEST, written=written, edited=edited)
    job = Job(folder, tasks=1, extra=agent)
    reviewer = f"echo '<remark>Read.</remark>They stand'; echo '<verdict>{verdict}</verdict>'"
    job.args += ["--acceptance", "--reviewer-cmd", reviewer]
    return job


def _undisturbed(ruling, folder):
    """The steps by name. A write to the journal is named for its first event."""
    job = _job(ruling, folder)
    require(job.run().code == 0, "an undisturbed run completes")
    _ends_soundly(job, ruling)
    journal, counts, steps = job.journal.read_bytes(), Counter(), {}
    for step, size in job.steps.items():
        if step.kind == "journal":
            kind = json.loads(journal[size:].partition(b"\n")[0])["type"]
            counts[kind] += 1
            steps[f"{kind} {counts[kind]}"] = step
        elif step.kind == "git update-ref":
            steps[str(step)] = step
    return steps


def _killed(ruling, strike, folder):
    job = _job(ruling, folder)
    kill(job, strike)
    written = any(tests["stage"] == "written" for tests in job.events("acceptance_tests"))
    calls = _calls_for_tests(job)
    after_a_restart(job)
    _ends_soundly(job, ruling)
    require(_calls_for_tests(job) == calls + (not written), "written tests aren't paid for twice")
    return 1


def _calls_for_tests(job):
    return sum(call["role"] == "acceptance" for call in job.events("agent_started"))


def _ends_soundly(job, ruling):
    landed = git(job.root, "show", f"{BRANCH}:{TEST}")
    require(landed == SOUND, "the tests land as they were ruled to be", landed)
    commits = [git(job.root, "log", "--format=%h", BRANCH, "--", path) for path in (TEST, "work")]
    require(commits[0] == commits[1], "the tests land with the work", commits)
    rulings = {dispute["ruling"] for dispute in job.events("disputed")} - {None}
    require(rulings == {ruling}, "the dispute is decided", rulings)
