"""Writes an attempt's prompt. Each part has a limit, so the runner's share stays under 24 KB."""

import itertools
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from ralph import prompts
from ralph.core.event_lines import gate_state
from ralph.core.events import IterationEnded
from ralph.core.gate_list import gates_of, stored_name
from ralph.core.placeholders import is_function
from ralph.core.results import GateResults
from ralph.core.scheduling import RED_GATES, is_goal
from ralph.core.settings import CHECK, Gate
from ralph.core.state import State
from ralph.core.tasks import Task
from ralph.core.text import fenced, head, join_some, one_line, sections, tail
from ralph.engine.inputs import LoopInputs
from ralph.judge.compare import summarize
from ralph.judge.feedback import explain_gate, name_tests
from ralph.plans.documents import read_user_text
from ralph.system.files import read_text, walk
from ralph.work.services.presets import describe_service

FEEDBACK = "feedback.md"  # in the folder of a rejected iteration
PERSON_HEADING = "From the person who runs this loop (it outranks the notes)"
HINT_BYTES = 2500
ANSWER_BYTES = 2900  # for questions with their answers
TASK_BYTES = 4000
_REVISED = (
    "Work on this task has landed, and a change to it is asked for. The task is done only when "
    "you have made that change and say so, whatever its check says:\n\n{}\n\n"
    "Where it differs from the task as first written, the change wins. That task follows."
)
_SERVICES = "These services are running for you, and each gate gets them afresh, empty: "
_NEEDS_A_GATE = (
    "The project needs tests that run in its language's usual way, such as `pytest` or `npm test`. "
    "They become a gate as soon as they pass, and the work isn't complete until then."
)


def task_file(inputs: LoopInputs) -> str:
    return f"{inputs.loop.inside(inputs.loop.folder)}/current-task.md"


def answers_file(inputs: LoopInputs) -> str:
    return f"{inputs.loop.inside(inputs.loop.folder)}/current-answers.md"


def write_prompt(
    inputs: LoopInputs,
    state: State,
    task: Task,
    commits: Sequence[str],
    hints: Sequence[str],
    tip: GateResults | None = None,
    known: Mapping[str, Collection[str]] | None = None,
    continues: bool = False,
) -> str:
    """Gather the parts and render them. Without `tip`, gates are listed with no results."""
    record, settings, known = state.records[task.key], inputs.settings, known or {}
    gates_on_tip, red = [], []
    for gate in gates_of(settings, task):
        words = ""
        if tip:
            result, aside = tip.gates[gate.name], known.get(gate.name, ())
            summary = summarize(gate, result, aside)
            detailed = result.report is not None or bool(result.findings)
            words = _gate_status(gate, gate_state(summary), summary.green, detailed)
            flaky = state.flaky.get(stored_name(gate), ())
            words += _whose_failures(gate, task, summary.green, aside, flaky)
            if not summary.green:
                red.append(explain_gate(gate, result, aside, 2500))
        gates_on_tip.append(GateOnTip(gate, words))
    endless = settings.until_dry and settings.goal
    return render_prompt(
        PromptParts(
            instructions=inputs.instructions,
            closing=prompts.text("closing-until-dry" if endless else "closing"),
            task=task,
            task_file=task_file(inputs),
            gates=gates_on_tip,
            files=listed_files(inputs),
            protect=settings.protect,
            services=list(map(describe_service, settings.services)),
            continues=continues,
            needs_a_gate=not (settings.gates or settings.no_verify),
            reopened_because=record.reopened_because,
            failure=_feedback(inputs, state, task) or "\n\n".join(reversed(red)),
            tries=record.tries,
            memory=read_user_text(inputs.memory_file),
            commits=commits,
            hints=hints,
            answers=record.answers,
            answers_file=answers_file(inputs),
        )
    )


def _gate_status(gate: Gate, state: str, green: bool, per_test: bool) -> str:
    words = f"now {state}."
    if gate.name == CHECK and not green:
        return f"{words} This is the task's own check: the task is done when it passes."
    if gate.metric:
        target = (
            f"at least {gate.at_least:g}" if gate.at_most is None else f"at most {gate.at_most:g}"
        )
        return f"{words} Its number may only move toward {target}."
    if not green and not per_test:
        return f"{words} It gives only an exit status, so it shows no progress until it is green."
    return words


