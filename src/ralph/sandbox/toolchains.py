"""Find what the programs on PATH need in order to run, and no more than that."""

import os
import re
import sys
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from ralph.sandbox.file_view import SYSTEM, View, follow_links, secrets
from ralph.sandbox.pre_commit_hooks import PreCommitHooks
from ralph.system.files import entries
from ralph.system.machine import PLAYWRIGHT_BROWSERS

# A folder with one of these holds an installation and nothing else: Python, conda, Go, Java.
_INSTALLATIONS = ("pyvenv.cfg", "conda-meta", "pkg/tool", "lib/jvm.cfg")
_BESIDE_BIN = ("lib", "lib64", "libexec", "include", "share")
_MANAGED = (
    *("bin", "shims", "versions", "version", "libexec", "plugins", "installs", "lib"),
    *("pyenv.d", "rbenv.d", "toolchains", "settings.toml", "tools", "layout.v3", "layout.v4"),
)
# Version managers and the like, which look in HOME unless a variable says where they are.
_MANAGERS = {
    "PYENV_ROOT": ".pyenv",
    "RBENV_ROOT": ".rbenv",
    "NODENV_ROOT": ".nodenv",
    "ASDF_DATA_DIR": ".asdf",
    "MISE_DATA_DIR": ".local/share/mise",
    "RUSTUP_HOME": ".rustup",
    "VOLTA_HOME": ".volta",
}
_STORES = {
    "UV_PYTHON_INSTALL_DIR": ".local/share/uv/python",
    "PLAYWRIGHT_BROWSERS_PATH": PLAYWRIGHT_BROWSERS,
    "PUPPETEER_CACHE_DIR": ".cache/puppeteer",
    "CYPRESS_CACHE_FOLDER": PLAYWRIGHT_BROWSERS.replace("ms-playwright", "Cypress"),
}
# These name a browser's program, which needs the files beside it.
_BROWSERS = ("PUPPETEER_EXECUTABLE_PATH", "CYPRESS_RUN_BINARY", "CHROME_BIN", "CHROME_PATH")
_CREDENTIALS = re.compile(
    r"credentials(\.(toml|json))?|auth\.json|\.env(\..*)?|\.envrc|\.(npm|net|pypi|conda)rc"
    r"|\.git-credentials|\.ssh|\.aws|\.gnupg|id_(rsa|ecdsa|ed25519)"
)


