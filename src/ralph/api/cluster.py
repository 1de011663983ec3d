"""Sends a run's work to a Temporal cluster, and runs a worker for `ralph worker`."""

import functools
import itertools
import os
import re
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from ralph.cluster import check_installed
from ralph.cluster.activity_runner import ActivityRunner
from ralph.cluster.git_remote import locate, without_login
from ralph.cluster.ledger import ActivityLedger
from ralph.cluster.policy import WorkerPolicy
from ralph.config import Layer, check_flags, combine, parse_settings
from ralph.core import events as e
from ralph.core.event_lines import Tone
from ralph.core.placeholders import functions_in
from ralph.core.reply import Usage
from ralph.core.results import GateResults
from ralph.core.settings import Settings
from ralph.core.text import count, join_some, one_line
from ralph.errors import BadInput, CannotWork, RalphError
from ralph.plans.documents import read_user_text
from ralph.repo import Branch, Checkout
from ralph.sandbox import check_host
from ralph.store.journal import Journal
from ralph.store.loops import Loop
from ralph.store.places import cache_folder, user_settings_file
from ralph.system.files import lock_file
from ralph.system.git import git, try_git
from ralph.system.machine import kept_awake
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks, Executor, GateRequest
from ralph.work.workspace import sandbox_at

if TYPE_CHECKING:
    from ralph.cluster.coordinator import ClusterExecutor


def check_address(address: str) -> None:
    found = re.fullmatch(r"(?:[\w.-]+|\[[0-9a-fA-F:]+\]):(\d{1,5})", address, re.ASCII)
    if not found or not 0 < int(found[1]) < 65536:
        raise BadInput("--temporal takes HOST:PORT and no more, as in --temporal localhost:7233.")


def check_settings(settings: Settings) -> None:
    if url := settings.git_remote:
        from ralph.cluster.git_remote import check_url, without_login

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
        names = join_some(settings.copied)
        yield f"Workers don't get the files of `copy` ({names}). Have `setup` make them."
    if settings.context == "shared":
        yield "With --context shared, a repair that goes to another worker starts fresh."
    if submodules := list(checkout.submodules()):
        yield f"Submodules are empty on workers: {join_some(submodules)}."


def connect_cluster(
    loop: Loop, settings: Settings, tip: str, warn: Callable[[str], object], ledger: ActivityLedger
) -> AbstractContextManager["ClusterExecutor"]:
    check_installed()
    from ralph.cluster.coordinator import on_cluster

    return on_cluster(loop, settings, tip, ledger, warn)


@contextmanager
def executor_for(
    journal: Journal, settings: Settings, branch: Branch, here: Executor, *, finishing: bool
) -> Iterator[Executor]:
    """Collect an earlier run's work from the cluster, then yield the cluster or else `here`."""
    loop, ledger = journal.loop, ActivityLedger(journal.loop.cache / "cluster")

    def warn(text: str) -> None:
        if finishing:  # no run is under way for it to belong to
            journal.show(e.Notice(text, warning=True))
        else:
            journal.record(e.Notice(text, warning=True))

    @functools.cache
    def chosen() -> Executor:
        if not settings.temporal:
            return here
        try:
            there = stack.enter_context(connect_cluster(loop, settings, branch.tip(), warn, ledger))
            if finishing:
                there.free_worker()
        except CannotWork as problem:
            if not finishing:
                raise
            warn(f"Gates run on this machine, for want of the cluster. {problem}")
            return here
        return there

    _collect_abandoned_work(journal, ledger, warn)
    with ExitStack() as stack:
        if not finishing:  # a run's faults come before its start; a merge may need no gate
            chosen()
        yield _SalvagingExecutor(chosen, here, ledger, loop.root)
    if not journal.state.underway:
        ledger.forget_left()


def _collect_abandoned_work(
    journal: Journal, ledger: ActivityLedger, warn: Callable[[str], object]
) -> None:
    """Stop what an earlier coordinator left running, and record what it spent."""

    def spent(call: int, usage: Usage) -> None:
        journal.record(e.Spent(call, usage, late=True))

    for session in ledger.sessions():
        if any(ledger.activities(session)):
            journal.show(e.Notice("Collecting what the last run left on its workers"))
        try:
            check_installed()
            from ralph.cluster.activity import collect_abandoned_session

            collect_abandoned_session(journal.loop.root, ledger, session, spent)
        except RalphError as problem:
            if any(ledger.activities(session)):
                warn(
                    "What an earlier run had under way on its workers can't be collected, so its "
                    f"last spend isn't counted. They stop by themselves. {problem}"
                )
            ledger.give_up(session)


@dataclass(frozen=True)
class _SalvagingExecutor:
    """An executor that can also salvage work that came back from workers."""

    executor: Callable[[], Executor]
    here: Executor
    ledger: ActivityLedger
    root: Path

    def attempt(self, request: AttemptRequest, watch: Callbacks) -> AttemptResult:
        return self.executor().attempt(request, watch)

    def run_gates(self, request: GateRequest, watch: Callbacks) -> GateResults:
        return self.executor().run_gates(request, watch)

    def salvage(self, folder: Path) -> str | None:
        tree = self.ledger.left(folder)
        if tree and not try_git(self.root, "cat-file", "-e", tree).returncode:
            return tree
        return self.here.salvage(folder)


def run_worker(
    flags: Layer, slots: int, say: Callable[[str, Tone], object], stop: threading.Event
) -> None:
    """Take work until `stop` is set. Its policy comes from `flags` and the user's settings."""
    settings = _worker_settings(flags)
    if not (address := settings.temporal):
        raise BadInput("A worker needs a Temporal server, as in --temporal localhost:7233.")
    check_address(address)
    for host in settings.allow:
        check_host(host)
    pinned = settings.git_remote and locate(settings.git_remote, Path.cwd())
    check_installed()
    from ralph.cluster.worker import serve

    name = f"{os.getpid()}@{socket.gethostname()}"
    with _own_folder() as folder:
        git(folder, "init", "-q", "--template=", "empty")
        sandbox = sandbox_at(folder / "empty", settings.sandbox, settings.agent)

        def ready() -> None:
            queue = f"the queue {settings.task_queue} at {address}"
            say(f"Worker {name} takes work from {queue}", "heading")
            remote = without_login(pinned) if pinned else "whichever a job names"
            say(f"{count(slots, 'slot')}, sandbox {sandbox.name}, remote {remote}", "plain")
            for warning in sandbox.warnings:
                say(f"! {warning}", "warning")

        with closing(sandbox), kept_awake():
            policy = WorkerPolicy(settings, name)
            runner = ActivityRunner(
                folder, sandbox, policy, pinned, lambda line: say(line, "plain")
            )
            serve(address, settings.task_queue, name, slots, runner, ready, stop)


def _worker_settings(flags: Layer) -> Settings:
    check_flags(flags)
    file = user_settings_file()
    layers = [("user settings", parse_settings(read_user_text(file), file)), ("flag", flags)]
    return Settings.model_validate(combine(layers)[0])


@contextmanager
def _own_folder() -> Iterator[Path]:
    """Lock the first folder that no other worker has, so that a restart finds its clones."""
    for number in itertools.count(1):
        (folder := cache_folder() / "workers" / str(number)).mkdir(parents=True, exist_ok=True)
        with (folder / "lock").open("a") as lock:
            if lock_file(lock, wait=False):
                yield folder
                return
