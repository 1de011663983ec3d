"""The base of the sandboxes that run on this machine's own kernel: bubblewrap and srt."""

import functools
import importlib.util
import marshal
import os
import shutil
import socket
import sys
import tempfile
import time
from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from ralph.errors import CannotWork
from ralph.sandbox import relay
from ralph.sandbox.file_view import View, sockets
from ralph.sandbox.hosts import AddressScope, Host, rule
from ralph.sandbox.interface import Access, Confined
from ralph.sandbox.proxy import Proxy
from ralph.sandbox.registries import Registries
from ralph.sandbox.tool_settings import PROXY_NAMES, inherited, read_tool_settings
from ralph.sandbox.toolchains import Toolchains
from ralph.system import git, process
from ralph.system.files import lock_file, remove, temporary_folder

NO_SANDBOX_HINT = "To run with no protection at all, give --sandbox none."
# pyenv's pip rewrites the shims after each install, and fails the install if it can't.
_NO_REHASH = {".pyenv.d/exec/ralph.bash": "pyenv-rehash() { :; }; export -f pyenv-rehash\n"}
_PREFIX = "ralph-command-"
_LONGEST_PARENT = 50  # a socket's path ends at about 100 bytes
_YOUNG_SECONDS = 60  # its runner may be about to lock it


def find_program(name: str, fix: str) -> str:
    folders = [folder for folder in os.get_exec_path() if os.path.isabs(folder)]
    if not (found := shutil.which(name, path=os.pathsep.join(folders))):
        raise CannotWork(f"The sandbox needs {name}, which is not on PATH. {fix} {NO_SANDBOX_HINT}")
    return found


@functools.cache
def _compiled_relay() -> bytes:
    """Compile the relay once. Compiling it takes longer than running it."""
    code = compile(Path(relay.__file__).read_bytes(), "relay.py", "exec", dont_inherit=True)
    return importlib.util.MAGIC_NUMBER + bytes(12) + marshal.dumps(code)


