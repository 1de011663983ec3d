"""When a task counts as done, and what the commit that lands its work says."""

from collections.abc import Sequence

from ralph.core.closing import closing_words, defused
from ralph.core.events import IterationEnded
from ralph.core.steps import is_goal
from ralph.core.tasks import Task
from ralph.core.text import one_line


def commit_message(
    task: Task, iteration: int, evidence: Sequence[str] = (), finishes: bool = False
) -> str:
    subject = task.description if is_goal(task) else f"{task.id}: {quotable(task, task.title)}"
    body = "\n".join(f"- {one_line(quotable(task, line))}" for line in evidence)
    trailers = f"Ralph-Task: {one_line(task.id)}\nRalph-Iteration: {iteration}"
    closing = closing_words(task.closes) if finishes and task.closes else ""
    return "\n\n".join(filter(None, [one_line(subject, 72), body, closing, trailers])) + "\n"


def closing_message(task: Task) -> str:
    """For a commit that changes nothing, when a task's work landed before it was found done."""
    subject = one_line(f"{task.id} is done: {quotable(task, task.title)}", 72)
    return f"{subject}\n\n{closing_words(task.closes or '')}\n\nRalph-Task: {task.id}\n"


def quotable(task: Task, line: str) -> str:
    """An issue's text, and what an agent wrote for it, must not act on other issues."""
    return defused(one_line(line, 300)) if task.closes else line


def landing_mark(commit: str) -> str:
    """How a landing's comment is known again."""
    return commit[:12]


def landing_comment(landing: IterationEnded, branch: str, finishes: bool) -> str:
    """An issue may be public, so this has nothing that an agent or a gate wrote."""
    what = "the work for this issue" if finishes else "work toward this issue"
    green = sum(gate.green for gate in landing.gates)
    gates = f"Gates green: {green} of {len(landing.gates)}." if landing.gates else "No gate ran."
    rest = " The issue closes when that commit is merged." if finishes else ""
    mark = landing_mark(landing.commit or "")
    return f"Ralph landed {what} on the branch `{branch}`, as `{mark}`. {gates}{rest}"
