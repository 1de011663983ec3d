"""`ralph init`, and the loops that it makes run to their end."""

import tomllib

import pytest

from support.loops import DONE, Project, plan
from support.parts import git, need, write

HELLO = """echo "echo \\"Hi, I'm a loop\\"" >"""
CALC = (
    "def half(n: int) -> int:\n    return n // 2\n\n\ndef twice(n: int) -> int:\n    return n * 2\n"
)
TEST = "import calc\n\n\ndef test_{0}() -> None:\n    assert calc.{0}(0) == 0\n"
PYTHON = {
    "calc.py": CALC,
    "test_calc.py": TEST.replace("{0}", "half"),
    ".gitignore": "__pycache__/\n.*_cache/\n.coverage\n",
}


def settings(project, name="default"):
    return tomllib.loads((project.root / ".ralph" / name / "loop.toml").read_text())


@pytest.mark.parametrize(
    ("files", "script"),
    [({}, "hello-loop.sh"), (PYTHON | {"hello-loop.sh": ""}, "hello-loop-2.sh")],
)
def test_the_example_can_be_completed_with_or_without_a_gate(tmp_path, files, script):
    project = Project(tmp_path, files)
    assert 'ralph plan "YOUR IDEA"' in project.ralph("init", expect=0).stdout
    assert "default" in project.ralph("list", cwd=project.home, expect=0).stdout
    write(project.root, {".ralph/default/PROMPT.md": "Be brief.\n"})
    project.run(f"{HELLO} {script}", verify=None, expect=0)
    assert "Be brief." in project.prompt(1)
    assert project.results() == ["landed"]


def test_flags_are_saved_and_the_detected_set_up_is_only_a_comment(tmp_path):
    package = '{"scripts": {"test": "node --test"}, "dependencies": {"left-pad": "1"}}'
    project = Project(tmp_path, {"package.json": package, "package-lock.json": "{}"})
    command = "run \"it\" \\ 'now'\nagain"
    project.ralph("init", "night", "--agent-cmd", command, "-n", "7", "--max-time", "2h", expect=0)
    assert settings(project, "night") == {
        "version": 1,
        "tasks": "tasks.json",
        "agent_cmd": command,
        "limits": {"iterations": 7, "time": "2h"},
        "gates": [{"name": "tests", "run": "npm test"}],
    }
    assert '\n# setup = "npm ci' in (project.root / ".ralph/night/loop.toml").read_text()


def test_the_one_plan_is_taken_once_and_nothing_is_overwritten(tmp_path):
    files = {
        "plans/tasks.json": plan("A"),
        "plans/PROMPT.md": "Theirs",
        ".ralph/b/PROMPT.md": "Mine",
    }
    project = Project(tmp_path, files)
    assert project.json("init")["files"] == [".ralph/default/loop.toml"]
    assert settings(project)["tasks"] == "plans/tasks.json"
    assert "exists already" in project.ralph("init", expect=64).stdout
    assert "ralph run b " in project.ralph("init", "b", expect=0).stdout
    assert settings(project, "b")["tasks"] == "tasks.json"
    assert git(project.root, "diff") == ""


@pytest.mark.parametrize(
    ("args", "files", "said"),
    [
        ([], {"tasks.json": plan("A"), "fix_plan.md": "- [ ] B"}, "several plans"),
        ([], {"prd.json": '{"userStories": ['}, "not valid JSON"),
        (["--agent", "clod"], {}, "clod"),
        (["--recipe", "coverage"], {}, "No way to measure coverage"),
        (["--recipe", "migration"], {}, "--verify"),
    ],
)
def test_a_fault_writes_nothing(tmp_path, args, files, said):
    project = Project(tmp_path, files)
    assert said in project.ralph("init", *args, expect=64).stdout
    assert not (project.root / ".ralph").exists()


def test_the_tickets_recipe(tmp_path):
    project = Project(tmp_path, PYTHON)
    project.ralph("init", "--recipe", "tickets", expect=0)
    project.ralph("task", "add", "Test doubling", expect=0)
    write(project.scratch, {"new.py": TEST.format("twice")})
    project.run(f'cp "$T/new.py" test_new.py; {DONE}', verify=None, expect=0)
    assert "test-first" in project.prompt(1)
    tickets = sorted((project.root / ".ralph/default/tickets").iterdir())
    assert [file.name for file in tickets] == ["001-test-doubling.md"]
    assert all("status: done" in file.read_text() for file in tickets)


def test_the_coverage_recipe(tmp_path):
    need("coverage")
    third = "\n\ndef third(n):\n    return n // 3\n"
    project = Project(tmp_path, PYTHON | {"calc.py": CALC + third})
    project.ralph("init", "--recipe", "coverage", "--target", "100", expect=0)
    write(project.scratch, {"1.py": TEST.format("twice"), "2.py": TEST.format("third")})
    project.run(f'cp "$T/$N.py" test_$N.py; [ $N = 1 ] || {DONE}', verify=None, expect=0)
    measured = [end["gates"][-1]["metric"] for end in project.events("iteration_ended")]
    assert measured == [83.33, 100]


def test_the_migration_recipe(tmp_path):
    need("mypy")
    files = {"mypy.ini": "[mypy]\n", "a.py": "a: str = 1\n", "b.py": "b: str = 2\n"}
    project = Project(tmp_path, files | {".gitignore": ".mypy_cache/\n"})
    assert list(project.json("init", "--recipe", "migration")["gates"]) == ["errors"]
    script = f"if [ $N = 1 ]; then echo 'a = 1' > a.py; else echo 'b = 2' > b.py; {DONE}; fi"
    project.run(script, verify=None, expect=0)
    assert [end["gates"][0]["metric"] for end in project.events("iteration_ended")] == [1, 0]


def test_prettier_is_kept_off_the_loops_files_in_the_agents_workspace_too(tmp_path):
    project = Project(tmp_path, {"package.json": '{"devDependencies": {"prettier": "*"}}'})
    project.ralph("init", "--setup", "", expect=0)
    script = f'cp .ralph/default/.prettierrc "$T"; {HELLO} hello-loop.sh'
    project.run(script, verify=None, expect=0)
    assert "requirePragma: true" in (project.scratch / ".prettierrc").read_text()
    assert "ralph run second" in project.ralph("init", "second", expect=0).stdout
