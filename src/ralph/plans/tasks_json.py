"""Ralph's own tasks.json. Unlike other tools' files, it is checked field by field."""

import json
from collections.abc import Callable, Sequence
from dataclasses import replace
from difflib import get_close_matches
from functools import lru_cache
from typing import Any

from ralph.core.tasks import TASK_SETTINGS, Plan, Task, ValueType
from ralph.core.text import one_line
from ralph.errors import BadInput
from ralph.plans import fields, vocabulary
from ralph.plans.documents import ParsedPlan, PlanFiles
from ralph.plans.ids import next_id
from ralph.plans.json_rows import TaskRecordRow, TaskTable, rows_of, settings_of
from ralph.plans.json_text import JsonText
from ralph.plans.prd_json import JUNKIE_FOLDER, like_junkie
from ralph.plans.vocabulary import folded

VERSION = 1

Rule = tuple[Callable[[Any], object], str]


def _is_text(value: Any) -> bool:
    return isinstance(value, str)


def _is_id(value: Any) -> bool:
    return isinstance(value, str) or fields.number_of(value) is not None


def _list_of(test: Callable[[Any], bool]) -> Callable[[Any], bool]:
    return lambda value: all(map(test, fields.listed(value)))


_TEXT: Rule = (_is_text, "text")
_TEXTS: Rule = (_list_of(_is_text), "a list of texts")
_PLAN_RULES: dict[str, Rule] = {"description": _TEXT, "branch": _TEXT, "checks": _TEXTS}
_TYPE_RULES: dict[ValueType, Rule] = {
    "text": _TEXT,
    "command": (_is_text, "one shell command, as text"),
    "commands": (_list_of(_is_text), "a list of shell commands, as texts"),
    "globs": _TEXTS,
    "flag": (lambda value: isinstance(value, bool), "true or false"),
    "count": (lambda v: not _is_text(v) and fields.count_in(v), "a whole number above 0"),
    "dollars": (lambda value: (fields.number_of(value) or 0) > 0, "a number above 0"),
    "complexity": (
        lambda value: _is_text(value) and vocabulary.complexity_of(value),
        "trivial, simple, medium or hard",
    ),
    "kind": (lambda v: _is_text(v) and vocabulary.kind_of(v), "work, barrier or verifier"),
}
_TASK_RULES: dict[str, Rule] = {
    "id": (_is_id, "text or a number"),
    "title": _TEXT,
    "description": _TEXT,
    "acceptance_criteria": _TEXTS,
    "priority": (
        lambda value: fields.priority_in({"priority": value}) is not None,
        "a number (lowest first), or critical, high, medium or low",
    ),
    "depends_on": (_list_of(_is_id), "a list of task ids"),
    "status": (lambda v: _is_text(v) and vocabulary.status_of(v), "open, done, blocked or skipped"),
    **{name: _TYPE_RULES[setting.type] for name, setting in TASK_SETTINGS.items()},
}
_READ_AS_THEY_ARE = {*fields.KNOWN, *fields.TITLE, *fields.CRITERIA}
_OTHER_TOOLS = ("project", "projectname", "branchname", "metadata")


def recognises(text: JsonText) -> bool:
    """Whether the file has our version field, or else has our fields and no others."""
    top = fields.fold_keys(text.data) if isinstance(text.data, dict) else {}
    if "tasks" not in top or fields.first(top, _OTHER_TOOLS):
        return False
    if "version" in top:
        return fields.number_of(top["version"]) is not None or top["version"] == str(VERSION)
    keys = {key for task in fields.listed(top["tasks"]) if isinstance(task, dict) for key in task}
    if text.document.path.parent.name == JUNKIE_FOLDER and like_junkie(set(map(folded, keys))):
        return False  # though it may have gained a check
    meant = {_meant(key, tuple(_TASK_RULES)) for key in keys}
    only_ours = {"check", "may_edit", "for_person", "max_cost_usd"}
    return None not in meant and not meant.isdisjoint(only_ours) and len(top) == 1


