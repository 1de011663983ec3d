"""Finds the tasks in a JSON plan, marks one, and adds one that looks like the others."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from ralph.core.tasks import Plan, Task, TaskStatus
from ralph.core.text import TextEdit, one_line
from ralph.errors import BadInput
from ralph.plans import fields, vocabulary
from ralph.plans.documents import NoTasks, ParsedPlan, Writes
from ralph.plans.fields import first, fold_keys, spelled
from ralph.plans.json_text import JsonText, Route
from ralph.plans.vocabulary import folded

if TYPE_CHECKING:
    from ralph.plans.yaml_text import YamlText

_BLANK = {"id": "1", "title": "", "status": "pending"}
_BLANK_STORY = {"id": "US-001", "title": "", "acceptanceCriteria": [], "passes": False}
_LISTS = {"userstories", "stories", "tasks", "features", "items", "todos", "tickets", "bugs"}
_NOT_TASKS = {"risks", "questions", "openquestions", "decisions", "history", "agents", "future"}
_GROUPS = {"milestones", "phases", "epics", "sprints"}
_PROSE_LENGTH = 1000  # a longer file with no tasks describes something that could be planned


@dataclass(frozen=True, slots=True)
class TaskRecordRow:
    route: Route
    record: dict[str, Any]

    @property
    def key(self) -> str:
        """The task's id, if the plan is an object keyed by id."""
        return vocabulary.clean_line(step) if isinstance(step := self.route[-1], str) else ""


def rows_of(
    text: "JsonText | YamlText", at: Route | None = None, blank: Mapping[str, Any] = _BLANK
) -> list[TaskRecordRow]:
    """The tasks, or those in the member `at`. A first task would get the fields of `blank`."""
    data, route = text.data, at or ()
    for step in route:
        if not isinstance(data, dict) or step not in data:
            raise BadInput(f'{text.document.path} has no list called "{one_line(str(step), 60)}".')
        data = data[step]
    if not isinstance(data, dict) or (data and all(map(_is_keyed_task, data.values()))):
        rows = list(_in_list(text, data, route, grouped=False))
    else:
        rows = _in_object(text, data, route) or _in_wrapper(text, data, route)
        # Whatever they are called, lists whose members have titles and marks are tasks.
        rows = rows or [row for key in _task_lists(data) for row in rows_of(text, (*route, key))]
    if not rows:
        hint = 'Add some, as in {"tasks": [{"title": "..."}]}.'
        raise NoTasks(
            text.document.path,
            hint,
            lambda task: _first(text, data, route, task, blank),
            has_prose=len(text.document.text) > _PROSE_LENGTH and not at,
        )
    return rows


def _is_keyed_task(record: Any) -> bool:
    """A whole document may have a status too, but it has no title beside lists of objects."""
    if not _has_mark(record):
        return False
    values = (item for value in record.values() for _, item in _members(value))
    titled = first(fold_keys(record), fields.TITLE) and _LISTS.isdisjoint(map(folded, record))
    return bool(titled) or not any(isinstance(item, dict) for item in values)


def _in_wrapper(
    text: "JsonText | YamlText", record: dict[str, Any], route: Route
) -> list[TaskRecordRow]:
    """The tasks of the only inner object that has any, or has any with marks."""
    inner = [(value, (*route, key)) for key, value in record.items() if isinstance(value, dict)]
    found = [_in_object(text, *one) or _in_wrapper(text, *one) for one in inner]
    found = list(filter(None, found))
    if found[1:] or inner[1:]:
        named = (rows for rows in found if folded(str(rows[0].route[-2])) in {"tasks", *_GROUPS})
        marked = [rows for rows in found if _has_mark(rows[0].record)]
        found = marked or list(named)
    return found[0] if len(found) == 1 else []


def _task_lists(data: Mapping[str, Any]) -> list[str]:
    return [
        key
        for key, value in data.items()
        if isinstance(value, list)
        and value
        and folded(key) not in _GROUPS
        and all(_has_mark(item) and first(fold_keys(item), fields.TITLE) for item in value)
    ]


