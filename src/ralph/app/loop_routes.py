"""Routes that list, make, run and remove loops."""

from fastapi import APIRouter

from ralph.api import steering
from ralph.api.app import new_loop
from ralph.api.app.overview import LoopSummary
from ralph.api.detached import start_as_asked
from ralph.api.finishing import lifecycle
from ralph.api.status import Status
from ralph.app.route_arguments import Actions, AllLoops, Switch, Text, TheLoop
from ralph.errors import CannotWork

router = APIRouter(tags=["loops"])


@router.get("/loops")
def list_loops(overview: AllLoops) -> list[LoopSummary]:
    return overview.loops(fresh=True)


@router.get("/defaults")
def defaults(overview: AllLoops, repository: str | None = None) -> new_loop.Defaults:
    """What a new loop could have, in that repository or the one where the app was started."""
    return new_loop.defaults_for(new_loop.root_at(repository) if repository else overview.root)


@router.post("/loops")
def create_loop(overview: AllLoops, chosen: new_loop.Choices) -> LoopSummary:
    return overview.watched(new_loop.create(chosen).id).summary()


@router.post("/demo")
def run_demo(overview: AllLoops) -> LoopSummary:
    return overview.watched(new_loop.start_demo().id).summary()


@router.get("/loops/{id}")
def loop_status(one: TheLoop) -> Status:
    return one.status


@router.post("/loops/{id}/run")
def run_loop(one: TheLoop, again: Switch = False, once: Switch = False) -> None:
    """Start a run in the background. With `again`, it gets the last run's flags."""
    if one.unplanned:
        raise CannotWork("There are no tasks yet. In Tasks, accept a proposal or discard the idea.")
    start_as_asked(one.loop, one.state, again=again, once=once)
    one.findings = []


@router.post("/loops/{id}/stop")
def stop_loop(one: TheLoop, now: Switch = True) -> None:
    steering.stop(one.loop, now=now)


@router.post("/loops/{id}/keep-running")
def keep_running(one: TheLoop) -> None:
    """Take back a request to stop after this iteration."""
    steering.cancel_stop(one.loop)


@router.post("/loops/{id}/reviewed")
def mark_reviewed(one: TheLoop) -> None:
    lifecycle.mark_reviewed(one.loop)


@router.post("/loops/{id}/rename")
def rename_loop(overview: AllLoops, actions: Actions, one: TheLoop, name: Text) -> LoopSummary:
    actions.check_idle(one.loop.id)
    return overview.watched(lifecycle.rename(one.loop, name).id).summary()


@router.get("/loops/{id}/unmerged")
def unmerged_work(one: TheLoop) -> list[str]:
    """What deleting the loop would drop."""
    return lifecycle.unmerged_work(one.loop)


@router.delete("/loops/{id}")
def delete_loop(actions: Actions, one: TheLoop, force: bool = False) -> None:
    actions.check_idle(one.loop.id)
    lifecycle.remove(one.loop, force)
