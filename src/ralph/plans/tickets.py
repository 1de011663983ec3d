"""Reads a folder of numbered Markdown tickets, in which each file is one task."""

import itertools
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ralph.core.tasks import Plan, Task, TaskStatus, all_of
from ralph.core.text import TextEdit
from ralph.errors import BadInput
from ralph.plans import fields, markdown_tasks, outline, vocabulary
from ralph.plans.documents import NoTasks, ParsedPlan, PlanFiles, Writes
from ralph.plans.heading_tasks import status_of_boxes
from ralph.plans.ids import next_id, with_parents, with_tool_links
from ralph.plans.markdown import MarkdownLine, Page, after, prose
from ralph.plans.markdown_items import replacing, retitled
from ralph.plans.markdown_tasks import Value
from ralph.plans.yaml_text import flow

_NAME = re.compile(r"([a-z]{0,10}[-_]?(\d{1,15})[a-z]?)(?:([-_. ])(.*))?\.(?:md|markdown)", re.I)
_LEADING_ID = re.compile(r"(?:ticket )?[#\[]?([\w-]*\w)\]?[ :.–—-]*", re.I)
_STATUS = re.compile(f"status|state|{outline.STATUS_NAMES}")
_DONE = re.compile("完了|完成|완료|terminé|hecho|completado|concluído|erledigt|готово", re.I)
_DESCRIPTION = re.compile("description|story")
_ITEM_NUMBER = re.compile(r"^#\d+ ")
_VERIFICATION = re.compile(r"verification|verify|validation(?: commands)?")
_KEY = re.compile(r"(\w[\w -]*+):[ \t]*+")
_QUOTED = r""""(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^']|'')*)'"""
_SCALAR = re.compile(rf"(?:{_QUOTED})(?=\s*+(?:#|$))|(?>(?:\S|\s++(?!#|$))*)")
_LIST_ITEM = re.compile(rf"{_QUOTED}|[^,\s][^,]*")


