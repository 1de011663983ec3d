"""Saves conversations for `--context shared`, outside workspaces, as a repair may get another."""

import hashlib
import io
import json
import time
import zipfile
import zlib
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ralph.agents import Conversation
from ralph.system.files import write_atomically
from ralph.work.executor import AttemptRequest

KEPT_SECONDS = 7 * 86400
SPARE = 8  # kept beyond two for each job; nobody here knows when a task is done
_ABOUT = "about.json"
# RuntimeError: a header that seems to ask for a password, or for a later version.
_DAMAGED = (OSError, ValueError, KeyError, EOFError, RuntimeError, zipfile.BadZipFile, zlib.error)


@dataclass(frozen=True)
class SavedConversation:
    conversation: Conversation
    workspace: Path  # where it was held


class ConversationStore:
    """Saves and loads the conversation of one request."""

    def __init__(self, workspaces: Path, request: AttemptRequest) -> None:
        name = hashlib.sha256((request.conversation or "").encode(errors="surrogatepass"))
        self._workspaces = workspaces
        self._file = workspaces / "conversations" / f"{name.hexdigest()[:32]}.zip"
        self._agent_model = [request.agent_model.agent.lower(), request.agent_model.model]
        self._most = SPARE + 2 * request.settings.jobs

    def workspace(self) -> str | None:
        """The name of the workspace in which the conversation took place."""
        with suppress(*_DAMAGED), zipfile.ZipFile(self._file) as archive:
            workspace = Path(json.loads(archive.read(_ABOUT))["workspace"])
            return workspace.relative_to(self._workspaces).parts[0]
        return None

    def read(self) -> SavedConversation | None:
        """Load the conversation, unless it is damaged or was with another agent or model."""
        with suppress(*_DAMAGED), zipfile.ZipFile(self._file) as archive:
            about = json.loads(archive.read(_ABOUT))
            if about["rung"] == self._agent_model:
                files = {name: archive.read(name) for name in about["files"]}
                return SavedConversation(Conversation(about["id"], files), Path(about["workspace"]))
        return None

    def keep(self, conversation: Conversation, workspace: Path) -> None:
        about = {"rung": self._agent_model, "id": conversation.id, "workspace": str(workspace)}
        listed = json.dumps({**about, "files": list(conversation.files)}).encode()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
            for name, data in {**conversation.files, _ABOUT: listed}.items():
                archive.writestr(name, data)
        with suppress(OSError):  # the repair will start afresh, which is no reason to lose work
            self._file.parent.mkdir(0o700, exist_ok=True)
            write_atomically(self._file, packed.getvalue())
            self._prune()

    def drop(self) -> None:
        self._file.unlink(missing_ok=True)

    def _prune(self) -> None:
        ages = {}
        for file in self._file.parent.iterdir():
            with suppress(FileNotFoundError):  # other jobs prune too
                ages[file] = time.time() - file.stat().st_mtime
        for rank, file in enumerate(sorted(ages, key=ages.__getitem__)):
            if file != self._file and (rank >= self._most or ages[file] > KEPT_SECONDS):
                file.unlink(missing_ok=True)
