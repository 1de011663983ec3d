"""Which gates judge a task and in what order, and helpers for their shell commands."""

from collections.abc import Sequence

from ralph.core.events import GatesFound
from ralph.core.settings import CHECK, Gate, Settings
from ralph.core.tasks import Task
from ralph.core.text import one_line

MAKEFILES = ("GNUmakefile", "makefile", "Makefile")  # in the order that make tries them


def gates_of(settings: Settings, task: Task | None) -> tuple[Gate, ...]:
    """The loop's gates, then the task's own, and last its check."""
    if not task:
        return settings.gates
    check = [Gate.model_construct(name=CHECK, run=task.check)] if task.check else []
    return *settings.gates, *gates_for(list(task.gates), settings.gates), *check


def with_adopted_gates(settings: Settings, found: GatesFound) -> Settings:
    """Add to the loop's gates those that its work has given the project."""
    gates = list(settings.gates)
    for name in found.adopted if settings.adopt_gates and not settings.no_verify else ():
        if (command := found.commands[name]) not in (gate.command for gate in gates):
            while name in (gate.name for gate in gates):
                name += "'"
            gates.append(Gate(name=name, run=command))
    grown = len(gates) > len(settings.gates)
    return settings.model_copy(update={"gates": tuple(gates)}) if grown else settings


def stored_name(gate: Gate) -> str:
    """Return the name under which a gate's flakes are kept. Every task's check has one name."""
    return gate.run if gate.name == CHECK else gate.name


def gates_for(commands: list[str], beside: tuple[Gate, ...] = ()) -> list[Gate]:
    """Gates for bare commands, each named after its command."""
    gates: list[Gate] = []
    for command in dict.fromkeys(commands):
        name = one_line(command, 40)
        while name in (CHECK, *(gate.name for gate in (*beside, *gates))):
            name += "'"
        gates.append(Gate(name=name, run=command))
    return gates


def with_earlier_gates(chosen: Sequence[Gate], gates: Sequence[Gate]) -> tuple[Gate, ...]:
    """The chosen gates, with the earlier ones in the same workspace, which may build for them.

    A chosen gate that isn't among `gates` comes after them all.
    """
    order = [*gates, *(gate for gate in chosen if gate not in gates)]
    last = {bool(gate.holdout): place for place, gate in enumerate(order) if gate in chosen}
    return tuple(
        gate for place, gate in enumerate(order) if place <= last.get(bool(gate.holdout), -1)
    )
