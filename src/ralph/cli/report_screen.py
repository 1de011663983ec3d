"""The report in a terminal."""

import sys
from collections.abc import Sequence

from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ralph.api.report import Report
from ralph.api.report import blocks as b
from ralph.api.report.report_outline import outline
from ralph.cli.screens import STYLES, console, say, show_table
from ralph.core.text import plain

_MAX_ROWS = 20


def show_report(report: Report) -> None:
    page = outline(report, _MAX_ROWS)
    console().print(Text.assemble((page.title, "bold"), "  ", (page.about, "dim")))
    _hang(Text(), Text(f"{page.verdict}. {page.reason}", STYLES[page.tone]))
    for label, value in page.figures:
        _hang(Text(f"  {label:<12}", "dim"), Text(value))
    for title, blocks in page.sections.items():
        say(f"\n{title}", "heading")
        for at, block in enumerate(blocks):
            if at and isinstance(block, b.Table | b.Commands):
                say()
            _show(block)
        if any(isinstance(block, b.Pictures) for block in blocks):
            say(f"  To see them: ralph report {report.loop} --html", "faint")


def _show(block: b.Block) -> None:
    match block:
        case b.Entries():
            _show_entries(block.entries)
        case b.Pictures():
            _show_entries([block.entry])
        case b.Commands():
            width = max(len(step.command) * (len(step.command) < 50) for step in block.steps)
            for step in block.steps:
                command = plain(step.command).ljust(width)
                _unbroken("  ", (command, "cyan"), (f"  # {plain(step.why)}", "dim"))
        case b.Table():
            table = Table(box=None, header_style="dim", pad_edge=False)
            for at, heading in enumerate(block.headings):
                words = at < block.words
                table.add_column(heading, justify="left" if words else "right", overflow="fold")
            for row in block.rows:
                table.add_row(*map(Text, row))
            console().print(Padding(table, (0, 0, 0, 2), expand=False))
        case b.Plots():
            show_table(
                [[f" {p.title}", Text(p.sparkline(), "cyan"), p.change] for p in block.plots]
            )
        case b.Paragraph():
            _hang(Text("  "), Text(block.text, "dim"))


def _show_entries(entries: Sequence[b.Entry]) -> None:
    width = max(len(entry.state) for entry in entries) + 2
    for entry in entries:
        state = Text(f"  {entry.state:<{width}}", STYLES[entry.tone])
        _hang(state, Text(entry.title), entry.aside)
        for label, text in entry.labelled_once():
            style = "dim italic" if label == b.AGENT_SAYS else ""
            _hang(Text(f"    {label:<12}", "dim"), Text(plain(text), style))


def _hang(lead: Text, text: Text, aside: str = "") -> None:
    """Wrap between words under the text's own start. A path stays whole, so it can be copied."""
    lines, room = [Text()], console().width - len(lead)
    words = list(text.split(" ")) if sys.stdout.isatty() else [text]
    for word in [*words, Text(f"({aside})", "dim")] if aside else words:
        if lines[-1].plain.strip() and lines[-1].cell_len + word.cell_len > room:
            lines.append(Text())
        lines[-1].append(word + " ")
    for at, line in enumerate(lines):
        line.rstrip()
        _unbroken(" " * len(lead) if at else lead, line)


def _unbroken(*parts: str | Text | tuple[str, str]) -> None:
    console().print(Text.assemble(*parts), soft_wrap=True)
