"""An agent's output as a person reads it: its words, and each tool call with a short result.

Events are known by their shape, so a custom agent that passes a CLI's JSON on is read too.
"""

import re
from collections.abc import Callable
from itertools import groupby

from ralph.agents.loose_data import LooseData, parse_json
from ralph.agents.output_lines import LONGEST_LINE
from ralph.core.text import count, head, head_and_tail, one_line, plain

TRANSCRIPT_BYTES = 5_000_000  # kept of its start, and again of its end
_WORDS_BYTES = 20_000  # of one message
_LINE_BYTES, _PLAIN_LINE_BYTES = 300, 2000
_FLOOD_BYTES, _FLOOD_SAMPLE_BYTES = 4_000_000, 1000  # of plain text, and then of each piece
_FIRST_LINES, _LAST_LINES = 2, 4  # of a result, since a command's verdict is at its end
_MAX_OPEN_CALLS = 200
_SUBJECTS = ("file_path", "filePath", "path", "pattern", "url", "query", "description", "title")
_OLD_TEXT = ("old_string", "oldString", "old_str", "oldText")
_NEW_TEXT = ("new_string", "newString", "new_str", "newText", "content", "file_text", "fileText")
_READS = re.compile(r"(?i)> (read|view|read_file) ")
_JSON_LINE = re.compile(rb"(?m)^(\{.*\n)")
_PARTIAL_MESSAGE = b'{"type":"stream_event"'  # most of claude's lines, and repeated in full later


