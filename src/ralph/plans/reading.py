"""Finds plans, and reads one in whichever format its content shows."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ralph.core.tasks import Plan
from ralph.errors import BadInput
from ralph.plans import pageai, prd_json, tasks_json
from ralph.plans.documents import Document, NoTasks, ParsedPlan, PlanFiles
from ralph.plans.ids import with_resolved_ids
from ralph.plans.json_rows import rows_of
from ralph.plans.json_text import JsonText

# "[" alone isn't enough: Markdown may begin with a link, a badge or a box.
_JSON = re.compile(r'\s*+(?:\{(?![{%])|//|/\*|\[\s*+(?:[{\["/]|\]\s*\Z|\Z))')
_FENCED_JSON = re.compile(r"```(?:json)?\s++[\[{](?>(?:[^`]++|`(?!``))*)```\s*")
PLAN_NAMES = ("tasks.json", "prd.json", "feature_list.json", "tasks.md")
CHECKLIST_NAMES = ("fix_plan.md", "@fix_plan.md", "IMPLEMENTATION_PLAN.md")
_FOLDERS = (".", ".agent", ".ralph", "ralph", "scripts/ralph", "plans", "tasks")
_FEATURE_FOLDERS = ("relentless/features", "specs")
_TICKET_FOLDERS = ("doc/tickets", "docs/tickets", "tickets")


def load(path: Path, root: Path | None = None) -> Plan:
    """Read a plan's file or folder. Files that the plan names are read only inside `root`."""
    return _load(*locate(path, root))


def load_copy(plan: Plan, root: Path, changed: Mapping[str, bytes]) -> Plan:
    """Read the plan with some files, named relative to `root`, replaced by the given bytes."""
    source, path = locate(plan.path, root)
    root = root.resolve()
    copies = {root / name: data for name, data in changed.items()}
    return _load(PlanFiles(source.root, copies), path)


def _load(source: PlanFiles, path: Path) -> Plan:
    return replace(with_resolved_ids(read(source, path).plan), root=source.root)


def locate(path: Path, root: Path | None) -> tuple[PlanFiles, Path]:
    """Return the folder that the plan's files have to stay in, and the plan's absolute path."""
    path = Path(os.path.abspath(path))
    path = Path(os.path.realpath(path.parent), path.name)
    if root is not None and path.is_relative_to(root := root.resolve()):
        return PlanFiles(root), path
    path = Path(os.path.realpath(path))
    folder = path if os.path.isdir(path) else path.parent
    return PlanFiles(folder.parent if folder.name == pageai.FOLDER else folder), path


def read(source: PlanFiles, path: Path) -> ParsedPlan:
    if os.path.isdir(path):
        return _read_folder(source, path)
    document = source.read(path)
    if _JSON.match(document.text) or _FENCED_JSON.fullmatch(document.text):
        return _read_json(source, document)
    return _read_markdown(source, document)


def _read_markdown(source: PlanFiles, document: Document) -> ParsedPlan:
    from ralph.plans import checklist, heading_tasks, markdown, speckit

    page = markdown.Page(document)
    if reading := heading_tasks.read(source, page):
        return reading
    if speckit.recognises(page):
        return speckit.read(source, page)
    return checklist.read(source, page)


def _read_json(source: PlanFiles, document: Document) -> ParsedPlan:
    text = JsonText(document)
    if tasks_json.recognises(text):
        return tasks_json.read(source, text)
    rows = rows_of(text)
    if pageai.recognises(rows):
        return pageai.read(source, text, rows)
    return prd_json.read(source, text, rows)


def _read_folder(source: PlanFiles, folder: Path) -> ParsedPlan:
    if path := source.beside(folder, *PLAN_NAMES, *CHECKLIST_NAMES):
        return read(source, path)
    from ralph.plans import tickets

    return tickets.read(source, folder)


def find(root: Path) -> list[Path]:
    """List the plans that no loop owns, broken ones too, so that their faults are shown."""
    root = root.resolve()
    source = PlanFiles(root)
    found: list[Path | None] = []
    for folder in (root / name for name in _FOLDERS):
        found += [source.beside(folder, name) for name in PLAN_NAMES + CHECKLIST_NAMES]
    for parent in (root / name for name in _FEATURE_FOLDERS):
        for name in source.names(parent):
            found += [source.beside(parent / name, plan) for plan in ("prd.json", "tasks.md")]
    folder = root / "docs/plans"
    found += [folder / name for name in source.names(folder) if name.lower().endswith(".md")]
    found += [root / name for name in _TICKET_FOLDERS if os.path.isdir(root / name)]
    plans = [path for path in found if path and source.holds(path) and _is_plan(path, root)]
    # A prd.json is converted from the tasks.md beside it, and is the one that gets marked.
    converted = {path.parent for path in plans if path.name.lower() == "prd.json"}
    plans = [p for p in plans if p.name.lower() != "tasks.md" or p.parent not in converted]
    by_target = {os.path.realpath(path): path for path in reversed(plans)}
    return [path for path in plans if path in by_target.values()]


def _is_plan(path: Path, root: Path) -> bool:
    if os.path.exists(path.parent / "loop.toml") or path.name.lower() == "readme.md":
        return False
    try:
        plan = load(path, root)
    except BadInput as fault:
        return not isinstance(fault, NoTasks)
    # Design notes have numbered lists too.
    return plan.format != "numbered" or path.parent != root / "docs/plans"
