"""Rejects a candidate that conflicts with newer work on the branch, and prepares its repair."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.task_record import LandedCommit
from ralph.core.text import fenced, head, join_some, one_line
from ralph.engine.attempt import ProposedWork, rebased_tree
from ralph.engine.jobs import Job
from ralph.engine.landing import not_landed, save_candidate
from ralph.engine.run import Run
from ralph.judge.verdict import Verdict

_DIFF_BYTES = 5000


def reject_for_conflict(
    job: Job, work: ProposedWork, candidate: str, tip: str, paths: tuple[str, ...]
) -> list[e.Event]:
    """Reject the candidate. Its repair starts from the tip plus the files that do merge."""
    run, commits, newer = job.run, job.run.commits, _newer_work(job.run, work, paths)
    without = commits.restore(work.tree, paths, work.base)
    rest = rebased_tree(run, work.task, tip, work.base, without).tree
    draft = None
    if rest and rest != commits.tree(tip):
        draft = save_candidate(run, work, rest, tip, "-repair")
    diff = commits.diff(work.base, work.tree, paths if rest else ())
    listed = join_some([one_line(path, 120) for path in paths])
    reason = f"it conflicts with {newer} in {listed}"
    feedback = (
        f"The change couldn't be merged: {reason}. Your workspace has that work"
        f"{', and the rest of the change' if draft else ''}. Make this part of the change again, "
        f"so that it keeps what they did:\n\n{fenced(head(diff, _DIFF_BYTES))}"
    )
    ending = replace(work.ending("rejected", reason), commit=candidate, conflicts=paths[:50])
    if draft:
        ending = replace(ending, base=tip, commit=draft, draft=draft)
    return not_landed(job, work, Verdict("reject", reason, feedback), ending)


def with_newer_work_named(run: Run, work: ProposedWork, verdict: Verdict) -> Verdict:
    newer = _newer_work(run, work)
    feedback = (
        f"The change was judged together with {newer}, which landed meanwhile and is now in your "
        f"workspace. The two may not fit; keep both working.\n\n{verdict.feedback}"
    )
    return replace(verdict, reason=f"{verdict.reason} (merged with {newer})", feedback=feedback)


def _newer_work(run: Run, work: ProposedWork, paths: tuple[str, ...] = ()) -> str:
    """Name the tasks that landed meanwhile; with `paths`, only those that changed one."""
    landings = list(run.state.run.landings)
    since = next((n for n, end in enumerate(landings) if end.base == work.base), len(landings))
    newer = [end for end in landings[since:] if not paths or _changed(run, end, paths)]
    ids = list(dict.fromkeys(one_line(end.task.id, 40) for end in newer))
    return f"the work on {join_some(ids)}" if ids else "newer work on the branch"


def _changed(run: Run, end: LandedCommit, paths: tuple[str, ...]) -> bool:
    changes = run.commits.changes(end.base, end.commit) if end.base and end.commit else ()
    return any(change.path in paths for change in changes)
