"""`ralph report` after real runs."""

import os
import signal

from support.loops import DONE, PYTEST, Project, plan
from support.parts import git, until

TESTS = """import shop

def test_total():
    assert shop.total([1, 2]) == 3

def test_name():
    assert shop.NAME
"""
SETTINGS = f"""
tasks = "tasks.json"

[[gates]]
name = "tests"
run = "{PYTEST}"

[[gates]]
name = "todos"
run = "grep -c TODO shop.py"
metric = '(\\d+)'
at_most = 0
artifacts = ["shop.py"]
"""


def usage(dollars, model="small"):
    report = f'{{"cost_usd": {dollars}, "tokens": 1000, "model": "{model}"}}'
    return f"echo '{report}' > $RALPH_USAGE_FILE"


def test_the_morning_after_a_rejection_a_landing_and_a_question(tmp_path):
    files = {
        "shop.py": "NAME = 'shop'\n# TODO\n",
        "test_shop.py": TESTS,
        "tasks.json": plan("Add up the cart", "Take payments"),
        ".ralph/default/loop.toml": SETTINGS,
    }
    project = Project(tmp_path, files)
    agent = f"""case $N in
    1) {usage(0.25)}; echo 'total = sum' > shop.py; echo 'All tests pass!'; {DONE};;
    2) {usage(1.5, "large")}; echo 'NAME = 1' >> shop.py; {DONE}
       sed -i 's/"tasks": \\[/&{{"id": "X", "title": "Write the manual"}},/' tasks.json;;
    *) echo '<promise>DECIDE:Cards, or ask @finance in #12?</promise>';;
    esac"""
    project.run(agent, verify=None, expect=3)

    report = project.json("report")
    first, second, added = report["tasks"]
    tip = git(project.root, "rev-parse", "ralph/default")
    assert [one["result"] for one in report["iterations"]] == ["rejected", "landed", "dry"]
    assert (first["status"], first["attempts"], first["cost"]["cost_usd"]) == ("done", 2, 1.75)
    assert [one["commit"] for one in first["landed"]] == [tip]
    assert (second["cost"]["cost_usd"], added["added_by_agent"]) == (None, True)
    assert {(one["kind"], one["gate"]): one["points"] for one in report["series"]} == {
        ("passed", "tests"): [[0, 1], [2, 2]],
        ("metric", "todos"): [[0, 1], [2, 0]],
        ("cost_usd", None): [[0, 0], [1, 0.25], [2, 1.75], [3, 1.75]],
    }

    shown = project.ralph("report", expect=0).stdout
    wanted = [
        "Waiting. T2 asks: Cards",
        "at least $1.75",
        "ralph answer --task T2",
        "tested: what was red turned green",
        tip[:7],
        "turned green: test_shop.py::test_total",
        "1 attempt, cost unknown",
        "custom:large",
        "The agent added 1 task",
        "1 → 2",
        "iterations/0002/gate-todos/shop.py",
        "“All tests pass!” (unchecked)",
        "ralph logs default -i 1",
    ]
    places = [shown.index(words) for words in wanted]
    assert places == sorted(places)

    history = project.root / ".ralph/default/history"
    markdown = project.ralph("report", "--markdown", expect=0).stdout
    assert markdown == (history / "report.md").read_text()
    assert "ask `@finance` in `#12?`" in markdown
    assert ("--agent-cmd" in shown, "--agent-cmd" in markdown) == (True, False)
    project.ralph("report", "--html", "night.html", expect=0)
    assert (project.root / "night.html").read_text() == (history / "report.html").read_text()


def test_a_run_that_is_under_way_then_killed_then_continued(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    agent = f"case $N in 1) {usage(2)}; sleep 60;; *) {usage(1)}; touch one; {DONE};; esac"
    with project.start(*project.run_args(agent, "--tasks", "tasks.json")) as runner:
        try:
            until(lambda: project.events("spent"), "the agent's spend")
            running = project.json("report")
        finally:
            os.kill(runner.pid, signal.SIGKILL)
    assert (running["status"], running["iterations"][0]["result"]) == ("running", "running")
    shown = project.ralph("report", expect=0).stdout
    assert "Died. The last run died" in shown
    assert "at least $2.00" in shown

    project.run(agent, expect=0)
    shown = project.ralph("report", expect=0).stdout
    assert "2 attempts, at least $3.00" in shown
    assert "ralph merge" in shown


def test_a_loop_that_never_ran(tmp_path):
    files = {"tasks.json": plan("One"), ".ralph/night/loop.toml": 'tasks = "tasks.json"'}
    project = Project(tmp_path, files)
    shown = project.ralph("report", expect=0).stdout
    assert "Not run yet." in shown
    assert "ralph run" in shown
    page = project.root / ".ralph/night/history/report.html"
    assert project.ralph("report", "--html", "night", expect=0).stdout == f"{page}\n"
    assert project.ralph("report", "--html", "-", expect=0).stdout == page.read_text()
    assert git(project.root, "status", "--porcelain") == ""

    assert "only one of" in project.ralph("report", "--json", "--html", expect=64).stdout
    assert "--html no/a.html" in project.ralph("report", "--html", "no/a.html", expect=64).stdout
