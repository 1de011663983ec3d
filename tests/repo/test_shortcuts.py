"""What the runner remembers, to spare a git process, must be what git would say."""

import random
import subprocess
from concurrent.futures import ThreadPoolExecutor

import pytest

from ralph.repo import Branch, Checkout, Commits, WorkingCopy
from ralph.repo.git_output import raw_changes
from ralph.system.files import Program, mirror
from support.parts import git, write

PATHS = ["a", "a.txt", "a/b", "src", "src/app.py", "src/deep/er/x", "é/ü", "out/tracked"]
MEDDLING = [
    "true",
    "true",
    "mkdir -p .ralph/job; touch .ralph/job/memory.md",
    "mkdir -p empty/er .venv/lib; touch stray",
    'for f in $(find . -type f -not -path "./.*"); do rm "$f"; mkdir "$f"; touch "$f/x"; done',
    "for d in src/deep/er src; do [ ! -d $d ] || git init -q $d; done",
    "git ls-files -z | xargs -0 rm -f",
    "echo more >> .gitignore; git add -A; git commit -qm x; touch .git/hooks",
]


def files(folder):
    found = (p for p in folder.rglob("*") if p.relative_to(folder).parts[0] != ".git")
    listed = {str(p.relative_to(folder)): p.is_file() and p.read_bytes() for p in found}
    return {name: data for name, data in listed.items() if not name.startswith(".venv")}


def test_a_used_workspace_ends_up_like_a_new_one(root, head, commits, workspace, tmp_path):
    chance, trees = random.Random(1), [commits.tree(head)]
    for step in range(24):
        edits = {path: chance.choice([None, b"1", b"2"]) for path in chance.sample(PATHS, 1)}
        trees.append(tree := commits.edit(trees[-1], edits))
        for old in (trees[-2], trees[0]):
            listed = git(root, "diff-tree", "-r", "-z", "--no-renames", old, tree)
            assert commits.changes(old, tree) == raw_changes(listed)
        subprocess.run(["sh", "-ec", MEDDLING[step % 8]], cwd=workspace.path, check=True)
        if chance.random() < 0.5:
            left = workspace.snapshot(frozen=[".ralph"], skip=[".venv"]).tree
            listed = git(root, "diff-tree", "-r", "-z", "--no-renames", head, left)
            assert commits.changes(head, left) == raw_changes(listed)
        workspace.reset(head, tree, keep=[".venv"])
        fresh = WorkingCopy(commits.checkout, tmp_path / f"fresh-{step}")
        fresh.reset(head, tree)
        assert files(workspace.path) == files(fresh.path), step
        assert files(workspace.path / ".git").keys() == files(fresh.path / ".git").keys()


def test_the_subjects_of_our_own_commits_are_as_git_lists_them(root, head, commits):
    tip = head
    for message in ["One", "Two é\n\nBody", "Two\nlines", "", " Indented ", "Tab\tbed", "Last"]:
        tip = commits.commit(commits.tree(head), [tip], message)
        listed = git(root, "rev-list", "-3", "--oneline", tip)
        assert "\n".join(commits.subjects(tip, 3)).strip() == listed


def test_a_file_named_after_the_commit_is_work_like_any_other(head, commits, workspace):
    write(workspace.path, {head: ""})
    assert [change.path for change in commits.changes(head, workspace.snapshot().tree)] == [head]


def test_jobs_side_by_side_each_get_their_own_work_landed(root, head, commits, tmp_path):
    branch = Branch.open(commits, "job", None)

    def job(number):
        workspace = WorkingCopy(commits.checkout, tmp_path / f"job-{number}")
        for step in range(3):
            workspace.reset(base := branch.tip())
            write(workspace.path, {(name := f"src/{number}/{step}"): "work"})
            tree = workspace.snapshot().tree
            assert [change.path for change in commits.changes(base, tree)] == [name]
            commits.keep("job", f"candidates/{number}-{step}", commits.commit(tree, [base], name))
            landed = False
            while not landed:
                merged = commits.merge(base, tip := branch.tip(), tree).tree
                landed = branch.land(tip, commits.commit(merged, [tip], name))

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(job, range(4)))
    assert len(git(root, "diff", "--name-only", head, branch.tip()).split()) == 12
    assert len(git(root, "for-each-ref", "refs/ralph/job/candidates").split("\n")) == 12


def test_a_reset_knows_when_it_left_nothing_ignored(head, workspace):
    write(workspace.path, {".venv/x": ""})
    workspace.reset(head, keep=[".venv"])
    assert workspace.left_only([".venv"])
    assert not workspace.left_only([])
    write(workspace.path, {"src/out/report": ""})
    workspace.reset(head, keep=[".venv"])
    assert not workspace.left_only([".venv"])


@pytest.mark.parametrize("place", ["--local", "--global", "included"])
def test_a_changed_git_setting_is_seen_at_once(root, tmp_path, place):
    if place == "included":
        git(root, "config", "include.path", tmp_path / "later")
        place = f"--file={tmp_path}/later"
    checkout = Checkout.find(root)
    for value in "123":
        assert checkout.settings() == checkout.settings()
        git(root, "config", place, "a.b", value)
        assert checkout.settings()["a.b"] == value


def test_a_packed_branch_and_an_alias_of_it_are_found(root, head, commits):
    branch = Branch.open(commits, "job", None)
    git(root, "pack-refs", "--all")
    assert (branch.tip(), branch.checked_out_at()) == (head, None)
    git(root, "symbolic-ref", "refs/heads/alias", "refs/heads/ralph/job")
    git(root, "symbolic-ref", "HEAD", "refs/heads/alias")
    assert branch.checked_out_at() == root


def test_a_mirror_writes_through_no_link(tmp_path):
    write(tmp_path, {"theirs/a": "theirs", "own/same": "1", "own/c/d": "", "own/more": ""})
    own = tmp_path / "own"
    (own / "folder").symlink_to(tmp_path / "theirs")
    (own / "link").symlink_to(tmp_path / "theirs/a")
    (own / "hard").hardlink_to(tmp_path / "theirs/a")
    wanted = dict.fromkeys(["folder/a", "link", "hard", "same", "c"], b"mine!!")
    mirror(own, wanted | {"empty": None})
    assert files(own) == wanted | {"folder": False, "empty": False}
    assert files(tmp_path / "theirs") == {"a": b"theirs"}


def test_a_mirror_mends_a_program_that_lost_its_mode(tmp_path):
    for _ in range(2):
        mirror(tmp_path, {"run": Program(b"#!/bin/sh\necho ran")})
        assert subprocess.check_output([tmp_path / "run"]) == b"ran\n"
        (tmp_path / "run").chmod(0o644)


def test_many_files_are_read_by_one_process(root, head, commits, monkeypatch, tmp_path):
    texts = {f"tests/é {n}\n/test_{n}.py": f"{n}\n".encode() * n for n in range(30)}
    tree = commits.edit(commits.tree(head), {**texts, "large": bytes(5 * 2**20)})
    commits = Commits(commits.checkout, tmp_path / "other")
    monkeypatch.setenv("GIT_TRACE", str(tmp_path / "trace"))
    monkeypatch.setattr("ralph.repo.object_reader._OPEN_SECONDS", 30)
    assert {path: commits.read(tree, path) for path in texts} == texts
    for path in ("tests", "tests/none", "large/x", "../x", "large"):
        assert commits.read(tree, path) is None
    assert len((tmp_path / "trace").read_text().splitlines()) == 1
