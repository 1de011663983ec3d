"""Commands for when a loop has run: sync, merge, pr, undo, reviewed, rename, remove and clean."""

import shlex
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from ralph.cli.common import interactive, loop_and, loop_argument, loop_names, the_loop

if TYPE_CHECKING:
    from ralph.store.journal import Listener


@contextmanager
def _showing_gates(subject: str) -> Iterator[tuple["Listener", threading.Event]]:
    """Shows each gate's result on the subject, and not the later runs that it is compared with."""
    from ralph.cli.live import watching
    from ralph.cli.screens import say
    from ralph.core import events as e
    from ralph.core.event_lines import gate_state
    from ralph.core.text import one_line

    seen: set[str] = set()
    comparing = False

    def listen(event: e.Event, state: object) -> None:
        nonlocal comparing
        if isinstance(event, e.GateStarted) and not seen:
            say(f"Running the gates on {subject}")
        elif isinstance(event, e.GateStarted) and event.gate in seen and not comparing:
            comparing = True
            say("Comparing with how they stood before")
        elif isinstance(event, e.GateFinished) and not comparing:
            gate = event.gate
            seen.add(gate.name)
            say(f"  {one_line(gate.name)}: {gate_state(gate)}", "good" if gate.green else "bad")
        elif isinstance(event, e.Notice) and event.warning:
            say(f"! {one_line(event.text, 600)}", "warning")

    with watching(as_json=False) as (_, interrupt):
        yield listen, interrupt


@click.command()
@loop_argument
@click.option("--abort", is_flag=True, help="Give up a sync that waits for an agent.")
def sync(name: str | None, abort: bool) -> None:
    """Merge the branch that a loop started from into the loop's.

    The gates run on the result first. If it conflicts or fails, finishing the merge becomes the
    next task. Nothing is fetched, and your checkout stays as it is.

    \b
    git pull && ralph sync
    ralph sync coverage --abort
    """
    from ralph.api.finishing import sync as api
    from ralph.api.status import status_of
    from ralph.cli.screens import say, show_next
    from ralph.core import events as e
    from ralph.core.event_lines import describe

    loop = the_loop(name)
    if abort:
        api.abort_sync(loop)
        return say("The sync is given up. The loop's branch is as it was.")
    with _showing_gates("the merged result") as (listener, interrupt):
        found = api.sync(loop, listener, interrupt)
    if not found:
        return say("Nothing to sync: the loop's branch is up to date.")
    for tone, line in describe(found):
        say(line.removeprefix("! "), tone)
    if isinstance(found, e.SyncTaskAdded) and not loop.running():
        say("The branch hasn't changed. The next run finishes the merge.")
        show_next(status_of(loop))
    return None


@click.command()
@loop_argument
def merge(name: str | None) -> None:
    """Merge a loop's work into the branch that you are on.

    The gates run on the merged result first, and the plan's marks are committed with it.
    Your uncommitted work stays as it is; if the merge would touch any, nothing happens.

    \b
    ralph merge
    ralph merge coverage
    """
    from ralph.api.finishing import merge as api
    from ralph.cli.screens import say
    from ralph.core.text import count, join_some

    with _showing_gates("the merged result") as (listener, interrupt):
        merged = api.merge(the_loop(name), listener, interrupt)
    if not merged.files:
        say(f"Nothing to merge: {merged.branch} has no work that {merged.into} lacks.")
    else:
        how = f"{count(merged.files, 'file')}{', fast-forward' if merged.fast_forward else ''}"
        say(f"Merged {merged.branch} into {merged.into} ({how}).", "good")
    if merged.only_claimed:
        say(merged.only_claimed, "warning")
    if merged.marked:
        say(f"Committed the plan's marks for {join_some(merged.marked, 10)}.")
    if merged.held_back:
        files = join_some(merged.held_back, 10)
        say(f"Left uncommitted, because a gate would get worse with them: {files}.", "warning")
    if merged.uncommitted:
        path = shlex.quote(merged.uncommitted)
        say(
            "The plan has tasks or edits that git lacks. To commit them, with their marks:\n"
            f'  git add {path} && git commit -m "Record the plan" {path}'
        )
    if merged.red:
        say(f"Still red, and no worse than before: {join_some(merged.red, 10)}.", "warning")
    if merged.broken_checks:
        tasks = join_some(merged.broken_checks, 10)
        say(f"Marked done, but its check fails now: {tasks}. `ralph run` reopens it.", "warning")


