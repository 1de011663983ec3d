"""Marks, adds and splits tasks in the plan as it is on disk at that moment."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from ralph.core.tasks import Plan, Task
from ralph.core.text import one_line
from ralph.errors import BadInput
from ralph.plans.documents import PlanFiles, Writes
from ralph.plans.ids import next_id, part_ids, with_resolved_ids
from ralph.plans.reading import locate, read
from ralph.plans.vocabulary import clean, clean_line
from ralph.system.files import lock_file, write_atomically


def mark(plan: Plan, task: Task, done: bool) -> None:
    """Change the task's mark, in the file's own word, and no other byte."""
    with locked(plan.path):
        reading = read(*locate(plan.path, plan.root))
        # Dependencies are set aside, so that a slip in another task can't cost this one its mark.
        bare = tuple(Task(other.id, other.title) for other in reading.plan.tasks)
        index = _position(with_resolved_ids(replace(reading.plan, tasks=bare)), bare, task)
        if reading.plan.tasks[index].status != ("done" if done else "open"):
            _write(reading.mark(index, done))


def add(plan: Plan, task: Task) -> Task:
    """Append an open task behind all the others, and return it as it now reads."""
    return add_all(plan, [task])[0]


def add_all(plan: Plan, tasks: Sequence[Task]) -> list[Task]:
    """Add all the tasks or none. Each gets the plan's next id, and dependencies follow it."""
    with locked(plan.path):
        source, path = locate(plan.path, plan.root)
        reading = read(source, path)
        before, writes, ids = with_resolved_ids(reading.plan), Writes(), dict[str, str]()
        now = before
        for task in tasks:
            id = next_id(now.tasks, [other.id for other in reading.plan.tasks])
            needs = tuple(ids.get(other, other) for other in task.depends_on)
            writes |= reading.add(replace(_cleaned(task), id=id, depends_on=needs))
            reading = read(PlanFiles(source.root, writes), path)
            known, now = now.tasks, with_resolved_ids(reading.plan)
            if [t.key for t in now.tasks[:-1]] != [t.key for t in known]:
                raise BadInput(
                    f"{path}: a task added at the end would not be read as one. "
                    "Close any open comment or code fence there, or add the task by hand."
                )
            ids[task.id] = now.tasks[-1].id
        _write(writes)
        return list(now.tasks[len(before.tasks) :])


def split(plan: Plan, task: Task, parts: Sequence[Task], *, write: bool = True) -> list[Task]:
    """Put parts, which depend only on earlier ones, in a task's place and at its rank.

    The last takes over the task's id and waits for the others, so whatever depended on the task
    now waits for them all.
    """
    with locked(plan.path):
        source, path = locate(plan.path, plan.root)
        reading = read(source, path)
        before = with_resolved_ids(reading.plan)
        index = _position(before, reading.plan.tasks, task)
        whole = before.tasks[index]
        if whole.kind != "work":
            raise BadInput(f"{path}: {whole.id} is a {whole.kind}, so it has no work to cut up.")
        ids = part_ids(reading.plan.tasks, index, len(parts), reading.id_shape)
        named = dict(zip((part.id for part in parts), ids, strict=True))
        awaited = {id for part in parts for id in part.depends_on}
        placed = []
        for part, id in zip(parts, ids, strict=True):
            needs = part.depends_on
            if part is parts[-1]:
                needs += tuple(other.id for other in parts[:-1] if other.id not in awaited)
            needs = tuple(named[other] for other in needs) or whole.depends_on
            part = replace(_cleaned(part), id=id, depends_on=needs, priority=whole.priority)
            placed.append(part.as_part_of(whole))
        writes = reading.split(index, placed)
        try:
            after = with_resolved_ids(read(PlanFiles(source.root, writes), path).plan).tasks
        except BadInput:
            after = ()
        end = index + len(parts)
        kept = [*after[:index], *after[end - 1 :]]
        if len(kept) != len(before.tasks) or _links(kept, index) != _links(before.tasks, index):
            raise BadInput(
                f"{path}: parts in the place of {task.id} would change how the other tasks read. "
                "Give every task an id of its own, or cut this one up by hand."
            )
        if write:
            _write(writes)
        return list(after[index:end])


def _links(tasks: Sequence[Task], but: int) -> list[object]:
    """Describe the dependencies by position, since ids may change when a task is added."""
    places = {task.id: place for place, task in enumerate(tasks)}
    return [
        (task.title, task.status, {places[id] for id in task.depends_on if id in places})
        for place, task in enumerate(tasks)
        if place != but
    ]


def _cleaned(task: Task) -> Task:
    if not (title := clean_line(task.title)):
        raise BadInput("A task needs a title.")
    criteria = tuple(filter(None, map(clean, task.criteria)))
    return replace(task, title=title, description=clean(task.description), criteria=criteria)


def _position(plan: Plan, written: tuple[Task, ...], task: Task) -> int:
    titled = [index for index, other in enumerate(plan.tasks) if other.title == task.title]
    for index in titled:
        if plan.tasks[index].id == task.id:
            return index
    # An id that we made up shifts when tasks above it come or go.
    moved = [i for i in titled if not written[i].id or task.id.startswith(written[i].id + "-")]
    moved = moved or [i for i in titled if written[i].id == task.id]
    if len(moved) == 1:
        return moved[0]
    fault = "has moved, and several tasks have its title" if moved else "is no longer in the plan"
    raise BadInput(
        f'{plan.path}: task {task.id}, "{one_line(task.title, 80)}", {fault}. Nothing was marked.'
    )


def _write(writes: Writes) -> None:
    for path, data in writes.items():
        try:
            if not path.exists() or path.read_bytes() != data:
                write_atomically(path, data)
        except OSError as problem:
            raise BadInput(f"{path}: {problem.strerror}. The plan has to be writable.") from None


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Lock the plan, so that a running loop and a person don't overwrite each other's edits."""
    try:
        folder = os.open(path.parent, os.O_RDONLY)
    except OSError as problem:
        raise BadInput(f"{path}: {problem.strerror}. Put the plan back.") from None
    try:
        lock_file(folder)
        yield
    finally:
        os.close(folder)