def read(source: PlanFiles, text: JsonText) -> ParsedPlan:
    path, top = text.document.path, fields.fold_keys(text.data)
    if float(top.get("version", VERSION)) > VERSION:
        raise BadInput(
            f"{path} is a version {top['version']} plan, and this Ralph reads version {VERSION}. "
            "Upgrade Ralph."
        )
    if fault := _fault(text.data, _PLAN_RULES):
        raise BadInput(f"{path}: {fault}")
    rows = rows_of(text, None, {"id": "1", "title": "", "depends_on": [], "status": "open"})
    plan = Plan(
        format="ralph",
        path=path,
        tasks=tuple(_task(text, row, position) for position, row in enumerate(rows, 1)),
        sequence=not any(folded(key) in fields.DEPENDS for row in rows for key in row.record),
        description=fields.text_of(top.get("description")),
        branch=fields.text_of(top.get("branch")) or None,
        checks=tuple(filter(None, map(fields.text_of, fields.listed(top.get("checks"))))),
        files=(path,),
        prompt_file=source.beside(path.parent, "PROMPT.md"),
        prd_file=source.beside(path.parent, "PRD.md"),
        memory_file=source.beside(path.parent, "ralph-state.md", "progress.txt"),
    )
    return TaskTable(text, rows, "status", "open").reading(plan)


def _task(text: JsonText, row: TaskRecordRow, position: int) -> Task:
    task = fields.task_from(row.record, ours=True)
    fault = _fault(row.record, _TASK_RULES)
    if not fault and not any(folded(k) in fields.TITLE and v for k, v in row.record.items()):
        fault = 'it has no title. Add "title": "...".'
    if fault or not task.title:
        name = one_line(task.id or row.key or str(position), 60)
        raise BadInput(f"{text.document.path}, task {name}: {fault or 'its title is blank.'}")
    return replace(task, id=row.key) if row.key and not task.id else task


def _fault(record: dict[str, Any], rules: dict[str, Rule]) -> str | None:
    for key, value in record.items():
        meant = key if key in rules else _meant(key, tuple(rules))
        if meant is None:
            continue
        if folded(meant) != folded(key):
            return f'"{one_line(key, 60)}" is not a field. Did you mean "{meant}"?'
        test, wanted = rules[meant]
        if value is not None and not test(value):
            shown = one_line(json.dumps(value, default=float, ensure_ascii=False), 60)
            return f'"{key}" should be {wanted}, not {shown}.'
    return None


@lru_cache(maxsize=1024)
def _meant(key: str, names: tuple[str, ...]) -> str | None:
    """Return the field that this key names, allowing for a typo."""
    known, key = {folded(name): name for name in names}, folded(key)
    if key in known or key in _READ_AS_THEY_ARE:
        return known.get(key)
    begun = [name for name in known if len(key) >= 5 and name.startswith(key)]
    close = [n for n in get_close_matches(key[:40], known, cutoff=0.8) if n[0] == key[0]]
    return known[(begun + close)[0]] if begun or close else None


def new_plan(tasks: Sequence[Task]) -> str:
    """The text of a tasks.json. If no task depends on another, it is a sequence."""
    graph = any(task.depends_on for task in tasks)
    ids = [task.id for task in tasks if task.id]
    records = []
    for task in tasks:
        if not task.id:
            ids.append(next_id([Task(id, "") for id in ids], ids))
        record: dict[str, Any] = {"id": task.id or ids[-1], "title": task.title}
        if task.description:
            record["description"] = task.description
        if task.criteria:
            record["acceptance_criteria"] = list(task.criteria)
        if (priority := task.priority) is not None:
            record["priority"] = int(priority) if priority == int(priority) else priority
        if graph:
            record["depends_on"] = list(task.depends_on)
        records.append(record | settings_of(task) | {"status": task.status})
    text = json.dumps({"version": VERSION, "tasks": records}, indent=2, ensure_ascii=False)
    return text.encode(errors="replace").decode() + "\n"
