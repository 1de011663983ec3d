"""Comments made in the app's review: which task each is for, and the revision that they become."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from ralph.api.app.overview import WatchedLoop
from ralph.api.revising.authors import Authors
from ralph.api.revising.revise import revise
from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.core.text import one_line
from ralph.errors import BadInput
from ralph.repo.git_output import ID
from ralph.system.git import try_git


@dataclass(frozen=True)
class ReviewComment:
    path: str
    text: str
    base: str  # the two commits that were compared
    commit: str
    side: Literal["before", "after"] = "after"  # which of them the lines are counted in
    line: int | None = None  # None: it is about the whole file
    last_line: int | None = None
    quote: str = ""  # the first of those lines

    def __post_init__(self) -> None:
        if not (ID.fullmatch(self.base) and ID.fullmatch(self.commit)):
            raise BadInput("A comment's `base` and `commit` must be full commit ids.")
        if not self.path or "\0" in self.path:
            raise BadInput("A comment's `path` must name a file.")


def tasks_for(one: WatchedLoop, comments: Sequence[ReviewComment]) -> list[e.TaskRef | None]:
    """For each comment, the task that wrote its lines, or that removed them."""
    authors, found = Authors.of(one.loop), list[e.TaskRef | None]()
    for comment in comments:
        remover = _task_that_removed(one, authors, comment) if comment.side == "before" else None
        task = remover or authors.wrote(_placed(comment))
        found.append(e.TaskRef.to(task) if task else None)
    return found


def request_changes(
    one: WatchedLoop, task: str, text: str, comments: Sequence[ReviewComment]
) -> None:
    revise(one.loop, text, task, [_placed(comment) for comment in comments])


def _placed(comment: ReviewComment) -> e.LineComment:
    """A line of the older version has no place in the work, so the comment quotes it."""
    path, text, line = comment.path, comment.text, comment.line
    if comment.side == "after":
        return e.LineComment(path, text, line, comment.last_line, comment.commit)
    about = f"About what was line {line}, `{one_line(comment.quote)}`: " if line else ""
    return e.LineComment(path, about + text, commit=comment.commit)


def _task_that_removed(one: WatchedLoop, authors: Authors, comment: ReviewComment) -> Task | None:
    """A reverse blame gives the last commit that had the line. The next landing removed it."""
    line, commits = comment.line or 1, f"{comment.base}..{comment.commit}"
    options = "--reverse", "--porcelain", "--no-textconv", f"-L{line},{line}"
    blame = try_git(one.loop.root, "blame", *options, commits, "--", comment.path)
    last = blame.stdout.partition(b" ")[0].decode()
    if last == comment.commit:
        return None
    ends = (end for end in reversed(one.events) if isinstance(end, e.IterationEnded))
    landed = (end.commit for end in ends if end.result == "landed" and end.base == last)
    return authors.landings.get(next(landed, None) or "")
