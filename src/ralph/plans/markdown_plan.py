"""Decides from a Markdown file's structure which of its lines are the tasks."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ralph.core.tasks import Task
from ralph.plans import (
    checklist,
    heading_tasks,
    markdown_tasks,
    outline,
    plain_lists,
    speckit,
    status_tags,
    table_tasks,
    vocabulary,
)
from ralph.plans.documents import Document, NoTasks, ParsedPlan, PlanFiles, Writes
from ralph.plans.markdown import MarkdownLine, Page, after, bare
from ralph.plans.markdown_doubts import doubts_about
from ralph.plans.markdown_items import Item, items_of
from ralph.plans.outline import Outline

_TOOLS = {".kiro/specs": "kiro", "openspec/changes": "openspec"}
_HEADINGS = ("headings", "sections")


def read(source: PlanFiles, document: Document) -> ParsedPlan:
    page = Page(document).part(source.part)
    shape = Outline(page)
    if not shape.labels and (typed := outline.typed_headings(page)):
        page.add_headings(typed)
        shape = Outline(page)
    closing = outline.lines_called(page, outline.CRITERIA)
    legend = _legend(page)
    format, items = _choose(page, shape, legend | {line.start for line in closing})
    if not items:
        hint = "A plan is JSON, or Markdown with boxes such as `- [ ] Add a login page`."
        raise NoTasks(
            document.path, hint, lambda task: _first(page, task), bool(document.text.strip())
        )
    if format in _HEADINGS:
        parsed = heading_tasks.read(source, page, items, shape.labels | shape.unnumbered, format)
    elif format == "table":
        parsed = table_tasks.read(source, page, items)
    elif format == "spec-kit":
        parsed = speckit.read(source, page, items)
    else:
        parsed = checklist.read(source, page, items, _tool(document.path) or format)
    parts = [part for item in items for part in (item, item.details) if part]
    taken = {line.start for part in parts for line in (part.line, *part.body)}
    if format != "checklist":
        closing += [line for line in outline.lines_called(page, outline.FINAL_CHECKS) if line.box]
    closing = [line for line in closing if line.start not in taken]
    criteria = (line.content for line in closing if line.bullet or line.box)
    taken.update(legend, (line.start for line in closing))
    plan = replace(
        parsed.plan,
        criteria=tuple(dict.fromkeys(filter(None, criteria))),
        doubts=doubts_about(page, shape, items, taken, parsed.plan),
    )
    return replace(parsed, plan=plan)


def _legend(page: Page) -> set[int]:
    """The starts of the first boxes, if they only explain the marks: `[x] Done`, `[ ] To do`."""
    said = {}
    for line in page.boxes:
        name = " ".join(line.content.split()[:2])
        status = vocabulary.status_of(line.content) or vocabulary.status_of(
            name.removesuffix(" or")
        )
        if not line.box or line.box.status != status or line.under != page.boxes[0].under:
            break
        said[line.start] = status
    rest = page.boxes[len(said) :]
    apart = rest and rest[0].under != page.boxes[0].under
    return set(said) if apart and {"open", "done"} <= set(said.values()) else set()


def _tool(path: Path) -> str | None:
    """Kiro's and OpenSpec's plans are checklists, which only their folders tell apart."""
    return _TOOLS.get("/".join(path.parts[-4:-2]))


def _first(page: Page, task: Task) -> Writes:
    lines = checklist.lines_for(task, MarkdownLine(0, "- ", bullet="-"), 0)
    last = page.last_line()
    if not last.text.strip():
        return page.document.edited([(0, 0, "\n".join(lines) + "\n")])
    headed = [line for line in page.lines if line.level and line is not page.title]
    if headed and not outline.LISTS_WORK.search(bare(headed[-1].content)):
        lines = [*markdown_tasks.fresh_heading(page, last)[1:], "", *lines]
    return page.document.edited([after(last, ["", *lines])])


def _choose(page: Page, shape: Outline, closing: set[int]) -> tuple[str, list[Item]]:
    """The format and its tasks. Marking a task never changes the choice."""
    starts = shape.task_headings()
    named = items_of(page, lambda line: line.start in starts) if starts else []
    if rows := table_tasks.rows_for_headings(page, shape):
        return "table", rows
    if named and _are_the_tasks(page, shape, named, closing):
        if shape.unnumbered:
            named = items_of(page, lambda x: x.start in starts or x.start in shape.unnumbered)
        return "headings", named
    if speckit.recognises(page, closing):
        return "spec-kit", speckit.items(page)
    boxes = items_of(page, lambda line: line.box and line.start not in closing)
    sections = _sections(page, shape)
    rows = [] if boxes else table_tasks.rows_of_tasks(page)
    if len(rows) > 1 and (not sections or _covers(rows, sections)):
        return "table", rows
    bullets = plain_lists.bullets(page, closing, alone=not (boxes or sections))
    bullets = bullets or ([] if sections else plain_lists.bare_lines(page))
    if bullets and all(_is_in(bullets, boxes)) and not any(item.line.box for item in bullets):
        typed = any(not (item.line.bullet or item.boxes) for item in bullets)
        if not boxes or typed or all(checklist.task_lead(item.line.content) for item in bullets):
            if not sections or _covers(bullets, sections):
                return "bullets", bullets
    # A plan of numbered prose gains a box as each task is done, and has to read the same after.
    if all(item.line.bullet[:1].isdigit() for item in boxes if item.line.indent < 2):
        steps = plain_lists.numbered_tasks(page)
        listed = items_of(page, lambda x: x.start not in closing and (x.box or x.start in steps))
        if len(listed) > len(boxes) and (boxes or not sections or _covers(listed, sections)):
            return "numbered", listed
        boxes = listed if boxes else boxes
    if sections and (not boxes or _outweigh(shape, sections, boxes)):
        return "sections", sections
    return ("checklist", boxes) if boxes else _last_resort(page, shape)


def _last_resort(page: Page, shape: Outline) -> tuple[str, list[Item]]:
    if headings := plain_lists.bare_headings(page):
        return "bullets", headings
    labelled = items_of(page, lambda line: line.start in shape.labels)
    # One heading is no series, but a status shows that it is a task.
    if len(labelled) == 1 and _has_status(labelled[0]):
        return "sections", labelled
    if not page.boxes and (rows := table_tasks.rows_of_tasks(page)):
        return "table", rows
    return "checklist", items_of(page, lambda line: line.box)


def _is_in(holders: Sequence[Item], items: Sequence[Item]) -> list[bool]:
    """For each item, whether it lies in one of the holders."""
    inside = {line.start for holder in holders for line in holder.body}
    return [item.line.start in inside for item in items]


def _has_status(item: Item) -> bool:
    return bool(status_tags.tag_of(item.line)) or "status" in markdown_tasks.labels(item.body)


def _are_the_tasks(page: Page, shape: Outline, named: list[Item], closing: set[int]) -> bool:
    """Whether headings with ids are the tasks, and not the details or groups of a checklist."""
    called_tasks = any(shape.labels[item.line.start].kind == "task" for item in named)
    if called_tasks and any(item.boxes or _has_status(item) for item in named):
        return True
    if not (called_tasks or any(item.boxes or _has_status(item) for item in named)):
        around = {above.start for item in named for above in item.line.under}
        phases = [line for line in shape.groups() if line.start not in around]
        marked = any(x.start in shape.stated or status_tags.tag_of(x) for x in phases)
        if phases[1:] and (marked or len(phases) > len(named)):
            return False
    boxes = items_of(page, lambda line: line.box and line.start not in closing)
    inside = [box for box, held in zip(boxes, _is_in(named, boxes), strict=True) if held]
    if outline.are_labelled([outline.label_of(box.line) for box in inside]):
        return False
    groups = {line.start for line in shape.groups()}
    # What holds phases is larger than a task.
    if not called_tasks and all(any(x.start in groups for x in item.body) for item in named):
        return False
    checks = {line.start for line in outline.lines_called(page, outline.FINAL_CHECKS)}
    checks.update(box.line.start for box in inside)
    outside = [box for box in boxes if box.line.start not in checks]
    names = {name for item in named for name in checklist.names_of(item.line)}
    if not inside and any(names.intersection(checklist.names_of(box.line)) for box in outside):
        return False
    return len(outside) <= len(inside) or (called_tasks and len(named) > 1)


def _sections(page: Page, shape: Outline) -> list[Item]:
    """Phases and numbered headings: the innermost, unless the phases have status lines."""
    groups = {line.start for line in shape.groups()}
    lines = [*shape.groups(), *shape.numbered()]
    starts = {line.start for line in lines}
    if not starts:
        return []
    stated = shape.stated
    apart = [line for line in lines if groups.isdisjoint(up.start for up in (line, *line.under))]
    if apart and groups.isdisjoint(stated) and all(line.start in stated for line in apart):
        starts = {line.start for line in apart}  # the phases only put these in order
    if len(stated & groups) * 2 <= len(groups) or stated & starts - groups:
        starts -= {above.start for line in lines for above in line.under}
    sections = items_of(page, lambda line: line.start in starts)
    labels = (shape.labels[start] for start in starts - groups)
    if titles := {label.id: label.title for label in labels}:
        sections = [
            one
            for one in sections
            if not (one.line.start in groups and outline.points_at(one.body, titles))
        ]
    # Headings with nothing under them are what is left of a checklist.
    return sections if any(one.body or _has_status(one) for one in sections) else []


def _covers(items: Sequence[Item], sections: Sequence[Item]) -> bool:
    """Whether each section lists some of these items, and has no status line of its own."""
    holders = {above.start for item in items for above in item.line.under}
    owned = {line.start for item in items for line in item.body}
    rest = [line for section in sections for line in section.body if line.start not in owned]
    return "status" not in markdown_tasks.labels(rest) and all(
        section.line.start in holders or not section.body for section in sections
    )


def _mostly_unboxed(shape: Outline, sections: list[Item]) -> bool:
    """Whether most phases would be left out if the boxes were the tasks.

    A status in brackets doesn't count, because marking a phase adds one.
    """
    if len({shape.labels[line.start].family for line in shape.groups()}) != 1:
        return False
    holders = {above.start for box in shape.page.boxes for above in box.under}
    if all(line.start in holders for line in shape.groups()):
        return False
    unboxed = [one.line for one in sections if one.body and not one.boxes]
    unmarked = [
        line
        for line in unboxed
        if line.start not in shape.stated
        and (line.content.endswith("]") or not status_tags.tag_of(line))
        and not markdown_tasks.heading_context(shape.page, line).finished
    ]
    return len(unmarked) * 2 > len(sections)


def _outweigh(shape: Outline, sections: list[Item], boxes: list[Item]) -> bool:
    """Whether the sections are the tasks although the file has boxes."""
    held = _is_in(sections, boxes)
    if outline.are_labelled([outline.label_of(box.line) for box in boxes]):
        return False
    if not any(held):
        return all(section.body for section in sections) and all(
            any(outline.FINAL_CHECKS.fullmatch(bare(above.content)) for above in box.line.under)
            for box in boxes
        )
    if sum(held) * 2 > len(held) and _mostly_unboxed(shape, sections):
        return True
    if all(box.line.under and markdown_tasks.lists_work(box.line.under[-1].text) for box in boxes):
        return False
    # A numbered section that explains itself is one task. A bare list of boxes is a group.
    owned = {line.start for box in boxes for line in (box.line, *box.body)}
    explained = [
        section
        for section in sections
        if shape.labels[section.line.start].kind == "number"
        and section.boxes
        and sum(bool(line.text.strip()) and line.start not in owned for line in section.body) > 1
    ]
    return len(explained) * 2 > len(sections) and sum(held) * 2 > len(held)
