"""The check before a long run: whether it could start, and what would spoil it."""

import sys
from collections.abc import Generator, Iterator
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from ralph import agents
from ralph.api import cluster, preflight
from ralph.api.find_loop import loop_to_run, repository_root
from ralph.api.sandbox_shell import branch_as_it_would_be, controls_so_far, spare_folder
from ralph.api.session import sandbox_for, without_secrets
from ralph.cluster.ledger import Ledger
from ralph.config import Layer
from ralph.core.event_lines import gate_state, show_limits
from ralph.core.routing import ladder, parse_rung, show_rung
from ralph.core.settings import Limits, Rung, Settings
from ralph.core.text import one_line, some
from ralph.core.units import count, show_duration
from ralph.engine.inputs import Controls, read_controls
from ralph.engine.prompt import TASK_BYTES, task_text
from ralph.engine.startup import meaning_of_red
from ralph.errors import CannotWork, RalphError
from ralph.judge.compare import set_aside, summarize
from ralph.repo import Checkout
from ralph.sandbox import Sandbox
from ralph.sandbox.leak_check import SERVER, leaks
from ralph.store.journal import Journal
from ralph.store.loops import DEFAULT, Loop
from ralph.system.git import git
from ralph.work.executor import Executor, MeasureRequest, Watch
from ralph.work.local_executor import LocalExecutor

Topic = Literal["git", "loop", "tasks", "limits", "agent", "sandbox", "cluster", "gates"]
MOST_CRITERIA = 8


@dataclass(frozen=True)
class Finding:
    topic: Topic
    level: Literal["ok", "warning", "problem"]  # with a problem, a run can't or shouldn't start
    text: str  # unless it is ok, this ends with the fix


def examine(name: str | None, flags: Layer, start: Path) -> Iterator[Finding]:
    """Findings as they are made. Nothing in the checkout changes, and no model is called."""
    said = set()
    for finding in _findings(name, flags, start):
        if finding.text not in said:  # a fault can stand in the way of several checks
            said.add(finding.text)
            yield finding


def _findings(name: str | None, flags: Layer, start: Path) -> Iterator[Finding]:
    checkout = None
    try:
        version = git(start, "--version")
        loop = loop_to_run(name, start) if name or repository_root(start) else Loop(start, DEFAULT)
    except CannotWork as problem:
        yield Finding("git", "problem", str(problem))
        return
    try:
        checkout = Checkout.find(loop.root)
        yield Finding("git", "ok", f"{version}, in {checkout.root}")
    except RalphError as problem:
        yield Finding("git", "problem", str(problem))

    if not (controls := (yield from _controls(loop, flags, checkout))):
        return
    settings = controls.settings
    yield from _limits(controls)
    if settings.temporal:
        yield from _cluster(controls, checkout) if checkout else ()
        return
    with without_secrets(controls), ExitStack() as stack:
        yield from _agents(controls)
        spare = stack.enter_context(spare_folder())
        topic: Topic = "sandbox"
        try:
            sandbox = stack.enter_context(sandbox_for(_apart(loop, checkout, spare), settings))
            yield from _confinement(sandbox, spare)
            topic = "gates"
            if checkout:
                executor = LocalExecutor(checkout, spare / "benches", sandbox)
                yield from _gates(controls, checkout, executor, spare)
        except RalphError as problem:
            yield Finding(topic, "problem", str(problem))


def _cluster(controls: Controls, checkout: Checkout) -> Iterator[Finding]:
    """The agent and the sandbox are each worker's, and the gates are run by one."""
    settings = controls.settings
    warnings = list(cluster.caveats(settings, checkout))
    try:
        cluster.check_settings(settings)
        with spare_folder() as spare:
            tip, ledger = branch_as_it_would_be(controls, checkout, spare).tip(), Ledger(spare)
            with cluster.reached(controls.loop, settings, tip, warnings.append, ledger) as executor:
                text = f"{settings.temporal} answers, and {settings.git_remote} takes pushes"
                yield Finding("cluster", "ok", text)
                yield Finding("cluster", "ok", f"Worker {executor.free_worker()} takes work")
                yield from _gates(controls, checkout, executor, spare)
    except RalphError as problem:
        yield Finding("cluster", "problem", str(problem))
    yield from (Finding("cluster", "warning", warning) for warning in warnings)


