"""Task Master's tasks.json, which has a list of tasks for each tag."""

from dataclasses import replace
from pathlib import Path

from ralph.core.text import join_some, one_line
from ralph.errors import BadInput
from ralph.plans import fields, prd_json
from ralph.plans.documents import ParsedPlan, PlanFiles
from ralph.plans.ids import with_tool_links
from ralph.plans.json_rows import TaskTable, rows_of
from ralph.plans.json_text import JsonText

FOLDER = ".taskmaster"
_BLANK = {"id": 1, "title": "", "description": "", "status": "pending", "dependencies": []}


def _tags(text: JsonText) -> list[str]:
    top = text.data if isinstance(text.data, dict) else {}
    return [
        tag for tag, v in top.items() if isinstance(v, dict) and isinstance(v.get("tasks"), list)
    ]


def recognises(text: JsonText) -> bool:
    tags = _tags(text)
    if FOLDER in text.document.path.parts[-3:-1]:
        return bool(tags) or "tasks" in text.data
    return "master" in tags or (bool(tags) and all("metadata" in text.data[tag] for tag in tags))


def read(source: PlanFiles, text: JsonText) -> ParsedPlan:
    path, tags = text.document.path, _tags(text)
    tag = _chosen(source, path, tags) if tags else None
    rows = rows_of(text, (tag, "tasks") if tag else ("tasks",), _BLANK)
    parsed = prd_json.read(source, text, rows)
    ids = {task.id for task in parsed.plan.tasks}
    tasks = (
        # 3.2 is the second sub-task of task 3.
        replace(task, depends_on=tuple(id if id in ids else id.split(".")[0] for id in needs))
        if (needs := task.depends_on) and not ids.issuperset(needs)
        else task
        for task in parsed.plan.tasks
    )
    about = text.data[tag].get("metadata") if tag else None
    plan = replace(
        parsed.plan,
        format="task-master",
        tasks=tuple(tasks),
        sequence=False,
        description=fields.text_of(about.get("description")) if isinstance(about, dict) else "",
        part=tag if source.part or tags[1:] else None,
        references=source.documents(path.parent.parent, "docs") if FOLDER in path.parts else (),
    )
    return TaskTable(text, rows, "status", skipped="cancelled").reading(with_tool_links(plan))


def _chosen(source: PlanFiles, path: Path, tags: list[str]) -> str:
    """The tag that was named, or else Task Master's current one, or else master."""
    current = None
    if not source.part and (state := source.beside(path.parent.parent, "state.json")):
        data = JsonText(source.read(state)).data
        current = data.get("currentTag") if isinstance(data, dict) else None
    wanted = [source.part] if source.part else [current, "master", *tags[: len(tags) == 1]]
    if tag := next((tag for tag in wanted if tag in tags), None):
        return tag
    raise BadInput(
        f"{path} has the tags {one_line(join_some(tags, 10))}. "
        f"Choose one with --tasks '{path}#TAG'."
    )
