"""What a repair is given when other work reached the branch first."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.state import LandedCommit
from ralph.core.text import fenced, head, join_some, one_line
from ralph.engine.attempt import ProposedWork, rebased_tree, save_candidate
from ralph.engine.landing import not_landed
from ralph.engine.run import Run
from ralph.judge.verdict import Verdict

_DIFF_BYTES = 5000


def reject_for_conflict(
    run: Run, proposal: ProposedWork, candidate: str, tip: str, paths: tuple[str, ...]
) -> list[e.Event]:
    """The repair starts from the tip, with as much of the work as merges."""
    commits, newer = run.commits, _newer_work(run, proposal, paths)
    without = commits.restore(proposal.tree, paths, proposal.base)
    rest, _ = rebased_tree(run, proposal.task, tip, proposal.base, without)
    draft = None
    if rest and rest != commits.tree(tip):
        draft = save_candidate(run, proposal, rest, tip, "-repair")
    diff = commits.diff(proposal.base, proposal.tree, paths if rest else ())
    listed = join_some([one_line(path, 120) for path in paths])
    reason = f"it conflicts with {newer} in {listed}"
    feedback = (
        f"The change couldn't be merged: {reason}. Your workspace has that work"
        f"{', and the rest of the change' if draft else ''}. Make this part of the change again, "
        f"so that it keeps what they did:\n\n{fenced(head(diff, _DIFF_BYTES))}"
    )
    ending = replace(proposal.ending("rejected", reason), commit=candidate, conflicts=paths[:50])
    if draft:
        ending = replace(ending, base=tip, commit=draft, draft=draft)
    return not_landed(run, proposal, Verdict("reject", reason, feedback), ending)


def with_newer_work_named(run: Run, proposal: ProposedWork, verdict: Verdict) -> Verdict:
    newer = _newer_work(run, proposal)
    feedback = (
        f"The change was judged together with {newer}, which landed meanwhile and is now in your "
        f"workspace. The two may not fit; keep both working.\n\n{verdict.feedback}"
    )
    return replace(verdict, reason=f"{verdict.reason} (merged with {newer})", feedback=feedback)


def _newer_work(run: Run, proposal: ProposedWork, paths: tuple[str, ...] = ()) -> str:
    """With `paths`, only the work that changed one of them."""
    landings = list(run.state.run.landings)
    since = next((n for n, end in enumerate(landings) if end.base == proposal.base), len(landings))
    newer = [end for end in landings[since:] if not paths or _changed(run, end, paths)]
    ids = list(dict.fromkeys(one_line(end.task.id, 40) for end in newer))
    return f"the work on {join_some(ids)}" if ids else "newer work on the branch"


def _changed(run: Run, end: LandedCommit, paths: tuple[str, ...]) -> bool:
    changes = run.commits.changes(end.base, end.commit) if end.base and end.commit else ()
    return any(change.path in paths for change in changes)
