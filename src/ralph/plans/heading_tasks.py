"""Plans whose tasks are headings, such as `### Task 1:`, `### US-001:` or `## Phase 1:`."""

import re
from collections.abc import Mapping
from dataclasses import replace

from ralph.core.tasks import Task, TaskStatus
from ralph.plans import markdown_tasks, status_tags, vocabulary
from ralph.plans.documents import ParsedPlan, PlanFiles, Writes
from ralph.plans.markdown import MarkdownLine, Page, after
from ralph.plans.markdown_items import Item, ItemEditor, in_place_of, text_and_criteria
from ralph.plans.outline import NUMBER, Label

_STORY = rf"US-{NUMBER}"
_STORIES = re.compile(rf"({_STORY})(?: (?:to|through|[-–]) ({_STORY}))?", re.IGNORECASE)
_TOOLS = {"us": "relentless", "task": "ralphex", "iteration": "ralphex"}


def read(
    source: PlanFiles, page: Page, items: list[Item], labels: Mapping[int, Label], format: str
) -> ParsedPlan:
    headings = [labels[item.line.start] for item in items]
    found = [markdown_tasks.labels(item.body) for item in items]
    model = next(heading for heading in reversed(headings) if heading.id)
    format = _TOOLS.get(model.family, format)
    stories = format == "relentless"
    ids = [heading.id for heading in headings]
    tasks = [
        _task(page, item, heading, said)
        for item, heading, said in zip(items, headings, found, strict=True)
    ]
    plan = markdown_tasks.plan_of(source, page, format, tasks)
    if stories:
        plan = replace(
            plan,
            tasks=tuple(_story(task, said, ids) for task, said in zip(tasks, found, strict=True)),
            sequence=not any(said.keys() & {"dependencies", "dependson"} for said in found),
            memory_file=source.writable(plan.path.parent / "progress.txt"),
        )
    in_use = [said["status"].word.text for said in found if "status" in said]

    def mark(index: int, status: TaskStatus) -> Writes:
        item, label = items[index], _status_label(found[index])
        tag = status_tags.tag_of(item.line)
        edits = []
        if label:
            edits = [label.becomes(vocabulary.word_for(status, label.text, in_use))]
        elif item.boxes and status != "skipped" and (not tag or tag.status == "skipped"):
            ticks = page.tick(item.boxes, status == "done") if status == "done" or not tag else []
            return page.document.edited(ticks + status_tags.without_tag(item.line))
        if tag or not label:
            words = status_tags.words_in_use([other.line for other in items])
            edits += status_tags.with_tag(item.line, status, words)
        return page.document.edited(edits)

    def section(task: Task, like: int, ranked_as: int | None) -> list[str]:
        heading = headings[like] if headings[like].id else model
        stop = "." if heading.kind == "number" else ":"
        name = f"{heading.word}{task.id}{stop} {markdown_tasks.inline(task.title)}"
        level, labelled = items[like].line.level, []
        lines = [f"{'#' * level} {name}" if level <= 6 else name]
        if not plan.sequence:
            labelled.append(f"**Dependencies:** {', '.join(task.depends_on) or 'None'}")
        if ranked_as is not None and "priority" in found[ranked_as]:
            labelled.append(f"**Priority:** {found[ranked_as]['priority'].text}")
        if in_use:
            labelled.append(f"**Status:** {vocabulary.word_for('open', in_use[-1], in_use)}")
        steps = markdown_tasks.boxed(task.criteria or [task.title] * bool(items[like].boxes))
        for block in (
            markdown_tasks.escaped(task.description),
            [markdown_tasks.CRITERIA_LABEL] * bool(steps and format == "sections")
            + steps
            + markdown_tasks.setting_lines(task),
            list(map(vocabulary.clean_line, labelled)),
        ):
            lines += ["", *block] if block else []
        return lines

    def add(task: Task) -> Writes:
        last, anchor, lines, worst = items[-1].line, items[-1].last, [], None
        if not markdown_tasks.heading_context(page, last).takes_new_tasks:
            anchor, lines = page.last_line(), markdown_tasks.fresh_heading(page, last)
        if all(other.priority is not None for other in plan.tasks):
            worst = max(range(len(items)), key=lambda index: plan.tasks[index].priority or 0)
        return page.document.edited([after(anchor, [*lines, "", *section(task, -1, worst)])])

    return ParsedPlan(
        plan,
        mark,
        add,
        split=lambda at, parts: in_place_of(page, items[at], [section(p, at, at) for p in parts]),
        editor=ItemEditor(page, items, plan.tasks),
        new_id=_next_in_group(model.id, ids),
        id_shape=_STORY if stories else rf"\D*{NUMBER}",
    )


def _next_in_group(last: str, ids: list[str]) -> str | None:
    """The id that follows one such as M2-T3. Other ids follow the usual rule."""
    found = re.fullmatch(r"(\D+\d+[-_]\D+)(\d+)", last)
    id = f"{found[1]}{int(found[2]) + 1:0{len(found[2])}}" if found else None
    return None if id in ids else id


def _status_label(said: dict[str, markdown_tasks.Value]) -> markdown_tasks.Value | None:
    return said["status"].word if "status" in said else None


def status_of_boxes(lines: list[MarkdownLine]) -> TaskStatus:
    statuses = {line.box.status for line in lines if line.box and not line.box.optional}
    return "done" if statuses == {"done"} else "blocked" if "blocked" in statuses else "open"


def _task(page: Page, item: Item, heading: Label, said: dict[str, markdown_tasks.Value]) -> Task:
    boxes, label, tag = item.boxes, _status_label(said), status_tags.tag_of(item.line)
    place = markdown_tasks.heading_context(page, item.line)
    status = (label and vocabulary.status_of(label.text)) or (tag.status if tag else None)
    status = status or ("done" if place.finished and not boxes else status_of_boxes(boxes))
    text, criteria = text_and_criteria(item)
    unticked = any(line.box and line.box.status != "done" for line in boxes)
    only_manual_steps = (
        unticked and bool(criteria) and all(map(vocabulary.names_a_person, criteria))
    )
    optional = place.optional or (
        heading.title.lower().rstrip("*").endswith("(optional)") and heading.kind == "group"
    )
    task = Task(
        id=heading.id,
        title=heading.title or status_tags.untagged(item.line.content),
        description=text,
        criteria=criteria,
        status="skipped" if optional and status != "done" else status,
        for_person=place.for_person
        or vocabulary.names_a_person(heading.title)
        or only_manual_steps,
    )
    return markdown_tasks.with_labels(task, said)


def _story(task: Task, said: dict[str, markdown_tasks.Value], ids: list[str]) -> Task:
    needs = said.get("dependencies") or said.get("dependson")
    depends_on = []
    if needs and not re.match(r"\W*(?:none|n/a)\b", needs.text, re.IGNORECASE):
        for first, last in _STORIES.findall(needs.text):
            is_range = last and {first, last} <= set(ids)
            between = ids[ids.index(first) : ids.index(last)] if is_range else []
            depends_on += [first, *between, last]
    priority = vocabulary.priority_of(said["priority"].text) if "priority" in said else None
    return replace(task, priority=priority, depends_on=tuple(filter(None, depends_on)))
