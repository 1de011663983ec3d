"""Starts the services once on the tip, so that a run spends nothing if one of them won't start."""

from ralph.core import events as e
from ralph.core.settings import Gate
from ralph.engine.run import Run
from ralph.errors import CannotWork
from ralph.sandbox import Sandbox
from ralph.work.executor import Callbacks, GateRequest
from ralph.work.services.serving import failed_to_start, sharing_warnings

_NOTHING = Gate(name="services", run=":")


def check_services(run: Run, sandbox: Sandbox) -> None:
    if not (run.settings.services or run.settings.reset):
        return
    request = GateRequest(run.settings, run.branch.tip(), (_NOTHING,), run.folder, "start")
    callbacks = Callbacks(should_stop=run.must_stop)
    result = run.executor.run_gates(request, callbacks).gates[_NOTHING.name]
    if failed_to_start(result):
        raise CannotWork(result.output)
    run.record(*(e.Notice(text, warning=True) for text in sharing_warnings(run.settings, sandbox)))
