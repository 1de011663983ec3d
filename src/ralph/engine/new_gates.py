"""Gates grow: a check that the loop's work gives the project becomes a gate once it is green."""

import posixpath
import re
import threading
from collections.abc import Mapping
from dataclasses import replace

from ralph import project
from ralph.core import events as e
from ralph.core.gate_list import MAKEFILES
from ralph.core.results import GateResults
from ralph.core.settings import Gate
from ralph.core.text import join_some
from ralph.engine.gates import GateLog
from ralph.engine.jobs import Job
from ralph.engine.run import Run
from ralph.judge.compare import ids_with_status
from ralph.judge.tampering.patterns import is_test_file
from ralph.project.manifests import MANIFEST
from ralph.repo import WorkingCopy

_DETECTING = threading.Lock()  # jobs share one folder for it
_TOOL_SETTINGS = re.compile(r".*(config\..*|rc(\.\w+)?|\.(ini|toml))|biome\.jsonc?|manage\.py")


def adopt_new_gates(run: Run) -> None:
    """Look for checks in the work that has landed, and adopt those that pass on the tip."""
    if not run.settings.adopt_gates or run.settings.no_verify:
        return
    found, landings = run.state.found_gates, run.state.run.landings[run.landings_examined :]
    commands = dict(found.commands)
    for landing in landings:
        if landing.base and landing.commit and _may_add_a_check(run, landing.base, landing.commit):
            before, after = detect_gates_on(run, landing.base), detect_gates_on(run, landing.commit)
            for name, command in _new_checks(before, after).items():
                while commands.setdefault(name, command) != command:
                    name += "'"
    run.landings_examined += len(landings)
    if commands != found.commands:
        run.record(found := e.GatesFound(commands, found.adopted))
    for name, command in commands.items():
        if name not in found.adopted and _adds_to_the_gates(run, Gate(name=name, run=command)):
            found = e.GatesFound(commands, (*found.adopted, name))
            news = f"`{command}` is a gate from now on. To stop that, set adopt_gates = false."
            run.record(found, e.Notice(f"The work gave the project a check: {news}"))
            run.add_adopted_gates()
            run.record(e.TipMeasured(run.branch.tip(), Job.of(run).gates.tip_summaries()))


def with_red_checks_named(run: Run, ending: e.RunEnded) -> e.RunEnded:
    """Add to a complete run's ending the new checks that never passed, and so never judged."""
    found, gates = run.state.found_gates, Job.of(run).gates
    waiting = [Gate(name=n, run=c) for n, c in found.commands.items() if n not in found.adopted]
    if not run.settings.adopt_gates or run.settings.no_verify:
        return ending
    red = [f"`{gate.run}`" for gate in waiting if not gates.green([gate], _on_tip(run, gate))]
    but = f" But the work added {join_some(red)}, which fails, and so is no gate." * bool(red)
    return replace(ending, reason=ending.reason + but)


def drop_vanished_gates(run: Run) -> None:
    """Forget the checks that have left the branch, with undone work or by a person's commit."""
    if not (found := run.state.found_gates).commands:
        return
    there = detect_gates_on(run, run.branch.tip()).values()
    if gone := [command for command in found.commands.values() if command not in there]:
        kept = {name: command for name, command in found.commands.items() if command in there}
        run.record(
            e.GatesFound(kept, tuple(name for name in found.adopted if name in kept)),
            *(
                e.Notice(f"The project no longer has `{command}`, so it is no gate.")
                for command in gone
            ),
        )
        run.reload()


def _may_add_a_check(run: Run, base: str, commit: str) -> bool:
    for change in run.commits.changes(base, commit) if run.commits.exists(base) else ():
        name = posixpath.basename(change.path)
        if MANIFEST.fullmatch(name) or name in MAKEFILES:
            return True
        if change.status == "added" and _TOOL_SETTINGS.fullmatch(name):
            return True
        if change.status == "added" and is_test_file(change.path):
            ending = posixpath.splitext(name)[1]  # the first test in a language brings its runner
            if not any(p.endswith(ending) and is_test_file(p) for p in run.commits.paths(base)):
                return True
    return False


def detect_gates_on(run: Run, commit: str) -> dict[str, str]:
    files = WorkingCopy(run.commits.checkout, run.loop.cache / "gate-detection")
    with _DETECTING:
        files.reset(commit)
        return {gate.name: gate.command for gate in project.detect_gates(files.path)}


def _new_checks(before: Mapping[str, str], after: Mapping[str, str]) -> dict[str, str]:
    """A check that is only started in another way, as by another package manager, isn't new."""
    return {
        name: command
        for name, command in after.items()
        if command not in before.values() and before.get(name, command) in after.values()
    }


def _adds_to_the_gates(run: Run, gate: Gate) -> bool:
    """Whether the check is green on the tip, and isn't one that a gate runs already."""
    gates, tip = Job.of(run).gates, run.branch.tip()
    if any(f" {gate.run} " in f" {other.command} " for other in gates.of(None)):
        return False
    results = _on_tip(run, gate)
    tests = _passed(results)
    return gates.green([gate], results) and not (tests and tests <= _passed(gates.on_tip(tip)))


def _on_tip(run: Run, gate: Gate) -> GateResults:
    tip = run.branch.tip()
    return Job.of(run).gates.results(
        tip, [gate], GateLog(run.folder, f"new-{tip[:8]}", on_tip=True)
    )


def _passed(results: GateResults) -> set[str]:
    return {id for result in results.gates.values() for id in ids_with_status(result, "passed")}
