"""`ralph merge`: merges a loop's work into the branch that the person is on."""

import shlex
import tempfile
import threading
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path

from ralph import plans
from ralph.api.find_loop import name_in_commands
from ralph.api.finishing.reopen import reopen_last_run
from ralph.core import events as e
from ralph.core.proof_words import only_claimed
from ralph.core.settings import Gate
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import join_some, one_line
from ralph.engine.commit_gates import CommitGates
from ralph.engine.inputs import LoopInputs
from ralph.engine.run import Run
from ralph.engine.task_checks import done_with_checks
from ralph.errors import BadInput, CannotWork, Stopped
from ralph.judge.feedback import describe_regression
from ralph.plans.identity import identify
from ralph.repo import Commits
from ralph.repo.fast_forward import FastForward, check_no_git_operation, current_branch
from ralph.repo.merging import merge_of
from ralph.store.journal import Listener
from ralph.store.loops import Loop
from ralph.system.files import write_inside
from ralph.system.git import git, git_bytes, try_git


@dataclass(frozen=True)
class MergeResult:
    branch: str
    into: str
    commit: str | None  # the new HEAD; None if there was nothing to merge
    files: int = 0  # that the branch's work changed
    fast_forward: bool = False
    marked: tuple[str, ...] = ()  # tasks whose marks were committed
    red: tuple[str, ...] = ()  # gates that are red still, and no worse
    held_back: tuple[str, ...] = ()  # marks and notes left uncommitted, since a gate minds them
    uncommitted: str | None = None  # the path to commit, if the plan has tasks that git lacks
    broken_checks: tuple[str, ...] = ()  # done tasks whose check fails on the result
    only_claimed: str = ""  # a sentence that names the tasks which are done on the agent's word


class _Worse(CannotWork):
    pass


def merge(
    loop: Loop, listener: Listener | None = None, interrupt: threading.Event | None = None
) -> MergeResult:
    """Merge the loop's branch. The checkout changes only after the gates have passed the result."""
    with reopen_last_run(loop, listener, interrupt) as run:
        merged = _merge(run)
        if not run.state.reviewed:
            run.record(e.Reviewed())
        return merged


def _merge(run: Run) -> MergeResult:
    commits, name = run.commits, run.branch.name
    check_no_git_operation(commits.checkout)
    head, into = commits.checkout.head(), current_branch(commits.checkout) or "HEAD"
    if into == name:
        raise CannotWork(
            f"You are on {name} itself. Switch to the branch that should get its work."
        )
    tip = run.branch.tip()
    joined = head if head and not run.branch.unmerged() else _join(run, head, tip, into)
    work = commits.tree(joined)
    changed = {change.path for change in commits.changes(head or commits.empty_tree(), work)}
    tasks, files = marks_for(run.inputs, run.state, commits, work, changed)
    if not (changed or tasks):
        return MergeResult(name, into, None)

    result = joined
    if (tree := commits.edit(work, files)) != work:
        result = commits.commit(tree, [joined], _marks_message(run.loop, tasks), sign=True)
    fast_forward = FastForward(commits, head, work, result)
    fast_forward.check()
    sides, runner = {name: tip} | ({into: head} if head else {}), CommitGates(run, "merge")
    held_back: tuple[str, ...] = ()
    try:
        red = _verify(run, runner, result, sides, into)
    except _Worse:
        if result == joined:
            raise
        # A formatter may mind the notes. No run could fix that, and the work isn't to blame.
        held_back = tuple(change.path for change in commits.changes(work, result))
        if not changed:
            return MergeResult(name, into, None, held_back=held_back)
        result, tasks, fast_forward = joined, [], FastForward(commits, head, work, joined)
        red = _verify(run, runner, result, sides, into)
    done = done_with_checks(run.inputs.plan, run.state)
    broken = tuple(task.id for task in done if runner.check_fails(result, task))
    claimed = only_claimed(_brought(run, head), run.state) if changed else ""
    if run.must_stop():
        raise Stopped("Stopped. Nothing was merged.")
    fast_forward.carry_out(f"merge {name}")
    marked = tuple(task.id for task in tasks)
    uncommitted = None if held_back else uncommitted_plan(run.inputs)
    merged = MergeResult(name, into, result, len(changed), joined == tip, marked, red, held_back)
    return replace(merged, uncommitted=uncommitted, broken_checks=broken, only_claimed=claimed)


def _brought(run: Run, head: str | None) -> list[Task]:
    """The tasks whose latest work HEAD lacks."""
    lacking = git(run.loop.root, "rev-list", run.branch.tip(), *[f"^{head}"] * bool(head), "--")
    commits, landed = set(lacking.split()), run.state.landed
    return [task for task in run.inputs.plan.tasks if landed.get(e.TaskRef.to(task)) in commits]


def _join(run: Run, head: str | None, tip: str, into: str) -> str:
    commits, name = run.commits, run.branch.name
    if head is None or commits.merge_base(head, tip) == head:
        return tip
    merged = merge_of(commits, tip, head)
    if merged.tree is None:
        sync = _sync_command(run, into)
        raise CannotWork(
            f"{name} conflicts with {into} in {join_some(merged.conflicts, 10)}. "
            "Nothing was changed.\n"
            + (f"To have the loop resolve it, use {sync} and run it again.\n" if sync else "")
            + f"Resolve it yourself with `git merge {shlex.quote(name)}` and commit; "
            "`ralph merge` then commits the plan's marks."
        )
    return commits.commit(merged.tree, [head, tip], f"Merge branch '{name}'", sign=True)


