"""Words a verdict for the next prompt. Of a hidden gate's results it gives only counts."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.text import count, fenced, head, join_some, one_line, plain, tail
from ralph.judge.compare import Comparison, failing_tests, metric_change, report_of
from ralph.judge.compare_findings import open_findings, show_finding

MAX_FEEDBACK_BYTES = 8000  # bytes of feedback
TAMPERED = (
    "The gates were run again with the tests, their settings and the gates' scripts as they were, "
    "and that is the run that counts. Make the code meet them. If one of them is itself wrong, "
    "leave it as it is and ask a person, who can allow the edit with the task's `may_edit`."
)
LOST = (
    "Every test that ran before must still run, under the same name. "
    "If the task can't be done that way, ask a person."
)
AVOID_THE_WAIT = (
    ". To avoid such waits, name a --reviewer, or set the task's may_edit or the gate's judged_by."
)
TEST_FIRST = (
    "A new test can't land while it fails. If the task is to write it ahead of its code, mark it "
    "as an expected failure (xfail, todo, skip), and import what is missing inside the test."
)
IF_UNTESTABLE = (
    "If no test can show this task, say why and claim it again; a person will then decide."
)
_NAMES_A_FAULT = (
    r"^[\w.]*(Error|Exception)\b|^[A-Z]+\d{3,} |^\S+:\d+:|^(Would reformat|FAIL)"
    r"|(?i:(^|\s)(error|fatal)[:\[ ])|not found$"
)


def name_tests(gate: Gate, tests: Sequence[str], most: int = 3) -> str:
    if gate.holdout:
        return count(len(tests), "hidden test")
    names = [one_line(test, 120) or "the whole suite" for test in tests[:most]]
    return join_some([*names, *tests[most:]], most)


def describe_regression(comparison: Comparison) -> str:
    """Describe the worst way in which a gate got worse."""
    gate = comparison.gate
    if comparison.unloadable:
        return f"{gate.name}: can't load {name_tests(gate, comparison.unloadable)}"
    if comparison.broken:
        return f"{gate.name}: newly failing: {name_tests(gate, comparison.broken)}"
    if comparison.new_findings and not gate.holdout:
        new = comparison.new_findings
        return f"{gate.name}: {count(len(new), 'new finding')}: {show_finding(new[0])}"
    if comparison.fault or comparison.new_findings:
        return f"{gate.name} {comparison.fault or 'has new findings'}{_cause(comparison)}"
    return f"{gate.name}: gone or skipped: {name_tests(gate, comparison.lost + comparison.emptied)}"


def _cause(comparison: Comparison) -> str:
    """The line of a failed gate's output that best explains it, after a colon."""
    if (
        comparison.gate.holdout
        or comparison.after.exit_code == 0
        or comparison.fault.startswith(("got worse", "stops early"))
    ):
        return ""
    old = set(plain(comparison.before.output).splitlines())
    lines = [
        line.strip()
        for line in plain(comparison.after.output).splitlines()
        if line not in old and re.search(r"\w", line) and not re.match(r"npm |make\S*: \*", line)
    ]
    faults = [line for line in lines if re.search(_NAMES_A_FAULT, line)]
    # The output of a gate that never finished ends with the reason.
    causes = faults if faults and comparison.after.exit_code is not None else lines[-1:]
    return f": {one_line(causes[0], 100)}" if causes else ""


def advice_on_new_failures(comparisons: Iterable[Comparison]) -> str:
    """Advice on writing tests ahead of their code, if only new tests fail."""
    for comparison in comparisons:
        old = report_of(comparison.before).tests
        files = {test.file for test in old.values()}
        new = not (old.keys() & comparison.broken or files.intersection(comparison.unloadable))
        if comparison.gate.holdout or not (new and (comparison.broken or comparison.unloadable)):
            return ""
    return TEST_FIRST


def advice_on_no_progress(comparisons: Iterable[Comparison]) -> str:
    advice = (
        "Nothing got worse, but while a gate is red a change lands only if a gate or a failing "
        "test turns green, a finding or a collection error goes, a new test passes, or a metric "
        "improves."
    )
    blind = [
        comparison.gate.name
        for comparison in comparisons
        if not (comparison.green or comparison.before.report or comparison.gate.metric)
        and not comparison.before.findings
    ]
    if blind:
        advice += (
            f" Only an exit status is known of {join_some(blind)}: nothing short of green shows."
        )
    return advice


