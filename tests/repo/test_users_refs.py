import subprocess
import time

from ralph.repo import users_refs
from support.parts import commit, git, write


def refs(folder):
    return git(folder, "for-each-ref", "--format=%(refname) %(objectname) %(symref)").splitlines()


def test_refs_can_be_read_and_no_change_to_them_lasts_or_gets_out(root, head, workspace):
    git(root, "tag", "-am", "One", "v1.0")
    git(root, "update-ref", "refs/remotes/origin/main", head)
    git(root, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main")
    git(root, "branch", "work/nested")
    git(root, "branch", "ralph/other")
    git(root, "tag", "версия")
    git(root, "pack-refs", "--all")
    git(root, "update-ref", "refs/notes/private", head)
    tip, here = commit(root, {"b": ""}), workspace.path
    users = refs(root)
    workspace.reset(tip)
    assert git(here, "diff", "--name-only", "origin...HEAD") == "b"
    assert git(here, "describe") == f"v1.0-1-g{tip[:7]}"
    seen = refs(here)
    assert {line.split()[0] for line in {*seen} ^ {*users}} == {
        "refs/heads/workspace",
        "refs/notes/private",
    }
    git(here, "branch", "-f", "main", head)
    git(here, "tag", "-d", "v1.0")
    git(here, "update-ref", "-d", "refs/remotes/origin/main")
    assert refs(root) == users
    workspace.reset(tip)
    assert refs(here) == seen


def test_each_move_of_a_ref_is_seen_and_only_a_users_starts_git(root, head, workspace, monkeypatch):
    later, listings = commit(root, {"b": ""}), []
    real = users_refs.git
    monkeypatch.setattr(users_refs, "git", lambda *args: listings.append(args) or real(*args))
    for ref, cost in (("ralph/job", 0), ("feature/deep/one", 1)):
        git(root, "branch", ref, head)
        time.sleep(0.06)
        workspace.reset(head)
        listings.clear()
        git(root, "branch", "-f", ref, later)
        workspace.reset(head)
        assert (git(workspace.path, "rev-parse", ref), len(listings)) == (later, cost)
    for ref in ("ralph/job", "feature/deep/one"):
        time.sleep(0.06)
        workspace.reset(head)
        git(root, "branch", "-D", ref)
        workspace.reset(head)
        assert git(workspace.path, "branch", "--list", ref) == ""


def test_a_broken_ref_stops_nothing(root, head, workspace):
    write(root, {".git/refs/tags/empty": "", ".git/refs/remotes/origin/HEAD": "ref: refs/gone\n"})
    write(root, {".git/refs/heads/lost": "1" * 40 + "\n"})
    workspace.reset(head)
    assert git(workspace.path, "diff", "main") == git(workspace.path, "status", "-s") == ""


def test_an_agent_that_leaves_the_loops_work_behind_is_warned(root, head, workspace):
    git(root, "branch", "old")
    workspace.reset(commit(root, {"b": ""}))

    def warned(*args):
        done = subprocess.run(["git", "checkout", *args], cwd=workspace.path, capture_output=True)
        assert done.returncode == 0
        return b"lacks the loop's work" in done.stderr

    assert [warned("-b", "mine"), warned("old", "--", "a.txt"), warned("old")] == [
        False,
        False,
        True,
    ]
