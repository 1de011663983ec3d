"""Changes tasks in the plan as it is on disk at that moment.

A change is first made in memory and read back. If it would alter another task, nothing is written.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from ralph.core.tasks import Plan, Task, TaskStatus
from ralph.core.text import join_some, one_line
from ralph.errors import BadInput
from ralph.plans.documents import NoTasks, ParsedPlan, Writes
from ralph.plans.ids import next_id, part_ids, with_resolved_ids
from ralph.plans.reading import locate, read
from ralph.plans.vocabulary import clean, clean_line
from ralph.system.files import lock_file, write_atomically


class _PlanEdit:
    """A plan with changes that aren't written yet."""

    def __init__(self, plan: Plan) -> None:
        self.source, self.path = locate(plan.address, plan.root)
        self.writes: Writes = {}
        self._parsed: ParsedPlan | NoTasks
        self.apply({})
        self._tell_owner = None if self.empty else self.parsed.tell_owner

    def apply(self, writes: Writes) -> None:
        self.writes = {**self.writes, **writes}
        try:
            self._parsed = read(self.source.with_copies(self.writes), self.path)
        except NoTasks as empty:
            self._parsed = empty

    @property
    def empty(self) -> NoTasks | None:
        return self._parsed if isinstance(self._parsed, NoTasks) else None

    @property
    def parsed(self) -> ParsedPlan:
        if isinstance(self._parsed, NoTasks):
            raise self._parsed
        return self._parsed

    def tasks(self) -> tuple[Task, ...]:
        return () if self.empty else with_resolved_ids(self.parsed.plan).tasks

    def index(self, task: Task) -> int:
        # Dependencies are set aside, so that a slip in another task can't cost this one its mark.
        bare = tuple(Task(other.id, other.title) for other in self.parsed.plan.tasks)
        return _position(with_resolved_ids(replace(self.parsed.plan, tasks=bare)), bare, task)

    def expect(self, tasks: Sequence[Task], change: str) -> tuple[Task, ...]:
        """Refuse the change unless the plan now reads as these tasks, whatever their ids."""
        if _links(now := self.tasks()) != _links(tasks):
            raise BadInput(
                f"{self.path}: after {change}, the plan would not read as intended, so nothing "
                "was changed. Edit the file by hand, and check it with `ralph tasks`."
            )
        return now

    def save(self, *changes: tuple[Task | None, Task | None]) -> None:
        if self._tell_owner:
            before = self.path.read_bytes()
            for old, new in changes:
                self._tell_owner(old, new)
            if self.path.read_bytes() != before:  # the tool has exported its own version
                return
        _write(self.writes)


@contextmanager
def _editing(plan: Plan) -> Iterator[_PlanEdit]:
    with locked(plan.path):
        yield _PlanEdit(plan)


def mark(plan: Plan, task: Task, done: bool) -> None:
    """Change the task's mark, in the file's own word, and no other byte."""
    status: TaskStatus = "done" if done else "open"
    with _editing(plan) as change:
        index = change.index(task)
        if (old := change.parsed.plan.tasks[index]).status != status:
            change.writes = change.parsed.mark(index, status)
            change.save((old, replace(old, status=status)))


def skip(plan: Plan, task: Task) -> None:
    """Mark the task as neither done nor to do."""
    with _editing(plan) as change:
        index, tasks = change.index(task), list(change.tasks())
        if (old := tasks[index]).status != "skipped":
            change.apply(change.parsed.mark(index, "skipped"))
            tasks[index] = replace(old, status="skipped")
            change.expect(tasks, f"skipping {task.id}")
            change.save((old, tasks[index]))


def edit(plan: Plan, task: Task, changes: Mapping[str, Any]) -> Task:
    """Set the task's title, description, criteria, check or depends_on."""
    with _editing(plan) as change:
        index, tasks = change.index(task), list(change.tasks())
        old = tasks[index]
        new = _cleaned(replace(old, **changes))
        if "depends_on" in changes and change.parsed.plan.sequence and new.depends_on:
            raise no_dependencies(plan)
        for name in changes:
            if getattr(new, name) != getattr(old, name):
                change.apply(change.parsed.editor.edit(index, name, getattr(new, name)))
        now = change.tasks()
        # A parent also waits for its children, and new boxes may reopen a section.
        if now[index:] and set(now[index].depends_on) >= set(new.depends_on):
            new = replace(new, depends_on=now[index].depends_on)
        if now[index:] and "criteria" in changes and now[index].status == "open":
            new = replace(new, status="open")
        tasks[index] = new
        now = change.expect(tasks, f"editing {task.id}")
        change.save((old, new))
        return now[index]


def move(plan: Plan, task: Task, target: Task, behind: bool) -> Task:
    """Put the task next to the target, and give it the target's priority."""
    with _editing(plan) as change:
        index, other, tasks = change.index(task), change.index(target), list(change.tasks())
        old, rank = tasks[index], tasks[other].priority
        place = other + behind - (index < other)
        if place != index:
            change.apply(change.parsed.editor.move(index, other, behind))
        tasks.insert(place, tasks.pop(index))
        now = change.expect(tasks, f"moving {task.id}")
        if now[place].priority != now[place + (-1 if behind else 1)].priority:
            change.apply(change.parsed.editor.edit(place, "priority", rank))
            now = change.expect(tasks, f"moving {task.id}")
        change.save((old, replace(old, priority=now[place].priority)))
        return now[place]


