"""Finds the tasks among a Markdown plan's list items that have no box."""

import re
from collections.abc import Sequence

from ralph.plans import checklist, markdown_tasks, outline, status_tags
from ralph.plans.markdown import MarkdownLine, Page, bare
from ralph.plans.markdown_items import Item, items_of

_NUMBERS_WORK = re.compile(
    r"\b(?:tasks?|to ?do|plan|priority|phase|backlog|remaining|next steps"
    r"|próxim\w+ (?:etapas|pass?os)|prochaines étapes|nächste schritte|следующие шаги)\b"
)
_STEPS = re.compile(
    r"(?:implementation )?(?:steps|stages|phases|milestones)|roadmap|etapas|fases|pass?os|étapes"
    r"|schritte|этапы|шаги|(?:实施|实现)?步骤|手順"
    r"|(?:execution|implementation|build) order|p\d(?: .*)?"
)
_LED_BY_A_STATUS = re.compile("(?:TODO|DONE|SKIPPED|OPEN):")
_TO_DO = re.compile(r"to ?dos?(?: \w+)?")
_SHORT_LINE = re.compile(r"\w.{0,58}[^.:!?,。：]")
_NOTHING = re.compile(r"(?:none|nothing|n/a|tbd|empty|no|all done)\b", re.IGNORECASE)
_KINDS_OF_WORK = re.compile(r"(?:\w+ )?(?:bugs|fixes|improvements|refactoring|clean ?up)")
_NAMES_A_LIST = re.compile(r"@?(?:to[-_ ]?dos?|tasks|backlog)", re.IGNORECASE)


def is_numbered_task(line: MarkdownLine) -> bool:
    if not (line.bullet[:1].isdigit() and line.under and line.content):
        return False
    name = bare(line.under[-1].content)
    return bool(_NUMBERS_WORK.search(name) or outline.LISTS_WORK.search(name))


def numbered_tasks(page: Page) -> set[int]:
    """The starts of numbered tasks. A list of steps counts only if the file has no other list."""
    lines = [x for x in page.lines if x.bullet[:1].isdigit() and x.under and x.content]
    if tasks := {line.start for line in lines if is_numbered_task(line)}:
        return tasks
    steps = {
        line.start
        for line in lines
        if _STEPS.fullmatch(bare(line.under[-1].content))
        and not any(map(outline.label_of, line.under[:-1]))  # those are a phase's or a task's
    }
    return steps if all(box.start in steps or box.indent > 1 for box in page.boxes) else set()


def bullets(page: Page, closing: set[int], alone: bool) -> list[Item]:
    """Bullets that are called tasks, or else those in lists of work.

    They are `alone` if the file has no boxes and no numbered headings.
    """
    every = _plain_items(page, closing)
    plain = [item for item in every if not item.line.bullet[0].isdigit()]
    texts = [status_tags.untagged_content(item.line) for item in plain]
    if called := [
        item for item, text in zip(plain, texts, strict=True) if checklist.task_lead(text)
    ]:
        return called
    if alone and _is_one_list(page, every):
        work = [item for item in every if not _is_aside(page, item.line)]
        if not all(is_numbered_task(item.line) for item in work):
            return work
    tagged = {_heading_of(item) for item in plain if status_tags.tag_of(item.line)}
    listed = {item.line.start for item in plain if _is_listed(page, item.line, alone)}
    if not listed:
        return plain if len(tagged) * 2 > len({_heading_of(item) for item in plain}) else []
    return [x for x in every if x.line.start in listed or (alone and is_numbered_task(x.line))]


def left_out(page: Page, items: Sequence[Item], taken: set[int]) -> list[MarkdownLine]:
    """The other list items, if they are as likely to be the tasks as those that were read."""
    others = [x.line for x in _plain_items(page, taken) if not is_no_work(page, x.line)]
    places = (markdown_tasks.heading_context(page, item.line) for item in items)
    if _is_called_a_list(page) or all(place.finished for place in places):
        return others
    above = (up.text for item in items for up in item.line.under)
    named = any(markdown_tasks.lists_work(text) or _STEPS.fullmatch(bare(text)) for text in above)
    return others if len(others) > len(items) and not named else []


def is_no_work(page: Page, line: MarkdownLine) -> bool:
    """Whether the line only describes something, or says that it is finished."""
    if _is_aside(page, line) or markdown_tasks.heading_context(page, line).finished:
        return True
    tag = status_tags.tag_of(line)
    return bool(tag and tag.status in ("done", "skipped"))


