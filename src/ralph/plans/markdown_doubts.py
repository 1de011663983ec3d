"""Finds what looks like unfinished work in a Markdown plan and wasn't read as a task."""

import re
import shlex
from collections.abc import Callable, Iterator, Sequence

from ralph.core.tasks import Plan, Task
from ralph.core.text import join_some, one_line
from ralph.plans import (
    checklist,
    markdown_tasks,
    outline,
    plain_lists,
    status_tags,
    table_tasks,
    vocabulary,
)
from ralph.plans.markdown import MarkdownLine, Page, bare
from ralph.plans.markdown_items import Item
from ralph.plans.outline import Outline
from ralph.plans.plain_lists import is_no_work

SETTLED = "<!-- ralph: no other tasks -->"
_SETTLED = re.compile(r"<!--\s*ralph:\s*no other tasks\s*-->", re.IGNORECASE)
_NOT_WORK = re.compile(
    r"\b(?:examples?|legend|template|prerequisites|post completion|questions|review|format"
    r"|constitution|notes)\b"
)
_HINTS_DONE = re.compile(
    r"[✅✔☑]|\[[xX]\]`?$|\b(?:DONE|COMPLETED?|FIXED)\b(?! [a-z])|(?:\b(?i:already) |[(\[—–] ?|- )"
    r"(?i:done|completed?|finished|fixed|implemented|resolved|shipped|merged)\b"
)
_STATUS_COLUMN = re.compile(r"(?=.*\| *task *\|).*\| *status *\|", re.IGNORECASE)
_NO_TASKS = re.compile(r"\W*(?:none|nothing|n/a|no (?:\w+ ){0,2}tasks)\b", re.IGNORECASE)


def doubts_about(
    page: Page, shape: Outline, items: Sequence[Item], taken: set[int], plan: Plan
) -> tuple[str, ...]:
    """`taken` has the starts of the lines that were read as a task, its text or a criterion."""
    settled = [line for line in page.lines if "<!--" in line.text and _SETTLED.search(line.text)]
    if any(not line.under for line in settled):
        return ()
    quiet = {line.under[-1].start for line in settled}

    def counts(line: MarkdownLine) -> bool:
        place = markdown_tasks.heading_context(page, line, own=True)
        names = (bare(above.content) for above in line.under if above is not page.title)
        return not (
            place.optional
            or quiet.intersection(above.start for above in (line, *line.under))
            or any(len(name.split()) < 4 and _NOT_WORK.search(name) for name in names)
        )

    rest = [line for line in page.lines if line.start not in taken and line.kind == "text"]
    unread = [*_marked_open(rest, items, plan), *_empty_sections(page, shape, items, taken, plan)]
    unread += [*_listed_as_work(page, rest, len(items)), *_typed_headings(page, items, taken)]
    # A numbered list gains a box as each item is done, and at last reads as a checklist.
    if plan.format in ("bullets", "numbered") or (
        plan.format == "checklist" and all(item.line.bullet[:1].isdigit() for item in items)
    ):
        unread += plain_lists.left_out(page, items, taken)
    unread = list(filter(counts, unread)) or _outweighing(shape, items, taken, counts)
    lines = sorted({line.start: line for line in unread}.items())
    # ralphex says that boxes in other sections are no work, which is believed of one or two.
    if plan.format == "ralphex" and len(lines) < 3 and all(item.boxes for item in items):
        lines = [(start, line) for start, line in lines if not line.box or _is_listed(line, shape)]
    doubts = []
    if lines:
        example = lines[0][1]
        heading = next(
            (line for line in reversed(items[0].line.under) if line is not page.title), None
        )
        part = shlex.quote(f"{plan.path}#{heading.content if heading else 'HEADING'}")
        doubts.append(
            f"{_place(page, [line for _, line in lines])}: this looks like unfinished work, and "
            f'wasn\'t read as tasks: "{one_line(example.text, 60)}". If it is work, write it like '
            f"the task on line {page.number_of(items[0].line)}, or have it planned with "
            f"`ralph plan {shlex.quote(str(plan.path))}`. If not, put {SETTLED} under its heading, "
            f"or run one part with --tasks {part}."
        )
    disputed = [
        item.line
        for item, task in zip(items, plan.tasks, strict=True)
        if item.line.box
        and task.status == "open"
        and markdown_tasks.heading_context(page, item.line).finished
    ]
    if disputed:
        doubts.append(
            f"{_place(page, disputed)}: an empty box is under a heading that says it is done, and "
            "counts as open. Tick the box, or change the heading."
        )
    pairs = zip(items, plan.tasks, strict=True)
    if unclear := [x.line for x, task in pairs if task.status == "open" and _hints_done(x, task)]:
        doubts.append(
            f"{_place(page, unclear)}: the title may say that this task is done, but it counts as "
            "open. If it is done, tick its box, or end its line with [DONE]."
        )
    pairs = zip(items, plan.tasks, strict=True)
    if unknown := [x for item, task in pairs if task.status == "open" for x in _unknown(item)]:
        doubts.append(
            f"{_place(page, unknown)}: this status isn't one that Ralph knows, so the task counts "
            'as open. Write "done" or "pending" there.'
        )
    if (
        plan.format in ("sections", "headings")
        and counts(items[0].line)
        and (why := _unsure(shape, items))
    ):
        doubts.append(
            f"{_place(page, [item.line for item in items])}: these headings were read as "
            f"the tasks, but {why}. If they are the tasks, put {SETTLED} under the heading above "
            f"them, or on the first line. If not, have the work planned with "
            f"`ralph plan {shlex.quote(str(plan.path))}`."
        )
    return tuple(doubts)


