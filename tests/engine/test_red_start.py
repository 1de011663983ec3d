"""Projects that are red before any work: whose failures they are, and who is told."""

import pytest

from support.loops import DONE, PYTEST, Project, plan
from support.parts import commit, git, need, write
from support.terminal import in_terminal

LINT = "ruff check --no-cache --select F ."
OLD = {"m.py": "import os\n\n\ndef f():\n    return 1\n"}


@pytest.fixture
def project(tmp_path):
    need("ruff")
    return Project(tmp_path, {"tasks.json": plan({"title": "One", "max_attempts": 1}), **OLD})


@pytest.mark.parametrize("flags", [[], ["--known-failures"]])
@pytest.mark.parametrize(
    ("work", "result"),
    [
        ("echo Hello > README.md", "landed"),
        ("{ echo '# A remark'; cat m.py; } > x; mv x m.py", "landed"),
        ("git mv m.py n.py", "landed"),
        ("echo 'import os' > n.py; tail -n +4 m.py > x; mv x m.py", "landed"),
        ("echo 'import os' > n.py", "rejected"),
        ("echo 'import sys' > m.py", "rejected"),
        ("echo 'def (' >> m.py", "rejected"),
    ],
)
def test_an_old_finding_blocks_no_work_and_hides_no_new_one(project, flags, work, result):
    project.run(
        f"{work}; {DONE}",
        "-n",
        "1",
        *flags,
        verify=LINT,
        expect=int(result != "landed" or not flags),
    )
    assert project.results() == [result]


def test_fewer_findings_are_progress_unless_they_were_only_silenced(project):
    write(
        project.root,
        {
            "tasks.json": plan({"title": "Done", "status": "done"}),
            "m.py": "import os\nimport re\nimport sys\n",
        },
    )
    git(project.root, "commit", "-qam", "More")
    steps = "1) touch junk;; 2) rm junk; sed -i.bak 1d m.py; rm m.py.bak;; "
    steps += "3) echo 'import re  # noqa\nimport sys' > m.py;;"
    project.run(f"case $N in {steps} esac", verify=LINT, expect=3)
    assert project.results() == ["rejected", "landed", "held"]
    assert "1 finding fixed" in git(project.root, "log", "-1", "ralph/default")


def test_merge_refuses_new_findings_behind_an_old_one(project):
    project.run(f"touch a; {DONE}", "--known-failures", verify=LINT, expect=0)
    git(project.root, "switch", "-q", "ralph/default")
    write(project.root, {"n.py": "import re\n"})
    git(project.root, "add", "n.py")
    git(project.root, "commit", "-qm", "Mine")
    git(project.root, "switch", "-q", "-")
    assert "1 new finding: n.py:1" in project.ralph("merge", expect=5).stdout


@pytest.mark.parametrize(
    ("answer", "code", "told"), [("n", 0, "set aside"), ("y", 1, "It was red before this task")]
)
def test_a_run_in_a_terminal_asks_once_whose_the_old_failures_are(project, answer, code, told):
    args = project.run_args(f"touch a; {DONE}", "-n", "1", verify=LINT)
    status, shown = in_terminal(project, args, "part of the job?", answer)
    assert (status, "has 1 finding before any work" in shown) == (code, True)
    assert told in project.prompt(1)
    saved = (project.root / ".ralph/default/loop.toml").read_text()
    assert f"known_failures = {'true' if answer == 'n' else 'false'}" in saved
    assert "part of the job?" not in in_terminal(project, args, "Loop default", "")[1]


def test_init_saves_the_answer_and_the_planner_and_the_reviewer_are_told(project):
    write(project.env["RALPH_HOME"], {"settings.toml": "sandbox = 'none'\n"})
    assert in_terminal(project, ["init", "--verify", LINT], "part of the job?", "n")[0] == 0
    project.program("reviewer", "echo '<verdict>PASS</verdict>'")
    project.run(f"touch a; {DONE}", "--review", "--reviewer-cmd", "reviewer", verify=None, expect=0)
    assert "old failures that are set aside" in project.prompt(1, "reviewer")
    project.ralph("plan", "More", "--agent-cmd", "reviewer")
    assert "are set aside, and are no part of this" in project.prompt(2, "reviewer")


@pytest.mark.parametrize(
    ("work", "results"),
    [("true", ["landed"]), ("echo 'import re' > n.py", ["rejected"]), ("rm built", ["rejected"])],
)
def test_a_known_failure_in_one_step_hides_no_later_step(project, work, results):
    commit(
        project.root,
        {"test_it.py": "def test_old(): assert 0\ndef test_fine(): pass\n", "built": ""},
    )
    chain = f"{PYTEST} && {LINT} && test -e built"
    project.run(
        f"touch a; {work}; {DONE}", "--known-failures", verify=chain, expect=int(work != "true")
    )
    assert project.results() == results
