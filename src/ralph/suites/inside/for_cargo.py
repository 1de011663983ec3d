"""cargo test. Stable Rust gives results only as text, so they are checked against its totals."""

from __future__ import annotations

import json
import os
import re
from collections import Counter
from pathlib import Path

from .channel import MESSAGE_LIMIT, Channel
from .chosen import CHOSEN
from .wrapping import LONGEST_FILTER, run, show

_NO_NAMES = {"--no-run", "--list", "--help", "-h", "--format", "--message-format"}
_TAKE_A_VALUE = (
    *("--color", "--config", "-Z", "-C", "-p", "--package", "--exclude", "-F", "--features"),
    *("--bin", "--test", "--example", "--bench", "--target", "--target-dir", "--profile"),
    *("-j", "--jobs", "--manifest-path", "--test-threads"),
)
_COLOUR = re.compile(r"\x1b(\[[0-9;]*m|\(B)")
_TEST = re.compile(r"test (\S.{0,999}?)(?: - should panic| - compile(?: fail)?)? \.\.\.( ignored)?")
_TOTALS = re.compile(r"test result: \w+\. (\d{1,9}) passed; (\d{1,9}) failed; (\d{1,9}) ignored")
_DOC_TEST = re.compile(r"(.*?) - (.*?) ?\(line (\d{1,9})\)")


def main(args: list[str]) -> int:
    words = [
        at
        for at, arg in enumerate(args)
        if not arg.startswith(("-", "+")) and not (at and args[at - 1] in _TAKE_A_VALUE)
    ]
    at = words[0] if words else 0
    if args[at] not in ("test", "t") or _NO_NAMES & {arg.partition("=")[0] for arg in args}:
        return run(["cargo", *args], show)
    args[at] = "test"
    # Quiet output has no names in it.
    args = [arg for arg in args if arg not in ("-q", "--quiet", "--no-fail-fast")]
    os.environ["CARGO_TERM_QUIET"] = "false"
    at = args.index("test") + 1
    args[at:at] = ["--no-fail-fast", "--message-format=json-render-diagnostics"]

    channel = Channel()
    # Filters add up, so ours could run a test that the command's own leave out.
    has_filter = len(words) > 1 or any(arg.startswith(("--skip", "--exact")) for arg in args)
    filters = _filters() if CHOSEN and not has_filter else []
    code, output = _run([*args, *(["--"] if filters and "--" not in args else []), *filters])
    if filters and code and output.built and not any(each.failed for each in output.sections):
        code, output = _run(args)  # a harness of the project's own may refuse filters
    if code and not output.built:
        channel.uncollected("", output.errors)
    for number, section in enumerate(output.sections):
        _send(channel, number, section, output.manifests)
    channel.close()
    return code


def _run(args: list[str]) -> tuple[int, Output]:
    output = Output()
    return run(["cargo", *args], lambda line: show(output.read(line)), merged=True), output


def _filters() -> list[str]:
    tests = [(file, name) for file in CHOSEN if file.endswith(".rs") for name in CHOSEN[file]]
    # The name of a documentation test holds its line, so those are selected by file.
    documented = {file for file, name in tests if re.match("doc( |$)", name)}
    names = {name.partition(" ")[0] for _, name in tests if not name.startswith("doc ")}
    filters = sorted(names | {os.path.basename(file) for file in documented}) or ["no-test"]
    if len(" ".join(filters).encode()) > LONGEST_FILTER:
        return []
    return filters if documented else ["--exact", *filters]


