"""The words that plans use for status, priority and complexity, and for a person's tasks."""

import re
import shlex
import unicodedata
from collections import Counter
from collections.abc import Iterable
from functools import lru_cache
from typing import get_args

from ralph.core.tasks import Complexity, TaskKind, TaskStatus
from ralph.core.text import plain

_STATUS_WORDS: dict[TaskStatus, str] = {
    "open": "open pending todo active inprogress running partial ready new notstarted doing wip"
    " started backlog planned failing failed incomplete review inreview draft queued false no"
    " readyfordev readyforreview drafted contexted testing qa inqa hooked partially ongoing next"
    " unstarted notdone notimplemented upcoming proposed approved needsreview inprocess"
    " 未着手 進行中 未完了 未开始 待办 进行中 未完成 待处理 대기 진행중 미완료 pendiente encurso"
    " 実装中 対応中 作業中 未実装 未対応 待实现 待开发 开发中 待完成 예정 enprogreso inarbeit"
    " pendente emandamento àfaire encours offen вработе неначато ⬜ 🔲 ☐ ⏳ 🚧 🔄 ❌"
    " 🔴 🟠 🟡 ⚪",
    "done": "done complete completed passed passing pass passes verified finished closed resolved"
    " fixed merged shipped implemented donewithfollowup true yes"
    " 完了 完成 已完成 已修复 완료 terminé terminée fait hecho completado completada terminado"
    " concluído concluída feito erledigt fertig готово выполнено сделано завершено selesai"
    " 済 済み 完了済み 実装済み 実装済 対応済み 修正済み 已实现 已實現 已解决 已上线 구현완료"
    " implementado implementada resuelto resolvido corregido corrigido finalizado finalizada"
    " completato completata fatto réalisé corrigé abgeschlossen umgesetzt behoben реализовано"
    " исправлено выполнен выполнена завершён завершена zrobione gotowe voltooid hoànthành"
    " tamamlandı ✅ ✔ ✓ ☑ 🟢",
    "blocked": "blocked onhold waiting stuck",
    "skipped": "skipped skip obsolete cancelled canceled wontfix wontdo deferred dropped"
    " superseded duplicate abandoned tombstone pinned archived removed",
}
STATUSES = {word: status for status, words in _STATUS_WORDS.items() for word in words.split()}
SIGNS = "⬜🔲☐⏳🚧🔄❌✅✔✓☑"
CIRCLES = "🔴🟠🟡⚪🟢"  # a status only on their own: beside words they mostly rank
# In a title these are a status however they are written. Others need capitals or a sign.
_PLAINLY_STATUS = re.compile(
    "done|completed?|finished|pending|todo|inprogress|notstarted|wip|blocked|skipped|cancell?ed"
    "|deferred|wontfix|complet[ao](?:d[ao]|t[ao])|(?:termin|implement|finaliz)ad[ao]|conclu[ií]d[ao]"
    "|hecho|feito|fatto|pendi?ente|encurso|encours|emandamento|erledigt|abgeschlossen|selesai"
)
_NEVER_TAGS = re.compile("new|true|false|yes|no|pass|passes|active|next|qa|testing|review")
_NOT_BEGUN = ("open", "pending", "todo", "ready", "new", "notstarted", "backlog", "failing")
_OPPOSITES = {"failing": "passing", "false": "true", "no": "yes", "incomplete": "complete"}
_PROGRAM = re.compile(
    r"(?:npm|npx|pnpm|yarn|bun|bunx|deno|node|tsc|eslint|prettier|biome|vitest|jest|playwright"
    r"|python[\d.]*|pytest|tox|nox|ruff|mypy|pyright|flake8|black|uv|uvx|poetry|pdm|hatch"
    r"|pre-commit|go|gofmt|golangci-lint|staticcheck|cargo|make|just|cmake|ctest|bazel|mvn|gradle"
    r"|dotnet|swift|xcodebuild|flutter|dart|mix|bundle|rake|rspec|ruby|rubocop|php|composer"
    r"|phpunit|zig|shellcheck|bats|bash|sh|test|\[|grep|rg|diff|cmp|cd|git|true|false"
    r"|\.{1,2}/[\w./-]+|(?:[\w.-]+/)*(?:bin|scripts)/[\w./-]+)"
)
_PROSE = re.compile(
    r"the|a|an|to|that|sure|is|are|and|or|with|without|should|must|passes|pass|succeeds|exits"
    r"|completes|cleanly|successfully|reports|prints|outputs|builds|compiles|has|green"
    r"|returns|shows|works|fails|runs|it|in|on|of|for|no|->|=>|→|—|–|\(.*|<[\w-]+>|\.\.\.",
    re.IGNORECASE,
)
_NEVER_ENDS = {"dev", "start", "serve", "watch", "preview", "runserver", "--watch", "--ui"}
_OPPOSITES |= {done: undone for undone, done in _OPPOSITES.items() if done != "complete"}

_RANKS = {"critical": 0, "urgent": 0, "blocker": 0, "highest": 0, "high": 1, "must": 1}
_RANKS |= {"medium": 2, "normal": 2, "should": 2, "low": 3, "could": 3, "lowest": 4}
_RANKS |= {"higher": 1, "lower": 3}

