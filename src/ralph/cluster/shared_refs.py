"""The user's refs that workers get, for gates such as `git diff origin/main` and `git describe`."""

from pathlib import Path

from ralph.system.git import git, try_git

_MAX_TAGS = 100


def shared_refs(root: Path, tip: str) -> dict[str, str]:
    """The main branches and the newest tags, by their names below refs/.

    The remote gets no history but the tip's, so a branch that has left it stands where it did so.
    """

    def listed(*options: str) -> list[list[str]]:
        form = "--format=%(refname:lstrip=1) %(objectname) %(HEAD)%(symref:lstrip=3)"
        lines = git(root, "for-each-ref", form, *options).split("\n")
        return [line.split(" ", 2) for line in lines if line]

    newest = ("--sort=-creatordate", f"--count={_MAX_TAGS}", f"--merged={tip}", "refs/tags")
    refs = {name: value for name, value, *_ in listed(*newest)}
    branches = listed("refs/heads", "refs/remotes")
    main = {"HEAD", "main", "master"}
    for name, _, *mark in branches:
        main.add(_branch_name(name) if mark == ["*"] else "".join(mark).strip())
    for name, value, *_ in branches:
        if _branch_name(name) in main and (base := try_git(root, "merge-base", value, tip).stdout):
            refs[name] = base.decode().strip()
    return refs


def _branch_name(ref: str) -> str:
    """`a/b`, for both heads/a/b and remotes/origin/a/b."""
    return ref.split("/", 2 if ref.startswith("remotes/") else 1)[-1]
