"""Starting in a subfolder, while gates and agents start at the top of the repository."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from shlex import quote

from ralph import project
from ralph.core.settings import Gate
from ralph.core.text import one_line
from ralph.engine.inputs import LoopInputs
from ralph.errors import BadInput


def with_folders(gates: Iterable[Gate], root: Path) -> list[Gate]:
    """Give its folder to each gate that only makes sense in the current one, or one around it."""
    return [gate.model_copy(update={"folder": _folder_of(gate, root)}) for gate in gates]


def check_folders(inputs: LoopInputs) -> None:
    """Raise if a command of the flags or the plan only makes sense in the current subfolder."""
    flagged = inputs.settings.gates if inputs.origins.get("gates") == "flag" else ()
    for gate in (gate for gate in flagged if gate.run not in inputs.plan.checks):
        _check(gate, inputs, "Give --verify {}, or the same flags to `ralph init`, which saves it.")
    open_tasks = [task for task in inputs.plan.tasks if task.status == "open"]
    commands = [*inputs.plan.checks, *(run for t in open_tasks for run in (t.check, *t.gates))]
    for command in dict.fromkeys(filter(None, commands)) if _started_in(inputs.loop.root) else ():
        _check(Gate.model_construct(run=command), inputs, "In the plan, change it to {}.")


def _check(gate: Gate, inputs: LoopInputs, fix: str) -> None:
    if not gate.folder and (folder := _folder_of(gate, inputs.loop.root)):
        placed = quote(gate.model_copy(update={"folder": folder}).command)
        raise BadInput(
            f"`{one_line(gate.run)}` only makes sense in {folder}, but gates and agents start at "
            f"the top of the repository. {fix.format(placed)}"
        )


def _folder_of(gate: Gate, root: Path) -> str | None:
    found = (project.folder_for(gate.run, root, [folder]) for folder in _started_in(root))
    return gate.folder or next(filter(None, found), None)


def _started_in(root: Path) -> list[str]:
    """The current folder and those around it, below the top."""
    with suppress(ValueError, OSError):
        here = Path.cwd().resolve().relative_to(root)
        return [folder.as_posix() for folder in (here, *here.parents) if folder.parts]
    return []
