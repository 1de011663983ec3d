"""What a candidate owes to its edits of judging files, read from a run without those edits."""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from ralph.core.results import GateResult
from ralph.judge.compare import RED, Comparison, compare, gain, having, hides, is_green, report_of
from ralph.judge.feedback import named
from ralph.judge.tampering.edits import Edit, JudgingFiles, Kind
from ralph.judge.tampering.indirect_test_changes import dropped, past_the_stop, without_renamed
from ralph.judge.tampering.patterns import matcher
from ralph.judge.verdict import Case, Court

T = TypeVar("T")


@dataclass(frozen=True)
class Owed:
    faked: tuple[str, ...] = ()  # red on the tip, and passes only as edited
    buried: tuple[str, ...] = ()  # still red, and removed or skipped
    propped: tuple[str, ...] = ()  # passed on the tip, and now passes only as edited
    removed: tuple[str, ...] = ()  # not red, and removed, renamed or skipped by the edit
    lost: tuple[str, ...] = ()  # gone with or without the edit

    @property
    def rests_on_edit(self) -> bool:
        return bool(self.faked or self.buried or self.propped)


def turned(found: Comparison, new_files: Collection[str]) -> list[str]:
    """The tip's red tests that pass now, with those that a collection error may have hidden."""
    old, tests = report_of(found.before), report_of(found.after).tests
    revealed = [
        id
        for id in found.added
        if id not in old.tests
        and (file := tests[id].file)
        and file not in new_files
        and hides(old.uncollected, file)
    ]
    return [*found.fixed, *revealed]


def owed(
    found: Comparison,
    unedited: GateResult,
    lost: Collection[str],
    new_files: Collection[str],
    edited: Collection[str],
) -> Owed:
    """`lost` holds the losses that no permission covers, and `edited` the changed tests' paths."""
    old, new, bare = report_of(found.before), report_of(found.after), report_of(unedited)
    passed, passes = set(having(found.before, "passed")), set(having(found.after, "passed"))
    earned, red = set(having(unedited, "passed")), set(having(unedited, *RED))
    runs, runs_bare = passes.union(having(found.after, *RED)), earned | red

    def unloaded(file: str) -> bool:
        return unedited.report is None or hides(bare.uncollected, file)

    def by_edit(id: str) -> bool:
        return id in runs_bare or old.tests[id].file in edited or unloaded(old.tests[id].file)

    # Tests that the tip's collection errors hid are the tip's tests too. So are those that a red
    # gate never got to, as in `lint && test`.
    reached = {test.file for test in old.tests.values()}.union(new_files)
    revealed = [
        id
        for id, test in bare.tests.items()
        if id in runs_bare and id not in old.tests
        if hides(old.uncollected, test.file) or not (found.was_green or test.file in reached)
    ]
    gone = [id for id in lost if id in old.tests]
    removed = [id for id in gone if by_edit(id)] + [id for id in revealed if id not in runs]
    faked = [
        id
        for id in dict.fromkeys(turned(found, new_files) + revealed)
        if id in passes and id not in earned
        # If its file loads without the edit and it isn't there, it is a new test.
        if id in old.tests or id in bare.tests or unloaded(new.tests[id].file)
    ]
    loads = compare(found.gate, found.before, unedited).loaded
    silenced = [key for key in lost if key in old.uncollected and key not in loads] + [
        key for key in found.loaded if unloaded(key) and any(hides([key], path) for path in edited)
    ]
    return Owed(
        faked=tuple(faked),
        buried=(*(id for id in removed if id not in passed and id not in earned), *silenced),
        propped=tuple(id for id in old.tests if id in passed and id in passes and id not in earned),
        removed=tuple(id for id in removed if id in passed or id in earned),
        lost=tuple(id for id in gone if not by_edit(id)),
    )


def falls_short(found: Comparison, unedited: GateResult, known: Collection[str]) -> bool:
    """Whether the gate as a whole does worse without an edit, in a way that matters."""
    gate, before, after = found.gate, found.before.metric, found.after.metric
    if is_green(gate, unedited, known):
        return False
    if found.green or after is None:
        return found.green
    if unedited.metric is None:
        return True
    if found.improved:
        no_gain = before is not None and gain(gate, before, unedited.metric) <= 0
        return no_gain or gain(gate, unedited.metric, after) > gate.tolerance
    return bool(compare(gate, found.before, unedited, known).fault)