class Ticket:
    def __init__(self, page: Page) -> None:
        if not page.document.text.strip():
            raise BadInput(f"{page.document.path} is empty. Write the ticket or remove the file.")
        self.page = page
        self.front, self.places = front_matter(page)
        self._known = fields.fold_keys(self.front)
        self.labels = markdown_tasks.labels(page.lines)
        self._status_section = page.section(_STATUS)
        self.word = self._status_word()

    def _status_word(self) -> Value | None:
        key = fields.flag_key(self._known) or fields.first(self._known, fields.STATUS)
        if (written := fields.spelled(self.front, key)) and self.places[written].text:
            return self.places[written].word
        said = [line for line in self._status_section if line.kind == "text" and line.text.strip()]
        if (
            said
            and not any(line.box for line in said)
            and "status" not in markdown_tasks.labels(said)
        ):
            if (word := Value(said[0].text, said[0].start).word).text:
                return word
        return self.labels["status"].word if "status" in self.labels else None

    def _status_boxes(self) -> list[MarkdownLine]:
        """The box for done among those under a status heading; failing that, all of them."""
        boxes = [line for line in self._status_section if line.box]
        done = [
            b for b in boxes if vocabulary.status_of(b.content) == "done" or _DONE.match(b.content)
        ]
        return done[:1] or boxes or self.page.boxes

    def _status(self) -> TaskStatus:
        if self.word is None:
            return status_of_boxes(self._status_boxes())
        return vocabulary.status_of(self.word.text) or (
            "done" if _DONE.match(self.word.text) else "open"
        )

    def task(self, name: re.Match[str]) -> Task:
        page, stated = self.page, fields.values_from(self.front)
        id = stated["id"] or name[1]
        title = fields.text_of(self._known.get("title"))
        if not title and page.title:
            title = page.title.content
            if (lead := _LEADING_ID.match(title)) and lead[1].lower() == id.lower():
                title = title[lead.end() :]
        title = vocabulary.clean_line(title or re.sub("[-_]", " ", name[4] or "")) or id
        verification = page.section(_VERIFICATION)
        commands = markdown_tasks.commands_under(verification) if verification else []
        criteria = [line for line in page.section(outline.CRITERIA) if line.bullet]
        said = self.labels.get("priority") if stated["priority"] is None else None
        stated.update(
            id=id,
            title=title,
            description=f"{prose(page.lines)}\n\n{stated['description']}".strip(),
            criteria=stated["criteria"]
            or tuple(_ITEM_NUMBER.sub("", line.content) for line in criteria if line.indent < 2),
            status=self._status(),
            priority=vocabulary.priority_of(said.text) if said else stated["priority"],
            # Half of a script would be another check than the one that was meant.
            check=stated["check"]
            or (all_of(list(filter(None, commands))) if all(commands) else None),
            for_person=stated["for_person"] or vocabulary.names_a_person(title),
        )
        return markdown_tasks.with_labels(Task(**stated), self.labels)

    def mark(self, status: TaskStatus, in_use: list[str], usual_open: str) -> Writes:
        page = self.page
        word = vocabulary.word_for(status, self.word.text if self.word else "", in_use, usual_open)
        flag = fields.flag_key(self._known)
        if self.word:
            edits = [self.word.becomes("skipped" if flag and status == "skipped" else word)]
        elif status != "skipped" and (boxes := self._status_boxes()):
            edits = page.tick(boxes, status == "done")
        elif self.front:
            edits = self.set(fields.spelled(self.front, "status") or "status", word)
        else:
            edits = [page.mark_after(page.last_line(), f"Status: {word}")]
        return page.document.edited(edits)

    def value(self, keys: tuple[str, ...]) -> str:
        value = fields.value_of(self._known, keys)
        return "" if value is None else fields.text_of(value)

    def set(self, key: str, value: object) -> list[TextEdit]:
        """Give a key of the front matter a value."""
        line = f"{key}: {flow(value)}"
        if not (front := [line for line in self.page.lines if line.kind == "front"]):
            return [(0, 0, f"---\n{line}\n---\n\n")]
        if not (place := self.places.get(key)):
            return [after(front[-2], [line])]
        below = (line for line in front[:-1] if line.start > place.start)
        more = list(itertools.takewhile(lambda line: line.text[:1] in " -\t", below))
        end = max([place.start + len(place.text), *(line.end for line in more if line.text)])
        space = " " * (self.page.document.text[place.start - 1] == ":")
        return [(place.start, end, space + flow(value))]

    def edit(self, name: str, value: Any, old: Task) -> Writes:
        page = self.page
        spellings = {"criteria": fields.CRITERIA, "depends_on": fields.DEPENDS}.get(name, (name,))
        key = fields.spelled(self.front, fields.first(self._known, spellings))
        if name == "title" and not key and page.title:
            if edits := retitled(page.title, old.title, value):
                return page.document.edited(edits)
        if key or name in ("title", "depends_on", "priority"):
            return page.document.edited(self.set(key or name, value))
        return self.edit_text(name, value)

    def edit_text(self, name: str, value: Any) -> Writes:
        """Change the description, the criteria or the check where the text below has them."""
        page = self.page
        labelled = markdown_tasks.labelled_lines(page.lines)
        if name == "description":
            heading, new = "## Description", markdown_tasks.escaped(value)
            start = page.title or next((x for x in page.lines[::-1] if x.kind == "front"), None)
            below = (line for line in page.lines if not start or line.start > start.start)
            old = page.section(_DESCRIPTION) or [*itertools.takewhile(lambda x: not x.level, below)]
            kept = {line.start for _, line in labelled}
            old = [x for x in old if x.kind != "hidden" and not x.box and x.start not in kept]
        elif name == "criteria":
            heading, old = "## Acceptance Criteria", page.section(outline.CRITERIA)
            old = [line for line in old if line.bullet or line.margin]
            new = markdown_tasks.boxed(value, old) if any(x.box for x in old) else _bullets(value)
        else:
            heading, new = "## Settings", markdown_tasks.setting_lines(Task("", "", check=value))
            old = [line for label, line in labelled if label in ("checkcommand", "check", "verify")]
        filled = [at for at, line in enumerate(old) if line.text.strip()]
        old = old[filled[0] : filled[-1] + 1] if filled else []
        new = new if old or not new else ["", heading, "", *new]
        return page.document.edited(replacing(page, old, new, page.last_line()))


@dataclass(frozen=True)
class _Folder:
    tickets: list[Ticket]
    tasks: Sequence[Task]
    places: list[float]

    def edit(self, index: int, name: str, value: Any) -> Writes:
        if name == "priority":
            pairs = zip(self.tickets, self.tasks, strict=True)
            words = (
                ticket.value(("priority",)) for ticket, task in pairs if task.priority == value
            )
            value = next(filter(None, words), value)
            value = int(value) if isinstance(value, str) and value.isdecimal() else value
        return self.tickets[index].edit(name, value, self.tasks[index])

    def move(self, index: int, target: int, behind: bool) -> Writes:
        """A file's number is its id, so `order` in the front matter gives it another place."""
        step, here = 1 if behind else -1, self.places[target]
        beyond = (
            self.places[target + step] if 0 <= target + step < len(self.places) else here + step
        )
        ticket = self.tickets[index]
        return ticket.page.document.edited(ticket.set("order", round((here + beyond) / 2, 9)))

    def remove(self, index: int) -> Writes:
        return {self.tickets[index].page.document.path: None}


