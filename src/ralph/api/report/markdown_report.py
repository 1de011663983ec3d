"""The report as Markdown that is safe as a pull request's body."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ralph.api.report import blocks as b
from ralph.api.report.records import Report
from ralph.api.report.report_outline import outline
from ralph.api.status import NextStep
from ralph.core.text import fenced, head, one_line, plain

MAX_BYTES = 60_000  # GitHub refuses a body of more than 65,536 characters
_WORD = re.compile(r"[^\s|`]+")
# A forge finds mentions, references, addresses and emoji after Markdown's escapes are gone.
# Only code is left alone.
_LIVE = re.compile(r"@|[#!]\d|\bGH-\d|://|www\.|\w\.[^\W\d]{2}|:[\w+-]+:", re.IGNORECASE)
_MARKUP = re.compile(r"[\\*_\[\]<>&~$#|]")


def as_markdown(report: Report) -> str:
    report = replace(report, next=[_publishable(step) for step in report.next])
    report = replace(report, actions=[one for one in report.actions if one.kind != "hint"])
    for most in (50, 20, 8, 3, 1):
        text = _document(outline(report, most))
        if len(text.encode()) <= MAX_BYTES:
            break
    return text


def _publishable(step: NextStep) -> NextStep:
    """Replace a `ralph run` command that has flags, which may hold a key or a private path."""
    if step.command.startswith("ralph run ") and " -" in step.command:
        return NextStep("ralph status", f"shows the command to {step.why}")
    return step


def as_text(line: str) -> str:
    """Escape one line, so that a forge shows it as it is and mentions or links nothing."""
    parts, done = [], 0
    for word in _WORD.finditer(line):
        if _LIVE.search(word[0]):
            code = word[0].rstrip(",.;”")
            parts += [_escaped(line[done : word.start()]), f"`{code}`"]
            done = word.start() + len(code)
    text = "".join([*parts, _escaped(line[done:])])
    return re.sub(r"^(\d+(?=[.)](?: |$))|(?=[-+=]))", r"\1\\", text)  # or it could start a list


def _escaped(text: str) -> str:
    return _MARKUP.sub(r"\\\g<0>", text).replace("`", "&#96;")


def _document(page: b.ReportOutline) -> str:
    labels, values = zip(*page.figures, strict=True)
    parts = [
        f"# {as_text(page.title)}",
        f"**{page.verdict}.** {as_text(page.reason)}".rstrip(),
        as_text(page.about),
        _block(b.Table(labels, [values], len(labels))),
    ]
    for title, blocks in page.sections.items():
        parts += [f"## {title}", *map(_block, blocks)]
    return "\n\n".join(parts) + "\n"


def _block(block: b.Block) -> str:
    match block:
        case b.Entries():
            return "\n".join(map(_entry, block.entries))
        case b.Pictures():
            return _entry(block.entry)
        case b.Commands():
            lines = (f"{head(s.command, 2000)}  # {one_line(s.why)}" for s in block.steps)
            return fenced(plain("\n".join(lines)))
        case b.Table():
            rule = ["---" if at < block.words else "--:" for at in range(len(block.headings))]
            rows = (_row(map(as_text, row)) for row in block.rows)
            return "\n".join([_row(block.headings), _row(rule), *rows])
        case b.Plots():
            return "\n".join(
                f"- `{plot.sparkline()}` {as_text(plot.title)}, {as_text(plot.change)}"
                for plot in block.plots
            )
        case b.Paragraph():
            return as_text(block.text)


def _entry(entry: b.Entry) -> str:
    aside = f" ({as_text(entry.aside)})" if entry.aside else ""
    details = "".join(f"\n  - {label}: {as_text(text)}" for label, text in entry.details)
    return f"- **{entry.state}** {as_text(entry.title)}{aside}{details}"


def _row(cells: Iterable[str]) -> str:
    return f"| {' | '.join(cells)} |"
