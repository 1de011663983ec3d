"""A verdict in words. Whatever a hidden gate found leaves here as a count and nothing more."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.text import fenced, head, one_line, plain, some, tail
from ralph.core.units import count
from ralph.judge.compare import Comparison, failing, moved, report_of

LIMIT = 8000  # bytes of feedback
TAMPERED = (
    "The gates were run again with the tests, their settings and the gates' scripts as they were, "
    "and that is the run that counts. Make the code meet them. If one of them is itself wrong, "
    "leave it as it is and ask a person."
)
LOST = (
    "Every test that ran before must still run, under the same name. "
    "If the task can't be done that way, ask a person."
)
TEST_FIRST = (
    "A new test can't land while it fails. If the task is to write it ahead of its code, mark it "
    "as an expected failure (xfail, todo, skip), and import what is missing inside the test."
)
_NAMES_A_FAULT = (
    r"^[\w.]*(Error|Exception)\b|^[A-Z]+\d{3,} |^\S+:\d+:|^(Would reformat|FAIL)"
    r"|(?i:(^|\s)(error|fatal)[:\[ ])|not found$"
)


def named(gate: Gate, tests: Sequence[str], most: int = 3) -> str:
    if gate.holdout:
        return count(len(tests), "hidden test")
    names = [one_line(test, 120) or "the whole suite" for test in tests[:most]]
    return some([*names, *tests[most:]], most)


def regression(found: Comparison) -> str:
    """The worst that happened to a gate that doesn't hold."""
    gate = found.gate
    if found.unloadable:
        return f"{gate.name}: can't load {named(gate, found.unloadable)}"
    if found.broken:
        return f"{gate.name}: newly failing: {named(gate, found.broken)}"
    if found.fault:
        return f"{gate.name} {found.fault}{_cause(found)}"
    return f"{gate.name}: gone or skipped: {named(gate, found.lost + found.emptied)}"


def _cause(found: Comparison) -> str:
    """The line of a failed gate's output that best says why, to end a sentence."""
    if found.gate.holdout or found.after.exit_code == 0 or found.fault.startswith("got worse"):
        return ""
    old = set(plain(found.before.output).splitlines())
    lines = [
        line.strip()
        for line in plain(found.after.output).splitlines()
        if line not in old and re.search(r"\w", line) and not re.match(r"npm |make\S*: \*", line)
    ]
    faults = [line for line in lines if re.search(_NAMES_A_FAULT, line)]
    # The output of a gate that never finished ends with the reason.
    causes = faults if faults and found.after.exit_code is not None else lines[-1:]
    return f": {one_line(causes[0], 100)}" if causes else ""


def on_new_failures(comparisons: Iterable[Comparison]) -> str:
    """Advice, if all that broke is tests that the tip doesn't have."""
    for found in comparisons:
        old = report_of(found.before).tests
        files = {test.file for test in old.values()}
        new = not (old.keys() & found.broken or files.intersection(found.unloadable))
        if found.gate.holdout or not (new and (found.broken or found.unloadable)):
            return ""
    return TEST_FIRST


def no_progress(comparisons: Iterable[Comparison]) -> str:
    advice = (
        "Nothing got worse, but while a gate is red a change lands only if a gate or a failing "
        "test turns green, a collection error goes, a new test passes, or a metric improves."
    )
    blind = [
        found.gate.name
        for found in comparisons
        if not (found.green or found.before.report or found.gate.metric)
    ]
    if blind:
        advice += f" Only an exit status is known of {some(blind)}: nothing short of green shows."
    return advice


def evidence(comparisons: Iterable[Comparison]) -> tuple[str, ...]:
    lines = []
    for found in comparisons:
        gate = found.gate
        for what, tests in (
            ("turned green", found.fixed),
            ("new and passing", found.added),
            ("loads again", found.loaded),
        ):
            if tests:
                lines.append(f"{gate.name}: {what}: {named(gate, tests, 8)}")
        if found.improved:
            lines.append(f"{gate.name} improved{moved(gate, found.before, found.after)}")
        if found.turned_green:
            lines.append(f"{gate.name} turned green")
    return tuple(one_line(line, 600) for line in lines[:20])


def with_failures(
    advice: str, comparisons: Iterable[Comparison], known: Mapping[str, Collection[str]]
) -> str:
    """The advice, then each red gate's failures: first those that the candidate had a part in."""
    red = sorted((found for found in comparisons if not found.green), key=lambda c: c.holds)[:4]
    parts = [head(advice, LIMIT // 2)]
    room = (LIMIT - len(parts[0].encode())) // max(len(red), 1) - 2
    for found in red:
        aside = known.get(found.gate.name, ())
        parts.append(explain(found.gate, found.after, aside, room, first=_changed(found)))
    return "\n\n".join(parts)


def _changed(found: Comparison) -> Collection[str]:
    old, new = report_of(found.before).tests, report_of(found.after).tests
    return found.broken or [
        id for id in failing(found.after) if id not in old or old[id].message != new[id].message
    ]


def explain(
    gate: Gate,
    result: GateResult,
    known: Collection[str] = (),
    limit: int = 4000,
    first: Collection[str] = (),
) -> str:
    """What a prompt may be told of a red gate, in `limit` bytes, starting with tests in `first`."""
    report, urgent = report_of(result), set(first)
    red = sorted(failing(result, known), key=lambda id: id not in urgent)
    name = f'The gate "{one_line(gate.name, 80)}"'
    if gate.holdout:
        number = len(red) + len(report.uncollected)
        failed = f"{number:,} of them failed" if number else "it is red"
        return head(f"{name} runs hidden tests, and {failed}.", limit)
    lines = [f"{name} (`{one_line(gate.run)}`) {_state(gate, result, len(red))}."]
    problems = [
        (f"{key or 'The suite'} can't be loaded", why) for key, why in report.uncollected.items()
    ] + [(id, report.tests[id].message) for id in red]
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


def _state(gate: Gate, result: GateResult, red: int) -> str:
    if result.exit_code is None:
        return "didn't finish"
    if not gate.metric:
        return f"has {count(red, 'failing test')}" if red else f"exits with {result.exit_code}"
    if result.metric is None:
        return f"printed no number that matches `{one_line(gate.metric)}`"
    if gate.at_least is not None:
        return f"measures {result.metric:.10g}; its target is at least {gate.at_least:.10g}"
    return f"measures {result.metric:.10g}; its target is at most {gate.at_most:.10g}"
