"""Anthropic's sandbox runtime: Seatbelt on macOS, bubblewrap on Linux.

Its library builds the command, and ours is the only proxy. The `srt` program itself would end the
command at the first SIGINT, and then report success.
"""

import json
import re
import shlex
import sys
from collections.abc import Sequence
from pathlib import Path

from ralph.errors import CannotWork
from ralph.sandbox.bwrap import namespace_fix
from ralph.sandbox.file_view import View
from ralph.sandbox.local_sandbox import NO_SANDBOX_HINT, LocalSandbox, find_program
from ralph.system.process import Command

_INSTALL = "Install it with `npm install -g @anthropic-ai/sandbox-runtime`."
_MAC = sys.platform == "darwin"
_PRIVATE_ON_MAC = (
    "/Users",
    "/Volumes",
    "/private/tmp",
    "/private/var/folders",
    "/private/var/root",
)
_SHARED_BY_SRT = ("/tmp/claude", "/private/tmp/claude")
_BUILD = """
const [library, settings] = process.argv.slice(1);
import(library).then(async ({ SandboxManager }) => {
  SandboxManager.updateConfig(JSON.parse(require("fs").readFileSync(settings, "utf8")));
  process.stdout.write(await SandboxManager.wrapWithSandbox(process.env._RALPH_LAUNCH));
}).catch((problem) => { console.error(problem.message); process.exit(127); });
"""


def _settings(view: View, folder: Path) -> dict[str, object]:
    def having(mode: str) -> list[Path]:
        return [path for path, its in view.layers.items() if its == mode]

    # srt reads everywhere unless told not to.
    if _MAC:
        private = [Path(name) for name in _PRIVATE_ON_MAC]
    else:
        tops = [top for top in Path("/").iterdir() if top.name not in ("proc", "dev")]
        private = [top for top in tops if not top.is_symlink() and view.mode(top) == "hide"]
    shared = [Path(name) for name in _SHARED_BY_SRT if view.mode(Path(name)) == "hide"]
    paths = {
        "denyRead": [*private, *having("hide"), *shared],
        "allowRead": [*having("read"), *having("write"), *(view.links if _MAC else ())],
        "allowWrite": having("write"),
        "denyWrite": [*shared, *(p for p in having("read") if view.mode(p.parent) == "write")],
    }
    for path in view.layers:
        if re.search(r"[*?\[\]]", str(path)):
            raise CannotWork(f"srt would take {path} for a pattern. Rename it. {NO_SANDBOX_HINT}")
    return {
        "filesystem": {key: list(map(str, value)) for key, value in paths.items()},
        "network": {
            "allowedDomains": [],
            "deniedDomains": [],
            "allowLocalBinding": True,
            "allowUnixSockets": [str(path) for path in (folder, *having("write"))],
            "allowAllUnixSockets": not _MAC,  # on Linux the view keeps the host's out of reach
        },
        "allowPty": True,
    }


class SandboxRuntime(LocalSandbox):
    name = "srt"
    shares_loopback = _MAC
    warnings: tuple[str, ...] = (
        ("On macOS, srt lets commands reach every server on localhost.",) if _MAC else ()
    )

    def __init__(self, checkout: Path, hidden: Sequence[Path]) -> None:
        self._library = Path(find_program("srt", _INSTALL)).resolve().with_name("index.js")
        self._node = find_program("node", "Install Node.js.")
        self._tools = [find_program("bash", "Install bash."), self._node]
        if not _MAC:
            self._tools += [
                find_program(n, "Install bubblewrap and ripgrep.") for n in ("bwrap", "rg")
            ]
        super().__init__(checkout, hidden)

    def _wrap(self, argv: list[str], view: View, folder: Path) -> Command:
        (folder / "tmp").mkdir()
        view.layers[folder / "tmp"] = "write"
        (folder / "srt.json").write_text(json.dumps(_settings(view, folder)))
        script = 'built=$("$@") && eval "exec $built"'
        build = [self._node, "-e", _BUILD, self._library.as_uri(), str(folder / "srt.json")]
        folders = ["/usr/bin", "/bin", *(str(Path(tool).parent) for tool in self._tools)]
        env = {
            "PATH": ":".join(folders),
            "HOME": self._env.get("HOME", "/"),
            "TMPDIR": str(folder / "tmp"),
            "_RALPH_LAUNCH": f"exec {shlex.join(argv)}",
        }
        # Started in the workspace, srt would leave placeholders for .bashrc and the like there.
        return Command(["/bin/sh", "-c", script, "srt", *build], folder / "relay", env)

    def _fix(self, output: str) -> str:
        return namespace_fix(output) if "bwrap" in output else _INSTALL
