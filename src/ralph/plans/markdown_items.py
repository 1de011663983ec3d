"""A task's lines in a Markdown plan, and the edits that all Markdown formats make alike."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ralph.core.tasks import Task
from ralph.core.text import TextEdit
from ralph.errors import BadInput
from ralph.plans import markdown_tasks, vocabulary
from ralph.plans.documents import Writes
from ralph.plans.markdown import MarkdownLine, Page, after, prose


@dataclass(slots=True)
class Item:
    line: MarkdownLine
    body: list[MarkdownLine]
    details: "Item | None" = None  # a section of the same name, elsewhere in the file

    @property
    def last(self) -> MarkdownLine:
        return self.body[-1] if self.body else self.line

    @property
    def boxes(self) -> list[MarkdownLine]:
        return [line for line in self.body if line.box]

    @property
    def margin(self) -> str:
        """What a line of its body starts with."""
        line = self.line
        return "" if line.level else line.margin + " " * max(len(line.bullet) + 1, 2)


def items_of(page: Page, is_task: Callable[[MarkdownLine], object]) -> list[Item]:
    items, at, lines = [], 0, page.lines
    while at < len(lines):
        if is_task(lines[at]):
            items.append(Item(lines[at], page.body(at)))
            at += len(items[-1].body)
        at += 1
    return items


def text_and_criteria(item: Item) -> tuple[str, tuple[str, ...]]:
    """A task's text, and its boxes as criteria. Nested or ticked boxes stay in the text too."""
    if not (boxes := item.boxes):
        return prose(item.body) if item.body else "", ()
    needed = [line for line in boxes if not (line.box and line.box.optional)]
    left = [line for line in needed if line.box and line.box.status != "done"]
    criteria = tuple(line.content for line in left or needed)
    text, first = [line for line in item.body if not line.box], boxes[0].start
    plain = len(criteria) == len(boxes) and len({line.content_at for line in boxes}) == 1
    between = [line for line in text if line.start > first and line.text]
    if plain and (not between or len(markdown_tasks.labelled_lines(between)) == len(between)):
        return prose(text), criteria
    note = "\n\nSteps marked `[ ]*` are optional." * (len(needed) < len(boxes))
    return prose(item.body) + note, criteria


def in_place_of(page: Page, item: Item, blocks: Sequence[list[str]]) -> Writes:
    text = ("\n\n" if item.line.level else "\n").join(map("\n".join, blocks))
    return page.document.edited([(item.line.start, item.last.end, text)])


def replacing(
    page: Page, old: Sequence[MarkdownLine], new: Sequence[str], anchor: MarkdownLine
) -> list[TextEdit]:
    """Put new lines in the place of old ones, or after the anchor if there are none."""
    if not old:
        return [after(anchor, new)]
    edits = [(page.break_before(line), line.end, "") for line in old]
    return [(*edits[0][:2], "".join(f"\n{text}" for text in new)), *edits[1:]]


@dataclass(frozen=True)
class ItemEditor:
    page: Page
    items: Sequence[Item]
    tasks: Sequence[Task]

    def remove(self, index: int) -> Writes:
        item = self.items[index]
        return self.page.document.edited(map(self._cut, filter(None, (item, item.details))))

    def move(self, index: int, target: int, behind: bool) -> Writes:
        item, other = self.items[index], self.items[target]
        block = "\n".join(line.text for line in (item.line, *item.body))
        gap = "\n\n" if other.line.level or self._is_spaced(other) else "\n"
        at = other.last.end if behind else other.line.start
        new = (at, at, gap + block if behind else block + gap)
        return self.page.document.edited([self._cut(item, at), new])

    def _is_spaced(self, item: Item) -> bool:
        text = self.page.document.text
        blank = re.compile(r"(?:(?:\r\n|\r(?!\n)|\n)[ \t]*){2}")
        before = text[max(item.line.start - 4, 0) : item.line.start]
        return bool(blank.match(text, item.last.end) and blank.search(before))

    def _cut(self, item: Item, keep: int = -1) -> TextEdit:
        """Take out the item with the line breaks on one side of it, leaving the wider gap."""
        text, start, end = self.page.document.text, item.line.start, item.last.end
        above = len(text[:start].rstrip("\r\n"))
        below = len(text) - len(text[end:].lstrip("\r\n"))
        if above and (below == len(text) or start - above <= below - end) and keep != start:
            return above, end, ""
        return start, below, ""

    def edit(self, index: int, name: str, value: Any) -> Writes:
        item, task = self.items[index], self.tasks[index]
        if name == "title":
            lines = [part.line for part in (item, item.details) if part]
            edits = [edit for line in lines for edit in retitled(line, task.title, value)]
            if not edits and not task.title.strip("()").isalnum():
                raise BadInput(f"{self.page.document.path}: change this title by hand.")
            edits = edits or [(item.line.end, item.line.end, f": {markdown_tasks.inline(value)}")]
            return self.page.document.edited(edits)
        anchor, labelled = item.last, markdown_tasks.labelled_lines(item.body)
        if name == "description":
            item = item.details or item
            old, new, anchor = _intro(item), markdown_tasks.escaped(value), item.line
        elif name == "criteria":
            steps = items_of(self.page.within(item.body), lambda line: line.box)
            old = [line for step in steps for line in (step.line, *step.body)]
            new = markdown_tasks.boxed(value, [step.line for step in steps])
            if item.line.level and new and not old:
                new = ["", markdown_tasks.CRITERIA_LABEL, *new]
        else:
            names, new = setting_edit(name, value, self.tasks, self.items)
            old = [line for label, line in labelled if label in names]
        new = [text and item.margin + text for text in new]
        return self.page.document.edited(replacing(self.page, old, new, anchor))


def setting_edit(
    name: str, value: Any, tasks: Sequence[Task], items: Sequence[Item]
) -> tuple[tuple[str, ...], list[str]]:
    """The labels that hold a setting now, and the lines that give it the value."""
    if name == "depends_on":
        return ("dependencies", "dependson"), [f"**Dependencies:** {', '.join(value) or 'None'}"]
    if name == "priority":
        alike = (item for item, task in zip(items, tasks, strict=True) if task.priority == value)
        said = (markdown_tasks.labels(item.body).get("priority") for item in alike)
        return ("priority",), [f"**Priority:** {one.text}" for one in said if one][:1]
    lines = markdown_tasks.setting_lines(replace(Task("", ""), **{name: value}))
    return ("checkcommand", "check", "verify"), lines


def _intro(item: Item) -> list[MarkdownLine]:
    """The text before a task's first box, without its labelled lines."""
    end = next((line.start for line in item.boxes), item.last.end + 1)
    labelled = {line.start for _, line in markdown_tasks.labelled_lines(item.body)}
    lines = [line for line in item.body if line.start < end and line.start not in labelled]
    filled = [at for at, line in enumerate(lines) if line.text.strip()]
    return lines[filled[0] : filled[-1] + 1] if filled else []


def retitled(line: MarkdownLine, old: str, new: str) -> list[TextEdit]:
    """Emphasis that began before the id may end anywhere in the old title, and is kept."""
    letters = (r"\s+" if one == " " else re.escape(one) for one in vocabulary.clean_line(old))
    found = list(re.compile(r"(?:\*\*)??".join(letters)).finditer(line.text, line.content_at))
    return [
        (
            line.start + one.start(),
            line.start + one.end(),
            markdown_tasks.inline(new) + "**" * (one[0].count("**") > old.count("**")),
        )
        for one in found[-1:]
    ]
