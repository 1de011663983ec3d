"""A tracker as a loop's plan source: it comments on each landing, and closes issues by commit."""

import time
from contextlib import closing, suppress

from ralph import trackers
from ralph.core import events as e
from ralph.core.tasks import Plan, Task
from ralph.errors import RalphError
from ralph.plans.source import ActiveRun, PlanSource
from ralph.store.loops import Loop
from ralph.trackers.address import parse_address
from ralph.trackers.client import NotOnTracker, TrackerError
from ralph.trackers.closing import (
    closing_message,
    closing_words,
    landing_comment,
    landing_mark,
    messages_from,
)
from ralph.trackers.issue_list import IssueList, load_issues, mark_open
from ralph.trackers.issues import issue_plan

_RECONNECT_SECONDS = 60


class IssueSource(PlanSource):
    """Connects at its first online reading. After that, no fault of the tracker harms a run."""

    def __init__(self, loop: Loop, address: str) -> None:
        self._loop, self._name, self._address = loop, address, parse_address(address)
        self.token_variables = trackers.token_variables(self._address)
        self.why_read_only = (
            f"The plan is the issues of {self._address}, and Ralph writes no issues. "
            "Add them there."
        )
        self._list: IssueList | None = None
        self._refusal: tuple[float, RalphError] | None = None  # until when it stands
        self._run: ActiveRun | None = None
        self._warned: set[str] = set()  # the kinds of trouble that the run has reported

    def read(self, online: bool = False) -> Plan:
        if online and not self._list:
            self._connect()
        if self._list:
            return self._list.plan()
        return issue_plan(self._address, load_issues(self._loop, str(self._address)).issues)

    def name_of(self, plan: Plan) -> str:
        return self._name

    def mark_done(self, plan: Plan, task: Task, run: ActiveRun | None = None) -> bool:
        """Add an empty commit that closes the issue, unless its last landing closes it already."""
        if run is None:
            return False
        commits, tip = run.commits, run.branch.tip()
        last = run.state.landed.get(e.TaskRef.to(task))
        on_branch = last and commits.exists(last) and commits.is_ancestor(last, tip)
        messages = messages_from(self._loop.root, last, tip) if last and on_branch else ""
        if not task.closes or closing_words(task.closes) in messages.splitlines():
            return True
        if not on_branch or not run.branch.unmerged():
            run.record(e.Notice(f"{task.id} is done with no work to merge. Close its issue.", True))
            return True
        commit = commits.commit(commits.tree(tip), [tip], closing_message(task), sign=True)
        return run.branch.land(tip, commit)

    def reopen(self, plan: Plan, task: Task) -> str | None:
        if mark_open(self._loop, str(self._address), task.id):
            return None
        return (
            f"{task.id} was closed or outside the filter when {self._address} was last read. "
            "Reopen it there too."
        )

    def sync(self, run: ActiveRun) -> bool:
        """Report the tracker's outages, reopen what was reopened there, and post comments."""
        if not (issues := self._list):
            return False
        self._run, tracker = run, issues.tracker.api.name
        if issues.trouble:
            self._warn_once(run, "list", f"{issues.trouble} The run goes on with the last list.")
        elif "list" in self._warned:
            self._warned.remove("list")
            run.record(e.Notice(f"{tracker} answers again."))
        if not issues.saved.issues:
            self._warn_once(run, "empty", f"No open issue matches {self._name}.", warning=False)
        reopened = list(filter(issues.reopened_there, issues.saved.issues))
        for issue in reopened:
            notice = e.Notice(f"{issue.id} was reopened on {tracker}.")
            run.record(e.TaskReopened(e.TaskRef(issue.id, issue.title)), notice)
        if time.monotonic() >= issues.comments_due:
            self._comment_on_landings(run, issues)
        return bool(reopened)

    def close(self) -> None:
        issues, self._list = self._list, None
        if issues:
            with closing(issues), suppress(RalphError, OSError):
                if self._run:
                    self._comment_on_landings(self._run, issues)
                issues.save()

    def _connect(self) -> None:
        # A run that is paused by a wrong address reads its plan several times a second.
        if self._refusal and time.monotonic() < self._refusal[0]:
            raise self._refusal[1].with_traceback(None)
        try:
            self._list = IssueList(self._loop, self._address)
        except RalphError as problem:
            self._refusal = time.monotonic() + _RECONNECT_SECONDS, problem
            raise
        self.token = self._list.tracker.api.token

    def _comment_on_landings(self, run: ActiveRun, issues: IssueList) -> None:
        for issue, commit in issues.unreported():
            try:
                # After a crash or a lost reply, the comment may be there already.
                if not issues.tracker.has_comment(issue, landing_mark(commit)):
                    landing, finishes = issues.landings[commit], commit in issues.finishing
                    text = landing_comment(landing, run.branch.name, finishes)
                    issues.tracker.comment(issue, text)
            except NotOnTracker:
                gone = f"{issue.id} gets no comment: the tracker has no such issue."
                run.record(e.Notice(gone, warning=True))
            except TrackerError as problem:
                issues.postpone_comment(commit)
                later = f"{issue.id} will get its comment later. {problem}"
                return self._warn_once(run, "comment", later)
            issues.note_reported(commit)
        return None

    def _warn_once(self, run: ActiveRun, kind: str, text: str, warning: bool = True) -> None:
        if kind not in self._warned:
            self._warned.add(kind)
            run.record(e.Notice(text, warning))
