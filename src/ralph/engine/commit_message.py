"""A commit's message: the agent's own account, then what the runner saw, in a line or two."""

import re
import textwrap
from collections.abc import Iterator, Sequence

from ralph.core.event_lines import gate_state
from ralph.core.proof import Proof
from ralph.core.proof_words import what_backs
from ralph.core.results import GateSummary
from ralph.core.scheduling import is_goal
from ralph.core.tasks import Task
from ralph.core.text import head_and_tail, one_line, plain
from ralph.trackers.closing import closing_words, quotable, without_issue_references

_WIDTH = 72
_ACCOUNT_BYTES = 4000
_MAX_FACTS, _FACT_LENGTH = 4, 100
_LISTS = re.compile(r": new and passing: | and [\d,]+ more$")
_BULLET = re.compile(r"\s*(?:[-*+]|\d+[.)])\s+")
_FENCED = re.compile(r"(?ms)^ *```[^`\n]*\n(.*?)^ *``` *$")
_CODE = "    "  # its indent
# A line of prose that the agent wrapped, at a width of its own.
_WRAPPED = re.compile(r"(?m)^(?![#|]| {4})(.{60,100})\n {0,3}(?!\d+[.)] )(?=[\w`(\"'])")
# What git, a forge or Ralph would act on, and the same in a form that they leave alone.
_INSTRUCTIONS = (
    (re.compile(r"(?i)\b(clos(?:e[sd]?|ing)|fix(?:e[sd])?|resolve[sd]?)(:?\s+\S*(?:#|/issues/))"),
     r"\1 (see)\2"),
    (re.compile(r"\bCloses\b"), "It closes"),
    (re.compile(r"(?i)\b(ralph|co-authored|signed-off|skip)-(?=[\w-]+:)"), r"\1 "),
    (re.compile(r"(?i)\[((?:skip|no)[ _-](?:ci|actions)|(?:ci|actions)[ _-]skip)\]"), r"(\1)"),
    (re.compile(r"(?m)^(?:-{3,}|```\w*)[ \t]*$|^#+ +"), ""),
)  # fmt: skip


def commit_message(
    task: Task,
    iteration: int,
    evidence: Sequence[str] = (),
    finishes: bool = False,
    account: str = "",
    gates: Sequence[GateSummary] = (),
    proof: Proof | None = None,
) -> str:
    subject = task.description if is_goal(task) else f"{task.id}: {quotable(task, task.title)}"
    if task.revisions:
        subject = f"Revise: {subject}" if is_goal(task) else f"Revise {subject}"
    seen = _what_the_runner_saw(evidence, gates, proof if finishes else None)
    parts = [
        one_line(subject, _WIDTH),
        _paragraphs(task, _unwrapped(head_and_tail(account, _ACCOUNT_BYTES))),
        _paragraphs(task, "\n".join(seen)),
        closing_words(task.closes) if finishes and task.closes else "",
        f"Ralph-Task: {one_line(task.id)}\nRalph-Iteration: {iteration}",
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


def account_in(message: str) -> str:
    """The account in a candidate's message, which has no evidence yet."""
    return "\n\n".join(message.strip().split("\n\n")[1:-1])


def _what_the_runner_saw(
    evidence: Sequence[str], gates: Sequence[GateSummary], proof: Proof | None
) -> Iterator[str]:
    # The report has the long lists. New tests count only under "Proof", once they are seen to bite.
    turned = [gate.name for gate in gates if f"{gate.name} turned green" in evidence]
    said = tuple(f"{name}{colon} turned green" for name in turned for colon in ("", ":"))
    short = [
        fact
        for fact in evidence
        if len(fact) <= _FACT_LENGTH and not (fact.startswith(said) or _LISTS.search(fact))
    ]
    states = [
        f"{one_line(gate.name, 60)} {'turned' if gate.name in turned else 'is'} {gate_state(gate)}"
        for gate in gates
    ]
    if facts := [*states[:_MAX_FACTS], *short[:_MAX_FACTS]]:
        more = f" Other gates: {len(states) - _MAX_FACTS}." if states[_MAX_FACTS:] else ""
        yield one_line(f"Evidence: {'; '.join(facts)}.{more}", 1000)
    if proof:
        yield f"Proof: {what_backs(proof)}."


def _unwrapped(account: str) -> str:
    """The account with its code indented, and with each paragraph on one line."""
    text = _FENCED.sub(lambda found: f"\n{textwrap.indent(found[1], _CODE)}", plain(account))
    return _WRAPPED.sub(r"\1 ", text)


def _paragraphs(task: Task, text: str) -> str:
    """Wrap each line but code, and reword whatever a tool would take as an instruction."""
    text = plain(text)
    for pattern, instead in _INSTRUCTIONS:
        text = pattern.sub(instead, text)
    lines = []
    for line in text.splitlines():
        line = without_issue_references(line) if task.closes else line
        bullet = _BULLET.match(line)
        if line.startswith(_CODE) and not bullet:
            lines.append(line.rstrip())
            continue
        indent = " " * min(len(bullet[0]), 12) if bullet else ""
        lines.append(
            textwrap.fill(
                line,
                _WIDTH,
                subsequent_indent=indent,
                break_long_words=False,
                break_on_hyphens=False,
            )
        )
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines)).strip("\n")
