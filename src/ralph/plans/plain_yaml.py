"""Reads the plainest YAML quickly: ruamel.yaml takes several seconds for 10,000 tasks.

Anything unusual or wrong is left to that library, and a test holds the two to the same values.
"""

import json
import re
from decimal import Decimal
from typing import Any

_LINE = re.compile(r"( *+)(- ++)?(?:(\w[\w.-]*+):(?: ++|$))?(.*)")
_VALUE = re.compile(
    r"""(?:(?P<plain>[^\s\-?:,\[\]{}#&*!|>'"%@`](?>(?:[^\s:#]++|:(?=\S)|#| ++(?=[^\s#]))*))"""
    r"""|(?P<json>"[^"\\]*+"|\[(?:"[^"\\]*+"(?>(?:, "[^"\\]*+")*))?\])|'(?P<quoted>[^']*+)'"""
    r"""|\[(?P<words>\w[\w.-]*+(?>(?:, ?\w[\w.-]*+)*))\]|(?P<block>\|-?))(?: ++#.*| *+)"""
)
_UNUSUAL = re.compile("[\0-\t\v-\x1f\x7f-\xa0\u2028\u2029\ud800-\udfff\ufeff-\uffff]")
_NUMBER = re.compile(r"(?:0|-?[1-9][0-9]{0,14})(\.[0-9]{1,15})?")
_CONSTANTS = {"true": True, "false": False, "null": None, "~": None, "": None}


def scalar(text: str) -> Any:
    """An unquoted value. `012` stays text, and 1.10 stays apart from 1.1."""
    if len(text) < 6 and text.lower() in _CONSTANTS:
        return _CONSTANTS[text.lower()]
    if number := text[0] in "-0123456789" and _NUMBER.fullmatch(text):
        return Decimal(text) if number[1] else int(text)
    return text


def load(text: str) -> dict[str, Any] | None:
    """The file's mapping, or None if it isn't plain."""
    text = text.replace("\r\n", "\n")
    if _UNUSUAL.search(text):
        return None
    lines = text.split("\n")
    root: dict[str, Any] = {}
    open_: list[tuple[int, Any]] = [(0, root)]  # each unfinished list or mapping, with its column
    waiting = None  # the key whose value may be on the lines below
    at = 0
    while at < len(lines):
        margin, dash, key, rest = _LINE.match(lines[at]).groups()  # type: ignore[union-attr]
        at, column = at + 1, len(margin)
        if not (dash or key):
            if rest and rest[0] != "#":
                return None
            continue
        if waiting and (column > open_[-1][0] or (dash and column == open_[-1][0])):
            open_.append((column, [] if dash else {}))
            open_[-2][1][waiting] = open_[-1][1]
        while open_[-1][0] > column or (not dash and type(open_[-1][1]) is list):
            open_.pop()
        holder, waiting = open_[-1][1], None
        if open_[-1][0] != column or bool(dash) != (type(holder) is list) or len(open_) > 30:
            return None
        if dash and key:
            holder.append(holder := {})
            open_.append((column := column + len(dash), holder))
        value: Any = None
        if key and (not rest or rest[0] == "#"):
            waiting = key
        elif (found := _VALUE.fullmatch(rest)) and not found["block"]:
            value = _simple(found)
        elif found and key and (block := _block(lines, at, column, found["block"] == "|")):
            value, at = block
        else:
            return None
        if not key:
            holder.append(value)
        elif key in holder:
            return None
        else:
            holder[key] = value
    return root or None


def _simple(found: re.Match[str]) -> Any:
    if found["plain"]:
        return scalar(found["plain"])
    if found["words"]:
        return [scalar(word.strip()) for word in found["words"].split(",")]
    if found["json"]:
        return json.loads(found["json"])
    return found["quoted"]


def _block(lines: list[str], at: int, column: int, final_break: bool) -> tuple[str, int] | None:
    first = lines[at] if at < len(lines) else ""
    width = len(first) - len(first.lstrip(" "))
    end = at
    while end < len(lines) and (not lines[end] or lines[end].startswith(" " * width)):
        end += 1
    if width <= column or not first.strip() or (end == len(lines) and lines[-1]):
        return None
    text = "\n".join(line[width:] for line in lines[at:end]).rstrip("\n")
    return text + "\n" * final_break, end
