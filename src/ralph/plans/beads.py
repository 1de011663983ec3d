"""Beads' issues.jsonl. It is an export of a database, so changes go through `bd` if it is there."""

import os
import re
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

from ralph.core.tasks import Plan, Task
from ralph.core.text import one_line
from ralph.errors import BadInput
from ralph.plans import fields, prd_json
from ralph.plans.documents import NoTasks, ParsedPlan, PlanFiles, Writes
from ralph.plans.ids import next_id, with_tool_links
from ralph.plans.json_rows import TaskRecordRow, TaskTable, settings_of
from ralph.plans.json_text import JsonLines
from ralph.system import process

FOLDER = ".beads"
_WORDS = {"open": "open", "done": "closed", "skipped": "deferred", "blocked": "blocked"}
_DATABASES = (".db", "dolt")
_NOT_FOR_THE_AGENT = re.compile(
    r"\w+_(?:at|by|count)|dependencies|_?type|issue_type|content_hash|owner|source_repo"
    r"|compaction_level|original_size"
)


def recognises(text: JsonLines) -> bool:
    records = (record for record in text.data if isinstance(record, dict))
    return text.document.path.parent.name == FOLDER or any("issue_type" in r for r in records)


def read(source: PlanFiles, text: JsonLines) -> ParsedPlan:
    path = text.document.path
    rows = [
        TaskRecordRow((at,), record)
        for at, record in enumerate(text.data)
        if isinstance(record, dict)
        and record.get("_type", "issue") == "issue"
        and record.get("status") != "tombstone"
    ]
    table = _Issues(text, rows, "status", "open", done="closed", skipped="deferred")
    if not rows:
        prefix = path.parent.parent.name or "bd"
        raise NoTasks(path, "Add some.", lambda task: table.add(replace(task, id=f"{prefix}-1")))
    tasks, parents = [], {}
    for position, row in enumerate(rows, 1):
        record = {key: v for key, v in row.record.items() if _is_shown(key)}
        record["dependencies"] = _linked(row.record, "blocks")
        task = prd_json.task_of(path, TaskRecordRow(row.route, record), position)
        if isinstance(record.get("acceptance_criteria"), str):
            lines = (line.strip(" -*") for line in "\n".join(task.criteria).splitlines())
            task = replace(task, criteria=tuple(filter(None, lines)))
        tasks.append(task)
        for parent in _linked(row.record, "parent-child"):
            parents[task.id] = parent
    deleted = {str(r.get("id")) for r in text.data if isinstance(r, dict)} - {t.id for t in tasks}
    plan = Plan("beads", path, tuple(tasks), sequence=False, files=(path,))
    prefix = tasks[-1].id.rpartition("-")[0] or "bd"
    counted = [id for task in tasks if (id := task.id).removeprefix(f"{prefix}-").isdecimal()]
    taken = [*tasks, *(Task(id, "") for id in deleted)]
    return replace(
        table.reading(with_tool_links(plan, parents, deleted)),
        add=table.add,
        split=table.split,
        new_id=next_id(taken, counted or [f"{prefix}-0"]),
        tell_owner=lambda old, new: _tell_bd(path, old, new),
    )


@cache
def _is_shown(key: str) -> bool:
    return not _NOT_FOR_THE_AGENT.fullmatch(key)


def _linked(record: dict[str, Any], type: str) -> list[str]:
    links = (link for link in fields.listed(record.get("dependencies")) if isinstance(link, dict))
    return [
        fields.text_of(link.get("depends_on_id"))
        for link in links
        if link.get("type", "blocks") == type
    ]


def _links(id: str, needs: Sequence[str]) -> list[dict[str, str]]:
    return [{"issue_id": id, "depends_on_id": other, "type": "blocks"} for other in needs]


class _Issues(TaskTable):
    def _record(self, task: Task, priority: object, links: Sequence[object] = ()) -> dict[str, Any]:
        now = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
        record = {"id": task.id, "title": task.title, "description": task.description}
        record["acceptance_criteria"] = "\n".join(task.criteria)
        more = {"status": "open", "priority": priority, "issue_type": "task", "created_at": now}
        needs = [*_links(task.id, task.depends_on), *links]
        return record | more | {"updated_at": now, "dependencies": needs} | settings_of(task)

    def add(self, task: Task) -> Writes:
        ranks = (fields.priority_in(row.record) or 0 for row in self.rows)
        record = self._record(task, int(max(ranks, default=2)))
        return self.text.document.edited(self.text.append((), record))

    def split(self, index: int, parts: Sequence[Task]) -> Writes:
        whole = self.rows[index].record
        rank = int(fields.priority_in(whole) or 0)
        records = [self._record(part, rank) for part in parts[:-1]]
        records.append(self._record(parts[-1], rank, self._other_links(index)))
        return self.splice(index, [("", record) for record in records])

    def _other_links(self, index: int) -> list[object]:
        links = fields.listed(self.rows[index].record.get("dependencies"))
        return [one for one in links if isinstance(one, dict) and one.get("type") != "blocks"]

    def edit(self, index: int, name: str, value: Any) -> Writes:
        if name == "depends_on":
            links = [*_links(self.rows[index].record["id"], value), *self._other_links(index)]
            return self.set(index, "dependencies", links)
        if name == "criteria":
            return self.set(index, "acceptance_criteria", "\n".join(value))
        return super().edit(index, name, value)


def _tell_bd(path: Path, old: Task | None, new: Task | None) -> None:
    """Without a database, as in a fresh clone, the file is all there is."""
    program = shutil.which("bd")
    root = path.parent.parent
    if not program or not os.path.exists(root / ".git"):
        return
    has_database = any(name.endswith(_DATABASES) for name in os.listdir(path.parent))
    if has_database and new and new.settings() != (old.settings() if old else {}):
        raise BadInput(
            f"{path}: Beads has no field for a check or another of Ralph's settings, so its next "
            "export would lose it. Leave it out."
        )
    for arguments in _commands(old, new):
        said = bytearray()
        command = process.Command([program, *arguments], root, dict(os.environ))
        if process.run(command, on_stdout=said.extend, timeout=60).code:
            if not has_database:
                return
            why = one_line(said.decode(errors="replace"), 300)
            raise BadInput(f"{path}: `bd {arguments[0]}` failed, so the file is unchanged: {why}")


def _commands(old: Task | None, new: Task | None) -> Iterator[list[str]]:
    if not new:
        yield from [["delete", "--force", "--", old.id]] if old else []
        return
    before, after = (_options(task) if task else [] for task in (old, new))
    if not old:
        yield ["create", f"--id={new.id}", *after]
    elif old.status == new.status and before != after:
        yield ["update", *(option for option in after if option not in before), "--", new.id]
    elif old.status != new.status and new.status == "done":
        yield ["close", "--force", "--", new.id]
    elif old.status != new.status:
        yield ["update", f"--status={_WORDS[new.status]}", "--", new.id]
    had, has = set(old.depends_on if old else ()), set(new.depends_on)
    if not old or old.status == new.status:
        yield from (["dep", "add", "--", new.id, id] for id in sorted(has - had))
        yield from (["dep", "remove", "--", new.id, id] for id in sorted(had - has))


def _options(task: Task) -> list[str]:
    return [
        f"--title={task.title}",
        f"--description={task.description}",
        "--acceptance=" + "\n".join(task.criteria),
        f"--priority={int(task.priority or 0)}",
    ]
