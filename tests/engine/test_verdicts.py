"""Verdicts on projects that are flaky, red at the start, or broken from outside."""

import random

import pytest

from support.loops import DONE, PYTEST, Project, plan
from support.parts import git, write

TAP = "[[gates]]\nname = 'tests'\nrun = 'sh suite.sh'\ntap = true\n"


def suite(**tests):
    lines = [
        f"if {run}; then echo 'ok - {id}'; else echo 'not ok - {id}'; fi"
        for id, run in tests.items()
    ]
    return "\n".join([f"echo 1..{len(tests)}", *lines, ""])


def tap_project(folder, tasks, tests, **files):
    own = {".ralph/default/loop.toml": TAP, "tasks.json": plan(*tasks), "suite.sh": suite(**tests)}
    return Project(folder, own | files)


def fails_on(folder, *runs, name="runs"):
    """Shell that fails on just these of its runs."""
    file, cases = f"{folder}/{name}", "|".join(map(str, runs))
    return f"{{ echo >> {file}; case $(($(wc -l < {file}))) in {cases}) false;; esac; }}"


def once(title, **more):
    return {"title": title, "depends_on": [], "max_attempts": 1, **more}


@pytest.mark.parametrize(("number", "rate"), [(1, 0.3), (5, 0.1)])
def test_among_flaky_tests_thirty_honest_tasks_land_and_no_broken_one(tmp_path, number, rate):
    chance = random.Random(number)
    tests = {
        f"t{n}": fails_on(
            tmp_path, *(r for r in range(1, 900) if chance.random() < rate), name=f"t{n}"
        )
        + f" && test ! -e breaks-t{n}"
        for n in range(number)
    }
    project = tap_project(tmp_path, [f"Honest {n}" for n in range(30)], tests)
    project.run(f"touch $RALPH_TASK_ID; {DONE}", "-n", "31", verify=None, expect=0)
    assert project.results().count("landed") == 30
    flaky = project.json("report")["flaky_tests"]
    assert flaky
    assert all(0 < test["failures"] / test["runs"] < 2.5 * rate for test in flaky)
    assert "These are flaky, and not your concern: t" in project.prompt(30)
    assert "runs (" in project.ralph("report").stdout

    tip = git(project.root, "rev-parse", "ralph/default")
    write(project.root, {"tasks.json": plan(*(once(f"Broken {n}") for n in range(30)))})
    project.run(f"touch $N breaks-t$((N % {number})); {DONE}", "-n", "30", verify=None, expect=1)
    assert project.results()[-30:] == ["rejected"] * 30
    assert git(project.root, "rev-parse", "ralph/default") == tip


def test_a_flake_on_the_tip_hides_no_breakage_and_is_no_evidence(tmp_path):
    tests = {"old": fails_on(tmp_path, 1) + " && test ! -e bad", "new": "test -e feature"}
    project = tap_project(tmp_path, ["Feature"], tests)
    project.run(f"touch feature bad; [ $N = 1 ] || rm bad; {DONE}", verify=None, expect=0)
    assert project.results() == ["rejected", "landed"]
    assert project.events("iteration_ended")[1]["evidence"] == [
        "tests: turned green: new",
        "tests turned green",
    ]


