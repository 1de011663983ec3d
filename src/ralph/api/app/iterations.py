"""A loop's timeline, the details of one iteration, and its log in chunks."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ralph.api.app.branch_review import CommitRange
from ralph.api.app.criteria import BackedCriterion, backed_criteria
from ralph.api.app.loop_files import Conflict, NotFound
from ralph.api.app.overview import WatchedLoop
from ralph.api.approval import HeldCandidate, held_candidate
from ralph.api.history import candidate_diff, files_of
from ralph.api.report.actions import actions_in
from ralph.api.report.records import Iteration, Series, TimelineAction
from ralph.api.report.timeline import calls_in, iterations_of, series_of
from ralph.api.status import plan_of
from ralph.core.events import IterationEnded, TaskRef
from ralph.core.proof import Proof
from ralph.core.results import GateSummary
from ralph.core.text import head, plain, tail
from ralph.errors import BadInput

_MAX_TEXT_BYTES = 200_000
_MAX_DIFF_BYTES = 3_000_000
_PIECE_BYTES = 1 << 20
_BACKLOG_BYTES = 30_000_000


@dataclass(frozen=True)
class TimelineRow:
    number: int
    task: TaskRef
    result: str
    cost_usd: float | None
    label: str  # the result, or what it came to


@dataclass(frozen=True)
class Timeline:
    rows: list[TimelineRow]  # the newest first
    series: list[Series]
    actions: list[TimelineAction]  # the oldest first


@dataclass(frozen=True)
class IterationDetails:
    iteration: Iteration
    diff: str
    texts: dict[str, str]  # the prompts, the agent's output and the gates', by file name
    changes: CommitRange | None  # of its candidate


@dataclass(frozen=True)
class HeldWork:
    description: str
    criteria: list[BackedCriterion]
    gates: tuple[GateSummary, ...]
    test_edits: tuple[str, ...]
    proof: Proof | None
    summary: str  # the agent's own account, unchecked
    changes: CommitRange


def timeline_of(one: WatchedLoop) -> Timeline:
    with one.lock:
        iterations = _iterations(one)
        rows = [
            TimelineRow(i.number, i.task, i.result, i.cost.cost_usd, i.label) for i in iterations
        ]
        return Timeline(rows[::-1], series_of(one.events, iterations), actions_in(one.events))


def details_of(one: WatchedLoop, number: int, with_diff: bool = True) -> IterationDetails:
    with one.lock:
        iteration = next((i for i in _iterations(one) if i.number == number), None)
    if iteration is None:
        raise NotFound(f"This loop has no iteration {number}.")
    texts = {}
    with suppress(BadInput):  # its files were cleaned away
        texts = {
            Path(file).name: tail(text, _MAX_TEXT_BYTES)
            for file, text in files_of(one.loop, number).items()
            if text and one.files.keeps(Path(file))
        }
    diff = candidate_diff(one.loop, one.events, number) if with_diff else None
    return IterationDetails(iteration, shown(diff or ""), texts, _changes_of(one, number))


def _changes_of(one: WatchedLoop, number: int) -> CommitRange | None:
    for end in reversed(one.events):
        if isinstance(end, IterationEnded) and end.iteration == number:
            commit = end.commit or end.draft
            return CommitRange(end.base, commit) if end.base and commit else None
    return None


def screenshot_of(one: WatchedLoop, number: int, name: str) -> Path:
    file = one.loop.iteration_folder(number) / name
    if not (name.isprintable() and file.suffix == ".png" and one.files.keeps(file)):
        raise NotFound(f"Iteration {number} has no screenshot {name!r}.")
    return file


def held_as_seen(one: WatchedLoop, task: str, candidate: str | None) -> HeldCandidate:
    """The work that waits for approval. Raises Conflict if it is no longer `candidate`."""
    held = held_candidate(one.loop, task)
    if candidate not in (None, one.refresh().candidate_of(held.task)):
        raise Conflict(f"Other work on {task} has taken the place of what you saw. Look again.")
    return held


def held_work(one: WatchedLoop, task: str, candidate: str | None) -> HeldWork:
    ref = held_as_seen(one, task, candidate).task
    with one.lock:
        ends = [e for e in reversed(one.events) if isinstance(e, IterationEnded) and e.task == ref]
        draft, plan = one.state.records[ref.key].draft, plan_of(one.loop, one.state)[0]
    if not (draft and ends):
        raise Conflict(f"{task} no longer waits for approval.")
    planned = next((planned for planned in plan.tasks if planned.key == ref.key), None)
    return HeldWork(
        description=planned.description if planned else "",
        criteria=backed_criteria(planned.criteria if planned else (), ends[0].backing, done=False),
        gates=ends[0].gates,
        test_edits=ends[0].test_edits,
        proof=ends[0].backing,
        summary=next((end.summary for end in ends if end.summary), ""),
        changes=CommitRange(draft.base, draft.commit),
    )


def shown(diff: str) -> str:
    """Cut a diff to the size that a page can hold."""
    if len(diff) <= _MAX_DIFF_BYTES:
        return diff
    return head(diff, _MAX_DIFF_BYTES) + "\n\\ Cut short here. `ralph diff` shows all of it.\n"


def _iterations(one: WatchedLoop) -> list[Iteration]:
    if one.iterations is None:
        running = one.status.status == "running"
        one.iterations = iterations_of(one.loop, one.events, calls_in(one.events), running)
    return one.iterations


@dataclass(frozen=True)
class LogChunk:
    place: str  # where the next piece starts
    fresh: bool  # it doesn't follow on from the place asked for: another run, or the first piece
    text: str  # whole lines


def log_after(one: WatchedLoop, place: str) -> LogChunk | None:
    """What the last run's log has after `place`, if anything."""
    start = one.state.run.start
    if not start:
        return None
    if not one.files.keeps(file := one.loop.log_file(start.run)):
        return None
    with file.open("rb") as log:
        size = os.fstat(log.fileno()).st_size
        asked = re.fullmatch(rf"{start.run}:(\d{{1,18}})", place)
        offset = int(asked[1]) if asked else size + 1
        if fresh := offset > size:
            if log.seek(max(size - _BACKLOG_BYTES, 0)):
                log.readline()
            offset = log.tell()
        log.seek(offset)
        data = log.read(_PIECE_BYTES)
    data = data[: data.rfind(b"\n") + 1] or (data if len(data) == _PIECE_BYTES else b"")
    if not data:
        return None
    return LogChunk(
        f"{start.run}:{offset + len(data)}", fresh, plain(data.decode("utf-8", "replace"))
    )
