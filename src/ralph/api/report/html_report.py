"""The report as one HTML page that needs no script, no network and no other file."""

import base64
from collections.abc import Sequence
from html import escape
from importlib.resources import files
from itertools import pairwise

from ralph.api.report import blocks as b
from ralph.api.report.records import Report
from ralph.api.report.report_outline import outline
from ralph.core.text import plain
from ralph.system.files import read_inside

PICTURE_BYTES = 12 * 2**20  # for the whole page
_MAX_ROWS = 300
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_WIDTH, _HEIGHT = 300, 100  # a plot's own units; it is stretched to fit


def as_html(report: Report) -> str:
    page = outline(report, _MAX_ROWS)
    pictures = _embedded([block for blocks in page.sections.values() for block in blocks])
    figures = "".join(
        f"<div><dt>{label}</dt><dd>{escape(value)}</dd></div>" for label, value in page.figures
    )
    links = "".join(f'<a href="#{_anchor(title)}">{title}</a>' for title in page.sections)
    sections = "\n".join(
        f'<section id="{_anchor(title)}"><h2>{title}</h2>\n'
        + "\n".join(_block(block, pictures) for block in blocks)
        + "</section>"
        for title, blocks in page.sections.items()
    )
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="{_POLICY}">
<title>{escape(page.title)}: {page.verdict}</title>
<style>
{files(__package__).joinpath("page.css").read_text("utf-8")}</style>
</head>
<body>
<header>
<h1>{escape(page.title)}</h1>
<p class="note">{escape(page.about)}</p>
<p class="headline {page.tone}"><strong>{page.verdict}.</strong> {escape(page.reason)}</p>
<dl class="figures">{figures}</dl>
<nav aria-label="Sections">{links}</nav>
</header>
<main>
{sections}
</main>
</body>
</html>
"""


def _anchor(title: str) -> str:
    return title.lower().replace(" ", "-")


def _embedded(blocks: Sequence[b.Block]) -> dict[str, str]:
    """Pictures as base64 by path, the newest first, for as long as there is room."""
    found, room = {}, PICTURE_BYTES
    for block in reversed(blocks):
        if isinstance(block, b.Pictures):
            for _, path in block.entry.details:
                data = read_inside(block.root, path, room)
                if data and data.startswith(b"\x89PNG"):
                    found[path] = base64.b64encode(data).decode()
                    room -= len(data)
    return found


def _block(block: b.Block, pictures: dict[str, str]) -> str:
    match block:
        case b.Entries():
            items = "\n".join(f"<li>{_heading(one)}{_details(one)}</li>" for one in block.entries)
            return f'<ul class="entries">{items}</ul>'
        case b.Pictures():
            sides = "".join(
                _picture(side, block.entry.title, path, pictures.get(path))
                for side, path in block.entry.details
            )
            return f'<div class="pictures">{_heading(block.entry)}<div>{sides}</div></div>'
        case b.Commands():
            steps = "".join(
                f"<li><code>{escape(plain(step.command))}</code> {escape(plain(step.why))}</li>"
                for step in block.steps
            )
            return f'<ul class="commands">{steps}</ul>'
        case b.Table():
            rows = "\n".join(_row("td", row, block.words) for row in block.rows)
            head = _row("th", block.headings, block.words)
            return f"<table><thead>{head}</thead><tbody>{rows}</tbody></table>"
        case b.Plots():
            return f'<div class="plots">{"".join(map(_plot, block.plots))}</div>'
        case b.Paragraph():
            return f'<p class="note">{escape(block.text)}</p>'


def _heading(entry: b.Entry) -> str:
    return (
        f'<p class="entry"><span class="state {entry.tone}">{entry.state}</span> '
        f"<span>{escape(entry.title)}</span> <small>{escape(entry.aside)}</small></p>"
    )


def _details(entry: b.Entry) -> str:
    rows = "".join(
        (f"<dt>{label}</dt>" if label else "") + f'<dd class="{_anchor(kind)}">{escape(text)}</dd>'
        for (kind, text), (label, _) in zip(entry.details, entry.labelled_once(), strict=True)
    )
    return f"<dl>{rows}</dl>" if rows else ""


def _row(tag: str, cells: Sequence[str], words: int) -> str:
    kinds = ["" if at < words else ' class="number"' for at in range(len(cells))]
    shown = (
        f"<{tag}{kind}>{escape(cell)}</{tag}>" for kind, cell in zip(kinds, cells, strict=True)
    )
    return f"<tr>{''.join(shown)}</tr>"


def _picture(side: str, name: str, path: str, data: str | None) -> str:
    shown = (
        f'<img alt="{side}: {escape(name)}" src="data:image/png;base64,{data}">'
        if data
        else f'<p class="note">Not shown here: {escape(plain(path))}</p>'
    )
    return f"<figure><figcaption>{side}</figcaption>{shown}</figure>"


def _plot(plot: b.Plot) -> str:
    ys = [round(_HEIGHT * (1 - height), 1) for height in plot.heights()]
    step = _WIDTH / (len(ys) - 1)
    corners = [0, *(at for at, pair in enumerate(pairwise(ys), 1) if pair[0] != pair[1])]
    kept = sorted({len(ys) - 1, *corners, *(at - 1 for at in corners[1:])})
    line = " ".join(f"{at * step:.1f},{ys[at]:g}" for at in kept)
    title, change = escape(plot.title), escape(plot.change)
    scale = "".join(f"<span>{escape(end)}</span>" for end in dict.fromkeys([plot.high, plot.low]))
    return (
        f"<figure><figcaption>{title} <strong>{change}</strong></figcaption>"
        f'<div class="scale">{scale}</div>'
        f'<svg role="img" aria-label="{title}, {change}" viewBox="0 0 {_WIDTH} {_HEIGHT}" '
        f'preserveAspectRatio="none"><polygon points="0,{_HEIGHT} {line} {_WIDTH},{_HEIGHT}"/>'
        f'<polyline points="{line}"/></svg>'
        f'<div class="axis"><span>{plot.first or "start"}</span>'
        f"<span>iteration {plot.last:,}</span></div></figure>"
    )
