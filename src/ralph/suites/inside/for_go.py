"""go test: run it with -json, and turn the events back into the usual output."""

from __future__ import annotations

import json
import os
import re
import subprocess
from collections import defaultdict
from pathlib import Path

from .channel import Channel
from .chosen import CHOSEN, endings
from .wrapping import LONGEST_FILTER, run, show

_RUNS_NO_TESTS = {"c", "n", "h", "help", "list", "fuzz"}
_STATUSES = {"run": "planned", "pass": "passed", "fail": "failed", "skip": "skipped"}
_PROGRESS = re.compile(r"=== (RUN|PAUSE|CONT|NAME) ")
_RESULT = re.compile(r"\s*--- (PASS|FAIL|SKIP): ")
_FAILFAST = re.compile(r"--?(test\.)?failfast(=.*)?")
_KEPT = 2**16  # of one test's output


def main(args: list[str]) -> int:
    # -C has to come first, before or after the subcommand.
    at = 2 if args[0] == "-C" else int(args[0].startswith("-C="))
    given = [*os.environ.get("GOFLAGS", "").split(), *args]
    flags = {arg.lstrip("-").split("=")[0] for arg in given if re.match("-(?!.*=false$)", arg)}
    if args[at : at + 1] != ["test"] or flags & _RUNS_NO_TESTS:
        return run(["go", *args], show)
    rest = args[at + 1 :]
    after = 2 if rest[:1] == ["-C"] else int("".join(rest[:1]).startswith("-C="))
    place = args[:at] + rest[:after]
    rest = [arg for arg in rest[after:] if not _FAILFAST.fullmatch(arg)]
    ours = ["-json", *(["-failfast=false"] if "failfast" in flags else [])]
    if CHOSEN:
        ours += _rerun_flags(flags)
        rest = _chosen_packages(place, rest)

    channel = Channel()
    events = Events(raw="json" in flags, verbose=bool(flags & {"v", "bench"}))
    code = run(["go", "test", *place, *ours, *rest], lambda line: show(events.read(line)))
    _send(channel, events, _folders(place, list(events.packages), rest))
    if code and not events.packages:
        channel.uncollected("", "go test failed before it ran any package.")
    channel.close()
    return code


def _rerun_flags(given: set[str]) -> list[str]:
    """Select whole test functions, since a subtest may build on those before it."""
    names = {name.partition("/")[0] for names in CHOSEN.values() for name in names}
    pattern = "|".join(sorted(filter(str.isidentifier, names)))
    fits = len(pattern.encode()) < LONGEST_FILTER
    # A cached pass would be no second try. The command's own -count or -run takes precedence.
    flags = {"count": "1", **({"run": f"^({pattern})$"} if fits else {})}
    return [f"-{name}={value}" for name, value in flags.items() if name not in given]


def _chosen_packages(place: list[str], args: list[str]) -> list[str]:
    """Narrow a pattern such as ./... so that other packages aren't built."""
    folders = {*CHOSEN, *map(os.path.dirname, CHOSEN)}
    # The repository's root can't be told by its path, and tags change what a pattern matches.
    if "" in folders or any(re.match("--?tags", arg) for arg in args):
        return args
    narrowed = []
    for at, arg in enumerate(args):
        is_pattern = re.fullmatch(r"\..*/\.\.\.", arg) and not (
            at and args[at - 1].endswith("coverpkg")
        )
        found = _folders(place, [arg], []) if is_pattern and "-args" not in args[:at] else {}
        chosen = [name for name, folder in found.items() if folders.intersection(endings(folder))]
        narrowed += chosen or [arg]
    return narrowed


class Package:
    def __init__(self) -> None:
        self.statuses: dict[str, str] = {}
        self.output: defaultdict[str, str] = defaultdict(str)  # by test; "" is the package's own
        self.summed_up = False  # the test program printed its last word
        self.closed = False  # and so did go
        self.failed = False

    def problem(self) -> str | None:
        """Why some of its tests may not have run."""
        if self.summed_up or not (self.failed or self.statuses):
            return None
        return "".join(self.output.values()) or "The tests ended early."


