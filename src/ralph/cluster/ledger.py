"""Records a coordinator's running activities on disk, for the next start to collect if it dies."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from ralph.core.reply import Usage
from ralph.store import versioned
from ralph.system.files import read_text, remove, write_atomically

VERSION = 1


@dataclass(frozen=True)
class ClusterSession:
    id: str
    temporal: str
    remote: str  # as the settings give it, so with no login


@dataclass(frozen=True)
class ActivityRecord:
    """One activity."""

    session: str
    id: str
    folder: str  # for its logs
    call: int | None = None
    earlier: Usage | None = None  # spent on the same call by activities before it

    @property
    def activity(self) -> str:
        return f"ralph-{self.session}-{self.id}"


class ActivityLedger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def open(self, session: ClusterSession) -> None:
        self._write(f"sessions/{session.id}/session", session)

    def close(self, session: ClusterSession) -> None:
        remove(self._folder / "sessions" / session.id)

    def give_up(self, session: ClusterSession) -> None:
        """Forget the session's activities. Its refs are still to be removed."""
        for record in list(self.activities(session)):
            self.drop(record)

    def add(self, record: ActivityRecord) -> None:
        self._write(f"sessions/{record.session}/{record.id}.errand", record)

    def drop(self, record: ActivityRecord) -> None:
        remove(self._folder / f"sessions/{record.session}/{record.id}.errand")

    def sessions(self) -> list[ClusterSession]:
        """One that is damaged is left out: its workers stop by themselves."""
        sessions = []
        for file in sorted(self._folder.glob("sessions/*/session")):
            with suppress(*versioned.UNREADABLE):
                sessions.append(ClusterSession(**versioned.read(file, VERSION)))
        return sessions

    def activities(self, session: ClusterSession) -> Iterator[ActivityRecord]:
        for file in sorted(self._folder.glob(f"sessions/{session.id}/*.errand")):
            with suppress(*versioned.UNREADABLE):
                fields = versioned.read(file, VERSION)
                fields["earlier"] = fields["earlier"] and Usage(**fields["earlier"])
                yield ActivityRecord(**fields)

    def keep_left(self, folder: Path, tree: str) -> None:
        write_atomically(self._folder / "left" / folder.name, tree.encode())

    def left(self, folder: Path) -> str | None:
        """The last tree that came back from an attempt whose logs go to `folder`."""
        return read_text(self._folder / "left" / folder.name) or None

    def forget_left(self) -> None:
        remove(self._folder / "left")

    def _write(self, name: str, record: ClusterSession | ActivityRecord) -> None:
        versioned.write(self._folder / name, VERSION, asdict(record))