class Toolchains:
    """The view that every command starts from, and the variables that toolchains need in it."""

    def __init__(self, env: Mapping[str, str], checkout: Path, hidden: Sequence[Path]) -> None:
        self.view = View()
        self.env: dict[str, str] = {}
        self._home = Path(env.get("HOME") or Path.home()).resolve()
        self._checkout = checkout.resolve()
        self._hidden = [path.resolve() for path in hidden]
        self._seen: set[Path] = set()
        private = [self._home, self._checkout, *self._hidden]
        # These hold many programs' data side by side, logins among it.
        shared: tuple[str, ...] = (
            ".local/share",
            ".local/state",
            ".config",
            ".cache",
            ".cargo",
            "Library",
        )
        shared += ("Library/Application Support", "Library/Caches")
        self._never_whole = [*private, *(self._home / name for name in shared), Path("/tmp")]

        for name in SYSTEM:
            self.view.show(Path(name))
        for name, depth in (("/etc", 8), ("/usr/local/etc", 8), ("/opt", 2)):
            self.view.hide(secrets(Path(name), depth))
        for path in private:
            if path != Path("/") and path.is_dir():
                self.view.layers[path] = "hide"
        for name in env.get("PATH", "").split(os.pathsep):
            if os.path.isabs(name):
                self._programs(Path(name))
        self._managers(env)
        self._browsers(env)
        self.hooks = PreCommitHooks(env, checkout)
        for folder in self.hooks.folders:
            self.show(folder)
            for programs in folder.glob("*env-*/bin"):  # their interpreters may be anywhere
                self._programs(programs)
        self._program(Path(sys.executable))
        for name in _BESIDE_BIN:
            self.show(Path(sys.base_prefix, name))

    def show(self, path: Path) -> bool:
        """Make a path readable, unless that would lay open a private place."""
        real = follow_links(path)[0]
        if not os.path.exists(real) or not self._may_show(real):
            return False
        fresh = self.view.mode(real) == "hide"
        self.view.show(path)
        if fresh:
            self.view.hide(
                Path(entry)
                for entry in entries(real)
                if _CREDENTIALS.fullmatch(entry.name) and not entry.is_symlink()
            )
        return True

    def _may_show(self, real: Path) -> bool:
        if any(place.is_relative_to(real) for place in self._never_whole):
            return False
        if any(real.is_relative_to(place) for place in self._hidden):
            return False
        if not real.is_relative_to(self._checkout) or self._home.is_relative_to(self._checkout):
            return True
        within = [at for at in (real, *real.parents) if self._checkout in at.parents]
        return any(at.name == "node_modules" or _installation(at) for at in within)

    def _managers(self, env: Mapping[str, str]) -> None:
        for variable, usual in (_MANAGERS | _STORES).items():
            root = Path(env.get(variable) or self._home / usual)
            parts = [root] if variable in _STORES else [root / name for name in _MANAGED]
            if root.is_absolute() and [part for part in parts if self.show(part)]:
                self.env[variable] = str(root)
        if [path for path in self._home.glob(".local/lib/python*") if self.show(path)]:
            self.env["PYTHONUSERBASE"] = str(self._home / ".local")
        for name in ("JAVA_HOME", "PNPM_HOME"):  # their programs are started through stubs
            if os.path.isabs(folder := env.get(name, "")):
                self.show(Path(folder))

    def _browsers(self, env: Mapping[str, str]) -> None:
        cache = Path(env.get("XDG_CACHE_HOME") or self._home / ".cache")
        for variable in ("PLAYWRIGHT_BROWSERS_PATH", "CYPRESS_CACHE_FOLDER"):
            store = cache / Path(_STORES[variable]).name
            if not env.get(variable) and store.is_absolute() and self.show(store):
                self.env[variable] = str(store)
        if env.get("PLAYWRIGHT_BROWSERS_PATH") == "0":  # they are in node_modules
            self.env["PLAYWRIGHT_BROWSERS_PATH"] = "0"
        if "CYPRESS_CACHE_FOLDER" in self.env:  # verifying would write to it
            self.env["CYPRESS_SKIP_VERIFY"] = "true"
        for variable in _BROWSERS:
            if (program := Path(env.get(variable, ""))).is_absolute() and self.show(program):
                self.show(program.resolve().parent)
                self.env[variable] = str(program)

    def _programs(self, folder: Path) -> None:
        """A folder of programs, what lies beside it for their use, and where they lead."""
        real, links = follow_links(folder)
        if not self._may_show(real) or not os.path.isdir(real):
            return
        self.view.links |= links
        if real in self._seen:
            return
        self._seen.add(real)
        system = self.view.mode(real) == "read" and real.parts[1] in ("usr", "bin", "sbin", "nix")
        if packages := _packages(real):
            self.show(packages)
        elif real.name == "shims":
            for name in _MANAGED:
                self.show(real.parent / name)
        elif real.name in ("bin", "sbin"):
            self._prefix(real.parent)
        self.show(real)
        if system and "local" not in real.parts:
            return  # the distribution's own links stay within the system
        for entry in entries(real):
            if entry.is_symlink():
                self._program(Path(entry))
            elif not system:
                self._interpreter(entry.path)

    def _prefix(self, prefix: Path) -> None:
        if _installation(prefix) and self.show(prefix):
            with suppress(OSError):
                settings = (prefix / "pyvenv.cfg").read_text(errors="replace")
                for base in re.findall(r"(?m)^home\s*=\s*(/.*?)\s*$", settings):
                    self._programs(Path(base))
        elif prefix == self._home / ".local":
            self.show(prefix / "lib")
        elif prefix != self._home:
            for name in _BESIDE_BIN:
                self.show(prefix / name)

    def _program(self, path: Path) -> None:
        real, links = follow_links(path)
        if not os.path.isfile(real) or not os.access(real, os.X_OK) or not self._may_show(real):
            return
        self.view.links |= links
        for step in (*links, real):  # a link halfway may be a virtual environment's python
            if step.parent.name == "bin" and not _packages(step):
                self._programs(step.parent)
        if packages := _packages(real):
            self.show(packages)
        elif real.parent.parent.name == "versions":
            self.show(real.parent)
        self.show(real)

    def _interpreter(self, script: str) -> None:
        with suppress(OSError):
            if os.path.isfile(script):
                with open(script, "rb") as file:
                    line = re.match(rb"#!\s*(/[^\s\0]+)", file.read(256))
                if line and (program := Path(os.fsdecode(line[1]))) not in self._seen:
                    self._seen.add(program)
                    self._program(program)


def _installation(folder: Path) -> bool:
    return any(os.path.exists(folder / marker) for marker in _INSTALLATIONS)


def _packages(path: Path) -> Path | None:
    return next((at for at in reversed(path.parents) if at.name == "node_modules"), None)
