"""Turns events into the lines shown in the terminal, in a pipe and in the run's log."""

import re
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Literal, get_args

from ralph.core import events as e
from ralph.core.proof import Proof
from ralph.core.proof_words import LEVEL_WORDS, show_answer, why_done
from ralph.core.results import GateSummary
from ralph.core.revisions import summary
from ralph.core.routing import show_agent_model
from ralph.core.scheduling import GOAL, RED_GATES, why_parked
from ralph.core.text import (
    count,
    join_some,
    one_line,
    plain,
    show_cost,
    show_duration,
    show_moment,
    show_task,
)
from ralph.core.underway import Stage

Tone = Literal["plain", "heading", "good", "bad", "warning", "faint"]
StyledLine = tuple[Tone, str]

_RESULT_TONES: dict[e.Result, Tone] = {"landed": "good", "confirmed": "good", "rejected": "bad"}
_LIMITS: dict[str, Callable[[float], str]] = {
    "iterations": lambda value: count(int(value), "iteration"),
    "cost_usd": show_cost,
    "tokens": lambda value: count(int(value), "token"),
    "time": show_duration,
    "attempt_time": lambda value: f"{show_duration(value)} an attempt",
    "gate_time": lambda value: f"{show_duration(value)} a gate",
    "task_cost_usd": lambda value: f"{show_cost(value)} a task",
}


def show_limits(limits: Mapping[str, float | None], origins: Mapping[str, str]) -> str:
    return ", ".join(
        show(value) + show_origin(origins, f"limits.{name}")
        for name, show in _LIMITS.items()
        if (value := limits.get(name))
    )


def show_origin(origins: Mapping[str, str], key: str) -> str:
    return f" ({origins[key]})" if key in origins else ""


def overview(job: e.RunSummary) -> list[str]:
    return [
        f"  Limits   {show_limits(job.limits, job.origins)}",
        f"  Plan     {job.plan}" if job.plan else f"  Goal     {one_line(job.goal or '', 100)}",
        f"  Gates    {'; '.join(one_line(gate, 100) for gate in job.gates) or 'none'}",
        f"  Agent    {job.agent}",
        *([f"  Jobs     {job.jobs}{show_origin(job.origins, 'jobs')}"] if job.jobs > 1 else []),
        f"  Sandbox  {job.sandbox}{show_origin(job.origins, 'sandbox')}",
        f"  Branch   {job.branch} at {job.tip[:7]}",
    ]


def gate_state(gate: GateSummary) -> str:
    facts = ["green" if gate.green else "red"]
    if gate.passed is not None:
        facts.append(f"{gate.passed:,} passed")
    if gate.failed:
        facts.append(f"{gate.failed:,} failed")
    if gate.findings:
        facts.append(count(gate.findings, "finding"))
    if gate.metric is not None:
        facts.append(f"at {gate.metric:g}")
    return ", ".join(facts)


def count_stages(stages: Sequence[Stage]) -> str:
    counts = Counter(stages)
    return ", ".join(f"{counts[stage]} {stage}" for stage in get_args(Stage) if counts[stage])


def how_started(start: e.IterationStarted) -> str:
    return " (repair)" if start.repair else "" if start.agent else " (judging only)"


def describe(event: e.Event) -> list[StyledLine]:
    lines = [*_run_lines(event), *_iteration_lines(event), *_task_lines(event)]
    lines += [*_acceptance_lines(event), *_review_lines(event)]
    return [(tone, plain(text)) for tone, text in lines]


def _run_lines(event: e.Event) -> Iterator[StyledLine]:
    match event:
        case e.RunStarted():
            continued = ", continued after it died" if event.continued else ""
            yield "heading", f"Loop {event.job.loop}, run {event.run}{continued}"
            yield from (("plain", line) for line in overview(event.job))
        case e.RoundStarted():
            yield "plain", ""
            yield "heading", f"A new round, from {event.tip[:7]}"
        case e.LimitsChanged():
            yield "plain", f"The limits are now: {show_limits(event.limits, {})}"
        case e.Notice():
            yield ("warning", f"! {event.text}") if event.warning else ("plain", f"  {event.text}")
        case e.FailuresSetAside() if any(event.tests.values()):
            tests = [test for failing in event.tests.values() for test in failing]
            yield "warning", f"! Set aside: {count(len(tests), 'known failure')}"
            yield from (("plain", f"    {one_line(test)}") for test in tests[:20])
            if len(tests) > 20:
                yield "plain", f"    and {len(tests) - 20:,} more"
        case e.Limited():
            until = show_moment(event.until)
            yield "warning", f"! {event.agent} is unavailable until {until}: {event.reason}"
        case e.ClockJumped():
            way, by = "forward" if event.seconds > 0 else "back", round(abs(event.seconds))
            text = f"The clock was set {way} by {show_duration(by)}; no limit counts that."
            yield "plain", f"  {text}"
        case e.Waiting() if event.reason:
            yield "warning", f"! {event.reason}"
        case e.HostsRefused():
            flags = " ".join(f"--allow {host}" for host in event.hosts[:10])
            yield "warning", f"! The sandbox refused a connection. To allow it: {flags}"
        case e.StopRequested():
            yield "warning", "! Stopping" + ("" if event.now else " after this iteration")
        case e.StopCancelled():
            yield "plain", "The stop was cancelled, so the run goes on"
        case e.RunEnded():
            tone: Tone = "good" if event.outcome == "complete" else "warning"
            yield "plain", ""
            yield tone, f"{event.outcome.capitalize()}. {event.reason}"


