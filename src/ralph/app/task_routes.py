"""Routes that show and change a loop's tasks. A `version` that is out of date gets 412."""

from dataclasses import dataclass, field
from typing import Annotated

from fastapi import APIRouter, Body, Depends

from ralph.api import edit_tasks, steering
from ralph.api.app.task_board import TaskBoard, board_of, check_unchanged
from ralph.app.route_arguments import MaybeText, Switch, Text, TheLoop
from ralph.core.events import TaskRef

router = APIRouter(prefix="/loops/{id}", tags=["tasks"])
Lines = Annotated[list[str] | None, Body(embed=True)]


def _as_shown(one: TheLoop, task: Text, version: MaybeText = None) -> str:
    check_unchanged(one, task, version)
    return task


TheTask = Annotated[str, Depends(_as_shown)]


@dataclass(frozen=True)
class NewTask:
    title: str
    description: str = ""
    acceptance_criteria: list[str] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    check: str | None = None


@router.get("/tasks")
def list_tasks(one: TheLoop) -> TaskBoard:
    return board_of(one)


@router.post("/tasks")
def add_task(one: TheLoop, task: NewTask) -> TaskRef:
    added = edit_tasks.add_task(
        one.loop,
        task.title,
        description=task.description,
        criteria=task.acceptance_criteria,
        depends_on=task.depends_on,
        check=task.check,
    )
    return TaskRef.to(added)


@router.post("/tasks/edit")
def edit_task(
    one: TheLoop,
    task: TheTask,
    title: MaybeText = None,
    description: MaybeText = None,
    acceptance_criteria: Lines = None,
    depends_on: Lines = None,
    check: MaybeText = None,
) -> TaskRef:
    """Replace the parts that are given. An empty one is removed."""
    edited = edit_tasks.edit_task(
        one.loop,
        task,
        title=title,
        description=description,
        criteria=acceptance_criteria,
        depends_on=depends_on,
        check=check,
    )
    return TaskRef.to(edited)


@router.post("/tasks/move")
def move_task(
    one: TheLoop, task: TheTask, before: MaybeText = None, after: MaybeText = None
) -> TaskRef:
    """With neither `before` nor `after`, the task goes first."""
    return TaskRef.to(edit_tasks.move_task(one.loop, task, before=before, after=after))


@router.post("/tasks/skip")
def skip_task(one: TheLoop, task: TheTask) -> None:
    edit_tasks.skip_task(one.loop, task)


@router.post("/tasks/remove")
def remove_task(one: TheLoop, task: TheTask) -> None:
    edit_tasks.remove_task(one.loop, task)


@router.post("/tasks/keep")
def keep_history(one: TheLoop, task: TheTask) -> None:
    steering.keep_history(one.loop, task)


@router.post("/mark")
def mark_task(one: TheLoop, task: TheTask, done: Switch) -> None:
    (edit_tasks.finish_task if done else edit_tasks.reopen_task)(one.loop, task)