def remove(plan: Plan, task: Task) -> None:
    with _editing(plan) as change:
        index, tasks = change.index(task), list(change.tasks())
        old = tasks.pop(index)
        change.apply(change.parsed.editor.remove(index))
        # A parent that waited for it only as its child is the one task that may.
        named = change.parsed.plan if not change.empty else Plan("", plan.path, (), True)
        waiting = [
            other.id
            for other, written in zip(tasks, named.tasks, strict=False)
            if old.id in other.depends_on and (old.id in written.depends_on or _doubted(old, named))
        ]
        if waiting:
            raise BadInput(
                f"{join_some(waiting, 6)} would be left waiting for {old.id}. Change that with "
                f"`ralph task edit {waiting[0]} --after ID`, or use `ralph task skip`."
            )
        change.expect(tasks, f"removing {task.id}")
        change.save((old, None))


def _doubted(task: Task, plan: Plan) -> bool:
    return any(f'"{task.id}"' in doubt for doubt in plan.doubts)


def no_dependencies(plan: Plan) -> BadInput:
    return BadInput(
        f"{plan.path} states no dependencies: its tasks go in order, and a new one goes last. "
        "Leave out --after, and change the order with `ralph task move`."
    )


def add(plan: Plan, task: Task) -> Task:
    """Append an open task behind all the others, and return it as it now reads."""
    return add_all(plan, [task])[0]


def add_all(plan: Plan, tasks: Sequence[Task]) -> list[Task]:
    """Add all the tasks or none. Each gets the plan's next id, and dependencies follow it."""
    with _editing(plan) as change:
        before = now = change.tasks()
        ids: dict[str, str] = {}
        given = []
        for task in tasks:
            needs = tuple(ids.get(other, other) for other in task.depends_on)
            new = replace(_cleaned(task), depends_on=needs, status="open")
            if empty := change.empty:
                if not empty.add:
                    raise empty
                change.apply(empty.add(replace(new, id="1")))
            else:
                written = [other.id for other in change.parsed.plan.tasks]
                _check_order(change.parsed.plan, now, new)
                new = replace(new, id=change.parsed.new_id or next_id(now, written))
                change.apply(change.parsed.add(new))
            known, now = now, change.tasks()
            if not now or [t.key for t in now[:-1]] != [t.key for t in known]:
                raise BadInput(
                    f"{change.path}: a task added at the end would not be read as one. "
                    "Close any open comment or code fence there, or add the task by hand."
                )
            ids[task.id] = now[-1].id
            given.append(replace(new, id=now[-1].id, priority=now[-1].priority))
        change.save(*((None, task) for task in given))
        return list(now[len(before) :])


def _check_order(plan: Plan, tasks: Sequence[Task], new: Task) -> None:
    """In a sequence, the last place stands for a dependency, unless that task is passed over."""
    for task in tasks if plan.sequence and new.depends_on else ():
        passed_over = task.status == "blocked" or (task.for_person and task.status == "open")
        if task.id in new.depends_on and passed_over and task.kind != "barrier":
            raise BadInput(
                f'{plan.path} states no dependencies, so "{one_line(new.title, 60)}" can\'t '
                f"be made to wait for {task.id}, which agents pass over. Finish {task.id} first."
            )


def split(plan: Plan, task: Task, parts: Sequence[Task], *, write: bool = True) -> list[Task]:
    """Put parts, which depend only on earlier ones, in a task's place and at its rank.

    The last takes over the task's id and waits for the others, so whatever depended on the task
    now waits for them all.
    """
    with _editing(plan) as change:
        index, before, path = change.index(task), change.tasks(), change.path
        whole = before[index]
        if whole.kind != "work":
            raise BadInput(f"{path}: {whole.id} is a {whole.kind}, so it has no work to cut up.")
        ids = part_ids(change.parsed.plan.tasks, index, len(parts), change.parsed.id_shape)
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
        writes = change.parsed.split(index, placed)
        try:
            change.apply(writes)
            after = change.tasks()
        except BadInput:
            after = ()
        end = index + len(parts)
        kept = [*after[:index], *after[end - 1 :]]
        if len(kept) != len(before) or _links(kept, index) != _links(before, index):
            raise BadInput(
                f"{path}: parts in the place of {task.id} would change how the other tasks read. "
                "Give every task an id of its own, or cut this one up by hand."
            )
        if write:
            change.save(*((None, part) for part in placed[:-1]), (whole, placed[-1]))
        return list(after[index:end])


def _links(tasks: Sequence[Task], but: int = -1) -> list[object]:
    """Describe the dependencies by position, since ids may change when a task is added."""
    places = {task.id: place for place, task in enumerate(tasks)}
    return [
        (
            task.title,
            task.status,
            task.check,
            {places[id] for id in task.depends_on if id in places},
        )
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
            if data is None:
                path.unlink(missing_ok=True)
            elif not path.exists() or path.read_bytes() != data:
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
