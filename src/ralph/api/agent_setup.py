"""What the start of a run checks and says about its agents: logins, set-up and hooks."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ralph import agents
from ralph.agents.keychain import Keychain
from ralph.agents.user_setup import has_hooks, short_name
from ralph.api.preflight import agent_models_in_use
from ralph.config import Layer
from ralph.core.events import Notice
from ralph.core.settings import AgentModel, Settings
from ralph.core.text import join_some, one_line, show_cost
from ralph.engine.agent_calls import args_for
from ralph.engine.inputs import LoopInputs, read_inputs
from ralph.engine.run import Run
from ralph.errors import BadInput, CannotWork
from ralph.store.loops import Loop
from ralph.work.agent_trial import AgentTrial, agent_trial
from ralph.work.executor import AttemptRequest, Callbacks
from ralph.work.local_executor import LocalExecutor


def check_agents(run: Run) -> list[Notice]:
    """Return the notices for a run's start, or raise if an agent couldn't do any work."""
    inputs, executor = run.inputs, run.local_executor
    if inputs.settings.temporal or not isinstance(executor, LocalExecutor):
        return []
    notices = list(setup_notices(inputs))
    for agent, model in built_in_agents(inputs) if inputs.settings.sandbox != "none" else ():
        if has_hooks(agent.cli.home_files, inputs.loop.root, inputs.settings.plugins):
            callbacks = Callbacks(should_stop=run.must_stop)
            with trial_of(model, inputs.settings, executor, run.branch.tip(), callbacks) as trial:
                broken = list(trial.broken_hooks())
            if blocking := [hook.text for hook in broken if hook.blocks]:
                raise CannotWork("\n".join(blocking))
            notices += (Notice(hook.text, warning=True) for hook in broken)
    return notices


@contextmanager
def trial_of(
    model: AgentModel, settings: Settings, executor: LocalExecutor, tip: str, callbacks: Callbacks
) -> Iterator[AgentTrial]:
    with executor.workspace("agent") as workspace:  # the first attempt then finds it set up
        log = workspace.folder / "trial-setup.log"
        request = AttemptRequest(
            settings,
            tip,
            "",
            model,
            workspace.folder,
            "trial",
            0,
            agent_args=args_for(model, settings),
        )
        workspace.prepare(settings, tip, None, log, callbacks)
        with agent_trial(workspace, request, callbacks) as trial:
            yield trial


def built_in_agents(inputs: LoopInputs) -> list[tuple[agents.BuiltIn, AgentModel]]:
    """Each built-in agent of the job, with the first of its models."""
    found: dict[str, tuple[agents.BuiltIn, AgentModel]] = {}
    for model in agent_models_in_use(inputs):
        agent = agents.find_agent(model.agent, inputs.settings)
        if isinstance(agent, agents.BuiltIn):
            found.setdefault(agent.name, (agent, model))
    return list(found.values())


def setup_notices(inputs: LoopInputs) -> Iterator[Notice]:
    """Which login pays, and what stays behind."""
    settings, root = inputs.settings, inputs.loop.root
    for agent, model in built_in_agents(inputs):
        if line := _who_pays(agent, model, settings, root):
            yield Notice(line)
        servers = agent.cli.home_files.mcp_servers(root)
        plugins = agent.cli.home_files.plugins()
        left = {
            "mcp": [name for name in servers if name not in settings.mcp],
            "plugins": [
                short_name(x) for x in plugins if not {x, short_name(x)} & {*settings.plugins}
            ],
        }
        if settings.sandbox != "none" and any(left.values()):
            yield Notice(_left_behind(agent.name, left, settings))


def check_mcp_and_plugins(inputs: LoopInputs) -> None:
    """Raise if either setting names one that no agent has. A cluster's workers have their own."""
    settings = inputs.settings
    if settings.temporal or not (settings.mcp or settings.plugins):
        return
    homes = [agent.cli.home_files for agent, _ in built_in_agents(inputs)]
    servers = {name for home in homes for name in home.mcp_servers(inputs.loop.root)}
    plugins = {name for home in homes for x in home.plugins() for name in (x, short_name(x))}
    for key, given, names in ("mcp", settings.mcp, servers), ("plugins", settings.plugins, plugins):
        if unknown := [name for name in given if name not in names]:
            have = f"There are: {join_some(sorted(names), 12)}" if names else "They have none"
            raise BadInput(
                f"{key} names {one_line(unknown[0])!r}, which none of this job's agents has. "
                f"{one_line(have, 400)}. Correct it in loop.toml or your own settings."
            )


def _who_pays(agent: agents.BuiltIn, model: AgentModel, settings: Settings, root: Path) -> str:
    if not (payer := agent.payer(root, model.model, args_for(model, settings))):
        return ""
    line = f"{agent.name} pays with {payer.source}."
    if payer.subscription:
        line += (
            " Dollars are notional, what the API would charge, but the run still stops at "
            f"{show_cost(settings.limits.cost_usd)}. Lift that with --max-cost 1000."
        )
    return line


def _left_behind(agent: str, left: dict[str, list[str]], settings: Settings) -> str:
    kinds = {"mcp": "MCP servers", "plugins": "plugins"}
    left = {key: [one_line(name, 40) for name in names] for key, names in left.items() if names}
    what = "; ".join(f"{kinds[key]} {join_some(names, 5)}" for key, names in left.items())
    lists = {key: '", "'.join([*getattr(settings, key), names[0]]) for key, names in left.items()}
    how = " or ".join(f'{key} = ["{names}"]' for key, names in lists.items())
    return f"Left behind by {agent}: {what}. To bring one, put {how} in loop.toml."


def logins_out_of_reach(loop: Loop, flags: Layer) -> dict[str, Keychain]:
    """The agents whose only login is in a keychain."""
    inputs = read_inputs(loop, flags)
    used = [] if inputs.settings.temporal else built_in_agents(inputs)
    return {agent.name: found for agent, _ in used if (found := agent.keychain_out_of_reach())}
