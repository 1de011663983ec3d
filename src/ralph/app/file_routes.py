"""Routes for a loop's own files."""

from typing import Annotated

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse

from ralph.api.app.file_problems import FileProblem, problems_in
from ralph.api.app.loop_files import FileContent, FileEntry, MergedText
from ralph.app.route_arguments import Text, TheLoop, safe_file_response

router = APIRouter(prefix="/loops/{id}", tags=["files"])


@router.get("/files")
def list_files(one: TheLoop) -> list[FileEntry]:
    return one.files.entries()


@router.get("/file")
def read_file(one: TheLoop, path: str) -> FileContent:
    return one.files.read(path)


@router.put("/file")
def save_file(
    one: TheLoop, path: str, text: Text, version: Annotated[str | None, Body()] = None
) -> FileContent:
    """Save a file. 412 unless `version` is that of the file on disk; omit it for a new file."""
    return one.files.save(path, text, version)


@router.delete("/file")
def delete_file(one: TheLoop, path: str) -> None:
    one.files.delete(path)


@router.post("/file/rename")
def rename_file(one: TheLoop, path: str, to: Text) -> None:
    one.files.rename(path, to)


@router.post("/file/check")
def check_file(one: TheLoop, path: str, text: Text) -> list[FileProblem]:
    return problems_in(one.files, path, text)


@router.post("/file/merge")
def merge_file(one: TheLoop, path: str, base: Text, text: Text) -> MergedText:
    """Join an edit of `base` with the file as it is now. Nothing is written."""
    return one.files.merge(path, base, text)


@router.get("/file/bytes", response_class=FileResponse)
def download_file(one: TheLoop, path: str) -> FileResponse:
    return safe_file_response(one.files.existing(path))


@router.put("/file/bytes")
async def upload_file(one: TheLoop, path: str, request: Request) -> None:
    """The body is the file. One that exists is never replaced."""
    await run_in_threadpool(one.files.upload, path, await request.body())
