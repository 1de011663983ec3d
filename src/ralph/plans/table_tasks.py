"""Plans whose tasks are the rows of Markdown tables that have a status column."""

import re
from dataclasses import dataclass, replace
from typing import Any

from ralph.core.tasks import Task, TaskStatus
from ralph.errors import BadInput
from ralph.plans import markdown_tasks, outline, vocabulary
from ralph.plans.documents import ParsedPlan, PlanFiles, Writes
from ralph.plans.markdown import MarkdownLine, Page, after, prose
from ralph.plans.markdown_items import Item, ItemEditor, in_place_of
from ralph.plans.markdown_tasks import Value
from ralph.plans.status_tags import tag_of
from ralph.plans.vocabulary import folded

_RULER = re.compile(r"\s*\|(?:\s*:?-+:?\s*\|)+\s*")
_CELL = re.compile(r"\| ?\s*?((?:\\.|[^|\s])(?:\s*(?:\\.|[^|\s]))*|)\s*(?=\|)")
_BOX = re.compile(r"\[([ xX]?)\]")
_ID = re.compile(r"[\w.-]*\d[A-Za-z]?")
_COLUMNS = {  # for each field, the names of its column, the likeliest first
    "status": ["status", "state", "done", *outline.STATUS_NAMES.split("|")],
    "id": ["id", "taskid", "no", "nr", ""],
    "title": [*sorted(outline.TASK_WORDS), "title", "feature", "item", "step", "issue", "work"],
    "group": sorted(outline.GROUP_WORDS - {"priority", "level", "section"}),
    "description": ["description", "details", "notes"],
    "depends_on": ["dependson", "dependencies", "depends", "deps", "blockedby"],
    "priority": ["priority"],
}


@dataclass(slots=True)
class Row(Item):
    cells: tuple[Value, ...] = ()
    names: tuple[str, ...] = ()  # of its table's columns
    columns: dict[str, int] | None = None  # by field

    def cell(self, field: str) -> Value | None:
        at = (self.columns or {}).get(field)
        return None if at is None else self.cells[at]

    def status(self) -> TaskStatus | None:
        cell = self.cell("status")
        return _status(cell) if cell else None

    def text(self, field: str) -> str:
        cell = self.cell(field)
        return vocabulary.clean_line(cell.text.replace("\\|", "|")) if cell else ""


def _cells(line: MarkdownLine) -> tuple[Value, ...]:
    return tuple(Value(one[1], line.start + one.start(1)) for one in _CELL.finditer(line.text))


def _status(cell: Value) -> TaskStatus | None:
    if box := _BOX.fullmatch(cell.text):
        return "done" if box[1].strip() else "open"
    return vocabulary.status_of(cell.word.text) if cell.text.strip("-–—") else "open"


def rows_of_tasks(page: Page) -> list[Item]:
    """The rows of each table whose header names a task and its status."""
    found: list[Item] = []
    lines = page.lines
    for at, ruler in enumerate(lines):
        if not (at and ruler.kind == "text" and "|" in ruler.text and _RULER.fullmatch(ruler.text)):
            continue
        names = tuple(cell.text for cell in _cells(lines[at - 1]))
        known = [folded(name) for name in names]
        columns = {
            field: known.index(name)
            for field, wanted in _COLUMNS.items()
            for name in reversed(wanted)
            if name in known
        }
        if (group := columns.pop("group", None)) is not None and "title" not in columns:
            columns["title"] = known.index("name") if "name" in known else group
            if "name" in known:
                columns.setdefault("id", group)
        if "title" not in columns and {"id", "description"} <= columns.keys():
            columns["title"] = columns.pop("description")
        rows, end = [], at + 1
        while end < len(lines) and lines[end].text.lstrip().startswith("|"):
            if len(cells := _cells(lines[end])) == len(names):
                rows.append(Row(lines[end], [], None, cells, names, columns))
            end += 1
        if {"status", "title"} <= columns.keys():
            rows = [row for row in rows if row.text("title")]
            if sum(bool(row.status()) for row in rows) * 2 > len(rows):
                found += rows
    return found


def rows_for_headings(page: Page, shape: outline.Outline) -> list[Item]:
    """The rows of tables that keep the status of headings, if those have none of their own."""
    rows = [row for row in rows_of_tasks(page) if isinstance(row, Row)] if shape.labels else []
    if len(rows) < 2:
        return []
    places = [at for at in page.headings if page.lines[at].start in shape.labels]
    holders = {above.start for row in rows for above in row.line.under}
    named: dict[str, int] = {}
    for at in reversed(places):
        if page.lines[at].start not in holders:
            label = shape.labels[page.lines[at].start]
            names = [label.title, label.word + label.id, label.word + label.id + label.title]
            names += [label.id] * (label.kind != "number" or "." in label.id)
            named.update(dict.fromkeys(filter(None, map(folded, names)), at))
    for row in rows:
        title, own = row.text("title"), outline.label_in(row.text("title"))
        names = [title, own.word + own.id if own else "", row.text("id")]
        if found := [named[name] for name in map(folded, names) if name in named]:
            row.details = Item(page.lines[found[0]], page.body(found[0]))
    sections = {row.details.line.start: row.details for row in rows if row.details}
    families = {shape.labels[start].family for start in sections}
    series = sum(label.family in families for label in shape.labels.values())
    marked = any(
        one.boxes
        or any(x.start in shape.stated or tag_of(x) for x in (one.line, *one.body) if x.level)
        for one in sections.values()
    )
    return [*rows] if len(sections) > 1 and len(sections) * 2 > series and not marked else []