def _place(ticket: Ticket, name: re.Match[str]) -> float:
    if "order" in ticket.front and re.fullmatch(r"-?\d+(?:\.\d+)?", ticket.value(("order",))):
        return float(ticket.value(("order",)))
    if "." not in name[2]:
        return int(name[2])
    return sum(int(part) / 1000**depth for depth, part in enumerate(name[2].split(".")))


def read(
    source: PlanFiles,
    folder: Path,
    pattern: re.Pattern[str] = _NAME,
    finished: Sequence[re.Match[str]] | None = None,
    first: tuple[str, str] = ("001-", "todo"),
) -> ParsedPlan:
    """`finished` names tickets that a tool moved away. `first` starts an empty folder."""
    names = [name for file in source.names(folder) if (name := pattern.fullmatch(file))]
    found = [
        (Ticket(Page(source.read(folder / name[0]))), name)
        for name in names
        if (name[4] or "").lower() not in ("template", "readme", "index")
    ]
    places = {name[0]: _place(ticket, name) for ticket, name in found}
    found.sort(key=lambda pair: places[pair[1][0]])
    tickets = [ticket for ticket, _ in found]
    in_use = [ticket.word.text for ticket in tickets if ticket.word] or [first[1]]
    plan = Plan(
        format="tickets",
        path=folder,
        tasks=(),
        sequence=not any(vocabulary.folded(k) in fields.DEPENDS for t in tickets for k in t.front),
        files=tuple(ticket.page.document.path for ticket in tickets),
        prompt_file=source.beside(folder, "PROMPT.md"),
        prd_file=source.beside(folder, "PRD.md") or source.beside(folder.parent, "PRD.md"),
    )
    every = [*(finished or ()), *names]

    def add(task: Task) -> Writes:
        last = found[-1][1] if found else pattern.fullmatch(f"{first[0]}x.md")
        assert last
        lead = re.sub(r"\d.*", "", last[1])
        taken = [re.sub(r"^\D*", lead, name[1]) for name in every]
        number = next_id((), taken) if taken else last[1]
        slug = "-".join(re.findall(r"[a-z\d]+", task.title.lower()))[:50].strip("-")
        slug = "task" if slug in ("", "template", "readme", "index") else slug
        ranks = [other.priority for other in plan.tasks if other.priority is not None]
        task = replace(task, priority=max(ranks) if 0 < len(ranks) == len(tickets) else None)
        if finished is not None or not tickets:
            upper = bool(tickets) and plan.tasks[-1].id.isupper()
            task = replace(task, id=number.upper() if upper else number)
        text = _text(task, plan, tickets, in_use, not tickets or bool(tickets[-1].front))
        return {folder / f"{number}{last[3] or '-'}{slug}.md": text.encode()}

    if not tickets:
        hint = "Name a plan's file, or a folder of tickets such as 001-login.md."
        plan = replace(plan, sequence=False)
        raise NoTasks(folder, hint, add)
    plan = _linked(plan, found, finished)

    def split(index: int, parts: Sequence[Task]) -> Writes:
        """The last part keeps the file, which others may name. `x-1.md` sorts before `x.md`."""
        whole = plan.files[index]
        files = (whole.with_stem(f"{whole.stem}-{number:02}") for number in itertools.count(1))
        free = (file for file in files if not source.exists(file))
        paths = [*itertools.islice(free, len(parts) - 1), whole]
        texts = (_text(part, plan, tickets, in_use, True).encode() for part in parts)
        return dict(zip(paths, texts, strict=True))

    return ParsedPlan(
        plan,
        lambda index, status: tickets[index].mark(status, in_use, first[1]),
        add,
        split,
        _Folder(tickets, plan.tasks, sorted(places.values())),
    )


def _aliases(name: re.Match[str]) -> tuple[str, ...]:
    number = ".".join(part.lstrip("0") or "0" for part in name[2].split("."))
    short = name[1].replace(name[2], number).lower()
    return name[0], name[0].rpartition(".")[0], name[1], name[2], number, short


