"""Text for people and prompts: shortening and sanitizing it, and durations, money and counts."""

import re
import time
from collections.abc import Mapping, Sequence
from decimal import ROUND_HALF_UP, Decimal, localcontext

TextEdit = tuple[int, int, str]  # start, end, and the text that takes their place

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b\n]*(?:\x07|\x1b\\))")
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
_SURROGATES = re.compile("[\ud800-\udfff]")
_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(
    r"\s*(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*",
    re.IGNORECASE | re.ASCII,
)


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


def parse_duration(text: str) -> float:
    """Seconds in text such as "90s" or "1h30m". A bare number is refused: its unit is a guess."""
    parts = _PART.findall(text)
    seconds = sum(float(number) * _UNIT_SECONDS[unit[0].lower()] for number, unit in parts)
    if _PART.sub("", text) or not 0 < seconds < 1e9:
        raise ValueError(f"{text!r} is not a duration; write it like 90s, 30m or 8h")
    return seconds


def show_duration(seconds: float) -> str:
    if seconds < 10:
        return f"{round(seconds, 1):g}s"
    minutes, rest = divmod(round(seconds), 60)
    hours, minutes = divmod(minutes, 60)
    parts = [(hours, "h"), (minutes, "m")] if hours else [(minutes, "m"), (rest, "s")]
    return "".join(f"{number}{unit}" for number, unit in parts if number)


def show_moment(at: float) -> str:
    """Format a time within the next few days, in local time."""
    return time.strftime("%a %H:%M:%S", time.localtime(at))


def show_cost(cost_usd: float | None) -> str:
    if cost_usd is None:
        return "unknown"
    with localcontext(rounding=ROUND_HALF_UP):  # as the app's page rounds
        return f"${Decimal(repr(cost_usd)):,.{4 if 0 < cost_usd < 0.01 else 2}f}"


def show_task(id: str, word: str = "task") -> str:
    """A task's id as a sentence names it: "US-001", but "task 3"."""
    return f"{word} {id}" if re.fullmatch(r"[\d.]+[a-z]?", id) else id


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
