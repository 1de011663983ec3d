"""`ralph report`."""

import sys
from pathlib import Path

import click

from ralph.cli.common import json_option, loop_argument, print_json, the_loop
from ralph.errors import BadInput


@click.command()
@loop_argument
@click.option("--markdown", is_flag=True, help="Print Markdown, fit for a pull request.")
@click.option(
    "--html",
    is_flag=False,
    flag_value="",
    metavar="[PATH]",
    help="Write one self-contained page, by default in the loop's history; - prints it.",
)
@json_option
def report(name: str | None, markdown: bool, html: str | None, as_json: bool) -> None:
    """Show what a loop did, what it cost and what needs you.

    \b
    ralph report
    ralph report --html              write the page and print where it is
    ralph report --html night.html
    ralph report --markdown > pr.md
    """
    from ralph.api.report import as_markdown, build_report

    if markdown + as_json + (html is not None) > 1:
        raise click.UsageError("Give only one of --markdown, --html and --json.")
    if html is not None:
        _write_page(name, html)
    elif markdown:
        sys.stdout.buffer.write(as_markdown(build_report(the_loop(name))).encode())
    elif as_json:
        print_json(build_report(the_loop(name)))
    else:
        from ralph.cli.report_screen import show_report

        show_report(build_report(the_loop(name)))


def _write_page(name: str | None, path: str) -> None:
    from ralph.api.find_loop import all_loops
    from ralph.api.report import as_html, build_report, write_report

    if not name and any(path in (loop.name, loop.id) for loop in all_loops(Path.cwd())):
        name, path = path, ""  # `ralph report --html LOOP`
    if not path:
        print(write_report(the_loop(name)))
        return
    page = as_html(build_report(the_loop(name))).encode()
    if path == "-":
        sys.stdout.buffer.write(page)
        return
    file = Path(path).expanduser()
    try:
        file.write_bytes(page)
    except OSError as problem:
        why = f"{problem.strerror}. Name a file in a folder that you can write to."
        raise BadInput(f"--html {path}: {why}") from problem
    print(file.absolute())


COMMANDS = [report]
