"""A loop whose plan is a tracker's issues."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress

from ralph.api.session import without_token
from ralph.engine.inputs import LoopInputs
from ralph.engine.issues import report_landings
from ralph.engine.run import Run
from ralph.errors import RalphError
from ralph.trackers.address import Address
from ralph.trackers.issue_list import running, start_feed


@contextmanager
def tracking(run: Run) -> Iterator[None]:
    """The tracker is polled, and nothing that the run starts inherits its token."""
    hidden: set[Address] = set()
    check = run.check_inputs
    with ExitStack() as stack:

        def hide_token() -> None:
            if (feed := running.get(run.loop)) and feed.address not in hidden:
                hidden.add(feed.address)
                stack.enter_context(without_token(feed.address, feed.tracker.api.token))

        def check_and_hide(inputs: LoopInputs) -> None:
            hide_token()  # loop.toml may name a tracker in mid-run
            check(inputs)

        start_feed(run.loop, run.inputs.address)
        stack.callback(_finish, run)
        hide_token()
        run.check_inputs = check_and_hide
        yield


def _finish(run: Run) -> None:
    if feed := running.pop(run.loop):
        with feed.lock, suppress(RalphError, OSError):
            report_landings(run, feed)
            feed.save()
        feed.close()