def _unsure(shape: Outline, items: Sequence[Item]) -> str | None:
    """Why phases or numbered headings may not be the tasks. Marking them doesn't change it."""
    page, groups = shape.page, shape.groups()
    above = [line for line in items[0].line.under if line is not page.title]
    # A status in brackets doesn't count, because marking a heading adds one.
    marked = any(
        x.boxes
        or x.line.start in shape.stated
        or (status_tags.tag_of(x.line) and not x.line.content.endswith("]"))
        for x in items
    )
    listed = any(map(outline.is_about_work, above))
    named = bool(shape.task_headings().intersection(item.line.start for item in items))
    chapters = list(filter(outline.is_chapter, above if named else above[-1:]))
    if chapters and not listed and not (named and marked):
        return f'under "{one_line(chapters[-1].content, 60)}" they may only describe something'
    if named:
        return None
    if any(_STATUS_COLUMN.match(line.text) for item in items for line in item.body):
        return "the rows of their tables may be the tasks"
    starts = {line.start for line in groups}
    tops = [line for line in groups if starts.isdisjoint(up.start for up in line.under)]
    holders = {up.start for item in items for up in (item.line, *item.line.under)}
    if len({shape.labels[line.start].family for line in tops if line.start in holders}) > 1:
        return "they are of more than one series, which may list the same work"
    sure = groups or listed or marked
    return None if sure else "they have only a number, like the chapters of a document"


def _hints_done(item: Item, task: Task) -> bool:
    if item.line.box:
        tag = status_tags.tag_of(item.line)
        return bool(tag and tag.word and tag.status == "done")
    return bool(_HINTS_DONE.search(task.title))


def _unknown(item: Item) -> list[MarkdownLine]:
    """The line that gives a task's status in an unknown word, if nothing else gives one."""
    if isinstance(item, table_tasks.Row):
        return [] if item.status() else [item.line]
    if not item.line.level or item.line.box or item.boxes or status_tags.tag_of(item.line):
        return []
    # Further down, a status is likely that of something else, such as a response.
    first = [line for line in item.body if line.text and line.kind == "text"][:3]
    found = [line for line in first if outline.STATUS_LINE.match(line.text)]
    return found[:1] if found and "status" not in markdown_tasks.labels(item.body) else []


def _outweighing(
    shape: Outline, items: Sequence[Item], taken: set[int], counts: Callable[[MarkdownLine], bool]
) -> list[MarkdownLine]:
    """Numbered headings and lists outside the tasks, if they are over twice what was read.

    It goes by amount and not by words, so it catches what the other rules miss.
    """
    page, holders = shape.page, {above.start for item in items for above in item.line.under}
    series = shape.task_headings().union(x.start for x in (*shape.groups(), *shape.numbered()))
    series -= holders

    def is_in_a_series(line: MarkdownLine) -> bool:
        if not line.bullet or line.box or line.indent > 1:
            return line.start in series
        return line.bullet[0].isdigit() or any(above.start in series for above in line.under)

    rest = (line for line in page.lines if line.start not in taken and line.kind == "text")
    found = [x for x in filter(is_in_a_series, rest) if counts(x) and not is_no_work(page, x)]
    headings = [line for line in found if line.level]
    if len(headings) > 2 * len(items) and all(x.line.level and not x.boxes for x in items):
        return headings
    read = sum(bool(line.bullet or line.level) and line.start in taken for line in page.lines)
    return found if len(found) > max(2 * read, 15) else []


def _is_listed(line: MarkdownLine, shape: Outline) -> bool:
    return any(up.start in shape.labels or markdown_tasks.lists_work(up.text) for up in line.under)


def _place(page: Page, lines: Sequence[MarkdownLine]) -> str:
    numbers = [str(page.number_of(line)) for line in lines[:8]] + [""] * len(lines[8:])
    return f"{page.document.path}, line{'s' * (len(lines) > 1)} {join_some(numbers, 8)}"


