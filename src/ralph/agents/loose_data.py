"""Reading documents whose shape isn't ours: whatever is missing or malformed reads as empty."""

import json
import os
import tomllib
from dataclasses import dataclass
from pathlib import Path

from ralph.core.text import without_json_comments
from ralph.system.files import read_text

_LARGEST = 1e13  # beyond any real count, price or time


@dataclass(frozen=True, slots=True)
class LooseData:
    """A parsed value. Each method takes a dotted path into it, or none for the value itself."""

    value: object = None

    def get(self, path: str = "") -> object:
        value = self.value
        for key in path.split(".") if path else ():
            value = value.get(key) if isinstance(value, dict) else None
        return value

    def at(self, path: str) -> "LooseData":
        return LooseData(self.get(path))

    def text(self, path: str = "") -> str:
        value = self.get(path)
        return value if isinstance(value, str) else ""

    def number(self, path: str = "") -> float | None:
        value = self.get(path)
        if isinstance(value, bool) or not isinstance(value, int | float):
            return None
        return value if 0 <= value < _LARGEST else None

    def count(self, path: str = "") -> int:
        return int(self.number(path) or 0)

    def each(self, path: str = "") -> "list[LooseData]":
        value = self.get(path)
        return [LooseData(item) for item in value] if isinstance(value, list) else []

    def named(self, path: str = "") -> "dict[str, LooseData]":
        value = self.get(path)
        return (
            {key: LooseData(item) for key, item in value.items()} if isinstance(value, dict) else {}
        )


def parse_json(data: bytes | str | None) -> LooseData:
    try:
        return LooseData(json.loads(data or ""))
    except (ValueError, RecursionError):
        return LooseData()


def parse_jsonc(text: str) -> LooseData:
    return parse_json(without_json_comments(text))


def read_settings_file(path: Path) -> LooseData:
    """Read a JSON or TOML file. Any other file reads as empty."""
    if path.suffix not in (".json", ".jsonc", ".toml") or not os.path.isfile(path):
        return LooseData()
    text = read_text(path)
    if path.suffix == ".toml":
        return parse_toml(text)
    return found if (found := parse_json(text)).value is not None else parse_jsonc(text)


def parse_toml(text: str) -> LooseData:
    try:
        return LooseData(tomllib.loads(text))
    except (ValueError, RecursionError):
        return LooseData()
