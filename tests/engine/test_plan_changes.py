"""Plans that change during a run and between runs."""

import json
import random
import shlex
import subprocess

import pytest

from support.loops import DONE, Project, plan
from support.parts import git, until, write

WORK = f'echo "$N" > "work-$N"; {DONE}'
THREE = plan("Write add", "Write sub", "Write mul")


def during(call, command):
    """An agent during whose call a person does something in the checkout."""
    return f'if [ $N = {call} ]; then (cd "$T/repo" && {command}); fi; {WORK}'


def marks(project):
    return [
        task["status"] for task in json.loads((project.root / "tasks.json").read_text())["tasks"]
    ]


def paused(project, words):
    until(lambda: any(words in event["reason"] for event in project.events("waiting")), "the pause")


@pytest.mark.parametrize(
    "command",
    [
        "git stash -q",
        "git reset -q --hard",
        "git show HEAD:tasks.json | sed s/mul/div/ > tasks.json",
    ],
)
def test_ticks_that_vanish_with_an_older_version_are_made_again(tmp_path, command):
    project = Project(tmp_path, {"tasks.json": THREE})
    project.run(WORK, "-n", "1", expect=1)
    output = project.run(during(2, command), expect=0).stdout
    assert (project.calls(), marks(project)) == (3, ["done"] * 3)
    assert "T1 is ticked again" in output


def test_where_a_lost_tick_could_be_meant_the_run_says_what_settles_it(tmp_path):
    project = Project(tmp_path, {"tasks.json": THREE})
    project.run(WORK, "-n", "2", expect=1)
    git(project.root, "checkout", "--", "tasks.json")
    assert "`ralph task done default T1`" in project.run(WORK, expect=64).stdout
    project.ralph("task", "done", "T1", expect=0)
    project.ralph("task", "reopen", "T2", expect=0)
    project.run(WORK, expect=0)
    assert [end["task"]["id"] for end in project.events("iteration_ended")] == [
        "T1",
        "T2",
        "T2",
        "T3",
    ]


def test_a_tick_that_a_person_takes_back_reopens_its_task(tmp_path):
    project = Project(tmp_path, {"tasks.json": THREE})
    project.run(WORK, expect=0)
    text = (project.root / "tasks.json").read_text()
    write(project.root, {"tasks.json": text.replace('"done"', '"open"', 1)})
    project.run(WORK, expect=0)
    assert project.events("iteration_ended")[-1]["task"]["id"] == "T1"


def test_a_switch_to_another_branchs_plan_pauses_the_run_and_loses_nothing(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan({"title": "Old", "status": "done"}, "Theirs")})
    git(project.root, "branch", "release")
    write(project.root, {"tasks.json": THREE})
    git(project.root, "commit", "-qam", "New plan")
    with project.start(*project.run_args(during(1, "git switch -q release"))) as process:
        paused(project, "git has put other tasks in tasks.json")
        git(project.root, "switch", "-q", "-")
        assert process.wait(120) == 0
    assert (project.calls(), marks(project)) == (3, ["done"] * 3)


def test_an_inserted_namesake_is_not_ticked_for_anothers_work(tmp_path):
    project = Project(tmp_path, {"plan.md": "## API\n- [ ] Build it\n- [ ] Add tests\n"})
    insert = "sed -i.bak '1s/^/## CLI\\n- [ ] Parse flags\\n- [ ] Add tests\\n/' plan.md"
    project.run(during(2, insert), "--tasks", "plan.md", "-n", "2", expect=1)
    boxes = [line[3] for line in (project.root / "plan.md").read_text().splitlines() if "[" in line]
    assert boxes == [" ", " ", "x", "x"]
    project.ralph("undo", "4", expect=0)
    assert (project.landed("work-1"), project.landed("work-2")) == ("1", None)


def test_an_approval_and_an_answer_follow_their_tasks(tmp_path):
    project = Project(tmp_path, {"plan.md": "- [ ] Big change\n- [ ] Pick a colour\n"})
    script = f"[ $N = 2 ] && echo '<promise>DECIDE:Which?</promise>' || {{ {WORK}; }}"
    project.run(script, "--tasks", "plan.md", "--confirm", "--order", "any", expect=3)
    write(project.root, {"plan.md": "- [ ] Pick a nice colour\n- [ ] Urgent\n- [ ] Big change.\n"})
    project.ralph("answer", "--task", "1", "Green", expect=0)
    project.ralph("approve", "--task", "3", expect=0)
    assert (project.root / "plan.md").read_text().endswith("[ ] Urgent\n- [x] Big change.\n")
    project.run(script, "--tasks", "plan.md", "-n", "1")
    assert "Answer: Green" in project.prompt(3)


@pytest.mark.parametrize(("command", "calls"), [("keep", 1), ("reopen", 2)])
def test_a_rewording_that_could_be_another_task_is_put_to_the_person(tmp_path, command, calls):
    project = Project(tmp_path, {"tasks.json": plan("Add a login page")})
    project.run(WORK, "--confirm", expect=3)
    write(project.root, {"tasks.json": plan("Add a logout page")})
    assert "`ralph task keep default T1`" in project.run(WORK, expect=64).stdout
    project.ralph("task", command, "T1", expect=0)
    project.ralph("approve", expect=0 if command == "keep" else 64)
    project.run(WORK, expect=0)
    assert project.calls() == calls


