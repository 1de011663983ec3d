"""A candidate's way through the landing queue: merged, judged, and landed or sent back."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ralph.core import events as e
from ralph.core.gate_list import with_earlier
from ralph.core.results import Measurement, picture_name
from ralph.core.scheduling import RED_GATES
from ralph.core.settings import Gate
from ralph.core.text import one_line
from ralph.engine.agent_calls import consult, reviewer_of
from ralph.engine.attempt import Proposal, keep, onto
from ralph.engine.conflicts import conflicted, with_newer_work_named
from ralph.engine.gates import Gates
from ralph.engine.landing import land, not_landed
from ralph.engine.merge_queue import Base, Place
from ralph.engine.run import Run
from ralph.errors import Stopped
from ralph.judge.judge import judge, judge_claim
from ralph.judge.verdict import Case, Court, Verdict, proof_of_done
from ralph.system.files import write_inside

CONFIRM = "it passed, and waits for you to see it (--confirm)"


class _Again(Exception):
    """What the candidate was built on won't be the tip after all."""


def stand_trial(
    run: Run, gates: Gates, proposal: Proposal, candidate: str, fingerprint: str | None
) -> None:
    with run.queue.join(lambda: _tip(run)) as place:
        gates = gates.for_job(run, needless=place.stale)
        while True:
            try:
                # Recorded before the place is given up, so that a crash finds one landing at most.
                return run.record(*_try(run, gates, place, proposal, candidate, fingerprint))
            except (_Again, Stopped):
                if run.must_stop():
                    raise Stopped("Stopped before a verdict.") from None


def _try(
    run: Run,
    gates: Gates,
    place: Place,
    proposal: Proposal,
    candidate: str,
    fingerprint: str | None,
) -> list[e.Event]:
    task, guessing = proposal.task, not place.first()
    base = place.wait_for_base()
    tree, conflicts = onto(run, task, base.commit, proposal.base, proposal.tree)
    if tree is None or (tree == base.tree and base.commit != proposal.base):
        place.offer(None)
        tip = _turn(run, place)
        if tree is None:
            return conflicted(run, proposal, candidate, tip, conflicts)
        return without_work(run, gates, replace(proposal, base=tip, tree=tree))
    if base.commit != proposal.base:
        candidate = keep(run, proposal, tree, base.commit, "-merged")
    waits = run.settings.confirm and not proposal.approved
    place.offer(None if waits else Base(candidate, tree))

    after = gates.on_candidate(candidate, task, proposal.iteration)
    before = gates.on_tip(base.commit, task)

    def take_turn() -> str:
        tip = _turn(run, place)
        # A flaky gate may have given the candidate ahead other results at its second run.
        if guessing and gates.on_tip(tip, task).gates != before.gates:
            raise _Again
        return tip

    verdict = judge(*hearing(run, gates, proposal, before, after, before_spending=take_turn))
    after = verdict.measurement or after
    if verdict.decision == "land" and waits:
        verdict = replace(verdict, decision="hold", reason=CONFIRM)
    if verdict.decision == "land":
        gates.remember(
            candidate, gates.of(task), after, run.loop.iteration_folder(proposal.iteration)
        )
    else:
        place.offer(None)
        gates.forget(candidate)

    tip = take_turn()
    if verdict.decision == "reject" and tree != proposal.tree:
        verdict = with_newer_work_named(run, proposal, verdict)
    ending = replace(
        _ending(proposal, verdict),
        base=tip,
        commit=candidate,
        fingerprint=fingerprint,
        gates=tuple(gates.summary(gate, after.gates[gate.name]) for gate in gates.of(task)),
    )
    if verdict.decision == "land":
        if events := land(run, gates, place, proposal, ending, tree, after):
            return events
        _turn(run, place)
        raise _Again
    if verdict.decision == "reject":
        undone = verdict.repair_tree and keep(run, proposal, verdict.repair_tree, tip, "-repair")
        ending = replace(ending, draft=undone or candidate)
    return not_landed(run, proposal, verdict, ending)


def _ending(proposal: Proposal, verdict: Verdict) -> e.IterationEnded:
    return replace(
        proposal.ending("landed" if verdict.decision == "land" else "rejected", verdict.reason),
        evidence=verdict.evidence,
        test_edits=verdict.test_edits,
        flaky=verdict.flaky,
    )