class Transcript:
    """Takes output in pieces of any size, and passes readable text to `write`."""

    def __init__(self, write: Callable[[str], object], workspace: str = "") -> None:
        self._write, self._workspace = write, workspace
        self._unfinished = {"stdout": bytearray(), "stderr": bytearray()}  # their last lines
        self._plain_bytes = 0
        self._words = ""  # a message that arrives in pieces
        self._calls: dict[str, str] = {}  # those without a result, by id
        self._latest = ""  # the id of the call that was written last, if nothing followed
        self._started: dict[str, LooseData] = {}  # ACP calls that aren't written yet

    def feed(self, data: bytes, stream: str = "stdout") -> None:
        unfinished = self._unfinished[stream]
        ended, newline, rest = data.rpartition(b"\n")
        if newline:
            self._read_lines(bytes(unfinished) + ended + newline)
            unfinished.clear()
        unfinished += rest[: max(LONGEST_LINE - len(unfinished), 0)]

    def close(self) -> None:
        for stream, unfinished in self._unfinished.items():
            if unfinished:
                self.feed(b"\n", stream)
        self._end_words()
        for id in list(self._started):
            self._write_acp_call(id)

    def _read_lines(self, block: bytes) -> None:
        for at, piece in enumerate(_JSON_LINE.split(block)):
            if at % 2 and piece.startswith(_PARTIAL_MESSAGE):
                continue
            if at % 2 and (event := parse_json(piece)).text("type"):
                self._event(event)
            elif piece:
                self._plain_text(piece.removesuffix(b"\n"))

    def _plain_text(self, text: bytes) -> None:
        """Pass on lines that are no events, without repeats. Of a flood, only some are kept."""
        if self._plain_bytes > _FLOOD_BYTES and len(text) > _FLOOD_SAMPLE_BYTES:
            text = "[…]\n…".encode() + text[-_FLOOD_SAMPLE_BYTES:]
        lines = []
        for line, same in groupby(text.decode(errors="replace").split("\n")):
            times, shown = len(list(same)), head(line, _PLAIN_LINE_BYTES)
            lines += (
                [shown, f"[that line {times - 1:,} more times]"] if times > 3 else [shown] * times
            )
        self._plain_bytes += sum(map(len, lines)) + len(lines)
        self._emit("\n".join(lines))

    def _event(self, event: LooseData) -> None:
        part, item = event.at("part"), event.at("item")
        match event.text("type"):
            case "assistant" | "user":  # claude, amp and cursor
                self._message(event)
            case "tool_call":  # cursor
                self._cursor_call(event)
            case "item.started" | "item.completed":  # codex
                self._codex_item(item, ended=event.text("type") == "item.completed")
            case "message" if event.text("role") == "assistant":  # gemini
                self._words = (self._words + event.text("content"))[-_WORDS_BYTES:]
            case "tool_use" if event.text("tool_name"):
                self._call(event.text("tool_id"), event.text("tool_name"), event.at("parameters"))
            case "tool_result":
                output = event.text("output") or event.text("error.message")
                self._result(event.text("tool_id"), output, event.text("status") == "error")
            case "text" if not part.get("synthetic"):  # opencode
                self._say(part.text("text"))
            case "tool_use":
                self._call(part.text("callID"), part.text("tool"), part.at("state.input"))
                failed = bool(part.text("state.error") or part.count("state.metadata.exit"))
                output = part.text("state.output") or part.text("state.error")
                self._result(part.text("callID"), output, failed)
            case "assistant.message" | "tool.execution_start" | "tool.execution_complete":
                self._copilot_event(event.text("type"), event.at("data"))
            case "update":  # ACP
                self._acp_update(event.at("update"))
            case "result" if event.get("is_error") or event.get("error"):
                self._error(event)
            case "error" | "turn.failed" | "session.error":
                self._error(event)

    def _message(self, event: LooseData) -> None:
        for block in event.each("message.content"):
            if block.text("type") == "tool_use":
                self._call(block.text("id"), block.text("name"), block.at("input"))
            elif block.text("type") == "tool_result":
                parts = [one.text("text") for one in block.each("content")]
                output = block.text("content") or "\n".join(parts)
                self._result(block.text("tool_use_id"), output, bool(block.get("is_error")))
            elif event.text("type") == "assistant" and (words := block.text("text")):
                self._say(f"(sub-agent) {words}" if event.get("parent_tool_use_id") else words)

    def _copilot_event(self, kind: str, data: LooseData) -> None:
        match kind:
            case "assistant.message":
                self._say(data.text("content"))
            case "tool.execution_start":
                self._call(data.text("toolCallId"), data.text("toolName"), data.at("arguments"))
            case "tool.execution_complete":
                failed = not data.get("success") or bool(data.count("shellExecution.exitCode"))
                output = data.text("result.content") or data.text("error.message")
                self._result(data.text("toolCallId"), output, failed)

    def _cursor_call(self, event: LooseData) -> None:
        for name, call in event.named("tool_call").items():
            if event.text("subtype") == "started":
                self._call(event.text("call_id"), name.removesuffix("ToolCall"), call.at("args"))
            elif result := next(iter(call.named("result").values()), None):
                output = result.text("stdout") + result.text("stderr") or result.text("content")
                self._result(event.text("call_id"), output, not call.get("result.success"))

    def _codex_item(self, item: LooseData, ended: bool) -> None:
        id, failed = item.text("id"), item.text("status") in ("failed", "declined")
        match item.text("type"):
            case "agent_message" if ended:
                self._say(item.text("text"))
            case "file_change" if ended:
                for change in item.each("changes"):
                    self._call(id, change.text("kind") or "edit", change)
                self._result(id, "", failed)
            case "command_execution" | "mcp_tool_call" | "collab_tool_call" | "web_search":
                if id not in self._calls:
                    self._call(id, item.text("tool") or item.text("type"), item)
                if ended:
                    self._result(id, item.text("aggregated_output"), failed)

    def _acp_update(self, update: LooseData) -> None:
        kind, id = update.text("sessionUpdate"), update.text("toolCallId")
        if kind == "agent_message_chunk":
            self._words = (self._words + update.text("content.text"))[-_WORDS_BYTES:]
        elif kind in ("tool_call", "tool_call_update") and id not in self._calls:
            # Its title and arguments may arrive over several updates, so it is written at its end.
            self._end_words()
            fields = {**self._started.pop(id, LooseData()).named(), **update.named()}
            self._started[id] = LooseData({k: x.value for k, x in fields.items() if x.value})
            if update.text("status") in ("completed", "failed"):
                self._write_acp_call(id)
                output = "\n".join(one.text("content.text") for one in update.each("content"))
                self._result(id, output, update.text("status") == "failed")
            elif len(self._started) > _MAX_OPEN_CALLS:
                self._write_acp_call(next(iter(self._started)))

    def _write_acp_call(self, id: str) -> None:
        call = self._started.pop(id)
        arguments = {name: one.value for name, one in call.named("rawInput").items()}
        if call.text("kind") == "execute":
            arguments.setdefault("command", call.text("title"))
        self._call(id, call.text("kind"), LooseData({"title": call.text("title"), **arguments}))

    def _error(self, event: LooseData) -> None:
        places = ("message", "error.message", "error.data.message", "data.message", "error")
        self._end_words()
        if reason := _first(event, (*places, "result")):
            self._emit(f"\n! {one_line(reason, _LINE_BYTES)}")

    def _say(self, words: str) -> None:
        self._end_words()
        if words.strip():
            self._emit(f"\n{head_and_tail(words.strip(), _WORDS_BYTES)}")

    def _end_words(self) -> None:
        words, self._words = self._words, ""
        if words:
            self._say(words)

    def _call(self, id: str, tool: str, arguments: LooseData) -> None:
        self._end_words()
        if (command := arguments.text("command")) and not _first(arguments, _SUBJECTS[:3]):
            shown = "$ " + "\n  ".join(_ends_of(command, 8, 2))
        else:
            subject = one_line(_first(arguments, _SUBJECTS), _LINE_BYTES)
            shown = f"> {one_line(tool, 80)} {subject}".rstrip() + _size_of_edit(arguments)
        self._emit(f"\n{shown}")
        self._calls[id], self._latest = shown, id
        if len(self._calls) > _MAX_OPEN_CALLS:
            del self._calls[next(iter(self._calls))]

    def _result(self, id: str, output: str, failed: bool) -> None:
        call = self._calls.pop(id, "> a tool")
        if id != self._latest:  # calls ran side by side
            self._emit(f"\n(result of {one_line(call, 100)})")
        if not failed and _READS.match(call):
            lines = [count(len(output.splitlines()), "line")]
        else:
            lines = _ends_of(output, _FIRST_LINES, _LAST_LINES)
        lines = [*lines, "(failed)"] if failed else lines or ["(done)"]
        self._emit("\n".join(f"    {line}" for line in lines))

    def _emit(self, text: str) -> None:
        self._latest = ""
        text = text.replace(f"{self._workspace}/", "") if self._workspace else text
        self._write(f"{text}\n")


def _first(data: LooseData, names: tuple[str, ...]) -> str:
    return next(filter(None, map(data.text, names)), "")


def _size_of_edit(arguments: LooseData) -> str:
    old, new = (len(_first(arguments, names).splitlines()) for names in (_OLD_TEXT, _NEW_TEXT))
    return f" (-{old:,} +{new:,} lines)" if old else f" ({count(new, 'line')})" if new else ""


def _ends_of(text: str, first: int, last: int) -> list[str]:
    """The first and last lines that aren't empty, and how many lie between."""
    lines = [line for line in text.splitlines() if line.strip()]
    if (between := len(lines) - first - last) > 1:
        lines[first : first + between] = [f"… {between:,} more lines"]
    return [head(plain(line[: 4 * _LINE_BYTES]).rstrip(), _LINE_BYTES) for line in lines]
