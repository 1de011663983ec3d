import json
import signal
import subprocess

import pytest

from ralph.api.edit_tasks import add_task
from ralph.api.finishing.lifecycle import clean
from ralph.api.finishing.merge import merge
from ralph.core.events import StopRequested
from ralph.errors import CannotWork
from ralph.store.journal import Journal
from support.finished import SUITE, SUITE_FILES, WORK, checkout_state, commit_only, finished, run
from support.loops import Project, plan
from support.parts import git, need, until, write


def refusal(loop):
    before = checkout_state(loop.root)
    with pytest.raises(CannotWork) as refused:
        merge(loop)
    assert checkout_state(loop.root) == before
    return str(refused.value)


def test_a_finished_plan_is_fast_forwarded_with_its_marks(tmp_path):
    need("bwrap")
    gate = f"test ! -e {tmp_path}/repo/seen"
    project, loop = finished(tmp_path, tasks=("One", "Two"), gate=gate, sandbox="bwrap")
    write(project.root, {"seen": "", ".git/info/exclude": "seen"})  # red, but for the sandbox
    said = project.ralph("merge", expect=0).stdout
    assert "Merged ralph/default into main (2 files, fast-forward)" in said
    assert "red" not in said
    assert (project.root / "T2.txt").read_text() == "T2\n"
    assert git(project.root, "status", "--porcelain") == "?? .ralph/"
    assert git(project.root, "show", "HEAD:tasks.json").count('"done"') == 2
    assert git(project.root, "rev-parse", "HEAD^") == git(
        project.root, "rev-parse", "ralph/default"
    )
    assert Journal(loop).state.reviewed
    assert merge(loop).commit is None


def test_the_persons_other_edits_stay_uncommitted_and_exactly_as_they_were(tmp_path):
    project, loop = finished(tmp_path, {"a": "a\n", "b": "b\n", "gone": "gone\n"})
    root = project.root
    commit_only(root, {"later": "later\n"})
    write(root, {"a": "staged\n", "added": "added\n"})
    git(root, "add", "a", "added")
    edited = (root / "tasks.json").read_text().replace('"One"', '"One", "description": "Mine"')
    write(root, {"a": "then edited\n", "b": "edited\n", "gone": None, "tasks.json": edited})
    before = git(root, "status", "--porcelain")
    assert not merge(loop).fast_forward
    assert git(root, "status", "--porcelain") == before
    assert (git(root, "show", ":a"), (root / "a").read_text()) == ("staged", "then edited\n")
    assert (root / "tasks.json").read_text() == edited
    assert git(root, "show", "HEAD:tasks.json") == plan({"title": "One", "status": "done"}).strip()
    assert git(root, "ls-tree", "--name-only", "HEAD").split() == [
        *("T1.txt", "a", "b", "gone", "later", "tasks.json")
    ]


def test_uncommitted_work_in_the_merges_way_is_refused(tmp_path):
    script = "echo new > a; mkdir -p out/deep; echo new > out/deep/file; echo new > made; rm old"
    project, loop = finished(tmp_path, {"a": "a\n", "old": "old\n"}, script=script)
    root = project.root
    write(root, {".git/info/exclude": "out\nmade\n"})
    for mine, named in [
        ("a", "a"),
        ("old", "old"),
        ("made", "made"),
        ("made/inside", "made"),
        ("out", "out/deep/file"),
    ]:
        write(root, {mine: "mine\n"})
        assert f"uncommitted work in {named}." in refusal(loop)
        git(root, "clean", "-fdxq", "--", "made", "out")
        git(root, "checkout", "--", "a", "old")

    write(root, {"a": "only staged\n"})
    git(root, "add", "a")
    write(root, {"a": "a\n"})
    assert "uncommitted work in a." in refusal(loop)
    git(root, "add", "a")

    marked = (root / "tasks.json").read_text()
    write(root, {"tasks.json": plan("Only staged")})
    git(root, "add", "tasks.json")
    write(root, {"tasks.json": marked})
    assert "uncommitted work in tasks.json." in refusal(loop)
    git(root, "add", "tasks.json")
    assert merge(loop).files == 4
    assert git(root, "status", "--porcelain") == "?? .ralph/"


