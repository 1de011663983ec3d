"""Backlog.md's tasks folder: tickets whose finished ones move to another folder."""

import re
from dataclasses import replace
from pathlib import Path

from ralph.plans import tickets
from ralph.plans.documents import ParsedPlan, PlanFiles

FOLDERS = ("backlog", ".backlog")
_NAME = re.compile(r"([a-z]{1,20}-(\d{1,15}(?:\.\d{1,5})*))(?:( - |[-_ ])(.*))?\.md", re.I)


def recognises(source: PlanFiles, folder: Path) -> bool:
    if folder.name != "tasks" or folder.parent.name not in FOLDERS:
        return False
    names = [name for name in source.names(folder) if name.lower() != "readme.md"]
    return not names or any(map(_NAME.fullmatch, names))


def read(source: PlanFiles, folder: Path) -> ParsedPlan:
    places = (folder.parent / name for name in ("completed", "archive/tasks"))
    names = (_NAME.fullmatch(file) for place in places for file in source.names(place))
    parsed = tickets.read(source, folder, _NAME, list(filter(None, names)), ("task-1 - ", "To Do"))
    return replace(parsed, plan=replace(parsed.plan, format="backlog"))
