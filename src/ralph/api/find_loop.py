"""Finds the loop that a name, an id or the current folder refers to."""

import shlex
from pathlib import Path

from ralph.core.text import join_some
from ralph.errors import BadInput
from ralph.repo import Checkout
from ralph.store.loops import DEFAULT, Loop, check_name, known_loops, loops_in


def all_loops(start: Path) -> list[Loop]:
    """This repository's loops, then the others that have run for this user."""
    return list(dict.fromkeys([*_local(start), *known_loops()]))


def find_loop(name: str | None, start: Path) -> Loop:
    """Find a loop by name or id from any folder, or else the only loop of this repository."""
    if loop := _existing(name, start):
        return loop
    if name:
        raise BadInput(f"There is no loop {name!r}. `ralph list` shows those there are.")
    raise BadInput("There is no loop here. Name one from `ralph list`, or start with `ralph init`.")


def loop_to_run(name: str | None, start: Path) -> Loop:
    """As `find_loop`, but a repository with no loop gets `default`, which its first run makes."""
    if name in (None, DEFAULT):
        root = Checkout.find(start).root if name is None or repository_root(start) else None
        if root and (name or not loops_in(root)):
            return Loop(root, DEFAULT)
    return find_loop(name, start)


def new_loop(name: str | None, start: Path) -> Loop:
    """A loop that isn't there yet, in this repository."""
    check_name(name or DEFAULT)
    loop = Loop(Checkout.find(start).root, name or DEFAULT)
    if loop.exists():
        raise BadInput(f"The loop {loop.name} exists already. Give the new one another name.")
    return loop


def name_in_commands(loop: Loop) -> str:
    """The loop's name after a space, for a suggested command. Empty if it is the only loop."""
    return "" if loops_in(loop.root) in ([], [loop]) else f" {shlex.quote(loop.name)}"


def _existing(name: str | None, start: Path) -> Loop | None:
    for loops in (_local(start), known_loops() if name else []):
        matches = [loop for loop in loops if name in (None, loop.name, loop.id)]
        if len(matches) > 1:
            choices = [f"{loop.id} ({loop.root})" if name else loop.name for loop in matches]
            raise BadInput(f"Which loop? Name one of: {join_some(choices, 10)}.")
        if matches:
            return matches[0]
    return None


def _local(start: Path) -> list[Loop]:
    return loops_in(root) if (root := repository_root(start)) else []


def repository_root(start: Path) -> Path | None:
    try:
        return Checkout.find(start).root
    except BadInput:
        return None
