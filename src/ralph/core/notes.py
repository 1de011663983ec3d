"""Notes: what iterations tell each other, and what therefore doesn't count as work."""

import itertools
from pathlib import PurePosixPath

from ralph.core.tasks import Task
from ralph.core.text import Edit, head, plain

MOST_BYTES = 4000  # that one attempt may add to the memory
_NOTE_FILES = ("agents.md", "claude.md")


def is_note(path: str, task: Task) -> bool:
    name = PurePosixPath(path).name.lower()
    if name not in _NOTE_FILES:
        return False
    return name not in " ".join([task.title, task.description, *task.criteria]).lower()


def added_notes(given: str, left: str, current: str) -> Edit | None:
    """The edit of the `current` notes that inserts the lines an agent added to its copy.

    Nothing is ever removed. The lines go where the agent put them, as some logs are newest first.
    """
    old, new = _lines(given), _lines(left)
    start = _shared(old, new)
    end = _shared(old[start:][::-1], new[start:][::-1])
    replaced = set(old[start : len(old) - end]) - {""}
    added = "\n".join(line for line in new[start : len(new) - end] if line not in replaced)
    if not added.strip():
        return None
    in_place = end and _lines(current)[:start] == old[:start]
    above = "".join(current.splitlines(keepends=True)[:start]) if in_place else current
    newline = "\n" if above and above[-1] not in "\r\n" else ""
    return len(above), len(above), f"{newline}{head(added, MOST_BYTES)}\n"


def _lines(text: str) -> list[str]:
    """Without invalid bytes, so that a line that only gained one isn't taken for a new line."""
    return [plain(line).replace("\ufffd", "") for line in text.splitlines()]


def _shared(old: list[str], new: list[str]) -> int:
    """How many lines the two start with in common."""
    pairs = zip(old, new, strict=False)
    return sum(1 for _ in itertools.takewhile(lambda pair: pair[0] == pair[1], pairs))
