"""What tests show of a task, found in order of cost: old results, then its own tests."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ralph.core.proof import BitingTest, Proof
from ralph.core.settings import CHECK, Gate
from ralph.core.text import one_line
from ralph.judge import feedback
from ralph.judge.compare import Comparison, is_green, load_error_covers, report_of
from ralph.judge.proof.biting import BiteResult, BiteSearch
from ralph.judge.proof.own_scripts import script_changed
from ralph.judge.proof.task_work import OwnTest, TaskWork
from ralph.judge.verdict import JudgeInput, JudgeTools

_ASK_FOR_TEST = (
    "Add or sharpen a test so that it asserts what the task asks for. It has to pass with your "
    "change, and fail by an assertion, not by a crash or an import error, when the code is wrong."
)


class TaskProof:
    def __init__(
        self,
        given: JudgeInput,
        tools: JudgeTools,
        comparisons: Sequence[Comparison] = (),
        judging_edits: Sequence[str] = (),
    ) -> None:
        self._given, self._tools = given, tools
        self._comparisons, self._judging_edits = comparisons, judging_edits
        self._searches: dict[tuple[OwnTest, ...], BiteResult] = {}

    @cached_property
    def _work(self) -> TaskWork:
        return TaskWork(self._given, self._tools.commits)

    @cached_property
    def without_runs(self) -> Proof | None:
        """What is shown already, by earlier landings and by tests that the agent didn't write."""
        given = self._given
        if given.acceptance_tests:
            how = "was written first by another agent, and failed without the change"
            return Proof("tested", tests=tuple(BitingTest(t, how) for t in given.acceptance_tests))
        if self._turned_green:
            return Proof("tested", turned_green=self._turned_green)
        return given.backing if given.backing and given.backing.level == "tested" else None

    @cached_property
    def proof(self) -> Proof:
        """The level is "tested" or "claimed", since the reviewer hasn't been asked yet."""
        found = self._by_tests()
        if found.level == "tested" and (left := self._given.untested_criteria):
            return replace(
                found, level="claimed", why_untested=one_line(f"no test shows: {left[0]}")
            )
        return found

    def _by_tests(self) -> Proof:
        if self.without_runs:
            return self.without_runs
        if self._given.settings.proof == "off":
            return Proof("claimed", why_untested="proof is off")
        if (bite := self._search(self._work.tests)).biting:
            return Proof("tested", tests=bite.biting)
        if lines := self._turned_green_with_old_tests():
            return Proof("tested", turned_green=lines)
        return Proof("claimed", why_untested=bite.why_not)

    @property
    def no_evidence(self) -> set[str]:
        """The tests that showed nothing in the runs so far."""
        return {id for result in self._searches.values() for id in result.empty}

    def shortfall(self) -> str:
        """Why the runs so far prove nothing, with the mutants that no test noticed."""
        if not (result := next(reversed(self._searches.values()), None)):
            return ""
        lines = [f"Tests don't show that the task is done: {result.why_not}."]
        if result.survivors:
            lines.append("These faults were put into a copy of the code, and no test noticed:")
            lines += (f"- {mutant}" for mutant in result.survivors)
        return "\n".join(lines)

    def request_for_test(self) -> str:
        return f"{self.shortfall()}\n{_ASK_FOR_TEST}"

    def is_hollow_progress(self) -> bool:
        """Whether all of the candidate's progress comes from tests that don't bite."""
        comparisons = self._comparisons
        if self._given.settings.proof == "off" or self._given.acceptance_tests:
            return False
        if any(c.fixed or c.loaded or c.fixed_findings for c in comparisons):
            return False
        turned = any(c.turned_green and c.gate.name != CHECK for c in comparisons)
        if turned or self._turned_green:
            return False
        gained = any(c.improved or c.turned_green for c in comparisons)
        if gained and self._work.product_paths:
            return False
        added = {id for comparison in comparisons for id in comparison.added}
        tests = [test for test in self._work.tests if test.id in added or not added]
        return bool(tests) and self._search(tests).hollow >= {test.name for test in tests}

    def _search(self, tests: Sequence[OwnTest]) -> BiteResult:
        if (key := tuple(tests)) not in self._searches:
            self._searches[key] = BiteSearch(self._given, self._tools, self._work, key).result()
        return self._searches[key]

    @cached_property
    def _turned_green(self) -> tuple[str, ...]:
        gains = [one for one in self._comparisons if replace(one, added=()).progress]
        return feedback.evidence(map(self._without_own_tests, gains))

    def _without_own_tests(self, comparison: Comparison) -> Comparison:
        """Keep only the gains that the agent's own tests can't have brought about."""
        own = {test.id for test in self._work.tests}
        unloaded, tests = (
            report_of(comparison.before).uncollected,
            report_of(comparison.after).tests,
        )
        revealed = [id for id in comparison.added if load_error_covers(unloaded, tests[id].file)]
        fixed = tuple(id for id in (*comparison.fixed, *revealed) if id not in own)
        touched = bool(own or self._work.test_paths or self._judging_edits)
        if touched and not self._work.product_paths:
            fixed = ()
        was_green = comparison.was_green or touched or self._is_rigged(comparison.gate)
        return replace(
            comparison, fixed=fixed, added=(), loaded=(), improved=False, was_green=was_green
        )

    def _is_rigged(self, gate: Gate) -> bool:
        """Whether the gate's exit status may owe nothing to what the product does."""
        work, commits = self._work, self._tools.commits
        if gate.name == CHECK and work.is_only_comments:
            return True
        return script_changed(commits, gate, self._given.task, work.start, work.end)

    def _turned_green_with_old_tests(self) -> tuple[str, ...]:
        """Find a gate that turned green beside a change of tests, and is green without that too."""
        given, work, commits = self._given, self._work, self._tools.commits
        turned = (one.gate for one in self._comparisons if one.turned_green)
        gates = tuple(gate for gate in turned if not self._is_rigged(gate))
        if not (gates and work.product_paths):
            return ()
        tree = commits.restore(work.with_old_tests(work.end), self._judging_edits, given.tip.commit)
        commit = commits.commit(tree, [given.tip.commit], "The candidate, with the old tests")
        results = self._tools.results(commit, gates, "proof").gates
        green = (gate for gate in gates if is_green(gate, results[gate.name], given.known(gate)))
        return tuple(f"{gate.name} turned green" for gate in green)
