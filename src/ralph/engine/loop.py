"""The loop: choose a task, attempt it, judge the work, land it, and stop or go on."""

import hashlib
import re
from collections.abc import Sequence
from dataclasses import replace

from ralph import prompts
from ralph.core import events as e
from ralph.core.reply import QUESTION_BYTES
from ralph.core.routing import ladder
from ralph.core.scheduling import next_step, reason_to_park
from ralph.core.syncing import SyncTask
from ralph.core.tasks import Task
from ralph.core.text import count, head, one_line, plain, tail
from ralph.engine.acceptance.enforce import with_tests_settled
from ralph.engine.agent_calls import ask_read_only, raise_if_fatal
from ralph.engine.attempt import ProposedWork, propose_work
from ralph.engine.candidate import end_without_work, going_in_circles, judge_and_land
from ralph.engine.import_agent_edits import is_note
from ralph.engine.jobs import Job, JobPool
from ralph.engine.landed_work import as_revised
from ralph.engine.landing import recover_pruned, save_candidate, wait_for_branch
from ralph.engine.mark_done import mark_done_tasks
from ralph.engine.new_gates import adopt_new_gates, with_red_checks_named
from ralph.engine.run import Run
from ralph.engine.sync import sync_before_task
from ralph.engine.task_checks import done_already, reopen_broken_tasks, run_barrier_or_verifier
from ralph.plans.documents import read_user_text
from ralph.plans.identity import text_hash
from ralph.system.git import GitFailed


def work_through_plan(run: Run) -> e.RunEnded:
    with JobPool(run) as jobs:
        while True:
            busy = jobs.busy()
            step = choose_step(run, busy)
            if isinstance(step, e.RunEnded) and not busy:
                return step
            if isinstance(step, e.RunEnded) or not step:
                jobs.wait()
            elif run.branch.checked_out_at():
                wait_for_branch(run)  # then choose again, since the plan may change meanwhile
            else:
                jobs.start(iterate, _pick_task(Job.of(run), step))


def choose_step(run: Run, busy: Sequence[Task] = ()) -> list[Task] | e.RunEnded:
    """Reload the loop's files, and return the tasks that may start or else the run's ending."""
    for hook in run.step_hooks:
        hook()
    run.reload()
    mark_done_tasks(run)
    adopt_new_gates(run)
    sync_before_task(run, bool(busy))
    plan, green = run.inputs.plan, Job.of(run).gates.tip_is_green()
    counted = [task for task in plan.tasks if task.status != "skipped"]
    run.journal.show(e.Progress(sum(task.status == "done" for task in counted), len(counted)))
    with run.journal.lock:
        step = next_step(plan, run.settings, run.state, green, run.now(), busy)
    if busy or not (isinstance(step, e.RunEnded) and step.outcome == "complete"):
        return step
    return (
        choose_step(run) if reopen_broken_tasks(Job.of(run)) else with_red_checks_named(run, step)
    )


def iterate(job: Job, task: Task) -> None:
    """Do one iteration of a task."""
    run = job.run
    try:
        task = as_revised(task, run.state, run.commits)
        if task.kind != "work":
            run.record(run_barrier_or_verifier(job, task))
        elif done := done_already(job, task):
            run.record(done)
        else:
            work = with_tests_settled(job, propose_work(job, task))
            _judge_if_new(job, work)
            raise_if_fatal(work.failure)
            _park_or_finish(job, work)
    except GitFailed as failure:
        if not failure.lacks_object:
            raise
        recover_pruned(run, task, failure)


def _judge_if_new(job: Job, work: ProposedWork) -> None:
    """Send new work to the judge, and end any other iteration as interrupted, failed or dry."""
    run, failure, stopped = job.run, work.failure, work.cut_short and not work.timed_out
    if not work.changed and stopped:
        return run.record(work.ending("interrupted", work.cut_short or ""))
    if not work.changed and failure and failure.kind not in ("context", "budget"):
        return run.record(work.ending("failed", one_line(failure.message, 500)))
    if not _fingerprint(job, work, work.base):
        return run.record(*end_without_work(job, work))

    candidate = save_candidate(run, work, work.tree, work.base)
    if stopped and run.must_stop():
        ending = work.ending("interrupted", work.cut_short or "")
        return run.record(replace(ending, draft=candidate))
    fingerprint = _fingerprint(job, work, run.state.run.first_tip)
    if work.fresh and (not fingerprint or fingerprint in run.state.run.seen):
        if not (fingerprint and _deserves_second_look(run, work, fingerprint)):
            return run.record(going_in_circles(work, candidate))
        run.judged_again.add(fingerprint)
        work = replace(work, second_look=True)
    if work.fresh:
        task = e.TaskRef.to(work.task)
        text = text_hash(work.task)
        run.record(e.Proposed(work.iteration, task, candidate, work.base, work.claimed, text))
    return judge_and_land(job, work, candidate, fingerprint)


