import json

import pytest

from ralph.api.finishing.merge import merge
from ralph.api.finishing.pull_request import open_pull_request
from ralph.errors import CannotWork
from support.finished import commit_only, finished
from support.parts import git
from support.pull_requests import give_remote

TITLE = "--repo=x $(touch made) `id`"


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    project, loop = finished(tmp_path, tasks=(TITLE,))
    give_remote(project)
    monkeypatch.setenv("PATH", project.env["PATH"])
    return project, loop, tmp_path / "remote"


def test_a_pull_request_is_opened_then_updated_and_never_forced(hosted, tmp_path):
    project, loop, remote = hosted
    (hook := project.root / ".git/hooks/pre-push").write_text(f"#!/bin/sh\ntouch {tmp_path}/hook")
    hook.chmod(0o755)
    loop.report_file.write_text("stale")
    assert "Opened https://github.example/o/r/pull/7" in project.ralph("pr", "--draft").stdout
    made = json.loads((tmp_path / "pr.json").read_text())
    assert (made["title"], made["base"], made["draft"]) == (f"T1: {TITLE}", "main", True)
    assert made["body"] == loop.report_file.read_text() != "stale"
    assert git(remote, "show", "ralph/default:T1.txt") == "T1"
    assert (tmp_path / "hook").exists()

    assert not open_pull_request(loop).created
    assert json.loads((tmp_path / "pr.json").read_text())["verb"] == "edit"

    commit_only(project.root, {"theirs": ""})
    git(project.root, "push", "-qf", "origin", "main:ralph/default")
    with pytest.raises(CannotWork, match="never forced"):
        open_pull_request(loop)
    assert git(remote, "rev-parse", "ralph/default") == git(project.root, "rev-parse", "main")


def test_what_is_missing_is_named_and_nothing_is_pushed(hosted, tmp_path, monkeypatch):
    project, loop, remote = hosted
    (tmp_path / "logged-out").touch()
    with pytest.raises(CannotWork, match="gh auth login"):
        open_pull_request(loop)
    with monkeypatch.context() as patch:
        (only_git := tmp_path / "only-git").mkdir()
        (only_git / "git").symlink_to(git(tmp_path, "--exec-path") + "/git")
        patch.setenv("PATH", str(only_git))
        with pytest.raises(CannotWork, match="gh is not on PATH"):
            open_pull_request(loop)
    git(project.root, "remote", "remove", "origin")
    with pytest.raises(CannotWork, match="no remote"):
        open_pull_request(loop)
    merge(loop)
    with pytest.raises(CannotWork, match="nothing to merge"):
        open_pull_request(loop)
    assert git(remote, "branch", "--list", "ralph/*") == ""
