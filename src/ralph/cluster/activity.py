"""The coordinator's side of a Temporal activity: follow it, cancel it, and fetch its result."""

import concurrent.futures
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath

from temporalio import exceptions
from temporalio.client import (
    ActivityExecutionDescription,
    ActivityFailureError,
    ActivityHandle,
    PendingActivityState,
)
from temporalio.service import RPCError, RPCStatusCode

from ralph.cluster.connection import RPC_TIMEOUT, Connection
from ralph.cluster.git_remote import Remote, locate
from ralph.cluster.heartbeats import HeartbeatPlayer
from ralph.cluster.ledger import ActivityLedger, ActivityRecord, ClusterSession
from ralph.cluster.messages import ActivityOutput, Heartbeat, WorkResult, session_refs, unpack
from ralph.core.reply import Usage
from ralph.core.text import head, one_line, plain
from ralph.errors import CannotWork
from ralph.system.files import read_inside, write_inside
from ralph.work.executor import Callbacks

_POLL_SECONDS = 0.4
_OUTAGE_SECONDS = 300  # for which a server that doesn't answer is waited for


class ActivityFailed(CannotWork):
    """The activity is over, and its work couldn't be done."""


@dataclass(frozen=True)
class ActivityFollower:
    connection: Connection
    remote: Remote
    ledger: ActivityLedger
    warn: Callable[[str], object]

    def follow(
        self,
        record: ActivityRecord,
        player: HeartbeatPlayer,
        queued: Callable[[], object] = lambda: None,
    ) -> WorkResult:
        """Follow the activity to its end. One cancelled before it began gives an empty result."""
        handle = self.connection.client.get_activity_handle(record.activity, result_type=bytes)
        result = self.connection.start(handle.result())
        cancelled, heard = False, time.monotonic()
        try:
            while True:
                over, stop = result.done(), player.callbacks.should_stop()
                try:
                    if stop and not cancelled and not over:
                        self.connection.wait(_cancel(handle))
                        cancelled = True
                    about = self.connection.wait(
                        handle.describe(include_heartbeat_details=True, rpc_timeout=RPC_TIMEOUT)
                    )
                    self._play(about, player, queued)
                    heard = time.monotonic()
                    if over:
                        return self._fetch_result(
                            record, unpack(ActivityOutput, result.result()), player
                        )
                except ActivityFailureError as failure:
                    return _failed(failure.cause, cancelled)
                except RPCError as problem:
                    if problem.status == RPCStatusCode.NOT_FOUND:  # a server that forgot it
                        return WorkResult(handed_back=True)
                    self._wait_out_outage(
                        problem, stop or time.monotonic() - heard > _OUTAGE_SECONDS
                    )
                    result.cancel()
                    result = self.connection.start(handle.result())
                concurrent.futures.wait([result], _POLL_SECONDS)
        finally:
            result.cancel()

    def _play(
        self,
        about: ActivityExecutionDescription,
        player: HeartbeatPlayer,
        queued: Callable[[], object],
    ) -> None:
        for beat in about.raw_info.heartbeat_details.payloads:
            player.play(unpack(Heartbeat, beat.data))
        if about.run_state == PendingActivityState.SCHEDULED:
            queued()

    def _wait_out_outage(self, problem: RPCError, enough: bool) -> None:
        where = f"The Temporal server at {self.connection.address}"
        if enough:
            raise CannotWork(
                f"{where} is out of reach: {one_line(problem.message)}. "
                "Workers stop by themselves, and the next run collects what they left."
            )
        self.warn(f"{where} doesn't answer. Waiting up to {_OUTAGE_SECONDS // 60} minutes for it.")
        time.sleep(1)

    def _fetch_result(
        self, record: ActivityRecord, outcome: ActivityOutput, player: HeartbeatPlayer
    ) -> WorkResult:
        player.play(outcome.progress)
        refs, folder = f"{session_refs(record.session)}{record.id}/", Path(record.folder)
        commits = {"left": outcome.left, "answer": outcome.answer.commit}
        if wanted := [f"{refs}{k}-{outcome.progress.try_number}" for k in commits if commits[k]]:
            self.remote.fetch(*wanted)
        answer = unpack(WorkResult, self.remote.unwrap(outcome.answer))
        _store(folder, answer.files)
        if answer.fault:
            raise ActivityFailed(
                f"Worker {one_line(outcome.progress.worker)}: {_said(answer.fault)}"
            )
        if not answer.attempt:
            return answer
        if tree := outcome.left and self.remote.tree(outcome.left):
            self.ledger.keep_left(folder, tree)
        return replace(answer, attempt=replace(answer.attempt, tree=tree))


async def _cancel(handle: ActivityHandle[bytes]) -> None:
    try:
        await handle.cancel(reason="The run asked for it.", rpc_timeout=RPC_TIMEOUT)
    except RPCError as problem:
        if problem.status not in (RPCStatusCode.FAILED_PRECONDITION, RPCStatusCode.NOT_FOUND):
            raise  # those two say that it has ended already


def _failed(cause: BaseException | None, cancelled: bool) -> WorkResult:
    if isinstance(cause, exceptions.ApplicationError) and not cancelled:
        raise ActivityFailed(_said(cause.message))
    if cancelled:
        return WorkResult()
    if not isinstance(cause, exceptions.TimeoutError):
        raise ActivityFailed("The work was cancelled on the Temporal server. Run again to go on.")
    if cause.type == exceptions.TimeoutType.SCHEDULE_TO_START:
        raise ActivityFailed("No worker took the work in the run's time. Start `ralph worker`.")
    raise ActivityFailed(
        "Each worker that took this work went silent. See whether it runs them out of memory."
    )


def _said(text: str) -> str:
    return head(plain(text), 2000)


def _store(folder: Path, files: dict[str, bytes]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, data in files.items():
        parts = PurePosixPath(name).parts
        if not parts or parts[0].startswith("/") or ".." in parts or "\0" in name:
            raise ActivityFailed(f"A worker sent {one_line(name)!r}, which is no name for a log.")
        if len(parts) == 1 and name.endswith(".log"):  # as on one machine, a log is added to
            data = (read_inside(folder, name, 2**40) or b"") + data
        write_inside(folder, name, data)


def collect_abandoned_session(
    root: Path,
    ledger: ActivityLedger,
    session: ClusterSession,
    spent: Callable[[int, Usage], object],
) -> None:
    """Cancel a dead coordinator's activities, count their spend, and fetch what they left."""
    remote = Remote(root, locate(session.remote, root))

    def collect(record: ActivityRecord) -> None:
        callbacks = Callbacks(
            should_stop=lambda: True,
            spent=lambda usage: record.call is not None and spent(record.call, usage),
        )
        with suppress(ActivityFailed):
            follower.follow(
                record, HeartbeatPlayer(callbacks, lambda _: None, earlier=record.earlier)
            )
        ledger.drop(record)

    if activities := list(ledger.activities(session)):
        with (
            closing(Connection(session.temporal)) as connection,
            ThreadPoolExecutor(len(activities)) as threads,
        ):
            follower = ActivityFollower(connection, remote, ledger, lambda _: None)
            list(threads.map(collect, activities))
    remote.clear(session_refs(session.id))
    ledger.close(session)
