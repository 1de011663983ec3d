"""Reads and changes a status that is written in a heading or a bullet: `[DONE]`, `✅`, `~~…~~`."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

from ralph.core.tasks import TaskStatus
from ralph.core.text import TextEdit
from ralph.plans import vocabulary
from ralph.plans.markdown import MarkdownLine, once_per_line

_SIGN = rf"[{vocabulary.SIGNS}]\ufe0f?"
_WORDS = r"[^\W\d_]{2,20}+(?:[ _'-][^\W\d_]{2,20}+){0,2}?"
_REMARK = r"(?:[ ,:–—-]+(?:(?:on|in) )?\d[^()\[\]]{0,30}|(?:[,:;]| [–—-]) [^()\[\]]{0,80})?"
_BRACKETS = (
    rf"[*_`]*[\[(（【](?:{_SIGN} ?)?(?P<word>{_WORDS})(?: ?{_SIGN})?{_REMARK}[\])）】][*_`]*"
)
_NOTE = r"(?: ?[(（][^()]{0,80}[)）])?"
_TAGS = [
    re.compile(pattern)
    for pattern in (
        rf"(?=[*_`\[(（【{vocabulary.SIGNS}])(?:{_SIGN} ?)?{_BRACKETS}(?: ?{_SIGN})?$",
        rf"^(?:{_SIGN} ?)?{_BRACKETS}(?![(\[])",
        rf"(?:(?:[-–—|] |\*\*)?{_SIGN} ?|(?<= )[-–—|] |(?<![- ])-{{3,9}} ?"
        rf"|(?<= )(?=\*\*|[A-Z]{{3}}))[*_`]*"
        rf"(?:Status: )?(?P<word>{_WORDS})[*_`]*(?: ?{_SIGN})?{_NOTE}[*_`]*$",
        rf"^(?:{_SIGN} ?)?\**(?P<word>[A-Z]{{4,12}}(?: [A-Z]{{4,12}})?)\**(?::| [-–—])\**",
        rf"^{_SIGN}|(?:(?<= )[-–—] )?{_SIGN}{_NOTE}$",
    )
]
_MAY_HAVE_ONE = re.compile(rf"[\[(（【~|–—{vocabulary.SIGNS}]|\*\*| - |---|[A-Z]{{3}}")
_NUMBER = re.compile(r"\**(?:[^\W\d]{1,12}[ -]?)?#?\d[\d.]{0,9}[a-z]?[:.)]?\** (?:[-–—] )?")
_STRUCK = re.compile(r"(?:[^~]{0,20}[:.] |\*\*)?(~~).+(~~)")
_TAIL = re.compile(r"(?>(?:\s+#+|\s*<!--[^<]{0,500}?-->)*)\s*+$")

_NO_MARKUP = str.maketrans("*_`:-'", " " * 6)

Span = tuple[int, int]


class Tag(NamedTuple):
    status: TaskStatus
    spans: tuple[Span, ...]  # of all that isn't part of the title
    word: Span | None = None


def _may_have_a_tag(text: str) -> bool:
    """A quick look for a sign or a status word at either end, which most lines fail."""
    if not text.isascii() or text.rstrip("*_`").endswith((")", "]")):
        return True
    words = text.lower().translate(_NO_MARKUP).split()
    ends = ["".join(part) for n in (1, 2, 3) for part in (words[:n], words[-n:])]
    return text.lstrip("*_`").startswith(("[", "(")) or not vocabulary.STATUSES.keys().isdisjoint(
        ends
    )


@lru_cache(maxsize=1024)
def tag_in(text: str) -> Tag | None:
    if len(text) > 2000 or not _MAY_HAVE_ONE.search(text):
        return None
    if (tag := _tag_at_an_end(text)) or not (number := _NUMBER.match(text)):
        return tag
    if not (tag := _tag_at_an_end(text[number.end() :])):
        return None

    def shifted(span: Span) -> Span:
        return span[0] + number.end(), span[1] + number.end()

    return Tag(tag.status, tuple(map(shifted, tag.spans)), tag.word and shifted(tag.word))


def _tag_at_an_end(text: str) -> Tag | None:
    struck = _STRUCK.match(text)
    strokes = (struck.span(1), struck.span(2)) if struck else ()
    for pattern in _TAGS if _may_have_a_tag(text) else ():
        found = pattern.search(text)
        while found:
            word = found.groupdict().get("word")
            signed = re.search(_SIGN, found[0])
            status = vocabulary.tag_status(word or (signed[0] if signed else ""), bool(signed))
            if status and found[0] != text:
                apart = [span for span in strokes if not found.start() <= span[0] < found.end()]
                return Tag(status, (found.span(), *apart), found.span("word") if word else None)
            found = pattern.search(text, found.start() + 1)
    return Tag("done", strokes) if strokes else None


def untagged(text: str, only: TaskStatus | None = None) -> str:
    """The text without its status."""
    while (tag := tag_in(text)) and only in (None, tag.status):
        for start, end in sorted(tag.spans, reverse=True):
            text = text[:start] + text[end:]
        text = " ".join(text.split())
    return text


@once_per_line
def untagged_content(line: MarkdownLine) -> str:
    return untagged(line.content) if tag_of(line) else line.content


def _written(line: MarkdownLine) -> str:
    text = line.text[line.content_at :]
    tail = _TAIL.search(text) if "#" in text or "<!--" in text else None
    return text[: tail.start()] if tail else text.rstrip()


@once_per_line
def tag_of(line: MarkdownLine) -> Tag | None:
    return tag_in(_written(line))


def words_in_use(lines: Sequence[MarkdownLine]) -> list[str]:
    tags = ((line, tag_of(line)) for line in lines)
    return [_written(line)[slice(*tag.word)] for line, tag in tags if tag and tag.word]


def with_tag(line: MarkdownLine, status: TaskStatus, in_use: Sequence[str] = ()) -> list[TextEdit]:
    """The edits that give the line this status, in the style of the tag that it has."""
    text, tag, at = _written(line), tag_of(line), line.start + line.content_at
    current = text[slice(*tag.word)] if tag and tag.word else ""
    word = vocabulary.word_for(status, current or "OPEN", in_use)
    if vocabulary.tag_status(word, False) != status:
        word = word.upper()
    if not tag or (not tag.word and (status == "skipped" or "~~" in text)):
        return [*without_tag(line), new_tag(line, word)]
    start, end = tag.spans[0]
    sign = "✅" if status == "done" else "⬜"
    signs = re.compile(_SIGN).finditer(text, start, end)
    edits = [(at + found.start(), at + found.end(), sign) for found in signs]
    return edits + ([(at + tag.word[0], at + tag.word[1], word)] if tag.word else [])


def new_tag(line: MarkdownLine, word: str) -> TextEdit:
    end = line.start + line.content_at + len(_written(line))
    return end, end, f" [{word}]"


def without_tag(line: MarkdownLine) -> list[TextEdit]:
    text, tag, at = _written(line), tag_of(line), line.start + line.content_at
    spans = tag.spans if tag else ()
    return [
        (at + (len(text[:start].rstrip()) if end == len(text) else start), at + end, "")
        for start, end in spans
    ]
