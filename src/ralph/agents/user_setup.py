"""Brings the rest of the user's set-up into the sandbox: what their settings and instructions
name, and the MCP servers and plugins that they chose."""

import json
import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ralph.agents.agent import Launch
from ralph.agents.home_files import HomeFiles, copy_into, write_private
from ralph.agents.loose_data import LooseData, read_settings_file
from ralph.agents.named_paths import (
    HOME,
    INSTRUCTIONS,
    commands_in,
    imports,
    is_program,
    paths_in,
)
from ralph.agents.sandbox_needs import Needs, hosts_of, installation, variables
from ralph.system.files import read_text, walk, write_inside

# What an agent keeps about the user's other work, and logins. A mention doesn't bring these.
_PRIVATE = re.compile(
    r"projects|(archived_)?sessions?(-.*)?|(file-)?history.*|todos|tasks|teams|plans|debug|logs?"
    r"|shell.snapshots|(paste-)?cache|backups|statsig|telemetry|ide|tmp|local|memories|worktrees"
    r"|(installed-)?plugins|extensions|.*\.(sqlite|db|jsonl).*|mcp.*json|settings.*|config.*"
    r"|.*(credentials|creds|auth|token|accounts).*"
)
_SCRIPT_FOLDERS = ("hooks", "scripts")  # a script here may use the files beside it
_MANIFESTS = ("package.json", "pyproject.toml", "requirements.txt")
_VARIABLE = re.compile(r"[${]\{?(?:env:)?([A-Za-z_]\w*)")
_OF_THE_SANDBOX = re.compile(r"(?i)HOME|PATH|PWD|TMPDIR|XDG_\w+|\w+_PROXY|\w+_(ROOT|DIR|SOCK)")
_ADDRESS = re.compile(r"""(?:https?://[^\s"',]+|[a-z+]+://[^\s"'/]+:\d+)""")
_SERVER_VARIABLES = ("env_vars", "bearer_token_env_var", "env_http_headers")
_PLUGIN_FILES = (".mcp.json", "hooks/hooks.json", "*-plugin/plugin.json", "gemini-extension.json")
_SCANNED_BYTES = 1 << 18


@dataclass(frozen=True)
class Hook:
    event: str
    command: str
    plugin: Path | None = None


def hooks_in(settings: LooseData, plugin: Path | None = None) -> Iterator[Hook]:
    """The commands under `hooks`, in the form that Claude Code, Codex and Gemini share."""
    for event, groups in settings.named("hooks").items():
        for hook in (hook for group in groups.each() for hook in group.each("hooks")):
            if command := hook.text("command"):
                yield Hook(event, command, plugin)
    if helper := settings.text("apiKeyHelper"):
        yield Hook("apiKeyHelper", helper)


def has_hooks(files: HomeFiles, checkout: Path, plugins: Sequence[str]) -> bool:
    """Whether an agent may have any hook. This is cheap, and needs no workspace."""
    paths = [
        *map(files.real, files.present(files.settings)),
        *(checkout / x for x in files.project),
    ]
    return bool(plugins) or any(any(hooks_in(read_settings_file(path))) for path in paths)


