"""A loop's inputs: its settings, plan, instructions and hidden tests, read at one moment."""

import os
import shlex
from contextlib import closing, nullcontext
from dataclasses import dataclass
from pathlib import Path

from ralph import plans, prompts
from ralph.config import Layer, read_settings
from ralph.core.gate_list import gates_for
from ralph.core.settings import Gate, Settings
from ralph.core.tasks import Plan
from ralph.core.text import join_some
from ralph.errors import BadInput
from ralph.plans.documents import read_user_text
from ralph.plans.reading import split_part
from ralph.plans.source import FileSource, GoalSource, PlanSource
from ralph.store.journal import Journal
from ralph.store.loops import LOOPS, Loop
from ralph.system.files import walk
from ralph.trackers.address import is_address
from ralph.trackers.issue_source import IssueSource

_MAX_COPIED_BYTES = 20_000_000  # a file


class NoGate(BadInput):
    def __init__(self, detected: list[Gate]) -> None:
        flags = " ".join(f"--verify {shlex.quote(gate.command)}" for gate in detected)
        how = f"This project has: {flags}" if detected else 'Name one, as in --verify "pytest"'
        super().__init__(
            f"There is no gate, so nothing could be verified. {how}\n"
            "Gates can also go in loop.toml. To take the agent's word instead, pass --no-verify."
        )
        self.detected = detected


@dataclass(frozen=True)
class LoopInputs:
    loop: Loop
    settings: Settings
    origins: dict[str, str]
    source: PlanSource
    plan: Plan
    instructions: str
    holdouts: dict[str, dict[str, bytes]]  # files, by gate
    instructions_file: Path | None = None  # unless they are the default ones

    @property
    def plan_name(self) -> str | None:
        return self.source.name_of(self.plan)

    @property
    def memory_file(self) -> Path:
        own = self.plan.memory_file
        return own if own and self.loop.inside(own) else self.loop.folder / "memory.md"

    @property
    def prd_file(self) -> Path | None:
        files = (self.loop.folder / "PRD.md", self.plan.prd_file)
        return next((file for file in files if file and file.is_file()), None)

    def gate_conditions(self, gate: Gate) -> object:
        """Everything that the gate's result depends on, besides the gate and the tree."""
        s, hidden_tests = self.settings, self.holdouts.get(gate.name)
        servers = s.services, s.reset
        return s.setup, s.copied, s.env, s.allow, s.limits.gate_time, hidden_tests, servers

    def frozen(self) -> tuple[str, ...]:
        """The paths of the loop's own files, which a candidate can't change."""
        plan = self.plan
        own = [*plan.files, self.memory_file, plan.prompt_file, plan.prd_file, plan.steering_file]
        if plan.files:
            own.append(plan.path)
        own += [link for link in _links_in(self.loop.root) if Path(os.path.realpath(link)) in own]
        names = {self.loop.inside(path) for path in own if path}
        return (LOOPS, *sorted(name for name in names if name and name != "."))

    def copies(self) -> dict[str, bytes]:
        """The copies of the loop's and the plan's files that an agent gets, by path."""
        hidden = {self.loop.resolve(gate.holdout) for gate in self.settings.gates if gate.holdout}
        files = _files_in(self.loop.folder, leave={self.loop.history, *hidden})
        files += [self.loop.root / name for name in self.frozen()]
        copies = {
            name: file.read_bytes()
            for file in files
            if (name := self.loop.inside(file))
            and file.is_file()
            and file.resolve().is_relative_to(self.loop.root)
            and file.stat().st_size <= _MAX_COPIED_BYTES
        }
        return copies | {self.memory_name: read_user_text(self.memory_file).encode()}

    @property
    def memory_name(self) -> str:
        return self.memory_file.relative_to(self.loop.root).as_posix()


