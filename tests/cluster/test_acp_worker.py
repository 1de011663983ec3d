import json
import shlex
from pathlib import Path

from support.parts import commit, need, write

AGENT = Path(__file__).parents[1] / "agents/acp_agent.py"


def test_a_worker_runs_a_ready_made_acp_agent_in_its_sandbox_with_its_own_login(cluster_of):
    need("bwrap")
    cluster = cluster_of("Look around")
    look = "echo $MISTRAL_API_KEY | wc -c > seen; cat ~/.vibe/config.toml >> seen"
    steps = [["tool", "execute", look], ["cost", 0.25, "USD"], ["say", "<promise>DONE</promise>"]]
    commit(cluster.project.root, {"agent.py": AGENT.read_text()})
    start = f"#!/bin/sh\nexec python agent.py {shlex.quote(json.dumps({'steps': steps}))}\n"
    write(cluster.scratch, {"bin/vibe-acp": start, "one/.vibe/config.toml": "# the worker's\n"})
    (cluster.scratch / "bin/vibe-acp").chmod(0o755)
    cluster.worker("one", sandbox="bwrap", env={"MISTRAL_API_KEY": "dummy"})

    job = ("--agent", "vibe", "--tasks", "tasks.json", "--verify", "true")
    assert "$0.25" in cluster.ralph("run", *job, *cluster.flags).ends(0)
    assert cluster.project.landed("seen") == "6\n# the worker's"
