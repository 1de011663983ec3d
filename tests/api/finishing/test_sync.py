import threading

import pytest

from ralph.api.behind import behind
from ralph.api.finishing.merge import merge
from ralph.api.finishing.sync import abort_sync, sync
from ralph.api.preview import preview
from ralph.api.status import status_of, tasks_of
from ralph.core import events as e
from ralph.errors import BadInput, CannotWork, Stopped
from ralph.store.journal import Journal
from support.finished import SUITE, SUITE_FILES, WORK, checkout_state, commit_only, finished, run
from support.parts import git

CASES = {**SUITE_FILES, "cases/kept": "true", "cases/old": "test ! -e new", "f": "base\n"}
EDIT = "echo loop > f; echo 'grep -q loop f' > cases/loop"


def parents(project, commit="ralph/default"):
    return git(project.root, "rev-parse", f"{commit}^@").split()


def test_a_clean_merge_lands_and_the_targets_tests_are_the_new_baseline(tmp_path):
    project, loop = finished(tmp_path, CASES, ("One", "Two"), gate=SUITE, limits={"iterations": 1})
    assert behind(loop) is None
    assert sync(loop) is None
    git(project.root, "rm", "-q", "cases/old")
    git(project.root, "commit", "-qm", "Drop a test")
    commit_only(project.root, {"new": "", "cases/kept": "test -e new", "cases/new": "true"})
    git(project.root, "switch", "-qc", "elsewhere", "HEAD~2")
    found = behind(loop)
    assert (found.target, found.commits, found.conflicts) == ("main", 2, ())
    tip, before = git(project.root, "rev-parse", "ralph/default"), checkout_state(project.root)

    cancelled = threading.Event()
    with pytest.raises(Stopped):
        sync(loop, lambda event, _: isinstance(event, e.GateStarted) and cancelled.set(), cancelled)
    assert behind(loop) == found

    assert isinstance(sync(loop), e.Synced)
    assert parents(project) == [tip, found.commit]
    assert behind(loop) is None
    assert checkout_state(project.root) == before
    run(project, gate=SUITE)
    assert project.results() == ["landed", "landed"]
    assert not any(ending["test_edits"] for ending in project.events("iteration_ended"))


def test_the_setting_syncs_before_each_task_and_without_it_a_run_warns(tmp_path):
    colleague = f"(cd {tmp_path}/repo; echo $RALPH_TASK_ID > theirs; git add theirs; git ci)"
    script = "cat theirs > $RALPH_TASK_ID.txt; " + colleague.replace("git ci", "git commit -qm x")
    tasks, one = ("One", "Two", "Three"), {"limits": {"iterations": 1}}
    project, loop = finished(tmp_path, {"theirs": "none\n"}, tasks, script=script, **one)
    run(project, script, **one)
    assert any("1 commit behind main" in one["text"] for one in project.events("notice"))
    run(project, script, sync=True)
    assert [project.landed(f"T{n}.txt") for n in (1, 2, 3)] == ["none", "none", "T2"]
    assert behind(loop) is None


def test_a_conflict_is_the_next_task_and_only_a_merge_that_keeps_both_sides_lands(tmp_path):
    tasks, one = ("One", "Two"), {"limits": {"iterations": 1}}
    project, loop = finished(tmp_path, CASES, tasks, script=EDIT, gate=SUITE, **one)
    commit_only(project.root, {"f": "main\n", "cases/main": "grep -q main f", "note": "main's"})
    sides = git(project.root, "rev-parse", "ralph/default", "main").split()
    assert behind(loop).conflicts == sync(loop).conflicts == ("f",)
    assert tasks_of(loop).next == "sync"
    assert [task.id for task in preview(loop, {}).tasks] == ["sync", "T2"]
    script = f"""case $RALPH_ITERATION in
        2) ;;
        3) echo loop > f;;
        4) echo loop main > f; rm note;;
        5) echo loop > f; rm cases/main;;
        6) git checkout -q .; echo loop main > f;;
        *) {WORK};;
    esac"""
    run(project, script, gate=SUITE)
    reasons = [ending["reason"] for ending in project.events("iteration_ended")][1:5]
    expected = ["markers are left in f", "failing: cases::main", "drops what main changed", "drops"]
    assert all(map(str.__contains__, reasons, expected)), reasons
    assert project.results()[1:] == ["rejected"] * 4 + ["landed"] * 2
    assert parents(project, "ralph/default~") == sides
    assert (project.landed("f"), project.landed("note")) == ("loop main", "main's")
    assert merge(loop).fast_forward


