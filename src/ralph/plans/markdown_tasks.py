"""What Markdown plans share: labelled lines, headings that rank, and writing a task's text."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NamedTuple

from ralph.core.tasks import TASK_SETTINGS, Plan, Task, ValueType, all_of
from ralph.core.text import TextEdit, head
from ralph.errors import BadInput
from ralph.plans import fields, outline, status_tags, vocabulary
from ralph.plans.documents import PlanFiles
from ralph.plans.markdown import MarkdownLine, Page, bare, prose
from ralph.plans.outline import STATUS_NAMES
from ralph.plans.vocabulary import as_command

_LABELS = {name: setting.label for name, setting in TASK_SETTINGS.items() if setting.label}
_LABEL = re.compile(
    rf"[\s*_]*+(status|priority|dependencies|depends on|{'|'.join(_LABELS.values())}|check|verify"
    rf"|gate command|{STATUS_NAMES})[\s*_]*+([:：])[*_]*+\s*+",
    re.IGNORECASE,
)
_CODE = re.compile(r"(?<!`)(`++)(.+?)(?<!`)\1(?!`)")
_STARTS_A_BLOCK = re.compile(r"(\d*+)(?:[-+*•–](?=[\s\[*-]|$)|[#>=<\[|]|```|~~~|___|(?<=\d)[.)])")
_OPTIONAL = re.compile(
    r"(?:optional|future|nice to haves?|stretch|out of scope|deferred)"
    r"(?: (?:optional|future|tasks|items|enhancements?|work|ideas|improvements|features|goals))*"
    r"(?: ?\(.*\))?|.*\((?:optional|future|nice to have)\)"
    r"|(?:暂缓|暫緩|可选|可選|スコープ外|将来拡張|보류)(?: .*)?"
    r"|(?:.*\()?(?:opcional|optionnel|facultatif|futuro|опционально)\)?|mejoras futuras"
)
_PAST = "completed|done|finished|implemented|applied|resolved|fixed|shipped"
_FINISHED = re.compile(
    rf"(?:(?:completed?|done|finished)(?: tasks| items| work)?|(?:completed|resolved) [a-z]+s"
    rf"|(?:recently |already |previously |what s |(?:[a-z]+ )?(?:fixes|features|work) )?(?:{_PAST})"
    r"|已完成\w{0,4}|完了済み\w{0,4}|완료|completad[oa]s?|concluíd[oa]s?|hecho|terminé|erledigt"
    r"|готово|сделано|выполнено)(?: ?\(.*\))?"
)
# Such a heading is about tasks, and doesn't list any.
_ABOUT_TASKS = re.compile(r"\btask (?!lists?\b|breakdown|queue|backlog|board|checklist|track)\w")
_RANKED = re.compile(
    r"\b(critical|urgent|highest|higher|high|medium|normal|low|lower|lowest) priority\b"
    r"|^(?:priority )?(critical|high|medium|low)(?: ?\(.*\))?$|^p(\d)\b|^priority (\d)\b"
)
_CHECKS = re.compile(r"(?:validation|verification|check) commands|quality (?:gates|checks)")
CRITERIA_LABEL = "**Acceptance criteria:**"  # keeps the boxes below from reading as tasks
_REFERENCES = (
    *("requirements.md", "bugfix.md", "proposal.md", "design.md"),  # Kiro's and OpenSpec's
    *("plan.md", "research.md", "data-model.md", "quickstart.md"),  # spec-kit's
)
_OVERVIEW = re.compile(r"overview|goal|summary")


class Value(NamedTuple):
    """A value and where it stands in its file."""

    text: str
    start: int

    @property
    def word(self) -> "Value":
        """The status word alone, as `Done` in `**Done** (2026-01-29)`."""
        if self.text.isalpha():
            return self
        found = re.search(r"[^\W\d_]+(?:[ _'-][^\W\d_]+){0,3}", self.text)
        if not found or not (
            vocabulary.status_of(found[0]) or vocabulary.status_of(found[0].split()[0])
        ):
            if self.text[:1] and self.text[0] in vocabulary.SIGNS:
                return Value(self.text[0], self.start)
        if not found:
            circle = self.text[:1] if self.text[:1] in vocabulary.CIRCLES else ""
            return Value(circle, self.start)
        whole = vocabulary.status_of(found[0]) or not vocabulary.status_of(found[0].split()[0])
        return Value(found[0] if whole else found[0].split()[0], self.start + found.start())

    def becomes(self, new: str) -> TextEdit:
        return self.start, self.start + len(self.text), new


def labels(lines: Sequence[MarkdownLine]) -> dict[str, Value]:
    """Read lines such as `**Priority:** P1`, keeping the first of each name."""
    found: dict[str, Value] = {}
    for line in lines:
        plain = line.kind == "text" and not line.box and (":" in line.text or "：" in line.text)
        if plain and (label := _LABEL.match(line.text, line.content_at)):
            value = Value(line.text[label.end() :].rstrip(), line.start + label.end())
            name = _name_of(label[1])
            # A line such as `Status: 404` is about something else, and must not hide the mark.
            if name != "status" or vocabulary.status_of(value.word.text):
                found.setdefault(name, value)
    return found


@lru_cache(maxsize=256)
def _name_of(label: str) -> str:
    return "status" if label.lower() in STATUS_NAMES.split("|") else vocabulary.folded(label)


def labelled_lines(lines: Sequence[MarkdownLine]) -> list[tuple[str, MarkdownLine]]:
    return [(name, line) for line in lines if line.text for name in labels([line])]


def with_labels(task: Task, found: dict[str, Value]) -> Task:
    """Add the settings that labelled lines give, where the task has none of its own."""
    if not found:
        return task
    said = {name: vocabulary.clean(value.text) for name, value in found.items()}
    said["gatecommands"] = said.get("gatecommands") or said.get("gatecommand", "")
    settings: dict[str, Any] = {}
    for name, label in _LABELS.items():
        if text := said.get(vocabulary.folded(label)):
            if value := _READERS[TASK_SETTINGS[name].type](text):
                settings[name] = value
    # "Check:" and "Verify:" are often followed by prose, so they count only with a command.
    likely = (as_command(said.get(name, "")) for name in ("check", "verify"))
    settings.setdefault("check", all_of([command for command in likely if command]))
    own = {name: value for name, value in task.settings().items() if name != "kind"}
    return replace(task, **settings | own)


_READERS: dict[ValueType, Callable[[str], object]] = {
    "text": str,
    "command": lambda text: next(iter(_code_spans(text)), None),
    "commands": lambda text: tuple(_code_spans(text)),
    "globs": lambda text: tuple(_code_spans(text)),
    "flag": lambda text: vocabulary.status_of(text) == "done",
    "count": fields.count_in,
    "dollars": fields.amount_in,
    "complexity": vocabulary.complexity_of,
    "kind": vocabulary.kind_of,
}
_WRITERS: dict[ValueType, Callable[[Any], str]] = {
    "command": lambda command: _quoted(command.strip()),
    "commands": lambda commands: ", ".join(_quoted(command.strip()) for command in commands),
    "globs": lambda globs: ", ".join(_quoted(vocabulary.clean_line(glob)) for glob in globs),
    "flag": lambda _: "yes",
    "dollars": lambda dollars: f"${dollars:.6f}".rstrip("0").rstrip("."),
}


def _code_spans(text: str) -> list[str]:
    return [code for span in _CODE.finditer(text[:10_000]) if (code := span[2].strip())]


def commands_under(lines: Sequence[MarkdownLine]) -> list[str | None]:
    """Each fenced line and back-quoted bullet as a command, or None where it isn't surely one."""
    script = "\n".join(line.text for line in lines if line.kind == "code").replace("\\\n", " ")
    texts = [text for text in map(str.strip, script.split("\n")) if text and text[0] != "#"]
    for line in lines:
        if line.kind == "text" and (spans := _code_spans(line.content)):
            alone = re.fullmatch(r"(?:[\w *]{1,30}:\** )?`[^`]+`(?: [-–—(][^`]*)?", line.content)
            texts += spans if alone else []
    return [as_command(vocabulary.clean(text)) for text in texts]


