"""Gives every task a unique id, and checks that dependencies can be met."""

import re
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from graphlib import CycleError, TopologicalSorter
from itertools import chain, islice, pairwise, repeat
from string import ascii_lowercase

from ralph.core.tasks import Plan, Task, Waits, waits_for
from ralph.core.text import one_line
from ralph.errors import BadInput


def with_resolved_ids(plan: Plan) -> Plan:
    """Fill in the ids. A task with none gets its position, and a repeat gets -2, -3 and so on."""
    ids = _unique([task.id for task in plan.tasks])
    # Where an id repeats, a dependency means the nearest task above that has it.
    named = {t.id.casefold(): id for t, id in zip(plan.tasks[::-1], ids[::-1], strict=True) if t.id}
    named = {id.casefold(): id for id in ids} | named
    exact = {id: id for id in ids}
    tasks = []
    for task, id in zip(plan.tasks, ids, strict=True):
        if task.kind == "verifier" and not (task.check or task.gates):
            raise BadInput(
                f"{plan.path}: task {id} is a verifier with nothing to run. Give it a check."
            )
        needs = []
        for other in task.depends_on:
            if not (found := exact.get(other) or named.get(other.casefold())):
                raise BadInput(
                    f'{plan.path}: task {id} depends on "{one_line(other)}", which is not in the '
                    "plan. Correct the id or remove the dependency."
                )
            needs.append(found)
        exact[task.id] = id
        depends_on = tuple(dict.fromkeys(needs))
        same = id == task.id and depends_on == task.depends_on
        tasks.append(
            task if same else replace(task, id=id, depends_on=depends_on, numbered=not task.id)
        )
    plan = replace(plan, tasks=tuple(tasks))
    _refuse_cycles(plan)
    return plan


def with_tool_links(
    plan: Plan, parents: Mapping[str, str] | None = None, gone: Collection[str] = ()
) -> Plan:
    """Read dependencies as a tool that tolerates stale ones does. Those on `gone` tasks are met."""
    ids = {task.id.casefold() for task in plan.tasks}
    tasks, doubts = [], []
    for task in plan.tasks:
        needs = tuple(id for id in task.depends_on if id.casefold() in ids and id != task.id)
        if needs != task.depends_on:
            unknown = [id for id in task.depends_on if id.casefold() not in ids and id not in gone]
            if unknown and task.status in ("open", "blocked"):
                doubts.append(
                    f'{plan.path}: task {task.id} depends on "{one_line(unknown[0], 60)}", which '
                    "is not in the plan, so it won't wait. Correct the id or remove the dependency."
                )
            task = replace(task, depends_on=needs)
        tasks.append(task)
    plan = replace(plan, tasks=tuple(tasks), doubts=(*plan.doubts, *doubts))
    return with_parents(plan, parents or {})


def with_parents(plan: Plan, parents: Mapping[str, str]) -> Plan:
    """Make each parent wait for its children, and each child for what its parent depends on.

    A cycle loses an edge that this added, or one that touches a finished task.
    """
    stated = {task.id: task.depends_on for task in plan.tasks}
    if len(stated) < len(plan.tasks):
        return plan
    needs = {id: list(ids) for id, ids in stated.items()}
    family = {id: up for id, up in parents.items() if up in stated and up != id}
    for child, parent in family.items():
        inherited = (id for id in stated[parent] if family.get(id) != parent)
        needs[child] = [id for id in (*needs[child], *inherited) if id not in (parent, child)]
    for child, parent in family.items():
        needs[parent].append(child)
    finished = {task.id for task in plan.tasks if task.status in ("done", "skipped")}
    while ring := _cycle({id: ids for id, ids in needs.items() if ids}):
        edges = list(pairwise(ring))
        loose = [(a, b) for a, b in edges if b not in stated[a]]
        if not (loose := loose or [(a, b) for a, b in edges if finished & {a, b}]):
            break
        waiting, awaited = loose[0]
        needs[waiting] = [id for id in needs[waiting] if id != awaited]
    tasks = (
        task if (ids := tuple(needs[task.id])) == task.depends_on else replace(task, depends_on=ids)
        for task in plan.tasks
    )
    return replace(plan, tasks=tuple(tasks))


def _cycle(waits: Waits) -> list[str]:
    """Tasks of which each waits for the next, and the last is the first."""
    places = {id: place for place, id in enumerate(waits)}
    if all(places.get(id, -1) < places[own] for own, ids in waits.items() for id in ids):
        return []
    try:
        TopologicalSorter(waits).prepare()
    except CycleError as cycle:
        return list(cycle.args[1][::-1])
    return []


def _refuse_cycles(plan: Plan) -> None:
    waits = {id: needs for id, needs in waits_for(plan.tasks).items() if needs}
    if ring := _cycle(waits):
        fix = "Remove one of the dependencies."
        members = set(ring)
        if barrier := next(
            (t for t in plan.tasks if t.kind == "barrier" and t.id in members), None
        ):
            fix = (
                f"{barrier.id} is a barrier, so the tasks after it in the file wait for it. "
                "Move it, or remove one of the dependencies."
            )
        raise BadInput(
            f"{plan.path}: these tasks depend on each other in a cycle: "
            f"{one_line(' → '.join(ring))}. {fix}"
        )


def _unique(written: Sequence[str]) -> list[str]:
    reserved, ids = set(written), []
    taken: set[str] = set()
    copies: Counter[str] = Counter()
    for position, own in enumerate(written, 1):
        id = base = own or str(position)
        while id in taken or (id != own and id in reserved):
            copies[base] += 1
            id = f"{base}-{copies[base] + 1}"
        taken.add(id)
        ids.append(id)
    return ids


def next_id(tasks: Sequence[Task], written: Sequence[str] = ()) -> str:
    """Return one past the highest number, with the prefix and width that the plan uses most."""
    parts = [m for id in written if (m := re.match(r"(\D*)(\d{1,15})", id))]
    prefix, number, width = "", len(tasks), 1
    if parts:
        prefix = Counter(part[1] for part in parts).most_common(1)[0][0]
        digits = [part[2] for part in parts if part[1] == prefix]
        number, width = max(map(int, digits)), min(map(len, digits))
    taken = {task.id.casefold() for task in tasks}
    while (id := f"{prefix}{number + 1:0{width}}").casefold() in taken:
        number += 1
    return id


def part_ids(written: Sequence[Task], index: int, count: int, shape: str) -> list[str]:
    """Name the parts of task 7 as 7a, 7b and so on, where the format allows. The last keeps 7."""
    whole, tasks = written[index].id, list(written)
    for letter in islice(chain(ascii_lowercase, repeat("")), count - 1):
        id = whole + letter
        taken = any(task.id.casefold() == id.casefold() for task in tasks)
        if taken or not whole or not re.fullmatch(shape, id):
            id = next_id(tasks, [task.id for task in tasks])
        tasks.append(Task(id, ""))
    return [*(task.id for task in tasks[len(written) :]), whole]
