"""The parts that a report is laid out in. Their text is plain; each form escapes it its own way."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

from ralph.api.report.records import Cost, TaskReport
from ralph.api.status import NextStep
from ralph.core.event_lines import Tone
from ralph.core.events import TaskRef
from ralph.core.text import one_line, show_cost

AGENT_SAYS = "Agent says"  # the label of words that nothing has checked
_TONES: dict[Tone, tuple[str, ...]] = {
    "good": ("complete", "done", "landed", "confirmed", "approved", "approval"),
    "bad": ("rejected", "failed", "died"),
    "plain": (
        "open",
        "running",
        "not run yet",
        "ready",
        "answer",
        "hint",
        "marked done",
        "sync",
        "acceptance",
    ),
    "faint": ("skipped", "dropped", "stop"),
}


@dataclass(frozen=True)
class Entry:
    state: str  # a word or two
    tone: Tone
    title: str
    aside: str = ""
    details: list[tuple[str, str]] = field(default_factory=list)  # a label, and its text

    def labelled_once(self) -> Iterator[tuple[str, str]]:
        """The details, with an empty label where it is the same as the one before."""
        for label, group in groupby(self.details, key=lambda detail: detail[0]):
            yield from (("" if at else label, text) for at, (_, text) in enumerate(group))


@dataclass(frozen=True)
class Entries:
    entries: list[Entry]


@dataclass(frozen=True)
class Commands:
    steps: list[NextStep]


@dataclass(frozen=True)
class Table:
    headings: tuple[str, ...]
    rows: list[tuple[str, ...]]
    words: int  # how many columns hold words; numbers follow them


@dataclass(frozen=True)
class Plot:
    title: str
    change: str  # from the first value to the last, in words
    values: list[float]  # evenly spaced from `first` to `last`
    first: int  # iterations
    last: int
    low: str  # the least and the greatest value, as shown
    high: str

    def heights(self) -> list[float]:
        """Each value, from 0 for the least to 1 for the greatest."""
        low, high = min(self.values), max(self.values)
        return [(value - low) / (high - low) if high > low else 0.5 for value in self.values]

    def sparkline(self, most: int = 30) -> str:
        heights = self.heights()
        if len(heights) > most:
            heights = [heights[at * (len(heights) - 1) // (most - 1)] for at in range(most)]
        return "".join("▁▂▃▄▅▆▇█"[round(height * 7)] for height in heights)


@dataclass(frozen=True)
class Plots:
    plots: list[Plot]


@dataclass(frozen=True)
class Pictures:
    """One screenshot, before and after an iteration."""

    entry: Entry  # its details are the files' labels and paths
    root: Path  # what those paths start from


@dataclass(frozen=True)
class Paragraph:
    text: str


Block = Entries | Commands | Table | Plots | Pictures | Paragraph


@dataclass(frozen=True)
class ReportOutline:
    title: str
    about: str
    verdict: str
    tone: Tone
    reason: str
    figures: list[tuple[str, str]]
    sections: dict[str, list[Block]]


def tone_of(state: str) -> Tone:
    return next((tone for tone, states in _TONES.items() if state in states), "warning")


def name_of(task: TaskRef | TaskReport, limit: int = 120) -> str:
    return one_line(f"{task.id} {task.title}", limit)


def dollars(cost: Cost) -> str:
    if not cost.calls:
        return "nothing"
    return ("at least " if cost.cost_is_partial else "") + show_cost(cost.cost_usd)


def tokens(cost: Cost) -> str:
    if cost.tokens is None:
        return "unknown"
    return ("at least " if cost.tokens_are_partial else "") + f"{cost.tokens:,}"


def left_out(number: int, which: str = "more") -> list[Block]:
    return (
        [Paragraph(f"{number:,} {which}: ralph report --json has them all.")] if number > 0 else []
    )
