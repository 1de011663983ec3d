"""`ralph doctor`: checks whether a run could start, and what would spoil it."""

import re
import sys
import threading
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ralph import agents
from ralph.agents.named_paths import words_of
from ralph.api import cluster, preflight
from ralph.api.agent_setup import check_mcp_and_plugins, setup_notices, trial_of
from ralph.api.behind import behind
from ralph.api.environment.faults import FaultFinder, is_unusable
from ralph.api.environment.fixes import Fix
from ralph.api.find_loop import loop_to_run, repository_root
from ralph.api.sandbox_shell import branch_read_only, inputs_so_far, temporary_cache_folder
from ralph.api.session import sandbox_for, without_secrets
from ralph.cluster.ledger import ActivityLedger
from ralph.config import Layer
from ralph.core.event_lines import gate_state, show_limits
from ralph.core.gate_list import with_adopted_gates
from ralph.core.routing import ladder, parse_agent_model, show_agent_model
from ralph.core.settings import AgentModel, CustomAgent, Gate, Limits, Settings
from ralph.core.text import count, join_some, one_line, show_duration
from ralph.engine.inputs import LoopInputs, read_inputs
from ralph.engine.prompt import TASK_BYTES, task_text
from ralph.engine.startup import explain_red_start
from ralph.errors import CannotWork, RalphError, Stopped
from ralph.judge.compare import excusable_failures, ids_with_status, summarize
from ralph.repo import Checkout
from ralph.sandbox import Sandbox
from ralph.sandbox.leak_check import SERVER, leaks
from ralph.store.journal import Journal
from ralph.store.loops import DEFAULT, Loop
from ralph.system.git import git
from ralph.work.executor import Callbacks, Executor, GateRequest
from ralph.work.local_executor import LocalExecutor
from ralph.work.services.serving import failed_to_start

Topic = Literal["git", "loop", "tasks", "limits", "agent", "sandbox", "cluster", "gates"]
MAX_CRITERIA = 8


@dataclass(frozen=True)
class Diagnosis:
    topic: Topic
    level: Literal["ok", "warning", "problem"]  # with a problem, a run can't or shouldn't start
    text: str  # unless it is ok, this ends with the fix
    fixes: tuple[Fix, ...] = ()  # the settings among that fix, for `apply_fixes`


def diagnose(
    name: str | None, flags: Layer, start: Path, interrupt: threading.Event | None = None
) -> Iterator[Diagnosis]:
    """Yield findings as they are made. Nothing in the checkout changes, and no model is called."""
    said, callbacks = set(), Callbacks(should_stop=(interrupt or threading.Event()).is_set)
    for finding in _findings(name, flags, start, callbacks):
        if finding.text not in said:  # a fault can stand in the way of several checks
            said.add(finding.text)
            yield finding


def _findings(
    name: str | None, flags: Layer, start: Path, callbacks: Callbacks
) -> Iterator[Diagnosis]:
    checkout = None
    try:
        version = git(start, "--version")
        loop = loop_to_run(name, start) if name or repository_root(start) else Loop(start, DEFAULT)
    except CannotWork as problem:
        yield Diagnosis("git", "problem", str(problem))
        return
    try:
        checkout = Checkout.find(loop.root)
        yield Diagnosis("git", "ok", f"{version}, in {checkout.root}")
    except RalphError as problem:
        yield Diagnosis("git", "problem", str(problem))

    if not (inputs := (yield from _controls(loop, flags, checkout))):
        return
    settings = inputs.settings
    yield from _limits(inputs)
    if settings.temporal:
        yield from _cluster(inputs, checkout, callbacks) if checkout else ()
        return
    with without_secrets(inputs), ExitStack() as stack:
        yield from _agents(inputs)
        spare = stack.enter_context(temporary_cache_folder())
        topic: Topic = "sandbox"
        try:
            sandbox = stack.enter_context(
                sandbox_for(_loop_for_sandbox_check(loop, checkout, spare), settings)
            )
            yield from _confinement(sandbox, spare)
            if checkout:
                executor = LocalExecutor(checkout, spare / "benches", sandbox)
                topic = "agent"
                if sandbox.private_home:
                    tip = branch_read_only(inputs, checkout, spare).tip()
                    yield from _agents_in_sandbox(inputs, executor, tip)
                topic = "gates"
                yield from _gates(inputs, checkout, executor, spare, callbacks)
        except Stopped:
            raise
        except RalphError as problem:
            yield Diagnosis(topic, "problem", str(problem))