def test_a_conflict_and_its_way_out(tmp_path):
    project, loop = finished(tmp_path)
    root = project.root
    with loop.locked():
        assert "already running" in refusal(loop)
    git(root, "switch", "-q", "ralph/default")
    assert "You are on ralph/default" in refusal(loop)
    git(root, "switch", "-q", "main")
    commit_only(root, {"T1.txt": "mine\n"})
    assert "in T1.txt" in (said := refusal(loop))
    assert "git merge ralph/default" in said
    subprocess.run(["git", "merge", "ralph/default"], cwd=root, capture_output=True)
    assert "git merge --abort" in refusal(loop)
    write(root, {"T1.txt": "both\n"})
    git(root, "add", "T1.txt")
    git(root, "commit", "-qm", "Merge")
    merged = merge(loop)
    assert (merged.files, merged.marked) == (0, ("T1",))
    assert git(root, "status", "--porcelain") == "?? .ralph/"


def test_a_repository_with_no_commit_gets_its_first(tmp_path):
    project = Project(tmp_path, {})
    write(project.root, {"tasks.json": plan("One"), "staged": "mine\n"})
    git(project.root, "add", "staged")
    assert merge(run(project)).fast_forward
    assert git(project.root, "show", "main:T1.txt") == "T1"
    status = git(project.root, "status", "--porcelain")
    assert status.split("\n") == ["A  staged", "?? .ralph/", "?? tasks.json"]


def test_two_green_sides_that_are_red_together_are_refused(tmp_path):
    project, loop = finished(tmp_path, gate="! { test -e T1.txt && test -e mine; }")
    commit_only(project.root, {"mine": ""})
    assert "than ralph/default: gate turned red" in refusal(loop)
    assert not Journal(loop).state.reviewed


def test_a_half_finished_backlog_merges_unless_it_costs_head_a_test(tmp_path):
    cases = {f"cases/{id}": f"test -e {id}.txt" for id in ("T1", "T2")}
    cases["cases/T3"] = "test -e mine && test ! -e T1.txt"
    project, loop = finished(
        tmp_path, SUITE_FILES | cases, ("One", "Two"), gate=SUITE, limits={"iterations": 1}
    )
    commit_only(project.root, {"mine": ""})
    assert "than main: gate: newly failing" in refusal(loop)
    git(project.root, "rm", "-q", "mine")
    git(project.root, "commit", "-qm", "Take it back")
    merged = merge(loop)
    assert (merged.red, merged.marked) == (("gate",), ("T1",))


def test_gates_that_cannot_be_set_up_prove_nothing(tmp_path):
    _, loop = finished(tmp_path, setup=f"test ! -e {tmp_path}/offline")
    (tmp_path / "offline").touch()
    clean(loop)
    assert "didn't finish" in refusal(loop)


def test_notes_and_marks_are_committed_signed_after_a_stopped_run(tmp_path):
    need("ssh-keygen")
    story = {"id": "US-1", "title": "One", "passes": False}
    project = Project(tmp_path, {"prd.json": json.dumps({"userStories": [story]})})
    root = project.root
    loop = run(project, f"{WORK}; echo Learned >> progress.txt", tasks="prd.json")
    Journal(loop).record(StopRequested(now=True))
    commit_only(root, {"later": ""})
    subprocess.run(["ssh-keygen", "-qN", "", "-t", "ed25519", "-f", tmp_path / "key"], check=True)
    settings = {"gpg.format": "ssh", "user.signingkey": tmp_path / "key", "commit.gpgsign": "true"}
    for name, value in settings.items():
        git(root, "config", name, str(value))
    merge(loop)
    assert "Learned" in git(root, "show", "HEAD:progress.txt")
    assert '"passes": true' in git(root, "show", "HEAD:prd.json")
    for commit in ("HEAD", "HEAD^"):
        raw = git(root, "cat-file", "commit", commit)
        assert "gpgsig" in raw
        assert "committer Test <test@example.com>" in raw


