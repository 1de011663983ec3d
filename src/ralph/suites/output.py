"""A gate's output, read a line at a time in bounded memory."""

import math
import re

from ralph.core.text import plain

_LONGEST_LINE = 2**16
_CARRIED = 2**12
# No number, and a pattern such as ([\d.]+)% takes quadratic time over it.
_ENDLESS = re.compile(r"[\d.,]{200,}")
_NUMBER = re.compile(r"[-+]?(?:\d[\d,.'_ \u00a0\u202f]*|\.\d+)(?:[eE][-+]?\d+)?")


class OutputLines:
    """Turns chunks into blocks of whole lines. An endless line is cut where it grows too long."""

    def __init__(self) -> None:
        self._rest = b""

    def take(self, data: bytes) -> str:
        data = self._rest + data
        end = data.rfind(b"\n") + 1
        if len(data) - end > _LONGEST_LINE:
            escape = data.rfind(b"\x1b", -64)  # half of a colour's code would pass for text
            end = escape if escape > end else len(data)
        self._rest = data[end:]
        return _text(data[:end])

    def rest(self) -> str:
        return _text(self._rest)


def _text(data: bytes) -> str:
    return plain(data.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n"))


class Metric:
    """The last match of a pattern, which may span lines."""

    def __init__(self, pattern: str) -> None:
        self._pattern = re.compile(pattern, re.MULTILINE)
        self._text = ""
        self._found: str | None = None

    def feed(self, text: str) -> None:
        self._text += _ENDLESS.sub("…", text)
        if len(self._text) > _LONGEST_LINE:
            self._found, start = self._last(self._text)
            # Keep a recent match whole, so that its end alone can't pass for another.
            cut = len(self._text) - _CARRIED
            cut = start if cut - _CARRIED < start < cut else cut
            self._text = self._text[self._text.rfind("\n", cut - _CARRIED, cut) + 1 or cut :]

    def value(self, rest: str) -> float | None:
        found, _ = self._last(self._text + rest)
        return None if found is None else parse_number(found)

    def _last(self, text: str) -> tuple[str | None, int]:
        found, start = self._found, -1
        for match in self._pattern.finditer(text):
            found = next((group for group in match.groups() if group is not None), None)
            start = match.start()
        return found, start


def parse_number(text: str) -> float | None:
    text = text.strip().rstrip("%.,").replace("−", "-")
    if len(text) > 400 or not _NUMBER.fullmatch(text):
        return None
    text = re.sub("['_ \u00a0\u202f]", "", text)
    if re.fullmatch(r"[-+]?[1-9]\d{0,2}(,\d{2,3})*,\d{3}(\.\d+)?", text):
        text = text.replace(",", "")
    elif re.fullmatch(r"[-+]?[1-9]\d{0,2}(\.\d{3})+(\.\d{3}|,\d+)", text):
        text = text.replace(".", "")
    try:
        number = float(text.replace(",", "."))
    except ValueError:
        return None
    return number if math.isfinite(number) else None
