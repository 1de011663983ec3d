"""Durations, money and counts: read as people type them, and shown as people read them."""

import re
import time

_UNIT_SECONDS = {"d": 86400, "h": 3600, "m": 60, "s": 1}
_PART = re.compile(
    r"\s*(\d+(?:\.\d+)?)\s*(d(?:ays?)?|h(?:ours?|rs?)?|m(?:in(?:ute)?s?)?|s(?:ec(?:ond)?s?)?)\s*",
    re.IGNORECASE | re.ASCII,
)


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
    return f"${cost_usd:.4f}" if 0 < cost_usd < 0.01 else f"${cost_usd:,.2f}"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}" + ("" if number == 1 else "s")
