"""The list of lessons under one heading of a file, and the few changes that `--learn` may make."""

import re
from dataclasses import dataclass

from ralph.core.reply import UnusableAnswer, json_in, tagged_block
from ralph.core.text import TextEdit, one_line, plain

HEADING = "Lessons from earlier runs"
MAX_CHANGES = 3  # lessons added at a time, and again removed
MAX_LESSONS = 15
LONGEST_LESSON = 300  # characters

_END = r"(?:\r\n|\r|\n|\Z)"
_HEADING = re.compile(rf"(?i)(?<![^\r\n])#+[ \t]+{HEADING}[ \t]*{_END}")
_NEXT_HEADING = re.compile(r"(?<![^\r\n])#+[ \t]")
# With the indented lines onto which a formatter may have wrapped it.
_LESSON = re.compile(rf"(?<![^\r\n])[-*+][ \t]+([^\r\n]*{_END}(?:[ \t]+\S[^\r\n]*{_END})*)")
# A box or a promise means something to the runner. Agent CLIs run !`this` and read in @this/file.
_NOT_PROSE = re.compile(r"(?i)\A\[.?\]|</?promise|<!--|!`|```|(?<!\S)@\S*[/.]\w")


@dataclass(frozen=True)
class LessonChange:
    add: tuple[str, ...] = ()
    remove: tuple[str, ...] = ()


def read_change(message: str, text: str) -> LessonChange:
    """Parse the agent's answer as a change to `text`, or raise UnusableAnswer."""
    if (block := tagged_block("lessons", message)) is None:
        raise UnusableAnswer(["There is no lessons block: put its tags on lines of their own."])
    data = json_in("lessons", block)
    if not isinstance(data, dict) or data.keys() - {"add", "remove"}:
        raise UnusableAnswer(['The JSON is an object with no fields but "add" and "remove".'])
    add, remove = _lines(data, "add"), _lines(data, "remove")
    have = lessons_in(text)
    faults = [f"This is none of the lessons: {line}" for line in remove if line not in have]
    for line in add:
        if len(line) > LONGEST_LESSON:
            faults.append(f"This is over {LONGEST_LESSON} characters: {one_line(line, 60)}")
        if found := _NOT_PROSE.search(line):
            faults.append(f"A lesson is plain prose, without {found[0]}")
    if faults:
        raise UnusableAnswer(faults)
    change = LessonChange(
        tuple(line for line in add if line not in have),
        tuple(line for line in remove if line not in add),
    )
    edits(change, text)
    return change


def _lines(data: dict[str, object], field: str) -> list[str]:
    lines = data.get(field, [])
    if not isinstance(lines, list) or not all(isinstance(line, str) for line in lines):
        raise UnusableAnswer([f'"{field}" should be a list of strings.'])
    if len(lines) > MAX_CHANGES:
        raise UnusableAnswer(
            [f'"{field}" has over {MAX_CHANGES} lessons. Keep those that matter most.']
        )
    return list(dict.fromkeys(filter(None, (_tidy(line).removeprefix("- ") for line in lines))))


def _tidy(line: str) -> str:
    return " ".join(plain(line).split())


def lessons_in(text: str) -> list[str]:
    return [_tidy(found[1]) for found in _listed(text)]


def _listed(text: str) -> list[re.Match[str]]:
    if not (heading := _HEADING.search(text)):
        return []
    following = _NEXT_HEADING.search(text, heading.end())
    return list(
        _LESSON.finditer(text, heading.end(), following.start() if following else len(text))
    )


def edits(change: LessonChange, text: str) -> list[TextEdit]:
    """The edits that apply the change to the text as it is now."""
    listed, have = _listed(text), lessons_in(text)
    gone = [(*found.span(), "") for found in listed if _tidy(found[1]) in change.remove]
    if not (new := [line for line in change.add if line not in have]):
        return gone
    if len(have) - len(gone) + len(new) > MAX_LESSONS:
        raise UnusableAnswer([f"That would make over {MAX_LESSONS} lessons. Remove some first."])
    heading = _HEADING.search(text)
    at = listed[-1].end() if listed else heading.end() if heading else len(text)
    lead = "\n" if at and text[at - 1] not in "\r\n" else ""
    if not listed:
        lead += "\n" if heading else "\n" * bool(text) + f"## {HEADING}\n\n"
    return [*gone, (at, at, lead + "".join(f"- {line}\n" for line in new))]
