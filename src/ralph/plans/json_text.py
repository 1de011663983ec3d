"""Reads JSON as people save it, with comments and trailing commas, and edits it in place."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any, NamedTuple

from ralph.core.text import TextEdit, without_json_comments
from ralph.errors import BadInput
from ralph.plans.documents import Document

MAX_DEPTH = 64

Route = tuple[str | int, ...]  # the keys and indexes that lead to a value

# Decimal keeps an id such as 1.10 apart from 1.1.
_DECODER = json.JSONDecoder(parse_float=Decimal)
_FENCE = re.compile(r"(```(?:(?<=\A```)[a-z]*|\s*+\Z))")  # as pasted from a chat
_COMMA = re.compile(r"\s*,")
_GAP = re.compile(r"[\s,:]*")


class _Member(NamedTuple):
    key: str | int
    start: int
    value_start: int
    end: int


class JsonText:
    def __init__(self, document: Document) -> None:
        self.document = document
        self._strict = document.text  # the same offsets, with what JSON forbids blanked out
        self.data = self._parse()
        if document.text.count("{") + document.text.count("[") <= MAX_DEPTH:
            return
        level = [self.data]
        for _ in range(MAX_DEPTH):
            level = [
                child
                for parent in level
                for child in (parent.values() if type(parent) is dict else parent)
                if type(child) in (dict, list)
            ]
            if not level:
                return
        raise self._too_deep()

    def _parse(self) -> Any:
        path = self.document.path
        try:
            try:
                data = _DECODER.decode(self._strict)
            except json.JSONDecodeError:
                unfenced = _FENCE.sub(lambda fence: re.sub(r"\S", " ", fence[0]), self._strict)
                self._strict = without_json_comments(unfenced)
                data = _DECODER.decode(self._strict)
        except json.JSONDecodeError as problem:
            end = len(self._strict.rstrip())
            line = len(re.findall(r"\r\n?|\n", self._strict[: min(problem.pos, end)])) + 1
            fault = "the file ends too soon" if problem.pos >= end else problem.msg
            fault = re.sub(r"( starting)? at$", "", fault[0].lower() + fault[1:])
            raise BadInput(f"{path}, line {line}: not valid JSON ({fault}). Fix it.") from None
        except RecursionError:
            raise self._too_deep() from None
        except (ValueError, ArithmeticError):
            raise BadInput(f"{path} has a number too long to read. Put it in quotes.") from None
        if not isinstance(data, dict | list):
            raise BadInput(f"{path} should hold a JSON object or list.")
        return data

    def _too_deep(self) -> BadInput:
        return BadInput(f"{self.document.path} nests deeper than {MAX_DEPTH} levels. Flatten it.")

    def repeated_key(self, route: Route) -> str | None:
        """Find a key that appears twice. Parsing would silently keep only the last."""
        keys = Counter(member.key for member in self._members(self._member(route).value_start))
        return next((str(key) for key, count in keys.items() if count > 1), None)

    def replace(self, route: Route, value: object) -> TextEdit:
        member = self._member(route)
        escape = self.document.codec == "cp1252" or "\\u" in self.document.text
        return member.value_start, member.end, json.dumps(value, ensure_ascii=escape)

    def line_of(self, route: Route) -> int:
        return len(re.findall(r"\r\n?|\n", self._strict[: self._member(route).start])) + 1

    def remove(self, route: Route) -> list[TextEdit]:
        text, old = self.document.text, self._member(route)
        siblings = self._members(self._member(route[:-1]).value_start)
        at = siblings.index(old)
        above = len(text[: old.start].rstrip())
        if at + 1 == len(siblings):
            comma = _COMMA.match(self._strict, siblings[at - 1].end) if at else None
            own = _COMMA.match(text, old.end)
            if own or not comma:
                return [(above, own.end() if own else old.end, "")]
            return [(comma.end() - 1, comma.end(), ""), (above, old.end, "")]
        comma = _COMMA.match(self._strict, old.end)
        end = comma.end() if comma else old.end
        if self._indent(old.start) is None:
            return [(old.start, len(text) - len(text[end:].lstrip()), "")]
        return [(above, end, "")]

    def insert(self, route: Route, copy_of: Route, behind: bool) -> TextEdit:
        """Put a copy of one member's text next to another member."""
        old, other = self._member(copy_of), self._member(route)
        block = re.sub(r"\r\n?", "\n", self.document.text[old.start : old.end])
        gap = self._gap(other)
        at = other.end if behind else other.start
        return at, at, gap + block if behind else block + gap

    def _gap(self, member: _Member) -> str:
        """What goes between this member and a neighbour."""
        indent = self._indent(member.start)
        return ", " if indent is None else f",\n{indent}"

    def append(self, route: Route, value: object, key: str | None = None) -> list[TextEdit]:
        """Add to a list or object, laid out like its last member."""
        holder = self._member(route)
        if not (members := self._members(holder.value_start)):
            margin = self._indent(holder.start) or ""
            whole = json.dumps([value] if key is None else {key: value}, indent=2)
            at = self._skip(holder.value_start + 1)
            return [
                (
                    len(self.document.text[:at].rstrip()),
                    at,
                    whole[1:-1].replace("\n", f"\n{margin}"),
                )
            ]
        text, last = self.document.text, members[-1]
        indent = self._indent(last.start)
        written = self._dump(value, last, indent)
        if key is not None:
            tight = self._strict[last.value_start - 1] == ":"
            written = json.dumps(key) + (":" if tight else ": ") + written
        if indent is None:
            space = " " if text[last.start - 1] == " " or '": ' in written else ""
            return [(last.end, last.end, f",{space}{written}")]
        # A comment after the last member stays with it, and a trailing comma stays trailing.
        rest = re.compile(r"[ \t]*(,?)[ \t]*(//[^\r\n]*)?(?=[\r\n])").match(text, last.end)
        if rest and rest[1]:
            return [(rest.end(), rest.end(), f"\n{indent}{written},")]
        if rest and rest[2]:
            return [(last.end, last.end, ","), (rest.end(), rest.end(), f"\n{indent}{written}")]
        return [(last.end, last.end, f",\n{indent}{written}")]

    def splice(self, route: Route, members: Sequence[tuple[str, object]]) -> TextEdit:
        """Put several members in the place of one, laid out like it. A list ignores their keys."""
        old = self._member(route)
        indent = self._indent(old.start)
        written = (
            (f"{json.dumps(key)}: " if isinstance(old.key, str) else "")
            + self._dump(value, old, indent)
            for key, value in members
        )
        return old.start, old.end, self._gap(old).join(written)

    def _dump(self, value: object, like: _Member, indent: str | None) -> str:
        text, model = self.document.text, self._strict[like.value_start : like.end]
        escape = self.document.codec == "cp1252" or (text.isascii() and "\\u" in text)
        if inner := re.match(r"[\[{]\s*[\r\n]([ \t]*)", model):
            step = inner[1].removeprefix(indent or "")
            written = json.dumps(value, indent=step, ensure_ascii=escape)
            return written.replace("\n", "\n" + (indent or ""))
        separators = (", ", ": ") if '": ' in model else (",", ":")
        written = json.dumps(value, separators=separators, ensure_ascii=escape)
        padded = model.startswith("{ ") and isinstance(value, Mapping)
        return f"{{ {written[1:-1]} }}" if padded else written

    def _indent(self, at: int) -> str | None:
        """What precedes the offset on its line, if that is only space."""
        before = self.document.text[:at]
        bare = before.rstrip(" \t")
        return before[len(bare) :] if bare.endswith(("\n", "\r")) else None

    def _top(self) -> _Member:
        start = self._skip(0)
        return _Member("", start, start, len(self._strict))

    def _member(self, route: Route) -> _Member:
        member = self._top()
        for step in route:
            # Of a repeated key the last counts, as it does when reading.
            member = next(m for m in reversed(self._members(member.value_start)) if m.key == step)
        return member

    def _members(self, opening: int) -> Sequence[_Member]:
        members: list[_Member] = []
        at = self._skip(opening + 1)
        while self._strict[at] not in "]}":
            key: str | int = len(members)
            start = at
            if self._strict[opening] == "{":
                key, at = _DECODER.raw_decode(self._strict, at)
                at = self._skip(at)
            _, end = _DECODER.raw_decode(self._strict, at)
            members.append(_Member(key, start, at, end))
            at = self._skip(end)
        return members

    def _skip(self, at: int) -> int:
        gap = _GAP.match(self._strict, at)
        return gap.end() if gap else at


class JsonLines(JsonText):
    """A JSON value on each line, read as a list."""

    def _parse(self) -> Any:
        data = []
        for number, line in enumerate(re.split(r"\r\n?|\n", self._strict), 1):
            try:
                data += [_DECODER.decode(line)] if line.strip() else []
            except (ValueError, ArithmeticError, RecursionError):
                fix = "resolve this merge conflict" if line.startswith("<<<<<<<") else ""
                fault = fix or "not valid JSON. Give each task one line"
                raise BadInput(f"{self.document.path}, line {number}: {fault}.") from None
        self._strict += "]"  # ends the list, whose opening is at -1
        return data

    def _top(self) -> _Member:
        return _Member("", -1, -1, len(self._strict))

    def _gap(self, member: _Member) -> str:
        return "\n" if isinstance(member.key, int) else ", "

    def append(self, route: Route, value: object, key: str | None = None) -> list[TextEdit]:
        if route:
            return super().append(route, value, key)
        end = len(self.document.text.rstrip())
        line = json.dumps(value, separators=(",", ":"))
        return [(end, end, f"\n{line}" if end else f"{line}\n")]
