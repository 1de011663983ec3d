"""The loop: choose, attempt, judge, land, and stop or go on."""

import hashlib
from collections.abc import Sequence
from dataclasses import replace

from ralph.core import events as e
from ralph.core.gate_list import gates_of
from ralph.core.scheduling import next_step, reason_to_park
from ralph.core.tasks import Task
from ralph.core.text import head, one_line, plain
from ralph.core.units import count
from ralph.engine.agent_calls import pick_task, raise_if_fatal
from ralph.engine.attempt import ProposedWork, propose, save_candidate
from ralph.engine.candidate import judge_and_land, without_work
from ralph.engine.gates import Gates
from ralph.engine.import_agent_edits import is_note
from ralph.engine.jobs import Jobs
from ralph.engine.landing import recover_pruned, wait_for_branch
from ralph.engine.mark_done import mark_done_tasks
from ralph.engine.run import Run
from ralph.engine.task_checks import done_already, run_barrier_or_verifier, with_checks_tried_again
from ralph.system.git import GitFailed


def work_through_plan(run: Run, gates: Gates) -> e.RunEnded:
    with Jobs(run, gates) as jobs:
        while True:
            busy = jobs.busy()
            run.before_step()
            step = look_ahead(run, gates, busy)
            if isinstance(step, e.RunEnded) and not busy:
                complete = step.outcome == "complete"
                return with_checks_tried_again(run, gates, step) if complete else step
            if isinstance(step, e.RunEnded) or not step:
                jobs.wait()
            elif run.branch.checked_out_at():
                wait_for_branch(run)  # and look again, since the plan may change meanwhile
            else:
                jobs.start(iterate, pick_task(run, step))


def look_ahead(run: Run, gates: Gates, busy: Sequence[Task] = ()) -> list[Task] | e.RunEnded:
    run.refresh()
    mark_done_tasks(run)
    plan, green = run.inputs.plan, gates.all_green()
    counted = [task for task in plan.tasks if task.status != "skipped"]
    run.show(e.Progress(sum(task.status == "done" for task in counted), len(counted)))
    with run.journal.lock:
        return next_step(plan, run.settings, run.state, green, run.now(), busy)


def iterate(run: Run, gates: Gates, task: Task) -> None:
    """Do one iteration. If `git gc` prunes its objects meanwhile, make them again and go on."""
    try:
        _iterate(run, gates, task)
    except GitFailed as failure:
        if not failure.lacks_object:
            raise
        recover_pruned(run, task, failure)


def _iterate(run: Run, gates: Gates, task: Task) -> None:
    run.taken[task.key] = task
    if task.kind != "work":
        run.record(run_barrier_or_verifier(run, gates, task))
        return
    if proof := done_already(run, gates, task):
        run.record(e.TaskDone(e.TaskRef.to(task), proof))
        return
    proposal = propose(run, gates, task)
    settle(run, gates, proposal)
    raise_if_fatal(proposal.failure)
    if task.key not in run.state.run.done and task.key not in run.state.parked:
        if consequence := _consequence(run, gates, proposal):
            run.record(consequence)


def _consequence(run: Run, gates: Gates, proposal: ProposedWork) -> e.Event | None:
    """What an iteration means for a task that it didn't finish."""
    task, settings, promise = proposal.task, run.settings, proposal.promise
    if promise.kind in ("blocked", "question"):
        return e.TaskParked(e.TaskRef.to(task), promise.kind, head(plain(promise.text), 2000))
    idle = run.state.run.streaks[task.key].idle
    if settings.until_dry and settings.goal and idle >= settings.limits.dry_rounds:
        if gates.all_green():
            return e.TaskDone(e.TaskRef.to(task), f"{count(idle, 'attempt')} found nothing to do")
    return reason_to_park(task, settings, run.state)


def settle(run: Run, gates: Gates, proposal: ProposedWork) -> None:
    """Record how the iteration ends, and what follows for its task."""
    failure, stopped = proposal.failure, proposal.cut and not proposal.timed_out
    if not proposal.changed and stopped:
        return run.record(proposal.ending("interrupted", proposal.cut or ""))
    if not proposal.changed and failure and failure.kind not in ("context", "budget"):
        return run.record(proposal.ending("failed", one_line(failure.message, 500)))
    if proposal.fresh and not _fingerprint(run, proposal, proposal.base):
        return run.record(*without_work(run, gates, proposal))

    candidate = save_candidate(run, proposal, proposal.tree, proposal.base)
    if stopped and run.must_stop():
        ending = proposal.ending("interrupted", proposal.cut or "")
        return run.record(replace(ending, draft=candidate))
    fingerprint = _fingerprint(run, proposal, run.state.run.first_tip)
    if proposal.fresh and (not fingerprint or fingerprint in run.state.run.seen):
        return run.record(_going_in_circles(proposal, candidate))
    if proposal.fresh:
        task = e.TaskRef.to(proposal.task)
        run.record(e.Proposed(proposal.iteration, task, candidate, proposal.base, proposal.claimed))
    return judge_and_land(run, gates, proposal, candidate, fingerprint)


def _fingerprint(run: Run, proposal: ProposedWork, since: str) -> str | None:
    """Names the work between a commit and the proposal, notes apart. None if there is none."""
    changes = run.commits.changes(since, proposal.tree)
    work = [change for change in changes if not is_note(change.path, proposal.task)]
    # Once a person has mended a gate or lifted a rule, the same work deserves a new verdict.
    s, task = run.settings, proposal.task
    gates = [(gate, run.inputs.gate_conditions(gate)) for gate in gates_of(s, task)]
    rules = s.protect, s.test_edits, s.known_failures, s.review, s.reviewer, s.reviewer_cmd
    named = repr((work, gates, rules, task.may_edit, task.description, task.criteria)).encode()
    return hashlib.sha256(named).hexdigest()[:16] if work else None


def _going_in_circles(proposal: ProposedWork, candidate: str) -> e.IterationEnded:
    if proposal.changed:
        reason = "going in circles: it left files that this run has seen before"
        return replace(proposal.ending("dry", reason), commit=candidate)
    reason = proposal.cut or "it left the rejected work as it was"
    return replace(proposal.ending("dry", reason), commit=candidate, draft=candidate)
