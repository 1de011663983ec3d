import subprocess
import threading

import pytest

from ralph.errors import CannotWork
from ralph.repo import Branch, Checkout, Commits, forget_loop, rename_loop
from support.parts import commit, git, repository


@pytest.fixture
def reopen(commits):
    return lambda wanted=None, **how: Branch.open(commits, "job", wanted, **how)


def land(commits, branch, files=None):
    tip = branch.tip()
    made = commits.commit(commits.edit(tip, files or {"work": b"done\n"}), [tip], "Work")
    assert branch.land(tip, made)
    return made


def squash(root):
    git(root, "merge", "-q", "--squash", "ralph/job")
    return commit(root, {}, "Squashed")


def test_unmerged_work_is_resumed_though_head_moved(root, commits, reopen):
    work = land(commits, reopen())
    commit(root, {"other": ""})
    git(root, "gc", "-q")
    again = reopen()
    assert (again.name, again.tip(), again.warnings) == ("ralph/job", work, ())
    assert again.unmerged()
    assert not again.restarted


@pytest.mark.parametrize(
    "wanted", ["main", "main/sub", "a..b", "-f", "HEAD", "@{-1}", "x\0y", "x" * 300, "MAIN"]
)
def test_a_name_that_cannot_be_had_gives_way(root, head, commits, reopen, wanted):
    branch = reopen(wanted)
    land(commits, branch)
    assert branch.name == reopen(wanted).name == "ralph/job"
    assert "work lands on ralph/job" in branch.warnings[0]
    assert git(root, "rev-parse", "main") == head


def test_the_substitute_is_kept_when_the_name_comes_free(root, commits, reopen):
    git(root, "branch", "feature")
    git(root, "branch", "ralph")
    work = land(commits, reopen("feature"))
    git(root, "branch", "-D", "feature", "ralph")
    assert (reopen("feature").name, reopen("feature").tip()) == ("ralph-job", work)
    assert reopen("next/plan").name == "next/plan"


def test_a_branch_deleted_and_made_anew_is_theirs(root, commits, reopen):
    work = land(commits, reopen())
    git(root, "branch", "-D", "ralph/job")
    git(root, "branch", "ralph/job", work)
    assert reopen().name == "ralph-job"
    forget_loop(commits, "job")
    assert git(root, "for-each-ref", "--format=%(refname:short)") == "main\nralph/job"


def test_two_loops_never_share_a_branch(root, commits, reopen):
    reopen("feature")
    assert Branch.open(commits, "second", "feature").name == "ralph/second"
    git(root, "branch", "-D", "feature")
    assert Branch.open(commits, "third", "feature").name == "feature"
    assert reopen("feature").name == "ralph/job"


def test_it_stays_ours_when_reflogs_are_off_or_expire(root, commits, reopen):
    git(root, "config", "core.logAllRefUpdates", "false")
    work = land(commits, reopen())
    assert reopen().tip() == work
    git(root, "reflog", "expire", "--expire=now", "--all")
    assert reopen().tip() == work


def test_a_deleted_branch_is_explained_and_then_made_again(root, head, reopen):
    branch = reopen()
    git(root, "branch", "-D", branch.name)
    with pytest.raises(CannotWork, match="ralph/job was deleted"):
        branch.land(head, head)
    assert (reopen().name, reopen().tip()) == ("ralph/job", head)


def test_with_no_commit_it_starts_empty_and_leaves_head_unborn(tmp_path):
    root = repository(tmp_path / "new", {})
    commits = Commits(Checkout.find(root), tmp_path / "cache")
    branch = Branch.open(commits, "job", "main")
    assert (branch.name, commits.paths(branch.tip())) == ("ralph/job", [])
    work = land(commits, branch)
    assert commits.checkout.head() is None
    assert branch.unmerged()
    commit(root, {"unrelated": ""})
    assert Branch.open(commits, "job", "main").tip() == work


