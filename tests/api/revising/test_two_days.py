"""One repository through two days, by the command line alone."""

from support.finished import commit_only
from support.loops import DONE, PYTEST, Project, plan
from support.parts import git

FILES = {
    ".gitignore": "__pycache__\n",
    "tasks.json": plan({"title": "Add total", "check": "grep -q total cart.py"}, "Add a greeting"),
    "cart.py": "RATE = 1\n",
    "test_rate.py": "import cart\n\n\ndef test_rate():\n    assert cart.RATE == 1\n",
}
AGENT = rf"""
case "$RALPH_TASK_ID $N" in
"T1 1") printf 'def total(prices):\n    return sum(prices) * RATE\n' >> cart.py
   echo 'import cart' > test_total.py
   printf 'def test_total():\n    assert cart.total([1]) == cart.RATE\n' >> test_total.py;;
"T2 2") echo 'HELLO = "hi" ' > greet.py;;
"sync 3") grep -q '^<<<<<<<' cart.py || exit 1
   printf 'RATE = 2\ndef total(prices):\n    return sum(prices) * RATE\n' > cart.py;;
"T1 4") printf 'RATE = 2\ndef total(prices):\n    return round(sum(prices) * RATE)\n' > cart.py
   printf 'def test_rounds():\n    assert cart.total([0.6]) == 1\n' >> test_total.py;;
"T2 5") echo 'HELLO = "hello"' > greet.py;;
esac
{DONE}
"""
LOG = "2026-01-02T03:04:05.1Z greet.py:1: trailing space\n2026-01-02T03:04:05.2Z ##[error]Exit 1\n"


def test_two_days(tmp_path, host):
    project = Project(tmp_path, FILES)
    github = host(project)
    project.run(AGENT, verify=PYTEST, expect=0)
    project.ralph("pr", expect=0)

    threads = github.thread("cart.py", 3, "Round it."), github.thread("greet.py", 1, "Say hello.")
    github.check("lint", log=LOG + "2026-01-02T03:04:06.0Z Post job cleanup.\n")
    new_test = FILES["test_rate.py"].replace("1", "2")
    commit_only(project.root, {"cart.py": "RATE = 2\n", "test_rate.py": new_test})
    for command in ("status", "doctor"):
        said = " ".join(project.ralph(command).stdout.split())
        assert "1 commit behind main, and conflicts with it in cart.py" in said
        assert "ralph sync" in said
    assert "ralph sync" in project.ralph("merge", expect=5).stdout

    assert project.ralph("revise", "--from-pr", expect=0).stdout.count("is asked for") == 3
    assert "Nothing new" in project.ralph("revise", "--from-pr", expect=0).stdout
    assert not any(request.headers["Authorization"] for request in github.storage.requests)
    assert "conflicts in cart.py" in project.ralph("sync", expect=0).stdout
    project.run(AGENT, verify=PYTEST, expect=0)
    assert project.results() == ["landed"] * 5
    assert "Round it." in project.prompt(4)
    assert "Say hello." not in project.prompt(4)
    assert "Say hello." in project.prompt(5)
    assert "trailing space" in project.prompt(5)
    assert "cleanup" not in project.prompt(5)
    assert [task["proof_level"] for task in project.json("status")["tasks"]] == [
        "tested",
        "claimed",
    ]

    assert "Answered 2 review comments" in project.ralph("pr", expect=0).stdout
    commits = git(github.remote, "rev-parse", "ralph/default~", "ralph/default").split()
    assert list(map(github.answers, threads)) == [[f"Done in {commit}."] for commit in commits]
    merged = project.ralph("merge", expect=0).stdout
    assert "fast-forward" in merged
    assert "agent's word: T2" in merged
    assert "round(" in (project.root / "cart.py").read_text()
    assert (project.root / "test_rate.py").read_text() == new_test
    assert not git(project.root, "status", "--porcelain", "--untracked-files=no")
