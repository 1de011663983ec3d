"""BMAD's sprint-status.yaml. Each story's key is a task, and its file has the details."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ralph.core.tasks import Plan, Task, TaskStatus
from ralph.errors import BadInput
from ralph.plans import fields, markdown_tasks, outline, vocabulary
from ralph.plans.documents import NoTasks, ParsedPlan, PlanFiles, Writes
from ralph.plans.markdown import Page, prose
from ralph.plans.markdown_items import retitled
from ralph.plans.tickets import Ticket
from ralph.plans.yaml_text import YamlText

_KEY = "development_status"
_NO_STORY = re.compile(r"epic-[\w.]+(?:-\d+)?|.*retrospective", re.IGNORECASE)
_NUMBER = re.compile(r"(?:story-)?((?:\d+[a-z]?[-.])*)(.*)")
_WORDS = {"open": "backlog", "done": "done", "skipped": "deferred"}
_DESIGNS = ("prd.md", "architecture.md", "epics.md", "ux-design-specification.md")


def recognises(text: YamlText) -> bool:
    return isinstance(text.data, dict) and _KEY in text.data


def read(source: PlanFiles, text: YamlText) -> ParsedPlan:
    path, statuses = text.document.path, text.data[_KEY] or {}
    if not isinstance(statuses, dict):
        raise BadInput(
            f"{path}: {_KEY} should have a line for each story, as in `1-1-login: done`."
        )
    if statuses and (key := text.repeated_key((_KEY,))):
        raise BadInput(f"{path}: two stories have the key {key}. Rename one.")
    keys = [key for key in statuses if not _NO_STORY.fullmatch(key)]
    stories = _Stories(source, text, keys, _folder(source, text))
    if not keys:
        raise NoTasks(path, f"Add stories under {_KEY}.", stories.add)
    files = {key: stories.file(key) for key in keys if source.exists(stories.file(key))}
    plan = Plan(
        format="bmad",
        path=path,
        tasks=tuple(stories.task(key, statuses[key], files.get(key)) for key in keys),
        sequence=True,
        files=(path, *files.values()),
        references=(
            *source.documents(path.parent.parent / "planning-artifacts", *_DESIGNS),
            *source.documents(path.parent.parent, *_DESIGNS),
        ),
    )
    return ParsedPlan(plan, stories.mark, stories.add, stories.split, stories)


def _folder(source: PlanFiles, text: YamlText) -> Path:
    beside = text.document.path.parent
    named = fields.text_of(text.data.get("story_location")).removeprefix("{project-root}/")
    choices = [base / named for base in (beside, source.root) if named] + [beside / "stories"]
    folders = (Path(os.path.normpath(folder)) for folder in choices)
    return next((one for one in folders if os.path.isdir(one) and source.holds(one)), beside)


def _slug(title: str) -> str:
    return "-".join(re.findall(r"[a-z\d]+", title.lower()))[:50].strip("-") or "story"


@dataclass(frozen=True)
class _Stories:
    source: PlanFiles
    text: YamlText
    keys: list[str]
    folder: Path

    def file(self, key: str) -> Path:
        return self.folder / f"{key.replace('/', '-')}.md"

    def task(self, key: str, value: Any, file: Path | None) -> Task:
        word = fields.text_of(value.get("status") if isinstance(value, dict) else value)
        status = "skipped" if word == "optional" else vocabulary.status_of(word) or "open"
        title = _NUMBER.sub(r"\2", key, 1).replace("-", " ").capitalize() or key
        if not file:
            about = "The story has no file yet. Its requirements are in the project's epics."
            return Task(vocabulary.clean_line(key), title, about, status=status)
        page = Page(self.source.read(file))
        name = os.path.relpath(file, self.source.root)
        criteria = (line for line in page.section(outline.CRITERIA) if line.bullet)
        task = Task(
            id=vocabulary.clean_line(key),
            title=_title(page) or title,
            description=f"The story's file is `{name}`.\n\n{prose(page.lines)}",
            criteria=tuple(line.content for line in criteria if line.indent < 2),
            status=status,
        )
        return markdown_tasks.with_labels(task, markdown_tasks.labels(page.lines))

    def mark(self, index: int, status: TaskStatus) -> Writes:
        key = self.keys[index]
        value = self.text.data[_KEY][key]
        inner = ("status",) if isinstance(value, dict) and "status" in value else ()
        return self.text.document.edited([self.text.replace((_KEY, key, *inner), _WORDS[status])])

    def _story(self, key: str, task: Task) -> Writes:
        number = _NUMBER.sub(r"\1", key, 1).strip("-.").replace("-", ".") or "1"
        blocks = [
            [f"# Story {number}: {markdown_tasks.inline(task.title)}"],
            ["## Story"],
            markdown_tasks.escaped(task.description),
            ["## Acceptance Criteria"] * bool(task.criteria),
            markdown_tasks.boxed(task.criteria),
            ["## Settings", *settings] if (settings := markdown_tasks.setting_lines(task)) else [],
        ]
        text = "\n\n".join("\n".join(block) for block in blocks if block)
        return {self.file(key): f"{text}\n".encode()}

    def add(self, task: Task) -> Writes:
        """The story joins the last epic, behind its last story."""
        numbers = (re.match(r"(\d{1,9})-(\d{1,9})", key) for key in self.keys)
        epic, story = max(((int(n[1]), int(n[2])) for n in numbers if n), default=(1, 0))
        key = f"{epic}-{story + 1}-{_slug(task.title)}"
        if self.keys:
            last = (_KEY, self.keys[-1])
            edits = [self.text.insert_new(last, key, "ready-for-dev")]
        else:
            edits = self.text.append((_KEY,), "ready-for-dev", key)
        return {**self._story(key, task), **self.text.document.edited(edits)}

    def split(self, index: int, parts: Sequence[Task]) -> Writes:
        members = [(part.id, "ready-for-dev") for part in parts]
        edit = self.text.splice((_KEY, self.keys[index]), members)
        files = {path: data for part in parts for path, data in self._story(part.id, part).items()}
        return {**files, **self.text.document.edited([edit])}

    def edit(self, index: int, name: str, value: Any) -> Writes:
        key = self.keys[index]
        file = self.file(key)
        if not self.source.exists(file):
            return self._story(
                key, replace(Task(key, self.task(key, "", None).title), **{name: value})
            )
        page = Page(self.source.read(file))
        if name != "title":
            return Ticket(page).edit_text(name, value)
        if page.title and _title(page):
            return page.document.edited(retitled(page.title, _title(page), value))
        return page.document.edited([(0, 0, f"# {markdown_tasks.inline(value)}\n\n")])

    def move(self, index: int, target: int, behind: bool) -> Writes:
        route, other = (_KEY, self.keys[index]), (_KEY, self.keys[target])
        edits = [*self.text.remove(route), self.text.insert(other, route, behind)]
        return self.text.document.edited(edits)

    def remove(self, index: int) -> Writes:
        return self.text.document.edited(self.text.remove((_KEY, self.keys[index])))


def _title(page: Page) -> str:
    if not page.title:
        return ""
    label = outline.label_in(page.title.content)
    return label.title if label else page.title.content
