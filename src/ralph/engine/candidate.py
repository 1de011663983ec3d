"""A candidate's way through the merge queue: merged, judged, and then landed or sent back."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ralph.core import events as e
from ralph.core.results import GateResults, picture_name
from ralph.core.scheduling import RED_GATES
from ralph.core.tasks import Task
from ralph.core.text import one_line
from ralph.engine.acceptance.enforce import judge_with_tests
from ralph.engine.acceptance.overlay import tests_in_force
from ralph.engine.agent_calls import RunBudget, ask_read_only, reviewer_of
from ralph.engine.attempt import ProposedWork, rebased_tree
from ralph.engine.blame import Blame, SurroundingsBroke
from ralph.engine.conflicts import reject_for_conflict, with_newer_work_named
from ralph.engine.gates import GateLog, OutOfTime
from ralph.engine.jobs import Job
from ralph.engine.landing import as_planned_now, asks_the_same, land, not_landed, save_candidate
from ralph.engine.merge_queue import Base, QueueEntry
from ralph.engine.proof_runs import run_tests
from ralph.engine.run import Run
from ralph.engine.side_by_side import unedited_run_ahead
from ralph.engine.sync_checks import reject_bad_merge
from ralph.engine.task_checks import recheck_tip
from ralph.errors import Stopped
from ralph.judge.judge import judge_claim, judge_landed_work
from ralph.judge.review_answer import parse_review
from ralph.judge.verdict import JudgeInput, JudgeTools, Verdict, proof_of_done
from ralph.system.files import write_inside

CONFIRM = "it passed, and waits for you to see it (--confirm)"


_LATER = "it can't be judged now; the next run judges its candidate"


class _BaseChanged(Exception):
    """The commit that the candidate was merged onto won't be the tip after all."""


def judge_and_land(job: Job, work: ProposedWork, candidate: str, fingerprint: str | None) -> None:
    run = job.run
    with run.merge_queue.join(lambda: _tip(run, work.task)) as entry:
        job = replace(job, gates=replace(job.gates, cancelled=entry.stale))
        while True:
            try:
                # Recorded before leaving the queue, so that a crash finds one landing at most.
                return run.record(*_judge_once(job, entry, work, candidate, fingerprint))
            except OutOfTime:
                return run.record(replace(work.ending("interrupted", _LATER), commit=candidate))
            except SurroundingsBroke as cause:
                run.record(*_end_with_broken_tip(job, work, candidate, cause))
                raise
            except (_BaseChanged, Stopped):
                if run.must_stop():
                    raise Stopped("Stopped before a verdict.") from None


def _end_with_broken_tip(
    job: Job, work: ProposedWork, candidate: str, cause: SurroundingsBroke
) -> list[e.Event]:
    """Keep the candidate for a verdict, unless this is the second time that it broke the tip."""
    draft = job.run.state.records[work.task.key].draft
    if not (draft and draft.tip_broke):
        return [replace(work.ending("interrupted", _LATER), commit=candidate, tip_broke=True)]
    reason = "twice, running the gates on it broke something outside the repository"
    ending = replace(work.ending("rejected", reason), commit=candidate, draft=candidate)
    return not_landed(job, work, Verdict("reject", reason, f"{reason}. {cause}"), ending)


