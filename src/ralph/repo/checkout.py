"""Reading the user's checkout."""

import functools
import os
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

from ralph.core.text import join_some
from ralph.errors import BadInput, CannotWork
from ralph.repo.git_output import split_nul
from ralph.system.git import git, try_git

OLDEST_GIT = (2, 30)


@dataclass(frozen=True)
class Checkout:
    root: Path
    git_dir: Path  # the one that all worktrees share
    worktree: str | None = None  # git's name for it, if it is a linked one

    @classmethod
    def find(cls, start: Path) -> "Checkout":
        if not start.is_dir():
            raise BadInput(f"{start} is not a folder. Run ralph in your project's folder.")
        _check_version(shutil.which("git"))
        done = try_git(start, "rev-parse", "--show-toplevel", "--git-common-dir", "--git-dir")
        said = done.stderr.decode(errors="replace").strip()
        if "not a git repository (or any" in said:
            raise BadInput(
                f"{start} is not in a git repository. Go to your project, or run `git init` here."
            )
        if "must be run in a work tree" in said:
            raise BadInput(
                f"{start} is a bare repository or a .git folder. "
                "Run ralph in a checkout, such as one that `git clone` makes."
            )
        if done.returncode:
            raise BadInput(f"git can't open the repository at {start}: {said}")
        lines = os.fsdecode(done.stdout).removesuffix("\n").split("\n")
        if len(lines) != 3:
            raise BadInput(f"The path {str(start)!r} has a line break in it. Rename the folder.")
        root, common, own = ((start / line).resolve() for line in lines)
        return cls(root, common, None if own == common else own.name)

    def head(self) -> str | None:
        done = try_git(self.root, "rev-parse", "-q", "--verify", "HEAD^{commit}")
        return done.stdout.decode().strip() or None

    def uncommitted(self) -> list[str]:
        """Changed and new files. A folder with nothing tracked in it is one entry, ending in /."""
        status = git(self.root, "status", "--porcelain", "-z", "--no-renames", "-unormal")
        return sorted({entry[3:] for entry in split_nul(status)})

    def tracked(self, path: str) -> list[str]:
        """The tracked files at or under `path`."""
        return split_nul(git(self.root, "--literal-pathspecs", "ls-files", "-z", "--", path or "."))

    def settings(self) -> dict[str, str]:
        """The git settings in force here, under lower-case section and key names."""
        entries = (entry.partition("\n") for entry in split_nul(git(self.root, "config", "-lz")))
        return {name: value if given else "true" for name, given, value in entries}

    def submodules(self) -> dict[str, "Checkout | None"]:
        """The submodules by path, with None for one that isn't initialised."""
        if not (self.root / ".gitmodules").is_file():
            return {}
        done = try_git(self.root, "config", "-zf", ".gitmodules", "--get-regexp", r"\.path$")
        paths = (entry.partition("\n")[2] for entry in split_nul(os.fsdecode(done.stdout)))
        return {path: self._submodule(path) for path in paths}

    def _submodule(self, path: str) -> "Checkout | None":
        folder = (self.root / path).resolve()
        if self.root not in folder.parents or not (folder / ".git").exists():
            return None
        try:
            found = Checkout.find(folder)
        except BadInput:
            return None
        return found if found.root == folder else None

    def caveats(self) -> list[str]:
        """What won't work in this repository, each with its fix."""
        settings = self.settings()
        caveats = [*self._submodule_caveats(), *self._filter_caveats(settings)]
        if is_partial(settings):
            caveats.append(
                "This is a partial clone: agents can't read old versions of files "
                "that git hasn't fetched yet."
            )
        if missing := stand_in_identity(settings):
            caveats.append(
                f"git has no {' or '.join(missing)} here, so commits will say "
                f"{' '.join(missing.values())}. Set yours with `git config --global`."
            )
        return caveats

    def _submodule_caveats(self) -> list[str]:
        submodules = self.submodules()
        present = [path for path, found in submodules.items() if found and self._has(path, found)]
        caveats = []
        if absent := [path for path in submodules if path not in present]:
            caveats.append(
                "Submodules that aren't checked out here are empty in workspaces: "
                f"{join_some(absent)}. "
                "Run `git submodule update --init --recursive` if the job needs them."
            )
        if present:
            caveats.append(
                f"Agents can use submodules ({join_some(present)}), but edits in them don't land. "
                "To change one, run a loop inside it."
            )
        return caveats

    def _has(self, path: str, submodule: "Checkout") -> bool:
        """Whether the submodule holds the commit that HEAD records for it."""
        recorded = try_git(self.root, "rev-parse", "-q", "--verify", f"HEAD:{path}").stdout
        return not try_git(submodule.root, "cat-file", "-e", recorded.decode().strip()).returncode

    def _filter_caveats(self, settings: dict[str, str]) -> list[str]:
        pattern = "^[^#]*[[:space:]]filter="
        found = try_git(
            self.root, "grep", "--no-color", "-hE", pattern, "--", ":(glob)**/.gitattributes"
        )
        filters = set(re.findall(r"\sfilter=(\S+)", found.stdout.decode(errors="replace")))
        caveats = []
        for name in sorted(filters - {"lfs"}):
            edits = "their edits are committed unfiltered. Add those files to `protect`"
            if required := is_required_filter(name, settings):
                edits = "work that would store one of them unfiltered is rejected"
            if required or any(key.startswith(f"filter.{name}.") for key in settings):
                caveats.append(
                    f"The git filter `{name}` isn't run in workspaces: agents see its files as "
                    f"they are committed, and {edits}."
                )
        if "lfs" not in filters:
            return caveats
        if not shutil.which("git-lfs"):
            caveats.append(
                "This repository uses Git LFS, but git-lfs is not on PATH, so workspaces hold "
                "pointers in place of those files. Install git-lfs and run `git lfs pull`."
            )
        elif absent := self._missing_lfs_files():
            caveats.append(
                "LFS files that were never downloaded are pointers in workspaces: "
                f"{join_some(absent)}. Run `git lfs pull` if the job needs them."
            )
        return caveats

    def _missing_lfs_files(self) -> list[str]:
        listed = os.fsdecode(try_git(self.root, "lfs", "ls-files", "--long").stdout)
        store = self.lfs_folder(self.settings()) / "objects"
        files = re.findall(r"^(\w+) - (.*)$", listed, re.MULTILINE)
        return [path for oid, path in files if not (store / oid[:2] / oid[2:4] / oid).exists()]

    def lfs_folder(self, settings: dict[str, str]) -> Path:
        return self.git_dir / settings.get("lfs.storage", "lfs")