def _apart(loop: Loop, checkout: Checkout | None, spare: Path) -> Loop:
    """A sandbox needs a checkout to look at, so outside any it is shown an empty one."""
    if checkout:
        return loop
    git(spare, "init", "-q", "empty")
    return Loop(spare / "empty", DEFAULT)


def _controls(
    loop: Loop, flags: Layer, checkout: Checkout | None
) -> Generator[Finding, None, Controls | None]:
    try:
        controls = controls_so_far(loop, flags)
    except RalphError as problem:
        yield Finding("loop", "problem", str(problem))
        return None
    if not checkout:
        return controls
    try:
        preflight.check_controls(read_controls(loop, flags))
        words = f"{loop.name}, with the plan {controls.plan_name}"
        yield Finding("loop", "ok", words if controls.plan_name else f"{loop.name}, with a goal")
    except RalphError as problem:
        yield Finding("loop", "problem", str(problem))
    if loop.running():
        fix = f"Wait for it, or end it with `ralph stop {loop.name}`."
        yield Finding("loop", "problem", f"It is running already. {fix}")
    if controls.plan_name:
        yield from _tasks(controls)
    return controls


def _tasks(controls: Controls) -> Iterator[Finding]:
    tasks = [task for task in controls.plan.tasks if task.status == "open" and not task.for_person]
    yield Finding("tasks", "ok", f"{len(tasks):,} open of {len(controls.plan.tasks):,}")
    vague = [task.id for task in tasks if not task.criteria and not task.check]
    if vague and not controls.address:  # an issue can have neither
        text = f"No acceptance criteria: {some(vague, 8)}. Add some, or a `check` command."
        yield Finding("tasks", "warning", text)
    if large := [
        task.id
        for task in tasks
        if len(task.criteria) > MOST_CRITERIA
        or len(task_text(task).encode(errors="replace")) > TASK_BYTES
    ]:
        size = f"over {MOST_CRITERIA} criteria or {TASK_BYTES:,} bytes"
        text = f"Likely too large for one iteration ({size}): {some(large, 8)}. Split each."
        yield Finding("tasks", "warning", text)
    if len(tasks) > (most := controls.settings.limits.iterations):
        text = f"{count(most, 'iteration')} can't finish {len(tasks):,} tasks."
        yield Finding("tasks", "warning", f"{text} Raise the ceiling, as in -n {2 * len(tasks)}.")


def _limits(controls: Controls) -> Iterator[Finding]:
    origins = {f"limits.{name}": "default" for name in Limits.model_fields} | controls.origins
    yield Finding("limits", "ok", show_limits(dict(controls.settings.limits), origins))


def _agents(controls: Controls) -> Iterator[Finding]:
    settings = controls.settings
    workers = [*ladder(settings), *map(parse_rung, settings.fallback)]
    rungs = preflight.rungs_in_use(controls)
    for name in dict.fromkeys(rung.agent for rung in rungs):
        try:
            agent = agents.find_agent(name, settings)
            agent.check()
        except RalphError as problem:
            yield Finding("agent", "problem", str(problem))
            continue
        yield _agent(agent, [rung for rung in rungs if rung.agent == name], settings)
        warnings = (agent.metering(rung.model) for rung in workers if rung.agent == name)
        yield from (Finding("agent", "warning", x) for x in dict.fromkeys(warnings) if x)


