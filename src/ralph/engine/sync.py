"""Merges the branch that the loop started from into the loop's, or makes that the next task."""

from ralph.core import events as e
from ralph.core.syncing import SYNC
from ralph.core.text import count, one_line
from ralph.engine.commit_gates import CommitGates
from ralph.engine.run import Run
from ralph.engine.sync_checks import ThreeWay
from ralph.errors import Stopped
from ralph.repo.merging import Behind, find_behind, merge_of, with_conflict_markers


def warn_if_behind(run: Run) -> None:
    if run.settings.sync or run.state.sync:
        return
    if behind := find_behind(run.commits, run.branch, run.branch.tip()):
        fix = "Use `ralph sync`, or set sync = true to do that before each task."
        run.record(e.Notice(f"{behind.describe(run.branch.name)} {fix}", warning=True))


def sync_before_task(run: Run, busy: bool) -> None:
    """Sync if the settings ask for it, or if the merge that waits for an agent is out of date."""
    waiting = run.state.sync
    if not (waiting or run.settings.sync) or run.stop_requested() or run.branch.checked_out_at():
        return
    if waiting and (busy or (waiting.tip == run.branch.tip() and _is_wanted(run, waiting))):
        return
    sync_branch(run)


def _is_wanted(run: Run, waiting: e.SyncTaskAdded) -> bool:
    """Whether the target still has the commit, which a person may have taken back."""
    if not (run.commits.exists(waiting.start) and run.commits.exists(waiting.commit)):
        return False
    behind = find_behind(run.commits, run.branch, waiting.tip)
    return bool(behind and run.commits.is_ancestor(waiting.commit, behind.commit))


def sync_branch(run: Run) -> e.Synced | e.SyncTaskAdded | None:
    """Land the merge if it is clean and no worse. None if there is nothing to merge."""
    while behind := find_behind(run.commits, run.branch, tip := run.branch.tip()):
        if event := _merge(run, tip, behind):
            run.record(event)
            return event
        if run.branch.checked_out_at():
            return None
    if run.state.sync:
        run.record(e.SyncDropped(run.state.sync.task))
    return None


def _merge(run: Run, tip: str, behind: Behind) -> e.Synced | e.SyncTaskAdded | None:
    """Returns None if the branch moved while the gates ran."""
    commits, parents = run.commits, [tip, behind.commit]
    message = f"Merge branch '{behind.target}' into {run.branch.name}"
    failures: list[str] = []
    if behind.conflicts:
        merged = commits.commit(with_conflict_markers(commits, tip, behind), parents, message)
    elif commits.is_ancestor(tip, behind.commit):
        merged = behind.commit
    else:
        merged = commits.commit(merge_of(commits, *parents).tree or "", parents, message, sign=True)
    commits.keep(run.loop.name, SYNC, merged)
    if not behind.conflicts:
        run.record(e.Notice(f"{behind.target} has {count(behind.commits, 'new commit')}."))
        sides = ThreeWay(run, CommitGates(run, SYNC), tip, behind.commit)
        failures = sides.failures(merged, edited=False)
    if run.must_stop():
        raise Stopped("Stopped. Nothing was merged.")
    if behind.conflicts or failures:
        task = e.TaskRef(SYNC, one_line(f"Merge {behind.target} into the loop's branch"))
        found = behind.conflicts, tuple(failures)
        return e.SyncTaskAdded(task, behind.target, behind.commit, tip, merged, *found)
    landed = run.branch.land(tip, merged)
    return e.Synced(behind.target, behind.commits, tip, merged) if landed else None