def test_a_clean_merge_that_fails_is_the_next_task_and_follows_both_branches(tmp_path):
    suite = SUITE | {"judged_by": ["cases/"]}
    project, loop = finished(tmp_path, CASES, gate=suite)
    tip = git(project.root, "rev-parse", "ralph/default")
    commit_only(project.root, {"cases/main": "! grep -qs T1 T1.txt"})
    assert "cases::main" in sync(loop).failures[0]
    assert git(project.root, "rev-parse", "ralph/default") == tip
    assert status_of(loop).standing == "ready"
    abort_sync(loop)
    with pytest.raises(BadInput, match="nothing to abort"):
        abort_sync(loop)

    sync(loop)
    git(project.root, "switch", "-q", "ralph/default")
    with pytest.raises(CannotWork, match="checked out"):
        sync(loop)
    commit_only(project.root, {"mine": "by hand"})
    git(project.root, "switch", "-q", "main")
    run(project, "[ $RALPH_ITERATION = 2 ] && echo true > cases/main || echo 1 > T1.txt", suite)
    assert project.results()[1:] == ["rejected", "landed"]  # main's test may not be weakened
    assert project.landed("mine") == "by hand"
    assert not Journal(loop).state.sync


def test_a_conflict_with_no_markers_may_be_accepted_as_it_is_while_the_tip_is_red(tmp_path):
    files = {**CASES, "cases/backlog": "false"}
    project, loop = finished(tmp_path, files, script=EDIT, gate=SUITE, limits={"iterations": 1})
    git(project.root, "rm", "-q", "f")
    git(project.root, "commit", "-qm", "Drop f")
    sync(loop)
    run(project, "[ $RALPH_ITERATION = 2 ] || echo loop > f", SUITE, limits={"iterations": 2})
    assert project.results()[1:] == ["rejected", "landed"]
    assert behind(loop) is None


@pytest.mark.parametrize("mover", ["main", "loop"])
def test_a_conflict_in_a_moved_file_is_marked_under_its_new_name(tmp_path, mover):
    rest = "".join(f"line {n}\n" for n in range(20))
    script = "sed -i.bak s/base/loop/ f; rm f.bak" + "; mv f g" * (mover == "loop")
    project, loop = finished(tmp_path, {"f": f"base\n{rest}"}, script=script)
    commit_only(project.root, {"f": f"main\n{rest}"})
    if mover == "main":
        git(project.root, "mv", "f", "g")
        git(project.root, "commit", "-qm", "Move")
    task = sync(loop)
    assert task.conflicts == ("f", "g")
    assert project.landed("f", task.start) is None
    assert project.landed("g", task.start).split("\n")[1:6:2] == ["loop", "base", "main"]


def test_work_does_not_conflict_with_its_rebased_or_squashed_copy(tmp_path):
    script = "echo $RALPH_TASK_ID >> f"
    project, loop = finished(tmp_path, {"f": "base\n"}, ("One", "Two", "Three"), script=script)
    commit_only(project.root, {"other": ""})
    git(project.root, "cherry-pick", "ralph/default~2", "ralph/default~")
    assert behind(loop).conflicts == ()
    git(project.root, "reset", "--soft", "HEAD~2")
    git(project.root, "commit", "-qm", "Squashed")
    assert behind(loop).conflicts == ()
    commit_only(project.root, {"f": "base\nT1\nT2\nmain\n"})
    assert behind(loop).conflicts == ("f",)
    git(project.root, "reset", "--keep", "HEAD~")
    merge(loop)
    assert project.landed("f", "main") == "base\nT1\nT2\nT3"


def test_a_test_that_main_removed_after_a_squash_is_not_missed_in_the_merge(tmp_path):
    script = "echo $RALPH_TASK_ID >> f; echo true > cases/$RALPH_TASK_ID"
    project, loop = finished(tmp_path, CASES, ("One", "Two"), script=script, gate=SUITE)
    git(project.root, "checkout", "ralph/default~", "--", "f", "cases")
    git(project.root, "commit", "-qm", "Squashed")
    git(project.root, "rm", "-q", "cases/T1")
    git(project.root, "commit", "-qm", "Drop a test")
    commit_only(project.root, {"f": "main\n"})
    sync(loop)
    run(project, "echo main T2 > f", SUITE, limits={"iterations": 1})
    assert project.results() == ["landed"] * 3
    assert project.landed("cases/T1") is None


@pytest.mark.parametrize("known", [False, True])
def test_a_test_that_fails_on_the_target_is_a_task_unless_failures_are_set_aside(tmp_path, known):
    project, loop = finished(tmp_path, CASES, gate=SUITE, known_failures=known)
    commit_only(project.root, {"cases/broken": "false"})
    assert isinstance(sync(loop), e.Synced if known else e.SyncTaskAdded)
    assert Journal(loop).state.known_failures.get("gate", ()) == ("cases::broken",) * known