def stand_in_identity(settings: dict[str, str]) -> dict[str, str]:
    """Settings for the parts of an identity that the user hasn't given."""

    def given(part: str) -> bool:
        return bool(settings.get(f"user.{part}")) or all(
            settings.get(f"{role}.{part}") or os.environ.get(f"GIT_{role}_{part}".upper())
            for role in ("author", "committer")
        )

    missing = {} if given("name") else {"user.name": "Ralph"}
    if not given("email") and not os.environ.get("EMAIL"):
        missing["user.email"] = "ralph@localhost"
    return missing


def is_required_filter(name: str, settings: dict[str, str]) -> bool:
    """One that encrypts counts by its name too, as a locked clone has no settings for it."""
    encrypts = re.search(r"(?i)crypt|sops|secret|vault|strongbox|gpg|(?<![a-z])age", name)
    return name != "lfs" and bool(encrypts or is_on(settings.get(f"filter.{name}.required")))


def is_partial(settings: dict[str, str]) -> bool:
    return any(name.endswith((".promisor", ".partialclone")) for name in settings)


def is_on(setting: str | None) -> bool:
    return (setting or "").lower() not in ("", "false", "no", "off", "0")


@functools.lru_cache(maxsize=4)
def _check_version(program: str | None) -> None:
    found = re.search(r"(\d+)\.(\d+)", git(Path("/"), "version"))
    if found and (int(found[1]), int(found[2])) < OLDEST_GIT:
        needed = ".".join(map(str, OLDEST_GIT))
        raise CannotWork(f"{program} is git {found[0]}. Install git {needed} or later.")
