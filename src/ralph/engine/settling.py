"""An iteration's second half: telling new work from none, and sending it to its trial."""

import hashlib
from dataclasses import replace

from ralph.core import events as e
from ralph.core.gates import gates_of
from ralph.core.notes import is_note
from ralph.core.text import one_line
from ralph.engine.attempts import Proposal, keep
from ralph.engine.gates import Gates
from ralph.engine.no_work import without_work
from ralph.engine.run import Run
from ralph.engine.trial import stand_trial


def settle(run: Run, gates: Gates, proposal: Proposal) -> None:
    """Record how the iteration ends, and what follows for its task."""
    failure, stopped = proposal.failure, proposal.cut and not proposal.timed_out
    if not proposal.changed and stopped:
        return run.record(proposal.ending("interrupted", proposal.cut or ""))
    if not proposal.changed and failure and failure.kind not in ("context", "budget"):
        return run.record(proposal.ending("failed", one_line(failure.message, 500)))
    if proposal.fresh and not _fingerprint(run, proposal, proposal.base):
        return run.record(*without_work(run, gates, proposal))

    candidate = keep(run, proposal, proposal.tree, proposal.base)
    if stopped and run.must_stop():
        ending = proposal.ending("interrupted", proposal.cut or "")
        return run.record(replace(ending, draft=candidate))
    fingerprint = _fingerprint(run, proposal, run.state.run.first_tip)
    if proposal.fresh and (not fingerprint or fingerprint in run.state.run.seen):
        return run.record(_going_in_circles(proposal, candidate))
    if proposal.fresh:
        task = e.TaskRef.to(proposal.task)
        run.record(e.Proposed(proposal.iteration, task, candidate, proposal.base, proposal.claimed))
    return stand_trial(run, gates, proposal, candidate, fingerprint)


def _fingerprint(run: Run, proposal: Proposal, since: str) -> str | None:
    """Names the work between a commit and the proposal, notes apart. None if there is none."""
    changes = run.commits.changes(since, proposal.tree)
    work = [change for change in changes if not is_note(change.path, proposal.task)]
    # Once a person has mended a gate or lifted a rule, the same work deserves a new verdict.
    s, task = run.settings, proposal.task
    gates = [(gate, run.controls.gate_conditions(gate)) for gate in gates_of(s, task)]
    rules = s.protect, s.test_edits, s.known_failures, s.review, s.reviewer, s.reviewer_cmd
    named = repr((work, gates, rules, task.may_edit, task.description, task.criteria)).encode()
    return hashlib.sha256(named).hexdigest()[:16] if work else None


def _going_in_circles(proposal: Proposal, candidate: str) -> e.IterationEnded:
    if proposal.changed:
        reason = "going in circles: it left files that this run has seen before"
        return replace(proposal.ending("dry", reason), commit=candidate)
    reason = proposal.cut or "it left the rejected work as it was"
    return replace(proposal.ending("dry", reason), commit=candidate, draft=candidate)