def _whose_failures(
    gate: Gate, task: Task, green: bool, known: Collection[str], flaky: Collection[str]
) -> str:
    words = ""
    if known:
        words += " It has old failures that are set aside, so it may exit red. Leave those alone."
    if not (green or gate.name == CHECK or gate.metric or task == RED_GATES):
        words += " It was red before this task: fix what the task covers, and leave the rest."
    if tests := [id for id in flaky if id]:
        words += f" These are flaky, and not your concern: {name_tests(gate, tests)}."
    elif flaky:
        words += " It is flaky, which is not your concern."
    return words


def _feedback(inputs: LoopInputs, state: State, task: Task) -> str:
    tries = reversed(state.records[task.key].tries)
    for past in itertools.takewhile(lambda past: past.result != "landed", tries):
        if text := read_text(inputs.loop.iteration_folder(past.iteration) / FEEDBACK):
            return f"Iteration {past.iteration} was rejected.\n\n{text}"
    return ""


def listed_files(inputs: LoopInputs) -> list[tuple[str, str]]:
    files = [("the notes. Add yours here; only added lines are kept.", inputs.memory_name)]
    if inputs.prd_file and (prd := inputs.loop.inside(inputs.prd_file)):
        files.append(("what the whole project is to become. Read what bears on your task.", prd))
    if inputs.plan.files and (plan := inputs.loop.inside(inputs.plan.path)):
        about = one_line(inputs.plan.description, 120)
        what = f"the plan ({about})" if about else "the plan"
        files.append((f"{what}. If it lacks necessary work, you may add up to three tasks.", plan))
    names = [name for file in inputs.plan.references if (name := inputs.loop.inside(file))]
    files += [("requirements or design.", name) for name in names]
    return files + [("added for you by the person.", name) for name in _added_files(inputs, files)]


def _added_files(inputs: LoopInputs, listed: list[tuple[str, str]]) -> list[str]:
    """List what a person has put in the loop's folder, except hidden tests."""
    loop = inputs.loop
    own = {loop.history, loop.settings_file, inputs.instructions_file, *inputs.plan.files}
    own |= {loop.resolve(gate.holdout) for gate in inputs.settings.gates if gate.holdout}
    found = walk(loop.folder, skip=lambda path: path in own or path.name.startswith("."))
    names = {loop.inside(path) or "" for path in found if path.is_file()}
    return sorted(names - {"", *(name for _, name in listed)})


@dataclass(frozen=True)
class GateOnTip:
    gate: Gate
    state: str  # on the tip, in words; empty if it wasn't run


@dataclass(frozen=True)
class PromptParts:
    instructions: str  # the user's, or the default
    closing: str
    task: Task
    task_file: str  # holds the whole task, if it is too long for the prompt
    gates: Sequence[GateOnTip]
    files: Sequence[tuple[str, str]]  # loop files: what each is, and its path
    protect: Sequence[str] = ()
    continues: bool = False  # the workspace holds earlier work
    failure: str = ""  # of the last attempt, or else of the red gates on the tip
    tries: Sequence[IterationEnded] = ()
    memory: str = ""
    commits: Sequence[str] = ()
    hints: Sequence[str] = ()
    answers: Sequence[str] = ()
    answers_file: str = ""  # holds them all, if they are too long for the prompt
    needs_a_gate: bool = False
    services: Sequence[str] = ()
    reopened_because: str = ""


def hints_that_fit(hints: Sequence[str]) -> tuple[str, ...]:
    """As many of the waiting hints as one prompt holds. The rest go into the next prompt."""
    taken = list(hints[:1])
    for hint in hints[1:]:
        if len("\n\n".join([*taken, hint]).encode(errors="replace")) > HINT_BYTES:
            break
        taken.append(hint)
    return tuple(taken)


