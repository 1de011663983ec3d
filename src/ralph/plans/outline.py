"""What a Markdown plan's headings are: tasks, groups of tasks, or closing criteria.

A number or an id makes a heading a task in any language. The word lists only name the exceptions.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import Literal, NamedTuple

from ralph.plans.markdown import MarkdownLine, Page, bare, once_per_line
from ralph.plans.status_tags import untagged_content
from ralph.plans.vocabulary import folded


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


TASK_WORDS = _words(
    "task iteration story userstory ticket todo задача завдання 任务 任務 タスク 작업 태스크 tarea"
    " tarefa tâche aufgabe taak zadanie görev tugas attività úkol uppgift"
)
GROUP_WORDS = _words(
    "phase stage milestone sprint epic week day month part wave batch round priority tier level"
    " section group track release layer chunk фаза этап етап спринт неделя часть приоритет 阶段"
    " 階段 里程碑 フェーズ 단계 fase etapa étape semana semaine woche meilenstein hito etap faza"
    " aşama tahap prioridad prioridade priorité priorität مرحلة المرحلة שלב"
)
_NOT_WORK_WORDS = _words(
    "option example appendix scenario version v requirement property figure table question q"
    " decision risk approach alternative session note chapter test case pattern adr rule principle"
    " image screenshot diagram вариант пример 方案 示例 opción opção"
)
NUMBER = r"\d{1,6}(?:\.\d{1,6})*[a-z]?"
_HAN = "[一二三四五六七八九十]{1,3}"
_END = r"[*\]]*+(?:(?P<stop> ?[:：.、)]\**| [-–—]|$) ?| )(?P<title>.*)"
_WORDED = re.compile(
    rf"\W*+(?P<word>(?:User )?[^\W\d_]{{1,20}}? ?#?)"
    rf"(?P<id>(?>{NUMBER}[A-Z]?)|{_HAN}|(?<= )(?:[IVX]{{2,4}}|[A-Z](?>(?:[.-]?\d+)*))){_END}"
)
_ID = re.compile(
    rf"\W*+(?P<id>(?P<word>[A-Z][A-Z\d]{{0,9}}?(?:[-_][A-Z]{{1,10}})*[-_.]?|(?i:us-|task-))"
    rf"(?>\d{{1,6}}(?:[.-]\d{{1,6}})*[a-z]?)){_END}"
)
_ORDINAL = re.compile(rf"\W*+第?(?P<id>\d{{1,3}}|{_HAN}) ?(?:阶段|階段|步|週|周|部分|단계){_END}")
_NUMBERED = re.compile(rf"[^\w(]*+(?P<id>(?>\d{{1,5}}(?:\.\d{{1,5}})*[a-z]?)|{_HAN}){_END}")
STATUS_NAMES = "statut|estado|stato|статус|状态|狀態|状態|ステータス|進捗|상태"
STATUS_LINE = re.compile(rf"[-\s*_]*+(?:status|{STATUS_NAMES})[\s*_]*+[:：]", re.IGNORECASE)
_RANK = re.compile(r"P\d")

CRITERIA = re.compile(
    r"(?:(?:overall|final|global|project|general|mvp) )?"
    r"(?:(?:\w+ ){0,2}(?:acceptance|success|exit|completion|done|verification|validation|release)"
    r" criteria|acceptance|criteria|definition of done|done when|success metrics|dod"
    r"|критери\w+(?: \w+){0,2}|crit[eéè]r\w+ d\w*(?: \w+){1,2}|\w+kriterien"
    r"|definici[oó]n de (?:hecho|terminado)"
    r"|(?:验收|驗收|成功|完成)(?:标准|標準|条件|指标)|(?:完了|受け?入れ?|成功)(?:条件|基準)"
    r"|(?:완료|성공|수용|인수) ?(?:기준|조건))(?: ?\(.*\)| checklist| summary| for .*)?"
)
# Beside tasks that are headings, boxes under these say how to check the whole.
FINAL_CHECKS = re.compile(
    r"(?:(?:final|manual|overall|post \w+|pre \w+) )?"
    r"(?:verification|validation|testing|test|qa|quality)"
    r"(?: checklist| plan| strategy| steps| gates)?(?: ?\(.*\))?"
    r"|(?:final|completion|review|release|(?:post|pre) \w+) checklist"
)
LISTS_WORK = re.compile(
    r"\b(?:tasks?|to ?dos?|backlog|remaining|next steps|next up|pending|action items|work items"
    r"|задачи|tareas|tarefas|tâches|aufgaben)\b|任务|任務|待办|タスク|할 일"
)
_OF_A_DOCUMENT = re.compile(
    r"\b(?:overview|introduction|background|summary|goals?|objectives?|scope|ar(?:ch|qu)ite[ck]t\w+|risks"
    r"|context|purpose|references|conclusion|appendix|tech(?:nology)? stack|current state"
    r"|обзор|цель|resumen|objetivos?|übersicht)\b|概述|背景|目标|目標|概要|总结|개요|목표|배경"
    r"|^(?:the |proposed )?(?:problems?(?: statement)?|solutions?|root causes?(?: analysis)?"
    r"|approach|motivation|requirements|assumptions|implementation (?:steps|plan))$"
)
# What is numbered or listed under these headings tells how things are, or what has happened.
_DESCRIBES = re.compile(
    r"(?!.*\b(?:implement|develop|execut|migrat|build|fix|plan\b|task|work\b))(?:\w+ ){0,2}"
    r"(?:(?:work)?flows?|how it works|usage|change ?log|log|history|notes?|questions|decisions"
    r"|limitations|constraints|principles|rules|conventions|guidelines|instructions|legend"
    r"|resources|links|learnings|lessons learned)(?: ?\(.*\))?|quick ?start(?: \w+)?"
)
_POINTS_AT = re.compile(r"\W*+(?:[Tt]asks?\W{1,4}(?=\w))?([A-Z-]{0,6}\d+(?:\.\d+)*)\W*(.*)")

LabelKind = Literal["task", "named", "group", "number"]


class Label(NamedTuple):
    """The number or id that a line starts with, as in `Task 3: title` or `BUG-3: title`."""

    kind: LabelKind  # "named" has an id, or a word that isn't known
    word: str  # what is written before the id
    id: str
    title: str
    family: str  # the same for the labels of one series

    @property
    def place(self) -> tuple[str, str]:
        """The same wherever a file comes back to one phase or task."""
        return self.family, self.id if self.kind != "number" else self.title


def label_in(text: str) -> Label | None:
    label = _label_in(text)
    # The end of emphasis that began before the id is no part of the title.
    if label and "**" in text[:8] and label.title.count("**") % 2:
        return label._replace(title=label.title.replace("**", "", 1).strip())
    return label


def _label_in(text: str) -> Label | None:
    if found := _WORDED.match(text):
        word, id = folded(found["word"]), found["id"]
        if word in TASK_WORDS or word in GROUP_WORDS:
            kind: LabelKind = "task" if word in TASK_WORDS else "group"
            return Label(kind, found["word"], id, found["title"], word)
        if word in _NOT_WORK_WORDS:
            return None
        spaced = found["word"][-1] in " #" or not word.isascii()
        if (
            spaced
            and found["stop"] is not None
            and word != "第"
            and not (id.isascii() and id.isalpha())
        ):
            return Label("named", found["word"], id, found["title"], word)
    if found := _ORDINAL.match(text):
        return Label("group", "", found["id"], found["title"], "ordinal")
    if (found := _ID.match(text)) and not _RANK.fullmatch(found["id"]):
        word = folded(found["word"])
        if word not in _NOT_WORK_WORDS:
            called = word in ("us", "task") or (word == "t" and len(found["id"]) > 3)
            kind = "task" if called else "named"
            return Label(kind, "", found["id"], found["title"], word)
    found = _NUMBERED.match(text)
    if found and text[: found.start("id")].endswith("#"):
        return Label("number", "#", found["id"], found["title"], "#")
    if found and (found["stop"] or "." in found["id"]):
        inner = label_in(found["title"][:300]) if _WORDED.match(found["title"][:80]) else None
        if inner and inner.kind == "group":  # as in "3.1 Phase 1: title"
            return inner
        return Label("number", "", found["id"], found["title"], "." * found["id"].count("."))
    return None


@once_per_line
def label_of(line: MarkdownLine) -> Label | None:
    return label_in(untagged_content(line))


def are_labelled(labels: Sequence[Label | None]) -> bool:
    """Whether most of a list's items start with a number or id, and not by chance."""
    known = [label for label in labels if label and label.kind != "group" and label.title]
    ids = {label.id for label in known}
    sure = len(ids) > 1 or any(label.kind != "named" or "-" in label.id for label in known)
    return len(known) * 2 > len(labels) and sure and len(ids) * 2 > len(known)