def read_inputs(
    loop: Loop, flags: Layer, online: bool = True, sources: dict[str, PlanSource] | None = None
) -> LoopInputs:
    """Read a loop's files. A tracker stays connected only if `sources` is given to hold it."""
    settings, origins = read_settings(loop, flags)
    source = plan_source(loop, settings)
    passed = {*settings.env, *(name for agent in settings.agents.values() for name in agent.env)}
    if both := sorted(passed.intersection(source.token_variables)):
        raise BadInput(
            f"env: {both[0]} is for the tracker, and an agent that reads issues never gets it. "
            "If the work needs a token, pass one of its own under another name."
        )
    if sources is not None and source.token_variables:
        source = sources.setdefault(settings.tasks or "", source)
    with closing(source) if sources is None else nullcontext():
        plan = source.read(online)
    if not settings.no_verify:
        commands = [gate.command for gate in settings.gates]
        more = gates_for([check for check in plan.checks if check not in commands], settings.gates)
        settings = settings.model_copy(update={"gates": (*settings.gates, *more)})
        if not (settings.gates or (settings.adopt_gates and _gets_gates_later(loop))):
            from ralph import project  # imported late, to keep `ralph status` quick

            # In a project with no checks at all, the first acceptance tests become the gate.
            detected = project.detect_gates(loop.root)
            if detected or not (settings.acceptance and settings.adopt_gates):
                raise NoGate(detected)
    files = (loop.folder / "PROMPT.md", plan.prompt_file)
    own = next((file for file in files if file and file.is_file()), None)
    holdouts = {gate.name: _holdout(loop, gate.holdout) for gate in settings.gates if gate.holdout}
    instructions = read_user_text(own) if own else prompts.text("instructions")
    return LoopInputs(loop, settings, origins, source, plan, instructions, holdouts, own)


def _gets_gates_later(loop: Loop) -> bool:
    """Whether the loop's work has given the project its checks, or there is no code to check."""
    from ralph.project.new_project import has_no_code

    return bool(Journal(loop).state.found_gates.commands) or has_no_code(loop.root)


def plan_source(loop: Loop, settings: Settings) -> PlanSource:
    if settings.goal:
        return GoalSource(loop, settings.goal)
    if settings.tasks and is_address(settings.tasks):
        return IssueSource(loop, settings.tasks)
    path = plan_path(loop, settings.tasks) if settings.tasks else find_plan(loop)
    return FileSource(loop, path, may_be_empty=bool(settings.watch or settings.every))


def plan_path(loop: Loop, tasks: str) -> Path:
    """Resolve the `tasks` setting, which may be FILE#PART."""
    file, sign, part = tasks.partition("#")
    if sign and not loop.resolve(tasks).exists() and loop.resolve(file).is_file():
        return Path(f"{loop.resolve(file)}#{part}")
    return loop.resolve(tasks)


def find_plan(loop: Loop) -> Path:
    if (own := loop.folder / "tasks.json").is_file():
        return own
    match plans.find(loop.root):
        case [only]:
            return only
        case []:
            raise BadInput(
                'There is nothing to work on. Pass --tasks PLAN or --prompt "GOAL", '
                'or start with `ralph init` or `ralph plan "IDEA"`.'
            )
        case several:
            unfinished = [path for path in several if _has_work(loop, path)]
            if (
                chosen := _found_before(loop, several, unfinished)
                or unfinished[: len(unfinished) == 1]
            ):
                return chosen[0]
            several = unfinished or several
            names = join_some([loop.inside(path) or str(path) for path in several], 6)
            raise BadInput(f"There are several plans: {names}. Choose one with --tasks.")


def _has_work(loop: Loop, path: Path) -> bool:
    try:
        plan = plans.load(path, loop.root)
    except BadInput:
        return True
    return bool(plan.doubts) or any(task.status in ("open", "blocked") for task in plan.tasks)


def _found_before(loop: Loop, several: list[Path], unfinished: list[Path]) -> list[Path]:
    """The plan that the last run found for itself, until that is finished and another isn't."""
    state = Journal(loop).state
    start = state.run.start
    if not start or "tasks" in start.flags:
        return []
    last = split_part(loop.root / str(start.job.plan))[0]
    stays = last in unfinished or not unfinished or not state.run.ending
    return [last] if last in several and stays else []


def _holdout(loop: Loop, name: str) -> dict[str, bytes]:
    folder = loop.resolve(name)
    if not (files := _files_in(folder, leave=set())):
        raise BadInput(f"loop.toml: holdout: {folder} is no folder with files in it. Fix the path.")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def _links_in(folder: Path) -> list[Path]:
    with os.scandir(folder) as entries:
        return [Path(entry.path) for entry in entries if entry.is_symlink()]


def _files_in(folder: Path, leave: set[Path]) -> list[Path]:
    found = walk(folder, skip=lambda path: path.name in (".git", "__pycache__") or path in leave)
    return [path for path in found if path.is_file()]
