"""From an idea to tasks, or from one task to its parts. Nothing changes until a person accepts."""

import os
import re
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from ralph import plans, project
from ralph.api.edit_tasks import task_named
from ralph.api.planning.planner import (
    Planner,
    PlannerPromptParts,
    open_planner,
    planning_error,
    planning_prompt,
)
from ralph.api.planning.saved_plans import PlanRequest, SavedPlan, new_saved_plan, saved_plans
from ralph.api.starting.example import drop_example, is_example_check, untouched_example
from ralph.api.starting.init import existing_plan, init_loop
from ralph.api.starting.loop_file import add_gates
from ralph.api.status import plan_of
from ralph.config import Layer, read_settings
from ralph.core import events as e
from ralph.core.gate_list import gates_for
from ralph.core.planner_answer import AnswerRules, PlanProposal, parse_plan_proposal
from ralph.core.reply import UnusableAnswer, tagged_block
from ralph.core.settings import Gate, Settings
from ralph.core.tasks import Plan, Task
from ralph.core.text import count, one_line
from ralph.engine.inputs import LoopInputs, plan_source
from ralph.errors import BadInput
from ralph.plans.documents import NoTasks, read_user_text
from ralph.plans.source import FileSource
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop
from ralph.system.files import write_atomically

MAX_ANSWERS = 3
MAX_PRD_BYTES = 200_000
_SAVED = ("agent", "agent_cmd")  # in a loop that accepting makes


@dataclass(frozen=True)
class Offer:
    """A proposal that fits the plan as it is now."""

    saved: SavedPlan
    proposal: PlanProposal
    plan: str | None  # where the tasks would go; None: a new plan
    whole: Task | None  # the task that they would replace


@dataclass(frozen=True)
class _CurrentPlan:
    """The loop's plan and gates as they are before the proposal."""

    plan: Plan | None
    example: Task | None
    gates: list[str]
    terms: AnswerRules


def request_for(idea: str | None, split: str | None, flags: Layer) -> PlanRequest:
    """Build the request. `idea` is either text or the path of a PRD."""
    saved = {key: flags[key] for key in (*_SAVED, "tasks") if key in flags}
    idea = (idea or "").strip()
    if not os.path.isfile(path := Path(os.path.expanduser(idea))):
        if re.fullmatch(r"\S+\.(md|markdown|txt|rst)|[.~]*/\S*", idea, re.IGNORECASE):
            raise BadInput(f"{idea} is not a file. Name a PRD, or put an idea in quotes.")
        if not (idea or split):
            raise BadInput("The idea is empty. Say what to build, in quotes, or name a PRD.")
        return PlanRequest(idea, split=split, flags=saved)
    if path.stat().st_size > MAX_PRD_BYTES:
        raise BadInput(f"{path} is over {MAX_PRD_BYTES:,} bytes. Plan a part of it at a time.")
    if not (text := read_user_text(path).strip()) or "\0" in text:
        raise BadInput(f"{path} holds no text. A PRD is Markdown or plain text.")
    return PlanRequest(text, from_file=True, split=split, flags=saved)


def propose(
    loop: Loop,
    request: PlanRequest,
    flags: Layer,
    *,
    feedback: str | None = None,
    listener: Listener | None = None,
    interrupt: threading.Event | None = None,
) -> Offer:
    """Get a proposal. A saved answer to the same request is reused or revised, to save money."""
    current = _current_plan(loop, request, flags)
    if whole := current.terms.whole:
        request = replace(request, split=whole.id, split_title=whole.title)
    kept = [saved for saved in saved_plans(loop) if saved.request.same_as(request)]
    answer = kept[-1].answer() if kept and not kept[-1].accepted else ""
    faults: list[str] = []
    if answer and not feedback:
        try:
            return _offer(loop, kept[-1], current)
        except UnusableAnswer as unusable:
            faults = unusable.faults
    if flags.keys().isdisjoint(_SAVED):  # a revision goes to the agent that was first asked
        flags = {**request.flags, **flags}
    settings, origins = read_settings(loop, flags)
    files = {}
    if plan := current.plan:
        source = FileSource(loop, plan.address)
        files = LoopInputs(loop, settings, origins, source, plan, "", {}).copies()
    with open_planner(loop, settings, current.plan, files, listener, interrupt) as planner:
        saved = new_saved_plan(loop, request)
        parts = replace(_prompt_parts(planner, request, current), feedback=feedback or "")
        for _ in range(MAX_ANSWERS):
            prompt = planning_prompt(replace(parts, answer=answer, faults=faults))
            message, cut_short = planner.ask(prompt, saved.folder)
            # Work is never given up for an answer that has none.
            if tagged_block("tasks", message) or (message and not cut_short and not answer):
                saved.keep(answer := message)
            try:
                return _offer(loop, saved, current)
            except UnusableAnswer as unusable:
                faults = unusable.faults
            if cut_short:
                raise cut_short
            found = f"The planner's answer has {count(len(faults), 'fault')}"
            planner.journal.show(e.Notice(f"{found}: {faults[0]}", warning=True))
        listed = "".join(f"\n- {fault}" for fault in faults)
        raise planning_error("stalled", f"{MAX_ANSWERS} answers in a row had faults:{listed}")


def waiting_plan(loop: Loop) -> SavedPlan:
    """The last proposal, if it still waits."""
    answered = saved_plans(loop)
    if not answered or answered[-1].accepted:
        raise BadInput('No proposal waits. Give an idea or a PRD, as in `ralph plan "IDEA"`.')
    return answered[-1]


