"""`--learn`: an agent reads what was sent back, and proposes lessons for the instructions."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from ralph import prompts
from ralph.api.lessons import lesson_list
from ralph.api.lessons.lesson_file import (
    ProposedLessons,
    document_of,
    drop_lessons,
    learn_file,
    own_prompt,
    prepare_lesson_edit,
    save_lessons,
    waiting_lessons,
)
from ralph.core import events as e
from ralph.core.budget import hard_ceiling_reached
from ralph.core.reply import UnusableAnswer
from ralph.core.routing import ladder
from ralph.core.text import fenced, head, one_line, sections
from ralph.engine.agent_calls import ask_read_only, reviewer_of
from ralph.engine.inputs import LoopInputs
from ralph.engine.jobs import Job
from ralph.engine.prompt import FEEDBACK
from ralph.engine.rounds import Work
from ralph.engine.run import Run
from ralph.errors import BadInput, RalphError
from ralph.store.journal import read_events
from ralph.system.files import read_text

MAX_ANSWERS = 2
_MAX_REJECTIONS = 12  # the latest


def check_learning(inputs: LoopInputs) -> None:
    if inputs.settings.learn:
        learn_file(inputs)
    elif inputs.origins.get("learn_file") == "flag":
        raise BadInput("--learn-file names the file that --learn changes. Add --learn.")


def learning(work: Work) -> Work:
    def worked(run: Run) -> e.RunEnded:
        before = run.state.last_iteration
        ending = work(run)
        if run.settings.learn and run.state.last_iteration > before:
            try:
                _learn(run, ending)
            except (RalphError, OSError) as problem:
                run.record(e.Notice(f"Nothing was learned. {problem}", warning=True))
        return ending

    return worked


def _learn(run: Run, ending: e.RunEnded) -> None:
    if not (rejections := list(_rejections(run, _this_round(run)))):
        run.record(e.Notice("No work was sent back, so there is nothing to learn."))
        return
    if ending.outcome == "failed":
        raise RalphError("The run failed.")
    loop, file = run.loop, learn_file(run.inputs)
    change = _ask(run, file, rejections[-_MAX_REJECTIONS:])
    if not (change.add or change.remove):
        run.record(e.Notice("The agent found no lesson worth keeping."))
        return
    name = "" if file == own_prompt(loop) else loop.inside(file) or str(file)
    save_lessons(loop, ProposedLessons(name, change))
    revision = prepare_lesson_edit(loop, file, change)
    run.record(*map(e.Notice, revision.diff.splitlines()))
    if run.settings.learn == "apply":
        revision.apply()
        drop_lessons(loop)
        run.record(e.Notice(f"That change to {revision.name} is made (--learn=apply)."))
    else:
        how = f"`ralph approve {loop.name} --lessons`"
        run.record(e.Notice(f"A change to {revision.name} is proposed: {how}", warning=True))


def _ask(run: Run, file: Path, rejections: Sequence[str]) -> lesson_list.LessonChange:
    settings, faults = run.settings, ""
    reader = reviewer_of(settings) or ladder(settings)[-1]
    for _ in range(MAX_ANSWERS):
        _check_may_spend(run)
        run.record(e.Notice("Reading the rejections for lessons."))
        text = document_of(run.loop, file).text
        prompt = _prompt(run, file, text, rejections, faults)
        if (
            answer := ask_read_only(
                Job.of(run), reader, "learn", prompt, run.inputs.copies(), purpose="learn"
            )
        ) is None:
            _check_may_spend(run)
            raise RalphError("The agent failed.")
        try:
            return lesson_list.read_change(answer, text)
        except UnusableAnswer as unusable:
            faults = str(unusable)
    raise RalphError(f"The agent's answers can't be used: {one_line(faults.removeprefix('- '))}")


def _check_may_spend(run: Run) -> None:
    if run.stop_requested():
        raise RalphError("The run was asked to stop.")
    if reason := hard_ceiling_reached(run.settings.limits, run.state.run, run.now()):
        raise RalphError(reason)


def _this_round(run: Run) -> list[e.Event]:
    """The events of this round, with the work that a person sent back just before it."""
    events: list[e.Event] = []
    for event in read_events(run.loop)[0]:
        fresh = isinstance(event, e.RunStarted) and not event.continued
        if fresh or isinstance(event, e.RoundStarted):
            begun = [at for at, one in enumerate(events) if isinstance(one, e.IterationStarted)]
            since = events[begun[-1] if begun else 0 :]
            events = [one for one in since if isinstance(one, e.SentBack)]
        events.append(event)
    return events


def _rejections(run: Run, events: Sequence[e.Event]) -> Iterator[str]:
    """Describe each rejection, and each landing that repaired one."""
    unrepaired: set[e.TaskRef] = set()
    for event in events:
        match event:
            case e.SentBack(task=task):
                what, text = "a person sent its work back", event.reason
                unrepaired.add(task)
            case e.IterationEnded(task=task, result="rejected"):
                what = f"iteration {event.iteration} was rejected: {one_line(event.reason, 300)}"
                text = read_text(run.loop.iteration_folder(event.iteration) / FEEDBACK)
                unrepaired.add(task)
            case e.IterationEnded(task=task, result="landed") if task in unrepaired:
                what = f"iteration {event.iteration} put that right, as commit {event.commit}"
                text = event.summary
                unrepaired.remove(task)
            case _:
                continue
        told = f"\n\n{fenced(head(text, 1500))}" if text.strip() else ""
        yield f"### {one_line(f'{task.id} {task.title}', 120)}: {what}{told}"


def _prompt(run: Run, file: Path, text: str, rejections: Sequence[str], faults: str) -> str:
    waiting = waiting_lessons(run.loop)
    texts = {
        f"The instructions, in `{run.loop.inside(file) or file.name}`": fenced(head(text, 12_000)),
        "The lessons among them": _bullets(lesson_list.lessons_in(text)),
        "Proposed earlier, and not approved yet (your answer replaces these)": _bullets(
            waiting.change.add if waiting else ()
        ),
        "What was sent back": "\n\n".join(rejections),
        "Why the runner couldn't use the last answer": faults,
    }
    return prompts.text("learn").format(
        sections=sections(texts),
        heading=lesson_list.HEADING,
        longest=lesson_list.LONGEST_LESSON,
        most=lesson_list.MAX_CHANGES,
        total=lesson_list.MAX_LESSONS,
    )


def _bullets(lines: Sequence[str]) -> str:
    return head("\n".join(f"- {line}" for line in lines), 6000)
