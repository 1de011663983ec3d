"""`--until-dry` with a plan: once the tasks run out, passes look for what the PRD still lacks."""

from dataclasses import dataclass, field

from ralph import prompts
from ralph.core import events as e
from ralph.core import planner_answer
from ralph.core.budget import hard_ceiling_reached
from ralph.core.reply import UnusableAnswer
from ralph.core.scheduling import MAX_FAILURES, STOPPED
from ralph.core.text import count, fenced, head, join_some, one_line, sections, tail
from ralph.engine.agent_calls import ask_read_only, reviewer_of
from ralph.engine.inputs import LoopInputs
from ralph.engine.jobs import Job
from ralph.engine.rounds import Work
from ralph.engine.run import Run
from ralph.errors import BadInput
from ralph.plans.documents import read_user_text

_SHOWN_BYTES = 30_000  # of the requirements; the agent has all of them in a file


def check_until_dry(inputs: LoopInputs) -> None:
    if not _applies(inputs):
        return
    if inputs.source.why_read_only:
        raise BadInput(
            f"--until-dry adds tasks to the plan, and {inputs.plan_name} can't take any. "
            "Use a plan in a file or a folder, or leave out --until-dry."
        )
    if not _requirements(inputs):
        prd = inputs.loop.inside(inputs.loop.folder / "PRD.md")
        raise BadInput(
            "--until-dry compares the result with a PRD, and there is none, nor a description in "
            f"the plan. Write what is to be built in {prd}, or leave out --until-dry."
        )
    if not reviewer_of(inputs.settings):
        raise BadInput(
            "--until-dry needs an agent that reads the result and changes nothing. "
            "Name one with --reviewer or --reviewer-cmd."
        )


def until_dry(work: Work) -> Work:
    found_dry: set[object] = set()  # a later round needn't pay for the same answer

    def worked(run: Run) -> e.RunEnded:
        passes = _Passes(run)
        while (ending := work(run)).outcome == "complete" and _applies(run.inputs):
            ground = run.commits.tree(run.branch.tip()), _requirements(run.inputs)
            passes.stand_on(ground)
            enough = run.settings.limits.dry_rounds
            if ground in found_dry or passes.dry >= enough:
                found_dry.add(ground)
                dry = f"{_passes(enough)} over the requirements found nothing missing."
                return e.RunEnded("complete", f"{ending.reason} {dry}")
            if cut := passes.ending():
                return cut
            passes.make_one()
        return ending

    return worked


def _applies(inputs: LoopInputs) -> bool:
    return inputs.settings.until_dry and not inputs.settings.goal


def _requirements(inputs: LoopInputs) -> str:
    prd = read_user_text(inputs.prd_file).strip() if inputs.prd_file else ""
    return "\n\n".join(filter(None, [inputs.plan.description.strip(), prd]))


def _passes(number: int) -> str:
    return "1 pass" if number == 1 else f"{number} passes in a row"


@dataclass
class _Passes:
    """The passes of a run. Each count but `number` restarts when the tree or the PRD changes."""

    run: Run
    number: int = 0
    ground: object = None
    dry: int = 0  # in a row
    failed: int = 0
    unreadable: int = 0
    fruitless: list[str] = field(default_factory=list)  # what each such pass named
    remark: str = ""  # on the last answer, for the next prompt

    def stand_on(self, ground: object) -> None:
        if ground != self.ground:
            self.ground, self.remark = ground, ""
            self.dry, self.failed, self.unreadable, self.fruitless = 0, 0, 0, []

    def ending(self) -> e.RunEnded | None:
        run = self.run
        if run.stop_requested():
            return STOPPED
        if reason := hard_ceiling_reached(run.settings.limits, run.state.run, run.now()):
            rest = "Every task is done, but the passes over the requirements aren't."
            return e.RunEnded("ceiling", f"{reason} {rest}")
        if self.failed + self.unreadable >= MAX_FAILURES:
            return e.RunEnded(
                "stalled" if self.unreadable > self.failed else "failed",
                f"{MAX_FAILURES} passes over the requirements failed or couldn't be read, "
                "so it isn't known whether anything is missing.",
            )
        if len(self.fruitless) >= MAX_FAILURES:
            return e.RunEnded(
                "stalled",
                f"The passes go in circles: {MAX_FAILURES} of them found only what counts as "
                f"done, the last: {self.fruitless[-1]}. If it isn't, use `ralph task reopen`.",
            )
        return None

    def make_one(self) -> None:
        run, dry = self.run, self.dry
        self.number, self.dry = self.number + 1, 0
        self._say("comparing the result with the requirements.")
        reader, files = reviewer_of(run.settings), run.inputs.copies()
        assert reader
        name = f"{run.loop.inside(run.loop.folder)}/requirements.md"
        files[name] = _requirements(run.inputs).encode(errors="replace")
        answer = ask_read_only(
            Job.of(run), reader, "gaps", self._prompt(name), files, purpose="gaps"
        )
        self.remark = ""
        if answer is None:
            self.failed += 1
            self._say("it failed or was cut short, which counts for nothing.", warning=True)
            return
        run.reload()
        try:
            findings = planner_answer.parse_missing_work(answer, run.inputs.plan.tasks)
        except UnusableAnswer as unusable:
            self.unreadable += 1
            self.remark = f"The runner couldn't use it:\n\n{unusable}"
            self._say(f"its answer can't be used. {unusable.faults[0]}", warning=True)
            return
        if not self._take(findings):
            self.dry = dry + 1
            self._say(f"nothing is missing ({self.dry} of {run.settings.limits.dry_rounds}).")

    def _take(self, findings: planner_answer.MissingWork) -> bool:
        """Add the findings to the plan. Returns False if there are none, skipped tasks apart."""
        again = [task for task in findings.again if task.status != "skipped"]
        if findings.new:
            named = self.run.inputs.source.add(self.run.inputs.plan, findings.new)
            self._say(f"found {count(len(named), 'thing')} missing.")
            self.run.record(*(e.TaskAdded(e.TaskRef.to(task)) for task in named))
        elif named := again:
            self.remark = (
                "It named only tasks that the plan has. If one of them left something out, "
                "name exactly that, under a title of its own."
            )
            self._say(f"found only {join_some([t.id for t in again])} once more.", warning=True)
        else:
            return False
        # New tasks are fruitless too, until work on them changes the tree.
        self.fruitless.append(
            join_some([f"{task.id} {one_line(task.title, 60)}" for task in named])
        )
        return True

    def _say(self, text: str, warning: bool = False) -> None:
        self.run.record(e.Notice(f"Pass {self.number}: {text}", warning))

    def _prompt(self, file: str) -> str:
        inputs = self.run.inputs
        whole = _requirements(inputs)
        shown = head(whole, _SHOWN_BYTES)
        more = f"\n\nThat is only their start. Read all of them in `{file}`." * (shown != whole)
        tasks = (f"- {t.id} ({t.status}): {one_line(t.title, 120)}" for t in inputs.plan.tasks)
        texts = {
            "The requirements": fenced(shown) + more,
            "The plan's tasks": tail("\n".join(tasks), 12_000),
            "The answer of the pass before you": self.remark,
        }
        return prompts.text("gaps").format(
            sections=sections(texts),
            tasks=planner_answer.MAX_FINDINGS,
            criteria=planner_answer.MAX_CRITERIA,
            description=planner_answer.MAX_DESCRIPTION,
        )
