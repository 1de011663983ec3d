"""Has a fresh agent write a task's acceptance tests, and then gives them to the attempt."""

from dataclasses import replace
from string import Template

from ralph import prompts
from ralph.core import events as e
from ralph.core.placeholders import is_function
from ralph.core.scheduling import RED_GATES
from ralph.core.syncing import SyncTask
from ralph.core.tasks import Task
from ralph.core.text import head, join_some, one_line, sections, tail
from ralph.engine.acceptance.overlay import Overlay, saved
from ralph.engine.acceptance.try_tests import try_on_tip
from ralph.engine.agent_calls import call_agent
from ralph.engine.jobs import Job
from ralph.engine.prompt import HINT_BYTES, listed_files
from ralph.judge.review import numbered_task
from ralph.plans.identity import text_hash
from ralph.work.executor import AttemptRequest, AttemptResult


def call_with_tests_first(
    job: Job, request: AttemptRequest, iteration: int, task: Task
) -> AttemptResult:
    """Make the attempt, after its acceptance tests if the task is to have any."""
    settings = job.settings
    no_criteria = task == RED_GATES or isinstance(task, SyncTask)
    if not settings.acceptance or no_criteria or (settings.until_dry and settings.goal):
        return call_agent(job, request, "attempt", iteration, task)
    tests = _tests_so_far(job, task, request.commit, iteration)
    while tests.stage in ("unfinished", "written", "refused"):
        cut_off = None
        if tests.stage == "written":
            tests = try_on_tip(job, task, tests)
        else:
            tests, cut_off = _write(job, task, request, tests)
        job.run.record(tests)
        if cut_off:
            return replace(cut_off, reply=replace(cut_off.reply, message=""), tree=None, files={})

    overlay = Overlay.on(job, tests, request.commit)
    if not (overlay and (overlay.locked or overlay.replaced)):
        return call_agent(job, request, "attempt", iteration, task)
    start = overlay.added_to(request.tree or request.commit)
    with_tests = replace(request, tree=start, prompt=request.prompt + _told_to_attempt(tests))
    result = call_agent(job, with_tests, "attempt", iteration, task)
    # The tests alone are no work of the attempt's.
    return replace(result, tree=request.tree) if result.tree == start else result


def _tests_so_far(job: Job, task: Task, tip: str, iteration: int) -> e.AcceptanceTests:
    """What earlier iterations left, if it still fits the task and the branch. Else a new start."""
    tests = job.run.state.records[task.key].acceptance
    if tests and tests.task_text == text_hash(task) and Overlay.on(job, tests, tip):
        return replace(tests, iteration=iteration)
    return e.AcceptanceTests(iteration, e.TaskRef.to(task), "unfinished", tip, tip, text_hash(task))


def _write(
    job: Job, task: Task, attempt: AttemptRequest, tests: e.AcceptanceTests
) -> tuple[e.AcceptanceTests, AttemptResult | None]:
    """Call the agent. Its result is returned too if it was stopped or failed."""
    run, tip = job.run, attempt.commit
    overlay = Overlay.on(job, tests, tip)
    start = overlay.tree if overlay else run.commits.tree(tip)
    run.record(replace(tests, stage="unfinished"))  # so that a crash keeps what it writes
    request = replace(
        attempt,
        prompt=_prompt(job, task, tests, continues=start != run.commits.tree(tip)),
        label=f"acceptance-{tests.tries + 1}",
        tree=start,
        conversation=None,
        resume=False,
    )
    result = call_agent(job, request, "acceptance", tests.iteration, task)
    tests, failure = saved(run, tests, tip, result.tree or start), result.reply.failure
    # As with an attempt, what an agent wrote before it crashed is still tried.
    survived = ("context", "budget", *["crash"] * (result.tree not in (None, start)))
    if result.ended == "stopped" or (failure and failure.kind not in survived):
        return replace(tests, stage="unfinished"), result
    answer = tail(result.reply.message, 8000)
    return replace(tests, stage="written", tries=tests.tries + 1, answer=answer, reason=""), None


def _prompt(job: Job, task: Task, tests: e.AcceptanceTests, continues: bool) -> str:
    shown = (gate for gate in job.settings.gates if not (gate.holdout or is_function(gate.run)))
    gates = (f"- `{gate.command}`" for gate in shown)
    earlier = [
        tests.reason and f"The last tests were not kept: {tests.reason}",
        continues and "What was written so far is in your workspace (see `git status`).",
    ]
    answers = job.run.state.records[task.key].answers
    texts = {
        "The task": numbered_task(task),
        "From the person who runs this loop": tail("\n\n".join(answers), HINT_BYTES),
        "The gates": head("\n".join(gates), 1500) or "There are none yet.",
        "Files that you may not change": join_some(job.settings.protect, 12),
        "Files to read": "\n".join(f"- `{name}`" for _, name in listed_files(job.inputs)[:20]),
        "Earlier tries": "\n\n".join(text for text in earlier if text),
        "Your answer": prompts.text("acceptance-answer"),
    }
    return f"{prompts.text('acceptance')}\n{sections(texts)}"


def _told_to_attempt(tests: e.AcceptanceTests) -> str:
    if not tests.files:
        return ""
    return "\n" + Template(prompts.text("acceptance-given")).substitute(
        files=one_line(join_some(tests.files, 10), 500),
        commands=one_line(" and ".join(f"`{c.command}`" for c in tests.checks), 400) or "the gates",
    )
