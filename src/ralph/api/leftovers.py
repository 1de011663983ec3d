"""What a killed runner leaves beside its journal: unread spend, and half-made files."""

from ralph import agents
from ralph.core import events as e
from ralph.engine.inputs import Controls
from ralph.store.journal import Journal
from ralph.system.files import remove_abandoned
from ralph.work.agent_process import scratch_left


def count_late_spend(journal: Journal, controls: Controls) -> None:
    loop, prices = controls.loop, controls.settings.prices
    for start, counted in list(journal.state.calls.values()):
        if start.iteration is None:
            continue
        folder = loop.iteration_folder(start.iteration)
        for scratch in scratch_left(loop.cache / "benches", folder, start.role != "attempt"):
            usage, _ = agents.read_report(scratch, counted, start.model, prices)
            if usage != counted:
                journal.record(e.Spent(start.call, usage, late=True))


def tidy_checkout(controls: Controls) -> None:
    loop = controls.loop
    written = [*controls.plan.files, controls.memory_file, loop.settings_file, loop.report_file]
    if controls.settings.learn_file:
        written.append(loop.resolve(controls.settings.learn_file))
    for folder in {file.resolve().parent for file in written}:
        remove_abandoned(folder)
