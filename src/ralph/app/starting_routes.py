"""Routes that lead up to a first run: choosing a folder, planning, and checking the set-up."""

from fastapi import APIRouter

from ralph.api.app import checkup, proposal_form
from ralph.api.app.folders import FolderListing, listing_of
from ralph.api.app.proposal_form import Planning, Proposal
from ralph.api.doctor import Diagnosis
from ralph.app.action_routes import LongAction
from ralph.app.route_arguments import Actions, MaybeText, Switch, Text, TheLoop
from ralph.core.events import TaskRef
from ralph.core.text import count

router = APIRouter(tags=["starting"])


@router.get("/folders")
def list_folders(path: str = "~") -> FolderListing:
    return listing_of(path)


@router.get("/loops/{id}/proposal")
def read_proposal(one: TheLoop) -> Planning:
    return proposal_form.planning_of(one.loop)


@router.post("/loops/{id}/plan")
def plan(
    one: TheLoop,
    long: LongAction,
    idea: MaybeText = None,
    is_prd: Switch = False,
    revise: MaybeText = None,
    split: MaybeText = None,
) -> int:
    """Have tasks proposed for `idea`, the task `split`, or the last request. Gives their number."""
    if idea is not None:
        long.actions.check_idle(one.loop.id)
        proposal_form.remember(one.loop, proposal_form.request_from(idea, is_prd))
    return long(
        "plan",
        "Planning" if revise is None else "Revising the plan",
        lambda job: proposal_form.ask_planner(one.loop, job, revise, split),
        lambda tasks: f"The planner proposes {count(tasks, 'task')}.",
    )


@router.put("/loops/{id}/proposal")
def edit_proposal(one: TheLoop, actions: Actions, edited: Proposal) -> None:
    actions.check_idle(one.loop.id)
    proposal_form.edit_proposal(one.loop, edited)


@router.post("/loops/{id}/proposal/accept")
def accept_proposal(one: TheLoop, actions: Actions, version: Text) -> list[TaskRef]:
    actions.check_idle(one.loop.id)
    with one.lock:  # or two clicks could both find it waiting
        return list(map(TaskRef.to, proposal_form.accept_proposal(one.loop, version)))


@router.delete("/loops/{id}/proposal")
def discard_proposal(one: TheLoop, actions: Actions) -> None:
    actions.check_idle(one.loop.id)
    proposal_form.discard_proposal(one.loop)


@router.get("/loops/{id}/checkup")
def read_findings(one: TheLoop) -> list[Diagnosis]:
    """What the last check of the set-up has found. A run clears it."""
    return list(one.findings)


@router.post("/loops/{id}/checkup")
def check_set_up(one: TheLoop, long: LongAction) -> list[Diagnosis]:
    long("doctor", "Checking the set-up", lambda job: checkup.check_set_up(one, job), lambda _: "")
    return one.findings


@router.post("/loops/{id}/checkup/fix")
def apply_fix(one: TheLoop, fix: Text) -> None:
    """`fix` is the `text` of one of the findings' fixes."""
    checkup.apply_fix(one, fix)


@router.delete("/loops/{id}/checkup")
def clear_findings(one: TheLoop) -> None:
    one.findings = []
