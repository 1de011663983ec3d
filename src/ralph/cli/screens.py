"""What the commands print for people. All text goes out as text: never markup or escape codes."""

import functools
import shlex
import sys
import time
from collections.abc import Collection, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich.console import Console
from rich.table import Table
from rich.text import Text

from ralph.api.status import LastRun, NextStep, Status, TaskList, TaskRow
from ralph.core.event_lines import Tone, count_stages, overview
from ralph.core.proof_words import LEVEL_WORDS
from ralph.core.reply import QUESTION_BYTES
from ralph.core.routing import show_agent_model
from ralph.core.text import count, one_line, plain, show_cost, show_duration
from ralph.core.underway import Underway

if TYPE_CHECKING:
    from ralph.api.preview import PlannedTask, Preview

STYLES: dict[Tone, str] = {
    "plain": "",
    "heading": "bold",
    "good": "green",
    "bad": "red",
    "warning": "yellow",
    "faint": "dim",
}
_STATES = {
    "done": "green",
    "running": "cyan",
    "parked": "yellow",
    "blocked": "yellow",
    "needs-review": "yellow",
    "skipped": "dim",
}
_MAX_ROWS = 20


@functools.cache
def console() -> Console:
    # In a pipe, nothing is wrapped or cut to fit.
    return Console(
        markup=False, highlight=False, emoji=False, width=None if sys.stdout.isatty() else 10_000
    )


def say(text: str = "", tone: Tone = "plain") -> None:
    # Sentences wrap between words. A line with a flag in it may be copied, so it stays whole.
    console().print(Text(plain(text), STYLES[tone]), soft_wrap="--allow " in text or "\n" in text)


def show_table(rows: Sequence[Sequence[str | Text]], *headings: str) -> None:
    table = Table(*headings, box=None, show_header=bool(headings), header_style="dim")
    for row in rows:
        table.add_row(*(Text(plain(cell)) if isinstance(cell, str) else cell for cell in row))
    for column in table.columns:
        column.overflow = "fold"
    if console().is_terminal:
        console().print(table)
        return
    for line in console().render_lines(table, pad=False):  # one long cell would pad every line
        say("".join(segment.text for segment in line).rstrip())


def spend_of(run: LastRun) -> str:
    cost = "cost unknown" if run.cost_usd is None else show_cost(run.cost_usd)
    parts = [
        count(run.iterations, "iteration"),
        show_duration(run.seconds),
        f"at least {cost}" if run.cost_is_partial else cost,
        count(run.tokens, "token") if run.tokens else "",
    ]
    return ", ".join(filter(None, parts))


def show_ending(status: Status) -> None:
    """Show what landed, what was spent and what to do next."""
    if run := status.run:
        done = sum(task.status == "done" for task in status.tasks)
        total = sum(task.status != "skipped" for task in status.tasks)
        landed = (
            f"{count(len(run.landed), 'commit')} on {status.branch}" if run.landed else "nothing"
        )
        say(f"  Landed   {landed}; {done} of {count(total, 'task')} done")
        if status.done_summary:
            claimed = any(task.proof_level == "claimed" for task in status.tasks)
            say(f"  Proof    {status.done_summary}", "warning" if claimed else "plain")
        say(f"  Spent    {spend_of(run)}")
        if status.behind:
            say(f"  Behind   {status.behind.describe(status.branch)}", "warning")
        if run.refused_hosts:
            say("  Refused  " + " ".join(f"--allow {host}" for host in run.refused_hosts[:10]))
    show_next(status)


def show_next(status: Status) -> None:
    show_steps(status.next, Path(status.repository))


def show_steps(steps: Sequence[NextStep], repository: Path) -> None:
    say("\nNext", "heading")
    if not Path.cwd().is_relative_to(repository):
        steps = [NextStep(f"cd {shlex.quote(str(repository))}", "the loop's repository"), *steps]
    width = max((len(step.command) for step in steps if len(step.command) < 50), default=0)
    for step in steps:
        line = Text.assemble(
            "  ", (plain(step.command).ljust(width), "cyan"), (f"  # {plain(step.why)}", "dim")
        )
        console().print(line, soft_wrap=True)


def show_status(status: Status) -> None:
    console().print(Text.assemble((plain(status.loop), "bold"), "  ", _state(status.status)))
    if status.reason:
        word = f"{status.standing.capitalize()}. " if status.outcome else ""
        tones: dict[str, Tone] = {"complete": "good", "ready": "plain"}
        say(word + status.reason, tones.get(status.standing, "warning"))
    if status.stopping:
        say("It was asked to stop.", "warning")
    if status.problem:
        say(status.problem, "bad")
    rows = status.tasks
    if len(rows) > _MAX_ROWS:
        unfinished = [row for row in rows if row.status not in ("done", "skipped")]
        rows = sorted(unfinished, key=lambda row: row.status == "open")[:_MAX_ROWS]
    if rows:
        say()
        _show_rows(rows, ())
    if len(rows) < len(status.tasks):
        say(f" … and {len(status.tasks) - len(rows):,} more; `ralph tasks` lists them all", "faint")
    if status.run and status.underway and max(status.run.jobs, len(status.underway)) > 1:
        _show_underway(status.underway)
    if status.run:
        say(f"\nRun {status.run.number}", "heading")
    show_ending(status)


