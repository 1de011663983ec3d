"""The executor that has workers do the work, each request as a Temporal activity."""

import secrets
import shlex
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

from temporalio.client import ActivityFailureError
from temporalio.common import ActivityIDConflictPolicy, RetryPolicy
from temporalio.exceptions import ApplicationError
from temporalio.service import RPCError

from ralph.cluster import messages
from ralph.cluster.activity import ActivityFailed, ActivityFollower
from ralph.cluster.connection import RPC_TIMEOUT, Connection, pollers
from ralph.cluster.git_remote import Remote, locate
from ralph.cluster.heartbeats import HeartbeatPlayer
from ralph.cluster.lease import Lease
from ralph.cluster.ledger import ActivityLedger, ActivityRecord, ClusterSession
from ralph.cluster.policy import for_workers
from ralph.cluster.shared_refs import shared_refs
from ralph.core.reply import Reply, Usage
from ralph.core.results import GateResults
from ralph.core.settings import Settings
from ralph.core.text import one_line
from ralph.errors import CannotWork, Stopped
from ralph.store.loops import Loop
from ralph.work.executor import AttemptRequest, AttemptResult, Callbacks, GateRequest
from ralph.work.services.turns import turn

SILENCE_SECONDS = 30.0  # after which a worker or a coordinator counts as dead
_MAX_TRIES = 3  # of one activity, by workers that die
_MAX_HANDOVERS = 10
_QUEUED_SECONDS = 2  # before a wait for a worker is mentioned
_ROLL_CALL_SECONDS = 10
_GO_ON = (
    "\nThis attempt began on another machine, which had to stop. What it left is in your "
    "workspace, uncommitted: read `git status` and go on from there.\n"
)


@contextmanager
def on_cluster(
    loop: Loop, settings: Settings, tip: str, ledger: ActivityLedger, warn: Callable[[str], object]
) -> Iterator["ClusterExecutor"]:
    """Connect and yield the executor. Raises at once if the server or the remote is down."""
    session = ClusterSession(
        secrets.token_hex(8), settings.temporal or "", settings.git_remote or ""
    )
    remote = Remote(loop.root, locate(session.remote, loop.root))
    with closing(Connection(session.temporal)) as connection, ExitStack() as stack:
        follower = ActivityFollower(connection, remote, ledger, _once(warn))
        ledger.open(session)
        try:
            # While this ref stands, no later push has to send the history again.
            refs = {"base": tip, **shared_refs(loop.root, tip)}
            remote.push({messages.session_refs(session.id) + name: refs[name] for name in refs})
        except CannotWork:
            ledger.close(session)
            raise
        stack.callback(_tidy_up, session, follower)
        lease = Lease(connection.client, session.id, SILENCE_SECONDS)
        with _asking(connection):
            connection.wait(lease.take())
        stack.callback(lambda: connection.wait(lease.release()))
        sweeper = stack.enter_context(ThreadPoolExecutor(1))
        yield ClusterExecutor(loop.id, settings.task_queue, session.id, follower, sweeper)


def _tidy_up(session: ClusterSession, follower: ActivityFollower) -> None:
    """Remove the session's refs. What can't be removed stays in the ledger for the next start."""
    if not any(follower.ledger.activities(session)):
        with suppress(CannotWork):
            follower.remote.clear(messages.session_refs(session.id))
            follower.ledger.close(session)