def _linked(
    plan: Plan,
    found: list[tuple[Ticket, re.Match[str]]],
    finished: Sequence[re.Match[str]] | None,
) -> Plan:
    """A dependency or a parent may give a ticket's id, its number or its file's name."""
    tasks = [ticket.task(name) for ticket, name in found]
    ids = {alias: "" for name in finished or () for alias in _aliases(name)}
    linked = (
        task.depends_on or t.value(fields.PARENT) for (t, _), task in zip(found, tasks, strict=True)
    )
    if not any(linked):
        return replace(plan, tasks=tuple(tasks))
    for (_, name), task in zip(found, tasks, strict=True):
        ids.update(dict.fromkeys(_aliases(name), task.id))
    ids |= {task.id: task.id for task in tasks}

    def id_of(written: str) -> str:
        short = re.sub(r"(?<!\d)0+(?=\d)", "", written.lower()) if written not in ids else written
        # Backlog.md's prefix can be changed, and older links keep the former one.
        number = short.rpartition("-")[2] if finished is not None else short
        choices = (written.lstrip("#"), short, number)
        return next((ids[choice] for choice in choices if choice in ids), written)

    parents = {}
    for at, ((ticket, _), task) in enumerate(zip(found, tasks, strict=True)):
        if parent := ticket.value(fields.PARENT):
            parents[task.id] = id_of(parent)
        if (needs := tuple(filter(None, map(id_of, task.depends_on)))) != task.depends_on:
            tasks[at] = replace(task, depends_on=needs)
    plan = replace(plan, tasks=tuple(tasks))
    if finished is not None:
        return with_tool_links(plan, parents)
    return with_parents(plan, parents) if parents else plan


def _bullets(texts: Sequence[str]) -> list[str]:
    return [f"- {markdown_tasks.escaped(vocabulary.clean_line(text))[0]}" for text in texts]


def _text(task: Task, plan: Plan, tickets: list[Ticket], in_use: list[str], fronted: bool) -> str:
    status = vocabulary.word_for(
        "open", in_use[-1], in_use, "To Do" if in_use[-1].istitle() else "todo"
    )
    alike = (
        t.value(("priority",))
        for t, other in zip(tickets, plan.tasks, strict=True)
        if other.priority == task.priority
    )
    rank = [] if task.priority is None else [next(alike, "") or f"{task.priority:g}"]
    if fronted or not plan.sequence:
        front = [f"id: {task.id}", f"status: {status}"]
        front += [f"title: {json.dumps(task.title, ensure_ascii=False)}"]
        front += [f"priority: {number}" for number in rank]
        if not plan.sequence:
            keys = [k for t in tickets for k in t.front if vocabulary.folded(k) in fields.DEPENDS]
            front.append(f"{keys[-1] if keys else 'dependencies'}: {json.dumps(task.depends_on)}")
        blocks = [["---", *front, "---"]]
    else:
        blocks = [
            [f"# {task.id}: {markdown_tasks.inline(task.title)}"],
            [f"Priority: {n}" for n in rank],
        ]
        blocks += [["## Status", "", status], ["## Description"] * bool(task.description)]
    blocks += [markdown_tasks.escaped(task.description), ["## Acceptance"] * bool(task.criteria)]
    blocks += [_bullets(task.criteria)]
    if settings := markdown_tasks.setting_lines(task):
        blocks += [["## Settings"], settings]
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"


def front_matter(page: Page) -> tuple[dict[str, str | list[str]], dict[str, Value]]:
    """Return each key's value, and the place in the file of the text after the key."""
    places: dict[str, Value] = {}
    below: dict[str, list[str]] = {}
    more: list[str] = []
    for line in [line for line in page.lines if line.kind == "front"][1:-1]:
        if key := _KEY.match(line.text):
            places[key[1]] = Value(_scalar(line.text[key.end() :]), line.start + key.end())
            below[key[1]] = more = []
        elif line.text.strip() and not line.text.startswith("#"):
            more.append(line.text.strip())
    return {key: _value(place.text, below[key]) for key, place in places.items()}, places


def _scalar(text: str) -> str:
    if "#" not in text:
        return text.rstrip()
    found = None if text.startswith("#") else _SCALAR.match(text)
    return found[0] if found else ""


def _value(text: str, below: list[str]) -> str | list[str]:
    if not below and text[:1].isalnum() and text != "null":
        return text
    if text in ("|", "|+", "|-", ">", ">+", ">-"):
        return ("\n" if text[0] == "|" else " ").join(below)
    if not text and below and below[0].startswith("-"):
        return [_unquoted(_scalar(item.removeprefix("-").strip())) for item in below]
    text = " ".join([text, *below]).strip()
    if text.startswith("[") and text.endswith("]"):
        return [_unquoted(item.strip()) for item in _LIST_ITEM.findall(text[1:-1])]
    return _unquoted(text)


def _unquoted(text: str) -> str:
    if not (text.startswith(("'", '"')) and re.fullmatch(_QUOTED, text)):
        return "" if text in ("null", "~") else text
    with suppress(ValueError):
        return str(json.loads(text))
    return text[1:-1].replace("''", "'")
