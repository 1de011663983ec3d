"""A planner's proposal as a form: asking for one, and editing, accepting or discarding it."""

import hashlib
import json
from dataclasses import asdict, dataclass, field, replace

from ralph.api.app.app_wording import message_of
from ralph.api.app.long_actions import ActionProgress
from ralph.api.app.loop_files import Conflict
from ralph.api.planning import proposals
from ralph.api.planning.saved_plans import PlanRequest, last_request, new_saved_plan, saved_plans
from ralph.api.steering import fit_for_prompt
from ralph.core.reply import UnusableAnswer
from ralph.core.tasks import Complexity, Task
from ralph.errors import BadInput
from ralph.store.loops import Loop


@dataclass(frozen=True)
class ProposedTask:
    id: str
    title: str
    description: str = ""
    acceptance_criteria: list[str] = field(default_factory=list)
    depends_on: list[str] = field(default_factory=list)
    check: str | None = None
    complexity: Complexity = "simple"
    for_person: bool = False


@dataclass(frozen=True)
class Proposal:
    version: str  # of the one that was shown
    tasks: list[ProposedTask]
    gates: list[str] = field(default_factory=list)  # commands; only for a loop that has none
    prd: str = ""


@dataclass(frozen=True)
class Planning:
    """What was asked for and isn't accepted yet. With no proposal, the planner hasn't answered."""

    idea: str | None = None
    proposal: Proposal | None = None
    splits: str | None = None  # the task that the proposal cuts up; such a one can't be edited
    problem: str | None = None  # why the answer doesn't fit the plan as it is now


def request_from(text: str, is_prd: bool) -> PlanRequest:
    if not text.strip() or "\0" in text:
        raise BadInput("The text is empty, or isn't text. Say what should be built.")
    if len(text.encode(errors="replace")) > proposals.MAX_PRD_BYTES:
        most = proposals.MAX_PRD_BYTES
        raise BadInput(f"The text is over {most:,} bytes. Plan a part of it at a time.")
    return PlanRequest(text.removeprefix("\ufeff").strip(), from_file=is_prd)


def remember(loop: Loop, request: PlanRequest) -> None:
    """Save the request first, so that it isn't lost if the planner can't start."""
    loop.make_history()
    new_saved_plan(loop, request)


def _unanswered(loop: Loop) -> PlanRequest | None:
    last = last_request(loop)
    if not last or last.accepted or last.request.split or last.answer_file.exists():
        return None
    answered = saved_plans(loop)[-1:]
    revision = answered and not answered[0].accepted and answered[0].request.same_as(last.request)
    return None if revision else last.request


def planning_of(loop: Loop) -> Planning:
    if request := _unanswered(loop):
        return Planning(request.text)
    if not (answered := saved_plans(loop)) or (saved := answered[-1]).accepted:
        return Planning()
    planning = Planning(saved.request.text, splits=saved.request.split)
    try:
        offered = proposals.offer_of(loop, saved).proposal
    except BadInput as fault:
        return replace(planning, problem=message_of(fault))
    tasks = list(map(_as_proposed, offered.tasks))
    proposal = Proposal(_version(saved.answer()), tasks, list(offered.gates), offered.prd)
    return replace(planning, proposal=proposal)


def _as_proposed(task: Task) -> ProposedTask:
    words = task.id, task.title, task.description, list(task.criteria), list(task.depends_on)
    return ProposedTask(*words, task.check, task.complexity or "simple", task.for_person)


def _version(answer: str) -> str:
    return hashlib.sha256(answer.encode(errors="replace")).hexdigest()[:16]


def ask_planner(loop: Loop, job: ActionProgress, feedback: str | None, split: str | None) -> int:
    """Cut up the task `split`, or plan or revise the last request. Returns the number of tasks."""
    if split:
        request = PlanRequest("", split=split)
    else:
        request = _unanswered(loop) or proposals.waiting_plan(loop).request
    feedback = None if feedback is None else fit_for_prompt(feedback)
    offer = proposals.propose(
        loop, request, {}, feedback=feedback, listener=job.listen, interrupt=job.interrupt
    )
    return len(offer.proposal.tasks)


def _as_shown(loop: Loop, version: str) -> proposals.Offer:
    """Its checks and gates are commands, so only the proposal that a person saw is acted on."""
    saved = proposals.waiting_plan(loop)
    if _version(saved.answer()) != version:
        raise Conflict("The proposal has changed since it was shown. Look at it again.")
    return proposals.offer_of(loop, saved)


def edit_proposal(loop: Loop, edited: Proposal) -> None:
    offer = _as_shown(loop, edited.version)
    if offer.whole:
        raise BadInput("To edit the parts of a task, accept them first. Or use Revise.")
    block = json.dumps({"tasks": list(map(asdict, edited.tasks)), "gates": edited.gates}, indent=1)
    block = block.replace("</", "<\\/")  # so that no task's text closes a block
    answer = f"<prd>\n{edited.prd}\n</prd>\n<tasks>\n{block}\n</tasks>\n"
    try:
        proposals.replace_answer(loop, offer.saved, answer)
    except UnusableAnswer as unusable:
        raise BadInput("\n".join(map(_for_a_person, unusable.faults))) from None


def _for_a_person(fault: str) -> str:
    if fault.startswith("There is no prd"):
        return "The requirements can't be empty."
    if fault.startswith('"gates" is missing'):
        return "This loop has no gate, so name the command that runs all of its tests."
    return fault.rpartition("].")[2].replace("acceptance_criteria", "acceptance criteria")


def accept_proposal(loop: Loop, version: str) -> list[Task]:
    tasks = proposals.accept(loop, _as_shown(loop, version))
    if last := last_request(loop):  # a revision that got no answer
        last.accept()
    return tasks


def discard_proposal(loop: Loop) -> None:
    """Nothing is deleted. The request is marked as dealt with, as an accepted one is."""
    for saved in filter(None, [last_request(loop), *saved_plans(loop)[-1:]]):
        saved.accept()
