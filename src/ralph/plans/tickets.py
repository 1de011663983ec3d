"""Reads a folder of numbered Markdown tickets, in which each file is one task."""

import itertools
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ralph.core.tasks import Plan, Task, TaskStatus, all_of
from ralph.errors import BadInput
from ralph.plans import fields, markdown_tasks, vocabulary
from ralph.plans.documents import NoTasks, ParsedPlan, PlanFiles, Writes
from ralph.plans.heading_tasks import status_of_boxes
from ralph.plans.ids import next_id
from ralph.plans.markdown import MarkdownLine, Page, after, prose
from ralph.plans.markdown_tasks import Value

_NAME = re.compile(r"([a-z]{0,10}[-_]?(\d{1,15})[a-z]?)(?:([-_. ])(.*))?\.(?:md|markdown)", re.I)
_LEADING_ID = re.compile(r"(?:ticket )?[#\[]?([\w-]*\w)\]?[ :.–—-]*", re.I)
_STATUS = re.compile("status|state|statut|estado|stato|статус|状态|狀態|状態|ステータス|進捗|상태")
_DONE = re.compile("完了|完成|완료|terminé|hecho|completado|concluído|erledigt|готово", re.I)
_CRITERIA = re.compile(r"acceptance(?: criteria)?|definition of done|done when")
_VERIFICATION = re.compile(r"verification|verify|validation(?: commands)?")
_KEY = re.compile(r"(\w[\w -]*+):[ \t]*+")
_QUOTED = r""""(?>(?:[^"\\]|\\.)*)"|'(?>(?:[^']|'')*)'"""
_SCALAR = re.compile(rf"(?:{_QUOTED})(?=\s*+(?:#|$))|(?>(?:\S|\s++(?!#|$))*)")
_LIST_ITEM = re.compile(rf"{_QUOTED}|[^,\s][^,]*")


class _Ticket:
    def __init__(self, page: Page, name: re.Match[str]) -> None:
        if not page.document.text.strip():
            raise BadInput(f"{page.document.path} is empty. Write the ticket or remove the file.")
        self.page, self.name = page, name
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

    def task(self) -> Task:
        page, stated = self.page, fields.values_from(self.front)
        id = stated["id"] or self.name[1]
        title = fields.text_of(self._known.get("title"))
        if not title and page.title:
            title = page.title.content
            if (lead := _LEADING_ID.match(title)) and lead[1].lower() == id.lower():
                title = title[lead.end() :]
        title = vocabulary.clean_line(title or re.sub("[-_]", " ", self.name[4] or "")) or id
        verification = page.section(_VERIFICATION)
        commands = markdown_tasks.commands_under(verification) if verification else []
        criteria = [line for line in page.section(_CRITERIA) if line.bullet]
        said = self.labels.get("priority") if stated["priority"] is None else None
        stated.update(
            id=id,
            title=title,
            description=f"{prose(page.lines)}\n\n{stated['description']}".strip(),
            criteria=stated["criteria"]
            or tuple(line.content for line in criteria if line.indent < 2),
            status=self._status(),
            priority=vocabulary.priority_of(said.text) if said else stated["priority"],
            # Half of a script would be another check than the one that was meant.
            check=stated["check"]
            or (all_of(list(filter(None, commands))) if all(commands) else None),
            for_person=stated["for_person"] or vocabulary.names_a_person(title),
        )
        return markdown_tasks.with_labels(Task(**stated), self.labels)

    def mark(self, done: bool, in_use: list[str]) -> Writes:
        page = self.page
        word = vocabulary.word_for(done, self.word.text if self.word else "", in_use, "todo")
        if self.word:
            edits = [self.word.becomes(word)]
        elif boxes := self._status_boxes():
            edits = page.tick(boxes, done)
        elif blank := fields.spelled(self.front, "status"):
            edits = [self.places[blank].becomes(f" {word}")]
        elif front := [line for line in page.lines if line.kind == "front"]:
            edits = [after(front[-2], [f"status: {word}"])]
        else:
            edits = [page.mark_after(page.last_line(), f"Status: {word}")]
        return page.document.edited(edits)


