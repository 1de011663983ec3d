"""Tells a repository that has no code yet, and so can have no tests."""

import posixpath
import re
from pathlib import Path

from ralph.project.manifests import MANIFEST
from ralph.system.git import git

_NO_CODE = re.compile(
    r"(?is)(.*/)?\.[^/]+(/.*)?|(.*/)?(licen[cs]e|copying|notice|readme)[^/]*"
    r"|.*\.(md|markdown|txt|rst|pdf|jsonl?|ya?ml|png|jpe?g|svg)"
)


def has_no_code(root: Path) -> bool:
    """Whether git tracks only documents, plans, pictures and hidden files."""
    names = filter(None, git(root, "ls-files", "-z").split("\0"))
    return all(
        _NO_CODE.fullmatch(n) and not MANIFEST.fullmatch(posixpath.basename(n)) for n in names
    )
