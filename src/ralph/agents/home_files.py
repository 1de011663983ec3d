"""Copies an agent's login and settings into a private home."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from ralph.agents.agent import CONVERSATION_BYTES
from ralph.agents.logins import LentLogin, SingleUse
from ralph.agents.loose_data import LooseData, parse_json, read_settings_file
from ralph.errors import CannotWork
from ralph.system.files import read_inside, read_text, remove, write_inside
from ralph.system.masking import may_hold_settings


@dataclass(frozen=True)
class HomeFiles:
    """What a CLI keeps in a home folder. All paths are relative to that."""

    owns: tuple[str, ...]  # everything but caches
    settings: tuple[str, ...] = ()  # files and folders to copy; a name may have a * in it
    logins: tuple[str, ...] = ()  # JSON files to copy, whose tokens it may refresh
    single_use: SingleUse = field(default_factory=dict)  # refresh tokens in those
    excerpts: Mapping[str, tuple[str, ...]] = field(default_factory=dict)  # keys of JSON files
    # A path that a variable can move elsewhere -> the variable, and the path under its value.
    moved: Mapping[str, tuple[str, str]] = field(default_factory=dict)
    project: tuple[str, ...] = ()  # its files in a repository, which may name files in a home
    servers: Mapping[str, str] = field(default_factory=dict)  # settings -> key of the MCP servers
    other_servers: Callable[[Path | None], dict[str, LooseData]] = lambda checkout: {}
    plugins: Callable[[], dict[str, Path]] = dict  # those that are installed, by name
    copies_plugins: bool = True  # or the CLI is told where they are

    def present(self, names: Iterable[str]) -> Iterator[str]:
        """Those of the names that the user's home has, with each * filled in."""
        for name in names:
            real = self.real(name)
            for path in sorted(real.parent.glob(real.name)) if "*" in name else [real]:
                if os.path.exists(path):
                    yield str(Path(name).with_name(path.name))

    def mcp_servers(self, checkout: Path | None) -> dict[str, LooseData]:
        """The user's own MCP servers, by name."""
        found: dict[str, LooseData] = {}
        for glob, key in self.servers.items():
            for name in self.present([glob]):
                found |= read_settings_file(self.real(name)).named().get(key, LooseData()).named()
        return found | self.other_servers(checkout)

    def real(self, name: str) -> Path:
        """The file's path in the user's own home."""
        for path, (variable, under) in self.moved.items():
            if Path(name).is_relative_to(path) and (folder := os.environ.get(variable)):
                return Path(folder, under, Path(name).relative_to(path))
        return Path.home() / name

    def used(self, name: str, home: Path | None) -> Path:
        """The file's path in the home that the agent uses."""
        return home / name if home else self.real(name)

    def secret_files(self, home: Path | None, logins_only: bool) -> list[Path]:
        """The files that the agent was given and that may hold a secret."""
        logins = [path for name in self.logins for path in (self.used(name, home), self.real(name))]
        if logins_only:
            return logins
        given = [self.used(name, home) for name in (*self.present(self.settings), *self.excerpts)]
        return [*logins, *filter(may_hold_settings, given)]

    def collect(self, folder: str, patterns: Iterable[str], home: Path | None) -> dict[str, bytes]:
        """Read a conversation's files under `folder`. Returns none if any is unreadable."""
        files: dict[str, bytes] = {}
        base, room = self.used(folder, home), CONVERSATION_BYTES
        with suppress(OSError):
            for path in (path for pattern in patterns for path in base.glob(pattern)):
                name = f"{folder}/{path.relative_to(base)}"
                # Links in the user's own home are the user's; in a private one, the agent's.
                root, inside = (home, name) if home else (path.parent, path.name)
                if not name.isprintable() or (data := read_inside(root, inside, room)) is None:
                    return {}
                files[name], room = data, room - len(data)
            return files
        return {}

    def restore(self, files: Mapping[str, bytes], home: Path | None) -> None:
        """Write collected files back, without replacing any that exist."""
        for name, data in files.items():
            with suppress(OSError):
                (path := self.used(name, home)).parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    file.write(data)


@contextmanager
def home_files_copied(
    home: Path | None,
    own: HomeFiles,
    all_home_paths: Iterable[str],
    may_refresh: bool = True,
    should_stop: Callable[[], bool] = lambda: False,
) -> Iterator[LentLogin]:
    """Give `home` this agent's files, and no other agent's, for the length of the block."""
    login = LentLogin({name: own.real(name) for name in own.logins}, own.single_use, home)
    with ExitStack() as stack:
        try:
            if home:
                stack.callback(_clear_if_possible, home, own.owns)
                home.mkdir(parents=True, exist_ok=True)
                _clear(home, all_home_paths)
                _seed(home, own)
            stack.enter_context(login.lent(may_refresh, should_stop))
        except OSError as problem:
            raise CannotWork(
                f"Can't copy the agent's login and settings to {home}: {problem}"
            ) from None
        yield login


def _clear_if_possible(home: Path, names: Iterable[str]) -> None:
    with suppress(OSError):  # the next start tries again, and says what is wrong
        _clear(home, names)


def _clear(home: Path, names: Iterable[str]) -> None:
    home.chmod(0o700)
    for name in names:
        path = home
        for part in Path(name).parts:
            path /= part
            if path.is_symlink() or not path.is_dir():
                break  # a link is removed, never followed
            path.chmod(0o700)
        remove(path)


def _seed(home: Path, own: HomeFiles) -> None:
    for name in own.present(own.settings):
        copy_into(home, name, own.real(name))
    for name, keys in own.excerpts.items():
        if found := parse_json(read_text(own.real(name))).named():
            excerpt = {key: found[key].value for key in keys if key in found}
            write_private(home, name, json.dumps(excerpt).encode())


def copy_into(home: Path, name: str, source: Path, whole: bool = False) -> None:
    """Copy a file or a folder. Unless `whole`, a folder's packages are left out."""
    if source.is_dir():
        with suppress(shutil.Error):  # raised last, for the entries that couldn't be read
            ignored = shutil.ignore_patterns(".git", *([] if whole else ["node_modules"]))
            shutil.copytree(source, home / name, ignore=ignored, dirs_exist_ok=True)
    elif source.is_file():
        write_private(home, name, source.read_bytes())
        if os.access(source, os.X_OK):
            (home / name).chmod(0o700)


def write_private(home: Path, name: str, data: bytes) -> None:
    write_inside(home, name, data)
    (home / name).chmod(0o600)
