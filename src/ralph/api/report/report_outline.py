"""What a report says, and in what order. The terminal, Markdown and HTML all show this."""

import shlex
import time
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from ralph.api.report import blocks as b
from ralph.api.report.figures import artifacts, plots, screenshots
from ralph.api.report.records import (
    Cost,
    CriterionReport,
    Iteration,
    ModelCost,
    Report,
    TaskReport,
    TimelineAction,
)
from ralph.core.event_lines import gate_state
from ralph.core.proof import Proof
from ralph.core.proof_words import LEVEL_WORDS, why_done
from ralph.core.reply import QUESTION_BYTES
from ralph.core.routing import show_agent_model
from ralph.core.text import count, join_some, one_line, show_duration

_MAX_DETAILS = 6
_MAX_CRITERIA = 20
_WEAKEST_FIRST = ("claimed", "approved", "reviewed", "tested", None)
_ACTION_LABELS = {
    "question": "Asks",
    "answer": "Answer",
    "hint": "Hint",
    "undo": "Commit",
    "revision": "Request",
    "acceptance": "Tests",
    "dispute": "Dispute",
    "remark": "Reviewer",
}


def outline(report: Report, most: int) -> b.ReportOutline:
    """Lay out the report. No list is longer than `most`, and each says what it leaves out."""
    waiting = [task for task in report.tasks if task.parked_for]
    sections = {
        "Needs you" if waiting or report.problem else "Next": _needs(report, waiting, most),
        "Tasks": _tasks(report.tasks, most),
        "Closing criteria": _closing_criteria(report.closing_criteria, most),
        "Cost": _costs(report, most),
        "Worth a look": _listed(list(_findings(report)), most),
        "Over the iterations": plots(report, most),
        "Screenshots": screenshots(report, most),
        "Artifacts": artifacts(report, most),
        "Iterations": _iterations(report, most),
        "Runs": _runs(report, most),
    }
    last = report.runs[-1] if report.runs else None
    started = f", run {last.number}, started {_when(last.started_at)}" if last else ""
    return b.ReportOutline(
        title=f"Loop {one_line(report.loop)}",
        about=f"Branch {one_line(report.branch)}{started}",
        verdict=report.standing.capitalize(),
        tone=b.tone_of(report.standing),
        reason=_reason(report),
        figures=_figures(report),
        sections={title: blocks for title, blocks in sections.items() if blocks},
    )


def _reason(report: Report) -> str:
    reason = one_line(report.reason or "", 1000)
    if not report.done_summary:
        return reason
    stop = "." if reason and reason[-1] not in ".?!…" else ""
    return f"{reason}{stop} {report.done_summary}.".strip()


def _figures(report: Report) -> list[tuple[str, str]]:
    counted = [task for task in report.tasks if task.status not in ("skipped", "dropped")]
    done = sum(task.status == "done" for task in counted)
    of_all = f"{done:,} of {count(len(counted), 'task')}"
    figures = [("Done", count(done, "task") if report.problem else of_all)]
    if not report.runs:
        return figures
    landed = sum(len(task.landed) for task in report.tasks)
    runs = f" in {len(report.runs):,} runs" if report.runs[1:] else ""
    red = [one_line(gate.name, 40) for gate in report.gates if not gate.green]
    return [
        *figures,
        ("Landed", count(landed, "commit") if landed else "nothing"),
        *([("Gates", f"red: {join_some(red)}" if red else "all green")] if report.gates else []),
        ("Iterations", f"{len(report.iterations):,}{runs}"),
        ("Cost", b.dollars(report.cost)),
    ]


def _needs(report: Report, waiting: Sequence[TaskReport], most: int) -> list[b.Block]:
    entries = (
        [b.Entry("unreadable", "bad", one_line(report.problem, 1000))] if report.problem else []
    )
    for task in waiting:
        label = "Asks" if task.parked_for == "question" else "Why"
        why = [(label, one_line(task.reason or "", QUESTION_BYTES))]
        entries.append(b.Entry(str(task.parked_for), "warning", b.name_of(task), details=why))
    return [*_listed(entries, most), *([b.Commands(report.next)] if report.next else [])]


def _tasks(tasks: Sequence[TaskReport], most: int) -> list[b.Block]:
    def strength(at: int) -> int:
        return _WEAKEST_FIRST.index(tasks[at].proof_level)

    # Where there isn't room for all: the weakest, those with the newest work, then the unfinished.
    def rank(at: int) -> tuple[int, int, bool, bool]:
        task = tasks[at]
        newest = task.landed[-1].iteration if task.landed else 0
        return strength(at), -newest, not task.attempts, task.status == "done"

    shown = sorted(sorted(range(len(tasks)), key=rank)[:most], key=lambda at: (strength(at), at))
    return _listed([_task(tasks[at]) for at in shown], most, len(tasks))


