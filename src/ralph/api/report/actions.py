"""What happened between iterations: questions, what a person did, and the runner's own steps."""

from collections.abc import Iterator, Sequence

from ralph.api.report.records import ActionKind, TimelineAction
from ralph.core import events as e
from ralph.core.text import count, join_some


def actions_in(events: Sequence[e.Event]) -> list[TimelineAction]:
    actions: list[TimelineAction] = []
    last = 0
    for event in events:
        if isinstance(event, e.IterationStarted):
            last = event.iteration
        task = getattr(event, "task", None)
        found = *_about_a_task(event), *_about_the_work(event), *_about_proof(event)
        actions += [TimelineAction(event.at, last, kind, task, text) for kind, text in found]
    return actions


def _about_a_task(event: e.Event) -> Iterator[tuple[ActionKind, str]]:
    match event:
        case e.TaskParked(why="question"):
            yield "question", event.reason
        case e.TaskParked(why="blocked"):
            yield "blocked", event.reason
        case e.Answered():
            yield "answer", event.text
        case e.Approved():
            yield "approval", ""
        case e.SentBack():
            yield "sent back", event.reason
        case e.Steered():
            yield "hint", event.text
        case e.TaskReopened(revert=str(commit)):
            yield "undo", f"{commit[:7]} reverts its work"
        case e.TaskReopened():
            yield "reopened", event.reason
        case e.TaskDone(proof="a person marked it done"):
            yield "marked done", ""


def _about_the_work(event: e.Event) -> Iterator[tuple[ActionKind, str]]:
    match event:
        case e.RevisionAsked():
            comments = (
                f"{one.path}{f':{one.line}' if one.line else ''}: {one.text}"
                for one in event.comments
            )
            text = "\n".join(filter(None, [event.text, *comments]))
            yield "revision", f"{event.author}: {text}" if event.author else text
        case e.Synced():
            merged = f"{count(event.commits, 'commit')} of {event.target}"
            yield "sync", f"Merged {merged} into the loop's branch, as {event.commit[:7]}"
        case e.SyncTaskAdded(conflicts=()):
            yield "sync", f"The merge fails: {join_some(event.failures)}"
        case e.SyncTaskAdded():
            yield "sync", f"The merge conflicts in {join_some(event.conflicts, 10)}"
        case e.SyncDropped():
            yield "sync", "The merge was given up, or is no longer needed"
        case e.StopRequested(now=False):
            yield "stop", "Asked to stop after the iteration under way"
        case e.StopCancelled():
            yield "stop", "Cancelled, so the run went on"


def _about_proof(event: e.Event) -> Iterator[tuple[ActionKind, str]]:
    match event:
        case e.AcceptanceTests(stage="kept"):
            yield "acceptance", f"Kept: {join_some(event.files, 10)}"
        case e.AcceptanceTests(stage="refused"):
            yield "acceptance", f"Not kept: {event.reason}"
        case e.AcceptanceTests(stage="none"):
            yield "acceptance", f"None: {event.reason}"
        case e.Disputed(ruling=None):
            yield "dispute", event.reason
        case e.Disputed(ruling=str(ruling)):
            yield "dispute", f"It was {ruling}"
        case e.Remarked() | e.ClosingReviewed():
            yield from (("remark", text) for text in event.remarks)


def labels_in(events: Sequence[e.Event]) -> dict[int, str]:
    """By iteration, what it came to, where its result alone would mislead."""
    labels: dict[int, str] = {}
    latest: dict[e.TaskRef, e.IterationEnded] = {}
    held: dict[e.TaskRef, int] = {}
    landed: dict[e.TaskRef, list[int]] = {}
    for event in events:
        match event:
            case e.IterationEnded():
                latest[event.task] = event
                if event.result == "held":
                    held[event.task] = event.iteration
                elif event.result == "landed":
                    landed.setdefault(event.task, []).append(event.iteration)
                elif event.result == "rejected" and event.asked_for_test:
                    labels[event.iteration] = "needs a test"
            case e.TaskParked(why="question" | "blocked") if end := latest.get(event.task):
                if end.result == "dry":
                    labels[end.iteration] = "asked" if event.why == "question" else "blocked"
            case e.Approved() | e.SentBack() if event.task in held:
                approved = isinstance(event, e.Approved)
                labels[held.pop(event.task)] = "approved" if approved else "sent back"
            case e.RevisionAsked() if event.task in held:
                labels[held.pop(event.task)] = "sent back"
            case e.TaskReopened() | e.TaskDone():
                latest.pop(event.task, None)
                if event.task in held:
                    labels[held.pop(event.task)] = "dropped"
                if isinstance(event, e.TaskReopened) and event.revert:
                    labels |= dict.fromkeys(landed.pop(event.task, ()), "undone")
    return labels
