"""Asks the reviewer about a candidate, reads its answer, and runs its findings' commands."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from string import Template

from ralph import prompts
from ralph.agents import instructs_agents
from ralph.core.scheduling import RED_GATES
from ralph.core.settings import CHECK, Gate
from ralph.core.text import fenced, head, one_line, plain, tail
from ralph.judge.compare import is_green
from ralph.judge.verdict import JudgeInput, JudgeTools
from ralph.repo import Commits

_FOLDER = ".ralph/review"
_DIFF_BYTES = 24_000
_MAX_COMMANDS = 5
_COMMAND_SECONDS = 300.0
_NOT_RUN = (None, 126, 127)  # it didn't finish, or the shell couldn't start it
_VERDICT = r"(?i)<verdict>\s*(pass|fail)\s*</verdict>"


@dataclass(frozen=True)
class ReviewFinding:
    text: str
    command: str = ""  # fails for as long as the fault is there


@dataclass(frozen=True)
class ReviewerAnswer:
    passed: bool
    findings: tuple[ReviewFinding, ...] = ()  # at least one, unless it passed


def ask_about_edits(
    given: JudgeInput, tools: JudgeTools, paths: Sequence[str], doubts: Sequence[str]
) -> ReviewerAnswer | None:
    edits = tools.commits.diff(given.tip.commit, given.candidate.commit, paths[:200])
    return _ask(
        given,
        tools,
        "review-edits",
        edits=_diff(edits),
        doubts=_bullets(doubts) or "- No result depends on them so far.",
    )


def ask_about_work(given: JudgeInput, tools: JudgeTools, finished: bool) -> ReviewerAnswer | None:
    scope = prompts.text("review-finished" if finished else "review-step").strip()
    return _ask(given, tools, "review-work", scope=scope)


def ask_about_claim(given: JudgeInput, tools: JudgeTools) -> ReviewerAnswer | None:
    return _ask(given, tools, "review-claim")


def confirmed_findings(
    given: JudgeInput, tools: JudgeTools, findings: Sequence[ReviewFinding]
) -> list[ReviewFinding]:
    """The findings that count: those whose command fails on the candidate, and those with none."""
    timeout = min(_COMMAND_SECONDS, given.settings.limits.gate_time)
    tried = [finding for finding in findings if finding.command][:_MAX_COMMANDS]
    gates = tuple(
        Gate.model_construct(name=f"finding-{number}", run=finding.command, timeout=timeout)
        for number, finding in enumerate(tried, 1)
    )
    results = tools.rerun(given.candidate.commit, gates, "review").gates if gates else {}
    reproduced = []
    for finding, gate in zip(tried, gates, strict=True):
        result = results[gate.name]
        if result.exit_code not in (0, *_NOT_RUN):
            shown = f"$ {head(finding.command, 800)}\n{tail(plain(result.output), 600)}"
            reproduced.append(ReviewFinding(f"{finding.text}\n{fenced(shown)}"))
    return reproduced + [finding for finding in findings if not finding.command]


def _ask(given: JudgeInput, tools: JudgeTools, name: str, **parts: str) -> ReviewerAnswer | None:
    if tools.ask_reviewer is None:
        return None
    tip, candidate = given.tip.commit, given.candidate.commit
    diff = tools.commits.diff(tip, candidate)
    pictures = {f"{_FOLDER}/{path}": data for path, data in given.screenshots.items()}
    files = {f"{_FOLDER}/change.diff": diff.encode(errors="replace"), **pictures}
    # What is under review doesn't get to instruct its reviewer.
    included = _included_instructions(tools.commits, tip)
    for change in tools.commits.changes(tip, candidate):
        if instructs_agents(change.path) or change.path in included:
            blank = b"{}" if ".json" in change.path else b""
            files[change.path] = tools.commits.read(tip, change.path) or blank
    seen = f"Screenshots from before and after it; look at them:\n{_bullets(pictures)}"
    prompt = Template(prompts.text(name) + "\n" + prompts.text("review-answer")).substitute(
        parts,
        task=_task(given),
        gates=_gates(given),
        diff=_diff(diff),
        folder=_FOLDER,
        pictures=seen if pictures else "",
    )
    for reminder in ("", "\nYour last answer had no readable verdict. Mind its last line.\n"):
        message = tools.ask_reviewer(prompt + reminder, candidate, files)
        if answer := parse_review(message or ""):
            return answer
    return None


def _included_instructions(commits: Commits, tip: str) -> set[str]:
    """The text files that the tip's instructions bring in with `@path`, or that they link to."""
    files = [path for path in commits.paths(tip) if instructs_agents(path) and ".md" in path]
    for file in files:
        text = (commits.read(tip, file) or b"").decode(errors="replace")
        for match in re.finditer(r"(?:@|\A(?=\S+\Z))([\w./-]+\.(?:mdc?|txt))\b", text):
            path = posixpath.normpath(posixpath.join(posixpath.dirname(file), match[1]))
            if path not in files:
                files.append(path)
    return set(files)


