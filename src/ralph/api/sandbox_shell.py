"""`ralph sandbox shell`: a shell in what the agent sees, in a workspace of its own."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from ralph.api.session import sandbox_for, without_secrets
from ralph.config import Layer
from ralph.core.event_lines import Tone
from ralph.core.routing import ladder
from ralph.engine.inputs import LoopInputs, read_inputs
from ralph.errors import BadInput, CannotWork
from ralph.repo import Branch, Checkout, Commits
from ralph.sandbox import check_host
from ralph.store.loops import Loop
from ralph.store.places import cache_folder
from ralph.system import process
from ralph.system.files import temporary_folder, write_inside
from ralph.work.agent_process import agent_session, ignored_files_placed
from ralph.work.executor import AttemptRequest, Callbacks
from ralph.work.services.serving import serving
from ralph.work.workspace import Workspace

_SHELL = "command -v bash >/dev/null && exec bash --norc; exec sh"


def temporary_cache_folder() -> AbstractContextManager[Path]:
    """A temporary folder in the cache, which sandboxes hide."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return temporary_folder("spare-", cache_folder())


def branch_read_only(inputs: LoopInputs, checkout: Checkout, spare: Path) -> Branch:
    commits = Commits(checkout, spare / "commits")
    return Branch.open(commits, inputs.loop.name, inputs.plan.branch, create=False)


def inputs_so_far(loop: Loop, flags: Layer) -> LoopInputs:
    """Read the loop's inputs, even if it has no gate or no readable plan yet."""
    planless = {key: flags[key] for key in flags if key != "tasks"} | {"goal": "None yet"}
    no_gate = {"no_verify": True}
    for given in (flags, {**flags, **no_gate}, planless):
        try:
            return read_inputs(loop, given)
        except (BadInput, CannotWork):
            continue
    return read_inputs(loop, planless | no_gate)


def open_shell(loop: Loop, flags: Layer, say: Callable[[str, Tone], object]) -> int:
    """Run the shell and return its exit code. Nothing that is done in it is kept."""
    inputs, checkout = inputs_so_far(loop, flags), Checkout.find(loop.root)
    settings = inputs.settings
    for host in settings.allow:
        check_host(host)
    with (
        without_secrets(inputs),
        temporary_cache_folder() as spare,
        sandbox_for(loop, settings) as sandbox,
    ):
        tip, agent_model = branch_read_only(inputs, checkout, spare).tip(), ladder(settings)[0]
        workspace = Workspace(checkout, spare / "bench", sandbox)
        callbacks = Callbacks(activity=lambda line: say(line, "faint"))
        failed = workspace.prepare(settings, tip, None, spare / "setup.log", callbacks)
        for warning in filter(None, (failed, *sandbox.warnings)):
            say(warning, "warning")
        for name, data in inputs.copies().items():
            write_inside(workspace.path, name, data)
        request = AttemptRequest(settings, tip, "", agent_model, spare, "shell", 0)
        request = replace(request, agent_args=settings.agent_args, env={"PS1": "sandbox$ "})
        shell = process.shell(_SHELL)
        with (
            ignored_files_placed(workspace, request),
            agent_session(workspace, request, trial=True) as (_, access),
            serving(workspace, settings, shell, access, callbacks, required=False) as served,
            sandbox.confine(served.argv, served.access) as confined,
        ):
            say(f"What {agent_model.agent} sees at {tip[:7]} (sandbox: {sandbox.name}).", "heading")
            say("This workspace is a copy, and is deleted when you type `exit`.", "faint")
            if names := ", ".join(service.name for service in settings.services):
                say(f"Starting its services, empty: {names}.", "faint")
            code = process.attach(confined.command)
        if trouble := served.failure or served.crash:
            say(trouble, "warning")
        if refused := sorted(workspace.refused | confined.refused):
            say("Refused: " + " ".join(f"--allow {host}" for host in refused), "warning")
    return code if code >= 0 else 128 - code
