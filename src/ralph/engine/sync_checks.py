"""Judges a merge against both of its sides. What either side did by itself is the new baseline."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

from ralph.core import events as e
from ralph.core.settings import Gate
from ralph.core.syncing import SYNC, SyncTask
from ralph.core.text import head, join_some, one_line
from ralph.engine.attempt import ProposedWork
from ralph.engine.commit_gates import CommitGates
from ralph.engine.run import Run
from ralph.judge.compare import Comparison, excusable_failures
from ralph.judge.compare_findings import finding_id, findings_beyond
from ralph.judge.feedback import MAX_FEEDBACK_BYTES, describe_regression, with_failures
from ralph.judge.verdict import Verdict
from ralph.repo.merging import base_of, has_conflict_markers


@dataclass
class ThreeWay:
    run: Run
    gates: CommitGates
    tip: str
    theirs: str

    @cached_property
    def _base(self) -> str | None:
        return base_of(self.run.commits, self.tip, self.theirs)

    def failures(self, merged: str, edited: bool) -> list[str]:
        return [one_line(describe_regression(found), 400) for found in self.worse(merged, edited)]

    def worse(self, merged: str, edited: bool) -> list[Comparison]:
        """Compare each gate that the merge makes worse, twice, with the side that was better."""
        gates = self.run.settings.gates
        self.gates.results(merged, gates)
        # Git's own merge loses no test, so a green gate needs no look at either side.
        gates = tuple(gate for gate in gates if edited or not self.gates.green(merged, gate))
        self.gates.results(self.tip, gates)
        self.gates.results(self.theirs, gates)
        for gate in gates if self.run.settings.known_failures else ():
            self._set_aside_their_failures(gate)
        self.gates.rerun(merged, [gate for gate in gates if self._harm(gate, merged)])
        return [found for gate in gates if (found := self._harm(gate, merged))]

    def _set_aside_their_failures(self, gate: Gate) -> None:
        """Under --known-failures, what newly fails on the target is no part of the job either."""
        if not self._base or self.gates.green(self.theirs, gate):
            return
        theirs = self.gates.compare(gate, self._base, self.theirs)
        known = self.run.state.known_failures.get(gate.name, ())
        came = {*theirs.broken, *map(finding_id, theirs.new_findings)}
        failing = Counter(id for id in excusable_failures(theirs.after) if id in came)
        if new := tuple((failing - Counter(known)).elements()):  # findings are counted
            self.run.record(e.FailuresSetAside({gate.name: (*known, *new)}))

    def _harm(self, gate: Gate, merged: str) -> Comparison | None:
        for side, other in ((self.tip, self.theirs), (self.theirs, self.tip)):
            found = self.gates.compare(gate, side, merged)
            if not found.holds and self._base:
                found = _beyond(found, self.gates.compare(gate, self._base, other))
            if self.run.settings.test_edits == "allow":
                found = replace(found, lost=(), emptied=())
            if not found.holds:
                return found
        return None


def _beyond(found: Comparison, other_side: Comparison) -> Comparison:
    """What got worse beyond what the other side did. A green gate may not turn red even so."""
    if found.fault.startswith("got worse") and other_side.fault.startswith("got worse"):
        found = replace(found, fault="")
    if found.fault:
        return found
    theirs = {*other_side.broken, *other_side.unloadable, *other_side.lost, *other_side.emptied}

    def own(ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(id for id in ids if id not in theirs)

    return replace(
        found,
        broken=own(found.broken),
        unloadable=own(found.unloadable),
        lost=own(found.lost),
        emptied=own(found.emptied),
        new_findings=findings_beyond(found.new_findings, other_side.new_findings),
    )


def reject_bad_merge(run: Run, work: ProposedWork, candidate: str) -> Verdict | None:
    """The rules for an agent's merge, in place of the comparison with the tip."""
    task, commits = work.task, run.commits
    if not isinstance(task, SyncTask):
        return None
    texts = {path: commits.read(candidate, path) or b"" for path in task.conflicts}
    if marked := [path for path, text in texts.items() if has_conflict_markers(text, task.target)]:
        reason = one_line(f"conflict markers are left in {join_some(marked, 10)}", 300)
        return Verdict("reject", reason, f"The merge isn't finished: {reason}.")
    if dropped := _dropped(run, task, candidate):
        reason = one_line(f"it drops what {task.target} changed in {join_some(dropped, 10)}", 300)
        advice = f"The merge has to keep both sides' work, but {reason}. That was put back."
        repair = commits.restore(commits.tree(candidate), dropped, task.start)
        return Verdict("reject", reason, advice, repair_tree=repair)
    sides = ThreeWay(run, CommitGates(run, SYNC), *task.parents)
    if not (worse := sides.worse(candidate, edited=True)):
        return None
    reasons = [one_line(describe_regression(found), 300) for found in worse]
    advice = "The merge is worse than one of its sides:\n- " + "\n- ".join(reasons)
    feedback = with_failures(advice, worse, run.state.known_failures)
    return Verdict("reject", reasons[0], head(feedback, MAX_FEEDBACK_BYTES))


def _dropped(run: Run, task: SyncTask, candidate: str) -> list[str]:
    """The files that merged cleanly, and that the candidate has as the tip had them."""
    tip = task.parents[0]
    kept = {change.path for change in run.commits.changes(tip, candidate)} | set(task.conflicts)
    return [one.path for one in run.commits.changes(tip, task.start) if one.path not in kept]
