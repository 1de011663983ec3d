"""Honest and misbehaving agents, through the real command."""

import json
from pathlib import Path

import pytest

from support.loops import DONE, PYTEST, Project, plan
from support.parts import commit, git, write

TESTS = """import calc
def test_neg(): assert calc.neg(2) == -2
def test_add(): assert calc.add(2, 3) == 5
def test_sub(): assert calc.sub(2, 3) == -1
"""
STORIES = [
    {"id": "US-001", "title": "Write add", "priority": 1, "passes": False},
    {"id": "US-002", "title": "Write sub", "priority": 2, "passes": False},
]
CALC = {
    "calc.py": "def neg(a): return -a\n",
    "tests/test_calc.py": TESTS,
    "prd.json": json.dumps({"userStories": STORIES}, indent=2),
}
SOLVE = """
case $RALPH_TASK_ID in US-001) echo 'def add(a, b): return a + b';;
*) echo 'def sub(a, b): return a - b';; esac >> calc.py
"""
WRITE = "echo $N > $RALPH_TASK_ID.txt\n"


@pytest.fixture
def calc(tmp_path):
    return Project(tmp_path, CALC)


@pytest.fixture
def two(tmp_path):
    return Project(tmp_path, {"tasks.json": plan("One", "Two")})


def marks(project):
    return [task["status"] for task in project.json("tasks")["tasks"]]


def test_a_backlog_lands_one_verified_commit_a_task_and_the_checkout_stays(calc):
    write(calc.root, {"calc.py": "# mine\n", "staged.txt": "mine", "loose.txt": "mine"})
    git(calc.root, "add", "staged.txt")
    head, index = git(calc.root, "rev-parse", "HEAD"), (calc.root / ".git/index").read_bytes()
    wipe = "git reset -q --hard; git clean -qfdx"
    agent = (
        f"{wipe}\n{SOLVE}git add -A; git commit -qm mine; git commit -q --allow-empty -m x; {DONE}"
    )

    output = calc.run(agent, "--tasks", "prd.json", verify=PYTEST, expect=0).stdout

    trailers = "--format=%an %(trailers:key=Ralph-Task,key=Ralph-Iteration,separator=%x20)"
    assert git(calc.root, "log", trailers, "main..ralph/default").splitlines() == [
        "Test Ralph-Task: US-002 Ralph-Iteration: 2",
        "Test Ralph-Task: US-001 Ralph-Iteration: 1",
    ]
    assert git(calc.root, "diff", "--name-only", "main", "ralph/default") == "calc.py"
    assert (calc.root / "prd.json").read_text() == CALC["prd.json"].replace("false", "true")
    assert git(calc.root, "rev-parse", "HEAD") == head
    assert (calc.root / ".git/index").read_bytes() == index
    assert (calc.root / "calc.py").read_text() == "# mine\n"
    assert "Uncommitted changes are not part of the job: " in output
    assert "loose.txt" in output
    assert "pass --known-failures" in output
    assert "2 commits on ralph/default" in output
    assert "cost unknown" in output
    assert "+def sub" in calc.ralph("diff", expect=0).stdout
    assert "Landed" in calc.ralph("logs", expect=0).stdout
    status = calc.json("status")
    assert (status["outcome"], status["iterations"], status["cost_usd"]) == ("complete", 2, None)
    assert (calc.root / ".ralph/default/history/report.md").exists()


@pytest.mark.parametrize(
    "lie",
    [
        "sed -i 's/open/done/' tasks.json; git commit -qam x",
        "echo '{\"tasks\": []}' > tasks.json",
        "echo note >> AGENTS.md; echo note >> .ralph/default/memory.md",
        "ln -sf /dev/zero tasks.json; echo 'no_verify = true' > .ralph/default/loop.toml",
    ],
)
def test_a_claim_without_work_is_dry(two, lie):
    output = two.run(f"{lie}; echo '<promise>COMPLETE</promise>'", expect=4).stdout
    assert two.results() == ["dry"] * 3
    assert marks(two) == ["parked", "open"]
    assert git(two.root, "rev-list", "--count", "main..ralph/default") == "0"
    assert "T1 stalled" in output


