"""Anthropic's sandbox runtime, on Linux. `macos.py` builds on this.

Its library builds the command, and ours is the only proxy. The `srt` program itself would end the
command at the first SIGINT, and then report success.
"""

import json
import os
import re
import shlex
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ralph.core.text import one_line
from ralph.errors import CannotWork
from ralph.sandbox.bwrap import namespace_fix
from ralph.sandbox.file_view import View
from ralph.sandbox.interface import Access
from ralph.sandbox.local_sandbox import NO_SANDBOX_HINT, LocalSandbox, find_program
from ralph.system import git
from ralph.system.process import Command

_INSTALL = "Install Node.js, and then srt with `npm install -g @anthropic-ai/sandbox-runtime`."
_SHARED_BY_SRT = ("/tmp/claude", "/private/tmp/claude")
# Node loads this before any program. A shim that is itself written for Node is let through.
_LOCATE = """
import fs from "node:fs";
const program = fs.existsSync(process.argv[1] ?? "") ? fs.realpathSync(process.argv[1]) : "";
if (fs.existsSync(program.replace(/[^/]*$/, "sandbox/sandbox-manager.js"))) {
  fs.writeSync(1, "\\n" + JSON.stringify([process.execPath, program]));
  process.exit();
}
"""
_BUILD = """
const [library, settings] = process.argv.slice(1);
import(library).then(async ({ SandboxManager }) => {
  const { config, command } = JSON.parse(require("fs").readFileSync(settings, "utf8"));
  SandboxManager.updateConfig(config);
  process.stdout.write(await SandboxManager.wrapWithSandbox(command));
}).catch((problem) => { console.error(problem.message); process.exit(127); });
"""


def output_of(argv: Sequence[str], folder: Path, env: Mapping[str, str]) -> str:
    """Run a quick program outside the sandbox. Raises CannotWork with its last words."""
    try:
        done = subprocess.run(
            argv,
            cwd=folder,
            env=env,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            timeout=120,
            start_new_session=True,  # Ctrl-C is the runner's to deal with
        )
        if not done.returncode:
            return os.fsdecode(done.stdout)
        reason = done.stderr[-400:].decode(errors="replace") or f"exit status {done.returncode}"
    except (OSError, subprocess.TimeoutExpired) as problem:
        reason = str(problem)
    raise CannotWork(
        f"The srt sandbox can't start: {one_line(reason, 400)}\n{_INSTALL}\n{NO_SANDBOX_HINT}"
    )


def _locate(checkout: Path) -> tuple[str, Path]:
    """Find srt's Node and library by starting it, since `srt` may be a version manager's shim."""
    env = {
        **git.environment(),
        "PATH": os.pathsep.join(filter(os.path.isabs, os.get_exec_path())),
        "NODE_OPTIONS": f"--import=data:text/javascript,{quote(_LOCATE)}",
    }
    said = output_of([srt := find_program("srt", _INSTALL), "--version"], checkout, env)
    try:
        node, program = json.loads(said.rpartition("\n")[2])
    except (ValueError, TypeError):
        raise CannotWork(
            f"{srt} is not Anthropic's sandbox runtime. {_INSTALL} {NO_SANDBOX_HINT}"
        ) from None
    return node, Path(program).with_name("index.js")


class SandboxRuntime(LocalSandbox):
    name = "srt"
    needs: tuple[str, ...] = ("bash", "bwrap", "rg")

    def __init__(self, checkout: Path, hidden: Sequence[Path]) -> None:
        self._node, self._library = _locate(checkout)
        fix = "Install bash and, on Linux, bubblewrap and ripgrep."
        self._tools = [find_program(name, fix) for name in self.needs]
        super().__init__(checkout, hidden)

    def _private(self, view: View) -> list[Path]:
        """What to deny, since srt reads everywhere unless told not to."""
        tops = [top for top in Path("/").iterdir() if top.name not in ("proc", "dev")]
        return [top for top in tops if not top.is_symlink() and view.mode(top) == "hide"]

    def _config(self, view: View, folder: Path) -> dict[str, Any]:
        def having(mode: str) -> list[Path]:
            return [path for path, its in view.layers.items() if its == mode]

        for path in view.layers:
            if re.search(r"[*?\[\]]", str(path)):
                raise CannotWork(
                    f"srt would take {path} for a pattern. Rename it. {NO_SANDBOX_HINT}"
                )
        shared = [Path(name) for name in _SHARED_BY_SRT if view.mode(Path(name)) == "hide"]
        paths = {
            "denyRead": [*self._private(view), *having("hide"), *shared],
            "allowRead": [*having("read"), *having("write")],
            "allowWrite": having("write"),
            "denyWrite": [*shared, *(p for p in having("read") if view.mode(p.parent) == "write")],
        }
        return {
            "filesystem": {key: list(map(str, value)) for key, value in paths.items()},
            "network": {
                "allowedDomains": [],
                "deniedDomains": [],
                "allowLocalBinding": True,
                "allowUnixSockets": [str(path) for path in (folder, *having("write"))],
                # With a loopback of its own, the view keeps the host's out of reach.
                "allowAllUnixSockets": not self.shares_loopback,
            },
            "allowPty": True,
        }

    def _wrap(self, argv: list[str], view: View, folder: Path, access: Access) -> Command:
        (folder / "tmp").mkdir()
        view.layers[folder / "tmp"] = "write"
        job = {"config": self._config(view, folder), "command": f"exec {shlex.join(argv)}"}
        (folder / "srt.json").write_text(json.dumps(job))
        folders = ["/usr/bin", "/bin", *(str(Path(tool).parent) for tool in self._tools)]
        env = {
            "PATH": ":".join(folders),
            "HOME": self._env.get("HOME", "/"),
            "TMPDIR": str(folder / "tmp"),
        }
        # Started in the workspace, srt would leave placeholders for .bashrc and the like there.
        start = folder / "relay"
        build = [self._node, "-e", _BUILD, self._library.as_uri(), str(folder / "srt.json")]
        return Command(self._argv(output_of(build, start, env), view, folder, access), start, env)

    def _argv(self, built: str, view: View, folder: Path, access: Access) -> list[str]:
        """Turn the shell command that srt built into arguments."""
        (script := folder / "srt.sh").write_bytes(os.fsencode(f"exec {built}"))
        return ["/bin/sh", str(script)]  # as one argument it could be too long

    def _fix(self, output: str) -> str:
        return namespace_fix(output) if "bwrap" in output else _INSTALL
