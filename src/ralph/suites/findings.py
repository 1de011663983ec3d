"""Turns what a gate's steps printed into findings, and says why the list may not be whole."""

import functools
import json
import os
import posixpath
import re
from collections import defaultdict
from pathlib import Path

from ralph.core.results import Finding
from ralph.core.text import one_line
from ralph.suites import skipped_steps
from ralph.suites.inside.linters import LOOSE, Complaint
from ralph.suites.inside.sarif import NEVER_SEARCHED
from ralph.suites.steps import WatchedStep
from ralph.system.files import read_inside, walk

_WARNINGS_FAIL = re.compile(
    r"-(max-warnings|error-on-warnings|warnings)\b|(too many|Some) warnings"
)
_MOVES = re.compile(
    r"(?i)(?:(?<=\bline )|(?<=\blines )|(?<=\bcolumn )|(?<=\bcell ))\d+(?:-\d+)?"
    r"|(?<=[a-z>]:)\d+(?::\d+)*\b|(?<=\()\d+:\d+(?=\))"
    r"|(?<![\w.])\d+(?:\.\d+)?(?= ?(?:m?s|seconds)\b)"
)
_CHANGES_FOLDER = re.compile(
    r"""(?:\bcd|\s-C|--prefix|--dir|--directory|--cwd)[ =]["']?([^\s;&"']+)"""
)


class Files:
    """Finds the file of the workspace that a printed path means."""

    def __init__(self, workspace: Path) -> None:
        self.workspace = workspace
        self.roots = sorted({f"{workspace.absolute()}/", f"{workspace.resolve()}/"}, key=len)[::-1]
        self.find = functools.cache(self._find)

    def relative(self, path: str) -> str:
        root = next((root for root in self.roots if f"{path}/".startswith(root)), "")
        return posixpath.normpath(path[len(root) :])

    @functools.cached_property
    def by_name(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for path in walk(self.workspace, lambda folder: folder.name in (*NEVER_SEARCHED, "target")):
            found[path.name].append(str(path.relative_to(self.workspace)))
        return found

    @functools.cached_property
    def _packages(self) -> dict[str, str]:
        """The folder of each npm package, by its name."""
        folders = {}
        for path in self.by_name["package.json"]:
            try:
                name = json.loads(read_inside(self.workspace, path, 2**20) or b"")["name"]
                folders[name] = posixpath.dirname(path)
            except (ValueError, LookupError, TypeError, RecursionError):
                continue
        return folders

    def _find(self, path: str, place: str, folders: tuple[str, ...], search: bool) -> str | None:
        if place:
            named = (
                ()
                if place.startswith("/") or place not in self._packages
                else (self._packages[place],)
            )
            folders = (*named, posixpath.join(folders[-1], place), *folders)
        for folder in folders:
            if self._exists(file := self.relative(posixpath.join(folder, path))):
                return file
        # Cargo's paths start at the top of its workspace, wherever in that it runs.
        for above in Path(self.relative(folders[-1])).parents:
            if self._exists(file := self.relative(str(above / path))):
                return file
        if not search:
            return None
        ending = f"/{posixpath.normpath(path)}"
        fits = [file for file in self.by_name[posixpath.basename(ending)] if file.endswith(ending)]
        return fits[0] if len(fits) == 1 and self._exists(fits[0]) else None

    def _exists(self, file: str) -> bool:
        inside = file.partition("/")[0] not in ("", "..")
        return inside and os.path.isfile(os.path.join(self.workspace, file))


class FindingsOfRun:
    """The findings of one red run of a gate, and why they and its tests may not be all."""

    def __init__(self, gate: WatchedStep, workspace: Path, *, wanted: bool) -> None:
        self.findings: list[Finding] = []
        self._files, self._wanted = Files(workspace), wanted
        self._has_sarif = any(each.shape == "sarif" for each in gate.complaints)
        self._troubles: list[str] = []
        self._gaps: list[str] = []  # these only matter beside results
        self._read(gate)
        has_results = self.findings or gate.tests in ("failed", "uncollected")
        reasons = self._troubles + (self._gaps if has_results else [])
        text = reasons[0] if reasons else ""
        for root in self._files.roots:
            text = text.replace(root, "")
        self.stopped_early = one_line(text, 300)

    def _read(self, step: WatchedStep) -> list[Complaint]:
        """Take in a failed step. Returns the complaints that count, with those of inner steps."""
        failed = [inner for inner in step.inner if inner.code]
        below = [each for inner in failed for each in self._read(inner)]
        only_tests = skipped_steps.only_runs_tests(step.command)
        own = self._take(step, alone=not failed) if self._wanted and not only_tests else []
        name = f"`{one_line(step.command, 80)}`"
        if not only_tests and self._wanted:
            inherited = any(inner.trouble == step.trouble for inner in step.inner)
            if step.trouble and not inherited and (own or not step.tests):
                self._troubles.append(step.trouble)
            if step.crash and not step.tests and not step.inner:
                self._gaps.append(step.crash)
        has_tests = step.tests in ("failed", "uncollected")
        # A step may only write SARIF to a file, which is read for the whole gate.
        silent = not (own or has_tests or failed or (self._has_sarif and step.explained))
        if step.skipped:
            why = "failed with no failed test or finding" if silent else "failed"
            self._gaps.append(f"{name} {why}, so the steps after it didn't run.")
        elif silent:
            self._gaps.append(f"{name} failed with no failed test or finding.")
        elif not 0 < step.code < 126:
            self._gaps.append(f"{name} didn't finish.")
        else:
            folder = self._files.relative(step.folder)
            why = skipped_steps.evidence(step, own + below, self._files.workspace, folder)
            self._gaps += [why] if why else []
        return own + below

    def _take(self, step: WatchedStep, *, alone: bool) -> list[Complaint]:
        """Add the step's own findings, and return the complaints that they came from."""
        moved = () if step.inner and not self._has_sarif else _CHANGES_FOLDER.findall(step.command)
        folders = (*(posixpath.join(step.folder, each) for each in moved[-1:]), step.folder)
        placed = []
        for each in step.own_complaints():
            if each.level not in ("error", "warning") or (step.tests and each.shape == "plain"):
                continue
            file = self._files.find(each.path, each.place, folders, each.shape != "plain")
            if file or each.shape not in LOOSE:
                placed.append((file, each))
        errors = [
            (file, each) for file, each in placed if each.level == "error" or each.shape == "sarif"
        ]
        others_failed = errors or not alone or step.tests in ("failed", "uncollected")
        if others_failed and not _WARNINGS_FAIL.search("\n".join([step.command, *step.clues])):
            placed = errors
        unformatted = set()
        for file, each in placed:
            if not file:
                self._troubles.append(f"A finding is in no file of the project: {each.path}")
            elif each.rule != "format" or file not in unformatted:
                message = self._steady(each, file)
                self.findings.append(Finding(file, one_line(each.rule), message, each.line))
                unformatted |= {file} if each.rule == "format" else set()
        return [each for file, each in placed if file]

    def _steady(self, complaint: Complaint, file: str) -> str:
        """The message without what changes when lines move or the file is renamed."""
        text = complaint.message
        for root in self._files.roots:
            text = text.replace(root, "")
        name = posixpath.basename(file)
        if name in text:
            text = re.sub(rf"(?<![\w./-])(?:[\w./-]*/)?{re.escape(name)}(?![\w-])", "<file>", text)
        return one_line(_MOVES.sub("N", text), 300)
