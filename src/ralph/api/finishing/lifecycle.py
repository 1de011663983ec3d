"""Housekeeping: marking a loop reviewed, renaming it, removing it, and reclaiming its space."""

import os
import stat
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import get_args

from ralph import prompts
from ralph.api.finishing.reopen import reopen_last_run
from ralph.api.history import commits_of, recorded_branches
from ralph.api.starting.example import untouched_example
from ralph.api.starting.init import Recipe
from ralph.api.status import plan_of
from ralph.core import events as e
from ralph.core.state import State
from ralph.core.text import join_some, show_task
from ralph.errors import BadInput, CannotWork
from ralph.plans.documents import PlanFiles
from ralph.repo import Branch, Checkout, forget_loop, rename_loop
from ralph.repo.git_output import split_nul
from ralph.repo.refs import list_refs, loop_refs, update_refs
from ralph.store.journal import Journal, read_events
from ralph.store.loops import Loop, add_to_index, check_name, indexed_loop, remove_from_index
from ralph.store.places import cache_folder
from ralph.system import files
from ralph.system.git import git

_UNLISTED_SECONDS = 86_400
_OWN_FILES = ("loop.toml", ".prettierrc")


class UnmergedWork(CannotWork):
    def __init__(self, loop: Loop, work: list[str]) -> None:
        self.what = f"Removing the loop {loop.name} would drop {join_some(work, 10)}."
        super().__init__(
            f"{self.what} Keep work with `ralph merge`, once `ralph run` or `ralph approve` has "
            "landed it, and files with `git commit`, or drop them with --force."
        )


def mark_reviewed(loop: Loop) -> bool:
    """Mark the last run as seen. Returns False if there was nothing to review."""
    with loop.locked():
        journal = Journal(loop)
        if due := not journal.state.reviewed:
            journal.record(e.Reviewed())
        return due


def rename(loop: Loop, name: str) -> Loop:
    check_name(name)
    new, checkout = Loop(loop.root, name), Checkout.find(loop.root)
    if os.path.lexists(new.folder):
        raise BadInput(f"{new.folder} exists already. Choose another name.")
    if list_refs(checkout, loop_refs(checkout, name)) and list_refs(
        checkout, loop_refs(checkout, loop.name)
    ):
        raise BadInput(f"Another loop has left work under the name {name}. Choose another.")
    if Journal(loop).state.underway:
        with reopen_last_run(loop):
            pass  # what a crash left in a workspace is saved before the workspaces go
    with loop.locked():
        rename_loop(commits_of(loop), loop.name, name)
        add_to_index(new)
        loop.folder.rename(new.folder)
        _follow_folder(loop, new)
        remove_from_index(loop)
        files.remove(loop.cache)  # installed dependencies hold its path, so it can't move
    return new


def _follow_folder(old: Loop, new: Loop) -> None:
    """Rewrite the paths into the loop's folder in its settings, plan, prompts and scripts."""
    waiting = [new.history / "lessons.json", *new.history.glob("plans/*/request.json")]
    for file in (*files.walk(new.folder, skip=new.history.__eq__), *waiting):
        if file.is_file() and not file.is_symlink():
            with suppress(BadInput):  # it isn't text
                document = PlanFiles(new.root).read(file)
                text = new.paths_renamed(document.text, old.name)
                if text != document.text:
                    files.write_atomically(file, document._replace(text=text).edited([])[file])


def unmerged_work(loop: Loop) -> list[str]:
    """What removing the loop would drop, in words."""
    commits, (events, state) = commits_of(loop), read_events(loop)
    names = recorded_branches(commits.checkout, loop)
    branches = (Branch.open(commits, loop.name, name, create=False) for name in names)
    work = [f"the unmerged branch {b.name}" for b in branches if b.unmerged()]
    return list(dict.fromkeys([*work, *_drafts(state), *_only_copies(loop, state, events)]))


def _drafts(state: State) -> Iterator[str]:
    """The work that is on no branch, unless the judge has rejected it."""
    cut_off = {start.task.key for start in state.underway.values()}
    for key, seen in state.seen.items():
        task, parked = show_task(seen.task.id), state.parked.get(key)
        draft = state.records[key].draft if key in state.records else None
        if parked and parked.why == "approval":
            yield f"{task}, which waits for approval"
        elif key in cut_off:
            yield f"{task}, which was cut off"
        elif draft and not draft.rejected:
            yield f"the unfinished work on {task} from iteration {draft.iteration}"


def _is_as_written(prompt: Path) -> bool:
    """Whether the instructions are those that `ralph init` writes."""
    recipes = [prompts.text(f"recipe-{recipe}") for recipe in get_args(Recipe)]
    written = [f"{prompts.text('instructions')}\n{recipe}".split() for recipe in ["", *recipes]]
    return files.read_text(prompt).split() in [[], *written]


