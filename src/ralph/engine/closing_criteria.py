"""Has the reviewer check the plan's criteria for the whole, once every task is done."""

from dataclasses import replace

from ralph.core import events as e
from ralph.core.budget import hard_ceiling_reached
from ralph.core.scheduling import MAX_FAILURES, STOPPED
from ralph.core.tasks import Task
from ralph.core.text import head, join_some, one_line
from ralph.engine.agent_calls import ask_read_only, reviewer_of
from ralph.engine.jobs import Job
from ralph.engine.rounds import Work
from ralph.engine.run import Run
from ralph.errors import BadInput
from ralph.judge.review import ask_about_plan
from ralph.judge.review_answer import ReviewerAnswer
from ralph.judge.verdict import JudgeInput, JudgeTools

_TITLE = "Meet the plan's closing criteria"


def with_closing_criteria(work: Work) -> Work:
    """What the reviewer finds unmet becomes a task, and the criteria are then checked again."""

    def worked(run: Run) -> e.RunEnded:
        rejections = 0
        while (ending := work(run)).outcome == "complete" and run.inputs.plan.criteria:
            if not reviewer_of(run.settings):
                unchecked = "The plan's closing criteria weren't checked, as there is no reviewer."
                return replace(ending, reason=f"{ending.reason} {unchecked}")
            tree, criteria = run.commits.tree(run.branch.tip()), run.inputs.plan.criteria
            last = run.state.closing_review  # the same answer needn't be paid for twice
            if not (last and (last.tree, last.criteria) == (tree, criteria)):
                if not (answer := _review(Job.of(run))) or answer.findings:
                    rejections += 1
                    if cut := _go_on(run, answer, rejections):
                        return cut
                    continue
                last = e.ClosingReviewed(tree, criteria, answer.criteria, answer.remarks)
                run.record(last)
            return replace(ending, reason=f"{ending.reason} {_outcome(last)}")
        return ending

    return worked


def _outcome(review: e.ClosingReviewed) -> str:
    if left := [one_line(one.criterion, 80) for one in review.answers if not one.met]:
        return f"Of the closing criteria, the reviewer couldn't check: {join_some(left)}."
    return "The closing criteria are met."


def _review(job: Job) -> ReviewerAnswer | None:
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
    return ask_about_plan(
        JudgeInput(task, job.settings, job.gates.of(None), False, tip, tip, known), tools
    )


def _go_on(run: Run, answer: ReviewerAnswer | None, rejections: int) -> e.RunEnded | None:
    """Add the reviewer's findings to the plan, or return the ending if the run can't go on."""
    if run.stop_requested():
        return STOPPED
    if not answer:
        ceiling = hard_ceiling_reached(run.settings.limits, run.state.run, run.now())
        unchecked = "Every task is done, but the plan's closing criteria weren't checked."
        why = ceiling or "The reviewer gave no readable verdict."
        return e.RunEnded("ceiling" if ceiling else "blocked", f"{unchecked} {why}")
    first = one_line(answer.findings[0].text, 300)
    unmet = f"Every task is done, but not the plan's closing criteria: {first}"
    if rejections >= MAX_FAILURES:
        return e.RunEnded("stalled", unmet)
    found = "\n\n".join(["The reviewer found:", *(finding.text for finding in answer.findings)])
    try:
        [added] = run.inputs.source.add(run.inputs.plan, [Task("", _TITLE, head(found, 3000))])
    except BadInput as problem:
        return e.RunEnded("blocked", f"{unmet} No task could be added for it: {problem}")
    run.record(e.TaskAdded(e.TaskRef.to(added)))
    return None
