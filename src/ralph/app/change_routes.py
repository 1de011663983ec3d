"""Routes for reviewing a loop's work: its changed files, and comments on their lines."""

from pathlib import PurePosixPath
from typing import Annotated

from fastapi import APIRouter, Body, Query, Response
from fastapi.responses import HTMLResponse

from ralph.api.app import branch_review, changed_files, review_comments
from ralph.api.app.loop_files import IMAGES
from ralph.api.report import as_html, build_report
from ralph.app.route_arguments import Text, TheLoop
from ralph.core.events import TaskRef

router = APIRouter()
_ID = Query(pattern="^([0-9a-f]{40}|[0-9a-f]{64})$")
ObjectId = Annotated[str, _ID]
OptionalId = Annotated[str | None, _ID]
Comments = Annotated[tuple[review_comments.ReviewComment, ...], Body(embed=True)]


@router.get("/review")
def review(one: TheLoop) -> branch_review.BranchReview:
    """What merging the loop's branch would bring, as ranges of commits for `changes`."""
    return branch_review.review_of(one)


@router.get("/mergeability")
def mergeability(one: TheLoop) -> branch_review.Mergeability:
    """How the loop's branch stands against the branch that is checked out."""
    return branch_review.mergeability_of(one)


@router.post("/comments/tasks")
def tasks_for_comments(one: TheLoop, comments: Comments) -> list[TaskRef | None]:
    """For each comment, the task that wrote its lines. Nothing changes."""
    return review_comments.tasks_for(one, comments)


@router.post("/revise")
def revise(one: TheLoop, task: Text, text: Text = "", comments: Comments = ()) -> None:
    """Open a task again, with a request for changes to its work."""
    review_comments.request_changes(one, task, text, comments)


@router.get("/changes")
def changes(one: TheLoop, base: ObjectId, commit: ObjectId) -> list[changed_files.ChangedFile]:
    """Every file that differs between two commits."""
    return changed_files.changed_files(one.loop, base, commit)


@router.get("/changes/texts")
def changed_texts(
    one: TheLoop, before: OptionalId = None, after: OptionalId = None
) -> changed_files.FileTexts:
    """Two versions of a file, by their blobs, and the lines in which they differ."""
    return changed_files.texts_of(one.loop, before, after)


@router.get("/changes/bytes", response_class=Response)
def changed_bytes(one: TheLoop, blob: ObjectId, path: str = "") -> Response:
    """One version of a file: inline if `path` names an image, and otherwise as a download."""
    kind = IMAGES.get(PurePosixPath(path).suffix.lower())
    return Response(
        changed_files.content_of(one.loop, blob),
        media_type=kind or "application/octet-stream",
        headers={"Content-Disposition": "inline" if kind else "attachment"},
    )


@router.get("/report", response_class=HTMLResponse)
def report(one: TheLoop) -> HTMLResponse:
    """The report as one page that needs no other file."""
    return HTMLResponse(as_html(build_report(one.loop)))
