"""Whether a change to a test file only adds tests, and leaves the old ones as they were."""

import ast
import re
import warnings
from collections.abc import Iterator

# Names that act on the tests around them merely by being defined.
_AFFECTS_OTHER_TESTS = (
    r"(?i)pytest(_.*|mark)|collect_ignore.*|load_tests|run|__.*__"
    r"|(async)?(set_?up|tear_?down)_?(module|class|function|method|testdata)?|(?-i:assert[A-Z].*)"
)
_IMPORT = (
    r"(?m)^(?:import\s*\([^)]*\)|import\s[^;'\"]*?\bfrom\s.*|import\s.*|use\s[^;]*;"
    r"|(?:const|let|var)\s+(?:\{[^}]*\}|\w+)\s*=\s*require\(.*)"
)
_TEST = (
    r"\s*(?:(?:await )?(?:test|it|describe|context|suite)(?:\.(?!only)\w+)*(?:\(|\s+['\"])"
    r"|(?:#\[(?:\w+::)?test|@Test|@test|\[Fact|\[Test)|def test_)"
)
_DECLARATION = r"(?:export |async |pub )*(?:function|const|let|class|func|fn|type|var) (\w+)"
_TOKEN = r"""//.*|"(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|`[^`]*`|\w+|,(?!\s*[])}])|[^\s,;]"""
_UNREADABLE = (SyntaxError, ValueError, RecursionError, MemoryError)


def only_reformats(path: str, old: str | None, new: str | None) -> bool:
    if old is None or new is None or old == new:  # too large to read, or a change of mode
        return False
    if path.endswith(".py"):
        try:
            return ast.dump(_parse(old)) == ast.dump(_parse(new))
        except _UNREADABLE:
            return False
    return bool(re.search(r"\.([cm]?[jt]sx?|go|rs)$", path)) and _tokens(old) == _tokens(new)


def _parse(text: str) -> ast.Module:
    with warnings.catch_warnings(action="ignore"):
        return ast.parse(text)


def _tokens(text: str) -> list[str]:
    tokens = re.findall(_TOKEN, re.sub(r"\((\w+)\) =>", r"\1 =>", text))
    return [f'"{token[1:-1]}"' if token[0] == "'" else token.rstrip() for token in tokens]


def only_adds_tests(path: str, old: str, new: str) -> bool:
    """Whether the change only adds tests, or helpers and fixtures that no old test uses."""
    if path.endswith(".py"):
        try:
            before, after = _parse(old), _parse(new)
            return _only_added_to(before.body, after.body, _names_used(before))
        except _UNREADABLE:
            return False
    if path.endswith(".snap"):
        return _snapshots(old) <= _snapshots(new)
    kept = [_words(found) for found in re.findall(_IMPORT, new)]
    if not all(any(_words(found) <= words for words in kept) for found in re.findall(_IMPORT, old)):
        return False
    lines = _lines(old)
    return lines == list(_without_new_blocks(_lines(new), set(lines), _words(old)))


def _names_used(tree: ast.Module) -> set[str]:
    """Every name that the module uses, with parameters, which is how a test asks for a fixture."""
    return {
        node.id if isinstance(node, ast.Name) else node.arg
        for node in ast.walk(tree)
        if isinstance(node, ast.Name | ast.arg)
    }


def _only_added_to(old: list[ast.stmt], new: list[ast.stmt], used: set[str]) -> bool:
    waiting, new = _one_import_each(old), _one_import_each(new)
    taken = used.union(*map(_defined, waiting))
    imports = {ast.dump(node) for node in waiting if _is_import(node)}
    needed = {
        ast.dump(node) for node in waiting if _is_import(node) and not _is_unused_import(node, used)
    }
    if not needed <= {ast.dump(node) for node in new if _is_import(node)}:
        return False
    waiting = [node for node in reversed(waiting) if not _is_import(node)]
    for node in new:
        if waiting and _same(waiting[-1], node, used):
            waiting.pop()
        elif not (_is_harmless(node, taken) or ast.dump(node) in imports):
            return False
    return not waiting


