"""Wraps a command so that the services start before it, in its sandbox, and end with it."""

import json
import os
import re
import shlex
import signal
import socket
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ralph.core.results import GateResult
from ralph.core.settings import Service, Settings
from ralph.core.text import one_line, plain
from ralph.errors import CannotWork
from ralph.sandbox import Access, Sandbox
from ralph.sandbox.hosts import rule
from ralph.sandbox.local_sandbox import remove_stale_folders, scratch
from ralph.system.files import mirror, read_inside
from ralph.work.executor import Callbacks
from ralph.work.services import launcher
from ralph.work.services.presets import PRESETS, variables_of
from ralph.work.services.turns import quoted, turn
from ralph.work.workspace import Workspace

_LOG_BYTES = 64 * 2**20


@dataclass
class CommandWithServices:
    argv: Sequence[str]
    access: Access
    # These two are set once the context is left. Each names the service, and quotes its log.
    failure: str | None = None  # one didn't start
    crash: str | None = None  # one ended while the command ran


@contextmanager
def serving(
    workspace: Workspace,
    settings: Settings,
    argv: Sequence[str],
    access: Access,
    callbacks: Callbacks,
    *,
    required: bool = True,
) -> Iterator[CommandWithServices]:
    """Yield what to run in place of `argv`. Unless `required`, that goes on if a service fails."""
    services, sandbox = settings.services, workspace.sandbox
    shared = filter(None, map(_usual_port, services)) if sandbox.shares_loopback else ()
    with turn(workspace.checkout.root, settings, callbacks, shared), ExitStack() as stack:
        if not services:
            yield CommandWithServices(argv, access)
            return
        ports = [_port(service, sandbox) for service in services]
        variables = list(map(variables_of, services, ports))
        # Docker's sandboxes have programs of their own.
        programs = {} if sandbox.name == "sbx" else find_programs(services)
        env = {name: value for each in variables for name, value in each.items()}
        data = None  # a sandbox's temporary folder goes with it
        if not sandbox.private_home:
            remove_stale_folders()
            os.chmod(data := stack.enter_context(scratch()), 0o711)
        ours = {*settings.env, *workspace.dependencies.env, *env}
        specs = zip(services, ports, variables, strict=True)
        job = {
            "services": [_spec(*each, programs) for each in specs],
            "withheld": sorted({*access.pass_env, *access.env} - ours),  # such as an agent's key
            "required": required,
            "data": data,
        }
        folder, source = workspace.folder / "services", Path(launcher.__file__)
        mirror(folder, {source.name: source.read_bytes(), launcher.JOB: json.dumps(job).encode()})
        python = "python3" if sandbox.name == "sbx" else os.path.realpath(sys.executable)
        path = [access.env.get("PATH", os.defpath), *map(str, programs.values())]  # for psql
        served = CommandWithServices(
            [python, "-I", "-S", str(folder / source.name), *argv],
            replace(
                access,
                writable=(*access.writable, folder),
                readable=(*access.readable, *_installations([*programs.values()])),
                hosts=tuple(host for host in access.hosts if not _forwards(host, ports)),
                env={**access.env, "PATH": os.pathsep.join(path), **env},
                shared_memory=any(service.preset == "postgres" for service in services),
            ),
        )
        yield served
        _read_failure(served, services, folder, workspace)


def failed_to_start(result: GateResult) -> bool:
    """Whether this gate never ran, because a service didn't start."""
    return result.exit_code is None and bool(re.match(r"The service `.*` didn't", result.output))


def sharing_warnings(settings: Settings, sandbox: Sandbox) -> Iterator[str]:
    shared = sandbox.shares_loopback and not settings.temporal
    listening = any(map(_usual_port, settings.services))
    if settings.jobs > 1 and (settings.reset or (shared and listening)):
        why = "`reset` empties one server" if settings.reset else "The services share ports here"
        yield f"{why}, so attempts and gates take turns in spite of --jobs."
    for service in settings.services if shared else ():
        if (port := _usual_port(service)) and port != _port(service, sandbox):
            yield (
                f"Port {port} is in use, so `{service.name}` takes another. Code that ignores its "
                f"variables reaches the server that is on {port}, with its data."
            )


def _usual_port(service: Service) -> int | None:
    return service.port or (PRESETS[service.preset].port if service.preset else None)


def _port(service: Service, sandbox: Sandbox) -> int | None:
    """A preset moves to a free port if its own is taken, unless its settings spell that one out."""
    port = _usual_port(service)
    fixed = service.port or any(re.search(rf"\b{port}\b", text) for text in service.env.values())
    if fixed or not (port and sandbox.shares_loopback and launcher.port_is_taken(port)):
        return port
    with socket.create_server(("127.0.0.1", 0)) as free:
        return int(free.getsockname()[1])


def find_programs(services: Sequence[Service]) -> dict[str, Path]:
    """The folder of each preset's programs, by the service's name. Raises if there is none."""
    found = {}
    for service in services:
        if preset := PRESETS.get(service.preset or ""):
            if not (folder := preset.find()):
                raise CannotWork(preset.missing(service))
            found[service.name] = folder
    return found


def _installations(programs: Sequence[Path]) -> Iterator[Path]:
    """What Python and the servers read. Their whole prefix could be the user's home."""
    for prefix in (Path(sys.base_prefix), *(folder.parent for folder in programs)):
        if prefix.parts[1:2] not in ((), ("usr",)):  # every sandbox has a /usr
            parts = ("lib", "lib64", "share/postgresql", "share/zoneinfo")
            yield from (prefix / part for part in parts if (prefix / part).is_dir())
    yield from (folder for folder in programs if folder.parts[1:2] != ("usr",))


def _forwards(host: str, ports: Sequence[int | None]) -> bool:
    """Whether this `allow` would put the host's own server on a service's port."""
    return (allowed := rule(host)).loopback and bool(allowed.port) and allowed.port in ports


def _spec(
    service: Service, port: int | None, env: dict[str, str], programs: Mapping[str, Path]
) -> dict[str, Any]:
    spec = service.model_dump(include={"preset", "run", "prepare"})
    spec |= {"port": port, "timeout": service.timeout}
    if not (preset := PRESETS.get(service.preset or "")):
        return spec | {"ready": "", "refuses_root": None, "signal": signal.SIGTERM}
    folder = programs.get(service.name)
    first = f"PATH={shlex.quote(str(folder))}:$PATH\n" if folder else ""
    return spec | {
        "run": first + preset.command(env, port or 0),
        "ready": preset.ready,
        "refuses_root": preset.programs[0] if preset.refuses_root else None,
        "signal": preset.stop_signal,
    }


def _read_failure(
    served: CommandWithServices, services: Sequence[Service], folder: Path, workspace: Workspace
) -> None:
    with suppress(ValueError, TypeError, LookupError):  # the command could write here too
        at, problem, started = json.loads(read_inside(folder, launcher.FAILURE, 4000) or b"")
        log = (read_inside(folder, f"{at}.log", _LOG_BYTES) or b"")[-8000:].decode(errors="replace")
        what = "ended early" if started else "didn't start"
        said = quoted(workspace.secrets.mask_text(plain(log)).replace(f"{workspace.path}/", ""))
        text = f"The service `{one_line(services[at].name)}` {what}: {one_line(str(problem))}."
        text += f" Its log:{said}" if said else " It printed nothing."
        served.failure, served.crash = (None, text) if started else (text, None)
