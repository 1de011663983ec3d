"""Commands that only read: list, status, tasks, logs and diff."""

import sys
from pathlib import Path
from typing import Any

import click

from ralph.cli.common import Flag, json_option, loop_argument, print_json, the_loop

_COUNT: dict[str, Any] = {"cls": Flag, "type": click.IntRange(min=1), "metavar": "N"}
_iteration_option = click.option("-i", "--iteration", **_COUNT, help="Of this iteration only.")


@click.command("list")
@json_option
def list_(as_json: bool) -> None:
    """List your loops, in every repository."""
    from ralph.api.find_loop import all_loops
    from ralph.api.status import status_of
    from ralph.cli.screens import show_loops

    loops = [status_of(loop) for loop in all_loops(Path.cwd())]
    if as_json:
        print_json({"loops": loops})
    else:
        show_loops(loops)


@click.command()
@loop_argument
@json_option
def status(name: str | None, as_json: bool) -> None:
    """Show how a loop stands, and what to do next."""
    from ralph.api.status import status_of
    from ralph.cli.screens import show_status

    (print_json if as_json else show_status)(status_of(the_loop(name)))


@click.command()
@click.argument("where", metavar="[PATH|LOOP]", required=False, type=click.Path())
@click.option("--graph", is_flag=True, help="Draw what waits for what, step by step.")
@click.option("--mermaid", is_flag=True, help="Print the graph as a Mermaid flowchart.")
@click.option("-j", "--jobs", **_COUNT, help="Mark what N jobs would start with.")
@json_option
def tasks(where: str | None, graph: bool, mermaid: bool, jobs: int | None, as_json: bool) -> None:
    """Show how a plan reads, and which task is next.

    \b
    ralph tasks
    ralph tasks --graph --jobs 4
    ralph tasks docs/plan.md --json
    ralph tasks 'github:OWNER/REPO?label=ralph'
    """
    from ralph.api.find_loop import all_loops, loop_to_run
    from ralph.api.status import TaskGraph, tasks_in, tasks_of
    from ralph.cli.graphs import as_mermaid, show_graph
    from ralph.cli.screens import show_tasks

    if mermaid and as_json:
        raise click.UsageError("Give --mermaid or --json, not both.")
    here = Path.cwd()
    loops = all_loops(here) if where and not Path(where).is_file() else []
    if where and not any(where in (loop.name, loop.id) for loop in loops):
        listed = tasks_in(where, jobs, graph or mermaid)
    else:
        listed = tasks_of(loop_to_run(where, here), jobs, graph or mermaid)
    if as_json:
        print_json(listed)
    elif not isinstance(listed, TaskGraph):
        show_tasks(listed)
    elif mermaid:
        print(as_mermaid(listed), end="")
    else:
        show_graph(listed)


@click.command()
@loop_argument
@click.option("-f", "--follow", is_flag=True, help="Keep printing until the run ends.")
@_iteration_option
@click.option("--raw", is_flag=True, help="With -i: its prompts, raw output and the gates' logs.")
@json_option
def logs(name: str | None, follow: bool, iteration: int | None, raw: bool, as_json: bool) -> None:
    """Print the last run's log, or one iteration's transcript.

    \b
    ralph logs -f
    ralph logs -i 3      what the agent said and did, and the verdict
    ralph logs --json    the journal's events
    """
    from ralph.api import history

    loop = the_loop(name)
    if iteration and as_json:
        print_json({"files": history.files_of(loop, iteration)})
    elif iteration and not raw:
        from ralph.api.iteration_log import sections_of
        from ralph.cli.screens import show_transcript

        show_transcript(sections_of(loop, iteration))
    elif iteration:
        for path, text in history.files_of(loop, iteration).items():
            print(f"==> {path} <==\n{text}")
    elif as_json:
        for event in history.events_of(loop, follow):
            print_json(event)
    else:
        for text in history.log_of(loop, follow):
            print(text, end="", flush=True)


@click.command()
@loop_argument
@_iteration_option
@click.option("--stat", is_flag=True, help="List the files only.")
@json_option
def diff(name: str | None, iteration: int | None, stat: bool, as_json: bool) -> None:
    """Show the work on the loop's branch, or one candidate.

    \b
    ralph diff --stat
    ralph diff -i 3      what iteration 3 proposed, landed or not
    """
    from ralph.api.history import diff_of
    from ralph.cli.screens import show_diff

    text = diff_of(the_loop(name), iteration, stat)
    if as_json:
        print_json({"diff": text})
    elif text:
        show_diff(text)
    else:
        print("The loop's branch has nothing that HEAD lacks.", file=sys.stderr)


COMMANDS = [list_, status, tasks, logs, diff]
