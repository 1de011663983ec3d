"""Polls a tracker, merges its issues with the loop's progress, and saves them for offline use."""

import time
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from pydantic import TypeAdapter

from ralph import trackers
from ralph.core import events as e
from ralph.core.state import State
from ralph.core.tasks import Plan
from ralph.core.text import one_line
from ralph.errors import BadInput, RalphError
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.system.files import read_text, write_atomically
from ralph.trackers.address import Address, parse_address
from ralph.trackers.closing import finished_at, loop_commits
from ralph.trackers.issues import Issue, issue_plan

_MAX_POLLS_SKIPPED = 10
_SKEW = 86400  # between the tracker's clock and that of a commit


@dataclass(frozen=True)
class SavedIssues:
    place: str
    issues: tuple[Issue, ...] = ()
    reported: tuple[str, ...] = ()  # landings that are known to have their comment
    version: Literal[1] = 1


def _list_file(loop: Loop, place: str) -> Path:
    return loop.history / "issues" / f"{place.replace(':', '.').replace('/', '.')}.json"


def load_issues(loop: Loop, place: str) -> SavedIssues:
    """Load the saved list. A missing, damaged or newer file gives an empty one."""
    place = place.lower()
    with suppress(ValueError):
        return TypeAdapter(SavedIssues).validate_json(read_text(_list_file(loop, place)))
    return SavedIssues(place)


def save_issues(loop: Loop, saved: SavedIssues) -> None:
    loop.make_history()
    write_atomically(_list_file(loop, saved.place), TypeAdapter(SavedIssues).dump_json(saved))


def mark_open(loop: Loop, place: str, id: str) -> bool:
    """Mark the issue open in the saved list. Returns False if the tracker no longer listed it."""
    saved = load_issues(loop, place)
    issues = tuple(replace(one, done=False) if one.id == id else one for one in saved.issues)
    save_issues(loop, replace(saved, issues=issues))
    return any(one.id == id and one.listed for one in issues)


