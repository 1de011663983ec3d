"""A plan as a graph: which tasks can go side by side, and the chain that takes longest."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from graphlib import TopologicalSorter
from itertools import groupby

from ralph.core.tasks import Order, Plan, Task, Waits, chain_lengths, rank, waits_for


@dataclass(frozen=True)
class Graph:
    """A graph of task ids. `steps` and `longest_chain` cover only the unfinished tasks."""

    sequence: bool  # the edges come from the order of the tasks, not from dependencies
    waits_for: Waits
    steps: list[list[str]]  # a task is one step behind the last that it waits for
    longest_chain: list[str]


def graph_of(plan: Plan, order: Order) -> Graph:
    in_turn = plan.sequence and order == "plan"
    edges = _in_turn if in_turn else waits_for
    waits = edges([task for task in plan.tasks if task.status in ("open", "blocked")])
    steps = _steps(waits)
    return Graph(in_turn, edges(plan.tasks), steps, _longest_chain(waits))


def _in_turn(tasks: Sequence[Task]) -> Waits:
    """Each batch, or single task, waits for the one before it."""
    waits: dict[str, Sequence[str]] = {}
    last: list[str] = []
    passed_over: list[str] = []  # these hold up nothing but a barrier
    for is_barrier, stretch in groupby(tasks, lambda task: task.kind == "barrier"):
        ordered = sorted(stretch, key=lambda task: 0 if task.kind == "barrier" else rank(task))
        for _, members in groupby(ordered, lambda t: t.id if t.batch is None else t.batch):
            batch = list(members)
            if is_barrier:
                last, passed_over = last + passed_over, []
            waits |= dict.fromkeys((task.id for task in batch), last)
            aside = [t.id for t in batch if t.kind != "barrier" and _is_passed_over(t)]
            passed_over += aside
            last = [task.id for task in batch if task.id not in aside] or last
    return waits


def _is_passed_over(task: Task) -> bool:
    return task.for_person or task.status == "blocked"


def _steps(waits: Waits) -> list[list[str]]:
    depth: dict[str, int] = {}
    for id in TopologicalSorter(waits).static_order():
        depth[id] = max((depth[need] + 1 for need in waits[id]), default=0)
    steps = defaultdict(list)
    for id in waits:
        steps[depth[id]].append(id)
    return [steps[number] for number in range(len(steps))]


def _longest_chain(waits: Waits) -> list[str]:
    lengths, followers = chain_lengths(waits), defaultdict(list)
    for id, needs in waits.items():
        for need in needs:
            followers[need].append(id)
    chain, choices = [], list(waits)
    while choices:
        chain.append(max(choices, key=lengths.__getitem__))
        choices = followers[chain[-1]]
    return chain
