"""Has the reviewer check the plan's criteria for the whole, once every task is done."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.budget import hard_ceiling_reached
from ralph.core.scheduling import MAX_FAILURES, STOPPED
from ralph.core.tasks import Task
from ralph.core.text import head
from ralph.engine.agent_calls import ask_read_only, reviewer_of
from ralph.engine.jobs import Job
from ralph.engine.rounds import Work
from ralph.engine.run import Run
from ralph.errors import BadInput
from ralph.judge.judge import judge_claim
from ralph.judge.verdict import JudgeInput, JudgeTools, Verdict

_TITLE = "Meet the plan's closing criteria"


def with_closing_criteria(work: Work) -> Work:
    """What the reviewer finds unmet becomes a task, and the criteria are then checked again."""
    met: set[object] = set()  # a later round needn't pay for the same answer

    def worked(run: Run) -> e.RunEnded:
        rejections = 0
        while (ending := work(run)).outcome == "complete" and run.inputs.plan.criteria:
            if not reviewer_of(run.settings):
                unchecked = "The plan's closing criteria weren't checked, as there is no reviewer."
                return replace(ending, reason=f"{ending.reason} {unchecked}")
            checked = run.commits.tree(run.branch.tip()), run.inputs.plan.criteria
            if checked in met or (verdict := _review(Job.of(run))).decision == "land":
                met.add(checked)
                return replace(ending, reason=f"{ending.reason} The closing criteria are met.")
            rejections += 1
            if cut := _go_on(run, verdict, rejections):
                return cut
        return ending

    return worked


def _review(job: Job) -> Verdict:
    run, reviewer = job.run, reviewer_of(job.settings)
    assert reviewer
    run.record(e.Notice("Every task is done, so the reviewer checks the plan's closing criteria."))
    task = Task("criteria", _TITLE, job.inputs.plan.description, job.inputs.plan.criteria)
    tip, known = job.gates.on_tip(run.branch.tip()), job.gates.known_failures
    tools = JudgeTools(
        commits=run.commits,
        results=lambda commit, gates, label: tip,
        rerun=lambda commit, gates, label: tip,
        ask_reviewer=lambda prompt, _, files: ask_read_only(job, reviewer, task.id, prompt, files),
    )
    return judge_claim(
        JudgeInput(task, job.settings, job.gates.of(None), False, tip, tip, known), tools
    )


def _go_on(run: Run, verdict: Verdict, rejections: int) -> e.RunEnded | None:
    """Add the reviewer's findings to the plan, or return the ending if the run can't go on."""
    if run.stop_requested():
        return STOPPED
    unmet = f"Every task is done, but not the plan's closing criteria: {verdict.reason}"
    if verdict.decision == "undecided":
        ceiling = hard_ceiling_reached(run.settings.limits, run.state.run, run.now())
        return e.RunEnded("ceiling" if ceiling else "blocked", ceiling or unmet)
    if rejections >= MAX_FAILURES:
        return e.RunEnded("stalled", unmet)
    try:
        [added] = run.inputs.source.add(
            run.inputs.plan, [Task("", _TITLE, head(verdict.feedback, 3000))]
        )
    except BadInput as problem:
        return e.RunEnded("blocked", f"{unmet} No task could be added for it: {problem}")
    run.record(e.TaskAdded(e.TaskRef.to(added)))
    return None
