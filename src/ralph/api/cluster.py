"""Whether a run's work goes to a cluster, and settling what an earlier run left on one."""

import functools
import re
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ralph.cluster import check_installed
from ralph.cluster.ledger import Ledger
from ralph.core import events as e
from ralph.core.placeholders import functions_in
from ralph.core.results import Measurement
from ralph.core.settings import Settings
from ralph.core.text import one_line, some
from ralph.core.usage import Usage
from ralph.errors import BadInput, CannotWork, RalphError
from ralph.repo import Branch, Checkout
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.system.git import try_git
from ralph.work.executor import AttemptRequest, AttemptResult, Executor, MeasureRequest, Watch

if TYPE_CHECKING:
    from ralph.cluster.executor import ClusterExecutor


def check_address(address: str) -> None:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[1]) < 65536:
        raise BadInput("--temporal takes HOST:PORT and no more, as in --temporal localhost:7233.")


def check_settings(settings: Settings) -> None:
    if url := settings.git_remote:
        from ralph.cluster.remote import check_url, without_login

        check_url(url)
        if without_login(url) != url:
            raise BadInput(
                "--git-remote has a login in it, which the journal and the list of processes "
                f"would show. Give {one_line(without_login(url))} and use a git credential "
                "helper, or give the name of a remote."
            )
    if settings.temporal:
        check_address(settings.temporal)
        if not settings.git_remote:
            raise BadInput(
                "--temporal needs --git-remote: a repository that this machine and every worker "
                "can push to, as in --git-remote origin."
            )
        for function in functions_in(settings):
            raise BadInput(
                f"{function} can't be sent to a worker. Give a command, or leave out --temporal."
            )


def check_parts(checkout: Checkout) -> None:
    check_installed()
    lfs = ("-E", "^[^#]*[[:space:]]filter=lfs", "--", ":(glob)**/.gitattributes")
    if not try_git(checkout.root, "grep", "-q", *lfs).returncode:
        raise CannotWork(
            "This repository uses Git LFS, whose files don't travel to or from workers. "
            "Run without --temporal."
        )


def caveats(settings: Settings, checkout: Checkout) -> Iterator[str]:
    if settings.copied:
        names = some(settings.copied)
        yield f"Workers don't get the files of `copy` ({names}). Have `setup` make them."
    if settings.context == "shared":
        yield "With --context shared, a repair that goes to another worker starts fresh."
    if submodules := list(checkout.submodules()):
        yield f"Submodules are empty on workers: {some(submodules)}."


def reached(
    loop: Loop, settings: Settings, tip: str, warn: Callable[[str], object], ledger: Ledger
) -> AbstractContextManager["ClusterExecutor"]:
    check_installed()
    from ralph.cluster.executor import on_cluster

    return on_cluster(loop, settings, tip, ledger, warn)


@contextmanager
def executor_for(
    journal: Journal, settings: Settings, branch: Branch, here: Executor, *, finishing: bool
) -> Iterator[Executor]:
    """`here`, or the cluster that the settings name. What an earlier run left there is settled."""
    loop, ledger = journal.loop, Ledger(journal.loop.cache / "cluster")

    def warn(text: str) -> None:
        if finishing:  # no run is under way for it to belong to
            _show(journal, e.Notice(text, warning=True))
        else:
            journal.record(e.Notice(text, warning=True))

    @functools.cache
    def chosen() -> Executor:
        if not settings.temporal:
            return here
        try:
            there = stack.enter_context(reached(loop, settings, branch.tip(), warn, ledger))
            if finishing:
                there.free_worker()
        except CannotWork as problem:
            if not finishing:
                raise
            warn(f"Gates run on this machine, for want of the cluster. {problem}")
            return here
        return there

    _settle(journal, ledger, warn)
    with ExitStack() as stack:
        if not finishing:  # a run's faults come before its start; a merge may need no gate
            chosen()
        yield _Salvaging(chosen, here, ledger, loop.root)
    if not journal.state.underway:
        ledger.forget_left()


def _settle(journal: Journal, ledger: Ledger, warn: Callable[[str], object]) -> None:
    """Leave nothing of an earlier coordinator's running or uncounted."""

    def spent(call: int, usage: Usage) -> None:
        journal.record(e.Spent(call, usage, late=True))

    for session in ledger.sessions():
        if any(ledger.errands(session)):
            _show(journal, e.Notice("Collecting what the last run left on its workers"))
        try:
            check_installed()
            from ralph.cluster.orphans import settle

            settle(journal.loop.root, ledger, session, spent)
        except RalphError as problem:
            if any(ledger.errands(session)):
                warn(
                    "What an earlier run had under way on its workers can't be collected, so its "
                    f"last spend isn't counted. They stop by themselves. {problem}"
                )
            ledger.give_up(session)


def _show(journal: Journal, notice: e.Notice) -> None:
    with journal.lock:
        if journal.listener:
            journal.listener(notice, journal.state)


@dataclass(frozen=True)
class _Salvaging:
    """An executor that also knows what came back from workers, wherever work is done now."""

    executor: Callable[[], Executor]
    here: Executor
    ledger: Ledger
    root: Path

    def attempt(self, request: AttemptRequest, watch: Watch) -> AttemptResult:
        return self.executor().attempt(request, watch)

    def measure(self, request: MeasureRequest, watch: Watch) -> Measurement:
        return self.executor().measure(request, watch)

    def salvage(self, folder: Path) -> str | None:
        tree = self.ledger.left(folder)
        if tree and not try_git(self.root, "cat-file", "-e", tree).returncode:
            return tree
        return self.here.salvage(folder)
