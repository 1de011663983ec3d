"""Finds the files that instructions import, and those that commands and settings name."""

import os
import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from ralph.agents.loose_data import LooseData

INSTRUCTIONS = (".md", ".mdc", ".txt")
_SCRIPTS = (
    ".sh",
    ".bash",
    ".zsh",
    ".py",
    ".js",
    ".mjs",
    ".cjs",
    ".ts",
    ".rb",
    ".pl",
    ".jq",
    ".jar",
)
_CODE = re.compile(r"(?ms)^[ \t]*```.*?^[ \t]*```|`[^`\n]*`")
_IMPORT = re.compile(r"(?<![^\s(])@((?:[^\s\\)]|\\ )+)")
HOME = r"(?:~|\$HOME|\$\{HOME\})"
_PROJECT = r"\$\{?(?:CLAUDE|GEMINI)_PROJECT_DIR\}?"
_NAMES_FILES = re.compile(
    r"(?i)command|args|helper|refresh|export|notify|instructions|file$|^bash$|^path$|^plugin$|certs$"
)
_ONLY_RULES = re.compile(r"(?i)permission|sandbox|^projects$|statusline")
_NEVER = re.compile(r"/\.(ssh|gnupg)/")


def imports(file: Path, text: str) -> Iterator[tuple[str, Path]]:
    """Each `@path` outside code that names a file, as it is written and as a full path."""
    for written in _IMPORT.findall(_CODE.sub("", text)):
        for name in dict.fromkeys([written, written.rstrip(".,;:!?")]):
            expanded = re.sub(f"^{HOME}(?=/)", lambda _: str(Path.home()), name.replace("\\ ", " "))
            path = Path(os.path.normpath(file.parent / expanded))
            if os.path.isfile(path) and may_be_lent(path):
                yield name, path


def commands_in(settings: LooseData, key: str = "") -> Iterator[tuple[str, str]]:
    """Each setting that can hold a command or a file's name, with its key."""
    for name, inner in settings.named().items():
        if not _ONLY_RULES.search(name):
            yield from commands_in(inner, name)
    for inner in settings.each():
        yield from commands_in(inner, key)
    if (text := settings.text()) and _NAMES_FILES.search(key):
        yield key, text
    for name in re.findall(r"\{file:([^}]+)\}", text):
        yield "file", name


def words_of(command: str) -> list[str]:
    lexer = shlex.shlex(command, posix=True, punctuation_chars=True)
    lexer.whitespace_split = True
    try:
        return list(lexer)
    except ValueError:
        return command.split()


def paths_in(command: str, checkout: Path | None) -> Iterator[Path]:
    """The existing files and folders that a command reads, if it names them from a known place."""
    words = [command, *words_of(command)]  # a setting may be one path, with spaces in it
    for before, word in zip(["", *words], words, strict=False):
        name = re.sub(r"^[\w-]+=|^file://", "", word)
        name = re.sub(f"^{HOME}(?=/)", lambda _: str(Path.home()), name)
        if checkout:
            name = re.sub(rf"^(?:{_PROJECT}|\.)(?=/)", lambda _: str(checkout), name)
        if os.path.isabs(name) and os.path.exists(name):
            if not before.endswith(">") and may_be_lent(path := Path(os.path.normpath(name))):
                yield path
        elif " " in word and len(word) < len(command):  # as in sh -c "…"
            yield from paths_in(word, checkout)


def is_program(path: Path) -> bool:
    return os.path.isfile(path) and (path.suffix in _SCRIPTS or os.access(path, os.X_OK))


def is_script_name(word: str) -> bool:
    return word.endswith(_SCRIPTS) and not re.search(r"[*$\s]|^-", word.rpartition("/")[2])


def may_be_lent(path: Path) -> bool:
    real = os.path.realpath(path)
    return not (_NEVER.search(f"{real}/") or real.startswith(("/dev/", "/proc/", "/sys/")))
