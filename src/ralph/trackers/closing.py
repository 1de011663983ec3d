"""Writes "Closes …" lines and comments on landings, and keeps other text from acting on issues."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from ralph.core.events import IterationEnded, TaskRef
from ralph.core.state import State
from ralph.core.tasks import Plan, Task
from ralph.core.text import one_line
from ralph.system.git import git
from ralph.trackers.issues import Issue

_ID = re.compile(r"(?<=[A-Za-z0-9])-(?=\d)")
_HYPHEN = "\u2011"  # looks the same, and is no part of an issue's id
_ACTS_ON_ISSUES = (
    (re.compile(r"\s?#(?=\d)"), " no. "),
    (re.compile(r"@(?=\w)"), "(at)"),
    (re.compile(r"/(?=\d)"), "/ "),  # an issue's URL
    (re.compile(r"(?i)\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]"), r"(\1)"),
    (_ID, _HYPHEN),
)
# Linear acts on every id that follows one of these, to link it if not to close it.
_LINEAR_KEYWORDS = re.compile(
    r"(?i)(?<![a-z])(clos|fix|resolv|complet|implement|linear issue|ref|part of|relate|contribut"
    r"|toward).*"
)


def closing_words(closes: str) -> str:
    return f"Closes {closes}"


def without_issue_references(line: str) -> str:
    """Rewrite a commit's line so that it names no issue, mentions nobody and skips no CI."""
    for pattern, instead in _ACTS_ON_ISSUES:
        line = pattern.sub(instead, line)
    return line.strip()


def page_without_closing_words(markdown: str) -> str:
    """Rewrite a pull request's body so that Linear closes no issue that it mentions."""
    return _LINEAR_KEYWORDS.sub(lambda found: _ID.sub(_HYPHEN, found[0]), markdown)


def finished_at(issues: Iterable[Issue], commits: Iterable[tuple[float, str]]) -> dict[str, float]:
    """When each issue was finished, unless undone since. Commits go oldest first, dated."""
    ids = {issue.closes.lower(): issue.id for issue in issues}
    times: dict[str, float] = {}
    for at, message in commits:
        # A squash holds several messages, perhaps indented, and in either order.
        closed = [ids.get(x.lower()) for x in re.findall(r"(?m)^ *Closes (\S+)\r?$", message)]
        undone = re.findall(r"(?m)^ *Ralph-Undo: (\S+)\r?$", message)
        for id in {*filter(None, closed), *undone}:
            if closed.count(id) > undone.count(id):
                times[id] = at
            else:
                times.pop(id, None)
    return times


def closing_message(task: Task) -> str:
    """The message of an empty commit that closes an issue whose work has landed already."""
    subject = one_line(f"{task.id} is done: {quotable(task, task.title)}", 72)
    return f"{subject}\n\n{closing_words(task.closes or '')}\n\nRalph-Task: {task.id}\n"


def quotable(task: Task, line: str) -> str:
    """Make a line safe for a commit message, if it comes from an issue or was written for one."""
    return without_issue_references(one_line(line, 300)) if task.closes else line


def landing_mark(commit: str) -> str:
    """The text by which a landing's comment is found again."""
    return commit[:12]


def landing_comment(landing: IterationEnded, branch: str, finishes: bool) -> str:
    """The comment for a landing. It quotes no agent or gate, since an issue may be public."""
    what = "the work for this issue" if finishes else "work toward this issue"
    green = sum(gate.green for gate in landing.gates)
    gates = f"Gates green: {green} of {len(landing.gates)}." if landing.gates else "No gate ran."
    rest = " The issue closes when that commit is merged." if finishes else ""
    mark = landing_mark(landing.commit or "")
    return f"Ralph landed {what} on the branch `{branch}`, as `{mark}`. {gates}{rest}"


def loop_commits(root: Path, since: float, branch: str | None = None) -> list[tuple[float, str]]:
    """Dates and messages of loops' commits, oldest first, on HEAD and `branch` or any loop's."""
    every = ["--branches=ralph/*", "--remotes=*/ralph/*"]
    listed = git(
        root,
        *("log", "-z", "--format=%at %B", "--no-show-signature", "--encoding=UTF-8"),
        *("--date-order", "--reverse", f"--max-age={max(int(since), 0)}"),
        *("--extended-regexp", "--grep=^ *Ralph-(Task|Undo): ", "--ignore-missing"),
        *("HEAD", *([f"refs/heads/{branch}"] if branch else every), "--"),
    )
    commits = (entry.partition(" ") for entry in listed.split("\0") if entry)
    return [(float(at or 0), message) for at, _, message in commits]


def messages_from(root: Path, first: str, last: str) -> str:
    """The messages of both commits and of those between them."""
    return git(root, "log", "--format=%B", "--no-show-signature", last, f"^{first}^", "--")


def closing_lines(root: Path, plan: Plan, state: State, revisions: Sequence[str]) -> str:
    """The "Closes" lines for a pull request, whose body may be all that a squash keeps."""
    messages = git(root, "log", "--format=%B", "--no-show-signature", *revisions, "--")
    commits = set(git(root, "rev-list", *revisions, "--").split())
    done = [(task, closing_words(task.closes)) for task in plan.tasks if task.closes]
    return "".join(
        f"{words}\n"
        for task, words in done
        if task.status == "done"
        if f"\n{words}\n" in messages or state.landed.get(TaskRef.to(task)) in commits
    )
