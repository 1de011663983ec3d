"""Programs from npm, as pinned in tests/tools, installed once for all tests.

The main set has Jest, Vitest and TypeScript. The set "runners" has Mocha, Playwright, Turborepo
and the package managers. The set "github" has GitHub's GraphQL schema.
"""

import hashlib
import shutil
import subprocess
from pathlib import Path

from filelock import FileLock

from support.parts import need

_PINS = Path(__file__).parents[1] / "tools"
_CACHE = Path(__file__).parents[2] / ".tools"


def node_modules(name=""):
    """The shared installation. Don't write to it."""
    need("node", "npm")
    pins = _PINS / name
    digest = hashlib.sha256((pins / "package-lock.json").read_bytes()).hexdigest()[:12]
    folder = _CACHE / f"node-{digest}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "installed").exists():
            for file in ("package.json", "package-lock.json"):
                shutil.copy(pins / file, folder)
            command = ["npm", "ci", "--ignore-scripts", "--no-audit", "--no-fund", "--include=dev"]
            done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
            assert done.returncode == 0, done.stderr
            (folder / "installed").touch()
    return folder / "node_modules"


def install_node_modules(project):
    """Give a project a node_modules of its own: a real folder, so it works in a sandbox too.

    Files are hard links where the file system allows it, so replace them and don't edit them.
    """
    source, target = node_modules(), Path(project, "node_modules")
    if subprocess.run(["cp", "-al", source, target], capture_output=True).returncode:
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(source, target, symlinks=True)
    return target
