"""Lays a task's acceptance tests over its work, and takes them out again.

They stay off the branch until they pass, in a commit of their own on an earlier tip.
"""

from dataclasses import dataclass, replace

from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.core.text import one_line
from ralph.engine.jobs import Job
from ralph.engine.run import Run
from ralph.repo import Commits


def tests_in_force(job: Job, task: Task) -> e.AcceptanceTests | None:
    tests = job.run.state.records[task.key].acceptance
    settled = tests and tests.stage in ("kept", "corrected", "none")
    return tests if settled and job.settings.acceptance else None


def saved(run: Run, tests: e.AcceptanceTests, base: str, tree: str) -> e.AcceptanceTests:
    """Commit a new version of the tests, and keep the commit under refs/ralph/."""
    commit = run.commits.commit(tree, [base], f"Acceptance tests: {one_line(tests.task.id)}\n")
    run.commits.keep(run.loop.name, f"candidates/{tests.iteration}-acceptance", commit)
    return replace(tests, base=base, commit=commit)


@dataclass(frozen=True)
class Overlay:
    commits: Commits
    tip: str
    tree: str  # the tip with the tests and their set-up
    locked: frozenset[str]  # the tests' files
    replaced: frozenset[str]  # those of earlier versions, which a draft may still hold

    @classmethod
    def on(cls, job: Job, tests: e.AcceptanceTests, tip: str) -> "Overlay | None":
        """Merge the tests onto a tip. None if they are gone, or conflict with work on it."""
        commits = job.run.commits
        if not commits.exists(tests.commit):
            return None
        merged = commits.merge(tests.base, tip, tests.commit)
        if merged.conflicts and set(merged.conflicts).isdisjoint(tests.files):
            # Another task has set the project up meanwhile.
            without = commits.restore(tests.commit, merged.conflicts, tests.base)
            merged = commits.merge(tests.base, tip, without)
        replaced = frozenset(job.run.state.records[tests.task.key].replaced_tests)
        return (
            cls(commits, tip, merged.tree, frozenset(tests.files), replaced)
            if merged.tree
            else None
        )

    def added_to(self, tree: str) -> str:
        """The tree with the tests as written, and with the set-up files that it hasn't changed."""
        own = self._differing(self.tip, tree)
        setup = self._differing(self.tip, self.tree) - own
        return self.commits.restore(tree, self.locked | self.replaced | setup, self.tree)

    def put_back_in(self, tree: str) -> str:
        return self.commits.restore(tree, self.locked, self.tree)

    def removed_from(self, tree: str) -> str:
        """The tree without the tests, or the set-up files that it has left as they came."""
        setup = self._differing(self.tip, self.tree) - self._differing(self.tree, tree)
        return self.commits.restore(tree, self.locked | setup, self.tip)

    def edited_in(self, tree: str) -> list[str]:
        return sorted(self.locked & self._differing(self.tree, tree))

    def _differing(self, old: str, new: str) -> set[str]:
        return {change.path for change in self.commits.changes(old, new)}
