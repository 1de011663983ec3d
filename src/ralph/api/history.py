"""Reads what a loop's runs left: logs, events, diffs, flags and the branch.

`ralph status` rests on this, so it imports nothing that runs agents or gates.
"""

import codecs
import json
import time
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import unquote

from ralph.config import Layer
from ralph.core import events as e
from ralph.core.state import State
from ralph.core.text import plain
from ralph.errors import BadInput
from ralph.plans.reading import split_part
from ralph.repo import Branch, Checkout, Commits
from ralph.repo.refs import list_refs, loop_refs
from ralph.store.journal import Journal, as_json, read_events
from ralph.store.loops import TRANSCRIPT_SUFFIX, Loop
from ralph.trackers.address import is_address

_T = TypeVar("_T")


def log_of(loop: Loop, follow: bool = False) -> Iterator[str]:
    """The last run's log; with `follow`, as it grows, until the run ends."""
    start = Journal(loop).state.run.start
    if not start or not loop.log_file(start.run).exists():
        raise BadInput(f"The loop {loop.name} has no log yet. Start it with `ralph run`.")
    decoder = codecs.getincrementaldecoder("utf-8")("replace")
    with loop.log_file(start.run).open("rb") as log:

        def more() -> list[str]:
            return [decoder.decode(chunk) for chunk in iter(lambda: log.read(1 << 16), b"")]

        yield from _following(loop, more, follow)


def events_of(loop: Loop, follow: bool = False) -> Iterator[dict[str, Any]]:
    unseen: list[e.Event] = []
    journal = Journal(loop, lambda event, _: unseen.append(event))

    def more() -> list[dict[str, Any]]:
        journal.catch_up()
        events, unseen[:] = [as_json(event) for event in unseen], []
        return events

    return _following(loop, more, follow)


def as_streamed(event: e.Event) -> dict[str, Any]:
    """The event as JSON, with the current time if it isn't a stored one."""
    return as_json(event) | {"at": event.at or round(time.time(), 3)}


def _following(loop: Loop, more: Callable[[], list[_T]], follow: bool) -> Iterator[_T]:
    while follow and loop.running():
        yield from more()
        time.sleep(0.1)
    yield from more()


def files_of(loop: Loop, iteration: int) -> dict[str, str]:
    """An iteration's prompts, raw agent output and gate logs by path, in the order written."""
    files = (f for f in log_files(loop, iteration) if not f.name.endswith(TRANSCRIPT_SUFFIX))
    return {str(file): plain(file.read_text("utf-8", "replace")) for file in files}


def log_files(loop: Loop, iteration: int) -> list[Path]:
    folder = loop.iteration_folder(iteration)
    files = [file for file in folder.glob("*") if file.suffix in (".md", ".log")]
    if not files:
        raise BadInput(f"No logs are kept for iteration {iteration}. `ralph report` lists them.")
    return sorted(files, key=lambda file: file.stat().st_mtime_ns)


def diff_of(loop: Loop, iteration: int | None = None, stat: bool = False) -> str:
    """What merging the branch would bring, or one iteration's candidate, landed or not."""
    events, state = read_events(loop)
    if iteration is not None:
        if (diff := candidate_diff(loop, events, iteration, stat)) is None:
            raise BadInput(f"Iteration {iteration} has no candidate. `ralph report` lists them.")
        return diff
    if not state.run.start:
        return ""
    commits = commits_of(loop)
    tip, head = branch_of(loop, state).tip(), commits.checkout.head()
    base = (head and commits.merge_base(head, tip)) or commits.empty_tree()
    return commits.diff(base, tip, stat=stat)


def candidate_diff(
    loop: Loop, events: Sequence[e.Event], iteration: int, stat: bool = False
) -> str | None:
    for end in reversed(events):
        if isinstance(end, e.IterationEnded) and end.iteration == iteration:
            commits, commit = commits_of(loop), end.commit or end.draft
            if commit and end.base and commits.exists(commit):
                return commits.diff(end.base, commit, stat=stat)
    return None


def commits_of(loop: Loop) -> Commits:
    return Commits(Checkout.find(loop.root), loop.cache / "commits")


def last_flags(loop: Loop, state: State) -> Layer:
    """The last run's flags, which `approve`, `merge` and `undo` use too."""
    if not (start := state.run.start):
        return {}
    flags, plan_name = dict(start.flags), str(start.job.plan)
    if start.job.loop != loop.name:
        renamed = partial(loop.paths_renamed, old_name=start.job.loop)
        flags = json.loads(renamed(json.dumps(flags, ensure_ascii=False)))
        plan_name = renamed(plan_name)
    if is_address(flags.get("tasks")):
        return flags
    # The repository may have been moved or copied since, or the plan removed.
    if flags.pop("tasks", None) and split_part(plan := loop.root / plan_name)[0].exists():
        flags["tasks"] = str(plan)
    return flags


def branch_of(loop: Loop, state: State) -> Branch:
    """The branch that the last run landed on. No ref changes."""
    if not state.run.start:
        raise BadInput(f"The loop {loop.name} hasn't run yet. Start it with `ralph run`.")
    commits, name = commits_of(loop), state.run.start.job.branch
    kept = name in recorded_branches(commits.checkout, loop)  # else it was renamed with the loop
    return Branch.open(commits, loop.name, name if kept else None, create=False)


def recorded_branches(checkout: Checkout, loop: Loop) -> list[str]:
    """The names of the branches that the loop has made, whether or not they still stand."""
    records = list_refs(checkout, loop_refs(checkout, loop.name) + "owns/")
    return sorted({unquote(ref.rpartition("/")[2]) for ref in records})
