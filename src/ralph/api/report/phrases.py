"""Words and figures that several parts of a report use."""

from ralph.api.report.blocks import Block, Note
from ralph.api.report.records import Cost, TaskReport
from ralph.core.event_lines import Tone
from ralph.core.events import TaskRef
from ralph.core.text import one_line
from ralph.core.units import show_cost

_TONES: dict[Tone, tuple[str, ...]] = {
    "good": ("complete", "done", "landed", "confirmed"),
    "bad": ("rejected", "failed", "died"),
    "plain": ("open", "running", "not run yet"),
    "faint": ("skipped", "dropped"),
}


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
    return [Note(f"{number:,} {which}: ralph report --json has them all.")] if number > 0 else []