def _is_import(node: ast.stmt) -> bool:
    return isinstance(node, ast.Import | ast.ImportFrom)


def _is_unused_import(node: ast.stmt, used: set[str]) -> bool:
    """Whether nothing uses this import, and it brings in no tests or hooks."""
    names = [name.partition(".")[0] for name in _defined(node)]
    brings = re.search(r"(?i)(?<!py)(?<!unit)test|fixture|pytest_", ast.unparse(node))
    return bool(names) and not (brings or used.intersection(names))


def _one_import_each(body: list[ast.stmt]) -> list[ast.stmt]:
    """Split imports into one statement a name, and drop docstrings and `pass`."""
    split: list[ast.stmt] = []
    for node in body:
        match node:
            case ast.Import():
                split += [ast.Import([name]) for name in node.names]
            case ast.ImportFrom():
                split += [ast.ImportFrom(node.module, [name], node.level) for name in node.names]
            case ast.Expr(ast.Constant()) | ast.Pass():
                pass
            case _:
                split.append(node)
    return split


def _same(old: ast.stmt, new: ast.stmt, used: set[str]) -> bool:
    if not (isinstance(old, ast.ClassDef) and isinstance(new, ast.ClassDef)):
        return ast.dump(old) == ast.dump(new)

    def heading(node: ast.ClassDef) -> list[str]:
        return [node.name, *map(ast.dump, [*node.bases, *node.keywords, *node.decorator_list])]

    return heading(old) == heading(new) and _only_added_to(old.body, new.body, used)


def _defined(node: ast.stmt) -> list[str]:
    """The names that a statement binds, if that is all it does."""
    match node:
        case ast.FunctionDef() | ast.AsyncFunctionDef() | ast.ClassDef():
            return [node.name]
        case ast.Import([alias]) | ast.ImportFrom(_, [alias]) if alias.name != "*":
            return [alias.asname or alias.name]
        case ast.Assign([ast.Name(name)]) | ast.AnnAssign(ast.Name(name)):
            return [name]
    return []


def _is_harmless(node: ast.stmt, taken: set[str]) -> bool:
    names = _defined(node)
    if not names or any(
        name in taken or re.fullmatch(_AFFECTS_OTHER_TESTS, name) for name in names
    ):
        return False
    marks = getattr(node, "decorator_list", ())
    return not any(re.search(r"\b(autouse|name)=", ast.unparse(mark)) for mark in marks)


def _snapshots(text: str) -> set[str]:
    return {entry.strip() for entry in re.split(r"(?m)^(?=exports\[)", text)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[\w./@-]+", text)) | set(re.findall(r"\w+", text))


def _lines(text: str) -> list[str]:
    """The code without imports, blank lines and comments; an attribute joins the line below it."""
    code = re.sub(
        r"(?m)^([ \t]*(?:#\[|@|\[[A-Z]).*[^{\s])\s*\n\s*", r"\1 ", re.sub(_IMPORT, "", text)
    )
    lines = (line.rstrip() for line in code.splitlines())
    # A comment can be a directive, as in //go:build and // @vitest-environment.
    return [line for line in lines if line and not re.match(r"\s*// [^@+]", line)]


def _without_new_blocks(lines: list[str], old: set[str], taken: set[str]) -> Iterator[str]:
    depth = None
    for line in lines:
        indent = len(line) - len(line.lstrip())
        if depth is not None and indent > depth:
            continue
        if indent == depth and re.match(r"\s*([\])}]|end$)", line):
            depth = depth if line.endswith(("{", "(")) else None
            continue
        declared = re.match(_DECLARATION, line)
        fresh = declared and declared[1] not in taken and declared[1] not in ("TestMain", "init")
        if line not in old and (fresh or re.match(_TEST, line)):
            depth = indent if line.endswith(("{", "(", "[", ",", "do")) or "def " in line else None
        else:
            depth = None
            yield line
