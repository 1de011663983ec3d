"""Plans in any supported format: reading them, finding them, and writing back one value."""

from ralph.plans.reading import find, load, load_copy
from ralph.plans.tasks_json import new_plan
from ralph.plans.writing import add, add_all, edit, mark, move, remove, skip, split

__all__ = [
    "add",
    "add_all",
    "edit",
    "find",
    "load",
    "load_copy",
    "mark",
    "move",
    "new_plan",
    "remove",
    "skip",
    "split",
]
