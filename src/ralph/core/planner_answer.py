"""Parses and checks the tasks that a planner proposes."""

import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from graphlib import CycleError, TopologicalSorter
from typing import Annotated

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
)
from pydantic_core import ErrorDetails

from ralph.core.reply import UnusableAnswer, json_in, tagged_block
from ralph.core.tasks import Complexity, Task, all_of
from ralph.core.text import plain

MAX_TASKS = 40
MAX_FINDINGS = 10  # of one pass; the next finds the rest
MAX_CRITERIA = 8
MAX_DESCRIPTION = 2000  # characters
_LONGEST_LINE = 500


@dataclass(frozen=True)
class AnswerRules:
    """What a planner's answer has to contain and avoid."""

    known: tuple[Task, ...] = ()  # the plan's tasks
    whole: Task | None = None  # the one to cut up
    wants_prd: bool = False
    wants_gates: bool = False


@dataclass(frozen=True)
class PlanProposal:
    tasks: tuple[Task, ...]  # each after those that it depends on
    gates: tuple[str, ...] = ()
    prd: str = ""


@dataclass(frozen=True)
class MissingWork:
    """What a pass over finished work says is missing."""

    new: tuple[Task, ...]  # each after those that it depends on
    again: tuple[Task, ...]  # the plan's own tasks that it named once more


def _line(text: str) -> str:
    if not (line := " ".join(plain(text).split())):
        raise ValueError("is empty")
    if len(line) > _LONGEST_LINE:
        raise ValueError(f"is over {_LONGEST_LINE} characters")
    return line


def _command(text: str) -> str:
    """Accept only a command that the screen can show whole, since a person approves it there."""
    if not (command := text.strip()).isprintable():
        raise ValueError("has to be one line of printable characters")
    _line(command)
    try:
        shlex.split(command)
    except ValueError:
        raise ValueError("has a quotation that is never closed") from None
    return command


_Line = Annotated[str, AfterValidator(_line)]
_Command = Annotated[str, AfterValidator(_command)]


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True, defer_build=True)


class _ProposedTask(_Strict):
    id: _Line
    title: _Line
    description: str = ""
    acceptance_criteria: list[_Line] = Field(default_factory=list)
    depends_on: list[_Line] = Field(default_factory=list)
    complexity: Annotated[Complexity, BeforeValidator(lambda word: str(word).lower())]
    check: Annotated[_Command | None, BeforeValidator(lambda text: text or None)] = None
    for_person: bool = False


class _Answer(_Strict):
    tasks: list[_ProposedTask]
    gates: list[_Command] = Field(default_factory=list)


def parse_plan_proposal(message: str, terms: AnswerRules) -> PlanProposal:
    """Parse the answer, or raise UnusableAnswer with every fault, worded for the planner."""
    answer, prd = _parsed(message), plain(tagged_block("prd", message) or "")
    tasks = _tasks_of(answer)
    faults = [*_faults_of_answer(answer, prd, terms), *_faults_of_tasks(tasks, terms)]
    if faults:
        raise UnusableAnswer(faults)
    tasks = _in_order(tasks)
    if terms.whole:
        tasks = _as_parts(tasks, terms.whole)
    return PlanProposal(tuple(tasks), tuple(answer.gates), prd if terms.wants_prd else "")


def parse_missing_work(message: str, known: Sequence[Task]) -> MissingWork:
    """Parse the findings, dropping their commands, since no person approves them."""
    titles = {_normalized_title(task.title): task for task in known}
    found: dict[str, Task] = {}
    for task in _tasks_of(_parsed(message)):
        found.setdefault(_normalized_title(task.title), task)
    again = tuple(titles[gist] for gist in found if gist in titles)
    new = [task for gist, task in found.items() if gist not in titles]
    # The plan's own tasks are finished, so there is nothing else to wait for.
    ids = {task.id for task in new}
    new = [
        replace(task, check=None, depends_on=tuple(id for id in task.depends_on if id in ids))
        for task in new
    ]
    if faults := list(_faults_of_tasks(new, AnswerRules())):
        raise UnusableAnswer(faults)
    return MissingWork(tuple(_in_order(new)[:MAX_FINDINGS]), again)


def _normalized_title(title: str) -> str:
    """The title without case and punctuation, except that `C++` stays apart from `C`."""
    return " ".join(re.findall(r"(?:[^\W_]|[+#])+", title.casefold())) or title


