"""Prepares the plan's done marks and the notes for a merge, without the person's other edits."""

import tempfile
from collections.abc import Collection
from pathlib import Path

from ralph import plans
from ralph.core.tasks import Task
from ralph.engine.inputs import LoopInputs
from ralph.errors import BadInput
from ralph.repo import Commits
from ralph.system.files import write_inside
from ralph.system.git import git, git_bytes, try_git


def marks_for(
    inputs: LoopInputs, commits: Commits, tree: str, changed: Collection[str]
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
        tasks, files = _marked(inputs, stored)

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


def _marked(inputs: LoopInputs, stored: dict[str, bytes]) -> tuple[list[Task], dict[str, bytes]]:
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch).resolve()
        for name, data in stored.items():
            write_inside(root, name, data)
        try:
            plan = plans.load(root / (inputs.loop.inside(inputs.plan.path.resolve()) or ""), root)
        except BadInput:  # the plan as committed is another, or none
            return [], {}
        was = {task.key: task.status for task in plan.tasks}
        tasks = [
            task
            for task in inputs.plan.tasks
            if was.get(task.key, task.status) != task.status
            and (task.status == "done" or (was[task.key], task.status) == ("done", "open"))
        ]
        for task in tasks:
            plans.mark(plan, task, task.status == "done")
        now = {name: (root / name).read_bytes() for name in stored}
    return tasks, {name: data for name, data in now.items() if data != stored[name]}
