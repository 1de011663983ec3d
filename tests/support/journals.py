"""A loop with a journal written event by event, for histories too long or too odd to run."""

import json

from ralph.core import events as e
from ralph.core.reply import Usage
from ralph.store.journal import as_json
from ralph.store.loops import Loop
from support.parts import repository, write


class History:
    def __init__(self, folder, tasks):
        """`tasks` are a plan's rows; each gets an id, counting from T1."""
        rows = [{"id": f"T{n}", "status": "open", **row} for n, row in enumerate(tasks, 1)]
        files = {
            "tasks.json": json.dumps({"version": 1, "tasks": rows}),
            ".ralph/night/loop.toml": 'tasks = "tasks.json"',
        }
        self.loop = Loop(repository(folder.resolve() / "repo", files), "night")
        self.tasks = [e.TaskRef(row["id"], row["title"]) for row in rows]
        self.events, self.runs, self.iterations = [], 0, 0
        self.start()

    def add(self, *events):
        self.events += events

    def start(self):
        self.runs += 1
        job = e.RunSummary(
            "night", "ralph/night", "0" * 40, "tasks.json", None, "claude", "", (), {}, {}
        )
        self.add(e.RunStarted(self.runs, False, job, {}, "ralph run"))

    def iterate(self, task, result="landed", cost=0.5, model="small", files=(), **ending):
        n = self.iterations = self.iterations + 1
        ending = {"reason": "it held", "commit": f"{n:07}" + "a" * 33, **ending}
        self.add(
            e.IterationStarted(n, task, "0" * 40, "claude"),
            e.AgentStarted(n, "attempt", "claude", None, n, task),
            e.AgentEnded(n, Usage(1000, cost), 1.0, model),
            e.IterationEnded(n, task, result, **ending),
        )
        write(self.loop.iteration_folder(n), dict(files))

    def saved(self):
        lines = (
            json.dumps({**as_json(event), "at": 1.7e9 + 20 * n})
            for n, event in enumerate(self.events)
        )
        self.loop.make_history()
        self.loop.journal_file.write_text("".join(f"{line}\n" for line in lines))
        return self.loop