def _cluster(inputs: LoopInputs, checkout: Checkout, callbacks: Callbacks) -> Iterator[Diagnosis]:
    """Check the cluster, and have a worker run the gates. Agents and sandboxes are the workers'."""
    settings = inputs.settings
    warnings = list(cluster.caveats(settings, checkout))
    try:
        cluster.check_settings(settings)
        with temporary_cache_folder() as spare:
            tip, ledger = branch_read_only(inputs, checkout, spare).tip(), ActivityLedger(spare)
            with cluster.connect_cluster(
                inputs.loop, settings, tip, warnings.append, ledger
            ) as executor:
                text = f"{settings.temporal} answers, and {settings.git_remote} takes pushes"
                yield Diagnosis("cluster", "ok", text)
                yield Diagnosis("cluster", "ok", f"Worker {executor.free_worker()} takes work")
                yield from _gates(inputs, checkout, executor, spare, callbacks)
    except Stopped:
        raise
    except RalphError as problem:
        yield Diagnosis("cluster", "problem", str(problem))
    yield from (Diagnosis("cluster", "warning", warning) for warning in warnings)


def _loop_for_sandbox_check(loop: Loop, checkout: Checkout | None, spare: Path) -> Loop:
    """The loop, or outside a repository a loop in an empty one, since a sandbox needs one."""
    if checkout:
        return loop
    git(spare, "init", "-q", "empty")
    return Loop(spare / "empty", DEFAULT)


def _controls(
    loop: Loop, flags: Layer, checkout: Checkout | None
) -> Generator[Diagnosis, None, LoopInputs | None]:
    try:
        inputs = inputs_so_far(loop, flags)
    except RalphError as problem:
        yield Diagnosis("loop", "problem", str(problem))
        return None
    if not checkout:
        return inputs
    try:
        preflight.check_inputs(read_inputs(loop, flags))
        words = f"{loop.name}, with the plan {inputs.plan_name}"
        yield Diagnosis("loop", "ok", words if inputs.plan_name else f"{loop.name}, with a goal")
    except RalphError as problem:
        yield Diagnosis("loop", "problem", str(problem))
    if loop.running():
        fix = f"Wait for it, or end it with `ralph stop {loop.name}`."
        yield Diagnosis("loop", "problem", f"It is running already. {fix}")
    if inputs.plan_name:
        yield from _tasks(inputs)
    return inputs


def _tasks(inputs: LoopInputs) -> Iterator[Diagnosis]:
    tasks = [task for task in inputs.plan.tasks if task.status == "open" and not task.for_person]
    yield Diagnosis("tasks", "ok", f"{len(tasks):,} open of {len(inputs.plan.tasks):,}")
    yield from (Diagnosis("tasks", "warning", doubt) for doubt in inputs.plan.doubts)
    # An issue (`closes`) can have neither.
    if vague := [task.id for task in tasks if not (task.criteria or task.check or task.closes)]:
        text = f"No acceptance criteria: {join_some(vague, 8)}. Add some, or a `check` command."
        yield Diagnosis("tasks", "warning", text)
    if large := [
        task.id
        for task in tasks
        if len(task.criteria) > MAX_CRITERIA
        or len(task_text(task).encode(errors="replace")) > TASK_BYTES
    ]:
        size = f"over {MAX_CRITERIA} criteria or {TASK_BYTES:,} bytes"
        text = f"Likely too large for one iteration ({size}): {join_some(large, 8)}. Split each."
        yield Diagnosis("tasks", "warning", text)
    if len(tasks) > (most := inputs.settings.limits.iterations):
        text = f"{count(most, 'iteration')} can't finish {len(tasks):,} tasks."
        yield Diagnosis("tasks", "warning", f"{text} Raise the ceiling, as in -n {2 * len(tasks)}.")


