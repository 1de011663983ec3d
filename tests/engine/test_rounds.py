"""`--watch` and `--every`: a run that stays up between rounds."""

import json
import signal

import pytest

from support.loops import DONE, Project, plan
from support.parts import commit, git, until, write

WORK = f'echo "$N" > "$RALPH_TASK_ID.txt"; {DONE}'


def rounds(project):
    texts = [notice["text"] for notice in project.events("notice")]
    return [text for text in texts if text.startswith("Round ")]


def resting(project, after):
    """Wait until that many rounds are over, and the run waits."""

    def waits():
        over = [event for event in project.events("notice") if event["text"].startswith("Round ")]
        last = project.events("waiting")[-1:]
        since = over[-1]["at"] if over else 0
        return len(over) == after and last and last[0]["reason"] and last[0]["at"] >= since

    until(waits, f"the wait after round {after}")


def test_a_watch_starts_on_tickets_and_answers_and_follows_a_merge(tmp_path):
    project = Project(tmp_path, {"tickets/README.md": "Tickets go here.\n"})
    asks = """[ "$N" = 2 ] && { echo '<promise>DECIDE:Which colour?</promise>'; exit; }\n"""
    notices = tmp_path / "notices"
    notify = ("--notify-cmd", f"cat >> {notices}")
    args = project.run_args(asks + WORK, "--tasks", "tickets", "--watch", *notify)
    with project.start(*args) as process:
        resting(project, after=0)
        status = project.json("status")
        assert (status["status"], status["problem"]) == ("running", None)
        assert status["reason"] == "Watching tickets for new tasks"

        write(project.root, {"tickets/001-door.md": "# Add a door\n"})
        resting(project, after=1)
        assert "Add a door" in (project.root / ".ralph/default/history/report.md").read_text()

        git(project.root, "merge", "--squash", "ralph/default")
        git(project.root, "branch", "-D", "ralph/default")
        merged = commit(project.root, {"mine.txt": "by hand"})
        write(project.root, {"tickets/002-paint.md": "# Paint it\n"})
        resting(project, after=2)
        project.ralph("answer", "Green", expect=0)
        resting(project, after=3)

        project.ralph("stop", expect=0)
        assert process.wait(30) == 130
    assert [text.split()[2] for text in rounds(project)] == ["complete.", "waiting.", "complete."]
    assert git(project.root, "rev-parse", "ralph/default^") == merged
    assert "Green" in project.prompt(3)
    assert len(project.events("run_started")) == 1
    sent = map(json.loads, notices.read_text().splitlines())
    told = [notice["outcome"] for notice in sent if notice["event"] == "round"]
    assert told == ["complete", "waiting", "complete"]


def test_a_parked_task_waits_for_an_edit_while_new_ones_go_on(tmp_path):
    hard = {"title": "Hard", "depends_on": []}
    project = Project(tmp_path, {"tasks.json": plan(hard)})
    script = (
        f'[ "$RALPH_TASK_ID" = T1 ] && ! grep -q hammer "$T/scripted.prompt.$N" && exit\n{WORK}'
    )
    args = project.run_args(script, "--watch", "--dry-rounds", "1", "-n", "3", "--jobs", "2")
    with project.start(*args) as process:
        resting(project, after=1)
        project.ralph("task", "add", "Easy", expect=0)
        resting(project, after=2)
        assert project.results() == ["dry", "landed"]

        file = project.root / "tasks.json"
        file.write_text(file.read_text().replace('"Hard"', '"Hard", "description": "A hammer"'))
        shown, _ = process.communicate(timeout=120)
    assert project.results() == ["dry", "landed", "landed"]
    assert process.returncode == 1
    assert "(-n). The last of 3 rounds: complete." in shown


@pytest.mark.parametrize(
    "meanwhile",
    [
        """sed -i.bak 's/"Hard"/"Hard", "description": "A hammer"/' tasks.json""",
        "ralph steer hammer",
    ],
    ids=["edit", "hint"],
)
def test_what_a_tasks_last_attempt_was_too_early_for_starts_a_round(tmp_path, meanwhile):
    project = Project(tmp_path, {"tasks.json": plan("Hard")})
    script = f'[ "$N" = 1 ] && cd "$T/repo" && {meanwhile}; exit 0'
    with project.start(*project.run_args(script, "--watch", "--dry-rounds", "1")):
        resting(project, after=2)
    assert project.results() == ["dry", "dry"]
    assert "hammer" in project.prompt(2)


def test_a_watch_lands_what_is_approved_and_outlives_a_broken_plan(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    with project.start(*project.run_args(WORK, "--watch", "--confirm")) as process:
        resting(project, after=1)
        write(project.root, {"tasks.json": "{"})
        until(lambda: "Paused" in project.events("waiting")[-1]["reason"], "the pause")
        write(project.root, {"tasks.json": "\n\n\n{"})
        until(lambda: "line 4" in project.events("waiting")[-1]["reason"], "the new reason")
        write(project.root, {"tasks.json": plan("One")})
        until(lambda: "a person on T1" in project.events("waiting")[-1]["reason"], "the wait")
        project.ralph("approve", expect=0)
        resting(project, after=2)
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    assert (project.landed("T1.txt"), project.calls()) == ("1", 1)


def test_a_goal_is_asked_anew_each_round_under_one_budget(tmp_path):
    project = Project(tmp_path, {"README.md": "Hello"})
    script = f"""echo '{{"cost_usd": 1}}' > "$RALPH_USAGE_FILE"; {WORK}"""
    flags = ("--prompt", "Tidy up", "--every", "0.2s", "--max-cost", "2.5")
    assert "--max-cost" in project.run(script, *flags, expect=1).stdout
    assert project.calls() == 3
    assert project.results()[:2] == ["landed", "landed"]
    ended, rounds_started = project.events("iteration_ended"), project.events("round_started")
    assert len(rounds_started) == 2
    assert all(end["at"] <= start["at"] for end, start in zip(ended, rounds_started, strict=False))


def test_waiting_counts_toward_the_time_ceiling(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan({"title": "One", "status": "done"})})
    assert "(--max-time)" in project.run(WORK, "--watch", "--max-time", "2s", expect=1).stdout
    assert project.calls() == 0


def test_a_schedule_ends_when_no_further_round_fits(tmp_path):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    settings = ".ralph/default/loop.toml"
    write(project.root, {settings: 'every = "1h"\n'})
    with project.start(*project.run_args(WORK)) as process:
        resting(project, after=1)
        assert project.json("status")["reason"].startswith("Waiting for the next round, at ")
        write(project.root, {settings: 'every = "1h"\nlimits.time = "3600.001s"\n'})
        shown, _ = process.communicate(timeout=120)
    assert process.returncode == 1
    assert "The next round would start after the time ceiling" in shown


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--watch", "--every", "1m"], "don't go together"),
        (["--watch", "--prompt", "Tidy up"], "a goal gets none"),
        (["--every", "1d"], "--max-time"),
    ],
)
def test_what_could_never_work_is_refused(tmp_path, flags, said):
    project = Project(tmp_path, {"tasks.json": plan("One")})
    assert said in project.run(WORK, *flags, expect=64).stdout
    assert not (project.root / ".ralph").exists()