class UserSetup:
    """What one start of an agent gets. With no private home, only `servers` matters."""

    def __init__(self, files: HomeFiles, launch: Launch) -> None:
        self._files, self._launch = files, launch
        self._seen: set[Path] = set()
        self._unread: list[Path] = []
        self.needs = Needs()
        self.hooks: list[Hook] = []
        mcp, plugins = ((), ()) if launch.read_only else (launch.mcp, launch.plugins)
        self.servers = {x: it for x, it in files.mcp_servers(launch.checkout).items() if x in mcp}
        installed = files.plugins() if plugins else {}
        self.plugins = {x: at for x, at in installed.items() if {x, short_name(x)} & {*plugins}}
        if launch.home:
            self._bring_all(launch.home)

    def _bring_all(self, home: Path) -> None:
        files, launch = self._files, self._launch
        for name in files.present(files.settings):
            self._drop_other_servers(home, name)
            self._queue(files.real(name))
            self._settings(read_settings_file(home / name), personal=True)
        if checkout := launch.checkout:
            for name in dict.fromkeys([*launch.ignored_files, *files.project]):
                personal = name in launch.ignored_files
                if name in files.project:
                    self._settings(read_settings_file(checkout / name), personal)
                self._instructions(checkout / name, personal)
        for server in self.servers.values():
            self._server(server)
        for folder in self.plugins.values():
            self._plugin(folder)
        for file in self._unread:
            self._instructions(file, personal=True)

    def _drop_other_servers(self, home: Path, name: str) -> None:
        key = next((key for glob, key in self._files.servers.items() if Path(name).match(glob)), "")
        settings = read_settings_file(home / name).value
        if isinstance(settings, dict) and isinstance(listed := settings.get(key), dict):
            settings[key] = {x: server for x, server in listed.items() if x in self.servers}
            rewrite(home, name, settings)

    def _settings(self, settings: LooseData, personal: bool) -> None:
        self.hooks += [] if settings.get("disableAllHooks") else hooks_in(settings)
        for key, command in commands_in(settings):
            # A hook may name a file only to keep the agent from it.
            reads_data = personal and key not in ("command", "bash")
            self._mentions(command)
            for path in paths_in(command, self._launch.checkout):
                if is_program(path) or (reads_data and path.is_file()):
                    self._bring(path)

    def _server(self, server: LooseData) -> None:
        text = json.dumps(server.value, default=str)
        named = re.findall(r"\w+", " ".join(str(server.get(key)) for key in _SERVER_VARIABLES))
        names = [*_VARIABLE.findall(text), *named]
        self.needs.variables += variables(x for x in names if not _OF_THE_SANDBOX.fullmatch(x))
        text = re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", lambda x: os.getenv(x[1], x[2] or ""), text)
        self.needs.hosts += hosts_of(*_ADDRESS.findall(text))
        program = server.text("command") or "".join(x.text() for x in server.each("command")[:1])
        self.needs.readable += installation(program) if program else ()
        words = [command for _, command in commands_in(server)]
        words += [server.text("cwd"), *(x.text() for x in server.named("env").values())]
        for path in (path for word in words for path in paths_in(word, self._launch.checkout)):
            if package := self._package(path):
                self._bring(package)
            if path.is_file():
                self._bring(path)

    def _package(self, path: Path) -> Path | None:
        """The project that a server's script is part of, unless that lays open too much."""
        kept = [Path.home(), *filter(None, [self._launch.checkout])]
        for folder in (path, *path.parents)[:4]:
            if any(place.is_relative_to(folder) for place in kept):
                break
            if any(os.path.isfile(folder / name) for name in _MANIFESTS):
                return folder
        return None

    def _plugin(self, folder: Path) -> None:
        self.needs.readable.append(folder)
        if self._files.copies_plugins and self._launch.home and (name := self._in_home(folder)):
            copy_into(self._launch.home, name, folder, whole=True)
        for file in (file for glob in _PLUGIN_FILES for file in folder.glob(glob)):
            settings = read_settings_file(file)
            self.hooks += hooks_in(settings, folder)
            bare = settings.named() if file.name == ".mcp.json" else {}
            for server in (settings.named("mcpServers") or bare).values():
                self._server(server)

    def _instructions(self, file: Path, personal: bool) -> None:
        """Bring what a text imports. A committed one may not reach into the rest of the home."""
        if not os.path.isfile(file) or file.stat().st_size > _SCANNED_BYTES:
            return
        if file.suffix not in INSTRUCTIONS and not is_program(file):
            return
        self._mentions(text := read_text(file))
        for _, path in imports(file, text) if file.suffix in INSTRUCTIONS else ():
            in_checkout = self._launch.checkout and path.is_relative_to(self._launch.checkout)
            if personal and not (in_checkout and file.is_relative_to(self._launch.checkout or "")):
                self._bring(path)

    def _mentions(self, text: str) -> None:
        """Bring the files and folders of the agent's own folder that a text refers to."""
        for own in filter(lambda own: own in text, self._files.owns):
            start = rf"(?:{HOME}|{re.escape(str(Path.home()))})\"?/{re.escape(own)}/"
            for entry in set(re.findall(start + r"([\w.-]*\w)", text)):
                self._bring(self._files.real(f"{own}/{entry}"))

    def _bring(self, path: Path) -> None:
        """Make a path work in the sandbox, both in full and from `~`."""
        home, name = self._launch.home, self._in_home(path)
        if path in self._seen or not home or not os.path.exists(path):
            return
        self._seen.add(path)
        if name and (
            own := next((x for x in self._files.owns if f"{name}/".startswith(f"{x}/")), "")
        ):
            entry = name.removeprefix(f"{own}/").partition("/")[0]
            if not _PRIVATE.fullmatch(entry) and name != own:
                self._bring_own(home, f"{own}/{entry}", path)
                return
            if not is_program(path):
                return
        self._queue(path, whole=False)
        if is_program(path):
            self.needs.readable += installation(str(path))
            if os.path.exists(path.parent.parent / "pyvenv.cfg"):
                self._bring(path.parent.parent)
            if path.parent.name in _SCRIPT_FOLDERS:
                self._bring(path.parent)
        self.needs.readable.append(path)
        if name and not _under_a_link(home, name):
            with suppress(OSError):  # an earlier agent may have left anything in its home
                write_inside(home, name, b"")
                (home / name).unlink()
                (home / name).symlink_to(path)

    def _bring_own(self, home: Path, name: str, path: Path) -> None:
        source = self._files.real(name)
        self.needs.readable += [source, path]  # the second may be a link that leads elsewhere
        if not os.path.lexists(home / name):
            copy_into(home, name, source)
            self._queue(source)

    def _queue(self, path: Path, whole: bool = True) -> None:
        """Have a file, or with `whole` a folder's files, read for what they refer to."""
        skipped = (".git", "node_modules")
        self._unread += [path, *(walk(path, lambda x: x.name in skipped) if whole else ())]

    def _in_home(self, path: Path) -> str | None:
        """The name that a path of the user's has in a private home."""
        for own in (*self._files.owns, ""):
            if path.is_relative_to(real := self._files.real(own)) and path != Path.home():
                return str(own / path.relative_to(real))
        return None


def _under_a_link(home: Path, name: str) -> bool:
    """Whether a link to one of the user's folders already leads to this name."""
    folders = Path(name).parents[:-1]
    return any(os.path.realpath(home / x) == os.path.realpath(Path.home() / x) for x in folders)


def short_name(plugin: str) -> str:
    """A plugin's name without its marketplace."""
    return plugin.partition("@")[0]


def rewrite(home: Path, name: str, settings: dict[str, object]) -> None:
    """Replace a JSON or TOML file in the private home."""
    if name.endswith(".toml"):
        import tomlkit

        write_private(home, name, tomlkit.dumps(settings).encode())
    else:
        write_private(home, name, json.dumps(settings).encode())