def test_an_interrupted_merge_loses_nothing_and_can_be_tried_again(tmp_path):
    gate = f"if test -e {tmp_path}/slow; then touch {tmp_path}/began; sleep 60; fi"
    project, loop = finished(tmp_path, gate=gate)
    before = checkout_state(project.root)
    (tmp_path / "slow").touch()
    with project.start("merge") as process:
        until((tmp_path / "began").exists, "the gate starts")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
    (tmp_path / "slow").unlink()
    assert checkout_state(project.root) == before

    write(project.root, {"T1.txt": "T1\n"})  # as if git had died while it wrote the files
    (lock := project.root / ".git/refs/heads/main.lock").touch()
    with pytest.raises(CannotWork, match="HEAD hasn't moved"):
        merge(loop)
    lock.unlink()
    assert merge(loop).marked == ("T1",)
    assert git(project.root, "status", "--porcelain") == "?? .ralph/"


def test_a_commit_made_while_the_gates_run_is_not_overtaken(tmp_path):
    project, loop = finished(tmp_path)
    with pytest.raises(CannotWork, match="HEAD moved"):
        merge(loop, lambda *_: git(project.root, "commit", "-qm", "Mine", "--allow-empty"))
    assert git(project.root, "log", "-1", "--format=%s") == "Mine"
    assert not (project.root / "T1.txt").exists()


def test_notes_that_a_gate_minds_do_not_hold_up_the_work(tmp_path):
    gate, script = "! grep -q untidy progress.txt", f"{WORK}; echo untidy >> progress.txt"
    story = {"id": "US-1", "title": "One", "passes": False}
    files = {"prd.json": json.dumps({"userStories": [story]}), "progress.txt": ""}
    project = Project(tmp_path, files)
    loop = run(project, script, gate, tasks="prd.json")
    merged = merge(loop)
    assert (merged.files, merged.marked) == (1, ())
    assert merged.held_back == ("prd.json", "progress.txt")
    assert git(project.root, "diff", "--name-only", "HEAD").split() == list(merged.held_back)
    assert merge(loop).held_back == merged.held_back
    write(project.root, {"progress.txt": "tidy\n"})
    assert merge(loop).marked == ("US-1",)


def test_a_plan_that_is_not_in_git_gets_a_command_that_puts_it_there(tmp_path):
    project = Project(tmp_path, {"README": ""})
    write(project.root, {".ralph/default/tasks.json": plan("One")})
    loop = run(project)
    command = project.ralph("merge", expect=0).stdout.splitlines()[-1]
    subprocess.run(command, shell=True, cwd=project.root, check=True)
    assert git(project.root, "status", "--porcelain") == ""
    assert '"done"' in git(project.root, "show", "HEAD:.ralph/default/tasks.json")
    add_task(loop, "Two")
    assert merge(run(project)).uncommitted == ".ralph/default"


@pytest.mark.parametrize("flag", ["--assume-unchanged", "--skip-worktree"])
def test_an_edit_that_git_was_told_to_overlook_is_uncommitted_work_too(tmp_path, flag):
    project, loop = finished(tmp_path, {"T1.txt": "before\n"})
    git(project.root, "update-index", flag, "T1.txt")
    write(project.root, {"T1.txt": "mine\n"})
    assert "uncommitted work in T1.txt" in refusal(loop)
    write(project.root, {"T1.txt": "before\n"})
    git(project.root, "update-index", flag.replace("--", "--no-"), "T1.txt")
    assert merge(loop).files == 1
