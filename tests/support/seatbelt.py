"""Reads Seatbelt profiles, and stands in for a Mac as far as Linux can.

    seatbelt.py ARGS...    runs `ralph ARGS...` with the profile that srt builds for macOS

bubblewrap then enforces that profile's rules for files. This is our reading of Seatbelt: of the
rules for an operation the last that matches decides, and then those for its family (`file-read*`).
"""

import re
import shlex
import sys
from pathlib import Path

from ralph.sandbox import macos, srt

_TOKEN = re.compile(r';.*|#"[^"]*"|"(?:\\.|[^"\\])*"|[()]|[^\s()]+')


class Profile:
    def __init__(self, text):
        stack = [[]]
        for token in _TOKEN.findall(text):
            if token == "(":
                stack.append([])
            elif token == ")":
                stack[-2].append(stack.pop())
            elif token.startswith('"'):
                stack[-1].append(re.sub(r"\\(.)", r"\1", token[1:-1]))
            elif not token.startswith(";"):
                stack[-1].append(token[2:-1] if token.startswith("#") else token)
        (forms,) = stack
        self.rules = [
            (action, [x for x in rest if isinstance(x, str)], [x for x in rest if _is_filter(x)])
            for action, *rest in forms
            if action != "version"
        ]

    def allows(self, operation, name, folder=False):
        families = [f"{operation.rsplit('-', cut)[0]}*" for cut in (1, 2)]
        for wanted in (operation, *families, "default"):
            for action, operations, filters in reversed(self.rules):
                matches = (_matches(one, str(name), folder) for one in filters)
                if wanted in operations and (not filters or any(matches)):
                    return action == "allow"
        raise AssertionError("the profile has no default")

    def mode(self, path):
        if self.allows("file-write-data", path) and self.allows("file-write-create", path):
            return "write"
        return "read" if self.allows("file-read-data", path) else "hide"

    def mounts(self):
        named = {x[1] for _, _, filters in self.rules for x in filters if x[0] == "subpath"}
        arguments, covered = ["--ro-bind", "/", "/", "--dev", "/dev"], []
        for path in sorted(map(Path, named)):
            if path.exists() and not path.is_relative_to("/dev"):
                mode = self.mode(path / "x" if path.is_dir() else path)
                if mode != "hide":
                    arguments += ["--bind" if mode == "write" else "--ro-bind", path, path]
                elif path.is_dir():
                    arguments += ["--tmpfs", path]
                    covered += ["--remount-ro", path]
        return list(map(str, arguments + covered))


def _is_filter(form):
    return isinstance(form, list) and form[0] != "with"


def _matches(form, name, folder):
    match form:
        case ["literal" | "global-name", exact]:
            return name == exact
        case ["subpath", top]:
            return Path(name).is_relative_to(top)
        case ["regex" | "global-name-regex", pattern]:
            return bool(re.search(pattern, name))
        case ["vnode-type", kind]:
            return folder and kind == "DIRECTORY"
        case ["require-all", *parts]:
            return all(_matches(part, name, folder) for part in parts)
        case ["require-not", part]:
            return not _matches(part, name, folder)
        case ["remote" | "local", "unix-socket", part]:
            return _matches(part, name, folder)
        case ["remote" | "local", "ip", address]:
            return address == "*:*" or name.startswith(address.removesuffix("*"))
    raise AssertionError(f"a filter that isn't known here: {form}")


class AsOnAMac(macos.Seatbelt):
    """srt's own code takes itself to be on macOS, and bubblewrap takes sandbox-exec's place."""

    def _wrap(self, argv, view, folder, access):
        if not hasattr(self, "_real_node"):
            self._real_node = self._node
        lie = "data:text/javascript,Object.defineProperty(process,'platform',{value:'darwin'})"
        start = shlex.join([self._real_node, "--import", lie])
        (node := folder / "node").write_text(f'#!/bin/sh\nexec {start} "$@"\n')
        node.chmod(0o755)
        self._node = str(node)
        return super()._wrap(argv, view, folder, access)

    def _argv(self, *args):
        argv = super()._argv(*args)
        at = argv.index("/usr/bin/sandbox-exec")
        self.profile = Profile(argv[at + 2])
        if sys.platform != "darwin":
            argv[at : at + 3] = ["bwrap", *self.profile.mounts(), "--"]
        return argv


if __name__ == "__main__":
    from ralph.cli import main

    srt.SandboxRuntime = AsOnAMac
    sys.exit(main())