def _tasks_of(answer: _Answer) -> list[Task]:
    return [
        Task(
            id=row.id,
            title=row.title,
            description=plain(row.description).strip(),
            criteria=tuple(row.acceptance_criteria),
            depends_on=tuple(dict.fromkeys(row.depends_on)),
            check=row.check,
            for_person=row.for_person,
            complexity=row.complexity,
        )
        for row in answer.tasks
    ]


def _parsed(message: str) -> _Answer:
    if (text := tagged_block("tasks", message)) is None:
        raise UnusableAnswer(
            ["There is no tasks block: put its tags on lines of their own, around JSON."]
        )
    data = json_in("tasks", text)
    try:
        return _Answer.model_validate({"tasks": data} if isinstance(data, list) else data)
    except ValidationError as invalid:
        raise UnusableAnswer([_in_words(error) for error in invalid.errors()]) from None


def _in_words(error: ErrorDetails) -> str:
    place = "".join(f"[{at}]" if isinstance(at, int) else f".{at}" for at in error["loc"])
    said = {
        "extra_forbidden": "is not a field that you may set; leave it out",
        "missing": "is missing",
        "model_type": "should be an object",
    }.get(error["type"], re.sub("^(Value error, |Input )", "", error["msg"]))
    return f"{place.removeprefix('.') or 'The JSON'} {said}."


def _faults_of_answer(answer: _Answer, prd: str, terms: AnswerRules) -> Iterator[str]:
    if terms.wants_prd and not prd:
        yield "There is no prd block: put its tags on lines of their own, around Markdown."
    if terms.wants_gates and not answer.gates:
        yield '"gates" is missing: this loop has no gate, so name the command that runs all tests.'
    if answer.gates and not terms.wants_gates:
        yield '"gates" is not a field that you may set here; leave it out.'
    if len(answer.tasks) < (2 if terms.whole else 1):
        yield "A task is cut into at least two parts." if terms.whole else "There are no tasks."
    if len(answer.tasks) > MAX_TASKS:
        yield f"There are over {MAX_TASKS} tasks. Plan a first stage that is useful by itself."


def _faults_of_tasks(tasks: Sequence[Task], terms: AnswerRules) -> Iterator[str]:
    ids = {task.id for task in terms.known}
    titles = {task.title.casefold() for task in terms.known}
    # Every part waits for what the whole waited for, so parts name only each other.
    named = {task.id for task in tasks} | (set() if terms.whole else ids)
    for task in tasks:
        if task.id in ids:
            yield f"{task.id}: another task has this id. Give it a new one."
        if task.title.casefold() in titles:
            yield f"{task.id}: another task has this title. Leave out what is planned already."
        ids.add(task.id)
        titles.add(task.title.casefold())
        if not task.criteria:
            yield f"{task.id} has no acceptance_criteria. Say what can be seen once it is done."
        if len(task.criteria) > MAX_CRITERIA or len(task.description) > MAX_DESCRIPTION:
            yield (
                f"{task.id} is too large: it may have {MAX_CRITERIA} criteria and a description "
                f"of {MAX_DESCRIPTION} characters. Cut it into several tasks."
            )
        for other in task.depends_on:
            if other not in named:
                among = "parts" if terms.whole else "tasks"
                yield f"{task.id} depends on {other}, which is not one of the {among}."
    try:
        TopologicalSorter({task.id: task.depends_on for task in tasks}).prepare()
    except CycleError as cycle:
        yield f"These tasks depend on each other in a cycle: {' → '.join(cycle.args[1][::-1])}."


def _in_order(tasks: Sequence[Task]) -> list[Task]:
    """Sort tasks after their dependencies, since a plan that is a sequence stores none."""
    left, ordered = {task.id: task for task in tasks}, []
    while left:
        ready = next(task for task in left.values() if left.keys().isdisjoint(task.depends_on))
        ordered.append(left.pop(ready.id))
    return ordered


def _as_parts(parts: Sequence[Task], whole: Task) -> list[Task]:
    """Give the parts the task's settings, and give the last its criteria and check too."""
    *first, last = (part.as_part_of(whole) for part in parts)
    checks = list(dict.fromkeys(filter(None, [last.check, whole.check])))
    about = (last.description, f"This is the last part of: {whole.title}", whole.description)
    last = replace(
        last,
        description="\n\n".join(filter(None, about)),
        criteria=tuple(dict.fromkeys([*last.criteria, *whole.criteria])),
        check=all_of(checks),
    )
    return [*first, last]
