"""Follows edits of the plan: which task is which, and whether a tick was taken back or lost."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from ralph.core import events as e
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.core.text import join_some, one_line
from ralph.errors import BadInput
from ralph.plans.identity import Matching, plan_hash, text_hash
from ralph.repo import Branch
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.system.git import try_git


@dataclass
class PlanChanges:
    """Takes each new reading of a run's plan. Raises BadInput where it could mean two things."""

    loop: Loop
    journal: Journal
    _last: Plan | None = None  # the last reading that was taken
    _taken_at: float = field(default_factory=time.time)

    def take(self, plan: Plan, branch: Branch) -> Plan:
        """Return the plan with its tasks identified, and record what has changed."""
        if not plan.files:
            return plan
        began = time.time()
        self._refuse_a_swap(plan)
        with self.journal.lock:
            state = self.journal.catch_up()
            matching = Matching(plan, state)
            for old, tasks in matching.unsure:
                raise BadInput(self._which_task(old, tasks))
            unticked = [t for t in matching.plan.tasks if _was_unticked(t, state)]
            news = matching.news()
        left = any(seen.gone for seen in news.tasks)
        events = self._explain(unticked, matching.plan, branch, left) if unticked else []
        if news.tasks or (state.seen and news.plan != state.seen_plan):
            events.insert(0, news)
        if events:
            self.journal.record(*events)
        self._last, self._taken_at = plan, began
        return matching.plan

    def note_start(self, plan: Plan, task: Task) -> None:
        """Record what a task looks like before it gets a history."""
        with self.journal.lock:
            if plan.files and task.key not in self.journal.state.seen:
                self.journal.record(Matching(plan, self.journal.state).news([task]))

    def _refuse_a_swap(self, plan: Plan) -> None:
        if self._last and plan_hash(plan) != plan_hash(self._last):
            time.sleep(0.1)  # git writes its log after the files
            if command := self._git_went_back(plan, self._taken_at):
                raise BadInput(
                    f"git has put other tasks in {self.loop.inside(plan.path)} ({command}). Bring "
                    "the plan back with `git switch -` or `git stash pop`. To work on it as it "
                    "is now, use `ralph stop` and `ralph run`."
                )

    def _git_went_back(self, plan: Plan, since: float) -> str | None:
        """Name the switch, stash or reset since then that has left the plan as git has it."""
        root, name = self.loop.root, self.loop.inside(plan.path)
        log = try_git(root, "reflog", "-n20", "--date=unix", "--format=%gd %gs", "HEAD").stdout
        for line in log.decode(errors="replace").splitlines() if name else ():
            when, _, what = line.partition("} ")
            if what.startswith(("checkout:", "reset:")) and int(when.partition("{")[2]) > since - 1:
                return one_line(what, 80) if self._is_as_committed(plan) else None
        return None

    def _is_as_committed(self, plan: Plan) -> bool:
        name = self.loop.inside(plan.path)
        status = ("--literal-pathspecs", "--no-optional-locks", "status", "-s", "--ignored")
        return bool(name) and not try_git(self.loop.root, *status, "--", name or "").stdout

    def _explain(
        self, unticked: list[Task], plan: Plan, branch: Branch, left: bool
    ) -> list[e.Event]:
        """Tell a person's reopening from a file that went back, which loses its latest ticks."""
        state, refs = self.journal.state, [e.TaskRef.to(task) for task in unticked]
        ticked = {task.key for task in plan.tasks if task.status == "done"}
        lost = []
        for ref, commit in reversed(state.landed.items()):
            if ref.key in ticked:
                break
            if ref in refs and branch.holds(commit):
                task = unticked[refs.index(ref)]
                lost += [task] if state.seen[ref.key].text == text_hash(task) else []
        if not (lost and self._went_back(lost, plan, left)):
            lost = []
        ids = join_some([task.id for task in reversed(lost)], 10)
        said = f"The plan went back to an older version, so {ids} is ticked again."
        return [
            *(e.TaskReopened(e.TaskRef.to(task)) for task in unticked if task not in lost),
            *(e.TickLost(e.TaskRef.to(task)) for task in lost),
            *[e.Notice(f"{said} To redo a task, use `ralph task reopen`.", True)] * bool(lost),
        ]

    def _went_back(self, lost: Sequence[Task], plan: Plan, others_left: bool) -> bool:
        state, running = self.journal.state, self._last is not None
        if plan_hash(plan) == state.seen_plan:
            if self._git_went_back(plan, state.ticked_at):
                return True
            if not (running or lost[1:] or self._is_as_committed(plan)):
                return False  # a person took the last tick back
        elif others_left:
            if all(task in lost or task.key not in state.seen for task in plan.tasks):
                return False  # a new plan, which has such a task too
        elif running:
            return True  # an editor saved its old copy, with the person's edits
        ids, name = join_some([task.id for task in reversed(lost)], 10), self.loop.name
        raise BadInput(
            f"{ids} lost its tick in the plan, but its work has landed. If the file went back to "
            f"an older version, use `ralph task done {name} {lost[-1].id}`. To have it done again, "
            f"use `ralph task reopen {name} {lost[-1].id}`."
        )

    def _which_task(self, old: e.SeenTask, tasks: Sequence[Task]) -> str:
        ids, name = join_some([task.id for task in tasks], 10), self.loop.name
        return (
            f'Work or an answer waits for "{one_line(old.task.title, 60)}", which may now be task '
            f"{ids}. If it is, use `ralph task keep {name} {tasks[0].id}`. If it is another, "
            f"use `ralph task reopen {name} {tasks[0].id}`."
        )


def _was_unticked(task: Task, state: State) -> bool:
    return task.status == "open" and task.key in state.done and task.key not in state.unticked
