"""Compares the findings of linters and type checkers, which are counted and have no line."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from functools import cache

from ralph.core.results import Finding, GateResult
from ralph.core.text import one_line
from ralph.repo import Commits

Moved = Callable[[Finding, Finding], bool]  # whether the old finding's code became the new one's


def finding_id(finding: Finding) -> str:
    """Name a finding as a known failure. Like a test's id, it starts with its file."""
    return f"{finding.file}::{finding.rule} {finding.message}"


def show_finding(finding: Finding) -> str:
    place = f"{finding.file}:{finding.line}" if finding.line else finding.file
    return one_line(" ".join(filter(None, [f"{place}:", finding.rule, finding.message])), 200)


def open_findings(result: GateResult, known: Collection[str] = ()) -> list[Finding]:
    """List the findings that aren't set aside. A known one stays known in another file."""
    same_file, found = Counter(known), []
    for finding in result.findings:
        same_file[finding_id(finding)] -= 1
        if same_file[finding_id(finding)] < 0:
            found.append(finding)
    spare = Counter(id.partition("::")[2] for id in same_file.elements())
    left = []
    for finding in found:
        spare[name := finding_id(finding).partition("::")[2]] -= 1
        if spare[name] < 0:
            left.append(finding)
    return left


def findings_beyond(some: Iterable[Finding], others: Iterable[Finding]) -> tuple[Finding, ...]:
    """Return those of `some` that `others` doesn't have as often."""
    spare, found = Counter(others), []
    for finding in some:
        spare[finding] -= 1
        if spare[finding] < 0:
            found.append(finding)
    return tuple(found)


def without_moved(
    gone: Sequence[Finding], new: Sequence[Finding], moved: Moved
) -> tuple[tuple[Finding, ...], tuple[Finding, ...]]:
    """Drop from both lists the findings that only went to another file with their code."""
    left: dict[tuple[str, str], list[Finding]] = {}
    for old in gone:
        left.setdefault((old.rule, old.message), []).append(old)
    fresh = []
    for finding in new:
        alike = left.get((finding.rule, finding.message), [])
        if (place := next((n for n, old in enumerate(alike) if moved(old, finding)), None)) is None:
            fresh.append(finding)
        else:
            del alike[place]
    return tuple(old for alike in left.values() for old in alike), tuple(fresh)


def code_moved(commits: Commits, old: str, new: str) -> Moved:
    """Return a test of whether a finding's file was renamed, or its line went to the other file."""
    renames = cache(lambda: dict(commits.renames(old, new)))

    @cache
    def lines(commit: str, file: str) -> list[bytes]:
        return [line.strip() for line in (commits.read(commit, file) or b"").split(b"\n")]

    def moved(was: Finding, now: Finding) -> bool:
        if renames().get(was.file) == now.file:
            return True
        line = lines(old, was.file)[was.line - 1 : was.line] if was.line else []
        if not any(line) or line != lines(new, now.file)[now.line - 1 : now.line]:
            return False
        return lines(new, was.file).count(line[0]) < lines(old, was.file).count(line[0])

    return moved
