"""A candidate's way through the landing queue: merged, judged, and landed or sent back."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ralph.core import events as e
from ralph.core.gate_list import with_earlier_gates
from ralph.core.results import GateResults, picture_name
from ralph.core.scheduling import RED_GATES
from ralph.core.settings import Gate
from ralph.core.text import one_line
from ralph.engine.agent_calls import ask_read_only, reviewer_of
from ralph.engine.attempt import ProposedWork, rebased_tree, save_candidate
from ralph.engine.conflicts import reject_for_conflict, with_newer_work_named
from ralph.engine.gates import Gates
from ralph.engine.landing import land, not_landed
from ralph.engine.merge_queue import Base, QueueEntry
from ralph.engine.run import Run
from ralph.errors import Stopped
from ralph.judge.judge import judge, judge_claim
from ralph.judge.verdict import JudgeInput, JudgeTools, Verdict, proof_of_done
from ralph.system.files import write_inside

CONFIRM = "it passed, and waits for you to see it (--confirm)"


class _BaseChanged(Exception):
    """What the candidate was built on won't be the tip after all."""


def judge_and_land(
    run: Run, gates: Gates, proposal: ProposedWork, candidate: str, fingerprint: str | None
) -> None:
    with run.queue.join(lambda: _tip(run)) as entry:
        gates = gates.for_job(run, needless=entry.stale)
        while True:
            try:
                # Recorded before the place is given up, so that a crash finds one landing at most.
                return run.record(*_judge_once(run, gates, entry, proposal, candidate, fingerprint))
            except (_BaseChanged, Stopped):
                if run.must_stop():
                    raise Stopped("Stopped before a verdict.") from None


def _judge_once(
    run: Run,
    gates: Gates,
    entry: QueueEntry,
    proposal: ProposedWork,
    candidate: str,
    fingerprint: str | None,
) -> list[e.Event]:
    task, speculative = proposal.task, not entry.first()
    base = entry.wait_for_base()
    tree, conflicts = rebased_tree(run, task, base.commit, proposal.base, proposal.tree)
    if tree is None or (tree == base.tree and base.commit != proposal.base):
        entry.offer(None)
        tip = _wait_for_turn(run, entry)
        if tree is None:
            return reject_for_conflict(run, proposal, candidate, tip, conflicts)
        return without_work(run, gates, replace(proposal, base=tip, tree=tree))
    if base.commit != proposal.base:
        candidate = save_candidate(run, proposal, tree, base.commit, "-merged")
    waits = run.settings.confirm and not proposal.approved
    entry.offer(None if waits else Base(candidate, tree))

    after = gates.on_candidate(candidate, task, proposal.iteration)
    before = gates.on_tip(base.commit, task)

    def take_turn() -> str:
        tip = _wait_for_turn(run, entry)
        # A flaky gate may have given the candidate ahead other results at its second run.
        if speculative and gates.on_tip(tip, task).gates != before.gates:
            raise _BaseChanged
        return tip

    verdict = judge(*judge_inputs(run, gates, proposal, before, after, before_spending=take_turn))
    after = verdict.results or after
    if verdict.decision == "land" and waits:
        verdict = replace(verdict, decision="hold", reason=CONFIRM)
    if verdict.decision == "land":
        gates.remember(
            candidate, gates.of(task), after, run.loop.iteration_folder(proposal.iteration)
        )
    else:
        entry.offer(None)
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
        if events := land(run, gates, entry, proposal, ending, tree, after):
            return events
        _wait_for_turn(run, entry)
        raise _BaseChanged
    if verdict.decision == "reject":
        undone = verdict.repair_tree and save_candidate(
            run, proposal, verdict.repair_tree, tip, "-repair"
        )
        ending = replace(ending, draft=undone or candidate)
    return not_landed(run, proposal, verdict, ending)


def _ending(proposal: ProposedWork, verdict: Verdict) -> e.IterationEnded:
    return replace(
        proposal.ending("landed" if verdict.decision == "land" else "rejected", verdict.reason),
        evidence=verdict.evidence,
        test_edits=verdict.test_edits,
        flaky=verdict.flaky,
    )


def _wait_for_turn(run: Run, entry: QueueEntry) -> str:
    """Wait to be first, and give the tip. Only then is a verdict, good or bad, worth acting on."""
    if not entry.wait_for_turn():
        raise _BaseChanged
    entry.found_tip(tip := _tip(run))
    if entry.stale():
        run.record(e.Notice("The branch has moved, so the candidate is judged again."))
        raise _BaseChanged
    return tip.commit


def _tip(run: Run) -> Base:
    return Base(tip := run.branch.tip(), run.commits.tree(tip))


def without_work(run: Run, gates: Gates, proposal: ProposedWork) -> list[e.Event]:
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
        verdict = judge_claim(*judge_inputs(run, gates, proposal, tip, tip))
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


def judge_inputs(
    run: Run,
    gates: Gates,
    proposal: ProposedWork,
    tip: GateResults,
    candidate: GateResults,
    before_spending: Callable[[], object] = lambda: None,
) -> tuple[JudgeInput, JudgeTools]:
    task, iteration = proposal.task, proposal.iteration
    folder, reviewer = run.loop.iteration_folder(iteration), reviewer_of(run.settings)

    def ask_reviewer(prompt: str, commit: str, files: Mapping[str, bytes]) -> str | None:
        assert reviewer
        before_spending()
        return ask_read_only(run, reviewer, "review", iteration, task, prompt, commit, files)

    def measure(commit: str, chosen: tuple[Gate, ...], label: str) -> GateResults:
        # With several workspaces, the one that is free may not be the one that built the candidate.
        anew = commit == candidate.commit and (run.settings.jobs > 1 or run.settings.temporal)
        to_run = with_earlier_gates(chosen, gates.of(task)) if anew else chosen
        measured = gates.measure(commit, to_run, folder, label, iteration, again=True)
        return replace(measured, gates={gate.name: measured.gates[gate.name] for gate in chosen})

    given = JudgeInput(
        task=task,
        settings=run.settings,
        gates=gates.of(task),
        check_was_red=run.state.records[task.key].check_was_red,
        tip=tip,
        candidate=candidate,
        known_failures=gates.known_failures,
        claimed=proposal.claimed,
        approved=proposal.approved,
        earlier_refutations=run.state.run.streaks[task.key].refuted,
        pictures=pictures(run, gates, iteration, tip, candidate if candidate is not tip else None),
    )
    return given, JudgeTools(
        commits=run.commits, measure=measure, ask_reviewer=ask_reviewer if reviewer else None
    )


def pictures(
    run: Run, gates: Gates, iteration: int, tip: GateResults, candidate: GateResults | None
) -> dict[str, bytes]:
    """By name, under before/ and after/. The tip's are copied to the iteration's folder too."""
    folder, found = run.loop.iteration_folder(iteration), {}
    for number, gate in enumerate(run.settings.gates, 1):
        if gate.holdout:
            continue
        after = candidate.gates[gate.name].artifacts if candidate else ()
        for when, (entry, artifacts) in (
            ("before", gates.artifacts(tip.commit, gate)),
            ("after", (folder, after)),
        ):
            for artifact in artifacts:
                if artifact.endswith(".png") and (entry / artifact).is_file():
                    found[picture_name(when, number, artifact)] = (entry / artifact).read_bytes()
    for name, data in found.items():
        if name.startswith("before/"):
            folder.mkdir(parents=True, exist_ok=True)
            write_inside(folder, name, data)
    return found
