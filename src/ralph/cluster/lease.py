"""How workers know that their coordinator still lives, and so still counts what they spend.

It holds an activity of its own open with heartbeats, and the server ends that when they stop.
"""

import asyncio
from contextlib import suppress
from datetime import timedelta

from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import PollActivityTaskQueueRequest
from temporalio.client import ActivityExecutionStatus, AsyncActivityCancelledError, Client
from temporalio.common import ActivityIDConflictPolicy, RetryPolicy
from temporalio.service import RPCError, RPCStatusCode

from ralph.cluster.connection import RPC_TIMEOUT


class Lease:
    def __init__(self, client: Client, session: str, silence_seconds: float) -> None:
        self._client, self._patience = client, silence_seconds
        self._id = f"ralph-{session}"  # also the name of a queue that only its holder polls
        self._token = b""

    async def take(self) -> None:
        """Hold the lease until `release`, taking it again if it lapses, as when a laptop sleeps."""
        await self._renew()
        self._keeper = asyncio.create_task(self._keep())

    async def release(self) -> None:
        self._keeper.cancel()
        with suppress(RPCError):
            if self._token:
                held = self._client.get_async_activity_handle(task_token=self._token)
                await held.complete(rpc_timeout=timedelta(seconds=2))

    async def is_held(self) -> bool | None:
        """Whether the coordinator is alive, or None if the server can't say."""
        try:
            found = await self._client.get_activity_handle(self._id).describe(
                rpc_timeout=RPC_TIMEOUT
            )
        except RPCError as problem:
            return False if problem.status == RPCStatusCode.NOT_FOUND else None
        return found.status == ActivityExecutionStatus.RUNNING

    async def _keep(self) -> None:
        while True:
            await asyncio.sleep(self._patience / 8)
            with suppress(RPCError, AsyncActivityCancelledError):
                await self._renew()

    async def _renew(self) -> None:
        client, silence_seconds = self._client, timedelta(seconds=self._patience)
        if self._token:
            try:
                held = client.get_async_activity_handle(task_token=self._token)
                await held.heartbeat(rpc_timeout=RPC_TIMEOUT)
                return
            except RPCError as problem:
                if problem.status != RPCStatusCode.NOT_FOUND:
                    raise
                self._token = b""
        await client.start_activity(
            "ralph.coordinator",
            id=self._id,
            task_queue=self._id,
            id_conflict_policy=ActivityIDConflictPolicy.USE_EXISTING,
            schedule_to_start_timeout=silence_seconds,
            heartbeat_timeout=silence_seconds,
            start_to_close_timeout=timedelta(days=365),
            retry_policy=RetryPolicy(maximum_attempts=1),
            rpc_timeout=RPC_TIMEOUT,
        )
        request = PollActivityTaskQueueRequest(
            namespace=client.namespace,
            task_queue=TaskQueue(name=self._id),
            identity=client.identity,
        )
        task = await client.workflow_service.poll_activity_task_queue(request, timeout=RPC_TIMEOUT)
        self._token = task.task_token