def _plain_items(page: Page, but: set[int]) -> list[Item]:
    def is_plain(line: MarkdownLine) -> bool:
        return bool(line.bullet) and not line.box and line.indent < 2 and line.start not in but

    items = items_of(page, lambda line: is_plain(line) and line.content)
    return [item for item in items if not markdown_tasks.labels([item.line])]


def _is_called_a_list(page: Page) -> bool:
    named = page is page.whole and _NAMES_A_LIST.fullmatch(page.document.path.stem)
    return bool(named or (page.title and markdown_tasks.lists_work(page.title.text)))


def _is_one_list(page: Page, items: Sequence[Item]) -> bool:
    """Whether a file such as TODO.md is mostly list items, and no heading singles some out."""
    if not _is_called_a_list(page):
        return False
    for heading in (page.lines[at] for at in page.headings):
        if heading is not page.title and markdown_tasks.lists_work(heading.text):
            if not markdown_tasks.heading_context(page, heading, own=True).finished:
                return False
    other = (
        x for x in page.lines if x.kind == "text" and not (x.content_at or x.level or x.margin)
    )
    return sum(bool(line.text.strip("-= \t")) for line in other) <= max(1, len(items) // 5)


def _is_aside(page: Page, line: MarkdownLine) -> bool:
    above = (heading for heading in line.under if heading is not page.title)
    return any(map(_is_an_aside, above))


def _is_an_aside(heading: MarkdownLine) -> bool:
    return outline.describes(heading) or outline.is_chapter(heading)


def _is_listed(page: Page, line: MarkdownLine, deep: bool) -> bool:
    if line.under and markdown_tasks.lists_work(line.under[-1].text):
        return True
    above = (heading for heading in line.under if heading is not page.title)
    if deep and line.under and _KINDS_OF_WORK.fullmatch(bare(line.under[-1].content)):
        return _is_called_a_list(page)
    return (
        deep
        and any(markdown_tasks.lists_work(heading.text) for heading in above)
        and not _is_aside(page, line)
    )


def bare_lines(page: Page) -> list[Item]:
    """A To do list that was typed without bullets. Sentences and wrapped text are no list."""
    items: list[Item] = []
    for body in page.sections(_TO_DO):
        lines = [line for line in body if line.text.strip() and line.kind != "hidden"]
        heads = [line for line in lines if not line.margin]
        if not lines or lines[0].margin:
            continue
        if any(x.content_at or x.kind != "text" or x.text[0] in "|>-" for x in heads):
            continue
        first = status_tags.untagged_content(heads[0])
        if _SHORT_LINE.fullmatch(first) and not _NOTHING.match(first):
            for line in lines:
                if not line.margin:
                    items.append(Item(line, []))
                else:
                    items[-1].body.append(line)
    return items


def bare_headings(page: Page) -> list[Item]:
    """Headings with no number, in a file that is called To do, or where several state a status."""
    headings = [x for at in page.headings if (x := page.lines[at]) is not page.title and x.content]
    tagged = [line for line in headings if status_tags.tag_of(line)]
    names = (page.document.path.stem.lower(), bare(page.title.content) if page.title else "")
    if any(map(_TO_DO.fullmatch, names)):
        holders = {above.start for line in headings for above in line.under}
        found = [line for line in headings if line.start not in holders]
    else:
        levels = {line.level for line in tagged}
        found = [line for line in headings if line.level in levels]
        found = found if len(tagged) * 2 > len(found) else []
    top = min((line.level for line in headings), default=0)
    # "Notes" is an aside, and "Add release notes" a task.
    asides = {
        x.start for x in headings if x.level == top and x.content.isalpha() and _is_an_aside(x)
    }
    starts = {x.start for x in found if asides.isdisjoint(up.start for up in (x, *x.under))}
    items = items_of(page, lambda line: line.start in starts)
    titles = (status_tags.untagged_content(item.line) for item in items)
    named = not any(map(markdown_tasks.lists_work, titles))
    stated = any("status" in markdown_tasks.labels(item.body) for item in items)
    # Beside `TODO: title`, a heading with no such word is something else.
    alike = len({bool(_LED_BY_A_STATUS.match(item.line.content)) for item in items}) == 1
    return items if len(items) > 1 and named and alike and not stated else []


def _heading_of(item: Item) -> int:
    return item.line.under[-1].start if item.line.under else -1
