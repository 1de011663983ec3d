"""Asks the reviewer about a candidate, and runs its findings' commands."""

import posixpath
import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from string import Template

from ralph import prompts
from ralph.agents import instructs_agents
from ralph.core.scheduling import RED_GATES
from ralph.core.settings import CHECK, Gate
from ralph.core.tasks import Task
from ralph.core.text import fenced, head, one_line, plain, tail
from ralph.judge.compare import is_green
from ralph.judge.review_answer import (
    ReviewerAnswer,
    ReviewFinding,
    parse_review,
    without_verdict_tags,
)
from ralph.judge.verdict import JudgeInput, JudgeTools
from ralph.repo import Commits

_FOLDER = ".ralph/review"
_DIFF_BYTES = 24_000
_MAX_COMMANDS = 5
_COMMAND_SECONDS = 300.0
_NOT_RUN = (None, 126, 127)  # it didn't finish, or the shell couldn't start it
_NO_WORK = "Another agent was given the task below, changed nothing, and says that it is done."
_LANDED = "Another agent's work on the task below has landed, and is said to finish it."
_PLAN_DONE = (
    "Other agents have done every task of a plan. The plan also has criteria for the whole, which "
    "are given below as a task, and which the project should now meet."
)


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


def review_work(
    given: JudgeInput, tools: JudgeTools, finished: bool = True, unproven: str = ""
) -> ReviewerAnswer | None:
    """Review a candidate, and keep the findings that count. `unproven` says what tests lack."""
    scope = [prompts.text("review-finished" if finished else "review-step")]
    if finished and given.untested_criteria:
        listed = _bullets(given.untested_criteria)
        scope.append(f"No acceptance test shows these criteria, so they rest on you:\n{listed}\n")
    if finished and unproven and not given.acceptance_tests:
        scope.append(_about_unproven(unproven))
    criteria = criteria_of(given.task) if finished else ()
    answer = _ask(given, tools, "review-work", criteria, scope="\n".join(scope).strip())
    return answer and replace(answer, findings=_confirmed(given, tools, answer.findings))


def _about_unproven(why: str) -> str:
    text = Template(prompts.text("review-unproven"))
    return text.substitute(why=without_verdict_tags(head(why, 3000)))


def ask_about_claim(given: JudgeInput, tools: JudgeTools) -> ReviewerAnswer | None:
    """Review a claim that comes with no work. A criterion that wasn't confirmed is a finding."""
    answer = _ask_about_tip(given, tools, _NO_WORK)
    if not answer or answer.passed or answer.findings:
        return answer
    open_criteria = (one for one in answer.criteria if not one.met)
    return replace(
        answer, findings=tuple(ReviewFinding(f"{c.criterion} ({c.how})") for c in open_criteria)
    )


def ask_about_landed_work(
    given: JudgeInput, tools: JudgeTools, unproven: str
) -> ReviewerAnswer | None:
    """Review a task whose work has landed. A criterion that can't be checked is no finding."""
    situation = f"{_LANDED}\n\n{_about_unproven(unproven)}".strip() if unproven else _LANDED
    return _ask_about_tip(given, tools, situation)


def ask_about_plan(given: JudgeInput, tools: JudgeTools) -> ReviewerAnswer | None:
    """Review the plan's closing criteria, which are given as those of a task."""
    return _ask_about_tip(given, tools, _PLAN_DONE)


def _ask_about_tip(given: JudgeInput, tools: JudgeTools, situation: str) -> ReviewerAnswer | None:
    return _ask(given, tools, "review-claim", criteria_of(given.task), situation=situation)


def ask_about_dispute(
    given: JudgeInput, tools: JudgeTools, reason: str, tests: str, edits: str
) -> ReviewerAnswer | None:
    """Ask whether the attempt is right about the acceptance tests. Both texts are diffs."""
    return _ask(
        given,
        tools,
        "review-dispute",
        reason=fenced(without_verdict_tags(reason)),
        tests=_diff(tests),
        edits=_diff(edits) if edits else "None. If you agree, the tests are written again.",
    )


def criteria_of(task: Task) -> tuple[str, ...]:
    """The task's acceptance criteria. A task that lists none is its own one criterion."""
    return task.criteria or (task.title,)


def numbered_task(task: Task) -> str:
    """The task for a prompt whose answer refers to the criteria by number."""
    lines = "\n".join(f"{number}. {text}" for number, text in enumerate(criteria_of(task), 1))
    parts = (
        one_line(f"{task.id}: {task.title}", 1000),
        head(task.description, 8000),
        f"Acceptance criteria:\n{head(lines, 16_000)}",
    )
    return without_verdict_tags("\n\n".join(filter(None, parts)))


def _confirmed(
    given: JudgeInput, tools: JudgeTools, findings: Sequence[ReviewFinding]
) -> tuple[ReviewFinding, ...]:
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
    return *reproduced, *(finding for finding in findings if not finding.command)


def _ask(
    given: JudgeInput, tools: JudgeTools, name: str, criteria: Sequence[str] = (), **parts: str
) -> ReviewerAnswer | None:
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
    texts = [name, *["review-criteria"] * bool(criteria), "review-answer"]
    prompt = Template("\n".join(map(prompts.text, texts))).substitute(
        parts,
        task=numbered_task(given.task),
        gates=_gates(given),
        diff=_diff(diff),
        folder=_FOLDER,
        pictures=seen if pictures else "",
    )
    for reminder in ("", "\nYour last answer had no readable verdict. Mind its last line.\n"):
        message = tools.ask_reviewer(prompt + reminder, candidate, files)
        if answer := parse_review(message or "", criteria):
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
        if gate.port:
            line += f". Its command serves the app on port {gate.port}"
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