def _task(task: TaskReport) -> b.Entry:
    details = []
    if task.status == "done":
        unchecked = "none: the plan marks it done, and the runner didn't check it"
        level = f"{task.proof_level}: " if task.proof_level else ""
        why = why_done(task.proof, task.backing) if task.proof and task.backing else task.proof
        details.append(("Proof", level + one_line(why or unchecked, 400)))
    if task.backing:
        said = "".join(text for _, text in details)
        backing = _backing(task, task.backing)
        details += [(name, text) for name, text in backing if name != "Test" or text not in said]
    if earlier := task.landed[:-_MAX_DETAILS]:
        details.append(("Commit", f"{len(earlier):,} earlier, then:"))
    for landed in task.landed[-_MAX_DETAILS:]:
        undone = f", undone by {landed.undone_by[:7]}" if landed.undone_by else ""
        details.append(("Commit", f"{landed.commit[:7]} in iteration {landed.iteration}{undone}"))
        if not undone and task.proof_level != "claimed":  # tests that prove nothing are no evidence
            details += [("Evidence", one_line(line, 600)) for line in _few(landed.evidence)]
    aside = f"{count(task.attempts, 'attempt')}, {_spent(task.cost)}" if task.attempts else ""
    aside = aside if task.kind == "work" else task.kind
    if task.proof_level:
        aside = ", ".join(filter(None, [LEVEL_WORDS[task.proof_level], aside]))
    tone = b.tone_of("claimed" if task.proof_level == "claimed" else task.status)
    return b.Entry(task.status, tone, b.name_of(task), aside, details)


def _backing(task: TaskReport, proof: Proof) -> Iterator[tuple[str, str]]:
    if proof.why_untested:
        yield "Untested", one_line(proof.why_untested, 600)
    for line in _few([f"{one.test} {one.how}" for one in proof.tests]):
        yield "Test", one_line(line, 600)
    for one in task.criteria[:_MAX_CRITERIA]:
        yield "Criterion", one_line(one.criterion, 300)
        yield "Backed by", one_line(one.backed_by, 600)
    if more := task.criteria[_MAX_CRITERIA:]:
        yield "Criterion", f"and {len(more):,} more"
    for remark in _few(proof.remarks):
        yield "Remark", one_line(remark, 600)


def _closing_criteria(criteria: Sequence[CriterionReport], most: int) -> list[b.Block]:
    def entry(one: CriterionReport) -> b.Entry:
        backed_by = [("Backed by", one_line(one.backed_by, 600))]
        return b.Entry("criterion", "faint", one_line(one.criterion, 300), details=backed_by)

    return _listed(list(map(entry, criteria)), most)


def _costs(report: Report, most: int) -> list[b.Block]:
    if not report.cost.calls:
        return []
    if report.cost.cost_usd is None and report.cost.tokens is None:
        return [
            b.Paragraph(
                f"Unknown: {count(report.cost.calls, 'call')} of an agent reported no usage."
            )
        ]

    def numbers(cost: Cost) -> tuple[str, ...]:
        return f"{cost.calls:,}", b.tokens(cost), b.dollars(cost)

    tasks = [task for task in report.tasks if task.cost.calls]
    tasks.sort(key=lambda task: -(task.cost.cost_usd or 0))
    by_task = [
        (b.name_of(task, 60) if not at else "", _model(one), *numbers(one.cost))
        for task in tasks[:most]
        for at, one in enumerate(task.models[:_MAX_DETAILS])
    ]
    if report.cost_outside_tasks.calls:
        by_task.append(("Outside any task", "", *numbers(report.cost_outside_tasks)))
    by_model = [(_model(one), *numbers(one.cost)) for one in report.models[:most]]
    if report.models[1:]:
        by_model.append(("In all", *numbers(report.cost)))
    columns = ("Calls", "Tokens", "Cost")
    return [
        b.Table(("Task", "Model", *columns), by_task, words=2),
        *b.left_out(len(tasks) - most),
        b.Table(("Model", *columns), by_model, words=1),
        *b.left_out(len(report.models) - most),
    ]


def _findings(report: Report) -> Iterator[b.Entry]:
    """The entries for "Worth a look". Short kinds come first, so a long one can't hide them."""
    for gate, tests in report.known_failures.items():
        if tests:
            title = f"{count(len(tests), 'known failure')} of the gate {one_line(gate, 80)}"
            failing = [("Test", one_line(test)) for test in _few(tests)]
            yield b.Entry("set aside", "warning", title, details=failing)
    if hosts := sorted(report.refused_hosts, key=lambda host: -report.refused_hosts[host]):
        flags = [("Flag", f"--allow {shlex.quote(one_line(host, 300))}") for host in hosts[:10]]
        title = f"The sandbox refused {count(len(hosts), 'host')}"
        last = f"last in run {report.refused_hosts[hosts[0]]}"
        yield b.Entry("refused", "warning", title, last, flags)
    if added := [b.name_of(task) for task in report.tasks if task.added_by_agent]:
        title = f"The agent added {count(len(added), 'task')} to the plan"
        yield b.Entry("added", "warning", title, details=[("Task", task) for task in _few(added)])
    flaky, edited = defaultdict(list), defaultdict(list)
    for one in reversed(report.iterations):
        for gate in one.flaky:
            flaky[gate].append(one.number)
        for path in one.test_edits if one.result == "landed" else ():
            edited[path].append(one.number)
    for gate in dict.fromkeys([*flaky, *(test.gate for test in report.flaky_tests)]):
        title = f"The gate {one_line(gate, 80)} passed only when run again"
        rates = [
            f"{one_line(test.test or 'the whole gate')} failed {test.failures:,} of "
            f"{test.runs:,} runs ({test.failures / test.runs:.0%})"
            for test in report.flaky_tests
            if test.gate == gate
        ]
        when = _in_iterations(flaky[gate]) if flaky[gate] else "on the tip"
        yield b.Entry("flaky", "warning", title, when, [("Test", rate) for rate in _few(rates)])
    for path, numbers in edited.items():
        see = [("See", f"ralph diff {report.loop} -i {numbers[0]}")]
        yield b.Entry("test edit", "warning", one_line(path), _in_iterations(numbers), see)
    if report.warnings:
        said = [("Said", one_line(warning, 500)) for warning in _few(report.warnings)]
        title = f"{count(len(report.warnings), 'warning')} during run {report.runs[-1].number}"
        yield b.Entry("log", "faint", title, details=said)


