"""The program that talks to an ACP agent. It runs in the sandbox, and imports nothing of Ralph's.

It reads its job from the first line of stdin, holds one turn, and prints events as JSON lines for
`acp.py`. When stdin closes, it cancels the turn. Messages stay plain dictionaries, since the SDK's
models refuse a whole message for one field of another version.
"""

import asyncio
import json
import logging
import os
import re
import sys
import threading
from typing import Any

Json = dict[str, Any]

_START_SECONDS = 120
_QUIET_SECONDS = 0.2  # some agents answer the prompt just before their last update
_LINE_BYTES = 64 << 20
_CHUNK_CHARACTERS = 150_000  # of a longer piece of text the end is passed on
_LOGIN_NEEDED = -32000


def _emit(kind: str, **fields: object) -> None:
    print(json.dumps({"type": kind, **fields}), flush=True)


def _table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def _tables(value: object) -> list[Json]:
    return [_table(item) for item in value] if isinstance(value, list) else []


class _Turn:
    def __init__(self, job: Json) -> None:
        self.job = job
        self.session: object = None
        self.step = "start"
        self.cancelled = False
        self._kinds: dict[str, object] = {}  # of tool calls: a request needn't repeat it
        self._updates = 0

    async def handle(self, method: str, params: object, is_notification: bool) -> Json | None:
        from acp import RequestError

        if method == "session/request_permission":
            return {"outcome": self._permit(_table(params))}
        if method == "session/update":
            self._update(_table(params))
        elif not is_notification:
            raise RequestError.method_not_found(method)
        return None

    def _update(self, params: Json) -> None:
        update = _table(params.get("update"))
        if "kind" in update:
            self._kinds[str(update.get("toolCallId"))] = update["kind"]
        # A greeting before the prompt, or a sub-agent's text, is no part of the answer.
        if self.step == "prompt" and params.get("sessionId") == self.session:
            if isinstance(text := _table(update.get("content")).get("text"), str):
                update["content"]["text"] = text[-_CHUNK_CHARACTERS:]
            self._updates += 1
            _emit("update", update=update)

    def _permit(self, request: Json) -> Json:
        call, allowed = _table(request.get("toolCall")), self.job["allowed"]
        kind = call.get("kind") or self._kinds.get(str(call.get("toolCallId")))
        answer = "allow" if allowed is None or kind in allowed else "reject"
        _emit("permission", answer=answer, call=call)
        for wanted in () if self.cancelled else (f"{answer}_once", f"{answer}_always"):
            for option in _tables(request.get("options")):
                if option.get("kind") == wanted:
                    return {"outcome": "selected", "optionId": option.get("optionId")}
        return {"outcome": "cancelled"}

    async def hold(self, agent: Any) -> None:
        from acp import PROTOCOL_VERSION

        # With no capabilities offered, the agent reads files and runs commands by itself.
        hello = {"protocolVersion": PROTOCOL_VERSION, "clientCapabilities": {}}
        async with asyncio.timeout(_START_SECONDS):
            about = _table(await agent.send_request("initialize", hello))
            if (version := about.get("protocolVersion")) != PROTOCOL_VERSION:
                reason = f"It speaks version {version} of ACP, and Ralph {PROTOCOL_VERSION}."
                return _emit("error", step=self.step, message=reason)
            session = await self._open(agent, _tables(about.get("authMethods")))
            self.session, self.step = session.get("sessionId"), "model"
            if not await self._choose_model(agent, session):
                reason = "It offers no choice of model. Name the model in its own settings."
                return _emit("error", step=self.step, message=reason)
        self.step = "prompt"
        prompt = [{"type": "text", "text": self.job["prompt"]}]
        result = await self._ask(agent, "session/prompt", prompt=prompt)
        seen = -1
        while seen != self._updates and not self.cancelled:
            seen = self._updates
            await asyncio.sleep(_QUIET_SECONDS)
        return _emit("result", result=result)

    async def _ask(self, agent: Any, method: str, **params: object) -> object:
        return await agent.send_request(method, {"sessionId": self.session, **params})

    async def _open(self, agent: Any, logins: list[Json]) -> Json:
        from acp import RequestError

        where = {"cwd": os.getcwd(), "mcpServers": []}
        try:
            return _table(await agent.send_request("session/new", where))
        except RequestError as error:
            # Any other way to log in would wait for a person.
            keys = [way["id"] for way in logins if re.search(r"(?i)api.?key", str(way.get("id")))]
            if error.code != _LOGIN_NEEDED or not keys:
                raise
        await agent.send_request("authenticate", {"methodId": keys[0]})
        return _table(await agent.send_request("session/new", where))

    async def _choose_model(self, agent: Any, session: Json) -> bool:
        options = _tables(session.get("configOptions"))
        option = next((x for x in options if "model" in (x.get("category"), x.get("id"))), {})
        current = option.get("currentValue") or _table(session.get("models")).get("currentModelId")
        if (wanted := self.job["model"]) and wanted != current:
            if option:
                method = "session/set_config_option"
                await self._ask(agent, method, configId=option.get("id"), value=wanted)
            elif session.get("models"):
                await self._ask(agent, "session/set_model", modelId=wanted)
            else:
                return False
        _emit("session", model=wanted or current)
        return True


async def _run(job: Json, stop: threading.Event) -> int:
    from acp import RequestError
    from acp.stdio import spawn_stdio_connection

    turn = _Turn(job)
    async with spawn_stdio_connection(
        turn.handle, *job["argv"], env=os.environ, stderr=None, limit=_LINE_BYTES
    ) as (agent, process):
        holding = asyncio.create_task(turn.hold(agent))
        try:
            # `process.wait` would also wait for a command that has inherited the agent's pipes.
            while process.returncode is None and not holding.done():
                await asyncio.wait([holding], timeout=0.05)
                if stop.is_set() and not turn.cancelled:
                    turn.cancelled = True
                    if turn.step != "prompt":
                        return 0
                    await agent.send_notification("session/cancel", {"sessionId": turn.session})
            await asyncio.wait([holding], timeout=1)
            if holding.done():
                holding.result()
                return 0
        except RequestError as error:
            _emit("error", step=turn.step, **error.to_error_obj())
            return 0
        except TimeoutError:
            reason = f"It opened no session in {_START_SECONDS} s. Does its command speak ACP?"
            _emit("error", step="start", message=reason)
            return 0
        except ConnectionError:
            pass  # its exit status and stderr say why
    code = process.returncode or 0
    return code if code >= 0 else 128 - code


def main() -> None:
    job = json.loads(sys.stdin.buffer.readline())
    sys.path += job["packages"]
    logging.disable()  # the SDK's tracebacks would hide the agent's own last words
    stop = threading.Event()

    def await_closing() -> None:
        os.read(0, 1)
        stop.set()

    threading.Thread(target=await_closing, daemon=True).start()
    # No tidying up: the runner ends whatever is left.
    os._exit(asyncio.new_event_loop().run_until_complete(_run(job, stop)))


if __name__ == "__main__":
    main()
