"""The ending of an iteration that brings the tip no work: a claim borne out, or a dry attempt."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.steps import RED_GATES
from ralph.core.text import one_line
from ralph.engine.attempts import Proposal
from ralph.engine.gates import Gates
from ralph.engine.hearing import hearing, not_landed
from ralph.engine.readers import reviewer_of
from ralph.engine.run import Run
from ralph.judge.judge import judge_claim
from ralph.judge.verdict import proof_of_done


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
