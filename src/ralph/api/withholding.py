"""The runner's own secrets, kept out of the environment while agents and gates run."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from ralph import trackers
from ralph.core.settings import Settings, variable_in
from ralph.engine.inputs import Controls
from ralph.system.secrets import whole_environment, withheld
from ralph.trackers.address import Address

_LEAST_TOKEN = 16  # a shorter one could be part of any variable by chance


@contextmanager
def without_secrets(controls: Controls) -> Iterator[None]:
    """For what starts gates or agents outside a run."""
    with without_token(controls.address), withheld(notice_variables(controls.settings)):
        yield


def without_token(address: Address | None, token: str = "") -> AbstractContextManager[None]:
    """Withholds the tracker's variables, and any other that holds the same token."""
    environment = whole_environment()
    names = trackers.token_variables(address) if address else ()
    tokens = [token, *(environment.get(name, "").strip() for name in names)]
    long = [one for one in tokens if len(one) >= _LEAST_TOKEN]
    copies = [name for name, value in environment.items() if any(one in value for one in long)]
    return withheld([*names, *copies])


def notice_variables(settings: Settings) -> set[str]:
    return set(filter(None, map(variable_in, settings.notify)))
