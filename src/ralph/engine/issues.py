"""What a run owes a tracker: a comment for each landing, and a commit that closes each issue."""

import time
from dataclasses import replace

from ralph.core import events as e
from ralph.core.tasks import Task
from ralph.engine.run import Run
from ralph.trackers import NotOnTracker, TrackerError
from ralph.trackers.closing import (
    closing_message,
    closing_words,
    landing_comment,
    landing_mark,
    messages_from,
)
from ralph.trackers.issue_list import IssueList, running
from ralph.trackers.issues import Issue


def tend_issues(run: Run) -> None:
    """Nothing that goes wrong with the tracker harms the run."""
    if not (feed := running.get(run.loop)) or feed.address != run.inputs.address:
        return
    with feed.lock:
        _mention_trouble(run, feed)
        if not feed.kept.issues and "empty" not in feed.mentioned:
            feed.mentioned.add("empty")
            run.record(e.Notice(f"No open issue matches {run.inputs.plan_name}."))
        reopened = [issue for issue in feed.kept.issues if feed.reopened_there(issue)]
        for issue in reopened:
            notice = e.Notice(f"{issue.id} was reopened on {feed.tracker.api.name}.")
            run.record(e.TaskReopened(e.TaskRef(issue.id, issue.title)), notice)
        if reopened:
            run.inputs = replace(run.inputs, plan=feed.plan())
        if time.monotonic() >= feed.comments_due:
            report_landings(run, feed)


def _mention_trouble(run: Run, feed: IssueList) -> None:
    if feed.trouble and "list" not in feed.mentioned:
        feed.mentioned.add("list")
        run.record(e.Notice(f"{feed.trouble} The run goes on with the last list.", warning=True))
    elif not feed.trouble and "list" in feed.mentioned:
        feed.mentioned.remove("list")
        run.record(e.Notice(f"{feed.tracker.api.name} answers again."))


def report_landings(run: Run, feed: IssueList) -> None:
    for issue, commit in feed.unreported():
        try:
            _report(run, feed, issue, commit)
        except NotOnTracker:
            run.record(
                e.Notice(f"{issue.id} gets no comment: the tracker has no such issue.", True)
            )
        except TrackerError as problem:
            feed.put_off(commit)
            if "comment" not in feed.mentioned:
                feed.mentioned.add("comment")
                run.record(e.Notice(f"{issue.id} will get its comment later. {problem}", True))
            return
        feed.note_reported(commit)


def _report(run: Run, feed: IssueList, issue: Issue, commit: str) -> None:
    # A crash or a lost answer may have come between the comment and our note of it.
    if not feed.tracker.has_comment(issue, landing_mark(commit)):
        text = landing_comment(feed.landings[commit], run.branch.name, commit in feed.finishing)
        feed.tracker.comment(issue, text)


def close_by_commit(run: Run, task: Task) -> bool:
    """A task may be found done after its last landing. False if that has to wait."""
    last, tip = run.state.landed.get(e.TaskRef.to(task)), run.branch.tip()
    on_branch = last and run.commits.exists(last) and run.commits.is_ancestor(last, tip)
    said = messages_from(run.loop.root, last, tip) if last and on_branch else ""
    if not task.closes or closing_words(task.closes) in said.splitlines():
        return True
    if not on_branch or not run.branch.unmerged():
        run.record(e.Notice(f"{task.id} is done with no work to merge. Close its issue.", True))
        return True
    closing = run.commits.commit(run.commits.tree(tip), [tip], closing_message(task), sign=True)
    return run.branch.land(tip, closing)
