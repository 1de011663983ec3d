import os
import shutil
import subprocess
import sys

import pytest

from ralph.errors import CannotWork
from ralph.repo import Checkout, WorkingCopy
from support.parts import commit, git, need, write


def files(folder):
    found = (p for p in folder.rglob("*") if ".git" not in p.relative_to(folder).parts[:1])
    return {
        str(p.relative_to(folder)): (p.is_file() and p.read_bytes(), p.lstat().st_mode)
        for p in found
    }


def test_the_clone_has_history_and_refs_and_nothing_else_of_the_users(root, head, workspace):
    git(root, "remote", "add", "origin", "../elsewhere")
    git(root, "tag", "v1")
    workspace.reset(commit(root, {"b": ""}))
    assert workspace.path.name == root.name
    assert workspace.readable == (root / ".git/objects",)
    assert git(workspace.path, "log", "--format=%s") == "Change\nStart"
    refs = git(workspace.path, "for-each-ref", "--format=%(refname)").split()
    assert refs == ["refs/heads/main", "refs/heads/work", "refs/tags/v1"]
    assert git(workspace.path, "remote") == git(workspace.path, "status", "--porcelain") == ""


DAMAGE = [
    "rm -rf .git",
    "rm -rf .git; ln -s $OUTSIDE .git",
    "touch .git/index.lock ../runner.git/index.lock; echo broken > .git/config",
    "echo broken > ../runner.git/index",
    'rm -rf "$PWD"',
    'here=$PWD; cd ..; rm -rf "$here"; ln -s $OUTSIDE "$here"',
    "rm -rf src; ln -s $OUTSIDE src",
    "mv src moved; ln -s moved src",
    "rm a.txt; ln -s $OUTSIDE/app.py a.txt",
    "rm -r a.txt src; mkdir a.txt; touch a.txt/x src",
    "rm a.txt; mkfifo a.txt",
    "git init -q src; git init -q new; touch new/x; mkdir -p empty/er",
    "mkdir new; echo x > new/.gitignore; touch new/x",
    "echo '*' > src/.gitignore; touch src/hidden.py",
    "echo '* text eol=crlf' > .gitattributes; rm a.txt",
    "chmod +x a.txt; git commit -qam x; git checkout -q --orphan other",
]


@pytest.mark.parametrize("damage", DAMAGE)
@pytest.mark.parametrize("snapshot", [False, True])
def test_a_reset_mends(root, head, workspace, tmp_path, damage, snapshot):
    outside = tmp_path / "outside"
    write(outside, {"app.py": "theirs"})
    before, theirs = files(workspace.path), files(outside)
    script = f"OUTSIDE={outside}; {damage}"
    subprocess.run(["sh", "-ec", script], cwd=workspace.path, check=True)
    if snapshot:
        workspace.snapshot()
    workspace.reset(head)
    assert files(workspace.path) == before
    assert files(outside) == theirs
    assert not (workspace.path / "src/.git").exists()
    assert git(workspace.path, "status", "--porcelain") == ""
    assert git(workspace.path, "rev-parse", "HEAD") == head


LOCKED_OUT = """
import os, subprocess, sys
from pathlib import Path
from ralph.repo import Checkout, WorkingCopy
checkout = Checkout.find(Path(sys.argv[1]))
workspace = WorkingCopy(checkout, Path(sys.argv[2]))
for mode, snapshot in [("000", True), ("000", False), ("444", True), ("555", False)]:
    workspace.reset(checkout.head())
    script = "mkdir new; touch new/x src/y; chmod $0 a.txt new/x new src .git ."
    subprocess.run(["sh", "-ec", script, mode], cwd=workspace.path, check=True)
    if snapshot:
        print(workspace.snapshot().tree)
    workspace.reset(checkout.head())
    assert sorted(os.listdir(workspace.path)) == [".git", ".gitignore", "a.txt", "src"]
    assert all(os.stat(workspace.path / p).st_mode & 0o600 == 0o600 for p in ("a.txt", "src"))
"""


@pytest.mark.parametrize("bound", [True, False])
def test_permissions_taken_away_are_given_back(root, head, commits, tmp_path, bound):
    command = [sys.executable, "-c", LOCKED_OUT, root, tmp_path / "cache/agent"]
    if bound and os.getuid() == 0:
        need("setpriv")
        command = ["setpriv", "--bounding-set=-dac_override,-dac_read_search", *command]
    trees = subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout.split()
    assert trees == [commits.edit(head, {"new/x": b"", "src/y": b""})] * 2


def test_earlier_work_shows_as_uncommitted_and_ignored_files_stay(commits, head, workspace):
    write(workspace.path, {"out/deep/x": "", ".env": "", "src/node_modules/m/i.js": "", "junk": ""})
    tree = commits.edit(head, {"a.txt": None, "src/app.py": b"x = 2\n", "new": b""})
    workspace.reset(head, tree)
    assert git(workspace.path, "status", "--porcelain") == "D a.txt\n M src/app.py\n?? new"
    assert workspace.ignored() == [".env", "out", "src/node_modules"]
    assert workspace.snapshot().tree == tree


def test_same_size_rewrites_within_a_second_are_seen(commits, head, workspace):
    def imported():
        command = [sys.executable, "-ESc", "import app; print(app.x)"]
        return int(subprocess.check_output(command, cwd=workspace.path / "src"))

    for number in range(2, 6):
        tree = commits.edit(head, {"src/app.py": b"x = %d\n" % number})
        workspace.reset(head, tree)
        assert imported() == number
        write(workspace.path, {"src/app.py": "x = 0\n"})
        assert commits.read(workspace.snapshot().tree, "src/app.py") == b"x = 0\n"
    assert workspace.ignored() == ["src/__pycache__"]


def test_no_filter_or_hook_of_anyones_is_run(root, head, commits, tmp_path):
    run = f"touch {tmp_path}/ran; cat"
    for side in ("clean", "smudge"):
        git(root, "config", "--global", f"filter.users.{side}", run)
    workspace = WorkingCopy(commits.checkout, tmp_path / "agent")
    workspace.reset(head)
    git(workspace.path, "init", "-q", "nested")
    for folder in (workspace.path, workspace.path / "nested"):
        git(folder, "config", "filter.agents.clean", run)
        git(folder, "config", "core.fsmonitor", run)
        write(folder, {".gitattributes": "x filter=users\ny filter=agents\n", "x": "1", "y": "2"})
    tree = workspace.snapshot().tree
    workspace.reset(head)
    workspace.reset(head, tree)
    assert (workspace.path / "nested/y").read_text() == "2"
    assert not (tmp_path / "ran").exists()


def test_the_checkout_may_move_between_runs(root, head, workspace, tmp_path):
    (tmp_path / "moved").mkdir()
    moved = Checkout.find(root.rename(tmp_path / "moved" / root.name))
    again = WorkingCopy(moved, workspace.path.parent)
    again.reset(head)
    assert git(again.path, "log", "--format=%s") == "Start"


def test_a_snapshot_needs_a_reset_first(commits, tmp_path):
    with pytest.raises(CannotWork, match="never made ready"):
        WorkingCopy(commits.checkout, tmp_path / "new").snapshot()


def test_a_deleted_workspace_is_not_a_deletion_of_every_file(commits, head, workspace):
    shutil.rmtree(workspace.path)
    snapshot = workspace.snapshot()
    assert snapshot.tree == commits.tree(head)
    assert "was deleted" in snapshot.warnings[0]
