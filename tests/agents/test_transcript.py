import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ralph.agents.transcript import Transcript

STREAMS = Path(__file__).with_name("streams")


def read(*pieces):
    written = []
    transcript = Transcript(written.append, "/work")
    for piece in pieces:
        transcript.feed(piece if isinstance(piece, bytes) else json.dumps(piece).encode() + b"\n")
    transcript.close()
    return "".join(written).strip()


def call(id, name, **arguments):
    block = {"type": "tool_use", "id": id, "name": name, "input": arguments}
    return {"type": "assistant", "message": {"content": [block]}}


def result(id, content, **more):
    block = {"type": "tool_result", "tool_use_id": id, "content": content, **more}
    return {"type": "user", "message": {"content": [block]}}


@pytest.mark.parametrize("agent", ["claude", "codex", "copilot", "gemini", "opencode"])
@given(size=st.integers(1, 3000))
def test_a_recorded_stream_reads_the_same_in_pieces_of_any_size(agent, size):
    data = (STREAMS / f"{agent}-success.jsonl").read_bytes()
    text = read(*(data[at : at + size] for at in range(0, len(data), size)))
    assert text == read(data)
    assert text.startswith("I will write the file.\n\n$ ")
    assert "\n    wrote\n" in text
    assert text.endswith("\n\nDone. <promise>COMPLETE</promise>")
    assert text.count("echo hello") == 1


def test_edits_reads_and_failures_are_short_and_results_name_their_calls():
    assert read(
        call("1", "Read", file_path="/work/a.py"),
        call("2", "Edit", file_path="/work/a.py", old_string="a", new_string="b\nc"),
        result("2", [{"type": "text", "text": "Updated."}]),
        result("1", "x\n" * 40),
        call("3", "Bash", command="pytest", description="Test"),
        result("3", "\n".join(map(str, range(20))), is_error=True),
        call("4", "Bash", command="sleep 999"),
    ).split("\n\n") == [
        "> Read a.py",
        "> Edit a.py (-1 +2 lines)\n    Updated.",
        "(result of > Read a.py)\n    40 lines",
        "$ pytest\n    0\n    1\n    … 14 more lines\n    16\n    17\n    18\n    19\n    (failed)",
        "$ sleep 999",
    ]


def test_an_acp_call_is_put_together_from_its_updates():
    def update(what, **fields):
        return {"type": "update", "update": {"sessionUpdate": what, "toolCallId": "1", **fields}}

    output = [{"type": "content", "content": {"type": "text", "text": "a.py"}}]
    assert (
        read(
            *[update("agent_message_chunk", content={"text": "ha"})] * 2,
            update("tool_call", title="bash", kind="execute", rawInput={}),
            update("tool_call_update", rawInput={"command": "ls"}),
            update("tool_call_update", status="completed", content=output),
        )
        == "haha\n\n$ ls\n    a.py"
    )


def test_plain_output_stays_but_for_its_repeats():
    assert read(b"one\n\n{ two\n" + b"y\n" * 50 + b"\xff end") == (
        "one\n\n{ two\ny\n[that line 49 more times]\n\ufffd end"
    )


@pytest.mark.parametrize("stream", sorted(STREAMS.glob("*-auth.jsonl")), ids=lambda file: file.stem)
def test_a_failure_is_shown(stream):
    assert "! " in read(stream.read_bytes())
