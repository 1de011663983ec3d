"""The report, worked out from the journal."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace

from ralph.api.report import timeline
from ralph.api.report.actions import actions_in
from ralph.api.report.records import (
    CriterionReport,
    FlakyTest,
    Report,
    ReportedLanding,
    RunReport,
    TaskReport,
)
from ralph.api.status import Status, plan_of, status_of
from ralph.core import events as e
from ralph.core.proof import Proof
from ralph.core.proof_words import what_backs_criterion
from ralph.core.results import GateSummary
from ralph.core.scheduling import RED_GATES
from ralph.core.state import State
from ralph.core.tasks import Plan
from ralph.core.text import one_line
from ralph.errors import BadInput
from ralph.store.journal import read_events
from ralph.store.loops import Loop


def build_report(loop: Loop) -> Report:
    """Build the report of every run so far. The loop may be running, dead or never run."""
    events, state = read_events(loop)
    status, calls = status_of(loop, state), timeline.calls_in(events)
    iterations = timeline.iterations_of(loop, events, calls, status.status == "running")
    starts = [at for at, event in enumerate(events) if isinstance(event, e.RunStarted)]
    last_run = events[starts[-1] :] if starts else []
    gates = list({gate.name: gate for _, gate in timeline.on_the_tip(last_run)}.values())
    plan = _plan(loop, state)
    criteria = {task.key: task.criteria for task in plan.tasks} if plan else {}
    return Report(
        loop=loop.name,
        repository=status.repository,
        branch=status.branch,
        status=status.status,
        outcome=status.outcome,
        standing=status.standing,
        reason=status.reason,
        done_summary=status.done_summary,
        problem=status.problem,
        next=[step for step in status.next if not step.command.startswith("ralph report")],
        gates=gates,
        tasks=list(_tasks(status, events, calls, gates, criteria)),
        closing_criteria=_closing_criteria(plan.criteria if plan else (), events),
        cost=timeline.cost_of(calls),
        models=timeline.by_model(calls),
        cost_outside_tasks=timeline.cost_of([call for call in calls if not call.start.task]),
        known_failures={gate: tests for gate, tests in state.known_failures.items() if tests},
        flaky_tests=_flaky_tests(state),
        refused_hosts=_refused(events),
        warnings=list(dict.fromkeys(_warnings(last_run))),
        runs=_runs(events),
        iterations=iterations,
        actions=actions_in(events),
        series=timeline.series_of(events, iterations),
    )


def _flaky_tests(state: State) -> list[FlakyTest]:
    found = [
        FlakyTest(gate, id or None, *counts)
        for gate, tests in state.flaky.items()
        for id, counts in tests.items()
    ]
    return sorted(found, key=lambda test: -test.failures / test.runs)


@dataclass
class _Past:
    attempts: int = 0
    landed: list[ReportedLanding] = field(default_factory=list)
    proof: str | None = None
    backing: Proof | None = None
    undone: bool = False


def _pasts(events: Sequence[e.Event]) -> defaultdict[e.TaskRef, _Past]:
    pasts: defaultdict[e.TaskRef, _Past] = defaultdict(_Past)
    for event in events:
        match event:
            case e.IterationStarted():
                past = pasts[event.task]
                past.attempts += event.agent is not None
                past.proof, past.undone = None, False
            case e.IterationEnded(result="landed", commit=str(commit)):
                pasts[event.task].landed.append(
                    ReportedLanding(event.iteration, commit, event.evidence)
                )
            case e.TaskDone():
                pasts[event.task].proof, pasts[event.task].backing = event.proof, event.backing
            case e.RevisionAsked():
                pasts[event.task].proof = None
            case e.TaskReopened():
                past = pasts[event.task]
                past.proof, past.undone = None, event.revert is not None
                past.landed = [
                    replace(one, undone_by=one.undone_by or event.revert) for one in past.landed
                ]
    return pasts


def _tasks(
    status: Status,
    events: Sequence[e.Event],
    calls: Sequence[timeline.AgentCall],
    gates: Sequence[GateSummary],
    criteria: Mapping[str, Sequence[str]],
) -> Iterator[TaskReport]:
    """The plan's tasks in its order, then those that only the journal has."""
    pasts, spent = _pasts(events), timeline.grouped(calls, lambda call: call.start.task)
    added = {event.task for event in events if isinstance(event, e.TaskAdded)}
    syncs = {event.task for event in events if isinstance(event, e.SyncTaskAdded)}
    rows = {row.ref: row for row in status.tasks}
    for ref in dict.fromkeys([*rows, *pasts, *filter(None, spent)]):
        row, past = rows.get(ref), pasts[ref]
        fixes_gates = ref.key == RED_GATES.key
        if fixes_gates and past.landed and gates and all(gate.green for gate in gates):
            past.proof = "every gate is green"
        if ref in syncs and past.landed and not row:
            past.proof = "the merge landed"
        proof = past.proof if not row or row.status == "done" else None
        backing = past.backing if proof else None
        task = TaskReport(
            id=ref.id,
            title=ref.title,
            status="done" if past.proof else "open" if status.problem or fixes_gates else "dropped",
            kind=row.kind if row else "work",
            proof=proof,
            proof_level=backing.level if backing else None,
            backing=backing,
            criteria=_backed(criteria.get(ref.key, ()), backing) if backing else [],
            parked_for=row.parked_for if row else None,
            reason=row.reason if row else None,
            added_by_agent=ref in added,
            landed=past.landed,
            attempts=past.attempts,
            cost=timeline.cost_of(spent[ref]),
            models=timeline.by_model(spent[ref]),
        )
        state = row.status if row else task.status
        yield replace(task, status="undone" if past.undone and state == "open" else state)