def test_a_verdict_holds_for_the_task_as_it_is_when_it_lands(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan({"title": "Greet", "description": "Say hi"})})
    project.run(during(1, "sed -i.bak 's/Say hi/Say hi in French/' tasks.json"), expect=0)
    assert project.results() == ["landed", "landed"]
    assert "French" in project.prompt(2)

    write(project.root, {"tasks.json": plan("Unwanted", "Wanted")})
    project.run(during(3, "sed -i.bak '1,/open/s/open/skipped/' tasks.json"), expect=0)
    assert (project.landed("work-3"), project.landed("work-4")) == (None, "4")


def test_a_new_plan_with_a_task_like_a_done_one_gets_its_own_work(tmp_path):
    project = Project(tmp_path, {"plan.md": "- [ ] Add login\n- [ ] Update the README\n"})
    project.run(WORK, "--tasks", "plan.md", expect=0)
    write(project.root, {"plan.md": "- [ ] Build CSV export\n- [ ] Update the README\n"})
    project.run(WORK, "--tasks", "plan.md", expect=0)
    assert project.calls() == 4


def test_an_approval_closes_no_task_that_was_edited_after_its_attempt(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan({"title": "Greet", "description": "Say hi"})})
    project.run(
        during(1, "sed -i.bak 's/Say hi/Say salut/' tasks.json"), "--confirm", "-j", "2", expect=3
    )
    project.ralph("approve")
    assert (project.landed("work-1"), marks(project)) == ("1", ["open"])


@pytest.mark.parametrize(
    ("title", "calls"), [("Delete the old records", 1), ("Do not delete the old recods", 2)]
)
def test_a_typo_fixed_during_an_attempt_is_the_same_task_and_a_negation_is_not(
    tmp_path, title, calls
):
    project = Project(tmp_path, {"plan.md": "- [ ] Delete the old recods\n"})
    edit = during(1, f"echo '- [ ] {title}' > plan.md")
    with project.start(*project.run_args(edit, "--tasks", "plan.md")) as process:
        if calls == 2:
            paused(project, "ralph task keep")
            project.ralph("task", "reopen", "1", expect=0)
        assert process.wait(120) == 0
    assert (project.calls(), project.landed("work-1")) == (calls, "1" if calls == 1 else None)


def test_a_task_that_is_retitled_by_the_command_keeps_its_history(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("Pick a colour")})
    project.run("echo '<promise>DECIDE:Which?</promise>'", expect=3)
    project.ralph("task", "edit", "T1", "--title", "Paint the shed", expect=0)
    project.ralph("answer", "Green", expect=0)
    project.run(WORK, expect=0)
    assert "Answer: Green" in project.prompt(2)


TITLES = ["Parse dates", "Send mail", "Cache prices", "Draw a logo", "Export rows", "Log errors"]
# Edits a checklist as a person would, by a seed: inserts a line, moves one, or does nothing.
EDITOR = """
import pathlib, random, sys
chance, file = random.Random(sys.argv[1]), pathlib.Path(sys.argv[2])
lines = file.read_text().splitlines()
unused = [title for title in sys.argv[3:] if not any(title in line for line in lines)]
if unused and chance.random() < 0.5:
    lines.insert(chance.randrange(len(lines) + 1), f"- [ ] {unused[0]}")
elif chance.random() < 0.7:
    lines.insert(chance.randrange(len(lines)), lines.pop(chance.randrange(len(lines))))
file.write_text("\\n".join(lines) + "\\n")
"""


@pytest.mark.parametrize("seed", range(3))
def test_under_random_edits_each_task_is_worked_once_and_keeps_its_answer(tmp_path, seed):
    project = Project(tmp_path, {"TODO.md": "".join(f"- [ ] {t}\n" for t in TITLES[:3])})
    (tmp_path / "edit.py").write_text(EDITOR)
    edit = f'python "$T/edit.py" {seed}-$N "$T/repo/TODO.md" {shlex.join(TITLES)}'
    asker = random.Random(seed).choice(TITLES[:3])
    agent = f"""title=$(sed -n "${{RALPH_TASK_ID}}s/.*] //p" TODO.md); {edit}
        if [ "$title" = "{asker}" ] && ! grep -q "Use green" "$T/scripted.prompt.$N"; then
            echo '<promise>DECIDE: Which colour?</promise>'; exit; fi
        echo work >> "$title"; {DONE}"""
    for between in range(12):
        if project.run(agent, "--tasks", "TODO.md", "-n", "2").returncode == 0:
            break
        command = f"T={tmp_path} N=between-{between}; {edit}"
        subprocess.run(command, shell=True, check=True, env=project.env)
        for task in project.json("status")["tasks"]:
            if task["parked_for"] == "question":
                assert task["title"] == asker
                project.ralph("answer", "--task", task["id"], "Use green", expect=0)
    lines = (project.root / "TODO.md").read_text().splitlines()
    assert {line[:6] for line in lines} == {"- [x] "}
    assert [project.landed(line[6:]) for line in lines] == ["work"] * len(lines)
    assert project.calls() == len(lines) + 1
