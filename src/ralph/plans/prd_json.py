"""prd.json and the many JSON plans like it: Relentless, Ralph Loop Junkie, feature lists."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ralph.core.tasks import TASK_SETTINGS, Plan, Task
from ralph.errors import BadInput
from ralph.plans import fields
from ralph.plans.documents import ParsedPlan, PlanFiles
from ralph.plans.ids import with_parents
from ralph.plans.json_rows import TaskRecordRow, TaskTable, unread_lists
from ralph.plans.json_text import JsonText
from ralph.plans.vocabulary import folded

if TYPE_CHECKING:
    from ralph.plans.yaml_text import YamlText

_CLOSING = ("successcriteria", "definitionofdone", "acceptancecriteria", "exitcriteria")
_CHECKS = ("qualitycheck", "qualitychecks", "qualitygates", "checks", "validation", "testcommand")
# What a task that we add may have, which must not make the plan another tool's.
_ADDED = {"description", "acceptancecriteria", *map(folded, TASK_SETTINGS)} - {"agent", "model"}
JUNKIE_FOLDER = "plans"


def read(source: PlanFiles, text: "JsonText | YamlText", rows: list[TaskRecordRow]) -> ParsedPlan:
    path = text.document.path
    top = fields.fold_keys(text.data) if isinstance(text.data, dict) else {}
    keys = {folded(key) for row in rows for key in row.record}
    format = _format(path, top, folded(str(rows[0].route[0])), keys)
    plan = Plan(
        format=format,
        path=path,
        tasks=tuple(task_of(path, row, position) for position, row in enumerate(rows, 1)),
        sequence=keys.isdisjoint(fields.DEPENDS),
        description=fields.text_of(top.get("description")),
        branch=fields.text_of(top.get("branchname") or top.get("branch")) or None,
        checks=tuple(dict.fromkeys(fields.commands_in([top.get(key) for key in _CHECKS]))),
        files=(path,),
        prompt_file=source.beside(path.parent, "PROMPT.md"),
        prd_file=source.beside(path.parent, "PRD.md", "spec.md", "app_spec.txt"),
        memory_file=_memory(source, path.parent, format),
        part=source.part,
        doubts=() if source.part else unread_lists(text, rows),
        criteria=tuple(
            filter(None, map(fields.text_of, fields.listed(fields.value_of(top, _CLOSING))))
        ),
        references=source.documents(path.parent, "requirements.md", "design.md", "architecture.md"),
    )
    if key := fields.first(dict.fromkeys(keys), fields.PARENT):
        named = (fields.text_of(fields.fold_keys(row.record).get(key)) for row in rows)
        plan = with_parents(plan, dict(zip((task.id for task in plan.tasks), named, strict=True)))
    table = TaskTable(text, rows, "status" if format in ("junkie", "tasks-json") else "passes")
    return table.reading(plan)


def task_of(path: Path, row: TaskRecordRow, position: int) -> Task:
    task = fields.task_from(row.record)
    if row.key and not task.id:
        task = replace(task, id=row.key, title=task.title or row.key)
    if not task.title:
        raise BadInput(f'{path}, task {position}: it has no title. Add "title": "...".')
    return task


def _format(path: Path, top: dict[str, Any], holder: str, keys: set[str]) -> str:
    if holder in ("userstories", "stories"):
        routed = "routingpreference" in top or keys & {"routing", "execution", "research"}
        # Without its optional fields, only the folder tells a Relentless plan from a prd.json.
        return "relentless" if routed or "relentless" in path.parts[-4:-1] else "prd"
    if holder == "features" or (not top and "passes" in keys):
        return "feature-list"
    return "junkie" if like_junkie(keys) and set(top) == {"tasks"} else "tasks-json"


def like_junkie(keys: set[str]) -> bool:
    return keys - _ADDED == {"id", "title", "status"}


def _memory(source: PlanFiles, folder: Path, format: str) -> Path | None:
    if found := source.beside(folder, "ralph-state.md", "progress.txt", "claude-progress.txt"):
        return found
    if format in ("prd", "relentless"):
        return source.writable(folder / "progress.txt")
    if format == "junkie" and folder.name == JUNKIE_FOLDER:
        return source.writable(folder / "ralph-state.md")
    return None
