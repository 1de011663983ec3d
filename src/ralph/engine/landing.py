"""Acting on a verdict: landing the commit, or recording why not. Also recovery after a crash."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.results import GateResults
from ralph.core.revisions import with_revisions
from ralph.core.scheduling import RED_GATES
from ralph.core.syncing import SyncTask
from ralph.core.tasks import Task
from ralph.engine.acceptance.overlay import saved
from ralph.engine.agent_calls import RunBudget
from ralph.engine.attempt import ProposedWork
from ralph.engine.commit_message import commit_message
from ralph.engine.jobs import Job
from ralph.engine.merge_queue import Base, QueueEntry
from ralph.engine.prompt import FEEDBACK
from ralph.engine.run import Run
from ralph.errors import BadInput, CannotWork
from ralph.judge.verdict import Verdict, proof_of_done
from ralph.plans.identity import identify, same_words, text_hash
from ralph.system.git import GitFailed

MAX_PRUNES = 5  # that one task recovers from in a run


def save_candidate(run: Run, work: ProposedWork, tree: str, parent: str, suffix: str = "") -> str:
    """Commit the tree, and keep the commit under refs/ralph/."""
    message = commit_message(work.task, work.iteration, account=work.account)
    commit = run.commits.commit(tree, [parent], message)
    run.commits.keep(run.loop.name, f"candidates/{work.iteration}{suffix}", commit)
    return commit


def wait_for_branch(run: Run) -> bool:
    """Wait while the branch is checked out: moving it would make those files look changed."""
    if not (place := run.branch.checked_out_at()):
        return True
    reason = (
        f"Paused while {run.branch.name} is checked out in {place}. Switch away from it to go on."
    )
    return run.wait(reason, lambda: not run.branch.checked_out_at())


def as_planned_now(job: Job, task: Task) -> Task | None:
    """Read the task again. Returns None if it was removed or skipped since its job began."""
    if isinstance(task, SyncTask):
        wanted = job.run.journal.catch_up().sync and job.run.branch.tip() == task.parents[0]
        return task if wanted else None
    if not job.inputs.plan.files or task == RED_GATES:
        return task
    try:
        plan = job.inputs.source.read()
    except (BadInput, FileNotFoundError):  # the run is about to pause for that
        return task
    with job.run.journal.lock:
        now = next(
            (one for one in identify(plan, job.run.state).tasks if one.key == task.key), None
        )
        return with_revisions(now, job.run.state) if now and now.status != "skipped" else None


def asks_the_same(work: ProposedWork, now: Task) -> bool:
    """Whether the task still asks for what the work was made for."""
    text = work.task_text or text_hash(work.task)
    return text == text_hash(now) and same_words(work.task.title, now.title)


def land(
    job: Job,
    entry: QueueEntry,
    work: ProposedWork,
    ending: e.IterationEnded,
    tree: str,
    results: GateResults,
) -> list[e.Event]:
    """Move the branch, and return the iteration's last events. None if the tip moved first."""
    run, task, tip = job.run, work.task, ending.base or work.base
    if not wait_for_branch(run):
        reason = "the branch was checked out; the next run lands this work"
        return [replace(ending, result="interrupted", reason=reason, fingerprint=None)]
    if not (now := as_planned_now(job, task)):
        reason = "the plan no longer asks for it; its candidate is kept in case that changes"
        return [replace(ending, result="interrupted", reason=reason, fingerprint=None)]
    record, passes = run.state.records[task.key], job.gates.green(job.gates.own(task), results)
    proof = proof_of_done(task, record, claimed=work.claimed, landed=True, check_passes=passes)
    if proof and not asks_the_same(work, now):
        proof = None
        run.record(e.Notice(f"{now.id} was edited meanwhile, so its work lands and it stays open."))
    message = commit_message(
        task,
        work.iteration,
        ending.evidence,
        bool(proof),
        work.account,
        ending.gates,
        ending.backing,
    )
    parents = task.parents if isinstance(task, SyncTask) else (tip,)
    commit = run.commits.commit(tree, parents, message, sign=True)
    landing = e.Landing(replace(ending, commit=commit), proof)
    run.record(landing)  # first, so that `recover` can finish a landing that a crash cut off
    if not run.branch.land(parents[0], commit):
        return []
    entry.landed = Base(commit, tree)
    return _landed(landing)


