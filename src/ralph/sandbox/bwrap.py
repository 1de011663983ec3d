"""bubblewrap: Linux namespaces around an empty root, into which the view is mounted."""

import os
from collections.abc import Sequence
from pathlib import Path

from ralph.sandbox.file_view import View
from ralph.sandbox.interface import Access
from ralph.sandbox.local_sandbox import LocalSandbox, find_program
from ralph.system.process import Command

_INSTALL = "Install the package bubblewrap, for example with `sudo apt install bubblewrap`."
_APPARMOR = (
    "AppArmor keeps bubblewrap from using user namespaces, as on Ubuntu 24.04. Load its profile:\n"
    "  sudo apt install apparmor-profiles\n"
    "  sudo cp /usr/share/apparmor/extra-profiles/bwrap-userns-restrict /etc/apparmor.d/\n"
    "  sudo apparmor_parser -r /etc/apparmor.d/bwrap-userns-restrict"
)
_NAMESPACES = (
    "It needs user namespaces: check that `sysctl user.max_user_namespaces` and, on Debian, "
    "`sysctl kernel.unprivileged_userns_clone` are not 0. A container has to allow them too "
    "(Docker: --security-opt seccomp=unconfined --security-opt systempaths=unconfined)."
)


def namespace_fix(output: str) -> str:
    blocked = "RTM_NEWADDR" in output or "setting up uid map: Permission denied" in output
    return _APPARMOR if blocked else _NAMESPACES


def _mounts(view: View) -> list[str]:
    arguments: list[str] = []
    sealed = ["/"]
    for path, mode in sorted(view.layers.items()):
        name = str(path)
        if mode == "read" and path != path.parent and view.mode(path.parent) == "read":
            continue  # it came with the folder above, and each mount takes time
        if mode != "hide":
            arguments += ["--bind" if mode == "write" else "--ro-bind-try", name, name]
        elif name == "/tmp":
            continue
        elif os.path.isdir(path):
            arguments += ["--tmpfs", name]
            sealed.append(name)
        elif os.path.exists(path):
            arguments += ["--ro-bind", "/dev/null", name]
    for link, target in view.links.items():
        if view.mode(link) == "hide":
            arguments += ["--symlink", target, str(link)]
    return arguments + [word for name in sealed for word in ("--remount-ro", name)]


class Bubblewrap(LocalSandbox):
    name = "bwrap"

    def __init__(self, checkout: Path, hidden: Sequence[Path]) -> None:
        self._program = find_program("bwrap", _INSTALL)
        super().__init__(checkout, hidden)

    def _wrap(self, argv: list[str], view: View, folder: Path, access: Access) -> Command:
        # No --new-session: process.py has already left the user's terminal behind.
        apart = ["--unshare-all", "--die-with-parent", "--cap-drop", "ALL"]
        fresh = ["--proc", "/proc", "--dev", "/dev", "--tmpfs", "/tmp", "--tmpfs", "/var/tmp"]
        loader = {key: value for key, value in self._env.items() if key == "LD_LIBRARY_PATH"}
        wrapped = [self._program, *apart, *fresh, *_mounts(view), "--", *argv]
        return Command(wrapped, Path("/"), {"TMPDIR": "/tmp", **loader})

    def _fix(self, output: str) -> str:
        return namespace_fix(output)