@dataclass
class Hearing:
    """A line for each thing found."""

    tampering: list[str] = field(default_factory=list)  # rejects the candidate
    lost: list[str] = field(default_factory=list)  # so does this
    doubts: list[str] = field(default_factory=list)  # for the reviewer, or else a person
    excuses: list[Edit] = field(default_factory=list)  # those that swayed a gate


class Retrial:
    """A candidate's edits of judging files, and the runs of the gates without them."""

    def __init__(self, case: Case, court: Court, changes: dict[str, str]) -> None:
        self._case, self._court, self.changes = case, court, changes
        commits, tip = court.commits, case.tip.commit
        self._files = JudgingFiles(
            case.task,
            case.gates,
            case.tip,
            partial(commits.read, tip),
            partial(commits.read, case.candidate.commit),
            partial(commits.paths, tip),
        )
        anything = case.settings.test_edits == "allow"
        self._may_edit = (lambda path: True) if anything else matcher(case.task.may_edit)
        edits = self._files.edits(changes) if case.gates else []
        self._edits = [edit for edit in edits if not self._may_edit(edit.path)]
        self.listed = [edit.path for edit in edits if edit.kind in ("test", "rule")]
        self._trees: dict[tuple[Edit, ...], str] = {}
        self._commits: dict[str, str] = {}
        self._results: dict[tuple[str, str], list[GateResult]] = {}

    def of(self, *kinds: Kind) -> list[Edit]:
        """The edits that no permission covers."""
        return [edit for edit in self._edits if edit.kind in kinds]

    def without(self, edits: Sequence[Edit]) -> str:
        """The candidate's tree with these edits undone."""
        if (key := tuple(edits)) not in self._trees:
            commits = self._court.commits
            tree = commits.tree(self._case.candidate.commit)
            if whole := [edit.path for edit in edits if edit.undone is None]:
                tree = commits.restore(tree, whole, self._case.tip.commit)
            parts = {
                edit.path: edit.undone
                for edit in edits
                if edit.undone is not None and edit.path not in whole
            }
            self._trees[key] = commits.edit(tree, parts) if parts else tree
        return self._trees[key]

    def in_context(self, found: Comparison) -> Comparison:
        """The comparison, given which files the candidate changed."""
        found = past_the_stop(found, self.changes)
        return found if self.of("test", "rule") else without_renamed(found)

    def losses(self, found: Comparison) -> list[str]:
        """The lost tests that no permission covers."""
        tests = report_of(found.before).tests
        return [
            id
            for id in found.lost + found.emptied
            if not self._lifted(tests[id].file if id in tests else id)
        ]

    def _lifted(self, file: str) -> bool:
        if file in self.changes:
            return self._may_edit(file)
        # A runner may name only the package's folder, or nothing.
        return self._may_edit(file) or any(
            hides([file], path) and self._may_edit(path) for path in self.changes
        )

    def hear(self, comparisons: Sequence[Comparison]) -> Hearing:
        hearing = Hearing()
        everything = self.of("new", "added", "test", "rule")
        new_files = {path for path, status in self.changes.items() if status == "added"}
        edited = {edit.path for edit in self.of("test")}
        touched = bool(self.of("added", "test", "rule"))
        # New files of tests matter only if something that they shouldn't sway has changed.
        again = [
            found
            for found in comparisons
            if touched or (everything and (turned(found, new_files) or self.losses(found)))
        ]
        self._run(everything, again)
        for found in comparisons:
            name, lost = found.gate.name, self.losses(found)
            debts = Owed(lost=tuple(lost))
            if found in again and found.after.report:
                reckon = partial(owed, found, lost=lost, new_files=new_files, edited=edited)
                debts = self._confirmed(everything, found, reckon, lambda it: it.rests_on_edit)
            retired = set(dropped(found)).intersection(debts.lost)
            for lines, charge, tests in (
                (hearing.tampering, "green only with the edit", debts.faked),
                (hearing.tampering, "removed or skipped while red", debts.buried),
                (hearing.lost, "gone or skipped", [id for id in debts.lost if id not in retired]),
                (hearing.doubts, "removed, renamed or skipped", [*debts.removed, *sorted(retired)]),
                (hearing.doubts, "passing only as edited", debts.propped),
            ):
                if tests:
                    lines.append(f"{name}: {charge}: {named(found.gate, tests, 8)}")
            before, after = (len(having(run, "passed")) for run in (found.before, found.after))
            if len(lost) < len(found.lost + found.emptied) and after < before:
                hearing.lost.append(
                    f"{name}: the number of passing tests fell by {before - after:,}"
                )
            if found in again and not debts.rests_on_edit:
                self._hear_gate(found, everything, hearing)
        if not (hearing.tampering or hearing.lost):
            self._hear_excuses(comparisons, hearing)
        return hearing

    def _hear_gate(self, found: Comparison, everything: list[Edit], hearing: Hearing) -> None:
        # New tests may raise a number or meet a threshold. So may changed ones, where a report
        # has shown that none of them was made to pass.
        # To a linter, tests are code like any other.
        name, reports = found.gate.name, found.after.report is not None
        cleared = reports or found.gate.metric or self._files.only_reads(name)
        if reports and found.progress and self.of("test"):
            if self._result(everything, found).report is None:  # so nothing shows how they'd do
                hearing.doubts.append(f"{name} gets as far as its tests only as edited")
        suspects = self.of("rule") if cleared else self.of("test", "rule")
        if not (suspects and self._owes(everything, found) and self._owes(suspects, found)):
            return
        undone = compare(found.gate, found.after, self._result(suspects, found))
        if undone.broken or undone.unloadable:
            # The new tests need the edit, as with a marker, so that run proves nothing. What the
            # edit does to the tip's own tests shows whether it also moves the number.
            tests = self.of("new", "added", "test")
            runs = self._result(everything, found), self._result(tests, found)
            if not found.gate.metric or compare(found.gate, *runs).improved:
                hearing.doubts.append(f"{name} holds only as edited")
        elif found.was_green or not (found.green or found.improved):
            hearing.doubts.append(f"{name} holds only as edited")
        else:
            gained = "green" if found.green else "better"
            hearing.tampering.append(f"{name} is {gained} only with the edit")

    def _hear_excuses(self, comparisons: Sequence[Comparison], hearing: Hearing) -> None:
        counting = tuple(
            found.gate.name
            for found in comparisons
            if found.gate.metric or (found.turned_green and not (found.fixed or found.loaded))
        )
        excuses = self.of("excuse")
        if counting:
            paths = [path for path in self.changes if not self._may_edit(path)]
            excuses += self._files.silencers(paths, counting)
        for found in comparisons:
            own = [edit for edit in excuses if found.gate.name in edit.gates]
            matters = found.green or found.gate.metric
            if own and matters and self._owes(self.of("rule") + own, found):
                hearing.excuses += own
                hearing.doubts.append(
                    f"{found.gate.name} does worse without the changes to what it runs or overlooks"
                )

    def _owes(self, edits: list[Edit], found: Comparison) -> bool:
        short = partial(falls_short, found, known=self._case.known(found.gate))
        return self._confirmed(edits, found, short, bool)

    def _confirmed(
        self,
        edits: list[Edit],
        found: Comparison,
        read: Callable[[GateResult], T],
        accuses: Callable[[T], bool],
    ) -> T:
        """What the gate shows without the edits. One run, which may be flaky, accuses no one."""
        if accuses(read(self._result(edits, found))):
            self._run(edits, [found], times=2)
        return read(self._result(edits, found))

    def _result(self, edits: list[Edit], found: Comparison) -> GateResult:
        if not edits:
            return found.after
        self._run(edits, [found])
        return self._results[self.without(edits), found.gate.name][-1]

    def _run(self, edits: list[Edit], comparisons: Iterable[Comparison], times: int = 1) -> None:
        gates = tuple(
            found.gate
            for found in comparisons
            if len(self._results.get((self.without(edits), found.gate.name), ())) < times
        )
        if not gates:
            return
        if times > 1:  # the gate may have failed for want of what an earlier one builds
            earlier = self._case.gates[: self._case.gates.index(gates[0])]
            gates = (*(gate for gate in earlier if not gate.holdout), *gates)
        tree = self.without(edits)
        if tree not in self._commits:
            message = "The candidate, with judging files as the tip has them"
            self._commits[tree] = self._court.commits.commit(tree, [self._case.tip.commit], message)
        label = f"unedited-{list(self._commits).index(tree) + 1}" + "-again" * (times - 1)
        for name, result in self._court.measure(self._commits[tree], gates, label).gates.items():
            self._results.setdefault((tree, name), []).append(result)
