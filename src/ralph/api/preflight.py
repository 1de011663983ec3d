"""What must be in order before a run spends anything, and what its start should mention."""

from collections.abc import Iterator

from ralph import agents, project, suites
from ralph.api import cluster
from ralph.core.events import Job, Notice
from ralph.core.gate_list import step_after_tests
from ralph.core.routing import ladder, parse_rung, show_rung
from ralph.core.scheduling import why_one_job
from ralph.core.settings import Rung, Settings
from ralph.core.text import one_line, some
from ralph.engine.agent_calls import reviewer_of
from ralph.engine.inputs import Controls
from ralph.errors import BadInput, CannotWork
from ralph.repo import Branch, Checkout
from ralph.sandbox import check_host


def rungs_in_use(controls: Controls) -> list[Rung]:
    """Every agent and model that this job may call, the main ones first."""
    reviewer = reviewer_of(controls.settings)
    return list(dict.fromkeys(filter(None, [*_task_rungs(controls), reviewer])))


def _task_rungs(controls: Controls) -> list[Rung]:
    settings = controls.settings
    pins = [
        Rung(agent=task.agent, model=task.model)
        for task in controls.plan.tasks
        if task.agent and task.status == "open"
    ]
    return [*ladder(settings), *pins, *map(parse_rung, settings.fallback)]


def check_controls(controls: Controls) -> None:
    """Faults in the settings that show only beside the plan or the list of agents."""
    settings = controls.settings
    cluster.check_settings(settings)
    for host in settings.allow:
        check_host(host)
    for rung in rungs_in_use(controls):
        agents.find_agent(rung.agent, settings)
    if settings.review and not reviewer_of(settings):
        raise BadInput("--review needs a reviewer. Name one with --reviewer or --reviewer-cmd.")
    for gate in settings.gates if settings.known_failures else ():
        if after := step_after_tests(gate.run):
            raise BadInput(
                f"With --known-failures the tests in `{gate.run}` exit red, so `{after}` would "
                "count for nothing. Make it a gate of its own, with another --verify."
            )


def check_parts(controls: Controls, checkout: Checkout) -> None:
    """Faults of this machine and this checkout."""
    settings = controls.settings
    if settings.temporal:  # each worker checks its own agents and browser
        cluster.check_parts(checkout)
    else:
        for name in dict.fromkeys(rung.agent for rung in rungs_in_use(controls)):
            agents.find_agent(name, settings).check()
        for missing in filter(None, map(suites.missing, settings.gates)):
            raise CannotWork(missing)
    for gate in settings.gates:
        folder = gate.holdout and controls.loop.inside(controls.loop.resolve(gate.holdout))
        if folder and checkout.tracked(folder):
            raise BadInput(
                f"The hidden tests in {folder} are tracked by git, where the agent can read them. "
                "Move them to a folder that is ignored, or outside the repository."
            )


def notices(controls: Controls, checkout: Checkout) -> Iterator[Notice]:
    settings = controls.settings
    warnings = [*checkout.caveats()]
    for rung in dict.fromkeys([*ladder(settings), *map(parse_rung, settings.fallback)]):
        if warning := agents.find_agent(rung.agent, settings).metering(rung.model):
            warnings.append(warning)
    for rung in _task_rungs(controls) if settings.context == "shared" else ():
        if not (agent := agents.find_agent(rung.agent, settings)).resumes:
            warnings.append(
                f"The agent {agent.name} can't resume a conversation, so its repairs start fresh "
                "in spite of --context shared."
            )
    if why := why_one_job(controls.plan, settings):
        warnings.append(why)
    if not settings.gates:
        warnings.append("There are no gates (--no-verify): work lands on the agent's word.")
    frozen = tuple(f"{name}/" for name in controls.frozen())
    if changed := [name for name in checkout.uncommitted() if not f"{name}/".startswith(frozen)]:
        warnings.append(f"Uncommitted changes are not part of the job: {some(changed, 8)}")
    if own := controls.instructions_file:
        yield Notice(f"Standing instructions come from {controls.loop.inside(own) or own}")
    if settings.temporal:
        where = f"queue {settings.task_queue}, through {settings.git_remote}"
        yield Notice(f"The workers of {settings.temporal} do the work ({where})")
        warnings += cluster.caveats(settings, checkout)
    elif dependencies := project.describe(checkout.root, settings.setup):
        yield Notice(dependencies)
    yield from (Notice(warning, warning=True) for warning in dict.fromkeys(warnings))


def job_of(controls: Controls, branch: Branch, sandbox: str) -> Job:
    settings, origins = controls.settings, dict(controls.origins)
    if settings.temporal:
        sandbox = "each worker's own"
        origins.pop("sandbox", None)
    return Job(
        loop=controls.loop.name,
        branch=branch.name,
        tip=branch.tip(),
        plan=controls.plan_name,
        goal=settings.goal,
        agent=_agent_in_words(settings),
        sandbox=sandbox,
        gates=tuple(gate.run for gate in settings.gates),
        limits=dict(settings.limits),
        origins=origins,
        jobs=settings.jobs,
    )


def _agent_in_words(settings: Settings) -> str:
    words = " < ".join(show_rung(rung.agent, rung.model) for rung in ladder(settings))
    if settings.mode:
        words += f" (mode {settings.mode})"
    elif settings.agent_cmd:
        words = one_line(settings.agent_cmd, 80)
    return words + (
        f", falling back to {', '.join(settings.fallback)}" if settings.fallback else ""
    )