def _limits(inputs: LoopInputs) -> Iterator[Diagnosis]:
    origins = {f"limits.{name}": "default" for name in Limits.model_fields} | inputs.origins
    yield Diagnosis("limits", "ok", show_limits(dict(inputs.settings.limits), origins))


def _agents(inputs: LoopInputs) -> Iterator[Diagnosis]:
    settings = inputs.settings
    workers = [*ladder(settings), *map(parse_agent_model, settings.fallback)]
    agent_models = preflight.agent_models_in_use(inputs)
    for name in dict.fromkeys(agent_model.agent for agent_model in agent_models):
        try:
            agent = agents.find_agent(name, settings)
            agent.check()
        except RalphError as problem:
            yield Diagnosis("agent", "problem", str(problem))
            continue
        yield _agent(agent, [one for one in agent_models if one.agent == name], settings)
        warnings = (agent.metering(one.model) for one in workers if one.agent == name)
        yield from (Diagnosis("agent", "warning", x) for x in dict.fromkeys(warnings) if x)
    try:
        yield from (Diagnosis("agent", "ok", notice.text) for notice in setup_notices(inputs))
        check_mcp_and_plugins(inputs)
    except RalphError as problem:
        yield Diagnosis("agent", "problem", str(problem))


def _agents_in_sandbox(
    inputs: LoopInputs, executor: LocalExecutor, tip: str
) -> Iterator[Diagnosis]:
    """Start each agent as an attempt would, but only to ask for its version. Try its hooks."""
    settings = inputs.settings
    for model in {one.agent: one for one in preflight.agent_models_in_use(inputs)}.values():
        try:
            (agent := agents.find_agent(model.agent, settings)).check()
        except RalphError:
            continue  # reported already
        built_in = isinstance(agent, agents.BuiltIn)
        if not (program := _program(agent)):
            continue
        with trial_of(model, settings, executor, tip, Callbacks()) as trial:
            fault, hooks = trial.start_fault(program, built_in), list(trial.broken_hooks())
        if fault:
            fix = "Install it in a folder on PATH, and try it in `ralph sandbox shell`."
            text = f"{one_line(program)} can't start in the sandbox: {fault}\n{fix}"
            yield Diagnosis("agent", "problem", text)
        else:
            how = "starts" if built_in else "is there"
            yield Diagnosis("agent", "ok", f"{one_line(program)} {how} in the sandbox")
        for hook in hooks:
            yield Diagnosis("agent", "problem" if hook.blocks else "warning", hook.text)


def _program(agent: agents.Agent) -> str | None:
    """The agent's program, unless only a shell could work out which it is."""
    if isinstance(agent, agents.BuiltIn):
        return agent.cli.program
    command = getattr(agent, "command", None)
    words = words_of(command.run or command.acp) if isinstance(command, CustomAgent) else []
    return next((word for word in words[:1] if re.fullmatch(r"[\w./ +-]+", word)), None)


def _agent(agent: agents.Agent, agent_models: list[AgentModel], settings: Settings) -> Diagnosis:
    names = ", ".join(show_agent_model(one.agent, one.model) for one in agent_models)
    if not isinstance(agent, agents.BuiltIn):
        return Diagnosis("agent", "ok", f"{names}: a command of your own, which wasn't run")
    if not (version := agent.version()):
        fix = f"Install it again with `{agent.cli.install}`."
        return Diagnosis("agent", "warning", f"`{agent.cli.program} --version` fails. {fix}")
    if login := agent.login():
        return Diagnosis(
            "agent", "ok", f"{names}, version {version}, login from {login} (not tried)"
        )
    text = f"{names}, version {version}: no key or login file was found"
    if settings.sandbox != "none":
        text += ", and a keychain is out of the sandbox's reach"
    return Diagnosis("agent", "warning", f"{text}. If it needs one, {agent.cli.login}.")