def offer_of(loop: Loop, saved: SavedPlan) -> Offer:
    try:
        return _offer(loop, saved, _current_plan(loop, saved.request, {}))
    except UnusableAnswer as unusable:
        raise BadInput(
            f"{loop.inside(saved.answer_file)} doesn't fit the plan:\n{unusable}\n"
            'Edit it, or have the planner fix it with --revise "fix the faults".'
        ) from None


def replace_answer(loop: Loop, saved: SavedPlan, answer: str) -> None:
    """Keep a person's edit of the proposal, or raise UnusableAnswer."""
    parse_plan_proposal(answer, _current_plan(loop, saved.request, {}).terms)
    saved.keep(answer)


def accept(loop: Loop, offer: Offer) -> list[Task]:
    """Write what was offered, and return the new tasks as the plan has them."""
    request, proposal = offer.saved.request, offer.proposal
    if not loop.exists():
        named = request.flags.get("tasks")
        agent, agent_cmd = map(request.flags.get, _SAVED)
        init_loop(loop, tasks=Path(named) if named else None, agent=agent, agent_cmd=agent_cmd)
    current = _current_plan(loop, request, {})
    assert current.plan
    add_gates(loop, gates_for(list(proposal.gates)) if current.terms.wants_gates else [])
    if offer.whole:
        tasks = plans.split(current.plan, offer.whole, proposal.tasks)
        Journal(loop).record(e.TaskReopened(e.TaskRef.to(offer.whole)))  # ends its parking
    else:
        _write_prd(loop, current.plan, request.text if request.from_file else proposal.prd)
        tasks = plans.add_all(current.plan, proposal.tasks)
        if current.example:
            drop_example(current.plan, current.example)
    offer.saved.accept()
    return tasks


def _current_plan(loop: Loop, request: PlanRequest, flags: Layer) -> _CurrentPlan:
    settings, _ = read_settings(loop, flags)
    gates: list[Gate] = list(settings.gates)
    plan, source = None, None
    try:
        if named := request.flags.get("tasks") or (None if loop.exists() else existing_plan(loop)):
            source = plan_source(loop, Settings(tasks=str(named)))
            plan = source.read()
        elif loop.exists():
            plan, source = plan_of(loop, Journal(loop).state)
    except NoTasks as empty:
        plan = empty.plan
    if source and source.why_read_only:
        raise BadInput(source.why_read_only)
    if not loop.exists():
        gates = project.detect_gates(loop.root)
    whole = _to_split(plan, request.split, request.split_title) if request.split else None
    example = untouched_example(plan) if plan and not whole else None
    own = [check for check in plan.checks if not is_example_check(check)] if plan else []
    commands = [*(gate.command for gate in gates), *own]
    terms = AnswerRules(
        known=tuple(task for task in plan.tasks if task is not example) if plan else (),
        whole=whole,
        wants_prd=not (whole or request.from_file),
        wants_gates=not (whole or commands or settings.no_verify),
    )
    return _CurrentPlan(plan, example, commands, terms)


def _to_split(plan: Plan | None, id: str, title: str | None) -> Task:
    if plan is None:
        raise BadInput("There is no plan here with a task to cut up. Name one with --tasks.")
    task = task_named(plan, id)
    if title not in (None, task.title):
        raise BadInput(f"{task.id} is no longer the task that was cut up. Run --split again.")
    if task.status in ("done", "skipped"):
        raise BadInput(f"{task.id} is {task.status}. Reopen it first, with `ralph task reopen`.")
    # Before any money is spent: can this plan take parts here at all?
    trial = [Task("a", "First"), Task("b", "Last", check=task.check)]
    plans.split(plan, task, trial, write=False)
    return task


def _offer(loop: Loop, saved: SavedPlan, current: _CurrentPlan) -> Offer:
    proposal, plan = parse_plan_proposal(saved.answer(), current.terms), current.plan
    name = (loop.inside(plan.path) or str(plan.path)) if plan else None
    return Offer(saved, proposal, name, current.terms.whole)


def _prompt_parts(
    planner: Planner, request: PlanRequest, current: _CurrentPlan
) -> PlannerPromptParts:
    loop, whole, plan = planner.loop, current.terms.whole, current.plan
    history: list[str] = []
    if whole:
        state = planner.journal.state
        record, parked = state.records[whole.key], state.parked.get(whole.key)
        history = [
            *(f"{end.result}: {end.reason} {one_line(end.summary, 400)}" for end in record.tries),
            *record.answers,
            *([f"parked: {parked.reason}"] if parked else []),
        ]
    prds = (loop.folder / "PRD.md", plan.prd_file if plan else None)
    prd = next((loop.inside(file) for file in prds if file and file.is_file()), None)
    aside = planner.settings.known_failures
    return PlannerPromptParts(request.text, current.terms, current.gates, prd, history, aside)


def _write_prd(loop: Loop, plan: Plan, text: str) -> None:
    """Append to the loop's PRD. A new one points to the plan's own PRD, which it replaces."""
    file, own = loop.folder / "PRD.md", plan.prd_file
    before = read_user_text(file).strip()
    if text in before or (own and text in read_user_text(own)):
        return
    if not before and own and own != file:
        before = f"The earlier requirements are in `{loop.inside(own) or own}`, and still hold."
    joined = "\n\n---\n\n".join(filter(None, [before, text]))
    write_atomically(file, f"{joined}\n".encode(errors="replace"))
