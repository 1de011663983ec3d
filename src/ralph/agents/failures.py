"""Classifies a CLI's errors: limit, overload, login and so on. No tool's output comes here."""

import re
import time
from datetime import datetime, timedelta

from ralph.core.reply import Failure, FailureKind
from ralph.core.text import one_line

_STATUSES: dict[int, FailureKind] = {
    401: "login",
    402: "limit",
    404: "model",
    408: "overload",
    413: "context",
    429: "limit",
}
_WORDS: dict[FailureKind, str] = {
    "context": r"context.(window|length|limit|overflow)|prompt.is.too.long|prompt_too_long"
    r"|input token count",
    "limit": r"(usage|rate).?limit|quota|too many requests|credit balance|out of credits"
    r"|insufficient credit|billing_error|hit your .{0,30}limit|exhausted your",
    "login": r"not (logged|signed) in|(log|sign) ?in again|unauthori[sz]ed|unauthenticated"
    r"|authentication|providerauth|no_credential|auth method|(invalid|incorrect|missing|no) api.key"
    r"|api key (is )?(not valid|missing|expired)|missing environment variable"
    r"|token .{0,30}(expired|revoked|refreshed)",
    "model": r"model.{0,120}(not.?found|not exist|not supported|not available)"
    r"|(unknown|invalid|cannot use this) model",
    "overload": r"overloaded|at capacity|high demand|internal (server )?error|server_error"
    r"|unavailable|waiting for network|connection (failed|error|refused|reset)|fetch failed"
    r"|(unable to|cannot) connect|stream disconnected|timed out|econn|enotfound",
}
# These go first: a login that couldn't be checked isn't lost. In a sandbox, a network that is
# down looks like a proxy that fails.
_NO_NETWORK = r"error sending request|routing discovery failed|proxy.tunnel|bad gateway"
_UNTRUSTED = re.compile(
    r"unknown.?issuer|invalid peer certificate|self.?signed.cert|unable.to.(verify|get).{0,20}"
    r"(certificate|issuer|signature)|certificate.(verif\w+ failed|has.expired|is not trusted)"
    r"|cert_(has_expired|untrusted|altname)|unknown (certificate )?authority|tls_untrusted"
    r"|osstatus -26276",
    re.I,
)
_NOT_CONNECTED = re.compile(
    r"connect|fetch failed|proxy|network|sending request|discovery failed|enotfound"
    r"|forbidden|\b403\b|ralph's sandbox",
    re.I,
)
_STATUS = re.compile(r"status:? ([45]\d\d)\b")
_SPAN = re.compile(r"(\d{1,9}(?:\.\d+)?) ?(ms|d|h|m|s)", re.I | re.ASCII)
_WAIT = re.compile(
    r"(?:again|retry|resets?) (?:in|after) ((?:[\d.]+ ?[a-z]+(?:,? and |,? )?)+)", re.I
)
_CLOCK = re.compile(
    r"again at (?:([a-z]{3})[a-z]* (\d\d?)(?:st|nd|rd|th)?, (\d{4}),? )?(\d\d?):(\d\d) ?([ap])m",
    re.I,
)
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_FARTHEST_RESET_SECONDS = 3650 * 86400  # beyond it lies a misreading, such as milliseconds


def classify(message: str, status: int = 0, code: str = "", resets_at: float = 0) -> Failure:
    """Classify an error by its text, and by its HTTP status and code if they are known."""
    message = one_line(message, 500)
    if not status and (stated := _STATUS.search(message)):
        status = int(stated[1])
    words = f"{code[:200]} {message}"
    patterns: list[tuple[FailureKind, str]] = [("overload", _NO_NETWORK), *_WORDS.items()]
    worded = (kind for kind, pattern in patterns if re.search(pattern, words, re.I))
    kind = _STATUSES.get(status) or ("overload" if status >= 500 else next(worded, "crash"))
    if not status and _UNTRUSTED.search(words):
        kind = "unreachable"
    resets = (resets_at or reset_time(message, time.time())) if kind == "limit" else None
    if resets and resets > time.time() + _FARTHEST_RESET_SECONDS:
        resets = None
    return Failure(kind, message or one_line(code) or "It gave no reason.", resets)


def may_be_a_refused_host(failure: Failure) -> bool:
    """Whether a CLI could fail so because of the sandbox, whose proxy says 502 in an outage."""
    outage = re.search(r"(?i)\b50\d\b|bad gateway", failure.message)
    possible = failure.kind in ("overload", "crash", "login") and not outage
    return possible and bool(_NOT_CONNECTED.search(failure.message))


def reset_time(message: str, now: float) -> float | None:
    """The moment meant by "try again in 1h 5m" or "try again at 6:11 AM" (local time)."""
    if (wait := _WAIT.search(message)) and (spans := _SPAN.findall(wait[1])):
        return now + sum(float(amount) * _SECONDS[unit.lower()] for amount, unit in spans)
    if not (clock := _CLOCK.search(message)):
        return None
    month, day, year, hour, minute, half = clock.groups()
    try:
        moment = datetime.fromtimestamp(now).replace(
            hour=int(hour) % 12 + 12 * (half.lower() == "p"),
            minute=int(minute),
            second=0,
            microsecond=0,
        )
        if month:
            moment = moment.replace(int(year), _MONTHS.index(month.lower()) + 1, int(day))
        elif moment.timestamp() < now - 3600:  # a time only just past means now, not tomorrow
            moment += timedelta(days=1)
        return moment.timestamp() + 60  # the seconds were left out
    except (ValueError, OverflowError):
        return None
