"""Reads spec-kit's tasks.md, a checklist whose tasks look like `- [ ] T001 [P] [US1] text`."""

import re
from dataclasses import replace

from ralph.core.tasks import Task
from ralph.plans import checklist
from ralph.plans.documents import ParsedPlan, PlanFiles
from ralph.plans.markdown import MarkdownLine, Page, bare, once_per_line
from ralph.plans.markdown_items import Item, items_of

_ID = r"T\d{3,}[a-z]?"
_TASK = re.compile(
    rf"(\[P\] ?)?[*\[]*({_ID})\b[*\]:.]* ?(?:\[P\] ?)?(?:\[(US-?\d+)\] ?)?(.*)", re.I
)
_PARALLEL = re.compile(r"(?:\S+ )?(?:\[US-?\d+\] ?)?\[P\]", re.I)
_NAMED = re.compile(rf"\b{_ID}\b", re.I)
_QUOTES_TASKS = re.compile(r"example|parallel|dependenc|strategy")


@once_per_line
def _parts(line: MarkdownLine) -> re.Match[str] | None:
    return _TASK.match(checklist.text_of(line)) if line.bullet or line.box else None


def _boxless(page: Page) -> bool:
    """One variant writes `- [P] T001`, with no box until the task is done."""
    return any("[P]" in line.text and (p := _parts(line)) and p[1] for line in page.lines)


def recognises(page: Page, criteria: set[int]) -> bool:
    boxes = (line for line in page.boxes if line.start not in criteria)
    # Numbered prose gains a box as each task is done. Read as spec-kit, it would lose the rest.
    named = [bool(_parts(line)) and not line.bullet[:1].isdigit() for line in boxes]
    return named[:1] == [True] or sum(named) * 2 > len(named) or _boxless(page)


def items(page: Page) -> list[Item]:
    boxless = _boxless(page)
    # A box with no id is work only among tasks; elsewhere it is a checklist for the plan's author.
    with_tasks = {_section(line) for line in page.lines if (line.box or boxless) and _parts(line)}
    candidates = items_of(
        page, lambda line: (line.box or (boxless and _parts(line))) and _section(line) in with_tasks
    )
    found, seen = [], set()
    for item in candidates:
        id = parts[2] if (parts := _parts(item.line)) else ""
        if not (id and id in seen) or _is_in_a_phase(item.line):
            seen.add(id)
            found.append(item)
    return found


def read(source: PlanFiles, page: Page, items: list[Item]) -> ParsedPlan:
    names = [(one[2], one[4]) if (one := _parts(item.line)) else ("", "") for item in items]
    checklist.find_details(page, items, names)
    around = checklist.section_texts(page, items)
    tasks = [_task(page, item, around) for item in items]
    return checklist.parsed_list(
        source,
        page,
        "spec-kit",
        items,
        _batched(items, tasks),
        add=lambda task: checklist.append(page, items[-1], _numbered(task)),
        split=lambda index, parts: checklist.split(page, items[index], [*map(_numbered, parts)]),
        id_shape=_ID,
    )


def _batched(items: list[Item], tasks: list[Task]) -> list[Task]:
    """Neighbours marked [P] under one heading share a batch, until one names another of them."""
    batched, members = list(tasks), set[str]()
    batch = section = 0
    for place, (item, task) in enumerate(zip(items, tasks, strict=True)):
        if not _PARALLEL.match(item.line.content):
            members = set()
            continue
        text = "\n".join([task.title, *(line.text for line in item.body)])
        named = {id.upper() for id in _NAMED.findall(text)}
        if not members or section != _section(item.line) or not members.isdisjoint(named):
            batch, section, members = place, _section(item.line), set()
        members.add(task.id.upper())
        batched[place] = replace(task, batch=batch)
    return batched


def _numbered(task: Task) -> Task:
    return replace(task, title=f"{task.id} {task.title}".strip())


def _section(line: MarkdownLine) -> int:
    return line.under[-1].start if line.under else -1


def _is_in_a_phase(line: MarkdownLine) -> bool:
    """Whether a phase lists the task. Only there is a repeated id a second task, not a quote."""
    headings = " ".join(bare(above.content) for above in line.under if above.level > 1)
    return bool(line.box) and "phase" in headings and not _QUOTES_TASKS.search(headings)


def _task(page: Page, item: Item, around: dict[int, str]) -> Task:
    if not (parts := _parts(item.line)):
        return checklist.task_of(page, item, "", checklist.text_of(item.line), around)
    task = checklist.task_of(page, item, parts[2], parts[4], around)
    if not parts[3]:
        return task
    return replace(task, description=f"{task.description}\n\nUser story: {parts[3]}".strip())
