"""Restores only the judging keys of a shared file, such as pyproject.toml or a Makefile."""

import json
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, MutableMapping
from typing import Any

from ralph.core.text import without_json_comments

# Says whether a key judges. A nested key's parts are joined by dots.
KeyFilter = Callable[[str], object]
Blocks = list[tuple[str, str]]  # a file cut into pieces of text, each with its key

_RULE = r"([^\s:=#][^:=#]*?)\s*::?(?![:=])([^;\n#]*)"
_VARIABLE = r"(?:(?:export|override)\s+)*([\w.]+)\s*[:?+!]*="


def restore_keys(name: str, old: str, new: str, picks: KeyFilter) -> str:
    """Return `new` with the picked keys as they are in `old`, or `new` itself if they match."""
    if name.endswith((".json", ".toml")):
        return _restore_parsed_keys(name.endswith(".toml"), old, new, picks)
    cut = _block_splitter(name)
    before, after = ([block for block in cut(text) if picks(block[0])] for text in (old, new))
    if _significant_words(before) == _significant_words(after):
        return new
    pieces = []
    for key, text in cut(new):
        if not picks(key):
            pieces.append(text)
            continue
        pieces += [old_text for old_key, old_text in before if old_key == key]
        before = [block for block in before if block[0] != key]
    if before and cut is _test_block:
        return old
    return "".join(pieces + [text for _, text in before])


def read_json(text: str) -> dict[str, Any]:
    """Parse a JSON object that may have comments, or raise ValueError."""
    data = json.loads(without_json_comments(text).strip() or "{}")
    if not isinstance(data, dict):
        raise ValueError("not an object")
    return data


def _restore_parsed_keys(toml: bool, old: str, new: str, picks: KeyFilter) -> str:
    read: Callable[[str], dict[str, Any]] = tomllib.loads if toml else read_json
    try:
        before = dict(_picked(read(old), picks))
    except (ValueError, RecursionError):
        return new  # nothing could read it on the tip, so it judged nothing
    try:
        data = read(new)
    except (ValueError, RecursionError):
        return old if before else new
    after = dict(_picked(data, picks))
    if before == after:
        return new
    import tomlkit

    document: Any = tomlkit.parse(new) if toml else data
    for keys in [*after, *(before.keys() - after.keys())]:
        table = document
        for key in keys[:-1]:
            if not isinstance(table.get(key), MutableMapping):
                table[key] = {}
            table = table[key]
        if keys not in before:
            del table[keys[-1]]
        elif before[keys] != after.get(keys):
            table[keys[-1]] = before[keys]
    if toml:
        return tomlkit.dumps(document)
    indent = re.search(r"(?m)^[ \t]+", new)
    return json.dumps(document, indent=indent[0] if indent else 2, ensure_ascii=False) + "\n"


def _picked(
    table: Mapping[str, Any], picks: KeyFilter, above: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any]]:
    for key, value in table.items():
        if picks(".".join(keys := (*above, key))):
            yield keys, value
        elif isinstance(value, Mapping):
            yield from _picked(value, picks, keys)


def _block_splitter(name: str) -> Callable[[str], Blocks]:
    if name.endswith((".cfg", ".ini")):
        return lambda text: _keyed(text, r"(?m)^(?=\[)", r"\[([^\]\n]*)")
    if name == ".npmrc":
        return lambda text: _keyed(text, r"(?m)^", r"\s*([\w-]+)")
    return _test_block if name.startswith("vite.") else make_blocks


def _keyed(text: str, boundary: str, key: str) -> Blocks:
    pieces = re.split(boundary, text if text.endswith("\n") else text + "\n")
    return [(found[1] if (found := re.match(key, piece)) else "", piece) for piece in pieces]


def make_blocks(text: str) -> Blocks:
    """Cut a Makefile into blocks. A rule's key is "name:", and a variable's is "name="."""
    blocks = []
    for _, piece in _keyed(text, r"(?m)(?<!\\\n)^(?=[^\s#])", "()"):
        variable, rule = re.match(_VARIABLE, piece), re.match(_RULE, piece)
        blocks.append((f"{variable[1]}=" if variable else f"{rule[1]}:" if rule else "", piece))
    return blocks


def _test_block(text: str) -> Blocks:
    """Cut out the `test: {…}` block, Vitest's settings, from a Vite config."""
    start = re.search(r"""["']?\btest["']?\s*:\s*\{""", text)
    depth = 0
    for brace in re.finditer(r"[{}]", text[start.start() :]) if start else ():
        depth += 1 if brace[0] == "{" else -1
        if start and not depth:
            end = start.start() + brace.end()
            end += text[end:].startswith(",")
            return [
                ("", text[: start.start()]),
                ("test", text[start.start() : end]),
                ("", text[end:]),
            ]
    return [("", text)]


def _significant_words(blocks: Blocks) -> list[list[str]]:
    lines = (line for _, text in blocks for line in text.splitlines())
    return [line.split() for line in lines if line.strip() and not line.lstrip().startswith("#")]