def _turn(run: Run, place: Place) -> str:
    """Wait to be first, and give the tip. Only then is a verdict, good or bad, worth acting on."""
    if not place.wait_for_turn():
        raise _Again
    place.found_tip(tip := _tip(run))
    if place.stale():
        run.record(e.Notice("The branch has moved, so the candidate is judged again."))
        raise _Again
    return tip.commit


def _tip(run: Run) -> Base:
    return Base(tip := run.branch.tip(), run.commits.tree(tip))


def without_work(run: Run, gates: Gates, proposal: Proposal) -> list[e.Event]:
    task, record = proposal.task, run.state.records[proposal.task.key]
    tip = gates.on_tip(run.branch.tip(), task)
    passes = gates.own_pass(task, tip)
    # Under --review, steps that landed unclaimed were never held to all of the task's criteria.
    landed = record.landed and not run.settings.review
    proof = proof_of_done(
        task, record, claimed=proposal.claimed, landed=landed, check_passes=passes
    )
    unproven = proposal.claimed and passes and not proof and task != RED_GATES
    if unproven and reviewer_of(run.settings):
        verdict = judge_claim(*hearing(run, gates, proposal, tip, tip))
        if verdict.decision != "land":
            return not_landed(run, proposal, verdict, proposal.ending("rejected", verdict.reason))
        proof = "the reviewer found its criteria met"
    if proof:
        return [proposal.ending("confirmed", proof), e.TaskDone(e.TaskRef.to(task), proof)]

    trouble = proposal.cut or (proposal.failure and one_line(proposal.failure.message))
    reason = (
        "it claimed to be done, but changed nothing" if proposal.claimed else "it changed nothing"
    )
    if proposal.tree != run.commits.tree(proposal.base):
        reason += " but notes"
    reason = "; ".join([trouble or reason, *proposal.warnings])
    idle = not (trouble or proposal.promise.kind in ("blocked", "question") or proposal.warnings)
    return [replace(proposal.ending("dry", reason), idle=idle)]


def hearing(
    run: Run,
    gates: Gates,
    proposal: Proposal,
    tip: Measurement,
    candidate: Measurement,
    before_spending: Callable[[], object] = lambda: None,
) -> tuple[Case, Court]:
    task, iteration = proposal.task, proposal.iteration
    folder, reviewer = run.loop.iteration_folder(iteration), reviewer_of(run.settings)

    def ask_reviewer(prompt: str, commit: str, files: Mapping[str, bytes]) -> str | None:
        assert reviewer
        before_spending()
        return consult(run, reviewer, "review", iteration, task, prompt, commit, files)

    def measure(commit: str, chosen: tuple[Gate, ...], label: str) -> Measurement:
        # With several workspaces, the one that is free may not be the one that built the candidate.
        anew = commit == candidate.commit and (run.settings.jobs > 1 or run.settings.temporal)
        to_run = with_earlier(chosen, gates.of(task)) if anew else chosen
        measured = gates.measure(commit, to_run, folder, label, iteration, again=True)
        return replace(measured, gates={gate.name: measured.gates[gate.name] for gate in chosen})

    case = Case(
        task=task,
        settings=run.settings,
        gates=gates.of(task),
        check_was_red=run.state.records[task.key].check_was_red,
        tip=tip,
        candidate=candidate,
        known_failures=gates.known_failures,
        claimed=proposal.claimed,
        approved=proposal.approved,
        rounds=run.state.run.streaks[task.key].refuted,
        pictures=pictures(run, gates, iteration, tip, candidate if candidate is not tip else None),
    )
    return case, Court(
        commits=run.commits, measure=measure, ask_reviewer=ask_reviewer if reviewer else None
    )


def pictures(
    run: Run, gates: Gates, iteration: int, tip: Measurement, candidate: Measurement | None
) -> dict[str, bytes]:
    """By name, under before/ and after/. The tip's are copied to the iteration's folder too."""
    folder, found = run.loop.iteration_folder(iteration), {}
    for number, gate in enumerate(run.settings.gates, 1):
        if gate.holdout:
            continue
        after = candidate.gates[gate.name].artifacts if candidate else ()
        for when, (place, artifacts) in (
            ("before", gates.artifacts(tip.commit, gate)),
            ("after", (folder, after)),
        ):
            for artifact in artifacts:
                if artifact.endswith(".png") and (place / artifact).is_file():
                    found[picture_name(when, number, artifact)] = (place / artifact).read_bytes()
    for name, data in found.items():
        if name.startswith("before/"):
            folder.mkdir(parents=True, exist_ok=True)
            write_inside(folder, name, data)
    return found
