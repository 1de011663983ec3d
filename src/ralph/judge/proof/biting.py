"""Runs a task's own tests on the old product and on mutants, until one fails by an assertion."""

import re
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from ralph.core.proof import BitingTest
from ralph.core.results import GateResult, TestResult
from ralph.core.settings import Gate
from ralph.core.text import count, one_line
from ralph.judge.proof.assertions import is_assertion, outcome_in
from ralph.judge.proof.mutants import Mutant
from ralph.judge.proof.task_work import OwnTest, TaskWork
from ralph.judge.verdict import JudgeInput, JudgeTools

MAX_MUTANTS = 8
_LEAST_SECONDS, _MOST_SECONDS = 60.0, 300.0  # for all runs together
_QUICK_SECONDS = 5.0  # a failure that took less to find has to repeat
_MAX_NAMED = 8
_BOILERPLATE = (
    r"(?i:assert.*|expect|test.*|it|t|def|func|fn|async|self|pass|true|false|ok)|to[A-Z].*"
)

Outcomes = dict[OwnTest, TestResult]


@dataclass(frozen=True)
class BiteResult:
    biting: tuple[BitingTest, ...] = ()
    hollow: frozenset[str] = frozenset()  # the ids of the tests that were seen not to bite
    survivors: tuple[str, ...] = ()  # mutants on which every test passed
    why_not: str = ""  # if none bites
    empty: frozenset[str] = frozenset()  # no evidence: those, and any that there was no way to try


class _TimeIsUp(Exception):
    pass


