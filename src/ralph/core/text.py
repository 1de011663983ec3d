"""Shortens and sanitizes text that came from agents, gates or users."""

import re
from collections.abc import Mapping, Sequence

TextEdit = tuple[int, int, str]  # start, end, and the text that takes their place

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")


def plain(text: str) -> str:
    """Remove escape codes and control characters, and make the text safe to encode."""
    return _SURROGATES.sub("\ufffd", _CONTROLS.sub("", _ESCAPES.sub("", text)))


def one_line(text: str, limit: int = 200) -> str:
    line = " ".join(plain(text[: limit * 20]).split())
    return line if len(line) <= limit else line[: limit - 1] + "…"


def head(text: str, limit: int) -> str:
    """The start of the text, in at most `limit` bytes."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return data[: max(limit - 3, 0)].decode(errors="ignore") + "…"


def tail(text: str, limit: int) -> str:
    """The end of the text, in at most `limit` bytes."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    return "…" + data[len(data) - max(limit - 3, 0) :].decode(errors="ignore")


def head_and_tail(text: str, limit: int) -> str:
    """The text in at most `limit` bytes, without its middle if it is longer."""
    if head(text, limit) == text:
        return text
    return f"{head(text, limit * 2 // 3)}\n{tail(text, limit // 3 - 1)}"


def join_some(names: Sequence[str], most: int = 3) -> str:
    listed = ", ".join(names[:most])
    return listed if len(names) <= most else f"{listed} and {len(names) - most:,} more"


def fenced(text: str) -> str:
    """Put the text in a Markdown code block that nothing inside it can close."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.strip(chr(10))}\n{fence}"


def sections(texts: Mapping[str, str]) -> str:
    """Join the texts that aren't empty, each under its title as a Markdown heading."""
    return "\n\n".join(f"## {title}\n\n{text}" for title, text in texts.items() if text)


def without_json_comments(text: str) -> str:
    """Replace JSON's comments and trailing commas with spaces, so that offsets stay the same."""
    for noise in (r"//[^\r\n]*|/\*(?s:.*?)(?:\*/|\Z)", r",(?=\s*+[\]}])"):
        text = re.sub(rf'"(?>(?:[^"\\\n]++|\\.)*)"?|({noise})', _blanked, text)
    return text


def _blanked(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]
