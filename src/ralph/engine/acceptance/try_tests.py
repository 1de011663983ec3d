"""Runs newly written acceptance tests on the tip, and decides whether to keep them."""

import posixpath
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial

from ralph.core import events as e
from ralph.core.gate_list import MAKEFILES
from ralph.core.results import GateResults
from ralph.core.settings import CHECK, Gate
from ralph.core.tasks import Task
from ralph.core.text import join_some, one_line, plain
from ralph.engine.acceptance.overlay import saved
from ralph.engine.gates import GateLog
from ralph.engine.jobs import Job
from ralph.engine.new_gates import detect_gates_on
from ralph.judge import acceptance_rules as rules
from ralph.judge.review import criteria_of
from ralph.judge.review_answer import criterion_lines, last_inside
from ralph.judge.tampering import patterns
from ralph.judge.tampering.edits import JudgingFiles
from ralph.project.manifests import MANIFEST
from ralph.system.masking import files_with_a_mask

MAX_TRIES = 2
OWN_GATE = "acceptance tests"  # the name of a command that runs them where no gate does


class _NotKept(Exception):
    """Its text says why."""


def try_on_tip(job: Job, task: Task, tests: e.AcceptanceTests) -> e.AcceptanceTests:
    """Return the written tests as kept, as refused for another try, or as none."""
    commits, answer, criteria = job.run.commits, plain(tests.answer), criteria_of(task)
    command = last_inside("command", answer)
    said = criterion_lines(answer, len(criteria))
    criteria = tuple(one_line(criterion, 1000) for criterion in criteria)
    shown_by = {criteria[n - 1]: one_line(x, 300) for n, (w, x) in said.items() if w == "tested"}
    untested = tuple(one for one in criteria if said and one not in shown_by)
    tests = replace(tests, answer="", untested=untested, files=(), checks=(), shown_by={})

    dropped, left_out = _not_allowed(job, task, tests, command), ""
    if dropped:
        tree = commits.restore(tests.commit, dropped, tests.base)
        tests = saved(job.run, tests, tests.base, tree)
        left_out = f"Left out, as it may only add tests: {one_line(join_some(dropped))}."
    changed = (change.path for change in commits.changes(tests.base, tests.commit))
    files = tuple(path for path in changed if rules.is_test(path, command))
    try:
        if not files:
            raise _NotKept("the agent wrote no test")
        checks = _failing_checks(job, task, tests, files, command)
    except _NotKept as why:
        reason = f"{why}. {left_out}".strip()
        if tests.tries < MAX_TRIES and (files or dropped):
            return replace(tests, stage="refused", reason=reason)
        return replace(tests, stage="none", commit=tests.base, reason=reason)
    kept = replace(tests, stage="kept", files=files, checks=checks)
    return replace(kept, shown_by=shown_by, reason=left_out)


def _not_allowed(job: Job, task: Task, tests: e.AcceptanceTests, command: str) -> list[str]:
    """The changes to the product, to protected files, and to what judges the work already."""
    commits, base = job.run.commits, tests.base
    changes = {c.path: str(c.status) for c in commits.changes(base, tests.commit)}
    edits = JudgingFiles(
        task,
        job.gates.of(task),
        job.gates.on_tip(base, task),
        partial(commits.read, base),
        partial(commits.read, tests.commit),
        partial(commits.paths, base),
    ).edits({path: status for path, status in changes.items() if status != "added"})
    barred = {edit.path for edit in edits if edit.kind in ("test", "rule")}
    barred.update(filter(patterns.glob_matcher(job.settings.protect), changes))
    barred.update(files_with_a_mask(commits.diff(base, tests.commit)))
    return [
        path
        for path, status in changes.items()
        if path in barred
        or status == "removed"
        or not (rules.is_test(path, command) or _sets_tests_up(path))
    ]


def _sets_tests_up(path: str) -> bool:
    name = posixpath.basename(path)
    named = MANIFEST.fullmatch(name) or name in (*MAKEFILES, ".gitignore", "tox.ini")
    return bool(named) or patterns.is_runner_setting(path) or patterns.is_hook(path)


def _failing_checks(
    job: Job, task: Task, tests: e.AcceptanceTests, files: Collection[str], command: str
) -> tuple[e.AcceptanceCheck, ...]:
    """Find the gates that fail because of the tests. Failing those, try the agent's command."""
    gates = [gate for gate in job.gates.of(task) if gate.name != CHECK]
    checks, ran = _try(job, task, tests, files, gates)
    if not (checks or ran):
        commands = [command] if command else _detected_commands(job, tests, gates)
        for run in commands:
            own = Gate.model_construct(name=OWN_GATE, run=run)
            checks, ran = _try(job, task, tests, files, [own])
            if checks or ran:
                break
    if checks:
        return checks
    raise _NotKept("they pass already" if ran else "no gate or command showed one of them failing")


def _try(
    job: Job, task: Task, tests: e.AcceptanceTests, files: Collection[str], gates: Sequence[Gate]
) -> tuple[tuple[e.AcceptanceCheck, ...], bool]:
    """Return the checks that fail, and whether any gate reported the tests."""
    folder, label = job.run.loop.iteration_folder(tests.iteration), f"acceptance-{tests.tries}"

    def results(commit: str, label: str) -> GateResults:
        log = GateLog(folder, label, task, tests.iteration, on_tip=True)
        return job.gates.results(commit, gates, log)

    old, new = results(tests.base, f"{label}-tip"), results(tests.commit, f"{label}-gate")
    checks, reported = [], False
    for gate in gates:
        before, after = old.gates[gate.name], new.gates[gate.name]
        if fault := rules.what_breaks(gate, before, after, files):
            raise _NotKept(fault)
        if not gate.holdout:
            reported |= bool(rules.own_tests(after, before, files))
            checks.append(rules.failing_check(gate, before, after, gate.name != OWN_GATE))
    named = tuple(check for check in checks if check and (check.tests or check.unloadable))
    # Where a runner reports the tests, a bare exit status is some other tool's complaint.
    return named if named or reported else tuple(filter(None, checks)), reported


def _detected_commands(job: Job, tests: e.AcceptanceTests, gates: Sequence[Gate]) -> list[str]:
    """The checks that `ralph init` would find once the tests are there, and that no gate is."""
    found = detect_gates_on(job.run, tests.commit)
    known = [gate.command for gate in gates]
    return [run for name, run in found.items() if "test" in name and run not in known]