def _landed(landing: e.Landing) -> list[e.Event]:
    ending, proof = landing.ending, landing.proof
    return [ending, e.TaskDone(ending.task, proof, ending.backing)] if proof else [ending]


def not_landed(
    job: Job, work: ProposedWork, verdict: Verdict, ending: e.IterationEnded
) -> list[e.Event]:
    """Return the events that end a held, undecided or rejected iteration, and save its feedback."""
    if verdict.decision == "hold":
        parked = e.TaskParked(ending.task, "approval", verdict.reason)
        return [replace(ending, result="held"), parked]
    if verdict.decision == "undecided":
        stopped = RunBudget(job, work.iteration, work.task).why_stop()
        reason = stopped or verdict.reason
        ending = replace(ending, result="interrupted", reason=reason, fingerprint=None)
        return [ending] if stopped else [ending, e.TaskParked(ending.task, "blocked", reason)]
    folder = job.run.loop.iteration_folder(work.iteration)
    folder.mkdir(parents=True, exist_ok=True)
    feedback = "\n\n".join([*work.warnings, verdict.feedback])
    (folder / FEEDBACK).write_text(feedback, "utf-8", "replace")
    return [replace(ending, refuted=verdict.refuted, asked_for_test=verdict.asked_for_test)]


def recover(run: Run) -> None:
    """End the iterations that a crash or a stop cut off, keeping whatever they had achieved."""
    for iteration, landing in list(run.state.landings_begun.items()):
        if landing.ending.commit and run.branch.holds(landing.ending.commit):
            landed, *done = _landed(replace(landing, ending=replace(landing.ending, late=True)))
            # If the crash fell between the two lines, only the task's is missing.
            run.record(*[landed] * (iteration in run.state.underway), *done)
    for start in list(run.state.underway.values()):
        run.record(replace(_interrupted(run, start, "it was cut off"), late=True))


def recover_pruned(run: Run, task: Task, failure: GitFailed) -> None:
    """End an iteration whose new objects `git gc` deleted before a ref held them."""
    run.prunes[task.key] += 1
    if run.prunes[task.key] > MAX_PRUNES:
        raise CannotWork(
            "Objects keep vanishing from the repository. Don't run `git gc --prune=now` or "
            f"`git prune` during a run, and check the repository with `git fsck`. {failure}"
        )
    for start in list(run.state.underway.values()):
        if start.task.key == task.key:
            # A new snapshot of the workspace writes the same objects again.
            run.executor.salvage(run.loop.iteration_folder(start.iteration))
            run.record(_interrupted(run, start, "git pruned its objects"))


def _interrupted(run: Run, start: e.IterationStarted, cause: str) -> e.IterationEnded:
    ending = e.IterationEnded(start.iteration, start.task, "interrupted", cause)
    draft = run.state.records[start.task.key].draft
    if draft and draft.unjudged:
        reason = f"{cause}; its candidate is kept for a verdict"
        return replace(ending, reason=reason, base=draft.base, commit=draft.commit)
    tree = run.executor.salvage(run.loop.iteration_folder(start.iteration))
    if not tree or tree == run.commits.tree(start.tip):
        return ending
    if (record := run.state.records[start.task.key]).writing_tests:  # so the tree is no draft
        if (tests := record.acceptance) and tests.stage == "unfinished":
            run.record(saved(run, tests, start.tip, tree))
        return ending
    kept = run.commits.commit(tree, [start.tip], f"Unfinished: {start.task.id}\n")
    run.commits.keep(run.loop.name, f"candidates/{start.iteration}", kept)
    reason = f"{cause}; the next attempt starts from what it left"
    return replace(ending, reason=reason, base=start.tip, draft=kept)
