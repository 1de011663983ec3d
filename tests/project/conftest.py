import os
import shutil
import subprocess
import sys

import pytest

from ralph.project import provide_dependencies
from support.parts import need, repository, write


class Place:
    """A checkout and a workspace for it, used as the runner uses them."""

    def __init__(self, top):
        self.checkout, self.workspace, self.state = top / "мой код", top / "作業 場", top / "state"

    def start(self, files):
        repository(self.checkout, {".gitignore": ".venv\nnode_modules\n.env*\n", **files})
        shutil.copytree(self.checkout, self.workspace, ignore=shutil.ignore_patterns(".git"))

    def as_user(self, command):
        subprocess.run(command, shell=True, cwd=self.checkout, check=True)

    def venv(self, name=".venv"):
        subprocess.run([sys.executable, "-m", "venv", "--without-pip", self.checkout / name])
        return next((self.checkout / name).glob("lib/*/site-packages"))

    def edit(self, files):
        write(self.workspace, files)

    def provide_dependencies(self, setup=None, copied=()):
        self.last = provide_dependencies(
            self.checkout, self.workspace, self.state, setup=setup, copied=copied
        )
        return self.last

    def set_up(self, setup=None):
        self.run(self.provide_dependencies(setup).setup)
        self.last.finish_setup()

    def run(self, command, sandboxed=False):
        argv = ["/bin/sh", "-c", command]
        if sandboxed:
            need("bwrap")
            shown = ("/usr", "/bin", "/lib", "/lib64", "/etc", *self.last.readable)
            binds = [word for path in shown for word in ("--ro-bind-try", path, path)]
            own = ["--bind", self.workspace, self.workspace, "--dev", "/dev"]
            argv = ["bwrap", "--unshare-net", "--tmpfs", "/tmp", *binds, *own, *argv]
        env = os.environ | self.last.env
        done = subprocess.run(argv, cwd=self.workspace, env=env, capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout.strip()


@pytest.fixture
def place(tmp_path, monkeypatch):
    for name in ("VIRTUAL_ENV", "CONDA_PREFIX", "PYTHONPATH"):
        monkeypatch.delenv(name, raising=False)
    return Place(tmp_path)