def _last_written_by_agent(notes: Path, events: Sequence[e.Event]) -> bool:
    at = notes.stat().st_mtime
    before = (event for event in events if event.at <= at)
    started = {event.iteration for event in before if isinstance(event, e.IterationStarted)}
    ends = (event for event in events if isinstance(event, e.IterationEnded) and not event.late)
    return any(end.iteration in started and end.at >= at for end in ends)


def _only_copies(loop: Loop, state: State, events: Sequence[e.Event]) -> list[str]:
    """Uncommitted files in the loop's folder that still matter, such as edited instructions."""
    prompt, notes = loop.folder / "PROMPT.md", loop.folder / "memory.md"
    spent = {loop.folder / name for name in _OWN_FILES}
    if _is_as_written(prompt):
        spent.add(prompt)
    if not files.read_text(notes).strip():
        spent.add(notes)
    with suppress(BadInput):  # a plan that can't be read may hold anything
        plan, _ = plan_of(loop, state)
        example = untouched_example(plan)
        if all(task.status in ("done", "skipped") or task == example for task in plan.tasks):
            spent |= {*plan.files, loop.folder / "PRD.md"}
            if notes not in spent and _last_written_by_agent(notes, events):
                spent.add(notes)
    folder, history = loop.inside(loop.folder), loop.inside(loop.history)
    paths = ("--", f":(literal){folder}", f":(exclude,literal){history}")
    names = git(
        loop.root, "ls-files", "-zom", "--exclude=__pycache__", "--exclude=.DS_Store", *paths
    )
    staged = git(loop.root, "diff", "--cached", "--name-only", "-z", *paths)
    found = (loop.root / name for name in [*split_nul(names), *split_nul(staged)])
    return [f"{loop.inside(file)}" for file in found if file not in spent and file.is_file()]


def remove(loop: Loop, force: bool = False) -> None:
    """Remove the loop's folder, workspaces, refs and branches, or raise UnmergedWork."""
    with loop.locked():
        if not force and (work := unmerged_work(loop)):
            raise UnmergedWork(loop, work)
        forget_loop(commits_of(loop), loop.name)
        files.remove(loop.cache)
        files.remove(loop.folder)
        remove_from_index(loop)
    with suppress(OSError):
        loop.folder.parent.rmdir()


def clean(loop: Loop) -> int:
    """Drop what neither the last run's report nor the next run needs. Returns the bytes freed."""
    with loop.locked():
        events, state = read_events(loop)
        if not (start := state.run.start):
            return _reclaim([loop.cache])
        needed, run = set(state.underway), 0
        for event in events:
            if isinstance(event, e.RunStarted):
                run = event.run
            elif isinstance(event, e.IterationStarted) and run == start.run:
                needed.add(event.iteration)
        drafts = [record.draft for record in state.records.values() if record.draft]
        needed |= {draft.iteration for draft in drafts}
        needed |= {past.iteration for record in state.records.values() for past in record.tries}
        old = [number for number in range(1, state.last_iteration + 1) if number not in needed]

        checkout = Checkout.find(loop.root)
        candidates = loop_refs(checkout, loop.name) + "candidates/"
        numbers, waiting = set(map(str, old)), {draft.commit for draft in drafts}
        stale = [
            ("delete", ref, commit)
            for ref, commit in list_refs(checkout, candidates).items()
            if ref.removeprefix(candidates).partition("-")[0] in numbers and commit not in waiting
        ]
        update_refs(checkout, stale)
        return _reclaim(
            [
                *map(loop.iteration_folder, old),
                *map(loop.run_folder, range(start.run)),
                loop.history / "finishing",
                # What an attempt that was cut off had done is in its workspace, and nowhere else.
                *([] if state.underway else [loop.cache]),
            ]
        )


def clean_leftovers() -> int:
    """Drop the workspaces of loops that no longer exist. Returns the bytes freed."""
    return _reclaim(filter(_left_over, cache_folder().glob("[0-9a-f]" * 8)))


def _left_over(cache: Path) -> bool:
    if loop := indexed_loop(cache.name):
        return not (loop.exists() or loop.running())
    # Nothing says whose it is. It may be in use for a loop that is only being planned.
    return time.time() - cache.lstat().st_mtime > _UNLISTED_SECONDS


def _reclaim(folders: Iterable[Path]) -> int:
    freed = 0
    for folder in folders:
        for path in () if folder.is_symlink() else files.walk(folder):
            with suppress(OSError):  # its path is too long
                found = path.lstat()
                freed += found.st_size * (found.st_nlink == 1 and not stat.S_ISDIR(found.st_mode))
        files.remove(folder)
    return freed
