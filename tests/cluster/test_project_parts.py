"""What a project needs beside its files, on a worker."""

import subprocess

from support.loops import DONE
from support.parts import git, need, write


def test_a_worker_has_the_services_the_main_branches_and_the_tags(cluster_of):
    need("bwrap", "redis-cli")
    cluster = cluster_of("Make it")
    root, fresh = cluster.project.root, 'test "$(redis-cli -u "$REDIS_URL" incr visits)" = 1'
    git(root, "tag", "-am", "One", "v1")
    ahead = git(root, "commit-tree", "-p", "HEAD", "-m", "Private", "HEAD^{tree}")
    for ref in ("remotes/origin/trunk", "heads/master", "heads/private", "tags/later"):
        git(root, "update-ref", f"refs/{ref}", ahead)
    git(root, "symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/trunk")
    settings = 'reset = "echo >> ../resets"\n[[services]]\nname = "cache"\npreset = "redis"'
    write(root, {".ralph/default/loop.toml": settings})
    cluster.worker("only", sandbox="bwrap")
    agent = f"{fresh} && git for-each-ref --format='%(refname:lstrip=2)' > made && {DONE}"
    gate = f"{fresh} && git describe && git diff origin/trunk...HEAD"
    flags = ("--tasks", "tasks.json", "--agent-cmd", agent, "--verify", gate)
    cluster.ralph("run", *flags, *cluster.flags).ends(0)
    assert cluster.project.landed("made").split() == [
        *("main", "master", "work", "origin/HEAD", "origin/trunk", "v1")
    ]
    assert (root.parent / "resets").read_text().count("\n") >= 3
    assert subprocess.run(["git", "cat-file", "-e", ahead], cwd=cluster.remote).returncode == 1
    assert cluster.refs() == []
