"""Reads what linters, type checkers and format checkers print, in bounded memory."""

from __future__ import annotations

import re
from dataclasses import dataclass
from typing import NamedTuple

from . import sarif

MOST = 50_000  # complaints
_LONGEST_LINE = 2000
_MOST_STREAMS = 1000


class Complaint(NamedTuple):
    """A finding as its tool printed it."""

    path: str
    line: int
    rule: str
    message: str
    level: str
    shape: str  # a key of SHAPES
    place: str = ""  # the folder or package that the output said it was in


_FILE = r"(?P<path>[^\s:][^:]*)"
_AT = rf"{_FILE}:(?P<line>\d{{1,9}})(?::\d+){{0,3}}"
_LEVEL = r"(?P<level>error|warning|note|information|info|hint|help)"
_CODE = r"(?P<rule>[A-Z]{1,6}\d{1,5}|[a-z]+(?:-[a-z]+)+(?=:)|unformatted(?=:)):?(?: \[\*\])?"
_TEXT = r"(?P<message>.*)"
# Each shape has the programs that print it, and its pattern. The first that matches a line counts.
SHAPES = {
    "tsc": (
        "tsc|tsgo",
        rf"{_FILE}[(:](?P<line>\d{{1,9}})[,:]\d+(?:\):| -) {_LEVEL} (?P<rule>TS\d+): {_TEXT}",
    ),
    "pyright": ("pyright", rf"\s+{_AT} - {_LEVEL}: {_TEXT}"),
    "level": ("mypy|clippy", rf"{_AT}: (?:fatal )?{_LEVEL}(?:\[(?P<rule>\w+)\])?:{_TEXT}"),
    "code": ("ruff|flake8", rf"{_FILE}(?::cell \d+)?:(?P<line>\d{{1,9}}):\d+: {_CODE} {_TEXT}"),
    "eslint": (
        "eslint",
        rf"\s+(?P<line>\d{{1,9}}):\d+\s+{_LEVEL}\s+(?P<message>\S.*?)(?:  (?P<rule>[\w@/-]+))?",
    ),
    "arrow": ("ruff|clippy", rf"\s*--> {_FILE}(?::cell \d+)?:(?P<line>\d{{1,9}}):\d+"),
    "biome": (
        "biome",
        rf"{_FILE}(?::(?P<line>\d{{1,9}}):\d+)? (?P<rule>[a-z][\w/]+) (?: FIXABLE  )?━+",
    ),
    "format": (
        "prettier|ruff format|black|cargo fmt",
        r"(?:\[warn\]|[Ww]ould reformat:?|Diff in) (?P<path>[^:]+?)(?:(?::| at line )\d+:)?",
    ),
    "vet": ("go vet|lint", rf"(?:vet: )?{_FILE}:(?P<line>\d{{1,9}}):\d+: {_TEXT}"),
    "plain": ("", rf"{_AT}: ?(?P<message>\D.*)"),
    "listed": ("prettier", r"(?P<path>[^\s:][^:]*\.\w+)"),
    "sarif": ("sarif", "(?!)"),
}
LOOSE = ("format", "vet", "plain", "listed")  # other text looks like these, so the file must exist
_PATTERNS = {shape: re.compile(pattern) for shape, (_, pattern) in SHAPES.items()}
_HEADING = re.compile(rf"(?:{_LEVEL}(?:\[(?P<code>[\w-]+)\])?:|{_CODE}) {_TEXT}")
_BIOME_TEXT = re.compile(r"\s+(?:(?P<error>[×✖])|(?P<warning>[!⚠])|[iℹ]) (.*)")
_RULE_AT_END = re.compile(r"\s(?:\[([a-z][\w-]*)\]|\((report[A-Z]\w+)\))$")
_CLIPPY_RULE = re.compile(r"= help: .*/rust-clippy/.*#(\w+)$")
_TRACEBACK = re.compile(r"in \S+$|in [`']|[\w.]*(Error|Exception|Warning|Failed)(:|$)|\*\*\* ")

