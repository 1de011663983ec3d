"""A real Temporal server on loopback, a bare remote, and `ralph worker` processes."""

import os
import socket
import subprocess
import sys
import uuid
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

import psutil

from support.loops import Project
from support.parts import git, need, until

# `ralph`, but giving a silent worker or coordinator up sooner.
_IMPATIENT = (
    "from ralph import cli; from ralph.cluster import coordinator; "
    "coordinator.SILENCE_SECONDS = 10.0; cli.main()"
)


@contextmanager
def unused_port():
    """On loopback. It is ours for the block, and nothing listens on it."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield held.getsockname()[1]


@dataclass
class Started:
    process: subprocess.Popen
    log: Path

    def output(self):
        return self.log.read_text()

    def says(self, text):
        until(lambda: text in self.output() or self.process.poll() is not None, text, 120)
        assert text in self.output()

    def ends(self, code):
        assert self.process.wait(200) == code, self.output()
        return self.output()


@contextmanager
def started(argv, log, **options):
    with (
        log.open("w") as file,
        subprocess.Popen(
            list(map(str, argv)),
            stdin=subprocess.DEVNULL,
            stdout=file,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **options,
        ) as process,
    ):
        try:
            yield Started(process, log)
        finally:
            process.kill()
            print(f"== {log.name}\n{log.read_text()}")


@contextmanager
def temporal_server(folder, port=None):
    """Gives its address. With the same folder and port, it is the same server started again."""
    need("temporal")
    if not port:
        with unused_port() as port:
            pass
    argv = ["temporal", "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", port]
    argv += ["--db-filename", folder / "temporal.db", "--log-level", "error"]
    argv += ["--sqlite-pragma", "synchronous=off"]
    env = {"PATH": os.environ["PATH"], "HOME": str(folder), "TEMPORAL_VERSION_CHECK_DISABLED": "1"}
    with started(argv, folder / "temporal.log", env=env) as server:
        server.says(f":{port}")
        yield f"127.0.0.1:{port}"


class Cluster(ExitStack):
    """With a queue of its own. Its processes don't outlive the block."""

    def __init__(self, address, folder, files):
        super().__init__()
        self.project = Project(folder, files)
        self.scratch, self.address, self.queue = self.project.scratch, address, uuid.uuid4().hex
        self.project.env = {k: v for k, v in self.project.env.items() if "TEMPORAL" not in k}
        self.remote = self.scratch / "remote.git"
        git(self.scratch, "init", "-q", "--bare", self.remote)
        self._count = 0

    @property
    def flags(self):
        return ["--temporal", self.address, "--task-queue", self.queue, "--git-remote", self.remote]

    def worker(self, name, *flags, sandbox="none", env=None):
        """With a home and a cache of its own. Its agents have the name as $WORKER."""
        (home := self.scratch / name).mkdir(exist_ok=True)
        own = {"HOME": str(home), "RALPH_HOME": str(home / "ralph"), "WORKER": name}
        argv = ["-m", "ralph", "worker", *self.flags[:4], "--sandbox", sandbox, *flags]
        return self._start(name, argv, home, own | (env or {}))

    def run(self, script, *flags, verify="true"):
        """`script` is the agent, as in Project.run."""
        return self.ralph(*self.project.run_args(script, *self.flags, *flags, verify=verify))

    def ralph(self, *args):
        return self._start("coordinator", ["-c", _IMPATIENT, *args], self.project.root, {})

    def refs(self):
        return git(self.remote, "for-each-ref", "--format=%(refname)").split()

    def noted(self, name):
        """The words that an agent writes to $T/name, once it has."""
        file = self.scratch / name
        return until(lambda: file.exists() and file.read_text().split(), f"{name} is written", 120)

    def _start(self, name, argv, cwd, env):
        self._count += 1
        log, argv = self.scratch / f"{name}-{self._count}.log", [sys.executable, "-P", *argv]
        return self.enter_context(started(argv, log, cwd=cwd, env=self.project.env | env))


def gone(pid):
    try:
        return psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True
