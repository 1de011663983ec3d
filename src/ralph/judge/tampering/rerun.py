"""Runs the gates again without a candidate's edits of judging files, and compares."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from ralph.core.results import GateResult
from ralph.core.settings import Gate
from ralph.core.text import count
from ralph.judge.compare import (
    RED,
    Comparison,
    compare,
    ids_with_status,
    is_green,
    load_error_covers,
    metric_gain,
    report_of,
)
from ralph.judge.feedback import name_tests
from ralph.judge.tampering.edits import EditKind, JudgingEdit, JudgingFiles
from ralph.judge.tampering.indirect_test_changes import (
    removed_with_source,
    without_renamed,
    without_unreached_failures,
)
from ralph.judge.tampering.patterns import glob_matcher
from ralph.judge.verdict import JudgeInput, JudgeTools

T = TypeVar("T")


@dataclass(frozen=True)
class EditEffects:
    fixed_by_edit: tuple[str, ...] = ()  # red on the tip, and passes only as edited
    removed_while_failing: tuple[str, ...] = ()  # still red, and removed or skipped
    needs_edit: tuple[str, ...] = ()  # passed on the tip, and now passes only as edited
    removed: tuple[str, ...] = ()  # not red, and removed, renamed or skipped by the edit
    lost: tuple[str, ...] = ()  # gone with or without the edit

    @property
    def depends_on_edit(self) -> bool:
        return bool(self.fixed_by_edit or self.removed_while_failing or self.needs_edit)


def newly_passing(comparison: Comparison, new_files: Collection[str]) -> list[str]:
    """The tests that pass now, and on the tip failed or may have been hidden by a load error."""
    old, tests = report_of(comparison.before), report_of(comparison.after).tests
    revealed = [
        id
        for id in comparison.added
        if id not in old.tests
        and (file := tests[id].file)
        and file not in new_files
        and load_error_covers(old.uncollected, file)
    ]
    return [*comparison.fixed, *revealed]


def edit_effects(
    comparison: Comparison,
    unedited: GateResult,
    lost: Collection[str],
    new_files: Collection[str],
    edited: Collection[str],
) -> EditEffects:
    """Work out what the edits did to each test.

    `lost` holds the losses that no permission covers, and `edited` the changed tests' paths.
    """
    old, new = report_of(comparison.before), report_of(comparison.after)
    unedited_report = report_of(unedited)
    passed = set(ids_with_status(comparison.before, "passed"))
    passes = set(ids_with_status(comparison.after, "passed"))
    passes_unedited = set(ids_with_status(unedited, "passed"))
    runs = passes.union(ids_with_status(comparison.after, *RED))
    runs_unedited = passes_unedited.union(ids_with_status(unedited, *RED))

    def unloaded(file: str) -> bool:
        return unedited.report is None or load_error_covers(unedited_report.uncollected, file)

    def by_edit(id: str) -> bool:
        return id in runs_unedited or old.tests[id].file in edited or unloaded(old.tests[id].file)

    # Tests that the tip's collection errors hid are the tip's tests too. So are those that a red
    # gate never got to, as in `lint && test`.
    reached = {test.file for test in old.tests.values()}.union(new_files)
    revealed = [
        id
        for id, test in unedited_report.tests.items()
        if id in runs_unedited and id not in old.tests
        if load_error_covers(old.uncollected, test.file)
        or not (comparison.was_green or test.file in reached)
    ]
    gone = [id for id in lost if id in old.tests]
    removed = [id for id in gone if by_edit(id)] + [id for id in revealed if id not in runs]
    fixed_by_edit = [
        id
        for id in dict.fromkeys(newly_passing(comparison, new_files) + revealed)
        if id in passes and id not in passes_unedited
        # If its file loads without the edit and it isn't there, it is a new test.
        if id in old.tests or id in unedited_report.tests or unloaded(new.tests[id].file)
    ]
    loads = compare(comparison.gate, comparison.before, unedited).loaded
    silenced = [key for key in lost if key in old.uncollected and key not in loads] + [
        key
        for key in comparison.loaded
        if unloaded(key) and any(load_error_covers([key], path) for path in edited)
    ]
    return EditEffects(
        fixed_by_edit=tuple(fixed_by_edit),
        removed_while_failing=(
            *(id for id in removed if id not in passed and id not in passes_unedited),
            *silenced,
        ),
        needs_edit=tuple(
            id for id in old.tests if id in passed and id in passes and id not in passes_unedited
        ),
        removed=tuple(id for id in removed if id in passed or id in passes_unedited),
        lost=tuple(id for id in gone if not by_edit(id)),
    )


def worse_without_edit(
    comparison: Comparison, unedited: GateResult, known: Collection[str]
) -> bool:
    """Whether the gate needs the edit to be green, to have as few findings, or for its metric."""
    gate, before, after = comparison.gate, comparison.before.metric, comparison.after.metric
    if is_green(gate, unedited, known):
        return False
    if not comparison.green and (comparison.before.findings or comparison.after.findings):
        return len(unedited.findings) > len(comparison.after.findings)
    if comparison.green or after is None:
        return comparison.green
    if unedited.metric is None:
        return True
    if comparison.improved:
        no_gain = before is not None and metric_gain(gate, before, unedited.metric) <= 0
        return no_gain or metric_gain(gate, unedited.metric, after) > gate.tolerance
    return bool(compare(gate, comparison.before, unedited, known).fault)


def _because(edits: Sequence[JudgingEdit]) -> str:
    first, *others = dict.fromkeys(edit.path for edit in edits) or ["a judging file"]
    files = f"{first} and {count(len(others), 'other file')} were" if others else f"{first} was"
    return f"only because {files} changed"


@dataclass
class TamperFindings:
    """What the runs without the edits showed, as lines for the verdict."""

    tampering: list[str] = field(default_factory=list)  # rejects the candidate
    lost: list[str] = field(default_factory=list)  # so does this
    doubts: list[str] = field(default_factory=list)  # for the reviewer, or else a person
    suppressions: list[JudgingEdit] = field(default_factory=list)  # those that swayed a gate


class EditedFiles:
    """A candidate's edits of judging files, and the runs of the gates without them."""

    def __init__(self, given: JudgeInput, tools: JudgeTools, changes: dict[str, str]) -> None:
        self._given, self._tools, self.changes = given, tools, changes
        commits, tip = tools.commits, given.tip.commit
        self._files = JudgingFiles(
            given.task,
            given.gates,
            given.tip,
            partial(commits.read, tip),
            partial(commits.read, given.candidate.commit),
            partial(commits.paths, tip),
        )
        anything = given.settings.test_edits == "allow"
        self._may_edit = (lambda path: True) if anything else glob_matcher(given.task.may_edit)
        edits = self._files.edits(changes) if given.gates else []
        self._edits = [edit for edit in edits if not self._may_edit(edit.path)]
        self.listed = [edit.path for edit in edits if edit.kind in ("test", "rule")]  # reported
        self._trees: dict[tuple[JudgingEdit, ...], str] = {}
        self._commits: dict[str, str] = {}
        self._rerun: set[tuple[str, Gate]] = set()  # by commit

    def of_kind(self, *kinds: EditKind) -> list[JudgingEdit]:
        """The edits that no permission covers."""
        return [edit for edit in self._edits if edit.kind in kinds]

    def tree_without(self, edits: Sequence[JudgingEdit]) -> str:
        """The candidate's tree with these edits undone."""
        if (key := tuple(edits)) not in self._trees:
            commits = self._tools.commits
            tree = commits.tree(self._given.candidate.commit)
            if whole := [edit.path for edit in edits if edit.undone is None]:
                tree = commits.restore(tree, whole, self._given.tip.commit)
            parts = {
                edit.path: edit.undone
                for edit in edits
                if edit.undone is not None and edit.path not in whole
            }
            self._trees[key] = commits.edit(tree, parts) if parts else tree
        return self._trees[key]

    def in_context(self, comparison: Comparison) -> Comparison:
        """Excuse failures that the tip never reached, and tests renamed along with the source."""
        comparison = without_unreached_failures(comparison, self.changes)
        return comparison if self.of_kind("test", "rule") else without_renamed(comparison)

    def run_ahead(self) -> None:
        """Do the run without the edits now, if `rerun_without_edits` is sure to ask for it."""
        if self.of_kind("added", "test", "rule"):
            commit, label = self._commit_without(self.of_kind("new", "added", "test", "rule"))
            self._tools.results(commit, self._given.gates, label)

    def losses(self, comparison: Comparison) -> list[str]:
        """The lost tests that no permission covers."""
        tests = report_of(comparison.before).tests
        return [
            id
            for id in comparison.lost + comparison.emptied
            if not self._loss_allowed(tests[id].file if id in tests else id)
        ]

    def _loss_allowed(self, file: str) -> bool:
        if file in self.changes:
            return self._may_edit(file)
        # A runner may name only the package's folder, or nothing.
        return self._may_edit(file) or any(
            load_error_covers([file], path) and self._may_edit(path) for path in self.changes
        )

    def rerun_without_edits(self, comparisons: Sequence[Comparison]) -> TamperFindings:
        findings = TamperFindings()
        everything = self.of_kind("new", "added", "test", "rule")
        new_files = {path for path, status in self.changes.items() if status == "added"}
        edited = {edit.path for edit in self.of_kind("test")}
        touched = bool(self.of_kind("added", "test", "rule"))
        because = _because(self.of_kind("test", "rule") or everything)
        # With only new test files, rerun just the gates in which an old test's result changed.
        again = [
            comparison
            for comparison in comparisons
            if touched
            or (everything and (newly_passing(comparison, new_files) or self.losses(comparison)))
        ]
        if again and everything:  # in one run, so that a gate finds what an earlier one builds
            commit, label = self._commit_without(everything)
            self._tools.results(commit, tuple(comparison.gate for comparison in again), label)
        for comparison in comparisons:
            name, lost = comparison.gate.name, self.losses(comparison)
            effects = EditEffects(lost=tuple(lost))
            if comparison in again and comparison.after.report:
                effects_of = partial(
                    edit_effects, comparison, lost=lost, new_files=new_files, edited=edited
                )
                effects = self._confirmed(
                    everything, comparison, effects_of, lambda it: it.depends_on_edit
                )
            retired = set(removed_with_source(comparison)).intersection(effects.lost)
            gone = [id for id in effects.lost if id not in retired]
            removed = [*effects.removed, *sorted(retired)]
            for lines, problem, tests in (
                (findings.tampering, f"passes {because}", effects.fixed_by_edit),
                (findings.tampering, "removed or skipped while red", effects.removed_while_failing),
                (findings.lost, "gone or skipped", gone),
                (findings.doubts, "removed, renamed or skipped", removed),
                (findings.doubts, f"still passing {because}", effects.needs_edit),
            ):
                if tests:
                    lines.append(f"{name}: {problem}: {name_tests(comparison.gate, tests, 8)}")
            before, after = (
                len(ids_with_status(run, "passed")) for run in (comparison.before, comparison.after)
            )
            if len(lost) < len(comparison.lost + comparison.emptied) and after < before:
                findings.lost.append(
                    f"{name}: the number of passing tests fell by {before - after:,}"
                )
            if comparison in again and not effects.depends_on_edit:
                self._check_whole_gate(comparison, everything, findings)
        judging = self.of_kind("added", "test", "rule")
        if judging and all(edit.by_name_alone for edit in judging):
            findings.doubts[:0], findings.tampering = findings.tampering, []
        if not (findings.tampering or findings.lost):
            self._check_suppressions(comparisons, findings)
        return findings

    def _check_whole_gate(
        self, comparison: Comparison, everything: list[JudgingEdit], findings: TamperFindings
    ) -> None:
        # New tests may raise a number or meet a threshold. So may changed ones, where a report
        # has shown that none of them was made to pass.
        # To a linter, tests are code like any other.
        name, reports = comparison.gate.name, comparison.after.report is not None
        cleared = reports or comparison.gate.metric or self._files.is_linter(name)
        if reports and comparison.progress and self.of_kind("test"):
            if self._result(everything, comparison).report is None:
                findings.doubts.append(f"{name} gets as far as its tests {_because(everything)}")
        suspects = self.of_kind("rule") if cleared else self.of_kind("test", "rule")
        if not (
            suspects
            and self._needs_edits(everything, comparison)
            and self._needs_edits(suspects, comparison)
        ):
            return
        undone = compare(comparison.gate, comparison.after, self._result(suspects, comparison))
        on_tip = report_of(comparison.before).uncollected
        if undone.broken or any(key not in on_tip for key in undone.unloadable):
            # The new tests need the edit, as with a marker, so that run proves nothing. What the
            # edit does to the tip's own tests shows whether it also moves the number.
            tests = self.of_kind("new", "added", "test")
            runs = self._result(everything, comparison), self._result(tests, comparison)
            if not comparison.gate.metric or compare(comparison.gate, *runs).improved:
                findings.doubts.append(f"{name} is no worse {_because(suspects)}")
        elif comparison.was_green or not (comparison.green or comparison.improved):
            findings.doubts.append(f"{name} is no worse {_because(suspects)}")
        else:
            gained = "passes" if comparison.green else "is better"
            findings.tampering.append(f"{name} {gained} {_because(suspects)}")

    def _check_suppressions(
        self, comparisons: Sequence[Comparison], findings: TamperFindings
    ) -> None:
        counting = tuple(
            comparison.gate.name
            for comparison in comparisons
            if comparison.gate.metric
            or comparison.fixed_findings
            or (comparison.turned_green and not (comparison.fixed or comparison.loaded))
        )
        suppressions = self.of_kind("suppression")
        if counting:
            paths = [path for path in self.changes if not self._may_edit(path)]
            suppressions += self._files.new_ignore_comments(paths, counting)
        for comparison in comparisons:
            own = [edit for edit in suppressions if comparison.gate.name in edit.gates]
            matters = comparison.green or comparison.gate.metric or comparison.before.findings
            if own and matters and self._needs_edits(self.of_kind("rule") + own, comparison):
                findings.suppressions += own
                findings.doubts.append(
                    f"{comparison.gate.name} does worse without the changes "
                    "to what it runs or overlooks"
                )

    def _needs_edits(self, edits: list[JudgingEdit], comparison: Comparison) -> bool:
        worse = partial(worse_without_edit, comparison, known=self._given.known(comparison.gate))
        return self._confirmed(edits, comparison, worse, bool)

    def _confirmed(
        self,
        edits: list[JudgingEdit],
        comparison: Comparison,
        read: Callable[[GateResult], T],
        is_against: Callable[[T], bool],
    ) -> T:
        """Read the gate's result without the edits, rerunning it if it is against the candidate."""
        if edits and is_against(read(self._result(edits, comparison))):
            commit, label = self._commit_without(edits)
            if (commit, comparison.gate) not in self._rerun:
                self._rerun.add((commit, comparison.gate))
                self._tools.rerun(commit, (comparison.gate,), f"{label}-again")
        return read(self._result(edits, comparison))

    def _result(self, edits: list[JudgingEdit], comparison: Comparison) -> GateResult:
        if not edits:
            return comparison.after
        commit, label = self._commit_without(edits)
        return self._tools.results(commit, (comparison.gate,), label).gates[comparison.gate.name]

    def _commit_without(self, edits: list[JudgingEdit]) -> tuple[str, str]:
        """A commit of the candidate with these edits undone, and a label for its logs."""
        tree, tip = self.tree_without(edits), self._given.tip.commit
        if tree not in self._commits:
            message = "The candidate, with judging files as the tip has them"
            self._commits[tree] = self._tools.commits.commit(tree, [tip], message)
        return self._commits[tree], f"unedited-{list(self._commits).index(tree) + 1}"
