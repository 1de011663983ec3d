"""Reads YAML plans, and edits them in place so that comments and layout stay.

ruamel.yaml gives the positions, and the values of any file that `plain_yaml` doesn't read.
"""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

from ralph.core.text import TextEdit, one_line
from ralph.errors import BadInput
from ralph.plans import plain_yaml
from ralph.plans.documents import Document
from ralph.plans.json_text import Route

_BARE = re.compile(r"(?!(?i:true|false|null|yes|no|on|off)$)[^\W\d][\w./-]*(?: [\w./-]+)*")
# BMAD's template gives `key: {project-root}/docs`, which its agents read and YAML forbids.
_PLACEHOLDER = re.compile(r"^(\w+: +)\{(?=[\w-]+\}[^\s,\]}])", re.MULTILINE)


def flow(value: object) -> str:
    """The value as YAML on one line."""
    if isinstance(value, str) and _BARE.fullmatch(value):
        return value
    text = json.dumps(value, ensure_ascii=False)
    return text if text.isprintable() else json.dumps(value)


class YamlText:
    def __init__(self, document: Document) -> None:
        self.document = document
        self.data: Any = plain_yaml.load(document.text)
        self._plain = self.data is not None
        if not self._plain:
            self._budget = 10 * len(document.text)  # aliases can multiply without end
            try:
                self.data = self._value(self._root) if self._root else {}
            except RecursionError:
                raise BadInput(f"{document.path} nests too deeply. Flatten it.") from None
        if not isinstance(self.data, dict | list):
            raise BadInput(f"{document.path} should hold a YAML mapping or list.")

    @cached_property
    def _root(self) -> Any:
        from ruamel.yaml import YAML
        from ruamel.yaml.error import YAMLError

        try:
            return YAML(typ="base", pure=True).compose(_PLACEHOLDER.sub(r"\1_", self.document.text))
        except (YAMLError, ValueError, AssertionError) as problem:
            mark = getattr(problem, "problem_mark", None)
            place = f", line {mark.line + 1}" if mark else ""
            fault = one_line(str(getattr(problem, "problem", None) or problem), 100)
            raise BadInput(
                f"{self.document.path}{place}: not valid YAML ({fault}). Fix it."
            ) from None

    def _value(self, node: Any) -> Any:
        self._budget -= 1
        if self._budget < 0:
            raise BadInput(f"{self.document.path} repeats its aliases too often. Write them out.")
        if node.id == "scalar":
            if node.value[:1] == "_" and self.document.text[node.start_mark.index] == "{":
                return "{" + node.value[1:]
            return node.value if node.style else plain_yaml.scalar(node.value)
        if node.id == "sequence":
            return [self._value(item) for item in node.value]
        return {str(key.value): self._value(value) for key, value in node.value}

    def _member(self, route: Route) -> tuple[Any, Any]:
        """The key, if it has one, and the value."""
        key, node = None, self._root
        for step in route:
            if isinstance(step, int):
                key, node = None, node.value[step]
            else:
                key, node = next(p for p in reversed(node.value) if str(p[0].value) == step)
        return key, node

    def _end(self, node: Any, key: Any = None) -> int:
        """Where a value's own text ends, before any comments and blank lines."""
        if node.id != "scalar" and not node.flow_style:
            last = node.value[-1]
            return self._end(last[1], last[0]) if node.id == "mapping" else self._end(last)
        text = self.document.text
        if key is not None and node.start_mark.index == node.end_mark.index:
            return text.find(":", key.end_mark.index) + 1
        return len(text[: node.end_mark.index].rstrip())

    def _line_end(self, at: int) -> int:
        found = re.compile(r"[\r\n]|\Z").search(self.document.text, at)
        return found.start() if found else at

    def _lines(self, route: Route) -> tuple[int, int]:
        """From the start of a member's first line to the end of its last."""
        key, node = self._member(route)
        if self._member(route[:-1])[1].flow_style:
            raise BadInput(f"{self.document.path}: give each task lines of its own first.")
        text, at = self.document.text, (key or node).start_mark.index
        at = at if key else text.rfind("-", 0, at)
        start = max(text.rfind("\n", 0, at), text.rfind("\r", 0, at)) + 1
        return start, self._line_end(self._end(node, key))

    def repeated_key(self, route: Route) -> str | None:
        if self._plain:
            return None
        keys = [str(key.value) for key, _ in self._member(route)[1].value]
        return next((key for at, key in enumerate(keys) if key in keys[:at]), None)

    def line_of(self, route: Route) -> int:
        key, node = self._member(route)
        return int((key or node).start_mark.line) + 1

    def replace(self, route: Route, value: object) -> TextEdit:
        key, node = self._member(route)
        start, end = node.start_mark.index, self._end(node, key)
        if node.anchor or start < key.end_mark.index:
            raise BadInput(
                f"{self.document.path}, line {key.start_mark.line + 1}: this value is shared "
                "through a YAML anchor. Give the task its own."
            )
        if start >= end or node.start_mark.line != key.start_mark.line:
            return key.end_mark.index, end, f": {flow(value)}"
        quote = getattr(node, "style", None)
        if quote in ("'", '"') and flow(value) == value:
            return start, end, f"{quote}{value}{quote}"
        return start, end, flow(value)

    def append(self, route: Route, value: object, key: str | None = None) -> list[TextEdit]:
        owner, node = self._member(route)
        if node.id == "scalar" or not node.value:  # nothing there yet
            margin = " " * (owner.start_mark.column + 2 if owner else 0)
            start = owner.end_mark.index if owner else node.start_mark.index
            block = f"{':' * bool(owner)}\n{_block(value, key, margin)}"
            return [(start, self._end(node, owner), block)]
        if node.flow_style:
            last = node.value[-1]
            at = self._end(last[1], last[0]) if node.id == "mapping" else self._end(last)
            return [(at, at, f", {flow(value)}" if key is None else f", {key}: {flow(value)}")]
        at = self._line_end(self._end(node))
        return [(at, at, f"\n{_block(value, key, self._margin(route, node))}")]

    def _margin(self, route: Route, node: Any) -> str:
        if node.id == "mapping":
            return " " * int(node.value[0][0].start_mark.column)
        line = self.document.text[slice(*self._lines((*route, 0)))]
        return line[: len(line) - len(line.lstrip(" "))]

    def splice(self, route: Route, members: Sequence[tuple[str, object]]) -> TextEdit:
        margin = self._margin(route[:-1], self._member(route[:-1])[1])
        keyed = isinstance(route[-1], str)
        blocks = (_block(value, key if keyed else None, margin) for key, value in members)
        return *self._lines(route), "\n".join(blocks)

    def remove(self, route: Route) -> list[TextEdit]:
        start, end = self._lines(route)
        text = self.document.text
        if start:
            return [(start - (2 if text[:start].endswith("\r\n") else 1), end, "")]
        return [(0, len(text) - len(text[end:].lstrip("\r\n")), "")]

    def insert(self, route: Route, copy_of: Route, behind: bool) -> TextEdit:
        block = re.sub(r"\r\n?", "\n", self.document.text[slice(*self._lines(copy_of))])
        start, end = self._lines(route)
        return (end, end, f"\n{block}") if behind else (start, start, f"{block}\n")

    def insert_new(self, behind: Route, key: str, value: object) -> TextEdit:
        margin = self._margin(behind[:-1], self._member(behind[:-1])[1])
        end = self._lines(behind)[1]
        return end, end, f"\n{_block(value, key, margin)}"


def _block(value: object, key: str | None, margin: str) -> str:
    """A member of a mapping, or without a key, an item of a list."""
    name = key if key is None or re.fullmatch(r"\w[\w.-]*", key) else flow(key)
    lead = f"{margin}- " if key is None else f"{margin}{name}:"
    if not isinstance(value, Mapping):
        return f"{lead.rstrip()} {flow(value)}"
    lines = f"\n{margin}  ".join(f"{name}: {flow(inner)}" for name, inner in value.items())
    return lead + (lines if key is None else f"\n{margin}  {lines}")