@dataclass(frozen=True, slots=True)
class HeadingContext:
    """What the headings above a task say about it."""

    optional: bool = False
    finished: bool = False
    for_person: bool = False
    rank: float | None = None

    @property
    def takes_new_tasks(self) -> bool:
        return not (self.optional or self.finished or self.for_person)


def heading_context(page: Page, line: MarkdownLine, own: bool = False) -> HeadingContext:
    """With `own`, a heading counts as one of those above itself."""
    above = (*line.under, line) if own and line.level else line.under
    return _heading_context(tuple(one.text for one in above if one is not page.title))


@lru_cache(maxsize=256)
def _heading_context(written: tuple[str, ...]) -> HeadingContext:
    headings = [text.strip("# \t") for text in written]
    names = [bare(heading) for heading in headings]
    ranks = [found[found.lastindex or 0] for name in names if (found := _RANKED.search(name))]
    tags = zip(map(status_tags.tag_in, headings), headings, strict=True)
    # The sign in "✅ To do" is an ornament.
    stated = [tag.status for tag, text in tags if tag and (tag.word or not _is_to_do(text))]
    return HeadingContext(
        optional="skipped" in stated or any(_OPTIONAL.fullmatch(name) for name in names),
        finished=stated[-1:] == ["done"]
        or any(_FINISHED.fullmatch(name) for name in names)
        or any(heading.lower().endswith((" [x]", "`[x]`")) for heading in headings),
        for_person=any(map(vocabulary.names_a_person, headings)),
        rank=vocabulary.priority_of(ranks[-1]) if ranks else None,
    )


