"""The runner's own task for a sync that conflicts or fails: finishing that merge."""

from dataclasses import dataclass

from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import join_some

SYNC = "sync"  # the task's id


@dataclass(frozen=True, slots=True)
class SyncTask(Task):
    """Its attempts build on `start` and not on the tip, and its work lands as a merge commit."""

    start: str = ""  # the merge as far as git got, conflict markers included
    parents: tuple[str, str] = ("", "")  # the tip, and the target's commit
    target: str = ""
    conflicts: tuple[str, ...] = ()


def sync_task(state: State) -> SyncTask | None:
    if not (sync := state.sync):
        return None
    parts = [
        f"Your workspace holds a merge of {sync.target} ({sync.commit[:8]}) into the loop's work "
        f"({sync.tip[:8]}). Finish it, so that all that both sides did keeps working. Only edit "
        "files: the runner makes the merge commit."
    ]
    if sync.conflicts:
        parts.append(
            f"These files conflict: {join_some(sync.conflicts, 50)}. Resolve the conflict markers. "
            "A file with none is binary, or one side moved or removed it; `git show COMMIT:PATH` "
            "gives each side's version."
        )
    if sync.failures:
        parts.append("The two sides don't work together yet:\n- " + "\n- ".join(sync.failures))
    return SyncTask(
        sync.task.id,
        sync.task.title,
        "\n\n".join(parts),
        may_edit=tuple(map(_literal, sync.conflicts)),
        start=sync.start,
        parents=(sync.tip, sync.commit),
        target=sync.target,
        conflicts=sync.conflicts,
    )


def _literal(path: str) -> str:
    """A glob that matches only this path."""
    return "/" + "".join(f"\\{letter}" if letter in "*?[]\\" else letter for letter in path)
