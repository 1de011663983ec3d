"""Read-only agents that the loop consults: to review, to pick a task, or about the whole."""

import math
import re
from collections.abc import Mapping, Sequence

from ralph import agents, prompts
from ralph.core import events as e
from ralph.core.routing import ladder, parse_rung
from ralph.core.settings import Rung, Settings
from ralph.core.tasks import Aside, Task
from ralph.core.text import head, one_line, tail
from ralph.engine.calls import call_agent, raise_if_hopeless
from ralph.engine.run import Run
from ralph.system.files import read_text
from ralph.work.requests import AttemptRequest


def reviewer_of(settings: Settings) -> Rung | None:
    if settings.reviewer_cmd:
        return Rung(agent=agents.REVIEWER)
    if settings.reviewer:
        return parse_rung(settings.reviewer)
    strongest = ladder(settings)[-1]
    return strongest if strongest.agent in agents.NAMES else None


def consult(
    run: Run,
    rung: Rung,
    role: e.Role,
    iteration: int,
    task: Task,
    prompt: str,
    commit: str,
    files: Mapping[str, bytes],
) -> str | None:
    """The agent's final message, or None if it failed or was cut short."""
    folder = run.loop.iteration_folder(iteration)
    label = f"{role}-{len(list(folder.glob(f'{role}-*-prompt.md'))) + 1}"
    timeout = run.settings.limits.attempt_time
    request = AttemptRequest(
        run.settings,
        commit,
        prompt,
        rung,
        folder,
        label,
        timeout,
        files=dict(files),
        read_only=True,
    )
    attempt = call_agent(run, request, role, iteration, task)
    raise_if_hopeless(attempt.reply.failure)
    return (
        attempt.reply.message if attempt.ended == "exited" and not attempt.reply.failure else None
    )


def ask_about_whole(
    run: Run, rung: Rung, about: str, prompt: str, files: Mapping[str, bytes]
) -> str | None:
    """As `consult`, on the tip and for no task. `about` is its RALPH_TASK_ID."""
    stand_in = Aside(about, about, max_cost_usd=math.inf)  # no task's own ceiling applies
    iteration = run.state.last_iteration + 1
    return consult(run, rung, "plan", iteration, stand_in, prompt, run.branch.tip(), files)


def pick(run: Run, ready: Sequence[Task]) -> Task:
    """The first ready task, or with `--order agent` the one that the agent finds most important."""
    waiting = (task for task in ready if task.kind != "work" or run.state.records[task.key].draft)
    if run.settings.order != "agent" or len(ready) == 1:
        return ready[0]
    if unfinished := next(waiting, None):
        return unfinished
    listing = "\n".join(f"- {task.id}: {one_line(task.title, 120)}" for task in ready)
    prompt = prompts.text("pick").format(
        tasks=head(listing, 12_000),
        plan=run.controls.plan_name,
        notes=tail(read_text(run.controls.memory_file), 2500) or "None yet.",
    )
    rung = ladder(run.settings)[0]
    answer = ask_about_whole(run, rung, ready[0].id, prompt, run.controls.copies())
    named = re.findall(r"(?i)<next>([^<]*)</next>", answer or "")
    id = named[-1].strip(" \t\n`*").casefold() if named else None
    if chosen := next((task for task in ready if task.id.casefold() == id), None):
        return chosen
    run.record(e.Notice(f"The agent named no ready task, so {ready[0].id} goes next.", True))
    return ready[0]