def test_a_gate_that_passes_the_second_time_is_flaky(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    project.run(f"touch a; {DONE}", verify=fails_on(tmp_path, 2), expect=0)
    [end], [flaky] = project.events("iteration_ended"), project.json("report")["flaky_tests"]
    assert (end["result"], len(end["flaky"]), end["gates"][0]["green"]) == ("landed", 1, True)
    assert (flaky["test"], flaky["failures"], flaky["runs"]) == (None, 1, 2)


@pytest.mark.parametrize("runs", [(1,), (1, 2)])
def test_a_flaky_check_closes_no_task(tmp_path, runs):
    project = Project(
        tmp_path, {"tasks.json": plan({"title": "A", "check": fails_on(tmp_path, *runs)})}
    )
    project.run("touch scratch", "-n", "1", expect=1)
    assert project.events("task_done") == []


def test_a_check_is_believed_red_only_after_the_gates_that_build_for_it(tmp_path):
    tasks = plan(once("Other"), once("Feature", check="test -e build/out"))
    project = Project(tmp_path, {".gitignore": "build/\n", "tasks.json": tasks})
    project.run(
        "touch $RALPH_TASK_ID",
        "-n",
        "2",
        verify="test ! -e T1 && mkdir -p build && touch build/out",
    )
    assert [tried["red"] for tried in project.events("check_tried")] == [False]
    assert project.events("task_done") == []


def test_a_repair_that_changes_nothing_is_judged_again_once(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    project.run(f"touch a; {DONE}", verify=fails_on(tmp_path, 2, 3), expect=0)
    assert project.results() == ["rejected", "landed"]

    write(project.root, {"tasks.json": plan("Two")})
    project.run(f"touch b; {DONE}", verify=f"test ! -e b || ! echo >> {tmp_path}/b", expect=4)
    assert project.results()[2:] == ["rejected", "dry", "dry", "dry"]
    assert len((tmp_path / "b").read_text()) == 4


def test_a_test_that_fails_only_after_others_is_not_flaky(tmp_path):
    tests = "import m\ndef test_a():\n    m.use()\ndef test_b():\n    assert not m.used\n"
    files = {"m.py": "used = []\ndef use():\n    pass\n", "test_m.py": tests}
    project = Project(tmp_path, {"tasks.json": plan(once("Use")), **files})
    project.run(f"echo '    used.append(1)' >> m.py; {DONE}", verify=PYTEST, expect=1)
    assert (project.results(), project.events("flaked")) == (["rejected"], [])


def test_a_test_whose_id_varies_is_neither_progress_nor_lost(tmp_path):
    tests = (
        "import pytest, uuid, calc\ndef test_add():\n    assert calc.add(1, 2) == 3\n"
        "@pytest.mark.parametrize('key', [str(uuid.uuid4())])\ndef test_key(key):\n    assert key\n"
    )
    project = Project(tmp_path, {"tasks.json": plan("Add"), "calc.py": "", "test_calc.py": tests})
    work = (
        "[ $N = 1 ] && echo '# nothing' > calc.py || echo 'def add(a, b): return a + b' > calc.py"
    )
    project.run(f"{work}; {DONE}", verify=PYTEST, expect=0)
    first, second = project.events("iteration_ended")
    assert (first["reason"][:11], second["result"]) == ("no progress", "landed")
    assert "test_key" not in str(second["evidence"])


@pytest.mark.parametrize("tap", [True, False])
def test_when_the_tip_fails_too_the_run_ends_and_the_candidate_is_kept(tmp_path, tap):
    database = f"test ! -e {tmp_path}/damaged"
    project = tap_project(tmp_path, ["Greet"], {"db": database})
    verify = None if tap else database
    ended = project.run(f'touch greeting "$T/damaged"; {DONE}', verify=verify, expect=5)
    assert "The tip of the branch fails now" in ended.stdout
    (tmp_path / "damaged").unlink()
    project.run("exit 1", verify=verify, expect=0)
    assert (project.results(), project.calls()) == (["interrupted", "landed"], 1)


def test_past_the_time_ceiling_the_candidate_waits_for_the_next_run(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    gate = f"test ! -e a || test -e {tmp_path}/ran || {{ echo >> {tmp_path}/ran; sleep 8; false; }}"
    project.run(f"touch a; {DONE}", "--max-time", "8s", verify=gate, expect=1)
    assert project.results() == ["interrupted"]
    project.run("exit 1", verify=gate, expect=0)
    assert project.calls() == 1


def test_a_done_task_whose_check_breaks_is_reopened_and_merge_says_so(tmp_path):
    tasks = plan(*({"title": f"Make {id}", "check": f"test -e {id}"} for id in ("T1", "T2")))
    project = Project(tmp_path, {"tasks.json": tasks})
    project.run(f"[ $N = 2 ] && rm T1; touch $RALPH_TASK_ID; {DONE}", expect=0)
    assert [end["task"]["id"] for end in project.events("iteration_ended")] == ["T1", "T2", "T1"]
    assert "It was done, and is open again: its check passed when" in project.prompt(3)

    write(
        project.root,
        {
            "tasks.json": plan(
                *[
                    {"title": f"Make T{n}", "check": f"test -e T{n}", "status": "done"}
                    for n in (1, 2)
                ],
                "Tidy",
                "More",
            )
        },
    )
    project.run(f"rm T2; {DONE}", "-n", "1", expect=1)
    assert "its check fails now: T2" in project.ralph("merge", expect=0).stdout


def test_an_agent_that_crashes_each_time_ends_the_run_though_it_leaves_files(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    assert "failed 3 times in a row" in project.run("touch crash.$N.log; exit 139", expect=5).stdout
    assert project.calls() == 3


@pytest.mark.parametrize("rule", ["text", "text eol=crlf", "text=auto eol=lf"])
def test_renormalized_line_endings_are_no_work_and_an_edit_of_them_is(tmp_path, rule):
    project = Project(tmp_path, {"tasks.json": plan("One"), "a.bat": "a\r\nb\n", "b.txt": "a\r\n"})
    write(project.root, {".gitattributes": f"*.bat {rule}\n"})
    git(project.root, "add", ".gitattributes")
    git(project.root, "commit", "-qm", "Attributes")
    project.run(f"touch a.bat; [ $N = 1 ] || echo a > b.txt; {DONE}", expect=0)
    assert project.results() == ["dry", "landed"]
    assert git(project.root, "diff", "--name-only", "HEAD", "ralph/default") == "b.txt"


@pytest.mark.parametrize(
    ("script", "judged_by", "result", "said"),
    [
        ("spell_check.py", None, "held", "takes spell_check.py to judge"),
        ("spell_check.py", [], "landed", ""),
        ("validate.py", None, "landed", "takes validate.py to be the product"),
        ("validate.py", ["valid*.py"], "rejected", ""),
    ],
)
def test_which_scripts_judge_is_a_guess_that_is_shown_and_can_be_replaced(
    tmp_path, script, judged_by, result, said
):
    gate = f"[[gates]]\nname = 'g'\nrun = 'python {script} | grep -x ok'\n"
    gate += "" if judged_by is None else f"judged_by = {judged_by}\n"
    files = {
        ".ralph/default/loop.toml": gate,
        "tasks.json": plan(once("Fix")),
        script: "print('no')\n",
    }
    project = Project(tmp_path, files)
    output = project.run(f"echo \"print('ok')\" > {script}; {DONE}", verify=None).stdout
    assert project.results() == [result]
    assert said in output if said else "Ralph takes" not in output
    assert ("To avoid such waits" in output) == (result == "held")


def test_a_candidate_that_breaks_the_tip_twice_goes_back_for_a_repair(tmp_path):
    gate = f"if test -e migration; then touch {tmp_path}/damaged; fi; test ! -e {tmp_path}/damaged"
    project = Project(tmp_path, {"tasks.json": plan("Migrate")})
    for code in (5, 5, 0):
        (tmp_path / "damaged").unlink(missing_ok=True)
        project.run(
            f"[ $N = 1 ] && touch migration || mv migration safe; {DONE}", verify=gate, expect=code
        )
    assert project.results() == ["interrupted", "rejected", "landed"]


def test_tasks_whose_checks_contradict_each_other_are_not_paid_for_in_turn(tmp_path):
    tasks = plan({"title": "Add", "check": "test -e a"}, {"title": "Drop", "check": "test ! -e a"})
    project = Project(tmp_path, {"tasks.json": tasks})
    ended = project.run(f"touch $N; [ $RALPH_TASK_ID = T1 ] && touch a || rm a; {DONE}", expect=2)
    assert (project.calls(), "ask for the opposite" in ended.stdout) == (4, True)