def _confinement(sandbox: Sandbox, spare: Path) -> Iterator[Diagnosis]:
    if sandbox.name == "none":
        yield Diagnosis("sandbox", "warning", f"{sandbox.warnings[0]} Use --sandbox auto.")
        return
    yield from (Diagnosis("sandbox", "warning", warning) for warning in sandbox.warnings)
    (folder := spare / "trial").mkdir()
    found = leaks(sandbox, folder)
    if sys.platform == "darwin" and sandbox.name == "srt" and found == [SERVER]:  # it has warned
        yield Diagnosis("sandbox", "ok", "srt kept a command from files outside its workspace")
    elif found:
        text = f"{sandbox.name} doesn't confine: a command in it could {', '.join(found)}."
        yield Diagnosis("sandbox", "problem", f"{text} Reinstall it, or choose another --sandbox.")
    else:
        text = "kept a command from files outside its workspace and from a server on this machine"
        yield Diagnosis("sandbox", "ok", f"{sandbox.name} {text}")


def _gates(
    inputs: LoopInputs, checkout: Checkout, executor: Executor, spare: Path, callbacks: Callbacks
) -> Iterator[Diagnosis]:
    settings = inputs.settings
    branch = branch_read_only(inputs, checkout, spare)
    for warning in (*branch.warnings, *checkout.caveats()):
        yield Diagnosis("git", "warning", warning)
    if place := branch.checked_out_at():
        text = f"{branch.name} is checked out in {place}, so the loop would wait."
        yield Diagnosis("git", "problem", f"{text} Switch to another branch there.")
    if lagging := behind(inputs.loop):
        yield Diagnosis("git", "warning", f"{lagging.describe(branch.name)} Use `ralph sync`.")
    if changed := preflight.uncommitted_work(inputs, checkout):
        text = (
            f"The job won't see uncommitted changes: {join_some(changed, 8)}. Commit what it needs."
        )
        yield Diagnosis("git", "warning", text)
    state = Journal(inputs.loop).state
    settings = with_adopted_gates(settings, state.found_gates)
    if not settings.gates:
        yield Diagnosis("gates", "warning", "There are none to run. Name one with --verify.")
    try:
        preflight.check_parts(inputs, checkout)
    except RalphError as problem:
        yield Diagnosis("gates", "problem", str(problem))
    for line in preflight.judging_script_lines(inputs, checkout):
        yield Diagnosis("gates", "ok", line)
    # With no gate, one that does nothing still has the set-up run and the services start.
    tip, gates = branch.tip(), settings.gates or (Gate(name="set-up", run="true"),)
    measured = executor.run_gates(
        GateRequest(settings, tip, gates, spare, "tip", inputs.holdouts), callbacks
    )
    finder = FaultFinder(inputs, measured.refused)
    explained = False
    for gate in gates:
        result = measured.gates[gate.name]
        aside = state.known_failures.get(gate.name, excusable_failures(result))
        summary = summarize(gate, result, aside if settings.known_failures else ())
        text = f"`{one_line(gate.name)}` on {tip[:7]}: {gate_state(summary)}"
        text += f", in {show_duration(result.seconds)}"
        if failed_to_start(result):
            yield Diagnosis("gates", "problem", result.output)
        elif faults := finder.faults(gate, result):
            set_aside = summary.green and not is_unusable(result, settings.known_failures)
            fixes, explained = tuple(fault.fix for fault in faults if fault.fix), True
            text = "\n".join([text, *map(str, faults)])
            yield Diagnosis("gates", "warning" if set_aside else "problem", text, fixes)
        elif not summary.green:
            failed = sorted(ids_with_status(result, "failed"))[:4]
            ending = failed or result.output.strip().splitlines()[-4:]
            last = "".join(f"| {one_line(line, 160)}\n" for line in ending)
            text += f"\n{last}{explain_red_start(gate, result, settings.known_failures)}"
            yield Diagnosis("gates", "problem" if result.exit_code is None else "warning", text)
        elif settings.gates:
            yield Diagnosis("gates", "ok", text)
    if measured.refused and not explained:  # a fault's own fix may need no host
        flags = " ".join(f"--allow {host}" for host in measured.refused[:10])
        yield Diagnosis("gates", "warning", f"Hosts were refused. If they are needed: {flags}")