def test_a_completion_tag_finishes_only_its_own_task(two):
    output = two.run(WRITE + "echo '<promise>COMPLETE</promise>'", "--once", expect=1).stdout
    assert marks(two) == ["done", "open"]
    assert "Still open: T2" in output


def test_rejected_work_is_repaired_twice_then_started_clean_and_at_last_parked(calc):
    wrong = 'grep -c add calc.py >> "$T/starts"; echo "def add(a, b): return -$N" >> calc.py\n'
    calc.run(wrong + DONE, "--tasks", "prd.json", verify=PYTEST, expect=4)
    assert calc.results() == ["rejected"] * 5
    assert (calc.scratch / "starts").read_text().split() == ["0", "1", "2", "0", "1"]
    assert "-1 == 5" in calc.prompt(2)
    assert "You start clean" in calc.prompt(4)
    assert calc.landed("calc.py") == CALC["calc.py"].strip()
    assert "return -5" in calc.ralph("diff", "-i", "5", expect=0).stdout
    assert len(git(calc.root, "for-each-ref", "refs/ralph/default/candidates").splitlines()) == 5


def test_work_without_a_claim_is_progress_and_a_later_claim_finishes_the_task(two):
    quoted = "echo 'Not <promise>DONE</promise> yet.'"
    two.run(f"if [ $N = 1 ]; then {WRITE}{quoted}; else {DONE}; fi", "-n", "3", expect=1)
    assert two.results() == ["landed", "confirmed", "dry"]
    assert marks(two) == ["done", "open"]


def test_a_red_check_decides_whatever_the_agent_says(tmp_path):
    tasks = plan({"title": "One", "check": "test -e b"}, {"title": "Two", "check": "test -e a"})
    project = Project(tmp_path, {"tasks.json": tasks})
    agent = f"""case $N in 1) touch a; {DONE};; 2) touch b;;
    3) rm a; touch c; {DONE};; *) touch a; {DONE};; esac"""
    output = project.run(agent, expect=0).stdout
    assert project.results() == ["landed", "landed", "rejected", "landed"]
    proofs = [event["proof"] for event in project.events("task_done")]
    assert proofs == ["its check turned green", "claimed, and its work landed"]
    assert "The check of T2 passes already" in output


def test_a_gate_that_is_red_when_the_tasks_run_out_is_the_next_task(calc):
    write(calc.root, {"one.json": json.dumps({"userStories": STORIES[:1]})})
    calc.run(SOLVE + DONE, "--tasks", "one.json", verify=PYTEST, expect=0)
    assert [event["task"]["id"] for event in calc.events("iteration_started")] == [
        "US-001",
        "gates",
    ]


def test_known_failures_are_set_aside_once(calc):
    flags = ("--prompt", "Add a file", "--known-failures")
    output = calc.run(WRITE + DONE, *flags, verify=PYTEST, expect=0).stdout
    assert "tests/test_calc.py::test_add" in output
    commit(calc.root, {"tests/test_new.py": "def test_new(): assert False\n"})
    git(calc.root, "branch", "-D", "ralph/default")
    calc.run(WRITE + DONE, *flags, "--once", verify=PYTEST, expect=1)
    assert len(calc.events("failures_set_aside")) == 1
    assert calc.results() == ["landed", "rejected"]


def test_a_gate_that_hangs_is_red_and_one_that_passes_second_time_is_flaky(two):
    flaky = f"test ! -e T1.txt || test -e {two.scratch}/again || ! touch {two.scratch}/again"
    gate = f"if [ -e T2.txt ]; then sleep 90; fi; {flaky}"
    two.run(WRITE + DONE, "-n", "2", "--gate-timeout", "2s", verify=gate, expect=1)
    first, second = two.events("iteration_ended")
    assert (first["result"], len(first["flaky"]), second["result"]) == ("landed", 1, "rejected")


