"""Makes mutants: copies of a source file, each with one small fault."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from ralph.core.text import one_line
from ralph.judge.proof.syntax import SourceFile, function_around, is_comment, span, walk, words_in

if TYPE_CHECKING:
    from ast_grep_py import SgNode

_PAIRS = (
    *(("<", ">="), (">", "<="), ("==", "!="), ("===", "!=="), ("in", "not in"), ("is", "is not")),
    *(("+", "-"), ("*", "/"), ("+=", "-="), ("&&", "||"), ("and", "or")),
    *(("True", "False"), ("true", "false")),
)
_OPPOSITES = dict(_PAIRS) | {b: a for a, b in _PAIRS}
_OPERATIONS = (
    *("binary_expression", "binary_operator", "boolean_operator", "comparison_operator"),
    *("augmented_assignment", "augmented_assignment_expression", "compound_assignment_expr"),
)
_CONDITIONALS = ("if_statement", "elif_clause", "if_expression", "ternary_expression")
_NUMBERS = ("integer", "float", "number", "int_literal", "float_literal", "integer_literal")
_STRINGS = ("string", "template_string", "interpreted_string_literal", "string_literal")
_STATEMENTS = (
    *("expression_statement", "raise_statement", "throw_statement", "assignment_statement"),
    "inc_statement",
)
_NEVER_RUN = (
    *("type", "type_annotation", "type_alias_declaration", "interface_declaration", "literal_type"),
    *("import_statement", "import_declaration", "attribute_item", "assert_statement", "decorator"),
)
_LOOPS = ("while_statement", "for_statement", "do_statement", "while_expression", "loop_expression")
# A test that pins a stub shows nothing.
_STUB = r"not.?(yet.)?implemented|\b(todo|unimplemented)!|[\"'`]todo\b"
# A mutant must not point the product at another address, or make it delete something else.
_RISKY = (
    r"://|localhost|\d\.\d+\.\d+\.\d|(?<![a-z])(host|port|listen|connect|kill|rmtree|unlink"
    r"|rm|rmdir|rmSync|RemoveAll|remove_dir_all|remove_file|os\.remove)(?![a-z])"
)
# A wrong value keeps its type where it can, so that a test of the type alone doesn't notice it.
_WRONG_IN_PYTHON = (
    "(lambda v: not v if v is None or isinstance(v, bool) "
    "else v + 1 if isinstance(v, (int, float)) "
    'else v + "?" if isinstance(v, str) else v + b"?" if isinstance(v, bytes) '
    'else type(v)(() if v else ["??"]) if type(v) in (list, tuple, dict, set) '
    'else __import__("unittest.mock").mock.MagicMock(spec=v))(({}))'
)
_WRONG_IN_JAVASCRIPT = (
    '(function wrong(v) {{ return typeof v === "number" ? v + 1 : typeof v === "string" ? v + "?" '
    ': typeof v === "function" ? () => {{}} : !v || typeof v !== "object" ? !v '
    ': Array.isArray(v) ? (v.length ? [] : ["?"]) : v instanceof Promise ? v.then(wrong) '
    ": Object.assign(Object.create(Object.getPrototypeOf(v)), {{ wrong: true }}); }})(({}))"
)
_WRONG_VALUES = {  # by the grammar, and the type that the function declares
    "python": ((".*", _WRONG_IN_PYTHON),),
    "javascript": ((".*", _WRONG_IN_JAVASCRIPT),),
    **dict.fromkeys(("typescript", "tsx"),
                    ((".*", _WRONG_IN_JAVASCRIPT.replace("wrong(v)", "wrong(v: any): any")),)),
    "go": (("bool", "!({})"), (r"(u?int|float)\d*", "({}) + 1"), ("string", '({}) + "?"'),
           (r"\[\].*", "({})[:0]")),
    "rust": (("bool", "!({})"), (r"[iu](\d+|size)", "({}) ^ 1"), (r"f\d+", "({}) + 1.0"),
             (r"(String|&.*str|Vec<|Option<).*",
              "if false {{ {} }} else {{ Default::default() }}")),
}  # fmt: skip


@dataclass(frozen=True)
class Mutant:
    file: SourceFile = field(repr=False)
    start: int
    end: int
    replacement: str
    rank: int  # of its kind of fault; a lower one is more often noticed by an assertion
    is_result: bool = False  # it spoils what a function returns

    @property
    def content(self) -> bytes:
        before, after = self.file.text[: self.start], self.file.text[self.end :]
        gap = " " * before[-1:].isalpha()  # as after the `if` of `if(a) or b`
        return (before + gap + self.replacement + after).encode()

    @property
    def line(self) -> int:
        return self.file.text.count("\n", 0, self.start) + 1

    @property
    def functions(self) -> list[str]:
        """The names of the classes and functions that it is in, the outermost first."""
        return [one.name for one in self.file.functions if one.start <= self.start < one.end]

    def __str__(self) -> str:
        text = self.file.text
        old, new = one_line(text[self.start : self.end], 80), one_line(self.replacement, 100)
        fault = "returns a wrong value" if self.is_result else f"has `{new}`"
        return f"{self.file.path}:{self.line} {fault} in place of `{old}`"


def mutants_of(file: SourceFile, lines: Collection[int] | None = None) -> Iterator[Mutant]:
    """Yield the mutants that touch these lines, which count from 0, or else all of them."""
    rows = file.text.split("\n")

    def is_touched(node: "SgNode") -> bool:
        place = node.range()
        return lines is None or any(n in lines for n in range(place.start.line, place.end.line + 1))

    for node in filter(is_touched, file.nodes):
        found = [(*fault, False) for fault in _faults(node, file.language or "")]
        if value := _returned(node):
            found += [(1, value, text, True) for text in _wrong_values(node, value, file.grammar)]
        for rank, target, replacement, is_result in found:
            if is_touched(target) and file.is_product(span(target)[0]):
                is_safe = not re.search(f"(?i){_STUB}|{_RISKY}", _around(node, rows))
                if is_safe and _may_change(target, node) and not _is_hard_coded(target):
                    yield Mutant(file, *span(target), replacement, rank, is_result)


def most_telling_first(mutants: Iterable[Mutant], mentioned: Collection[str]) -> list[Mutant]:
    """Start in the functions that the tests name, then in those that these call, a line each."""
    by_file: dict[SourceFile, list[Mutant]] = {}
    for mutant in mutants:
        by_file.setdefault(mutant.file, []).append(mutant)
    named = [(file, f) for file in by_file for f in file.functions if f.name in mentioned]
    called = words_in(" ".join(file.text[f.start : f.end] for file, f in named))

    def distance(mutant: Mutant) -> int:
        around = mutant.functions
        if around and around[-1] in mentioned:
            return 0
        return 1 if any(name in called or name in mentioned for name in around) else 2

    ranked = sorted((m for some in by_file.values() for m in some), key=lambda m: m.rank)
    seen: Counter[tuple[str, int]] = Counter()
    keys = {}
    for mutant in ranked:
        place = mutant.file.path, mutant.line
        keys[mutant] = distance(mutant), seen[place]
        seen[place] += 1
    return sorted(ranked, key=keys.__getitem__)


def _faults(node: "SgNode", language: str) -> Iterator[tuple[int, "SgNode", str]]:
    """Yield each way to spoil a node: its rank, the part to replace, and the new text."""
    kind = node.kind()
    if kind in _OPERATIONS:
        parts = node.children()
        if len(parts) == 3 and (opposite := _OPPOSITES.get(parts[1].text())):
            joins_text = opposite in ("-", "/", "-=") and any(p.kind() in _STRINGS for p in parts)
            if not joins_text and (opposite != "not in" or language == "python"):
                yield 1, node, f"{parts[0].text()} {opposite} {parts[2].text()}"
    elif test := _condition(node):
        no, text = "not " if language == "python" else "!", test.text()
        is_wrapped = test.kind() == "parenthesized_expression"
        yield 0, test, f"({no}{text})" if is_wrapped else f"{no}({text})"
    elif (kind in ("true", "false") and node.is_named()) or kind == "boolean_literal":
        yield 2, node, _OPPOSITES[node.text()]
    elif kind in _NUMBERS:
        if digits := re.fullmatch(r"(0|[1-9]\d{0,15})(\.\d+)?", node.text()):
            yield 2, node, f"{int(digits[1]) + 1}{digits[2] or ''}"
    elif kind in _STRINGS:
        if not re.search(r"/|^\W*\.+\W*$", text := node.text()):  # it may be a path
            at = len(text) - (3 if text.endswith(('"""', "'''")) else 1)
            yield 3, node, f"{text[:at]}XX{text[at:]}"
    elif kind in _STATEMENTS and function_around(node) and not _is_needed(node, language):
        never = {"python": "pass", "javascript": ";"}.get(language, "if false {{ {} }}")
        rank = 0 if kind in ("raise_statement", "throw_statement") else 2
        yield rank, node, never.format(node.text())


