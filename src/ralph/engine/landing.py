"""Moving the branch, in an order that a crash anywhere can't spoil."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.results import GateResults
from ralph.core.tasks import Task
from ralph.engine.agent_calls import cut_short
from ralph.engine.attempt import ProposedWork, commit_message
from ralph.engine.gates import Gates
from ralph.engine.merge_queue import Base, QueueEntry
from ralph.engine.prompt import FEEDBACK
from ralph.engine.run import Run
from ralph.errors import CannotWork
from ralph.judge.verdict import Verdict, proof_of_done
from ralph.system.git import GitFailed

MAX_PRUNES = 5  # that one task recovers from in a run


def wait_for_branch(run: Run) -> bool:
    """Moving a branch under someone's files would make them look changed."""
    if not (entry := run.branch.checked_out_at()):
        return True
    reason = (
        f"Paused while {run.branch.name} is checked out in {entry}. Switch away from it to go on."
    )
    return run.wait(reason, lambda: not run.branch.checked_out_at())


def land(
    run: Run,
    gates: Gates,
    entry: QueueEntry,
    proposal: ProposedWork,
    ending: e.IterationEnded,
    tree: str,
    results: GateResults,
) -> list[e.Event]:
    """The events that end the iteration; none if the tip has moved since the verdict."""
    task, tip = proposal.task, ending.base or proposal.base
    if not wait_for_branch(run):
        reason = "the branch was checked out; the next run lands this work"
        return [replace(ending, result="interrupted", reason=reason, fingerprint=None)]
    proof = proof_of_done(
        task,
        run.state.records[task.key],
        claimed=proposal.claimed,
        landed=True,
        check_passes=gates.own_pass(task, results),
    )
    message = commit_message(task, proposal.iteration, ending.evidence, finishes=bool(proof))
    commit = run.commits.commit(tree, [tip], message, sign=True)
    landing = e.Landing(replace(ending, commit=commit), proof)
    run.record(landing)
    if not run.branch.land(tip, commit):
        return []
    entry.landed = Base(commit, tree)
    return _landed(landing)


def _landed(landing: e.Landing) -> list[e.Event]:
    done = [e.TaskDone(landing.ending.task, landing.proof)] if landing.proof else []
    return [landing.ending, *done]


def recover(run: Run) -> None:
    """End the iterations that were cut off, keeping whatever they had achieved."""
    for iteration, landing in list(run.state.landings_begun.items()):
        if landing.ending.commit and run.branch.holds(landing.ending.commit):
            landed, *done = _landed(replace(landing, ending=replace(landing.ending, late=True)))
            # A write that was cut between its lines has ended the iteration and no more.
            run.record(*[landed] * (iteration in run.state.underway), *done)
    for start in list(run.state.underway.values()):
        run.record(replace(_interrupted(run, start, "it was cut off"), late=True))


def recover_pruned(run: Run, task: Task, failure: GitFailed) -> None:
    """End an iteration whose new git objects were deleted before a ref held them."""
    run.pruned[task.key] += 1
    if run.pruned[task.key] > MAX_PRUNES:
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
    kept = run.commits.commit(tree, [start.tip], f"Unfinished: {start.task.id}\n")
    run.commits.keep(run.loop.name, f"candidates/{start.iteration}", kept)
    reason = f"{cause}; the next attempt starts from what it left"
    return replace(ending, reason=reason, base=start.tip, draft=kept)


def not_landed(
    run: Run, proposal: ProposedWork, verdict: Verdict, ending: e.IterationEnded
) -> list[e.Event]:
    if verdict.decision == "hold":
        return [
            replace(ending, result="held"),
            e.TaskParked(ending.task, "approval", verdict.reason),
        ]
    if verdict.decision == "undecided":
        cut = cut_short(run, proposal.task)
        ending = replace(
            ending, result="interrupted", reason=cut or verdict.reason, fingerprint=None
        )
        return [ending] if cut else [ending, e.TaskParked(ending.task, "blocked", verdict.reason)]
    folder = run.loop.iteration_folder(proposal.iteration)
    folder.mkdir(parents=True, exist_ok=True)
    feedback = "\n\n".join([*proposal.warnings, verdict.feedback])
    (folder / FEEDBACK).write_text(feedback, "utf-8", "replace")
    return [replace(ending, refuted=verdict.refuted)]
