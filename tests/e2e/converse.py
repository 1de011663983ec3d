"""Runs attempts through the local executor, and prints what each came to."""

import json
import sys
from contextlib import ExitStack, closing
from dataclasses import asdict
from pathlib import Path

from ralph.core.settings import AgentModel, Settings
from ralph.repo import Checkout
from ralph.sandbox import open_sandbox
from ralph.system.git import git
from ralph.work.executor import AttemptRequest, Callbacks
from ralph.work.local_executor import LocalExecutor


def main(agent, kind, folder, steps):
    """A step is an attempt's prompt, with what else its request has. `crowded` takes its bench."""
    root, benches = Path.cwd(), Path(folder, "benches")
    commit = git(root, "rev-parse", "HEAD").strip()
    with closing(open_sandbox(kind, checkout=root, hidden=[benches], agent=agent)) as sandbox:
        executor = LocalExecutor(Checkout.find(root), benches, sandbox)
        for number, step in enumerate(json.loads(steps)):
            agent_model, said, spent = (
                AgentModel(agent=agent, model=step.pop("model", None)),
                [],
                [],
            )
            with ExitStack() as stack:
                if step.pop("crowded", False):
                    stack.enter_context(executor.workspace("agent"))
                logs = Path(folder, f"logs-{number}")
                request = AttemptRequest(
                    Settings(),
                    commit,
                    agent_model=agent_model,
                    folder=logs,
                    label="agent",
                    timeout=100,
                    **step,
                )
                done = executor.attempt(
                    request, Callbacks(activity=said.append, spent=spent.append)
                )
            most = max((usage.tokens or 0 for usage in spent), default=0)
            print(json.dumps({**asdict(done.reply), "said": said, "most": most}))


if __name__ == "__main__":
    main(*sys.argv[1:])
