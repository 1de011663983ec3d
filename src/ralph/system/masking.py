"""Finds the secrets among variables and in files, and masks them in output."""

import json
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from ralph.system.files import read_text

SHORTEST = 12  # a shorter value could be part of any text by chance
MASK = "[secret " + "removed by Ralph]"  # in two parts, or this line could never land
_FILE_BYTES = 1 << 20
_SECRET_WORDS = re.compile(
    r"(key|token|secret|passw(or)?d|passphrase|credential)s?(?![a-z])|authorization"
    r"|^(access|refresh)$"
)
_PUBLIC_WORDS = re.compile(
    r"public|publishable|(?<![a-z])(url|uri|type|name|file|path|dir|pub|helper|prefix|header)$"
)
# A path, a reference to a variable or a variable's name, and a number.
_NO_SECRET = re.compile(
    r"(~|\.\.?|/Users|/[a-z.]+)/.*|.*(\$\{|\{env:|\{file:).*|\$\w+|[A-Z]+_[A-Z_]+|[\d.]+"
)
_ASSIGNMENT = re.compile(
    r"""([\w.-]{1,80})["']?[ \t]*[=:][ \t]*(?:"((?:[^"\\\n]|\\.)*)"|'([^'\n]*)'|([^\s,{\[]+))"""
)
_IN_ADDRESS = re.compile(r"://[^\s/:@]*:([^\s/@]+)@")
_KEY_LINE = re.compile(r"(?m)^[ \t]*([\w+/=.~-]+)[ \t]*\r?$")


def names_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return bool(_SECRET_WORDS.search(words) and not _PUBLIC_WORDS.search(words))


def may_hold_settings(file: Path) -> bool:
    """Whether secrets are looked for in it. Those in documents and scripts are mostly examples."""
    settings = file.suffix in (".json", ".jsonc", ".toml", ".yaml", ".yml", ".ini", ".env")
    return settings or file.name.startswith(".env") or names_a_secret(file.name)


def secrets_among(settings: Iterable[tuple[str, str]]) -> Iterator[str]:
    """The long values whose names say key, token, secret or password, and passwords in URLs."""
    for name, value in settings:
        found = _IN_ADDRESS.findall(value)
        if names_a_secret(name):  # a private key has several lines, each of which is secret
            found += (line.strip().removeprefix("Bearer ") for line in value.splitlines())
        for text in found:
            if len(text) >= SHORTEST and text[:5] != "-----" and not _NO_SECRET.fullmatch(text):
                yield text


def secrets_in(file: Path) -> Iterator[str]:
    """The secrets in a .env, JSON, TOML, YAML or INI file, or in one that holds only a key."""
    if not os.path.isfile(file) or file.stat().st_size > _FILE_BYTES:
        return
    text = read_text(file)
    pairs = [(name, "".join(value)) for name, *value in _ASSIGNMENT.findall(text)]
    if names_a_secret(file.name) or "PRIVATE KEY-----" in text:
        pairs += [("key", line) for line in _KEY_LINE.findall(text)]
    yield from secrets_among((name, value.replace("\\n", "\n")) for name, value in pairs)


class Secrets:
    """The secrets that commands were given. They are only ever held in memory."""

    def __init__(self) -> None:
        self.values: tuple[bytes, ...] = ()  # longest first, as one may hold another

    def learn(self, variables: Mapping[str, str], files: Iterable[Path] = ()) -> None:
        found = [*secrets_among(variables.items()), *(x for f in files for x in secrets_in(f))]
        spellings = {os.fsencode(x) for text in found for x in (text, json.dumps(text)[1:-1])}
        self.values = tuple(sorted({*self.values, *spellings}, key=len, reverse=True))

    def mask(self, data: bytes, values: Iterable[bytes] | None = None) -> bytes:
        for value in self.values if values is None else values:
            data = data.replace(value, MASK.encode())
        return data

    def mask_text(self, text: str, values: Iterable[bytes] | None = None) -> str:
        return self.mask(text.encode(errors="surrogatepass"), values).decode(errors="surrogatepass")


class MaskedOutput:
    """Passes output on with its secrets masked, however it is cut into pieces."""

    def __init__(self, secrets: Secrets, sink: Callable[[bytes], object]) -> None:
        self._secrets, self._sink, self._held = secrets, sink, b""

    def write(self, data: bytes) -> None:
        data = self._held + data
        cut = min((_start_at_end(data, x) for x in self._secrets.values), default=len(data))
        for value in self._secrets.values * 2:  # never cut through a whole one
            if 0 <= (at := data.find(value, max(cut - len(value) + 1, 0))) < cut:
                cut = at
        self._held = data[cut:]
        if cut:
            self._sink(self._secrets.mask(data[:cut]))

    def flush(self) -> None:
        if self._held:
            self._sink(self._secrets.mask(self._held))
        self._held = b""


def _start_at_end(data: bytes, value: bytes) -> int:
    """Where the data ends with the start of the value; its length if it doesn't."""
    at = max(len(data) - len(value), -1)
    while (at := data.find(value[:1], at + 1)) >= 0:
        if value.startswith(data[at:]):
            return at
    return len(data)


def files_with_a_mask(diff: str) -> list[str]:
    """The files in which a secret was masked, given git's diff of them."""
    parts = re.split(r"(?m)^diff --git .* \"?b/(.*?)\"?$", diff)
    added = re.compile(rf"(?m)^\+.*{re.escape(MASK)}")
    return [path for path, text in zip(parts[1::2], parts[2::2], strict=True) if added.search(text)]