def _fingerprint(job: Job, work: ProposedWork, since: str) -> str | None:
    """Hash the changes since a commit, notes apart, with the rules that judge them.

    Returns None if there is no change. With the rules in the hash, the same work gets a new
    verdict once a person has fixed a gate or lifted a rule.
    """
    s, task = job.settings, work.task
    changes = [c for c in job.run.commits.changes(since, work.tree) if not is_note(c.path, task)]
    gates = [(gate, job.inputs.gate_conditions(gate)) for gate in job.gates.of(task)]
    rules = s.protect, s.test_edits, s.known_failures, s.review, s.reviewer, s.reviewer_cmd
    everything = repr((changes, gates, rules, task.may_edit, task.description, task.criteria))
    if dispute := job.run.state.records[task.key].dispute:  # it is owed a ruling
        everything += dispute.reason
    merges = isinstance(task, SyncTask) and work.claimed  # which may need no edit at all
    return hashlib.sha256(everything.encode()).hexdigest()[:16] if changes or merges else None


def _deserves_second_look(run: Run, work: ProposedWork, fingerprint: str) -> bool:
    """A repair that changes nothing may have found nothing wrong, so the gates try once more."""
    tries = run.state.records[work.task.key].tries
    if work.changed or not tries or fingerprint in run.judged_again:
        return False
    by_reviewer = tries[-1].refuted or tries[-1].reason.startswith("the reviewer")
    return not (by_reviewer or all(gate.green for gate in tries[-1].gates))


def _park_or_finish(job: Job, work: ProposedWork) -> None:
    """Park a task that asked for it or used up its tries, or end a goal under --until-dry."""
    run, task, settings, promise = job.run, work.task, job.settings, work.promise
    if task.key in run.state.run.done or task.key in run.state.parked:
        return
    ref, idle = e.TaskRef.to(task), run.state.run.streaks[task.key].idle
    ran_dry = settings.until_dry and settings.goal and idle >= settings.limits.dry_rounds
    if promise.kind in ("blocked", "question"):
        run.record(e.TaskParked(ref, promise.kind, head(plain(promise.text), QUESTION_BYTES)))
    elif ran_dry and job.gates.tip_is_green():
        run.record(e.TaskDone(ref, f"{count(idle, 'attempt')} found nothing to do"))
    elif parked := reason_to_park(task, settings, run.state):
        run.record(parked)


def _pick_task(job: Job, ready: Sequence[Task]) -> Task:
    """The first ready task, or with `--order agent` the one that an agent chooses."""
    if job.settings.order != "agent" or len(ready) == 1:
        return ready[0]
    for task in ready:
        if task.kind != "work" or job.run.state.records[task.key].draft:
            return task
    listing = "\n".join(f"- {task.id}: {one_line(task.title, 120)}" for task in ready)
    prompt = prompts.text("pick").format(
        tasks=head(listing, 12_000),
        plan=job.inputs.plan_name,
        notes=tail(read_user_text(job.inputs.memory_file), 2500) or "None yet.",
    )
    agent, files = ladder(job.settings)[0], job.inputs.copies()
    answer = ask_read_only(job, agent, ready[0].id, prompt, files, purpose="pick")
    named = re.findall(r"(?i)<next>([^<]*)</next>", answer or "")
    id = named[-1].strip(" \t\n`*").casefold() if named else None
    if chosen := next((task for task in ready if task.id.casefold() == id), None):
        return chosen
    job.run.record(e.Notice(f"The agent named no ready task, so {ready[0].id} goes next.", True))
    return ready[0]
