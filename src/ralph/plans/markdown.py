"""Finds the headings, boxes and code of a Markdown plan, each with its place in the file.

This is a line scanner, because edits need offsets and a full parser is too slow for large plans.
"""

import re
from bisect import bisect_right
from collections.abc import Callable, Iterator, Mapping, Sequence
from copy import copy
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal, TypeVar

from ralph.core.tasks import TaskStatus
from ralph.core.text import TextEdit, join_some, one_line
from ralph.errors import BadInput
from ralph.plans.documents import Document
from ralph.plans.vocabulary import clean, clean_line

_LINE = re.compile(r"([^\r\n]*)(?:\r\n|\r|\n|\Z)")
_FENCE = re.compile(r"\s*+(?:[-*+] +)?(`{3,}+(?!.*`)|~{3,})")
_BLOCK_SIGNS = re.compile("```|~~~|<!--|<<<<<<< ")
_HEADING = re.compile(r" {0,3}(#{1,6})(?:\s+|$|(?<=##)(?=\w))")
_BULLET = re.compile(r"\s*+([-*+•–]|\d{1,9}[.)])(?:\s+|(?=\[))")
_BOX = re.compile(
    r"\s*+\[( *+[xX✓✔✅☑~!/>?-]?\ufe0f? *+|[\t\xa0])\](?![(\[:])(\\?\*(?=\s))?\s*+(?=\S)"
)
_WORD = re.compile(r"[\w()]+")
_KEYED = re.compile(r"[\w -]+:")
_UNDERLINE = re.compile(r" {0,3}(?:={3,}|-{3,})\s*")
_INLINE_COMMENT = re.compile(r"(`[^`]*+`)|\\(<!--)|<!--[^<]{0,500}?-->")

Kind = Literal["text", "code", "fence", "hidden", "front"]


@dataclass(frozen=True, slots=True)
class Box:
    start: int  # of what is between the brackets
    end: int
    status: TaskStatus
    mark: str
    optional: bool  # Kiro's `[ ]*`


@dataclass(slots=True)
class MarkdownLine:
    start: int
    text: str
    kind: Kind = "text"
    level: int = 0  # of a heading
    bullet: str = ""
    box: Box | None = None
    content_at: int = 0  # the column after any heading marks, bullet and box
    under: tuple["MarkdownLine", ...] = ()  # the headings above it, outermost first
    _content: str | None = None
    memo: dict[object, Any] | None = None  # for `once_per_line`

    @property
    def end(self) -> int:
        return self.start + len(self.text)

    @property
    def margin(self) -> str:
        return self.text[: len(self.text) - len(self.text.lstrip())]

    @property
    def indent(self) -> int:
        return len(self.margin.expandtabs(4)) if self.text[:1].isspace() else 0

    @property
    def content(self) -> str:
        if self._content is None:
            self._content = self._read_content()
        return self._content

    def _read_content(self) -> str:
        text = self.text[self.content_at :]
        if "<!--" in text:
            text = _INLINE_COMMENT.sub(lambda match: match[1] or match[2] or "", text)
        text = clean_line(text)
        return re.sub(r" #+$", "", text) if self.level and text.endswith("#") else text


_T = TypeVar("_T")


def once_per_line(read: Callable[[MarkdownLine], _T]) -> Callable[[MarkdownLine], _T]:
    """Keep the result on the line, since choosing a format asks the same of it many times."""

    def remembered(line: MarkdownLine) -> _T:
        if line.memo is None:
            line.memo = {}
        if read not in line.memo:
            line.memo[read] = read(line)
        result: _T = line.memo[read]
        return result

    return remembered


