"""`--until-dry` with a plan: passes over the PRD, and what becomes of their findings."""

import json

import pytest

from ralph.engine.inputs import read_inputs
from ralph.engine.missing_work import check_until_dry
from ralph.errors import BadInput
from ralph.store.loops import Loop
from support.loops import DONE, Project, plan
from support.planners import answer, task

WORK = f'echo "$N" > "$RALPH_TASK_ID.txt"; {DONE}'
NOTHING = answer()
PRD = {".ralph/default/PRD.md": "Greet people, and see them off.\n"}
DONE_PLAN = {"tasks.json": plan({"title": "Greet people", "status": "done"})}


def run(project, answers, *flags, before="", work=WORK, expect):
    """The reader gives these answers in turn; with none left, it fails."""
    for number, text in enumerate(answers, 1):
        (project.scratch / f"answer.{number}").write_text(text)
    project.program("reader", f'{before}\ncat "$T/answer.$N"')
    flags = ("--tasks=tasks.json", "--until-dry", "--proof=off", "--reviewer-cmd=reader", *flags)
    return project.run(work, *flags, expect=expect).stdout


def test_findings_are_built_until_passes_in_a_row_find_nothing(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Greet people"), **PRD})
    found = answer(
        task("N1", "Wave", "N2", "T1", check=f"touch {tmp_path}/ran"),
        task("N2", "See people off"),
        task("N3", "greet people."),
        gates=[f"touch {tmp_path}/ran"],
    )
    answers = [NOTHING, found, NOTHING, "All is well.", NOTHING, NOTHING]
    before = 'ls > "$T/seen.$N"; echo x > meddled'
    shown = run(project, answers, "--dry-rounds", "2", "--jobs", "2", before=before, expect=0)

    assert "2 passes in a row over the requirements found nothing missing" in shown
    assert (project.calls("reader"), project.calls()) == (6, 3)
    tasks = json.loads((project.root / "tasks.json").read_text())["tasks"]
    assert [(row["title"], row["status"]) for row in tasks] == [
        ("Greet people", "done"),
        ("See people off", "done"),
        ("Wave", "done"),
    ]
    assert not (tmp_path / "ran").exists()
    assert project.landed("T3.txt") == "3"
    assert project.landed("meddled") is None
    assert "T3.txt" in (tmp_path / "seen.3").read_text()
    assert "Greet people, and see them off." in project.prompt(1, "reader")
    assert "There is no tasks block" in project.prompt(5, "reader")
    report = project.json("report")
    assert [(row["id"], row["added_by_agent"]) for row in report["tasks"]] == [
        ("T1", False),
        ("T2", True),
        ("T3", True),
    ]


@pytest.mark.parametrize(
    ("answers", "status", "said"),
    [
        ([], 5, "it isn't known whether anything is missing"),
        (["Nothing to add.", NOTHING] * 3, 4, "it isn't known whether anything is missing"),
        ([answer(task("N1", "Greet People!"))] * 3, 4, "go in circles"),
    ],
    ids=["failing", "unreadable", "circling"],
)
def test_a_pass_that_shows_nothing_is_not_one_that_found_nothing(tmp_path, answers, status, said):
    project = Project(tmp_path, DONE_PLAN | PRD)
    assert said in run(project, answers, expect=status)
    assert project.calls() == 0


def test_new_words_for_what_is_there_already_go_in_circles(tmp_path):
    project = Project(tmp_path, DONE_PLAN | PRD)
    answers = [answer(task("N1", f"Say hello, take {number}")) for number in range(9)]
    confirm = '[ "$RALPH_TASK_ID" = gaps ] || { echo "<verdict>PASS</verdict>"; exit; }'
    assert "go in circles" in run(project, answers, before=confirm, work=DONE, expect=4)
    assert project.results() == ["confirmed"] * 3


def test_passes_are_paid_from_the_runs_budget(tmp_path):
    project = Project(tmp_path, DONE_PLAN | PRD)
    spend = """echo '{"cost_usd": 1}' > "$RALPH_USAGE_FILE" """
    flags = ("--max-cost", "1.5", "--max-task-cost", "0.1")
    assert "--max-cost" in run(project, [NOTHING] * 3, *flags, before=spend, expect=1)
    assert project.calls("reader") == 2
    assert project.json("report")["cost_outside_tasks"]["cost_usd"] == 2


def test_what_it_needs_is_asked_for_before_any_spend(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Greet people")})
    assert ".ralph/default/PRD.md" in run(project, [], expect=64)
    (project.root / "PRD.md").write_text("Greet.")
    assert "--reviewer-cmd" in project.run(WORK, "--until-dry", "--dry-run", expect=64).stdout
    assert project.calls() + project.calls("reader") == 0


def test_a_tracker_takes_no_findings(tmp_path):
    flags = {"tasks": "github:acme/shop?label=ralph", "until_dry": True, "no_verify": True}
    with pytest.raises(BadInput, match="can't take any"):
        check_until_dry(read_inputs(Loop(tmp_path, "default"), flags, online=False))
