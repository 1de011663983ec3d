"""A git folder of the runner's own on top of the user's objects, and the agent's own .git.

It knows none of the user's filters, merge drivers or diff programs. An agent's .gitattributes could
name any of them, and their commands are often scripts in the tree that the agent edits.
"""

import os
import shutil
import subprocess
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path

from ralph.repo.checkout import Checkout
from ralph.repo.users_refs import ref_files
from ralph.system.files import Program, mirror, write_atomically
from ralph.system.git import GitFailed, git, git_bytes, start_git, try_git, try_together

# The user's settings that say how files are stored, and run nothing.
_CARRIED = (
    *("core.autocrlf", "core.eol", "core.ignorecase", "core.precomposeunicode"),
    *("core.sharedrepository", "extensions.objectformat"),
)
_LFS = {
    "filter.lfs.clean": "git-lfs clean -- %f",
    "filter.lfs.smudge": "git-lfs smudge -- %f",
    "filter.lfs.process": "git-lfs filter-process",
    "filter.lfs.required": "true",
    # Never download: the address could come from an agent's .lfsconfig.
    "lfs.url": f"file://{os.devnull}",
    "lfs.skipdownloaderrors": "true",
    "lfs.transfer.maxretries": "1",
}
_SETTINGS = {
    "core.bare": "false",
    "user.name": "Agent",
    "user.email": "agent@localhost",
    # The user's own settings apply when there is no sandbox.
    "core.hooksPath": ".git/hooks",
    "core.fsmonitor": "false",
    "commit.gpgsign": "false",
    "tag.gpgsign": "false",
    "gc.auto": "0",
    "maintenance.auto": "false",
}
# Some prompts say "create the branch from main", which would take the loop's work out of the files.
_WARNING = """#!/bin/sh
[ "$3" != 1 ] || git merge-base --is-ancestor {commit} HEAD 2>/dev/null || echo >&2 "Warning: \
this lacks the loop's work so far, and the files that you leave are what lands. Before you go on, \
return with: git checkout {commit}"
"""