class Section:
    """What one test program printed."""

    def __init__(self, source: str) -> None:
        self.source = source  # the crate's root file; empty for documentation tests
        self.ignored: dict[str, bool] = {}  # every test, by name
        self.failed: list[str] = []
        self.messages: dict[str, str] = {}
        self.totals: tuple[int, ...] | None = None
        self._listing = True  # what follows the list is the tests' own output
        self._speaker: str | None = None

    def read(self, line: str) -> None:
        if totals := _TOTALS.match(line):
            self.totals = tuple(map(int, totals.groups()))
        elif line in ("failures:", "successes:"):
            self._listing, self._speaker, self.failed = False, None, []
        elif self._listing:
            if test := _TEST.search(line[-2000:]):
                self.ignored[test[1]] = bool(test[2])
        elif heading := re.fullmatch(r"---- (.*) stdout ----", line):
            self._speaker = heading[1] if heading[1] in self.ignored else None
        elif self._speaker:
            text = f"{self.messages.get(self._speaker, '')}{line}\n"
            self.messages[self._speaker] = text.partition("stack backtrace:")[0][-MESSAGE_LIMIT:]
            self._speaker = None if line == "stack backtrace:" else self._speaker
        elif line.strip() in self.ignored:
            self.failed.append(line.strip())

    def statuses(self) -> dict[str, str] | None:
        """None unless they add up to the totals."""
        failed = set(self.failed) if self.totals and self.totals[1] else set()
        statuses = {
            name: "failed" if name in failed else "skipped" if ignored else "passed"
            for name, ignored in self.ignored.items()
        }
        counts = Counter(statuses.values())
        found = counts["passed"], counts["failed"], counts["skipped"]
        return statuses if found == self.totals else None


class Output:
    def __init__(self) -> None:
        self.sections: list[Section] = []
        self.manifests: set[str] = set()
        self.built = False
        self.errors = ""
        self._programs: dict[str, str] = {}  # not yet run: file name, and the crate's root file
        self._next: str | None = None  # the source of a section that may begin

    def read(self, line: str) -> str:
        """Take one line, and return what to print for it."""
        text = _COLOUR.sub("", line).rstrip()
        if not self.built:
            return "" if self._building(text) else line
        if text.lstrip().startswith("Running "):
            for name in [name for name in self._programs if name in text]:
                self._next = self._programs.pop(name)
        elif text.startswith("   Doc-tests "):
            self._next = ""
        elif self._next is not None and re.fullmatch(r"running \d+ tests?", text):
            self.sections.append(Section(self._next))
            self._next = None if self._next else ""  # rustdoc may run several programs
        elif self.sections:
            self.sections[-1].read(text)
        return line

    def _building(self, text: str) -> bool:
        """Whether the line is one of the messages that we asked for."""
        try:
            message = json.loads(text)
            self.built = message["reason"] == "build-finished" and message["success"] is True
            if message["reason"] == "compiler-artifact":
                if "path+file:" in message["package_id"]:
                    self.manifests.add(message["manifest_path"])
                if message["executable"] and message["profile"]["test"]:
                    program = os.path.basename(message["executable"])
                    self._programs[program] = message["target"]["src_path"]
        except (ValueError, LookupError, TypeError, RecursionError):
            if self.errors or text.startswith("error"):
                self.errors = f"{self.errors}{text}\n"[:MESSAGE_LIMIT]
            return False
        return True


def _send(channel: Channel, number: int, section: Section, manifests: set[str]) -> None:
    source = Path(section.source)
    has_modules = source.name in ("lib.rs", "main.rs")
    statuses = section.statuses()
    if statuses is None:
        why = "printed results that don't add up" if section.totals else "ended early"
        channel.uncollected(str(source.parent if has_modules else source), f"The tests {why}.")
        return
    for name in sorted(statuses, key=_in_source_order):
        message = section.messages.get(name, "")
        if not section.source and (doc := _DOC_TEST.match(name)):
            file, title, group = _documented(doc[1], manifests), f"doc {doc[2]}".strip(), ""
        else:
            file = str(_module_file(source, name) if has_modules else source)
            title, group = name, section.source
        channel.test(f"{number} {name}", file, title, statuses[name], message, group=group)


def _in_source_order(name: str) -> tuple[int, str]:
    doc = _DOC_TEST.match(name)
    return int(doc[3]) if doc else 0, name


def _module_file(root: Path, test: str) -> Path:
    file, folder = root, root.parent
    for module in test.split("::")[:-1]:
        folder /= module
        file = next(filter(os.path.isfile, (folder.with_suffix(".rs"), folder / "mod.rs")), file)
    return file


def _documented(path: str, manifests: set[str]) -> str:
    """rustdoc names a file from the root of Cargo's workspace, which is above some manifest."""
    guesses = (folder / path for manifest in sorted(manifests) for folder in Path(manifest).parents)
    return str(next(filter(os.path.isfile, guesses), path))
