"""PageAI's .agent folder: an index of tasks, each with a spec file of its own."""

import json
import os
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ralph.core.tasks import Plan, Task
from ralph.core.text import one_line
from ralph.errors import BadInput
from ralph.plans import fields
from ralph.plans.documents import ParsedPlan, PlanFiles, Writes
from ralph.plans.json_rows import TaskRecordRow, TaskTable, settings_of
from ralph.plans.json_text import JsonText
from ralph.plans.prd_json import task_of
from ralph.plans.vocabulary import folded

FOLDER = ".agent"
_MARKS = frozenset(fields.FLAG + fields.STATUS)
_ESTIMATES = {"trivial": "low", "simple": "low", "medium": "medium", "hard": "high"}


def recognises(rows: list[TaskRecordRow]) -> bool:
    return any(folded(key) == "specfilepath" for row in rows for key in row.record)


def read(source: PlanFiles, text: JsonText, rows: list[TaskRecordRow]) -> ParsedPlan:
    path = text.document.path
    folder = path.parent
    project = folder.parent if folder.name == FOLDER and folder != source.root else source.root
    tasks, specs, sequence = [], dict[int, Path](), True
    for position, row in enumerate(rows, 1):
        spec, record = _spec_path(source, path, project, row), row.record
        if spec and source.exists(spec):
            specs[position - 1] = spec
            record = _spec(source, spec) | record
        sequence = sequence and not any(folded(key) in fields.DEPENDS for key in record)
        tasks.append(task_of(path, TaskRecordRow(row.route, record), position))
    plan = Plan(
        format="pageai",
        path=path,
        tasks=tuple(tasks),
        sequence=sequence,
        files=tuple(dict.fromkeys([path, *specs.values()])),
        prompt_file=source.beside(folder, "PROMPT.md"),
        prd_file=source.beside(folder / "prd", "PRD.md", "SUMMARY.md"),
        memory_file=source.writable(folder / "logs" / "LOG.md"),
        steering_file=source.writable(folder / "STEERING.md"),
    )
    table = _Index(text, rows, "passes", source=source, specs=specs)

    def spec_and_row(task: Task, place: int | None = None) -> tuple[Writes, dict[str, Any]]:
        name = re.sub(r"[^\w.-]", "-", task.id)
        spec, copy = folder / "tasks" / f"{name}.json", 1
        while source.exists(spec):
            copy += 1
            spec = spec.with_name(f"{name}-{copy}.json")
        row = table.record_for(Task(task.id, task.title), sequence=True, place=place)
        row["specFilePath"] = spec.relative_to(project).as_posix()
        row = {key: row[key] for key in rows[-1].record if key in row} | row
        return {spec: _spec_for(task, sequence)}, row

    def add(task: Task) -> Writes:
        spec, row = spec_and_row(task)
        return {**spec, **table.append(task.id, row)}

    def split(index: int, parts: Sequence[Task]) -> Writes:
        files: dict[Path, bytes | None] = {}
        records = []
        for part in parts:
            spec, row = spec_and_row(part, index)
            files |= spec
            records.append((part.id, row))
        return {**files, **table.splice(index, records)}

    return ParsedPlan(plan, table.mark, add, split, table)


@dataclass(frozen=True, kw_only=True)
class _Index(TaskTable):
    source: PlanFiles
    specs: dict[int, Path]

    def edit(self, index: int, name: str, value: Any) -> Writes:
        """The index has the title and the order. The rest is in the task's spec."""
        spec = self.specs.get(index)
        in_index = name in ("title", "priority") or name in self.rows[index].record
        if in_index or not spec or spec.suffix.lower() != ".json":
            return super().edit(index, name, value)
        text = JsonText(self.source.read(spec))
        row = TaskRecordRow((), {"title": "", **text.data})
        return TaskTable(text, [row], "").edit(0, name, value)


def _spec_path(source: PlanFiles, index: Path, project: Path, row: TaskRecordRow) -> Path | None:
    known = fields.fold_keys(row.record)
    if not (written := fields.text_of(known.get("specfilepath"))):
        return None
    spec = Path(os.path.normpath(os.path.join(project, written.replace("\\", "/"))))
    if not source.holds(spec):
        raise BadInput(
            f"{index}, task {one_line(fields.text_of(known.get('id')))}: its specFilePath, "
            f"{one_line(written)}, leads outside the project. Use a path under {project}."
        )
    return spec


def _spec(source: PlanFiles, path: Path) -> dict[str, Any]:
    document = source.read(path)
    if path.suffix.lower() != ".json":
        return {"description": document.text}
    data = JsonText(document).data
    if not isinstance(data, dict):
        raise BadInput(f'{path} should be an object, as in {{"description": "..."}}.')
    # Only the index says what is done.
    return {key: value for key, value in data.items() if folded(key) not in _MARKS}


def _spec_for(task: Task, sequence: bool) -> bytes:
    spec: dict[str, Any] = {"id": task.id, "title": task.title, "description": task.description}
    spec |= {"acceptanceCriteria": list(task.criteria), "steps": [], **settings_of(task)}
    if not sequence:
        spec["dependencies"] = list(task.depends_on)
    if task.complexity:
        spec["estimatedComplexity"] = _ESTIMATES[spec.pop("complexity")]
    return (json.dumps(spec, indent=2, ensure_ascii=False) + "\n").encode()
