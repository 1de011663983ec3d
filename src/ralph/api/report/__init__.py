"""The morning report: its data, and that data as Markdown and as a page."""

from pathlib import Path

from ralph.api.report.build import build_report
from ralph.api.report.html_report import as_html
from ralph.api.report.markdown_report import as_markdown
from ralph.api.report.records import Report
from ralph.store.loops import Loop
from ralph.system.files import write_atomically

__all__ = ["Report", "as_html", "as_markdown", "build_report", "write_report"]


def write_report(loop: Loop) -> Path:
    """Keep both forms in the loop's history. Returns where the page is."""
    report, page = build_report(loop), loop.report_file.with_suffix(".html")
    loop.make_history()
    write_atomically(loop.report_file, as_markdown(report).encode())
    write_atomically(page, as_html(report).encode())
    return page
