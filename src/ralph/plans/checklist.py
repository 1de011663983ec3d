"""Reads Markdown lists. A task is a top-level box or bullet, and its nested boxes are its steps."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from ralph.core.tasks import Task, TaskStatus
from ralph.core.text import head
from ralph.plans import markdown_tasks, outline, status_tags
from ralph.plans.documents import ParsedPlan, PlanFiles, Writes
from ralph.plans.ids import with_parents
from ralph.plans.markdown import MarkdownLine, Page, after, prose
from ralph.plans.markdown_items import Item, ItemEditor, in_place_of, text_and_criteria
from ralph.plans.vocabulary import folded, names_a_person

_LEAD = re.compile(r"[*_]*([^\W\d_]{2,12})[*_]*[:：][*_]* ")
_DETAILS_BYTES = 4000
_UNDER = "Listed under: "
_AFTER_ITS_PARTS = "Its sub-tasks came first, as tasks of their own. Add only what they left out."


def task_lead(text: str) -> str:
    """The `**Task:** ` that a bullet starts with, if it has one."""
    found = _LEAD.match(text)
    return found[0] if found and folded(found[1]) in outline.TASK_WORDS else ""


def text_of(line: MarkdownLine) -> str:
    """The line without its status. Beside a box, only `[SKIPPED]` and the like are one."""
    tag = status_tags.tag_of(line)
    if tag and line.box and not line.bullet[:1].isdigit():
        return status_tags.untagged(line.content, only="skipped")
    return status_tags.untagged_content(line)


def read(source: PlanFiles, page: Page, items: list[Item], format: str) -> ParsedPlan:
    texts = [text_of(item.line) for item in items]
    if format == "bullets":
        texts = [text.removeprefix(task_lead(text)).removesuffix(".") for text in texts]
    labels = [outline.label_in(text) for text in texts]
    if labelled := outline.are_labelled(labels):
        labels = [one if one and one.kind != "group" and one.title else None for one in labels]
    else:
        labels = [None] * len(items)
    names = [
        (label.id, label.title) if label else ("", text)
        for text, label in zip(texts, labels, strict=True)
    ]
    find_details(page, items, names)
    ranks = _ranks([markdown_tasks.heading_context(page, item.line).rank for item in items])
    around = section_texts(page, items)
    tasks = [
        task_of(page, item, id, title, around, rank)
        for item, (id, title), rank in zip(items, names, ranks, strict=True)
    ]
    model = next(filter(None, reversed(labels)), None)
    parents = _parents(tasks)
    tasks = _with_family(tasks, parents) if parents else tasks

    def titled(task: Task) -> Task:
        lead = task_lead(items[-1].line.content) if format == "bullets" else ""
        if model and task.id:
            stop = (
                ""
                if model.kind == "number" and ("." in task.id or model.word)
                else ":"
                if model.kind != "number"
                else "."
            )
            lead += f"{model.word}{task.id}{stop} "
        return replace(task, title=lead + task.title)

    last_in_rank = ranks[-1] == max(ranks, key=lambda rank: rank or 0)
    boxed = format != "bullets"
    parsed = parsed_list(
        source,
        page,
        format,
        items,
        tasks,
        add=lambda task: append(page, items[-1], titled(task), last_in_rank, boxed),
        split=lambda index, parts: split(page, items[index], [*map(titled, parts)], boxed),
        id_shape=rf"\D*{outline.NUMBER}",
        new_id=_after(model.id, names) if labelled and model and not parents else None,
    )
    return replace(parsed, plan=with_parents(parsed.plan, parents)) if parents else parsed


def _parents(tasks: Sequence[Task]) -> dict[str, str]:
    """Kiro often writes 2.1 below 2 without indenting it. A lone 2.5 was only put in between."""
    ids = {task.id for task in tasks}
    parents = {task.id: task.id.rpartition(".")[0] for task in tasks if "." in task.id}
    return {id: up for id, up in parents.items() if up in ids and f"{up}.1" in ids}


def _with_family(tasks: Sequence[Task], parents: Mapping[str, str]) -> list[Task]:
    """Tell the agent what a sub-task is part of, and which sub-tasks a parent has had."""
    by_id = {task.id: task for task in tasks}
    about: dict[str, list[str]] = defaultdict(list)
    for child, id in parents.items():
        own = by_id[id].description.partition(_UNDER)[0]
        about[child].insert(0, f"{_UNDER}{id} {by_id[id].title}\n\n{own}".strip())
        about[id] += [_AFTER_ITS_PARTS] * (_AFTER_ITS_PARTS not in about[id])
    return [
        replace(task, description="\n\n".join([task.description, *about[task.id]]).strip())
        for task in tasks
    ]


def parsed_list(
    source: PlanFiles,
    page: Page,
    format: str,
    items: list[Item],
    tasks: Sequence[Task],
    **more: Any,
) -> ParsedPlan:
    def mark(index: int, status: TaskStatus) -> Writes:
        line = items[index].line
        tag = status_tags.tag_of(line)
        if status == "skipped" and line.box:
            return page.document.edited([status_tags.new_tag(line, "SKIPPED")])
        if line.box or (format in ("numbered", "spec-kit") and not tag and status != "skipped"):
            unskip = status_tags.without_tag(line) if tag and tag.status == "skipped" else []
            return page.document.edited(page.tick([line], status == "done") + unskip)
        in_use = status_tags.words_in_use([item.line for item in items])
        return page.document.edited(status_tags.with_tag(line, status, in_use))

    plan = markdown_tasks.plan_of(source, page, format, tasks)
    return ParsedPlan(plan, mark, editor=ItemEditor(page, items, tasks), **more)


def _after(last: str, names: Sequence[tuple[str, str]]) -> str | None:
    """The id that follows one such as 2.3. Other ids follow the usual rule."""
    group, _, number = last.rpartition(".")
    id = f"{group}.{int(number) + 1}" if group and number.isdecimal() else None
    return None if any(id == taken for taken, _ in names) else id


def find_details(page: Page, items: list[Item], names: Sequence[tuple[str, str]]) -> None:
    """Give each task the section elsewhere in the file that has its id or its title."""
    holders = {above.start for item in items for above in (item.line, *item.line.under)}
    sections: dict[str, int] = {}
    for at in page.headings:
        if (line := page.lines[at]).start not in holders:
            for name in names_of(line):
                sections.setdefault(name, at)
    for item, (id, title) in zip(items, names, strict=True) if sections else ():
        found = sections.get(folded(title), sections.get(id))
        if found is not None:
            item.details = Item(page.lines[found], page.body(found))


def names_of(line: MarkdownLine) -> list[str]:
    """What another line may know this one by: its title, and an id that is more than a number."""
    if not (label := outline.label_of(line)):
        return [name] if (name := folded(status_tags.untagged(line.content))) else []
    sure = label.kind == "task" or not label.id[0].isdigit()
    return list(filter(None, (folded(label.title), label.id if sure else "")))


def section_texts(page: Page, items: Sequence[Item]) -> dict[int, str]:
    """By the start of each heading that lists tasks: its name, and its text that isn't a task's."""
    owned = {line.start for item in items for line in (item.line, *item.body)}
    texts: dict[int, list[MarkdownLine]] = {}
    names = {}
    for item in items:
        if item.line.under and (heading := item.line.under[-1]) is not page.title:
            if heading.start not in texts:
                texts[heading.start], names[heading.start] = [], heading.content
    for line in page.lines if texts else ():
        if line.under and not line.level and line.start not in owned and line.text != "---":
            texts.get(line.under[-1].start, []).append(line)
    return {
        start: f"{_UNDER}{names[start]}\n\n{head(_compact(lines), _DETAILS_BYTES)}".strip()
        for start, lines in texts.items()
    }


def _compact(lines: Sequence[MarkdownLine]) -> str:
    return re.sub(r"\n{3,}", "\n\n", prose(lines))


def _ranks(stated: Sequence[float | None]) -> list[float | None]:
    """A task under an unranked heading waits for those above it, as it would in file order."""
    known = [rank for rank in stated if rank is not None]
    if not known:
        return list(stated)
    worst = min(known)
    ranks: list[float | None] = []
    for rank in stated:
        worst = worst if rank is None else max(worst, rank)
        ranks.append(worst if rank is None else rank)
    return ranks


def task_of(
    page: Page, item: Item, id: str, title: str, around: dict[int, str], rank: float | None = None
) -> Task:
    line, place = item.line, markdown_tasks.heading_context(page, item.line)
    tag = status_tags.tag_of(line)
    status: TaskStatus
    if line.box:
        skipped = line.box.optional or (tag and tag.status == "skipped")
        status = "skipped" if skipped and line.box.status != "done" else line.box.status
    else:
        status = tag.status if tag else "done" if place.finished else "open"
    text, criteria = text_and_criteria(item)
    about = [text, prose(item.details.body) if item.details else ""]
    about.append(around.get(line.under[-1].start, "") if line.under else "")
    task = Task(
        id=id,
        title=title or id or "(untitled)",
        description="\n\n".join(filter(None, about)),
        criteria=criteria,
        status="skipped" if place.optional and status != "done" else status,
        priority=rank,
        for_person=place.for_person or names_a_person(title),
    )
    return markdown_tasks.with_labels(task, markdown_tasks.labels(item.body))


def append(
    page: Page, last: Item, task: Task, last_in_rank: bool = True, boxed: bool = True
) -> Writes:
    """Add the task after the last, or under a new heading if that section would change it."""
    model, anchor, lines = last.line, last.last, []
    if last.details and last.details.last.start > anchor.start:
        anchor, lines = page.last_line(), markdown_tasks.fresh_heading(page, last.details.last)
    elif not (last_in_rank and markdown_tasks.heading_context(page, model).takes_new_tasks):
        anchor, lines = page.last_line(), markdown_tasks.fresh_heading(page, model)
    lines += [""] * bool(lines or model.level) + lines_for(task, model, 1, boxed)
    return page.document.edited([after(anchor, lines)])


def split(page: Page, item: Item, parts: Sequence[Task], boxed: bool = True) -> Writes:
    return in_place_of(page, item, [lines_for(part, item.line, 0, boxed) for part in parts])


def lines_for(task: Task, model: MarkdownLine, step: int, boxed: bool = True) -> list[str]:
    body = markdown_tasks.escaped(task.description)
    body += [markdown_tasks.CRITERIA_LABEL] * bool(task.criteria and model.level and not boxed)
    body += [*markdown_tasks.boxed(task.criteria), *markdown_tasks.setting_lines(task)]
    title = "[ ] " * boxed + markdown_tasks.inline(task.title)
    if model.level:
        return [f"{'#' * model.level} {title}", *body]
    bullet = re.sub(r"\d+", lambda number: str(int(number[0]) + step), model.bullet)
    lead = f"{model.margin}{bullet} " if bullet else model.margin
    margin = model.margin + " " * max(len(bullet) + 1, 2)
    return [lead + title, *(text and margin + text for text in body)]
