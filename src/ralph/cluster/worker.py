"""A Temporal worker: takes activities, sends their heartbeats, and ends them when it should."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

from temporalio import activity
from temporalio.client import Client
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from ralph.cluster import messages
from ralph.cluster.activity_runner import ActivityRunner, ActivityTry
from ralph.cluster.connection import connect
from ralph.cluster.heartbeats import HeartbeatRecorder
from ralph.cluster.lease import Lease
from ralph.core.text import one_line
from ralph.errors import CannotWork, RalphError
from ralph.store.places import report_bug

_BEAT_SECONDS = 0.5  # a cancellation arrives as the reply to a heartbeat


def serve(
    address: str,
    queue: str,
    name: str,
    slots: int,
    runner: ActivityRunner,
    ready: Callable[[], object],
    stop: threading.Event,
) -> None:
    """Until `stop` is set, and what was under way has been handed back."""

    async def main(threads: ThreadPoolExecutor) -> None:
        client = await connect(address, name)
        activities = _Activities(client, name, runner, threads)
        worker = Worker(
            client,
            task_queue=queue,
            activities=[activities.attempt, activities.run_gates, activities.roll_call],
            max_concurrent_activities=slots,
            max_heartbeat_throttle_interval=timedelta(seconds=_BEAT_SECONDS),
        )
        running = asyncio.create_task(worker.run())
        ready()
        while not stop.is_set() and not running.done():
            await asyncio.wait([running], timeout=0.2)
        if not running.done():
            await worker.shutdown()
        try:
            await running
        except RuntimeError as problem:
            said = one_line(str(problem.__cause__ or problem), 300)
            raise CannotWork(
                f"The Temporal server at {address} ended this worker: {said}"
            ) from None

    with ThreadPoolExecutor(slots) as threads:
        asyncio.run(main(threads))


class _Activities:
    def __init__(
        self, client: Client, name: str, runner: ActivityRunner, threads: ThreadPoolExecutor
    ) -> None:
        self._client, self._name, self._runner, self._threads = client, name, runner, threads

    @activity.defn(name=messages.ATTEMPT)
    async def attempt(self, version: str, ticket: bytes) -> bytes:
        return await self._answer(version, ticket)

    @activity.defn(name=messages.MEASURE)
    async def run_gates(self, version: str, ticket: bytes) -> bytes:
        return await self._answer(version, ticket)

    @activity.defn(name=messages.ROLL_CALL)
    async def roll_call(self, version: str) -> str:
        self._check_version(version)
        return self._name

    def _check_version(self, version: str) -> None:
        if version != messages.version():
            raise ApplicationError(
                f"Worker {self._name} has Ralph {messages.version()}, and the coordinator "
                f"{one_line(version, 40)}. Install the same version on both, or give each version "
                "its own --task-queue.",
                non_retryable=True,
            )

    async def _answer(self, version: str, ticket: bytes) -> bytes:
        self._check_version(version)
        try:
            return messages.pack(
                await self._follow(messages.unpack(messages.ActivityInput, ticket))
            )
        except (RalphError, OSError) as problem:
            said = str(problem)
        except Exception as bug:
            said = report_bug(bug)
        self._runner.say(said)
        raise ApplicationError(f"Worker {self._name}: {said}", non_retryable=True)

    async def _follow(self, ticket: messages.ActivityInput) -> messages.ActivityOutput:
        info = activity.info()
        beats = [messages.unpack(messages.Heartbeat, beat) for beat in info.heartbeat_details]
        recorder = HeartbeatRecorder(self._name, info.attempt, beats[0].usage if beats else None)
        work = ActivityTry(ticket, info.attempt, recorder)
        lease = Lease(self._client, ticket.session, ticket.silence_seconds)
        activity.heartbeat(messages.pack(recorder.progress()))
        work.handed_back = await lease.is_held() is False
        watching = asyncio.create_task(_callbacks(lease, work))
        result = asyncio.wrap_future(self._threads.submit(self._runner.serve, work))
        try:
            while not result.done():
                with suppress(asyncio.CancelledError):  # what it left is still to be sent
                    await asyncio.wait([result], timeout=_BEAT_SECONDS)
                activity.heartbeat(messages.pack(recorder.progress()))
                if why := activity.cancellation_details():
                    work.cancelled, work.superseded = why.cancel_requested, why.not_found
                work.handed_back |= activity.is_cancelled() or activity.is_worker_shutdown()
        finally:
            watching.cancel()
        outcome = result.result()
        self._runner.say(f"{ticket.id}: {'stopped' if work.should_stop() else 'ended'}")
        return outcome


async def _callbacks(lease: Lease, work: ActivityTry) -> None:
    """Stop work whose spend nobody counts: the coordinator is gone, or out of our sight."""
    silence_seconds, seen = work.ticket.silence_seconds, time.monotonic()
    while not work.handed_back:
        await asyncio.sleep(silence_seconds / 8)
        if held := await lease.is_held():
            seen = time.monotonic()
        work.handed_back |= held is False or time.monotonic() - seen > silence_seconds
