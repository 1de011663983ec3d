"""Docker Sandboxes: a microVM for each set of folders and hosts, kept between iterations.

Written from the documentation and tested against a stand-in; it has never met the real `sbx`.
"""

import hashlib
import os
import re
import subprocess
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ralph.errors import CannotWork
from ralph.sandbox.file_view import View
from ralph.sandbox.hosts import Host, rule
from ralph.sandbox.interface import Access, Confined
from ralph.sandbox.local_sandbox import NO_SANDBOX_HINT, find_program, remove_stale_folders, scratch
from ralph.sandbox.registries import Registries
from ralph.sandbox.tool_settings import read_tool_settings
from ralph.system import git
from ralph.system.process import Command

# Ending the client would leave the command running in the VM, so the VM is stopped with it.
_EXEC = """sbx=$1 name=$2; shift 2
trap : INT TERM
[ -t 0 ] && set -- -t "$@"
"$sbx" exec -i "$@"; code=$?
trap '' INT TERM
"$sbx" stop "$name" >/dev/null 2>&1
exit $code"""


def sandbox_name(agent: str, checkout: Path, reach: Sequence[str]) -> str:
    def slug(text: str) -> str:
        return re.sub(r"[^a-z0-9]+", "-", text.lower()).strip("-") or "sandbox"

    digest = hashlib.sha256(os.fsencode("\0".join([str(checkout), *reach]))).hexdigest()
    return f"ralph-{slug(agent)}-{slug(checkout.name)}-{digest[:8]}"


def _pattern(host: Host) -> str:
    """Our `*.` matches subdomains of any depth. For sbx that is `**.`, and `*.` is one level."""
    return f"*{host}" if host.wildcard else str(host)


class DockerSandboxes:
    name = "sbx"
    private_home = True
    shares_loopback = False

    def __init__(self, checkout: Path, agent: str, template: str) -> None:
        self._template = template
        self._program = find_program("sbx", "Install Docker Sandboxes, then run `sbx login`.")
        remove_stale_folders()
        self._checkout, self._agent, self._env = checkout, agent, git.environment()
        self._registries = Registries(self._env, checkout, read_tool_settings(self._env, checkout))
        self._ready: set[str] = set()
        self._lock = threading.Lock()
        usage = self._try("policy", "allow", "network", "--help").stdout
        if "--sandbox" not in usage and not re.search(r"\s-g\b", usage):
            raise CannotWork(
                f"This sbx has no rules for one sandbox. Upgrade it. {NO_SANDBOX_HINT}"
            )
        self._scope = ["--sandbox"] if "--sandbox" in usage else []
        verdict = self._try("policy", "check", "network", "unlisted.invalid").stdout
        self.warnings: tuple[str, ...] = ()
        if not re.search(r"(?i)\b(denied|blocked)\b", verdict):
            self.warnings = (
                "This machine's sbx policy may allow hosts that you didn't name. Look at "
                "`sbx policy ls`; `sbx policy init deny-all` denies by default.",
            )
        with scratch() as folder:
            name = sandbox_name(agent, checkout, [folder])
            self._create(name, [folder], [])
            try:
                self._sbx("exec", name, "true")
            finally:
                self.close()

    def _try(self, *args: str) -> subprocess.CompletedProcess[str]:
        try:
            return subprocess.run(
                [self._program, *args],
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=900,  # the first start fetches an image
            )
        except subprocess.TimeoutExpired:
            raise CannotWork(f"`sbx {args[0]}` hangs. Check it with `sbx ls`.") from None

    def _sbx(self, *args: str) -> str:
        if (done := self._try(*args)).returncode:
            raise CannotWork(
                f"`sbx {args[0]}` failed: {(done.stderr or done.stdout).strip()}\n"
                f"It needs `sbx login` and `sbx policy init deny-all` once. {NO_SANDBOX_HINT}"
            )
        return done.stdout

    def _create(self, name: str, mounts: list[str], hosts: list[str]) -> None:
        if name not in self._sbx("ls", "--quiet").split():
            self._sbx("create", "--name", name, self._template, *mounts)
        if hosts:
            self._sbx("policy", "allow", "network", *self._scope, name, ",".join(hosts))
        self._ready.add(name)

    @contextmanager
    def confine(self, argv: Sequence[str], access: Access) -> Iterator[Confined]:
        rules = {rule(text) for text in access.hosts}
        if local := [host for host in rules if host.loopback]:
            raise CannotWork(f"sbx can't forward {local[0]}. Give --sandbox bwrap or srt.")
        access.home.mkdir(parents=True, exist_ok=True)
        view = View()
        for path in (access.workspace, access.home, *access.writable):
            view.show(path, "write")
        for path in access.readable:
            view.show(path)
        if access.sealed:  # and no longer the first, which sbx mounts for writing
            del view.layers[workspace := access.workspace.resolve()]
            view.layers[workspace] = "read"
        mounts = [f"{path}{':ro' * (mode == 'read')}" for path, mode in view.layers.items()]
        # Mounts and rules belong to a VM, so agents and gates each get their own.
        name = sandbox_name(self._agent, self._checkout, [*mounts, *sorted(map(str, rules))])
        with self._lock:
            if name not in self._ready:
                hosts = rules | self._registries.everything()
                self._create(name, mounts, sorted(_pattern(h) for h in hosts if not h.loopback))
        passed = access.passed()
        env = {"HOME": str(access.home), **passed, **access.env}
        if broken := [key for key, value in env.items() if "\n" in value]:
            raise CannotWork(f"sbx can't pass {broken[0]}, which holds a line break. Leave it out.")
        # The VM has its own toolchains, so only the workspace's folders go before its PATH.
        ours = [
            p for p in env.pop("PATH", "").split(":") if Path(p).is_relative_to(access.workspace)
        ]
        start = ["sh", "-c", 'PATH=$0$PATH; exec "$@"', "".join(f"{p}:" for p in ours), *argv]
        with scratch() as folder:
            file = Path(folder, "env")
            file.write_bytes(os.fsencode("".join(f"{key}={value}\n" for key, value in env.items())))
            where = ["--env-file", str(file), "-w", str(access.workspace), name]
            wrapper = ["/bin/sh", "-c", _EXEC, "sbx", self._program, name, *where, *start]
            yield Confined(Command(wrapper, Path("/"), self._env))

    def close(self) -> None:
        while self._ready:
            self._try("rm", "--force", self._ready.pop())
