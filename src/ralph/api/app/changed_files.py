"""The files that a range of commits changed, and the texts of one, read when it is opened."""

from dataclasses import dataclass

from ralph.api.app.loop_files import NotFound
from ralph.errors import BadInput
from ralph.repo import Checkout
from ralph.repo.file_diffs import ChangedFile, FileDiffs, Hunk
from ralph.store.loops import Loop
from ralph.system.git import GitFailed

__all__ = ["ChangedFile", "FileTexts", "changed_files", "content_of", "texts_of"]

MAX_COMPARED_BYTES = 30_000_000


@dataclass(frozen=True)
class FileTexts:
    before: str | None
    after: str | None
    hunks: list[Hunk]  # empty unless there are both


def changed_files(loop: Loop, base: str, commit: str) -> list[ChangedFile]:
    try:
        return _diffs(loop).files(base, commit)
    except GitFailed:
        raise NotFound("These commits are no longer in the repository.") from None


def texts_of(loop: Loop, before: str | None, after: str | None) -> FileTexts:
    diffs = _diffs(loop)
    if max(_sizes(diffs, before, after), default=0) > MAX_COMPARED_BYTES:
        raise BadInput(f"It is over {MAX_COMPARED_BYTES // 10**6} MB. Download it to read it.")
    old, new = (_decoded(diffs.content(blob)) if blob else None for blob in (before, after))
    return FileTexts(old, new, diffs.hunks(before, after) if before and after else [])


def content_of(loop: Loop, blob: str) -> bytes:
    diffs = _diffs(loop)
    _sizes(diffs, blob)
    return diffs.content(blob)


def _diffs(loop: Loop) -> FileDiffs:
    return FileDiffs(Checkout.find(loop.root), loop.cache / "commits")


def _sizes(diffs: FileDiffs, *blobs: str | None) -> list[int]:
    asked = [blob for blob in blobs if blob]
    if set(asked) - (sizes := diffs.sizes(asked)).keys():
        raise NotFound("This version of the file is no longer in the repository.")
    return list(sizes.values())


def _decoded(data: bytes) -> str:
    """Bytes that aren't UTF-8 are shown as escapes, so that a change of one is never hidden."""
    return data.decode(errors="backslashreplace")
