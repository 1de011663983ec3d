"""Git: the user's checkout, the commits in it, the loop's branch and the agents' workspaces."""

from ralph.repo.branch import Branch, forget_loop, rename_loop
from ralph.repo.checkout import Checkout
from ralph.repo.commits import Commits, Merged
from ralph.repo.git_output import Change
from ralph.repo.snapshot import Snapshot
from ralph.repo.working_copy import WorkingCopy

__all__ = [
    "Branch",
    "Change",
    "Checkout",
    "Commits",
    "Merged",
    "Snapshot",
    "WorkingCopy",
    "forget_loop",
    "rename_loop",
]