class Events:
    def __init__(self, *, raw: bool, verbose: bool) -> None:
        self.packages: defaultdict[str, Package] = defaultdict(Package)
        self._raw, self._verbose = raw, verbose
        self._builds: defaultdict[str, str] = defaultdict(str)

    def read(self, line: str) -> str:
        """Take one line, and return what to print for it."""
        try:
            event = {name: str(value) for name, value in json.loads(line).items()}
        except (ValueError, AttributeError, RecursionError):
            # Before Go 1.24 this is all that is said of a package that doesn't compile.
            if broken := re.match(r"FAIL\s+(\S+) \[(build|setup) failed\]", line):
                self.packages[broken[1]].failed = True
                self.packages[broken[1]].output[""] = line
            return line
        usual = self._take(event)
        return line if self._raw else event.get("Output", "") if self._verbose else usual

    def _take(self, event: dict[str, str]) -> str:
        action, test, text = (event.get(name, "") for name in ("Action", "Test", "Output"))
        if "Package" not in event:
            build = event.get("ImportPath", "")
            self._builds[build] = (self._builds[build] + text)[:_KEPT]
            return text
        package = self.packages[event["Package"]]
        # If the program exits in the middle of a test, go gives that test the package's "ok".
        package.closed |= text.startswith(f"ok  \t{event['Package']}\t")
        test = "" if package.closed else test
        if action == "output":
            if not test and text in ("PASS\n", "FAIL\n"):
                package.summed_up = True
            if not _PROGRESS.match(text) and len(package.output[test]) < _KEPT:
                package.output[test] += text
            return "" if test or text == "PASS\n" else text
        if not test:
            package.failed |= action == "fail"
            package.output[""] += self._builds.get(event.get("FailedBuild", ""), "")
            unfinished = (name for name, state in package.statuses.items() if state == "planned")
            return "".join(package.output[name] for name in unfinished)
        if action not in _STATUSES or test.startswith("Benchmark"):
            return ""
        if package.statuses.get(test) == "failed":  # with -count, the worst stays
            return ""
        package.statuses[test] = _STATUSES[action]
        if action in ("pass", "skip"):
            package.output.pop(test, None)
        # Events have a test's log before its result line; plain `go test` has it after.
        lines = package.output[test].splitlines(keepends=True) if action == "fail" else []
        return "".join(sorted(lines, key=lambda line: not _RESULT.match(line)))


def _folders(place: list[str], packages: list[str], args: list[str]) -> dict[str, str]:
    folders = {}
    if files := [arg for arg in args if arg.endswith(".go")]:
        folders["command-line-arguments"] = os.path.dirname(os.path.abspath(files[0]))
    if packages := [name for name in packages if name not in folders]:
        command = ["go", "list", *place, "-e", "-find", "-f", "{{.ImportPath}}\t{{.Dir}}"]
        listed = subprocess.run([*command, *packages], capture_output=True).stdout
        folders.update(re.findall(r"(.*)\t(.*)", os.fsdecode(listed)))
    return folders


def _send(channel: Channel, events: Events, folders: dict[str, str]) -> None:
    for name, package in events.packages.items():
        folder = folders.get(name, "")
        files = {
            function: str(path)
            for path in (sorted(Path(folder).glob("*_test.go")) if folder else ())
            if path.is_file()
            for function in re.findall(r"(?m)^func (\w+)\(", path.read_text(errors="replace"))
        }
        for test, status in package.statuses.items():
            lines = package.output[test].splitlines(keepends=True)
            message = "".join(line for line in lines if not _RESULT.match(line))
            file = files.get(test.partition("/")[0], folder)
            channel.test(f"{name} {test}", file, test, status, message, group=folder or name)
        if problem := package.problem():
            channel.uncollected(folder, problem)