@click.command()
@loop_argument
@click.option("--base", metavar="BRANCH", help="Merge into this, not the branch that you are on.")
@click.option("--draft", is_flag=True, help="Open it as a draft.")
def pr(name: str | None, base: str | None, draft: bool) -> None:
    """Push a loop's branch and open or update its pull request.

    It needs GitHub's `gh`. The report is the body, and the push is never forced. Review
    comments that `ralph revise --from-pr` took are answered with their commits.

    \b
    ralph pr
    ralph pr coverage --draft --base develop
    """
    from ralph.api.finishing.pull_request import open_pull_request
    from ralph.cli.screens import say
    from ralph.core.text import count

    request = open_pull_request(the_loop(name), base, draft)
    say(f"Pushed {request.branch} to {request.remote}.")
    say(f"{'Opened' if request.created else 'Updated'} {request.url}", "good")
    if request.answered:
        say(f"Answered {count(request.answered, 'review comment')}, each with its commit.")


@click.command()
@click.argument("words", metavar="[LOOP] TASK", nargs=-1, shell_complete=loop_names)
def undo(words: tuple[str, ...]) -> None:
    """Revert a task's work on the loop's branch, and reopen it.

    The gates run on the revert first. It is refused if other work needs the task's.

    \b
    ralph undo US-003
    ralph undo coverage T2
    """
    from ralph.api.find_loop import name_in_commands
    from ralph.api.finishing import undo as api
    from ralph.cli.screens import say
    from ralph.core.text import count, show_task

    loop, task = loop_and(words, "TASK")
    name = name_in_commands(loop)
    with _showing_gates("the revert") as (listener, interrupt):
        undone = api.undo(loop, task, listener, interrupt)
    if undone.commit:
        say(f"Reverted {count(undone.landings, 'commit')} on {undone.branch}.", "good")
    else:
        say(f"None of its work was left on {undone.branch}.")
    if undone.commit and api.is_in_checkout(loop, undone.commit):
        say(f"Your own branch keeps that work until `ralph merge{name}` brings the revert.")
    steer = f"ralph steer{name} --task {shlex.quote(undone.task.id)}"
    named = show_task(undone.task.id, "Task")
    say(f"{named} is open again. Use `{steer}` to say what to do differently.")


@click.command()
@loop_argument
def reviewed(name: str | None) -> None:
    """Mark a loop's last run as seen.

    \b
    ralph reviewed
    """
    from ralph.api.finishing.lifecycle import mark_reviewed

    loop = the_loop(name)
    print(f"{loop.name} {'is reviewed' if mark_reviewed(loop) else 'has nothing to review'}.")


@click.command()
@click.argument("words", metavar="[LOOP] NEW", nargs=-1, shell_complete=loop_names)
def rename(words: tuple[str, ...]) -> None:
    """Rename a loop, with its folder and its branch.

    \b
    ralph rename billing
    ralph rename default billing
    """
    from ralph.api.finishing import lifecycle
    from ralph.cli.screens import say

    loop, name = loop_and(words, "NEW")
    new = lifecycle.rename(loop, name)
    say(f"{loop.name} is now {new.name}, in {new.folder}.")


@click.command()
@loop_argument
@click.option("-f", "--force", is_flag=True, help="Drop unmerged work without asking.")
def remove(name: str | None, force: bool) -> int:
    """Remove a loop: its folder, history, workspaces and branch.

    You are asked before unmerged work or uncommitted open tasks are dropped. A plan outside the
    loop's folder stays.

    \b
    ralph remove coverage
    ralph remove coverage --force
    """
    from ralph.api.finishing import lifecycle
    from ralph.cli.screens import say

    loop = the_loop(name)
    try:
        lifecycle.remove(loop, force)
    except lifecycle.UnmergedWork as unmerged:
        if not interactive():
            raise
        say(unmerged.what, "warning")
        if not click.confirm("Drop it?"):
            say("Nothing was removed.")
            return unmerged.exit_code
        lifecycle.remove(loop, force=True)
    say(f"Removed {loop.name}. Any plan outside its folder stays, and so do the marks in it.")
    return 0


@click.command()
@loop_argument
def clean(name: str | None) -> None:
    """Reclaim workspaces, and the logs and candidates of old runs.

    With no LOOP, it cleans every loop of this repository that isn't running, and the workspaces
    of loops that no longer exist. Journals, branches and all that the next run needs stay.

    \b
    ralph clean
    ralph clean coverage
    """
    from rich.filesize import decimal

    from ralph.api.find_loop import all_loops, repository_root
    from ralph.api.finishing import lifecycle

    if name:
        freed = lifecycle.clean(the_loop(name))
    else:
        freed, root = lifecycle.clean_leftovers(), repository_root(Path.cwd())
        for loop in (loop for loop in all_loops(Path.cwd()) if loop.root == root):
            if loop.running():
                print(f"{loop.name} is running, so it was left alone.")
            else:
                freed += lifecycle.clean(loop)
    print(f"Freed {decimal(freed)}.")


COMMANDS = [sync, merge, pr, undo, reviewed, rename, remove, clean]
