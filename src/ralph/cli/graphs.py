"""A plan's graph, drawn as text or written as a Mermaid flowchart."""

import re
from collections import defaultdict
from collections.abc import Iterator

from rich.text import Text

from ralph.api.status import TaskGraph, TaskRow
from ralph.api.task_graph import Graph
from ralph.cli.screens import console, say, show_plan_heading, state_of
from ralph.core.text import count, join_some, one_line

_MAX_IN_CHAIN = 12
_SHAPES = {"work": '["{}"]', "barrier": '{{{{"{}"}}}}', "verifier": '(["{}"])'}
_COLOURS = {
    "done": "fill:#d7f2dd,stroke:#2c8a48,color:#14321d",
    "running": "fill:#d6ecff,stroke:#1f6fc4,color:#10294a",
    "parked": "fill:#fdeec8,stroke:#b57a09,color:#43300a",
    "blocked": "fill:#fdeec8,stroke:#b57a09,color:#43300a",
    "skipped": "fill:#f0f0f0,stroke:#999999,color:#666666,stroke-dasharray:4",
}
# Mermaid reads a label as Markdown and HTML, and finds `direction LR` even inside quotes.
_ACTS_IN_MERMAID = re.compile(
    r"[^\w .,'()/-]|_|^-|(?<=\d)[.)](?= )|(?<=www)\.|(?<=direction) ", re.I
)


def show_graph(listed: TaskGraph) -> None:
    graph, rows = listed.graph, {task.id: task for task in listed.tasks}
    left = {id for step in graph.steps for id in step}
    show_plan_heading(listed)
    widest = max(map(len, graph.steps), default=0)
    if left:
        pace = f"up to {widest:,} side by side" if widest > 1 else "one at a time"
        say(f"{len(left):,} left, in {count(len(graph.steps), 'step')}, {pace}")
    if chain := set(_telling_chain(graph)):
        ids = [one_line(id, 24) for id in graph.longest_chain]
        if len(ids) > _MAX_IN_CHAIN:
            ids[_MAX_IN_CHAIN - 2 : -1] = ["…"]
        say(f"Longest chain (*): {' → '.join(ids)}")
    say()
    digits = len(str(len(graph.steps)))
    width = max(Text(one_line(id, 24)).cell_len for id in rows)
    finished = [(" " * (digits + 2), " ", id) for id in rows if id not in left]
    for lead, rail, id in [*finished, *_bracketed(graph.steps, digits)]:
        task, name = rows[id], Text(one_line(id, 24), "bold" if id in chain else "")
        state = state_of(task, listed.starting)
        name.align("left", width)
        state.align("left", 7)
        start = Text.assemble((lead, "dim"), " ", state, " *" if id in chain else "  ", name, "  ")
        needs = [need for need in graph.waits_for.get(id, ()) if need in left]
        after = f"after {one_line(join_some(needs, 6))}" if needs and id in left else ""
        under = f"{rail:>{digits + 2}}".ljust(start.cell_len)
        _show_node(start, task, "" if graph.sequence else after, under)


def _telling_chain(graph: Graph) -> list[str]:
    """The longest chain, unless it is a single task or all of them."""
    return graph.longest_chain if 1 < len(graph.steps) < sum(map(len, graph.steps)) else []


def _bracketed(steps: list[list[str]], digits: int) -> Iterator[tuple[str, str, str]]:
    """Yield each task's prefix, the character that continues its bracket, and its id."""
    for number, step in enumerate(steps, 1):
        for place, id in enumerate(step):
            last = place == len(step) - 1
            corner = ("└" if last else "├") if place else ("─" if last else "┬")
            yield f"{'' if place else number:>{digits}} {corner}", " " if last else "│", id


def _show_node(start: Text, task: TaskRow, after: str, under: str) -> None:
    kind = "" if task.kind == "work" else f"[{task.kind}] "
    person = "[for a person] " if task.for_person else ""
    lines = [Text.assemble(start, (kind + person, "magenta"), one_line(task.title))]
    if after and lines[0].cell_len + len(after) + 3 <= console().width:
        lines[0].append(f" ({after})", "dim")
    elif after:
        lines.append(Text(f"{under}({after})", "dim"))
    for line in lines:
        console().print(line, no_wrap=True, overflow="ellipsis")


def as_mermaid(listed: TaskGraph) -> str:
    names = {task.id: f"t{place}" for place, task in enumerate(listed.tasks, 1)}
    lines, followers = [], defaultdict(list)
    for task in listed.tasks:
        about = [task.kind] * (task.kind != "work") + ["for a person"] * task.for_person
        about += [task.status] * (task.status != "open")
        label = _inert(f"{one_line(task.id, 40)} {one_line(task.title, 80)}")
        label += f"<br>({', '.join(about)})" if about else ""
        lines.append(names[task.id] + _SHAPES[task.kind].format(label))
        if needs := listed.graph.waits_for.get(task.id):
            followers[tuple(names[need] for need in needs)].append(names[task.id])
    for number, (before, after) in enumerate(followers.items(), 1):
        if len(before) * len(after) > len(before) + len(after):  # fewer lines, through one point
            lines.append(f'{" & ".join(before)} --- j{number}((" ")) --> {" & ".join(after)}')
        else:
            lines.append(f"{' & '.join(before)} --> {' & '.join(after)}")
    for status, colours in _COLOURS.items():
        if members := [names[task.id] for task in listed.tasks if task.status == status]:
            lines += [f"classDef {status} {colours}", f"class {','.join(members)} {status}"]
    if members := [names[id] for id in _telling_chain(listed.graph)]:
        lines += ["classDef longest stroke-width:3px", f"class {','.join(members)} longest"]
    return "flowchart TD\n" + "".join(f"  {line}\n" for line in lines)


def _inert(text: str) -> str:
    return _ACTS_IN_MERMAID.sub(lambda found: f"#{ord(found[0])};", text)
