"""The tests that a rerun is for. chosen.json lists their names by file; see also chosen.cjs.

A file is known by the end of its path, so a namesake in another folder may run too.
"""

from __future__ import annotations

import json
import os
import re
from collections import defaultdict

from .channel import SCRATCH

# What an id drops from a name or adds to it: colours, blanks and a namesake's number.
_UNSTABLE = re.compile(r"\x1b\[[0-9;]*m|( #\d+)+$|[\s\x00-\x1f\x7f-\x9f]")


def _load() -> dict[str, list[str]]:
    try:
        with open(os.path.join(SCRATCH, "chosen.json"), encoding="utf-8") as file:
            return dict(json.load(file))
    except FileNotFoundError:  # imported outside a gate
        return {}


CHOSEN = _load()  # empty in a full run


def endings(path: str) -> list[str]:
    parts = os.path.normpath(path).split("/")
    return ["/".join(parts[at:]) for at in range(len(parts))]


def select(tests: list[tuple[str, str]]) -> list[bool]:
    """Say which of these (file, name) pairs to run.

    If a chosen name isn't in its file, as when names hold a path or a random value, all of it runs.
    """
    found = defaultdict(set)
    for file, name in tests:
        found[file].add(_stable(name))
    kept = {}
    for file, names in found.items():
        wanted = {_stable(name) for ending in endings(file) for name in CHOSEN.get(ending, ())}
        kept[file] = wanted if wanted <= names else names
    return [_stable(name) in kept[file] for file, name in tests]


def _stable(name: str) -> str:
    return _UNSTABLE.sub("", name)
