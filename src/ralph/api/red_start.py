"""Gates that are red before any work: a broken environment, part of the job, or set aside."""

from collections.abc import Callable, Collection, Sequence

import tomlkit

from ralph.api.environment.faults import FaultFinder, is_unusable
from ralph.api.find_loop import name_in_commands
from ralph.api.sandbox_shell import inputs_so_far, temporary_cache_folder
from ralph.api.session import sandbox_for
from ralph.core.events import Notice
from ralph.core.results import GateResults
from ralph.core.settings import Gate
from ralph.core.text import count, one_line
from ralph.engine.inputs import LoopInputs
from ralph.engine.jobs import Job
from ralph.engine.run import Run
from ralph.errors import CannotWork
from ralph.judge.compare import excusable_failures
from ralph.plans.documents import read_user_text
from ralph.repo import Checkout
from ralph.store.loops import Loop
from ralph.system.files import write_atomically
from ralph.work.executor import Callbacks, GateRequest
from ralph.work.local_executor import LocalExecutor

Ask = Callable[[str], bool]  # takes a question, and returns whether the answer is yes


def check_start(run: Run, ask: Ask | None) -> set[str]:
    """Report a broken environment, or else ask about old failures. Returns the gates reported."""
    results = Job.of(run).gates.on_tip(run.branch.tip())
    broken = _broken_gates(run.inputs, results, run.state.run.refused)
    run.record(*(Notice(text, warning=True) for text in broken.values()))
    unanswered = not broken and "known_failures" not in run.inputs.origins
    if ask and unanswered and _ask_and_save(run.loop, run.settings.gates, results, ask):
        run.reload()
    return set(broken)


def ask_at_init(loop: Loop, ask: Ask) -> list[str]:
    """Run a new loop's gates on HEAD, and ask about failures. Returns warnings to show instead."""
    inputs, checkout = inputs_so_far(loop, {}), Checkout.find(loop.root)
    settings = inputs.settings
    if "known_failures" in inputs.origins or not (head := checkout.head()):
        return []
    with temporary_cache_folder() as spare, sandbox_for(loop, settings) as sandbox:
        request = GateRequest(settings, head, settings.gates, spare, "head")
        results = LocalExecutor(checkout, spare / "work", sandbox).run_gates(request, Callbacks())
    if not (broken := _broken_gates(inputs, results, results.refused)):
        _ask_and_save(loop, settings.gates, results, ask)
    return list(broken.values())


def _broken_gates(
    inputs: LoopInputs, results: GateResults, refused: Collection[str]
) -> dict[str, str]:
    """Describe each gate that its environment makes red. Raises if one of them is unusable."""
    finder, texts, stop = FaultFinder(inputs, refused), {}, False
    for gate in inputs.settings.gates:
        if faults := finder.faults(gate, result := results.gates[gate.name]):
            stop |= (unusable := is_unusable(result, inputs.settings.known_failures))
            lines = [f"The gate `{one_line(gate.name)}` is red because of its environment."]
            lines += "\n".join(map(str, faults)).splitlines()
            if any(fault.fix for fault in faults):
                command = f"ralph doctor{name_in_commands(inputs.loop)} --fix"
                lines.append(f"`{command}` writes that to loop.toml.")
            if not (unusable or inputs.settings.known_failures):
                lines.append("Until it is fixed, only work that turns a test green can land.")
            texts[gate.name] = "\n  ".join(lines)
    if stop:
        raise CannotWork("\n".join(texts.values()))
    return texts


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
