"""A candidate's way through the landing queue: merged, judged, and landed or sent back."""

from dataclasses import replace

from ralph.core import events as e
from ralph.engine.attempts import Proposal, keep, onto
from ralph.engine.gates import Gates
from ralph.engine.hearing import hearing, not_landed
from ralph.engine.landing import land
from ralph.engine.no_work import without_work
from ralph.engine.overtaken import conflicted, with_newer_work_named
from ralph.engine.queue import Base, Place
from ralph.engine.run import Run
from ralph.errors import Stopped
from ralph.judge.judge import judge
from ralph.judge.verdict import Verdict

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
