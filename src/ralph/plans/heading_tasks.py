"""Plans whose tasks are headings: ralphex's `### Task 1:` and Relentless's `### US-001:`."""

import re
from dataclasses import replace

from ralph.core.tasks import Task, TaskStatus
from ralph.plans import markdown_tasks, vocabulary
from ralph.plans.checklist import Item, in_place_of, items_of
from ralph.plans.documents import ParsedPlan, PlanFiles, Writes
from ralph.plans.markdown import MarkdownLine, Page, after, prose

_NUMBER = r"\d+(?:\.\d+)*[a-z]?"
_STORY = rf"US-{_NUMBER}"
_HEADING = re.compile(
    rf"\W*(?:(?P<word>(?:Task|Iteration) )(?P<number>{_NUMBER})|(?P<story>{_STORY}))"
    r"\**(?: ?[:.]\**| [-–—]|$) ?(?P<title>.*)",
    re.IGNORECASE,
)
_STORIES = re.compile(rf"({_STORY})(?: (?:to|through|[-–]) ({_STORY}))?", re.IGNORECASE)


def _heading(line: MarkdownLine) -> re.Match[str] | None:
    return _HEADING.match(line.content) if line.level and not line.box else None


def read(source: PlanFiles, page: Page) -> ParsedPlan | None:
    items = items_of(page, _heading)
    headings = [heading for item in items if (heading := _heading(item.line))]
    found = [markdown_tasks.labels(item.body) for item in items]
    marked = any(_boxes(item) for item in items) or any("status" in said for said in found)
    if not items or (page.boxes and not marked):
        return None
    stories = bool(headings[-1]["story"])
    ids = [heading["number"] or heading["story"] for heading in headings]
    tasks = [
        _task(page, item, id, heading["title"], said)
        for item, id, heading, said in zip(items, ids, headings, found, strict=True)
    ]
    plan = markdown_tasks.plan_of(source, page, "relentless" if stories else "ralphex", tasks)
    if stories:
        plan = replace(
            plan,
            tasks=tuple(_story(task, said, ids) for task, said in zip(tasks, found, strict=True)),
            sequence=not any(said.keys() & {"dependencies", "dependson"} for said in found),
            memory_file=source.writable(plan.path.parent / "progress.txt"),
        )
    in_use = [said["status"].word.text for said in found if "status" in said]

    def mark(index: int, done: bool) -> Writes:
        item, status = items[index], _status_label(found[index])
        if status:
            return page.document.edited(
                [status.becomes(vocabulary.word_for(done, status.text, in_use))]
            )
        if boxes := _boxes(item):
            return page.document.edited(page.tick(boxes, done))
        return page.document.edited([page.mark_after(item.last, "- [x] Done")] if done else [])

    def section(task: Task, like: int, ranked_as: int | None) -> list[str]:
        name = f"{headings[like]['word'] or ''}{task.id}: {markdown_tasks.inline(task.title)}"
        lines, labelled = [f"{'#' * items[like].line.level} {name}"], []
        if not plan.sequence:
            labelled.append(f"**Dependencies:** {', '.join(task.depends_on) or 'None'}")
        if ranked_as is not None and "priority" in found[ranked_as]:
            labelled.append(f"**Priority:** {found[ranked_as]['priority'].text}")
        if in_use:
            labelled.append(f"**Status:** {vocabulary.word_for(False, in_use[-1], in_use)}")
        for block in (
            markdown_tasks.escaped(task.description),
            markdown_tasks.boxed(task.criteria or [task.title])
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
        id_shape=_STORY if stories else _NUMBER,
    )


def _boxes(item: Item) -> list[MarkdownLine]:
    return [line for line in item.body if line.box]


def _status_label(said: dict[str, markdown_tasks.Value]) -> markdown_tasks.Value | None:
    return said["status"].word if "status" in said else None


def status_of_boxes(lines: list[MarkdownLine]) -> TaskStatus:
    statuses = {line.box.status for line in lines if line.box}
    return "done" if statuses == {"done"} else "blocked" if "blocked" in statuses else "open"


def _task(
    page: Page, item: Item, id: str, title: str, said: dict[str, markdown_tasks.Value]
) -> Task:
    boxes, label = _boxes(item), _status_label(said)
    place = markdown_tasks.heading_context(page, item.line)
    status = (label and vocabulary.status_of(label.text)) or status_of_boxes(boxes)
    criteria = tuple(line.content for line in boxes)
    ticked = (line.box and line.box.status == "done" for line in boxes)
    left = [text for text, done in zip(criteria, ticked, strict=True) if not done]
    only_manual_steps = bool(left) and all(map(vocabulary.names_a_person, left))
    task = Task(
        id=id,
        title=title or item.line.content,
        description=prose([line for line in item.body if not line.box]),
        criteria=criteria,
        status="skipped" if place.optional and status != "done" else status,
        for_person=place.for_person or vocabulary.names_a_person(title) or only_manual_steps,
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