def _iterations(report: Report, most: int) -> list[b.Block]:
    """The last iterations, and between them what else happened."""
    if not report.iterations:
        return []
    results = Counter(one.label for one in report.iterations)
    tally = ", ".join(f"{number:,} {result}" for result, number in results.most_common())
    shown = report.iterations[-most:]
    since = shown[0].number if report.iterations[most:] else 0
    actions = [action for action in report.actions if action.after_iteration >= since]
    entries = [(one.number, _iteration(report.loop, one)) for one in shown]
    entries += [(action.after_iteration, _action(action)) for action in actions[-most:]]
    return [
        b.Paragraph(f"{tally}."),
        *b.left_out(len(report.iterations) - most, "earlier"),
        *b.left_out(len(actions) - most, "earlier questions, answers and the like"),
        b.Entries([entry for _, entry in sorted(entries, key=lambda pair: pair[0])]),
    ]


def _action(action: TimelineAction) -> b.Entry:
    text, when = one_line(action.text, 1000), _when(action.at)
    if not action.task:
        return b.Entry(action.kind, b.tone_of(action.kind), text, when)
    details = [(_ACTION_LABELS.get(action.kind, "Why"), text)] if text else []
    return b.Entry(action.kind, b.tone_of(action.kind), b.name_of(action.task), when, details)


def _iteration(loop: str, one: Iteration) -> b.Entry:
    facts = [
        "repair" if one.repair else "",
        one_line(show_agent_model(one.agent, one.model), 60) if one.agent else "judging only",
        "" if one.seconds is None else show_duration(one.seconds),
        b.dollars(one.cost) if one.cost.cost_usd else "",
    ]
    commit = f"{one.commit[:7]}: " if one.commit and one.result == "landed" else ""
    details = [("Verdict", commit + one_line(one.reason, 400))]
    if one.label in ("asked", "blocked"):  # there was no work to judge
        details = []
    elif one.result == "held" != one.label:
        details = [("Was held", one_line(one.reason, 400))]
    if red := [f"{gate.name}: {gate_state(gate)}" for gate in one.gates if not gate.green]:
        details.append(("Gates", one_line("; ".join(red), 300)))
    if summary := one_line(one.summary, 300):
        details.append((b.AGENT_SAYS, f"“{summary}” (unchecked)"))
    if one.folder and one.result in ("rejected", "failed"):
        details.append(("See", f"ralph logs {loop} -i {one.number}"))
    title = f"{one.number}. {b.name_of(one.task)}"
    return b.Entry(one.label, b.tone_of(one.label), title, ", ".join(filter(None, facts)), details)


def _runs(report: Report, most: int) -> list[b.Block]:
    if not report.runs[1:]:
        return []
    entries = []
    for run in report.runs[-most:]:
        state = run.outcome or ("running" if report.status == "running" else "died")
        title = f"{run.number}. {one_line(run.reason or 'It has no ending.')}"
        entries.append(b.Entry(state, b.tone_of(state), title, _when(run.started_at)))
    return [*b.left_out(len(report.runs) - most, "earlier"), b.Entries(entries)]


def _listed(entries: list[b.Entry], most: int, total: int = 0) -> list[b.Block]:
    return (
        [b.Entries(entries[:most]), *b.left_out((total or len(entries)) - most)] if entries else []
    )


def _few(lines: Sequence[str]) -> list[str]:
    more = len(lines) - _MAX_DETAILS
    return [*lines[:_MAX_DETAILS], *([f"and {more:,} more"] if more > 0 else [])]


def _in_iterations(numbers: Sequence[int]) -> str:
    return f"iteration{'s' if numbers[1:] else ''} {join_some([str(number) for number in numbers])}"


def _spent(cost: Cost) -> str:
    return "cost unknown" if cost.cost_usd is None else b.dollars(cost)


def _model(one: ModelCost) -> str:
    return one_line(show_agent_model(one.agent, one.model), 60)


def _when(at: float) -> str:
    return time.strftime("%a %Y-%m-%d %H:%M", time.localtime(at))
