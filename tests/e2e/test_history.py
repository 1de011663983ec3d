"""What a person does between and during runs, and how the loop then describes itself."""

import json

from support.loops import DONE, Project, plan
from support.parts import git, until, write

TASKS = ("--tasks", "tasks.json")
WORK = f"echo $N > $RALPH_TASK_ID.txt; {DONE}"
PAUSE = 'touch "$T/at.$N"; until [ -e "$T/go.$N" ]; do sleep 0.05; done\n'


def independent(*titles):
    return plan(*({"title": title, "depends_on": []} for title in titles))


def standing(project):
    """What the status, the list and the report all say."""
    views = project.json("status"), *project.json("list")["loops"], project.json("report")
    (said,) = {(view["standing"], view["reason"]) for view in views}
    return said


def test_a_long_question_its_answer_a_hint_and_an_undo(tmp_path):
    project = Project(tmp_path, {"tasks.json": independent("One", "Two")})
    question = f"Which of these? {'An option. ' * 300}Or the last?"
    script = f"""case $N in
        1) echo '<promise>DECIDE:{question}</promise>';;
        2) echo '<promise>BLOCKED:no database</promise>';;
        *) echo 'I wrote the file. It fixes #7.'; {WORK};; esac"""
    assert project.run(script, *TASKS, expect=3).stdout.count("Dry:") == 1  # the blocked one
    assert question in project.ralph("status").stdout
    assert "use --task" in project.ralph("steer", "T2", "Use SQLite.", expect=64).stdout
    project.ralph("steer", "--task", "t2", "- Use SQLite.", expect=0)
    assert standing(project)[0] == "waiting"
    project.ralph("answer", "The last.", "--task", "t1", expect=0)
    assert standing(project) == ("ready", "2 tasks are open for the next run: T1, T2.")

    ending = project.run(script, *TASKS, expect=0).stdout
    first, second = project.prompt(3), project.prompt(4)
    assert f"{question}\nAnswer: The last." in first
    assert "Earlier attempts" not in first
    assert ("SQLite" in first, "SQLite" in second) == (False, True)
    assert "it was blocked: no database" in second
    assert "2 tasks done: 2 on the agent's word" in ending
    assert "ralph revise T1" in project.ralph("steer", "--task", "T1", "More.", expect=64).stdout
    body = git(project.root, "log", "-1", "--format=%b", "ralph/default")
    assert body.startswith("I wrote the file. It fixes (see) #7.\n\nEvidence: ")
    assert "\nProof: claimed" in body

    project.ralph("merge", expect=0)
    assert "until `ralph merge`" in project.ralph("undo", "T2", expect=0).stdout
    assert "ralph steer --task T2" in project.ralph("revise", "T2", "--x is gone", expect=64).stdout
    assert standing(project) == ("ready", "1 task is open for the next run: T2.")
    report = project.json("report")
    assert [one["label"] for one in report["iterations"]] == [
        "asked",
        "blocked",
        "landed",
        "undone",
    ]
    kinds = [action["kind"] for action in report["actions"]]
    assert kinds == ["question", "blocked", "hint", "answer", "undo"]
    for tasks in (report["tasks"], project.json("status")["tasks"]):
        assert [task["proof_level"] for task in tasks] == ["claimed", None]
    assert "SQLite" not in project.ralph("report", "--markdown").stdout


def test_an_approval_given_while_another_is_judged_lands_too(tmp_path):
    project = Project(tmp_path, {"tasks.json": independent("One", "Two", "Three")})
    hold, held = tmp_path / "hold", tmp_path / "held"
    gate = f"while [ -e {hold} ]; do touch {held}; sleep 0.05; done"
    script = f"echo This is $RALPH_TASK_ID.; {WORK}"
    project.run(script, *TASKS, "--confirm", verify=gate, expect=3)
    project.ralph("approve", "--task", "T3", "--reject", "Too plain.", expect=0)
    hold.touch()
    with project.start("approve", "--task", "T1") as first:
        until(held.exists, "the first approval is being judged")
        assert "will judge it" in project.ralph("approve", "--task", "T2", expect=0).stdout
        hold.unlink()
        assert first.wait(120) == 0
    assert (project.landed("T1.txt"), project.landed("T2.txt"), project.calls()) == ("1", "2", 3)
    assert standing(project) == ("ready", "1 task is open for the next run: T3.")
    labels = [one["label"] for one in project.json("report")["iterations"]]
    assert labels == ["approved", "approved", "sent back", "landed", "landed"]
    assert "This is T2." in git(project.root, "log", "-1", "--format=%b", "ralph/default")


def test_a_stop_is_taken_back_and_a_stopped_draft_is_not_removed_unasked(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One", "Two")})
    with project.start(*project.run_args(f"touch $N; {PAUSE}{DONE}", *TASKS)) as runner:
        until((tmp_path / "at.1").exists, "the first attempt starts")
        assert "wasn't asked to stop" in project.ralph("stop", "--cancel", expect=64).stdout
        project.ralph("stop", "--after-iteration", expect=0)
        assert project.json("status")["stopping"]
        project.ralph("stop", "--cancel", expect=0)
        assert not project.json("status")["stopping"]
        (tmp_path / "go.1").touch()
        until((tmp_path / "at.2").exists, "the run goes on")
        project.ralph("stop", expect=0)
        assert runner.wait(60) == 130
    write(
        project.root, {".ralph/default/PROMPT.md": "Be brief.", ".ralph/default/memory.md": "Hm."}
    )
    refusal = project.ralph("remove", expect=5).stdout
    for loss in ("the unfinished work on T2 from iteration 2", "PROMPT.md", "memory.md"):
        assert loss in refusal


def test_the_transcript_keeps_the_middle_that_the_raw_log_loses(tmp_path):
    def step(number):
        call = {"type": "tool_use", "id": f"c{number}", "name": "Bash"}
        result = {"type": "tool_result", "tool_use_id": f"c{number}", "content": "noise\n" * 9000}
        call["input"] = {"command": f"make step{number}"}
        yield {"type": "assistant", "message": {"content": [call]}}
        yield {"type": "user", "message": {"content": [result]}}

    lines = (json.dumps(event) + "\n" for number in range(60) for event in step(number))
    (tmp_path / "stream").write_text("".join(lines))
    project = Project(tmp_path, {"tasks.json": plan("One")})
    project.run(f'cat "$T/stream"; {WORK}', *TASKS, expect=0)
    readable = project.ralph("logs", "-i", "1", expect=0).stdout
    assert all(f"$ make step{number}\n    noise\n" in readable for number in range(60))
    assert len(readable) < 10_000
    assert "Result: landed as" in readable
    raw, files = project.ralph("logs", "-i", "1", "--raw").stdout, project.json("logs", "-i", "1")
    assert "make step30" not in raw
    assert raw == "".join(f"==> {path} <==\n{text}\n" for path, text in files["files"].items())
    assert "transcript.log" not in raw
