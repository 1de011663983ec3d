"""Reads a reviewer's final message: its verdict, findings, remarks and word on each criterion."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from ralph.core.proof import CriterionAnswer
from ralph.core.text import head, one_line, plain, tail

_VERDICT = r"(?i)<verdict>\s*(pass|fail)\s*</verdict>"
_NUMBERED = r"(?s)\W*(\d{1,4})\W+((?i:not\s+)?[A-Za-z]+)[*_\s]*[-–—:.,]?(?:\*\*)?(.*)"
_MAX_REMARKS = 10


@dataclass(frozen=True)
class ReviewFinding:
    text: str
    command: str = ""  # fails for as long as the fault is there


@dataclass(frozen=True)
class ReviewerAnswer:
    """An answer that neither passed nor has findings confirms nothing, and refutes nothing."""

    passed: bool
    findings: tuple[ReviewFinding, ...] = ()
    criteria: tuple[CriterionAnswer, ...] = ()  # none, if it gave only a verdict
    remarks: tuple[str, ...] = ()


def parse_review(message: str, criteria: Sequence[str] = ()) -> ReviewerAnswer | None:
    """Read the answer. A verdict counts only as the last line, and a pass only with no fail."""
    body, _, last = plain(message).strip().rpartition("\n")
    verdict = re.fullmatch(_VERDICT, last.strip(" \t*`"))
    if not verdict:
        return None
    said = criterion_lines(body, len(criteria))
    answers = tuple(
        _criterion_answer(criterion, *said.get(number, ("", "it gave no answer")))
        for number, criterion in enumerate(criteria if said else (), 1)
    )
    unmet = tuple(
        _finding(f"Not met: {one_line(criteria[number - 1], 300)}\n{how}")
        for number, (word, how) in said.items()
        if word == "unmet"
    )
    findings, remarks = tuple(map(_finding, inside("finding", body))), inside("remark", body)
    if verdict[1].lower() == "fail":
        unexplained = ReviewFinding(tail(body.strip(), 1500) or "No reason given.")
        return ReviewerAnswer(False, findings + unmet or (unexplained,), answers, _short(remarks))
    doubted = "fail" in map(str.lower, re.findall(_VERDICT, body))
    if doubted or len(re.findall(r"(?m)^\s*```", body)) % 2:  # or it is inside a quotation
        return None
    remarks += [finding.text for finding in findings]  # it didn't hold them against the work
    return ReviewerAnswer(all(one.met for one in answers), unmet, answers, _short(remarks))


def criterion_lines(message: str, criteria: int) -> dict[int, tuple[str, str]]:
    """Read each `<criterion>2 WORD: text</criterion>` as {2: ("word", "text")}. The last counts."""
    found = filter(None, (re.fullmatch(_NUMBERED, text) for text in inside("criterion", message)))
    return {
        int(line[1]): (re.sub(r"^not\s+", "un", line[2].lower()), line[3].strip())
        for line in found
        if 1 <= int(line[1]) <= criteria
    }


def inside(tag: str, text: str) -> list[str]:
    pieces = re.split(f"(?i)<{tag}>", text)[1:]
    return [re.split(f"(?i)</{tag}>", piece)[0].strip() for piece in pieces]


def last_inside(tag: str, text: str) -> str:
    """The text of the last such tag, unless it is only a prompt's placeholder."""
    return next(reversed(inside(tag, text)), "").removeprefix("…")


def without_verdict_tags(text: str) -> str:
    """Disarm the answer's tags, so that an echo of the prompt can't be read as an answer."""
    return re.sub(r"(?i)<(?=/?(verdict|finding|command|criterion|remark)>)", "‹", plain(text))


def _criterion_answer(criterion: str, word: str, how: str) -> CriterionAnswer:
    checked = word in ("met", "unmet")
    how = _without_command(how) if checked else f"not checked: {how}"
    return CriterionAnswer(one_line(criterion, 1000), word == "met", one_line(how, 600), checked)


def _finding(text: str) -> ReviewFinding:
    command = next(iter(inside("command", text)), "")
    return ReviewFinding(head(_without_command(text), 1500) or "This command fails.", command)


def _without_command(text: str) -> str:
    return re.sub(r"(?is)<command>.*?(</command>|$)", "", text).strip()


def _short(remarks: Sequence[str]) -> tuple[str, ...]:
    return tuple(one_line(remark, 600) for remark in remarks if remark)[:_MAX_REMARKS]
