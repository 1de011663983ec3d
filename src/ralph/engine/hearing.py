"""Putting a proposal to the judge, and what follows when the verdict keeps it from landing."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from ralph.core import events as e
from ralph.core.gates import with_earlier
from ralph.core.results import Measurement
from ralph.core.settings import Gate
from ralph.engine.attempts import Proposal
from ralph.engine.briefing import FEEDBACK
from ralph.engine.calls import cut_short
from ralph.engine.gates import Gates
from ralph.engine.pictures import pictures
from ralph.engine.readers import consult, reviewer_of
from ralph.engine.run import Run
from ralph.judge.verdict import Case, Court, Verdict


def hearing(
    run: Run,
    gates: Gates,
    proposal: Proposal,
    tip: Measurement,
    candidate: Measurement,
    before_spending: Callable[[], object] = lambda: None,
) -> tuple[Case, Court]:
    task, iteration = proposal.task, proposal.iteration
    folder, reviewer = run.loop.iteration_folder(iteration), reviewer_of(run.settings)

    def ask_reviewer(prompt: str, commit: str, files: Mapping[str, bytes]) -> str | None:
        assert reviewer
        before_spending()
        return consult(run, reviewer, "review", iteration, task, prompt, commit, files)

    def measure(commit: str, chosen: tuple[Gate, ...], label: str) -> Measurement:
        # With several workspaces, the one that is free may not be the one that built the candidate.
        anew = commit == candidate.commit and (run.settings.jobs > 1 or run.settings.temporal)
        to_run = with_earlier(chosen, gates.of(task)) if anew else chosen
        measured = gates.measure(commit, to_run, folder, label, iteration, again=True)
        return replace(measured, gates={gate.name: measured.gates[gate.name] for gate in chosen})

    case = Case(
        task=task,
        settings=run.settings,
        gates=gates.of(task),
        check_was_red=run.state.records[task.key].check_was_red,
        tip=tip,
        candidate=candidate,
        known_failures=gates.known_failures,
        claimed=proposal.claimed,
        approved=proposal.approved,
        rounds=run.state.run.streaks[task.key].refuted,
        pictures=pictures(run, gates, iteration, tip, candidate if candidate is not tip else None),
    )
    return case, Court(
        commits=run.commits, measure=measure, ask_reviewer=ask_reviewer if reviewer else None
    )


def not_landed(
    run: Run, proposal: Proposal, verdict: Verdict, ending: e.IterationEnded
) -> list[e.Event]:
    if verdict.decision == "hold":
        return [
            replace(ending, result="held"),
            e.TaskParked(ending.task, "approval", verdict.reason),
        ]
    if verdict.decision == "undecided":
        cut = cut_short(run, proposal.task)
        ending = replace(
            ending, result="interrupted", reason=cut or verdict.reason, fingerprint=None
        )
        return [ending] if cut else [ending, e.TaskParked(ending.task, "blocked", verdict.reason)]
    folder = run.loop.iteration_folder(proposal.iteration)
    folder.mkdir(parents=True, exist_ok=True)
    feedback = "\n\n".join([*proposal.warnings, verdict.feedback])
    (folder / FEEDBACK).write_text(feedback, "utf-8", "replace")
    return [replace(ending, refuted=verdict.refuted)]
