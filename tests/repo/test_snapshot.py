import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.repo import WorkingCopy
from ralph.repo.snapshot import rules_in_force
from support.parts import commit, git, repository, write


@pytest.fixture
def changed(commits, workspace):
    def changed(**options):
        snapshot = workspace.snapshot(**options)
        paths = [c.path for c in commits.changes(commits.checkout.head(), snapshot.tree)]
        return paths, " ".join(snapshot.warnings)

    return changed


def test_it_matches_what_git_add_would_take(workspace):
    here = workspace.path
    shutil.rmtree(here / "src")
    (here / "src").symlink_to("/")
    (here / "a.txt").unlink()
    write(here, dict.fromkeys(["a.txt/in", "-rf", ":(x)", "ü \n*", "bad\udcff", "run"], "x"))
    (here / "run").chmod(0o755)
    snapshot = workspace.snapshot()
    git(here, "add", "-A")
    assert (snapshot.tree, snapshot.warnings) == (git(here, "write-tree"), ())


def test_frozen_and_skipped_paths_stay_as_the_commit_has_them(commits, head, workspace, changed):
    workspace.reset(head, commits.edit(head, {"src/earlier.py": b"", "a.txt": None}))
    write(workspace.path, {"src/app.py": "", "src/new.py": "", "srcs": "", "copy/x": ""})
    (workspace.path / "plans").symlink_to("src")
    assert changed(frozen=["src/", "a.txt", "plans/tasks.json"], skip=["copy"]) == (["srcs"], "")
    workspace.reset(head)
    assert git(workspace.path, "status", "--porcelain") == ""


def test_a_new_process_takes_over_after_a_kill_and_a_gc(root, commits, head, workspace):
    workspace.reset(head, commits.edit(head, {"earlier": b"1"}))
    write(workspace.path, {"later": "2", "../runner.git/index.lock": ""})
    os.utime(workspace.path.parent / "runner.git/index", (2**31, 2**31))
    git(root, "gc", "-q", "--prune=now")
    tree = WorkingCopy(commits.checkout, workspace.path.parent).snapshot().tree
    assert (commits.read(tree, "earlier"), commits.read(tree, "later")) == (b"1", b"2")


@pytest.mark.parametrize("rules", ["", None, "dist/\n"])
def test_losing_the_ignore_rules_lets_nothing_in(workspace, changed, rules):
    write(workspace.path, {".gitignore": rules, "out/x": "", "src/.env": "", ":new": ""})
    for _ in range(2):
        paths, warnings = changed()
        assert paths == [".gitignore", ":new"]
        assert "out/x, src/.env" in warnings


def test_a_path_can_be_plainly_unignored(root, workspace, changed):
    workspace.reset(commit(root, {".gitignore": "out/\n.env\nlib/\n"}))
    write(workspace.path, {".gitignore": "!lib/\n", "out/x": "", "lib/y": ""})
    assert changed()[0] == [".gitignore", "lib/y"]
    workspace.reset(git(root, "rev-parse", "HEAD"))
    write(workspace.path, {".gitignore": "out/\n.env\n", "out/x": "", "lib/y": ""})
    assert changed() == ([".gitignore", "lib/y"], "")


@given(st.lists(st.from_regex(rb"[a-z*/]{1,5}", fullmatch=True), unique=True), st.data())
def test_rules_are_only_dropped_by_an_edit_that_keeps_most(rules, data):
    kept = rules[: data.draw(st.integers(0, len(rules)))]
    in_force = set(rules_in_force(b"\r\n".join(rules), b"\n".join(kept)).split())
    assert in_force == set(kept if len(kept) > len(rules) / 2 else rules)


def test_litter_stays_out_unless_the_project_commits_it(root, workspace, changed):
    workspace.reset(commit(root, {"fixtures [1]/node_modules/a.js": ""}))
    litter = ["src/__pycache__/a.pyc", "node_modules/m.js", ".venv/x", "p.egg-info/x"]
    write(workspace.path, dict.fromkeys([*litter, "fixtures [1]/node_modules/b.js"], ""))
    assert changed() == (["fixtures [1]/node_modules/b.js"], "")


def test_the_users_own_ignore_rules_hold(root, head, workspace, changed, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    write(tmp_path, {"config/git/ignore": "*.swp"})
    write(root, {".git/info/exclude": "scratch\n"})
    workspace.reset(head)
    write(workspace.path, {"a.swp": "", "scratch": "", "b": "", ".git/info/exclude": "b\n"})
    assert changed() == (["b"], "")


def test_nested_repositories_are_taken_as_files(workspace, changed):
    repository(workspace.path / "lib", {"x": "", ".gitignore": "target\n"})
    write(repository(workspace.path / "lib/inner", {}), {"y": "", "target/z": ""})
    (workspace.path / "a.txt").unlink()
    repository(workspace.path / "a.txt", {"z": ""})
    paths, warnings = changed()
    assert paths == ["a.txt", "a.txt/z", "lib/.gitignore", "lib/inner/y", "lib/x"]
    assert "a.txt, lib, lib/inner" in warnings


def test_files_that_git_should_not_or_cannot_store_are_named(workspace, changed):
    attributes = "*.rc working-tree-encoding=UTF-16\n"
    write(workspace.path, {"huge": "", "git~1/x": "", "a.rc": "text", ".gitattributes": attributes})
    os.truncate(workspace.path / "huge", 2**32)
    paths, warnings = changed()
    assert paths == [".gitattributes"]
    assert "over 100 MB: huge" in warnings
    assert "can't store them: a.rc, git~1/x" in warnings