def _condition(node: "SgNode") -> "SgNode | None":
    test, kind = None, node.kind()
    if kind in _CONDITIONALS:
        test = node.field("condition")
    elif kind == "conditional_expression":  # Python's `a if test else b`
        test = next(iter([n for n in node.named_children() if not is_comment(n)][1:]), None)
    elif kind == "expression_case" and (switch := node.parent()) and not switch.field("value"):
        test = (cases := node.field("value")) and cases.child(0)  # Go's `switch { case test: }`
    return test if test and not test.kind().startswith("let_") else None


def _wrong_values(node: "SgNode", value: "SgNode", grammar: str) -> list[str]:
    declared = _result_type(node)
    forms = (form for type_, form in _WRONG_VALUES[grammar] if re.fullmatch(type_, declared, re.S))
    return [form.format(value.text()) for form in forms]


def _returned(node: "SgNode") -> "SgNode | None":
    """The value that this node returns from a function; of several, the first."""
    kind, body = node.kind(), node.field("body")
    value = None
    if kind in ("return_statement", "return_expression"):
        value = next(iter(node.named_children()), None)
    elif kind == "arrow_function" and body and body.kind() != "statement_block":
        value = body
    elif kind == "function_item" and body and (parts := body.named_children()):
        value = None if parts[-1].text().endswith(";") else parts[-1]
    if value and value.kind() == "expression_list":
        value = value.named_children()[0]
    is_constant = value and re.fullmatch(
        r"None|null|nil|undefined|[\d.]+|[tT]rue|[fF]alse", value.text()
    )
    return None if is_constant or (value and value.kind().endswith("comment")) else value


