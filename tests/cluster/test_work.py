"""What reaches a worker, what it does with it, and what comes back."""

import hashlib
import random
import subprocess

from support import offline
from support.hollow_work import HONEST_WORK
from support.loops import DONE, Project, plan
from support.parts import commit, git, need, write

PLAN = ("--tasks", "tasks.json")


def test_a_job_cannot_loosen_a_workers_sandbox(cluster_of):
    need("bwrap")
    cluster = cluster_of("Look around")
    write(cluster.scratch, {"careful/notes": "private"})
    variables = {"KEPT": "private", "LENT": "lent"}
    cluster.worker("careful", "--env", "LENT", sandbox="bwrap", env=variables)
    look = f'echo "$KEPT$LENT$(cat {cluster.scratch}/careful/notes)"'
    job = ("--agent-cmd", f"{look} > seen; {DONE}", "--verify", f'[ "$({look})" = lent ]')
    loose = ("--sandbox", "none", "--env", "KEPT")
    output = cluster.ralph("run", *PLAN, *job, *loose, *cluster.flags).ends(0)
    assert cluster.project.landed("seen") == "lent"
    assert "keeps to its own sandbox. If the job needs it to: --env KEPT" in output


def test_hidden_tests_and_logs_may_be_larger_than_temporals_payloads(cluster_of):
    noise = random.Random(1).randbytes(3 * 2**20)
    digest = hashlib.sha256(noise).hexdigest()
    cluster = cluster_of("Make it")
    settings = f"""
        tasks = "tasks.json"
        [[gates]]
        name = "hidden"
        run = "sha256sum data | grep {digest} && test -e made"
        holdout = "{cluster.scratch}/hidden"
        [[gates]]
        name = "open"
        run = "head -c 3000000 /dev/urandom > picture"
        artifacts = ["picture"]
    """
    write(cluster.scratch, {"hidden/data": noise})
    write(cluster.project.root, {".ralph/default/loop.toml": settings})
    cluster.worker("only")
    cluster.run(f"echo at work; touch made; {DONE}", verify=None).ends(0)

    history = cluster.project.root / ".ralph/default/history"
    assert {file.stat().st_size for file in history.rglob("picture")} == {3_000_000}
    assert "at work" in next(history.rglob("agent.log")).read_text()
    blob = git(cluster.scratch, "hash-object", "hidden/data")
    for repository in (cluster.remote, *cluster.scratch.glob("only/**/workers/1/*/repo")):
        assert subprocess.run(["git", "cat-file", "-e", blob], cwd=repository).returncode == 1


def test_a_run_waits_for_a_worker_and_a_merge_needs_none(cluster_of):
    cluster = cluster_of("One")
    project = cluster.project
    doctor = project.ralph("doctor", *PLAN, "--verify", "true", *cluster.flags)
    assert doctor.returncode
    assert f"No worker is polling the queue {cluster.queue}" in " ".join(doctor.stdout.split())

    coordinator = cluster.run(f"touch made; {DONE}", *PLAN)
    coordinator.says(f"ralph worker --temporal {cluster.address} --task-queue {cluster.queue}")
    worker = cluster.worker("late")
    coordinator.ends(0)
    assert f"Worker {worker.process.pid}@" in cluster.ralph("doctor", *cluster.flags).ends(0)

    worker.process.terminate()
    worker.ends(0)
    write(project.root, {"mine": "mine"})
    git(project.root, "add", "mine")
    git(project.root, "commit", "-qm", "Move on")
    assert "Gates run on this machine" in cluster.ralph("merge").ends(0)
    assert (project.root / "made").exists()
    assert cluster.refs() == []


def test_a_workers_fault_ends_the_run_and_names_the_worker(cluster_of):
    cluster = cluster_of("One")
    git(cluster.scratch, "init", "-q", "--bare", "other.git")
    worker = cluster.worker("pinned", "--git-remote", cluster.scratch / "other.git")
    output = cluster.run(DONE, *PLAN).ends(5)
    assert f"Worker {worker.process.pid}@" in output
    assert f"takes work only through {cluster.scratch}/other.git" in output
    assert cluster.project.calls() == 0
    assert cluster.refs() == []


def test_a_real_agent_works_on_the_workers_login(tmp_path):
    need("temporal")
    project = Project(tmp_path, {"tasks.json": plan("Greet")})
    git(tmp_path, "init", "-q", "--bare", "remote.git")
    script = """
        TEMPORAL_VERSION_CHECK_DISABLED=1 temporal server start-dev --headless > ../server.log &
        until grep -q :7233 ../server.log; do sleep 0.1; done
        RALPH_HOME=~/worker ralph worker --temporal 127.0.0.1:7233 --sandbox bwrap &
        env -u ANTHROPIC_API_KEY -u ANTHROPIC_BASE_URL ralph run --tasks tasks.json -n 1 \\
            --verify 'test -z "$ANTHROPIC_API_KEY"' --temporal 127.0.0.1:7233 \\
            --git-remote ../remote.git
    """
    turns = [{"shell": "echo hello > greeting"}, {"text": "<promise>DONE</promise>"}]
    ran = offline.run(["sh", "-c", script], {"claude": turns}, home=project.home, cwd=project.root)
    assert ran.process.returncode == 0, ran.process.stdout + ran.process.stderr
    assert project.landed("greeting") == "hello"
    assert project.events("agent_ended")[0]["usage"]["cost_usd"] > 0


def test_a_worker_tries_whether_the_tests_bite(cluster_of):
    cluster, work = cluster_of("Charge shipping"), HONEST_WORK["a feature"]
    commit(cluster.project.root, work.shop.files)
    write(cluster.scratch / "change", work.change)
    cluster.worker("only")
    agent = f"cp {cluster.scratch}/change/* .; {DONE}"
    cluster.run(agent, *PLAN, "--proof", "required", verify=work.shop.run).ends(0)
    assert cluster.project.json("status")["tasks"][0]["proof_level"] == "tested"
    assert cluster.refs() == []
