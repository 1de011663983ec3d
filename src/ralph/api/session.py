"""Opening a loop for work: its lock, sandbox, branch and journal."""

import tempfile
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from pathlib import Path

from ralph import agents, trackers
from ralph.api import cluster
from ralph.api.preflight import check_controls
from ralph.config import Layer
from ralph.core import events as e
from ralph.core.event_lines import Narrator
from ralph.core.routing import ladder
from ralph.core.settings import Settings, variable_in
from ralph.core.state import State
from ralph.engine.inputs import Controls
from ralph.engine.run import Run
from ralph.repo import Branch, Checkout, Commits
from ralph.sandbox import Access, Confined, Sandbox, open_sandbox
from ralph.store.journal import Journal, Listener
from ralph.store.loops import Loop, remember
from ralph.store.places import cache_folder, data_folder
from ralph.system.files import naming_the_full_disk, remove_abandoned
from ralph.system.secrets import whole_environment, withheld
from ralph.trackers.address import Address
from ralph.work.agent_process import scratch_left
from ralph.work.executor import Executor
from ralph.work.local_executor import LocalExecutor

MakeExecutor = Callable[[Checkout, Path, Sandbox], Executor]
_LEAST_TOKEN = 16  # a shorter one could be part of any variable by chance


def sandbox_for(loop: Loop, settings: Settings) -> closing[Sandbox]:
    hidden = [cache_folder(), data_folder()]
    agent = ladder(settings)[0].agent
    return closing(open_sandbox(settings.sandbox, checkout=loop.root, hidden=hidden, agent=agent))


def sandbox_for_run(loop: Loop, settings: Settings) -> closing[Sandbox]:
    """A coordinator runs nothing itself, so it needn't be able to start one."""
    if settings.temporal:
        return closing(_WhenNeeded(lambda: sandbox_for(loop, settings)))
    return sandbox_for(loop, settings)


class _WhenNeeded:
    name = "each worker's own"
    warnings: tuple[str, ...] = ()

    def __init__(self, start: Callable[[], closing[Sandbox]]) -> None:
        self._start, self._stack = start, ExitStack()
        self._sandbox: Sandbox | None = None
        self.private_home = True

    def confine(self, argv: Sequence[str], access: Access) -> AbstractContextManager[Confined]:
        if not self._sandbox:
            self._sandbox = self._stack.enter_context(self._start())
        return self._sandbox.confine(argv, access)

    def close(self) -> None:
        self._stack.close()


@contextmanager
def opened(
    controls: Controls,
    flags: Layer,
    sandbox: Sandbox,
    listener: Listener | None = None,
    interrupt: threading.Event | None = None,
    local: MakeExecutor = LocalExecutor,
    *,
    finishing: bool = False,
) -> Iterator[Run]:
    """With `finishing`, only gates are to run, and this machine stands in for a missing cluster."""
    loop, settings = controls.loop, controls.settings
    disks = loop.root, cache_folder(), data_folder(), Path(tempfile.gettempdir())
    with naming_the_full_disk(*disks), loop.locked(), ExitStack() as stack:
        remember(loop)
        journal = Journal(loop)
        journal.listener = _also_logging(loop, listener)
        count_late_spend(journal, controls)
        tidy_checkout(controls)
        checkout = Checkout.find(loop.root)
        commits = Commits(checkout, loop.cache / "commits")
        branch = Branch.open(commits, loop.name, controls.plan.branch)

        here = local(checkout, loop.cache / "benches", sandbox)
        executor = stack.enter_context(
            cluster.executor_for(journal, settings, branch, here, finishing=finishing)
        )
        yield Run(
            *(loop, flags, controls, journal, commits, branch, executor),
            check_controls=check_controls,
            interrupt=interrupt or threading.Event(),
        )


def _also_logging(loop: Loop, listener: Listener | None) -> Listener:
    narrator = Narrator()

    def listen(event: e.Event, state: State) -> None:
        lines = [text for _, text in narrator.lines(event, with_output=True)]
        if lines and state.run.start:
            file = loop.log_file(state.run.start.run)
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("a", encoding="utf-8") as log:
                log.write("\n".join(lines) + "\n")
        if listener:
            listener(event, state)

    return listen


def count_late_spend(journal: Journal, controls: Controls) -> None:
    loop, prices = controls.loop, controls.settings.prices
    for start, counted in list(journal.state.calls.values()):
        if start.iteration is None:
            continue
        folder = loop.iteration_folder(start.iteration)
        for scratch in scratch_left(loop.cache / "benches", folder, start.role != "attempt"):
            usage, _ = agents.read_report(scratch, counted, start.model, prices)
            if usage != counted:
                journal.record(e.Spent(start.call, usage, late=True))


def tidy_checkout(controls: Controls) -> None:
    loop = controls.loop
    written = [*controls.plan.files, controls.memory_file, loop.settings_file, loop.report_file]
    if controls.settings.learn_file:
        written.append(loop.resolve(controls.settings.learn_file))
    for folder in {file.resolve().parent for file in written}:
        remove_abandoned(folder)


@contextmanager
def without_secrets(controls: Controls) -> Iterator[None]:
    """For what starts gates or agents outside a run."""
    with without_token(controls.address), withheld(notice_variables(controls.settings)):
        yield


def without_token(address: Address | None, token: str = "") -> AbstractContextManager[None]:
    """Withholds the tracker's variables, and any other that holds the same token."""
    environment = whole_environment()
    names = trackers.token_variables(address) if address else ()
    tokens = [token, *(environment.get(name, "").strip() for name in names)]
    long = [one for one in tokens if len(one) >= _LEAST_TOKEN]
    copies = [name for name, value in environment.items() if any(one in value for one in long)]
    return withheld([*names, *copies])


def notice_variables(settings: Settings) -> set[str]:
    return set(filter(None, map(variable_in, settings.notify)))