class ClusterExecutor:
    """Sends requests to workers, from any number of threads."""

    def __init__(
        self,
        loop: str,
        queue: str,
        session: str,
        follower: ActivityFollower,
        sweeper: ThreadPoolExecutor,
    ) -> None:
        self._loop, self._queue, self._session = loop, queue, session
        self._follower, self._sweeper = follower, sweeper
        self._connection, self._remote = follower.connection, follower.remote
        self._ledger = follower.ledger

    def free_worker(self) -> str:
        """Ask for a worker's name. The server's own list includes workers that have ended."""
        if not self._pollers():
            raise CannotWork(f"No worker is polling the queue {self._queue}. {self._advice()}")
        asking = self._connection.client.execute_activity(
            messages.ROLL_CALL,
            messages.version(),
            id=f"ralph-{self._session}-{secrets.token_hex(4)}",
            task_queue=self._queue,
            result_type=str,
            schedule_to_close_timeout=_span(_ROLL_CALL_SECONDS),
            rpc_timeout=RPC_TIMEOUT,
        )
        try:
            with _asking(self._connection):
                return one_line(self._connection.wait(asking))
        except ActivityFailureError as failure:
            if isinstance(failure.cause, ApplicationError):
                raise CannotWork(one_line(failure.cause.message, 500)) from None
            raise CannotWork(
                f"Every worker on the queue {self._queue} is busy or gone. {self._advice()}"
            ) from None

    def attempt(self, request: AttemptRequest, callbacks: Callbacks) -> AttemptResult:
        player, given = HeartbeatPlayer(callbacks, self._follower.warn), request.files
        so_far = AttemptResult(Reply(), "stopped", 0.0, None if request.read_only else request.tree)
        for _ in range(_MAX_HANDOVERS):
            answer = self._send(request, player)
            if new := answer.attempt:
                files = so_far.files | {k: v for k, v in new.files.items() if k in given}
                refused = tuple(dict.fromkeys((*so_far.refused, *new.refused)))
                seconds = so_far.seconds + new.seconds
                so_far = replace(new, files=files, refused=refused, seconds=seconds)
            if not answer.handed_back or callbacks.should_stop():
                return replace(so_far, reply=replace(so_far.reply, usage=player.usage or Usage()))
            request = self._rest_of(request, new) if new else request
        raise _handed_back_too_often()

    def run_gates(self, request: GateRequest, callbacks: Callbacks) -> GateResults:
        player = HeartbeatPlayer(callbacks, self._follower.warn, request.gates)
        names = {gate.name for gate in request.gates}
        holdouts = {name: files for name, files in request.holdouts.items() if name in names}
        for _ in range(_MAX_HANDOVERS):
            answer = self._send(replace(request, holdouts=holdouts), player)
            if answer.results:
                player.finish(answer.results)
                return answer.results
            if callbacks.should_stop() or not answer.handed_back:
                raise Stopped("Stopped while a gate ran.")
        raise _handed_back_too_often()

    def salvage(self, folder: Path) -> str | None:
        return self._ledger.left(folder)

    def _rest_of(self, request: AttemptRequest, part: AttemptResult) -> AttemptRequest:
        """The request for the worker that continues from the partial result `part`."""
        if part.tree not in (None, self._remote.tree(request.commit)):
            request = replace(request, prompt=request.prompt.removesuffix(_GO_ON) + _GO_ON)
        if request.budget_usd:
            rest = request.budget_usd - (part.reply.usage.cost_usd or 0)
            request = replace(request, budget_usd=max(rest, 0.01))
        changed = {name: data for name, data in part.files.items() if name in request.files}
        return replace(
            request,
            tree=part.tree or request.tree,
            files=request.files | changed,
            timeout=max(request.timeout - part.seconds, 1),
        )

    def _send(
        self, request: AttemptRequest | GateRequest, player: HeartbeatPlayer
    ) -> messages.WorkResult:
        if player.callbacks.should_stop():
            return messages.WorkResult()
        # Workers share the server outside, and a job runs nothing on a worker's host.
        with turn(self._remote.root, request.settings, player.callbacks):
            return self._follow(request, player)

    def _follow(
        self, request: AttemptRequest | GateRequest, player: HeartbeatPlayer
    ) -> messages.WorkResult:
        player.begin()
        call = request.call if isinstance(request, AttemptRequest) else None
        record = ActivityRecord(
            self._session, secrets.token_hex(4), str(request.folder), call, player.earlier
        )
        ticket = self._ticket(record, request)
        self._ledger.add(record)
        with _asking(self._connection):
            self._start(record, ticket, request)
        try:
            answer = self._follower.follow(record, player, self._while_queued(player.callbacks))
        except ActivityFailed:
            self._settled(record, ticket)
            raise
        self._settled(record, ticket)
        return answer

    def _settled(self, record: ActivityRecord, ticket: messages.ActivityInput) -> None:
        self._ledger.drop(record)
        self._sweeper.submit(self._remote.clear, ticket.refs)  # if it fails, the ending does it

    def _ticket(
        self, record: ActivityRecord, request: AttemptRequest | GateRequest
    ) -> messages.ActivityInput:
        """Build the activity's input, and push the commits that it refers to."""
        remote, draft = self._remote, None
        request = replace(request, settings=for_workers(request.settings))
        if isinstance(request, AttemptRequest):
            order = messages.WorkOrder(attempt=request)
            draft = remote.commit(request.tree, request.commit) if request.tree else None
        else:
            order = messages.WorkOrder(run_gates=request)
        payload = remote.wrap(messages.pack(order))
        ticket = messages.ActivityInput(
            session=self._session,
            id=record.id,
            loop=self._loop,
            remote=remote.shown,
            silence_seconds=SILENCE_SECONDS,
            order=payload,
            commit=request.commit,
            draft=draft,
        )
        commits = {"start": draft or request.commit, "order": payload.commit}
        remote.push({ticket.refs + name: commit for name, commit in commits.items() if commit})
        return ticket

    def _start(
        self,
        record: ActivityRecord,
        ticket: messages.ActivityInput,
        request: AttemptRequest | GateRequest,
    ) -> None:
        limits = request.settings.limits
        # The worker keeps the real timeouts. This one is for a worker that beats but is stuck.
        seconds = 2 * limits.gate_time + 3600
        if isinstance(request, AttemptRequest):
            kind, seconds = messages.ATTEMPT, seconds + request.timeout
        else:
            kind = messages.MEASURE
            seconds += sum(gate.timeout or limits.gate_time for gate in request.gates)
        starting = self._connection.client.start_activity(
            kind,
            args=[messages.version(), messages.pack(ticket)],
            id=record.activity,
            task_queue=self._queue,
            summary=f"{request.folder.name} {request.label}",
            id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
            schedule_to_start_timeout=_span(max(limits.time, SILENCE_SECONDS)),
            start_to_close_timeout=_span(seconds),
            heartbeat_timeout=_span(SILENCE_SECONDS),
            retry_policy=RetryPolicy(maximum_attempts=_MAX_TRIES),
            rpc_timeout=6 * RPC_TIMEOUT,
        )
        self._connection.wait(starting)

    def _while_queued(self, callbacks: Callbacks) -> Callable[[], None]:
        due = time.monotonic() + _QUEUED_SECONDS

        def mention() -> None:
            nonlocal due
            if time.monotonic() < due:
                return
            due = time.monotonic() + 60
            callbacks.activity(f"Waiting for a free worker on the queue {self._queue}")
            if not self._pollers():
                self._follower.warn(f"No worker is polling, so the run waits. {self._advice()}")

        return mention

    def _pollers(self) -> list[str]:
        return self._connection.wait(pollers(self._connection.client, self._queue))

    def _advice(self) -> str:
        queue = "" if self._queue == "ralph" else f" --task-queue {shlex.quote(self._queue)}"
        return f"Start one with `ralph worker --temporal {self._connection.address}{queue}`."


def _span(seconds: float) -> timedelta:
    return timedelta(seconds=min(seconds, 365 * 86400))


def _handed_back_too_often() -> CannotWork:
    return CannotWork(
        f"Workers handed the same work back {_MAX_HANDOVERS} times. They do that when they are "
        "stopped or lose the Temporal server: read their output."
    )


@contextmanager
def _asking(connection: Connection) -> Iterator[None]:
    try:
        yield
    except RPCError as problem:
        raise CannotWork(
            f"The Temporal server at {connection.address} didn't take the work: "
            f"{one_line(problem.message)}. Run again once that is fixed."
        ) from None


def _once(warn: Callable[[str], object]) -> Callable[[str], None]:
    said, lock = set(), threading.Lock()

    def say(text: str) -> None:
        with lock:
            new = text not in said
            said.add(text)
        if new:
            warn(text)

    return say