class PrivateGit:
    def __init__(self, checkout: Checkout, folder: Path, files: Path | None = None) -> None:
        """`files` is the working tree, if there is to be one."""
        self.checkout = checkout
        self.folder = folder
        self.objects = checkout.git_dir / "objects"
        self.users = checkout.settings()
        self.lfs = checkout.lfs_folder(self.users)
        self.settings = {name: self.users[name] for name in _CARRIED if name in self.users}
        sha256 = self.settings.get("extensions.objectformat") == "sha256"
        self.settings["core.repositoryformatversion"] = "1" if sha256 else "0"
        if not sha256:
            self.settings.pop("extensions.objectformat", None)
        if shutil.which("git-lfs"):
            self.settings |= _LFS
        self.nothing = "000000 " + "0" * (64 if sha256 else 40)
        self._cwd = files or folder
        self._ready = False
        self._env = {
            "GIT_DIR": str(folder),
            "GIT_OBJECT_DIRECTORY": str(self.objects),
            "GIT_CONFIG_NOSYSTEM": "1",
            "GIT_CONFIG_GLOBAL": os.devnull,
            "GIT_CONFIG_COUNT": "0",
            "GIT_CONFIG_PARAMETERS": "'core.quotepath=false'",
            "GIT_ATTR_NOSYSTEM": "1",
            "GIT_LFS_SKIP_SMUDGE": "0",
            "HOME": str(folder),  # before 2.32, git has no GIT_CONFIG_GLOBAL
            "XDG_CONFIG_HOME": str(folder),
            **({"GIT_WORK_TREE": str(files)} if files else {}),
        }

    def prepare(self) -> None:
        if self._ready and os.path.exists(f"{self.folder}/HEAD"):
            return
        for name in ("refs", "info"):
            (self.folder / name).mkdir(parents=True, exist_ok=True)
        own = {"core.bare": str("GIT_WORK_TREE" not in self._env), "lfs.storage": str(self.lfs)}
        self.keep("config", config_file(self.settings | own))
        self.keep("HEAD", b"ref: refs/heads/unused\n")
        self._ready = True

    def keep(self, name: str, data: bytes) -> None:
        """Write one of its own files, unless it has this content already."""
        path = self.folder / name
        if not path.exists() or path.read_bytes() != data:
            write_atomically(path, data)

    def text(self, *args: str, stdin: bytes = b"", **env: str) -> str:
        self.prepare()
        return git(self._cwd, *args, stdin=stdin, env=self._env | env)

    def data(self, *args: str, stdin: bytes = b"") -> bytes:
        self.prepare()
        return git_bytes(self._cwd, *args, stdin=stdin, env=self._env)

    def attempt(
        self, *args: str, stdin: bytes = b"", **env: str
    ) -> subprocess.CompletedProcess[bytes]:
        self.prepare()
        return try_git(self._cwd, *args, stdin=stdin, env=self._env | env)

    def started(self, *args: str) -> AbstractContextManager["subprocess.Popen[bytes]"]:
        self.prepare()
        return start_git(self._cwd, *args, env=self._env)

    def listing(self, *args: str) -> str:
        """Run a command that walks the files, failing where git only warns of a locked folder."""
        return self.listings(args)[0]

    def listings(self, *commands: tuple[str, ...]) -> list[str]:
        """Several such commands at once."""
        self.prepare()
        results = try_together(self._cwd, commands, self._env)
        for args, done in zip(commands, results, strict=True):
            if done.returncode or b"Permission denied" in done.stderr:
                raise GitFailed(args, done)
        return [os.fsdecode(done.stdout) for done in results]

    def users_rules(self, name: str, setting: str, default: str) -> bytes:
        """The user's ignore or attribute rules from outside the tree, weakest first."""
        home = Path(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"))
        everywhere = os.path.expanduser(self.users.get(setting, home / "git" / default))
        files = (self.checkout.root / everywhere, self.checkout.git_dir / "info" / name)
        return b"".join(
            file.read_bytes() + b"\n"
            for file in files
            if os.path.isfile(file) and os.access(file, os.R_OK)
        )


def config_file(settings: Mapping[str, str]) -> bytes:
    lines = []
    for name, value in settings.items():
        section, *middle, key = name.split(".")
        escaped = value.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
        heading = f'{section} "{".".join(middle)}"' if middle else section
        lines.append(f'[{heading}]\n\t{key} = "{escaped}"\n')
    return os.fsencode("".join(lines))


def write_clone(git: PrivateGit, root: Path, commit: str, same_as_index: bool) -> None:
    """Make root/.git a repository at `commit` with the user's objects and their refs."""
    folder, shallow = root / ".git", git.checkout.git_dir / "shallow"
    own = ("info/exclude", "info/attributes", "index")
    mirror(
        folder,
        {
            "config": config_file(git.settings | _SETTINGS),
            "objects/info/alternates": os.fsencode(git.objects) + b"\n",
            **ref_files(git.checkout, commit),
            "hooks/post-checkout": Program(_WARNING.format(commit=commit).encode()),
            **{name: (git.folder / name).read_bytes() for name in own},
            **({"shallow": shallow.read_bytes()} if shallow.exists() else {}),
        },
    )
    # By its time, git knows which of the index's entries are too fresh to trust.
    written = (git.folder / "index").stat().st_mtime_ns
    os.utime(folder / "index", ns=(written, written))
    if not same_as_index:
        git.text("read-tree", "--reset", commit, GIT_INDEX_FILE=str(folder / "index"))


def object_stores(objects: Path) -> list[Path]:
    """An object store, and those that it borrows from."""
    stores = [objects]
    for store in stores:
        listed = store / "info/alternates"
        for line in os.fsdecode(listed.read_bytes()).split("\n") if listed.is_file() else ():
            other = (store / line).resolve()
            if line and other.is_dir() and other not in stores:
                stores.append(other)
    return stores
