"""Settling what a coordinator that died left on the cluster."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path

from ralph.cluster.errands import Follower, Refused
from ralph.cluster.ledger import Errand, Ledger, Session
from ralph.cluster.progress import Player
from ralph.cluster.remote import Remote, locate
from ralph.cluster.server import Line
from ralph.cluster.wire import session_refs
from ralph.core.usage import Usage
from ralph.work.executor import Watch


def settle(
    root: Path, ledger: Ledger, session: Session, spent: Callable[[int, Usage], object]
) -> None:
    """Cancel its activities, count each call's spend, fetch what they left, and drop its refs."""
    remote = Remote(root, locate(session.remote, root))

    def collect(errand: Errand) -> None:
        watch = Watch(
            should_stop=lambda: True,
            spent=lambda usage: errand.call is not None and spent(errand.call, usage),
        )
        with suppress(Refused):
            follower.follow(errand, Player(watch, lambda _: None, earlier=errand.earlier))
        ledger.drop(errand)

    if errands := list(ledger.errands(session)):
        with closing(Line(session.temporal)) as line, ThreadPoolExecutor(len(errands)) as threads:
            follower = Follower(line, remote, ledger, lambda _: None)
            list(threads.map(collect, errands))
    remote.clear(session_refs(session.id))
    ledger.close(session)
