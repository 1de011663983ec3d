"""The checks before a run spends anything, and the warnings at its start."""

from collections.abc import Iterator

from ralph import agents, project, suites
from ralph.api import cluster
from ralph.api.subfolder import check_folders
from ralph.core.events import Notice, RunSummary
from ralph.core.routing import ladder, ladder_warning, parse_agent_model, show_agent_model
from ralph.core.scheduling import why_one_job
from ralph.core.settings import AgentModel, Settings
from ralph.core.text import join_some, one_line
from ralph.engine.agent_calls import reviewer_of
from ralph.engine.inputs import LoopInputs
from ralph.errors import BadInput, CannotWork
from ralph.judge.tampering.gate_scripts import GateScripts
from ralph.repo import Branch, Checkout
from ralph.repo.object_reader import MAX_READ_BYTES
from ralph.sandbox import check_host
from ralph.system.files import read_inside
from ralph.work.services.serving import find_programs


def agent_models_in_use(inputs: LoopInputs) -> list[AgentModel]:
    """Every agent and model that this job may call, the main ones first."""
    reviewer = reviewer_of(inputs.settings)
    return list(dict.fromkeys(filter(None, [*_agent_models_of_tasks(inputs), reviewer])))


def _agent_models_of_tasks(inputs: LoopInputs) -> list[AgentModel]:
    settings = inputs.settings
    pins = [
        AgentModel(agent=task.agent, model=task.model)
        for task in inputs.plan.tasks
        if task.agent and task.status == "open"
    ]
    return [*ladder(settings), *pins, *map(parse_agent_model, settings.fallback)]


def check_inputs(inputs: LoopInputs) -> None:
    """Raise BadInput for settings that don't fit each other, the plan or the known agents."""
    settings = inputs.settings
    cluster.check_settings(settings)
    for host in settings.allow:
        check_host(host)
    for agent_model in agent_models_in_use(inputs):
        agents.find_agent(agent_model.agent, settings)
    if settings.review and not reviewer_of(settings):
        raise BadInput("--review needs a reviewer. Name one with --reviewer or --reviewer-cmd.")


def check_parts(inputs: LoopInputs, checkout: Checkout) -> None:
    """Raise if this machine or checkout lacks something that the run needs."""
    settings = inputs.settings
    check_folders(inputs)
    if settings.temporal:  # each worker checks its own agents and browser
        cluster.check_parts(checkout)
    else:
        for name in dict.fromkeys(agent_model.agent for agent_model in agent_models_in_use(inputs)):
            agents.find_agent(name, settings).check()
        for missing in filter(None, map(suites.missing, settings.gates)):
            raise CannotWork(missing)
        if settings.sandbox != "sbx":  # which has programs of its own
            find_programs(settings.services)
    for gate in settings.gates:
        folder = gate.holdout and inputs.loop.inside(inputs.loop.resolve(gate.holdout))
        if folder and checkout.tracked(folder):
            raise BadInput(
                f"The hidden tests in {folder} are tracked by git, where the agent can read them. "
                "Move them to a folder that is ignored, or outside the repository."
            )


def start_notices(inputs: LoopInputs, checkout: Checkout) -> Iterator[Notice]:
    settings = inputs.settings
    warnings = [*inputs.plan.doubts, *checkout.caveats(), *filter(None, [ladder_warning(settings)])]
    for agent_model in dict.fromkeys(
        [*ladder(settings), *map(parse_agent_model, settings.fallback)]
    ):
        if warning := agents.find_agent(agent_model.agent, settings).metering(agent_model.model):
            warnings.append(warning)
    for agent_model in _agent_models_of_tasks(inputs) if settings.context == "shared" else ():
        if not (agent := agents.find_agent(agent_model.agent, settings)).resumes:
            warnings.append(
                f"The agent {agent.name} can't resume a conversation, so its repairs start fresh "
                "in spite of --context shared."
            )
    if why := why_one_job(inputs.plan, settings):
        warnings.append(why)
    if not settings.gates and settings.no_verify:
        warnings.append("There are no gates (--no-verify): work lands on the agent's word.")
    elif not settings.gates:
        warnings.append("There is no gate yet. The project's first passing tests become one.")
    yield from map(Notice, judging_script_lines(inputs, checkout))
    if changed := uncommitted_work(inputs, checkout):
        warnings.append(f"Uncommitted changes are not part of the job: {join_some(changed, 8)}")
    if own := inputs.instructions_file:
        yield Notice(f"Standing instructions come from {inputs.loop.inside(own) or own}")
    if settings.temporal:
        where = f"queue {settings.task_queue}, through {settings.git_remote}"
        yield Notice(f"The workers of {settings.temporal} do the work ({where})")
        warnings += cluster.caveats(settings, checkout)
    elif dependencies := project.describe(checkout.root, settings.setup):
        yield Notice(dependencies)
    yield from (Notice(warning, warning=True) for warning in dict.fromkeys(warnings))


def judging_script_lines(inputs: LoopInputs, checkout: Checkout) -> list[str]:
    """Say which of the scripts that each gate runs are guessed to judge, and which aren't."""

    def read(path: str) -> str | None:
        data = read_inside(checkout.root, path, MAX_READ_BYTES)
        return None if data is None else data.decode(errors="replace")

    lines = []
    for gate in (gate for gate in inputs.settings.gates if gate.judged_by is None):
        found = GateScripts(gate, read, "")
        scripts = list(dict.fromkeys(found.scripts))
        judging, product = (
            join_some([one_line(path) for path in scripts if found.judges(path) == judges], 6)
            for judges in (True, False)
        )
        guesses = [judging and f"{judging} to judge", product and f"{product} to be the product"]
        if scripts:
            guess = ", and ".join(filter(None, guesses))
            lines.append(
                f"In `{one_line(gate.name)}`, Ralph takes {guess}. Set judged_by if it is wrong."
            )
    return lines


def job_of(inputs: LoopInputs, branch: Branch, sandbox: str) -> RunSummary:
    settings, origins = inputs.settings, dict(inputs.origins)
    if settings.temporal:
        sandbox = "each worker's own"
        origins.pop("sandbox", None)
    return RunSummary(
        loop=inputs.loop.name,
        branch=branch.name,
        tip=branch.tip(),
        plan=inputs.plan_name,
        goal=settings.goal,
        agent=_agent_in_words(settings),
        sandbox=sandbox,
        gates=tuple(gate.command for gate in settings.gates),
        limits=dict(settings.limits),
        origins=origins,
        jobs=settings.jobs,
    )


def _agent_in_words(settings: Settings) -> str:
    words = " < ".join(
        show_agent_model(agent_model.agent, agent_model.model) for agent_model in ladder(settings)
    )
    if settings.mode:
        words += f" (mode {settings.mode})"
    elif settings.agent_cmd:
        words = one_line(settings.agent_cmd, 80)
    return words + (
        f", falling back to {', '.join(settings.fallback)}" if settings.fallback else ""
    )


def uncommitted_work(inputs: LoopInputs, checkout: Checkout) -> list[str]:
    """What the job won't see, apart from the loop's own files and folders of dependencies."""
    frozen = tuple(f"{name}/" for name in inputs.frozen())
    names = (name for name in checkout.uncommitted() if not f"{name}/".startswith(frozen))
    return [name for name in names if not (name.endswith("/") and project.is_cache(name))]
