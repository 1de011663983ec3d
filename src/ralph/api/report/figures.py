"""A report's plots, screenshots and other kept files."""

import filecmp
from bisect import bisect_right
from pathlib import Path

from ralph.api.report import blocks as b
from ralph.api.report.records import Iteration, Report, Screenshot, Series
from ralph.core.text import count, one_line, show_cost

_MAX_VALUES = 200
_MAX_PLOTS = 12
_MAX_PICTURES = 20
_MAX_COMPARED = 500


def plots(report: Report, most: int) -> list[b.Block]:
    if not report.iterations:
        return []
    # The spend is last, and stays.
    chosen = report.series[:-1][: min(most, _MAX_PLOTS) - 1] + report.series[-1:]
    return [b.Plots([_plot(report, series) for series in chosen])] if chosen else []


def _plot(report: Report, series: Series) -> b.Plot:
    first, last = series.points[0][0], report.iterations[-1].number
    steps = min(max(last - first, 1), _MAX_VALUES - 1)
    numbers = [number for number, _ in series.points]
    samples = (first + step * max(last - first, 0) // steps for step in range(1, steps + 1))
    values = [series.points[0][1]]
    values += [series.points[bisect_right(numbers, at) - 1][1] for at in samples]

    def show(value: float) -> str:
        return show_cost(value) if series.kind == "cost_usd" else f"{value:,.10g}"

    gate = one_line(series.gate or "", 40)
    title, partial = {
        "passed": (f"Passing tests: {gate}", False),
        "metric": (f"Metric: {gate}", False),
        "cost_usd": ("Spend", report.cost.cost_is_partial),
        "tokens": ("Tokens", report.cost.tokens_are_partial),
    }[series.kind]
    end = ("at least " if partial else "") + show(values[-1])
    change = f"{show(values[0])} → {end}" if series.gate else end
    return b.Plot(title, change, values, first, last, show(min(values)), show(max(values)))


def screenshots(report: Report, most: int) -> list[b.Block]:
    """The newest screenshots that changed, starting with those of landed or waiting work."""
    taken = [(one, shot) for one in report.iterations for shot in one.screenshots]
    taken.sort(key=lambda pair: (pair[0].result not in ("landed", "held"), -pair[0].number))
    root, room = Path(report.repository), min(most, _MAX_PICTURES)
    shown: list[tuple[Iteration, Screenshot]] = []
    same = 0
    for one, shot in taken[:_MAX_COMPARED]:
        if _unchanged(root / str(one.folder), shot):
            same += 1
        elif len(shown) < room:
            shown.append((one, shot))
    blocks: list[b.Block] = []
    for one, shot in sorted(shown, key=lambda pair: pair[0].number):
        sides = {"Before": shot.before, "After": shot.after}
        paths = [(side, f"{one.folder}/{path}") for side, path in sides.items() if path]
        title, aside = one_line(shot.name), f"iteration {one.number}, {b.name_of(one.task, 60)}"
        blocks.append(
            b.Pictures(b.Entry(one.result, b.tone_of(one.result), title, aside, paths), root)
        )
    if same:
        blocks.append(b.Paragraph(f"{count(same, 'screenshot')} looked the same before and after."))
    return blocks + b.left_out(len(taken) - same - len(shown))


def _unchanged(folder: Path, shot: Screenshot) -> bool:
    try:
        return bool(shot.before and filecmp.cmp(folder / shot.before, folder / shot.after, False))
    except OSError:
        return False


def artifacts(report: Report, most: int) -> list[b.Block]:
    """The newest copy of each file."""
    newest = {path: one for one in report.iterations for path in one.artifacts}
    paths = sorted(newest, key=lambda path: -newest[path].number)
    entries = [
        b.Entry(one.result, b.tone_of(one.result), one_line(f"{one.folder}/{path}", 700))
        for path in paths[:most]
        for one in [newest[path]]
    ]
    more = sum(len(one.artifacts) for one in report.iterations) - len(entries)
    return [b.Entries(entries), *b.left_out(more)] if entries else []
