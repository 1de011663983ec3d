"""Reads Python, JavaScript, TypeScript, Go and Rust with ast-grep: code, functions and tests."""

import posixpath
import re
from collections.abc import Iterator
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_GRAMMARS = {
    ".py": "python",
    ".go": "go",
    ".rs": "rust",
    ".tsx": "tsx",
    **dict.fromkeys((".js", ".jsx", ".mjs", ".cjs"), "javascript"),
    **dict.fromkeys((".ts", ".mts", ".cts"), "typescript"),
}
_FUNCTIONS = (
    *("function_definition", "class_definition", "function_item", "function_declaration"),
    *("generator_function_declaration", "method_declaration", "method_definition"),
    "class_declaration",
)
_UNNAMED_FUNCTIONS = ("arrow_function", "function_expression", "lambda")
_ASSIGNMENTS = ("assignment", "assignment_expression", "variable_declarator")
_STRINGS = ("string", "template_string", "string_literal", "interpreted_string_literal")
_MAX_BYTES = 500_000


class Definition(NamedTuple):
    """A function, a class, a variable or a test."""

    name: str
    start: int  # in characters
    end: int
    code: tuple[str, ...]  # its tokens, without a test's name


def language_of(path: str) -> str | None:
    """TypeScript counts as JavaScript, since a test in one can exercise the other."""
    grammar = _GRAMMARS.get(posixpath.splitext(path)[1])
    return "javascript" if grammar in ("typescript", "tsx") else grammar


def words_in(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text))


def span(node: "SgNode") -> tuple[int, int]:
    place = node.range()
    return place.start.index, place.end.index


def function_around(node: "SgNode") -> "SgNode | None":
    owners = (one for one in node.ancestors() if one.field("parameters") or one.field("parameter"))
    return next(owners, None)


def is_comment(node: "SgNode") -> bool:
    """A docstring is one too."""
    kind = node.kind()
    if kind == "expression_statement":
        return [child.kind() for child in node.named_children()] == ["string"]
    return kind.endswith("comment")


class SourceFile:
    """A file in one of the five languages. One that is missing or can't be read is empty."""

    def __init__(self, path: str, data: bytes | None) -> None:
        from ast_grep_py import SgRoot

        self.path, self.language = path, language_of(path)
        try:
            self.text = data.decode() if data and len(data) < _MAX_BYTES else ""
        except UnicodeDecodeError:
            self.text = ""
        self.grammar = _GRAMMARS[posixpath.splitext(path)[1]]
        self.root = SgRoot(self.text, self.grammar).root()

    @cached_property
    def nodes(self) -> list["SgNode"]:
        return list(walk(self.root))

    @cached_property
    def inline_tests(self) -> list[tuple[int, int]]:
        """Where a Rust file has items that are compiled only for tests."""
        if self.language != "rust":
            return []
        marked = (n for n in self.nodes if _has_attribute(n, r"#\[(cfg\(test\)|(\w+::)?test\b)"))
        found: list[tuple[int, int]] = []
        for node in marked:
            if not found or span(node)[0] >= found[-1][1]:
                found.append((span([node, *_attributes(node)][-1])[0], span(node)[1]))
        return found

    def is_product(self, at: int) -> bool:
        return not any(start <= at < end for start, end in self.inline_tests)

    @cached_property
    def product_code(self) -> tuple[str, ...]:
        """The file's tokens, without comments, layout and inline tests."""
        leaves = (node for node in self.nodes if self.is_product(span(node)[0]))
        return tuple(filter(None, map(self._token, leaves)))

    def with_inline_tests_of(self, other: "SourceFile") -> str:
        text = self.text
        for start, end in reversed(self.inline_tests):
            text = text[:start] + text[end:]
        return "\n".join([text, *(other.text[start:end] for start, end in other.inline_tests)])

    @cached_property
    def functions(self) -> list[Definition]:
        """Its functions and classes, at any depth."""
        found = []
        for node in self.nodes:
            name = node.field("name") if node.kind() in _FUNCTIONS else None
            if node.kind() in _UNNAMED_FUNCTIONS and (owner := node.parent()):
                name = owner.field("name") or owner.field("left") or owner.field("key")
            if name:
                found.append(Definition(name.text().rpartition(".")[2], *span(node), ()))
        return found

    @cached_property
    def variables(self) -> list[Definition]:
        """Those outside functions, in Python and JavaScript, where a test can ask if one exists."""
        nodes = (n for n in self.nodes if n.kind() in _ASSIGNMENTS and not function_around(n))
        named = ((node, node.field("left") or node.field("name")) for node in nodes)
        return [Definition(n.text().rpartition(".")[2], *span(it), ()) for it, n in named if n]

    @cached_property
    def tests(self) -> list[Definition]:
        found = []
        for node in self.nodes:
            if name := self._name_of_test(node):
                owner = node.parent()
                whole = owner if owner and owner.kind() == "decorated_definition" else node
                parts = (part for part in walk(whole) if span(part) != span(name))
                code = tuple(filter(None, map(self._token, parts)))
                title = name.text()[1:-1] if name.kind() in _STRINGS else name.text()
                found.append(Definition(re.sub(r"\\(.)", r"\1", title), *span(whole), code))
        return found

    def _name_of_test(self, node: "SgNode") -> "SgNode | None":
        kind = node.kind()
        if self.language == "javascript":
            called = node.field("function") if kind == "call_expression" else None
            if called and re.match(r"(\w+\.)?(it|test|specify)\b(?!\.describe)", called.text()):
                arguments = node.field("arguments")
                first = next(iter(arguments.named_children()), None) if arguments else None
                return first if first and first.kind() in _STRINGS else None
        elif kind in _FUNCTIONS and kind != "class_definition" and (name := node.field("name")):
            if self.language == "rust":
                return name if _has_attribute(node, r"#\[[\w:]*test") else None
            return name if re.match(r"[tT]est|Example|Fuzz", name.text()) else None
        return None

    def _token(self, node: "SgNode") -> str:
        kind = node.kind()
        if kind in _STRINGS:
            return node.text().strip("\"'")
        if kind == "block" and self.language == "python":
            # Indentation is code there, so a block's token is its length.
            return f"<{sum(not is_comment(child) for child in node.named_children())}>"
        return node.text().strip(",;") if node.is_leaf() and node.parent() else ""


def walk(top: "SgNode") -> Iterator["SgNode"]:
    """Yield the nodes in source order, except comments and the insides of strings."""
    left = [top]
    while left:
        if not is_comment(node := left.pop()):
            yield node
            left += [] if node.kind() in _STRINGS else reversed(node.children())


def _attributes(item: "SgNode") -> Iterator["SgNode"]:
    """The attributes of a Rust item, the nearest first."""
    node = item.prev() if item.kind().endswith(("_item", "use_declaration")) else None
    while node and (node.kind() == "attribute_item" or is_comment(node)):
        if not is_comment(node):
            yield node
        node = node.prev()


def _has_attribute(item: "SgNode", pattern: str) -> bool:
    found = (re.match(pattern, attribute.text()) for attribute in _attributes(item))
    return item.kind() != "attribute_item" and any(found)
