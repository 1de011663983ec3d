"""A gate that runs a script which an agent wrote shows nothing by its exit status."""

import posixpath
from functools import partial

from ralph.core.settings import Gate
from ralph.core.tasks import Task
from ralph.judge.tampering.gate_scripts import GateScripts
from ralph.judge.tampering.restore import restore_keys
from ralph.repo import Commits


def script_changed(commits: Commits, gate: Gate, task: Task, old: str, new: str) -> bool:
    """Whether a script or make target by which the gate judges differs between two trees."""

    def text(tree: str, path: str) -> str | None:
        data = commits.read(tree, path)
        return None if data is None else data.decode(errors="replace")

    words = "\n".join((task.title, task.description, *task.planned_criteria))
    scripts = GateScripts(gate, partial(text, new), words)

    def judges(path: str) -> bool:
        if not (keys := scripts.keys_in(path)):
            return scripts.judges(path)
        before, after = text(old, path) or "", text(new, path) or ""
        return restore_keys(posixpath.basename(path), before, after, keys.get) != after

    return any(judges(change.path) for change in commits.changes(old, new))
