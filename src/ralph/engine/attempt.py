"""An attempt: prompt an agent, and turn what it left into work for the judge."""

from dataclasses import dataclass, replace

from ralph.core import events as e
from ralph.core.reply import Failure, Promise, read_promise
from ralph.core.routing import choose_agent_model
from ralph.core.settings import AgentModel
from ralph.core.task_record import Draft
from ralph.core.tasks import Task
from ralph.core.text import head_and_tail, plain, show_duration
from ralph.engine.acceptance.write_tests import call_with_tests_first
from ralph.engine.agent_calls import RunBudget
from ralph.engine.commit_message import account_in
from ralph.engine.import_agent_edits import dropped_edits, import_agent_edits, is_note
from ralph.engine.jobs import Job
from ralph.engine.prompt import (
    ANSWER_BYTES,
    TASK_BYTES,
    answers_file,
    hints_that_fit,
    task_file,
    task_text,
    write_prompt,
)
from ralph.engine.run import Run
from ralph.repo.commits import Merged, merge_keeping_both
from ralph.work.executor import AttemptRequest


@dataclass(frozen=True)
class ProposedWork:
    iteration: int
    task: Task
    base: str  # the commit that it was built on
    tree: str
    claimed: bool
    promise: Promise
    fresh: bool = True  # false for an earlier candidate that still waited for its verdict
    changed: bool = True  # since the attempt started
    second_look: bool = False  # the gates rejected these very files, perhaps by a flake
    approved: bool = False
    task_text: str = ""  # for an earlier candidate, a hash of what its task asked for then
    failure: Failure | None = None
    cut_short: str | None = None  # why the agent was stopped
    timed_out: bool = False
    warnings: tuple[str, ...] = ()
    account: str = ""  # of the work, for its commit

    def ending(self, result: e.Result, reason: str) -> e.IterationEnded:
        summary = head_and_tail(plain(self.promise.account), 1000)
        task = e.TaskRef.to(self.task)
        ending = e.IterationEnded(self.iteration, task, result, reason, summary, self.base)
        return replace(ending, asked=self.promise.kind == "question")


def propose_work(job: Job, task: Task) -> ProposedWork:
    """Return the task's candidate that still lacks a verdict, or else make a new attempt."""
    run = job.run
    tip, draft = run.base_for(task), run.state.records[task.key].draft
    if draft and not run.commits.exists(draft.commit):
        draft = None
    if not draft or not draft.unjudged:
        return _attempt(job, task, tip, draft)
    with run.journal.lock:
        iteration = run.state.last_iteration + 1
        run.record(e.IterationStarted(iteration, e.TaskRef.to(task), tip))
    tree, promise = run.commits.tree(draft.commit), Promise(None, "", "")
    work = ProposedWork(iteration, task, draft.base, tree, draft.claimed, promise)
    work = replace(work, account=account_in(run.commits.message(draft.commit)))
    return replace(work, fresh=False, approved=draft.approved, task_text=draft.task_text)


def _start_iteration(
    job: Job, task: Task, tip: str, continues: bool, repair: bool
) -> tuple[int, AgentModel, str]:
    """Record the iteration's start, and return its number, agent and prompt."""
    run, gates = job.run, job.gates
    commits, on_tip = run.commits.subjects(tip, 6), gates.on_tip(tip, task)
    with run.journal.lock:  # or two jobs could take the same number, or the same hint
        choice = choose_agent_model(task, job.settings, run.state)
        hints, known = hints_that_fit(run.state.hints_for(task.key)), gates.known_failures
        prompt = write_prompt(job.inputs, run.state, task, commits, hints, on_tip, known, continues)
        started = e.IterationStarted(
            iteration=run.state.last_iteration + 1,
            task=e.TaskRef.to(task),
            tip=tip,
            agent=choice.agent_model.agent,
            model=choice.agent_model.model,
            why=choice.why,
            complexity=choice.complexity,
            repair=repair,
            steers=hints,
        )
        run.record(started)
    return started.iteration, choice.agent_model, prompt


def _attempt(job: Job, task: Task, tip: str, draft: Draft | None) -> ProposedWork:
    run, inputs, settings = job.run, job.inputs, job.settings
    start = None
    if draft:
        start = rebased_tree(run, task, tip, draft.base, run.commits.tree(draft.commit)).tree
    repair = bool(start and draft and draft.rejected)
    given = inputs.copies()
    # The agent gets copies of those that git lacks. The others are the project's, and may change.
    references = {n: file for file in inputs.plan.references if (n := run.loop.inside(file))}
    uncommitted = [
        n for n in references if references[n].is_file() and run.commits.read(tip, n) is None
    ]
    given |= {name: references[name].read_bytes() for name in uncommitted}
    if len(whole := task_text(task).encode(errors="replace")) > TASK_BYTES:
        given[task_file(inputs)] = whole
    answers = "\n\n".join(run.state.records[task.key].answers).encode(errors="replace")
    if len(answers) > ANSWER_BYTES:
        given[answers_file(inputs)] = answers
    iteration, agent, prompt = _start_iteration(job, task, tip, start is not None, repair)
    request = AttemptRequest(
        settings=settings,
        commit=tip,
        prompt=prompt,
        agent_model=agent,
        folder=run.loop.iteration_folder(iteration),
        label="agent",
        timeout=settings.limits.attempt_time,
        tree=start,
        files=given,
        frozen=(*inputs.frozen(), *uncommitted),
        conversation=task.key if settings.context == "shared" else None,
        resume=repair,
    )
    result = call_with_tests_first(job, request, iteration, task)

    warnings = (*result.warnings, *dropped_edits(inputs, result.files))
    for warning in warnings:
        run.record(e.Notice(warning, warning=True))
    marked = import_agent_edits(job, task, given, result.files)
    others = {other.id for other in inputs.plan.tasks} - {task.id}
    promise = read_promise(result.reply.message, others)
    claimed = promise.kind == "claim" or (marked and promise.kind is None)
    cut_short = None
    if result.ended == "timed out":
        cut_short = f"The attempt timed out after {show_duration(request.timeout)} (--timeout)."
    elif result.ended == "stopped":
        cut_short = RunBudget(job, iteration, task).why_stop() or "Stopped on request."
    elif result.reply.failure:
        cut_short = RunBudget(job, iteration, task).why_stop()
    start = start or run.commits.tree(tip)
    return ProposedWork(
        iteration=iteration,
        task=task,
        base=tip,
        tree=result.tree or start,
        claimed=claimed and not (settings.until_dry and settings.goal),
        promise=promise,
        changed=(result.tree or start) != start,
        failure=result.reply.failure,
        cut_short=cut_short,
        timed_out=result.ended == "timed out",
        warnings=warnings,
        account=promise.account,
    )


def rebased_tree(run: Run, task: Task, tip: str, base: str, tree: str) -> Merged:
    """Merge work that was built on `base` onto the tip. In notes, both sides' lines are kept."""
    if tip == base:
        return Merged(tree)
    return merge_keeping_both(run.commits, base, tip, tree, lambda path: is_note(path, task))
