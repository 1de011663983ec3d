"""ralphy's tasks.yaml, and other YAML with the fields of a JSON plan."""

import re
from dataclasses import replace
from typing import Any

from ralph.plans import prd_json
from ralph.plans.documents import ParsedPlan, PlanFiles, Writes
from ralph.plans.json_rows import TaskTable, rows_of
from ralph.plans.yaml_text import YamlText

_NAMED = re.compile(r"([A-Z]{1,10}-\d{1,6}): (.+)")


class _Tasks(TaskTable):
    def edit(self, index: int, name: str, value: Any) -> Writes:
        """ralphy has no field for an id, so people start the title with one."""
        record = self.rows[index].record
        named = name == "title" and "id" not in record and _NAMED.match(str(record.get("title")))
        return super().edit(index, name, f"{named[1]}: {value}" if named else value)


def read(source: PlanFiles, text: YamlText) -> ParsedPlan:
    rows = rows_of(text, (source.part,) if source.part else None, {"title": "", "completed": False})
    plan = prd_json.read(source, text, rows).plan
    # Neighbours in one parallel_group are ready together. Group 0 is no group.
    tasks, batch, last = [], 0, None
    for place, (task, row) in enumerate(zip(plan.tasks, rows, strict=True)):
        group = row.record.get("parallel_group")
        batch, last = batch if group == last else place, group
        if not task.id and (named := _NAMED.fullmatch(task.title)):
            task = replace(task, id=named[1], title=named[2])
        tasks.append(replace(task, batch=batch) if group else task)
    like_ralphy = any(row.record.keys() & {"completed", "parallel_group"} for row in rows)
    plan = replace(plan, format="ralphy" if like_ralphy else "yaml", tasks=tuple(tasks))
    return _Tasks(text, rows, "completed").reading(plan)
