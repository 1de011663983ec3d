"""Opens a loop for work: its lock, sandbox, branch, journal and log, with its secrets hidden."""

import tempfile
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from ralph import agents
from ralph.api import cluster
from ralph.config import Layer
from ralph.core import events as e
from ralph.core.event_lines import EventPrinter
from ralph.core.routing import ladder
from ralph.core.settings import Settings, variable_in
from ralph.core.state import State
from ralph.engine.inputs import LoopInputs
from ralph.engine.run import Run
from ralph.plans.identity import identify
from ralph.plans.source import PlanSource
from ralph.repo import Branch, Checkout, Commits
from ralph.sandbox import Access, Confined, Sandbox
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop, add_to_index
from ralph.store.places import cache_folder, data_folder
from ralph.store.waiting import locked_or_borrowed
from ralph.system.files import explaining_full_disk, remove_abandoned
from ralph.system.secrets import whole_environment, withheld
from ralph.trackers.github import GitHubClient
from ralph.work.agent_process import scratch_with_unrecorded_spend
from ralph.work.executor import Executor
from ralph.work.local_executor import LocalExecutor
from ralph.work.workspace import sandbox_at

MakeExecutor = Callable[[Checkout, Path, Sandbox], Executor]
_LEAST_TOKEN = 16  # a shorter one could be part of any variable by chance


def sandbox_for(loop: Loop, settings: Settings) -> closing[Sandbox]:
    return closing(sandbox_at(loop.root, settings.sandbox, ladder(settings)[0].agent))


def sandbox_for_run(loop: Loop, settings: Settings) -> closing[Sandbox]:
    """Open the sandbox. With a cluster it opens only if needed, since workers have their own."""
    if settings.temporal:
        return closing(_LazySandbox(lambda: sandbox_for(loop, settings)))
    return sandbox_for(loop, settings)


class _LazySandbox:
    name = "each worker's own"
    warnings: tuple[str, ...] = ()

    def __init__(self, start: Callable[[], closing[Sandbox]]) -> None:
        self._start, self._stack = start, ExitStack()
        self._sandbox: Sandbox | None = None
        self.private_home = self.shares_loopback = True

    def confine(self, argv: Sequence[str], access: Access) -> AbstractContextManager[Confined]:
        if not self._sandbox:
            self._sandbox = self._stack.enter_context(self._start())
        return self._sandbox.confine(argv, access)

    def close(self) -> None:
        self._stack.close()


@contextmanager
def open_run(
    inputs: LoopInputs,
    flags: Layer,
    sandbox: Sandbox,
    listeners: Iterable[Listener | None],
    interrupt: threading.Event | None = None,
    local: MakeExecutor = LocalExecutor,
    *,
    sources: dict[str, PlanSource] | None = None,
    finishing: bool = False,
) -> Iterator[Run]:
    """Lock the loop and yield its Run. With `finishing`, gates run here if the cluster is down."""
    loop, settings = inputs.loop, inputs.settings
    disks = loop.root, cache_folder(), data_folder(), Path(tempfile.gettempdir())
    lock = locked_or_borrowed(loop) if finishing else loop.locked()
    with explaining_full_disk(*disks), lock, ExitStack() as stack:
        add_to_index(loop)
        journal = Journal(loop)
        journal.listeners += filter(None, listeners)
        record_unrecorded_spend(journal, inputs)
        remove_half_written_files(inputs)
        checkout = Checkout.find(loop.root)
        commits = Commits(checkout, loop.cache / "commits")
        branch = Branch.open(commits, loop.name, inputs.plan.branch)

        here = local(checkout, loop.cache / "benches", sandbox)
        executor = stack.enter_context(
            cluster.executor_for(journal, settings, branch, here, finishing=finishing)
        )
        interrupt, sources = interrupt or threading.Event(), {} if sources is None else sources
        run = Run(loop, flags, inputs, journal, commits, branch, executor, here, interrupt, sources)
        run.add_adopted_gates()
        run.update_plan(identify(inputs.plan, journal.state))
        yield run


def log_writer(loop: Loop) -> Listener:
    """A listener that appends each event to the log of the current run."""
    printer = EventPrinter()

    def listen(event: e.Event, state: State) -> None:
        lines = [text for _, text in printer.lines(event, with_output=True)]
        if lines and state.run.start:
            file = loop.log_file(state.run.start.run)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a", encoding="utf-8") as log:
                log.write("\n".join(lines) + "\n")

    return listen


def record_unrecorded_spend(journal: Journal, inputs: LoopInputs) -> None:
    loop, prices = inputs.loop, inputs.settings.prices
    for start, counted in list(journal.state.calls.values()):
        if start.iteration is None:
            continue
        folder = loop.iteration_folder(start.iteration)
        for scratch in scratch_with_unrecorded_spend(
            loop.cache / "benches", folder, start.role in ("review", "plan")
        ):
            usage, _ = agents.read_report(scratch, counted, start.model, prices)
            if usage != counted:
                journal.record(e.Spent(start.call, usage, late=True))


def remove_half_written_files(inputs: LoopInputs) -> None:
    loop = inputs.loop
    written = [*inputs.plan.files, inputs.memory_file, loop.settings_file, loop.report_file]
    if inputs.settings.learn_file:
        written.append(loop.resolve(inputs.settings.learn_file))
    for folder in {file.resolve().parent for file in written}:
        remove_abandoned(folder)


@contextmanager
def without_secrets(inputs: LoopInputs) -> Iterator[Callable[[LoopInputs], None]]:
    """Keep the tracker's token and the notification addresses from agents and gates.

    Yields a reload hook, since loop.toml may name another secret while the run goes on.
    """
    hidden: set[str] = set()

    def hide(inputs: LoopInputs) -> None:
        environment, names = whole_environment(), inputs.source.token_variables
        names += GitHubClient.variables if inputs.settings.from_pr else ()
        tokens = [inputs.source.token, *(environment.get(name, "").strip() for name in names)]
        long = [token for token in tokens if len(token) >= _LEAST_TOKEN]
        copies = [name for name, value in environment.items() if any(t in value for t in long)]
        addresses = filter(None, map(variable_in, inputs.settings.notify))
        if new := {*names, *copies, *addresses} - hidden:
            hidden.update(new)
            stack.enter_context(withheld(new))

    with ExitStack() as stack:
        hide(inputs)
        yield hide
