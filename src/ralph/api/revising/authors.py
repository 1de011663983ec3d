"""Finds the task that wrote a file's lines."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass

from ralph.api.history import branch_of
from ralph.api.status import plan_of
from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.store.journal import read_events
from ralph.store.loops import Loop
from ralph.system.git import try_git


@dataclass(frozen=True)
class Authors:
    loop: Loop
    tip: str
    landings: dict[str, Task]  # by commit, oldest first; none that is undone or left the plan

    @classmethod
    def of(cls, loop: Loop) -> "Authors":
        events, state = read_events(loop)
        tip = branch_of(loop, state).tip()
        tasks = {task.key: task for task in plan_of(loop, state)[0].tasks}
        landings: dict[str, Task] = {}
        for event in events:
            match event:
                case e.IterationEnded(result="landed", commit=str(at)) if event.task.key in tasks:
                    landings[at] = tasks[event.task.key]
                case e.TaskReopened() if event.revert:
                    landings = {at: t for at, t in landings.items() if t.key != event.task.key}
        return cls(loop, tip, landings)

    def commits(self, task: Task) -> tuple[str, ...]:
        return tuple(commit for commit, one in self.landings.items() if one.key == task.key)

    def last(self) -> Task | None:
        """The task that landed last, among those that a run would take."""
        return next((t for t in reversed(self.landings.values()) if t.status != "skipped"), None)

    def wrote(self, comment: e.LineComment) -> Task | None:
        written = Counter(self.landings[at] for at in self._blame(comment) if at in self.landings)
        task = written.most_common(1)[0][0] if written else self._last_to_change(comment.path)
        return task if task and task.status != "skipped" else None

    def _blame(self, comment: e.LineComment) -> Iterable[str]:
        if not comment.line:
            return ()
        lines, commit = f"-L{comment.line},{comment.last_line or comment.line}", comment.commit
        flags = "--porcelain", "--no-textconv", "--ignore-revs-file=", lines
        found = try_git(self.loop.root, "blame", *flags, commit or self.tip, "--", comment.path)
        return re.findall(r"(?m)^([0-9a-f]{40,64}) \d", found.stdout.decode(errors="replace"))

    def _last_to_change(self, path: str) -> Task | None:
        """The landings are asked and not the branch, where a squash may have replaced them."""
        listed = "".join(f"{commit}\n" for commit in self.landings).encode()
        command = "--literal-pathspecs", "rev-list", "--no-walk", "--ignore-missing", "--stdin"
        changed = try_git(self.loop.root, *command, "--", path, stdin=listed).stdout.decode()
        return next((self.landings[at] for at in reversed(self.landings) if at in changed), None)