def _judge_once(
    job: Job, entry: QueueEntry, work: ProposedWork, candidate: str, fingerprint: str | None
) -> list[e.Event]:
    run, gates, task, speculative = job.run, job.gates, work.task, not entry.first()
    base = entry.wait_for_base()
    merged = rebased_tree(run, task, base.commit, work.base, work.tree)
    tree = merged.tree
    if tree is None or (tree == base.tree and base.commit != work.base):
        entry.offer(None)
        tip = _wait_for_turn(run, entry, task)
        if tree is None:
            return reject_for_conflict(job, work, candidate, tip, merged.conflicts)
        return end_without_work(job, replace(work, base=tip, tree=tree))
    if base.commit != work.base:
        candidate = save_candidate(run, work, tree, base.commit, "-merged")
    needs_approval = job.settings.confirm and not work.approved
    entry.offer(None if needs_approval else Base(candidate, tree))

    def take_turn() -> str:
        tip = _wait_for_turn(run, entry, task)
        # A flaky gate may have given the candidate ahead other results at its second run.
        if speculative and gates.on_tip(tip, task).gates != before.gates:
            raise _BaseChanged
        return tip

    with unedited_run_ahead(
        job, task, base.commit, candidate, lambda job, tip: _judge_inputs(job, work, tip, tip)
    ):
        before, after, flaked = _run_gates(job, entry, work, base.commit, candidate)
        verdict = reject_bad_merge(run, work, candidate) or judge_with_tests(
            job, work, *_judge_inputs(job, work, before, after, before_review=take_turn)
        )
    if verdict.decision == "land" and needs_approval:
        verdict = replace(verdict, decision="hold", reason=CONFIRM)
    if verdict.decision != "land":
        entry.offer(None)
    tip = take_turn()
    if verdict.decision == "reject" and work.second_look:
        return [going_in_circles(work, candidate)]
    if verdict.decision == "reject" and tree != work.tree:
        verdict = with_newer_work_named(run, work, verdict)
    ending = replace(
        work.ending("landed" if verdict.decision == "land" else "rejected", verdict.reason),
        base=tip,
        commit=candidate,
        fingerprint=None if verdict.asked_for_test else fingerprint,  # it may come again unchanged
        backing=verdict.backing,
        gates=tuple(gates.summary(gate, after.gates[gate.name]) for gate in gates.of(task)),
        evidence=verdict.evidence,
        test_edits=verdict.test_edits,
        flaky=flaked,
    )
    if verdict.decision == "land":
        if events := land(job, entry, work, ending, tree, after):
            return events
        _wait_for_turn(run, entry, task)
        raise _BaseChanged
    if verdict.decision == "reject":
        repair = verdict.repair_tree
        draft = save_candidate(run, work, repair, tip, "-repair") if repair else candidate
        ending = replace(ending, draft=draft)
    return not_landed(job, work, verdict, ending)


def _run_gates(
    job: Job, entry: QueueEntry, work: ProposedWork, base: str, candidate: str
) -> tuple[GateResults, GateResults, tuple[str, ...]]:
    """Return the believed results of the base and the candidate, and the gates that flaked."""
    gates, task, log = job.gates, work.task, _log(job, work, "gate", again=False)
    gates.run_afresh(candidate, gates.of(task), log)
    gates.on_tip(base, task)
    try:
        before, after, flaked = Blame(gates, base, candidate, log).believed(gates.of(task))
    except SurroundingsBroke:
        _wait_for_turn(job.run, entry, task)  # until then its base may not be the tip
        raise
    if not work.claimed:
        recheck_tip(job, task, before, after)
    return before, after, flaked


def _wait_for_turn(run: Run, entry: QueueEntry, task: Task) -> str:
    """Wait to be first in the queue, and return the tip. Only then does a verdict count."""
    if not entry.wait_for_turn():
        raise _BaseChanged
    entry.found_tip(tip := _tip(run, task))
    if entry.stale():
        run.record(e.Notice("The branch has moved, so the candidate is judged again."))
        raise _BaseChanged
    return tip.commit


def _tip(run: Run, task: Task) -> Base:
    return Base(tip := run.base_for(task), run.commits.tree(tip))


def going_in_circles(work: ProposedWork, candidate: str) -> e.IterationEnded:
    if work.changed:
        reason = "going in circles: it left files that this run has seen before"
        return replace(work.ending("dry", reason), commit=candidate)
    reason = work.cut_short or "it left the rejected work as it was"
    return replace(work.ending("dry", reason), commit=candidate, draft=candidate)


