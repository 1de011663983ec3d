"""Reaching a Temporal server, with Temporal's own settings for TLS, keys and the namespace."""

import asyncio
import functools
import logging
import re
import threading
from collections.abc import Coroutine
from concurrent.futures import Future
from contextlib import suppress
from datetime import timedelta
from typing import Any, TypeVar

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeNamespaceRequest, DescribeTaskQueueRequest
from temporalio.client import Client
from temporalio.envconfig import ClientConfig
from temporalio.runtime import Runtime, TelemetryConfig
from temporalio.service import RPCError

from ralph.core.text import one_line
from ralph.errors import BadInput, CannotWork

T = TypeVar("T")
RPC_TIMEOUT = timedelta(seconds=10)
_CONNECT_SECONDS = 20


async def connect(address: str, identity: str | None = None) -> Client:
    try:
        config: dict[str, Any] = dict(ClientConfig.load_client_connect_config())
    except (RuntimeError, OSError, ValueError) as problem:
        raise BadInput(
            f"Temporal's settings can't be used: {one_line(str(problem), 300)}. "
            "Fix the TEMPORAL_* variables or temporal.toml."
        ) from None
    config |= {"target_host": address, "identity": identity, "runtime": _runtime()}
    try:
        async with asyncio.timeout(_CONNECT_SECONDS):
            client = await Client.connect(**config)
            about = await client.workflow_service.describe_namespace(
                DescribeNamespaceRequest(namespace=client.namespace)
            )
    except RPCError as problem:
        raise CannotWork(
            f"The Temporal server at {address} refused: {one_line(problem.message, 300)} "
            "Check TEMPORAL_NAMESPACE and TEMPORAL_API_KEY."
        ) from None
    except (RuntimeError, ValueError, TimeoutError) as problem:
        how = "with TLS" if config.get("tls") else "without TLS"
        raise CannotWork(
            f"Can't reach a Temporal server at {address} {how}: {_reason(problem)}. Check "
            "--temporal and the TEMPORAL_TLS* variables, or start one: `temporal server start-dev`."
        ) from None
    if not about.namespace_info.capabilities.standalone_activities:
        raise CannotWork(
            f"The Temporal server at {address} has no standalone activities in the namespace "
            f"{client.namespace}. Use server 1.31 or later, with activity.enableStandalone on."
        )
    return client


async def pollers(client: Client, queue: str) -> list[str]:
    """The workers that have asked for work in the last few minutes."""
    request = DescribeTaskQueueRequest(
        namespace=client.namespace,
        task_queue=TaskQueue(name=queue),
        task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
    )
    with suppress(RPCError):
        found = await client.workflow_service.describe_task_queue(request, timeout=RPC_TIMEOUT)
        return sorted(one_line(poller.identity) for poller in found.pollers)
    return []


class Connection:
    """A client for threads that block. Its event loop has a thread of its own."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        try:
            self.client = self.wait(connect(address))
        except BaseException:
            self.close()
            raise

    def start(self, call: Coroutine[Any, Any, T]) -> Future[T]:
        return asyncio.run_coroutine_threadsafe(call, self._loop)

    def wait(self, call: Coroutine[Any, Any, T]) -> T:
        return self.start(call).result()

    def close(self) -> None:
        self.wait(_cancel_the_rest())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()


async def _cancel_the_rest() -> None:
    others = asyncio.all_tasks() - {asyncio.current_task()}
    for task in others:
        task.cancel()
    await asyncio.gather(*others, return_exceptions=True)


@functools.cache
def _runtime() -> Runtime:
    """A Temporal runtime that logs nothing, since Ralph reports problems itself."""
    logging.getLogger("temporalio").addHandler(logging.NullHandler())
    return Runtime(telemetry=TelemetryConfig(logging=None), worker_heartbeat_interval=None)


def _reason(problem: Exception) -> str:
    """Pick the cause out of the SDK's dump of nested Rust errors."""
    found = re.findall(r'message: "([^"]+)"|error: "?(\w[^"}]*)', str(problem))
    said = "".join(found[-1]).strip() if found else str(problem)
    return one_line(said or "no answer", 300)
