"""Stores the lessons that `--learn` has proposed, until a person approves or rejects them."""

import os
from dataclasses import asdict, dataclass
from pathlib import Path

from ralph.api.lessons.lesson_file import LessonEdit, own_prompt, prepare_lesson_edit
from ralph.api.lessons.lesson_list import LessonChange
from ralph.errors import BadInput
from ralph.store import versioned
from ralph.store.journal import Journal
from ralph.store.loops import Loop

VERSION = 1


@dataclass(frozen=True)
class ProposedLessons:
    file: str  # from the checkout's root, if it is inside; empty: the loop's own PROMPT.md
    change: LessonChange


def _path(loop: Loop) -> Path:
    return loop.history / "lessons.json"


def waiting_lessons(loop: Loop) -> ProposedLessons | None:
    try:
        kept = versioned.read(_path(loop), VERSION)
        add, remove = (tuple(map(str, kept["change"][field])) for field in ("add", "remove"))
        return ProposedLessons(str(kept["file"]), LessonChange(add, remove))
    except versioned.UNREADABLE:
        return None


def save_lessons(loop: Loop, proposed: ProposedLessons) -> None:
    versioned.write(_path(loop), VERSION, asdict(proposed))


def drop_lessons(loop: Loop) -> None:
    _path(loop).unlink(missing_ok=True)


def only_lessons_wait(loop: Loop) -> bool:
    """Whether lessons wait for approval and no candidate does."""
    return bool(waiting_lessons(loop)) and all(
        parked.why != "approval" for parked in Journal(loop).state.parked.values()
    )


def proposed_lessons(loop: Loop) -> LessonEdit:
    """The edit that the waiting lessons would make to the file as it is now."""
    proposed = _waiting(loop)
    file = loop.root / proposed.file if proposed.file else own_prompt(loop)
    if os.path.realpath(file) != str(file):
        raise BadInput(f"{file} now leads to another file. Drop the change with --reject.")
    return prepare_lesson_edit(loop, file, proposed.change)


def approve_lessons(loop: Loop, revision: LessonEdit) -> None:
    if revision.diff:
        revision.apply()
    drop_lessons(loop)


def reject_lessons(loop: Loop) -> None:
    _waiting(loop)
    drop_lessons(loop)


def _waiting(loop: Loop) -> ProposedLessons:
    if not (proposed := waiting_lessons(loop)):
        raise BadInput("No lessons wait for approval. `ralph run --learn` proposes them.")
    return proposed
