"""The worker's side of an activity: fetch the commit, do the work, and send the result back."""

import tempfile
import threading
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from ralph import agents, suites
from ralph.cluster.git_remote import Remote, without_login
from ralph.cluster.heartbeats import HeartbeatRecorder
from ralph.cluster.messages import (
    ActivityInput,
    ActivityOutput,
    WorkOrder,
    WorkResult,
    pack,
    session_refs,
    unpack,
)
from ralph.cluster.policy import WorkerPolicy
from ralph.errors import CannotWork, RalphError, Stopped
from ralph.repo import Checkout
from ralph.sandbox import Sandbox
from ralph.system.files import remove
from ralph.system.git import git, try_git
from ralph.work.executor import Callbacks
from ralph.work.local_executor import LocalExecutor


@dataclass
class ActivityTry:
    ticket: ActivityInput
    number: int
    recorder: HeartbeatRecorder
    cancelled: bool = False  # by the coordinator
    handed_back: bool = False  # this worker is ending, or has lost sight of the coordinator
    superseded: bool = False  # the server has given it up, and will take no answer

    def should_stop(self) -> bool:
        return self.cancelled or self.handed_back or self.superseded


@dataclass
class _Clone:
    root: Path
    executor: LocalExecutor
    lock: threading.Lock = field(default_factory=threading.Lock)
    session: str | None = None  # whose branches and tags it has


@dataclass
class ActivityRunner:
    """Runs activities, from any number of threads."""

    folder: Path
    sandbox: Sandbox
    policy: WorkerPolicy
    pinned: str | None  # the only remote to use
    say: Callable[[str], object]
    _clones: dict[str, _Clone] = field(default_factory=dict)
    _lock: threading.Lock = field(default_factory=threading.Lock)

    def __post_init__(self) -> None:
        remove(self.folder / "logs")  # those of a worker that was killed
        (self.folder / "logs").mkdir(parents=True)

    def serve(self, work: ActivityTry) -> ActivityOutput:
        ticket = work.ticket
        clone = self._clone(ticket)
        remote = Remote(clone.root, self.pinned or ticket.remote)
        with tempfile.TemporaryDirectory(dir=self.folder / "logs") as name:
            try:
                if work.should_stop():
                    raise Stopped("Stopped before it began.")
                order = self._fetch(clone, remote, ticket)
                answer = self._carry_out(order, clone.executor, Path(name), work)
            except Stopped:
                answer = WorkResult(handed_back=not work.cancelled)
            except (RalphError, OSError) as problem:
                answer = WorkResult(fault=str(problem))
                self.say(f"{ticket.id}: {problem}")
            files = (path for path in Path(name).rglob("*") if path.is_file())
            logs = {path.relative_to(name).as_posix(): path.read_bytes() for path in files}
        tree = answer.attempt and answer.attempt.tree
        left = remote.commit(tree, ticket.commit) if tree else None
        payload = remote.wrap(pack(replace(answer, files=logs)))
        if not work.superseded:  # each try has refs of its own, since two can overlap
            commits = {"left": left, "answer": payload.commit}
            remote.push({f"{ticket.refs}{k}-{work.number}": v for k, v in commits.items() if v})
        return ActivityOutput(work.recorder.progress(), payload, left)

    def _clone(self, ticket: ActivityInput) -> _Clone:
        """Return the loop's clone. It has no files, from which a sandbox would take hosts."""
        with self._lock:
            if ticket.loop not in self._clones:
                (root := self.folder / ticket.loop / "repo").mkdir(parents=True, exist_ok=True)
                kind = "sha256" if len(ticket.commit) == 64 else "sha1"
                git(root, "init", "-q", "--template=", f"--object-format={kind}")
                try_git(root, "-c", "gc.autoDetach=false", "gc", "-q", "--auto")
                executor = LocalExecutor(Checkout.find(root), root.parent / "benches", self.sandbox)
                self._clones[ticket.loop] = _Clone(root, executor)
            return self._clones[ticket.loop]

    def _fetch(self, clone: _Clone, remote: Remote, ticket: ActivityInput) -> WorkOrder:
        # Keeping this ref lets the next fetch ask only for what is new.
        refs = [f"+{ticket.refs}start:refs/ralph/latest"]
        refs += [f"{ticket.refs}order"] if ticket.order.commit else []
        with clone.lock:
            for lock in (clone.root / ".git/refs").rglob("*.lock"):  # left by a kill
                remove(lock)
            try:
                remote.fetch(*refs)
                if clone.session != ticket.session:
                    remote.copy_shared_refs(session_refs(ticket.session))
                    clone.session = ticket.session
            except CannotWork as problem:
                if remote.shown == (named := without_login(ticket.remote)):
                    raise
                raise CannotWork(
                    f"It takes work only through {remote.shown}, and the job names {named}. "
                    f"Give both the same repository with --git-remote. {problem}"
                ) from None
        order = unpack(WorkOrder, remote.unwrap(ticket.order))
        # What reaches git's command line is the ticket's, which has the form of an id.
        if order.attempt:
            tree = remote.tree(ticket.draft) if ticket.draft else None
            return WorkOrder(attempt=replace(order.attempt, commit=ticket.commit, tree=tree))
        return WorkOrder(
            run_gates=order.run_gates and replace(order.run_gates, commit=ticket.commit)
        )

    def _carry_out(
        self, order: WorkOrder, executor: LocalExecutor, folder: Path, work: ActivityTry
    ) -> WorkResult:
        recorder = work.recorder
        callbacks: Callbacks = recorder.callbacks(work.should_stop)
        if order.run_gates:
            recorder.warnings = tuple(self.policy.refusals(order.run_gates))
            run_gates = replace(self.policy.run_gates(order.run_gates), folder=folder)
            for missing in filter(None, map(suites.missing, run_gates.gates)):
                raise CannotWork(missing)
            self.say(f"{work.ticket.id}: gates on {run_gates.commit[:7]}")
            return WorkResult(results=executor.run_gates(run_gates, callbacks))
        if not order.attempt:
            raise CannotWork("The order asks for nothing.")
        recorder.warnings = tuple(self.policy.refusals(order.attempt))
        request = replace(self.policy.attempt(order.attempt), folder=folder)
        agents.find_agent(request.agent_model.agent, request.settings).check()
        if request.budget_usd and recorder.earlier and recorder.earlier.cost_usd:
            rest = max(request.budget_usd - recorder.earlier.cost_usd, 0.01)
            request = replace(request, budget_usd=rest)
        task = request.env.get("RALPH_TASK_ID", request.label)
        self.say(
            f"{work.ticket.id}: {request.agent_model.agent} on {task}, from {request.commit[:7]}"
        )
        attempt = executor.attempt(request, callbacks)
        recorder.spent(attempt.reply.usage)
        return WorkResult(attempt, handed_back=attempt.ended == "stopped" and not work.cancelled)