def _is_to_do(heading: str) -> bool:
    return (
        heading[0] in "✅✔✓☑*"
        and bool(outline.LISTS_WORK.match(bare(heading)))
        and lists_work(heading)
    )


@lru_cache(maxsize=1024)
def lists_work(heading: str) -> bool:
    """Whether a heading is a name for a list of tasks, such as To do, Done or High priority."""
    name = bare(heading)
    if _FINISHED.fullmatch(name) or _RANKED.search(name):
        return True
    short = len(name.split()) <= 3 and not outline.label_in(heading.strip("# "))
    return short and bool(outline.LISTS_WORK.search(name)) and not _ABOUT_TASKS.search(name)


def fresh_heading(page: Page, last: MarkdownLine) -> list[str]:
    """Return a heading that puts what follows outside the sections that hold `last`."""
    level = min([2, *(above.level for above in last.under if above is not page.title)])
    if page is not page.whole and page.title:
        level = min(page.title.level + 1, 6)
    return ["", f"{'#' * level} Added tasks"]


def plan_of(source: PlanFiles, page: Page, format: str, tasks: Sequence[Task]) -> Plan:
    path, page = page.document.path, page.whole
    beside = _REFERENCES + ("specs", "contracts") * (path.parent != source.root)
    # Beside a plan at the root or among other plans, these names are no sign of a connection.
    references = source.documents(
        path.parent, *beside[: None if path.stem.lower() == "tasks" else 4]
    )
    checks = (command for body in page.sections(_CHECKS) for command in commands_under(body))
    about = [page.title.content if page.title else "", prose(page.section(_OVERVIEW))]
    return Plan(
        format=format,
        path=path,
        tasks=tuple(tasks),
        sequence=True,
        description=head("\n\n".join(filter(None, about)), 2000),
        checks=tuple(dict.fromkeys(filter(None, checks))),
        files=(path,),
        prompt_file=source.beside(path.parent, "PROMPT.md", "PROMPT_build.md"),
        prd_file=source.beside(path.parent, "PRD.md", "spec.md"),
        memory_file=source.beside(path.parent, "ralph-state.md", "progress.txt"),
        part=source.part,
        references=tuple(file for file in references if file != path),
    )


def inline(text: str) -> str:
    """Escape text for the rest of a line, after a box or a heading's marks."""
    return re.sub(r"(`[^`]*+`)|<!--", lambda m: m[1] or r"\<!--", vocabulary.clean_line(text))


def escaped(text: str) -> list[str]:
    """Escape lines so that none can be taken for a box, a heading, a fence or a label."""
    lines = []
    for line in map(inline, text.splitlines()):
        if label := _LABEL.match(line):
            line = f"{line[: label.start(2)]}\\{line[label.start(2) :]}"
        if block := _STARTS_A_BLOCK.match(line):
            line = f"{block[1]}\\{line[block.end(1) :]}"
        lines.append(line)
    return lines


def boxed(texts: Sequence[str], old: Sequence[MarkdownLine] = ()) -> list[str]:
    """A box for each text. One that is among the old boxes keeps its mark."""
    marks = {line.content: line.box.mark for line in old if line.box}
    return [f"- [{marks.get(text, ' ')}] {inline(text)}" for text in texts]


def setting_lines(task: Task) -> list[str]:
    if any(len(command.strip().splitlines()) > 1 for command in (task.check or "", *task.gates)):
        raise BadInput("In a Markdown plan a check has to be one line. Join its commands with &&.")
    return [
        f"- {_LABELS[name]}: {_WRITERS.get(TASK_SETTINGS[name].type, str)(value)}"
        for name, value in task.settings().items()
        if value and name in _LABELS
    ]


def _quoted(code: str) -> str:
    ticks = "`" * (max(map(len, re.findall("`+", code)), default=0) + 1)
    return f"{ticks} {code} {ticks}" if "`" in code else f"`{code}`"