def evidence(comparisons: Iterable[Comparison]) -> tuple[str, ...]:
    lines = []
    for comparison in comparisons:
        gate = comparison.gate
        for what, tests in (
            ("turned green", comparison.fixed),
            ("new and passing", comparison.added),
            ("loads again", comparison.loaded),
        ):
            if tests:
                lines.append(f"{gate.name}: {what}: {name_tests(gate, tests, 8)}")
        if fewer := len(comparison.fixed_findings):
            lines.append(f"{gate.name}: {count(fewer, 'finding')} fixed")
        if comparison.improved:
            lines.append(
                f"{gate.name} improved{metric_change(gate, comparison.before, comparison.after)}"
            )
        if comparison.turned_green:
            lines.append(f"{gate.name} turned green")
    return tuple(one_line(line, 600) for line in lines[:20])


def with_failures(
    advice: str, comparisons: Iterable[Comparison], known: Mapping[str, Collection[str]]
) -> str:
    """The advice, then each red gate's failures, starting with those the candidate caused."""
    red = sorted((c for c in comparisons if c.breaks or not c.green), key=lambda c: c.holds)[:4]
    parts = [head(advice, MAX_FEEDBACK_BYTES // 2)]
    room = (MAX_FEEDBACK_BYTES - len(parts[0].encode())) // max(len(red), 1) - 2
    for comparison in red:
        aside = known.get(comparison.gate.name, ())
        result = comparison.after
        if comparison.new_findings:  # the old ones aren't why it was rejected
            result, aside = (
                replace(result, findings=comparison.new_findings),
                _tests_among(aside, result),
            )
        parts.append(explain_gate(comparison.gate, result, aside, room, _changed(comparison)))
    return "\n\n".join(parts)


def _tests_among(known: Collection[str], result: GateResult) -> list[str]:
    return [id for id in known if id in report_of(result).tests]


def _changed(comparison: Comparison) -> Collection[str]:
    old, new = report_of(comparison.before).tests, report_of(comparison.after).tests
    return comparison.broken or [
        id
        for id in failing_tests(comparison.after)
        if id not in old or old[id].message != new[id].message
    ]


def explain_gate(
    gate: Gate,
    result: GateResult,
    known: Collection[str] = (),
    limit: int = 4000,
    first: Collection[str] = (),
) -> str:
    """Explain a red gate for a prompt, in `limit` bytes, starting with the tests in `first`."""
    report, urgent = report_of(result), set(first)
    red = sorted(failing_tests(result, known), key=lambda id: id not in urgent)
    name = f'The gate "{one_line(gate.name, 80)}"'
    if gate.holdout:
        number = len(red) + len(report.uncollected)
        failed = f"{number:,} of them failed" if number else "it is red"
        return head(f"{name} runs hidden tests, and {failed}.", limit)
    findings = open_findings(result, known)
    lines = [
        f"{name} (`{one_line(gate.command)}`) {_state(gate, result, len(red), len(findings))}."
    ]
    if result.stopped_early:
        lines.append(f"It stopped early: {one_line(result.stopped_early)}")
    problems = [
        (f"{key or 'The suite'} can't be loaded", why) for key, why in report.uncollected.items()
    ] + [(id, report.tests[id].message) for id in red]
    problems += [(show_finding(finding), "") for finding in findings]
    room = limit * 0.6
    for shown, (what, why) in enumerate(problems):
        line = f"- {one_line(what)}" + (f": {one_line(why, 400)}" if why.strip() else "")
        room -= len(line.encode()) + 1
        if room < 0 and shown:
            lines.append(f"- and {len(problems) - shown:,} more")
            break
        lines.append(line)
    text = "\n".join(lines)
    left = limit - len(text.encode()) - 60
    if left > 100 and (output := tail(plain(result.output).strip(), left)):
        text += f"\nThe end of its output:\n{fenced(output)}"
    return head(text, limit)


def _state(gate: Gate, result: GateResult, red: int, findings: int) -> str:
    if result.exit_code is None:
        return "didn't finish"
    if not gate.metric:
        counts = [count(n, what) for n, what in ((red, "failing test"), (findings, "finding")) if n]
        return f"has {' and '.join(counts)}" if counts else f"exits with {result.exit_code}"
    if result.metric is None:
        return f"printed no number that matches `{one_line(gate.metric)}`"
    if gate.at_least is not None:
        return f"measures {result.metric:.10g}; its target is at least {gate.at_least:.10g}"
    return f"measures {result.metric:.10g}; its target is at most {gate.at_most:.10g}"
