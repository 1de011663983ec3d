"""Reads Markdown checklists. A task is a top-level box, and its nested boxes are its criteria."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from ralph.core.tasks import Task
from ralph.plans import markdown_tasks
from ralph.plans.documents import NoTasks, ParsedPlan, PlanFiles, Writes
from ralph.plans.markdown import MarkdownLine, Page, after, bare, prose
from ralph.plans.vocabulary import names_a_person

_LISTS_WORK = re.compile(r"\b(?:tasks?|to ?do|plan|priority|phase|backlog|remaining|next steps)\b")


@dataclass(frozen=True, slots=True)
class Item:
    line: MarkdownLine
    body: list[MarkdownLine]

    @property
    def last(self) -> MarkdownLine:
        return self.body[-1] if self.body else self.line


def items_of(page: Page, is_task: Callable[[MarkdownLine], object]) -> list[Item]:
    items, at = [], 0
    while at < len(page.lines):
        if is_task(page.lines[at]):
            items.append(Item(page.lines[at], page.body(at)))
            at += len(items[-1].body)
        at += 1
    return items


def read(source: PlanFiles, page: Page) -> ParsedPlan:
    # A plan of numbered prose gains a box as each task is done, and has to read the same after.
    numbered = all(line.bullet[:1].isdigit() for line in page.boxes if line.indent < 2)
    items = items_of(page, lambda line: line.box or (numbered and _is_numbered_task(line)))
    if not items:
        hint = "A plan is JSON, or Markdown with boxes such as `- [ ] Add a login page`."
        raise NoTasks(page.document.path, hint)
    ranks = _ranks([markdown_tasks.heading_context(page, item.line).rank for item in items])
    tasks = [
        task_of(page, item, "", item.line.content, rank)
        for item, rank in zip(items, ranks, strict=True)
    ]
    format = "checklist" if all(item.line.box for item in items) else "numbered"
    return ParsedPlan(
        markdown_tasks.plan_of(source, page, format, tasks),
        mark=lambda index, done: page.document.edited(page.tick([items[index].line], done)),
        add=lambda task: append(page, items[-1], task, ranks[-1] == max(ranks, key=_or_zero)),
        split=lambda index, parts: split(page, items[index], parts),
    )


def _or_zero(rank: float | None) -> float:
    return rank or 0


def _is_numbered_task(line: MarkdownLine) -> bool:
    if not (line.bullet[:1].isdigit() and line.under and line.content):
        return False
    return bool(_LISTS_WORK.search(bare(line.under[-1].content)))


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


def task_of(page: Page, item: Item, id: str, title: str, rank: float | None = None) -> Task:
    line, place = item.line, markdown_tasks.heading_context(page, item.line)
    if line.box:
        status = line.box.status
    else:
        status = "done" if place.finished or title.startswith(("~~", "✅")) else "open"
    about = [prose([inner for inner in item.body if not inner.box])] if item.body else []
    if line.under and line.under[-1] is not page.title:
        about.append(f"Listed under: {line.under[-1].content}")
    task = Task(
        id=id,
        title=title or id or "(untitled)",
        description="\n\n".join(filter(None, about)),
        criteria=tuple(inner.content for inner in item.body if inner.box),
        status="skipped" if place.optional and status != "done" else status,
        priority=rank,
        for_person=place.for_person or names_a_person(title),
    )
    return markdown_tasks.with_labels(task, markdown_tasks.labels(item.body))


def append(page: Page, last: Item, task: Task, last_in_rank: bool = True) -> Writes:
    """Add the task after the last, or under a new heading if that section would change it."""
    model, anchor, lines = last.line, last.last, []
    if not (last_in_rank and markdown_tasks.heading_context(page, model).takes_new_tasks):
        anchor, lines = page.last_line(), markdown_tasks.fresh_heading(page, model)
    lines += [""] * bool(lines or model.level) + _lines(task, model, 1)
    return page.document.edited([after(anchor, lines)])


def split(page: Page, item: Item, parts: Sequence[Task]) -> Writes:
    return in_place_of(page, item, [_lines(part, item.line, 0) for part in parts])


def in_place_of(page: Page, item: Item, blocks: Sequence[list[str]]) -> Writes:
    text = ("\n\n" if item.line.level else "\n").join(map("\n".join, blocks))
    return page.document.edited([(item.line.start, item.last.end, text)])


def _lines(task: Task, model: MarkdownLine, step: int) -> list[str]:
    body = [*markdown_tasks.escaped(task.description), *markdown_tasks.boxed(task.criteria)]
    body += markdown_tasks.setting_lines(task)
    if model.level:
        return [f"{'#' * model.level} [ ] {markdown_tasks.inline(task.title)}", *body]
    bullet = re.sub(r"\d+", lambda number: str(int(number[0]) + step), model.bullet)
    lead = f"{model.margin}{bullet} " if bullet else model.margin
    margin = model.margin + " " * max(len(bullet) + 1, 2)
    return [
        f"{lead}[ ] {markdown_tasks.inline(task.title)}",
        *(text and margin + text for text in body),
    ]