def read(source: PlanFiles, folder: Path) -> ParsedPlan:
    names = [name for file in source.names(folder) if (name := _NAME.fullmatch(file))]
    tickets = [
        _Ticket(Page(source.read(folder / name[0])), name)
        for name in sorted(names, key=lambda name: int(name[2]))
        if (name[4] or "").lower() not in ("template", "readme", "index")
    ]
    if not tickets:
        raise NoTasks(folder, "Name a plan's file, or a folder of tickets such as 001-login.md.")
    plan = Plan(
        format="tickets",
        path=folder,
        tasks=_linked(tickets),
        sequence=not any(vocabulary.folded(k) in fields.DEPENDS for t in tickets for k in t.front),
        files=tuple(ticket.page.document.path for ticket in tickets),
        prompt_file=source.beside(folder, "PROMPT.md"),
        prd_file=source.beside(folder, "PRD.md") or source.beside(folder.parent, "PRD.md"),
    )
    in_use = [ticket.word.text for ticket in tickets if ticket.word]

    def add(task: Task) -> Writes:
        last = tickets[-1].name
        number = next_id((), [re.sub(r"^\D*", re.sub(r"\d.*", "", last[1]), n[1]) for n in names])
        slug = "-".join(re.findall(r"[a-z\d]+", task.title.lower()))[:50].strip("-")
        slug = "task" if slug in ("", "template", "readme", "index") else slug
        ranks = [other.priority for other in plan.tasks if other.priority is not None]
        ranked = replace(task, priority=max(ranks) if len(ranks) == len(tickets) else None)
        text = _text(ranked, plan, tickets, in_use, bool(tickets[-1].front))
        return {folder / f"{number}{last[3] or '-'}{slug}.md": text.encode()}

    def split(index: int, parts: Sequence[Task]) -> Writes:
        """The last part keeps the file, which others may name. `x-1.md` sorts before `x.md`."""
        whole = plan.files[index]
        files = (whole.with_stem(f"{whole.stem}-{number:02}") for number in itertools.count(1))
        free = (file for file in files if not source.exists(file))
        paths = [*itertools.islice(free, len(parts) - 1), whole]
        texts = (_text(part, plan, tickets, in_use, True).encode() for part in parts)
        return dict(zip(paths, texts, strict=True))

    return ParsedPlan(plan, lambda index, done: tickets[index].mark(done, in_use), add, split)


def _linked(tickets: list[_Ticket]) -> tuple[Task, ...]:
    """A dependency may give a ticket's id, its number or its file's name."""
    tasks = [ticket.task() for ticket in tickets]
    ids = {}
    for ticket, task in zip(tickets, tasks, strict=True):
        name = ticket.name
        for alias in (name[0], name[0].rpartition(".")[0], name[1], name[2], str(int(name[2]))):
            ids[alias] = task.id
    ids |= {task.id: task.id for task in tasks}
    return tuple(
        replace(task, depends_on=tuple(ids.get(id.lstrip("#"), id) for id in task.depends_on))
        if task.depends_on
        else task
        for task in tasks
    )


def _text(task: Task, plan: Plan, tickets: list[_Ticket], in_use: list[str], fronted: bool) -> str:
    last = tickets[-1]
    status = vocabulary.word_for(False, last.word.text if last.word else "", in_use, "todo")
    rank = [] if task.priority is None else [f"{task.priority:g}"]
    if fronted or not plan.sequence:
        front = [f"id: {task.id}", f"status: {status}"]
        front += [f"title: {json.dumps(task.title, ensure_ascii=False)}"]
        front += [f"priority: {number}" for number in rank]
        if not plan.sequence:
            keys = [k for t in tickets for k in t.front if vocabulary.folded(k) in fields.DEPENDS]
            front.append(f"{keys[-1]}: {json.dumps(task.depends_on)}")
        blocks = [["---", *front, "---"]]
    else:
        blocks = [
            [f"# {task.id}: {markdown_tasks.inline(task.title)}"],
            [f"Priority: {n}" for n in rank],
        ]
        blocks += [["## Status", "", status], ["## Description"] * bool(task.description)]
    blocks += [markdown_tasks.escaped(task.description), ["## Acceptance"] * bool(task.criteria)]
    blocks += [
        [f"- {markdown_tasks.escaped(vocabulary.clean_line(text))[0]}" for text in task.criteria]
    ]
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
    found = None if text.startswith("#") else _SCALAR.match(text)
    return found[0] if found else ""


def _value(text: str, below: list[str]) -> str | list[str]:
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
