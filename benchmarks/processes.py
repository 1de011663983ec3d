"""The git processes of a run whose one change adds 200 files: tests, or ordinary ones."""

import time

from scaffolding import Figure, git, plan, scratch_project

AGENT = r"""for n in $(seq 200); do
  printf 'def %s():\n    assert %s\n' "{name}_$n" "$n" > "{name}_$n.py"
done; echo '<promise>DONE</promise>'"""


def git_processes(name):
    with scratch_project() as project:
        (project.root / "tasks.json").write_text(plan("Add 200 files"))
        (project.root / "test_old.py").write_text("def test_old():\n    assert 1\n")
        git(project.root, "add", "-A")
        git(project.root, "commit", "-m", "A test")
        time.sleep(1)  # git reads every file that is as new as its index
        trace = project.root.parent / "trace"
        project.env["GIT_TRACE"] = str(trace)
        agent, gate = AGENT.format(name=name), "python -m pytest -q -p no:cacheprovider"
        project.ralph("run", "--agent-cmd", agent, "--verify", gate, "--sandbox", "none", expect=0)
        return trace.read_text().count("trace: built-in: git ")


def figures():
    tests, ordinary = git_processes("test"), git_processes("part")
    what = "Git processes for 200 new test files, beside 200 ordinary ones"
    yield Figure(what, tests / ordinary, "times", 1, detail=f"{tests} to {ordinary}")