def unread_lists(text: "JsonText | YamlText", rows: Sequence[TaskRecordRow]) -> tuple[str, ...]:
    """A doubt for each list beside the tasks that has unfinished work too."""
    read = {row.route[0] for row in rows}
    others = (
        {k: v for k, v in text.data.items() if k not in read} if type(text.data) is dict else {}
    )
    path, own = text.document.path, rows[0].route[0]
    return tuple(
        f'{path}, line {text.line_of((key,))}: "{one_line(key, 60)}" looks like unfinished work, '
        f'and wasn\'t read as tasks. Move it into "{own}", or run one list with --tasks '
        f"{shlex.quote(f'{path}#{own}')}."
        for key in _task_lists(others)
        if folded(key) not in _NOT_TASKS
        and any(fields.status_in(fold_keys(item)) == "open" for item in others[key])
    )


def _first(
    text: "JsonText | YamlText", data: Any, route: Route, task: Task, blank: Mapping[str, Any]
) -> Writes:
    """Write the task into the plan's empty list, or that of its last phase."""
    name = ""
    while data and isinstance(data, dict | list):
        steps = (
            [key for key in data if folded(key) in _LISTS | _GROUPS]
            if type(data) is dict
            else [len(data) - 1]
        )
        if not steps:
            break
        route, data, name = (*route, steps[-1]), data[steps[-1]], str(steps[-1])
    blank = _BLANK_STORY if "stories" in folded(name) else blank
    table = TaskTable(text, [TaskRecordRow((0,), dict(blank))], "status")
    task = replace(task, id=str(blank.get("id", "")))
    record = table.record_for(task, sequence=not first(fold_keys(blank), fields.DEPENDS))
    if not isinstance(data, dict):
        return text.document.edited(text.append(route, record))
    if folded(name) in _LISTS:  # keyed by id
        return text.document.edited(text.append(route, record, task.id or "1"))
    return text.document.edited(text.append(route, [record], "tasks"))


def _has_mark(record: Any) -> bool:
    return isinstance(record, dict) and bool(first(fold_keys(record), fields.FLAG + fields.STATUS))


def _members(value: Any) -> Iterator[tuple[str | int, Any]]:
    if isinstance(value, dict):
        yield from value.items()
    elif isinstance(value, list):
        yield from enumerate(value)


def _in_object(
    text: "JsonText | YamlText", record: dict[str, Any], route: Route
) -> list[TaskRecordRow]:
    lists = [
        (key, value)
        for key, value in record.items()
        if folded(key) in _LISTS | _GROUPS and any(isinstance(v, dict) for _, v in _members(value))
    ]
    found = [list(_in_list(text, v, (*route, key), folded(key) in _GROUPS)) for key, v in lists]
    # Beside a list with done marks, a list without any only describes the product.
    marked = [rows for rows in found if any(_has_mark(row.record) for row in rows)]
    if rows := [row for rows in marked or found for row in rows]:
        return rows
    # Phases that have no list of tasks, but a mark or a goal of their own, are the tasks.
    groups = (
        TaskRecordRow((*route, key, step), item) for key, v in lists for step, item in _members(v)
    )
    return [
        row
        for row in groups
        if (_has_mark(row.record) or (isinstance(row.record, dict) and "goal" in row.record))
        and _LISTS.isdisjoint(map(folded, row.record))
    ]


def _in_list(
    text: "JsonText | YamlText", items: Any, route: Route, grouped: bool
) -> Iterator[TaskRecordRow]:
    if isinstance(items, dict) and (key := text.repeated_key(route)):
        raise BadInput(
            f'{text.document.path}: two tasks have the key "{one_line(key, 60)}". Rename one.'
        )
    for step, item in _members(items):
        here = (*route, step)
        if not isinstance(item, dict):
            name = step + 1 if isinstance(step, int) else vocabulary.clean_line(step)
            raise BadInput(
                f'{text.document.path}: task {name} should be an object, as in {{"title": "..."}}.'
            )
        nests = grouped or (not _LISTS.isdisjoint(map(folded, item)) and not _has_flag(item))
        inner = _in_object(text, item, here) if nests else []
        if grouped or any(_has_mark(row.record) for row in inner):
            yield from inner
        else:
            yield TaskRecordRow(here, item)


