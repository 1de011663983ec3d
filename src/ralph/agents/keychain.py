"""A login in the system's keychain, which no sandbox can reach, and the token that replaces it."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ralph.system.files import read_text


@dataclass(frozen=True)
class Keychain:
    has_only_login: Callable[[], bool]  # true only when that is certain
    command: str  # gives the sandbox a login
    variable: str = ""  # takes the token that the command prints, if it prints one
    file: Callable[[], Path] | None = None  # where that token is saved
    outranked: Callable[[], bool] = lambda: False  # another login is there, and goes first

    def explain(self, agent: str) -> str:
        return f"{agent}'s login is in the system's keychain, which the sandbox can't reach."

    def by_hand(self) -> str:
        if not self.variable:
            return f"To give it one, run `{self.command}`."
        return (
            f"To give it one, run `{self.command}` and export what it prints as {self.variable}, "
            "or start `ralph run` in a terminal, which does that for you."
        )

    def saved(self) -> dict[str, str]:
        """The saved token, as the agent's variable."""
        token = read_text(self.file()).strip() if self.file else ""
        return {self.variable: token} if token and not self.outranked() else {}

    def save(self, token: str) -> Path:
        assert self.file
        (path := self.file()).parent.mkdir(parents=True, exist_ok=True)
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
            file.write(f"{token}\n")
        return path
