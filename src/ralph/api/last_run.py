"""What a loop's last run left: its commits, its flags and its branch.

`ralph status` rests on this, so it imports nothing that runs agents or gates.
"""

import json
from functools import partial
from urllib.parse import unquote

from ralph.config import Layer
from ralph.core.state import State
from ralph.errors import BadInput
from ralph.repo import Branch, Checkout, Commits
from ralph.repo.refs import list_refs, loop_refs
from ralph.store.loops import Loop
from ralph.trackers.address import is_address


def commits_of(loop: Loop) -> Commits:
    return Commits(Checkout.find(loop.root), loop.cache / "commits")


def last_flags(loop: Loop, state: State) -> Layer:
    """The last run's flags, which `approve`, `merge` and `undo` use too."""
    if not (start := state.run.start):
        return {}
    flags, plan_name = dict(start.flags), str(start.job.plan)
    if start.job.loop != loop.name:
        renamed = partial(loop.paths_renamed, old_name=start.job.loop)
        flags = json.loads(renamed(json.dumps(flags, ensure_ascii=False)))
        plan_name = renamed(plan_name)
    if is_address(flags.get("tasks")):
        return flags
    # The repository may have been moved or copied since, or the plan removed.
    if flags.pop("tasks", None) and (plan := loop.root / plan_name).exists():
        flags["tasks"] = str(plan)
    return flags


def branch_of(loop: Loop, state: State) -> Branch:
    """The branch that the last run landed on. No ref changes."""
    if not state.run.start:
        raise BadInput(f"The loop {loop.name} hasn't run yet. Start it with `ralph run`.")
    commits, name = commits_of(loop), state.run.start.job.branch
    kept = name in recorded_branches(commits.checkout, loop)  # else it was renamed with the loop
    return Branch.open(commits, loop.name, name if kept else None, create=False)


def recorded_branches(checkout: Checkout, loop: Loop) -> list[str]:
    """The names of the branches that the loop has made, whether or not they still stand."""
    records = list_refs(checkout, loop_refs(checkout, loop.name) + "owns/")
    return sorted({unquote(ref.rpartition("/")[2]) for ref in records})