def _marked_open(
    rest: Sequence[MarkdownLine], items: Sequence[Item], plan: Plan
) -> Iterator[MarkdownLine]:
    """Empty boxes, and bullets, headings and table rows with an open status."""
    found = [line for line in rest if line.text and _says_open(line)]
    if not found:
        return
    holders = {above.start for item in items for above in item.line.under}
    # A summary repeats tasks that were read, or the groups that hold them.
    above = {line.start: line for item in items for line in (item.line, *item.line.under)}
    known = {name for line in above.values() for name in checklist.names_of(line)}
    known.update(task.id for task in plan.tasks if task.id)
    labels = filter(None, map(outline.label_of, above.values()))
    known.update(vocabulary.folded(label.word + label.id) for label in labels)
    for line in found:
        cells = [cell.strip(" *`") for cell in line.text.split("|")] if _is_row(line) else []
        labels = filter(None, map(outline.label_in, cells or [line.content]))
        names = [*checklist.names_of(line), *cells, *map(vocabulary.folded, cells)]
        names += [vocabulary.folded(label.word + label.id) for label in labels]
        if line.start not in holders and known.isdisjoint(names):
            yield line


def _is_row(line: MarkdownLine) -> bool:
    return line.text.lstrip().startswith("|")


def _says_open(line: MarkdownLine) -> bool:
    if line.box:
        return line.box.status != "done" and not line.box.optional
    if _is_row(line):
        cells = [cell.strip(" *`") for cell in line.text.split("|")]
        if any(cell.lower() == "status" for cell in cells):  # a header, as in `| Status | To do |`
            return False
        return any(cell == "[ ]" or vocabulary.is_unfinished(cell) for cell in cells)
    if not (line.bullet or line.level) or "❌" in line.text:  # a cross mostly lists what is wrong
        return False
    tag = status_tags.tag_of(line)
    return bool(tag and tag.status in ("open", "blocked"))


def _empty_sections(
    page: Page, shape: Outline, items: Sequence[Item], taken: set[int], plan: Plan
) -> Iterator[MarkdownLine]:
    """Headings of a series that hold no task, and don't say that they are done."""
    holders = {above.start for item in items for above in item.line.under} | taken
    named = shape.task_headings()
    series = [line for line in shape.headings if line.start in named] + shape.groups()
    numbered = shape.numbered()
    if sum(line.start in holders for line in numbered) * 2 > len(numbered):
        series += numbered
    read = {shape.labels[line.start].place for line in series if line.start in holders}
    empty = {line.start for line in series if line.start not in holders}
    titles = {task.id: task.title for task in plan.tasks} if empty else {}
    for at in page.headings if empty else ():
        line = page.lines[at]
        if line.start not in empty or shape.labels[line.start].place in read:
            continue
        if not (body := page.body(at)) or all(inner.start in taken for inner in body if inner.text):
            continue
        bullets = [inner.content for inner in body if inner.bullet]
        if outline.points_at(body, titles) or (bullets and all(map(_NO_TASKS.match, bullets))):
            continue
        place, said = markdown_tasks.heading_context(page, body[0]), markdown_tasks.labels(body)
        stated = vocabulary.status_of(said["status"].word.text) if "status" in said else None
        if not (place.finished or place.optional or stated in ("done", "skipped")):
            yield line


def _typed_headings(page: Page, items: Sequence[Item], taken: set[int]) -> list[MarkdownLine]:
    """Lines such as `PHASE 2: title` that aren't headings, and have no task below them."""
    found: list[MarkdownLine] = []
    starts, last = {item.line.start for item in items}, None
    for line in page.lines:
        if line.start in starts:
            last = None
        elif line.start not in taken and line.kind == "text" and not (line.bullet or _is_row(line)):
            label = outline.label_of(line) if ":" in line.text and not line.level else None
            if line.level or (label and label.kind in ("task", "group")):
                found += [last] if last else []
                tag = status_tags.tag_of(line)
                last = None if line.level or (tag and tag.status != "open") else line
    found += [last] if last else []
    read = (
        {above.start: above for item in items for above in (item.line, *item.line.under)}
        if found
        else {}
    )
    places = {label.place for label in map(outline.label_of, read.values()) if label}
    found = [line for line in found if (one := outline.label_of(line)) and one.place not in places]
    return found if len(found) > 1 else []


def _listed_as_work(page: Page, rest: Sequence[MarkdownLine], tasks: int) -> Iterator[MarkdownLine]:
    """Plain bullets under a heading such as To do, where nothing was read."""
    left = {line.start for line in rest}
    listing = {
        line.start
        for line in rest
        if line.level
        and line is not page.title
        and markdown_tasks.lists_work(line.text)
        # A long plan often closes with a few words on how to begin.
        and not (tasks > 5 and "next steps" in bare(line.text))
    }
    if listing:
        listing -= {
            up.start
            for line in page.lines
            if line.start not in left and line.bullet and line.indent < 2
            for up in line.under
        }
    for line in rest if listing else ():
        if line.bullet and not line.box and line.indent < 2 and line.under:
            tag = status_tags.tag_of(line)
            finished = markdown_tasks.heading_context(page, line).finished
            if line.under[-1].start in listing and not (tag or finished):
                if not _NO_TASKS.match(line.content):
                    yield line