def _has_flag(record: dict[str, Any]) -> bool:
    return fields.flag_key(fold_keys(record)) is not None


def _status_words(rows: Sequence[TaskRecordRow], key: str) -> list[str]:
    values = (fold_keys(row.record).get(key) for row in rows)
    return [value for value in values if isinstance(value, str)]


def _usual_mark(rows: Sequence[TaskRecordRow], otherwise: str) -> tuple[str, Any]:
    """Return the key that holds the done mark in this plan, and a sample of its values."""
    for row in reversed(rows):
        known = fold_keys(row.record)
        if key := spelled(row.record, fields.flag_key(known) or first(known, fields.STATUS)):
            return key, row.record[key]
    return otherwise, None


@dataclass(frozen=True)
class TaskTable:
    text: "JsonText | YamlText"
    rows: Sequence[TaskRecordRow]
    mark_key: str  # for a plan in which no task has a mark yet
    usual_open: str = "pending"
    done: str | None = None  # the words that the format's tool insists on
    skipped: str | None = None

    def mark(self, index: int, status: TaskStatus) -> Writes:
        row = self.rows[index]
        known = fold_keys(row.record)
        word = first(known, fields.STATUS)
        holder = fields.flag_key(known) or word
        if status == "skipped" and not (holder and holder == word):
            return self.set(index, spelled(row.record, "skipped") or "skipped", True)
        if status != "open":
            keys = [holder]
        else:
            flags = (holder, "skipped", "blocked", "optional")
            keys = [key for key in flags if key and fields.is_set(known.get(key))]
            if word and vocabulary.status_of(fields.text_of(known[word])) in ("blocked", "skipped"):
                keys.append(word)
        edits: list[TextEdit] = []
        for key in keys:
            if written := spelled(row.record, key):
                value = self._value(written, row.record[written], status)
                edits.append(self.text.replace((*row.route, written), value))
            else:
                written, sample = _usual_mark(self.rows, self.mark_key)
                edits += self.text.append(row.route, self._value(written, sample, status), written)
        return self.text.document.edited(edits)

    def _value(self, key: str, now: Any, status: TaskStatus) -> object:
        if isinstance(now, str) or (now is None and folded(key) in fields.STATUS):
            in_use = _status_words(self.rows, folded(key))
            own = {"done": self.done, "skipped": self.skipped}.get(status)
            return own or vocabulary.word_for(status, now or "", in_use, self.usual_open)
        return int(status == "done") if type(now) is int else status == "done"

    def set(self, index: int, key: str, value: object) -> Writes:
        row = self.rows[index]
        if key in row.record:
            return self.text.document.edited([self.text.replace((*row.route, key), value)])
        return self.text.document.edited(self.text.append(row.route, value, key))

    def edit(self, index: int, name: str, value: Any) -> Writes:
        record = self.rows[index].record
        samples = {key: value for row in self.rows for key, value in row.record.items()}
        known = fold_keys(record)
        title = next((key for key in fields.TITLE if fields.text_of(known.get(key))), "title")
        spellings = {
            "title": (title,),
            "description": ("notes",) if title == "description" else ("description",),
            "criteria": (*filter(known.get, fields.CRITERIA), *fields.CRITERIA[:3]),
            "depends_on": fields.DEPENDS,
        }.get(name, (name,))
        key = spelled(record, first(known, spellings))
        key = key or spelled(samples, first(fold_keys(samples), spellings))
        if name == "depends_on":
            value = [_id_like(id, fields.value_of(known, fields.ID)) for id in value]
        elif name == "priority":
            records = (fold_keys(row.record) for row in self.rows)
            alike = next(other for other in records if fields.priority_in(other) == value)
            value = float(rank) if isinstance(rank := alike.get("priority"), Decimal) else rank
        usual = {"criteria": "acceptance_criteria", "depends_on": name}.get(name, spellings[0])
        return self.set(index, key or usual, list(value) if name == "criteria" else value)

    def move(self, index: int, target: int, behind: bool) -> Writes:
        route = self.rows[index].route
        new = self.text.insert(self.rows[target].route, route, behind)
        return self.text.document.edited([*self.text.remove(route), new])

    def remove(self, index: int) -> Writes:
        return self.text.document.edited(self.text.remove(self.rows[index].route))

    def append(self, id: str, record: dict[str, Any]) -> Writes:
        last = self.rows[-1]
        edits = self.text.append(last.route[:-1], record, id if last.key else None)
        return self.text.document.edited(edits)

    def splice(self, index: int, records: Sequence[tuple[str, dict[str, Any]]]) -> Writes:
        return self.text.document.edited([self.text.splice(self.rows[index].route, records)])

    def reading(self, plan: Plan) -> ParsedPlan:
        def add(task: Task) -> Writes:
            return self.append(task.id, self.record_for(task, plan.sequence))

        def split(index: int, parts: Sequence[Task]) -> Writes:
            records = [(part.id, self.record_for(part, plan.sequence, index)) for part in parts]
            return self.splice(index, records)

        last = fold_keys(self.rows[-1].record)
        if type(fields.value_of(last, fields.ID)) is int:
            return ParsedPlan(plan, self.mark, add, split, self, id_shape=r"\d+")
        return ParsedPlan(plan, self.mark, add, split, self)

    def record_for(self, task: Task, sequence: bool, place: int | None = None) -> dict[str, Any]:
        """Write the task in the plan's keys and words, ranked last or like the row at `place`."""
        samples = {key: value for row in self.rows for key, value in row.record.items()}
        known = fold_keys(samples)

        def name(keys: tuple[str, ...], otherwise: str) -> str:
            return spelled(samples, first(known, keys)) or otherwise

        record: dict[str, Any] = {}
        if id_key := name(fields.ID, ""):
            record[id_key] = _id_like(task.id, samples[id_key])
        title_key = name(fields.TITLE, "title")
        record[title_key] = task.title
        description_key = name(("description",), "description")
        if task.description:
            record["notes" if description_key == title_key else description_key] = task.description
        if task.criteria or first(known, fields.CRITERIA[:4]):
            record[name(fields.CRITERIA[:5], "acceptance_criteria")] = list(task.criteria)
        if place is None:
            priority = self._last_place()
        elif isinstance(priority := fold_keys(self.rows[place].record).get("priority"), Decimal):
            priority = float(priority)
        if priority is not None:
            record[name(("priority",), "priority")] = priority
        if not sequence:
            needs = [_id_like(id, samples.get(id_key)) for id in task.depends_on]
            record[name(fields.DEPENDS, "depends_on")] = needs
        mark_key, sample = _usual_mark(self.rows, self.mark_key)
        record[mark_key] = self._value(mark_key, sample, "open")
        return {key: record[key] for key in samples if key in record} | record | settings_of(task)

    def _last_place(self) -> object:
        """Return a priority behind all the others, or None if any task has no priority."""
        ranked = []
        for row in self.rows:
            known = fold_keys(row.record)
            if (rank := fields.priority_in(known)) is None:
                return None
            ranked.append((rank, known["priority"]))
        rank, written = max(ranked, key=lambda pair: pair[0])
        return written if isinstance(written, str) else int(rank) + 1


def _id_like(id: str, sample: Any) -> str | int:
    return int(id) if type(sample) is int and id.isdecimal() and str(int(id)) == id else id


def settings_of(task: Task) -> dict[str, Any]:
    """The task's settings as JSON values."""
    settings = task.settings().items()
    return {name: list(value) if isinstance(value, tuple) else value for name, value in settings}
