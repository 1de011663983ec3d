"""Writes the planner's prompt."""

from collections.abc import Sequence
from dataclasses import dataclass

from ralph import prompts
from ralph.core.planner_answer import MAX_CRITERIA, MAX_DESCRIPTION, MAX_TASKS, AnswerRules
from ralph.core.tasks import Task
from ralph.core.text import fenced, head, one_line, tail


@dataclass(frozen=True)
class PlannerPromptParts:
    text: str
    terms: AnswerRules
    gates: Sequence[str]
    prd: str | None  # the path of the requirements so far
    history: Sequence[str]  # how attempts at the task to cut up went
    answer: str = ""  # an earlier one, to improve on
    faults: Sequence[str] = ()
    feedback: str = ""


def planning_prompt(given: PlannerPromptParts) -> str:
    terms = given.terms
    rules = prompts.text("plan-tasks").format(
        tasks=MAX_TASKS, criteria=MAX_CRITERIA, description=MAX_DESCRIPTION
    )
    known = [f"{task.id} ({task.status}): {one_line(task.title, 120)}" for task in terms.known]
    sections = [
        prompts.text("split" if terms.whole else "plan"),
        _section("The task to cut up", _whole(terms.whole) if terms.whole else ""),
        _section("How attempts at it went", head(_bullets(given.history), 6000)),
        _section("What the person asks for", given.text and fenced(given.text)),
        _section("Requirements so far", given.prd and f"Read `{given.prd}`. They still hold."),
        _section("Tasks that the plan has already", tail(_bullets(known), 12_000)),
        _section("The gates", _bullets([f"`{one_line(gate, 400)}`" for gate in given.gates])),
        rules,
        prompts.text("plan-gates") if terms.wants_gates else "",
        prompts.text("plan-prd") if terms.wants_prd else "",
    ]
    if given.answer or given.faults:
        sections += [
            _section("An earlier answer", given.answer and fenced(given.answer)),
            _section("What the runner found wrong with it", _bullets(given.faults)),
            _section("What the person wants changed", given.feedback and fenced(given.feedback)),
            "Fix that, keep what was sound, and give the whole answer again.",
        ]
    return "\n\n".join(section.strip() for section in sections if section) + "\n"


def _section(title: str, body: str | None) -> str:
    return f"## {title}\n\n{body}" if body else ""


def _bullets(items: Sequence[str]) -> str:
    return "\n".join(f"- {item}" for item in items)


def _whole(task: Task) -> str:
    parts = (
        f"{task.id}: {task.title}",
        head(task.description, 20_000),
        _bullets(task.criteria),
        task.check and f"Its check: {task.check}",
    )
    return fenced("\n\n".join(filter(None, parts)))