def task_text(task: Task) -> str:
    criteria = "\n".join(f"- {criterion}" for criterion in task.planned_criteria)
    parts = [
        "" if is_goal(task) else f"**{task.id}: {task.title}**",
        _REVISED.format("\n\n".join(task.revisions)) if task.revisions else "",
        task.description,
        criteria and f"Acceptance criteria:\n{criteria}",
        task.landed_before,
    ]
    return "\n\n".join(filter(None, parts))


def render_prompt(parts: PromptParts) -> str:
    files = head("\n".join(f"- `{path}`: {what}" for what, path in parts.files), 1200)
    texts = {
        "Your task": _task_section(parts),
        PERSON_HEADING: _person_section(parts),
        "The gates": _gates_section(parts),
        "Earlier attempts at this task": _tries_section(parts),
        "What is failing": head(parts.failure.strip(), 5600 - max(len(files.encode()), 600)),
        "Notes from earlier iterations": _notes_section(parts.memory.strip()),
        "Recent commits": "\n".join(f"- {one_line(line, 80)}" for line in parts.commits)[:500],
        "Files": files,
        "How to finish": parts.closing,
    }
    body = sections({title: text.strip() for title, text in texts.items()})
    return f"{parts.instructions.strip()}\n\n{body}\n".lstrip()


def _person_section(parts: PromptParts) -> str:
    """Questions with their answers, which also get the room that hints leave, and then hints."""
    hints, answers = head("\n\n".join(parts.hints), HINT_BYTES), "\n\n".join(parts.answers)
    room = ANSWER_BYTES + HINT_BYTES - len(hints.encode(errors="replace"))
    if tail(answers, room) != answers:
        rest = f"What follows is only the end. Read all of it in `{parts.answers_file}`."
        answers = f"{rest}\n\n{tail(answers, room - len(rest.encode()))}"
    return "\n\n".join(filter(None, [answers, hints]))


def _task_section(parts: PromptParts) -> str:
    text = task_text(parts.task)
    # A goal is the user's own prompt, and is given whole like their instructions.
    if is_goal(parts.task) or (shown := head(text, TASK_BYTES)) == text:
        return text
    return f"{shown}\n\nThat is only its start. Read all of it in `{parts.task_file}`."


def _gates_section(parts: PromptParts) -> str:
    lines = []
    for on_tip in parts.gates:
        gate = on_tip.gate
        what = "Hidden tests, which you can't see or run" if gate.holdout else f"`{gate.command}`"
        if is_function(gate.run):
            what = f"{gate.name}, a check inside the runner, which you can't run"
        lines.append(f"- {what}: {on_tip.state}" if on_tip.state else f"- {what}")
    rules = [
        head("\n".join(lines), 1500)
        or "There are none, so check your work with all the more care.",
        parts.services and head(_SERVICES + join_some(parts.services, 8), 500),
        parts.needs_a_gate and _NEEDS_A_GATE,
        parts.protect and head(f"You may not change: {join_some(parts.protect, 12)}", 200),
        parts.task.may_edit
        and head(f"This task may change the tests in: {join_some(parts.task.may_edit, 12)}", 200),
    ]
    return "\n\n".join(rule for rule in rules if isinstance(rule, str) and rule)


def _tries_section(parts: PromptParts) -> str:
    lines = [
        f"- Iteration {past.iteration}, {past.result}: {one_line(past.reason, 160)}"
        + (f" It said: {one_line(past.summary, 120)}" if past.summary else "")
        for past in parts.tries
    ]
    if parts.continues:
        start = "The last attempt's work is in your workspace, uncommitted (see `git status`). "
        start += "Carry on from it, or discard it if it is on the wrong track."
    elif parts.tries and parts.tries[-1].result != "landed":
        start = "You start clean. Don't repeat what failed; try another way."
    else:
        start = ""
    again = parts.reopened_because and f"It was done, and is open again: {parts.reopened_because}."
    return "\n\n".join(filter(None, [again, tail("\n".join(lines), 1200), start]))


def _notes_section(text: str) -> str:
    # Some formats keep their newest or their lasting notes at the top.
    if head(text, 2000) != text:
        text = f"{head(text, 600)}\n{tail(text, 1400)}"
    return text and head(fenced(text), 2100)