class LocalSandbox(ABC):
    name: str
    private_home = True
    warnings: tuple[str, ...] = ()
    shares_loopback = False  # with the host, and so with the other confined commands

    def __init__(self, checkout: Path, hidden: Sequence[Path]) -> None:
        remove_stale_folders()
        self._env = git.environment()
        for folder in hidden:
            folder.mkdir(parents=True, exist_ok=True)  # or it would turn up later, uncovered
        settings = read_tool_settings(self._env, checkout)
        toolchains = Toolchains(self._env, checkout, hidden)
        for path in settings.paths:
            toolchains.show(path)
        self._view, self._files = toolchains.view, settings.files | _NO_REHASH
        self._inherited = inherited(self._env) | toolchains.env
        self._hooks = toolchains.hooks
        self._registries = Registries(self._env, checkout, settings)
        self._python = Path(os.path.realpath(sys.executable))
        self._check_it_starts()

    @abstractmethod
    def _wrap(self, argv: list[str], view: View, folder: Path, access: Access) -> process.Command:
        """Run `argv` in `view` with no network. `folder` is this command's, for scratch files."""

    @abstractmethod
    def _fix(self, output: str) -> str:
        """What to do about a sandbox that printed `output` and did not start."""

    def _adapted(self, env: dict[str, str], folder: Path, access: Access) -> dict[str, str]:
        """A command's variables, with those that this kind of sandbox makes necessary."""
        return env

    def _check_it_starts(self) -> None:
        output = bytearray()
        with scratch() as name:
            access = Access(Path(name), Path(name, "home"))
            with self.confine(process.shell("echo started > proof"), access) as confined:
                process.run(confined.command, on_stdout=output.extend, timeout=60)
            if not Path(name, "proof").exists():
                said = output.decode(errors="replace").strip()[-600:] or "it printed nothing"
                raise CannotWork(
                    f"The {self.name} sandbox can't start: {said}\n"
                    f"{self._fix(said)}\n{NO_SANDBOX_HINT}"
                )

    @contextmanager
    def confine(self, argv: Sequence[str], access: Access) -> Iterator[Confined]:
        rules = [rule(text) for text in access.hosts]

        def policy(target: Host) -> AddressScope | None:
            scopes = [scope for host in rules if (scope := host.allows(target)) is not None]
            if target in self._registries.configured or not scopes:
                return self._registries.allows(target)
            return max(scopes)

        access.home.mkdir(parents=True, exist_ok=True)
        self._hooks.lend(access.home)
        password = os.urandom(16).hex() if self.shares_loopback else ""
        proxy = Proxy(policy, {**self._env, **access.upstream}, password)
        with scratch() as name, socket.socket(socket.AF_UNIX) as listener:
            relay_folder = Path(name, "relay")
            relay_folder.mkdir()
            listener.bind(str(relay_folder / relay.SOCKET))
            listener.listen(256)
            (program := relay_folder / "relay.pyc").write_bytes(_compiled_relay())
            view = self._view_for(access, relay_folder)
            job = {
                "links": {str(at): to for at, to in view.links.items() if view.mode(at) == "hide"},
                "workspace": str(access.workspace),
                "home": str(access.home),
                "files": self._files,
                "forwards": self._forwards([*rules, *self._registries.configured]),
                "login": password and f"ralph:{password}@",
                "proxy_names": PROXY_NAMES,
            }
            (relay_folder / relay.JOB).write_bytes(marshal.dumps(job))
            launch = [str(self._python), "-I", "-S", str(program), str(relay_folder), *argv]
            wrapper = self._wrap(launch, view, Path(name), access)
            env = {
                **self._inherited,
                "HOME": str(access.home),
                "PYENV_HOOK_PATH": str(access.home / ".pyenv.d"),
                "TMPDIR": wrapper.env["TMPDIR"],
                **access.passed(),
                **access.env,
            }
            env = self._adapted(env, Path(name), access)
            carried = {relay.PREFIX + key: value for key, value in env.items()}
            command = process.Command(wrapper.argv, wrapper.cwd, {**wrapper.env, **carried}, True)
            with proxy.serving(listener):
                yield Confined(command, proxy.refused)

    def _forwards(self, hosts: list[Host]) -> list[tuple[str, int, bytes]]:
        """Where the relay listens for each loopback port, and what it then asks of the proxy."""
        if self.shares_loopback:
            return []  # the host's servers hold those ports, and are within reach
        requests = {}
        for host in filter(lambda host: host.loopback, hosts):
            usual = ("127.0.0.1", "::1")
            for port in host.ports:
                target = Host(host.name, port)
                request = f"CONNECT {target} HTTP/1.1\r\nHost: {target}\r\n\r\n"
                for address in usual if host.name in ("localhost", *usual) else (host.name,):
                    requests[address, port] = request.encode()
        return [(*where, request) for where, request in requests.items()]

    def _view_for(self, access: Access, relay_folder: Path) -> View:
        view = self._view.copy()
        writable = (access.workspace, access.home, *access.writable)
        for path in sorted(writable, key=lambda path: len(path.parts)):
            view.show(path, "write")
        for path in access.readable:
            view.show(path)
        view.show(self._python)
        if access.sealed:  # last, so that links in it were still taken for an agent's
            view.layers[access.workspace.resolve()] = "read"
        view.hide(sockets())
        view.layers[relay_folder] = "read"
        return view

    def close(self) -> None:  # noqa: B027 - each command cleans up after itself
        pass


def _parent() -> Path:
    usual = Path(tempfile.gettempdir()).resolve()
    return usual if len(os.fsencode(usual)) < _LONGEST_PARENT else Path("/tmp").resolve()


@contextmanager
def _locked_folder(folder: Path) -> Iterator[bool]:
    """Yields False if another process holds the lock."""
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
    try:
        yield lock_file(descriptor, wait=False)
    finally:
        os.close(descriptor)


@contextmanager
def scratch() -> Iterator[str]:
    with temporary_folder(_PREFIX, _parent()) as folder, ExitStack() as held:
        with suppress(OSError):  # where folders can't be locked, none is swept either
            held.enter_context(_locked_folder(folder))
        yield str(folder)


def remove_stale_folders() -> None:
    """Remove the scratch folders that this user's killed runners left."""
    for folder in _parent().glob(_PREFIX + "?" * 8):
        with suppress(OSError):
            found = folder.lstat()
            if found.st_uid == os.getuid() and time.time() - found.st_mtime > _YOUNG_SECONDS:
                with _locked_folder(folder) as unused:
                    if unused:
                        remove(folder)