def _plan(loop: Loop, state: State) -> Plan | None:
    with suppress(BadInput):  # the status says why
        return plan_of(loop, state)[0]
    return None


def _backed(criteria: Sequence[str], proof: Proof) -> list[CriterionReport]:
    """The plan's criteria, and those that were answered before the plan was edited."""
    planned = (one_line(criterion, 1000) for criterion in criteria)
    answered = (*(one.criterion for one in proof.criteria), *proof.acceptance_tests)
    return [
        CriterionReport(criterion, what_backs_criterion(criterion, proof))
        for criterion in dict.fromkeys([*planned, *answered])
    ]


def _closing_criteria(criteria: Sequence[str], events: Sequence[e.Event]) -> list[CriterionReport]:
    """The reviewer's answers count until the branch changes."""
    for event in reversed(events):
        match event:
            case e.ClosingReviewed() if event.criteria == tuple(criteria):
                return _backed(criteria, Proof("reviewed", criteria=event.answers))
            case e.IterationEnded(result="landed") | e.Synced() | e.TaskReopened(revert=str()):
                break
    return [
        CriterionReport(one_line(criterion, 1000), "Nothing confirms it") for criterion in criteria
    ]


def _runs(events: Sequence[e.Event]) -> list[RunReport]:
    runs: list[RunReport] = []
    for event in events:
        if isinstance(event, e.RunStarted) and not (event.continued and runs):
            runs.append(RunReport(event.run, event.at, None, None))
        elif isinstance(event, e.RunEnded) and runs:
            runs[-1] = replace(runs[-1], outcome=event.outcome, reason=event.reason)
    return runs


def _refused(events: Sequence[e.Event]) -> dict[str, int]:
    refused: dict[str, int] = {}
    run = 0
    for event in events:
        if isinstance(event, e.RunStarted):
            run = event.run
        elif isinstance(event, e.HostsRefused):
            refused |= dict.fromkeys(event.hosts, run)
    return refused


def _warnings(events: Sequence[e.Event]) -> Iterator[str]:
    calls = timeline.calls_in(events)
    all_priced = calls and all(call.usage.cost_usd is not None for call in calls)
    for event in events:
        if isinstance(event, e.Notice) and event.warning:
            # It is given before any call, when the agent may yet turn out to report its cost.
            if not (all_priced and "'s cost is unknown" in event.text):
                yield event.text
        elif isinstance(event, e.Limited):
            yield f"{event.agent} was unavailable for a while: {event.reason}"
