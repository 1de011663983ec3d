"""A loop's iterations in order, with their agent calls, costs and the numbers that they moved."""

import os
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Literal, TypeVar

from ralph.api.report.actions import labels_in
from ralph.api.report.records import Cost, Iteration, ModelCost, Screenshot, Series
from ralph.core import events as e
from ralph.core.reply import Spend, Usage
from ralph.core.results import GateSummary, picture_name
from ralph.core.settings import CHECK
from ralph.store.loops import Loop

_Key = TypeVar("_Key")


@dataclass
class AgentCall:
    start: e.AgentStarted
    model: str | None
    usage: Usage
    ended: bool = False


def iterations_of(
    loop: Loop, events: Sequence[e.Event], calls: Sequence[AgentCall], running: bool
) -> list[Iteration]:
    ends = {event.iteration: event for event in events if isinstance(event, e.IterationEnded)}
    spent = grouped(calls, lambda call: call.start.iteration)
    iterations, run, labels = [], 0, labels_in(events)
    for event in events:
        if isinstance(event, e.RunStarted):
            run = event.run
        elif isinstance(event, e.IterationStarted):
            number = event.iteration
            one = _iteration(loop, run, event, ends.get(number), spent[number], running)
            iterations.append(replace(one, label=labels[number]) if number in labels else one)
    return iterations


def _iteration(
    loop: Loop,
    run: int,
    start: e.IterationStarted,
    ending: e.IterationEnded | None,
    calls: Sequence[AgentCall],
    running: bool,
) -> Iteration:
    reason = "it has no verdict yet" if running else "the run died before a verdict"
    end = ending or e.IterationEnded(start.iteration, start.task, "interrupted", reason)
    # After a fallback, the last attempt is the one whose work was judged.
    last = next((call for call in reversed(calls) if call.start.role == "attempt"), None)
    folder = loop.iteration_folder(start.iteration)
    kept = folder.is_dir()
    screenshots, artifacts = _files(folder, end.gates if kept else ())
    return Iteration(
        number=start.iteration,
        run=run,
        task=start.task,
        started_at=start.at,
        seconds=round(max(ending.at - start.at, 0), 1) if ending else None,
        agent=last.start.agent if last else start.agent,
        model=last.model if last else start.model,
        repair=start.repair,
        result="running" if running and not ending else end.result,
        label="running" if running and not ending else end.result,
        reason=end.reason,
        summary=end.summary,
        commit=end.commit,
        gates=end.gates,
        evidence=end.evidence,
        test_edits=end.test_edits,
        flaky=end.flaky,
        cost=cost_of(calls),
        folder=loop.inside(folder) if kept else None,
        screenshots=screenshots,
        artifacts=artifacts,
    )


def _files(folder: Path, gates: Sequence[GateSummary]) -> tuple[list[Screenshot], list[str]]:
    screenshots, others = [], []
    for number, gate in enumerate(gates, 1):
        for path in gate.artifacts:
            if not os.path.isfile(f"{folder}/{path}"):
                continue
            if not path.endswith(".png"):
                others.append(path)
                continue
            name = os.path.basename(path)
            before = picture_name("before", number, path)
            paired = os.path.isfile(f"{folder}/{before}")
            screenshots.append(Screenshot(gate.name, name, before if paired else None, path))
    return screenshots, others


def on_the_tip(events: Sequence[e.Event]) -> Iterator[tuple[int, GateSummary]]:
    """Each result of a gate on the tip, and after how many iterations.

    Iterations may end in any order, so the nth to end takes the number of the nth to start.
    """
    last, numbers = 0, deque[int]()
    for event in events:
        if isinstance(event, e.IterationStarted):
            numbers.append(event.iteration)
        elif isinstance(event, e.IterationEnded):
            last = numbers.popleft() if numbers else last
            if event.result == "landed":
                yield from ((last, gate) for gate in event.gates if gate.name != CHECK)
        elif isinstance(event, e.TipMeasured):
            yield from ((last, gate) for gate in event.gates)


def series_of(events: Sequence[e.Event], iterations: Sequence[Iteration]) -> list[Series]:
    passed: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
    metrics: defaultdict[str, list[tuple[int, float]]] = defaultdict(list)
    for after, gate in on_the_tip(events):
        for points, value in (passed, gate.passed), (metrics, gate.metric):
            if value is not None and points[gate.name][-1:] != [(after, value)]:
                points[gate.name].append((after, value))
    return [
        *(Series("passed", gate, points) for gate, points in passed.items()),
        *(Series("metric", gate, points) for gate, points in metrics.items()),
        *_spend(iterations),
    ]


def _spend(iterations: Sequence[Iteration]) -> list[Series]:
    """The running total in dollars or, where no price is known, in tokens."""
    numbers = [0, *(one.number for one in iterations)]
    kinds: tuple[Literal["cost_usd", "tokens"], ...] = ("cost_usd", "tokens")
    for kind in kinds:
        amounts = [getattr(one.cost, kind) or 0 for one in iterations]
        if any(amounts):
            totals = (round(total, 6) for total in accumulate(amounts, initial=0))
            return [Series(kind, None, list(zip(numbers, totals, strict=True)))]
    return []


def calls_in(events: Iterable[e.Event]) -> list[AgentCall]:
    calls: list[AgentCall] = []
    underway: dict[int, AgentCall] = {}
    for event in events:
        if isinstance(event, e.AgentStarted):
            # Choosing a task, comparing with the PRD and learning are no task's work.
            start = replace(event, task=None) if event.role == "plan" else event
            underway[event.call] = AgentCall(start, event.model, Usage())
            calls.append(underway[event.call])
        elif isinstance(event, e.Spent) and event.call in underway:
            underway[event.call].usage = event.usage
        elif isinstance(event, e.AgentEnded) and (call := underway.pop(event.call, None)):
            call.usage, call.model, call.ended = event.usage, event.model or call.model, True
    return calls


def grouped(
    calls: Iterable[AgentCall], key: Callable[[AgentCall], _Key]
) -> defaultdict[_Key, list[AgentCall]]:
    groups = defaultdict(list)
    for call in calls:
        groups[key(call)].append(call)
    return groups


def cost_of(calls: Sequence[AgentCall]) -> Cost:
    spend = Spend()
    for call in calls:
        spend = spend.plus(call.usage)
    cut_off = not all(call.ended for call in calls)
    return Cost(
        calls=len(calls),
        cost_usd=spend.cost_usd,
        cost_is_partial=spend.cost_usd is not None and (cut_off or spend.unpriced > 0),
        tokens=spend.tokens,
        tokens_are_partial=spend.tokens is not None and (cut_off or spend.uncounted > 0),
    )


def by_model(calls: Iterable[AgentCall]) -> list[ModelCost]:
    groups = grouped(calls, lambda call: (call.start.agent, call.model))
    costs = [ModelCost(agent, model, cost_of(own)) for (agent, model), own in groups.items()]
    return sorted(costs, key=lambda one: -(one.cost.cost_usd or 0))
