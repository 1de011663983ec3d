"""An iteration's first half: brief an agent, and make a proposal of what it left."""

from collections.abc import Sequence
from dataclasses import dataclass

from ralph.core import events as e
from ralph.core.reply import Failure, Promise, read_promise
from ralph.core.routing import choose_agent_model
from ralph.core.scheduling import is_goal
from ralph.core.settings import AgentModel
from ralph.core.state import Draft
from ralph.core.tasks import Task
from ralph.core.text import head_and_tail, one_line, plain
from ralph.core.units import show_duration
from ralph.engine.agent_calls import call_agent, cut_short
from ralph.engine.gates import Gates
from ralph.engine.import_agent_edits import dropped_edits, import_agent_edits, is_note
from ralph.engine.prompt import TASK_BYTES, hints_that_fit, task_file, task_text, write_prompt
from ralph.engine.run import Run
from ralph.repo.commits import merge_keeping_both
from ralph.trackers.closing import closing_words, quotable
from ralph.work.executor import AttemptRequest


@dataclass(frozen=True)
class ProposedWork:
    iteration: int
    task: Task
    base: str
    tree: str
    claimed: bool
    promise: Promise
    fresh: bool = True  # an attempt has just made it, as against one that waited for a verdict
    changed: bool = True  # from where the attempt started
    approved: bool = False
    failure: Failure | None = None
    cut: str | None = None  # why the attempt didn't run to its own end
    timed_out: bool = False
    warnings: tuple[str, ...] = ()

    def ending(self, result: e.Result, reason: str) -> e.IterationEnded:
        account = head_and_tail(plain(self.promise.account), 1000)
        task = e.TaskRef.to(self.task)
        return e.IterationEnded(self.iteration, task, result, reason, account, self.base)


def propose(run: Run, gates: Gates, task: Task) -> ProposedWork:
    """The task's candidate that still lacks a verdict, or else what a new attempt leaves."""
    tip = run.branch.tip()
    draft = run.state.records[task.key].draft
    if draft and not run.commits.exists(draft.commit):
        draft = None
    if not draft or not draft.unjudged:
        return _attempt(run, gates, task, tip, draft)
    with run.journal.lock:
        iteration = run.state.last_iteration + 1
        run.record(e.IterationStarted(iteration, e.TaskRef.to(task), tip))
    tree, promise = run.commits.tree(draft.commit), Promise(None, "", "")
    return ProposedWork(
        iteration, task, draft.base, tree, draft.claimed, promise, False, approved=draft.approved
    )


def _begin(
    run: Run, gates: Gates, task: Task, tip: str, continues: bool, repair: bool
) -> tuple[int, AgentModel, str]:
    """The iteration's number, agent and prompt."""
    commits, on_tip = run.commits.subjects(tip, 6), gates.on_tip(tip, task)
    with run.journal.lock:  # or two jobs would take one number, or deliver one steer
        choice, steers = (
            choose_agent_model(task, run.settings, run.state),
            hints_that_fit(run.state.steers),
        )
        prompt = write_prompt(
            *(run.inputs, run.state, task, gates.of(task)),
            commits=commits,
            steers=steers,
            tip=on_tip,
            known=gates.known_failures,
            continues=continues,
        )
        iteration, agent_model = run.state.last_iteration + 1, choice.agent_model
        run.record(
            e.IterationStarted(
                *(iteration, e.TaskRef.to(task), tip, agent_model.agent, agent_model.model),
                why=choice.why,
                complexity=choice.complexity,
                repair=repair,
                steers=steers,
            )
        )
    return iteration, agent_model, prompt


def _attempt(run: Run, gates: Gates, task: Task, tip: str, draft: Draft | None) -> ProposedWork:
    inputs, settings = run.inputs, run.settings
    start = (
        rebased_tree(run, task, tip, draft.base, run.commits.tree(draft.commit))[0]
        if draft
        else None
    )
    repair = bool(start and draft and draft.rejected)
    given = inputs.copies()
    if len(whole := task_text(task).encode(errors="replace")) > TASK_BYTES:
        given[task_file(inputs)] = whole
    iteration, agent_model, prompt = _begin(run, gates, task, tip, start is not None, repair)
    folder, timeout = run.loop.iteration_folder(iteration), settings.limits.attempt_time
    request = AttemptRequest(
        *(
            settings,
            tip,
            prompt,
            agent_model,
            folder,
            "agent",
            timeout,
            start,
            given,
            inputs.frozen(),
        ),
        conversation=task.key if settings.context == "shared" else None,
        resume=repair,
    )
    attempt = call_agent(run, request, "attempt", iteration, task)

    warnings = (*attempt.warnings, *dropped_edits(run, attempt.files))
    for warning in warnings:
        run.record(e.Notice(warning, warning=True))
    marked = import_agent_edits(run, task, given, attempt.files)
    others = {other.id for other in inputs.plan.tasks} - {task.id}
    promise = read_promise(attempt.reply.message, others)
    claimed = promise.kind == "claim" or (marked and promise.kind is None)
    cut = None
    if attempt.ended == "timed out":
        cut = f"The attempt timed out after {show_duration(timeout)} (--timeout)."
    elif attempt.ended == "stopped" or (attempt.reply.failure and cut_short(run, task)):
        cut = cut_short(run, task) or "Stopped on request."
    start = start or run.commits.tree(tip)
    return ProposedWork(
        *(iteration, task, tip, attempt.tree or start),
        claimed=claimed and not (settings.until_dry and settings.goal),
        promise=promise,
        changed=(attempt.tree or start) != start,
        failure=attempt.reply.failure,
        cut=cut,
        timed_out=attempt.ended == "timed out",
        warnings=warnings,
    )


def save_candidate(
    run: Run, proposal: ProposedWork, tree: str, parent: str, suffix: str = ""
) -> str:
    commit = run.commits.commit(tree, [parent], commit_message(proposal.task, proposal.iteration))
    run.commits.keep(run.loop.name, f"candidates/{proposal.iteration}{suffix}", commit)
    return commit


def rebased_tree(
    run: Run, task: Task, tip: str, base: str, tree: str
) -> tuple[str | None, tuple[str, ...]]:
    """Work built on `base` as it is on the tip, or else the files that conflict."""
    if tip == base:
        return tree, ()
    merged = merge_keeping_both(run.commits, base, tip, tree, lambda path: is_note(path, task))
    return merged.tree, merged.conflicts


def commit_message(
    task: Task, iteration: int, evidence: Sequence[str] = (), finishes: bool = False
) -> str:
    subject = task.description if is_goal(task) else f"{task.id}: {quotable(task, task.title)}"
    body = "\n".join(f"- {one_line(quotable(task, line))}" for line in evidence)
    trailers = f"Ralph-Task: {one_line(task.id)}\nRalph-Iteration: {iteration}"
    closing = closing_words(task.closes) if finishes and task.closes else ""
    return "\n\n".join(filter(None, [one_line(subject, 72), body, closing, trailers])) + "\n"