_SYNTAX = "A syntax error hides other findings"
_BUILD = "Code that doesn't compile hides other findings"
_CUT = "The tool cut its list short"
_BROKEN = "The tool crashed or couldn't use its settings"
# Unterminated literals, and missing tokens, statements and expressions.
_TS_SYNTAX = (
    "100[235]|101[01]|1109|1110|112[678]|113[14-8]|1146|116[01]|1185|138[12]|143[45]|1700[28]"
)
_TROUBLE = {
    _SYNTAX: (
        rf"(^|: )invalid-syntax: |:\d+: (E999|E902|SyntaxError:) |\berror TS({_TS_SYNTAX}):"
        r"|errors prevented further checking|\serror\s+Parsing error: |\d parse ━"
        r"|^\[error\] .*: SyntaxError|^error: (Failed to parse|cannot format) |\d: syntax error"
        r"|(^|\d: )error: (expected |unterminated |unknown start|.*(unclosed|closing) delimiter)"
        r'| - error: (Expected (expression|indented|"|\w+ name)|".+" was not closed|Unindent'
        r"|Unexpected (indent|token)|String literal is unterminated)"
    ),
    _BUILD: r"^vet: |(^|\d: )error(\[E\d+\]|: cannot find macro)|\.go:\d+:\d+: undefined: ",
    _CUT: r"^Diagnostics not shown: |\d: too many errors|\(Skipping most remaining errors",
    _BROKEN: (
        r"^ruff failed|^error: (Ruff crashed|Panicked|Failed to (read|format) )|INTERNAL ERROR"
        r"|^Oops! Something went wrong|^There was a critical error|^mypy: (error|can't|can ?not)"
        r"|^\S+\.(ini|cfg|toml): |^Config file .* could not be parsed|internal error occurred"
        r"|^error TS\d+: |\berror TS(5\d{3}|6046):"
        r"|(^| )(configuration|deserialize|internalError\S*) .*━"
        r"|^\[error\] (?![\s>]|\d+ \|)|heap out of memory|^error: internal compiler error"
        r"|^go: (error|cannot)|\.go:\d+:\d+: (no required module|package .* is not in)"
    ),
}
_TROUBLES = {reason: re.compile(pattern) for reason, pattern in _TROUBLE.items()}
# Most lines of a long log have none of this, and the patterns above are slow.
_MAY_BE_TROUBLE = re.compile(
    r"rror|ERROR|━|syntax|E9|\.(go|ini|cfg|toml):"
    r"|^(vet|go|mypy|ruff|Oops|Config|Diag)|out of memory"
)
_MAY_BE_COMPLAINT = re.compile(r":\d|\(\d|━|\[warn\]|reformat|Diff in")
_EXCERPT = re.compile(r"[\s>\d]*[|│]|\s*\d+ +[-+ ] ")
_CRASH = re.compile(r"Traceback \(most recent call last\)|Node\.js v\d|panic: |Segmentation fault")
# Lines that say how the tools were run, or where they gave up.
_CLUE = re.compile(
    r"[>$] \S|\S*make(\[\d+\])?: \*\*\* |error: could not compile "
    r"|.*(too many warnings|Some warnings|RECURSIVE_RUN_FIRST_FAIL)"
)
_LISTS_FILES = re.compile(r"\bprettier\b.* (-l|--list-different)\b")
_ESCAPE = re.compile(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|\(B)")
# pnpm's "folder script: ", Turborepo's "package:script: ", and "[name] " from Yarn or concurrently.
_PREFIX = re.compile(
    r"(?:(?P<pnpm>[\w@./-]+) [\w:.-]+[:$]|(?P<turbo>[\w@./-]+):(?!\d+:)[\w:.-]+:"
    r"|\[(?!warn\]|error\])(?P<named>[\w@./:-]+)\]:?)(?: |$)"
)
_OPENS = re.compile(r"cache (miss|hit|bypass)\b")
_ENTERS = re.compile(
    r"> (\S+)@\S* \S+(?: (/.*))?$|\S*make\S*: Entering directory [`'](.*)'|::group::([^:]+):"
)
_NPM_FAILED = re.compile(r"npm (?:error|ERR!) +(?:at )?location:? (/.*)")
_PYTEST_STARTS = re.compile(r"=+ (test session starts|FAILURES|ERRORS|warnings summary) =+$")
_PYTEST_ENDS = re.compile(r"(=+ )?(\d+ [a-z]+|no tests ran).* in [\d.]+s")


@dataclass
class _ToolOutput:
    """What is remembered between the lines of one program, which others' may interrupt."""

    place: str = ""
    previous: str = ""
    title: str = ""  # the last line that wasn't indented: ESLint's file
    open: int | None = None  # the complaint that later lines may complete
    in_tests: bool = False


class Reader:
    def __init__(self, command: str) -> None:
        self.complaints: list[Complaint] = []
        self.trouble = ""  # why the list can't be whole
        self.crash = ""  # a line that shows a crash, unless a test printed it
        self.clues: list[str] = []
        self._streams = {"": _ToolOutput()}
        self._rest = b""
        self._placed = 0
        self._lists_files = bool(_LISTS_FILES.search(command))
        self._sarif = sarif.Printed()

    def feed(self, data: bytes) -> None:
        self._sarif.feed(data)
        *lines, rest = (self._rest + data).split(b"\n")
        self._rest = rest[: 8 * _LONGEST_LINE]
        for line in lines:
            text = line[: 8 * _LONGEST_LINE].decode(errors="replace").rstrip().rpartition("\r")[2]
            self._line(_ESCAPE.sub("", text)[:_LONGEST_LINE].rstrip())

    def finish(self, documents: list[bytes]) -> None:
        """Read the last line, and these SARIF documents with those that were printed."""
        self.feed(b"\n")
        for document in (*self._sarif.documents(), *documents):
            try:
                for result in sarif.results(document):
                    self._add(Complaint(*result, "sarif"))
            except ValueError as problem:
                self.trouble = self.trouble or str(problem)

    def _line(self, line: str) -> None:
        stream = self._streams[""]
        if prefix := _PREFIX.match(line):
            name, rest = prefix[0].rstrip(" :$"), line[prefix.end() :]
            opens = (prefix["named"] and rest) or prefix[0].endswith("$ ") or _OPENS.match(rest)
            if opens and len(self._streams) < _MOST_STREAMS:
                self._streams.setdefault(name, _ToolOutput(prefix[prefix.lastindex or 0]))
            if name in self._streams:
                stream, line = self._streams[name], f"$ {rest}" if "$" in prefix[0] else rest
        if _PYTEST_STARTS.match(line) or stream.in_tests:
            stream.in_tests = not _PYTEST_ENDS.match(line)
            return
        if line:
            self._notice(line, stream)
        if not (line and self._start(line, stream)) and stream.open is not None:
            self._complete(line, stream, stream.open)
        stream.previous = line
        if line[:1].strip():
            stream.title = line

    def _notice(self, line: str, stream: _ToolOutput) -> None:
        if entered := _ENTERS.match(line):
            stream.place = entered[entered.lastindex or 0]
        elif ": Leaving directory " in line:
            stream.place = ""
        elif ended := _NPM_FAILED.match(line):  # npm names a package with no version only here
            for index in range(self._placed, len(self.complaints)):
                each = self.complaints[index]
                self.complaints[index] = each._replace(place=each.place or ended[1])
            self._placed = len(self.complaints)
        if _CLUE.match(line) and len(self.clues) < 200:
            self.clues.append(line)
            self._lists_files |= bool(_LISTS_FILES.search(line))
        if _CRASH.match(line):
            self.crash = f"{_BROKEN}: {line}"
        if not self.trouble and _MAY_BE_TROUBLE.search(line) and not _EXCERPT.match(line):
            reason = next((why for why, sign in _TROUBLES.items() if sign.search(line)), None)
            self.trouble = f"{reason}: {line.strip(' ━')}" if reason else ""

    def _start(self, line: str, stream: _ToolOutput) -> bool:
        """Add the complaint that starts on this line, if one does."""
        if not (self._lists_files or _MAY_BE_COMPLAINT.search(line)) or _EXCERPT.match(line):
            return False
        for shape, pattern in _PATTERNS.items():
            if (shape != "listed" or self._lists_files) and (match := pattern.fullmatch(line)):
                break
        else:
            return False
        parts = match.groupdict("")
        if shape == "arrow":
            if not (heading := _HEADING.fullmatch(stream.previous)):
                return False
            parts |= heading.groupdict("")
        rule, message = parts.get("rule") or parts.get("code", ""), parts.get("message", "").strip()
        if shape in ("format", "listed") or rule in ("format", "unformatted"):
            rule, message = "format", "The file isn't formatted."
        level = parts.get("level") or "error"
        stream.open = None
        if level in ("error", "warning") and not (shape in LOOSE and _TRACEBACK.match(message)):
            path, number = parts.get("path", stream.title), int(parts.get("line") or 0)
            if self._add(Complaint(path, number, rule, message, level, shape, stream.place)):
                stream.open = len(self.complaints) - 1
                if shape != "biome":
                    self._take_rule(message, stream, stream.open)
        return True

    def _complete(self, line: str, stream: _ToolOutput, index: int) -> None:
        """Take what a later line adds to a complaint: its message, more of it, or its rule."""
        last = self.complaints[index]
        if last.shape == "biome":
            if text := _BIOME_TEXT.fullmatch(line):
                level = "error" if text["error"] else "warning" if text["warning"] else "note"
                self.complaints[index] = last._replace(message=last.message or text[3], level=level)
                stream.open = None
        elif not line or last.rule:
            stream.open = None
        elif last.shape == "arrow":
            if rule := _CLIPPY_RULE.search(line):
                self.complaints[index] = last._replace(rule=f"clippy::{rule[1]}")
        elif last.shape == "pyright" and line[0].isspace():
            if rule := _RULE_AT_END.search(line):
                self.complaints[index] = last._replace(rule=rule[2] or "")
        elif last.shape == "level" and last.path.endswith((".py", ".pyi")) and _wrapped(line):
            message = f"{last.message} {line}"[:_LONGEST_LINE].strip()
            self.complaints[index] = last._replace(message=message)
            self._take_rule(message, stream, index)
        else:
            stream.open = None

    def _take_rule(self, message: str, stream: _ToolOutput, index: int) -> None:
        last = self.complaints[index]
        if not last.rule and (rule := _RULE_AT_END.search(message)):
            text = message[: rule.start()].rstrip()
            self.complaints[index] = last._replace(rule=rule[1] or rule[2], message=text)
            stream.open = None

    def _add(self, complaint: Complaint) -> bool:
        if len(self.complaints) < MOST:
            self.complaints.append(complaint._replace(message=complaint.message[:400]))
            return True
        self.trouble = f"There are more than {MOST:,} findings."
        return False


def _wrapped(line: str) -> bool:
    """Whether `mypy --pretty` may have carried a message over to this line."""
    return not line[0].isspace() and not line.startswith("Found ")
