"""The start of a run: the gates on the tip, and whether earlier work is still on the branch."""

from collections.abc import Collection

from ralph.core import events as e
from ralph.core.results import GateResult
from ralph.core.scheduling import is_goal
from ralph.core.settings import Gate
from ralph.core.text import count, join_some, one_line
from ralph.engine.jobs import Job
from ralph.engine.run import Run
from ralph.judge.compare import excusable_failures


def run_baseline(run: Run, explained: Collection[str] = ()) -> None:
    """Run the gates on the tip before any money is spent, and say what each red one means."""
    gates = Job.of(run).gates
    tip = gates.on_tip(run.branch.tip())
    if known := sum(map(len, gates.known_failures.values())):
        run.record(e.Notice(f"Set aside by an earlier run: {count(known, 'known failure')}."))
    if run.settings.known_failures:
        # Once for each gate, and a gate that didn't get as far as its tests hasn't had its turn.
        failing = {
            gate.name: tests
            for gate in run.settings.gates
            if gate.name not in run.state.known_failures
            and ((tests := excusable_failures(tip.gates[gate.name])) or gates.green([gate], tip))
        }
        if failing:
            run.record(e.FailuresSetAside(failing))
    for gate in run.settings.gates:
        if gate.name not in explained and not gates.green([gate], tip):
            result = tip.gates[gate.name]
            meaning = explain_red_start(gate, result, run.settings.known_failures)
            if result.exit_code is None:
                printed = [line for line in result.output.splitlines() if line.strip()][-6:-1]
                meaning += "".join(f"\n  | {one_line(line)}" for line in printed)
            run.record(e.Notice(f"The gate `{gate.name}` is red before any work. {meaning}", True))


def explain_red_start(gate: Gate, result: GateResult, known_failures: bool) -> str:
    last = one_line(result.output.strip().rpartition("\n")[2])
    if result.exit_code is None:
        return f"{last} Nothing lands until that is fixed; see --setup and --gate-timeout."
    if result.exit_code in (126, 127):
        return (
            f"It didn't run: {last.rstrip('.')}. Unless the agent is to create that, stop now and "
            "install it, activate its environment, or pass --setup."
        )
    if gate.metric and result.metric is not None:
        return "Work lands if its number improves, and the run is complete at its target."
    if gate.metric:
        return "Its metric pattern finds no number in the output; check the pattern in loop.toml."
    if result.report is None and not result.findings:
        return (
            "While it gives no per-test results, its only progress is turning green. Give "
            "tasks their own `check`, or the gate a `junit` file, to land work in smaller steps."
        )
    if result.report and not (result.report.tests or result.report.uncollected or result.findings):
        return "It has no tests yet, so the first work to land has to bring a passing one."
    if known_failures and result.stopped_early:
        return f"Its known failures are set aside, but it stops early: {result.stopped_early}"
    backlog = "What fails is part of this job: the run is complete only when it passes."
    if excusable_failures(result) and not known_failures:
        return f"{backlog} If it isn't, pass --known-failures."
    return backlog


def verify_landed(run: Run) -> None:
    """Reopen the tasks whose landed work has left the branch, or warn if they are marked done."""
    tasks = {e.TaskRef.to(task): task for task in run.inputs.plan.tasks}
    landed = [(tasks[ref], commit) for ref, commit in run.state.landed.items() if ref in tasks]
    ticked = []
    if landed and not run.branch.holds(landed[-1][1]):
        for task in (task for task, commit in landed if not run.branch.holds(commit)):
            if task.status == "done":
                ticked.append(task.id)
            else:
                run.record(e.TaskReopened(e.TaskRef.to(task)))
    if ticked:
        gone = (
            f"The work on {join_some(ticked)} isn't on {run.branch.name}, yet the plan has it done."
        )
        run.record(e.Notice(f"{gone} If it was dropped, use `ralph task reopen`.", warning=True))


def check_goal(run: Run) -> None:
    """Reopen a met goal if its work has been merged, or if the run is meant to repeat it."""
    if run.branch.restarted or run.settings.until_dry or run.settings.every:
        ask_goal_anew(run, unless=run.state.run.done)


def ask_goal_anew(run: Run, unless: Collection[str] = ()) -> None:
    for task in run.inputs.plan.tasks:
        if is_goal(task) and task.key in run.state.done and task.key not in unless:
            run.record(e.TaskReopened(e.TaskRef.to(task)))