_COMPLEXITY_WORDS: dict[Complexity, str] = {
    "trivial": "trivial xs verylow",
    "simple": "simple low easy small s",
    "medium": "medium moderate m",
    "hard": "hard high complex expert large l xl veryhigh",
}
_COMPLEXITIES = {word: kind for kind, words in _COMPLEXITY_WORDS.items() for word in words.split()}

_KINDS: dict[str, TaskKind] = {kind: kind for kind in get_args(TaskKind)}

_FOR_PERSON = re.compile(
    r"[(\[](?:human|manual|manually|(?:human|manual)[ -]only|needs (?:a )?human|for a person"
    r"|manual (?:test|testing|step|check|qa|verification))[)\]]"
    r"|^[*_]*(?:human|manual)[*_]*:"
    r"|^[*_]*(?:manual (?:test|testing|qa|verification)[*_]*"
    r"(?:$|:| [-–—] | (?:of|on|in|with|the|that) )"
    r"|manually (?:test|verify|check|confirm)\b)",
    re.IGNORECASE,
)


@lru_cache(maxsize=4096)
def folded(word: str) -> str:
    """Normalize a key, so that `depends_on`, `dependsOn` and `Depends on` are equal."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", word)).lower()


def clean(text: str) -> str:
    if text.isprintable() or text.replace("\n", "").isprintable():
        return text.strip()
    return plain(text.replace("\r\n", "\n").replace("\r", "\n")).strip()


def clean_line(text: str) -> str:
    return " ".join(clean(text).split())


@lru_cache(maxsize=4096)
def status_of(word: str) -> TaskStatus | None:
    return STATUSES.get(folded(word) or word.strip()[:1])


def tag_status(word: str, signed: bool) -> TaskStatus | None:
    """The status that a word in a title gives. In "Header (fixed)" it gives none."""
    name = folded(word)
    sure = signed or _PLAINLY_STATUS.fullmatch(name) or word.isupper() or not word.isascii()
    return status_of(word) if sure and not _NEVER_TAGS.fullmatch(name) else None


def is_unfinished(cell: str) -> bool:
    """Whether a table's cell is a status, and says that there is work left."""
    if cell[:1] in ("⬜", "🔲", "☐", "⏳", "🚧", "🔄"):
        return True
    return (
        len(cell) < 30
        and bool(_PLAINLY_STATUS.fullmatch(folded(cell)))
        and status_of(cell) == "open"
    )


def word_for(
    status: TaskStatus, current: str, in_use: Iterable[str], usual_open: str = "pending"
) -> str:
    """The plan's own word for the status, to put in the place of `current`."""
    for word, _ in Counter(in_use).most_common():
        fits = folded(word) in _NOT_BEGUN if status == "open" else status_of(word) == status
        if fits and folded(word) not in ("donewithfollowup", "duplicate", "superseded"):
            return word
    if current and current[0] in SIGNS and status != "skipped":
        return "✅" if status == "done" else "⬜"
    if current and current[0] in CIRCLES and status != "skipped":
        return "🟢" if status == "done" else "🔴"
    word = _OPPOSITES.get(folded(current), "")
    if status_of(word) != status:
        word = usual_open if status == "open" else status
    return word.upper() if current.isupper() else word.title() if current[:1].isupper() else word


def priority_of(word: str) -> float | None:
    if number := re.match(r"\s*[Pp]?(-?\d{1,15}(?:\.\d+)?)\b", word):
        return float(number[1])
    return _RANKS.get(folded(word).removesuffix("priority").removesuffix("have"))


def complexity_of(word: str) -> Complexity | None:
    return _COMPLEXITIES.get(folded(word))


def kind_of(word: str) -> TaskKind | None:
    return _KINDS.get(folded(word))


def amount_of(word: str) -> float | None:
    """A number above 0, as in `3`, `$2.50` or `2 USD`."""
    number = re.fullmatch(r"[`$ ]*(\d{1,9}(?:\.\d{1,9})?)(?: ?USD)?[`. ]*", word, re.IGNORECASE)
    return float(number[1]) or None if number else None


def names_a_person(title: str) -> bool:
    """Whether the title clearly marks a task for a person. "Write the manual" doesn't."""
    return bool(_FOR_PERSON.search(title))


def as_command(text: str) -> str | None:
    """The command, if the text is surely one that ends by itself."""
    command = text.strip().removeprefix("$ ")
    if quoted := re.fullmatch(r"`([^`]+)`", command):
        command = quoted[1].strip()
    if "\n" in command or "`" in command or len(command) > 2000:
        return None
    try:
        words = shlex.split(re.sub(r"\s+#[^'\"]*$", "", command), posix=False)
    except ValueError:
        return None
    while words and (re.match(r"[A-Z_][A-Z\d_]*=", words[0]) or words[0] == "!"):
        del words[0]
    if not words or not _PROGRAM.fullmatch(words[0]):
        return None
    if words[0] == "test" and not any(word[0] in "-!=" for word in words):
        return None
    prose = any(_PROSE.fullmatch(word) for word in words[1:])
    endless = any(word.rpartition(":")[2] in _NEVER_ENDS for word in words)
    return None if prose or endless else command
