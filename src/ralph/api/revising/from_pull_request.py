"""`ralph revise --from-pr`: a pull request's comments and failing checks become revisions."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace

from ralph.api.finishing.pull_request import find_pull_request
from ralph.api.history import branch_of
from ralph.api.revising.authors import Authors
from ralph.api.revising.revise import record_revisions
from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.core.text import tail
from ralph.errors import CannotWork
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.trackers.pull_request_api import PullRequestApi, PullRequestComment


@dataclass(frozen=True)
class FromPullRequest:
    url: str
    revisions: list[e.RevisionAsked]


def revise_from_pull_request(loop: Loop) -> FromPullRequest:
    """Ask for a revision for each comment and failing check that hasn't been taken yet."""
    branch = branch_of(loop, Journal(loop).state).name
    if not (url := find_pull_request(loop, branch)):
        raise CannotWork(f"{branch} has no open pull request. Open one with `ralph pr`.")
    with closing(PullRequestApi(url)) as api:
        return FromPullRequest(url, take_revisions(loop, api))


def take_revisions(loop: Loop, api: PullRequestApi) -> list[e.RevisionAsked]:
    taken = Journal(loop).state.from_pull_request
    comments = [one for one in _latest(api.comments()) if one.id not in taken]
    checks = {check.id: check for check in api.failing_checks() if check.id not in taken}
    if not (comments or checks):
        return []
    authors = Authors.of(loop)
    if not (last := authors.last()):
        raise CannotWork("No task of the plan has work on the branch, so none can be revised.")

    def request(task: Task, source: str, text: str) -> e.RevisionAsked:
        return e.RevisionAsked(e.TaskRef.to(task), text, (), authors.commits(task), source)

    asked = []
    for comment in comments:
        if place := comment.place:
            revision = request(authors.wrote(place) or last, comment.id, "")
            revision = replace(revision, comments=(replace(place, text=comment.text),))
        else:
            revision = request(last, comment.id, comment.text)
        asked.append(replace(revision, author=comment.author))
    asked += [request(last, check.id, api.describe(check)) for check in checks.values()]
    record_revisions(loop, asked)
    return asked


def _latest(comments: list[PullRequestComment]) -> Iterator[PullRequestComment]:
    """The last comment of each unresolved thread, if unanswered, with those before it quoted."""
    threads = defaultdict(list)
    for comment in comments:
        threads[comment.reply_to if comment.place else comment.id].append(comment)
    for thread in threads.values():
        if not (thread[-1].resolved or thread[-1].answered):
            said = (f"{c.author}{' (dealt with)' * c.answered}: {c.text}" for c in thread)
            text = tail("\n\n".join(said), 12_000) if thread[1:] else thread[0].text
            yield replace(thread[-1], text=text)