def _iteration_lines(event: e.Event) -> Iterator[StyledLine]:
    match event:
        case e.IterationStarted():
            name = "" if event.task.id in (GOAL, RED_GATES.id) else f"{event.task.id} "
            task = name + one_line(event.task.title, 80)
            yield "plain", ""
            yield "heading", f"Iteration {event.iteration}: {task}{how_started(event)}"
            if event.agent and event.why:
                yield "plain", f"  {show_agent_model(event.agent, event.model)}: {event.why}"
        case e.AgentStarted() if event.role == "review":
            yield "plain", f"  Asking the reviewer, {show_agent_model(event.agent, event.model)}"
        case e.Activity():
            yield "faint", f"  | {event.text}"
        case e.AgentEnded() if event.usage.tokens or event.usage.cost_usd:
            tokens = count(event.usage.tokens, "token") if event.usage.tokens else "tokens unknown"
            cost = show_cost(event.usage.cost_usd).replace("unknown", "cost unknown")
            yield "plain", f"  Agent: {show_duration(event.seconds)}, {tokens}, {cost}"
        case e.GateFinished():
            gate, where = event.gate, " on the tip" if event.on_tip else ""
            where = f"{where}, again" if event.again else where
            where = f" of {show_task(event.task.id)}{where}" if event.task else where
            took = show_duration(gate.seconds)
            yield "plain", f"  Gate {gate.name}{where}: {gate_state(gate)} ({took})"
        case e.IterationEnded(result="dry", asked=True):
            pass  # its question follows
        case e.IterationEnded():
            commit = f" {event.commit[:7]}" if event.commit and event.result == "landed" else ""
            line = f"  {event.result.capitalize()}{commit}: {event.reason}"
            yield _RESULT_TONES.get(event.result, "warning"), line
            yield from (("warning", f"  ! Flaky: {gate}") for gate in event.flaky)


def _acceptance_lines(event: e.Event) -> Iterator[StyledLine]:
    match event:
        case e.AgentStarted(role="acceptance"):
            agent = show_agent_model(event.agent, event.model)
            yield "plain", f"  Asking a fresh agent, {agent}, for acceptance tests"
        case e.AcceptanceTests(stage="written"):
            yield "plain", "  Trying the tip with what it wrote; the new tests have to fail there"
        case e.AcceptanceTests(stage="kept"):
            files = one_line(join_some(event.files))
            yield "plain", f"  Kept the acceptance tests, which fail on the tip: {files}"
            yield from (("warning", f"  ! {text}") for text in [event.reason] if text)
            yield from (("plain", f"  No test can show: {one_line(x)}") for x in event.untested)
        case e.AcceptanceTests(stage="refused"):
            yield "warning", f"  ! The acceptance tests aren't kept: {one_line(event.reason, 400)}"
        case e.AcceptanceTests(stage="none"):
            yield "warning", f"  ! It goes on with no acceptance tests: {event.reason}"
        case e.Disputed(ruling=None):
            yield "warning", f"  ! It disputes the acceptance tests: {one_line(event.reason)}"
        case e.Disputed():
            yield "plain", f"  The dispute is {event.ruling}"


def _review_lines(event: e.Event) -> Iterator[StyledLine]:
    if isinstance(event, e.ClosingReviewed):
        for one in event.answers:
            line = f"  {one_line(one.criterion, 100)}. {show_answer(one)}"
            yield "plain" if one.met else "warning", line
    if isinstance(event, e.Remarked | e.ClosingReviewed):
        yield from (("plain", f"  The reviewer remarks: {text}") for text in event.remarks)