def _result_type(node: "SgNode") -> str:
    for owner in (node, *node.ancestors()):
        if owner.field("parameters"):
            result = owner.field("result") or owner.field("return_type")
            if result and result.kind() == "parameter_list":
                result = next((part.field("type") for part in result.named_children()), None)
            return result.text() if result else ""
    return ""


def _is_hard_coded(node: "SgNode") -> bool:
    """Whether it is in a stub such as `def ship(kg): return 0`, whose body names nothing."""
    if not ((function := function_around(node)) and (body := function.field("body"))):
        return False
    parameters = function.field("parameters") or function.field("parameter")
    takes = parameters and words_in(parameters.text()) - {"self", "cls", "mut"}
    return bool(takes) and not any(re.search("identifier|this|self", n.kind()) for n in walk(body))


def _is_needed(statement: "SgNode", language: str) -> bool:
    """Whether the code could only crash or fail to build without this statement."""
    text = statement.text()
    if language == "rust":
        return not text.endswith(";") or text.startswith("return")
    return bool(re.match(r"\w+(, \w+)*(: .*)? = " if language == "python" else r"super\(", text))


def _may_change(target: "SgNode", node: "SgNode") -> bool:
    """Types and imports do nothing, and a loop's counter would only make a test hang."""
    inner = target
    for owner in target.ancestors():
        called = owner.field("function")
        if owner.kind() in _NEVER_RUN or (called and called.text() in ("require", "import")):
            return False
        if owner.kind() in _LOOPS:
            in_body = (body := owner.field("body")) and span(body) == span(inner)
            counts = re.match(r"\w+ ?(\+\+|--|[-+]= ?\d)", node.text())
            if not in_body or (counts and not owner.field("right")):
                return False
        inner = owner
    return True


def _around(node: "SgNode", rows: list[str]) -> str:
    """The lines of the statement that a node is in, or of all that it controls."""
    whole = next((n for n in (node, *node.ancestors()) if n.kind().endswith("statement")), node)
    place = whole.range()
    return "\n".join(rows[place.start.line : place.end.line + 1])