class Page:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.lines = [
            MarkdownLine(match.start(), match[1]) for match in _LINE.finditer(document.text)
        ]
        self._unclosed: tuple[MarkdownLine, str] | None = None
        start = self._front_matter()
        if _BLOCK_SIGNS.search(document.text):
            self._find_blocks(start)
        self._find_structure()
        self._nest()
        self._index()
        tops = [self.lines[at] for at in self.headings if self.lines[at].level == 1]
        self.title = tops[0] if tops else None
        self._whole: Page | None = None

    @property
    def whole(self) -> "Page":
        """The file, of which this page may be a part."""
        return self._whole or self

    def _index(self) -> None:
        self.boxes = [line for line in self.lines if line.box]
        self.headings = [at for at, line in enumerate(self.lines) if line.level]

    def within(self, lines: list[MarkdownLine]) -> "Page":
        page = copy(self)
        page.lines, page._whole = lines, self.whole
        page._index()
        return page

    def part(self, name: str | None) -> "Page":
        """The section whose heading is, or starts with, the name. Its heading is its title."""
        if name is None:
            return self
        names = {at: _words_of(self.lines[at].content) for at in self.headings}
        wanted = _words_of(name)
        found = (
            [at for at in names if names[at] == wanted]
            or [at for at in names if f"{names[at]} ".startswith(f"{wanted} ")]
            or [at for at in names if bare(names[at]) == wanted]
        )
        if len(found) != 1:
            choices = [f'"{self.lines[at].content}" (line {at + 1})' for at in found or names]
            fault = "several headings" if found else "no heading"
            raise BadInput(
                f'{self.document.path} has {fault} called "{one_line(name, 60)}". '
                f"Name one that is there once: {join_some(choices, 12) or 'it has none'}."
            )
        title = self.lines[found[0]]
        page, outer = self.within([title, *self.body(found[0])]), len(title.under)
        for line in page.lines:
            line.under = line.under[outer:]
        page.title = title
        return page

    def number_of(self, line: MarkdownLine) -> int:
        return bisect_right(self.whole.lines, line.start, key=lambda other: other.start)

    def break_before(self, line: MarkdownLine) -> int:
        """Where the line break that precedes the line starts."""
        return self.whole.lines[self.number_of(line) - 2].end if line.start else 0

    def _find_blocks(self, at: int) -> None:
        lines = self.lines
        while at < len(lines):
            text, end = lines[at].text, at
            if fence := ("```" in text or "~~~" in text) and _FENCE.match(text):
                closer = re.compile(rf"^\s*+{fence[1]}{fence[1][0]}*+\s*$")
                end = self._cover(at, at + 1, closer, "code", "code fence")
                lines[at].kind = lines[end].kind = "fence"
            elif text.lstrip().startswith("<!--"):
                end = self._cover(at, at, re.compile("-->"), "hidden", "comment")
            elif text.startswith("<<<<<<< "):
                raise BadInput(f"{self.document.path}, line {at + 1}: resolve this merge conflict.")
            at = end + 1

    def _cover(self, at: int, start: int, closer: re.Pattern[str], kind: Kind, name: str) -> int:
        lines = self.lines
        end = next((n for n in range(start, len(lines)) if closer.search(lines[n].text)), None)
        if end is None and kind == "code" and (depth := lines[at].indent):
            # In a list item, a fence ends with the item.
            outside = (n for n in range(start, len(lines)) if lines[n].text.strip())
            end = next((n - 1 for n in outside if lines[n].indent < depth), None)
        covered = lines[at:] if end is None else lines[at : end + 1]
        # Left open, it would hide the tasks below, and the plan would look finished.
        if end is None and any("[ ]" in line.text for line in covered):
            raise BadInput(
                f"{self.document.path}, line {at + 1}: this {name} never ends, so it hides the "
                "boxes below. Close it."
            )
        if end is None:
            self._unclosed = lines[at], f"line {at + 1}: this {name} never ends"
        for line in covered:
            line.kind = kind
        return at + len(covered) - 1

    def _front_matter(self) -> int:
        filled = ((n, line.text.strip()) for n, line in enumerate(self.lines) if line.text.strip())
        start, opening = next(filled, (0, ""))
        if opening != "---":
            return 0
        keyed = False
        for n, text in filled:
            if text in ("---", "...") and keyed:
                for line in self.lines[start : n + 1]:
                    line.kind = "front"
                return n + 1
            keyed = keyed or bool(_KEYED.match(text))
            if text.startswith(("- [ ]", "- [x]", "- [X]")) or not (keyed or text[0] == "#"):
                break
        return 0

    def _find_structure(self) -> None:
        for at, line in enumerate(self.lines):
            if line.kind == "text" and line.text:
                if heading := _HEADING.match(line.text):
                    line.level, line.content_at = len(heading[1]), heading.end()
                elif bullet := _BULLET.match(line.text):
                    line.bullet, line.content_at = bullet[1], bullet.end()
                if box := _BOX.match(line.text, line.content_at):
                    span = line.start + box.start(1), line.start + box.end(1)
                    line.box, line.content_at = (
                        Box(*span, _status(box[1]), box[1], bool(box[2])),
                        box.end(),
                    )
                elif not line.content_at:
                    line.level = self._underlined(at)

    def add_headings(self, levels: Mapping[int, int]) -> None:
        """Take the lines that start here for headings. Levels above 6 are written without marks."""
        for line in self.lines:
            line.level = levels.get(line.start, line.level)
        self._nest()
        self._index()

    def _nest(self) -> None:
        under: tuple[MarkdownLine, ...] = ()
        for line in self.lines:
            if line.level:
                under = tuple(above for above in under if above.level < line.level)
            line.under = under
            if line.level:
                under += (line,)

    def _underlined(self, at: int) -> int:
        lines = self.lines
        if at + 1 == len(lines) or not _UNDERLINE.fullmatch(lines[at + 1].text):
            return 0
        if (at and lines[at - 1].text.strip()) or not re.fullmatch(r"\w[^:]*", lines[at].text):
            return 0
        lines[at + 1].kind = "hidden"
        return 1 if "=" in lines[at + 1].text else 2

    def body(self, at: int) -> list[MarkdownLine]:
        """Return the lines under the heading or list item at this index, less trailing blanks."""
        head, lines = self.lines[at], self.lines
        end, deeper = at + 1, head.indent + 2
        while end < len(lines):
            line = lines[end]
            if line.level and (not head.level or line.level <= head.level):
                break
            inside = head.level or line.kind == "code" or not line.text.strip()
            if not inside and line.indent < deeper:
                # Unindented text straight after an item continues it.
                opens = line.bullet or line.box or line.kind != "text" or line.text[0] in "-*_>|<"
                closes = line.kind == "fence" and lines[end - 1].kind == "code"
                if not closes and (opens or not lines[end - 1].text.strip()):
                    break
            end += 1
        while end > at + 1 and lines[end - 1].text.strip() in ("", "---"):
            end -= 1
        return lines[at + 1 : end]

    def section(self, name: re.Pattern[str]) -> list[MarkdownLine]:
        return next(self.sections(name), []) if self.headings else []

    def sections(self, name: re.Pattern[str]) -> Iterator[list[MarkdownLine]]:
        """The body of each heading that has this name."""
        for at in self.headings:
            if name.fullmatch(_name_of(self.lines[at])):
                yield self.body(at)

    def tick(self, lines: Sequence[MarkdownLine], done: bool) -> list[TextEdit]:
        ticks = [b.mark for line in self.boxes if (b := line.box) and b.mark in ("x", "X")]
        mark = ("X" if ticks.count("X") > ticks.count("x") else "x") if done else " "
        edits = []
        for line in lines:
            if line.box is None:
                at = line.start + line.content_at
                edits.append((at, at, f"[{mark}] "))
            elif line.box.status != ("done" if done else "open"):
                edits.append((line.box.start, line.box.end, mark))
        return edits

    def mark_after(self, line: MarkdownLine, mark: str) -> TextEdit:
        """Add a done mark after the line, for a task that has none yet."""
        if self._unclosed and self._unclosed[0].start <= line.start:
            raise BadInput(
                f"{self.document.path}, {self._unclosed[1]}, so it would hide a mark. Close it."
            )
        return after(line, ["", mark])

    def last_line(self) -> MarkdownLine:
        return next((line for line in reversed(self.lines) if line.text.strip()), self.lines[0])


def _status(mark: str) -> TaskStatus:
    sign = mark.strip()[:1]
    return "blocked" if sign == "!" else "done" if sign and sign in "xX✓✔✅☑" else "open"


@once_per_line
def _name_of(heading: MarkdownLine) -> str:
    return bare(heading.content)


def _words_of(text: str) -> str:
    return " ".join(re.findall(r"[^\W_]+", text.casefold()))


@lru_cache(maxsize=1024)
def bare(heading: str) -> str:
    """A heading's words in lower case, without numbering, emphasis or emoji."""
    return " ".join(_WORD.findall(heading.replace("_", " "))).lower().lstrip("0123456789 ")


def prose(lines: Sequence[MarkdownLine]) -> str:
    shown = [line for line in lines if line.kind not in ("hidden", "front")]
    texts = [line.text.expandtabs(4).rstrip() for line in shown]
    margin = min([len(text) - len(text.lstrip()) for text in texts if text] or [0])
    return clean("\n".join([text[margin:] for text in texts] if margin else texts))


def after(line: MarkdownLine, new: Sequence[str]) -> TextEdit:
    return line.end, line.end, "".join(f"\n{text}" for text in new)