def _needs_a_group(row: Row) -> bool:
    """Whether it waits for something like `Phase 2`, which only the order of the rows can keep."""
    label = outline.label_in(row.text("depends_on").partition(",")[0])
    return bool(label and label.kind == "group")


def _task(page: Page, row: Row) -> Task:
    id, title, shown = row.text("id").strip("*`#"), row.text("title"), row.columns or {}
    if not id and row.text("description") and re.fullmatch(r"[*`]*[A-Z-]*\d[\w.-]*[*`]*", title):
        id, title = title.strip("*`"), row.text("description")
    more = [
        f"{name}: {cell.text}"
        for at, (name, cell) in enumerate(zip(row.names, row.cells, strict=True))
        if cell.text and at not in shown.values()
    ]
    more += ["", prose(row.details.body)] if row.details else []
    status = row.status() or "open"
    place = markdown_tasks.heading_context(page, row.line)
    return Task(
        id=id,
        title=title,
        description=vocabulary.clean("\n".join([row.text("description"), *more])),
        status="skipped" if place.optional and status != "done" else status,
        depends_on=() if _needs_a_group(row) else tuple(_ID.findall(row.text("depends_on"))),
        priority=vocabulary.priority_of(row.text("priority").strip("*`")),
        for_person=place.for_person or vocabulary.names_a_person(title),
    )


def _written(value: Any) -> str:
    text = ", ".join(value) if isinstance(value, tuple | list) else str(value or "")
    return markdown_tasks.inline(text).replace("|", "\\|")


def _no_column(page: Page, field: str) -> BadInput:
    return BadInput(
        f"{page.document.path}: this table has no column for a task's {field.replace('_', ' ')}. "
        "Leave that out, or write the plan as a checklist."
    )


class _RowEditor(ItemEditor):
    def edit(self, index: int, name: str, value: Any) -> Writes:
        row = self.items[index]
        assert isinstance(row, Row)
        named_by_id = name == "title" and row.text("title") != self.tasks[index].title
        if not (cell := row.cell("description" if named_by_id else name)):
            raise _no_column(self.page, name)
        return self.page.document.edited([cell.becomes(_written(value))])


def read(source: PlanFiles, page: Page, items: list[Item]) -> ParsedPlan:
    rows = [row for row in items if isinstance(row, Row)]
    tasks = [_task(page, row) for row in rows]
    statuses = [cell for row in rows if (cell := row.cell("status"))]

    def word(cell: Value, status: TaskStatus) -> str:
        if _BOX.fullmatch(cell.text) and status != "skipped":
            return "[x]" if status == "done" else "[ ]"
        for other in statuses if status == "done" else ():  # as in "✅ Done", but with no remark
            if _status(other) == status and re.fullmatch(r"\W*[^\W\d]*\W*", other.text):
                return other.text
        return vocabulary.word_for(status, cell.word.text, [one.word.text for one in statuses])

    def mark(index: int, status: TaskStatus) -> Writes:
        return page.document.edited([statuses[index].becomes(word(statuses[index], status))])

    def line_for(task: Task, like: int) -> str:
        row, columns = rows[like], rows[like].columns or {}
        task = replace(task, description="; ".join([task.description, *task.criteria]).strip("; "))
        for field in ("description", "depends_on", "check"):
            if getattr(task, field) and field not in columns:
                raise _no_column(page, field)
        cells = [""] * len(row.cells)
        for field, at in columns.items():
            cells[at] = _written(getattr(task, field))
        cells[columns["status"]] = word(statuses[like], "open")
        if "priority" in columns:
            cells[columns["priority"]] = row.cells[columns["priority"]].text
        return f"{row.line.margin}| {' | '.join(cells)} |"

    plan = markdown_tasks.plan_of(source, page, "table", tasks)
    in_order = any(map(_needs_a_group, rows)) or not any(task.depends_on for task in tasks)
    return ParsedPlan(
        replace(plan, sequence=in_order),
        mark,
        add=lambda task: page.document.edited([after(rows[-1].line, [line_for(task, -1)])]),
        split=lambda at, parts: in_place_of(page, rows[at], [[line_for(p, at)] for p in parts]),
        editor=_RowEditor(page, items, tasks),
    )