def _task_lines(event: e.Event) -> Iterator[StyledLine]:
    match event:
        case e.AgentEnded(failure=failure) if failure and failure.kind in ("crash", "context"):
            yield "warning", f"  ! The agent failed: {one_line(failure.message)}"
        case e.CheckTried() if not event.red:
            task = show_task(event.task.id)
            yield "warning", f"! The check of {task} passes already; it is one more gate."
        case e.RevisionAsked():
            by = f" by {event.author}" if event.author else ""
            yield (
                "plain",
                f"A change to {show_task(event.task.id)} is asked for{by}: {summary(event)}",
            )
        case e.Synced():
            merged = f"Merged {count(event.commits, 'commit')} of {event.target}"
            yield "good", f"{merged} into the loop's branch, as {event.commit[:7]}."
        case e.SyncTaskAdded():
            conflicts = f"conflicts in {join_some(event.conflicts, 10)}"
            what = conflicts if event.conflicts else f"fails ({event.failures[0]})"
            yield "warning", f"! Merging {event.target} {what}, so that is the next task."
        case e.TaskAdded():
            yield "plain", f"  The agent added a task: {event.task.id} {event.task.title}"
        case e.TaskDone(backing=Proof(level=level) as proof):
            done = f"{show_task(event.task.id, 'Task')} is done, {LEVEL_WORDS[level]}"
            tone: Tone = "warning" if level == "claimed" else "good"
            yield tone, f"  {done}: {why_done(event.proof, proof)}"
        case e.TaskDone():
            yield "good", f"  {show_task(event.task.id, 'Task')} is done: {event.proof}"
        case e.TaskParked():
            yield "warning", f"  ! {why_parked(event)}"
        case e.Steered():
            whose = f" of {show_task(event.task.id)}" if event.task else ""
            yield "plain", f"For the next prompt{whose}: {one_line(event.text)}"
        case e.Answered():
            yield "plain", f"Answer for {show_task(event.task.id)}: {one_line(event.text)}"


class EventPrinter:
    """When iterations overlap, it starts each line with the iteration's number and task."""

    def __init__(self) -> None:
        self.side_by_side = False
        self._tasks: dict[int, e.TaskRef] = {}  # by iteration
        self._iterations: dict[int, int | None] = {}  # by call
        self._judged: dict[int, set[str]] = {}  # by iteration, the gates that have a result

    def lines(self, event: e.Event, with_output: bool = False) -> list[StyledLine]:
        """`with_output` adds the end of what a gate printed."""
        number = self._follow(event)
        lines = describe(event)
        if with_output and isinstance(event, e.GateFinished):
            lines += [("faint", f"    {line}") for line in event.output.splitlines()]
        task = self._tasks.get(number or 0)
        if isinstance(event, e.IterationEnded):
            self._tasks.pop(event.iteration, None)
            self._judged.pop(event.iteration, None)
        if self.side_by_side and isinstance(event, e.StopRequested) and not event.now:
            return [("warning", "! Stopping after the iterations under way")]
        if not self.side_by_side or isinstance(event, e.RunStarted):
            return lines
        if not task:  # with no heading to stand under, an indent would mislead
            return [(tone, re.sub(r"^  (?=[^ |])", "", text)) for tone, text in lines]
        if isinstance(event, e.IterationStarted):
            lines[:2] = [("heading", f"  Started{how_started(event)}: {one_line(task.title, 80)}")]
        elif isinstance(event, e.Proposed):
            lines = [("plain", "  In the merge queue")]
        elif isinstance(event, e.GateFinished) and self._starts_over(event):
            lines.insert(0, ("plain", "  Judged again, since the work ahead of it changed"))
        whose = f"[#{number} {one_line(task.id, 24)}]"
        return [
            (tone, f"{whose} {plain(line).removeprefix('  ')}")
            for tone, text in lines
            for line in text.splitlines()
        ]

    def iteration_of(self, event: e.Event) -> int | None:
        if isinstance(event, e.AgentEnded):
            return self._iterations.get(event.call)
        return getattr(event, "iteration", None)

    def _starts_over(self, event: e.GateFinished) -> bool:
        if event.again or not event.iteration:
            return False
        seen = self._judged.get(event.iteration, set())
        over = event.gate.name in seen
        self._judged[event.iteration] = {event.gate.name} | (set() if over else seen)
        return over

    def _follow(self, event: e.Event) -> int | None:
        number = self.iteration_of(event)
        match event:
            case e.RunStarted():
                self.side_by_side = event.job.jobs > 1
            case e.IterationStarted():
                # The number of jobs can be raised while a run goes on.
                self.side_by_side |= bool(self._tasks)
                self._tasks[event.iteration] = event.task
            case e.AgentStarted():
                self._iterations[event.call] = number
            case e.AgentEnded():
                self._iterations.pop(event.call, None)
        return number