def end_without_work(job: Job, work: ProposedWork) -> list[e.Event]:
    """End an iteration that changes nothing on the tip: its claim is confirmed, or it is dry."""
    run, task, record = job.run, work.task, job.run.state.records[work.task.key]
    tip = job.gates.on_tip(run.branch.tip(), task)
    passes = job.gates.green(job.gates.own(task), tip)
    landed, verdict = record.landed, None
    proof = proof_of_done(task, record, claimed=work.claimed, landed=landed, check_passes=passes)
    if proof:
        verdict = judge_landed_work(*_judge_inputs(job, work, tip, tip))
    elif work.claimed and passes and task != RED_GATES and reviewer_of(job.settings):
        verdict = judge_claim(*_judge_inputs(job, work, tip, tip))
    if verdict and verdict.decision != "land":
        ending = replace(work.ending("rejected", verdict.reason), backing=verdict.backing)
        events = not_landed(job, work, verdict, ending)
        if verdict.decision == "hold":  # a person approves a candidate, so the tip stands as one
            at = tip.commit
            return [e.Proposed(work.iteration, ending.task, at, at, work.claimed), *events]
        return events
    if verdict and (now := as_planned_now(job, task)) and asks_the_same(work, now):
        if not proof or (job.settings.review and not record.check_was_red):
            proof = "the reviewer found its criteria met"
        ending = replace(work.ending("confirmed", proof), backing=verdict.backing)
        return [ending, e.TaskDone(ending.task, proof, verdict.backing)]

    trouble = work.cut_short or (work.failure and one_line(work.failure.message))
    reason = "it claimed to be done, but changed nothing" if work.claimed else "it changed nothing"
    if work.tree != run.commits.tree(work.base):
        reason += " but notes"
    reason = "; ".join([trouble or reason, *work.warnings])
    idle = not (trouble or work.promise.kind in ("blocked", "question") or work.warnings)
    return [replace(work.ending("dry", reason), idle=idle)]


def _judge_inputs(
    job: Job,
    work: ProposedWork,
    tip: GateResults,
    candidate: GateResults,
    before_review: Callable[[], object] = lambda: None,
) -> tuple[JudgeInput, JudgeTools]:
    gates, task, state, reviewer = job.gates, work.task, job.run.state, reviewer_of(job.settings)

    def ask_reviewer(prompt: str, commit: str, files: Mapping[str, bytes]) -> str | None:
        assert reviewer
        before_review()
        message = ask_read_only(job, reviewer, task, prompt, files, commit, work.iteration)
        if (answer := parse_review(message or "")) and answer.remarks:
            job.run.record(e.Remarked(work.iteration, e.TaskRef.to(task), answer.remarks))
        return message

    record, tests = state.records[task.key], tests_in_force(job, task)
    given = JudgeInput(
        task=task,
        settings=job.settings,
        gates=gates.of(task),
        check_was_red=record.check_was_red,
        tip=tip,
        candidate=candidate,
        known_failures=gates.known_failures,
        flaky={gate.name: gates.flaky(gate) for gate in gates.of(task)},
        claimed=work.claimed,
        approved=work.approved,
        earlier_refutations=state.run.streaks[task.key].refuted,
        landings=tuple(
            (one.base, one.commit) for one in record.landings if one.base and one.commit
        ),
        backing=record.backing,
        asked_for_test=record.asked_for_test,
        untested_criteria=tests.untested if tests else (),
        screenshots=_screenshots(job, work, tip, None if candidate is tip else candidate),
    )
    return given, JudgeTools(
        commits=job.run.commits,
        results=lambda commit, some, label: gates.results(commit, some, _log(job, work, label)),
        rerun=lambda commit, some, label: gates.rerun(commit, some, _log(job, work, label)),
        ask_reviewer=ask_reviewer if reviewer else None,
        run_tests=lambda commit, gate, only, timeout, label: run_tests(
            job, candidate, commit, gate, only, timeout, _log(job, work, label)
        ),
        is_stopped=lambda: bool(RunBudget(job, work.iteration, task).why_stop()),
    )


def _log(job: Job, work: ProposedWork, label: str, again: bool = True) -> GateLog:
    folder = job.run.loop.iteration_folder(work.iteration)
    return GateLog(folder, label, work.task, work.iteration, again)


def _screenshots(
    job: Job, work: ProposedWork, tip: GateResults, candidate: GateResults | None
) -> dict[str, bytes]:
    """Collect the gates' pictures under before/ and after/, and copy the tip's for the report."""
    folder, found = job.run.loop.iteration_folder(work.iteration), {}
    for number, gate in enumerate(job.settings.gates, 1):
        after = candidate.gates[gate.name].artifacts if candidate else ()
        sides = {"before": job.gates.artifacts(tip.commit, gate), "after": (folder, after)}
        for when, (place, artifacts) in () if gate.holdout else sides.items():
            for artifact in artifacts:
                if artifact.endswith(".png") and (place / artifact).is_file():
                    found[picture_name(when, number, artifact)] = (place / artifact).read_bytes()
    for name, data in found.items():
        if name.startswith("before/"):
            folder.mkdir(parents=True, exist_ok=True)
            write_inside(folder, name, data)
    return found