class Outline:
    def __init__(self, page: Page) -> None:
        self.page = page
        self.headings = [page.lines[at] for at in page.headings]
        labels = ((line, label_of(line)) for line in self.headings if not line.box)
        self.labels = {
            line.start: label
            for line, label in labels
            if label and (line is not page.title or label.kind == "task" or self._has_peers(line))
        }
        for start in self._descriptions():
            del self.labels[start]
        if {label.family for label in self._of_kind("named").values()} == {"m"}:  # milestones
            named = self._of_kind("named").items()
            self.labels |= {start: label._replace(kind="group") for start, label in named}
        self.unnumbered = self._unnumbered_tasks()

    def _descriptions(self) -> list[int]:
        """The starts of each series that is a log or a walk-through, and has no mark in it."""
        series: dict[object, list[MarkdownLine]] = {}
        opener: dict[object, MarkdownLine] = {}
        latest: dict[str, object] = {}
        seen: set[tuple[object, str]] = set()
        for before, line in pairwise(self.headings):
            if (label := self.labels.get(line.start)) and label.kind != "task":
                key = latest.get(label.family)
                apart = key and label.kind == "number" and line.under != series[key][0].under
                if not key or apart or (key, label.id) in seen:
                    key = latest[label.family] = line.start
                    opener[key] = before
                seen.add((key, label.id))
                series.setdefault(key, []).append(line)
        found = []
        for key, lines in series.items():
            first, before = lines[0], opener[key]
            steps = self.labels[first.start].family == "step" and before.level == first.level
            above = (
                line for line in (*first.under, *[before] * steps) if line is not self.page.title
            )
            if any(map(describes, above)):
                marked = self.stated | {up.start for box in self.page.boxes for up in box.under}
                found += [line.start for line in lines if line.start not in marked]
        return found

    def _unnumbered_tasks(self) -> dict[int, Label]:
        """Beside `Task 1`, the headings of its level that have boxes and are listed as tasks."""
        called = self._of_kind("task")
        levels = {line.level for line in self.headings if line.start in called}
        around = {up.start for line in self.headings if line.start in called for up in line.under}
        boxed = {line.under[-1].start for line in self.page.boxes if line.under} if called else ()
        return {
            line.start: Label("named", "", "", untagged_content(line), "")
            for line in self.headings
            if line.level in levels
            and line.start in boxed
            and not (line.start in self.labels or line.start in around or line.box)
            and line.under
            and line.under[-1].start not in self.labels
            and line.under[-1] is not self.page.title
            and LISTS_WORK.search(bare(line.under[-1].content))
            and not _names(CRITERIA, untagged_content(line))
        }

    @cached_property
    def stated(self) -> set[int]:
        """The starts of the headings that have a status line of their own."""
        lines = (line for line in self.page.lines if line.under and STATUS_LINE.match(line.text))
        return {line.under[-1].start for line in lines}

    def _has_peers(self, title: MarkdownLine) -> bool:
        others = (line for line in self.headings if line.level == title.level and line is not title)
        return any(map(label_of, others))

    def _of_kind(self, kind: LabelKind) -> dict[int, Label]:
        return {start: label for start, label in self.labels.items() if label.kind == kind}

    def task_headings(self) -> set[int]:
        """The starts of the headings that are called tasks, or have an id or a repeated word."""
        named = self._of_kind("named")
        times = Counter(label.family for label in named.values())
        ids = sum("-" in label.id for label in named.values())
        tasks = self._of_kind("task")
        series = {
            start
            for start, label in named.items()
            if times[label.family] > 1 or ("-" in label.id and ids + len(tasks) > 1)
        }
        if not tasks:
            return series
        # Beside those that are called tasks, only their peers count: not their steps or groups.
        called = [line for line in self.headings if line.start in tasks]
        around = {above.start for line in called for above in line.under}
        levels = {line.level for line in called}
        peers = {line.start for line in self.headings if line.level in levels}
        return set(tasks) | (series & peers - around)

    def groups(self) -> list[MarkdownLine]:
        groups = self._of_kind("group")
        return [line for line in self.headings if line.start in groups] if len(groups) > 1 else []

    def numbered(self) -> list[MarkdownLine]:
        """The headings with a bare number, except those that number the chapters of a document."""
        numbers = self._of_kind("number")
        groups = {line.start for line in self.groups()}
        runs: dict[int, list[MarkdownLine]] = {}
        for line in self.headings:
            if line.start in numbers:
                runs.setdefault(line.under[-1].start if line.under else -1, []).append(line)
        chapters: set[int] = set()
        found = []
        for run in runs.values():
            above = [line for line in run[0].under if line is not self.page.title]
            listed = any(line.start in groups or is_about_work(line) for line in above[-1:])
            if listed or all(line.start in self.stated for line in run):
                found += run
            elif (
                groups
                or any(line.start in chapters or is_chapter(line) for line in above)
                or any(map(is_chapter, run))
            ):
                chapters.update(line.start for line in run)
            else:
                found += run
        return sorted(found, key=lambda line: line.start) if groups or len(found) > 1 else []


