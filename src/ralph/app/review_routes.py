"""Routes for a loop's past, and for what it asks of a person."""

from dataclasses import dataclass

from fastapi import APIRouter
from fastapi.responses import FileResponse

from ralph.api import approval, steering
from ralph.api.app import iterations
from ralph.api.app.long_actions import ActionEnding, ActionProgress
from ralph.api.history import diff_of
from ralph.app import change_routes
from ralph.app.action_routes import LongAction
from ralph.app.route_arguments import MaybeText, Text, TheLoop, safe_file_response
from ralph.errors import Stopped

router = APIRouter(prefix="/loops/{id}", tags=["review"])
router.include_router(change_routes.router)


@dataclass(frozen=True)
class Diff:
    diff: str


@dataclass(frozen=True)
class Approval:
    landed: bool | None  # None: the running loop will judge it


@router.get("/timeline")
def timeline(one: TheLoop) -> iterations.Timeline:
    return iterations.timeline_of(one)


@router.get("/iterations/{number}")
def iteration(one: TheLoop, number: int, diff: bool = True) -> iterations.IterationDetails:
    """Without `diff`, that field is empty, and `changes` names the commits to compare."""
    return iterations.details_of(one, number, diff)


@router.get("/iterations/{number}/screenshot", response_class=FileResponse)
def screenshot(one: TheLoop, number: int, path: str) -> FileResponse:
    return safe_file_response(iterations.screenshot_of(one, number, path))


@router.get("/diff")
def branch_diff(one: TheLoop) -> Diff:
    """What merging the loop's branch would bring."""
    return Diff(iterations.shown(diff_of(one.loop)))


@router.get("/held")
def held_diff(one: TheLoop, task: str, candidate: str | None = None) -> Diff:
    """The diff that waits for approval. 412 if `candidate` is given and is no longer that work."""
    return Diff(iterations.shown(iterations.held_as_seen(one, task, candidate).diff))


@router.get("/approval")
def approval_card(one: TheLoop, task: str, candidate: str | None = None) -> iterations.HeldWork:
    """What there is to know about work that waits for approval. 412 as for `held`."""
    return iterations.held_work(one, task, candidate)


@router.post("/approve")
def approve(one: TheLoop, long: LongAction, task: Text, candidate: MaybeText = None) -> Approval:
    """Approve waiting work. `landed` is null if the running loop will judge it."""
    held = iterations.held_as_seen(one, task, candidate)

    def judge(job: ActionProgress) -> Approval:
        landed = approval.approve(one.loop, held, job.listen, job.interrupt)
        if job.interrupt.is_set() and not landed:
            raise Stopped("Stopped. The work stays approved, and the next run judges it.")
        return Approval(landed)

    return long(
        "approve",
        f"Approving task {task}",
        judge,
        lambda result: _approved(task, result),
        subject=task,
    )


def _approved(task: str, result: Approval) -> ActionEnding:
    if result.landed is None:
        return ActionEnding(f"Task {task} is approved. The running loop will judge it again.")
    if result.landed:
        return ActionEnding(f"Task {task} has landed.")
    why = "The timeline says why."
    return ActionEnding(f"Task {task} was judged again and didn't land. {why}", bad=True)


@router.post("/send-back")
def send_back(one: TheLoop, task: Text, text: Text, candidate: MaybeText = None) -> None:
    approval.send_back(one.loop, iterations.held_as_seen(one, task, candidate), text)


@router.post("/answer")
def answer(one: TheLoop, task: Text, text: Text) -> None:
    steering.answer(one.loop, text, task)


@router.post("/steer")
def steer(one: TheLoop, text: Text, task: MaybeText = None) -> None:
    """Give a hint to the next attempt at `task`, or else at any task."""
    steering.steer(one.loop, text, task)