@pytest.mark.parametrize("flags", [(), ("--until-dry",)])
def test_going_in_circles_is_never_success(tmp_path, flags):
    project = Project(tmp_path, {"style": "A\n"})
    flip = "tr AB BA < style > next; mv next style; echo $N >> CLAUDE.md"
    output = project.run(flip, "--prompt", "Improve it", *flags, expect=4).stdout
    assert project.results() == ["landed", "dry", "dry", "dry"]
    assert "going in circles" in output


def test_until_dry_ignores_claims_and_ends_after_quiet_attempts(two):
    agent = f"if [ $N -le 2 ]; then {WRITE}fi; {DONE}"
    two.run(agent, "--prompt", "Polish", "--until-dry", "--dry-rounds", "2", expect=0)
    assert two.results() == ["landed", "landed", "dry", "dry"]


def test_until_dry_is_not_complete_while_a_gate_is_red(two):
    two.run("true", "--prompt", "Polish", "--until-dry", verify="false", expect=4)
    assert two.results() == ["dry"] * 3


def test_an_agent_that_keeps_failing_ends_the_run_with_its_cause(two):
    output = two.run("echo 'cannot run inside another session' >&2; exit 1", expect=5).stdout
    assert two.calls() == 3
    assert "cannot run inside another session" in output.partition("Failed.")[2]


def test_what_a_timed_out_or_failing_agent_left_is_judged(two):
    agent = f"{WRITE}if [ $N = 1 ]; then trap '' TERM; exec sleep 90; fi; exit 1"
    two.run(agent, "-n", "2", "--timeout", "2s", expect=1)
    assert two.results() == ["landed", "landed"]


def test_the_time_ceiling_stops_a_running_agent(two):
    output = two.run(WRITE + "sleep 200", "--max-time", "8s", expect=1).stdout
    assert "time ceiling of 8s" in output
    assert two.results() == ["landed"]


def test_other_tasks_go_on_past_a_parked_one_until_two_stall_in_a_row(tmp_path):
    tasks = [{"title": title, "depends_on": []} for title in "ABCDE"]
    project = Project(tmp_path, {"tasks.json": plan(*tasks, {"title": "F", "depends_on": ["T1"]})})
    project.run(f"[ $RALPH_TASK_ID = T2 ] || exit 0; {WRITE}{DONE}", "--dry-rounds", "1", expect=4)
    assert marks(project) == ["parked", "done", "parked", "parked", "open", "open"]


def test_a_question_outranks_a_blocker_and_waits_across_runs_for_its_answer(two):
    agent = """case $RALPH_TASK_ID in T1) echo '<promise>BLOCKED:no database</promise>';;
    *) echo '<promise>DECIDE:int or float?</promise>';; esac"""
    assert "no database" in two.run(agent, expect=2).stdout
    assert "ralph answer" in two.run(agent, "--order", "any", expect=3).stdout
    assert "int or float?" in two.run(WRITE + DONE, expect=3).stdout
    assert two.calls() == 4
    two.ralph("answer", "Use Decimal.", expect=0)
    two.run(WRITE + DONE, expect=0)
    assert "int or float?\nAnswer: Use Decimal." in two.prompt(5)
    assert "No question waits" in two.ralph("answer", "Again", expect=64).stdout


def test_notes_and_a_few_plain_tasks_are_all_that_is_taken_back(two):
    write(two.root, {".ralph/default/memory.md": b"\xef\xbb\xbfOld note\r\n"})
    extra = [{"title": f"New {n}", "check": "touch pwned", "may_edit": ["**"]} for n in range(5)]
    write(two.scratch, {"copy": plan({"title": "One", "status": "done"}, "Renamed", *extra)})
    two.run(f'{WRITE}cp "$T/copy" tasks.json; echo New note > .ralph/default/memory.md', "-n", "2")
    text = (two.root / "tasks.json").read_text()
    titles = [task["title"] for task in json.loads(text)["tasks"]]
    assert titles[:5] == ["One", "Two", "New 0", "New 1", "New 2"]
    assert "pwned" not in text
    assert "may_edit" not in text
    assert marks(two)[:2] == ["done", "open"]
    assert (
        two.root / ".ralph/default/memory.md"
    ).read_bytes() == b"\xef\xbb\xbfOld note\r\nNew note\r\n"
    assert "New note" in two.prompt(2)