def typed_headings(page: Page) -> dict[int, int]:
    """Lines such as `Task 1: title` that have no `#`, by their starts, each with a level."""
    lines = (x for x in page.lines if ":" in x.text and x.kind == "text" and not x.content_at)
    labels = {line.start: label_of(line) for line in lines if not (line.margin or _is_cell(line))}
    kinds = {start: label.kind for start, label in labels.items() if label and label.title}
    tasks = [start for start, kind in kinds.items() if kind == "task"]
    if len(tasks) < 2 or (page.boxes and page.boxes[0].start < tasks[0]):
        return {}
    return {start: 8 if kind == "task" else 7 for start, kind in kinds.items() if kind != "number"}


def _is_cell(line: MarkdownLine) -> bool:
    return line.text[0] in "|>"


def is_chapter(line: MarkdownLine) -> bool:
    name = bare(line.content)
    return len(name.split()) <= 4 and bool(_OF_A_DOCUMENT.search(name) or CRITERIA.fullmatch(name))


def describes(line: MarkdownLine) -> bool:
    """Whether the heading is one such as Notes, Change log or User flow."""
    return not label_of(line) and _names(_DESCRIBES, line.content)


def points_at(body: Sequence[MarkdownLine], titles: Mapping[str, str]) -> bool:
    """Whether a section begins by naming one of these tasks, as a timetable's sections do."""
    first = next((line for line in body if line.text.strip() and line.kind != "fence"), None)
    if not first or first.level or not (found := _POINTS_AT.match(first.text)):
        return False
    if (title := titles.get(found[1])) is None:
        return False
    called = not found[1][0].isdigit() or "task" in first.text[: found.start(1)].lower()
    return called or folded(found[2]).startswith(folded(title)[:10])


def is_about_work(line: MarkdownLine) -> bool:
    name = bare(line.content)
    return bool(
        LISTS_WORK.search(name)
        or re.search(r"\b(?:steps|fixes|issues|bugs|phases|changes)\b", name)
    )


@lru_cache(maxsize=1024)
def _names(pattern: re.Pattern[str], text: str) -> bool:
    return len(text) < 100 and bool(pattern.fullmatch(bare(text)))


def _is_a_task(line: MarkdownLine) -> bool:
    label = label_of(line)
    return label is not None and label.kind in ("task", "named")


def lines_called(page: Page, name: re.Pattern[str]) -> list[MarkdownLine]:
    """The lines under each heading with this name, and the list after a line that only has it."""
    found: list[MarkdownLine] = []
    level, listing = 0, False
    for line in page.lines:
        if line.level:
            listing = False
            if not level or line.level <= level:
                named = line is not page.title and not line.box and not _is_a_task(line)
                named = named and _names(name, untagged_content(line))
                level = line.level if named else 0
        elif level or (listing and (line.bullet or line.box or line.margin)):
            found.append(line)
        elif line.text and not line.content_at and line.kind == "text":
            listing = line.text.rstrip().endswith((":", "：", "**")) and _names(name, line.text)
    return found
