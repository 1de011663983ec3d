import json
import sys

import pytest

from ralph.api.finishing.merge import merge
from ralph.api.finishing.pull_request import open_pull_request
from ralph.errors import CannotWork
from support.finished import commit_only, finished
from support.parts import git

# Takes only flags that gh's manual has, and refuses what GitHub would.
GH = """
import argparse, json, pathlib, subprocess, sys
here = pathlib.Path(sys.argv[0]).parent.parent
kept, url = here / "pr.json", "https://github.example/o/r/pull/7"
parser = argparse.ArgumentParser(allow_abbrev=False)
pr = parser.add_subparsers(required=True).add_parser("pr").add_subparsers(dest="verb")
listing, create, edit = (pr.add_parser(v, allow_abbrev=False) for v in ("list", "create", "edit"))
listing.add_argument("--head")
listing.add_argument("--state", choices=["open", "closed", "merged", "all"])
listing.add_argument("--json")
create.add_argument("--head", required=True)
create.add_argument("--title", required=True)
create.add_argument("--draft", action="store_true")
edit.add_argument("url", choices=[url])
for verb in (create, edit):
    verb.add_argument("--base")
    verb.add_argument("--body-file", required=True, choices=["-"])
args = parser.parse_args()
if (here / "logged-out").exists():
    sys.exit("To get started with GitHub CLI, please run:  gh auth login")
if args.verb == "list":
    found = [{"url": url + "1", "isCrossRepository": True}]
    found += [{"url": url, "isCrossRepository": False}] * kept.exists()
    print(json.dumps([{key: one[key] for key in args.json.split(",")} for one in found]))
    sys.exit()
body = sys.stdin.read()
assert len(body) <= 65536 and kept.exists() == (args.verb == "edit")
if args.verb == "create":
    subprocess.run(["git", "-C", here / "remote", "show-ref", "-q", args.head], check=True)
kept.write_text(json.dumps({**vars(args), "body": body}))
print(url)
"""
TITLE = "--repo=x $(touch made) `id`"


@pytest.fixture
def hosted(tmp_path, monkeypatch):
    project, loop = finished(tmp_path, tasks=(TITLE,))
    git(tmp_path, "init", "-q", "--bare", "remote")
    git(project.root, "remote", "add", "origin", str(tmp_path / "remote"))
    git(project.root, "push", "-qu", "origin", "main")
    (project.bin / "gh").write_text(f"#!{sys.executable} -S{GH}")
    (project.bin / "gh").chmod(0o755)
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