def _task(given: JudgeInput) -> str:
    task = given.task
    criteria = "\n".join(f"- {criterion}" for criterion in task.criteria)
    parts = (
        one_line(f"{task.id}: {task.title}", 1000),
        head(task.description, 8000),
        criteria and f"Acceptance criteria:\n{head(criteria, 8000)}",
    )
    return without_verdict_tags("\n\n".join(filter(None, parts)))


def _gates(given: JudgeInput) -> str:
    """List the gates, except hidden ones, since the reviewer's words go back to the agent."""
    lines = []
    for gate in (gate for gate in given.gates if not gate.holdout):
        line = f"{gate.name} (`{gate.run}`) is green"
        if not is_green(gate, given.candidate.gates[gate.name], given.known(gate)):
            own = gate.name == CHECK or given.task == RED_GATES
            whose = (
                "this task is to turn it green"
                if own
                else "only what this task covers is its to fix"
            )
            line = f"{gate.name} (`{gate.run}`) is red, as it was before the change; {whose}"
        if given.known(gate):
            line += ". It has old failures that are set aside: they are no fault of this change"
        if given.flaky.get(gate.name):
            line += ". It has flaky tests, which are no fault of this change either"
        lines.append(line)
    return _bullets(lines) or "- None."


def _diff(text: str) -> str:
    return fenced(without_verdict_tags(head(text, _DIFF_BYTES)))


def _bullets(lines: Iterable[str]) -> str:
    return head(
        without_verdict_tags("\n".join(f"- {one_line(line, 1000)}" for line in lines)), 4000
    )


def parse_review(message: str) -> ReviewerAnswer | None:
    """Read the answer. A verdict counts only as the last line, and a pass only with no fail."""
    body, _, last = plain(message).strip().rpartition("\n")
    verdict = re.fullmatch(_VERDICT, last.strip(" \t*`"))
    if not verdict:
        return None
    if verdict[1].lower() == "pass":
        doubted = "fail" in map(str.lower, re.findall(_VERDICT, body))
        quoted = len(re.findall(r"(?m)^\s*```", body)) % 2
        return None if doubted or quoted else ReviewerAnswer(True)
    findings = tuple(map(_finding, _inside("finding", body)))
    return ReviewerAnswer(
        False, findings or (ReviewFinding(tail(body.strip(), 1500) or "No reason given."),)
    )


def _inside(tag: str, text: str) -> list[str]:
    pieces = re.split(f"(?i)<{tag}>", text)[1:]
    return [re.split(f"(?i)</{tag}>", piece)[0].strip() for piece in pieces]


def _finding(text: str) -> ReviewFinding:
    command = next(iter(_inside("command", text)), "")
    words = re.sub(r"(?is)<command>.*?(</command>|$)", "", text).strip()
    return ReviewFinding(head(words, 1500) or "This command fails.", command)


def without_verdict_tags(text: str) -> str:
    """Disarm the answer's tags, so that an echo of the prompt can't be read as an answer."""
    return re.sub(r"(?i)<(?=/?(verdict|finding|command)>)", "‹", plain(text))
