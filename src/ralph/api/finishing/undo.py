"""`ralph undo`: reverts a task's work on the loop's branch."""

import threading
from dataclasses import dataclass, replace

from ralph.api.finishing.reopen import reopen_last_run
from ralph.api.history import commits_of
from ralph.core import events as e
from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.core.text import join_some, one_line
from ralph.engine.commit_gates import CommitGates
from ralph.engine.new_gates import detect_gates_on
from ralph.engine.run import Run
from ralph.errors import BadInput, CannotWork, Stopped
from ralph.judge.compare_findings import findings_beyond
from ralph.judge.feedback import describe_regression
from ralph.store.journal import Listener, read_events
from ralph.store.loops import Loop
from ralph.trackers.closing import quotable

_STILL_CLOSES = "A commit that says it closes {} does so even when reverted. Reopen it once merged."


@dataclass(frozen=True)
class Undone:
    task: e.TaskRef
    branch: str
    landings: int
    commit: str | None  # the revert; None if the branch had none of the work left


@dataclass(frozen=True)
class _TaskCommit:
    task: e.TaskRef
    parent: str
    commit: str


def undo(
    loop: Loop,
    task_id: str,
    listener: Listener | None = None,
    interrupt: threading.Event | None = None,
) -> Undone:
    """Add one verified commit that reverts all of the task's landings, and reopen the task."""
    with reopen_last_run(loop, listener, interrupt) as run:
        task, landings, others = _landings(run, task_id)
        if place := run.branch.checked_out_at():
            raise CannotWork(f"{run.branch.name} is checked out in {place}. Switch away from it.")
        tip, revert, plan = run.branch.tip(), None, run.inputs.plan
        planned = next((one for one in plan.tasks if one.key == task.key), None)
        undone = planned or Task(task.id, task.title)
        if (tree := _without(run, tip, landings, others)) != run.commits.tree(tip):
            revert = run.commits.commit(tree, [tip], _message(undone, landings), sign=True)
            _verify(run, task, tip, revert, landings)
        if run.must_stop():
            raise Stopped("Stopped. Nothing was undone.")
        if revert and not run.branch.land(tip, revert):
            raise CannotWork(f"{run.branch.name} moved while the gates ran. Try again.")
        # Cut off here, another try finds nothing left to revert, and goes on to reopen it.
        if planned:
            run.inputs.source.reopen(plan, planned)
        run.record(e.TaskReopened(task, revert or tip))
        if undone.closes:
            run.record(e.Notice(_STILL_CLOSES.format(undone.closes), warning=True))
        return Undone(task, run.branch.name, len(landings), revert)


def is_in_checkout(loop: Loop, revert: str) -> bool:
    """Whether HEAD has what the revert takes out, as it does after a merge."""
    commits = commits_of(loop)
    head = commits.checkout.head()
    return bool(head and commits.is_ancestor(f"{revert}^", head))


def _landings(run: Run, task_id: str) -> tuple[e.TaskRef, list[_TaskCommit], list[_TaskCommit]]:
    """Return the task, its landings that aren't undone, and other tasks' since its first."""
    standing: list[_TaskCommit] = []
    undone = set()
    for event in read_events(run.loop)[0]:
        if isinstance(event, e.IterationEnded) and event.result == "landed":
            if event.base and event.commit:
                standing.append(_TaskCommit(event.task, event.base, event.commit))
        elif isinstance(event, e.TaskReopened) and event.revert:
            standing = [landing for landing in standing if landing.task != event.task]
            undone.add(event.task)
    known = [*map(e.TaskRef.to, run.inputs.plan.tasks), *(one.task for one in standing[::-1])]
    named = [task for task in known if task.id.casefold() == task_id.strip().casefold()]
    if not named:
        landed = join_some(list(dict.fromkeys(landing.task.id for landing in standing)), 10)
        raise BadInput(f"There is no task {task_id!r}. Work has landed for: {landed or 'none'}.")
    task = next((task for task in named if task.id == task_id), named[0])
    if own := [landing for landing in standing if landing.task == task]:
        return task, own, [one for one in standing[standing.index(own[0]) :] if one.task != task]
    if task in undone:
        raise BadInput(f"{task.id} is undone already, and nothing has landed for it since.")
    raise BadInput(
        f"No work has landed for {task.id}. To change only its mark, use `ralph task reopen`."
    )


