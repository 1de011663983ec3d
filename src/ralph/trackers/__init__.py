"""GitHub Issues and Linear as a loop's plan. Start with `issue_source.py`."""

from ralph.trackers.address import Address
from ralph.trackers.client import NotOnTracker, Tracker, TrackerError
from ralph.trackers.github import GitHub
from ralph.trackers.linear import Linear

__all__ = ["NotOnTracker", "Tracker", "TrackerError", "connect", "token_variables"]

_TRACKERS: dict[str, type[GitHub | Linear]] = {"github": GitHub, "linear": Linear}


def connect(address: Address) -> Tracker:
    """Find the tracker's token and make a client. No request is sent yet."""
    return _TRACKERS[address.tracker](address)


def token_variables(address: Address) -> tuple[str, ...]:
    return _TRACKERS[address.tracker].variables
