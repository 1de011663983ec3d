"""How far a loop's branch is behind the branch that it started from. Nothing is changed."""

from ralph.api.history import branch_of, commits_of
from ralph.core.state import State
from ralph.repo.merging import Behind, find_behind
from ralph.store.journal import Journal
from ralph.store.loops import Loop

__all__ = ["Behind", "behind"]


def behind(loop: Loop, state: State | None = None) -> Behind | None:
    """None if the branch lacks nothing, or the loop hasn't run."""
    state = state or Journal(loop).state
    if not state.run.start:
        return None
    branch = branch_of(loop, state)
    return find_behind(commits_of(loop), branch, branch.tip())