class BiteSearch:
    def __init__(
        self, given: JudgeInput, tools: JudgeTools, work: TaskWork, tests: Sequence[OwnTest]
    ) -> None:
        self._given, self._tools, self._work, self._tests = given, tools, work, tests
        seconds = sum(self._usual(gate) for gate in {test.gate for test in self._tests})
        self._deadline = time.monotonic() + min(max(_LEAST_SECONDS, seconds), _MOST_SECONDS)
        self._runs = 0
        self._passed: set[OwnTest] = set()  # on some tree, without the rest of the suite
        self._crashed_before: set[OwnTest] = set()  # as the test of a fixed crash does
        self._unreliable: set[OwnTest] = set()
        self._survivors: list[Mutant] = []

    def result(self) -> BiteResult:
        if not self._tests:
            return BiteResult(why_not="no test that the gates report was added or changed")
        try:
            if biting := next(filter(None, self._tries()), None):
                return BiteResult(biting)
        except _TimeIsUp:
            return BiteResult(
                why_not="time ran out before a test was shown to fail without the work"
            )
        hollow = list(filter(self._was_tried_fairly, self._passed - self._crashed_before))
        tests = "its test" if len(self._tests) == 1 else "its tests"
        if self._survivors:
            why = f"{tests} passed on {count(len(self._survivors), 'mutant')}, as when "
            why += str(self._survivors[0])
        elif hollow:
            why = f"{tests} passed without the change too"
        else:
            why = f"{tests} couldn't be made to fail by an assertion"
        ids = frozenset(test.name for test in hollow)
        untried = set(self._tests) - self._passed - self._crashed_before
        empty = ids.union(test.name for test in untried)
        return BiteResult((), ids, tuple(map(str, self._survivors)), one_line(why, 300), empty)

    def _was_tried_fairly(self, test: OwnTest) -> bool:
        """With no change of the product, the mutants may be of code that the test never reaches."""
        mutated = {name for mutant in self._survivors for name in mutant.functions}
        calls_nothing = all(re.fullmatch(_BOILERPLATE, word) for word in test.words)
        return bool(self._work.product_paths or test.words & mutated or calls_nothing)

    def _tries(self) -> Iterator[tuple[BitingTest, ...]]:
        work = self._work
        # A test of a new function fails on the old product whatever it asserts.
        tests = [test for test in self._tests if not test.words & work.new_names]
        if tests and work.product_paths:
            yield self._try_old_product(tests)
        mutants = work.mutants(self._tests)[:MAX_MUTANTS]
        yield from map(self._try_mutant, mutants)
        if not mutants and work.product_paths and (rest := set(self._tests).difference(tests)):
            self._run(work.with_old_product(), [test for test in self._tests if test in rest])

    def _try_old_product(self, tests: Sequence[OwnTest]) -> tuple[BitingTest, ...]:
        tree = self._work.with_old_product()
        outcomes, seconds = self._run(tree, tests)
        self._crashed_before = {test for test, it in outcomes.items() if it.status == "failed"}
        biting = self._believed(tree, self._asserting(tree, outcomes), seconds)
        return _named(biting, "fails without the change")

    def _try_mutant(self, mutant: Mutant) -> tuple[BitingTest, ...]:
        tree = self._work.with_mutant(mutant)
        tests = [test for test in self._tests if test not in self._unreliable]
        outcomes, seconds = self._run(tree, tests)
        if outcomes and all(outcome.status == "passed" for outcome in outcomes.values()):
            self._survivors.append(mutant)
        failed = self._asserting(tree, outcomes)
        if failed and not (
            failed := [test for test in failed if test.is_new] or self._sharpened(tree, failed)
        ):
            return ()
        return _named(self._believed(tree, failed, seconds), f"fails when {mutant}")

    def _sharpened(self, tree: str, tests: Sequence[OwnTest]) -> list[OwnTest]:
        """Those of the changed tests that caught a mutant which they would have missed before."""
        outcomes, _ = self._run(self._work.with_old_tests(tree), tests, as_written=False)
        return [test for test in tests if test not in outcomes or outcomes[test].status == "passed"]

    def _believed(self, tree: str, tests: list[OwnTest], seconds: float) -> list[OwnTest]:
        """Drop a test whose failure doesn't repeat, or that fails whenever it is run alone."""
        believed = tests = tests[:_MAX_NAMED]
        if tests and seconds < _QUICK_SECONDS:
            believed = self._asserting(tree, self._run(tree, tests)[0])
        if believed and not self._passed.intersection(believed):
            self._run(self._work.end, believed)
        believed = [test for test in believed if test in self._passed]
        self._unreliable.update(set(tests).difference(believed))
        return believed

    def _asserting(self, tree: str, outcomes: Outcomes) -> list[OwnTest]:
        read = partial(self._tools.commits.read, tree)
        failed = (test for test, outcome in outcomes.items() if is_assertion(outcome, read))
        return [test for test in failed if not self._work.leans_on_the_product(test)]

    def _run(
        self, tree: str, tests: Sequence[OwnTest], as_written: bool = True
    ) -> tuple[Outcomes, float]:
        """Run only these tests on a tree. Returns the results of those that ran, and the time."""
        tools, outcomes, seconds = self._tools, Outcomes(), 0.0
        commit = tools.commits.commit(tree, [self._given.tip.commit], "A trial of the task's tests")
        for gate in dict.fromkeys(test.gate for test in tests):
            some = [test for test in tests if test.gate == gate]
            if (left := self._deadline - time.monotonic()) <= 0:
                raise _TimeIsUp
            self._runs += 1
            only = {test.id: test.file for test in some if test.id}
            timeout = min(left, 2 * self._usual(gate) + 15)
            result = tools.run_tests(commit, gate, only, timeout, f"proof-{self._runs}")
            if result is None:
                raise _TimeIsUp
            outcomes |= {test: it for test in some if (it := _outcome(test, result))}
            seconds += result.seconds
        if as_written:
            self._passed.update(test for test, it in outcomes.items() if it.status == "passed")
        return outcomes, seconds

    def _usual(self, gate: Gate) -> float:
        return self._given.candidate.gates[gate.name].seconds


def _outcome(test: OwnTest, result: GateResult) -> TestResult | None:
    if test.id:
        return outcome_in(result.report, test.id) if result.report else None
    if result.exit_code is None:
        return None
    return TestResult("failed" if result.exit_code else "passed", test.file, result.output)


def _named(tests: Sequence[OwnTest], how: str) -> tuple[BitingTest, ...]:
    return tuple(BitingTest(one_line(test.name, 200), how) for test in tests)
