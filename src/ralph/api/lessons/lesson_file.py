"""Keeps lessons that wait for approval, and writes them to their file without losing an edit."""

import difflib
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from ralph import prompts
from ralph.api.lessons.lesson_list import LessonChange, edits
from ralph.core.reply import UnusableAnswer
from ralph.engine.inputs import LoopInputs
from ralph.errors import BadInput
from ralph.plans.documents import Document, PlanFiles
from ralph.store import versioned
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.system.files import write_atomically

_MARKDOWN = (".md", ".markdown", ".mdc")
VERSION = 1


def own_prompt(loop: Loop) -> Path:
    return loop.folder / "PROMPT.md"


def learn_file(inputs: LoopInputs) -> Path:
    """The file's real path. Raises BadInput unless it holds instructions for an agent."""
    loop, named = inputs.loop, inputs.settings.learn_file
    file = loop.resolve(named) if named else inputs.instructions_file or own_prompt(loop)
    if named == "PROMPT.md" and not file.exists():
        file = own_prompt(loop)
    file = Path(os.path.realpath(file))
    if fault := _fault(inputs, file):
        raise BadInput(
            f"--learn can't change {loop.inside(file) or file}: {fault}. Name a Markdown file of "
            "instructions, such as a skill's SKILL.md, with --learn-file."
        )
    return file


def _fault(inputs: LoopInputs, file: Path) -> str | None:
    loop, plan, gates = inputs.loop, inputs.plan, inputs.settings.gates
    if file.suffix.lower() not in _MARKDOWN:
        return "it isn't Markdown, and settings, scripts and code are never learned into"
    if not file.is_file() and (file.exists() or file != own_prompt(loop)):
        return "there is no such file"
    if file in _real(*plan.files, plan.path, plan.prd_file, inputs.prd_file):
        return "it says what is to be built"
    if file in _real(inputs.memory_file, plan.steering_file) or file.is_relative_to(loop.history):
        return "the runner keeps it"
    hidden = (loop.resolve(gate.holdout) for gate in gates if gate.holdout)
    commands = [gate.command for gate in gates]
    commands += [command for task in plan.tasks for command in (task.check or "", *task.gates)]
    name = loop.inside(file) or str(file)
    if any(map(file.is_relative_to, hidden)) or any(name in command for command in commands):
        return "a gate uses it"
    return None


def _real(*paths: Path | None) -> set[Path]:
    return {Path(os.path.realpath(path)) for path in paths if path}


@dataclass(frozen=True)
class LessonEdit:
    """A change to the file, based on its content at one moment."""

    file: Path
    name: str
    before: bytes | None  # None: there was no file
    after: bytes
    diff: str  # empty if the file has the change already

    def apply(self) -> None:
        try:
            if _bytes_of(self.file) != self.before:
                raise BadInput(
                    f"{self.name} has changed since the diff was made, so it was left alone. "
                    "`ralph approve --lessons` shows the diff anew."
                )
            write_atomically(self.file, self.after)
        except OSError as problem:
            raise BadInput(f"{self.name}: {problem.strerror}. It has to be writable.") from None


def document_of(loop: Loop, file: Path) -> Document:
    """Read the file. A missing PROMPT.md reads as the default instructions."""
    if file == own_prompt(loop) and not os.path.lexists(file):
        return Document(file, prompts.text("instructions"))
    if not file.is_file():
        raise BadInput(f"{file} is gone. Put it back, or drop the change with --reject.")
    return PlanFiles(file.parent).read(file)


def prepare_lesson_edit(loop: Loop, file: Path, change: LessonChange) -> LessonEdit:
    before = _bytes_of(file)
    document, name = document_of(loop, file), loop.inside(file) or str(file)
    try:
        after = document.edited(edits(change, document.text))[file]
    except UnusableAnswer as unusable:
        raise BadInput(f"{name}: {unusable.faults[0]}") from None
    old, new = (one.normalized.splitlines() for one in (document, Document.decode(file, after)))
    diff = difflib.unified_diff(old, new, f"a/{name}", f"b/{name}", lineterm="", n=2)
    return LessonEdit(file, name, before, after, "\n".join(diff))


def _bytes_of(file: Path) -> bytes | None:
    return file.read_bytes() if file.is_file() else None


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
