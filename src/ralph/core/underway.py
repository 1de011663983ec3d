"""The iterations that are under way, and the stage that each has reached."""

from dataclasses import dataclass
from typing import Literal

from ralph.core.events import TaskRef
from ralph.core.state import State

# "judging" lasts from entering the merge queue to the verdict, apart from a review.
Stage = Literal["working", "judging", "reviewing"]


@dataclass(frozen=True)
class Underway:
    iteration: int
    task: TaskRef
    stage: Stage
    started_at: float
    agent: str | None  # None: an earlier candidate is judged, with no attempt
    model: str | None


def underway_in(state: State) -> list[Underway]:
    calls = {call.iteration: call for call, _ in state.calls.values()}
    found = []
    for number, start in sorted(state.underway.items()):
        record, call = state.records.get(start.task.key), calls.get(number)
        proposed = record and record.draft and record.draft.iteration == number
        stage: Stage = "judging" if proposed or not start.agent else "working"
        if call and call.role == "review":
            stage = "reviewing"
        by = call if call and call.role == "attempt" else start  # a fallback may stand in
        found.append(Underway(number, start.task, stage, start.at, by.agent, by.model))
    return found
