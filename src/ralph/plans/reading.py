"""Finds plans, and reads one in whichever format its content shows."""

import gc
import os
import re
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from ralph.core.tasks import Plan
from ralph.errors import BadInput
from ralph.plans import pageai, prd_json, task_master, tasks_json
from ralph.plans.documents import Document, NoTasks, ParsedPlan, PlanFiles
from ralph.plans.ids import with_resolved_ids
from ralph.plans.json_rows import rows_of
from ralph.plans.json_text import JsonLines, JsonText

# "[" alone isn't enough: Markdown may begin with a link, a badge or a box.
_JSON = re.compile(r'\s*+(?:\{(?![{%])|//|/\*|\[\s*+(?:[{\["/]|\]\s*\Z|\Z))')
_FENCED_JSON = re.compile(r"```(?:json)?\s++[\[{](?>(?:[^`]++|`(?!``))*)```\s*")
_JSON_LINES = re.compile(r"\s*+\{.*\}[ \t]*[\r\n]\s*+[{<]")
_YAML = re.compile(r"^(?:development_status:|tasks:\s+- +\w+:)", re.MULTILINE)
PLAN_NAMES = ("tasks.json", "prd.json", "feature_list.json", "tasks.md")
_YAML_NAMES = ("sprint-status.yaml", "tasks.yaml", "tasks.yml")
CHECKLIST_NAMES = ("fix_plan.md", "@fix_plan.md", "IMPLEMENTATION_PLAN.md")
_FOLDERS = (".", ".agent", ".ralph", "ralph", "scripts/ralph", "plans", "tasks")
_FEATURE_FOLDERS = ("relentless/features", "specs", ".kiro/specs", "openspec/changes")
_TICKET_FOLDERS = ("doc/tickets", "docs/tickets", "tickets", "backlog/tasks", ".backlog/tasks")
_TOOL_FILES = (".taskmaster/tasks/tasks.json", ".beads/issues.jsonl")
_SPRINT_FOLDERS = ("_bmad-output/implementation-artifacts", "docs/sprint-artifacts", "docs")
_EMPTY = {  # what a first task is added to, if the file is blank
    ".json": b'{\n  "version": 1,\n  "tasks": []\n}\n',
    ".yaml": b"tasks:\n",
    ".yml": b"tasks:\n",
}
_UNMARKED = ("numbered", "bullets", "sections", "table")


def load(path: Path, root: Path | None = None) -> Plan:
    """Read a plan's file or folder. Files that the plan names are read only inside `root`."""
    return _load(*locate(path, root))


def load_copy(plan: Plan, root: Path, changed: Mapping[str, bytes]) -> Plan:
    """Read the plan with some files, named relative to `root`, replaced by the given bytes."""
    source, path = locate(plan.address, root)
    root = root.resolve()
    copies = {root / name: data for name, data in changed.items()}
    return _load(source.with_copies(copies), path)


def _load(source: PlanFiles, path: Path) -> Plan:
    # The collector would scan a large plan's many small objects again and again, and free none.
    collecting = gc.isenabled()
    gc.disable()
    try:
        return replace(with_resolved_ids(read(source, path).plan), root=source.root)
    finally:
        if collecting:
            gc.enable()


def split_part(address: Path) -> tuple[Path, str | None]:
    """Split FILE#PART. A file whose own name has a `#` is taken whole."""
    text = str(address)
    for sign in re.finditer("#", text) if not os.path.exists(address) else ():
        if os.path.isfile(text[: sign.start()]):
            return Path(text[: sign.start()]), text[sign.end() :].strip("# ") or None
    return address, None


def locate(address: Path, root: Path | None) -> tuple[PlanFiles, Path]:
    """Return the folder that the plan's files have to stay in, and the plan's absolute path."""
    path, part = split_part(address)
    path = Path(os.path.abspath(path))
    path = Path(os.path.realpath(path.parent), path.name)
    if root is not None and path.is_relative_to(root := root.resolve()):
        return PlanFiles(root, part=part), path
    path = Path(os.path.realpath(path))
    folder = path if os.path.isdir(path) else path.parent
    tools = (pageai.FOLDER, task_master.FOLDER, "backlog", ".backlog", "_bmad-output")
    own = next((one for one in (folder, folder.parent) if one.name in tools), None)
    return PlanFiles(own.parent if own else folder, part=part), path


def read(source: PlanFiles, path: Path) -> ParsedPlan:
    if os.path.isdir(path):
        return _read_folder(source, path)
    document = source.read(path)
    text, suffix = document.text, path.suffix.lower()
    if suffix == ".jsonl" or _JSON_LINES.match(text):
        return _read_lines(source, JsonLines(document))
    if not text.strip() and suffix in _EMPTY:
        return read(source.with_copies({path: _EMPTY[suffix]}), path)
    if _JSON.match(text) or _FENCED_JSON.fullmatch(text):
        return _read_json(source, document)
    if suffix in (".yaml", ".yml") or (suffix != ".md" and _YAML.search(text)):
        return _read_yaml(source, document)
    from ralph.plans import markdown_plan

    return markdown_plan.read(source, document)


def _read_yaml(source: PlanFiles, document: Document) -> ParsedPlan:
    from ralph.plans import bmad, ralphy, yaml_text

    text = yaml_text.YamlText(document)
    return (bmad.read if bmad.recognises(text) else ralphy.read)(source, text)


def _read_lines(source: PlanFiles, text: JsonLines) -> ParsedPlan:
    from ralph.plans import beads

    if beads.recognises(text):
        return beads.read(source, text)
    return prd_json.read(source, text, rows_of(text))


def _read_json(source: PlanFiles, document: Document) -> ParsedPlan:
    text = JsonText(document)
    if task_master.recognises(text):
        return task_master.read(source, text)
    if tasks_json.recognises(text) and source.part in (None, "tasks"):
        return tasks_json.read(source, text)
    rows = rows_of(text, (source.part,) if source.part else None)
    if pageai.recognises(rows):
        return pageai.read(source, text, rows)
    return prd_json.read(source, text, rows)


def _read_folder(source: PlanFiles, folder: Path) -> ParsedPlan:
    from ralph.plans import backlog, tickets

    if folder.name in (*backlog.FOLDERS, task_master.FOLDER) and os.path.isdir(folder / "tasks"):
        folder /= "tasks"
    if path := source.beside(folder, *PLAN_NAMES, *CHECKLIST_NAMES, *_YAML_NAMES, "issues.jsonl"):
        return read(source, path)
    return (backlog.read if backlog.recognises(source, folder) else tickets.read)(source, folder)


def find(root: Path) -> list[Path]:
    """List the plans that no loop owns, broken ones too, so that their faults are shown."""
    root = root.resolve()
    source = PlanFiles(root)
    found: list[Path | None] = []
    for folder in (root / name for name in _FOLDERS):
        found += [
            source.beside(folder, name) for name in PLAN_NAMES + CHECKLIST_NAMES + _YAML_NAMES
        ]
    found += [source.beside(root / name, _YAML_NAMES[0]) for name in _SPRINT_FOLDERS]
    found += [root / name for name in _TOOL_FILES if os.path.isfile(root / name)]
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
        # Ansible, Tekton and others have a tasks.yaml too.
        is_yaml = path.name.lower() in _YAML_NAMES[1:]
        if is_yaml and not re.search(r"\b(?:completed|title):", PlanFiles(root).read(path).text):
            return False
        plan = load(path, root)
    except BadInput as fault:
        return not isinstance(fault, NoTasks)
    # Design notes have numbered lists too.
    return plan.format not in _UNMARKED or path.parent != root / "docs/plans"