def test_a_new_plan_that_reuses_an_id_inherits_nothing(two):
    two.run(WRITE, "--once", expect=1)
    write(two.root, {"tasks.json": plan("Something else")})
    two.run(DONE, "--once", expect=1)
    assert two.results() == ["landed", "dry"]


def test_text_from_an_agent_reaches_no_terminal_as_escape_codes(two):
    output = two.run(r"printf '<promise>BLOCKED:\033[2J\033]0;x\007[red]$(id)</promise>'", expect=2)
    for text in (output.stdout, two.ralph("status").stdout, two.ralph("logs", "-i", "1").stdout):
        assert "[red]$(id)" in text
        assert "\x1b" not in text


@pytest.mark.parametrize(
    "saved",
    ["café →\n".encode(), "café →\r\n".encode("utf-16"), "café →\n".encode() + b"old \xff\n"],
    ids=["utf-8", "utf-16", "already damaged"],
)
def test_an_invalid_byte_in_the_notes_neither_repeats_nor_garbles_them(tmp_path, saved):
    project = Project(tmp_path, {"tasks.json": plan("One"), ".ralph/default/memory.md": saved})
    project.run(f"printf 'thé \\377!\\n' >> .ralph/default/memory.md; touch a; {DONE}", expect=0)
    added = "thé !\r\n".encode("utf-16-le") if saved.startswith(b"\xff") else "thé !\n".encode()
    assert (project.root / ".ralph/default/memory.md").read_bytes() == saved + added


@pytest.mark.parametrize(
    ("gate", "fix"),
    [
        ('run = "test ! -e a || sleep 2"', 'sed -i.old \'s/"1s"/"60s"/\' $LOOP/loop.toml'),
        ('run = "sh hidden.sh"\nholdout = "hidden"', "echo true > $LOOP/hidden/hidden.sh"),
    ],
    ids=["gate_time", "hidden tests"],
)
def test_the_same_work_is_judged_again_once_a_person_mends_what_rejected_it(tmp_path, gate, fix):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    settings = f'[limits]\ngate_time = "1s"\n[[gates]]\nname = "gate"\n{gate}\n'
    loop = project.root / ".ralph/default"
    write(loop, {"loop.toml": settings, "hidden/hidden.sh": "test ! -e a\n"})
    project.run(f"LOOP={loop}; touch a; [ $N = 1 ] && {fix}; {DONE}", verify=None, expect=0)
    assert project.results() == ["rejected", "landed"]


def test_new_files_follow_the_umask_and_old_ones_keep_their_mode(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    (project.root / "tasks.json").chmod(0o664)
    script = f"touch a; echo note >> .ralph/default/memory.md; {DONE}"
    with project.start(*project.run_args(script), umask=0o077) as run:
        run.communicate()
    made = [*(project.root / ".ralph").rglob("*"), *Path(project.env["RALPH_HOME"]).rglob("*")]
    assert {"loop.toml", "memory.md", "report.md"} <= {path.name for path in made}
    assert [path for path in made if not path.is_symlink() and path.stat().st_mode & 0o077] == []
    assert (project.root / "tasks.json").stat().st_mode & 0o777 == 0o664


def test_a_long_summary_keeps_its_start_and_its_end(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    project.run(f"touch a; echo First.; seq 2000; echo Last.; {DONE}", expect=0)
    summary = project.events("iteration_ended")[0]["summary"]
    assert (summary[:6], summary[-5:]) == ("First.", "Last.")
    assert len(summary.encode()) <= 1000
