"""Asks a person whether the failures that a project starts with are part of the job."""

from collections.abc import Callable, Sequence

import tomlkit

from ralph.api.sandbox_shell import temporary_cache_folder
from ralph.api.session import sandbox_for
from ralph.config import read_settings
from ralph.core.results import GateResults
from ralph.core.settings import Gate
from ralph.core.text import count, one_line
from ralph.engine.jobs import Job
from ralph.engine.run import Run
from ralph.judge.compare import excusable_failures
from ralph.plans.documents import read_user_text
from ralph.repo import Checkout
from ralph.store.loops import Loop
from ralph.system.files import write_atomically
from ralph.work.executor import Callbacks, GateRequest
from ralph.work.local_executor import LocalExecutor

Ask = Callable[[str], bool]  # takes a question, and returns whether the answer is yes


def ask_at_start(run: Run, ask: Ask) -> None:
    """Ask as a run starts, unless a flag or a settings file has the answer."""
    if "known_failures" not in run.inputs.origins:
        results = Job.of(run).gates.on_tip(run.branch.tip())
        if _ask_and_save(run.loop, run.settings.gates, results, ask):
            run.reload()


def ask_at_init(loop: Loop, ask: Ask) -> None:
    """Run a new loop's gates on HEAD, and ask if they have failures."""
    (settings, origins), checkout = read_settings(loop, {}), Checkout.find(loop.root)
    if "known_failures" in origins or not (head := checkout.head()):
        return
    with temporary_cache_folder() as spare, sandbox_for(loop, settings) as sandbox:
        request = GateRequest(settings, head, settings.gates, spare, "head")
        results = LocalExecutor(checkout, spare / "work", sandbox).run_gates(request, Callbacks())
    _ask_and_save(loop, settings.gates, results, ask)


def _ask_and_save(loop: Loop, gates: Sequence[Gate], results: GateResults, ask: Ask) -> bool:
    lines = []
    for gate in gates:
        result = results.gates[gate.name]
        findings = len(result.findings)
        tests = len(excusable_failures(result)) - findings
        counts = [
            count(n, what) for n, what in ((tests, "failing test"), (findings, "finding")) if n
        ]
        if counts:
            lines.append(f"`{one_line(gate.name)}` has {' and '.join(counts)} before any work.\n")
    if not lines:
        return False
    part_of_the_job = ask(
        "".join(lines) + "If they are part of the job, the run is complete only once they are "
        "fixed.\nIf not, they are set aside, and only new ones count.\n"
        "The answer is saved in loop.toml, as known_failures. Are they part of the job?"
    )
    settings = tomlkit.parse(read_user_text(loop.settings_file))
    settings["known_failures"] = not part_of_the_job
    write_atomically(loop.settings_file, tomlkit.dumps(settings).encode())
    return True
