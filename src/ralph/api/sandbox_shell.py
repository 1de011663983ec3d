"""A look at what the agent sees, in a workspace apart from those of any run."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from ralph.api.session import sandbox_for, without_secrets
from ralph.config import Layer
from ralph.core.event_lines import Tone
from ralph.core.routing import ladder
from ralph.engine.inputs import Controls, read_controls
from ralph.errors import BadInput, CannotWork
from ralph.repo import Branch, Checkout, Commits
from ralph.sandbox import check_host
from ralph.store.loops import Loop
from ralph.store.places import cache_folder
from ralph.system import process
from ralph.system.files import temporary_folder, write_inside
from ralph.work.agent_process import agent_session
from ralph.work.executor import AttemptRequest, Watch
from ralph.work.workspace import Bench

_SHELL = "command -v bash >/dev/null && exec bash --norc; exec sh"


def spare_folder() -> AbstractContextManager[Path]:
    """A temporary folder in the cache, which sandboxes hide."""
    cache_folder().mkdir(parents=True, exist_ok=True)
    return temporary_folder("spare-", cache_folder())


def branch_as_it_would_be(controls: Controls, checkout: Checkout, spare: Path) -> Branch:
    commits = Commits(checkout, spare / "commits")
    return Branch.open(commits, controls.loop.name, controls.plan.branch, create=False)


def controls_so_far(loop: Loop, flags: Layer) -> Controls:
    """The loop's controls, also where it has no gate or no readable plan yet."""
    planless = {key: flags[key] for key in flags if key != "tasks"} | {"goal": "None yet"}
    no_gate = {"no_verify": True}
    for given in (flags, {**flags, **no_gate}, planless):
        try:
            return read_controls(loop, given)
        except (BadInput, CannotWork):
            continue
    return read_controls(loop, planless | no_gate)


def open_shell(loop: Loop, flags: Layer, say: Callable[[str, Tone], object]) -> int:
    """Gives the shell's exit code. Nothing that is done in it is kept."""
    controls, checkout = controls_so_far(loop, flags), Checkout.find(loop.root)
    settings = controls.settings
    for host in settings.allow:
        check_host(host)
    with without_secrets(controls), spare_folder() as spare, sandbox_for(loop, settings) as sandbox:
        tip, rung = branch_as_it_would_be(controls, checkout, spare).tip(), ladder(settings)[0]
        bench = Bench(checkout, spare / "bench", sandbox)
        watch = Watch(activity=lambda line: say(line, "faint"))
        failed = bench.lay_out(settings, tip, None, spare / "setup.log", watch)
        for warning in filter(None, (failed, *sandbox.warnings)):
            say(warning, "warning")
        for name, data in controls.copies().items():
            write_inside(bench.workspace.path, name, data)
        request = AttemptRequest(settings, tip, "", rung, spare, "shell", 0)
        request = replace(request, agent_args=settings.agent_args, env={"PS1": "sandbox$ "})
        with (
            agent_session(bench, request) as (_, access),
            sandbox.confine(process.shell(_SHELL), access) as confined,
        ):
            say(f"What {rung.agent} sees at {tip[:7]} (sandbox: {sandbox.name}).", "heading")
            say("This workspace is a copy, and is deleted when you type `exit`.", "faint")
            code = process.attach(confined.command)
        if refused := sorted(bench.refused | confined.refused):
            say("Refused: " + " ".join(f"--allow {host}" for host in refused), "warning")
    return code if code >= 0 else 128 - code
