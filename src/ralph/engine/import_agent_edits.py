"""Imports an agent's edits to its copies of the loop's files: added notes, and new tasks."""

import itertools
import threading
from collections.abc import Mapping
from pathlib import PurePosixPath

from ralph import plans
from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.core.text import TextEdit, head, join_some, one_line, plain
from ralph.engine.inputs import LoopInputs
from ralph.engine.jobs import Job
from ralph.errors import BadInput
from ralph.plans.documents import read_document
from ralph.system.files import write_atomically

MAX_NEW_TASKS = 3
_ONE_AT_A_TIME = threading.Lock()
MAX_BYTES = 4000  # that one attempt may add to the memory
_NOTE_FILES = ("agents.md", "claude.md")


def dropped_edits(inputs: LoopInputs, left: Mapping[str, bytes]) -> list[str]:
    read = {inputs.memory_name, *map(inputs.loop.inside, inputs.plan.files)}
    if dropped := sorted(set(left) - read):
        return [f"Edits to the loop's own files were dropped: {join_some(dropped)}"]
    return []


def import_agent_edits(
    job: Job, task: Task, given: Mapping[str, bytes], left: Mapping[str, bytes]
) -> bool:
    """Import the edits. Returns True if the agent marked its own task done, which is a claim."""
    with _ONE_AT_A_TIME:
        _import_notes(job, given, left)
        return _import_plan_edits(job, task, given, left)


def _import_notes(job: Job, given: Mapping[str, bytes], left: Mapping[str, bytes]) -> None:
    name, file = job.inputs.memory_name, job.inputs.memory_file
    if name not in left:
        return
    notes = read_document(file)
    before, after = (copy[name].decode("utf-8-sig", "replace") for copy in (given, left))
    if edit := added_notes(before, after, notes.text):
        write_atomically(file, notes.edited([edit])[notes.path])


def _import_plan_edits(
    job: Job, task: Task, given: Mapping[str, bytes], left: Mapping[str, bytes]
) -> bool:
    plan = job.inputs.plan
    names = {job.run.loop.inside(file) for file in plan.files}
    if not (changed := {name: data for name, data in left.items() if name in names}):
        return False
    try:
        # Both as the agent had them: other jobs may have added tasks since.
        had = {name: data for name, data in given.items() if name in names}
        before = plans.load_copy(plan, job.run.loop.root, had)
        copy = plans.load_copy(plan, job.run.loop.root, had | changed)
        now = plans.load_copy(plan, job.run.loop.root, {})
        titles = {known.title for known in (*before.tasks, *now.tasks)}
        room = min(MAX_NEW_TASKS, max(len(copy.tasks) - len(before.tasks), 0))
        # An unknown title under a known id is a renaming, unless ids are only positions.
        unknown = [new for new in copy.tasks if new.title not in titles]
        for new in sorted(unknown, key=lambda new: plan.task(new.id) is not None)[:room]:
            _add(job, new)
    except BadInput as problem:
        job.run.record(e.Notice(f"The agent's changes to the plan were dropped: {problem}", True))
        return False
    done = ((marked.id, marked.title) for marked in copy.tasks if marked.status == "done")
    return (task.id, task.title) in done


def _add(job: Job, new: Task) -> None:
    plan = job.inputs.plan
    # Built anew, so that nothing that runs a command or lifts a rule comes along.
    proposed = Task(
        id="",
        title=one_line(new.title),
        description=head(new.description, 4000),
        criteria=tuple(one_line(criterion, 500) for criterion in new.criteria[:20]),
        depends_on=tuple(id for id in new.depends_on if plan.task(id)),
    )
    job.run.record(e.TaskAdded(e.TaskRef.to(job.inputs.source.add(plan, [proposed])[0])))


def is_note(path: str, task: Task) -> bool:
    name = PurePosixPath(path).name.lower()
    if name not in _NOTE_FILES:
        return False
    return name not in " ".join([task.title, task.description, *task.criteria]).lower()


def added_notes(given: str, left: str, current: str) -> TextEdit | None:
    """The edit of the `current` notes that inserts the lines an agent added to its copy.

    Nothing is ever removed. The lines go where the agent put them, as some logs are newest first.
    """
    old, new = _lines(given), _lines(left)
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    replaced = set(old[start : len(old) - end]) - {""}
    added = "\n".join(line for line in new[start : len(new) - end] if line not in replaced)
    if not added.strip():
        return None
    in_place = end and _lines(current)[:start] == old[:start]
    above = "".join(current.splitlines(keepends=True)[:start]) if in_place else current
    newline = "\n" if above and above[-1] not in "\r\n" else ""
    return len(above), len(above), f"{newline}{head(added, MAX_BYTES)}\n"


def _lines(text: str) -> list[str]:
    """Split into lines without invalid bytes, so that one that only gained some isn't new."""
    return [plain(line).replace("\ufffd", "") for line in text.splitlines()]


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines the two start with in common."""
    pairs = zip(old, new, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
