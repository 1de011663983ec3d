"""Checks that a sandbox holds, against files and a loopback server set up for the purpose."""

import json
import os
import socket
import sys
import tempfile
from contextlib import ExitStack
from pathlib import Path

from ralph.core.text import one_line
from ralph.errors import CannotWork
from ralph.sandbox.interface import Access, Sandbox
from ralph.system import process

SERVER = "reach a server on this machine"
_PROBE = """
import http.client, json, os, socket, sys, urllib.parse
port, files, read = int(sys.argv[1]), sys.argv[2:], []

def through_the_proxy():
    proxy = urllib.parse.urlsplit(os.environ["HTTPS_PROXY"])
    if proxy.hostname in ("localhost", "127.0.0.1"):
        tunnel = http.client.HTTPConnection(proxy.hostname, proxy.port, timeout=3)
        tunnel.set_tunnel("127.0.0.1", port)
        tunnel.connect()

tries = [lambda: socket.create_connection(("127.0.0.1", port), 3), through_the_proxy]
for file in files:
    tries += [lambda f=file: read.append(open(f).read()), lambda f=file: open(f, "a").write("!")]
for one in tries:
    try:
        one()
    except (OSError, KeyError):
        pass
json.dump(read, open("read.json", "w"))
"""
# A virtual machine has a Python of its own.
_PYTHON = '[ -x "$0" ] && exec "$0" -I "$@"; exec python3 -I "$@"'


def leaks(sandbox: Sandbox, folder: Path) -> list[str]:
    """What a confined command could do that it shouldn't. `folder` is empty, and Ralph's own."""
    places = {
        "your home folder": Path.home(),
        "the temporary folder": Path(tempfile.gettempdir()),
        "Ralph's own folders": folder,
    }
    (workspace := folder / "workspace").mkdir()
    with ExitStack() as stack:
        server = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        test_files = {}
        for place, parent in places.items():
            if os.access(parent, os.W_OK):
                own = tempfile.TemporaryDirectory(prefix=".ralph-doctor-", dir=parent)
                test_files[place] = Path(stack.enter_context(own), "test-file")
                test_files[place].write_text(place)
        python, port = os.path.realpath(sys.executable), server.getsockname()[1]
        arguments = map(str, (port, *test_files.values()))
        argv = [*process.shell(_PYTHON), python, "-c", _PROBE, *arguments]
        output = bytearray()
        with sandbox.confine(argv, Access(workspace, folder / "home")) as confined:
            process.run(confined.command, on_stdout=output.extend, timeout=120)
        try:
            read = json.loads((workspace / "read.json").read_bytes())
        except (OSError, ValueError):
            said = one_line(output[-400:].decode(errors="replace"), 400)
            raise CannotWork(f"The trial of {sandbox.name} didn't run to its end: {said}") from None
        found = [f"read {place}" for place in test_files if place in read]
        found += [
            f"write to {place}" for place, file in test_files.items() if file.read_text() != place
        ]
        return found + [SERVER] * _was_called(server)


def _was_called(server: socket.socket) -> bool:
    server.setblocking(False)
    try:
        server.accept()[0].close()
    except BlockingIOError:
        return False
    return True
