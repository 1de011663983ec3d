"""Small JSON files that carry the version of their format."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ralph.errors import CannotWork
from ralph.system.files import write_atomically

# What reading one raises, or taking its fields apart, when it isn't as it was written.
UNREADABLE = (FileNotFoundError, ValueError, KeyError, TypeError)


class FromLaterRalph(CannotWork):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} was written by a later Ralph. Upgrade this one.")


def read(path: Path, version: int) -> dict[str, Any]:
    """Return the file's fields, or raise one of UNREADABLE if it is missing or damaged."""
    fields = {**json.loads(path.read_bytes())}
    if fields.pop("version", 1) > version:
        raise FromLaterRalph(path)
    return fields


def write(path: Path, version: int, fields: Mapping[str, object]) -> None:
    write_atomically(path, json.dumps({"version": version, **fields}).encode())