def _sync_command(run: Run, into: str) -> str | None:
    """The command that brings this branch into the loop's, if there is one."""
    return (
        f"`ralph sync{name_in_commands(run.loop)}`" if run.branch.started_from() == into else None
    )


def _verify(
    run: Run, runner: CommitGates, result: str, sides: dict[str, str], into: str
) -> tuple[str, ...]:
    """Refuse a result that is worse than either side. Returns the gates that are red still."""
    gates = run.settings.gates
    runner.check_finished(result, gates)
    red = [gate for gate in gates if not runner.green(result, gate)]
    for commit in sides.values():
        runner.results(commit, red)
        if commit != result:  # or a flake there could excuse a failure of the result
            runner.rerun(commit, [gate for gate in red if not runner.green(commit, gate)])

    def worse(gate: Gate) -> str | None:
        for side, commit in sides.items():
            if (found := runner.compare(gate, commit, result)).breaks:
                return f"- than {side}: {describe_regression(found)}"
        return None

    runner.rerun(result, list(filter(worse, red)))
    if faults := list(filter(None, map(worse, red))):
        branch, sync = shlex.quote(run.branch.name), _sync_command(run, into)
        how = f"use {sync}" if sync else f"merge {into} into {branch}"
        raise _Worse(
            "Nothing was merged, because the result would be worse\n"
            + "\n".join(faults)
            + f"\nThe gates' logs are in {runner.folder}.\n"
            f"To have the loop fix it, {how} and run it again. "
            f"To take it as it is, use `git merge {branch}`."
        )
    return tuple(gate.name for gate in red if not runner.green(result, gate))


def _marks_message(loop: Loop, tasks: list[Task]) -> str:
    lines = [one_line(f"- {task.id} is {task.status}: {task.title}") for task in tasks]
    what = "marks" if tasks else "notes"
    return "\n".join([f"Record the {what} of the loop {loop.name}", "", *lines])


def marks_for(
    inputs: LoopInputs, state: State, commits: Commits, tree: str, changed: Collection[str]
) -> tuple[list[Task], dict[str, bytes]]:
    """Return the tasks whose marks `tree` lacks, and the updated files, `changed` ones apart."""
    loop, tracked = inputs.loop, set(commits.paths(tree))
    inside = (loop.inside(file.resolve()) for file in inputs.plan.files)
    names = [name for name in inside if name and name in tracked]
    tasks: list[Task] = []
    files: dict[str, bytes] = {}
    if names and not any(name in changed for name in names):
        stored = {
            name: git_bytes(loop.root, "cat-file", "blob", f"{tree}:{name}") for name in names
        }
        tasks, files = _marked(inputs, state, stored)

    memory = inputs.memory_file
    name = loop.inside(memory.resolve())
    if name and name not in changed and memory.is_file():
        folder = name[: name.rfind("/") + 1]
        belongs = names and any(path.startswith(folder) for path in tracked)
        if name in tracked or (
            belongs and try_git(loop.root, "check-ignore", "--", name).returncode
        ):
            blob = git(loop.root, "hash-object", "-w", "--", name)  # with the user's line endings
            files[name] = git_bytes(loop.root, "cat-file", "blob", blob)
    return tasks, files


def uncommitted_plan(inputs: LoopInputs) -> str | None:
    """The plan or its loop's folder, if the plan has more than git does and isn't ignored.

    That isn't committed unasked: resetting to before the merge would then delete it from the disk.
    """
    loop, plan = inputs.loop, inputs.plan
    if not (plan.files and (name := loop.inside(plan.path))):
        return None
    if not git(
        loop.root, "--literal-pathspecs", "ls-files", "-mo", "--exclude-standard", "--", name
    ):
        return None
    whole = plan.path.is_relative_to(loop.folder) and not inputs.holdouts  # those stay unseen
    return loop.inside(loop.folder) if whole else name


def _marked(
    inputs: LoopInputs, state: State, stored: dict[str, bytes]
) -> tuple[list[Task], dict[str, bytes]]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        for name, data in stored.items():
            write_inside(root, name, data)
        try:
            copy = root / (inputs.loop.inside(inputs.plan.path.resolve()) or "")
            plan = plans.load(replace(inputs.plan, path=copy).address, root)
        except BadInput:  # the plan as committed is another, or none
            return [], {}
        committed = {task.key: task for task in identify(plan, state).tasks}
        was = {key: task.status for key, task in committed.items()}
        tasks = [
            task
            for task in inputs.plan.tasks
            if was.get(task.key, task.status) != task.status
            and (task.status == "done" or (was[task.key], task.status) == ("done", "open"))
        ]
        for task in tasks:
            plans.mark(plan, committed[task.key], task.status == "done")
        now = {name: (root / name).read_bytes() for name in stored}
    return tasks, {name: data for name, data in now.items() if data != stored[name]}
