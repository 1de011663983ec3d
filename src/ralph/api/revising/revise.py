"""Asks for a change to landed work. It is safe while the loop runs."""

import posixpath
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from ralph.api.edit_tasks import task_named
from ralph.api.find_loop import name_in_commands
from ralph.api.history import commits_of
from ralph.api.revising.authors import Authors
from ralph.api.status import plan_of
from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.core.text import count, head, join_some, one_line, plain, show_task
from ralph.errors import BadInput
from ralph.plans.source import FileSource
from ralph.store.journal import Journal
from ralph.store.loops import Loop

_MAX_BYTES = 20_000  # of a request or a comment
_CODE_BYTES = 1500


def revise(
    loop: Loop, text: str = "", task: str | None = None, comments: Sequence[e.LineComment] = ()
) -> list[e.RevisionAsked]:
    """Open a task again with a request. With no task named, comments go to their lines' tasks."""
    authors = Authors.of(loop)
    if not (text.strip() or comments) or not all(one.text.strip() for one in comments):
        raise BadInput("The text is empty. Say in quotes what should change.")
    if any(len(one.encode(errors="replace")) > _MAX_BYTES for one in [text, *_texts(comments)]):
        raise BadInput(
            f"The text is over {_MAX_BYTES:,} bytes. Put it in a file in the loop's folder, "
            "which the agent gets a copy of, and name that file."
        )
    by_task: dict[Task, list[e.LineComment]] = {}
    named = _named(loop, authors, task) if task or not comments else None
    for comment in (_with_code(authors, comment) for comment in comments):
        by_task.setdefault(named or authors.wrote(comment) or _last(authors), []).append(comment)
    asked = [
        e.RevisionAsked(e.TaskRef.to(one), plain(text).strip(), tuple(own), authors.commits(one))
        for one, own in (by_task or {named or _last(authors): []}).items()
    ]
    record_revisions(loop, asked)
    return asked


def record_revisions(loop: Loop, asked: Sequence[e.RevisionAsked]) -> None:
    """The journal alone opens the tasks. Their ticks are then removed, for people to see."""
    journal, keys = Journal(loop), {one.task.key for one in asked}
    journal.record(*asked)
    for key in keys:
        with suppress(BadInput):  # a plan that can't be written now
            plan, source = plan_of(loop, journal.catch_up())
            task = next((task for task in plan.tasks if task.key == key), None)
            if task and task.status == "open" and isinstance(source, FileSource):
                source.reopen(plan, task)


def _texts(comments: Sequence[e.LineComment]) -> list[str]:
    return [comment.text for comment in comments]


def _named(loop: Loop, authors: Authors, id: str | None) -> Task:
    state = Journal(loop).state
    if id is None:
        if len(ids := list(dict.fromkeys(task.id for task in authors.landings.values()))) > 1:
            raise BadInput(
                'Say which task: `ralph revise TASK "TEXT"`, or point at its lines with --at. '
                f"Work has landed for: {join_some(ids, 10)}."
            )
        return _last(authors)
    task = task_named(plan_of(loop, state)[0], id)
    named, name, quoted = show_task(task.id, "Task"), name_in_commands(loop), shlex.quote(task.id)
    if task.kind != "work" or task.for_person:
        raise BadInput(f"No agent works on {task.id}. Revise another task, or add one.")
    if task.status == "skipped":
        raise BadInput(f"{named} is skipped. Open it first: `ralph task reopen{name} {quoted}`.")
    if not (authors.commits(task) or task.status == "done" or task.key in state.revisions):
        raise BadInput(
            f"{named} is open, and has no work on the branch. "
            f'To give it a hint: `ralph steer{name} --task {quoted} "TEXT"`.'
        )
    return task


def _last(authors: Authors) -> Task:
    if not (task := authors.last()):
        raise BadInput("No task has work on the branch, so there is nothing to revise.")
    return task


def _with_code(authors: Authors, comment: e.LineComment) -> e.LineComment:
    """Check the comment's place, and keep its lines, since their numbers may change."""
    commits, commit = commits_of(authors.loop), comment.commit or authors.tip
    if not (re.fullmatch("[0-9a-f]{7,64}", commit) and commits.exists(commit)):
        raise BadInput(f"There is no commit {one_line(commit, 64)!r}.")
    path, first = posixpath.normpath(comment.path), comment.line
    last = comment.last_line or first
    comment = replace(comment, path=path, text=plain(comment.text).strip(), commit=commit)
    if path not in commits.paths(commit):
        if first is None and "\0" not in path and authors.wrote(comment):  # a task removed it
            return comment
        raise BadInput(
            f"The loop's branch has no file {one_line(path)!r}. `ralph diff --stat` lists its work."
        )
    if first is None or last is None or (data := commits.read(commit, path)) is None:
        return comment
    lines = data.decode(errors="replace").removesuffix("\n").split("\n")
    if not 1 <= first <= last <= len(lines):
        raise BadInput(
            f"{one_line(path)} has {count(len(lines), 'line')} on the loop's branch. "
            "Give a line among them, or a range such as 3-5."
        )
    return replace(comment, code=head(plain("\n".join(lines[first - 1 : last])), _CODE_BYTES))
