"""Saves each request to a planner and its answer, whether or not it is accepted."""

from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

from ralph.store import versioned
from ralph.store.loops import Loop
from ralph.system.files import read_text, write_atomically

VERSION = 1


@dataclass(frozen=True)
class PlanRequest:
    text: str  # the idea or the PRD; for a split, a hint or nothing
    from_file: bool = False
    split: str | None = None  # a task's id
    split_title: str | None = None  # since an id may be only a position
    flags: dict[str, str] = field(default_factory=dict)  # those that accepting goes by

    def same_as(self, other: "PlanRequest") -> bool:
        plans = self.flags.get("tasks"), other.flags.get("tasks")
        return replace(self, flags=other.flags) == other and plans[0] == plans[1]


@dataclass(frozen=True)
class SavedPlan:
    """One request's folder, which also holds its prompts and logs."""

    folder: Path
    request: PlanRequest

    @property
    def answer_file(self) -> Path:
        return self.folder / "proposal.md"

    @property
    def accepted(self) -> bool:
        return (self.folder / "accepted").exists()

    def answer(self) -> str:
        return read_text(self.answer_file)

    def keep(self, answer: str) -> None:
        write_atomically(self.answer_file, answer.encode(errors="replace"))

    def accept(self) -> None:
        (self.folder / "accepted").touch()


def _folders(loop: Loop) -> list[Path]:
    return sorted((loop.history / "plans").glob("[0-9]" * 4))


def _requests(loop: Loop) -> list[SavedPlan]:
    found = []
    for folder in _folders(loop):
        with suppress(*versioned.UNREADABLE):
            request = PlanRequest(**versioned.read(folder / "request.json", VERSION))
            found.append(SavedPlan(folder, request))
    return found


def saved_plans(loop: Loop) -> list[SavedPlan]:
    """The saved requests that have an answer, oldest first."""
    return [saved for saved in _requests(loop) if saved.answer_file.exists()]


def last_request(loop: Loop) -> SavedPlan | None:
    """The newest request, whether or not it has an answer."""
    return next(reversed(_requests(loop)), None)


def new_saved_plan(loop: Loop, request: PlanRequest) -> SavedPlan:
    number = max((int(folder.name) for folder in _folders(loop)), default=0) + 1
    saved = SavedPlan(loop.history / "plans" / f"{number:04}", request)
    versioned.write(saved.folder / "request.json", VERSION, asdict(request))
    return saved
