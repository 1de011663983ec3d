"""Sandboxes, which confine agents and gates. Each is imported only when it is chosen."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from ralph.errors import BadInput
from ralph.sandbox.hosts import check_host
from ralph.sandbox.interface import Access, Confined, Sandbox
from ralph.system import git
from ralph.system.process import Command

__all__ = ["Access", "Confined", "Sandbox", "check_host", "open_sandbox"]


def open_sandbox(
    kind: str, *, checkout: Path, hidden: Sequence[Path], agent: str, template: str = "shell"
) -> Sandbox:
    """Open a sandbox and check that it starts. `hidden` is reachable only through an Access."""
    if kind == "auto":
        kind = "srt" if sys.platform == "darwin" else "bwrap"
    if kind == "none":
        return Unconfined()
    if kind == "bwrap":
        from ralph.sandbox.bwrap import Bubblewrap

        return Bubblewrap(checkout, hidden)
    if kind == "srt" and sys.platform == "darwin":
        from ralph.sandbox.macos import Seatbelt

        return Seatbelt(checkout, hidden)
    if kind == "srt":
        from ralph.sandbox.srt import SandboxRuntime

        return SandboxRuntime(checkout, hidden)
    if kind == "sbx":
        from ralph.sandbox.sbx import DockerSandboxes

        return DockerSandboxes(checkout, agent, template)
    raise BadInput(f"There is no sandbox {kind!r}. Give --sandbox auto, bwrap, srt, sbx or none.")


class Unconfined:
    name = "none"
    private_home = False
    shares_loopback = True
    warnings: tuple[str, ...] = (
        "No sandbox: the agent and the gates can reach your files, your keys and the network.",
    )

    @contextmanager
    def confine(self, argv: Sequence[str], access: Access) -> Iterator[Confined]:
        yield Confined(Command(argv, access.workspace, {**git.environment(), **access.env}))

    def close(self) -> None:
        pass