class IssueList:
    def __init__(self, loop: Loop, address: Address) -> None:
        self.loop, self.address = loop, address
        self.trouble: str | None = None  # why the list is an old one
        self.landings: dict[str, e.IterationEnded] = {}  # by commit, unless undone
        self.finishing: set[str] = set()  # those of them that close their issue
        self._done_at: dict[str, float] = {}  # by key, in the journal
        self._opened_at: dict[str, float] = {}  # by id, in the journal
        self._committed: dict[str, float] = {}  # by id, in git
        self._elsewhere: set[str] = set()  # those of them on other loops' branches only
        self._journal = Journal(loop, self._on_event)
        self.saved = self._on_disk = load_issues(loop, str(address))
        self._listed: list[Issue] = []
        self._reopened: dict[tuple[str, float], float] = {}  # by id and time of last change
        self._failures = 0
        self._postponed: dict[str, int] = {}  # how often, by commit
        self.comments_due = 0.0
        self.tracker = trackers.connect(address)
        try:
            self._fetch()
            if not self._listed:  # a misspelt label would look like a finished job
                self.tracker.check_names()
        except BaseException:
            self.close()
            raise
        self._due = self._after(0)

    def close(self) -> None:
        self.tracker.api.close()

    def plan(self) -> Plan:
        if time.monotonic() >= self._due:
            self._poll()
        self.saved = replace(self.saved, issues=self._reconciled(self._journal.catch_up()))
        self.save()
        return issue_plan(self.address, self.saved.issues)

    def save(self) -> None:
        if self.saved != self._on_disk and self.loop.exists():  # a dry run leaves no loop behind
            with suppress(OSError):
                save_issues(self.loop, self.saved)
                self._on_disk = self.saved

    def unreported(self) -> list[tuple[Issue, str]]:
        """The landings that lack their comment, those that failed most often last."""
        self._journal.catch_up()
        issues, reported = {issue.key: issue for issue in self.saved.issues}, {*self.saved.reported}
        unsent = [
            (issues[landing.task.key], commit)
            for commit, landing in self.landings.items()
            if commit not in reported and landing.task.key in issues
        ]
        return sorted(unsent, key=lambda one: self._postponed.get(one[1], 0))

    def postpone_comment(self, commit: str) -> None:
        self._postponed[commit] = self._postponed.get(commit, 0) + 1
        self.comments_due = self._after(sum(self._postponed.values()))

    def note_reported(self, commit: str) -> None:
        self._postponed.pop(commit, None)
        self.saved = replace(self.saved, reported=(*self.saved.reported, commit))
        self.save()

    def _after(self, failures: int) -> float:
        polls = min(1 << max(failures - 1, 0), _MAX_POLLS_SKIPPED)
        return time.monotonic() + self.tracker.poll_seconds * polls

    def reopened_there(self, issue: Issue) -> bool:
        """Whether the journal has it as done, and a person has reopened it since."""
        return issue.key in self._done_at and issue.reopened > self._done_at[issue.key]

    def _on_event(self, event: e.Event, state: State) -> None:
        match event:
            case e.Landing(e.IterationEnded(commit=str(commit)), proof) if proof:
                self.finishing.add(commit)
            case e.IterationEnded(result="landed", commit=str(commit)):
                self.landings[commit] = event
            case e.TaskDone():
                self._done_at[event.task.key] = event.at
            case e.TaskReopened():
                self._done_at.pop(event.task.key, None)
                self._opened_at[event.task.id] = event.at
                if event.revert:
                    saved = self.landings.items()
                    self.landings = {at: end for at, end in saved if end.task != event.task}

    def _poll(self) -> None:
        try:
            self._fetch()
            self.trouble, self._failures = None, 0
        except RalphError as problem:
            self.trouble, self._failures = str(problem), self._failures + 1
        self._due = self._after(self._failures)

    def _fetch(self) -> None:
        listed = self.tracker.issues()
        start = self._journal.catch_up().run.start
        since = min((issue.created for issue in listed), default=time.time()) - _SKEW
        committed = finished_at(listed, loop_commits(self.loop.root, since))
        own = start.job.branch if start else f"ralph/{self.loop.name}"
        here = finished_at(listed, loop_commits(self.loop.root, since, own)) if committed else {}
        known = {issue.id: issue for issue in self.saved.issues}
        for at, issue in enumerate(listed):
            done_at = max(
                committed.get(issue.id, 0), self._done_at.get(known.get(issue.id, issue).key, 0)
            )
            if done_at and issue.updated > done_at:
                if (issue.id, issue.updated) not in self._reopened:
                    self._reopened[issue.id, issue.updated] = self.tracker.reopened(issue)
                listed[at] = replace(issue, reopened=self._reopened[issue.id, issue.updated])
        self._listed, self._committed = listed, committed
        self._elsewhere = committed.keys() - here.keys()

    def _reconciled(self, state: State) -> tuple[Issue, ...]:
        """The issues that left the list after work on them began, followed by the listed ones."""
        begun = {*state.records, *state.parked, *state.done}
        begun |= {landing.task.key for landing in self.landings.values()}
        issues = {
            one.id: replace(one, listed=False) for one in self.saved.issues if one.key in begun
        }
        for issue in self._listed:
            if (first := issues.pop(issue.id, None)) and first.title != issue.title:
                issue = replace(issue, title=first.title, retitled=issue.title)
            issues[issue.id] = issue
        return tuple(map(self._with_done_status, issues.values()))

    def _with_done_status(self, issue: Issue) -> Issue:
        if issue.key in self._done_at:
            return replace(issue, done=True, elsewhere=False)
        opened_at = max(issue.reopened, self._opened_at.get(issue.id, 0))
        done = self._committed.get(issue.id, 0) > opened_at
        return replace(issue, done=done, elsewhere=done and issue.id in self._elsewhere)


def issues_at(text: str) -> Plan:
    """Fetch the issues at an address as a plan, ignoring what any loop has done."""
    try:
        address = parse_address(text)
    except BadInput as bad:
        raise BadInput(f"{one_line(text)}: {bad}.") from None
    tracker = trackers.connect(address)
    with closing(tracker.api):
        if not (issues := tracker.issues()):
            tracker.check_names()
    return issue_plan(address, issues)