def _without(run: Run, tip: str, landings: list[_TaskCommit], others: list[_TaskCommit]) -> str:
    commits, tree, id = run.commits, run.commits.tree(tip), landings[0].task.id
    for landing in reversed(landings):
        if not commits.exists(landing.commit):
            raise CannotWork(
                f"{id}'s commit {landing.commit[:8]} is no longer in the repository. "
                "Take its work out by hand, then use `ralph task reopen`."
            )
        merged = commits.merge(landing.commit, tree, landing.parent)
        if merged.tree is None:
            later = dict.fromkeys(
                other.task.id
                for other in reversed(others)
                if commits.exists(other.commit)
                for change in commits.changes(other.parent, other.commit)
                if change.path in merged.conflicts
            )
            way = (
                f"Undo {join_some(list(later), 10)} first" if later else "Take its work out by hand"
            )
            raise CannotWork(
                f"{id} wasn't undone: later work changed the same lines in "
                f"{join_some(merged.conflicts, 10)}. {way}, or change it with `ralph revise`."
            )
        tree = merged.tree
    return tree


def _verify(run: Run, task: e.TaskRef, tip: str, revert: str, landings: list[_TaskCommit]) -> None:
    runner, gates = CommitGates(run, "undo"), _gates_and_checks(run, task)
    if adopted := run.state.found_gates.commands.values():  # one may leave with the task's work
        there = detect_gates_on(run, revert).values()
        gates = [gate for gate in gates if gate.run in there or gate.run not in adopted]
    runner.results(revert, gates)
    runner.results(tip, gates)
    runner.check_finished(tip, run.settings.gates)

    def harm(gate: Gate) -> str | None:
        """What the revert costs, beyond what the task's own landings had gained."""
        found = runner.compare(gate, tip, revert)
        if found.holds:
            return None
        gains = [runner.compare(gate, landing.commit, landing.parent) for landing in landings]
        gained = {id for gain in gains for id in (*gain.broken, *gain.lost, *gain.unloadable)}
        explained = bool(found.broken or found.unloadable) or any(gain.fault for gain in gains)
        regained = [finding for gain in gains for finding in gain.new_findings]
        as_before = not runner.compare(gate, landings[0].parent, revert).fault
        rest = replace(
            found,
            fault="" if explained and as_before else found.fault,
            broken=tuple(id for id in found.broken if id not in gained),
            unloadable=tuple(id for id in found.unloadable if id not in gained),
            lost=tuple(id for id in found.lost if id not in gained),
            emptied=(),
            new_findings=findings_beyond(found.new_findings, regained),
        )
        return None if rest.holds else f"- {describe_regression(rest)}"

    runner.rerun(revert, list(filter(harm, gates)))
    if faults := list(filter(None, map(harm, gates))):
        raise CannotWork(
            f"{task.id} wasn't undone, because other work needs it:\n"
            + "\n".join(faults)
            + f"\nThe gates' logs are in {runner.folder}.\n"
            "Undo the tasks that build on it first, or ask for a change with `ralph revise`."
        )


def _gates_and_checks(run: Run, undone: e.TaskRef) -> list[Gate]:
    gates = list(run.settings.gates)
    for task in run.inputs.plan.tasks:
        if task.check and task.status == "done" and task.key != undone.key:
            if all(gate.run != task.check for gate in gates):
                gates.append(Gate.model_construct(name=f"the check of {task.id}", run=task.check))
    return gates


def _message(task: Task, landings: list[_TaskCommit]) -> str:
    reverts = [f"This reverts commit {landing.commit}." for landing in reversed(landings)]
    subject = one_line(f"Undo {task.id}: {quotable(task, task.title)}", 72)
    return "\n".join([subject, "", *reverts, "", f"Ralph-Undo: {one_line(task.id)}"])