def _agent(agent: agents.Agent, rungs: list[Rung], settings: Settings) -> Finding:
    names = ", ".join(show_rung(rung.agent, rung.model) for rung in rungs)
    if not isinstance(agent, agents.BuiltIn):
        return Finding("agent", "ok", f"{names}: a command of your own, which wasn't run")
    if not (version := agent.version()):
        fix = f"Install it again with `{agent.cli.install}`."
        return Finding("agent", "warning", f"`{agent.cli.program} --version` fails. {fix}")
    if login := agent.login():
        return Finding("agent", "ok", f"{names}, version {version}, login from {login} (not tried)")
    text = f"{names}, version {version}: no key or login file was found"
    if settings.sandbox != "none":
        text += ", and a keychain is out of the sandbox's reach"
    return Finding("agent", "warning", f"{text}. If it needs one, {agent.cli.login}.")


def _confinement(sandbox: Sandbox, spare: Path) -> Iterator[Finding]:
    if sandbox.name == "none":
        yield Finding("sandbox", "warning", f"{sandbox.warnings[0]} Use --sandbox auto.")
        return
    yield from (Finding("sandbox", "warning", warning) for warning in sandbox.warnings)
    (folder := spare / "trial").mkdir()
    found = leaks(sandbox, folder)
    if sys.platform == "darwin" and sandbox.name == "srt" and found == [SERVER]:  # it has warned
        yield Finding("sandbox", "ok", "srt kept a command from files outside its workspace")
    elif found:
        text = f"{sandbox.name} doesn't confine: a command in it could {', '.join(found)}."
        yield Finding("sandbox", "problem", f"{text} Reinstall it, or choose another --sandbox.")
    else:
        text = "kept a command from files outside its workspace and from a server on this machine"
        yield Finding("sandbox", "ok", f"{sandbox.name} {text}")


def _gates(
    controls: Controls, checkout: Checkout, executor: Executor, spare: Path
) -> Iterator[Finding]:
    settings = controls.settings
    branch = branch_as_it_would_be(controls, checkout, spare)
    for warning in (*branch.notices, *checkout.caveats()):
        yield Finding("git", "warning", warning)
    if place := branch.checked_out_at():
        text = f"{branch.name} is checked out in {place}, so the loop would wait."
        yield Finding("git", "warning", f"{text} Switch to another branch there.")
    frozen = tuple(f"{name}/" for name in controls.frozen())
    if changed := [name for name in checkout.uncommitted() if not f"{name}/".startswith(frozen)]:
        text = f"The job won't see uncommitted changes: {some(changed, 8)}. Commit what it needs."
        yield Finding("git", "warning", text)
    if not settings.gates:
        yield Finding("gates", "warning", "There are none to run. Name one with --verify.")
        return
    try:
        preflight.check_parts(controls, checkout)
    except RalphError as problem:
        yield Finding("gates", "problem", str(problem))
    tip, known = branch.tip(), Journal(controls.loop).state.known_failures
    request = MeasureRequest(settings, tip, settings.gates, spare, "tip", controls.holdouts)
    measured = executor.measure(request, Watch())
    for gate in settings.gates:
        result = measured.gates[gate.name]
        aside = known.get(gate.name, set_aside(result))
        summary = summarize(gate, result, aside if settings.known_failures else ())
        text = f"`{one_line(gate.name)}` on {tip[:7]}: {gate_state(summary)}"
        text += f", in {show_duration(result.seconds)}"
        if summary.green:
            yield Finding("gates", "ok", text)
        else:
            ending = result.output.strip().splitlines()[-4:]
            last = "".join(f"| {one_line(line, 60)}\n" for line in ending)
            meaning = meaning_of_red(gate, result, settings.known_failures)
            yield Finding("gates", "warning", f"{text}\n{last}{meaning}")
    if measured.refused:
        flags = " ".join(f"--allow {host}" for host in measured.refused[:10])
        yield Finding("gates", "warning", f"Hosts were refused. If they are needed: {flags}")