@pytest.mark.parametrize("how", ["forward", "merge", "squash", "squash, edit", "squash, remove"])
def test_it_starts_again_once_merged(root, commits, reopen, how):
    work = land(commits, reopen())
    if how != "forward":
        commit(root, {"other": ""})
    if "squash" in how:
        squash(root)
    else:
        git(root, "merge", "-q", "--no-edit", "ralph/job")
    if "," in how:
        commit(root, {"work": "polished\n" if "edit" in how else None})
    again = reopen()
    assert (again.restarted, again.tip()) == (True, commits.checkout.head())
    assert not again.unmerged()
    assert not reopen().restarted
    assert git(root, "for-each-ref", "--contains", work)


def test_with_no_landing_it_follows_head_anywhere(root, head, reopen):
    git(root, "checkout", "-q", "--detach")
    detached = commit(root, {"try": ""})
    reopen()
    git(root, "checkout", "-q", "main")
    assert reopen().tip() == head
    assert git(root, "for-each-ref", "--contains", detached)


@pytest.mark.parametrize("aside", [["--detach"], ["-b", "review"]])
def test_work_that_only_a_passing_head_took_in_is_not_dropped(root, commits, reopen, aside):
    work = land(commits, reopen())
    git(root, "checkout", "-q", *aside, "ralph/job")
    reopen()
    commit(root, {"note": ""})
    reopen()
    git(root, "checkout", "-q", "main")
    assert commits.is_ancestor(work, reopen().tip())
    assert reopen().unmerged()


def test_a_dry_run_changes_no_ref(root, head, commits, reopen):
    assert reopen(create=False).tip() == head
    assert git(root, "for-each-ref", "--format=%(refname)") == "refs/heads/main"
    land(commits, reopen())
    squashed, refs = squash(root), git(root, "for-each-ref")
    assert reopen(create=False).tip() == squashed
    assert git(root, "for-each-ref") == refs


def test_it_does_not_move_while_checked_out(root, head, commits, reopen, tmp_path):
    branch, linked = reopen(), tmp_path / "linked"
    git(root, "worktree", "add", "-q", str(linked), branch.name)
    later = commit(root, {"a.txt": "main\n"})
    assert reopen().tip() == head
    assert not branch.land(head, later)
    with pytest.raises(CannotWork, match="checked out"):
        forget_loop(commits, "job")
    theirs = commit(linked, {"a.txt": "person\n"})
    assert subprocess.run(["git", "rebase", "main"], cwd=linked, capture_output=True).returncode
    assert branch.checked_out_at() == linked
    git(linked, "rebase", "--abort")
    git(linked, "checkout", "-q", "--detach")
    assert branch.checked_out_at() is None
    assert branch.tip() == reopen().tip() == theirs


def test_a_lock_is_waited_for_and_then_explained(root, commits, reopen):
    branch, lock = reopen(), root / ".git/refs/heads/ralph/job.lock"
    lock.touch()
    with pytest.raises(CannotWork, match=r"job\.lock is in the way"):
        land(commits, branch)
    threading.Timer(0.1, lock.unlink).start()
    assert land(commits, branch) == branch.tip()


@pytest.mark.parametrize(
    ("wanted", "taken", "name"),
    [(None, "x", "ralph/new"), ("feature", "x", "feature"), (None, "ralph/new", "ralph/job")],
)
def test_a_renamed_loop_keeps_its_work(root, commits, reopen, wanted, taken, name):
    git(root, "branch", taken)
    work = land(commits, reopen(wanted))
    commits.keep("job", "candidates/1", work)
    rename_loop(commits, "job", "new")
    renamed = Branch.open(commits, "new", wanted)
    assert (renamed.name, renamed.tip()) == (name, work)
    assert git(root, "rev-parse", "refs/ralph/new/candidates/1") == work
    assert not git(root, "for-each-ref", "refs/ralph/job")
