"""Walks a person through giving the sandbox a login, when theirs is in a keychain."""

import shlex
import subprocess
import sys
from typing import TYPE_CHECKING, Any

import click

from ralph.api.agent_setup import logins_out_of_reach
from ralph.cli.screens import say
from ralph.errors import CannotWork

if TYPE_CHECKING:
    from ralph.store.loops import Loop


def offer_login(loop: "Loop", flags: dict[str, Any]) -> None:
    for agent, keychain in logins_out_of_reach(loop, flags).items():
        say(keychain.explain(agent), "warning")
        sys.stdout.flush()
        if not click.confirm(f"Run `{keychain.command}` now, to give it one?", default=True):
            raise CannotWork(keychain.by_hand())
        try:
            subprocess.run(shlex.split(keychain.command), check=True)
        except (OSError, subprocess.CalledProcessError):
            raise CannotWork(f"`{keychain.command}` failed. {keychain.by_hand()}") from None
        if keychain.variable:
            token = click.prompt("Paste the token (it won't be shown)", hide_input=True)
            say(f"Saved in {keychain.save(''.join(token.split()))}, for this and later runs.")
