"""Running a loop, from the checks before it to the report after it."""

import shlex
import threading
from collections.abc import Callable, Collection, Sequence
from contextlib import ExitStack

from ralph.api import preflight
from ralph.api.agent_setup import check_agents, check_mcp_and_plugins
from ralph.api.environment.fixes import SAVED_FLAGS
from ralph.api.lessons.learning import check_learning, learning
from ralph.api.notify.notifier import notifying, without_addresses
from ralph.api.red_start import Ask, check_start
from ralph.api.report import write_report
from ralph.api.revising.following import PullRequestFollower
from ralph.api.session import MakeExecutor, log_writer, open_run, sandbox_for_run, without_secrets
from ralph.api.starting.loop_file import formatter_files
from ralph.config import Layer, save_settings
from ralph.core import events as e
from ralph.core.placeholders import check_functions_available
from ralph.core.scheduling import STOPPED
from ralph.engine.closing_criteria import with_closing_criteria
from ralph.engine.gates import OutOfTime
from ralph.engine.inputs import LoopInputs, read_inputs
from ralph.engine.landing import recover
from ralph.engine.loop import work_through_plan
from ralph.engine.missing_work import check_until_dry, until_dry
from ralph.engine.new_gates import drop_vanished_gates
from ralph.engine.rounds import Work, check_rounds, in_rounds
from ralph.engine.run import Run
from ralph.engine.service_check import check_services
from ralph.engine.startup import check_goal, run_baseline, verify_landed
from ralph.engine.sync import warn_if_behind
from ralph.errors import RalphError, Stopped
from ralph.plans.source import PlanSource
from ralph.repo import Checkout
from ralph.sandbox import Sandbox
from ralph.store.journal import Listener
from ralph.store.loops import Loop
from ralph.system.machine import kept_awake
from ralph.work.local_executor import LocalExecutor


def run_loop(
    loop: Loop,
    flags: Layer,
    *,
    listener: Listener | None = None,
    interrupt: threading.Event | None = None,
    command: str | None = None,
    work: Work | None = None,  # in place of all that the settings ask for
    local: MakeExecutor = LocalExecutor,
    functions: Collection[str] = (),  # the Python functions that `local` can call
    step_hooks: Sequence[Callable[[], object]] = (),
    ask: Ask | None = None,  # a person, whether old failures are part of the job
) -> e.RunEnded:
    """Run a loop to its ending. `flags` outrank loop.toml. A fault before the start is raised."""
    sources: dict[str, PlanSource] = {}

    def close_sources() -> None:
        for source in sources.values():
            source.close()

    with ExitStack() as stack:
        stack.callback(close_sources)
        inputs, checkout = read_inputs(loop, flags, sources=sources), Checkout.find(loop.root)
        check = preflight.check_inputs if work else check_job
        check(inputs)
        check_functions_available(inputs.settings, functions)
        preflight.check_parts(inputs, checkout)
        check_mcp_and_plugins(inputs)
        sandbox = stack.enter_context(sandbox_for_run(loop, inputs.settings))
        listeners = [log_writer(loop), listener]
        run = stack.enter_context(
            open_run(inputs, flags, sandbox, listeners, interrupt, local, sources=sources)
        )
        run.reload_hooks.extend([stack.enter_context(without_secrets(inputs)), check])
        run.step_hooks.extend(step_hooks)
        notify = stack.enter_context(notifying(run))
        stack.callback(close_sources)  # sooner, to post the last comments while the loop is locked
        stack.enter_context(kept_awake())
        run.update_plan(run.plan_changes.take(inputs.plan, run.branch))
        if not loop.exists():
            _create(inputs, flags)
        _start(run, sandbox, command or f"ralph run {shlex.quote(loop.name)}")
        try:
            run.record(*preflight.start_notices(inputs, checkout))
            recover(run)
            warn_if_behind(run)
            run.record(*check_agents(run))
            verify_landed(run)
            check_goal(run)
            drop_vanished_gates(run)
            check_services(run, sandbox)
            run_baseline(run, explained=check_start(run, ask))
            ending = work(run) if work else _all_the_work(run, notify)
        except Stopped:
            recover(run)
            ending = STOPPED
        except OutOfTime as late:
            recover(run)
            ending = e.RunEnded("ceiling", str(late))
        except RalphError as problem:
            ending = e.RunEnded("failed", str(problem))
        run.record(ending)
        write_report(loop)
    return ending


def check_job(inputs: LoopInputs) -> None:
    for check in (preflight.check_inputs, check_rounds, check_until_dry, check_learning):
        check(inputs)


def _all_the_work(run: Run, notify: Callable[[e.RunEnded], None]) -> e.RunEnded:
    def tell(ending: e.RunEnded) -> None:
        write_report(run.loop)
        notify(ending)

    follower = PullRequestFollower(run)
    work = follower.around(learning(until_dry(with_closing_criteria(work_through_plan))))
    return in_rounds(run, work, tell, follower.while_waiting)


def _create(inputs: LoopInputs, flags: Layer) -> None:
    plan = {"tasks": inputs.plan_name} if inputs.plan_name else {}
    save_settings(inputs.loop, plan | {key: flags[key] for key in SAVED_FLAGS if key in flags})
    for file, text in formatter_files(inputs.loop).items():
        file.write_text(text)


def _start(run: Run, sandbox: Sandbox, command: str) -> None:
    last = run.state.run
    continued = bool(last.start and not last.ending)
    started = e.RunStarted(
        run=(last.start.run if last.start else 0) + (not continued),
        continued=continued,
        job=preflight.job_of(run.inputs, run.branch, sandbox.name),
        flags=dict(run.flags),
        command=command,
    )
    warnings = [*run.branch.warnings, *sandbox.warnings]
    before = last.start and last.start.job.plan
    if before and before != started.job.plan and not {"tasks", "goal"} & set(run.flags):
        warnings.append(f"The last run had another plan. To go on with it: --tasks {before}")
    run.record(
        without_addresses(started), *(e.Notice(warning, warning=True) for warning in warnings)
    )
