"""Plans in any supported format: reading them, finding them, and writing back one value."""

from ralph.plans.reading import find, load, load_copy
from ralph.plans.tasks_json import new_plan
from ralph.plans.writing import add, add_all, mark, split

__all__ = ["add", "add_all", "find", "load", "load_copy", "mark", "new_plan", "split"]