def _show_underway(underway: Sequence[Underway]) -> None:
    say(f"\nUnder way: {count_stages([one.stage for one in underway])}", "heading")
    rows: list[list[str | Text]] = []
    for one in underway:
        took = show_duration(int(max(time.time() - one.started_at, 0)))
        who = show_agent_model(one.agent, one.model) if one.agent else ""
        rows.append(
            [f"#{one.iteration}", one_line(one.task.id), Text(one.stage, "cyan"), took, who]
        )
    show_table(rows)


def show_tasks(listed: TaskList) -> None:
    show_plan_heading(listed)
    _show_rows(listed.tasks, listed.starting)
    if listed.criteria:
        say("\nAt the end, the reviewer checks", "heading")
        for criterion in listed.criteria:
            say(f" - {one_line(criterion)}")
    for doubt in listed.doubts:
        say(f"\n! {doubt}", "warning")


def show_plan_heading(listed: TaskList) -> None:
    done = sum(task.status == "done" for task in listed.tasks)
    say(f"{count(len(listed.tasks), 'task')}, {done:,} done (format: {listed.format})", "heading")


def state_of(task: TaskRow, starting: Collection[str]) -> Text:
    is_next = task.id in starting and task.status == "open"
    return Text("next", "cyan") if is_next else _state(task.status)


def _titled(task: "TaskRow | PlannedTask") -> Text:
    kind = "" if task.kind == "work" else f"[{task.kind}] "
    return Text.assemble((kind, "magenta"), one_line(task.title))


def _own_terms(task: "TaskRow | PlannedTask") -> Text:
    limits = [
        count(task.max_attempts, "attempt") if task.max_attempts else "",
        show_cost(task.max_cost_usd) if task.max_cost_usd else "",
    ]
    lines = [f"gate: {one_line(gate)}" for gate in task.gates]
    lines += [f"at most {' and '.join(filter(None, limits))}"] if any(limits) else []
    return Text("".join(f"\n{line}" for line in lines), "dim")


def _show_rows(tasks: Sequence[TaskRow], starting: Collection[str]) -> None:
    rows = []
    for task in tasks:
        about = _titled(task)
        if task.depends_on:
            about.append(f" (after {one_line(', '.join(task.depends_on))})", "dim")
        if task.proof_level:
            style = "yellow" if task.proof_level == "claimed" else "dim"
            about.append(f" ({LEVEL_WORDS[task.proof_level]})", style)
        if task.check:
            about.append(f"\ncheck: {one_line(task.check)}", "dim")
        about.append(_own_terms(task))
        if task.reason:
            about.append(f"\n{task.parked_for}: {one_line(task.reason, QUESTION_BYTES)}", "yellow")
        rows.append([state_of(task, starting), Text(one_line(task.id)), about])
    show_table(rows)


def show_loops(loops: Sequence[Status]) -> None:
    if not loops:
        say("There are no loops yet. Try `ralph demo`, or `ralph init` in a repository.")
        return
    rows: list[list[str | Text]] = []
    for loop in loops:
        last = "never"
        if loop.run:
            last = time.strftime("%Y-%m-%d %H:%M", time.localtime(loop.run.started_at))
            last += f" {loop.standing}" if loop.outcome else ""
        place = Path(loop.repository)
        shown = (
            f"~/{place.relative_to(Path.home())}" if place.is_relative_to(Path.home()) else place
        )
        rows.append(
            [loop.loop, loop.id, _state(loop.status), str(loop.iterations), last, str(shown)]
        )
    show_table(rows, "NAME", "ID", "STATUS", "ITERATION", "LAST RUN", "REPOSITORY")


def show_preview(preview: "Preview") -> None:
    say(f"Loop {preview.job.loop}, dry run: nothing is run or changed", "heading")
    for line in overview(preview.job):
        say(line)
    for notice in preview.notices:
        say(f"! {notice}", "warning")
    side_by_side = preview.job.jobs > 1
    heading = "Tasks, numbered by which start together" if side_by_side else "Tasks, in order"
    say(f"\n{heading}" if preview.tasks else "\nNo task is ready.", "heading")
    rows = []
    for task in preview.tasks:
        agent_model = show_agent_model(task.agent, task.model) if task.agent else "no agent"
        row: list[str | Text] = [task.id, _titled(task) + _own_terms(task), agent_model, task.why]
        rows.append([Text(str(task.step), "dim"), *row] if side_by_side else row)
    show_table(rows)
    if preview.prompt:
        say("\nThe first prompt", "heading")
        say(preview.prompt)


def show_transcript(sections: Iterable[tuple[str, str]]) -> None:
    for heading, text in sections:
        say(f"── {heading}", "heading")
        if not console().is_terminal:  # rich is slow on a long text
            print(f"\n{text}\n")
            continue
        styled = Text(f"\n{text}\n")
        styled.highlight_regex(r"(?m)^[$>] .*", "cyan")
        styled.highlight_regex(r"(?m)^    \(failed\)$", "red")
        for line in styled.split(allow_blank=True):
            console().print(line, soft_wrap=True)
    say("Add --raw for the whole prompt, the agent's raw output and the gates' logs.", "faint")


def show_diff(diff: str) -> None:
    if not sys.stdout.isatty():  # byte for byte, so that it applies as a patch
        sys.stdout.flush()
        sys.stdout.buffer.write(diff.removesuffix("\n").encode(errors="surrogateescape") + b"\n")
        return
    tones: dict[str, Tone] = {"+": "good", "-": "bad", "@": "faint", "d": "heading"}
    for line in plain(diff).splitlines():
        console().print(Text(line, STYLES[tones.get(line[:1], "plain")]), soft_wrap=True)


def _state(word: str) -> Text:
    return Text(word, _STATES.get(word, ""))
